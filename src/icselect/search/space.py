"""The subsets of a formula's terms that a search may try. A set of terms is held as the bits of an int."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from icselect import limits
from icselect.data.subsets import Subset
from icselect.errors import InputError
from icselect.output import wording

# Counting subsets under marginality has no closed form. Past the limit, it goes on for this many groups.
_PATIENCE = 2048


class Space:
    """Subsets that hold `keep`, hold an interaction only with its `margins`, and have at most `max_terms`."""

    def __init__(self, margins: Sequence[Subset], keep: Subset = (), max_terms: int | None = None) -> None:
        self.size = len(margins)
        self.most = self.size if max_terms is None else min(max_terms, self.size)
        self._needs = [_bits(own) for own in margins]
        self._needed_by = [0] * self.size
        for term, own in enumerate(margins):
            for margin in own:
                self._needed_by[margin] |= 1 << term
        self.smallest: Subset = tuple(sorted({*keep, *(margin for term in keep for margin in margins[term])}))
        if len(self.smallest) > self.most:
            implied = ", with the main effects of its interactions," if len(self.smallest) > len(keep) else ""
            raise InputError(
                f"`keep`{implied} holds {wording.counted(len(self.smallest), 'term')}, but `max_terms`, "
                f"which counts kept terms too, is {max_terms}."
            )

    @property
    def ends(self) -> list[Subset]:
        """The smallest model, and the full one unless it has too many terms."""
        return [self.smallest] + (
            [tuple(range(self.size))] if len(self.smallest) < self.most == self.size else []
        )

    def check_size(self, families: int) -> None:
        """Refuse more models than the limit, without listing them."""
        models, whole = 0, True
        for step, (_, free, room) in enumerate(self._groups()):
            if models > limits.MODELS.most and step > _PATIENCE:
                whole = False
                break
            models += families * _choices(free.bit_count(), room)
        remedy = 'Use search="stepwise", or narrow the search with `max_terms`, `keep` or `families`.'
        limits.MODELS.check(models, remedy if whole else f"Counting stopped there. {remedy}")

    def every(self) -> list[Subset]:
        """Each subset, the smaller first."""
        subsets: list[Subset] = []
        for held, free, room in self._groups():
            base, others = _places(held), _places(free)
            for size in range(min(room, len(others)) + 1):
                subsets += (tuple(sorted(base + extra)) for extra in combinations(others, size))
        return in_order(subsets)

    def neighbours(self, subset: Subset) -> list[Subset]:
        """The subsets with one term fewer, and then those with one more."""
        held = _bits(subset)
        drops = [t for t in subset if t not in self.smallest and not self._needed_by[t] & held]
        adds = [t for t in range(self.size) if t not in subset and not self._needs[t] & ~held]
        return [_places(held ^ 1 << term) for term in (drops + adds if len(subset) < self.most else drops)]

    def _groups(self) -> Iterator[tuple[int, int, int]]:
        """Disjoint groups of subsets: the terms held, and others of which up to `room` may join freely.

        Branching on a term that others need, until no such term is open, leaves only free choices.
        """
        needed = _bits(term for term, others in enumerate(self._needed_by) if others)
        stack = [(_bits(self.smallest), (1 << self.size) - 1 - _bits(self.smallest))]
        while stack:
            held, undecided = stack.pop()
            room = self.most - held.bit_count()
            pivot = next(_lowest_first(undecided & needed), None) if room else None
            if pivot is None:
                yield held, undecided, room
                continue
            stack.append((held, undecided & ~(1 << pivot | self._needed_by[pivot])))
            entering = (1 << pivot | self._needs[pivot]) & ~held
            if entering.bit_count() <= room:
                stack.append((held | entering, undecided & ~entering))


def in_order(subsets: Iterable[Subset]) -> list[Subset]:
    """Fewer terms first, since the earlier model takes a tie."""
    return sorted(subsets, key=lambda subset: (len(subset), subset))


def _choices(count: int, most: int) -> int:
    return 1 << count if most >= count else sum(math.comb(count, size) for size in range(most + 1))


def _bits(places: Iterable[int]) -> int:
    return sum(1 << place for place in places)


def _lowest_first(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def _places(bits: int) -> Subset:
    return tuple(_lowest_first(bits))
