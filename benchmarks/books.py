"""Awkward tables of each outcome at three sizes, for the areas that time what follows a fit."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import icselect as ics
from benchmarks.harness import Case

SMALL, USUAL, LARGE = SIZES = 200, 5_000, 50_000
HUGE = 1_000_000
THRESHOLDS = {"deductible": "deductible", "limit": "limit"}
SEARCHED = [f"x{place}" for place in range(10)]
_BUDGET = 0.1  # seconds: these cases are many


def table(n: int) -> pd.DataFrame:
    """A response of each kind, on a skewed covariate and a factor of up to 50 uneven levels."""
    rng = np.random.default_rng(11)
    value, years = rng.lognormal(0, 0.9, n), rng.uniform(0.05, 1, n)
    region = (min(n // 40, 50) * rng.random(n) ** 1.5).astype(int)
    effect = 0.08 * value + 0.3 * np.sin(region)
    deductible, limit = rng.uniform(100, 1500, n), rng.choice([20_000, 100_000, np.inf], n)
    ground_up = stats.fisk(1.4, scale=1500 * np.exp(effect))
    columns = {
        "loss": np.minimum(ground_up.isf(ground_up.sf(deductible) * rng.random(n)), limit),
        "rounded": 250 * np.ceil(rng.uniform(1, 12, n) * rng.beta(2, 2, n)),
        "claims": rng.poisson(rng.gamma(1.2, years * np.exp(effect - 0.7))),
        "children": rng.binomial(6, 0.3, n),
        "lapsed": rng.random(n) < expit(2 * effect - 2),
        "wage": 30 + 10 * effect + 3 * rng.standard_t(4, n),
        "visits": rng.poisson(np.exp(0.3 * (terms := rng.normal(size=(len(SEARCHED), n)))[1])),
    }
    given = {"deductible": deductible, "limit": limit, "value": value, "years": years}
    return pd.DataFrame(columns | given | dict(zip(SEARCHED, terms, strict=True)), dtype=float).assign(
        region=pd.Categorical.from_codes(region, [f"r{code:02}" for code in range(region.max() + 1)])
    )


# Each book's entry point, formula and options.
BOOKS: dict[str, tuple[Callable[..., Any], str, dict[str, Any]]] = {
    "claims with their own deductibles": (ics.severity, "loss", THRESHOLDS),
    "tied claims with boundary fits": (ics.severity, "rounded", {}),
    "severity regression": (
        ics.severity,
        "loss ~ value + region",
        {**THRESHOLDS, "families": ["gamma", "lognormal", "loglogistic"]},
    ),
    "count regression": (
        ics.counts,
        "claims ~ value + region",
        {"exposure": "years", "families": ["poisson", "negbin", "poisson_inverse_gaussian"]},
    ),
    "counts with boundary fits": (ics.counts, "children", {}),
    "binary regression": (ics.binary, "lapsed ~ value + region", {}),
    "continuous regression": (ics.continuous, "wage ~ value + region", {}),
    "a search of 1,024 models": (
        ics.counts,
        f"visits ~ {' + '.join(SEARCHED)}",
        {"families": ["poisson"], "search": "all"},
    ),
}
CLAIMS, TIED, SEVERITY, COUNTS, NARROW, BINARY, CONTINUOUS, SEARCH = BOOKS


@dataclass
class Book:
    name: str
    n: int
    changes: dict[str, Any] = field(default_factory=dict)  # to its options, or its `formula`

    @cached_property
    def data(self) -> pd.DataFrame:
        """The columns that it uses, the response first."""
        _, formula, options = BOOKS[self.name]
        rows = table(self.n)
        return rows[[word for word in (*formula.split(), *map(str, options.values())) if word in rows]]

    @cached_property
    def y(self) -> np.ndarray:
        return self.data.iloc[:, 0].to_numpy()

    @cached_property
    def fitted(self) -> Any:
        return self.fit()

    @cached_property
    def model(self) -> str:
        """The last candidate, which is the most elaborate. The best one would change with the size."""
        return self.fitted.candidates.names[-1]

    def fit(self) -> Any:
        function, formula, options = BOOKS[self.name]
        options = options | self.changes
        return function(options.pop("formula", formula), self.data, **options)

    def case(
        self,
        feature: str,
        call: Callable[[ics.Comparison], Any],
        floor: tuple[Callable[[], Any], str],
        **more: Any,
    ) -> Case:
        """`call` gets a result on which nothing has been worked out since the fit."""
        fresh = []

        def reset() -> None:
            fresh[:] = [copy.deepcopy(self.fitted)]

        name, tenth = (f"{feature}: {self.name}, {n:,} rows" for n in (self.n, self.n // 10))
        settings = {"budget": _BUDGET, "reset": reset, "tenth": tenth, "data_bytes": 8 * self.data.size}
        settings["memory"] = self.n >= LARGE  # on fewer rows it shows only the fixed size of a batch
        return Case(name, lambda: call(fresh[0]), *floor, **settings | more)

    def log_densities(self, count: int, rows: int | None = None) -> tuple[Callable[[], Any], str]:
        """The floor for `count` fits or passes: each must at least evaluate a density on every row."""
        values = np.resize(1 + np.abs(self.y), rows or self.n)
        once = partial(stats.gamma.logpdf, values, 2.0)
        return lambda: [once().sum() for _ in range(count)], f"{count:,} × a SciPy log density"


def books(*names: str, sizes: tuple[int, ...] = SIZES) -> Iterator[Book]:
    return (Book(name, n) for name in names for n in sizes)


def every_book() -> Iterator[Book]:
    """All but the search. Small ones show the cost of a call, for which two are enough."""
    yield from books(CLAIMS, COUNTS)
    yield from books(TIED, SEVERITY, NARROW, BINARY, CONTINUOUS, sizes=(USUAL, LARGE))
