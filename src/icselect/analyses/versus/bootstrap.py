"""The null distribution of a gain in −2ℓ, simulated from the smaller model (Davison and Hinkley 1997)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from icselect import limits
from icselect.arrays import Floats
from icselect.ranking.grades import TOLERANCE
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.experiments import Experiment, require_one_scale
from icselect.simulation.batches import generator, run_batches
from icselect.simulation.scheme import ObservationScheme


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


def bootstrap(pair: CandidateSet, gain: float, nsim: int, seed: int, scheme: ObservationScheme) -> Bootstrap:
    """`pair` holds the larger model, then the smaller."""
    require_one_scale(pair)
    experiment = Experiment.of(pair, 1, pair.weights, scheme)
    limits.SIMULATED_VALUES.check(experiment.width * nsim, "Lower `nsim`.")
    work, together = partial(_gains, pair, experiment, seed), pair.batch_size(experiment.width)
    gains = np.concatenate(run_batches("Simulating the test", work, nsim, together))
    return Bootstrap(nsim, seed, int((gains >= gain - TOLERANCE).sum()), int(np.isnan(gains).sum()))


def _gains(pair: CandidateSet, experiment: Experiment, seed: int, numbers: range) -> Floats:
    samples = experiment.run(generator(seed, numbers.start), len(numbers))
    loglik = np.full((2, len(numbers)), np.nan)
    for group in pair.groups:
        for member, problems, estimates in samples.fits(group):
            loglik[member, problems] = estimates.loglik
    return np.maximum(2 * (loglik[0] - loglik[1]), 0.0)
