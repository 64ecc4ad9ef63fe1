"""The check's tests against covariates, and the chi-square on fixed cells."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import icselect as ics


def book(seed, n=4000):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {"age": rng.uniform(18, 80, n), "area": rng.choice(list("abc"), n), "noise": rng.random(n)}
    )
    rate = np.exp(-2 + 0.5 * (rows.area == "a") - 0.015 * (rows.age - 50))
    return rows.assign(claims=rng.poisson(rate), loss=rng.gamma(2, 100 * np.sqrt(rate)))


@pytest.mark.parametrize(
    ("entry", "y", "family"), [(ics.counts, "claims", "poisson"), (ics.severity, "loss", "gamma")]
)
def test_a_model_that_omits_a_covariate_that_matters_fails(entry, y, family):
    formulas = {"flat": f"{y} ~ 1", "no age": f"{y} ~ area + noise", "true": f"{y} ~ area + age"}
    result = entry(formulas, book(1), families=family)
    check = result.check()
    assert check.adequate == {"true": True, "no age": False, "flat": False}
    assert list(check.models["no age"].failures) == ["residuals_by_age"]
    assert {"residuals_by_age", "residuals_by_area"} <= check.models["flat"].failures.keys()
    marks = result.findings["check"].grid.cells("result")
    assert marks == sorted(marks, reverse=True)
    assert "does not cover interactions" in result.verdict.text


def test_the_statistic_of_a_flat_rate_is_pearsons():
    rows = {"y": [0, 1] * 3, "w": [30, 70, 50, 50, 60, 40], "g": list("aabbcc")}
    check = ics.binary(["y ~ 1", "y ~ g"], rows, weights="w", families="logit").check()
    pearson = stats.chi2_contingency([[30, 50, 60], [70, 50, 40]]).statistic
    # The variance of a class is the larger of the model's and its own.
    assert check.table.loc[("y ~ 1", "residuals_by_g"), "observed"] == pytest.approx(pearson, rel=0.03)


def test_a_true_model_seldom_fails_on_its_covariates():
    p_values = [
        ics.counts(
            ["claims ~ area + age", "claims ~ area + age + noise"], book(seed, 1500), families="poisson"
        )
        .check(models="claims ~ area + age", nsim=1)
        .table["p_value"]
        .filter(like="noise")
        .item()
        for seed in range(30)
    ]
    assert np.mean(np.array(p_values) < 0.05) <= 0.1 and np.median(p_values) < 0.85


def test_the_bands_are_the_cells_as_in_loss_models():
    """Klugman, Panjer and Willmot's Data Set C, above 7,500."""
    edges = [7500, 17_500, 32_500, 67_500, 125_000, 300_000, np.inf]
    bands = {"low": edges[:-1], "high": edges[1:], "count": [42, 29, 28, 17, 9, 3]}
    options = {"upper": "high", "weights": "count", "threshold": 7500}
    result = ics.severity("low", bands, families=["exponential", "weibull"], **options)
    tests = result.goodness_of_fit(199)
    chi_square = tests.table.xs("chi_square", level="test")
    assert_allclose(chi_square["statistic"], [0.3698, 61.913], rtol=2e-4)
    assert tests.df == {"weibull": 3, "exponential": 4}
    assert chi_square.loc["weibull", "p_value"] == pytest.approx(stats.chi2(3).sf(0.3698), abs=0.05)
    assert tests.cells["observed"].tolist() == bands["count"]
    assert_allclose(
        tests.cells["exponential"], -128 * np.diff(stats.expon(7500, 44_253).sf(edges)), rtol=2e-4
    )
    with pytest.raises(ics.InputError, match="20,000 is no edge"):
        result.goodness_of_fit(19, cells=[20_000])


def test_named_cells_allow_for_deductibles_and_limits():
    losses = 50 + stats.expon(scale=300).rvs(200, random_state=4)
    result = ics.severity(losses, deductible=50, limit=1000, families="exponential")
    edges = [50, 150, 250, 500, 1000, np.inf]
    tests = result.goodness_of_fit(399, cells=edges)
    expected = -200 * np.diff(stats.expon(50, result.best.params["theta"]).sf(edges))
    pearson = stats.chisquare(np.histogram(losses, edges)[0], expected, ddof=1)
    ours = tests.table.loc["exponential", "chi_square"]
    assert ours["statistic"] == pytest.approx(pearson.statistic)
    assert pearson.pvalue - 0.05 < ours["p_value"] < stats.chi2(4).sf(pearson.statistic) + 0.05
