"""The probability of an interval, and quantiles inside one, from whichever tail keeps its digits."""

import numpy as np

from icselect.arrays import Floats
from icselect.families.jet import Jet, Value, log1mexp, where
from icselect.families.kernel import Free, Kernel, Predictors


def log_between(kernel: Kernel, low: Floats, high: Floats, eta: Predictors, free: Free = ()) -> Jet:
    """log P(low < Y ≤ high), for finite ends."""
    above = kernel.log_sf(low, eta, free)
    result = _log_difference(above, kernel.log_sf(high, eta, free))
    if np.all(above.value < -0.01):
        return result
    below = kernel.log_cdf(high, eta, free)
    return where(above.value <= below.value, result, _log_difference(below, kernel.log_cdf(low, eta, free)))


def _log_difference(larger: Jet, smaller: Jet) -> Jet:
    result = larger + (smaller - larger).log1mexp()
    nothing = smaller.value == -np.inf
    return where(nothing, larger, result) if np.any(nothing) else result


def log_tail(kernel: Kernel, y: Value, eta: Predictors, upper: bool) -> Floats:
    """The value of either tail at any `y`, infinities included."""
    finite = np.isfinite(y)
    if finite.any():
        function = kernel.log_sf if upper else kernel.log_cdf
        inside = function(np.where(finite, y, np.max(y, where=finite, initial=-np.inf)), eta).value
    else:
        inside = np.nan
    # The whole mass counts as infinite, so that the side with a finite end is always the one chosen.
    return np.where(
        finite | np.isnan(y), np.where(finite, inside, np.nan), np.where((y > 0) == upper, -np.inf, np.inf)
    )


class Window:
    """A kernel conditioned on (low, high]. Either end may be infinite, row by row."""

    def __init__(self, kernel: Kernel, eta: Predictors, low: Value, high: Value) -> None:
        self.kernel, self.eta, self.low, self.high = kernel, eta, low, high
        self._sf = log_tail(kernel, low, eta, True), log_tail(kernel, high, eta, True)
        self._cdf = log_tail(kernel, low, eta, False), log_tail(kernel, high, eta, False)
        self.log_mass = _mass(self._sf, self._cdf)

    def log_share(self, y: Value, upper: bool) -> Floats:
        """log P(Y > y) if `upper`, else log P(Y ≤ y), given the window."""
        y = np.clip(y, self.low, self.high)
        if np.isinf(self.high if upper else self.low).all():  # one tail is enough
            tail = log_tail(self.kernel, y, self.eta, upper)
            return np.minimum(np.where(tail == np.inf, 0.0, tail) - self.log_mass, 0.0)
        sf, cdf = (log_tail(self.kernel, y, self.eta, side) for side in (True, False))
        if upper:
            part = _mass((sf, self._sf[1]), (cdf, self._cdf[1]))
        else:
            part = _mass((self._sf[0], sf), (self._cdf[0], cdf))
        return np.minimum(part - self.log_mass, 0.0)

    def inverse(self, log_p: Value, upper: bool) -> Floats:
        """The point at which `log_share` is `log_p`."""
        above, below = (log_p, log1mexp(log_p)) if upper else (log1mexp(log_p), log_p)
        sf = np.logaddexp(self._sf[1], above + self.log_mass)
        cdf = np.logaddexp(self._cdf[0], below + self.log_mass)
        if self.kernel.discrete:  # rounding must not carry a level that is exactly on a step past it
            sf, cdf = sf * (1 - 1e-12), cdf * (1 + 1e-12)
        high = np.asarray(sf <= cdf)
        y = np.zeros(np.shape(sf))
        for side, target, chosen in ((True, sf, high), (False, cdf, ~high)):
            if chosen.any():
                y = np.where(
                    chosen, self.kernel.inverse_tail(np.where(chosen, target, -1.0), self.eta, side), y
                )
        # Where the window cuts mass off, its end is the end of the support, whatever the rounding.
        y = np.where((below == -np.inf) & (self._cdf[0] > -np.inf), -np.inf, y)
        y = np.where((above == -np.inf) & (self._sf[1] > -np.inf), np.inf, y)
        return np.clip(y, self.low + self.kernel.discrete, self.high)


def _mass(sf: tuple[Floats, Floats], cdf: tuple[Floats, Floats]) -> Floats:
    """log P(low < Y ≤ high), from both tails at both ends."""
    use_sf = sf[0] <= cdf[1]
    larger, smaller = np.where(use_sf, sf[0], cdf[1]), np.where(use_sf, sf[1], cdf[0])
    mass = np.where(smaller == -np.inf, larger, larger + log1mexp(np.minimum(smaller - larger, 0.0)))
    return np.where(mass == np.inf, 0.0, mass)
