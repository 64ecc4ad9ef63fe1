"""The value of a syntax tree on typed columns: the operators, and the functions that a formula may call."""
