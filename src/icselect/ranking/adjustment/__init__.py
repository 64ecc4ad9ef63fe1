"""Evidence scaled to how much the estimates really vary. docs/evidence.md states the rule."""
