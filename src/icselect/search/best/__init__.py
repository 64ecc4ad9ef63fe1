"""The exact best subsets, by branch and bound. docs/methods.md derives the bounds."""
