"""Plots. Each is a few panels of one width, which a Figure sets side by side and a page can reflow."""

KINDS = (
    "ranking",
    "penalty",
    "histograms",
    "statistics",
    "rootogram",
    "density",
    "cdf",
    "survival",
    "mean_excess",
    "calibration",
    "qq",
    "residuals",
    "stability",
    "cross_validation",
    "quantities",
    "recovery",
    "importance",
    "coefficient",
)
FORMATS = ("png", "svg", "pdf")
