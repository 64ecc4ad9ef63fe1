"""Candidates on common rows, in groups that one batched solve can fit again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from icselect.arrays import Floats, Ints
from icselect.data.effects import Grouping, is_nested
from icselect.data.observations import Observations
from icselect.data.partitions.rows import needs_memory
from icselect.data.sampling import Units
from icselect.data.trials import single_trials
from icselect.errors import InputError
from icselect.ranking.comparability import require_one_success
from icselect.resampling.alignment import align
from icselect.resampling.refitting import fit_again

if TYPE_CHECKING:
    from icselect.data.formulas.transform import Transform
    from icselect.fitting import Estimate, Estimates
    from icselect.ranking.fits.fit import Fit

Summed = TypeVar("Summed")

_CELLS = 1 << 19  # problems × rows in one batch


@dataclass(frozen=True, eq=False)
class FitGroup:
    """Families that were fitted together, to the same terms."""

    members: tuple[int, ...]  # their places in the candidate set
    estimates: tuple[Estimate, ...]
    rows: Observations
    origin: Ints  # each row's place in their own dataset
    transform: Transform | None

    def only(self, members: Collection[int]) -> FitGroup:
        kept = [at for at, member in enumerate(self.members) if member in members]
        places, estimates = tuple(self.members[at] for at in kept), tuple(self.estimates[at] for at in kept)
        return replace(self, members=places, estimates=estimates)

    def refit(self, weights: Floats, copies: bool = False) -> list[Estimates]:
        """Fit each family under these (problems, rows) weights. `copies` is as for `fitting.refit`."""
        rearranged = self.rows is not self.estimates[0].observations
        return fit_again(
            self.estimates, int(weights[0].sum()), weights, self.rows if rearranged else None, copies
        )


@dataclass(frozen=True, eq=False)
class CandidateSet:
    """Row i is the same observation in every group. Of a binary outcome, each trial is an observation,
    unless some candidate takes the trials of a row as dependent.
    """

    names: tuple[str, ...]
    groups: tuple[FitGroup, ...]
    weights: Floats  # how many observations each row stands for
    cluster: Ints | None

    @classmethod
    def of(cls, fits: Sequence[Fit], sampled: bool = False) -> CandidateSet:
        """Of a partitioned table the rows are a sample, which a caller accepts with `sampled`."""
        datasets = list(dict.fromkeys(fit.dataset for fit in fits))
        if any(dataset.sampled for dataset in datasets):
            if not sampled:
                raise needs_memory("This analysis")
            if len(datasets) > 1:
                raise needs_memory("Matching the rows of separate calls", "Give the formulas to one call.")
        if len(datasets) > 1:
            require_one_success(dataset.fingerprint for dataset in datasets)
        orders = dict(zip(datasets, align(datasets), strict=True))
        # In one pass, since a large search lets go of its fits and makes them anew when next asked.
        estimates, models = zip(*((fit.estimate, fit.model) for fit in fits), strict=True)
        together: dict[object, list[int]] = {}
        for place, estimate in enumerate(estimates):
            together.setdefault(estimate.multistart, []).append(place)

        groups, dependent = [], any(map(_keeps_trials_together, estimates))
        for members in together.values():
            first, own = fits[members[0]], tuple(estimates[member] for member in members)
            rows, origin = _arrange(own[0].observations, orders[first.dataset], dependent)
            groups.append(FitGroup(tuple(members), own, rows, origin, models[members[0]].transform))

        clusters = (group.rows.cluster for group in groups if group.rows.cluster is not None)
        return cls(tuple(fit.name for fit in fits), tuple(groups), rows.row_weights, next(clusters, None))

    @property
    def units(self) -> Units | None:
        """The design's independent units, with their strata."""
        return next((Units.of(group.rows) for group in self.groups if group.rows.cluster is not None), None)

    @property
    def has_effects(self) -> bool:
        return any(group.rows.effects is not None for group in self.groups)

    def resampled_grouping(self) -> Grouping | None:
        """The factor whose groups a bootstrap draws: the outermost, and of crossed ones the largest."""
        every = [grouping for group in self.groups for grouping in group.rows.effects or ()]

        def is_inner(own: Grouping) -> bool:
            return any(
                len(other.levels) < len(own.levels) and is_nested(own.codes, other.codes) for other in every
            )

        outer = [own for own in every if not is_inner(own)]
        return None if self.cluster is not None else max(outer, key=lambda own: len(own.levels), default=None)

    def in_clusters(self, cluster: Ints) -> CandidateSet:
        groups = (replace(group, rows=replace(group.rows, cluster=cluster)) for group in self.groups)
        return replace(self, groups=tuple(groups), cluster=cluster)

    @property
    def n(self) -> int:
        return round(self.weights.sum())

    @property
    def trials_per_unit(self) -> float:
        """The observations in an average unit of resampling: 1, unless rows of trials stay whole."""
        rows = self.groups[0].rows
        return rows.n / self.n if rows.trials is not None else 1.0

    @property
    def origin(self) -> Ints:
        """Each row's place in the dataset of the first fit."""
        return next(iter(self))[1].origin

    def __iter__(self) -> Iterator[tuple[Estimate, FitGroup]]:
        """Each candidate with its group, in the order given."""
        found = {
            member: (estimate, group)
            for group in self.groups
            for member, estimate in zip(group.members, group.estimates, strict=True)
        }
        return (found[member] for member in range(len(self.names)))

    def total(self, task: Callable[..., Summed], merge: Callable[[Summed, Summed], Summed]) -> Summed:
        """A task summed over every block of rows. It gets the block's number, and each candidate's rows."""
        first, *others = (estimate for estimate, _ in self)
        if first.partitioned_rows is None:
            return task(0, *(group.rows for _, group in self))
        dependent = any(map(_keeps_trials_together, (first, *others)))
        return first.total(partial(_on_single_trials, task, dependent), *others, merge=merge)

    def reversed(self) -> CandidateSet:
        last = len(self.names) - 1
        groups = (replace(g, members=tuple(last - member for member in g.members)) for g in self.groups)
        return replace(self, names=self.names[::-1], groups=tuple(groups))

    def batch_size(self, rows: int | None = None) -> int:
        """How many problems to solve at once, on these many rows or else on the candidate set's own."""
        if self.has_effects:  # each problem has groups of its own
            return 1
        widest = max(len(estimate.vector) for estimate, _ in self)
        return max(1, _CELLS // ((rows or len(self.weights)) + 4 * widest**2))


def _keeps_trials_together(estimate: Estimate) -> bool:
    """Robust errors take each row as a unit, since its trials may vary more than a binomial's."""
    return estimate.family.kernel.dependent_trials or (
        estimate.robust and estimate.observations.cluster is None
    )


def _on_single_trials(
    task: Callable[..., Summed], dependent: bool, block: int, *rows: Observations
) -> Summed:
    return task(block, *(single_trials(own, dependent)[0] for own in rows))


def _arrange(rows: Observations, order: Ints | None, dependent: bool) -> tuple[Observations, Ints]:
    """The rows in the common order, and where each came from."""
    if order is None:
        return single_trials(rows, dependent)
    if rows.weighted_sample:
        raise InputError("With `sampling_weights`, give the formulas to one call, to share their rows.")
    rows, places = single_trials(replace(rows.take(order), weights=None), dependent)
    return rows, order[places]
