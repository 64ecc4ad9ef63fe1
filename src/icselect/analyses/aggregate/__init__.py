"""A year's total: the compound distribution of a claim count and a severity, under a treaty's terms."""
