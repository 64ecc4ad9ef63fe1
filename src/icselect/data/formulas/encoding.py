"""From terms to columns. What the fitted rows teach is kept, so that other rows are encoded alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from icselect import limits
from icselect.arrays import Floats, Ints
from icselect.data.designs.basis import Basis, learn_design
from icselect.data.designs.columns import INTERCEPT, Block, Columns
from icselect.data.designs.design import CODE, Design
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.operands import (
    Coding,
    Levels,
    Numbers,
    State,
    depends_on_other_rows,
    evaluate,
    evaluate_column,
    learn_coding,
)
from icselect.data.formulas.parsing import RightSide, Term, term_name
from icselect.data.rows.rows import Rows
from icselect.data.table import Factor
from icselect.errors import InputError

_MOST_REPEATED_ROWS = 2_000_000

# A term's share of the design: its operands, each with whether its first column or base level is left out.
Subterm = dict[Expression, bool]
Values = Mapping[Expression, Numbers | Levels]


class Part(NamedTuple):
    """Some of an operand's columns, starting at `first`: one of numbers, or all of a factor's indicators."""

    first: int
    width: int
    codes: Ints | None = None
    values: Floats | None = None


@dataclass(frozen=True, eq=False)
class Encoding:
    """All that one predictor has learnt: knots and centres, levels, and the internal columns."""

    side: RightSide
    states: Mapping[Expression, State]
    codings: Mapping[Expression, Coding]
    cells: Mapping[Term, Ints]  # the combinations of levels that occur in each interaction of factors
    basis: Basis | None  # None for an intercept alone
    # Operands such as x - x.mean(), which would mean something else on other rows.
    pooling: tuple[Expression, ...] = ()

    def design(self, rows: Rows) -> Design | None:
        if self.basis is None:
            return None
        values = {operand: evaluate(operand, rows, self.states[operand]) for operand in self.side.operands}
        codes = _codes(values, self.codings, rows)
        for term, seen in self.cells.items():
            if (unseen := ~np.isin(_cells(term, codes, self.codings), seen)).any():
                raise InputError(
                    f"{term_name(term)} has a combination of levels that the fitted rows never had, in "
                    f"{rows.where(unseen)}, so the model has no estimate for it."
                )
        return self.basis.apply(_columns(self.side, values, codes, self.codings, rows))

    def offset(self, rows: Rows) -> Floats | None:
        parts = [evaluate_column(operand, rows, self.states[operand]) for operand in self.side.offsets]
        return np.sum(parts, axis=0) if parts else None


def learn_encoding(side: RightSide, rows: Rows, every_column: bool = False) -> tuple[Encoding, Design | None]:
    """Learn an encoding from these rows, and encode them."""
    states: dict[Expression, State] = {operand: {} for operand in (*side.operands, *side.offsets)}
    values = {operand: _learn_values(operand, rows, state) for operand, state in states.items()}
    pooling = tuple(
        key for key, value in values.items() if depends_on_other_rows(key, value, rows, states[key])
    )
    if side.intercept and not side.terms:
        return Encoding(side, states, {}, {}, None, pooling), None
    codings = {}
    for operand, value in values.items():
        if isinstance(value, Levels):
            check_levels(operand, value.factor)
            codings[operand] = learn_coding(value, operand)
    codes = _codes(values, codings, rows)
    design = learn_design(_columns(side, values, codes, codings, rows), every_column)
    crossed = [term for term in side.terms if sum(operand in codings for operand in term) > 1]
    cells = {term: np.unique(_cells(term, codes, codings)) for term in crossed if design.aliased}
    return Encoding(side, states, codings, cells, design.basis, pooling), design


def check_levels(operand: Expression, factor: Factor) -> None:
    remedy = f"Group the levels of {operand.text}, or leave it out if it only identifies rows."
    limits.FACTOR_LEVELS.check(len(factor.levels), remedy)


def repeats_of(weights: Floats, total: float) -> Ints:
    """How often each row counts towards knots and centres, where all the weights come to `total`."""
    return np.ceil(weights * min(1, _MOST_REPEATED_ROWS / total)).astype(np.intp)


def _learn_values(operand: Expression, rows: Rows, state: State) -> Numbers | Levels:
    state.update(rows.learnt.get(operand, {}))
    value = evaluate(operand, rows, state)
    weights = rows.values.get("weights")
    if not state or weights is None or operand in rows.learnt:
        return value
    # Knots and centres must be those of the repeated rows that the weights stand for.
    repeats = repeats_of(weights, weights.sum())
    state.clear()
    evaluate(operand, rows.only(operand.variables).take(np.repeat(np.arange(rows.size), repeats)), state)
    return evaluate(operand, rows, state)


def _codes(values: Values, codings: Mapping[Expression, Coding], rows: Rows) -> dict[Expression, Ints]:
    return {
        operand: codings[operand].codes(value.factor, operand, rows)
        for operand, value in values.items()
        if isinstance(value, Levels)
    }


def _cells(term: Term, codes: Mapping[Expression, Ints], codings: Mapping[Expression, Coding]) -> Ints:
    factors = [operand for operand in term if operand in codings]
    shape = [len(codings[operand].levels) for operand in factors]
    return np.ravel_multi_index([codes[operand] for operand in factors], shape)


def _columns(
    side: RightSide,
    values: Values,
    codes: Mapping[Expression, Ints],
    codings: Mapping[Expression, Coding],
    rows: Rows,
) -> Columns:
    def encode(operand: Expression, reduced: bool) -> tuple[list[str], list[Part]]:
        value = values[operand]
        if isinstance(value, Levels):
            suffixes, parts = _factor_parts(codings[operand], codes[operand], reduced)
        else:
            suffixes = list(value.columns)[reduced:]
            parts = [Part(place, 1, values=value.columns[suffix]) for place, suffix in enumerate(suffixes)]
        return [operand.text + suffix for suffix in suffixes], parts

    spanning = {key for key, value in values.items() if isinstance(value, Levels) or value.spans_intercept}
    names = [INTERCEPT] * side.intercept
    terms: dict[str, range] = {}
    blocks: list[Block] = []
    for term, subterms in _subterms(side, spanning):
        start, first_block = len(names), len(blocks)
        computed = len(term) > 1 or term[0].code is not None
        for subterm in subterms:
            labels, parts = zip(*(encode(*entry) for entry in subterm.items()), strict=True)
            limits.COEFFICIENTS.check(len(names) + math.prod(map(len, labels)), f"See {term_name(term)}.")
            limits.DESIGN_CELLS.check(rows.size * (len(blocks) + math.prod(map(len, parts))))
            # As in R, the first operand's columns vary fastest.
            strides = [math.prod(map(len, labels[:place])) for place in range(len(labels))]
            blocks += [_multiply(chosen, strides, len(names), computed) for chosen in product(*parts)]
            names += [":".join(reversed(chosen)) for chosen in product(*reversed(labels))]
        for block in blocks[first_block:] if len(term) > 1 else ():
            if block.values is not None and (overflown := ~np.isfinite(block.values)).any():
                raise InputError(f"{term_name(term)} is too large to compute in {rows.where(overflown)}.")
        terms[term_name(term)] = range(start, len(names))
    return Columns(rows.size, tuple(names), terms, tuple(blocks), side.intercept)


def _factor_parts(coding: Coding, codes: Ints, reduced: bool) -> tuple[list[str], list[Part]]:
    count = len(coding.levels)
    if not reduced:
        return [f"[{level}]" for level in coding.levels], [Part(0, count, codes)]
    if coding.contrasts:
        limits.DESIGN_CELLS.check(len(codes) * len(coding.contrasts))
        columns = enumerate(coding.contrasts.values())
        return list(coding.contrasts), [Part(place, 1, values=column[codes]) for place, column in columns]
    suffixes = [f"[T.{level}]" for place, level in enumerate(coding.levels) if place != coding.base]
    without_base = np.arange(count, dtype=CODE) - (np.arange(count) > coding.base)
    without_base[coding.base] = count - 1
    return suffixes, [Part(0, count - 1, without_base[codes])] if suffixes else []


def _multiply(parts: Sequence[Part], strides: Sequence[int], start: int, computed: bool) -> Block:
    columns = np.array(
        [start + sum(part.first * stride for part, stride in zip(parts, strides, strict=True))]
    )
    codes = values = None
    for part, stride in zip(parts, strides, strict=True):
        if part.values is not None:
            values = part.values if values is None else values * part.values
        if part.codes is not None:
            count = len(columns)
            columns = (stride * np.arange(part.width)[:, None] + columns).ravel()
            if codes is None:
                codes = part.codes
            else:
                in_both = (codes < count) & (part.codes < part.width)
                codes = np.where(in_both, part.codes * np.intp(count) + codes, len(columns))
    return Block(columns, codes, values, computed)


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
