"""Small count problems with `zero` or `dispersion` terms, against the solver from 30 random starts.

Such likelihoods have many maxima, some resting on a few rows. A fit is short if a random start ends more
than 0.01 above it, and too high if an independent formula, at its own predictors, gives more than 0.01 less.

    python -m studies.count_starts --problems 240
"""

import argparse
from collections import Counter

import numpy as np
from scipy.special import expit

from icselect.families.counts import CATALOGUE
from icselect.fitting import InMemoryLikelihood
from icselect.fitting.multistart.profiles import round_integer
from icselect.fitting.multistart.start_sets import StartSet, maximize_sets
from icselect.fitting.multistart.starts import guesses
from studies.count_formulas import base_name
from studies.counts import SHAPES, TOLERANCE, Problem, draw_counts, excess

WITH_SPREAD = [name for name in CATALOGUE.names if SHAPES.get(base_name(name), True)]
FAMILIES = [name for name in CATALOGUE.names if name in WITH_SPREAD or name != base_name(name)]


def make_problem(seed):
    rng, family = np.random.default_rng([7, seed]), FAMILIES[seed % len(FAMILIES)]
    n = int(np.exp(rng.uniform(np.log(20), np.log(400))))
    data = {"x": rng.standard_normal(n), "z": rng.standard_normal(n), "u": rng.exponential(size=n)}
    data |= {"g": (rng.random(n) < 0.35) * 1.0, "f": rng.choice(list("abc"), n)}
    formula = str(rng.choice(["y ~ 1", "y ~ x", "y ~ x + g", "y ~ x + z + f"]))
    location = rng.uniform(-1, 2) + 0.4 * data["x"] * ("x" in formula) + 0.5 * data["g"] * ("g" in formula)
    y = draw_counts(rng, np.exp(location + 0.3 * data["z"] * (rng.random() < 0.3)))
    if rng.random() < 0.5:
        y = y * (rng.random(n) > expit(rng.uniform(-2, 0) + rng.uniform(0, 1) * data["x"]))
    data["y"], options = np.minimum(y, 80.0), {}

    def terms(most):
        return " + ".join(rng.choice(list("xzugf"), rng.integers(1, most + 1), replace=False))

    if family in WITH_SPREAD and (not family.startswith("zero") or rng.random() < 0.5):
        options["dispersion"] = terms(2)
    if family != base_name(family) and (not options or rng.random() < 0.6):
        options["zero"] = terms(3)
    return Problem(family, formula, data, options)


def best_of_random_starts(estimate, rng, count):
    likelihood, node = InMemoryLikelihood(estimate.observations), estimate.multistart.graph.roots[0]
    layout = node.layout
    noise = rng.normal(size=(count, layout.size)) * rng.choice([1.0, 2.0, 3.0], (count, 1)) * layout.free
    noise[:, layout.slots["location"]] *= 0.2
    points = guesses(likelihood, node)[0] + noise
    attempt = StartSet(layout, points, np.zeros(count, dtype=int), layout.free)
    return np.nanmax(round_integer(likelihood, attempt, maximize_sets(likelihood, [attempt])[0]).values)


@np.errstate(all="ignore")
def judge(problem, rng, starts):
    """The fit's status, or its fault; and the size of a fault."""
    fit = problem.fit()
    if fit.status == "failed":
        return "failed", fit.estimate.reason
    if (too_high := excess(problem, fit)) > TOLERANCE:
        return "too high", too_high
    shortfall = best_of_random_starts(fit.estimate, rng, starts) - fit.loglik
    return ("short", shortfall) if shortfall > TOLERANCE else (fit.status, None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=2400)
    parser.add_argument("--first", type=int, default=10_000, help="the seed of the first problem")
    parser.add_argument("--starts", type=int, default=30)
    arguments = parser.parse_args()
    tally = Counter()
    for seed in range(arguments.first, arguments.first + arguments.problems):
        problem = make_problem(seed)
        outcome, detail = judge(problem, np.random.default_rng([8, seed]), arguments.starts)
        tally[outcome] += 1
        if detail is not None:
            what = f"{problem.family}, {problem.formula}, {len(problem.data['y'])} rows, {problem.options}"
            print(f"- {seed} ({what}): {outcome}, {detail}", flush=True)
    print(", ".join(f"{tally[name]} {name}" for name in ("ok", "boundary", "failed", "short", "too high")))


if __name__ == "__main__":
    main()
