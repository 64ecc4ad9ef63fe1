"""Of a binary outcome, each trial is an observation, however the trials were grouped into rows."""

from dataclasses import replace

import numpy as np

from icselect.arrays import Ints
from icselect.data.observations import Observations


def single_trials(rows: Observations, dependent: bool = False) -> tuple[Observations, Ints]:
    """Each row of several trials as one weighted success and one weighted failure, and where each came from.

    The log-likelihood loses the binomial coefficients, which are the same for every model. Where some
    model takes the trials of a row as `dependent`, the rows stay whole.
    """
    if dependent or not rows.support.of_trials or rows.size is None:
        return rows, np.arange(len(rows))
    counts = np.column_stack([rows.y, rows.size - rows.y])
    if rows.weights is not None:
        counts *= rows.weights[:, None]
    places, failure = np.nonzero(counts)
    return replace(
        rows.take(places), y=(1 - failure).astype(float), size=None, weights=counts[places, failure]
    ), places
