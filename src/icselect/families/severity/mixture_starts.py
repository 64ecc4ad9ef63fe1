"""Starts for a mixture, whose likelihood has many maxima: cuts of the sorted sample, and its clusters."""

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.families.kernels.kernel import Sketch

# Among the values that a start is given, the number of the start that is wanted.
TRIAL = "trial"

# The locations, log scales and log weights of the components.
Guess = tuple[Floats, Floats, Floats]

# Equal shares of the sample are bent by these powers. Zero sets the lowest value apart, infinity the highest.
_BENDS = (1.0, 0.45, 2.0, 0.15, 3.5, 0.04, 0.0, np.inf)
# Narrow components: the sigma as a share of the others', whether a cluster is judged against its
# neighbourhood (which truncation does not mislead) or against the other components, and the cluster's rank.
_CLUSTERS = tuple(
    (width, local, rank)
    for width, local, ranks in ((0.2, False, 2), (0.06, False, 4), (0.12, True, 3), (0.05, True, 2))
    for rank in range(ranks)
)


def trials(scaled: bool) -> int:
    return len(_BENDS) + scaled * len(_CLUSTERS)


def guess(sketch: Sketch, count: int, scaled: bool, trial: int) -> Guess:
    if trial < len(_BENDS):
        return _cut(sketch, count, scaled, _BENDS[trial])
    width, local, rank = _CLUSTERS[trial - len(_BENDS)]
    locations, scales, log_weights = rest = _cut(sketch, count - 1, scaled, 1.0)
    sigma = width * float(np.exp(scales.max()))
    centre, share = _cluster(sketch, None if local else rest, sigma, rank)
    return (
        np.append(locations, centre),
        np.append(scales, np.log(sigma)),
        np.append(log_weights + np.log1p(-share), np.log(share)),
    )


def _cut(sketch: Sketch, count: int, scaled: bool, bend: float) -> Guess:
    """One component for each stretch of the sorted sample."""
    y, cumulative = sketch.y, np.cumsum(sketch.weights)
    cuts = np.arange(1, count) / count
    if bend == 0:
        cuts = np.append(1 - cuts[::-1][:-1], 1 - sketch.weights[-1])[: count - 1]
    elif bend == np.inf:
        cuts = np.append(sketch.weights[0], cuts[1:])[: count - 1]
    else:
        cuts = cuts**bend
    edges = np.concatenate([[0.0], np.sort(np.clip(cuts, 1e-6, 1 - 1e-6)), [1.0]])[:, None]
    shares = np.minimum(cumulative, edges[1:]) - np.maximum(cumulative - sketch.weights, edges[:-1])
    shares = np.maximum(shares, 0.0) + 1e-15 * sketch.weights
    weights = shares.sum(axis=1)
    shares /= weights[:, None]
    if not scaled:
        # Above a deductible it is the excess that is exponential, and the smallest loss stands in for it.
        excess = shares @ np.exp(y - y[-1]) - 0.9 * (bend < np.inf) * np.exp(y[0] - y[-1])
        return y[-1] + np.log(excess), np.zeros(count), np.log(weights)
    means = shares @ y
    variances = (shares * (y - means[:, None]) ** 2).sum(axis=1) + (0.15 * sketch.sd) ** 2
    return means, 0.5 * np.log(variances), np.log(weights)


def _cluster(sketch: Sketch, rest: Guess | None, sigma: float, rank: int) -> tuple[float, float]:
    """The centre and share of a window that holds more of the sample than `rest`, or its neighbourhood."""
    y = sketch.y

    def within(values: Floats, low: Floats, high: Floats) -> Floats:
        sums = np.append(0.0, np.cumsum(values))
        return sums[np.searchsorted(y, high, side="right")] - sums[np.searchsorted(y, low)]

    seen = within(sketch.weights, y, y + 3 * sigma)
    centres = within(sketch.weights * y, y, y + 3 * sigma) / np.maximum(seen, 1e-300)
    if rest is None:
        low, high = (
            np.maximum(centres - 7 * sigma, y[0] - sigma),
            np.minimum(centres + 7 * sigma, y[-1] + sigma),
        )
        expected = within(sketch.weights, low, high) * 3 * sigma / (high - low)
    else:
        locations, scales, log_weights = (part[:, None] for part in rest)
        distance = np.abs(centres - locations)
        near, far = (special.ndtr((side * sigma - distance) * np.exp(-scales)) for side in (1.5, -1.5))
        expected = (np.exp(log_weights) * (near - far)).sum(axis=0) + 1e-300
    surprise = np.where(seen > expected, special.kl_div(seen, expected), 0.0)
    for _ in range(rank):
        surprise[np.abs(centres - centres[surprise.argmax()]) < 2.5 * sigma] = -1.0
    best = surprise.argmax()
    return float(centres[best]), float(np.clip(seen[best] - expected[best], 0.3 * seen[best] + 1e-6, 0.9))
