"""The Tweedie with a power between 1 and 2: a Poisson number of gamma claims (Jørgensen 1987)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri_exp

from icselect.arrays import Floats
from icselect.families.counts.base import SPREAD, draw_poisson, unfixed
from icselect.families.kernels.kernel import LOCATION, SIZE, Free, Kernel, Predictors, Sketch
from icselect.families.kernels.piecewise import amend, common_shape
from icselect.families.kernels.point_masses import between_ends
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.inversion import solve_tail
from icselect.families.numerics.jet import Jet, Value, compose, differenced, log1mexp, variable
from icselect.families.semicontinuous.hurdle import Amount
from icselect.families.semicontinuous.series import CLAIMS, SHAPE, log_peak, log_tail_of_claims
from icselect.families.severity import kernels
from icselect.families.standard.base import LEFT
from icselect.families.standard.location_scale import SCALE

POWER = "variance_power"  # the logit of p − 1, which is minus the log of each claim's gamma shape
LEAST_POWER = -17.0  # of that predictor; beyond it, rounding would decide the density on a lattice
_TINY = np.finfo(float).tiny
_BINS = 2048
_LATTICE = 0.93  # a mean cosine above this is taken for a lattice
_MOST_CLAIMS = 1e12  # beyond this, rounding swamps the derivatives of the series


class _Claims(NamedTuple):
    """The compound Poisson form."""

    log_rate: Value
    shape: Value
    log_scale: Value


@dataclass(frozen=True)
class Tweedie(Kernel):
    """The location is the log of the mean total, and the spread log φ for one unit of exposure.

    Exposure e multiplies the number of claims, so the variance is φ e^(1−p) × mean^p.
    """

    predictors = (LOCATION, SPREAD, POWER)
    bounds = (0.0, np.inf)
    atoms = (0.0,)

    def log_density(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        jet = amend(partial(_log_zero, free=free), y > 0, partial(_log_positive, free=free), y, eta)
        jet.value = np.where(y < 0, -np.inf, jet.value)
        return jet

    def log_sf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return differenced(lambda eta: _log_tail(y, eta, upper=True), eta, free)

    def log_cdf(self, y: Floats, eta: Predictors, free: Free = ()) -> Jet:
        return differenced(lambda eta: _log_tail(y, eta, upper=False), eta, free)

    def inverse_tail(self, log_p: Floats, eta: Predictors, upper: bool) -> Floats:
        at_zero = _log_tail(np.zeros(1), eta, upper)
        positive = log_p < at_zero if upper else log_p > at_zero
        log_y = solve_tail(
            lambda log_y: _log_tail(np.exp(log_y), eta, upper),
            lambda log_y: self.log_density(np.exp(log_y), eta).value + log_y,
            np.where(positive, log_p, np.nan),
            self._log_gamma_quantile(log_p if upper else log1mexp(log_p), eta),
            upper,
            skips_nan=True,
        )
        return np.where(positive, np.exp(log_y), 0.0)

    def _log_gamma_quantile(self, log_sf: Floats, eta: Predictors) -> Floats:
        """A first guess: Wilson and Hilferty's (1931), for a gamma with the positive totals' two moments."""
        log_positive, mean = _log_tail(np.zeros(1), eta, upper=True), self.mean(eta)
        spread = ((1 + self.variance(eta) / mean**2) * np.exp(log_positive) - 1) / 9
        root = 1 - spread - ndtri_exp(np.minimum(log_sf - log_positive, 0.0)) * np.sqrt(spread)
        return eta[LOCATION] - log_positive + 3 * np.log(np.where(np.isfinite(root), root.clip(0.2), 1.0))

    def draw(self, rng: np.random.Generator, eta: Predictors, shape: tuple[int, ...]) -> Floats:
        claims = _claims(eta)
        count = draw_poisson(rng, np.exp(claims.log_rate), shape)
        total = rng.standard_gamma(count * claims.shape) * np.exp(claims.log_scale)
        return np.where(count > 0, np.maximum(total, _TINY), 0.0)

    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        """Near a power of 1 the claims are all but equal, and each size of claim can be a maximum. So the
        start with a free power seeks those, and leaves the usual maximum to the family's restart.

        On a lattice it does not: there the likelihood rises without bound towards a power of 1, and only
        the usual maximum means anything.
        """
        positive, zeros, _ = between_ends(sketch, self.bounds)
        mean = positive.mean * (1 - zeros)
        relative_variance = (1 + (positive.sd / positive.mean) ** 2) / (1 - zeros) - 1
        period, strength = (np.nan, 0.0) if POWER in fixed else _periodicity(positive)
        power = fixed.get(POWER, power_level(1.2 if strength > _LATTICE else 1.03))
        rate = -np.log(zeros) if zeros > 1e-3 else 1 / (expit(-power) * relative_variance)
        if 0 < strength <= _LATTICE and 0.5 < (mean / period) / rate < 20:
            rate = mean / period
            power = float(np.log(-np.log(strength) / (2 * np.pi**2 * max(rate, 1.0))))
        rest = expit(-power)
        spread = rest * np.log(mean) + (1 - rest) * np.log(sketch.mean_size) - np.log(rest * rate)
        location = np.log(mean / sketch.mean_exposure)
        return unfixed({LOCATION: float(location), SPREAD: float(spread), POWER: power}, fixed)

    def mean(self, eta: Predictors) -> Value:
        return np.exp(eta[LOCATION]) + np.zeros_like(eta[SPREAD])

    def partial_mean(self, low: Value, high: Value, eta: Predictors) -> Value:
        above, beyond = (_share_of_mean_above(end, eta) for end in (low, high))
        return self.mean(eta) * np.where(above - beyond >= 1e-6 * above, above - beyond, np.nan)

    def variance(self, eta: Predictors) -> Value:
        claims = _claims(eta)
        return np.exp(eta[LOCATION] + claims.log_scale) * (1 + claims.shape)


def _periodicity(amounts: Sketch) -> tuple[float, float]:
    """The step near whose multiples the amounts gather most, and their mean cosine there; 0 if that is noise.

    Sums of j claims of shape α give a cosine of exp(−2π² j / α) at the mean claim, and a lattice gives 1.
    """
    reach = amounts.quantile(0.99)
    places = np.rint(amounts.y * (_BINS / reach))
    kept = places <= _BINS
    cosines = np.fft.rfft(np.bincount(places[kept].astype(np.intp), amounts.weights[kept]), 8 * _BINS).real
    frequencies = np.arange(len(cosines)) / (8 * reach)
    # Slower waves only reflect the spread of the amounts, and faster ones the bins.
    usable = np.flatnonzero(
        (frequencies > min(0.5 / amounts.sd, 0.9 / amounts.y[0])) & (frequencies < 150 / reach)
    )
    if not len(usable):
        return np.nan, 0.0
    best = usable[cosines[usable].argmax()]
    clear = cosines[best] > min(2.5 * np.sqrt(amounts.weights @ amounts.weights / 2), _LATTICE)
    return 1 / frequencies[best], float(cosines[best] * clear)


def is_lattice(sketch: Sketch) -> bool:
    """Whether the amounts are all but multiples of one size."""
    return _periodicity(between_ends(sketch, Tweedie.bounds)[0])[1] > _LATTICE


def likeliest_claims(y: Floats, eta: Predictors) -> Floats:
    """About how many claims make up each amount."""
    return np.exp(_log_rate({**eta, LOCATION: np.log(y)}, ()).value)


class _GammaLimit(Amount):
    def start(self, sketch: Sketch, fixed: Mapping[str, float]) -> dict[str, float]:
        spread = np.log(sketch.mean_size * (sketch.sd / sketch.mean) ** 2)
        return unfixed(
            {LOCATION: float(np.log(sketch.mean / sketch.mean_exposure)), SPREAD: float(spread)}, fixed
        )


def _as_gamma(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    """The shape is exposure / φ."""
    left = eta[SPREAD] - eta[SIZE].log() if SIZE in eta else eta[SPREAD]
    return {LOCATION: eta[LOCATION] + left, SCALE: Jet(0.0), LEFT: left}


GAMMA_LIMIT = _GammaLimit(Restricted(kernels.GAMMA, (LOCATION, SPREAD), _as_gamma))


def power_level(power: float) -> float:
    """The predictor that stands for a power."""
    return float(logit(power - 1))


def _log_rate(eta: Predictors, free: Free) -> Jet:
    """The log of the Poisson mean, e μ^(2−p) / (φ(2−p)) for a mean of μ per unit of exposure."""
    power, log_exposure = variable(POWER, eta, free), np.log(eta.get(SIZE, 1.0))
    cost = power.softplus()  # −log(2 − p)
    per_unit = variable(LOCATION, eta, free) - log_exposure
    return per_unit * (-cost).exp() + (cost - variable(SPREAD, eta, free)) + log_exposure


def _log_zero(eta: Predictors, free: Free) -> Jet:
    log_rate = _log_rate(eta, free)
    value = -np.exp(log_rate.value)
    return log_rate.chain(value, value, value)


def _claims(eta: Predictors) -> _Claims:
    log_rate = _log_rate(eta, ()).value
    return _Claims(log_rate, np.exp(-eta[POWER]), eta[LOCATION] - log_rate + eta[POWER])


def _log_positive(y: Floats, eta: Predictors, free: Free) -> Jet:
    """The log density: its value at a mean of y, less half the deviance over the dispersion."""
    log_y, log_shape = np.log(y), -variable(POWER, eta, free)
    shape = common_shape(y, eta)
    log_claims = _log_rate({**eta, LOCATION: log_y}, [name for name in free if name != LOCATION])
    resolved = (log_claims.value < np.log(_MOST_CLAIMS)) & (eta[POWER] > LEAST_POWER)
    flat = np.broadcast_to(np.where(resolved, log_claims.value, np.nan), shape).reshape(-1)
    shapes = log_shape.value
    shapes = np.reshape(shapes, ()) if np.size(shapes) == 1 else np.broadcast_to(shapes, shape).reshape(-1)
    peak = log_peak(flat, shapes, bool(log_claims.d)).map(lambda term: term.reshape(shape))
    # With r = log(mean / y), the deviance is m (exp((2−p) r) − 1) + m α (exp((1−p) r) − 1).
    ratio = variable(LOCATION, eta, free) - log_y
    rising, falling = ratio * (-(-log_shape).softplus()).exp(), -ratio * (-log_shape.softplus()).exp()
    deviance = log_claims.exp() * (_expm1(rising) + log_shape.exp() * _expm1(falling))
    return compose(peak, {CLAIMS: log_claims, SHAPE: log_shape}) - deviance - log_y


def _expm1(x: Jet) -> Jet:
    value = np.expm1(x.value)
    return x.chain(value, value + 1, value + 1)


def _share_of_mean_above(y: Value, eta: Predictors) -> Floats:
    y, log_rate, shape, log_scale = np.broadcast_arrays(y, *_claims(eta))
    share, rows = np.where(y > 0, 0.0, 1.0), (y > 0) & (y < np.inf)
    log_y = np.log(y[rows]) - log_scale[rows]
    share[rows] = np.exp(log_tail_of_claims(log_rate[rows], shape[rows], log_y, upper=True, by_size=True))
    return share


def _log_tail(y: Floats, eta: Predictors, upper: bool) -> Floats:
    """The tail that lies away from the mean is summed, and the other is what is left."""
    y, log_rate, shape, log_scale = np.broadcast_arrays(y, *_claims(eta))
    log_y = np.log(y) - log_scale
    from_above = (log_y > log_rate + np.log(shape)) | (log_rate < 0)
    summed = np.where(y < 0, -np.inf, np.where(y == np.inf, -np.inf, -np.exp(log_rate)))
    from_above = (from_above & (y > 0)) | (y == np.inf)
    for side in (True, False):
        if (rows := (y > 0) & (y < np.inf) & (from_above == side)).any():
            part = log_tail_of_claims(log_rate[rows], shape[rows], log_y[rows], side)
            summed[rows] = part if side else np.logaddexp(summed[rows], part)
    summed = np.minimum(np.where(np.isnan(y), np.nan, summed), 0.0)
    return np.where(from_above == upper, summed, log1mexp(summed))
