"""Time our call beside a peer's, in the same process and the same run.

An area is a module in this folder with a function `cases()` that yields `Case` objects. Make each case's
data inside that generator, so that it is freed before the next case starts.
"""

import gc
import importlib
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

BUDGET = 2.0  # seconds spent repeating one call
MOST_REPEATS = 100  # so that a quick call is not timed within one busy moment of the machine
LOGLIK_TOLERANCE = 1e-3
MOST_GROWTH = 12  # in the time, for ten times the rows


@dataclass(frozen=True)
class Case:
    name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]  # the fastest peer that runs here, or else a floor such as one NumPy pass
    peer_name: str
    goal: float | None = None  # the peer's time over ours; "within 1.5×" is 1 / 1.5
    # From (our result, the peer's result) to (our log-likelihoods, the peer's): numbers or sequences.
    logliks: Callable[[Any, Any], tuple[Any, Any]] | None = None
    data_bytes: int | None = None  # eight for each cell that is used, to set peak memory against
    memory: bool = True  # False where the work happens in another process
    budget: float = BUDGET
    # Runs before each of our calls and is not timed: it clears what the call before left in a cache.
    reset: Callable[[], Any] = lambda: None
    tenth: str | None = None  # the name of an earlier case that is this one on a tenth of the rows


@dataclass(frozen=True)
class Measurement:
    name: str
    peer_name: str
    ours: float  # seconds
    peer: float
    goal: float | None
    peak_bytes: int | None
    data_bytes: int | None
    shortfall: float | None  # the most by which one of our log-likelihoods is below the peer's
    growth: float | None = None  # our time over that on a tenth of the rows

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    @property
    def standing(self) -> float:
        """The ratio over its goal, or over parity where there is none. Below 1 is a gap."""
        return self.ratio / (self.goal or 1)

    @property
    def fits_as_well(self) -> bool:
        return self.shortfall is None or self.shortfall <= LOGLIK_TOLERANCE


def best_time(
    call: Callable[[], Any], budget: float = BUDGET, reset: Callable[[], Any] = lambda: None
) -> tuple[float, Any]:
    """The shortest of several runs, and the result. The first run may pay for imports, so a call is
    repeated unless it is so slow that they cannot matter."""
    times: list[float] = []
    gc.collect()
    while len(times) < MOST_REPEATS and sum(times) < (budget if len(times) > 1 else 5 * budget):
        reset()
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes(call: Callable[[], Any]) -> int:
    """The most that Python and NumPy held at once during the call, above what they held before it."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(case: Case, tenth: Measurement | None = None) -> Measurement:
    ours, our_result = best_time(case.ours, case.budget, case.reset)
    peer, peer_result = best_time(case.peer, case.budget)
    shortfall = None
    if case.logliks:
        our_logliks, peer_logliks = (
            np.asarray(side, float) for side in case.logliks(our_result, peer_result)
        )
        # A peer's failure sets no bar. Ours stays NaN, and counts as a miss.
        shortfall = float(np.max(np.nan_to_num(peer_logliks, nan=-np.inf) - our_logliks))
    case.reset()
    peak = peak_bytes(case.ours) if case.memory else None
    growth = ours / tenth.ours if tenth else None
    return Measurement(
        case.name, case.peer_name, ours, peer, case.goal, peak, case.data_bytes, shortfall, growth
    )


def measure_area(area: str, part_of_name: str) -> list[Measurement]:
    measurements: list[Measurement] = []
    for case in importlib.import_module(f"benchmarks.{area}").cases():
        if part_of_name.lower() in case.name.lower():
            tenth = next((earlier for earlier in measurements if earlier.name == case.tenth), None)
            measurements.append(measure(case, tenth))
            print(f"{case.name}: {measurements[-1].ratio:.3g}× {case.peer_name}", file=sys.stderr, flush=True)
    return measurements
