"""Restating and verifying another library's fit, beside the time that the library took to make it."""

import warnings
from collections.abc import Iterator
from functools import partial

import lifelines
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel

import icselect as ics
from benchmarks.harness import Case

COLUMNS = [f"x{j}" for j in range(10)]
TERMS = " + ".join(COLUMNS)
LONG = (200, 20_000, 200_000)  # small, usual and ten times usual
SHORT = (200, 2_000, 20_000)  # where the library is slow
LOG = sm.families.links.Log()
QUIET = {"disp": 0, "maxiter": 200}


def table_of(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(n, len(COLUMNS))), columns=COLUMNS)
    group = rng.integers(0, n // 20, n)
    mean = np.exp(0.5 + 0.1 * table.sum(axis=1) + 0.3 * rng.normal(size=n // 20)[group])
    y = rng.gamma(2, mean / 2)
    return table.assign(
        y=y,
        claims=rng.poisson(y),
        inflated=rng.poisson(2 * mean) * (rng.random(n) < 0.7),
        large=(y > 1.5).astype(int),
        cost=y * (rng.random(n) < 0.2),
        band=np.digitize(y, [1, 2]),
        group=group,
    )


def glm(response, family):
    return lambda table: smf.glm(f"{response} ~ {TERMS}", table, family=family).fit()


def discrete(model, response, **options):
    return lambda table: model.from_formula(f"{response} ~ {TERMS}", table).fit(**QUIET, **options)


def frozen_gamma(table):
    return stats.gamma(*stats.gamma.fit(table["y"], floc=0)), table["y"], 2


def scipy_fit(table):
    return stats.fit(stats.weibull_min, table["y"], {"c": (0.1, 10), "scale": (0.1, 10)})


MAKERS = {
    "OLS of log y": (LONG, lambda table: smf.ols(f"np.log(y) ~ {TERMS}", table).fit()),
    "Poisson GLM": (LONG, glm("claims", sm.families.Poisson())),
    "binomial GLM": (LONG, glm("large", sm.families.Binomial())),
    "gamma GLM": (LONG, glm("y", sm.families.Gamma(LOG))),
    "negative binomial GLM": (SHORT, glm("claims", sm.families.NegativeBinomial(alpha=0.6))),
    "Tweedie GLM": (SHORT, glm("cost", sm.families.Tweedie(LOG, var_power=1.5))),
    "Logit": (LONG, discrete(sm.Logit, "large")),
    "NegativeBinomial": (SHORT, discrete(sm.NegativeBinomial, "claims")),
    "ZeroInflatedPoisson": (SHORT, discrete(sm.ZeroInflatedPoisson, "inflated")),
    "HurdleCountModel": (SHORT, discrete(HurdleCountModel, "inflated")),
    "MNLogit": (SHORT, discrete(sm.MNLogit, "band")),
    "OrderedModel": (
        SHORT,
        lambda table: OrderedModel(table["band"], table[COLUMNS]).fit(method="bfgs", **QUIET),
    ),
    "MixedLM": (SHORT, lambda table: smf.mixedlm(f"y ~ {TERMS}", table, groups="group").fit(reml=False)),
    "lifelines Weibull AFT": (
        SHORT,
        lambda table: (lifelines.WeibullAFTFitter().fit(table, "y", formula=TERMS), table),
    ),
    "lifelines Weibull": (SHORT, lambda table: lifelines.WeibullFitter().fit(table["y"])),
    "scipy.stats.fit": (SHORT, scipy_fit),
    "a frozen SciPy gamma": (LONG, frozen_gamma),
}


def cases() -> Iterator[Case]:
    warnings.filterwarnings("ignore", module="statsmodels")
    for name, (sizes, make) in MAKERS.items():
        for rows in sizes:
            fit = partial(make, table_of(rows))
            yield Case(
                f"compare: {name}, {rows:,} rows",
                partial(ics.compare, [fit()]),
                fit,
                "making that fit",
                budget=0.3,
                tenth=f"compare: {name}, {rows // 10:,} rows" if rows == sizes[-1] else None,
            )
