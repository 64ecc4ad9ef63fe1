"""Plots. Each is a few panels of one width, which a Figure sets side by side and a page can reflow."""

FORMATS = ("png", "svg", "pdf")
