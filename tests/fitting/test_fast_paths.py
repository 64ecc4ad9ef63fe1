"""Each short cut of the solver, against the plain calculation that it replaces."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import icselect as ics
from icselect import outcomes, threads
from icselect.data.fingerprint import fingerprint
from icselect.data.prepare import prepare
from icselect.families.builtin import catalogue
from icselect.families.family import Setting
from icselect.fitting import fit, refit
from icselect.fitting.likelihood.compression import binned, merge_ties
from icselect.fitting.likelihood.contributions import Contribution
from icselect.fitting.likelihood.in_memory import InMemoryLikelihood

FAMILIES = catalogue("severity").resolve("all", Setting())


def listing(n, seed=0, slope=0.0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(3 * n)
    loss, deductible = rng.lognormal(7.5 + slope * x, 1.2), rng.uniform(50, 1500, 3 * n)
    kept = np.flatnonzero(loss > deductible)[:n]
    return {"loss": np.minimum(loss, 30_000)[kept], "deductible": deductible[kept], "x": x[kept]}


def observations(formula, data):
    return prepare(
        outcomes.outcome("severity"), formula, data, deductible="deductible", limit=30_000
    ).observations


def test_merged_ties_and_a_summary_keep_a_smooth_sum():
    rng = np.random.default_rng(1)
    y, weights = rng.standard_normal(50_000), rng.integers(1, 5, 50_000).astype(float)
    for values in (np.round(y, 1), np.floor(np.abs(3 * y))):
        for given in (None, weights, np.stack([weights, weights[::-1]])):
            merged = merge_ties(Contribution("density", values, weights=given))
            assert len(merged) == len(set(values))
            expected = np.exp(values).sum() if given is None else given @ np.exp(values)
            assert merged.weights @ np.exp(merged.y) == pytest.approx(expected, rel=1e-12)
    summary = binned(Contribution("density", y, weights=weights))
    assert len(summary) < 1300
    assert (summary.y.min(), summary.y.max()) == (y.min(), y.max())
    assert summary.weights @ np.exp(summary.y) == pytest.approx(weights @ np.exp(y), rel=1e-10)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_tails_integrated_along_a_grid_equal_those_taken_row_by_row(family):
    rng = np.random.default_rng(3)
    eta = {name: rng.normal(0, 0.6, (3, 1)) for name in family.free}
    eta |= {name: np.full((3, 1), value) for name, value in family.fixed.items()}
    y = np.linspace(-2, 2, 400)
    for tail in (family.kernel.log_sf, family.kernel.log_cdf):
        with np.errstate(all="ignore"):
            many, few = tail(y, eta, family.free), tail(y[::21], eta, family.free)
        assert many.value[:, ::21] == pytest.approx(few.value, rel=1e-10, abs=1e-10)
        for key, entry in (few.d | few.dd).items():
            assert (many.d | many.dd)[key][:, ::21] == pytest.approx(entry, rel=1e-6, abs=1e-6), key


@pytest.mark.parametrize(("formula", "n"), [("loss", 6000), ("loss ~ x", 26_000)])
def test_a_pilot_leads_to_the_fit_of_a_full_search(formula, n, monkeypatch):
    rows = observations(formula, listing(n, slope=0.3))
    families = FAMILIES if formula == "loss" else [f for f in FAMILIES if len(f.free) == 2]
    assert InMemoryLikelihood(rows).pilot(families[0].kernel) is not None
    quick = fit(rows, families)
    monkeypatch.setattr(InMemoryLikelihood, "pilot", lambda *_: None)
    for ours, plain in zip(quick, fit(rows, families), strict=True):
        assert (ours.loglik, ours.status) == (pytest.approx(plain.loglik, abs=1e-5), plain.status)
        assert ours.pointwise().sum() == pytest.approx(ours.loglik, abs=1e-5)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("width", [1e-6, 1e-4, 1e-2])
def test_a_summary_shows_a_wall_of_any_sharpness(side, width):
    y = np.append(np.random.default_rng(2).standard_exponential(300_000), np.zeros(500))
    summary = binned(Contribution("density", side * y))
    assert summary.weights @ np.exp(-side * summary.y / width) == pytest.approx(
        np.exp(-y / width).sum(), 1e-5
    )


@pytest.mark.parametrize(("deductible", "blur"), [(1000, 0), (None, 0), (None, 1e-3)])
def test_a_summary_does_not_flatter_a_wall(deductible, blur, monkeypatch):
    rng = np.random.default_rng(6)
    losses = 1000 * (1 + rng.pareto(1.2, 9000)) * rng.lognormal(0, blur, 9000)
    rows = prepare(outcomes.outcome("severity"), losses, deductible=deductible).observations
    quick = fit(rows, FAMILIES[-5:])
    monkeypatch.setattr(InMemoryLikelihood, "pilot", lambda *_: None)
    for ours, plain in zip(quick, fit(rows, FAMILIES[-5:]), strict=True):
        assert (ours.loglik, ours.limit) == (pytest.approx(plain.loglik, abs=1e-4), plain.limit)


def test_a_batch_of_resamples_equals_fresh_fits():
    rows = observations("loss", listing(80))
    weights = np.random.default_rng(4).multinomial(80, np.full(80, 1 / 80), 5).astype(float)
    batches = refit(fit(rows, FAMILIES), weights=weights, thorough=True)
    for number, own in enumerate(weights):
        fresh = fit(replace(rows, weights=own).take(own > 0), FAMILIES)
        assert [batch.loglik[number] for batch in batches] == pytest.approx(
            [e.loglik for e in fresh], abs=1e-3
        )


def test_standard_errors_invert_the_observed_information():
    data = listing(400)
    weibull = ics.severity("loss", data, deductible="deductible", limit=30_000, families="weibull").best

    def loglik(point):
        law = stats.weibull_min(point[0], scale=point[1])
        own = np.where(data["loss"] < 30_000, law.logpdf(data["loss"]), law.logsf(data["loss"]))
        return np.sum(own - law.logsf(data["deductible"]))

    centre = np.array([weibull.params["tau"], weibull.params["theta"]])
    steps = np.diag(1e-4 * centre)
    bends = [
        [sum(i * j * loglik(centre + i * a + j * b) for i in (1, -1) for j in (1, -1)) for b in steps]
        for a in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(-np.array(bends) / 4))) * np.diag(steps)
    assert [weibull.se["tau"], weibull.se["theta"]] == pytest.approx(errors, rel=1e-4)


def test_the_number_of_threads_changes_no_digit(monkeypatch):
    rows, results = observations("loss ~ x", listing(150_000, slope=0.3)), []
    for count in (1, 3):
        with ThreadPoolExecutor(count) as pool:
            monkeypatch.setattr(threads, "_pool", lambda pool=pool: pool)
            estimate = fit(rows, [FAMILIES[2]])[0]
        results.append(pickle.dumps((estimate.loglik, estimate.vector, estimate.information)))
    assert results[0] == results[1]


@pytest.mark.parametrize("levels", [3, 40])
def test_rows_that_tie_in_their_covariates_too_are_merged(levels):
    rng, n = np.random.default_rng(5), 30_000
    group, years = rng.integers(levels, size=n), rng.choice([0.5, 1.0], n)
    data = {"y": rng.poisson(years * (1 + group % 3)), "g": group, "years": years}
    rows = prepare(outcomes.outcome("counts"), "y ~ C(g)", data, exposure="years").observations
    (term,) = InMemoryLikelihood(rows).contributions(False)
    assert len(term) == len(set(zip(data["y"], group, years, strict=True)))
    rates = np.bincount(group, data["y"]) / np.bincount(group, years)
    found = ics.counts("y ~ C(g)", data, exposure="years", families="poisson").best
    assert found.loglik == pytest.approx(
        stats.poisson.logpmf(data["y"], years * rates[group]).sum(), abs=1e-6
    )
    assert found.se["Intercept"] == pytest.approx(data["y"][group == 0].sum() ** -0.5, rel=1e-5)


@pytest.mark.parametrize("skew", [0.0, 1.5])
def test_steering_by_a_subsample_ends_at_the_maximum_of_all_the_rows(skew):
    """A skewed covariate makes the subsample's Hessian a poor guide, which must cost only time."""
    rng, n = np.random.default_rng(7), 400_000
    x = rng.standard_normal((n, 12))
    x[:, 0] = np.expm1(skew * x[:, 0]) if skew else x[:, 0]
    y = rng.poisson(np.exp(0.2 + 0.1 * np.minimum(x, 4).sum(axis=1)))
    columns = {f"x{j}": x[:, j] for j in range(12)}
    found = ics.counts(f"y ~ {' + '.join(columns)}", {**columns, "y": y}, families="poisson").best
    design = np.column_stack([np.ones(n), x])
    mean = np.exp(design @ np.array(list(found.coef.values())))
    covariance = np.linalg.inv(design.T @ (design * mean[:, None]))
    assert covariance @ design.T @ (y - mean) == pytest.approx(0, abs=1e-8)
    assert found.loglik == pytest.approx(stats.poisson.logpmf(y, mean).sum(), abs=1e-5)
    assert [found.se[name] for name in found.coef] == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-4)


@pytest.mark.parametrize("claims", [1, 2, 5, 12, 30])
def test_a_rare_level_among_very_many_rows_has_its_exact_standard_error(claims):
    """A million observations excuse a long last step, but not in a coefficient that rests on a few."""
    data = {"y": [0, 1, 2, 0, 1], "w": [700_000, 250_000, 50_000, 40, claims], "g": list("aaabb")}
    found = ics.counts("y ~ g", data, weights="w", families="poisson").best
    assert found.se["g[T.b]"] == pytest.approx(np.sqrt(1 / 350_000 + 1 / claims), rel=1e-4)
    assert found.coef["g[T.b]"] == pytest.approx(np.log(claims / (40 + claims) / 0.35), abs=1e-7)


def test_a_limit_that_a_subsample_left_behind_is_fitted_to_a_new_sample():
    rng, n = np.random.default_rng(8), 400_000
    x = rng.standard_normal(n)
    rows = prepare(
        outcomes.outcome("counts"), "y ~ x", {"y": rng.poisson(rng.gamma(1, np.exp(0.3 * x))), "x": x}
    ).observations
    narrow = rng.binomial(4, 0.25, (1, n)).astype(float)
    (again,) = refit(fit(rows, [ics.family("negbin")]), samples=replace(rows, y=narrow))
    assert again[0].limit == "poisson"


def test_many_rows_are_fingerprinted_before_the_call_returns():
    rng, n = np.random.default_rng(9), 300_000
    data = {"y": rng.poisson(1, n), "x": rng.standard_normal(n)}
    expected = fingerprint(data["y"], "mass", covariates={"x": data["x"]})
    result = ics.counts("y ~ x", data, families="poisson")
    data["x"][:] = 0
    assert pickle.loads(pickle.dumps(result)).best.fingerprint == expected
