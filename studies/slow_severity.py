"""A slow, plain maximiser of severity likelihoods, which shares no code with icselect.

The formulas are those of Loss Models, written once for both NumPy and mpmath. The search uses NumPy. Near a
limit that loses digits and overshoots, so any value that matters is computed again with 60 digits.
"""

import signal
from dataclasses import dataclass
from types import SimpleNamespace

import mpmath
import numpy as np
from scipy import optimize, special

FAST = SimpleNamespace(
    log=np.log,
    exp=np.exp,
    softplus=lambda z: np.logaddexp(0, z),
    lgamma=special.gammaln,
    lower_gamma=special.gammainc,
    upper_gamma=special.gammaincc,
    beta=special.betainc,
    normal=special.ndtr,
)
EXACT = SimpleNamespace(
    log=mpmath.log,
    exp=mpmath.exp,
    softplus=lambda z: mpmath.log1p(mpmath.exp(z)),
    lgamma=mpmath.loggamma,
    lower_gamma=lambda k, x: mpmath.gammainc(k, 0, x, regularized=True),
    upper_gamma=lambda k, x: mpmath.gammainc(k, x, regularized=True),
    beta=lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
    normal=mpmath.ncdf,
)
HALF_LOG_2PI = 0.9189385332046727


@dataclass(frozen=True)
class Law:
    """Functions of t = log(x / θ): the log density of t, and the two tails."""

    log_density: object
    cdf: object
    sf: object


def transformed_beta(m, alpha, gamma, tau):
    constant = m.log(gamma) + m.lgamma(alpha + tau) - m.lgamma(alpha) - m.lgamma(tau)
    return Law(
        lambda t: constant - tau * m.softplus(-gamma * t) - alpha * m.softplus(gamma * t),
        lambda t: m.beta(tau, alpha, m.exp(-m.softplus(-gamma * t))),
        lambda t: m.beta(alpha, tau, m.exp(-m.softplus(gamma * t))),
    )


def transformed_gamma(m, alpha, tau, shift=0):
    """A negative `tau` gives the inverse transformed gamma."""
    tails = (
        lambda t: m.lower_gamma(alpha, m.exp(tau * t + shift)),
        lambda t: m.upper_gamma(alpha, m.exp(tau * t + shift)),
    )
    return Law(
        lambda t: m.log(abs(tau)) + alpha * (tau * t + shift) - m.exp(tau * t + shift) - m.lgamma(alpha),
        *(tails if tau > 0 else tails[::-1]),
    )


def lognormal(m, sigma):
    return Law(
        lambda t: -((t / sigma) ** 2) / 2 - m.log(sigma) - HALF_LOG_2PI,
        lambda t: m.normal(t / sigma),
        lambda t: m.normal(-t / sigma),
    )


def inverse_gaussian(m, phi):
    def root(t, sign):
        return phi**0.5 * (m.exp(t / 2) + sign * m.exp(-t / 2))

    return Law(
        lambda t: m.log(phi) / 2 - t / 2 - HALF_LOG_2PI - root(t, -1) ** 2 / 2,
        lambda t: m.normal(root(t, -1)) + m.exp(2 * phi) * m.normal(-root(t, 1)),
        lambda t: m.normal(-root(t, -1)) - m.exp(2 * phi) * m.normal(-root(t, 1)),
    )


def generalized_gamma(m, sigma, exp_q):
    q = m.log(exp_q)
    q = q if abs(q) > 1e-3 else 1e-3  # nearer the lognormal, this form is all rounding error
    return transformed_gamma(m, q**-2, q / sigma, -m.log(q * q))


# Each takes its positive shape parameters.
LAWS = {
    "exponential": lambda m: transformed_gamma(m, 1, 1),
    "gamma": lambda m, alpha: transformed_gamma(m, alpha, 1),
    "weibull": lambda m, tau: transformed_gamma(m, 1, tau),
    "lognormal": lognormal,
    "inverse_gaussian": inverse_gaussian,
    "inverse_exponential": lambda m: transformed_gamma(m, 1, -1),
    "inverse_gamma": lambda m, alpha: transformed_gamma(m, alpha, -1),
    "inverse_weibull": lambda m, tau: transformed_gamma(m, 1, -tau),
    "pareto": lambda m, alpha: transformed_beta(m, alpha, 1, 1),
    "inverse_pareto": lambda m, tau: transformed_beta(m, 1, 1, tau),
    "loglogistic": lambda m, gamma: transformed_beta(m, 1, gamma, 1),
    "paralogistic": lambda m, alpha: transformed_beta(m, alpha, alpha, 1),
    "inverse_paralogistic": lambda m, tau: transformed_beta(m, 1, tau, tau),
    "burr": lambda m, alpha, gamma: transformed_beta(m, alpha, gamma, 1),
    "inverse_burr": lambda m, tau, gamma: transformed_beta(m, 1, gamma, tau),
    "generalized_pareto": lambda m, alpha, tau: transformed_beta(m, alpha, 1, tau),
    "generalized_gamma": generalized_gamma,
    "transformed_beta": transformed_beta,
}


def shape_count(family):
    return LAWS[family].__code__.co_argcount - 1


class SlowLikelihood:
    """Row i lay in [lower, upper], given (floor, ceiling]. A point is the coefficients, then log shapes."""

    def __init__(self, family, lower, upper, floor, ceiling, weights, design):
        self.family, self.width = family, design.shape[1]
        exact = lower == upper
        with np.errstate(divide="ignore"):
            lower, upper, floor, ceiling = np.log([lower, upper, floor, ceiling])
        self.typical = np.where(np.isfinite(lower), lower, upper)
        self.exact = _distinct(np.column_stack([lower, design])[exact], weights[exact])
        windowed = np.isfinite(floor) | np.isfinite(ceiling)
        bands = np.column_stack([lower, upper, design])[~exact]
        windows = np.column_stack([floor, ceiling, design])[windowed]
        self.intervals = _distinct(
            np.vstack([bands, windows]), np.append(weights[~exact], -weights[windowed])
        )

    def __call__(self, point):
        coefficients = point[: self.width]
        law = LAWS[self.family](FAST, *np.exp(point[self.width :]))
        rows, weights = self.exact
        total = weights @ (law.log_density(rows[:, 0] - rows[:, 1:] @ coefficients) - rows[:, 0])
        rows, weights = self.intervals
        if len(rows):
            low, high = rows[:, :2].T - rows[:, 2:] @ coefficients
            above, below = law.sf(low), law.cdf(high)
            above, below = np.where(low == -np.inf, 1, above), np.where(high == np.inf, 1, below)
            mass = np.where(
                above < below,
                above - np.where(high == np.inf, 0, law.sf(high)),
                below - np.where(low == -np.inf, 0, law.cdf(low)),
            )
            total += weights @ np.log(np.where(mass > 1e-280, mass, np.nan))
        return total if np.isfinite(total) else -np.inf

    def exactly(self, point):
        """The value to 60 digits, or NaN where mpmath's series give up or crawl, as at huge shapes."""
        signal.signal(signal.SIGALRM, _give_up)
        signal.alarm(5 + len(self.intervals[0]) // 100)
        try:
            return self._with_sixty_digits(point)
        except (mpmath.libmp.NoConvergence, ValueError, TimeoutError):
            return np.nan
        finally:
            signal.alarm(0)

    def _with_sixty_digits(self, point):
        with mpmath.workdps(60):
            coefficients = [mpmath.mpf(value) for value in point[: self.width]]
            law = LAWS[self.family](EXACT, *(mpmath.exp(value) for value in point[self.width :]))
            total = mpmath.mpf(0)
            for (t, *x), weight in zip(*self.exact, strict=True):
                total += weight * (law.log_density(t - mpmath.fdot(x, coefficients)) - t)
            for (low, high, *x), weight in zip(*self.intervals, strict=True):
                location = mpmath.fdot(x, coefficients)
                total += weight * mpmath.log(_exact_mass(law, low - location, high - location))
            return float(total.real)

    def maximise(self, rng, starts):
        """The end points of Nelder–Mead from random starts, the best first, with their values."""
        ends = []
        for _ in range(starts):
            point = rng.normal(0, 1.2, self.width + shape_count(self.family))
            point[1 : self.width] *= 0.2
            point[0] = np.quantile(self.typical, rng.random()) + 0.3 * point[0]
            for _ in range(2):  # a fresh simplex escapes a collapsed one
                simplex = np.vstack([point, point + 0.5 * np.eye(len(point))])
                options = {
                    "initial_simplex": simplex,
                    "xatol": 1e-4,
                    "fatol": 1e-5,
                    "maxfev": 250 * len(point),
                }
                with np.errstate(all="ignore"):
                    found = optimize.minimize(self._loss, point, method="Nelder-Mead", options=options)
                point = found.x
            ends.append((-found.fun, point))
        return sorted(ends, key=lambda end: -end[0])

    def _loss(self, point):
        # Beyond these shapes the plain formulas return only rounding error.
        return min(-self(point), 1e300) if np.all(np.abs(point[self.width :]) < 14) else 1e300


def _give_up(*_):
    raise TimeoutError


def _distinct(rows, weights):
    distinct, which = np.unique(rows, axis=0, return_inverse=True)
    return distinct, np.bincount(which.ravel(), weights, len(distinct))


def _exact_mass(law, low, high):
    def tails(t):
        """The tail on the side of t. mpmath can take minutes over the other, so that is subtracted."""
        if mpmath.isinf(t):
            return (1, 0) if t > 0 else (0, 1)
        tail = law.sf(t) if t > 0 else law.cdf(t)
        other = 1 - tail if tail < 1 - mpmath.mpf(10) ** -40 else law.cdf(t) if t > 0 else law.sf(t)
        return (other, tail) if t > 0 else (tail, other)

    (cdf_low, sf_low), (cdf_high, sf_high) = tails(low), tails(high)
    return sf_low - sf_high if sf_low < cdf_high else cdf_high - cdf_low
