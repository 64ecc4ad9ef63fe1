"""Which coefficients are infinite at a boundary, which are left open, and which keep their values."""

import tracemalloc

import numpy as np
import pytest
from scipy import optimize, stats

import icselect as ics

LEVELS = {"a": [0, 1, 2, 3, 0, 4, 1, 2], "b": [0, 2, 5, 3, 0, 1, 6, 2], "c": [0] * 6, "d": [0, 1, 1, 0, 1]}
DATA = {"y": np.concatenate(list(LEVELS.values())), "g": [g for g, ys in LEVELS.items() for _ in ys]}


def test_a_level_with_no_claims_is_infinite_and_the_others_keep_their_means():
    fit = ics.counts("y ~ g", DATA, families="poisson").best
    assert (fit.status, fit.limit, fit.coef["g[T.c]"]) == ("boundary", "g", -np.inf)
    assert fit.coef["Intercept"] == pytest.approx(np.log(13 / 8))
    assert fit.coef["g[T.b]"] == pytest.approx(np.log(19 / 13))
    assert fit.se["g[T.b]"] == pytest.approx(np.sqrt(1 / 13 + 1 / 19), rel=1e-4)


def test_a_hurdle_tells_a_separated_level_from_one_that_its_count_part_never_sees():
    fit = ics.counts("y ~ g", DATA, families="hurdle_poisson", zero="same").best
    rate = optimize.brentq(lambda rate: rate / -np.expm1(-rate) - 13 / 6, 0.1, 5)
    assert fit.coef["Intercept"] == pytest.approx(np.log(rate))
    assert np.isnan(fit.coef["g[T.c]"])
    assert fit.coef["g[T.d]"] == -np.inf
    assert fit.zero_coef["g[T.c]"] == -np.inf
    assert fit.zero_coef["g[T.d]"] == pytest.approx(np.log((3 / 2) / (6 / 2)))


def test_a_separated_reference_level_sends_every_contrast_to_infinity():
    data = {**DATA, "g": [{"c": "a", "a": "c"}.get(g, g) for g in DATA["g"]]}
    fit = ics.counts("y ~ g", data, families="poisson").best
    assert list(fit.coef.values()) == [-np.inf, np.inf, np.inf, np.inf]
    assert fit.predict({"g": ["a", "c"]}) == pytest.approx([0, 13 / 8], abs=1e-6)


@pytest.mark.parametrize("n", [1000, 20_000, 1_000_000])
def test_one_separated_row_among_very_many_is_a_boundary(n):
    rows = {"y": np.append(np.arange(n) % 5 < 2, 0), "g": np.append(np.zeros(n), 1)}
    for fit in ics.binary("y ~ g", rows).candidates.fits:
        assert (fit.status, fit.limit, fit.coef["g"]) == ("boundary", "g", -np.inf)
        assert np.isfinite([fit.coef["Intercept"], fit.se["Intercept"]]).all()
        assert fit.loglik == pytest.approx(n * (0.6 * np.log(0.6) + 0.4 * np.log(0.4)), abs=1e-3)
    fit = ics.counts("y ~ g", rows, families="poisson").best
    assert fit.coef["Intercept"] == pytest.approx(np.log(0.4))
    assert fit.se["Intercept"] == pytest.approx((0.4 * n) ** -0.5, rel=1e-4)
    assert (fit.status, fit.limit, fit.coef["g"]) == ("boundary", "g", -np.inf)


def test_a_rare_separated_level_is_named_beside_a_common_one():
    place = np.arange(100_000)
    rows = {"y": (place % 10 > 6) * 1, "common": (place % 10 < 3) * 1.0, "rare": (place == 3) * 1.0}
    for outcome in (ics.binary, ics.counts):
        fit = outcome(
            "y ~ common + rare", rows, families="probit" if outcome is ics.binary else "poisson"
        ).best
        assert (fit.limit, fit.coef["common"], fit.coef["rare"]) == ("common, rare", -np.inf, -np.inf)
        assert fit.predict({"common": [0], "rare": [0]}) == pytest.approx(30_000 / 69_999)


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_claim_free_levels_take_no_more_memory_than_other_levels(family):
    levels, peaks = np.repeat(np.arange(1000), 10), []
    sparse = np.random.default_rng(0).binomial(1, 0.1, len(levels))
    for y in (np.maximum(sparse, np.arange(len(levels)) % 10 == 0), sparse):
        tracemalloc.start()
        fit = ics.counts("y ~ C(g)", {"y": y, "g": levels}, families=family).best
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        means = np.bincount(levels, y)[levels] / 10
        assert fit.loglik == pytest.approx(stats.poisson.logpmf(y, means).sum(), abs=1e-5)
    assert peaks[1] < min(1.5 * peaks[0], 100e6)


@pytest.mark.parametrize("reference_has_claims", [True, False])
def test_a_wide_factor_has_the_figures_of_its_levels_own_means(reference_has_claims):
    levels = np.repeat(np.arange(600), 4)
    y = np.random.default_rng(0).poisson(0.5, len(levels))
    y[:4] = reference_has_claims
    totals = np.bincount(levels, y)
    fit = ics.counts("y ~ C(g)", {"y": y, "g": levels}, families="poisson").best
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(y, totals[levels] / 4).sum(), abs=1e-4)
    coef, se = (np.array(list(figures.values()))[1:] for figures in (fit.coef, fit.se))
    claims = totals[1:] > 0
    with np.errstate(all="ignore"):
        assert coef[claims] == pytest.approx(np.log(totals[1:] / totals[0])[claims], abs=1e-6)
    if reference_has_claims:
        assert (coef[~claims] == -np.inf).all()
        assert se[claims] == pytest.approx(np.sqrt(1 / 4 + 1 / totals[1:][claims]), rel=1e-5)
    else:
        assert fit.coef["Intercept"] == -np.inf


def test_a_wide_factor_beside_other_terms_has_the_figures_of_least_squares():
    rng = np.random.default_rng(1)
    g, h, x = np.arange(1500) % 300, rng.integers(0, 4, 1500), rng.standard_normal(1500)
    y = x + rng.standard_normal(300)[g] + rng.standard_normal(1500)
    fit = ics.continuous("y ~ C(g) + C(h) + x", {"y": y, "g": g, "h": h, "x": x}, families="normal").best
    design = np.column_stack([np.ones(1500), np.eye(300)[g, 1:], np.eye(4)[h, 1:], x])
    coef, (squares,), *_ = np.linalg.lstsq(design, y)
    variances = np.linalg.inv(design.T @ design).diagonal() * squares / (1500 - 304)
    assert list(fit.coef.values()) == pytest.approx(coef, abs=1e-7)
    assert [fit.se[name] for name in fit.coef] == pytest.approx(np.sqrt(variances), rel=1e-7)
