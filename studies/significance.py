"""How often each test of `versus` rejects a true null at the 5% level, on samples of 500.

python -m studies.significance [--problems N]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import icselect as ics

N = 500
LEVEL = 0.05
# With 19 samples, p is 0.05 just when the real gain is the largest of the 20: a test at exactly that level.
NSIM = 19


@dataclass(frozen=True)
class Scenario:
    name: str
    method: str
    compare: Callable  # from a generator to a comparison of two models under which the null holds
    goal: tuple[float, float]


def losses(draw, *families):
    return lambda rng: ics.severity(draw(rng), families=families)


def counts(draw, *families):
    return lambda rng: ics.counts(draw(rng), families=families)


def truncated_exponential(rng):
    ground_up = rng.exponential(2000, 2 * N)
    amounts = np.minimum(ground_up[ground_up > 500][:N], 6000)
    return ics.severity(amounts, deductible=500, limit=6000, families=["exponential", "weibull"])


def idle_terms(rng):
    data = {name: rng.normal(size=N) for name in "xuv"}
    data["y"] = rng.poisson(np.exp(0.5 + 0.3 * data["x"]))
    return ics.counts(["y ~ x + u + v", "y ~ x"], data, families=["poisson"])


def idle_term_in_clusters(rng):
    group = np.arange(N) // 5
    data = {"x": rng.normal(size=N // 5)[group], "group": group}
    data["y"] = rng.poisson(2 * rng.gamma(3, 1 / 3, N // 5)[group])
    return ics.counts(["y ~ x", "y ~ 1"], data, families=["poisson"], cluster="group")


def idle_zero_part(rng):
    data = {"z": rng.normal(size=N), "y": rng.poisson(1.5, N)}
    return ics.counts("y", data, zero="z", families=["poisson", "zero_inflated_poisson"])


def rival_terms(effect):
    def compare(rng):
        data = {name: rng.normal(size=N) for name in "uv"}
        data["y"] = effect * (data["u"] + data["v"]) + rng.normal(size=N)
        return ics.continuous(["y ~ u", "y ~ v"], data, families=["normal"])

    return compare


def lognormal(rng):
    return rng.lognormal(7, 0.7, N)


def exponential(rng):
    return rng.exponential(1000, N)


def poisson(rng):
    return rng.poisson(2.0, N)


EXACT, BOUNDARY, AT_MOST = (0.035, 0.065), (0.025, 0.065), (0.0, 0.065)
SCENARIOS = [
    Scenario("exponential in gamma", "chi-square", losses(exponential, "exponential", "gamma"), EXACT),
    Scenario("exponential in Weibull, with deductible and limit", "chi-square", truncated_exponential, EXACT),
    Scenario("two idle terms in a Poisson regression", "chi-square", idle_terms, EXACT),
    Scenario("an idle term, in 100 clusters of dependent rows", "chi-square", idle_term_in_clusters, EXACT),
    Scenario("Poisson in negative binomial", "boundary", counts(poisson, "poisson", "negbin"), BOUNDARY),
    Scenario("no zero inflation", "boundary", counts(poisson, "poisson", "zero_inflated_poisson"), BOUNDARY),
    Scenario("exponential in Pareto", "boundary", losses(exponential, "exponential", "pareto"), BOUNDARY),
    Scenario("no zero inflation, with a covariate in `zero`", "bootstrap", idle_zero_part, EXACT),
    Scenario(
        "Poisson in zero-inflated negative binomial",
        "bootstrap",
        counts(poisson, "poisson", "zero_inflated_negbin"),
        EXACT,
    ),
    # The log of a lognormal loss is symmetric, and these two families are mirror images on that scale.
    Scenario(
        "gamma and inverse gamma, on lognormal losses",
        "vuong",
        losses(lognormal, "gamma", "inverse_gamma"),
        AT_MOST,
    ),
    Scenario("two terms of equal effect, one in each model", "vuong", rival_terms(0.5), AT_MOST),
    Scenario("two idle terms, one in each model", "vuong", rival_terms(0.0), AT_MOST),
]


def rejection_rate(scenario, problems, seed=0):
    """Among the samples in which both models could be fitted; and how many others there were."""
    rng, rejected, failed = np.random.default_rng([seed, SCENARIOS.index(scenario)]), 0, 0
    for _ in range(problems):
        result = scenario.compare(rng)
        if any(result[name].status == "failed" for name in result):
            failed += 1
            continue
        versus = result.versus(*result, nsim=NSIM, seed=rng)
        assert versus.method == scenario.method, versus.test
        rejected += versus.p_value <= LEVEL
    return rejected / (problems - failed), failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000, help="samples for each scenario")
    problems = parser.parse_args().problems
    print(f"{problems:,} samples each, so a rate has a standard error of {(0.0475 / problems) ** 0.5:.1%}.\n")
    print("| Test | True null | Rejected | Goal | Failed fits |\n|---|---|---|---|---|")
    for scenario in SCENARIOS:
        (rate, failed), (low, high) = rejection_rate(scenario, problems), scenario.goal
        goal = f"{low:.1%} to {high:.1%}" + ("" if low <= rate <= high else ": **missed**")
        print(f"| {scenario.method} | {scenario.name} | {rate:.2%} | {goal} | {failed} |", flush=True)


if __name__ == "__main__":
    main()
