"""Cross-validation of a stratified cluster sample, against least squares and the textbook variance."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics
from icselect.analyses.cross_validation.folds import by_group
from icselect.data.sampling import Units

FORMULAS = {"y ~ x": 2, "y ~ 1": 1}  # with their columns


@pytest.fixture(scope="module")
def survey():
    """x matters in only some strata, so the gain from it differs far more between strata than within."""
    rng, stratum = np.random.default_rng(5), np.repeat(np.arange(4), [30, 40, 50, 60])
    x = rng.normal(size=180) * 0.3 + np.array([-3, 0, 0, 3])[stratum]
    frame = pd.DataFrame({"stratum": stratum, "unit": np.arange(180) // 10, "x": x})
    return frame.assign(y=x + rng.normal(size=180), w=rng.uniform(1, 3, 180), pair=np.arange(180) % 9)


def expected_error(survey, held, strata):
    weights, scores = (survey.w / survey.w.mean()).to_numpy(), np.empty((2, len(survey)))
    for own, columns in zip(scores, FORMULAS.values(), strict=True):
        x, y = np.vander(survey.x, columns), survey.y.to_numpy()
        for label in survey[held].unique():
            out = (survey[held] == label).to_numpy()
            root = np.sqrt(weights[~out])
            left = y - x @ np.linalg.lstsq(x[~out] * root[:, None], y[~out] * root)[0]
            own[out] = stats.norm.logpdf(left[out], 0, np.average(left[~out] ** 2, weights=root**2) ** 0.5)
    gain = scores[0] - scores[1]
    rows = survey.assign(z=weights * (gain - np.average(gain, weights=weights)), all=0)
    totals = rows.groupby([strata, held]).z.sum().groupby(strata)
    return np.sqrt((totals.var() * totals.size()).sum())


@pytest.mark.parametrize(
    ("groups", "strata"), [(None, "stratum"), ("unit", "stratum"), ("pair", "all"), ("stratum", "all")]
)
def test_the_standard_error_comes_from_within_the_strata_that_the_groups_divide(survey, groups, strata):
    design = {"cluster": "unit", "strata": "stratum", "sampling_weights": "w"}
    result = ics.continuous(list(FORMULAS), survey, families=["normal"], **design)
    found = result.cross_validate(groups=groups)["se"].max()
    assert found == pytest.approx(expected_error(survey, groups or "unit", strata), rel=1e-6)


def test_ignoring_these_strata_would_show(survey):
    assert expected_error(survey, "unit", "all") > 1.5 * expected_error(survey, "unit", "stratum")


def test_each_stratum_is_spread_evenly_over_the_folds():
    stratum = np.random.default_rng(0).permutation(np.repeat(np.arange(6), 10))
    folds = by_group(np.ones(60), Units.from_codes(np.arange(60), stratum), 5, np.random.default_rng(1))
    assert (pd.crosstab(stratum[folds.row], folds.fold) == 2).all(axis=None)
