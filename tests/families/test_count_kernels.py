"""The count kernels against their textbook formulas, evaluated by mpmath."""

import itertools
from functools import cache
from itertools import accumulate

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from icselect.families import counts
from icselect.families.counts.declarations import (
    BOREL,
    CONSTANT_LOGARITHMIC,
    EXTENDED_NEGBIN,
    LOGARITHMIC,
    ONE_INFLATED_LOGARITHMIC,
    TWO_POINT,
)
from icselect.families.numerics.jet import pair


@pytest.fixture(autouse=True)
def precise_and_quiet():
    with mp.workdps(90), np.errstate(all="ignore"):
        yield


def poisson(y, location):
    return y * location - mp.exp(location) - mp.loggamma(y + 1)


def negbin(y, location, spread):
    theta, odds = mp.exp(-spread), mp.exp(location + spread)
    gammas = mp.loggamma(y + theta) - mp.loggamma(theta) - mp.loggamma(y + 1)
    return gammas + y * mp.log(odds) - (y + theta) * mp.log1p(odds)


def negbin1(y, location, spread):
    return negbin(y, location, spread - location)


def generalized_poisson(y, location, spread):
    phi = 1 + mp.exp(spread)
    a = mp.exp(location) / phi
    m = a + (1 - 1 / phi) * y
    return mp.log(a) + (y - 1) * mp.log(m) - m - mp.loggamma(y + 1)


def poisson_inverse_gaussian(y, location, spread):
    """Willmot's recursion."""
    mean, beta = mp.exp(location), mp.exp(location + spread)
    log_zero = mean / beta * (1 - mp.sqrt(1 + 2 * beta))
    before, now = mp.mpf(1), mean / mp.sqrt(1 + 2 * beta)
    for k in range(2, y + 1):
        before, now = now, (beta * (2 * k - 3) * now + mean**2 * before / (k - 1)) / (k * (1 + 2 * beta))
    return log_zero + (mp.log(now) if y else 0)


def delaporte(y, location, spread, share):
    """The convolution, each term from the one before."""
    steady, varying = location - mp.log1p(mp.exp(-share)), location - mp.log1p(mp.exp(share))
    theta, rate = mp.exp(-spread), mp.exp(steady) * (1 + mp.exp(-varying - spread))
    term = total = mp.mpf(1)
    for j in range(y):
        term *= (j + theta) * (y - j) / ((j + 1) * rate)
        total += term
    return poisson(y, steady) + negbin(0, varying, spread) + mp.log(total)


@cache
def com_constants(location, spread):
    """log λ and the log normaliser, by Newton's method on the whole sum."""
    mean, nu = mp.exp(location), mp.exp(-spread)
    scale = min(1 / nu, 1 + mean)
    weights = [
        mp.exp(-nu * mp.loggamma(k + 1))
        for k in range(int(mean + 16 * mp.sqrt(mean * scale) + 70 * scale + 9))
    ]
    log_rate = mp.log(mean / (1 + mean)) + nu * mp.log(mean + 0.5 if mean > 1 else 1 + mean)
    if nu > 1000:  # only the counts beside the mean are left, and this rate makes them equally likely
        log_rate = nu * mp.log(mp.ceil(mean))
    while True:
        terms = [weight * power for weight, power in zip(weights, powers(mp.exp(log_rate)), strict=False)]
        total, first, second = (mp.fdot(terms, [k**n for k in range(len(terms))]) for n in range(3))
        step = mp.log(first / total / mean) / (second / first - first / total)
        if abs(step) < 1e-60:
            return log_rate, mp.log(total)
        log_rate -= max(min(step, 2), -2)


def powers(x):
    return itertools.accumulate(itertools.repeat(x), lambda a, b: a * b, initial=mp.mpf(1))


def com_poisson(y, location, spread):
    log_rate, log_total = com_constants(location, spread)
    return y * log_rate - mp.exp(-spread) * mp.loggamma(y + 1) - log_total


def binomial(y, location, trials):
    m, p = mp.exp(trials), mp.exp(location - trials)
    return mp.log(mp.binomial(m, y)) + y * mp.log(p) + (m - y) * mp.log1p(-p)


def zero_inflated_negbin(y, location, spread, zero):
    return mp.log((mp.exp(zero) * (y == 0) + mp.exp(negbin(y, location, spread))) / (1 + mp.exp(zero)))


def hurdle_negbin(y, location, spread, zero):
    positive = zero + negbin(y, location, spread) - mp.log(-mp.expm1(negbin(0, location, spread)))
    return (positive if y else 0) - mp.log1p(mp.exp(zero))


def derivatives(function, point):
    """The value, gradient and Hessian by central differences, which 90 digits make exact."""
    step = mp.mpf(10) ** -15

    @cache
    def at(*moves):
        return function(
            *(mp.mpf(x) + step * sum(by for j, by in moves if j == i) for i, x in enumerate(point))
        )

    places = range(len(point))
    gradient = [(at((i, 1)) - at((i, -1))) / (2 * step) for i in places]
    bend = {
        (i, j): at((i, 1), (j, 1)) + at((i, -1), (j, -1)) - 2 * at() for i in places for j in places if i < j
    }
    own = [at((i, 1)) + at((i, -1)) - 2 * at() for i in places]
    hessian = {(i, j): (both - own[i] - own[j]) / (2 * step**2) for (i, j), both in bend.items()}
    return at(), gradient, hessian | {(i, i): own[i] / step**2 for i in places}


def assert_matches(method, y, point, function):
    names = method.__self__.predictors
    eta = {name: np.array([[x]], dtype=float) for name, x in zip(names, point, strict=True)}
    jet = method(np.array([float(y)]), eta, names)
    value, gradient, hessian = derivatives(function, point)
    where = f"y = {y}, predictors {point}"
    assert jet.value.item() == pytest.approx(float(value), rel=1e-9, abs=1e-300), where
    assert method(np.array([float(y)]), eta).value.item() == pytest.approx(float(value), rel=1e-9, abs=1e-300)
    noise = 1e-10 + 1e-13 * y + 1e-14 * abs(float(value))
    for name, slope in zip(names, gradient, strict=True):
        assert np.ravel(jet.d.get(name, 0))[0] == pytest.approx(float(slope), rel=1e-8, abs=noise), (
            where,
            name,
        )
    for (i, j), bend in hessian.items():
        found = np.ravel(jet.dd.get(pair(names[i], names[j]), 0))[0]
        assert found == pytest.approx(float(bend), rel=1e-6, abs=100 * noise), (where, i, j)


SPREADS = [-34.5, -14, -3, 0.3, 5, 27.6]  # θ from 1e15 to 1e-12
SMALL = [
    (0, -25),
    (1, -25),
    (0, 0.5),
    (2, -1),
    (7, 1.5),
    (15, 3),
    (16, 1),
    (0, 9),
    (3, 9),
    (45, 3.5),
    (300, 5),
]
HUGE = [(3000, 8.01), (2500, -2), (4_000_000, 15.2019), (3_000_000, 15.3), (1_000_000_000, 20.72327)]
DENSITIES = [
    (poisson, SMALL + HUGE, [()]),
    (negbin, SMALL + HUGE, [(s,) for s in SPREADS]),
    (negbin1, SMALL + HUGE, [(s,) for s in SPREADS]),
    (generalized_poisson, SMALL + HUGE, [(s,) for s in SPREADS]),
    (poisson_inverse_gaussian, SMALL, [(s,) for s in SPREADS]),
    (poisson_inverse_gaussian, [(15, -60), (16, -60)], [(62,)]),
    (delaporte, SMALL, [(-30, 0.3), (-3, -12), (0.3, 1), (5, -2), (27, 0.5), (1, 14)]),
    (delaporte, [(1500, 7.2)], [(-6, 0), (-1, 1), (2, 2), (20, 5)]),
    (delaporte, [(64, 4), (90, 2), (70, 6)], [(-39, 0), (-12, -3), (0, 0.5), (4, 6), (39, -2), (45, 1)]),
    (com_poisson, [(0, -25), (1, -25), (0, 0.5), (4, 0.5), (2, -1)], [(s,) for s in (-4, -1, 0, 1, 25)]),
    (com_poisson, [(1, 0.5), (2, 0.5), (0, 0.5), (4, 0.5)], [(-10.5,)]),
    (com_poisson, [(1, 0.5), (3, 0.5), (0, -1), (12, 2.7), (15, 2.7)], [(-6,), (-2,), (3,)]),
    (com_poisson, [(45, 3.5), (30, 3.5)], [(-5,), (-1,), (1.5,)]),
    (binomial, [(0, -25), (1, -25), (0, 0.5), (7, 1.5)], [(2,), (5,), (30,)]),
    (binomial, [(4_000_000, 15.2019)], [(15.3,), (25,)]),
    (zero_inflated_negbin, SMALL[2:], [(-20, -25), (0.3, 0.5), (-3, 20)]),
    (hurdle_negbin, SMALL[2:], [(-20, -25), (0.3, 0.5), (27, 2)]),
]


@pytest.mark.parametrize(("formula", "places", "shapes"), DENSITIES)
def test_mass_and_derivatives(formula, places, shapes):
    kernel = counts.family(formula.__name__).kernel
    for (y, location), shape in itertools.product(places, shapes):
        assert_matches(kernel.log_density, y, (location, *shape), lambda *point, y=y: formula(y, *point))


@pytest.mark.parametrize("name", ["negbin", "negbin1", "delaporte", "com_poisson"])
def test_a_spread_in_the_thousands_gives_the_limit(name):
    kernel, y = counts.family(name).kernel, np.array([1.0, 2.0, 0.0])
    eta = {"location": np.log(1.25), "spread": np.array([-3000.0, -3000.0, 3000.0]), "share": -50.0}
    jet = kernel.log_density(y, eta, kernel.predictors)
    limits = [0.75, 0.25, 1 / 2.25] if name == "com_poisson" else [*stats.poisson.pmf([1, 2], 1.25), 1.0]
    assert np.exp(jet.value) == pytest.approx(limits, rel=1e-9)
    assert np.isfinite([*jet.d.values(), *jet.dd.values()]).all()
    assert jet.d["spread"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("spread", [-30, -12, -4, 3])
def test_inverse_gaussian_mixture_in_the_millions(spread):
    y, location, sigma = 4_000_000, mp.mpf(15.2), mp.exp(spread)

    def log_integrand(x):
        return poisson(y, location + x) - (mp.cosh(x) - 1) / sigma - x / 2 - mp.log(2 * mp.pi * sigma) / 2

    with mp.workdps(30):
        peak = mp.findroot(lambda x: y - 0.5 - mp.exp(location + x) - mp.sinh(x) / sigma, 0, verify=False)
        step = 0.5 / mp.sqrt(y + 1 / sigma)
        expected = mp.log(step * mp.fsum(mp.exp(log_integrand(peak + step * k)) for k in range(-30, 31)))
    kernel = counts.family("poisson_inverse_gaussian").kernel
    found = kernel.log_density(np.array([float(y)]), {"location": 15.2, "spread": float(spread)}).value
    assert found.item() == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(("spread", "share"), [(-9, 0.0), (-2, -1.0), (2, 1.0), (3, 7.0)])
def test_delaporte_in_the_millions(spread, share):
    y, mean, theta, nu = 1_001_000, 1e6, np.exp(-spread), 1 / (1 + np.exp(-share))
    steady = np.arange(int(nu * mean) - 12_000, min(int(nu * mean) + 12_000, y) + 1)
    # The Poisson terms come from their ratios, since SciPy's mass function loses digits here.
    weights = np.exp(np.cumsum(np.log(nu * mean / steady)))
    varying = stats.nbinom.pmf(y - steady, theta, theta / (theta + (1 - nu) * mean))
    total = np.exp(np.cumsum(np.log(nu * mean / (steady[0] + np.arange(24_001))))).sum()
    eta = {"location": np.log(mean), "spread": float(spread), "share": share}
    found = counts.family("delaporte").kernel.log_density(np.array([float(y)]), eta).value
    assert found.item() == pytest.approx(np.log(weights @ varying / total), rel=1e-9)


@pytest.mark.parametrize(
    ("excess", "spread", "share"), [(2e8, -1, 0.0), (5e4, -21, 0.5), (9e4, 2, 9.0), (-3e4, 8, 11.0)]
)
def test_delaporte_near_a_billion(excess, spread, share):
    """Against mpmath's integral of the Poisson over the gamma, less its value at zero, which is smooth."""
    y, location = int(1e9 + excess), np.log(1e9)
    with mp.workdps(40):
        steady, theta = mp.exp(location) / (1 + mp.exp(-share)), mp.exp(-spread)
        scale, step = (mp.exp(location) - steady) / theta, mp.sqrt(y)

        def integrand(t):
            density = mp.exp((theta - 1) * mp.log(t / scale) - t / scale - mp.loggamma(theta)) / scale
            return density * (mp.exp(poisson(y, mp.log(steady + t))) - at_zero * mp.exp(-t / step))

        at_zero = mp.exp(poisson(y, mp.log(steady)))
        cuts = sorted({max(y - steady + step * k, 0) for k in (-12, -4, 0, 4, 12, 60)})
        expected = mp.log(mp.quad(integrand, cuts) + at_zero * (1 + scale / step) ** -theta)
    eta = {"location": location, "spread": float(spread), "share": share}
    found = counts.family("delaporte").kernel.log_density(np.array([float(y)]), eta).value
    assert found.item() == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("mean", "nu"), [(2e6, 3.0), (2e6, 1e-3), (3e4, 1e-5), (3e4, 1e-3), (900, 0.05), (900, 40)]
)
def test_com_poisson_has_its_mean_and_its_ratios(mean, nu):
    """Mass 1, mean μ and P(y)/P(y − 1) = λ/y^ν define the distribution."""
    scale = min(1 / nu, mean)
    reach = 12 * np.sqrt(mean * scale) + 40 * scale
    y = np.arange(max(int(mean - reach), 0), int(mean + reach), dtype=float)
    eta = {"location": np.log(mean), "spread": -np.log(nu)}
    log_mass = counts.family("com_poisson").kernel.log_density(y, eta).value
    assert np.exp(log_mass).sum() == pytest.approx(1, abs=1e-10)
    assert np.exp(log_mass) @ y == pytest.approx(mean, rel=1e-10)
    assert np.ptp(np.diff(log_mass) + nu * np.log(y[1:])) < 1e-8


@pytest.mark.parametrize("name", counts.CATALOGUE.names)
@pytest.mark.parametrize("spread", [-3.0, 0.5, 4.0])
def test_many_rows_equal_single_rows(name, spread):
    """Tables by count and interpolation in the mean serve only long blocks."""
    rng = np.random.default_rng(1)
    kernel = counts.family(name).kernel
    location = rng.uniform(-6, 4, (2, 600))
    y = rng.poisson(np.exp(location[0])).astype(float)
    shapes = {"spread": spread, "share": 0.3, "zero": -1.0, "trials": 5.0}
    eta = {key: np.array([[value], [value + 0.1]]) for key, value in shapes.items()} | {"location": location}
    eta = {key: eta[key] for key in kernel.predictors}
    block = kernel.log_density(y, eta, kernel.predictors)
    rows = np.arange(0, 600, 50)
    few = {key: np.broadcast_to(value, location.shape)[1, rows] for key, value in eta.items()}
    single = kernel.log_density(y[rows], few, kernel.predictors)
    picked = block.map(lambda term: np.broadcast_to(term, location.shape)[1, rows])
    np.testing.assert_allclose(picked.value, single.value, rtol=1e-9)
    for key, term in (single.d | single.dd).items():
        np.testing.assert_allclose((picked.d | picked.dd)[key], term, rtol=1e-7, atol=1e-8)


def summed_tail(formula, y, upper):
    def log_tail(*point):
        below = mp.fsum(mp.exp(formula(k, *point)) for k in range(y + 1))
        return mp.log(1 - below if upper else below)

    return log_tail


TAILS = [
    (poisson, [(0, (-40,)), (3, (-6,)), (4, (0.5,)), (40, (2,)), (40, (5,))]),
    (negbin, [(0, (-40, 1)), (4, (0.5, 0)), (40, (2, -3)), (40, (6, -3)), (20, (-20, 27)), (40, (4, 20))]),
    (negbin1, [(0, (-40, 1)), (4, (0.5, -20)), (40, (-20, 4))]),
    (generalized_poisson, [(0, (-40, 1)), (4, (0.5, 0)), (40, (1, 6)), (40, (5, -1))]),
    (poisson_inverse_gaussian, [(0, (-40, 1)), (4, (0.5, 0)), (30, (1, 9)), (30, (5, -4))]),
    (delaporte, [(0, (-40, 1, 0)), (4, (0.5, 0, 1)), (35, (1, 1, 0)), (35, (3.7, 3, -1))]),
    (com_poisson, [(0, (-25, 1)), (4, (0.5, 0)), (12, (0.5, -1)), (20, (0.5, 1))]),
    (zero_inflated_negbin, [(0, (0.5, 0, 1)), (20, (0.5, 0, -1)), (3, (6, -4, -30))]),
    (hurdle_negbin, [(0, (0.5, 0, 1)), (20, (-25, 27, -1)), (3, (6, -4, 30))]),
]


@pytest.mark.parametrize(("formula", "cases"), TAILS)
def test_tails_and_derivatives(formula, cases):
    kernel = counts.family(formula.__name__).kernel
    for y, point in cases:
        assert_matches(kernel.log_sf, y, point, summed_tail(formula, y, upper=True))
        assert_matches(kernel.log_cdf, y, point, summed_tail(formula, y, upper=False))


@pytest.mark.parametrize("mean", [50.0, 1e4, 3e6])
@pytest.mark.parametrize("theta", [1e-9, 0.05, 1.3, 40.0, 1e5])
def test_wide_tails_match_the_incomplete_beta_function(mean, theta):
    sd = np.sqrt(mean + mean**2 / theta)
    y = np.floor(np.maximum(mean + sd * np.array([-6, -1, -0.01, 0, 0.5, 3, 25]), mean / 7))
    exact = stats.nbinom(theta, theta / (theta + mean))
    kernel, eta = counts.family("negbin").kernel, {"location": np.log(mean), "spread": -np.log(theta)}
    np.testing.assert_allclose(np.exp(kernel.log_sf(y, eta).value), exact.sf(y), rtol=1e-9)
    np.testing.assert_allclose(np.exp(kernel.log_cdf(y, eta).value), exact.cdf(y), rtol=1e-9)


@pytest.mark.parametrize(
    ("y", "point"), [(35, (1, 1, 0)), (900, (6.5, 0.5, 1)), (667, (6.5, 58.8, -7.6)), (16, (0.5, 346, -2))]
)
def test_a_long_delaporte_tail_is_what_the_mass_leaves(y, point):
    eta = dict(zip(("location", "spread", "share"), map(np.float64, point), strict=True))
    with mp.workdps(400):
        mean, theta, share = mp.exp(point[0]), mp.exp(-mp.mpf(point[1])), 1 / (1 + mp.exp(-point[2]))
        odds = mean * (1 - share) / theta
        steady, varying = [mp.exp(-mean * share)], [(1 + odds) ** -theta]
        for j in range(y):
            steady.append(steady[-1] * mean * share / (j + 1))
            varying.append(varying[-1] * (j + theta) / (j + 1) * odds / (1 + odds))
        expected = float(mp.log(1 - mp.fdot(accumulate(steady), varying[::-1])))
    with np.errstate(all="ignore"):
        found = counts.family("delaporte").kernel.log_sf(np.array([float(y)]), eta).value
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(("trials", "chance"), [(7, 0.3), (90, 0.97), (2_000_000, 0.4), (2_000_000, 0.9999)])
def test_binomial_of_known_trials(trials, chance):
    exact = stats.binom(trials, chance)
    y = np.clip(np.floor(exact.mean() + exact.std() * np.array([-9, -1, 0, 1, 9])), 0, trials)
    kernel = counts.family("binomial", sized=True).kernel
    eta = {"location": np.log(chance) - np.log1p(-chance), "size": float(trials)}
    for method, expected in (
        (kernel.log_density, exact.pmf),
        (kernel.log_sf, exact.sf),
        (kernel.log_cdf, exact.cdf),
    ):
        np.testing.assert_allclose(np.exp(method(y, eta).value), expected(y), rtol=1e-9)


def test_tails_do_not_underflow():
    kernel = counts.family("poisson").kernel
    far = kernel.log_sf(np.array([5000.0, 0.0]), {"location": np.array([1.0, -900.0])}).value
    expected = mp.log(mp.fsum(mp.exp(poisson(k, 1)) for k in range(5001, 5020)))
    assert far == pytest.approx([float(expected), -900], rel=1e-12)


def test_no_digits_are_lost_beside_the_poisson():
    """At θ = 1e15 the slope in log(1/θ) is ((y − μ)² − y)/(2θ)."""
    y = np.arange(200.0) % 9
    jet = counts.family("negbin").kernel.log_density(
        y, {"location": 1.0, "spread": -np.log(1e15)}, ["spread"]
    )
    np.testing.assert_allclose(jet.d["spread"], ((y - np.e) ** 2 - y) / 2e15, rtol=1e-9)


def test_limits_are_the_distributions_that_they_name():
    y = np.arange(1.0, 40.0)

    def given_positive(limit, **free):
        eta = {**limit.fixed, **free}
        return np.exp(limit.kernel.log_density(y, eta).value - limit.kernel.log_sf(np.zeros(1), eta).value)

    location = np.log(3.0) - LOGARITHMIC.fixed["spread"]
    series = stats.logser.pmf(y, 0.75)
    np.testing.assert_allclose(given_positive(LOGARITHMIC, location=location), series, rtol=1e-11)
    np.testing.assert_allclose(given_positive(CONSTANT_LOGARITHMIC, spread=np.log(3.0)), series, rtol=1e-11)
    inflated = (np.log(4) * series + 3 * (y == 1)) / (np.log(4) + 3)
    found = given_positive(ONE_INFLATED_LOGARITHMIC, location=location + np.log(2), share=0.0)
    np.testing.assert_allclose(found, inflated, rtol=1e-11)
    borel = [float(mp.exp(-k / 2) * (k / 2) ** (k - 1) / mp.factorial(k)) for k in y.tolist()]
    np.testing.assert_allclose(given_positive(BOREL, spread=0.0), borel, rtol=1e-11)
    extended = [float(mp.binomial(0.5, k) * (-6 / 7) ** k / (7**-0.5 - 1)) for k in range(1, 40)]
    np.testing.assert_allclose(given_positive(EXTENDED_NEGBIN, location=location), extended, rtol=1e-11)
    narrow = counts.family("com_poisson").kernel.log_density(y, {"location": np.log(2.3), "spread": -7.0})
    two = TWO_POINT.kernel.log_density(y, {"location": np.log(2.3)})
    for jet in (narrow, two):
        np.testing.assert_allclose(np.exp(jet.value), 0.7 * (y == 2) + 0.3 * (y == 3), atol=1e-11)


@pytest.mark.parametrize("name", counts.CATALOGUE.names)
@pytest.mark.parametrize("location", [-1.5, 2.5])
def test_draws_quantiles_and_moments_follow_the_mass(name, location):
    kernel = counts.family(name).kernel
    eta = {"location": location, "spread": -0.4, "share": 0.3, "zero": -0.5, "trials": np.log(20)}
    y = np.arange(900.0)
    mass = np.exp(kernel.log_density(y, eta).value)
    assert mass.sum() == pytest.approx(1, abs=1e-11)
    assert kernel.mean(eta) == pytest.approx(mass @ y, rel=1e-9)
    assert kernel.variance(eta) == pytest.approx(mass @ (y - mass @ y) ** 2, rel=1e-9)

    levels = np.array([1e-3, 0.2, 0.5, 0.9, 0.999, 1 - 1e-10])
    expected = np.searchsorted(np.cumsum(mass), levels)
    np.testing.assert_array_equal(kernel.inverse_tail(np.log(levels), eta, False), expected)
    np.testing.assert_array_equal(kernel.inverse_tail(np.log1p(-levels), eta, True), expected)

    draws = kernel.draw(np.random.default_rng(2), eta, (4, 10_000)).ravel()
    empirical = np.cumsum(np.bincount(draws.astype(int), minlength=len(y))) / len(draws)
    assert np.abs(empirical - np.cumsum(mass)).max() < 2 / np.sqrt(len(draws))


@pytest.mark.parametrize("name", ["com_poisson", "delaporte"])
@pytest.mark.parametrize("spread", [-2.5, 0.0, 3.0, 40.0])
def test_many_rows_with_their_own_spreads_equal_single_rows(name, spread):
    rng, kernel = np.random.default_rng(2), counts.family(name).kernel
    eta = {"location": rng.uniform(-2, 2, 5000), "spread": rng.normal(spread, 0.5, 5000), "share": 0.3}
    y, rows = rng.poisson(np.exp(eta["location"])).astype(float), np.arange(0, 5000, 250)
    block = kernel.log_density(y, eta, kernel.predictors).map(lambda term: term[rows])
    few = {key: np.broadcast_to(value, y.shape)[rows] for key, value in eta.items()}
    single = kernel.log_density(y[rows], few, kernel.predictors)
    np.testing.assert_allclose(block.value, single.value, rtol=1e-9)
    for key, term in (single.d | single.dd).items():
        np.testing.assert_allclose((block.d | block.dd)[key], term, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("formula", [negbin, negbin1, delaporte])
def test_small_counts_with_their_own_spreads(formula):
    """These take a recurrence over the rows, sorted by count."""
    rng, kernel = np.random.default_rng(3), counts.family(formula.__name__).kernel
    y, point = rng.integers(12, size=400).astype(float), rng.normal(0, 2, (len(kernel.predictors), 400))
    block = kernel.log_density(y, dict(zip(kernel.predictors, point, strict=True)), kernel.predictors)
    for row in range(0, 400, 50):
        value, gradient, hessian = derivatives(lambda *at, row=row: formula(int(y[row]), *at), point[:, row])
        names = kernel.predictors
        assert block.value[row] == pytest.approx(float(value), rel=1e-11)
        assert [block.d[name][row] for name in names] == pytest.approx(list(map(float, gradient)), abs=1e-10)
        for (i, j), bend in hessian.items():
            assert block.dd[pair(names[i], names[j])][row] == pytest.approx(float(bend), abs=1e-9)


def test_com_poisson_on_two_points_gives_a_one_the_chance_of_a_tiny_mean():
    eta = {"location": np.linspace(-150, -40, 50), "spread": np.array([-200.0])}
    found = counts.family("com_poisson").kernel.log_density(np.ones(50), eta).value
    np.testing.assert_allclose(found, eta["location"], rtol=1e-10)
