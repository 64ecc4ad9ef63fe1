"""Mixed models, from a DataFrame to the fit, beside gpboost and mixedlm.

gpboost maximises Laplace's approximation, so with one factor its log-likelihood is no bar for the true one.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import icselect as ics
from benchmarks.harness import Case

COLUMNS = [f"x{i}" for i in range(5)]
TERMS = " + ".join(COLUMNS)


def grouped(rows, groups):
    """A generator, a table of covariates and groups in no order, and a predictor with an effect of each."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.standard_normal((rows, len(COLUMNS))), columns=COLUMNS)
    eta = data.to_numpy() @ rng.normal(0, 0.2, len(COLUMNS))
    for name, count in groups.items():
        data[name] = rng.integers(count, size=rows)
        eta += rng.normal(0, 0.5, count)[data[name]]
    return rng, data, eta


def by_gpboost(data, groups, likelihood):
    import gpboost

    model = gpboost.GPModel(group_data=data[groups].to_numpy(), likelihood=likelihood)
    model.fit(y=data["y"].to_numpy(), X=np.column_stack([np.ones(len(data)), data[COLUMNS]]))
    return model


def counts(name, family, rows=100_000, groups=5000, **more):
    rng, data, eta = grouped(rows, {"g": groups})
    mean = np.exp(0.3 + eta)
    data["y"] = rng.poisson(mean if family == "poisson" else rng.gamma(2, mean / 2))
    return Case(
        name,
        lambda: ics.counts(f"y ~ {TERMS} + (1 | g)", data, families=[family]),
        lambda: by_gpboost(data, ["g"], "poisson" if family == "poisson" else "negative_binomial"),
        "gpboost",
        data_bytes=8 * data.size,
        **more,
    )


def crossed():
    rng, data, eta = grouped(50_000, {"a": 2000, "b": 200})
    data["y"] = (rng.random(len(data)) < expit(eta)).astype(int)
    return Case(
        "M3 logit, 50k rows, 2,000 groups crossed with 200",
        lambda: ics.binary(f"y ~ {TERMS} + (1 | a) + (1 | b)", data, families=["logit"]),
        lambda: by_gpboost(data, ["a", "b"], "bernoulli_logit"),
        "gpboost",
        goal=2,
        data_bytes=8 * data.size,
    )


def slopes():
    import mixedlm

    rng, data, eta = grouped(100_000, {"g": 2000})
    data["y"] = eta + rng.normal(0, 0.3, 2000)[data["g"]] * data["x0"] + rng.standard_normal(len(data))
    formula = f"y ~ {TERMS} + (1 + x0 | g)"
    return Case(
        "M4 normal, 100k rows, a slope in 2,000 groups",
        lambda: ics.continuous(formula, data, families=["normal"]),
        lambda: mixedlm.lmer(formula, data, REML=False),
        "mixedlm",
        goal=2,
        logliks=lambda ours, peer: (ours.best.loglik, -peer.deviance / 2),
        data_bytes=8 * data.size,
    )


def cases():
    first = "M1 Poisson, 100k rows in 5,000 groups"
    yield counts(first, "poisson", goal=2)
    yield counts("M2 negative binomial, 100k rows in 5,000 groups", "negbin", goal=2)
    yield crossed()
    yield slopes()
    yield counts("M1 Poisson, 1M rows in 100,000 groups", "poisson", 1_000_000, 100_000, tenth=first)
