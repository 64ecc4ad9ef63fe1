"""Files and frames as people really save them, down to typed columns."""
