"""The likelihood of some observations, for any kernel, under one or many sets of weights or responses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.families.family import Setting
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.compression import WORTH_SUMMARY, can_summarise, join_tails, merge_ties, summarise
from icselect.fitting.kink_places import kink_places
from icselect.fitting.layout import Layout
from icselect.fitting.solver import Stopping
from icselect.fitting.sums import Request, Sums, total
from icselect.fitting.terms import Term, split

if TYPE_CHECKING:
    from icselect.data.partitions.rows import PartitionedRows

# A maximum can rest on a few rows: beside a wall or a corner, or where some are made certain zeros.
Detail = Literal["walls", "corners", "zeros"]

_SUBSAMPLE_ROWS = 8192
_ROWS_PER_COEFFICIENT = 100
_STAGE = 16  # very many rows are rehearsed on one in this many, and those on a subsample in turn
_NEIGHBOURS = 32  # which are fetched from memory together
_SKETCH_ROWS = 4096


def setting_of(rows: Observations) -> Setting:
    counts = rows.support.of_counts
    offset = rows.offset is not None and bool(np.ptp(rows.offset) > 0)
    return Setting(
        truncated_below=rows.floor is not None and bool(counts or rows.floor.min() > 0),
        truncated_above=rows.ceiling is not None and bool(rows.ceiling.max() < np.inf),
        censored=rows.upper is not None,
        varying_location=offset or "location" in rows.designs,
        offset=rows.offset is not None,
        dispersion_terms="dispersion" in rows.designs,
        zero_terms="zero" in rows.designs,
        sized=rows.size is not None,
        location_terms="location" in rows.designs,
        positive=not rows.support.signed or bool(rows.y.min() > 0),
        threshold=0.0 if rows.floor is None else float(rows.floor.min()),
        boxcox=_boxcox_scale(rows) if rows.boxcox else None,
    )


def _boxcox_scale(rows: Observations) -> tuple[float, float]:
    """The log of the geometric mean, or 0 where dividing would change the model; and the spread about it."""
    logs, design = np.log(rows.y), rows.designs.get("location")
    shiftable = rows.offset is None and (design is None or design.has_intercept)
    if rows.log_moments is not None:
        mean, square = rows.log_moments
        return mean * shiftable, float(np.sqrt(max(square - mean**2 * shiftable, 1e-24)))
    centre = float(np.mean(np.average(logs, axis=-1, weights=rows.weights))) if shiftable else 0.0
    return centre, max(float(np.sqrt(np.mean((logs - centre) ** 2))), 1e-12)


def of_samples(rows: Observations, samples: int | Ints) -> Observations:
    """Some of the samples, where the responses lead with an axis of them."""
    stacked: dict[str, Any] = {
        name: value[samples] for name, value in vars(rows).items() if getattr(value, "ndim", 0) == 2
    }
    return replace(rows, **stacked) if stacked else rows


@dataclass(frozen=True)
class Rehearsal:
    """A much cheaper likelihood, on which the search can be made first."""

    likelihood: Likelihood
    margin: float  # a model that trails another by this much there cannot lead it on all the rows
    summary: bool = False  # its values are those of all the rows, very nearly
    staged: bool = False  # it is large enough to have a rehearsal of its own

    @property
    def details(self) -> frozenset[Detail]:
        """Those that it shows as all the rows would."""
        return frozenset(["walls"] if self.summary else [])


class Likelihood:
    """A batch of problems on the same rows: `weights` or the responses may lead with an axis of them."""

    # A normal prior on the slopes. Only a subsample has one, to keep rare levels from running off.
    ridge = 0.0
    whole: PartitionedRows | None = None  # all the rows, where `observations` is only a sample of them

    def __init__(self, observations: Observations, weights: Floats | None = None, problems: int = 1) -> None:
        self.observations, self.problems = observations, problems
        self.weights = observations.weights if weights is None else weights
        self._terms: dict[bool, list[Term]] = {}
        self._joined: dict[bool, list[Term]] = {}
        self._sketches: dict[bool, Sketch] = {}
        self._constants: dict[bool, Floats] = {}

    @cached_property
    def setting(self) -> Setting:
        return setting_of(self.observations)

    @cached_property
    def counts(self) -> Ints:
        """The number of observations in each problem."""
        rows = self.observations
        if self.weights is None or self.weights is rows.weights:
            return np.full(self.problems, rows.n)
        trials = rows.size if rows.support.of_trials and rows.size is not None else 1.0
        return np.broadcast_to(np.round(np.sum(self.weights * trials, axis=-1)), self.problems).astype(
            np.intp
        )

    @cached_property
    def n(self) -> float:
        return float(self.counts.max())

    def observations_of(self, problem: int) -> Observations:
        """One problem's own observations. Rows that a resample leaves out stay, with no weight."""
        rows = of_samples(self.observations, problem)
        if self.weights is None or self.weights is rows.weights:
            return rows
        return replace(rows, weights=self.weights if self.weights.ndim == 1 else self.weights[problem])

    @cached_property
    def stopping(self) -> Stopping:
        """The last step moves a typical coefficient by at most 3e-6, or on very many rows by 3e-5."""
        if self.ridge:  # a subsample's maximum is itself further off than a decrement of 1
            return Stopping(self.n, 1e-3, last_step=1.0, steady=False)
        tolerance = min(max(1e-11 * self.n, 1e-10), 1e-3)
        # A rare level or an outlying row is far less certain than the typical coefficient.
        steady = bool(self.observations.designs)
        return Stopping(self.n, tolerance, min(1e-15 * self.n**2, 1e-3), steady)

    def terms(self, logarithmic: bool) -> list[Term]:
        if logarithmic not in self._terms:
            terms = split(self.observations, logarithmic, self.weights)
            self._terms[logarithmic] = [merge_ties(replace(term, rows=None)) for term in terms]
        return self._terms[logarithmic]

    def totals(self, requests: Sequence[Request]) -> list[Sums]:
        """One pass over the rows. Values leave out `constant`."""
        for logarithmic in {request.layout.kernel.logarithmic for request in requests} - self._joined.keys():
            self._joined[logarithmic] = join_tails(self.terms(logarithmic))
        return [total(self._joined[request.layout.kernel.logarithmic], request) for request in requests]

    def values(self, layout: Layout, vectors: Floats, problems: Ints) -> Floats:
        """The same without derivatives, for one kernel."""
        return self.totals([Request(layout, (), vectors, problems, order=0)])[0].value

    def constant(self, logarithmic: bool) -> Floats:
        """The Jacobians from the kernel's scale to the response as given, for each problem."""
        if logarithmic not in self._constants:
            rows, constant = self.observations, np.zeros(self.problems)
            if rows.log_jacobian is not None:
                constant += _weighted_sum(rows.log_jacobian, self.weights)
            for term in self.terms(True) if logarithmic else ():
                if term.kind == "density":
                    constant -= _weighted_sum(term.y, term.weights)
            self._constants[logarithmic] = constant
        return self._constants[logarithmic]

    def sketch(self, kernel: Kernel) -> Sketch:
        if kernel.logarithmic not in self._sketches:
            self._sketches[kernel.logarithmic] = sketch_of(self.terms(kernel.logarithmic), kernel.discrete)
        return self._sketches[kernel.logarithmic]

    def unit(self, kernel: Kernel) -> float:
        """A shift of the location that changes the model appreciably."""
        return 1.0 if kernel.logarithmic or kernel.discrete else self.sketch(kernel).sd

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        """For each vector, the intercepts at which the kink is worth trying, in ascending order."""
        terms = [term for term in self.terms(layout.kernel.logarithmic) if not term.window]
        return [
            kink_places(terms, layout, vector, problem)
            for vector, problem in zip(vectors, problems.tolist(), strict=True)
        ]

    def rehearsal(self, logarithmic: bool, discrete: bool) -> Rehearsal | None:
        """A summary of the values if there are no covariates, else a subsample; None if rows are few."""
        rows = self.observations
        if self.problems > 1 or len(rows) <= WORTH_SUMMARY:
            return None
        size = subsample_size(sum(design.width for design in rows.designs.values()))
        terms = self.terms(logarithmic)
        long = [term for term in terms if len(term) > WORTH_SUMMARY]
        if long and not discrete and all(map(can_summarise, long)):
            summary = Likelihood(rows, self.weights)
            summary.setting = self.setting
            summary._terms[logarithmic] = [summarise(term) if term in long else term for term in terms]
            # Its error at a corner grows with n.
            return Rehearsal(summary, margin=2.0 + self.n / 50_000, summary=True)
        if len(rows) < 3 * size or sum(map(len, terms)) < 2 * size:
            return None
        if len(rows) < 3 * size * _STAGE:
            return subsample_rehearsal(rows.take(_stretches(len(rows), size, 1)), self.setting)
        stage = rows.take(_stretches(len(rows), len(rows) // (_NEIGHBOURS * _STAGE), _NEIGHBOURS))
        return replace(subsample_rehearsal(stage, self.setting), staged=True)


def _stretches(rows: int, count: int, together: int) -> Ints:
    """Rows from each stretch, so that sorted data are covered, at a random place, so that cycles are."""
    places = (np.arange(count) + np.random.default_rng(0).random(count)) * (rows // together / count)
    return (together * places.astype(np.intp)[:, None] + np.arange(together)).ravel()


def subsample_size(coefficients: int) -> int:
    return max(_SUBSAMPLE_ROWS, _ROWS_PER_COEFFICIENT * coefficients)


def subsample_rehearsal(sample: Observations, setting: Setting) -> Rehearsal:
    likelihood = Likelihood(sample)
    likelihood.ridge, likelihood.setting = 0.1, setting
    return Rehearsal(likelihood, margin=30.0 * likelihood.n / len(sample))


def _weighted_sum(values: Floats, weights: Floats | None) -> Floats:
    return (values if weights is None else values * weights).sum(axis=-1)


def sketch_of(terms: Sequence[Term], discrete: bool) -> Sketch:
    columns: list[list[Floats]] = [[], [], [], []]
    for term in terms:
        if term.window:
            continue
        y = term.y if term.end is None else (term.y + term.end) / 2
        if term.kind != "density" and term.end is None:
            y = y + (1.0 if discrete else 0.5 if term.kind == "above" else -0.5)
        if term.offset is not None and not discrete:
            y = y - term.offset
        given = (1.0 if value is None else value for value in (term.weights, term.size))
        y, weights, size, offset = np.broadcast_arrays(y, *given, 0.0 if term.offset is None else term.offset)
        every = max(1, y.size // (4 * _SKETCH_ROWS)) | 1
        for column, values in zip(columns, (y, weights * every, size, offset), strict=True):
            column.append(values.ravel()[::every])
    y, weights, size, offset = map(np.concatenate, columns)
    if not weights.sum() > 0:  # no row says anything
        y, weights, size, offset = np.zeros(1), np.ones(1), np.ones(1), np.zeros(1)
    order = np.argsort(y)
    weights = weights / weights.sum()
    mean = float(weights @ y)
    sd = float(np.sqrt(weights @ (y - mean) ** 2))
    if not discrete and not sd > 1e-15 * abs(mean):
        sd = 1.0
    return Sketch(y[order], weights[order], mean, sd, float(weights @ np.exp(offset)), float(weights @ size))
