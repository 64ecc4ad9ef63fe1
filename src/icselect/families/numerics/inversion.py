"""Quantiles that have no closed form, by bracketing in the log of the tail."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from icselect.arrays import Flags, Floats

# Below this a log tail and its log density differ by rounding, which can pass for a step of zero.
_REMOTE = -1e12


def least_count(reached: Callable[[Floats], Flags], shape: tuple[int, ...]) -> Floats:
    """The least count that has `reached` its target, by doubling and then bisection."""
    low, high = np.full(shape, -1.0), np.zeros(shape)
    while not (enough := reached(high) | (high > 2.0**52)).all():
        low, high = np.where(enough, low, high), np.where(enough, high, 2 * high + 1)
    while np.any(high - low > 1):
        middle = np.ceil((low + high) / 2)
        enough = reached(middle)
        low, high = np.where(enough | (middle == high), low, middle), np.where(enough, middle, high)
    return np.where(high > 2.0**52, np.inf, high)


def solve_tail(
    log_tail: Callable[[Floats], Floats],
    log_density: Callable[[Floats], Floats],
    log_p: Floats,
    guess: Floats,
    upper: bool,
    skips_nan: bool = False,
) -> Floats:
    """Solve log_tail(y) = log_p by Newton's method, bisecting whenever a step is no good.

    It works on log(−log tail), which is nearly straight at both ends for the tails met here.
    Functions that spend nothing on NaN, as `skips_nan` says, are given that for the values already found.
    """
    sign = 1.0 if upper else -1.0
    ends = (log_p >= 0) | (log_p == -np.inf)
    target = np.log(-np.where(ends, -1.0, log_p))
    y = np.array(np.broadcast_arrays(guess, target)[0], dtype=float)
    low, high = np.full(y.shape, -np.inf), np.full(y.shape, np.inf)
    reach, previous = np.ones(y.shape), np.full(y.shape, np.inf)
    done = np.isnan(target + y)
    for _ in range(400):
        sought = np.where(done, np.nan, y) if skips_nan else y
        tail = log_tail(sought)
        excess = sign * (np.log(-tail) - target)
        low, high = np.where(excess <= 0, y, low), np.where(excess <= 0, high, y)
        step = excess * tail * np.exp(tail - log_density(sought))
        bracketed = np.isfinite(high - low)
        good = (y + step >= low) & (y + step <= high) & (np.abs(step) <= np.where(bracketed, previous, reach))
        good &= tail > _REMOTE
        outward = np.where(excess <= 0, reach, -reach)
        step = np.where(good, step, np.where(bracketed, (low + high) / 2 - y, outward))
        reach, previous = 2 * reach, np.where(good, np.abs(step) / 2, high - low)
        y = np.where(done, y, y + step)
        done |= (good & (np.abs(excess) < 1e-9)) | (np.abs(step) <= 1e-15 * np.abs(y))
        if done.all():
            break
    return np.where(ends, np.where(log_p >= 0, -sign, sign) * np.inf, np.where(np.isnan(target), np.nan, y))
