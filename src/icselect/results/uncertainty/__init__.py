"""How sure the choice is: tests, resampling, cross-validation and recovery."""
