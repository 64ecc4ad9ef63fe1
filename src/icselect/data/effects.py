"""The random effects of some rows: which group each row is in, and what each effect multiplies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.errors import InputError

NEW_GROUP = -1  # the code of a group that the fitted rows did not have


@dataclass(frozen=True, eq=False)
class Grouping:
    """One grouping factor, with the effects of every term that names it.

    The effects are held in internal columns, which are scaled, and centred where that leaves the model as it
    is. Effects in one of the `blocks` are correlated, and those in different ones are independent.
    """

    name: str
    levels: tuple[Any, ...]
    effects: tuple[str, ...]  # as users know them
    blocks: tuple[range, ...]
    to_user: Floats  # from a group's internal effects to those that `effects` names
    codes: Ints  # (rows,)
    values: Floats  # (effects, rows)

    @property
    def dimension(self) -> int:
        return len(self.effects)

    @property
    def entries(self) -> list[tuple[int, int]]:
        """The free cells (row, column) of the Cholesky factor of the effects' covariance."""
        return [
            (row, column) for block in self.blocks for column in block for row in range(column, block.stop)
        ]

    def take(self, rows: slice | Ints | Flags) -> Grouping:
        """Some of the rows. The levels stay, whether or not these rows hold them."""
        return replace(self, codes=self.codes[rows], values=self.values[:, rows])


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """Normal effects on the location, by grouping factor."""

    groupings: tuple[Grouping, ...]
    drawn_anew: bool = False  # rows share their groups as the codes say, but nothing is known of any group

    def __iter__(self) -> Iterator[Grouping]:
        return iter(self.groupings)

    def __len__(self) -> int:
        return len(self.groupings)

    @property
    def parameters(self) -> int:
        """The number of variances and correlations."""
        return sum(len(grouping.entries) for grouping in self)

    def take(self, rows: slice | Ints | Flags) -> RandomEffects:
        return replace(self, groupings=tuple(grouping.take(rows) for grouping in self))

    def in_new_groups(self) -> RandomEffects:
        """The same rows, as if nothing were known of their groups."""
        return replace(self, drawn_anew=True)

    def independent_sets(self) -> Ints:
        """For each row, a code that it shares with all the rows that some chain of groups links it to.

        With nested factors these are the outermost groups. Crossed factors usually leave one set.
        """
        first, *others = self.groupings
        if not others:
            return first.codes
        from scipy.sparse import coo_array, csgraph

        starts = np.cumsum([len(own.levels) for own in self])
        linked = np.concatenate([own.codes + start for own, start in zip(others, starts, strict=False)])
        links = np.ones(len(linked), dtype=bool), (np.tile(first.codes, len(others)), linked)
        sets = csgraph.connected_components(coo_array(links, shape=(starts[-1],) * 2), directed=False)[1]
        return sets[first.codes].astype(np.intp)


def no_effects_for(what: str, remedy: str = "") -> InputError:
    """The refusal of something that does not allow for random effects."""
    return InputError(f"{what} is not available for a model with random effects. {remedy}".strip())


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether all the rows of each `inner` group are in one `outer` group."""
    owner = np.zeros(inner.max() + 1, dtype=outer.dtype)
    owner[inner] = outer
    return bool((owner[inner] == outer).all())
