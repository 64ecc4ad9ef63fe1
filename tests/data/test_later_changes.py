"""What the user does to a table after the fit never misaligns it with the fitted rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics

COUNTS = np.array([4, 0, 2, 7, 1, 3, 0, 5, 2])
GROUPS = np.array([0, 0, 0, 1, 1, 1, 2, 2, 2])
HELD_OUT = sum(stats.poisson.logpmf(COUNTS[g == GROUPS], COUNTS[g != GROUPS].mean()).sum() for g in range(3))


def score(result, groups="g"):
    return result.cross_validate(groups=groups).loc["poisson", "log_score"]


def test_a_frame_sorted_or_cut_in_place_keeps_its_fitted_order():
    frame = pd.DataFrame({"y": COUNTS, "g": GROUPS})
    result = ics.counts("y", frame, families=["poisson"])
    frame.sort_values("y", inplace=True)
    frame.drop(index=[0, 1], inplace=True)
    assert score(result) == pytest.approx(HELD_OUT)


def test_a_list_reordered_in_place_keeps_its_fitted_order():
    data = {"y": COUNTS.tolist(), "g": GROUPS.tolist()}
    result = ics.counts("y", data, families=["poisson"])
    data["g"][:] = [0, 1, 2] * 3
    assert score(result) == pytest.approx(HELD_OUT)


def test_overwritten_arrays_are_refused():
    data = {"y": COUNTS.copy(), "g": GROUPS.copy()}
    result = ics.counts("y", data, families=["poisson"])
    for column in data.values():
        column[:] = column[np.argsort(COUNTS)]
    with pytest.raises(ics.InputError, match="'y' was changed in place"):
        score(result)
    with pytest.raises(ics.InputError, match="'y' was changed in place"):
        result.plot("residuals", "g")
    assert score(result, GROUPS) == pytest.approx(HELD_OUT)


def test_simulations_keep_the_limits_that_were_fitted():
    limit = np.full(6, 1000.0)
    losses, still_open = [120, 340, 560, 910, 1000, 1000], [0, 1, 0, 0, 0, 0]
    fit = ics.severity(losses, limit=limit, censored=still_open, families=["lognormal"]).best
    limit[:] = 1e9
    assert fit.simulate(200, seed=1).max() == 1000
