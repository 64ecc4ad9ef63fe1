"""A year's total, against closed forms, Panjer's recursion and simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import icselect as ics

LEVEL = 0.995
CLOSE = 2e-4


def even(distribution, n=400):
    return distribution.ppf((np.arange(n) + 0.5) / n)


def fitted(family, distribution, **options):
    return ics.severity(even(distribution), families=family, **options).best


def words(result):
    return " ".join(str(result).split())


def gamma_sums(counts, chances, shape, scale):
    """VaR and TVaR where the sum of k losses is a gamma of k times the shape."""
    counts, chances = counts[counts > 0], chances[counts > 0]
    high = 50 * scale * (1 + shape * (counts @ chances))
    point = optimize.brentq(
        lambda x: chances @ special.gammaincc(counts * shape, x / scale) - (1 - LEVEL), 0, high
    )
    return point, chances @ (
        counts * shape * scale * special.gammaincc(counts * shape + 1, point / scale)
    ) / (1 - LEVEL)


def panjer(mean, survival, step, cells):
    """The chances of a compound Poisson, with each loss rounded to the nearest point."""
    f = -np.diff(survival(step * (np.arange(cells) + 0.5)), prepend=1.0)
    g, weighted = np.zeros(cells), mean * np.arange(cells) * f
    g[0] = np.exp(mean * (f[0] - 1))
    for k in range(1, cells):
        g[k] = weighted[k:0:-1] @ g[:k] / k
    return g


@pytest.mark.parametrize("mean", [0.01, 1, 30, 1000, 100_000])
@pytest.mark.parametrize("shape", [0.4, 3])
def test_poisson_gamma_is_a_sum_of_gammas(mean, shape):
    fit = fitted("gamma", stats.gamma(shape, scale=1000))
    alpha, theta = fit.params["alpha"], fit.params["theta"]
    counts = np.arange(*np.add(stats.poisson(mean).interval(1 - 1e-14), [0, 5]))
    row = ics.aggregate(mean, fit).quantities(LEVEL, LEVEL).loc["averaged"]
    assert row["mean"] == pytest.approx(mean * alpha * theta, rel=1e-12)
    assert_allclose(
        row.iloc[1:], gamma_sums(counts, stats.poisson.pmf(counts, mean), alpha, theta), rtol=CLOSE
    )


@pytest.mark.parametrize("mean", [0.01, 2, 500, 100_000])
def test_geometric_exponential_has_an_exponential_tail(mean):
    frequency = ics.counts([0, 100 * mean], weights=[99, 1], families="geometric")
    total = ics.aggregate(frequency, ics.severity([5, 15], families="exponential")).distribution("averaged")
    scale, positive = 10 * (1 + mean), mean / (1 + mean)
    point = scale * np.log(positive / (1 - LEVEL))
    assert_allclose([total.ppf(LEVEL), total.tvar(LEVEL)], [point, point + scale], rtol=CLOSE)
    x = scale * np.array([0, 0.01, 1, 8])
    assert_allclose(total.sf(x), positive * np.exp(-x / scale), rtol=2e-3)


@pytest.mark.parametrize(("alpha", "mean"), [(0.7, 0.01), (0.7, 20), (1.3, 3), (2.5, 100)])
def test_heavy_tails_match_panjers_recursion(alpha, mean):
    fit = fitted("pareto", stats.lomax(alpha, scale=1000))
    row = ics.aggregate(mean, fit).quantities(LEVEL, LEVEL).loc["averaged"]
    step, loss = row["var_0.995"] / 8000, stats.lomax(fit.params["alpha"], scale=fit.params["theta"])
    cdf = np.cumsum(panjer(mean, loss.sf, step, 9000))
    assert row["var_0.995"] == pytest.approx(np.interp(LEVEL, cdf, step * (np.arange(9000) + 0.5)), rel=1e-3)
    assert np.isinf(row[["mean", "tvar_0.995"]]).tolist() == [alpha < 1] * 2


def test_very_many_heavy_losses_approach_the_stable_law():
    fit = fitted("single_pareto", stats.pareto(0.5), deductible=1)
    alpha, mean = fit.params["alpha"], 100_000
    # The Laplace exponent is mean × (Γ(1 − α) s^α − αs/(1 − α) + ...).
    scale = (mean * special.gamma(1 - alpha) * np.cos(np.pi * alpha / 2)) ** (1 / alpha)
    point = ics.aggregate(mean, fit).distribution("averaged").ppf(LEVEL)
    terms = np.arange(1, 6)
    series = special.gamma(terms * alpha) / special.factorial(terms) * np.sin(np.pi * terms * alpha) / np.pi
    tail = series @ (-((-((scale / point) ** alpha) / np.cos(np.pi * alpha / 2)) ** terms))
    assert tail == pytest.approx(1 - LEVEL, rel=CLOSE)


def test_a_treaty_matches_panjers_recursion():
    fit = fitted("single_pareto", stats.pareto(1.5, scale=100), threshold=100)
    terms = {"aggregate_deductible": 100, "reinstatements": 1, "reinstatement_premium": 1}
    table = ics.aggregate(6, fit, layer=(500, 300), **terms).quantities([0.3, 0.9, 0.995], 0.9)
    g = panjer(6, lambda y: np.where(y < 500, (100 / (300 + y)) ** fit.params["alpha"], 0), 0.25, 4400)
    paid = np.append(np.clip(0.25 * np.arange(4400) - 100, 0, 1000), 1000)
    g = np.append(g, 1 - g.sum())
    point = paid[np.searchsorted(np.cumsum(g), 0.9)]
    premium = g @ paid / (1 + g @ np.minimum(paid, 500) / 500)
    expected = [g @ paid, 0, point, 1000, point + g @ np.maximum(paid - point, 0) / 0.1, premium]
    assert_allclose(table.loc["averaged"], expected, rtol=5e-4)


def test_a_quantile_on_a_whole_layer_is_exactly_that():
    fit = fitted("exponential", stats.expon(scale=1000))
    total = ics.aggregate(0.05, fit, layer=(300, 100)).distribution()
    assert total.ppf(0.99) == 300
    reach, exhaust = 0.05 * np.exp(-np.array([100, 400]) / fit.params["theta"])
    assert total.cdf(300) - total.cdf(299.999) == pytest.approx(exhaust * np.exp(-reach), rel=1e-3)
    years = total.rvs(200_000, random_state=1)
    assert years.mean() == pytest.approx(total.mean(), rel=0.03)


def test_a_remote_layer_keeps_its_digits():
    fit = fitted("exponential", stats.expon())
    mean = ics.aggregate(2, fit, layer=(3, 20), aggregate_limit=1).distribution("averaged").mean()
    theta = fit.params["theta"]
    assert mean == pytest.approx(2 * theta * (np.exp(-20 / theta) - np.exp(-21 / theta)), rel=CLOSE)


@pytest.mark.parametrize("family", ["poisson_inverse_gaussian", "zero_inflated_negbin", "negbin"])
@pytest.mark.parametrize("risks", [1, 40])
def test_any_count_family_over_rows_with_exposure(family, risks):
    rng = np.random.default_rng(1)
    years = rng.uniform(0.5, 3, 500)
    claims = rng.poisson(years * rng.gamma(2, 1, 500)) * (rng.random(500) < 0.8)
    frequency = ics.counts("n", {"n": claims, "years": years}, exposure="years", families=family).best
    chances = np.ones(1)
    for exposure in [1, 4] * risks:
        chances = np.convolve(
            chances, np.ravel(frequency.distribution({"years": [exposure]}).pmf(np.arange(400)))
        )[:2500]
    result = ics.aggregate(
        frequency, ics.severity([5, 15], families="exponential"), data={"years": [1, 4]}, risks=risks
    )
    expected = gamma_sums(np.arange(len(chances)), chances, 1, 10)
    assert_allclose(result.quantities().loc["averaged"].iloc[1:], expected, rtol=CLOSE)


def test_the_average_is_the_mixture_of_the_pairs():
    frequency = ics.counts([3, 9, 4, 6, 2, 8, 5], families=["poisson", "negbin"])
    result = ics.aggregate(
        frequency, ics.severity(even(stats.gamma(1.3), 40), families=["gamma", "exponential"])
    )
    table = result.quantities(var=0.99)
    weights = pd.Series(table.attrs["weights"])
    assert list(table.index[4:]) == ["averaged", "observed", "recommended"]
    assert weights["negbin + gamma"] == pytest.approx(
        frequency.table["weight_aic"]["negbin"] * weights.filter(like="gamma").sum()
    )
    point = table.loc["averaged", "var_0.99"]
    assert sum(w * result.distribution(name).sf(point) for name, w in weights.items()) == pytest.approx(
        0.01, rel=1e-3
    )


def test_a_contradicted_severity_gives_way_to_the_losses():
    losses = np.r_[even(stats.lognorm(0.8, scale=1000), 2940), even(stats.pareto(2, scale=10_000), 60)]
    result = ics.aggregate(100, ics.severity(losses, families="lognormal"), layer=(50_000, 20_000))
    means = result.quantities()["mean"]
    assert means["observed"] == pytest.approx(100 * np.clip(losses - 20_000, 0, 50_000).mean())
    assert means["recommended"] == pytest.approx(100 * 0.02 * 1e8 * (1 / 20_000 - 1 / 70_000), rel=0.2)
    assert means["averaged"] < means["recommended"] / 5 and "contradict" in words(result)


def test_payments_and_covariates_match_a_simulation():
    claims, rng = pd.read_csv(ics.example("claims")), np.random.default_rng(0)
    fit = ics.severity(
        "loss ~ region", claims, deductible="deductible", limit="limit", families="lognormal"
    ).best
    paid = (
        np.minimum(fit.simulate(300, seed=1), claims[["limit"]].fillna(np.inf).to_numpy())
        - claims[["deductible"]].to_numpy()
    )
    counts = rng.poisson(4, 150_000)
    years = np.bincount(
        np.repeat(np.arange(len(counts)), counts), rng.choice(paid.ravel(), counts.sum()), len(counts)
    )
    total = ics.aggregate(4, fit, paid=True).distribution("averaged")
    assert_allclose([total.mean(), total.ppf(0.9)], [years.mean(), np.quantile(years, 0.9)], rtol=0.015)


def test_it_is_saved_and_reopened(tmp_path):
    result = ics.aggregate(5, fitted("gamma", stats.gamma(2)), layer=(3, 1), reinstatements=2)
    table = result.quantities(var=0.9)
    for kind in ("json", "html", "xlsx"):
        result.save(tmp_path / f"total.{kind}")
    loaded = ics.load(tmp_path / "total.json")
    assert str(loaded) == str(result)
    pd.testing.assert_frame_equal(loaded.quantities(), table)
    assert "<svg" in (tmp_path / "total.html").read_text() and loaded.plot().axes


def test_mismatched_pieces_are_refused():
    losses = ics.severity(even(stats.pareto(2, scale=100)), threshold=100, families="single_pareto")
    rated = ics.counts("n", {"n": [1, 5], "years": [1, 4]}, exposure="years", families="poisson")
    refused = {
        "at or below 100": (3, losses, {"layer": (100, 50)}),
        "the year's rows as `data`": (rated, losses, {}),
        "need a column 'years'": (rated, losses, {"data": {"age": [30]}}),
        "frequency comes first": (losses, rated, {}),
        "need a `layer`": (3, losses, {"reinstatements": 1}),
        "expected in a year": (-1, losses, {}),
    }
    for message, (frequency, severity, options) in refused.items():
        with pytest.raises(ics.InputError, match=message):
            ics.aggregate(frequency, severity, **options)
