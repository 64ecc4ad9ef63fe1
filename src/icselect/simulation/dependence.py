"""Simulated data sets that are as dependent as a design makes the real one, by a Gaussian copula.

Each row keeps its fitted distribution. Rows in a cluster share part of their normal score, and the copies
that stand for a survey's weighted row share all of it. Inverting a distribution is slow, so each row's own
draws are dealt out to the data sets in the order of its scores (Iman and Conover 1982).
"""

from __future__ import annotations

import numpy as np

from icselect.arrays import Floats
from icselect.data.sampling import Units
from icselect.fitting import Estimate
from icselect.simulation.draws import Drawer
from icselect.simulation.residuals import normal_scores, quantile_residuals
from icselect.simulation.scheme import ObservationScheme, Sample

_GREATEST_CORRELATION = 0.99
_LEAST_BATCH = 120  # data sets; ranks among this many keep 98% of a correlation, and the rest is put back


class DependentSampler:
    least_batch = _LEAST_BATCH

    def __init__(self, estimate: Estimate, scheme: ObservationScheme, seed: int) -> None:
        self.scheme = scheme.expanded()
        # One draw for each observation: a frequency makes several of a row, and a sampling weight does not.
        drawn = scheme.as_sampled().expanded()
        self._places = scheme.repeats() if scheme.rows.weighted_sample else slice(None)
        self._units, self._drawer = Units.of(drawn.rows), Drawer(estimate, drawn.rows)
        self._correlation = _intracluster_correlation(
            estimate, drawn, self._units, np.random.default_rng(seed)
        )

    def sample(self, rng: np.random.Generator, count: int) -> Sample:
        x = (
            self._correlated(rng, max(count, _LEAST_BATCH))
            if self._correlation
            else self._drawer.draw(rng, count)
        )
        x = x[:count, self._places]
        return self.scheme.record(x, self.scheme.limits(rng, x.shape))

    def _correlated(self, rng: np.random.Generator, count: int) -> Floats:
        units, kept = self._units, np.mean(normal_scores(np.arange(count), count) ** 2)
        shared = min(self._correlation / kept, 1.0)
        x = np.sort(self._drawer.draw(rng, count).T, axis=1)
        scores = rng.standard_normal(x.shape) * (1 - shared) ** 0.5
        scores += (rng.standard_normal((len(units.labels), count)) * shared**0.5)[units.codes]
        np.put_along_axis(scores, scores.argsort(axis=1), x, axis=1)
        return np.ascontiguousarray(scores.T)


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
