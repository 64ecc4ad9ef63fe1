"""Term search: which subsets of a formula are candidates, and how they are fitted and walked."""
