"""A fitted family: its supremum, how that was reached, and what follows from its coefficients."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.observations import Observations
from icselect.errors import Error
from icselect.families.distributions.distribution import Distribution
from icselect.families.family import Family
from icselect.families.numerics.jet import Value
from icselect.fitting.estimates import boundaries, inference
from icselect.fitting.estimates.inference import Coefficient
from icselect.fitting.estimates.point import Point
from icselect.fitting.likelihood.pointwise import pointwise, score_products, scores
from icselect.fitting.newton.solver import End

if TYPE_CHECKING:
    from icselect.data.partitions.rows import PartitionedRows
    from icselect.fitting.multistart.result import MultistartResult

Status = Literal["ok", "boundary", "failed"]


@dataclass(frozen=True, eq=False)
class Estimate:
    family: Family
    observations: Observations
    status: Status
    loglik: float  # on the scale of the response as given; NaN if failed
    k: int
    n: int
    point: Point | None = None
    failure: str | None = None
    dispersed: bool = False  # whether the family took the `dispersion` terms
    multistart: MultistartResult | None = None  # for warm starts
    partitioned_rows: PartitionedRows | None = None  # all the rows, where `observations` is a sample

    @property
    def _point(self) -> Point:
        if self.point is None:
            raise Error(f"{self.family.name} could not be fitted: {self.failure}.")
        return self.point

    @property
    def model(self) -> Family:
        """The family that attains the supremum: this one, or its limit."""
        return self.family if self.point is None else self.point.layout.family

    @property
    def vector(self) -> Floats:
        return self._point.vector

    @property
    def limit(self) -> str | None:
        """At a boundary: the limiting family, or the terms or parameters that have no finite estimate."""
        if self.status != "boundary":
            return None
        return (
            self.model.name
            if self.model is not self.family
            else boundaries.name(self._point, self.observations)
        )

    @property
    def separated_terms(self) -> list[str]:
        """The terms whose coefficients have no finite estimate."""
        if self.point is None or self.point.end != End.EDGE:
            return []
        return boundaries.drifting_terms(self.point, self.observations)

    @property
    def reason(self) -> str | None:
        """Why the fit failed, or what its boundary is, as a phrase."""
        if self.status != "boundary":
            return self.failure
        return boundaries.describe(self.family, self._point, self.observations)

    @cached_property
    def information(self) -> Floats:
        """The observed information; zero for coefficients that are held."""
        return -self._point.hessian

    @cached_property
    def inverse_information(self) -> Floats:
        return inference.invert(self.information)

    @cached_property
    def covariance(self) -> Floats:
        """Of `vector`: the inverse information, or the sandwich where the rows come in clusters."""
        bread, cluster = self.inverse_information, self.observations.cluster
        if cluster is None:
            return bread
        groups = len(np.unique(cluster))
        return (
            bread @ self.score_covariance(cluster) @ bread * (groups / (groups - 1) if groups > 1 else np.nan)
        )

    def scores(self, rows: Observations) -> Floats:
        """(rows, coefficients): the gradient of each row's log-likelihood, before its weight."""
        return scores(self._point.layout, self.vector, rows)

    def score_covariance(self, cluster: Ints | None = None) -> Floats:
        """The sum of the outer products of the scores, of observations or else of whole clusters."""
        return score_products(self._point.layout, self.vector, self.observations, cluster)

    def parameters(self) -> list[Coefficient]:
        """The parameters that take no covariates."""
        return (
            [] if self.point is None else inference.parameters(self.point, self.covariance, self.observations)
        )

    def coefficients(self) -> list[Coefficient]:
        """The coefficients of the location, and of the dispersion and the zero part where there are any."""
        return (
            []
            if self.point is None
            else inference.coefficients(self.point, self.covariance, self.observations)
        )

    def pointwise(self, rows: Observations | None = None) -> Floats:
        """Each row's log-likelihood, before its weight."""
        return pointwise(self._point.layout, self.vector[None], self.observations if rows is None else rows)[
            0
        ]

    def distribution(self, rows: Observations | None = None, vectors: Floats | None = None) -> Distribution:
        """The ground-up distribution of each row; with `vectors` (R, P), of each row under each of them.

        A limit that is a distribution only inside the truncation window is conditioned on the widest one.
        """
        layout, rows = self._point.layout, self.observations if rows is None else rows
        eta = layout.predictors(self.vector[None] if vectors is None else vectors, rows)
        if vectors is None:
            eta = {name: _of_rows(value) for name, value in eta.items()}
        distribution = Distribution(layout.family, eta)
        if layout.family.ground_up:
            return distribution
        floor, ceiling = self.observations.truncated_below, self.observations.truncated_above
        return distribution.window(
            None if floor is None else floor.min(), None if ceiling is None else ceiling.max()
        )

    def at(self, vector: Floats) -> Estimate:
        """The same model at other coefficients, such as a draw from their sampling distribution."""
        return replace(self, point=replace(self._point, vector=vector), loglik=np.nan)


def _of_rows(value: Value) -> Value:
    return value if value.ndim == 1 else value[0, 0] if value.shape[1] == 1 else value[0]


FAILURES = {
    End.FLAT: "the data cannot tell its parameters apart",
    End.BEHIND: "the search did not reach a maximum that could be verified",
    End.STALLED: "the search did not reach a maximum that could be verified",
    End.UNBOUNDED: "the likelihood is unbounded: the density can collapse onto values that are all equal, "
    "or that the covariates fit exactly",
    End.INVALID: "some observations are impossible under it",
}
