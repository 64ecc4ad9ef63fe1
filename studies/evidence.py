"""How often an idle term is kept or called strong, and how often intervals cover, at the default settings.

Run it with `python -m studies.evidence [samples] [scenario ...]`. docs/validation.md has its figures.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

import icselect as ics


@dataclass(frozen=True)
class Scenario:
    """`draw(rng, effect)` gives columns in which x acts and z has this effect, on the scale of the link."""

    entry: Callable
    draw: Callable
    options: dict = field(default_factory=dict)
    others: str = "x"
    term: str = "z"
    slope: float = 0.3  # of x


def covariates(rng, n):
    return rng.normal(size=n), rng.normal(size=n)


def clustered(groups, size, between, outcome="normal", uneven=False, treated=None):
    def draw(rng, effect):
        sizes = 1 + rng.poisson(rng.exponential(size, groups)) if uneven else np.full(groups, size)
        g = np.repeat(np.arange(groups), sizes)
        x, z = covariates(rng, len(g))
        u, w, at_group = rng.normal(size=(3, groups))[:, g]
        z = at_group if between else z
        z = z if treated is None else 1.0 * (g < treated)
        eta = 0.3 * x + effect * z
        y = rng.poisson(np.exp(eta + 0.6 * u)) if outcome == "poisson" else eta + u + rng.normal(size=len(g))
        return {"y": y, "x": x, "z": z, "w": w, "g": g}

    return draw


def nested(outcome, between=True):
    """Five groups in each of 40 clusters, of which the formula gives only the groups an effect."""

    def draw(rng, effect):
        member = np.repeat(np.arange(200), 4)
        g = member // 5
        x, z = covariates(rng, len(g))
        u, slope, at_group = rng.normal(size=(3, 40))[:, g]
        z, varying = (at_group, 0.0) if between else (z, 0.4 * slope)
        eta = 0.3 * x + (effect + varying) * z + 0.6 * u + 0.4 * rng.normal(size=200)[member]
        y = rng.poisson(np.exp(eta)) if outcome == "poisson" else eta + rng.normal(size=len(g))
        return {"y": y, "x": x, "z": z, "g": g, "member": member}

    return draw


def successes(rng, effect):
    x, z = covariates(rng, 200)
    p = expit(0.3 * x + effect * z)
    return {"y": rng.binomial(40, rng.beta(8 * p, 8 * (1 - p))), "x": x, "z": z}


def counts(n, shape):
    def draw(rng, effect):
        x, z = covariates(rng, n)
        frailty = 1 if shape is None else rng.gamma(shape, 1 / shape, n)
        return {"y": rng.poisson(np.exp(1 + 0.3 * x + effect * z) * frailty), "x": x, "z": z}

    return draw


def amounts(n, heavy, levels=None):
    def draw(rng, effect):
        x, z = covariates(rng, n)
        z = z if levels is None else rng.integers(levels, size=n)
        noise = rng.lognormal(0, 1.3, n) if heavy else rng.gamma(1.5, 1, n)
        return {"y": np.exp(0.3 * x + effect * (z if levels is None else z == 1)) * noise, "x": x, "z": z}

    return draw


def measurements(n, unequal=False, more=0):
    def draw(rng, effect):
        x, z = covariates(rng, n)
        y = 0.3 * x + effect * z + rng.normal(size=n) * (0.2 + np.abs(z) ** 1.3 if unequal else 1)
        return {"y": y, "x": x, "z": z, **{f"v{j}": rng.normal(size=n) for j in range(more)}}

    return draw


def survey(rng, effect):
    """Rows with large responses are sampled more heavily, so an unweighted fit would be biased."""
    x, z = covariates(rng, 12_000)
    y = 0.3 * x + effect * z + rng.normal(size=len(x))
    chance = 0.25 * expit(-1.2 + 0.7 * y + 0.6 * rng.normal(size=len(x)))
    taken = rng.random(len(x)) < chance
    return {"y": y[taken], "x": x[taken], "z": z[taken], "w": 1 / chance[taken]}


def yes_or_no(rng, effect):
    x, z = covariates(rng, 300)
    return {"y": rng.binomial(1, expit(-0.5 + 0.3 * x + effect * z)), "x": x, "z": z}


BY_G, POISSON, GAMMA = {"cluster": "g"}, {"families": ["poisson"]}, {"families": ["gamma"]}
SCENARIOS = {
    "50 clusters": Scenario(ics.continuous, clustered(50, 20, True), BY_G),
    "50 clusters, counts": Scenario(ics.counts, clustered(50, 20, True, "poisson"), BY_G | POISSON),
    "12 uneven clusters": Scenario(ics.continuous, clustered(12, 20, True, uneven=True), BY_G),
    "within, beside between": Scenario(ics.continuous, clustered(40, 15, False), BY_G, "x + w"),
    "between, beside within": Scenario(ics.continuous, clustered(40, 15, True), BY_G, "x + w"),
    "4 of 40 clusters treated": Scenario(ics.continuous, clustered(40, 10, True, treated=4), BY_G),
    "overdispersed successes": Scenario(ics.binary, successes, {"trials": 40}),
    "those, logit alone": Scenario(ics.binary, successes, {"trials": 40, "families": ["logit"]}),
    "Poisson, overdispersed": Scenario(ics.counts, counts(300, 1.5), POISSON),
    "gamma, heavy tail": Scenario(ics.severity, amounts(1000, True), GAMMA),
    "gamma, 10 levels": Scenario(ics.severity, amounts(1000, True, 10), GAMMA, term="C(z)"),
    "gamma, heavy tail, 150 rows": Scenario(ics.severity, amounts(150, True), GAMMA),
    "Poisson, mildly so, 80 rows": Scenario(ics.counts, counts(80, 5), POISSON),
    "unequal variances": Scenario(ics.continuous, measurements(200, unequal=True)),
    "sampling weights": Scenario(ics.continuous, survey, {"sampling_weights": "w"}),
    "24 rows, 7 predictors": Scenario(
        ics.continuous, measurements(24, more=5), others="x + v0 + v1 + v2 + v3 + v4"
    ),
    "right: normal, 40 rows": Scenario(ics.continuous, measurements(40)),
    "right: normal": Scenario(ics.continuous, measurements(300)),
    "right: logit": Scenario(ics.binary, yes_or_no),
    "right: Poisson": Scenario(ics.counts, counts(100, None), POISSON),
    "right: gamma": Scenario(ics.severity, amounts(200, False), GAMMA),
    "effects in 40 clusters": Scenario(ics.continuous, nested("normal"), BY_G, "x + (1 | member)"),
    "those, a slope that varies": Scenario(ics.continuous, nested("normal", False), BY_G, "x + (1 | member)"),
    "effects in 40 clusters, counts": Scenario(
        ics.counts, nested("poisson"), BY_G | POISSON, "x + (1 | member)"
    ),
}


def rank(scenario, data):
    formulas = {"without": f"y ~ {scenario.others}", "with": f"y ~ {scenario.others} + {scenario.term}"}
    return scenario.entry(formulas, data, **scenario.options)


def best_of(result, with_term, term):
    return next(result[name] for name in result if (term in result[name].terms) == with_term)


def idle(scenario, rng):
    """One sample's findings, and the estimate of the idle coefficient."""
    result = rank(scenario, scenario.draw(rng, 0.0))
    larger, smaller = (best_of(result, holds, scenario.term) for holds in (True, False))
    table, kept = result.table, scenario.term in result.best.terms
    delta = table["delta_adjusted" if "adjusted" in table else "delta_aic"]
    parsimonious = ics.compare(result, objective="parsimony").best
    coefficients = larger.coefficients
    own = coefficients.filter(regex=r"^(C\()?z", axis=0)
    x = coefficients.loc["x"]
    return (
        kept,
        scenario.term in parsimonious.terms,
        kept and delta[smaller.name] >= 6,
        ((own["low"] < 0) & (own["high"] > 0)).mean(),
        x["low"] < scenario.slope < x["high"],
        "adjusted" in table,
    ), own["estimate"].iloc[0]


def main(samples, names):
    print(
        "| Data | Kept, prediction | Kept, parsimony | Strong | Covers 0 | Covers slope | Adjusted | Found |"
    )
    print("|---" * 8 + "|")
    for number, (name, scenario) in enumerate(SCENARIOS.items()):
        if names and not any(part in name for part in names):
            continue
        rng = np.random.default_rng([16, number])
        findings, estimates = zip(*(idle(scenario, rng) for _ in range(samples)), strict=True)
        # Four true standard errors; in a factor, one level's effect is then a robust z of over 4.
        effect = 4 * np.std(estimates)
        real = (rank(scenario, scenario.draw(rng, effect)) for _ in range(samples))
        found = np.mean([scenario.term in result.best.terms for result in real])
        shares = [*np.mean(findings, axis=0), found]
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:])
