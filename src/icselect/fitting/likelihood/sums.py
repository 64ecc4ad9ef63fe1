"""The chain rule from rows' predictors to coefficients, summed over blocks of rows that fit the cache."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.arrowhead import SQUARE, Arrowhead, Square
from icselect.data.designs.design import Design
from icselect.data.designs.wide import WideFactor
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Jet, Value
from icselect.fitting.likelihood.contributions import Contribution, of_problems
from icselect.fitting.likelihood.layout import Covariates, Layout
from icselect.threads import in_parallel

_CELLS = 1 << 14  # runs × rows in one block
_SMALL_BLOCK = 4096
_RUNS_PER_PRODUCT = 128  # with covariates, many runs make the Hessians one matrix product
_WORTH_THREADS = 1 << 18
_LONG_REGRESSION = 40_000  # rows, which are worth threads in a single run
_MANY_PAIRS = 128
_TASKS = 16  # fixed, so that the order of summation does not depend on the number of threads
_SUMS_CELLS = 1 << 19  # in the Hessians of all the tasks, each of which has its own to clear and add


@dataclass(frozen=True)
class SumsRequest:
    """Points at which one kernel's likelihood is wanted, with its derivatives in the predictors `free`."""

    layout: Layout
    free: tuple[str, ...]
    vectors: Floats
    problems: Ints  # the weights or sample that each point belongs to
    order: int = 2  # of the highest derivatives that are wanted
    storage: Square = SQUARE  # of the Hessians: full, or as the likelihood's `storage` offers


class Sums:
    """Log-likelihoods with their gradients and Hessians. Sums over separate rows add."""

    def __init__(self, runs: int, size: int, order: int = 2, storage: Square = SQUARE) -> None:
        """Derivatives above `order` are empty: with a wide factor each Hessian is as large as the data."""
        self.value = np.zeros(runs)
        self.subtracted = np.zeros(runs)  # the part that came from truncation windows
        self.gradient = np.zeros((runs, size if order >= 1 else 0))
        self.hessian = np.zeros((runs, *storage.shape(size)) if order == 2 else (runs, 0, 0))

    def __add__(self, other: Sums) -> Sums:
        joint = deepcopy(self)
        joint += other
        return joint

    def __iadd__(self, other: Sums) -> Sums:
        self.value += other.value
        self.subtracted += other.subtracted
        self.gradient += other.gradient
        self.hessian += other.hessian
        return self


_ContributionBlock = tuple[
    Contribution, slice, slice
]  # a contribution, some of its rows, and some of the runs


def total(parts: Sequence[Contribution], request: SumsRequest) -> Sums:
    runs = len(request.vectors)
    cells = runs * sum(map(len, parts))
    if cells <= _CELLS:
        return sum_blocks([(part, slice(0, _CELLS), slice(0, runs)) for part in parts], request)
    keep_freed_memory()
    blocks = [block for part in parts for block in _blocks(part, request)]
    if (cells < _WORTH_THREADS and not any(map(_is_long_regression, parts))) or len(blocks) < 2:
        return sum_blocks(blocks, request)
    tasks = min(_TASKS, len(blocks), max(2, _SUMS_CELLS // (runs * request.layout.size**2 + 1)))
    shares = in_parallel(lambda task: sum_blocks(blocks[task::tasks], request), range(tasks))
    sums = next(shares)
    for share in shares:
        sums += share
    return sums


@cache
def keep_freed_memory() -> None:
    """Freeing one large, untouched array makes glibc keep smaller ones for reuse (see mallopt(3)).

    Otherwise each block's temporaries go back to the system, and page faults take half the time.
    """
    np.empty(1 << 21)


def _is_long_regression(part: Contribution) -> bool:
    return bool(part.designs) and len(part) >= _LONG_REGRESSION


def _blocks(part: Contribution, request: SumsRequest) -> Iterator[_ContributionBlock]:
    runs, predictors = len(request.vectors), len(request.free)
    width = max((design.width for design in part.designs.values()), default=0)
    together = min(runs, max(_CELLS // len(part), _RUNS_PER_PRODUCT if 0 < width <= 64 else 1))
    # Threads take turns at the interpreter, so work that they share goes in larger blocks.
    cells = _CELLS
    if together >= _RUNS_PER_PRODUCT and width:
        cells *= 8 if predictors == 1 else 4
    elif len(part) >= _WORTH_THREADS:  # but their workings must stay smaller than the data
        cells = min(max(len(part) * (1 + width) // 40, cells), 3 * cells)
    elif _is_long_regression(part):  # an even number of blocks, so that two threads finish together
        cells = together * -(-len(part) // (2 * -(-together * len(part) // (6 * cells))))
    elif width and request.layout.kernel.logarithmic:  # each block of a loss's tails needs a grid of its own
        cells *= min(together, 4)
    cells //= 1 + predictors**2 // _MANY_PAIRS  # each pair of predictors has an array of this size
    length = max(cells // together, 1, 100 * width * (width > 64))
    for first in range(0, runs, together):
        for start in range(0, len(part), length):
            yield part, slice(start, start + length), slice(first, first + together)


@np.errstate(all="ignore")
def sum_blocks(blocks: Sequence[_ContributionBlock], request: SumsRequest) -> Sums:
    sums = Sums(len(request.vectors), request.layout.size, request.order, request.storage)
    for part, rows, runs in blocks:
        if request.layout.kernel.kink and np.all(sums.value[runs] == -np.inf):
            continue  # a row lies beyond an endpoint, as it does at about half of the trials
        _add_block(sums, part if rows.stop - rows.start >= len(part) else part.take(rows), request, runs)
    return sums


def _add_block(sums: Sums, part: Contribution, request: SumsRequest, runs: slice) -> None:
    layout, vectors, problems = request.layout, request.vectors[runs], request.problems[runs]
    jet = part.evaluate(layout.kernel, layout.predictors(vectors, part), request.free, problems)
    weights = None if part.weights is None else of_problems(part.weights, problems)
    if part.window is not False:
        weights = (1 - 2 * part.window) * (_ones(len(part)) if weights is None else weights)
    rows = Weighted(weights, (len(vectors), len(part)))

    value = rows.sum(jet.value)
    if weights is not None and weights.ndim == 2 and not np.isfinite(value).all():
        # A row that a resample leaves out may be impossible under its fit.
        jet = jet.map(lambda entry: np.where(weights != 0, entry, 0.0))
        value = rows.sum(jet.value)
    sums.value[runs] += value
    if part.window is not False:
        sums.subtracted[runs] += value if part.window is True else rows.sum(jet.value * part.window)
    if request.order == 2 and isinstance(request.storage, Arrowhead):
        _add_arrowheads(sums.hessian[runs], request.storage, jet, layout, part, rows)
    whole = request.order == 2 and not isinstance(request.storage, Arrowhead)
    add_derivatives(sums, runs, jet if whole else Jet(jet.value, jet.d), layout, part, rows)


def storage_of(layout: Layout, designs: Mapping[str, Design]) -> Square:
    """An arrowhead, where most of the coefficients are the levels of one factor in the location."""
    wide = WideFactor.of(designs[layout.roles[LOCATION]]) if LOCATION in layout.roles else None
    if wide is None or 2 * len(wide.block.columns) <= layout.size:
        return SQUARE
    return Arrowhead(layout.slots[LOCATION].start + wide.block.columns)


def _add_arrowheads(
    hessians: Floats, storage: Arrowhead, jet: Jet, layout: Layout, block: Covariates, rows: Weighted
) -> None:
    designs = {name: block.designs[role] for name, role in layout.roles.items()}
    wide, others = WideFactor.of(designs[LOCATION]), storage.others(layout.size)
    assert wide is not None
    for key, entry in jet.dd.items():
        weights = rows.each(entry)
        if key == (LOCATION, LOCATION):
            hessians[:, 0, storage.axes] += wide.diagonal(weights)
        for a, b in dict.fromkeys([key, key[::-1]]):
            product = _product(wide.rest if a == LOCATION else designs.get(a), weights, designs.get(b))
            first = 1 + others.searchsorted(layout.slots[a].start)
            hessians[:, first : first + product.shape[1], layout.slots[b]] += product


def add_derivatives(
    sums: Sums, runs: slice, jet: Jet, layout: Layout, block: Covariates, rows: Weighted
) -> None:
    slots, designs = layout.slots, {name: block.designs[role] for name, role in layout.roles.items()}
    gradient, hessian = sums.gradient[runs], sums.hessian[runs]
    # Derivatives in predictors that have no covariates are plain sums, and are taken all at once.
    first = [name for name in jet.d if name not in designs]
    second = [key for key in jet.dd if key[0] not in designs and key[1] not in designs]
    if first or second:
        totals = rows.sums([jet.d[name] for name in first] + [jet.dd[key] for key in second])
        places, cells, sources = layout.places(tuple(first), tuple(second))
        gradient.T[places] += totals[: len(first)]
        hessian.reshape(len(hessian), -1).T[cells] += totals[sources]
    if not designs:
        return
    for name, entry in jet.d.items():
        if name in designs:
            gradient[:, slots[name]] += designs[name].transposed_times(rows.each(entry))
    # The pairs of predictors that take the same designs, as a multinomial's do, share one product.
    alike: dict[tuple[Design, Design | None], list[tuple[str, str, Floats]]] = {}
    for key, entry in jet.dd.items():
        a, b = key if key[0] in designs else key[::-1]
        if a in designs:
            alike.setdefault((designs[a], designs.get(b)), []).append((a, b, rows.each(entry)))
    for (left, right), pairs in alike.items():
        weights = pairs[0][2] if len(pairs) == 1 else np.concatenate([entry for _, _, entry in pairs])
        products = _product(left, weights, right)
        for place, (a, b, _) in enumerate(pairs):
            product = products[place * len(hessian) : (place + 1) * len(hessian)]
            hessian[:, slots[a], slots[b]] += product
            if a != b:
                hessian[:, slots[b], slots[a]] += product.transpose(0, 2, 1)


def _product(left: Design | None, weights: Floats, right: Design | None) -> Floats:
    """X′WZ for each row of `weights`. None stands for a column of ones."""
    if left is not None:
        return left.transposed_times(weights)[:, :, None] if right is None else left.gram(weights, right)
    return weights.sum(axis=1)[:, None, None] if right is None else right.transposed_times(weights)[:, None]


class Weighted:
    """Weighs entries that broadcast to (runs, rows)."""

    def __init__(self, weights: Floats | None, shape: tuple[int, int]) -> None:
        self.shape, self.unweighted = shape, weights is None
        self.weights = _ones(shape[1]) if weights is None else weights

    def each(self, entry: Value) -> Floats:
        weighted = entry if self.unweighted else entry * self.weights
        return weighted if np.shape(weighted) == self.shape else np.broadcast_to(weighted, self.shape)

    def sums(self, entries: Sequence[Value]) -> Floats:
        """(entries, runs). On a small block one product costs less than one for each entry."""
        small = self.shape[0] * self.shape[1] <= _SMALL_BLOCK
        stacked = np.empty((len(entries), *self.shape[: 1 + small]))
        for place, entry in enumerate(entries):
            stacked[place] = entry if small else self.sum(entry)
        return np.vecdot(stacked, self.weights) if small else stacked

    def sum(self, entry: Value) -> Value:
        if getattr(entry, "shape", ())[-1:] != self.shape[1:]:
            return np.ravel(entry) * self.weights.sum(axis=-1)
        # Unlike a matrix product, this adds each run up in the same order whatever the batch or threads.
        return np.vecdot(entry, self.weights)


@cache
def _all_ones(length: int) -> Floats:
    return np.ones(length)


def _ones(length: int) -> Floats:
    return _all_ones(1 << length.bit_length())[:length]
