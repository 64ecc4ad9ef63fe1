"""Densities and both tails of every standard variable against mpmath, far out and at extreme shapes.

Every continuous family is one of these, moved and stretched, or a mixture or transformation of them.
"""

import itertools

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from icselect.families.numerics import gamma_functions
from icselect.families.numerics.jet import differenced
from icselect.families.standard.base import Mirrored
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.gamma import LogGamma, Prentice, Q
from icselect.families.standard.generalized_pareto import LogGeneralizedPareto
from icselect.families.standard.inverse_gaussian import LogInverseGaussian
from icselect.families.standard.kinked import Exponential, Laplace, LogEndpoint
from icselect.families.standard.location_scale import LocationScale
from icselect.families.standard.normal import Normal
from icselect.families.standard.spliced import NormalThenExponential
from icselect.families.standard.student import Student


@pytest.fixture(autouse=True)
def precise_and_quiet():
    with mp.workdps(70), np.errstate(all="ignore"):
        yield


def from_lower(density, lower):
    return density, mp.log(lower), mp.log1p(-lower)


def from_upper(density, upper):
    return density, mp.log1p(-upper), mp.log(upper)


NODES = [(mp.exp(t - mp.exp(-t)), 1 + mp.exp(-t)) for t in mp.linspace(-3.5, 4.5, 65)]


def by_quadrature(log_density, z, mode, width):
    """The tail that leads away from the mode, by a double-exponential rule. mpmath's series are too slow."""
    side, top = (1 if z > mode else -1), log_density(z)
    scale = 1 / (abs(mp.diff(log_density, z, h=width * mp.mpf(10) ** -20)) + 2 / width)
    total = mp.fsum(x * slope * mp.exp(log_density(z + side * scale * x) - top) for x, slope in NODES)
    return (from_upper if side > 0 else from_lower)(top, total * scale / 8 * mp.exp(top))


# Each gives the log density, the log distribution function and the log survival function.


def normal(z):
    return (from_upper if z > 0 else from_lower)(mp.log(mp.npdf(z)), mp.ncdf(-abs(z)))


def log_gamma(z, left):
    k = mp.exp(-left)
    constant = mp.loggamma(k)

    def density(z):
        return k * z - mp.exp(z) - constant

    if k > 200:
        return by_quadrature(density, z, mp.log(k), k**-0.5)
    if mp.exp(z) > k + 1:
        return from_upper(density(z), mp.gammainc(k, mp.exp(z), mp.inf, regularized=True))
    return from_lower(density(z), mp.gammainc(k, 0, mp.exp(z), regularized=True))


def inverse_log_gamma(z, right):
    density, lower, upper = log_gamma(-z, right)
    return density, upper, lower


def prentice(z, arsinh_q):
    q = mp.sinh(arsinh_q)
    if q == 0:
        return normal(z)
    density, lower, upper = log_gamma(q * z - mp.log(q * q), mp.log(q * q))
    return density + mp.log(abs(q)), *((lower, upper) if q > 0 else (upper, lower))


def logit_beta(z, left, right):
    a, b = mp.exp(-left), mp.exp(-right)
    constant = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)

    def density(z):
        return -a * mp.log1p(mp.exp(-z)) - b * mp.log1p(mp.exp(z)) - constant

    def lower(a, b, z):
        """DLMF 8.17.22, which converges below the mean, summed backwards until it settles."""
        x, before = 1 / (1 + mp.exp(-z)), 0
        for depth in (4**power for power in range(2, 9)):
            fraction = mp.mpf(1)
            for i in range(depth, 0, -1):
                m = i // 2
                top = -(a + m) * (a + b + m) if i % 2 else m * (b - m)
                fraction = 1 + top * x / ((a + (i - 1)) * (a + i)) / fraction
            if abs(before / fraction - 1) < 1e-14 * min(a, 1):
                return 1 / (a * fraction)
            before = fraction
        raise AssertionError("no convergence")

    if min(a, b) > 200:
        return by_quadrature(density, z, mp.log(a / b), mp.sqrt(1 / a + 1 / b))
    if z < mp.log((a + 1) / (b + 1)):
        return from_lower(density(z), mp.exp(density(z)) * lower(a, b, z))
    return from_upper(density(z), mp.exp(density(z)) * lower(b, a, -z))


def log_inverse_gaussian(z, variance):
    phi, x = mp.exp(-variance), mp.exp(z)
    density = mp.log(phi / (2 * mp.pi * x)) / 2 - phi * (x - 1) ** 2 / (2 * x)
    a, second = mp.sqrt(phi / x) * (x - 1), mp.exp(2 * phi) * mp.ncdf(-mp.sqrt(phi / x) * (x + 1))
    return from_upper(density, mp.ncdf(-a) - second) if z > 0 else from_lower(density, mp.ncdf(a) + second)


def student(z, df):
    nu = 1 + mp.exp(df)
    density = mp.loggamma((nu + 1) / 2) - mp.loggamma(nu / 2) - mp.log(nu * mp.pi) / 2
    density -= (nu + 1) / 2 * mp.log1p(z * z / nu)
    beyond = mp.exp(logit_beta(mp.log(nu / z**2), mp.log(2 / nu), mp.log(2))[1]) / 2
    return (from_upper if z > 0 else from_lower)(density, beyond)


def log_gpd(z, xi):
    shape = mp.expm1(xi)
    if shape * mp.exp(z) <= -1:
        return -mp.inf, 0, -mp.inf
    hazard = mp.log1p(shape * mp.exp(z)) / shape if shape else mp.exp(z)
    return (
        z - (1 + shape) * hazard,
        mp.log(-mp.expm1(-hazard)) if hazard < 1 else mp.log1p(-mp.exp(-hazard)),
        -hazard,
    )


def spliced(z, right):
    a = mp.exp(-right)
    total = mp.ncdf(a) + mp.npdf(a) / a
    if z >= 0:
        return from_upper(mp.log(mp.npdf(a) / total) - a * z, mp.npdf(a) * mp.exp(-a * z) / a / total)
    density = mp.log(mp.npdf(z + a) / total)
    if z + a < 0:
        return from_lower(density, mp.ncdf(z + a) / total)
    return from_upper(density, (mp.ncdf(-z - a) - mp.ncdf(-a) + mp.npdf(a) / a) / total)


def exponential(z, blur):
    return (-z, *log_gpd(mp.log(z), 0)[1:]) if z >= 0 else (-mp.inf, -mp.inf, 0)


def laplace(z, skew, blur):
    a = mp.exp(skew)
    height = mp.log(a / (1 + a))
    return (
        from_upper(height - z, mp.exp(height - z))
        if z > 0
        else from_lower(height + a * z, mp.exp(height + a * z) / a)
    )


LOG_SHAPES = (-25.0, -13.0, -9.3, -9.1, -4.0, -0.5, 0.0, 2.0, 9.0, 30.0, 80.0)
PRENTICE_SHAPES = (-40.0, -1.0, -0.011, -1e-5, 0.0, 1e-9, 0.009, 0.021, 0.3, 6.0)
BETA_SHAPES = [
    shapes
    for shapes in itertools.product((-22.0, -9.0, -2.0, 0.0, 0.7, 8.0, 80.0), repeat=2)
    if sum(shapes) > -40
]
VARIABLES = [
    (Normal(), normal, [()]),
    (LogGamma(), log_gamma, [(left,) for left in LOG_SHAPES]),
    (Mirrored(LogGamma()), inverse_log_gamma, [(-3.0,), (0.0,), (4.0,)]),
    (Prentice(), prentice, [(float(np.arcsinh(q)),) for q in PRENTICE_SHAPES]),
    (LogitBeta(), logit_beta, BETA_SHAPES),
    (LogInverseGaussian(), log_inverse_gaussian, [(v,) for v in (-20.0, -5.0, 0.0, 4.0, 15.0, 40.0)]),
    (Student(), student, [(df,) for df in (-40.0, -1.0, 0.0, 3.0, 10.0, 25.0)]),
    (LogGeneralizedPareto(), log_gpd, [(xi,) for xi in (-9.0, -0.5, -1e-9, 0.0, 1e-4, 0.5, 5.0)]),
    (NormalThenExponential(), spliced, [(right,) for right in (-4.0, -2.0, 0.0, 3.0, 20.0)]),
    (Exponential(), exponential, [(0.0,)]),
    (Laplace(), laplace, [(skew, 0.0) for skew in (-30.0, -1.0, 5.0)]),
]
CASES = [
    pytest.param(standard, exact, shapes, id=f"{exact.__name__}{shapes}")
    for standard, exact, listed in VARIABLES
    for shapes in listed
]


def places(standard, eta):
    """Fixed places, and those at which either tail is small. Only their choice relies on our own code."""
    depths = -np.array([1.0, 6.0, 45.0, 590.0, 800.0, 2e4])
    found = [standard.inverse_tail(depths, eta, upper) for upper in (True, False)]
    z = np.concatenate([[-900.0, -41.0, -3.0, 0.4, 35.0], *found])
    return z[np.abs(z) < 1e100]


@pytest.mark.parametrize(("standard", "exact", "shapes"), CASES)
def test_density_and_tails(standard, exact, shapes):
    eta = {name: np.array(value) for name, value in zip(standard.shapes, shapes, strict=True)}
    z = places(standard, eta)
    if exact is not student:  # the rest exponentiate z, beyond what even mpmath can hold
        z = z[np.abs(z * (np.sinh(shapes[0]) if exact is prentice else 1)) < 3e4]
    density = standard.log_density(z, eta, ()).value
    lower, upper = (standard.log_tail(z, eta, (), side).value for side in (False, True))
    faults = []
    for place, *found in zip(z, density, lower, upper, strict=True):
        if exact is log_gpd and abs(1 + np.expm1(shapes[0]) * np.exp(place)) < 1e-5:
            continue  # at the end of the support the last digit of z decides
        if np.min(found) < -1e290:
            continue
        expected = [float(value) for value in exact(mp.mpf(place), *map(mp.mpf, shapes))]
        # Where a tail is nearly 1, its logarithm must keep the digits of the other.
        for label, value, wanted, slack in zip(
            ("density", "cdf", "sf"), found, expected, (1e-9, 1e-290, 1e-290), strict=True
        ):
            if value != pytest.approx(wanted, rel=1e-7 if abs(wanted) < 1e-3 else 1e-9, abs=slack):
                faults.append(f"{label}({place!r}) = {value!r}, not {wanted!r}")
    assert not faults, "; ".join(faults)


@pytest.mark.parametrize(("standard", "exact", "shapes"), CASES)
def test_far_quantiles_invert_the_tails(standard, exact, shapes):
    eta = {name: np.array(value) for name, value in zip(standard.shapes, shapes, strict=True)}
    log_p = -np.array([1e-9, 0.1, 1.0, 20.0, 300.0])
    for upper in (True, False):
        z = standard.inverse_tail(log_p, eta, upper)
        gap = 1e-9 * np.abs(z) + 1e-13
        ends = np.sort([standard.log_tail(z + side * gap, eta, (), upper).value for side in (-1, 1)], axis=0)
        assert np.all((ends[0] <= log_p * (1 - 1e-7)) & (log_p * (1 + 1e-7) <= ends[1])), (upper, z, ends)


@pytest.mark.parametrize("method", ["log_density", "log_sf", "log_cdf"])
@pytest.mark.parametrize(
    ("kernel", "side"),
    [
        (LogEndpoint(Exponential()), 1),
        (LogEndpoint(Mirrored(Exponential())), -1),
        (LocationScale(Laplace()), -1),
    ],
)
def test_a_rounded_kink_has_the_derivatives_of_its_value(kernel, side, method):
    y, function = 0.1 + side * np.array([[0.2, 0.9, 3.0]]), getattr(kernel, method)
    eta = {"location": 0.1, "scale": -0.4, "skew": 0.7, "blur": 0.3}
    eta = {name: np.full((1, 1), eta[name]) for name in kernel.predictors}
    free = kernel.predictors[:-1]
    found, expected = function(y, eta, free), differenced(lambda own: function(y, own).value, eta, free, 1e-3)
    for ours, theirs in ((found.d, expected.d), (found.dd, expected.dd)):
        for key, entry in theirs.items():
            assert ours.get(key, 0.0) + 0 * y == pytest.approx(entry, abs=1e-6), key


@pytest.mark.parametrize("a", [1e-30, 1e-6, 0.3, 1.0, 11.9, 12.1, 99.0, 1e4, 1e9, 1e15])
def test_gamma_functions(a):
    x = mp.mpf(a)
    remainder = mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2
    slopes = x * (mp.psi(0, x) - mp.log(x)) + 0.5, x * x * mp.psi(1, x) - x - 0.5
    assert gamma_functions.stirling_remainder(a) == pytest.approx(float(remainder), rel=1e-11)
    assert gamma_functions.stirling_slopes(a) == pytest.approx([float(s) for s in slopes], rel=1e-9)
    for b in (1e-25, 1e-9, 9e-4, 2e-3, 0.5, 3.0, 1e3, 1e12):
        ratio = mp.loggamma(x + b) - mp.loggamma(x)
        assert gamma_functions.log_gamma_ratio(a, b) == pytest.approx(float(ratio), rel=1e-10, abs=0)
        assert gamma_functions.log_beta(a, b) == pytest.approx(
            float(mp.loggamma(b) - ratio), rel=1e-12, abs=1e-13
        )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_search_that_overshoots_into_a_steep_tail_comes_back(sign):
    q, p = np.meshgrid(np.geomspace(0.5, 30, 40), np.geomspace(1e-12, 1e-3, 30))
    with np.errstate(all="ignore"):
        found = Prentice().inverse_tail(np.log(p), {Q: np.arcsinh(sign * q)}, upper=sign > 0)
    np.testing.assert_allclose(found, np.log(special.gammainccinv(q**-2, p) * q**2) / (sign * q), rtol=1e-7)
