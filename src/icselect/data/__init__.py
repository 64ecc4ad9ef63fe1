"""From a file or table to validated, immutable observations and design matrices."""
