"""Fitting the candidates again: to resamples, to folds and to simulated samples."""
