"""Data sets drawn from a fit, and recorded as the real rows were."""
