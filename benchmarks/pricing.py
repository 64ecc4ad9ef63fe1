"""Prices, predictions and coefficients, beside SciPy, statsmodels or a stated floor."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

import icselect as ics
from benchmarks import books as b
from benchmarks.harness import Case
from icselect.analyses.averaging.weights import weights_of

LEVEL, LIMIT, WIDTH, ATTACHMENT = 0.99, 10_000, 75_000, 25_000
RESAMPLES = 20
PEERS = {"gamma": stats.gamma, "weibull": stats.weibull_min, "lognormal": stats.lognorm, "burr": stats.burr12}


def _scipy_prices(losses: np.ndarray) -> list[list[float]]:
    prices = []
    for family in PEERS.values():
        fit = family(*family.fit(losses, floc=0))
        point, top = fit.ppf(LEVEL), ATTACHMENT + WIDTH
        limited = fit.expect(ub=LIMIT) + LIMIT * fit.sf(LIMIT)
        layer = fit.expect(lambda x: x - ATTACHMENT, ATTACHMENT, top) + WIDTH * fit.sf(top)
        prices.append([fit.mean(), point, fit.expect(lb=point) / (1 - LEVEL), limited, layer])
    return prices


def _our_prices(losses: np.ndarray, **options: object) -> pd.DataFrame:
    result = ics.severity(losses, families=list(PEERS))
    return result.quantities(LEVEL, LEVEL, LIMIT, [(WIDTH, ATTACHMENT)], **options)


def _scipy_intervals(losses: np.ndarray) -> np.ndarray:
    resamples = np.random.default_rng(0).choice(losses, (RESAMPLES, len(losses)))
    return np.quantile([_scipy_prices(resample) for resample in resamples], [0.025, 0.975], axis=0)


def _statsmodels_average(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    design, subsets = sm.add_constant(x), np.arange(2 ** x.shape[1])[:, None] >> np.arange(x.shape[1]) & 1
    fits = [sm.Poisson(y, design[:, np.r_[True, subset > 0]]).fit(disp=0) for subset in subsets]
    behind = np.array([fit.aic for fit in fits]) - min(fit.aic for fit in fits)
    return np.average([fit.predict() for fit in fits], axis=0, weights=np.exp(-behind / 2) * (behind <= 10))


def _of_book(book: b.Book) -> Iterator[Case]:
    models = len(weights_of(book.fitted.candidates))
    floor, rows = book.log_densities(models), book.data
    yield book.case("predict", lambda result: result.predict(rows), floor)
    yield book.case("predict with standard errors", lambda result: result.predict(rows, se=True), floor)
    tails = {} if book.name == b.BINARY else {"var": LEVEL, "tvar": LEVEL, "limited": 2 * book.y.mean()}
    yield book.case("quantities", lambda result: result.quantities(**tails), floor)
    if book.name != b.SEARCH:
        normal = partial(ics.Comparison.quantities, **tails, interval=True, nboot=0)
        yield book.case("normal intervals", normal, book.log_densities(2 * book.fitted.best.k * models))
    if book.name != b.SEARCH and book.n <= b.USUAL:
        floor = book.log_densities(RESAMPLES * len(book.fitted))
        yield book.case(f"intervals from {RESAMPLES} resamples", partial(normal, nboot=RESAMPLES), floor)
    if book.n == b.USUAL:
        floor = pd.DataFrame(np.ones((book.fitted.best.k, 6))).to_string, "pandas printing its table"
        yield book.case("summary", lambda result: str(result.best.summary()), floor)
        yield book.case("coefficients", lambda result: str(result.coefficients), floor)


def cases() -> Iterator[Case]:
    losses = stats.burr12(1.5, 1.4, scale=3000).rvs(2000, random_state=np.random.default_rng(1))
    yield Case(
        "fit and price 4 families, 2,000 claims",
        lambda: _our_prices(losses),
        lambda: _scipy_prices(losses),
        "SciPy fit and expect",
        budget=0.5,
    )
    yield Case(
        f"fit and price 4 families, 2,000 claims, with intervals from {RESAMPLES} resamples",
        lambda: _our_prices(losses, interval=0.95, nboot=RESAMPLES),
        lambda: _scipy_intervals(losses),
        "a SciPy loop",
        budget=0.5,
    )
    search = b.Book(b.SEARCH, 2000)
    yield Case(
        "a search of 1,024 models and its averaged predictions, 2,000 rows",
        lambda: search.fit().predict(),
        lambda: _statsmodels_average(search.y, search.data[b.SEARCHED].to_numpy()),
        "a statsmodels loop",
        budget=0.5,
    )
    for book in (*b.every_book(), b.Book(b.SEARCH, b.USUAL)):
        yield from _of_book(book)
