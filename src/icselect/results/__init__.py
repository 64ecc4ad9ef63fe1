"""What users hold: a Comparison, or one for each segment, with its record and its report."""
