"""Criteria, comparability, the verdict, term search, resampling and averaging."""
