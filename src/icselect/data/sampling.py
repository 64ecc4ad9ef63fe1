"""A sampling design of clusters, strata and weights, and the variance of a total under it.

Units are taken as drawn with replacement within their strata (Binder 1983), as in R's survey package.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from hashlib import blake2b
from numbers import Real

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.data.rows.responses import Responses
from icselect.data.rows.rows import Rows
from icselect.errors import InputError


def with_design(responses: Responses) -> Responses:
    """Checked responses, whose observations then carry the design. Without clusters, each row is a unit."""
    rows, observations = responses.rows, responses.observations
    cluster, strata = (
        rows.groups[name].codes if name in rows.groups else None for name in ("cluster", "strata")
    )
    weights = rows.values.get("sampling_weights")
    if not rows.size or (cluster is None and strata is None and weights is None):
        return responses
    if cluster is None:
        cluster = np.arange(rows.size)
    elif strata is not None:  # surveys often number their units afresh in each stratum
        cluster = np.unique(strata * (int(cluster.max()) + 1) + cluster, return_inverse=True)[1]
    if weights is not None:
        weights = weights / weights.max()
        weights /= np.average(weights, weights=observations.trials)
        observations = replace(observations, weights=weights, weighted_sample=True)
    return replace(responses, observations=replace(observations, cluster=cluster, strata=strata))


def with_hashed_clusters(observations: Observations, rows: Rows) -> Observations:
    """With codes that follow from the clusters' labels alone, and so agree between partitions."""
    if "cluster" not in rows.groups:
        return observations
    cluster = rows.groups["cluster"]
    hashes = np.array([_label_hash(label) for label in cluster.levels], dtype=np.intp)
    return replace(observations, cluster=hashes[cluster.codes])


def _label_hash(label: object) -> int:
    """A partition with a gap stores its whole numbers as floats, which must not change their hashes."""
    if isinstance(label, tuple):
        label = [_label_hash(part) for part in label]
    elif isinstance(label, Real) and float(label).is_integer():
        label = int(label)  # type: ignore[call-overload]
    return int.from_bytes(blake2b(ascii(label).encode(), digest_size=8).digest(), signed=True)


def require_several_units(responses: Responses) -> None:
    rows, observations = responses.rows, responses.observations
    if observations.cluster is None:
        return
    if "cluster" in rows.groups and observations.cluster.min() == observations.cluster.max():
        raise InputError(
            f"{rows.describe('cluster')} has one value only, and standard errors need several clusters."
        )
    if observations.strata is not None and Units.of(observations).df < 1:
        raise InputError(
            f"{rows.describe('strata')} has only one sampling unit in each stratum, so nothing shows how "
            "units vary. Join neighbouring strata, or check that `strata` and `cluster` are not swapped."
        )


def design_notes(observations: Observations) -> list[str]:
    if observations.strata is None:
        return []
    lonely = np.count_nonzero(np.bincount(Units.of(observations).strata) == 1)
    if not lonely:
        return []
    return [
        f"Strata with only one sampling unit: {lonely:,}. Such a unit is set against the mean of all the "
        "units, which errs towards wider intervals."
    ]


@np.errstate(all="ignore")
def design_effect(rows: Observations, deviations: Floats) -> float:
    """How many times the variance of a total is that under independent rows, and at least once.

    The `deviations` hold their weights, and add up to 0.
    """
    if rows.cluster is None or (units := Units.of(rows)).df < 1:
        return 1.0
    independent = np.sum(deviations**2 / (1.0 if rows.frequencies is None else rows.frequencies))
    return float(np.fmax(units.sums(deviations[None]).covariance().item() / independent, 1.0))


@dataclass(frozen=True, eq=False)
class Units:
    """The independent units that some rows fall in."""

    labels: Ints  # ascending
    strata: Ints  # of each unit, numbered from 0
    codes: Ints  # each row's place among the units

    @classmethod
    def of(cls, rows: Observations) -> Units:
        assert rows.cluster is not None, "units need a design"
        return cls.from_codes(rows.cluster, rows.strata)

    @classmethod
    def from_codes(cls, cluster: Ints, stratum: Ints | None) -> Units:
        """From each row's unit and stratum."""
        labels, codes = _distinct(cluster)
        strata = np.zeros(len(labels), dtype=np.intp)
        if stratum is not None:
            strata[codes] = _distinct(stratum)[1]
        return cls(labels, strata, codes)

    def take(self, rows: Ints) -> Units:
        codes = self.codes[rows]
        return Units.from_codes(self.labels[codes], self.strata[codes])

    @property
    def df(self) -> int:
        return design_df(self.strata)

    def sums(self, values: Floats) -> UnitSums:
        """Of (columns, rows) values that hold their weights already."""
        return UnitSums(self.labels, self.strata, np.array([self.sum(column) for column in values]).T)

    def sum(self, values: Floats) -> Floats:
        return np.bincount(self.codes, values, len(self.labels)).astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class UnitSums:
    """Some columns, each summed within the units. Those of separate partitions add."""

    labels: Ints
    strata: Ints
    sums: Floats  # (units, columns)

    def __add__(self, other: UnitSums) -> UnitSums:
        labels, first, places = np.unique(
            np.concatenate([self.labels, other.labels]), return_index=True, return_inverse=True
        )
        sums = np.zeros((len(labels), self.sums.shape[1]))
        sums[places[: len(self.labels)]] = self.sums
        sums[places[len(self.labels) :]] += other.sums
        return UnitSums(labels, np.concatenate([self.strata, other.strata])[first], sums)

    @property
    def df(self) -> int:
        return design_df(self.strata)

    def variance_about_mean(self) -> float:
        """Of Σ w (v − v̄), where the first two columns are the sums of the weights w and of w v."""
        weights, sums = self.sums.T[:2]
        centred = sums - weights * (sums.sum() / weights.sum())
        return replace(self, sums=centred[:, None]).covariance().item()

    def covariance(self) -> Floats:
        """Of the columns' totals. A stratum's only unit is centred on the mean of all the units."""
        sizes = np.bincount(self.strata)
        means = np.array([np.bincount(self.strata, column) / sizes for column in self.sums.T]).T
        means[sizes == 1] = self.sums.mean(axis=0)
        centred = (self.sums - means[self.strata]) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[
            self.strata, None
        ]
        return centred.T @ centred


def design_df(strata: Ints) -> int:
    """Units less strata."""
    return len(strata) - int(strata.max()) - 1


def _distinct(codes: Ints) -> tuple[Ints, Ints]:
    """As np.unique with its inverse, but without a sort where the codes are small."""
    if codes.min() < 0 or codes.max() > 4 * len(codes):
        labels, places = np.unique(codes, return_inverse=True)
        return labels, places
    present = np.bincount(codes) > 0
    return np.flatnonzero(present), codes.astype(np.intp) if present.all() else (np.cumsum(present) - 1)[
        codes
    ]
