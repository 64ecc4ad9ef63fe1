"""Random severity problems: any shape of loss, size of sample, currency unit and way of scheme."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Problem:
    """Row i lay in [lower, upper], and was recorded because it lay in (floor, ceiling]."""

    description: str
    lower: np.ndarray
    upper: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    weights: np.ndarray
    covariates: dict

    @property
    def design(self):
        return np.column_stack([np.ones(len(self.lower)), *self.covariates.values()])

    def arguments(self, unit=1.0, rows=slice(None)):
        """The formula, the table and the options for `ics.severity`."""
        money = {"loss": self.lower, "upper": self.upper, "floor": self.floor, "ceiling": self.ceiling}
        table = {name: unit * values[rows] for name, values in money.items()}
        table |= {name: values[rows] for name, values in {"count": self.weights, **self.covariates}.items()}
        options = {"upper": "upper", "deductible": "floor", "truncated_above": "ceiling", "weights": "count"}
        return f"loss ~ {' + '.join(self.covariates) or 1}", table, options


def _log_losses(rng, size):
    def shape():
        return np.exp(rng.uniform(-1.2, 2))

    sigma = np.exp(rng.uniform(-1.5, 0.5))
    draws = {
        "lognormal": lambda: 1.3 * sigma * rng.standard_normal(size),
        "gamma": lambda: np.log(rng.gamma(shape(), size=size)),
        "weibull": lambda: sigma * np.log(rng.exponential(size=size)),
        "inverse transformed gamma": lambda: -sigma * np.log(rng.gamma(shape(), size=size)),
        "inverse gaussian": lambda: np.log(rng.wald(1, shape(), size)),
        "pareto": lambda: np.log(rng.pareto(0.5 + shape(), size)),
        "transformed beta": lambda: (
            sigma * np.log(rng.gamma(shape(), size=size) / rng.gamma(shape(), size=size))
        ),
        "single pareto": lambda: sigma * rng.exponential(size=size),
        "two lognormals": lambda: (
            sigma * rng.standard_normal(size) + rng.uniform(1, 3) * (rng.random(size) < 0.25)
        ),
    }
    source = rng.choice(list(draws))
    return source, draws[source]()


def random_problem(seed, smallest=10, largest=10_000):
    rng = np.random.default_rng([2027, seed])
    n = int(smallest * (largest / smallest) ** rng.random() ** 1.5)
    size = 40 * n
    source, logs = _log_losses(rng, size)
    notes, covariates = [source, f"n={n}"], {}
    if n >= 30 and rng.random() < 0.2:
        covariates = {"age": rng.standard_normal(size), "urban": (rng.random(size) < 0.4) * 1.0}
        logs = logs + rng.normal(0, 0.3, 2) @ list(covariates.values())
        notes.append("covariates")
    x = np.exp(logs + rng.uniform(-3, 12))
    if rng.random() < 0.2:
        step = np.quantile(x, 0.2) / 3
        x = np.ceil(x / step) * step
        notes.append("rounded")

    def thresholds(note, chance, low, high, otherwise):
        if rng.random() >= chance:
            return np.full(size, otherwise)
        levels = 0.999 * np.quantile(x, rng.uniform(low, high, rng.choice([1, 1, 4, size])))
        notes.append(note if len(levels) == 1 else f"{note}s by row")
        return rng.choice(levels, size)

    floor = thresholds("deductible", 0.5, 0.02, 0.7, 0.0)
    ceiling = thresholds("ceiling", 0.12, 0.85, 0.99, np.inf)
    limit = thresholds("limit", 0.3, 0.85, 0.99, np.inf)
    lower, upper = np.minimum(x, limit), np.where(x >= limit, np.inf, x)
    if n >= 30 and rng.random() < 0.15:
        edges = np.concatenate(
            [[0], np.unique(np.quantile(x[x > floor], np.linspace(0, 1, 11)[1:-1])), [np.inf]]
        )
        band = np.searchsorted(edges, x)
        lower, upper = edges[band - 1], edges[band]
        notes.append("bands")
    kept = np.flatnonzero((x > floor) & (x <= ceiling) & (limit > floor))[:n]
    weights = rng.integers(1, 4, len(kept)) if rng.random() < 0.15 else np.ones(len(kept))
    return Problem(
        ", ".join(notes),
        np.maximum(lower, floor)[kept],
        np.minimum(upper, ceiling)[kept],
        floor[kept],
        ceiling[kept],
        weights.astype(float),
        {name: values[kept] for name, values in covariates.items()},
    )
