"""Raftery's (1995) grades of a difference in a criterion, and how such a difference is written."""

import math

TOLERANCE = 1e-6  # a difference this near 0, 2, 6 or 10 counts as that value
FIT = "-2 log L"


def snap(difference: float) -> float:
    """The difference, or the edge of a grade (of either sign) where it is within rounding of one."""
    for edge in (0.0, 2.0, 6.0, 10.0):
        if abs(abs(difference) - edge) <= TOLERANCE:
            return math.copysign(edge, difference) if edge else edge
    return difference


def grade(difference: float) -> str:
    """Raftery's name for the evidence in a difference of this size."""
    size = abs(snap(difference))
    return "weak" if size < 2 else "positive" if size < 6 else "strong" if size <= 10 else "very strong"


def amount(value: float) -> str:
    """Short, but never rounded to zero or across the edge of a grade."""
    value = snap(value)
    if 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    decimals = 1 if abs(value) >= 20 else 2
    while snap(rounded := round(value, decimals)) in (2, 6, 10) and rounded != value:
        decimals += 1
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".")


def margin(value: float) -> str:
    """A positive margin with its grade."""
    evidence = grade(value)
    close = ", which is close" if evidence == "weak" else ""
    return f"{amount(value)}{close} ({evidence} evidence)"
