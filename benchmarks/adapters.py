"""Restating and verifying another library's fit, beside the time that the library took to make it."""

from collections.abc import Iterator
from functools import partial

import lifelines
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import icselect as ics
from benchmarks.harness import Case

TERMS = [f"x{j}" for j in range(10)]


def _table(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(n, len(TERMS))), columns=TERMS)
    group = rng.integers(0, n // 20, n)
    mean = np.exp(0.5 + 0.1 * table.sum(axis=1) + 0.3 * rng.normal(size=n // 20)[group])
    return table.assign(y=rng.gamma(2, mean / 2), claims=rng.poisson(mean), group=group)


def cases() -> Iterator[Case]:
    large, small, terms = _table(200_000), _table(10_000), " + ".join(TERMS)
    gamma, poisson = sm.families.Gamma(sm.families.links.Log()), sm.families.Poisson()
    makers = {
        "OLS of log y, 200k x 10": lambda: smf.ols(f"np.log(y) ~ {terms}", large).fit(),
        "Poisson GLM, 200k x 10": lambda: smf.glm(f"claims ~ {terms}", large, family=poisson).fit(),
        "gamma GLM, 200k x 10": lambda: smf.glm(f"y ~ {terms}", large, family=gamma).fit(),
        "mixed model, 10k x 10": lambda: smf.mixedlm(f"y ~ {terms}", small, groups="group").fit(reml=False),
        "Weibull AFT, 10k x 10": lambda: (lifelines.WeibullAFTFitter().fit(small, "y", formula=terms), small),
    }
    for name, make in makers.items():
        yield Case(f"compare: {name}", partial(ics.compare, [make()]), make, "making that fit")
