"""A normal body that joins an exponential tail at zero: on the log scale, the lognormal–Pareto splice."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Free, Predictors
from icselect.families.numerics.gamma_functions import HALF_LOG_2PI
from icselect.families.numerics.jet import Jet, Value, logaddexp, variable, where
from icselect.families.standard.base import RIGHT, Standard, z_jet
from icselect.families.standard.normal import log_normal_cdf


class _SplicedMasses:
    """The masses Φ(a) below the splice and φ(a)/a above it, in logs and before they are normalised."""

    def __init__(self, eta: Predictors, free: Free) -> None:
        right = variable(RIGHT, eta, free)
        self.rate = (-right).exp()
        self.body, self.tail = log_normal_cdf(self.rate), _log_normal_density(self.rate) + right
        self.total = logaddexp(self.body, self.tail)
        self.tail_share = -(self.body - self.tail).softplus()


def _log_normal_density(x: Jet) -> Jet:
    return x.chain(-0.5 * x.value**2 - HALF_LOG_2PI, -x.value, -1.0)


@dataclass(frozen=True)
class NormalThenExponential(Standard):
    """Density proportional to φ(z + a) below zero and φ(a) exp(−az) above, with a = exp(−right).

    The density and its slope are continuous at the splice, which settles the weight of each part.
    """

    @property
    def shapes(self) -> tuple[str, ...]:
        return (RIGHT,)

    def log_density(self, z: Floats, eta: Predictors, free: Free) -> Jet:
        parts, point = _SplicedMasses(eta, free), z_jet(z, free)
        return _log_normal_density(point * (z < 0) + parts.rate) - point * (z >= 0) * parts.rate - parts.total

    def log_tail(self, z: Floats, eta: Predictors, free: Free, upper: bool) -> Jet:
        parts, point = _SplicedMasses(eta, free), z_jet(z, free)
        score = point + parts.rate
        log_cdf = log_normal_cdf(score) - parts.total
        # Between the median and the splice: the normal's own tail, and what the exponential adds to it.
        added = parts.tail + (log_normal_cdf(-parts.rate) - parts.tail).log1mexp()
        body_sf = logaddexp(log_normal_cdf(-score), added) - parts.total
        log_sf = where(z < 0, body_sf, parts.tail_share - point * parts.rate)
        low = (z < 0) & (log_cdf.value < -np.log(2))
        return where(low, log_cdf.log1mexp(), log_sf) if upper else where(low, log_cdf, log_sf.log1mexp())

    def log_tail_value(self, z: Floats, eta: Predictors, upper: bool) -> Floats:
        return self.log_tail(z, eta, (), upper).value

    def log_mgf(self, order: Value, eta: Predictors) -> Value:
        parts = _SplicedMasses(eta, ())
        a = parts.rate.value
        body = order * (order / 2 - a) + special.log_ndtr(a - order)
        tail = parts.tail.value - np.log1p(-order / a)
        return np.where(order < a, np.logaddexp(body, tail) - parts.total.value, np.inf)

    def mean_and_variance(self, eta: Predictors) -> tuple[Value, Value]:
        parts = _SplicedMasses(eta, ())
        a, tail = parts.rate.value, np.exp(parts.tail_share.value)
        mean = tail / a - a
        return mean, (1 - tail) + a * a + 2 * tail / (a * a) - mean * mean
