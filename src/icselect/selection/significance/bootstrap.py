"""The null distribution of a gain in −2ℓ, simulated from the smaller model (Davison and Hinkley 1997)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect import limits
from icselect.arrays import Floats
from icselect.selection.criteria import TOLERANCE
from icselect.selection.resampling.batches import generator, run_batches
from icselect.selection.resampling.panel import Panel
from icselect.selection.resampling.simulation import Experiment, Sampler, require_one_scale


@dataclass(frozen=True)
class Bootstrap:
    nsim: int
    seed: int
    reached: int  # samples with a gain as large as the one observed
    failed: int

    @property
    def p_value(self) -> float:
        """The observed sample counts as one. Like it, the others count only if both fits succeeded."""
        return (1 + self.reached) / (1 + self.nsim - self.failed)


def bootstrap(pair: Panel, gain: float, nsim: int, seed: int, sampler: Sampler) -> Bootstrap:
    """`pair` holds the larger model, then the smaller."""
    require_one_scale(pair)
    experiment = Experiment.of(pair, 1, pair.weights, sampler)
    limits.SIMULATED_VALUES.check(experiment.source.width * nsim, "Lower `nsim`.")
    work, together = partial(_gains, pair, experiment, seed), pair.batch_size(experiment.source.width)
    gains = np.concatenate(run_batches("Simulating the test", work, nsim, together))
    return Bootstrap(nsim, seed, int((gains >= gain - TOLERANCE).sum()), int(np.isnan(gains).sum()))


def _gains(pair: Panel, experiment: Experiment, seed: int, numbers: range) -> Floats:
    samples = experiment.run(generator(seed, numbers.start), len(numbers))
    loglik = np.full((2, len(numbers)), np.nan)
    for group in pair.groups:
        for member, problems, estimates in samples.fits(group):
            loglik[member, problems] = estimates.loglik
    return np.maximum(2 * (loglik[0] - loglik[1]), 0.0)
