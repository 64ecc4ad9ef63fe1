"""Prices, predictions and coefficients under each model, and their averages."""
