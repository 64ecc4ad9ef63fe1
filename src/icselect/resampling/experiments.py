"""Samples drawn from one candidate, and every candidate fitted to them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from icselect import limits
from icselect.arrays import Flags, Floats, Ints
from icselect.data.observations import Observations
from icselect.errors import InputError
from icselect.fitting import of_samples
from icselect.pieces import repeated
from icselect.resampling.refitting import fit_again
from icselect.simulation.samplers import RowSampler, Sampler, choose_sampler, require_simulable
from icselect.simulation.scheme import ObservationScheme

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform
    from icselect.fitting import Estimates
    from icselect.resampling.candidate_set import CandidateSet, FitGroup


@dataclass(frozen=True, eq=False)
class Experiment:
    """Each of a candidate set's rows, observed so many `times` under one of its models."""

    truth: FitGroup
    times: Floats
    sampler: Sampler

    @classmethod
    def of(
        cls, candidate_set: CandidateSet, model: int, times: Floats, scheme: ObservationScheme
    ) -> Experiment:
        """`scheme` is that of the true `model`."""
        require_simulable(scheme)
        if scheme.rows.weighted_sample:
            raise InputError(
                "This takes whole samples simulated from a model, and no model here says how a survey with "
                "`sampling_weights` drew its rows. Use stability(), which resamples its units."
            )
        estimate, truth = list(candidate_set)[model]
        part = scheme.take(truth.origin[times > 0], times[times > 0])
        part = replace(
            part, rows=replace(part.rows, cluster=None, strata=None)
        )  # the model's rows are independent
        if part.rows.support.of_trials and truth.rows.size is None:  # the set has single trials
            part = replace(part, rows=replace(part.rows, size=None))
        # A frequency table forgets which row is which, so no model may have anything of its own on the rows.
        own = any(g.rows.designs or g.rows.offset is not None or g.transform for g in candidate_set.groups)
        if not (own or candidate_set.has_effects):
            sampler, covered = choose_sampler(estimate, part, 0, atoms=False)
            if covered is part:  # and not a random share of it
                return cls(truth, times, sampler)
        limits.SAMPLE_SIZE.check(part.count)
        return cls(truth, times, RowSampler(estimate, part))

    @property
    def width(self) -> int:
        """The rows of a sample."""
        return len(self.sampler.scheme.rows)

    def run(self, rng: np.random.Generator, count: int) -> Samples:
        """The responses lead with an axis of samples. In a frequency table, the weights do instead."""
        sample = self.sampler.sample(rng, count)
        rows = sample.observations()
        if sample.weights is not None:
            filled = np.flatnonzero(sample.weights.any(axis=0))
            rows = replace(rows.take(filled), weights=sample.weights[:, filled])
        return Samples(self, rows, count)


@dataclass(frozen=True, eq=False)
class Samples:
    experiment: Experiment
    drawn: Observations
    count: int

    def seen_by(self, group: FitGroup) -> tuple[Observations, Flags]:
        """The samples with this group's terms and on its scale, and which of them it can take at all."""
        drawn, times = self.drawn, self.experiment.times
        if drawn.weights is not None:
            return drawn, np.ones(self.count, dtype=bool)
        rows = replace(group.rows.take(repeated(times, len(times))), weights=None, cluster=None, strata=None)
        y, log_jacobian = _as_given(self.experiment.truth.transform, drawn.y), None
        if group.transform is not None:
            y, log_jacobian = group.transform.forward(y), group.transform.log_jacobian(y)
        possible = np.isfinite(y) if log_jacobian is None else np.isfinite(y) & np.isfinite(log_jacobian)
        if drawn.upper is not None:
            possible |= y == -np.inf  # left-censored
        if drawn.upper is None and group.estimates[0].family.kernel.logarithmic:
            possible &= y > 0
        return replace(rows, y=y, upper=drawn.upper, log_jacobian=log_jacobian), np.asarray(
            possible.all(axis=1)
        )

    def fits(self, group: FitGroup) -> Iterator[tuple[int, Ints, Estimates]]:
        """Each member of the group, the samples that it can take, and its fits to those."""
        rows, possible = self.seen_by(group)
        if len(problems := np.flatnonzero(possible)):
            rows, n = of_samples(rows, problems), int(self.experiment.times.sum())
            found = fit_again(group.estimates, n, rows.weights, replace(rows, weights=None))
            for member, estimates in zip(group.members, found, strict=True):
                yield member, problems, estimates


def require_one_scale(candidate_set: CandidateSet) -> None:
    """A transformation can be undone for each model, but differences of trend cannot."""
    first, *others = (_as_given(group.transform, group.rows.y) for group in candidate_set.groups)
    if not all(
        np.allclose(
            first, other, rtol=1e-6, atol=1e-9 * np.abs(first).max(where=np.isfinite(first), initial=0.0)
        )
        for other in others
    ):
        raise InputError("These fits bring their amounts to different money, so one sample cannot serve all.")


def _as_given(transform: Transform | None, y: Floats) -> Floats:
    return y if transform is None else transform.inverse(y)
