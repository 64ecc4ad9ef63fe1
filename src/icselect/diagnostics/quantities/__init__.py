"""Risk quantities: the figures, the distributions that they are taken from, and their intervals."""
