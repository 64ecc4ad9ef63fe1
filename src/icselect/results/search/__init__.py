"""The fits of a term search, and what they say of each term."""
