"""Checks, goodness of fit, residuals and simulations, beside SciPy or bare NumPy draws."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats

import icselect as ics
from benchmarks import books as b
from benchmarks.harness import Case

SIMULATIONS, REFITS, SCIPY_REFITS = 300, 19, 999


def _draws(book: b.Book, count: int) -> tuple[Callable[[], None], str]:
    """The least that a check could do, with no covariate, truncation, limit or quantile."""
    rng = np.random.default_rng(0)
    whole = book.name in (b.COUNTS, b.NARROW, b.BINARY, b.SEARCH)
    draw = partial(rng.poisson, book.y.mean()) if whole else partial(rng.lognormal, 7.5, 1.3)

    def run() -> None:
        for _ in range(count):
            values = draw(book.n)
            values.mean(), values.std(), values.max()

    return run, "plain NumPy draws"


def _check(book: b.Book) -> Case:
    def check(result: ics.Comparison) -> None:
        result.check(SIMULATIONS, models=book.model)

    return book.case(f"check, {SIMULATIONS} simulations", check, _draws(book, SIMULATIONS))


def _scipy_residuals(y: np.ndarray) -> np.ndarray:
    return stats.norm.ppf(stats.gamma.cdf(y, 2.0, scale=y.mean()))


def _of_book(book: b.Book) -> Iterator[Case]:
    yield _check(book)
    yield book.case(
        f"goodness of fit, {REFITS} refits",
        lambda result: result.goodness_of_fit(REFITS, models=book.model),
        book.log_densities(REFITS),
    )
    floor = partial(_scipy_residuals, book.y), "SciPy's cdf and ppf"
    yield book.case("residuals", lambda result: result[book.model].residuals(), floor)
    yield book.case("simulate 20", lambda result: result[book.model].simulate(20, seed=1), _draws(book, 20))


def cases() -> Iterator[Case]:
    losses = 2000 * np.random.default_rng(1).weibull(0.8, 1000)
    yield Case(
        f"goodness of fit: Weibull, 1,000 claims, {SCIPY_REFITS} refits",
        lambda: ics.severity(losses, families=["weibull"]).goodness_of_fit(SCIPY_REFITS, seed=1),
        lambda: stats.goodness_of_fit(
            stats.weibull_min, losses, known_params={"loc": 0}, n_mc_samples=SCIPY_REFITS
        ),
        "scipy.stats.goodness_of_fit",
        goal=20,
        budget=0.5,
    )
    for book in b.every_book():
        yield from _of_book(book)
    yield _check(b.Book(b.CLAIMS, b.HUGE, {"families": ["lognormal"]}))
