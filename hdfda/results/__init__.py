"""What curves and all results share: their base, their labels, their clock and their history."""
