"""What users hold: a Comparison and its Fits."""
