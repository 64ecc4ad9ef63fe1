"""Simulation checks, residuals, fit statistics and risk quantities."""
