"""Wald tests: Student's t, which is the normal where its degrees of freedom are infinite."""

import numpy as np
from scipy import special

from icselect.families.numerics.jet import Value


@np.errstate(all="ignore")
def p_values(estimate: Value, se: Value, df: Value) -> Value:
    """Two-sided, against zero."""
    statistic = -np.abs(np.divide(estimate, se))
    return 2 * np.where(np.isfinite(df), special.stdtr(df, statistic), special.ndtr(statistic))
