"""Distribution against SciPy, mpmath and plain sums, with and without a window."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from icselect.errors import InputError
from icselect.families import continuous, counts
from icselect.families.counts import declarations
from icselect.families.distributions.distribution import Distribution
from icselect.families.family import Family, Setting
from icselect.families.kernels.kernel import Kernel
from icselect.families.severity import tails
from icselect.families.severity.loss_models import FAMILIES
from icselect.families.standard.location_scale import LocationScale
from icselect.families.standard.normal import Normal
from tests.exact_losses import LOG_DENSITIES, Exact

INF = np.inf


def reachable(families, setting):
    found = {}
    while families:
        family = families.pop(0)
        key = family.name, frozenset(parameter.name for parameter in family.parameters)
        if key not in found and len(family.free) == len(family.parameters):
            found[key] = family
            families += [inner.family for inner in family.submodels(setting)]
    return found


LOSSES = reachable([*FAMILIES, tails.gpd(Setting())], Setting(truncated_below=True, truncated_above=True))


def loss(name, **parameters):
    family = LOSSES[name, frozenset(parameters)]
    weights = [[each.weights.get(name, 0.0) for name in family.free] for each in family.parameters]
    targets = np.broadcast_arrays(
        *(each.link.to_predictor(parameters[each.name]) for each in family.parameters)
    )
    eta = dict(zip(family.free, np.linalg.solve(weights, np.array(targets, dtype=float)), strict=True))
    return Distribution(family, {**{name: np.float64(v) for name, v in family.fixed.items()}, **eta})


def count(name, mean, **eta):
    family = counts.family(name)
    eta = {**family.fixed, "location": np.log(mean), **eta}
    return Distribution(family, {name: np.asarray(value, dtype=float)[()] for name, value in eta.items()})


@dataclass(frozen=True)
class TailsOnly(Kernel):
    """A kernel that gives no closed form away, as a user's own does not."""

    hidden: Kernel
    logarithmic = True

    def log_density(self, y, eta, free=()):
        return self.hidden.log_density(y, eta)

    def log_sf(self, y, eta, free=()):
        return self.hidden.log_sf(y, eta)

    def log_cdf(self, y, eta, free=()):
        return self.hidden.log_cdf(y, eta)

    def start(self, sketch, fixed):
        raise NotImplementedError

    def mean(self, eta):
        return np.nan

    variance = mean


def by_quadrature(distribution):
    family = distribution.family
    return replace(distribution, family=replace(family, kernel=TailsOnly(family.kernel)))


SCALES = np.array([1e-4, 900.0, 3e9])
XI = np.array([-0.6, 0.0, 0.3])
TWINS = {
    "exponential": (loss("exponential", theta=900.0), stats.expon(scale=900)),
    "gamma rows": (loss("gamma", alpha=0.4, theta=SCALES), stats.gamma(0.4, scale=SCALES)),
    "weibull": (loss("weibull", tau=2.5, theta=40.0), stats.weibull_min(2.5, scale=40)),
    "lognormal rows": (loss("lognormal", mu=1.0, sigma=np.r_[0.01, 2]), stats.lognorm([0.01, 2], 0, np.e)),
    "inverse_gaussian": (loss("inverse_gaussian", mu=6.0, theta=3.0), stats.invgauss(2, scale=3)),
    "pareto": (loss("pareto", alpha=3.5, theta=10.0), stats.lomax(3.5, scale=10)),
    "gpd rows": (loss("gpd", xi=XI, sigma=5.0).window(2), stats.genpareto(XI, 2, 5 + 2 * XI)),
    "single_pareto": (loss("single_pareto", alpha=4.0, theta=7.0), stats.pareto(4, scale=7)),
    "power law": (loss("single_pareto", alpha=4.0).window(7.0), stats.pareto(4, scale=7)),
    "rising power law": (loss("power_function", tau=2.0).window(None, 7.0), stats.powerlaw(2, scale=7)),
    "cut pareto": (loss("single_pareto", alpha=0.7).window(7.0, 70.0), stats.truncpareto(0.7, 10, scale=7)),
    "cut exponential": (loss("exponential", theta=2.0).window(900, 905), stats.truncexpon(2.5, 900, 2)),
    "cut normal rows": (
        Distribution(Family("normal", LocationScale(Normal()), ()), {"location": 1.0, "scale": 0.0}).window(
            [-INF, -1.0, 9.0], [0.0, INF, 11.0]
        ),
        stats.truncnorm([-INF, -2, 8], [-1, INF, 10], loc=1),
    ),
}


@pytest.mark.parametrize(("ours", "scipy"), TWINS.values(), ids=TWINS)
def test_continuous_methods_match_scipy(ours, scipy):
    levels = np.array([1e-6, 0.3, 0.5, 0.999]).reshape(-1, *(1,) * len(ours.shape))
    points = scipy.ppf(levels)
    for method in ("pdf", "logpdf", "cdf", "sf", "logsf"):
        assert_allclose(getattr(ours, method)(points), getattr(scipy, method)(points), rtol=1e-6, atol=1e-12)
    for method, argument in (("ppf", levels), ("isf", levels), ("interval", 0.9), ("moment", 3)):
        assert_allclose(getattr(ours, method)(argument), getattr(scipy, method)(argument), rtol=1e-7)
    for method in ("mean", "var", "std", "median", "support"):
        assert_allclose(getattr(ours, method)(), getattr(scipy, method)(), rtol=1e-7)
    assert np.shape(ours.mean()) == np.shape(ours.cdf(1.0)) == np.shape(ours.rvs()) == ours.shape
    draws = ours.rvs((2000, *ours.shape), random_state=1)
    assert stats.kstest(scipy.cdf(draws).ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("ours", [pair[0] for pair in TWINS.values()], ids=TWINS)
def test_ends_and_invalid_arguments(ours):
    low, high = ours.support()
    assert_allclose([ours.cdf(low), ours.sf(high), ours.cdf(-INF), ours.sf(INF)], 0, atol=1e-12)
    assert_allclose([ours.cdf(high), ours.sf(low), ours.cdf(INF), ours.sf(-INF)], 1)
    assert_array_equal([ours.pdf(low - 1), ours.pdf(high + 1), ours.layer(0, ours.median())], 0)
    assert_array_equal([ours.ppf(1.0), ours.isf(1.0), ours.tvar(1.0)], [high, low, high])
    assert_allclose([ours.limited_mean(INF), ours.tvar(1e-13)], [ours.mean()] * 2, rtol=1e-8)
    invalid = ours.pdf(np.nan), ours.cdf(np.nan), ours.ppf(1.5), ours.tvar(-0.1), ours.layer(-1, 5)
    assert np.isnan([*invalid, ours.layer(1, np.nan), ours.limited_mean(np.nan)]).all()


def test_the_density_at_zero_is_its_limit():
    assert_allclose(loss("gamma", alpha=np.r_[0.5, 1, 2], theta=4.0).pdf(0), [INF, 0.25, 0])
    assert loss("pareto", alpha=3.0, theta=6.0).pdf(0) == pytest.approx(0.5)
    assert loss("lognormal", mu=0.0, sigma=1.0).pdf(0) == loss("exponential", theta=1.0).window(1).pdf(0) == 0


def test_far_tails_keep_their_digits():
    exponential, pareto = loss("exponential", theta=1.0), loss("pareto", alpha=2.0, theta=1.0)
    assert exponential.window(1e4).logsf(1e5) == pytest.approx(-9e4, rel=1e-12)
    assert exponential.window(1e6).mean() - 1e6 == pytest.approx(1, rel=1e-6)
    assert exponential.window(1e4).var() == pytest.approx(1, rel=1e-6)
    assert exponential.layer(INF, 500) == pytest.approx(np.exp(-500), rel=1e-9, abs=0)
    assert exponential.cdf(1e-200) == pytest.approx(1e-200, rel=1e-12, abs=0)
    assert pareto.isf(1e-200) == pytest.approx(1e100, rel=1e-11)
    assert pareto.layer(1e-9, 3.0) == pytest.approx(1e-9 / 16, rel=1e-8, abs=0)


# Name, parameters, window, and the power of the tail: moments of that order and above do not exist.
CASES = [
    ("exponential", {"theta": 900}, 500, INF, INF),
    ("gamma", {"alpha": 0.3, "theta": 4000}, 0, 9000, INF),
    ("weibull", {"tau": 0.15, "theta": 2}, 500, INF, INF),
    ("lognormal", {"mu": -150, "sigma": 9}, 500, INF, INF),
    ("inverse_gaussian", {"mu": 2000, "theta": 300}, 500, INF, INF),
    ("inverse_exponential", {"theta": 900}, 500, INF, 1),
    ("inverse_gamma", {"alpha": 1.02, "theta": 900}, 0, INF, 1.02),
    ("inverse_weibull", {"tau": 0.6, "theta": 900}, 500, 1e6, INF),
    ("pareto", {"alpha": 1.01, "theta": 900}, 500, INF, 1.01),
    ("inverse_pareto", {"tau": 2, "theta": 900}, 0, INF, 1),
    ("loglogistic", {"gamma": 2.1, "theta": 900}, 500, INF, 2.1),
    ("paralogistic", {"alpha": 1.3, "theta": 900}, 500, INF, 1.69),
    ("inverse_paralogistic", {"tau": 0.8, "theta": 900}, 500, INF, 0.8),
    ("burr", {"alpha": 0.2, "gamma": 12, "theta": 900}, 500, INF, 2.4),
    ("inverse_burr", {"tau": 0.3, "gamma": 1.5, "theta": 900}, 0, INF, 1.5),
    ("generalized_pareto", {"alpha": 3, "tau": 40, "theta": 90}, 500, INF, 3),
    ("generalized_gamma", {"mu": 7, "sigma": 1, "q": -0.8}, 500, INF, 1.25),
    ("generalized_gamma", {"mu": 7, "sigma": 1.5, "q": 0.005}, 500, INF, INF),
    ("transformed_beta", {"alpha": 0.9, "gamma": 1.4, "tau": 2, "theta": 900}, 500, INF, 1.26),
    ("single_pareto", {"alpha": 1.1}, 500, INF, 1.1),
    ("single_pareto", {"alpha": 1}, 500, 9000, INF),
    ("single_pareto", {"alpha": 2.5, "theta": 900}, 500, INF, 2.5),
    ("power_function", {"tau": 0.5, "theta": 4000}, 500, INF, INF),
    ("double_pareto", {"alpha": 2.2, "tau": 0.7, "theta": 900}, 500, INF, 2.2),
    ("double_pareto", {"alpha": 1.5, "theta": 900}, 500, INF, 1.5),
    ("double_pareto", {"tau": 1.5, "theta": 900}, 0, 9000, INF),
    ("gamma with alpha = 0 above the deductible", {"theta": 3000}, 500, INF, INF),
    ("gamma with shape -1/2 above the deductible", {"theta": 3000}, 500, INF, INF),
    ("gpd", {"xi": 0.9, "sigma": 900}, 500, INF, 1.11),
    ("gpd", {"xi": 1.5, "sigma": 900}, 0, 9000, INF),
    ("gpd", {"xi": -0.05, "sigma": 900}, 500, 9000, INF),
    ("log_uniform", {"theta": 600}, 0, 9000, INF),
    ("inverse_gamma with alpha = 0 below the truncation point", {"theta": 900}, 0, 9000, INF),
    ("pareto with alpha = 0 below the truncation point", {"theta": 900}, 0, 9000, INF),
    ("inverse_burr with tau = 0 above the deductible", {"gamma": 1.6, "theta": 900}, 500, INF, 1.6),
]


@pytest.mark.parametrize(("name", "parameters", "low", "high", "power"), CASES, ids=[c[0] for c in CASES])
def test_closed_forms_and_quadrature_match_mpmath(name, parameters, low, high, power):
    exact = Exact(LOG_DENSITIES[name](**parameters), low, high, marks=(900, 4000, 600))
    closed = loss(name, **parameters).window(low, high)
    point = float(closed.ppf(0.99))
    assert float(exact.sf(point)) == pytest.approx(0.01, rel=1e-8)
    mean = float(exact.expect(lambda x: x)) if power > 1 else INF
    expected = [
        mean,
        float(exact.expect(lambda x: (x - mean) ** 2)) if power > 2 else INF,
        float(exact.layer(2000, 1000)),
        float(exact.layer(700, 0)),
        point + float(exact.layer(INF, point)) / 0.01 if power > 1 else INF,
    ]
    for ours in (closed, by_quadrature(closed)):
        found = [ours.mean(), ours.var(), ours.layer(2000, 1000), ours.limited_mean(700), ours.tvar(0.99)]
        assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "shapes", "scipy"),
    [
        (continuous.NORMAL, {}, stats.norm),
        (continuous.LOGISTIC, {"left": 0.0, "right": 0.0}, stats.logistic),
        (continuous.STUDENT_T, {"df": np.log(1.5)}, partial(stats.t, 2.5)),
    ],
)
@pytest.mark.parametrize("point", [-9.0, 0.0, 3.0, 14.0])
def test_symmetric_layers_and_limited_means_match_quadrature(family, shapes, scipy, point):
    ours, exact = Distribution(family, {"location": 3.0, "scale": np.log(2), **shapes}), scipy(3, 2)
    found = ours.layer(np.inf, point), ours.layer(5, point), point - ours.limited_mean(point)
    areas = (exact.sf, point, np.inf), (exact.sf, point, point + 5), (exact.cdf, -np.inf, point)
    expected = [integrate.quad(*area, epsabs=0, epsrel=1e-11)[0] for area in areas]
    assert_allclose(found, expected, rtol=1e-9, atol=1e-14)


def test_each_row_has_its_own_window_and_tail():
    alpha, floor, ceiling = np.r_[3, 1, 0.5, 0.5], np.r_[10, 10, 10, 0], np.r_[INF, INF, INF, 12]
    closed = loss("pareto", alpha=alpha, theta=4.0).window(floor, ceiling)
    for ours in (closed, by_quadrature(closed)):
        assert_allclose(ours.mean(), [17, INF, INF, 4], rtol=1e-9)
        assert_allclose(ours.var()[:3], [147, INF, INF], rtol=1e-9)
        assert_allclose(ours.limited_mean([[5.0], [24.0]])[:, 0], [5, 15.25], rtol=1e-9)


K = np.arange(6000.0)
POISSON = stats.poisson.pmf(K, 2000)
COUNTS = {
    "poisson": (count("poisson", 3.0), stats.poisson.pmf(K, 3)),
    "rare poisson": (count("poisson", 1e-7), stats.poisson.pmf(K, 1e-7)),
    "negbin": (count("negbin", 40.0, spread=np.log(2)), stats.nbinom.pmf(K, 0.5, 0.5 / 40.5)),
    "binomial": (count("binomial", 70.0, trials=np.log(75)), stats.binom.pmf(K, 75, 70 / 75)),
    "inflated": (count("zero_inflated_poisson", 2000.0, zero=0.0), (POISSON + (K == 0)) / 2),
    "hurdle": (
        count("hurdle_geometric", 3.0, zero=np.log(4)),
        np.where(K == 0, 0.2, 0.8 * stats.geom.pmf(K, 0.25)),
    ),
}


@pytest.mark.parametrize("window", [(-INF, INF), (0, INF), (1.5, INF), (-INF, 72), (2, 2010.5)], ids=str)
@pytest.mark.parametrize(("whole", "mass"), COUNTS.values(), ids=COUNTS)
def test_counts_match_plain_sums(whole, mass, window):
    ours = whole.window(*window)
    mass = np.where((window[0] < K) & (window[1] >= K), mass, 0)
    mass = mass / mass.sum()
    mean, beyond = mass @ K, np.cumsum(mass[::-1])[::-1] - mass
    assert_allclose(ours.pmf(K), mass, rtol=1e-8, atol=1e-200)
    assert_allclose(ours.cdf(K[:100] + 0.5), np.cumsum(mass)[:100], rtol=1e-8, atol=1e-200)
    assert_array_equal(ours.pmf([-1, 2.5, INF]), 0)
    assert_allclose([ours.mean(), ours.var()], [mean, mass @ (K - mean) ** 2], rtol=1e-8, atol=1e-200)
    assert_allclose(ours.moment(3), mass @ K**3, rtol=1e-8, atol=1e-200)
    for width, attachment in ((2.5, 0.5), (30, 60), (INF, 4), (INF, 2050)):
        paid = mass @ np.clip(K - attachment, 0, width)
        assert_allclose(ours.layer(width, attachment), paid, rtol=1e-8, atol=1e-200)
    assert_allclose(ours.limited_mean(2.5), mass @ np.minimum(K, 2.5), rtol=1e-8, atol=1e-200)
    point = K[np.argmax(beyond <= 0.03)]
    assert ours.ppf(0.97) == ours.isf(0.03) == point
    assert_allclose(ours.tvar(0.97), point + mass @ np.maximum(K - point, 0) / 0.03, rtol=1e-8, atol=1e-200)


@pytest.mark.parametrize("floor", [None, 0, 4])
def test_a_level_on_a_step_gives_that_count(floor):
    ours, steps = count("negbin", 3.0, spread=0.0).window(floor), np.arange(5.0, 30)
    assert_array_equal(ours.ppf(ours.cdf(steps)), steps)
    assert_array_equal(ours.isf(ours.sf(steps)), steps)
    assert_array_equal(ours.ppf(ours.cdf(steps) + 1e-9), steps + 1)


def test_a_sum_finds_the_delaportes_peak_far_below_its_mean():
    steady, varying, theta, below = 300, 3000, 0.02, np.arange(10_000)
    eta = {"location": np.log(steady + varying), "spread": -np.log(theta), "share": np.log(steady / varying)}
    parts = stats.poisson.pmf(below, steady), stats.nbinom.pmf(below, theta, theta / (theta + varying))
    expected = (1 - np.convolve(*parts)[: len(below)].cumsum()).sum()
    assert_allclose(Distribution(counts.family("delaporte"), eta).limited_mean(10_000), expected, rtol=1e-8)


def test_support_of_counts():
    assert count("poisson", 3.0).support() == (0, INF)
    assert count("poisson", 3.0).window(0, 7.5).support() == (1, 7)
    assert count("binomial", 3.0, trials=np.log(75)).support() == (0, 75)


def test_a_count_limit_is_a_distribution_without_its_zeros():
    odds = np.array([0.2, 30.0])
    eta = {"location": np.log(odds) - 50, "spread": np.float64(50)}
    ours, scipy = Distribution(declarations.LOGARITHMIC, eta).window(0), stats.logser(odds / (1 + odds))
    assert_allclose([ours.mean(), ours.var(), ours.pmf(2)], [scipy.mean(), scipy.var(), scipy.pmf(2)])
    assert_array_equal(ours.ppf(0.9), scipy.ppf(0.9))


def test_draws_under_heavy_truncation():
    draws = count("poisson", np.r_[1e-3, 2.0]).window([0, 40]).rvs((20_000, 2), random_state=0)
    assert_array_equal(draws.min(axis=0), [1, 41])
    assert np.mean(draws[:, 1] == 41) == pytest.approx(
        stats.poisson.pmf(41, 2) / stats.poisson.sf(40, 2), abs=0.005
    )
    tail = loss("lognormal", mu=0.0, sigma=1.0).window(np.exp(50))
    assert stats.kstest(np.log(tail.rvs(2000, random_state=0)), stats.truncnorm(50, INF).cdf).pvalue > 1e-3


def test_repr_names_the_parameters_and_the_window():
    ours = loss("gamma", alpha=2.0, theta=np.r_[10.0, 20.0]).window(5, 50)
    assert repr(ours) == "<gamma(alpha=2, theta=10 to 20) above 5 up to 50, for 2 rows>"
    assert repr(count("negbin", 3.0, spread=np.log(2))) == "<negbin(mean=3, theta=0.5)>"


def test_a_moment_needs_a_whole_order():
    with pytest.raises(InputError, match="whole number"):
        loss("exponential", theta=1.0).moment(-1)
