"""Derivatives, special functions, root finding and quadrature that keep their digits in the tails."""
