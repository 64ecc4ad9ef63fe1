"""Other natural ways to give new rows, row options and models."""

import numpy as np
import pytest
from scipy import stats

import icselect as ics

COUNTS = np.array([4, 0, 2, 7, 1, 3, 0, 5, 2])
GROUPS = np.array([0, 0, 0, 1, 1, 1, 2, 2, 2])


def test_new_rows_may_hold_single_values():
    fit = ics.counts(
        "y ~ C(g)", {"y": COUNTS, "g": GROUPS, "e": [2] * 9}, exposure="e", families=["poisson"]
    ).best
    assert fit.predict({"g": 1, "e": 2}) == pytest.approx([11 / 3])
    assert fit.predict({"g": [0, 2], "e": 1}) == pytest.approx([1, 7 / 6])


def test_versus_takes_only_the_fits_of_its_own_result():
    result, other = (ics.counts(y, families=["poisson", "negbin"]) for y in (COUNTS, COUNTS[1:]))
    gain = 2 * (result["negbin"].loglik - stats.poisson.logpmf(COUNTS, COUNTS.mean()).sum())
    assert result.versus(result["negbin"], result["poisson"]).gain == pytest.approx(gain)
    with pytest.raises(ics.InputError, match="another result"):
        result.versus(other["negbin"], "poisson")


def test_where_selects_from_arrays_too():
    data, exposure = {"y": COUNTS, "g": GROUPS}, np.arange(1.0, 10)
    for response, given in (("y", exposure), ("y", exposure[3:]), (COUNTS, exposure)):
        fit = ics.counts(response, data, where="g>0", exposure=given, families=["poisson"]).best
        assert np.exp(fit.coef["Intercept"]) == pytest.approx(18 / 39)
