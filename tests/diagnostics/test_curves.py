"""The estimates and expectations that charts are drawn from."""

import numpy as np
import pytest
from scipy import stats

import icselect as ics
from icselect.analyses.diagnostics.frequencies import frequencies, recorded_cdf
from icselect.analyses.diagnostics.survival import estimated_survival, fitted_survival
from icselect.simulation.residuals import residual_sample


def survival_of(*arguments, **options):
    return estimated_survival(ics.severity(*arguments, families=["exponential"], **options).best.scheme.rows)


def test_kaplan_meier_agrees_with_scipy():
    y, censored = np.array([1, 2, 2, 3, 5, 5, 8, 9.0]), np.array([0, 0, 1, 0, 1, 0, 0, 1], dtype=bool)
    ours, theirs = (
        survival_of(y, censored=censored),
        stats.ecdf(stats.CensoredData.right_censored(y, censored)).sf,
    )
    interval = theirs.confidence_interval(method="log-log")
    low, high = ours.interval(np.arange(len(ours.x)))
    for own, other in ((ours.sf, theirs), (low, interval.low), (high, interval.high)):
        assert own == pytest.approx(other.evaluate(ours.x))


def test_a_row_is_at_risk_only_from_its_deductible():
    ours = survival_of([1, 3, 4, 5], deductible=[0, 0, 2, 3.5], weights=[1, 2, 1, 1])
    assert ours.sf == pytest.approx([2 / 3, 2 / 9, 1 / 9, 0])


def test_turnbull_recovers_the_shares_of_truncated_bands():
    # Of 100 rows with no deductible, 40 pass 100. Of the 40 + 60 that pass it, 10 + 15 pass 500.
    rows = {"upper": [100, 500, np.inf, 500, np.inf], "deductible": [0, 0, 0, 100, 100]}
    ours = survival_of([0, 100, 500, 100, 500], weights=[60, 25, 15, 50, 10], **rows)
    assert (ours.method, ours.x.tolist()) == ("Turnbull", [100, 500])
    assert ours.sf == pytest.approx([0.4, 0.1], abs=1e-6)


def test_turnbull_undoes_right_truncation():
    rng = np.random.default_rng(0)
    y, ceiling = rng.exponential(1, 6000), rng.choice([0.5, 2, np.inf], 6000)
    ours = survival_of(y[y < ceiling], truncated_above=ceiling[y < ceiling])
    assert ours.sf == pytest.approx(np.exp(-ours.x), abs=0.025)


def test_the_fitted_survival_follows_the_rows_at_risk():
    rng = np.random.default_rng(0)
    large = np.arange(20_000) % 2
    deductible, limit = 1.0 * large, np.where(large, np.inf, 2)
    y = np.minimum(deductible + rng.exponential(1 + 4 * large), limit)
    rows = {"y": y, "large": large}
    fit = ics.severity("y ~ large", rows, deductible=deductible, limit=limit, families=["exponential"]).best
    estimate = estimated_survival(fit.scheme.rows)
    x, sf = estimate.x[::100], estimate.sf[::100]
    assert fitted_survival(fit.estimate, x) == pytest.approx(sf, abs=0.012)


def test_expected_frequencies_add_up_each_rows_own_distribution():
    result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson"])
    found, law = (
        frequencies(result.best.estimate, result.best.scheme, np.arange(-1.0, 20)),
        stats.poisson(result.best.predict()),
    )
    counts = found.edges[1:-1, None]
    assert found.expected[:-1] == pytest.approx(law.pmf(counts).sum(axis=1))
    assert (found.observed.sum(), found.expected.sum()) == pytest.approx((34, 34))


@pytest.mark.parametrize("n", [300, 5000])
def test_the_recorded_distribution_is_that_of_the_simulations(n):
    rng = np.random.default_rng(0)
    point = np.minimum(rng.exponential(3000, n), 2000)
    paid = np.minimum(rng.exponential(1000, n), point)
    options = {
        "deductible": rng.uniform(0, 500, n),
        "limit": 2000,
        "censored": paid == point,
        "coinsurance": 0.8,
    }
    fit = ics.severity(paid, amounts="payments", families=["weibull"], **options).best
    x, draws = np.array([-1, 100, 900, 1999, 2000]), fit.simulate(300_000 // n, seed=1).ravel()
    expected = (draws <= x[:, None] * (1 + 1e-12)).mean(axis=1)
    assert recorded_cdf(fit.estimate, fit.scheme, x) == pytest.approx(expected, abs=0.005)


def test_a_sample_of_residuals_names_its_rows():
    fit = ics.counts([0, 1, 9], weights=[6e9, 3e9, 1e9], families=["poisson"]).best
    residuals, rows = residual_sample(fit.estimate, fit.scheme, 0, most=10_000)
    assert np.bincount(rows) / len(rows) == pytest.approx([0.6, 0.3, 0.1], abs=0.02)
    assert residuals[rows == 2].min() > stats.norm.isf(stats.poisson(1.2).sf(8)) - 1e-4
