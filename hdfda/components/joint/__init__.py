"""Principal components of all the variables together, and predictions that borrow across them."""
