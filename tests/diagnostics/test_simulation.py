"""Simulated rows are recorded as the real ones were. Expected laws come from SciPy."""

import numpy as np
import pytest
from scipy import stats

import icselect as ics
from icselect.families import counts
from icselect.families.distributions.distribution import Distribution
from icselect.simulation.samplers import TableSampler, choose_sampler, examples

EDGES = np.array([0, 500, 1000, 4000, np.inf])


def lognormal(fit):
    return stats.lognorm(fit.params["sigma"], scale=np.exp(fit.params["mu"]))


def assert_uniform(values):
    assert stats.kstest(np.ravel(values), "uniform").pvalue > 0.001


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.mark.parametrize("right_truncated", [False, True])
def test_draws_follow_each_rows_own_window_and_scale(rng, right_truncated):
    x, floor = rng.normal(size=900), rng.uniform(0, 1500, 900)
    ceiling = floor + rng.uniform(500, 5000, 900) if right_truncated else np.full(900, np.inf)
    y = rng.gamma(2, 500 * np.exp(0.5 * x))
    kept = (y > floor) & (y < ceiling)
    x, y, floor, ceiling = x[kept], y[kept], floor[kept], ceiling[kept]
    fit = ics.severity(
        "y ~ x", {"y": y, "x": x}, deductible=floor, truncated_above=ceiling, families=["gamma"]
    ).best
    law = stats.gamma(fit.params["alpha"], scale=np.exp(fit.coef["Intercept"] + fit.coef["x"] * x))
    assert_uniform((law.sf(floor) - law.sf(fit.simulate(200, seed=1).T)) / (law.sf(floor) - law.sf(ceiling)))


@pytest.mark.parametrize("far", [100.0, 1e5])
def test_a_deductible_may_lie_any_distance_into_the_tail(rng, far):
    floor = np.resize([0, far], 200)
    fit = ics.severity(floor + rng.exponential(1, 200), deductible=floor, families=["exponential"]).best
    assert_uniform(np.exp(-(fit.simulate(200, seed=1).T - floor) / fit.params["theta"]))


def test_a_fit_at_a_boundary_simulates_as_its_limit():
    losses = np.array([1050, 1100, 1200, 1300, 1500, 2000, 4000, 60000])
    fit = ics.severity(losses, deductible=1000, families=["lognormal"]).best
    assert_uniform((1000 / fit.simulate(3000, seed=1)) ** (1 / np.log(losses / 1000).mean()))


def test_an_average_of_several_claims_is_less_spread(rng):
    size = np.resize([1, 9], 100)
    fit = ics.severity(rng.gamma(size, 100 / size), mean_of=size, families=["exponential"]).best
    assert_uniform(stats.gamma(size, scale=fit.params["theta"] / size).cdf(fit.simulate(200, seed=1).T))


def test_losses_below_the_deductible_are_simulated_as_zeros(rng):
    paid = np.maximum(rng.lognormal(7, 1, 300) - 800, 0)
    options = {"deductible": 800, "amounts": "payments", "zeros": "below_deductible"}
    fit = ics.severity(paid, families=["lognormal"], **options).best
    draws, law = fit.simulate(300, seed=1), lognormal(fit)
    assert (draws == 0).mean() == pytest.approx(law.cdf(800), abs=0.005)
    assert_uniform(law.sf(draws[draws > 0] + 800) / law.sf(800))


def test_a_capped_payment_is_its_limit_to_the_last_digit(rng):
    limit, options = rng.uniform(100, 900, 40), {"deductible": 333.3, "coinsurance": 0.7, "trend": 1.13}
    paid = np.minimum(rng.exponential(700, 40), limit)
    fit = ics.severity(paid, limit=limit, amounts="payments", families=["exponential"], **options).best
    assert np.array_equal(fit.simulate(200, seed=1).max(axis=1), limit)


def test_unknown_censoring_points_come_from_the_reverse_kaplan_meier_estimate():
    # At risk of censoring: five rows at 2, and three at 4. So P(C > 2) = 4/5, and P(C > 4) = 8/15.
    result = ics.severity([1, 2, 3, 4, 5, 6], censored=[0, 1, 0, 1, 0, 0], families=["exponential"])
    draws, sf = result.best.simulate(100_000, seed=1), stats.expon(scale=21 / 4).sf
    at_two, at_four = (draws == 2).mean(axis=1), (draws == 4).mean(axis=1)
    assert at_two == pytest.approx(sf(2) * np.array([1 / 5, 1, 0, 0, 0, 0]), abs=0.005)
    assert at_four == pytest.approx(sf(4) * np.array([4 / 15, 0, 1 / 3, 1, 0, 0]), abs=0.005)
    assert "reverse Kaplan-Meier" in " ".join(repr(result.check()).split())


def test_a_row_is_at_risk_of_censoring_only_between_its_deductible_and_its_limit():
    options = {"deductible": [0, 0, 0, 2.5, 0], "limit": [9, 9, 9, 9, 1.5], "censored": [0, 1, 0, 0, 1]}
    fit = ics.severity([1, 2, 3, 4, 1.5], families=["exponential"], **options).best
    draws, sf = fit.simulate(100_000, seed=1), stats.expon(scale=9 / 3).sf
    assert (draws[0] == 2).mean() == pytest.approx(sf(2) / 2, abs=0.005)
    assert not (draws[0] == 1.5).any()


def test_flags_that_only_repeat_the_limits_draw_no_censoring_points(rng):
    limit = rng.uniform(500, 3000, 50)
    y = np.minimum(rng.exponential(1000, 50), limit)
    plain, both = (
        ics.severity(y, limit=limit, censored=c, families=["exponential"]) for c in (None, y == limit)
    )
    assert np.array_equal(plain.best.simulate(5, seed=1), both.best.simulate(5, seed=1))


def test_five_or_more_holds_for_every_row():
    table = {"weights": [50, 60, 45, 25, 12, 8], "censored": [0, 0, 0, 0, 0, 1]}
    result = ics.counts(np.arange(6), families=["poisson"], **table)
    draws, tail = result.best.simulate(500, seed=1), stats.poisson(result.best.predict()[0]).sf(4)
    assert (draws.shape, draws.max()) == ((200, 500), 5)
    assert (draws == 5).mean() == pytest.approx(tail, abs=0.002)
    share = result.check().models["poisson"].statistics["share_at_limit"]
    assert (share.observed, share.simulated.mean()) == pytest.approx((0.04, tail), abs=0.002)


def test_bands_are_cut_at_the_deductible_whether_drawn_as_rows_or_as_a_table(rng):
    y = rng.lognormal(7, 1, 600)
    band = np.searchsorted(EDGES, y[y > 700])
    fit = ics.severity(EDGES[band - 1], upper=EDGES[band], deductible=700, trend=1.5, families=["gamma"]).best
    law = stats.gamma(fit.params["alpha"], scale=fit.params["theta"] / 1.5)
    expected = -np.diff(law.sf([700, 1000, 4000, np.inf])) / law.sf(700)
    lows, counts = np.unique(fit.simulate(300, seed=1), return_counts=True)
    assert lows.tolist() == [700, 1000, 4000]
    assert counts / counts.sum() == pytest.approx(expected, abs=0.005)
    assert isinstance(choose_sampler(fit.estimate, fit.scheme, 0)[0], TableSampler)
    values, weights = map(np.concatenate, zip(*examples(fit.estimate, fit.scheme, 300), strict=True))
    shares = [weights[np.isclose(values, middle)].sum() / weights.sum() for middle in (850, 2500, 4000)]
    assert shares == pytest.approx(expected, abs=0.005)


def test_a_mixture_of_bands_and_exact_amounts_is_kept(rng):
    y = rng.lognormal(7, 1, 200)
    band = np.searchsorted(EDGES, y)

    def simulated(banded):
        low, high = np.where(banded, EDGES[band - 1], y), np.where(banded, EDGES[band], y)
        return ics.severity(low, upper=high, families=["lognormal"]).best.simulate(50, seed=1)

    by_size = simulated(y <= 1000)
    assert np.array_equal(np.isin(by_size, EDGES), by_size <= 1000)
    by_row = simulated(np.arange(200) < 80)
    assert np.isin(by_row, EDGES).mean(axis=1).tolist() == [1] * 80 + [0] * 120


def test_a_table_with_a_factor_and_exposure_keeps_each_groups_mean():
    rows = {"y": [0, 1, 2] * 2, "g": list("aaabbb"), "w": [9e6, 1e6, 1e5, 2e6, 2e6, 1e6], "e": [1, 1, 2] * 2}
    result = ics.counts("y ~ g", rows, weights="w", exposure="e", families=["poisson"])
    zeros = result.check().models["poisson"].statistics["share_zero"].simulated
    chances, weights = np.exp(-result.best.predict()), np.array(rows["w"])
    sd = np.sqrt(weights @ (chances * (1 - chances))) / weights.sum()
    assert_uniform(stats.norm(np.average(chances, weights=weights), sd).cdf(zeros))


@pytest.mark.parametrize("zero_truncated", [False, True])
def test_small_counts_follow_each_rows_own_distribution_into_the_tail(rng, zero_truncated):
    x = np.append(rng.normal(size=399), 6)
    y = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(0.5 * x - 0.5))) + zero_truncated
    fit = ics.counts("y ~ x", {"y": y, "x": x}, families=["geometric"], zero_truncated=zero_truncated).best
    mean = np.exp(fit.coef["Intercept"] + fit.coef["x"] * x)
    drawn = fit.simulate(2000, seed=1) - zero_truncated  # the geometric has no memory
    for rows in (x < 0, (x >= 0) & (x < 6), x == 6):
        for count in range(16):
            expected = 2000 * stats.nbinom.sf(count, 1, 1 / (1 + mean[rows])).sum()
            assert abs((drawn[rows] > count).sum() - expected) < 4 * np.sqrt(expected) + 1


@pytest.mark.parametrize(("spread", "mean"), [(-800.0, 3.0), (800.0, 0.0)])
def test_a_spread_that_overflows_draws_as_its_limit(rng, spread, mean):
    drawn = Distribution(counts.family("negbin"), {"location": np.log(3), "spread": spread}).rvs(4000, rng)
    assert drawn.mean() == pytest.approx(mean, abs=0.15)


@pytest.mark.parametrize("correlation", [0.1, 0.5, 0.9])
def test_samples_under_clusters_keep_each_rows_distribution_and_the_correlation(correlation):
    rng, cluster = np.random.default_rng(5), np.arange(2000) // 10
    x, noise = rng.normal(size=(2, 2000))
    errors = correlation**0.5 * rng.normal(size=200)[cluster] + (1 - correlation) ** 0.5 * noise
    fit = ics.continuous("y ~ x", {"y": x + errors, "x": x}, families=["normal"], cluster=cluster).best
    sampler, fitted = choose_sampler(fit.estimate, fit.scheme, 0)[0], fit.distribution()
    drawn = np.vstack([sampler.sample(rng, 120).values for _ in range(5)])
    real = x + errors - np.polyval(np.polyfit(x, x + errors, 1), x)

    def within(residuals):
        scaled = residuals.reshape(-1, 10) / residuals.std()
        return np.mean(scaled.sum(axis=1) ** 2 - (scaled**2).sum(axis=1)) / 90

    assert within(drawn - fitted.mean()) == pytest.approx(within(real), abs=0.01)
    assert stats.kstest(fitted.cdf(drawn)[:, ::10].ravel(), "uniform").pvalue > 0.001
    assert sampler.sample(rng, 1).values.shape == (1, 2000)
