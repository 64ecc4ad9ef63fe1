"""Do the severity fits reach the maximum? Random problems against a slow multi-start optimiser.

Every problem is fitted with all 18 families. One of those fits, drawn with a bias to the families with
most shapes, is then challenged. Each `ok` fit challenged is also evaluated by the plain formulas at its
own parameters, which would show a log-likelihood that is too high.
"""

import argparse
import collections
import multiprocessing

import numpy as np

import icselect as ics
from studies.random_losses import random_problem
from studies.slow_severity import LAWS, SlowLikelihood, shape_count

SHORT = 0.01


def point_of(fit, family):
    """The fit's parameters, as the slow likelihood takes them."""
    coefficients, params = list(fit.coef.values()), dict(fit.params)
    if family == "inverse_gaussian":
        return np.array([*coefficients, np.log(params["theta"]) - coefficients[0]])
    if family == "generalized_gamma":
        return np.array([*coefficients, np.log(params["sigma"]), params["q"]])
    shapes = LAWS[family].__code__.co_varnames[1 : 1 + shape_count(family)]
    return np.array([*coefficients, *(np.log(params[name]) for name in shapes)])


def challenge(problem, family, fit, rng):
    """How far the fit is below the slow optimiser's best, and how far above its own plain value.

    The third result says whether the optimiser claimed a higher value that mpmath could not evaluate.
    """
    rows = problem.lower, problem.upper, problem.floor, problem.ceiling, problem.weights, problem.design
    slow = SlowLikelihood(family, *rows)
    shortfall, unconfirmed = -np.inf, False
    for value, point in slow.maximise(rng, starts=2 + 2 * shape_count(family)):
        if value > fit.loglik + shortfall:
            value = slow.exactly(point) if value > fit.loglik + SHORT / 10 else value
            unconfirmed |= np.isnan(value)
            shortfall = np.fmax(shortfall, value - fit.loglik)
    excess = 0.0
    if fit.status == "ok":
        with np.errstate(all="ignore"):
            excess = fit.loglik - slow(point_of(fit, family))
        if not abs(excess) < 1e-5:
            excess = fit.loglik - slow.exactly(point_of(fit, family))
    return shortfall, excess, unconfirmed


def study(task):
    seed, challenges = task
    problem, rng = random_problem(seed), np.random.default_rng(seed)
    formula, table, options = problem.arguments()
    result = ics.severity(formula, table, families="all", **options)
    statuses = [result[family].status for family in LAWS]
    lines = [
        f"failed: {family} ({result[family].reason})" for family in LAWS if result[family].status == "failed"
    ]
    odds = np.array([3.0 ** shape_count(family) for family in LAWS])
    errors = []
    for family in rng.choice(list(LAWS), challenges, replace=False, p=odds / odds.sum()).tolist():
        if result[family].status != "failed":
            errors.append(challenge(problem, family, result[family], rng))
            if max(errors[-1][0], abs(errors[-1][1])) > SHORT / 5:
                lines.append(f"{family} is {errors[-1][0]:.3g} short and {errors[-1][1]:.3g} high")
    return statuses, errors, [f"problem {seed} ({problem.description}): {line}" for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first problem")
    parser.add_argument("--challenges", type=int, default=1, help="families challenged in each problem")
    parser.add_argument("--processes", type=int, default=None)
    options = parser.parse_args()
    tasks = [(options.first + number, options.challenges) for number in range(options.problems)]
    statuses, errors = collections.Counter(), [(-np.inf, 0.0, False)]
    with multiprocessing.Pool(options.processes) as pool:
        for found, gaps, lines in pool.imap(study, tasks):
            statuses.update(found)
            errors += gaps
            for line in lines:
                print(line, flush=True)
    shortfalls, excesses, unconfirmed = np.array(errors).T
    figures = {
        "problems": options.problems,
        "fits": statuses.total(),
        **{status: f"{statuses[status] / statuses.total():.2%}" for status in ("ok", "boundary", "failed")},
        "fits challenged": len(errors) - 1,
        f"more than {SHORT} short": int((shortfalls > SHORT).sum()),
        "with a higher claim that could not be evaluated": int(unconfirmed.sum()),
        "largest shortfall": f"{shortfalls.max():.2g}",
        "largest error at the fit's own parameters": f"{np.nanmax(np.abs(excesses)):.2g}",
    }
    print(
        "\n| Severity | |\n|---|---|", *(f"| {name} | {value} |" for name, value in figures.items()), sep="\n"
    )


if __name__ == "__main__":
    main()
