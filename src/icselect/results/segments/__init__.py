"""Results with one comparison for each segment."""
