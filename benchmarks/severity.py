"""Severity families on complete losses, and on losses with deductibles and limits."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

import icselect as ics
from benchmarks.harness import Case
from benchmarks.startup import SHARED_FAMILIES

SURPYVAL_FAMILIES = {
    "weibull": "Weibull",
    "lognormal": "LogNormal",
    "loglogistic": "LogLogistic",
    "gamma": "Gamma",
}


def draw_losses(rng, n):
    """From a transformed beta, so that none of the families timed is true."""
    return 3000 * (rng.gamma(2.0, size=n) / rng.gamma(2.5, size=n)) ** (1 / 0.9)


def listing(n, distinct_deductibles, seed=3):
    rng = np.random.default_rng(seed)
    size = 3 * n
    deductible = (
        rng.uniform(100, 2500, size) if distinct_deductibles else rng.choice([250, 500, 1000, 2500], size)
    )
    limit, loss = rng.choice([25_000, 50_000, 100_000], size), draw_losses(rng, size)
    table = pd.DataFrame({"loss": np.minimum(loss, limit), "deductible": deductible, "limit": limit})
    return table[loss > deductible][:n].reset_index(drop=True)


def fit_scipy(losses):
    with warnings.catch_warnings(action="ignore"):
        return [
            getattr(stats, name)(*getattr(stats, name).fit(losses, floc=0))
            for name in SHARED_FAMILIES.values()
        ]


def against_scipy(name, losses, goal=None, tenth=None):
    table = pd.DataFrame({"loss": losses})
    return Case(
        name,
        lambda: ics.severity("loss", table, families=list(SHARED_FAMILIES)),
        lambda: fit_scipy(losses),
        "SciPy",
        goal,
        lambda ours, peer: (
            [ours[family].loglik for family in SHARED_FAMILIES],
            [f.logpdf(losses).sum() for f in peer],
        ),
        losses.nbytes,
        tenth=tenth,
    )


def against_surpyval(name, table, families, goal=None):
    import surpyval

    def peer():
        censored = (table.loss >= table.limit).to_numpy(int)
        with warnings.catch_warnings(action="ignore"):
            return [
                getattr(surpyval, theirs).fit(
                    table.loss.to_numpy(), censored, tl=table.deductible.to_numpy(float)
                )
                for theirs in SURPYVAL_FAMILIES.values()
            ]

    return Case(
        name,
        lambda: ics.severity("loss", table, deductible="deductible", limit="limit", families=families),
        peer,
        "surpyval" if families != "all" else "surpyval, four families",
        goal,
        lambda ours, peer: (
            [ours[family].loglik for family in SURPYVAL_FAMILIES],
            [-fit.neg_ll() for fit in peer],
        ),
        table.size * 8,
    )


def against_lifelines(name, n, goal=None):
    import lifelines

    rng = np.random.default_rng(4)
    table = pd.DataFrame({"age": rng.standard_normal(3 * n), "urban": rng.binomial(1, 0.4, 3 * n)})
    loss = draw_losses(rng, 3 * n) * np.exp(0.3 * table.age - 0.4 * table.urban)
    table["deductible"] = rng.choice([250, 500, 1000, 2500], 3 * n)
    table["limit"] = rng.choice([25_000, 50_000, 100_000], 3 * n)
    table = table.assign(loss=np.minimum(loss, table.limit), exact=loss < table.limit)
    table = table[table.loss > table.deductible][:n]
    models = {"weibull": "Weibull", "lognormal": "LogNormal", "loglogistic": "LogLogistic"}

    def peer():
        fitters = (getattr(lifelines, f"{theirs}AFTFitter")() for theirs in models.values())
        return [
            own.fit(table, "loss", "exact", entry_col="deductible", formula="age + urban") for own in fitters
        ]

    return Case(
        name,
        lambda: ics.severity(
            "loss ~ age + urban", table, deductible="deductible", limit="limit", families="all"
        ),
        peer,
        "lifelines, three families",
        goal,
        lambda ours, peer: (
            [ours[family].loglik for family in models],
            [fit.log_likelihood_ for fit in peer],
        ),
    )


def at_an_endpoint(name, n, draw):
    """A regression whose flexible families end at a limit, beside the lognormal alone."""
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"age": rng.standard_normal(6 * n), "urban": rng.binomial(1, 0.4, 6 * n)})
    table["loss"] = draw(rng, 6 * n) * np.exp(0.3 * table.age - 0.4 * table.urban)
    table["deductible"] = rng.choice([250, 500, 1000, 2500], 6 * n)
    table = table[table.loss > table.deductible][:n]

    def fit(families):
        return lambda: ics.severity("loss ~ age + urban", table, deductible="deductible", families=families)

    return Case(name, fit("all"), fit("lognormal"), "the lognormal alone")


def cases():
    rng = np.random.default_rng(2)
    yield against_scipy("S1: 12 families, 100 claims", draw_losses(rng, 100), goal=15)
    yield against_scipy("12 families, 100 light-tailed claims (boundary fits)", 900 * rng.weibull(1.6, 100))
    yield against_scipy("12 families, 10,000 claims", draw_losses(rng, 10_000))
    yield against_scipy(
        "12 families, 100,000 claims rounded to 50 (heavy ties)", 50 * np.ceil(draw_losses(rng, 100_000) / 50)
    )
    losses, tenth = draw_losses(rng, 1_000_000), "12 families, 100,000 claims"
    yield against_scipy(tenth, losses[:100_000])
    yield against_scipy("S2: 12 families, 1M claims", losses, goal=600, tenth=tenth)
    yield against_scipy(
        "12 families, 100,000 claims of a single Pareto", 1000 * (1 + rng.pareto(1.2, 100_000))
    )
    four = list(SURPYVAL_FAMILIES)
    yield against_surpyval(
        "S3: 4 families, 100,000 claims, deductibles and limits", listing(100_000, False), four, 40
    )
    yield against_lifelines("S4: 18 families, two covariates, 5,000 claims, deductibles and limits", 5000, 2)
    for n in (100, 5000, 50_000):
        name = f"18 families, two covariates, deductibles, {n:,} claims of a single Pareto"
        yield at_an_endpoint(name, n, lambda rng, size: 1000 * (1 + rng.pareto(1.5, size)))
    name = "18 families, two covariates, deductibles, 5,000 uniform claims"
    yield at_an_endpoint(name, 5000, lambda rng, size: rng.uniform(0, 5000, size))
    own = listing(100_000, True)
    yield against_surpyval("4 families, 100,000 claims, each with its own deductible", own, four)
    yield against_surpyval("18 families, 100,000 claims, each with its own deductible", own, "all")
