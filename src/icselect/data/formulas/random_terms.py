"""From lme4's terms to random effects. What the fitted rows teach is kept, to encode others alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise

import numpy as np

from icselect import limits
from icselect.arrays import Floats, Ints
from icselect.data.designs.columns import INTERCEPT
from icselect.data.designs.design import Design
from icselect.data.effects import NEW_GROUP, Grouping, RandomEffects, is_nested
from icselect.data.formulas.encoding import Encoding, learn_encoding
from icselect.data.formulas.evaluation.values import Labels, as_labels, positions
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.frame import ModelFrame, TransformStates
from icselect.data.formulas.model_matrix import cell_numbers
from icselect.data.formulas.operands import evaluate, evaluate_column
from icselect.data.formulas.parsing import RandomTerm, Term, term_name
from icselect.data.table import Factor
from icselect.errors import InputError

_IN_SPAN = 1e-14  # the share of a column's sum of squares that rounding leaves, where others span it
_NO_ROWS = slice(0)


@dataclass(frozen=True, eq=False)
class _TermColumns:
    """The effects of one term."""

    encoding: Encoding
    mixing: Floats  # from the encoding's internal columns to the effects' own

    def values(self, design: Design | None, rows: int) -> Floats:
        return np.broadcast_to(1.0, (1, rows)) if design is None else self.mixing @ design.dense().T


@dataclass(frozen=True, eq=False)
class _GroupingEncoding:
    learnt: Grouping  # without rows
    states: dict[Expression, TransformStates]  # of the operands that name the groups
    levels: tuple[tuple[object, ...], ...]  # of each of those
    cells: Ints | None  # where there are several: the combinations that occur
    terms: tuple[_TermColumns, ...]

    def encode(self, frame: ModelFrame, population: bool) -> Grouping:
        values = [term.values(term.encoding.design(frame), frame.size) for term in self.terms]
        codes = np.full(frame.size, NEW_GROUP) if population else self._codes(frame)
        return replace(self.learnt, codes=codes, values=np.vstack(values))

    def _codes(self, frame: ModelFrame) -> Ints:
        factors = [_labels(operand, frame, states) for operand, states in self.states.items()]
        codes = [
            positions(own.levels, known)[own.codes] for own, known in zip(factors, self.levels, strict=True)
        ]
        if self.cells is None:
            return codes[0]
        numbers = cell_numbers(codes, list(map(len, self.levels)), "")
        places = np.minimum(np.searchsorted(self.cells, numbers), len(self.cells) - 1)
        return np.where((np.min(codes, axis=0) >= 0) & (self.cells[places] == numbers), places, NEW_GROUP)


@dataclass(frozen=True, eq=False)
class EffectsEncoding:
    groupings: tuple[_GroupingEncoding, ...]

    @property
    def encodings(self) -> list[Encoding]:
        """Those of the effects' own covariates."""
        return [term.encoding for grouping in self.groupings for term in grouping.terms]

    def encode(self, frame: ModelFrame, population: bool = False) -> RandomEffects:
        """For the `population`, every row is in a new group, and the groups' columns are not read."""
        return RandomEffects(tuple(grouping.encode(frame, population) for grouping in self.groupings))


def learn_effects(
    random: Sequence[RandomTerm], frame: ModelFrame, fixed: Design | None
) -> tuple[EffectsEncoding, RandomEffects]:
    """Learn an encoding from these rows, and encode them. `fixed` is the design of the other terms."""
    by_factor: dict[frozenset[Expression], tuple[Term, list[RandomTerm]]] = {}
    for term in random:
        for groups in term.groups:
            by_factor.setdefault(frozenset(groups), (groups, []))[1].append(term)
    learnt = [_learn_grouping(groups, terms, frame) for groups, terms in by_factor.values()]
    effects = RandomEffects(tuple(grouping for _, grouping in learnt))
    _require_distinct(effects)
    if fixed is not None:
        for grouping in effects:
            _require_apart_from(fixed, grouping)
    return EffectsEncoding(tuple(encoding for encoding, _ in learnt)), effects


def _learn_grouping(
    groups: Term, terms: Sequence[RandomTerm], frame: ModelFrame
) -> tuple[_GroupingEncoding, Grouping]:
    from scipy.linalg import block_diag

    name = term_name(groups)
    states: dict[Expression, TransformStates] = {operand: {} for operand in groups}
    factors = [_labels(operand, frame, own).take(slice(None)) for operand, own in states.items()]
    factor, cells = _combined(factors, name)
    if len(factor.levels) < 2:
        raise InputError(
            f"{name} has one group only, and a variance between groups needs several. Leave out "
            f"{terms[0].text}."
        )
    limits.GROUPS.check(len(factor.levels))
    columns, values, to_user, widths = [], [], [], []
    names: list[str] = []
    for term in terms:
        encoding, design = _learn_effects_design(term, frame)
        own = (INTERCEPT,) if design is None else design.names
        mixing, back = _mixing(design, term.correlated)
        columns.append(_TermColumns(encoding, mixing))
        values.append(columns[-1].values(design, frame.size))
        to_user.append(back)
        names += own
        widths += [len(own)] if term.correlated else [1] * len(own)
    limits.EFFECTS.check(len(names), f"See {terms[-1].text}.")
    if repeated := [effect for effect, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{name} has a random {repeated[0]} twice. A term has an intercept unless it starts with 0, so "
            f"for an independent slope write (1 | {name}) + (0 + x | {name})."
        )
    blocks = tuple(range(*ends) for ends in pairwise(accumulate(widths, initial=0)))
    stacked = values[0] if len(values) == 1 else np.vstack(values)
    codes = factor.codes.astype(np.intp)
    grouping = Grouping(name, factor.levels, tuple(names), blocks, block_diag(*to_user), codes, stacked)
    learnt = replace(grouping, codes=codes[_NO_ROWS].copy(), values=stacked[:, _NO_ROWS].copy())
    levels = tuple(own.levels for own in factors)
    return _GroupingEncoding(learnt, states, levels, cells, tuple(columns)), grouping


def _labels(operand: Expression, frame: ModelFrame, states: TransformStates) -> Factor:
    value = evaluate(operand, frame, states)
    return (value if isinstance(value, Labels) else as_labels(evaluate_column(operand, frame, states))).factor


def _combined(factors: Sequence[Factor], name: str) -> tuple[Factor, Ints | None]:
    """The combinations of levels that occur, as one factor, and their numbers among all combinations."""
    if len(factors) == 1:
        return factors[0], None
    counts = [len(own.levels) for own in factors]
    numbers = cell_numbers([own.codes for own in factors], counts, f"See {name}.")
    cells, codes = np.unique(numbers, return_inverse=True)
    places = np.unravel_index(cells, counts, order="F")
    parts = ([str(own.levels[code]) for code in at.tolist()] for own, at in zip(factors, places, strict=True))
    return Factor(codes, tuple(map(":".join, zip(*parts, strict=True)))), cells


def _learn_effects_design(term: RandomTerm, frame: ModelFrame) -> tuple[Encoding, Design | None]:
    side = term.effects
    if side.offsets or side.random or not (side.intercept or side.terms):
        raise InputError(f"Before the bar, {term.text} needs an intercept or terms, as in (1 + x | g).")
    encoding, design = learn_encoding(side, frame)
    if design is not None:
        limits.EFFECTS.check(design.width, f"See {term.text}. For a factor f within g, write (1 | g/f).")
        if design.aliased:
            raise InputError(
                f"In {term.text}, {design.aliased[0]} is constant or repeats the other effects, so it has no "
                "variance of its own. Leave it out."
            )
    return encoding, design


def _mixing(design: Design | None, correlated: bool) -> tuple[Floats, Floats]:
    """From a design's columns to the effects' internal ones, and from those effects to the user's.

    Correlated effects give the same model in any basis, so they get an orthonormal one. Independent effects
    belong to the columns as typed, which can only be scaled.
    """
    if design is None:
        return np.ones((1, 1)), np.ones((1, 1))
    gram = design.gram(np.full((1, len(design)), 1 / len(design)))[0]
    if correlated:
        mixing = np.linalg.inv(np.linalg.cholesky(gram))
        return mixing, design.to_user @ mixing.T
    typed = np.linalg.inv(design.to_user).T
    scales = np.sqrt(((typed @ gram) * typed).sum(axis=1))
    return typed / scales[:, None], np.diag(1 / scales)


def _require_distinct(effects: RandomEffects) -> None:
    for first, second in combinations(effects, 2):
        shared = len(first.levels) == len(second.levels) and set(first.effects) & set(second.effects)
        if shared and is_nested(first.codes, second.codes):
            raise InputError(
                f"{first.name} and {second.name} divide the rows into the same groups, so their variances "
                "cannot be told apart. Keep one of them."
            )


def _require_apart_from(fixed: Design, grouping: Grouping) -> None:
    """The fixed terms span an effect's columns if they span a random combination of them."""
    rng = np.random.default_rng(0)
    for name, column in zip(
        grouping.effects, np.linalg.inv(grouping.to_user).T @ grouping.values, strict=True
    ):
        if np.count_nonzero(np.bincount(grouping.codes, column != 0)) > fixed.width:
            continue
        left = combination = (rng.standard_normal(len(grouping.levels))[grouping.codes] * column)[None]
        inverse = np.linalg.pinv(fixed.gram(np.ones_like(left))[0], hermitian=True)
        for _ in range(2):  # the second projection removes the first one's rounding
            left = left - fixed.times(fixed.transposed_times(left) @ inverse)
        if np.sum(left**2) < _IN_SPAN * np.sum(combination**2):
            effect = "intercept" if name == INTERCEPT else f"slope of {name}"
            raise InputError(
                f"The fixed terms already give each group of {grouping.name} its own {effect}, which leaves "
                "nothing for a random effect. Keep the fixed term or the random one, not both."
            )
