"""Small truncated loss regressions, whose maxima can rest on a few rows: do more starts find higher ones?

Every default family is challenged by our own solver, from random starts that the search does not use.
"""

import argparse
import itertools
import multiprocessing
from unittest.mock import patch

import numpy as np

import icselect as ics
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.multistart import strategies
from icselect.fitting.multistart.starts import Proposal, guesses
from studies.random_losses import random_problem

SHORT, STARTS = 0.01, 96


def problem_of(seed):
    return random_problem(seed, smallest=30, largest=200)


def is_truncated_regression(seed):
    problem = problem_of(seed)
    return bool(problem.covariates) and ((problem.floor > 0).any() or np.isfinite(problem.ceiling).any())


def random_starts(state):
    layout = state.node.layout
    if LOCATION in layout.roles:
        slot, guess = layout.slots[LOCATION], guesses(state.likelihood, state.node)[0]
        vectors = np.resize([guess[0], state.runs[state.node].points[0]], (STARTS, layout.size))
        sizes = state.likelihood.sketches(layout.kernel)[0].sd * np.geomspace(1, 30, STARTS)[:, None]
        vectors[:, slot] = guess[:, slot] + np.random.default_rng(5).normal(0, sizes, vectors[:, slot].shape)
        yield Proposal(state.node, vectors, np.zeros(STARTS, dtype=np.intp))


def study(seed):
    """By family, how far the fit is below its challenger. It is infinite where the fit failed."""
    formula, table, options = problem_of(seed).arguments()
    result = ics.severity(formula, table, **options)
    with patch.object(strategies, "FEW_ROWS", (*strategies.FEW_ROWS, random_starts)):
        rival = ics.severity(formula, table, **options)
    return {
        name: np.inf
        if result[name].status == "failed"
        else np.fmax(rival[name].loglik - result[name].loglik, 0)
        for name in result
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=100)
    parser.add_argument("--first", type=int, default=20_000, help="the first seed that is tried")
    options = parser.parse_args()
    seeds = filter(is_truncated_regression, itertools.count(options.first))
    seeds, shortfalls = list(itertools.islice(seeds, options.problems)), []
    with multiprocessing.Pool() as pool:
        for seed, found in zip(seeds, pool.imap(study, seeds), strict=True):
            shortfalls += found.values()
            if short := {name: round(float(gap), 2) for name, gap in found.items() if gap > SHORT}:
                print(f"problem {seed} ({problem_of(seed).description}): {short}", flush=True)
    gaps = np.array(shortfalls)[np.isfinite(shortfalls)]
    print(f"{len(shortfalls)} fits: {len(shortfalls) - len(gaps)} failed, {(gaps > SHORT).sum()} short.")
    print(f"The largest shortfall is {gaps.max():.2g}.")


if __name__ == "__main__":
    main()
