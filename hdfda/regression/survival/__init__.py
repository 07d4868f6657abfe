"""The risk of an event, from what a subject's curves have shown up to a landmark."""
