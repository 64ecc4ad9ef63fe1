"""Families for losses. Each is a distribution of log X, so the currency unit is only a shift."""
