"""Random count problems, with every option, against a slow multi-start optimiser.

A fit is short if the optimiser finds a log-likelihood more than 0.01 above it. It is too high if an
independent formula, at the fit's own predictors, gives more than 0.01 less.

    python -m studies.counts --problems 270
"""

import argparse
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import icselect as ics
from icselect.families.counts import CATALOGUE
from studies.count_formulas import base_name, row_logliks

TOLERANCE = 0.01
STEP = 1e-7
SHAPES = {"poisson": (), "geometric": (), "binomial": (), "delaporte": ("spread", "share")}


@dataclass
class Problem:
    family: str
    formula: str
    data: dict
    options: dict

    def fit(self):
        return ics.counts(self.formula, self.data, families=[self.family], **self.options)[self.family]

    def logliks(self, family, predictors, copies=1):
        """The log-likelihood at each of several sets of predictors, which broadcast to (copies, rows)."""
        y = self.data["y"]

        def stacked(values):
            return np.broadcast_to(values, (copies, len(y))).ravel()

        predictors = {name: stacked(value) for name, value in predictors.items()}
        censored, truncated = stacked(self.data.get("more", False)), "zero_truncated" in self.options
        rows = row_logliks(family, predictors, stacked(y), censored, truncated)
        return np.sum(rows.reshape(copies, -1) * self.data.get("w", 1.0), axis=1)


def draw_counts(rng, mean):
    """Counts from one of several shapes, most of which are in no family."""
    n, kind = len(mean), rng.integers(6)
    if kind == 0:
        trials = np.ceil(mean.max() * rng.uniform(1.2, 3))
        return rng.binomial(int(trials), mean / trials)
    theta = np.exp(rng.uniform(-1.5, 2.5))
    factor = [
        1.0,
        rng.gamma(theta, 1 / theta, n),
        rng.gamma(theta * mean, 1 / (theta * mean)),
        rng.lognormal(0, rng.uniform(0.2, 1), n),
        np.where(rng.random(n) < 0.1, 4.0, 0.7),
    ][kind - 1]
    return rng.poisson(mean * factor)


def make_problem(seed, family, n=None):
    rng = np.random.default_rng(seed)
    n = n or int(np.exp(rng.uniform(np.log(15), np.log(400))))
    plain, options = family == base_name(family), {}
    data = {"x": rng.standard_normal(n), "g": (np.arange(n) % 3 == 0) * 1.0}
    formula = str(rng.choice(["y ~ 1", "y ~ x", "y ~ x + g"]))
    location = rng.uniform(-1, 2) + 0.4 * data["x"] * ("x" in formula) + 0.5 * data["g"] * ("g" in formula)
    mean = np.exp(np.broadcast_to(location, n))
    if base_name(family) == "binomial" and rng.random() < 0.5:
        data["m"], options["trials"] = rng.integers(3, 12, n).astype(float), "m"
        y = rng.binomial(data["m"].astype(int), expit(location - 1))
    else:
        if rng.random() < 0.35:
            data["e"], options["exposure"] = rng.uniform(0.1, 1.5, n), "e"
        y = draw_counts(rng, mean * data.get("e", 1.0))
    if rng.random() < 0.4:
        y = y * (rng.random(n) > expit(rng.uniform(-2, 0) + 0.5 * data["x"]))
    data["y"] = np.minimum(y, 80).astype(float)
    if rng.random() < 0.25:
        data["w"], options["weights"] = rng.integers(1, 6, n).astype(float), "w"
    if rng.random() < 0.25:
        cap = max(np.ceil(np.quantile(y, 0.9)), 3)
        data["more"], data["y"], options["censored"] = y >= cap, np.minimum(data["y"], cap), "more"
    if not plain and rng.random() < 0.35:
        options["zero"] = "x"
    if SHAPES.get(base_name(family), True) and rng.random() < 0.2:
        options["dispersion"] = "g"
    if plain and rng.random() < 0.3 and np.count_nonzero(y) >= 10:
        data, options["zero_truncated"] = {name: column[y > 0] for name, column in data.items()}, True
    return Problem(family, formula, data, options)


def slow_maximum(problem, rng, starts):
    """The best of several runs of L-BFGS-B on numerical gradients, at each number of trials worth trying."""
    data, options, base = problem.data, problem.options, base_name(problem.family)
    y, offset = data["y"], np.log(data.get("e", 1.0))
    terms = {"location": [name for name in "xg" if name in problem.formula]}
    terms |= {name: [] for name in SHAPES.get(base, ("spread",))}
    if "dispersion" in options:
        terms["spread"] = ["g"]
    if base != problem.family:
        terms["zero"] = ["x"] if "zero" in options else []
    designs = {
        name: np.column_stack([np.ones(len(y)), *(data[c] for c in used)]) for name, used in terms.items()
    }
    cuts = np.cumsum([design.shape[1] for design in designs.values()])

    def loss(vector, known):
        vectors = np.vstack([vector, vector + STEP * np.eye(len(vector))])
        parts = zip(designs.items(), np.split(vectors, cuts[:-1], axis=1), strict=True)
        predictors = {name: part @ design.T for (name, design), part in parts} | known
        predictors["location"] += offset
        if base == "com_poisson":  # its plain formula is slow for a large mean, and unsteady for a large ν
            predictors["spread"] = np.maximum(predictors["spread"], -5)
            predictors["location"] = np.minimum(predictors["location"], np.log(2 * y.max() + 2))
        values = -problem.logliks(problem.family, predictors, len(vectors))
        return (
            (values[0], (values[1:] - values[0]) / STEP) if np.isfinite(values).all() else (1e6, 0 * vector)
        )

    held = [{"size": data["m"]}] if "trials" in options else [{}]
    if base == "binomial" and "trials" not in options:
        held = [{"trials": np.log(max(y.max(), 1) + more)} for more in (0, 1, 2, 3, 5, 8, 15, 40, 1e6)]
        starts = 1
    best = np.inf
    for known in held:
        for start in range(starts):
            vector = rng.normal(0, 1.5 * (start > 0), cuts[-1])
            vector[: cuts[0]] *= 0.2
            vector[0] += np.log(y.mean() + 0.05) - 1.5 * ("trials" in options)
            bounds = [(-30, 30)] * len(vector)
            run = minimize(
                loss, vector, (known,), "L-BFGS-B", jac=True, bounds=bounds, options={"maxfun": 120}
            )
            best = min(best, run.fun)
    return -best


def excess(problem, fit):
    """The fit's log-likelihood, less that of the plain formulas at its predictors."""
    # At an edge those formulas need a wider range than float64's.
    predictors = {name: np.longdouble(value) for name, value in fit.estimate.distribution().eta.items()}
    return fit.loglik - problem.logliks(fit.estimate.model.name, predictors)[0]


@np.errstate(all="ignore")
def judge(problem, rng, starts):
    """The fit's status, or its fault; and the size of a fault."""
    fit = problem.fit()
    if fit.status == "failed":
        return "failed", fit.estimate.reason
    if not abs(too_high := excess(problem, fit)) <= TOLERANCE:
        return "too high", too_high
    shortfall = slow_maximum(problem, rng, starts) - fit.loglik
    return ("short", shortfall) if shortfall > TOLERANCE else (fit.status, None)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--problems", type=int, default=1620)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first problem")
    parser.add_argument("--starts", type=int, default=4)
    arguments = parser.parse_args()
    tally, faults = Counter(), []
    for seed in range(arguments.first, arguments.first + arguments.problems):
        problem = make_problem(seed, CATALOGUE.names[seed % len(CATALOGUE.names)])
        outcome, detail = judge(problem, np.random.default_rng(seed), arguments.starts)
        tally.update([(base_name(problem.family), outcome), ("all", outcome)])
        if detail is not None:
            what = (
                f"{problem.family}, {problem.formula}, {len(problem.data['y'])} rows, {list(problem.options)}"
            )
            faults.append(f"- {seed} ({what}): {outcome}, {detail}")

    outcomes = ("ok", "boundary", "failed", "short", "too high")
    print("| family, with its zero-modified forms | " + " | ".join(outcomes) + " |")
    print("|---" * (len(outcomes) + 1) + "|")
    for name in (*dict.fromkeys(map(base_name, CATALOGUE.names)), "all"):
        print(f"| {name} | " + " | ".join(str(tally[name, outcome]) for outcome in outcomes) + " |")
    print("", *faults, sep="\n")


if __name__ == "__main__":
    main()
