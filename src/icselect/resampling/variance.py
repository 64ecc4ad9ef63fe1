"""The sampling variance of a sum over observations, which may come in clusters."""

import numpy as np

from icselect.arrays import Floats, Ints


def variance_of_sum(values: Floats, weights: Floats, cluster: Ints | None) -> float:
    """Of Σ weights × values, where a row stands for `weights` observations. NaN with only one unit."""
    centred = values - np.average(values, weights=weights)
    if cluster is None:
        units, squares = weights.sum(), (weights * centred**2).sum()
    else:
        units, squares = len(np.unique(cluster)), (np.bincount(cluster, weights * centred) ** 2).sum()
    return float(squares * units / (units - 1)) if units > 1 else np.nan
