"""The probability of an interval, and quantiles inside one, from whichever tail keeps its digits."""

import numpy as np

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Kernel, Predictors
from icselect.families.numerics.inversion import solve_tail
from icselect.families.numerics.jet import Value, log1mexp

_REMOTE = -60.0  # the log mass of a window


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

    @property
    def log_odds_outside(self) -> tuple[Floats, Floats]:
        """The logs of the mass below the window and of that above it, over the mass inside."""
        return self._cdf[0] - self.log_mass, self._sf[1] - self.log_mass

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
        if self.kernel.discrete or not np.any(self.log_mass < _REMOTE):
            return self._by_kernel(above, below)
        # The kernel would start its search among its own mass, which may be out of all reach of the window.
        middle = np.where(
            np.isfinite(self.low), np.minimum(self.low + 1, (self.low + self.high) / 2), self.high - 1
        )
        y = solve_tail(
            lambda y: self.log_share(y, upper),
            lambda y: self.kernel.log_density(y, self.eta).value - self.log_mass,
            log_p,
            np.broadcast_arrays(np.where(np.isfinite(middle), middle, 0.0), self.log_mass)[0],
            upper,
        )
        y = np.clip(y, self.low, self.high)
        ends = np.minimum(above, below) == -np.inf
        return np.where(ends, self._by_kernel(above, below), y) if ends.any() else y

    def _by_kernel(self, above: Value, below: Value) -> Floats:
        """The point with these log shares of the window above it and below it."""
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
