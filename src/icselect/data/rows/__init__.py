"""The rows that every candidate shares: read, completed, and checked for each kind of outcome."""
