"""Whether the models fit: simulation checks and goodness-of-fit tests."""
