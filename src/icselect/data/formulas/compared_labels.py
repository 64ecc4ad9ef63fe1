"""A check that the labels with which a column is compared are in it, so that a slip is no silent false."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from icselect.data.files.names import normal
from icselect.data.formulas.evaluation.evaluator import constant_value
from icselect.data.formulas.evaluation.operators import MATCHING, infix
from icselect.data.formulas.evaluation.values import Labels, members, shown
from icselect.data.formulas.expressions import Expression
from icselect.data.formulas.operands import computing
from icselect.data.formulas.syntax.tree import Infix, SyntaxNode, Variable
from icselect.data.table import Factor
from icselect.errors import InputError, did_you_mean


def check_compared_labels(expression: Expression, factors: Mapping[Variable, Factor]) -> None:
    """`factors` hold the levels of the whole table, since a segment or a partition may lack any.

    A list may name labels that no row has, unless it has no others, or one differs from a level only in
    its case, accents or spaces.
    """
    for variable, constant in _comparisons(expression.tree):
        if variable not in factors:
            continue
        levels = factors[variable].order or factors[variable].levels
        column = Labels(Factor(np.arange(len(levels)), levels))
        with computing(expression):
            wanted = members(constant_value(constant))
            absent = [label for label in wanted if not infix(column, "==", label).any()]
        spellings = {normal(str(level)) for level in levels}
        slips = absent if absent == wanted else [label for label in absent if normal(str(label)) in spellings]
        if slips and levels:
            raise _absent(expression, variable, slips[0], levels)


def _comparisons(tree: SyntaxNode) -> Iterator[tuple[Variable, SyntaxNode]]:
    for node in tree.walk():
        if not isinstance(node, Infix):
            continue
        for operator, pair in zip(node.operators, pairwise(node.operands), strict=True):
            for column, other in (pair, pair[::-1]):
                if operator in MATCHING and isinstance(column, Variable) and not other.variables:
                    yield column, other


def _absent(expression: Expression, variable: Variable, label: Any, levels: tuple[Any, ...]) -> InputError:
    return InputError(
        f"In {expression.text}, no row of column {variable.name!r} holds {label!r}."
        f"{did_you_mean(label, map(str, levels))} Its values are {shown(levels)}."
    )
