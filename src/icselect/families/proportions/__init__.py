"""Families for a share between 0 and 1, with or without exact 0s and 1s."""
