"""The scan over thresholds, curves of limited means, and predictions where there is no mean."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import optimize, stats

import icselect as ics
from icselect.cli import app


def even(distribution, n):
    return distribution.ppf((np.arange(n) + 0.5) / n)


SPLICE = np.r_[even(stats.uniform(100, 900), 1700), even(stats.genpareto(0.4, 1000, 2000), 300)]


def test_the_scan_fits_scipys_tail_and_finds_the_splice():
    result = ics.severity(SPLICE, families="lognormal")
    assert 950 < result.tail().attrs["threshold"] < 2000
    row, top = result.tail([2000], layer=(5000, 10_000)).iloc[0], SPLICE[SPLICE > 2000]
    xi, _, sigma = stats.genpareto.fit(top, 0.4, floc=2000, scale=2400)
    tail = stats.genpareto(xi, 2000, sigma)
    cost = (
        len(top) / 2000 * (tail.expect(lambda x: x - 10_000, lb=10_000, ub=15_000) + 5000 * tail.sf(15_000))
    )
    expected = [len(top), xi, sigma, np.log(top / 2000).mean(), cost]
    assert_allclose(row[["losses", "xi", "sigma", "hill", "layer_5000_xs_10000"]], expected, rtol=1e-3)
    assert row["xi_high"] - row["xi_low"] == pytest.approx(2 * 1.96 * (1 + xi) / len(top) ** 0.5, rel=0.1)
    assert len(result.plot("tail").axes) == 2 and result.plot("hill").axes


def test_hills_estimate_allows_for_limits():
    losses = even(stats.pareto(2, scale=100), 2000)
    assert ics.severity(losses, limit=300, families="gamma").tail([150])["hill"].item() == pytest.approx(
        0.5, rel=0.01
    )


def test_limits_do_not_bend_the_mean_excess():
    losses = even(stats.lomax(3, scale=2000), 4000)
    figure = ics.severity(losses, limit=4000, families="pareto").plot("mean_excess")
    for line in figure.axes[0].lines:
        assert_allclose(line.get_ydata(), (2000 + line.get_xdata()) / 2, rtol=0.03)


def test_limit_factors_and_exposure_curves_are_ratios_of_limited_means():
    losses = even(stats.expon(scale=1000), 500)
    result = ics.severity(losses, families="exponential")
    limits, limited = np.array([500, 1000, 5000]), lambda u: -np.expm1(-u / losses.mean())
    table = result.increased_limits(limits, base=1000)
    assert_allclose(table["recommended"], limited(limits) / limited(1000))
    assert_allclose(
        table["observed"], np.minimum.outer(losses, limits).sum(axis=0) / np.minimum(losses, 1000).sum()
    )
    curve = result.exposure_curve(4000)
    assert_allclose(curve["recommended"], limited(4000 * curve.index) / limited(4000))
    assert result.plot("increased_limits").axes and result.plot("exposure_curve").axes


def test_contradicted_limit_factors_come_from_one_concave_curve():
    table = ics.severity(SPLICE, families="gamma").increased_limits(np.arange(1, 41) * 500)
    assert_allclose(table["recommended"], table["observed"], rtol=0.02)
    assert (np.diff(table["recommended"], 2) < 1e-12).all()


def test_an_infinite_mean_is_named_and_has_bounded_predictions():
    result = ics.severity(even(stats.lomax(0.7, scale=100), 60), families=["pareto", "lognormal"])
    assert "Under pareto the mean is infinite" in result.verdict.text
    p, q, weights = result["pareto"].params, result["lognormal"].params, result.table["weight_aic"]
    pareto, lognormal = (
        stats.lomax(p["alpha"], scale=p["theta"]),
        stats.lognorm(q["sigma"], scale=np.exp(q["mu"])),
    )
    median = optimize.brentq(lambda x: weights @ [pareto.cdf(x), lognormal.cdf(x)] - 0.5, 1, 1e4)
    assert result.predict(median=True)[0] == pytest.approx(median)
    capped = pareto.expect(ub=1000) + 1000 * pareto.sf(1000)
    assert result.best.predict(cap=1000)[0] == pytest.approx(capped)


def test_the_command_line_has_each_of_them(tmp_path):
    (tmp_path / "losses.csv").write_text("loss\n" + "\n".join(map(str, SPLICE)))
    file, result = str(tmp_path / "losses.csv"), ics.severity(SPLICE, threshold=1000, families="gpd")
    options = (
        "--threshold 1000 --families gpd --tail --layers 5kxs10k --increased-limits 2k,10k "
        "--exposure-curve 20k"
    )
    more = ["--cells", "2k,5k,10k", "--nsim", "19", "--predict", file, "--cap", "5000", "--json"]
    run = CliRunner().invoke(app, ["severity", file, "loss", *options.split(), *more])
    rows = {key: section["rows"] for key, section in json.loads(run.stdout)["sections"].items()}
    expected = {
        ("tail", "layer_5000_xs_10000"): result.tail(layer=(5000, 10_000))["layer_5000_xs_10000"],
        ("increased_limits", "recommended"): result.increased_limits([2000, 10_000])["recommended"],
        ("exposure_curve", "observed"): result.exposure_curve(20_000)["observed"],
        ("cells", "observed"): np.histogram(SPLICE, [1000, 2000, 5000, 10_000, np.inf])[0],
        ("predictions", "capped_mean"): result.predict(cap=5000)[0],
    }
    for (key, column), values in expected.items():
        assert_allclose([row[column] for row in rows[key]], values, rtol=1e-6)


def test_an_irregular_fit_to_the_largest_few_does_not_overrule_the_tail(reference):
    """Beirlant and others (2004) find a heavy tail in the Secura claims. The 15 largest look uniform."""
    losses = reference / "data" / "besecura.csv"
    scan = ics.severity("loss", losses, deductible=1_200_000, families="lognormal").tail()
    assert scan["xi"].iloc[-1] < -0.5 and scan.loc[scan.attrs["threshold"], "xi"] > 0
