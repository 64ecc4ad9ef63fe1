"""The search for the supremum of each family, and of every model inside it, from several starts."""
