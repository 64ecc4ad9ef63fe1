"""Small summaries of one weighted column, each of which can be merged with another partition's."""

import numpy as np

from icselect.arrays import Flags, Floats

WeightedValues = tuple[Floats, Floats]  # values and their weights


def ends(values: Floats, weights: Floats) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def joint_ends(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return min(first[0], second[0]), max(first[1], second[1])


def value_counts(values: Floats, weights: Floats) -> WeightedValues:
    distinct, codes = np.unique(values, return_inverse=True)
    return distinct, np.bincount(codes, weights, len(distinct)).astype(float)


def joint_counts(first: WeightedValues, second: WeightedValues) -> WeightedValues:
    return value_counts(*map(np.append, first, second))


def bin_counts(edges: Floats, window: tuple[float, float], values: Floats, weights: Floats) -> Floats:
    inside = (window[0] <= values) & (values <= window[1])
    return np.bincount(np.searchsorted(edges, values), weights * inside, len(edges) + 1).astype(float)


def in_bins(
    edges: Floats, window: tuple[float, float], bins: Flags, values: Floats, weights: Floats
) -> WeightedValues:
    chosen = (window[0] <= values) & (values <= window[1]) & bins[np.searchsorted(edges, values)]
    return value_counts(values[chosen], weights[chosen])


def recurrence(values: Floats, weights: Floats, degree: int) -> tuple[Floats, Floats]:
    """The centres and squared norms of the monic orthogonal polynomials up to `degree` (Stieltjes)."""
    alphas, norms = np.empty(degree + 1), np.empty(degree + 1)
    earlier, latest = np.zeros(len(values)), np.ones(len(values))
    for k in range(degree + 1):
        squares = weights * latest**2
        norms[k] = squares.sum()
        alphas[k] = squares @ values / norms[k]
        earlier, latest = (
            latest,
            (values - alphas[k]) * latest - (norms[k] / norms[k - 1] if k else 0) * earlier,
        )
    return alphas, norms


def gauss_rule(nodes: int, values: Floats, weights: Floats) -> WeightedValues:
    """So many weighted values with the same moments below twice that order (Golub and Welsch 1969)."""
    values, weights = value_counts(values, weights)
    if len(values) <= nodes:
        return values, weights
    centre = np.average(values, weights=weights)
    alphas, norms = recurrence(values - centre, weights, nodes - 1)
    places, vectors = np.linalg.eigh(np.diag(alphas) + np.diag(np.sqrt(norms[1:] / norms[:-1]), -1))
    return centre + places, norms[0] * vectors[0] ** 2


def joint_rule(nodes: int, first: WeightedValues, second: WeightedValues) -> WeightedValues:
    return gauss_rule(nodes, *map(np.append, first, second))
