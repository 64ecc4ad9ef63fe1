"""Wald intervals and tests: Student's t on a fit's `error_df`, which is the normal where that is infinite."""

import math

import numpy as np
from scipy import special

from icselect.families.numerics.jet import Value
from icselect.fitting import Z_95


def critical_value(error_df: float) -> float:
    """The half-width of a 95% interval, in standard errors."""
    return Z_95 if error_df == math.inf else float(special.stdtrit(error_df, 0.975))


@np.errstate(all="ignore")
def p_values(estimate: Value, se: Value, error_df: float) -> Value:
    """Two-sided, against zero."""
    statistic = -np.abs(np.divide(estimate, se))
    return 2 * (special.ndtr(statistic) if error_df == math.inf else special.stdtr(error_df, statistic))
