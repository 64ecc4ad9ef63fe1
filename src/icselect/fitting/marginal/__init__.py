"""Models with random effects: the marginal likelihood, its maximum, and what it says of each group."""
