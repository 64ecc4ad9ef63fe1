"""With one fit taken as the truth: what each criterion picks, and how well that pick predicts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect.arrays import Floats
from icselect.fitting.likelihood import of_samples
from icselect.selection.resampling.batches import generator, run_batches
from icselect.selection.resampling.choices import NOBODY, Scoreboard, Tally
from icselect.selection.resampling.coverage import Coverage
from icselect.selection.resampling.held_out import held_out
from icselect.selection.resampling.panel import Panel
from icselect.selection.resampling.simulation import Experiment, Sampler

CRITERIA = ("aic", "bic")
_NEW_ROWS = 1000  # a pick is scored on at least this many new observations
_SHARING_ROWS = 50  # at most this many samples share one draw of the covariates and thresholds


@dataclass(frozen=True, eq=False)
class Recovered:
    """What the samples of one size showed."""

    tally: Tally
    # (criteria, samples): the pick's shortfall from the truth in log score, per new observation. Its mean is
    # the Kullback–Leibler divergence. NaN where no model could be fitted.
    losses: Floats


def recover(panel: Panel, truth: int, size: int, nsim: int, seed: int, sampler: Sampler) -> Recovered:
    work = partial(_batch, panel, truth, size, seed, sampler)
    together = min(panel.batch_size(max(size, _NEW_ROWS)), _SHARING_ROWS)
    first, *rest = batches = run_batches(f"Simulating n = {size:,}", work, nsim, together)
    return Recovered(
        sum((batch.tally for batch in rest), first.tally), np.hstack([batch.losses for batch in batches])
    )


def _batch(panel: Panel, truth: int, size: int, seed: int, sampler: Sampler, numbers: range) -> Recovered:
    rng, count = generator(seed, size, numbers.start), len(numbers)
    times = _spread_over_rows(panel.weights, size, rng)
    samples = Experiment.of(panel, truth, times, sampler).run(rng, count)
    # New responses on the same rows: this is the prediction whose loss AIC estimates.
    new = Experiment.of(panel, truth, times * np.ceil(_NEW_ROWS / size), sampler).run(rng, count)

    board = Scoreboard(CRITERIA, len(panel.names), count)
    scores = np.full((len(panel.names), count), np.nan)
    for group in panel.groups:
        coverage, (new_rows, possible) = Coverage(group.rows.designs, times[None]), new.seen_by(group)
        for member, problems, estimates in samples.fits(group):
            board.enter(member, estimates, coverage.k(estimates), problems)
            rows = of_samples(new_rows, problems)
            mean = _mean(held_out(estimates, rows), rows.weights)
            scores[member, problems] = np.where(possible[problems], mean, -np.inf)

    true, rows = list(panel)[truth][0], new.seen_by(new.experiment.truth)[0]
    ideal = _mean(np.array([true.pointwise(of_samples(rows, i)) for i in range(count)]), rows.weights)
    picks = board.choices()
    losses = np.where(picks == NOBODY, np.nan, ideal - scores[picks, np.arange(count)])
    return Recovered(board.tally(), losses)


def _mean(scores: Floats, weights: Floats | None) -> Floats:
    """Of each sample. A table's empty cell may be impossible, and counts for nothing."""
    return np.average(scores if weights is None else np.where(weights > 0, scores, 0.0), 1, weights)


def _spread_over_rows(weights: Floats, size: int, rng: np.random.Generator) -> Floats:
    """How many of `size` observations fall on each row: in proportion, as nearly as whole numbers allow."""
    order, times = rng.permutation(len(weights)), np.empty(len(weights))
    reached = np.cumsum(weights[order])
    times[order] = np.diff(np.floor(reached / reached[-1] * size + rng.random()), prepend=0)
    return times
