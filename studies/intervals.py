"""How often 95% intervals hold the true figure, in samples of 500.

The true figures come from SciPy. Each scenario's first family is the one that drew the sample, or holds it
as a limit. Each cell is the coverage of the mean, the 99% VaR, the 99% TVaR and a layer from the 95% point to
the 99.5% point.

    python -m studies.intervals --problems 200
"""

import argparse
from dataclasses import dataclass, field

import numpy as np
from scipy import integrate, stats

import icselect as ics

N = 500
LEVEL = 0.99


@dataclass(frozen=True)
class Scenario:
    name: str
    truth: stats.rv_continuous
    families: list[str]
    deductible: float = 0.0
    options: dict = field(default_factory=dict)

    def isf(self, share):
        return self.truth.isf(share * self.truth.sf(self.deductible))

    def area(self, low, high):
        return integrate.quad(self.truth.sf, low, high)[0] / self.truth.sf(self.deductible)

    def figures(self):
        """The layer, and the true value of each figure."""
        attachment, exhaustion, point = self.isf(np.array([0.05, 0.005, 1 - LEVEL]))
        mean = self.deductible + self.area(self.deductible, np.inf)
        tvar = point + self.area(point, np.inf) / (1 - LEVEL)
        return (exhaustion - attachment, attachment), [mean, point, tvar, self.area(attachment, exhaustion)]


SCENARIOS = [
    Scenario("lognormal", stats.lognorm(1.0), ["lognormal", "inverse_gaussian", "loglogistic"]),
    Scenario("Pareto, alpha 2.5", stats.lomax(2.5), ["pareto", "weibull", "lognormal"]),
    Scenario("Burr, deductible and limit", stats.burr12(1.5, 1.4), ["burr", "lognormal"], 0.2, {"limit": 8}),
    Scenario("exponential, the limit of Pareto", stats.expon(), ["pareto", "exponential", "weibull"]),
    Scenario("Pareto, alpha 20, near that limit", stats.lomax(20), ["pareto", "exponential", "weibull"]),
    Scenario("single Pareto, a limit above the deductible", stats.pareto(2.5), ["pareto", "lognormal"], 1.0),
]


def coverage(scenario, problems, nboot, seed):
    """The share of samples with the first family at a boundary, and (first family, average) × figures."""
    layer, truth = scenario.figures()
    boundaries, covered = 0, np.zeros((2, len(truth)))
    for problem in range(problems):
        losses = scenario.isf(np.random.default_rng([*seed, problem]).random(N))
        options = {"deductible": scenario.deductible, "families": scenario.families, **scenario.options}
        result = ics.severity(losses, **options)
        table = result.quantities(LEVEL, LEVEL, layers=[layer], interval=0.95, nboot=nboot, seed=problem)
        rows = table.loc[[scenario.families[0], "averaged"], ~table.columns.str.startswith("paid_")]
        low, high = (rows.filter(like=end).to_numpy() for end in ("_low", "_high"))
        covered += (low <= truth) & (truth <= high)
        boundaries += result[scenario.families[0]].status == "boundary"
    return boundaries / problems, covered / problems


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=200, help="samples for each scenario")
    parser.add_argument(
        "--nboot", type=int, help="resamples, in place of the default; 0 for the delta method"
    )
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Truth | At a boundary | True family | Average |\n|---|---|---|---|")
    found = []
    for place, scenario in enumerate(SCENARIOS):
        boundary, shares = coverage(scenario, arguments.problems, arguments.nboot, (arguments.seed, place))
        found.append(shares)
        print(f"| {scenario.name} | {boundary:.0%} | {cells(shares)} |", flush=True)
    print(f"| all | | {cells(np.mean(found, axis=0))} |")


def cells(shares):
    return " | ".join(", ".join(f"{100 * share:.1f}" for share in row) for row in shares)


if __name__ == "__main__":
    main()
