"""Simulated data sets that are as dependent as a design makes the real one, by a Gaussian copula.

Each row keeps its fitted distribution. Rows in a cluster share part of their normal score, and the copies
that stand for a survey's weighted row share all of it.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from icselect.arrays import Floats
from icselect.data.sampling import Units
from icselect.fitting import Estimate
from icselect.simulation.draws import row_distribution
from icselect.simulation.residuals import quantile_residuals
from icselect.simulation.scheme import ObservationScheme, Sample

_GREATEST_CORRELATION = 0.99


class DependentSampler:
    def __init__(self, estimate: Estimate, scheme: ObservationScheme, seed: int) -> None:
        self.scheme = scheme.expanded()
        # One draw for each observation: a frequency makes several of a row, and a sampling weight does not.
        drawn = scheme.as_sampled().expanded()
        self._places = scheme.repeats() if scheme.rows.weighted_sample else slice(None)
        self._units, self._distribution = Units.of(drawn.rows), row_distribution(estimate, drawn.rows)
        self._correlation = _intracluster_correlation(
            estimate, drawn, self._units, np.random.default_rng(seed)
        )

    @np.errstate(all="ignore")
    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        units, shared = self._units, self._correlation
        scores = rng.standard_normal((count, len(units.labels)))[:, units.codes] * shared**0.5
        scores += rng.standard_normal(scores.shape) * (1 - shared) ** 0.5
        x: Floats = np.asarray(self._distribution.isf(special.ndtr(scores)), dtype=float)[:, self._places]
        return self.scheme.record(x, self.scheme.limits(rng, x.shape))


def _intracluster_correlation(
    estimate: Estimate, scheme: ObservationScheme, units: Units, rng: np.random.Generator
) -> float:
    """Of the normal scores, from the mean product of two quantile residuals in one cluster.

    A count's residual is partly a random draw, which dilutes that product by the square of its reliability.
    Two draws for the same rows measure the reliability (Spearman 1904).
    """
    sizes = np.bincount(units.codes)
    if sizes.max() < 2:
        return 0.0
    first, second = (np.clip(quantile_residuals(estimate, scheme, rng), -5, 5) for _ in range(2))
    first, second = ((own - own.mean()) / own.std() for own in (first, second))
    # Each cluster counts by its size, and not by its pairs, so that a huge one does not settle it alone.
    products = (units.sum(first) * units.sum(second) - units.sum(first * second)) / np.maximum(sizes - 1, 1)
    correlation = products.sum() / sizes[sizes > 1].sum() / np.mean(first * second) ** 2
    return float(np.clip(np.nan_to_num(correlation), 0, _GREATEST_CORRELATION))
