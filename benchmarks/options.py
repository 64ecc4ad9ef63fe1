"""Every family under every option, on a small, a usual and a ten-times-usual number of rows.

No peer fits most of these, so the floor is what SciPy takes merely to evaluate one log density for each
family.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import icselect as ics
from benchmarks.harness import Case
from benchmarks.severity import draw_losses, listing

SIZES = 100, 5_000, 50_000
ON_REQUEST = ["single_pareto", "gpd", "mixed_exponential_2", "mixed_lognormal_2", "lognormal_pareto"]


def severity_jobs(n):
    rng = np.random.default_rng(7)
    table = listing(n, distinct_deductibles=True)
    table["plain"], table["age"] = draw_losses(rng, n), rng.lognormal(0, 1, n)  # a skewed covariate
    table["region"], table["count"] = rng.integers(0, 8, n).astype(str), rng.integers(1, 5, n)
    table["paid"], table["most"] = (
        0.8 * (table.loss - table.deductible),
        0.8 * (table.limit - table.deductible),
    )
    table["trend"], table["open"] = 1.04 ** rng.integers(0, 5, n), rng.random(n) < 0.1
    table["from"] = 500 * np.floor(table.plain / 500)
    table["to"], table["ceiling"] = table["from"] + 500, table.plain.max() * rng.choice([1, 2], n)
    paid = {"amounts": "payments", "coinsurance": 0.8, "limit": "most", "deductible": "deductible"}
    jobs = {
        "weights and open claims": ("plain", {"weights": "count", "censored": "open"}),
        "payments with trend": ("paid", {**paid, "trend": "trend"}),
        "bands": ("from", {"upper": "to"}),
        "right truncation": ("plain", {"truncated_above": "ceiling"}),
        "covariates, deductibles and limits": (
            "loss ~ age + region",
            {"deductible": "deductible", "limit": "limit"},
        ),
        "dispersion": ("plain ~ age", {"dispersion": "age"}),
        "families on request": (
            "loss",
            {"deductible": "deductible", "limit": "limit", "families": ON_REQUEST},
        ),
    }
    for name, (formula, options) in jobs.items():
        call = partial(ics.severity, formula, table, **{"families": "all", **options})
        yield f"severity, {name}", call, partial(stats.gamma.logpdf, table.plain.to_numpy(), 2.0)


def other_jobs(n):
    rng = np.random.default_rng(8)
    table = pd.DataFrame({"age": rng.lognormal(0, 0.5, n), "region": rng.integers(0, 8, n).astype(str)})
    table["years"] = rng.uniform(0.1, 1, n)
    table["claims"] = rng.poisson(rng.gamma(1.5, table.years * np.exp(0.2 * table.age)))
    table["capped"], table["more"] = np.minimum(table.claims, 5), table.claims >= 5
    table["stay"], table["lapsed"] = table.claims + 1, rng.random(n) < expit(table.age - 2)
    table["wage"] = table.age + rng.standard_t(4, n)
    jobs = {
        "counts, exposure": (ics.counts, "claims", {"exposure": "years"}),
        'counts, zero="same"': (ics.counts, "claims", {"exposure": "years", "zero": "same"}),
        "counts, censored": (ics.counts, "capped", {"censored": "more", "families": None}),
        "counts, zero-truncated": (ics.counts, "stay", {"zero_truncated": True, "families": None}),
        "counts, dispersion": (ics.counts, "claims", {"dispersion": "age", "families": None}),
        "binary": (ics.binary, "lapsed", {}),
        "continuous": (ics.continuous, "wage", {}),
    }
    for name, (function, response, options) in jobs.items():
        call = partial(function, f"{response} ~ age + region", table, **{"families": "all", **options})
        yield name, call, partial(stats.nbinom.logpmf, table.claims.to_numpy(), 1.5, 0.5)


def repeated(call, times):
    return lambda: [call() for _ in range(times)]


def cases():
    for n in SIZES:
        for name, call, one_pass in (*severity_jobs(n), *other_jobs(n)):
            families = len(call())
            floor = repeated(one_pass, families), f"{families} SciPy log densities"
            title, tenth = (f"{name}, {rows:,} rows" for rows in (n, n // 10))
            yield Case(title, call, *floor, memory=n == SIZES[-1], budget=0.5, tenth=tenth)
