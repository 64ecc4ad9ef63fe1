"""With one fit taken as the truth: what each criterion picks, and how well that pick predicts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.fitting import of_samples
from icselect.ranking.criteria import AIC, BIC
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.coverage import Coverage
from icselect.resampling.experiments import Experiment
from icselect.resampling.held_out import held_out
from icselect.resampling.scoreboard import NOBODY, ChoiceCounts, Scoreboard
from icselect.simulation.batches import generator, run_batches
from icselect.simulation.scheme import ObservationScheme

CRITERIA = (AIC, BIC)
_NEW_ROWS = 1000  # a pick is scored on at least this many new observations
_SHARING_ROWS = 50  # at most this many samples share one draw of the covariates and thresholds


@dataclass(frozen=True, eq=False)
class Recovered:
    """What the samples of one size showed."""

    choice_counts: ChoiceCounts
    # (criteria, samples): the pick's shortfall from the truth in log score, per new observation. Its mean is
    # the Kullback–Leibler divergence. NaN where no model could be fitted.
    losses: Floats


def recover(
    candidate_set: CandidateSet, truth: int, size: int, nsim: int, seed: int, scheme: ObservationScheme
) -> Recovered:
    work = partial(_batch, candidate_set, truth, size, seed, scheme)
    together = min(candidate_set.batch_size(max(size, _NEW_ROWS)), _SHARING_ROWS)
    first, *rest = batches = run_batches(f"Simulating n = {size:,}", work, nsim, together)
    return Recovered(
        sum((batch.choice_counts for batch in rest), first.choice_counts),
        np.hstack([batch.losses for batch in batches]),
    )


def _batch(
    candidate_set: CandidateSet, truth: int, size: int, seed: int, scheme: ObservationScheme, numbers: range
) -> Recovered:
    rng, count = generator(seed, size, numbers.start), len(numbers)
    times = _spread_over_rows(candidate_set.weights, max(round(size / candidate_set.trials_per_unit), 1), rng)
    samples = Experiment.of(candidate_set, truth, times, scheme).run(rng, count)
    # New responses on the same rows: this is the prediction whose loss AIC estimates.
    new = Experiment.of(candidate_set, truth, times * np.ceil(_NEW_ROWS / size), scheme).run(rng, count)

    board = Scoreboard(CRITERIA, len(candidate_set.names), count)
    scores = np.full((len(candidate_set.names), count), np.nan)
    for group in candidate_set.groups:
        coverage, (new_rows, possible) = Coverage.under(group.rows.designs, times[None]), new.seen_by(group)
        for member, problems, estimates in samples.fits(group):
            board.enter(member, estimates, coverage.k(estimates), problems)
            rows = of_samples(new_rows, problems)
            mean = _mean(held_out(estimates, rows), rows.weights)
            scores[member, problems] = np.where(possible[problems], mean, -np.inf)

    true, rows = list(candidate_set)[truth][0], new.seen_by(new.experiment.truth)[0]
    ideal = _mean(np.array([true.pointwise(of_samples(rows, i)) for i in range(count)]), rows.weights)
    picks = board.choices()
    losses = np.where(picks == NOBODY, np.nan, ideal - scores[picks, np.arange(count)])
    return Recovered(board.choice_counts(), losses / candidate_set.trials_per_unit)


def _mean(scores: Floats, weights: Floats | None) -> Floats:
    """Of each sample. A table's empty cell may be impossible, and counts for nothing."""
    return np.average(scores if weights is None else np.where(weights > 0, scores, 0.0), 1, weights)


def _spread_over_rows(weights: Floats, size: int, rng: np.random.Generator) -> Floats:
    """How many of `size` observations fall on each row: in proportion, as nearly as whole numbers allow."""
    order, times = rng.permutation(len(weights)), np.empty(len(weights))
    reached = np.cumsum(weights[order])
    times[order] = np.diff(np.floor(reached / reached[-1] * size + rng.random()), prepend=0)
    return times
