"""Effects on a million rows, beside setting the covariate and predicting with statsmodels."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

import icselect as ics
from benchmarks.harness import Case

ROWS = 1_000_000
OTHERS = " + ".join(f"w{place}" for place in range(6))
MODELS = {
    "Poisson": (ics.counts, f"count ~ x + g + {OTHERS}", "poisson", sm.families.Poisson()),
    "logit": (ics.binary, f"yes ~ x + g + {OTHERS}", "logit", sm.families.Binomial()),
    "normal": (ics.continuous, f"score ~ x + g + {OTHERS}", "normal", sm.families.Gaussian()),
    "logit with x:g": (ics.binary, f"yes ~ x * g + {OTHERS}", "logit", sm.families.Binomial()),
    "logit with x:w0": (ics.binary, f"yes ~ x * w0 + g + {OTHERS}", "logit", sm.families.Binomial()),
}


@cache
def _rows() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({name: rng.normal(size=ROWS) for name in ("x", *OTHERS.split(" + "))})
    rows["g"] = pd.Categorical(rng.choice(list("abcde"), ROWS))
    eta = 0.4 * rows.x + 0.2 * rows.w0 + 0.5 * (rows.g == "b")
    drawn = {"count": rng.poisson(np.exp(eta)), "yes": 1 * (rng.logistic(size=ROWS) < eta)}
    return rows.assign(**drawn, score=eta + rng.normal(size=ROWS))


@cache
def _fit(name: str) -> ics.Fit:
    entry, formula, family, _ = MODELS[name]
    return entry(formula, _rows(), families=[family]).best


@cache
def _peer(name: str) -> Any:
    """Its fit to a sample, which predicts as fast as any."""
    _, formula, _, family = MODELS[name]
    return sm.GLM.from_formula(formula, _rows().head(5000), family=family).fit()


def _one_value(name: str, term: str) -> float:
    return _peer(name).predict(_rows().assign(**{term: _rows()[term][0]})).mean()


def cases() -> Iterator[Case]:
    for name in MODELS:
        for term in ("x", "g"):
            yield Case(
                f"every value of {term}, with intervals: {name}, {ROWS:,} rows",
                partial(lambda name, term: _fit(name).effects(term), name, term),
                partial(_one_value, name, term),
                "statsmodels, for one value and no interval",
            )
