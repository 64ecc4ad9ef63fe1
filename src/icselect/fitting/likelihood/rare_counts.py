"""A subsample of counts that are mostly zero, which favours the rows that say the most."""

from dataclasses import replace

import numpy as np

from icselect.data.observations import Observations

_LARGEST = 255  # greater counts are one stratum


def are_rare_counts(rows: Observations) -> bool:
    return rows.support.of_counts and rows.y.ndim == 1 and 2 * int(np.count_nonzero(rows.y)) < len(rows)


def stratified_by_count(rows: Observations, size: int) -> Observations:
    """At most `size` rows, weighted so that each count has its share of that many.

    What such counts say of their spread lies in the few above 1, which a plain subsample would mostly miss.
    So half of the sample is drawn in proportion to y², and half evenly.
    """
    strata = np.minimum(rows.y, _LARGEST).astype(np.uint8)
    sizes = np.bincount(strata)
    squares = np.arange(len(sizes)) ** 2.0
    wanted = sizes * (squares + max(float(sizes @ squares), 1.0) / len(rows))
    for _ in range(3):  # what a stratum is too small to take goes to the others
        wanted = np.minimum(wanted * (size - np.count_nonzero(sizes)) / wanted.sum(), sizes)
    taken = np.ceil(wanted).astype(np.intp)
    stratum = np.repeat(np.arange(len(sizes)), taken)
    # One row from each stretch of a stratum, so that sorted data are covered.
    stretch, number = (sizes / np.maximum(taken, 1))[stratum], np.arange(len(stratum))
    within = (
        number - (taken.cumsum() - taken)[stratum] + np.random.default_rng(0).random(len(number))
    ) * stretch
    places = (sizes.cumsum() - sizes)[stratum] + within.astype(np.intp)
    sample = rows.take(np.argsort(strata, kind="stable")[places])
    return replace(sample, weights=sample.row_weights * stretch * (len(sample) / len(rows)))
