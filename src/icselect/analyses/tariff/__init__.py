"""Frequency times severity: the expected cost of each risk, with large losses capped and spread back."""
