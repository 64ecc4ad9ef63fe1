"""Moments inside a window: in closed form where there is one, and by summation for counts.

Weighting a density by x^k gives, for most of the catalogue, another member of the same kernel. A moment
inside a window is then the whole moment times a ratio of two probabilities (Klugman, Panjer and Willmot,
Loss Models, Appendix A).
"""

from __future__ import annotations

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import LOCATION, Kernel, Predictors
from icselect.families.kernels.restricted import Restricted
from icselect.families.kernels.windows import Window
from icselect.families.numerics.jet import Jet, Value, log1mexp
from icselect.families.severity.excess import THRESHOLD, Excess
from icselect.families.severity.mixture_kernel import Mixture
from icselect.families.severity.power_law import PowerLaw
from icselect.families.standard.base import LEFT, RIGHT, Mirrored, Standard
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.gamma import LogGamma, Prentice, Q
from icselect.families.standard.generalized_pareto import XI, LogGeneralizedPareto
from icselect.families.standard.inverse_gaussian import LogInverseGaussian
from icselect.families.standard.kinked import SKEW, Exponential, Laplace
from icselect.families.standard.location_scale import SCALE, LocationScale
from icselect.families.standard.normal import Normal
from icselect.families.standard.student import DF, Student

# Logarithms larger than this leave too few digits in their difference.
_LARGEST_LOG = 1e5
# A standard variable, its shapes, and the shift and stretch that it is given.
Tilted = tuple[Standard, Predictors, Value, Value]


def closed_moment(window: Window, order: float) -> Value:
    """E(X^order | window); infinite where it does not exist, and NaN where there is no safe closed form."""
    kernel, eta = window.kernel, window.eta
    while isinstance(kernel, Restricted):
        eta, kernel = kernel.inner(eta), kernel.kernel
    if kernel.bounds[0] == 0:
        mean = kernel.partial_mean(window.low, window.high, eta) if order == 1 else np.nan
        return mean * np.exp(-window.log_mass)
    if isinstance(kernel, PowerLaw):
        return _power_law_moment(kernel, eta, window, order)
    if kernel.discrete and order in (1, 2):
        return _count_moment(window, order)
    if isinstance(kernel, Mixture):
        return _mixture_moment(kernel, eta, window, order)
    if isinstance(kernel, Excess) and order == 1:
        ends = (
            np.where(end > eta[THRESHOLD], kernel.kink_scale(end, eta), -np.inf)
            for end in (window.low, window.high)
        )
        return np.exp(eta[THRESHOLD]) + closed_moment(Window(kernel.kernel, eta, *ends), 1)
    if not isinstance(kernel, LocationScale):
        return np.nan
    if not kernel.logarithmic:
        return _symmetric_mean(kernel.standard, eta, window) if order == 1 else np.nan
    if isinstance(kernel.standard, LogGeneralizedPareto):
        return _generalized_pareto_moment(eta, window, order)
    return _tilted_moment(kernel, eta, window, order)


def _symmetric_mean(standard: Standard, eta: Predictors, window: Window) -> Value:
    sigma = np.exp(eta[SCALE])
    low, high = (
        sigma * np.exp(_log_partial_mean(standard, (end - eta[LOCATION]) / sigma, eta) - window.log_mass)
        for end in (window.low, window.high)
    )
    mean = eta[LOCATION] + low - high
    terms = np.abs(eta[LOCATION]) + (low + high) * (1 - window.log_mass)
    return np.where(terms < _LARGEST_LOG * np.abs(mean), mean, np.nan)


def _log_partial_mean(standard: Standard, z: Value, eta: Predictors) -> Value:
    """The log of the integral of x f(x) from z up, which for a symmetric density is even in z."""
    size = np.abs(np.where(np.isinf(z), 0.0, z))
    match standard:
        case Normal():
            found = standard.log_density(size, eta, ()).value
        case Student():  # (ν + z²) f(z) / (ν − 1), where the Cauchy's ν − 1 only stands in for zero
            log_excess = np.where(1 + np.exp(eta[DF]) > 1, eta[DF], np.nan)
            found = np.log1p(np.exp(eta[DF]) + size * size) + standard.log_density(size, eta, ()).value
            found = found - log_excess
        case LogitBeta() if not (np.any(eta[LEFT]) or np.any(eta[RIGHT])):  # the logistic
            tail = np.exp(-np.minimum(size, 700.0))
            found = np.log(size / (1 + tail) + np.log1p(tail) / tail) - size
        case _:
            return np.nan
    return np.where(np.isinf(z) & ~np.isnan(found), -np.inf, found)


def _mixture_moment(kernel: Mixture, eta: Predictors, window: Window, order: float) -> Value:
    total: Value = 0.0
    for component in kernel.components(eta):
        part = Window(kernel.kernel, component.eta, window.low, window.high)
        share = np.exp(component.log_weight.value + part.log_mass - window.log_mass)
        total = total + np.where(share == 0, 0.0, share * closed_moment(part, order))
    return total


def _generalized_pareto_moment(eta: Predictors, window: Window, order: float) -> Value:
    """For ξ > 0 it is a Pareto. For any ξ < 1 the mean beyond x is (x + σ)/(1 − ξ)."""
    xi = np.expm1(eta[XI])
    pareto = {LOCATION: eta[LOCATION] - np.log(xi), SCALE: 0.0, LEFT: 0.0, RIGHT: np.log(xi)}
    heavy = _tilted_moment(LocationScale(LogitBeta(), True), pareto, window, order)
    if order != 1:
        return np.where(xi > 0, heavy, np.nan)
    low, high = np.exp(window.low), np.exp(window.high)
    odds = np.exp(window.log_odds_outside[1])
    mean = (np.exp(eta[LOCATION]) + low - np.where(odds > 0, odds * (high - low), 0.0)) / (1 - xi)
    return np.where(xi > 0.5, heavy, np.where(odds < 100, mean, np.nan))


def _power_law_moment(kernel: PowerLaw, eta: Predictors, window: Window, order: float) -> Value:
    rate = order + np.exp(-eta[SCALE]) * (-1 if kernel.falling else 1)
    width, size = window.high - window.low, np.abs(rate)
    integral = rate * np.where(rate > 0, window.high, window.low) + log1mexp(-size * width) - np.log(size)
    return np.exp(np.where(rate == 0, np.log(width), integral) - eta[SCALE] - window.log_mass)


def _count_moment(window: Window, order: float) -> Value:
    """Zeros add nothing to a moment, so leaving them out only rescales it. Some kernels know more."""
    mean = window.kernel.mean(window.eta)
    whole = mean if order == 1 else window.kernel.variance(window.eta) + mean * mean
    suits = (window.low <= 0) & (window.high == np.inf)
    part: Value = np.nan
    if order == 1 and not suits.all():
        part = window.kernel.partial_mean(window.low, window.high, window.eta)
    return np.where(window.log_mass > -600, np.where(suits, whole, part) * np.exp(-window.log_mass), np.nan)


def _tilted_moment(kernel: LocationScale, eta: Predictors, window: Window, order: float) -> Value:
    sigma = np.exp(eta[SCALE])
    tilted = _tilt(kernel.standard, order * sigma, eta)
    if tilted is None:
        return np.nan
    standard, shapes, shift, stretch = tilted
    log_mgf = kernel.standard.log_mgf(order * sigma, eta)
    exists = log_mgf < np.inf
    moved = {**shapes, LOCATION: eta[LOCATION] + sigma * shift, SCALE: eta[SCALE] + np.log(stretch)}
    moved = {name: np.where(exists, value, eta[name]) for name, value in moved.items()}
    share = Window(LocationScale(standard, True), moved, window.low, window.high).log_mass
    moment = np.exp(order * eta[LOCATION] + log_mgf + share - window.log_mass)
    safe = np.abs(log_mgf) + np.abs(share) + np.abs(window.log_mass) < _LARGEST_LOG
    diverges = ~exists & (window.high == np.inf) & (order > 0) & ~np.isnan(log_mgf + window.log_mass)
    return np.where(safe, moment, np.where(diverges, np.inf, np.nan))


def _tilt(standard: Standard, t: Value, eta: Predictors) -> Tilted | None:
    """The variable whose density is proportional to exp(tz) times that of `standard`, if it is known."""

    def raised(shape: str, by: Value) -> Value:
        return -np.log(np.exp(-eta[shape]) + by)

    match standard:
        case Normal():
            return standard, eta, t, 1.0
        case LogGamma():
            return standard, {**eta, LEFT: raised(LEFT, t)}, 0.0, 1.0
        case LogitBeta():
            return standard, {**eta, LEFT: raised(LEFT, t), RIGHT: raised(RIGHT, -t)}, 0.0, 1.0
        case Prentice():
            x = t * np.sinh(eta[Q])
            stretch = (1 + x) ** -0.5
            shifted = {**eta, Q: np.arcsinh(np.sinh(eta[Q]) * stretch)}
            return standard, shifted, t * np.where(x == 0, 1, np.log1p(x) / x), stretch
        case Exponential():
            return standard, eta, 0.0, 1 / (1 - t)
        case Laplace():
            return standard, {**eta, SKEW: np.log((np.exp(eta[SKEW]) + t) / (1 - t))}, 0.0, 1 / (1 - t)
        case LogInverseGaussian() if np.all(t == 1):
            return Mirrored(standard), eta, 0.0, 1.0
        case Mirrored(LogGamma()):
            return standard, {**eta, RIGHT: raised(RIGHT, -t)}, 0.0, 1.0
        case Mirrored(Exponential() | Laplace() as original) if tilted := _tilt(original, -t, eta):
            return standard, tilted[1], 0.0, tilted[3]
    return None


def summed_moment(window: Window, order: float, about: Value = 0.0) -> Floats:
    """E(|X − about|^order | window) for counts, where the predictors and the ends are flat."""
    # Imported here, so that pricing a loss does not load the count families.
    from icselect.families.counts.base import CountKernel
    from icselect.families.counts.sums import log_sum
    from icselect.families.kernels.piecewise import flatten

    kernel: Kernel = window.kernel
    eta, high = window.eta, window.high
    shape = np.broadcast(window.log_mass, about, *eta.values()).shape
    if isinstance(kernel, CountKernel):
        eta, high = kernel.prepare(eta), np.minimum(high, np.floor(kernel.largest(eta)))
    # Sums run outwards from the peak. Zero stands apart, since it may have a probability of its own.
    low = np.maximum(window.low, 0.0)
    peak = np.nan_to_num(kernel.peak(eta), posinf=1.0)
    peak = np.broadcast_to(np.clip(np.floor(peak), low, high), shape)
    eta = flatten({**eta, "about": about}, shape)

    def log_total(power: float) -> Floats:
        def term(count: Floats, eta: Predictors) -> Jet:
            weight = power * np.log(np.abs(count - eta["about"])) if power else 0.0
            return Jet(kernel.log_density(count, eta).value + weight)

        zero = np.where(window.low < 0, term(np.zeros(shape), eta).value, -np.inf)
        down, up = log_sum(term, eta, peak, peak - low, -1), log_sum(term, eta, peak + 1, high - peak, 1)
        return np.logaddexp(zero, np.logaddexp(down.value, up.value))

    return np.exp(log_total(order) - log_total(0))
