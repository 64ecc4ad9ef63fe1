"""Loss densities in mpmath, up to a constant, and figures from them by quadrature."""

import mpmath as mp


def _beta(alpha, gamma, tau, theta):
    return lambda x: (gamma * tau - 1) * mp.log(x / theta) - (alpha + tau) * mp.log1p((x / theta) ** gamma)


def _gamma(alpha, tau, theta):
    """The transformed gamma, and its inverse for a negative tau."""
    return lambda x: (alpha * tau - 1) * mp.log(x / theta) - (x / theta) ** tau


def _prentice(mu, sigma, q):
    def log_density(x):
        u = q * (mp.log(x) - mu) / sigma
        return (u - mp.expm1(u)) / q**2 - mp.log(x)

    return log_density


def _mixture(component, *names):
    def of(**parameters):
        def density(x, j):
            return parameters[f"weight_{j}"] * component(x, *(parameters[f"{name}_{j}"] for name in names))

        return lambda x: mp.log(density(x, 1) + density(x, 2)) if x < 1e30 else -mp.inf

    return of


def _splice(alpha, sigma, theta):
    def log_density(x):
        y = mp.log(x / theta)
        return -(alpha + 1) * y - (y * y / (2 * sigma**2) if y < 0 else 0)

    return log_density


LOG_DENSITIES = {
    "exponential": lambda theta: _gamma(1, 1, theta),
    "gamma": lambda alpha, theta: _gamma(alpha, 1, theta),
    "weibull": lambda tau, theta: _gamma(1, tau, theta),
    "lognormal": lambda mu, sigma: lambda x: -((mp.log(x) - mu) ** 2) / (2 * sigma**2) - mp.log(x),
    "inverse_gaussian": lambda mu, theta: (
        lambda x: -1.5 * mp.log(x) - theta * (x - mu) ** 2 / (2 * x * mu**2)
    ),
    "inverse_exponential": lambda theta: _gamma(1, -1, theta),
    "inverse_gamma": lambda alpha, theta: _gamma(alpha, -1, theta),
    "inverse_weibull": lambda tau, theta: _gamma(1, -tau, theta),
    "pareto": lambda alpha, theta: _beta(alpha, 1, 1, theta),
    "inverse_pareto": lambda tau, theta: _beta(1, 1, tau, theta),
    "loglogistic": lambda gamma, theta: _beta(1, gamma, 1, theta),
    "paralogistic": lambda alpha, theta: _beta(alpha, alpha, 1, theta),
    "inverse_paralogistic": lambda tau, theta: _beta(1, tau, tau, theta),
    "burr": lambda alpha, gamma, theta: _beta(alpha, gamma, 1, theta),
    "inverse_burr": lambda tau, gamma, theta: _beta(1, gamma, tau, theta),
    "generalized_pareto": lambda alpha, tau, theta: _beta(alpha, 1, tau, theta),
    "generalized_gamma": _prentice,
    "transformed_beta": _beta,
    "gpd": lambda xi, sigma, threshold=0: lambda x: -(1 + 1 / xi) * mp.log1p(xi * (x - threshold) / sigma),
    "mixed_exponential_2": _mixture(lambda x, theta: mp.exp(-x / theta) / theta, "theta"),
    "mixed_lognormal_2": _mixture(lambda x, mu, sigma: mp.npdf(mp.log(x), mu, sigma) / x, "mu", "sigma"),
    "lognormal_pareto": _splice,
    # Limits.
    "single_pareto": lambda alpha, theta=0: lambda x: -(alpha + 1) * mp.log(x) if x >= theta else -mp.inf,
    "power_function": lambda tau, theta=mp.inf: lambda x: (tau - 1) * mp.log(x) if x <= theta else -mp.inf,
    "double_pareto": lambda theta, alpha=0, tau=0: (
        lambda x: ((tau if x < theta else -alpha) - 1) * mp.log(x / theta)
    ),
    "gamma with alpha = 0 above the deductible": lambda theta: _gamma(0, 1, theta),
    "gamma with shape -1/2 above the deductible": lambda theta: _gamma(-0.5, 1, theta),
    "inverse_gamma with alpha = 1/2": lambda theta: _gamma(0.5, -1, theta),
    "log_uniform": lambda theta: lambda x: -mp.log(x) if x >= theta else -mp.inf,
    "inverse_gamma with alpha = 0 below the truncation point": lambda theta: _gamma(0, -1, theta),
    "pareto with alpha = 0 below the truncation point": lambda theta: _beta(0, 1, 1, theta),
    "inverse_burr with tau = 0 above the deductible": lambda gamma, theta: _beta(1, gamma, 0, theta),
}


class Exact:
    """A density conditioned on (low, high]. `marks` are its kinks, and places near which its mass lies."""

    def __init__(self, log_density, low=0, high=mp.inf, marks=()):
        self.log_density, self.low, self.high = log_density, low, high
        self.marks = [mp.log(mark) for mark in marks]
        self.shift = max(log_density(mp.mpf(mark)) + mp.log(mark) for mark in marks if low <= mark <= high)
        self.mass = 1
        self.mass = self.expect(lambda x: 1)

    def expect(self, function, start=0, stop=mp.inf):
        """The integral of function × density between two points, taken over log x."""
        low, high = mp.log(max(start, self.low)), mp.log(min(stop, self.high))
        if low >= high:
            return mp.mpf(0)
        low, high = max(low, -3000), min(high, 3000)
        around = [mark + step for mark in self.marks[:1] for step in (-300, -30, -4, 4, 30, 300)]
        points = sorted({low, high, *(y for y in (*self.marks, *around) if low < y < high)})

        def integrand(y):
            x = mp.exp(y)
            log = self.log_density(x) + y - self.shift
            return function(x) * mp.exp(log) if log > -1e4 else 0

        return mp.quad(integrand, points, maxdegree=5) / self.mass

    def sf(self, x):
        return self.expect(lambda _: 1, x)

    def layer(self, width, attachment):
        paid = self.expect(lambda x: x - attachment, attachment, attachment + width)
        return paid if width == mp.inf else paid + width * self.sf(attachment + width)
