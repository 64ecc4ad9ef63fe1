"""From the values of operands to the named columns of a model matrix."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from icselect import limits
from icselect.arrays import Floats, Ints
from icselect.data.designs.columns import INTERCEPT, ColumnBlock, ModelMatrix
from icselect.data.designs.design import CODE
from icselect.data.formulas.coding import Coding
from icselect.data.formulas.evaluation.values import Labels
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame
from icselect.data.formulas.operands import OperandValue
from icselect.data.formulas.parsing import RightSide, Term, term_name
from icselect.errors import InputError

# A term's share of the design: its operands, each with whether its first column or base level is left out.
Subterm = dict[Expression, bool]
# For each product of factors, the cells that have a column; None where all do.
OccupiedCells = dict[tuple[tuple[Expression, bool], ...], "Ints | None"]

_MOST_CELLS = 2**62  # that can be numbered


class _OperandColumns(NamedTuple):
    """An operand's columns: numeric ones, or the indicators of its `codes`."""

    names: list[str]
    values: Sequence[Floats] = ()
    codes: Ints | None = None  # len(names) for a row that has no indicator


def model_matrix(
    side: RightSide,
    values: Mapping[Expression, OperandValue],
    codes: Mapping[Expression, Ints],
    codings: Mapping[Expression, Coding],
    occupied: OccupiedCells,
    frame: ModelFrame,
) -> ModelMatrix:
    """An empty `occupied` is filled from these rows, and a filled one is obeyed."""

    def encode(operand: Expression, reduced: bool) -> _OperandColumns:
        value = values[operand]
        if isinstance(value, Labels):
            found = _encode_factor(codings[operand], codes[operand], reduced)
        else:
            found = _OperandColumns(list(value.columns)[reduced:], list(value.columns.values())[reduced:])
        return found._replace(names=[operand.text + suffix for suffix in found.names])

    spanning = {key for key, value in values.items() if isinstance(value, Labels) or value.spans_intercept}
    names = [INTERCEPT] if side.intercept else []
    terms: dict[str, range] = {}
    blocks: list[ColumnBlock] = []
    for term, subterms in _subterms(side, spanning):
        start, remedy = len(names), f"See {term_name(term)}."
        for subterm in subterms:
            encoded = [encode(*entry) for entry in subterm.items()]
            if not all(own.names for own in encoded):
                continue
            cell_codes, cells = _cells(encoded, tuple(subterm.items()), occupied, remedy)
            numeric = math.prod(len(own.values) for own in encoded if own.codes is None)
            limits.COEFFICIENTS.check(len(names) + len(cells) * numeric, remedy)
            limits.DESIGN_CELLS.check(frame.size * (len(blocks) + numeric))
            own_names, places = _named_columns(encoded, cells)
            for columns, entries in zip(places, _products(encoded, term, frame), strict=True):
                computed = len(term) > 1 or not term[0].is_column
                blocks.append(ColumnBlock(len(names) + columns, cell_codes, entries, computed))
            names += own_names
        terms[term_name(term)] = range(start, len(names))
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"Two coefficients would both be called {name!r}. Rename the column.")
    return ModelMatrix(frame.size, tuple(names), terms, tuple(blocks), side.intercept)


def cell_numbers(codes: Sequence[Ints], counts: Sequence[int], remedy: str) -> Ints:
    """Each row's combination of levels, as one number in which the first factor varies fastest."""
    if math.prod(counts) > _MOST_CELLS:
        limits.COEFFICIENTS.check(math.prod(counts), remedy)
    return np.ravel_multi_index(codes, counts, mode="clip", order="F")


def _encode_factor(coding: Coding, codes: Ints, reduced: bool) -> _OperandColumns:
    count = len(coding.levels)
    if not reduced:
        return _OperandColumns([f"[{level}]" for level in coding.levels], codes=codes)
    if coding.contrasts:
        limits.DESIGN_CELLS.check(len(codes) * len(coding.contrasts))
        return _OperandColumns(
            list(coding.contrasts), [column[codes] for column in coding.contrasts.values()]
        )
    suffixes = [f"[T.{level}]" for place, level in enumerate(coding.levels) if place != coding.base]
    without_base = np.arange(count, dtype=CODE) - (np.arange(count) > coding.base)
    without_base[coding.base] = count - 1
    return _OperandColumns(suffixes, codes=without_base[codes])


def _cells(
    encoded: Sequence[_OperandColumns],
    key: tuple[tuple[Expression, bool], ...],
    occupied: OccupiedCells,
    remedy: str,
) -> tuple[Ints | None, Ints]:
    """The combinations of levels that have columns, and each row's place among them.

    An empty cell has a column, which is reported as aliased, unless most are empty, as in nested factors.
    """
    codes = [own.codes for own in encoded if own.codes is not None]
    counts = [len(own.names) for own in encoded if own.codes is not None]
    total = math.prod(counts)
    if len(codes) < 2:
        return next(iter(codes), None), np.arange(total)
    has_column = np.logical_and.reduce([own < count for own, count in zip(codes, counts, strict=True)])
    numbers = np.where(has_column, cell_numbers(codes, counts, remedy), total)
    if key not in occupied:
        seen = np.unique(numbers[has_column])
        occupied[key] = seen if 0 < 2 * len(seen) < total or total > limits.COEFFICIENTS.most else None
    cells = occupied[key]
    return (numbers, np.arange(total)) if cells is None else (np.searchsorted(cells, numbers), cells)


def _named_columns(encoded: Sequence[_OperandColumns], cells: Ints) -> tuple[list[str], Ints]:
    """The names of a product's columns, and their places by numeric product and cell.

    As in R, the first operand's columns vary fastest.
    """
    counts = [len(own.names) for own in encoded if own.codes is not None]
    levels = iter(np.unravel_index(cells, counts, order="F") if counts else ())
    choices = np.array(list(product(*(range(len(own.values) or 1) for own in encoded))))
    indices = np.empty((len(encoded), len(choices), len(cells)), dtype=np.intp)
    for place, own in enumerate(encoded):
        indices[place] = choices[:, place, None] if own.codes is None else next(levels)
    columns = indices.reshape(len(encoded), -1)
    order = np.lexsort(columns)
    names = [
        ":".join(own.names[index] for own, index in zip(encoded, column, strict=True))
        for column in columns.T[order].tolist()
    ]
    return names, np.argsort(order).reshape(len(choices), len(cells))


def _products(encoded: Sequence[_OperandColumns], term: Term, frame: ModelFrame) -> Iterator[Floats | None]:
    """Each product of one numeric column from each operand that has any; None where none has."""
    numeric = [own.values for own in encoded if own.codes is None]
    if not numeric:
        yield None
        return
    for columns in product(*numeric):
        entries = reduce(np.multiply, columns)
        if len(columns) > 1 and (overflown := ~np.isfinite(entries)).any():
            raise InputError(f"{term_name(term)} is too large to compute in {frame.where(overflown)}.")
        yield entries


def _subterms(side: RightSide, spanning: set[Expression]) -> Iterator[tuple[Term, list[Subterm]]]:
    """Code each term so that it adds just what earlier ones do not span, as patsy and formulaic do.

    A factor is its contrasts plus a constant. So a term expands into products of contrasts; those already
    spanned are removed; and where both A and A:contrasts(B) remain, they merge into A:indicators(B).
    """
    spanned: set[frozenset[Expression]] = {frozenset()} if side.intercept else set()
    for term in side.terms:
        choices = [(True, False) if operand in spanning else (True,) for operand in term]
        fresh = []
        for choice in product(*choices):
            subterm = {
                operand: operand in spanning for operand, held in zip(term, choice, strict=True) if held
            }
            if frozenset(subterm) not in spanned:
                spanned.add(frozenset(subterm))
                fresh.append(subterm)
        yield term, _merge(fresh)


def _merge(subterms: list[Subterm]) -> list[Subterm]:
    merged: list[Subterm] = []
    for subterm in sorted(subterms, key=len):
        for smaller in merged:
            extra = [operand for operand, reduced in subterm.items() if smaller.get(operand) != reduced]
            if len(subterm) == len(smaller) + 1 and len(extra) == 1 and subterm[extra[0]]:
                others = [other for other in merged if other is not smaller]
                merged = _merge([*others, subterm | {extra[0]: False}])
                break
        else:
            merged.append(subterm)
    return merged
