"""The subsets of a formula's terms that a search may try. A set of terms is held as the bits of an int."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, permutations

import numpy as np

from icselect import limits
from icselect.arrays import Flags, Floats
from icselect.data.subsets import Subset
from icselect.errors import InputError
from icselect.output import wording

# Counting subsets under marginality has no closed form. Past the limit, it goes on for this many groups.
_PATIENCE = 2048


class Space:
    """Subsets that hold `keep`, hold an interaction only with its `margins`, hold at most one term of each
    `exclusive` group, and have at most `max_terms`."""

    def __init__(
        self,
        margins: Sequence[Subset],
        keep: Subset = (),
        max_terms: int | None = None,
        exclusive: Sequence[Subset] = (),
    ) -> None:
        self.size, self.max_terms, self.exclusive = len(margins), max_terms, exclusive
        self.most = self.size if max_terms is None else min(max_terms, self.size)
        self._needs = [_bits(own) for own in margins]
        self._needed_by = [0] * self.size
        for term, own in enumerate(margins):
            for margin in own:
                self._needed_by[margin] |= 1 << term
        # The terms that cannot be held with each: an interaction inherits the rivals of its margins.
        self._rivals = [0] * self.size
        for first, second in (pair for group in exclusive for pair in permutations(group, 2)):
            for term in _lowest_first(1 << first | self._needed_by[first]):
                self._rivals[term] |= 1 << second | self._needed_by[second]
        self.smallest: Subset = tuple(sorted({*keep, *(margin for term in keep for margin in margins[term])}))
        if len(self.smallest) > self.most:
            implied = ", with the main effects of its interactions," if len(self.smallest) > len(keep) else ""
            raise InputError(
                f"`keep`{implied} holds {wording.counted(len(self.smallest), 'term')}, but `max_terms`, "
                f"which counts kept terms too, is {max_terms}."
            )
        if not self._permits(_bits(self.smallest)):
            raise InputError("`keep` holds terms that `exclusive` keeps apart. Keep one of them at most.")

    def _permits(self, held: int) -> bool:
        return held.bit_count() <= self.most and not any(self._rivals[t] & held for t in _lowest_first(held))

    def _entering(self, term: int) -> int:
        return 1 << term | self._needs[term]

    @cached_property
    def possible(self) -> Subset:
        """The terms that some subset holds."""
        held = _bits(self.smallest)
        return tuple(term for term in range(self.size) if self._permits(held | self._entering(term)))

    def completed(self, subset: Subset, terms: Iterable[int]) -> Subset:
        """With each of `terms` in turn that `exclusive` lets in, however many that makes."""
        held = _bits(subset)
        for term in terms:
            if not (self._rivals[term] & (held | self._entering(term)) or self._needs[term] & ~held):
                held |= 1 << term
        return _places(held)

    @property
    def ends(self) -> list[Subset]:
        """The smallest model, and the full one unless it has too many terms. Of rivals, it has the first."""
        full = self.completed(
            self.smallest, sorted(range(self.size), key=lambda t: self._needs[t].bit_count())
        )
        return [self.smallest] + ([full] if len(self.smallest) < len(full) <= self.most else [])

    @cached_property
    def root(self) -> tuple[Flags, Flags]:
        """The terms that every subset holds, and those that some subset holds, each as one row of flags."""
        return self._flags([_bits(self.smallest)]) > 0, self._flags([_bits(self.possible)]) > 0

    def _flags(self, sets: Sequence[int]) -> Floats:
        return np.array([[own >> term & 1 for term in range(self.size)] for own in sets], dtype=np.float32)

    @cached_property
    def _matrices(self) -> tuple[Floats, Floats] | None:
        """Each term's margins and its rivals, if any term has either."""
        plain = not (any(self._needs) or any(self._rivals))
        return None if plain else (self._flags(self._needs), self._flags(self._rivals))

    def permits(self, held: Flags) -> Flags:
        """Which of these (subsets, terms), each with its kept terms and margins, the search may choose."""
        permitted = held.sum(axis=1) <= self.most
        if self._matrices is not None:
            permitted &= ~(held & (held @ self._matrices[1] > 0)).any(axis=1)
        return np.asarray(permitted)

    def tightened(self, forced: Flags, allowed: Flags) -> tuple[Flags, Flags, Flags]:
        """What follows where subsets hold `forced` and only `allowed`, and where any such subset exists."""
        if self._matrices is not None:
            needs, rivals = self._matrices
            forced = forced | (forced @ needs > 0)
            allowed = allowed & (~allowed @ needs.T + forced @ rivals == 0)
        count = forced.sum(axis=1, keepdims=True)
        possible = ~(forced & ~allowed).any(axis=1) & (count[:, 0] <= self.most)
        return forced, np.where(count < self.most, allowed, forced), possible

    def lifted(self, strengths: Floats) -> Floats:
        """(subsets, terms) figures, with each margin's raised above those of its interactions."""
        lifted = strengths.copy()
        for term in sorted(range(self.size), key=lambda t: -self._needs[t].bit_count()):
            for margin in _lowest_first(self._needs[term]):
                lifted[:, margin] = np.maximum(lifted[:, margin], lifted[:, term] + 1e-3)
        return lifted

    def count(self, enough: int) -> tuple[int, bool]:
        """How many subsets there are, without listing them, and whether the count went to its end."""
        subsets = 0
        for step, (_, free, room) in enumerate(self._groups()):
            if subsets > enough and step > _PATIENCE:
                return subsets, False
            subsets += _choices(free.bit_count(), room)
        return subsets, True

    def check_size(self, families: int) -> None:
        """Refuse more models than the limit."""
        subsets, whole = self.count(limits.MODELS.most // families)
        remedy = (
            'search="best" finds the same leaders without fitting every subset. Or use search="stepwise", or '
            "narrow the search with `max_terms`, `keep` or `families`."
        )
        limits.MODELS.check(families * subsets, remedy if whole else f"Counting stopped there. {remedy}")

    def every(self) -> list[Subset]:
        """Each subset, the smaller first."""
        subsets: list[Subset] = []
        for held, free, room in self._groups():
            base, others = _places(held), _places(free)
            for size in range(min(room, len(others)) + 1):
                subsets += (tuple(sorted(base + extra)) for extra in combinations(others, size))
        return in_order(subsets)

    def neighbours(self, subset: Subset) -> list[Subset]:
        """The subsets with one term fewer, and then those with one more, which displaces its rivals."""
        held, kept = _bits(subset), _bits(self.smallest)
        near = [held ^ 1 << t for t in subset if not (kept >> t & 1 or self._needed_by[t] & held)]
        for term in self.possible:
            staying = held & ~self._rivals[term]
            if not (held >> term & 1 or self._needs[term] & ~staying) and staying.bit_count() < self.most:
                near.append(staying | 1 << term)
        return list(map(_places, near))

    def _groups(self) -> Iterator[tuple[int, int, int]]:
        """Disjoint groups of subsets: the terms held, and others of which up to `room` may join freely.

        Branching on a term that others need or exclude, until no such term is open, leaves only free choices.
        """
        tied = _bits(term for term in range(self.size) if self._needed_by[term] or self._rivals[term])
        stack = [(_bits(self.smallest), _bits(self.possible) & ~_bits(self.smallest))]
        while stack:
            held, undecided = stack.pop()
            room = self.most - held.bit_count()
            pivot = next(_lowest_first(undecided & tied), None) if room else None
            if pivot is None:
                yield held, undecided, room
                continue
            stack.append((held, undecided & ~(1 << pivot | self._needed_by[pivot])))
            entering = self._entering(pivot) & ~held
            if entering.bit_count() <= room:
                stack.append((held | entering, undecided & ~entering & ~self._rivals[pivot]))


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
