"""The entry points: from a user's call to a Comparison."""
