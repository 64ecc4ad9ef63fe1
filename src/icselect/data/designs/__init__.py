"""Design matrices: their storage and products, their conditioning, and their aliased columns."""
