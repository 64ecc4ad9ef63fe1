"""Wald tests: Student's t on a fit's `error_df`, which is the normal where that is infinite."""

import math

import numpy as np
from scipy import special

from icselect.families.numerics.jet import Value


@np.errstate(all="ignore")
def p_values(estimate: Value, se: Value, error_df: float) -> Value:
    """Two-sided, against zero."""
    statistic = -np.abs(np.divide(estimate, se))
    return 2 * (special.ndtr(statistic) if error_df == math.inf else special.stdtr(error_df, statistic))
