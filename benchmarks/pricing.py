"""Prices and their intervals, beside the same work done with SciPy's distributions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

import icselect as ics
from benchmarks.harness import Case

LEVEL, LIMIT, WIDTH, ATTACHMENT = 0.99, 10_000, 75_000, 25_000
RESAMPLES = 100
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


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(1)
    losses = stats.burr12(1.5, 1.4, scale=3000).rvs(2000, random_state=rng)
    yield Case(
        "fit and price 4 families, 2,000 claims",
        lambda: _our_prices(losses),
        lambda: _scipy_prices(losses),
        "SciPy fit and expect",
    )
    yield Case(
        f"the same with intervals from {RESAMPLES} resamples",
        lambda: _our_prices(losses, interval=0.95, nboot=RESAMPLES),
        lambda: _scipy_intervals(losses),
        "a SciPy loop",
    )
    x = rng.normal(size=(2000, 10))
    y = rng.poisson(np.exp(0.3 * x[:, 0] + 0.2 * x[:, 1]))
    frame = pd.DataFrame(x).add_prefix("x")
    formula, frame = f"y ~ {' + '.join(frame)}", frame.assign(y=y)
    yield Case(
        "averaged predictions from a search of 1,024 models",
        lambda: ics.counts(formula, frame, families=["poisson"], search="all").predict(),
        lambda: _statsmodels_average(y, x),
        "a statsmodels loop",
    )
