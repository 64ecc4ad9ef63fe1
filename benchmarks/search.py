"""Term search and segments, beside loops over statsmodels on ready-made arrays."""

import warnings
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.linalg import toeplitz
from scipy.stats import poisson as poisson_law

import icselect as ics
from benchmarks.harness import Case


def policies(rows: int, terms: int, real: int) -> tuple[pd.DataFrame, str]:
    """Poisson counts on correlated covariates, of which `real` matter, from strongly to barely."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, terms)) + 0.5 * rng.normal(size=(rows, 1))
    slopes = np.zeros(terms)
    slopes[rng.permutation(terms)[:real]] = np.geomspace(0.3, 0.03, real) * (-1) ** np.arange(real)
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(terms)])
    formula = f"y ~ {' + '.join(data.columns)}"
    return data.assign(y=rng.poisson(np.exp(0.3 + x @ slopes))), formula


def poisson(y: np.ndarray, x: np.ndarray, columns: tuple[int, ...]) -> float:
    """By the discrete model, which is faster than the GLM."""
    return sm.Poisson(y, x[:, [0, *(1 + j for j in columns)]]).fit(disp=0).llf


def arrays(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return data["y"].to_numpy(), sm.add_constant(data.filter(like="x").to_numpy())


def every_subset(name: str, terms: int, goal: float | None) -> Case:
    data, formula = policies(2000, terms, real=terms // 2)

    def peer() -> list[float]:
        y, x = arrays(data)
        return [poisson(y, x, own) for size in range(terms + 1) for own in combinations(range(terms), size)]

    return Case(
        name,
        lambda: ics.counts(formula, data, families=["poisson"], search="all").table,
        peer,
        "a statsmodels loop",
        goal,
        logliks=lambda ours, peer: (np.sort(ours["loglik"]), np.sort(peer)),
    )


def averaged_predictions() -> Case:
    """With one real term, hundreds of models are within 10 of the leader."""
    data, formula = policies(2000, 10, real=1)

    def peer() -> np.ndarray:
        y, x = arrays(data)
        subsets = [(0, *(1 + j for j in own)) for size in range(11) for own in combinations(range(10), size)]
        fits = [sm.Poisson(y, x[:, own]).fit(disp=0) for own in subsets]
        behind = np.array([fit.aic for fit in fits]) - min(fit.aic for fit in fits)
        near = np.flatnonzero(behind <= 10)
        return np.average([fits[at].predict() for at in near], axis=0, weights=np.exp(-behind[near] / 2))

    return Case(
        "T3 All 1,024 subsets with nine idle terms, and the averaged predictions",
        lambda: ics.counts(formula, data, families=["poisson"], search="all").predict(),
        peer,
        "a statsmodels loop",
        goal=10,
        logliks=lambda ours, peer: [poisson_law.logpmf(data["y"], means).sum() for means in (ours, peer)],
    )


def correlated(terms: int, binary: bool) -> pd.DataFrame:
    """2,000 rows of an autoregression over the columns. A quarter of them matter, from strongly to barely."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, terms)) @ np.linalg.cholesky(toeplitz(0.5 ** np.arange(terms))).T
    slopes = np.zeros(terms)
    slopes[rng.permutation(terms)[: terms // 4]] = np.linspace(0.4, 0.08, terms // 4)
    signal = x @ (slopes * rng.choice([-1, 1], terms))
    y = signal + rng.logistic(size=2000) > 0 if binary else signal + 2 * rng.normal(size=2000)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(terms)]).assign(y=y.astype(float))


def exact_best(name: str, terms: int, binary: bool, peer_name: str, fits: int, goal: float | None) -> Case:
    """The R packages do not run here. Each stands as the statsmodels fits that take as long as it did."""
    data, (y, x) = correlated(terms, binary), arrays(correlated(terms, binary=True))
    entry = ics.binary if binary else ics.continuous
    return Case(
        name,
        lambda: entry("y ~ .", data, search="best").table,
        lambda: [sm.Logit(y, x).fit(disp=0).llf for _ in range(fits)],
        f"{fits:,} statsmodels fits of the full logit, {peer_name}",
        goal,
        data_bytes=int(data.memory_usage(index=False).sum()),
    )


def stepwise(rows: int, terms: int) -> Case:
    data, formula = policies(rows, terms, real=8)

    def peer() -> float:
        """From the intercept alone, which is the cheaper of our two starts. Returns ℓ − k."""
        y, x = arrays(data)
        seen: dict[frozenset[int], float] = {}
        here: frozenset[int] = frozenset()
        while True:
            near = [here, *(here ^ {term} for term in range(terms))]
            seen |= {own: poisson(y, x, tuple(own)) - len(own) - 1 for own in near if own not in seen}
            if (best := max(near, key=seen.__getitem__)) == here:
                return seen[here]
            here = best

    return Case(
        f"Stepwise over {terms} terms, Poisson, n = {rows:,}",
        lambda: ics.counts(formula, data, families=["poisson"], search="stepwise").table,
        peer,
        "a statsmodels loop",
        logliks=lambda ours, peer: (-ours["aic"].min() / 2, peer),
        data_bytes=int(data.memory_usage(index=False).sum()),
    )


def default_families(method: str, rows: int, terms: int) -> Case:
    """The peer is a yardstick: it fits one family where the search has ten."""
    data, formula = policies(rows, terms, real=terms - 2)
    rng = np.random.default_rng(1)
    data["y"] = rng.poisson((data["y"] + 0.2) * rng.gamma(2, 1 / 8, rows))

    def peer() -> list[float]:
        y, x = arrays(data)
        designs = [x, *(np.delete(x, 1 + term, axis=1) for term in range(terms))]
        return [sm.NegativeBinomial(y, design).fit(disp=0).llf for design in designs]

    return Case(
        f'search="{method}" at the default count families, {terms} terms, n = {rows:,}',
        lambda: ics.counts(formula, data, search=method).table,
        peer,
        "statsmodels' negative binomial, whole and without each term",
    )


def segments(count: int, rows: int) -> Case:
    data, formula = policies(count * rows, terms=2, real=2)
    rng = np.random.default_rng(1)
    data["y"] = rng.poisson(data["y"] * rng.gamma(3, 1 / 3, len(data)) + 0.2)
    data["segment"] = rng.permutation(len(data)) % count

    def peer() -> list[float]:
        chosen = []
        with warnings.catch_warnings(action="ignore"):
            for _, part in data.groupby("segment"):
                y, x = arrays(part)
                fits = [model(y, x).fit(disp=0) for model in (sm.Poisson, sm.NegativeBinomial)]
                chosen.append(np.nanmax([fit.llf - len(fit.params) for fit in fits]))
        return chosen

    return Case(
        f"G1 Poisson against negative binomial in {count:,} segments of {rows} rows",
        lambda: ics.counts(formula, data, families=["poisson", "negbin"], by="segment").table,
        peer,
        "a statsmodels loop",
        goal=10,
        logliks=lambda ours, peer: (ours["loglik"] - ours["k"], peer),
    )


def cases() -> Iterator[Case]:
    yield every_subset("T1 All 1,024 subsets of 10 terms, Poisson, n = 2,000", 10, goal=20)
    yield every_subset("All 32,768 subsets of 15 terms, Poisson, n = 2,000", 15, goal=None)
    yield averaged_predictions()
    # Ten times BranchGLM's speed is the time of 2,700 fits, and ten times that of leaps is the time of 300.
    yield exact_best("T2 The exact best of 40 terms, logit", 40, True, "a tenth of BranchGLM's time", 2700, 1)
    yield exact_best("T2 The exact best of 40 terms, normal", 40, False, "a tenth of leaps' time", 300, 1)
    yield exact_best(
        "The best of 100 terms within the budget, logit", 100, True, "as a yardstick", 1000, None
    )
    yield stepwise(100_000, 50)
    for method in ("best", "stepwise"):
        yield default_families(method, 4000, 6)
        yield default_families(method, 50_000, 6)
    yield segments(1000, 200)
