"""Marginal likelihoods by brute force, sharing no code with icselect: dense grids, or a dense covariance."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

_GRIDS = {1: np.linspace(-14, 14, 351), 2: np.linspace(-9, 9, 41), 3: np.linspace(-6, 6, 17)}
_FINE_GRID = np.linspace(-14, 14, 2001)


def _poisson(y, eta):
    return y * eta - np.exp(eta) - special.gammaln(y + 1)


def _negbin(y, eta, log_theta):
    theta = np.exp(min(log_theta, 18.0))
    ways = -special.betaln(theta, y + 1) - np.log(y + theta)
    return ways + y * (eta - np.log(theta)) - (y + theta) * np.logaddexp(0, eta - np.log(theta))


def _zero_inflated_poisson(y, eta, zero):
    count = _poisson(y, eta) + special.log_expit(-zero)
    return np.where(y == 0, np.logaddexp(special.log_expit(zero), count), count)


def _student(y, eta, log_scale, log_excess):
    df, z = 1 + np.exp(min(log_excess, 25.0)), (y - eta) / np.exp(log_scale)
    return -special.betaln(0.5, df / 2) - np.log(df) / 2 - log_scale - (df + 1) / 2 * np.log1p(z * z / df)


def _normal(y, eta, log_scale):
    return -(((y - eta) / np.exp(log_scale)) ** 2) / 2 - log_scale - np.log(2 * np.pi) / 2


def _gamma(y, eta, log_alpha):
    alpha, z = np.exp(log_alpha), np.log(y) - eta
    return alpha * z - np.exp(z) - np.log(y) - special.gammaln(alpha)


def _weibull(y, eta, log_tau):
    z = np.exp(log_tau) * (np.log(y) - eta)
    return log_tau - np.log(y) + z - np.exp(z)


DENSITIES = {
    "poisson": _poisson,
    "negbin": _negbin,
    "zero_inflated_poisson": _zero_inflated_poisson,
    "normal": _normal,
    "student_t": _student,
    "lognormal": lambda y, eta, log_sigma: _normal(np.log(y), eta, log_sigma) - np.log(y),
    "gamma": _gamma,
    "weibull": _weibull,
}
SURVIVALS = {
    "lognormal": lambda y, eta, log_sigma: special.log_ndtr((eta - np.log(y)) / np.exp(log_sigma)),
    "weibull": lambda y, eta, log_tau: -np.exp(np.exp(log_tau) * (np.log(y) - eta)),
}
# The log chances of a success and of a failure.
LINKS = {
    "logit": lambda eta: (special.log_expit(eta), special.log_expit(-eta)),
    "probit": lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta)),
    "cloglog": lambda eta: (
        np.log(-np.expm1(-np.exp(np.clip(eta, -700, 50)))),
        -np.exp(np.minimum(eta, 700)),
    ),
}


@dataclass
class SlowModel:
    """η = Xβ + offset + Σ Z L u[group] over the `effects`, each of which is (groups, Z).

    A point is β, then the family's `shapes`, then the free cells of each L by rows.
    """

    family: str
    y: np.ndarray
    x: np.ndarray
    effects: list[tuple[np.ndarray, np.ndarray]]
    shapes: int = 0
    correlated: bool = True
    offset: np.ndarray | float = 0.0
    weights: np.ndarray | float = 1.0
    trials: np.ndarray | float = 1.0
    deductible: np.ndarray | None = None
    limit: float = np.inf
    _grid: list = field(default_factory=list)

    def split(self, point):
        beta, shapes, cells = np.split(np.asarray(point, float), np.cumsum([self.x.shape[1], self.shapes]))
        factors = []
        for _, z in self.effects:
            size = z.shape[1]
            places = np.tril_indices(size) if self.correlated else np.diag_indices(size)
            factors.append(np.zeros((size, size)))
            factors[-1][places], cells = cells[: len(places[0])], cells[len(places[0]) :]
        return self.x @ beta + self.offset, shapes, factors

    @np.errstate(all="ignore")
    def rows(self, eta, shapes):
        """Each row's log-likelihood, with the rows last."""
        if self.family in LINKS:
            success, failure = LINKS[self.family](eta)
            ways = -np.log1p(self.trials) - special.betaln(self.y + 1, self.trials - self.y + 1)
            return self.weights * (self.y * success + (self.trials - self.y) * failure + ways)
        value = DENSITIES[self.family](self.y, eta, *shapes)
        if self.deductible is not None:
            survival = SURVIVALS[self.family]
            value = np.where(self.y >= self.limit, survival(self.y, eta, *shapes), value)
            value = value - survival(self.deductible, eta, *shapes)
        return self.weights * np.where(np.isnan(value), -np.inf, value)

    def loglik(self, point):
        if self.family == "normal" and np.ndim(self.weights) == 0:
            return self._dense(point)
        return float(self.posterior(point)[0].sum())

    def _dense(self, point):
        eta, (log_scale,), factors = self.split(point)
        covariance = np.exp(2 * log_scale) * np.eye(len(eta))
        for (groups, z), factor in zip(self.effects, factors, strict=True):
            covariance += np.equal.outer(groups, groups) * (z @ factor @ factor.T @ z.T)
        root, gaps = cho_factor(covariance), self.y - eta
        return -gaps @ cho_solve(root, gaps) / 2 - np.log(root[0].diagonal() * np.sqrt(2 * np.pi)).sum()

    def posterior(self, point):
        """Each group's log-likelihood, and its effects at the nodes with their shares, (nodes, groups).

        A group's grid is even, and is laid afresh on its own mean and covariance until those stop moving.
        """
        eta, shapes, (factor,) = self.split(point)
        ((groups, z),), size = self.effects, len(factor)
        count, axis = groups.max() + 1, _FINE_GRID if size == 1 and abs(factor[0, 0]) > 10 else _GRIDS[size]
        nodes = np.stack(np.meshgrid(*[axis] * size), axis=-1).reshape(-1, size)
        members = np.equal.outer(groups, np.arange(count)).astype(float)
        centres, roots = self._grid or (np.zeros((count, size)), np.tile(np.eye(size), (count, 1, 1)))
        for _ in range(30):
            loadings = z @ factor
            shifts = nodes @ np.einsum("nc,nca->an", loadings, roots[groups])
            rows = self.rows(eta + (loadings * centres[groups]).sum(axis=1) + shifts, shapes)
            u = centres + np.einsum("gca,ka->kgc", roots, nodes, optimize=True)
            joint = np.maximum(rows, -1e30) @ members - (u * u).sum(axis=2) / 2
            totals = special.logsumexp(joint, axis=0)
            shares = np.exp(joint - totals)
            means = shares.T @ nodes
            spreads = np.einsum("kg,ka,kb->gab", shares, nodes, nodes, optimize=True)
            spreads += np.eye(size) * (axis[1] - axis[0]) ** 2 / 50 - means[:, :, None] * means[:, None, :]
            cell = (axis[1] - axis[0]) ** size / (2 * np.pi) ** (size / 2) * np.abs(np.linalg.det(roots))
            if np.abs(means).max() < 0.3 and np.abs(spreads - np.eye(size)).max() < 0.3:
                break
            centres, roots = (
                centres + np.einsum("gca,ga->gc", roots, means),
                roots @ np.linalg.cholesky(spreads),
            )
        self._grid = [centres, roots]
        return totals + np.log(cell), u @ factor.T, shares

    def at_infinity(self):
        """Of binary rows, as σ → ∞: the most that Σ log(Φ(high) − Φ(low)) can be, with each group's interval
        above the cut −x′γ of each of its successes and below that of each failure."""
        ((groups, _),), width = self.effects, self.x.shape[1]
        count, sign = groups.max() + 1, np.where(self.y > 0, 1.0, -1.0)
        ends = np.eye(2 * count)[groups + count * (sign < 0)]
        matrix = sign[:, None] * np.hstack([self.x, ends])

        def loss(point):
            low, high = point[width:].reshape(2, count)
            chance = special.ndtr(high) - special.ndtr(low)
            return -np.sum(np.log(np.maximum(chance, 1e-4)) + np.minimum(chance - 1e-4, 0) * 1e4)

        start = np.concatenate([np.zeros(width), np.full(count, -1.0), np.ones(count)])
        inside = {"type": "ineq", "fun": lambda point: matrix @ point, "jac": lambda _: matrix}
        return -minimize(loss, start, constraints=inside, options={"maxiter": 1000, "ftol": 1e-10}).fun

    def maximum(self, start, iterations=200):
        """The highest value that BFGS reaches from `start`, and where."""

        def loss(point):
            try:
                value = self.loglik(point)
            except (np.linalg.LinAlgError, ValueError):
                value = np.nan
            if not abs(value) < 1e20:
                self._grid = []
                return 1e20
            return -value

        found = minimize(
            loss, start, method="BFGS", options={"gtol": 2e-3, "maxiter": iterations, "eps": 1e-6}
        )
        self._grid = []
        return self.loglik(found.x), found.x
