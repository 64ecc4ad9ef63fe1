"""How often the check fails a model that is right or wrong, and whether goodness-of-fit p-values are uniform.

The data are drawn with NumPy alone. Run as `python -m studies.checks [--problems 400]`.
"""

import argparse
from functools import partial

import numpy as np
from scipy import special, stats

import icselect as ics

LOSSES = {
    "lognormal": lambda rng, n: rng.lognormal(7, 1.5, n),
    "gamma": lambda rng, n: rng.gamma(0.8, 3000, n),
    "weibull": lambda rng, n: 2000 * rng.weibull(0.7, n),
    "pareto": lambda rng, n: 3000 * rng.pareto(1.8, n),
    "loglogistic": lambda rng, n: np.exp(rng.logistic(7, 0.7, n)),
}
EDGES = np.array([0, 300, 750, 1500, 3000, 7500, 20_000, np.inf])


def truncated(rng, truth, n):
    loss, deductible = LOSSES[truth](rng, 8 * n), rng.choice([0.0, 250, 500, 1000], 8 * n)
    kept = np.flatnonzero(loss > deductible)[:n]
    return loss[kept], deductible[kept]


def complete(rng, truth, n, family=None):
    return ics.severity(LOSSES[truth](rng, n), families=[family or truth])


def policies(rng, truth, n, family=None):
    loss, deductible = truncated(rng, truth, n)
    limit = rng.choice([10_000, 50_000, np.inf], n)
    return ics.severity(
        np.minimum(loss, limit), deductible=deductible, limit=limit, families=[family or truth]
    )


def flagged(rng, truth, n):
    loss, deductible = truncated(rng, truth, n)
    point = deductible + rng.exponential(10_000, n)
    return ics.severity(
        np.minimum(loss, point), deductible=deductible, censored=loss >= point, families=[truth]
    )


def banded(rng, truth, n):
    loss, deductible = truncated(rng, truth, n)
    band = np.searchsorted(EDGES, loss)
    return ics.severity(EDGES[band - 1], upper=EDGES[band], deductible=deductible, families=[truth])


def count_regression(rng, n, family="negbin"):
    x, exposure = rng.normal(size=n), rng.uniform(0.2, 1, n)
    y = rng.negative_binomial(1.5, 1.5 / (1.5 + exposure * np.exp(0.7 + 0.5 * x)))
    return ics.counts("y ~ x", {"y": y, "x": x}, exposure=exposure, families=[family])


def count_table(rng, n):
    shares = np.diff(stats.nbinom(1.5, 0.8).cdf([-1, 0, 1, 2, 3, 4, np.inf]))
    counts = np.arange(6)
    return ics.counts(counts, weights=rng.multinomial(n, shares), censored=counts == 5, families=["negbin"])


def binary(rng, n, bend=0.0):
    x = rng.normal(size=n)
    y = rng.random(n) < special.expit(x + bend * x**2)
    return ics.binary("y ~ x", {"y": y, "x": x}, families=["logit"])


def continuous(rng, n, df=1e9):
    x = rng.normal(size=n)
    return ics.continuous("y ~ x", {"y": 3 * x + rng.standard_t(df, n), "x": x}, families=["normal"])


RIGHT = {
    **{f"{name}, deductibles and limits, n = 500": partial(policies, truth=name, n=500) for name in LOSSES},
    "lognormal, deductibles and limits, n = 30": partial(policies, truth="lognormal", n=30),
    "lognormal, `censored` only, n = 500": partial(flagged, truth="lognormal", n=500),
    "lognormal, in bands, n = 500": partial(banded, truth="lognormal", n=500),
    "negbin regression, n = 200": partial(count_regression, n=200),
    "negbin table with 5 or more, n = 10^9": partial(count_table, n=10**9),
    "logit, n = 300": partial(binary, n=300),
    "normal regression, n = 100": partial(continuous, n=100),
}
WRONG = {
    "exponential for lognormal (σ = 1.5), n = 500": partial(
        complete, truth="lognormal", n=500, family="exponential"
    ),
    "the same, with deductibles and limits": partial(
        policies, truth="lognormal", n=500, family="exponential"
    ),
    "poisson for negbin (θ = 1.5), n = 200": partial(count_regression, n=200, family="poisson"),
    "logit without its x² term, n = 1,000": partial(binary, n=1000, bend=0.5),
    "normal for Student's t (3 df), n = 200": partial(continuous, n=200, df=3),
}
UNIFORM = {
    "weibull, n = 100": partial(complete, truth="weibull", n=100),
    "normal regression, n = 50": partial(continuous, n=50),
    "lognormal, deductibles and limits, n = 100": partial(policies, truth="lognormal", n=100),
    "weibull, `censored` only, n = 100": partial(flagged, truth="weibull", n=100),
    "lognormal, in bands, n = 500": partial(banded, truth="lognormal", n=500),
    "negbin regression, n = 100": partial(count_regression, n=100),
    "negbin table with 5 or more, n = 10^9": partial(count_table, n=10**9),
    "logit, n = 100": partial(binary, n=100),
}
RESAMPLES = 99


def share_inadequate(make, problems, seed):
    rng = np.random.default_rng(seed)
    return np.mean([not any(make(rng).check(seed=at).adequate.values()) for at in range(problems)])


def p_values(make, problems, seed):
    """(problems, 4): ks, ad, cvm and chi_square."""
    rng = np.random.default_rng(seed)
    found = (make(rng).goodness_of_fit(RESAMPLES, seed=at).models.values() for at in range(problems))
    return np.array([list(model.p_values.values()) for (model,) in found])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=400, help="data sets for each row")
    problems = parser.parse_args().problems
    for title, cases in (("The right model", RIGHT), ("A wrong model", WRONG)):
        print(f"| {title} | Called inadequate |\n|---|---|")
        for seed, (name, make) in enumerate(cases.items()):
            print(f"| {name} | {share_inadequate(make, problems, seed):.1%} |", flush=True)
        print()
    print("| Right model: p ≤ 0.05 / p ≤ 0.5 | ks | ad | cvm | chi_square |\n|---|---|---|---|---|")
    for seed, (name, make) in enumerate(UNIFORM.items()):
        shares = (
            f"{np.mean(p <= 0.05):.1%} / {np.mean(p <= 0.5):.0%}" for p in p_values(make, problems, seed).T
        )
        print(f"| {name} | {' | '.join(shares)} |", flush=True)
    errors = np.sqrt(np.array([0.05 * 0.95, 0.25]) / problems)
    print(
        f"\n{problems:,} data sets a row. Standard errors: {errors[0]:.1%} at 5% and {errors[1]:.1%} at 50%."
    )


if __name__ == "__main__":
    main()
