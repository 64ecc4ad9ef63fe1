"""The likelihood of observations in memory, under one or many sets of weights or responses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.arrowhead import Square
from icselect.data.designs.design import Design
from icselect.data.effects import no_effects_for
from icselect.data.observations import Observations
from icselect.families.family import Setting
from icselect.families.kernels.kernel import Kernel, Sketch
from icselect.fitting.likelihood.compression import (
    WORTH_BINNING,
    binned,
    is_plain,
    is_shared,
    join_tails,
    merge_ties,
)
from icselect.fitting.likelihood.contributions import Contribution, split
from icselect.fitting.likelihood.fine_rule import FineRule, fine_rule
from icselect.fitting.likelihood.kink_places import kink_places
from icselect.fitting.likelihood.layout import Layout
from icselect.fitting.likelihood.panel_rule import PanelRule, has_panels
from icselect.fitting.likelihood.protocol import Likelihood, Pilot
from icselect.fitting.likelihood.rare_counts import are_rare_counts, stratified_by_count
from icselect.fitting.likelihood.setting import setting_of
from icselect.fitting.likelihood.sketch import sketch_of
from icselect.fitting.likelihood.sums import Sums, SumsRequest, storage_of, total

_SUBSAMPLE_ROWS = 8192
_ROWS_PER_COEFFICIENT = 100
_STAGE = 16  # very many rows have a pilot of one in this many, which has its own in turn
_NEIGHBOURS = 32  # which are fetched from memory together
_CHEAP_ROWS = 1500
_PILOT_RIDGE = 0.1  # keeps the coefficients of rare levels from running off in a subsample


def of_samples(rows: Observations, samples: int | Ints) -> Observations:
    """Some of the samples, where the responses lead with an axis of them."""
    stacked: dict[str, Any] = {
        name: value[samples] for name, value in vars(rows).items() if getattr(value, "ndim", 0) == 2
    }
    return replace(rows, **stacked) if stacked else rows


class InMemoryLikelihood(Likelihood):
    """A batch of problems on the same rows: `weights` or the responses may lead with an axis of them."""

    def __init__(self, observations: Observations, weights: Floats | None = None, problems: int = 1) -> None:
        self.observations = observations
        self.weights = observations.weights if weights is None else weights
        self._problems = problems
        self._contributions: dict[bool, list[Contribution]] = {}
        self._joined: dict[bool, list[Contribution]] = {}
        self._fine_rule: FineRule | None = None  # for losses, once a pilot has binned them
        self._sketches: dict[bool, Sketch] = {}
        self._constants: dict[bool, Floats] = {}

    @cached_property
    def setting(self) -> Setting:  # type: ignore[override]
        return setting_of(self.observations)

    @cached_property
    def counts(self) -> Ints:  # type: ignore[override]
        rows = self.observations
        if self.weights is None or self.weights is rows.weights:
            return np.full(self._problems, rows.n)
        trials = 1.0 if rows.trials is None else rows.trials
        counts = np.round(np.sum(self.weights * trials, axis=-1)).astype(np.intp)
        return np.broadcast_to(counts, self._problems)

    @property
    def designs(self) -> Mapping[str, Design]:
        return self.observations.designs

    def sample(self, problem: int) -> Observations:
        """Rows that a resample leaves out stay, with no weight."""
        rows = of_samples(self.observations, problem)
        if self.weights is None or self.weights is rows.weights:
            return rows
        return replace(rows, weights=self.weights if self.weights.ndim == 1 else self.weights[problem])

    def contributions(self, logarithmic: bool) -> list[Contribution]:
        if self.observations.effects is not None:
            raise no_effects_for("This analysis")
        if logarithmic not in self._contributions:
            parts = split(self.observations, logarithmic, self.weights)
            self._contributions[logarithmic] = [merge_ties(replace(part, rows=None)) for part in parts]
        return self._contributions[logarithmic]

    def totals(self, requests: Sequence[SumsRequest]) -> list[Sums]:
        for logarithmic in {request.layout.kernel.logarithmic for request in requests} - self._joined.keys():
            self._joined[logarithmic] = join_tails(self.contributions(logarithmic))
        return [self._total(request) for request in requests]

    @cached_property
    def _panel_rule(self) -> PanelRule | None:
        parts = self.contributions(True)
        return PanelRule(parts) if any(map(has_panels, parts)) and not all(map(is_shared, parts)) else None

    def _total(self, request: SumsRequest) -> Sums:
        logarithmic = request.layout.kernel.logarithmic
        if logarithmic and self._panel_rule is not None:
            return self._panel_rule.total(request)
        sums = self._fine_rule.total(request) if logarithmic and self._fine_rule is not None else None
        return total(self._joined[logarithmic], request) if sums is None else sums

    def storage(self, layout: Layout) -> Square:
        return storage_of(layout, self.designs)

    def constant(self, logarithmic: bool) -> Floats:
        if logarithmic not in self._constants:
            rows, constant = self.observations, np.zeros(self.problems)
            if rows.log_jacobian is not None:
                constant += _weighted_sum(rows.log_jacobian, self.weights)
            if logarithmic:
                densities = [part for part in self.contributions(True) if part.kind == "density"]
                constant -= sum(_weighted_sum(part.y, part.weights) for part in densities)
            self._constants[logarithmic] = constant
        return self._constants[logarithmic]

    def sketches(self, kernel: Kernel) -> list[Sketch]:
        if kernel.logarithmic not in self._sketches:
            self._sketches[kernel.logarithmic] = sketch_of(self.contributions(kernel.logarithmic), kernel)
        return [self._sketches[kernel.logarithmic]]

    def is_cheap(self, kernel: Kernel) -> bool:
        parts = self.contributions(kernel.logarithmic) if self.problems == 1 else []
        return len(parts) == 1 and parts[0].kind == "density" and len(parts[0]) <= _CHEAP_ROWS

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        parts = [part for part in self.contributions(layout.kernel.logarithmic) if not part.window]
        return [
            kink_places(parts, layout, vector, problem)
            for vector, problem in zip(vectors, problems.tolist(), strict=True)
        ]

    def pilot(self, kernel: Kernel) -> Pilot | None:
        """Binned values if there are no covariates, else a subsample; None if rows are few."""
        rows, logarithmic = self.observations, kernel.logarithmic
        if self.problems > 1 or len(rows) <= WORTH_BINNING:
            return None
        size = subsample_size(sum(design.width for design in rows.designs.values()))
        parts = self.contributions(logarithmic)
        long = [part for part in parts if len(part) > WORTH_BINNING]
        if long and (logarithmic or kernel.has_unit) and all(is_plain(p) and is_shared(p) for p in long):
            pilot = InMemoryLikelihood(rows, self.weights)
            pilot.setting = self.setting
            if logarithmic and (rule := fine_rule(parts, self.n)) is not None:
                self._fine_rule, coarse = rule, rule.coarse
            else:
                coarse = [binned(part) if part in long else part for part in parts]
            pilot._contributions[logarithmic] = coarse
            # The error of binning at a cusp grows with n.
            return Pilot(pilot, margin=2.0 + self.n / 50_000, binned=True)
        if len(rows) < 3 * size or sum(map(len, parts)) < 2 * size:
            return None
        if len(rows) < 3 * size * _STAGE:
            if are_rare_counts(rows):
                return subsample_pilot(stratified_by_count(rows, size), self.setting)
            return subsample_pilot(rows.take(_stretches(len(rows), size, 1)), self.setting)
        stage = rows.take(_stretches(len(rows), len(rows) // (_NEIGHBOURS * _STAGE), _NEIGHBOURS))
        return replace(subsample_pilot(stage, self.setting), staged=True)


def _stretches(rows: int, count: int, together: int) -> Ints:
    """Rows from each stretch, so that sorted data are covered, at a random place, so that cycles are."""
    places = (np.arange(count) + np.random.default_rng(0).random(count)) * (rows // together / count)
    return (together * places.astype(np.intp)[:, None] + np.arange(together)).ravel()


def subsample_size(coefficients: int) -> int:
    return max(_SUBSAMPLE_ROWS, _ROWS_PER_COEFFICIENT * coefficients)


def subsample_pilot(sample: Observations, setting: Setting) -> Pilot:
    likelihood = InMemoryLikelihood(sample)
    likelihood.ridge, likelihood.setting = _PILOT_RIDGE, setting
    return Pilot(likelihood, margin=30.0 * likelihood.n / len(sample))


def _weighted_sum(values: Floats, weights: Floats | None) -> Floats:
    return (values if weights is None else values * weights).sum(axis=-1)
