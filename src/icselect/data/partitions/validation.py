"""The pass that validates every row, and brings back the tally, the fingerprint and a bounded sample.

Each row draws a random key, and the sample is the rows with the lowest. Beside it come exemplars: a row for
each thing that a sample could miss, such as a rare level or the smallest deductible. Of the rows that would
serve, the one with the lowest key is taken, so an exemplar adds nothing where the sample has one already.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from icselect import limits
from icselect.arrays import Floats, Ints
from icselect.data.dataset import fingerprint_rows
from icselect.data.fingerprint import Fingerprint
from icselect.data.formulas.coding import check_levels
from icselect.data.formulas.evaluation.values import Labels
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.operands import evaluate, evaluate_column
from icselect.data.formulas.parsing import term_name
from icselect.data.model import with_log_exposure
from icselect.data.partitions.excerpt import Excerpt
from icselect.data.partitions.partition import Partition
from icselect.data.request import Request
from icselect.data.rows.reading import find_gaps
from icselect.data.rows.responses import Responses, transformed
from icselect.data.rows.rows import Rows, Tally
from icselect.data.table import Factor

_MOST_NOTES = 20


class Exemplar(NamedTuple):
    value: float  # the lowest wins
    key: float
    id: int
    # Whether it joins the sample. One chosen for an extreme response would distort every check.
    joins: bool = True


@dataclass(frozen=True, eq=False)
class Validation:
    size: int  # of the sample
    offered: int  # rows before `where`
    notes: tuple[str, ...]
    tally: Tally
    rows: Excerpt
    keys: Floats
    exemplars: Mapping[Hashable, Exemplar]
    fingerprints: Mapping[int, Fingerprint]  # of each partition that has observations
    weight: float
    lengths: Mapping[int, int]  # the rows that each of those has left

    def __add__(self, other: Validation) -> Validation:
        exemplars = dict(self.exemplars)
        for name, exemplar in other.exemplars.items():
            exemplars[name] = min(exemplar, exemplars.get(name, exemplar))
        return Validation(
            self.size,
            self.offered + other.offered,
            (*self.notes, *other.notes)[:_MOST_NOTES],
            self.tally + other.tally,
            self.rows + other.rows,
            np.concatenate([self.keys, other.keys]),
            exemplars,
            {**self.fingerprints, **other.fingerprints},
            self.weight + other.weight,
            {**self.lengths, **other.lengths},
        )._trimmed()

    def _trimmed(self) -> Validation:
        places = self._places(list(self.exemplars.values()))
        return replace(self, rows=self.rows.take(places), keys=self.keys[places])

    def _places(self, exemplars: list[Exemplar], random: bool = True) -> Ints:
        chosen = np.zeros(len(self.keys), dtype=bool)
        if random and len(chosen):
            chosen[np.argpartition(self.keys, min(self.size, len(chosen) - 1))[: self.size]] = True
        chosen[np.searchsorted(self.rows.ids, [exemplar.id for exemplar in exemplars])] = True
        return np.flatnonzero(chosen)

    def sample(self) -> Excerpt:
        return self.rows.take(self._places([own for own in self.exemplars.values() if own.joins]))

    def outline(self) -> Excerpt:
        """The exemplars alone: a few rows with every extreme that decides which families apply."""
        return self.rows.take(self._places(list(self.exemplars.values()), random=False))


def validate_partition(request: Request, size: int, part: Partition) -> Validation:
    cells = part.cells
    keys = np.random.default_rng(part.number).random(len(cells))
    blank = Validation(size, part.offered, tuple(cells.notes), Tally(), cells, keys, {}, {}, 0.0, {})
    if not len(cells):
        return blank
    unchecked, responses = part.checked(request)
    rows = responses.rows
    if rows.kept is not None:  # dropped rows are the last to be drawn
        keys += 1
        keys[rows.kept] -= 1
    exemplars = dict(_of_all_rows(unchecked, rows.tally, keys, cells.ids))
    found = replace(blank, tally=rows.tally, exemplars=exemplars)
    if rows.size:
        own = rows.positions if rows.kept is not None else slice(None)
        exemplars |= _of_kept_rows(request, responses, keys[own], cells.ids[own])
        weights = rows.values.get("weights")
        found = replace(
            found,
            fingerprints={part.number: fingerprint_rows(responses)},
            weight=rows.size if weights is None else float(weights.sum()),
            lengths={part.number: rows.size},
        )
    return found._trimmed()


Exemplars = Iterator[tuple[Hashable, Exemplar]]


def _of_all_rows(rows: Rows, tally: Tally, keys: Floats, ids: Ints) -> Exemplars:
    """Every segment, and a gap in each column that has any, from which the tally takes its order."""
    if "by" in rows.groups:
        limits.SEGMENTS.check(len(rows.groups["by"].levels))
        yield from _each_level("by", rows.groups["by"], keys, ids)
    if tally.missing:
        for name, lacking in find_gaps(rows).items():
            yield ("gap", name), _least(~lacking, keys, ids)


def _of_kept_rows(request: Request, responses: Responses, keys: Floats, ids: Ints) -> Exemplars:
    plain, rows = responses.observations, with_log_exposure(responses.rows)
    upper = plain.y if plain.upper is None else plain.upper
    yield "bounded", _least(np.isinf(upper), keys, ids)
    yield "inexact", _least(upper == plain.y, keys, ids)._replace(joins=False)
    yield "floor", _least(0.0 if plain.truncated_below is None else plain.truncated_below, keys, ids)
    yield "ceiling", _least(-np.inf if plain.truncated_above is None else -plain.truncated_above, keys, ids)
    if plain.support.of_categories:
        yield from _each_level(
            "category", Factor(plain.y.astype(np.intp), plain.support.categories), keys, ids
        )
    if plain.support.atoms:
        yield "between the ends", _least(np.isin(plain.y, plain.support.atoms), keys, ids)
    ranged: dict[Hashable, Floats | float] = {
        "y": plain.y,
        "offset": 0.0 if plain.offset is None else plain.offset,
        "size": 1.0 if plain.size is None else plain.size,
    }
    factors: dict[Expression, Factor | None] = {}
    for model in request.models.values():
        if model.transform is not None and not model.transform.learns:
            transformed(responses, model.transform)
        for side in model.sides.values():
            for operand in side.operands:
                if operand not in factors:
                    factors[operand] = factor = _levels_of(operand, rows)
                    if factor is not None:
                        yield from _each_level(operand, factor, keys, ids)
            for term in side.terms:
                crossed = [factor for operand in term if (factor := factors[operand]) is not None]
                if len(crossed) > 1:
                    yield from _each_level(term, _cells(crossed, term_name(term)), keys, ids)
            stateless = [offset for offset in side.offsets if not offset.stateful_calls]
            ranged |= {offset: evaluate_column(offset, rows.frame, {}) for offset in stateless}
    for name, values in ranged.items():
        for sign in (1, -1):
            yield ("extreme", name, sign), _least(sign * values, keys, ids)._replace(joins=False)


def _levels_of(operand: Expression, rows: Rows) -> Factor | None:
    """Evaluating an operand also finds the rows in which it is undefined."""
    value = None if operand.stateful_calls else evaluate(operand, rows.frame, {})
    if not isinstance(value, Labels):
        return None
    check_levels(operand, value.factor)
    return value.factor


def _cells(factors: list[Factor], term: str) -> Factor:
    shape = [len(factor.levels) for factor in factors]
    cells, codes = np.unique(np.ravel_multi_index([f.codes for f in factors], shape), return_inverse=True)
    limits.COEFFICIENTS.check(len(cells), f"See {term}.")
    places = zip(factors, np.unravel_index(cells, shape), strict=True)
    return Factor(codes, tuple(zip(*([own.levels[at] for at in ats] for own, ats in places), strict=True)))


def _least(values: Floats | np.ndarray | float, keys: Floats, ids: Ints) -> Exemplar:
    least = np.min(values)
    tied = np.asarray(values == least)
    place = np.argmin(keys if tied.all() else np.where(tied, keys, np.inf))
    return Exemplar(float(least), float(keys[place]), int(ids[place]))


def _each_level(name: Hashable, factor: Factor, keys: Floats, ids: Ints) -> Exemplars:
    lowest = np.full(len(factor.levels) + 1, np.inf)
    np.minimum.at(lowest, factor.codes, keys)
    for place in np.flatnonzero((keys == lowest[factor.codes]) & (factor.codes >= 0)).tolist():
        yield (name, factor.levels[factor.codes[place]]), Exemplar(0.0, float(keys[place]), int(ids[place]))
