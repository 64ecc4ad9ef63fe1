"""The true maximum of another library's model, against which its claim to have converged is tested.

A model that is also one of ours is fitted again by our solver, which knows its limits and its rival maxima.
Any other is maximised numerically from the library's estimates, which finds the nearest maximum only.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.adapters.refusals import VISIBLE, Unrankable
from icselect.arrays import Floats
from icselect.data.designs.basis import design_from
from icselect.data.designs.columns import INTERCEPT
from icselect.data.designs.design import Design
from icselect.data.observations import Observations
from icselect.data.support import COUNTS, POSITIVE, REAL, SHARES, SUCCESSES
from icselect.families.builtin import catalogue
from icselect.fitting import fit, setting_of

_PROBES = 14
_IMPOSSIBLE = 1e12  # the cost of a point outside the domain, which the optimiser needs to be finite
_CATALOGUES = {
    POSITIVE: "severity",
    COUNTS: "counts",
    SUCCESSES: "binary",
    REAL: "continuous",
    SHARES: "proportions",
}


@dataclass(frozen=True)
class Maximum:
    loglik: float
    limit: str | None = None
    reason: str | None = None


class Regressors:
    """Another library's design matrix, under our own judgement of which columns are aliased."""

    def __init__(self, matrix: Floats, names: Sequence[str]) -> None:
        self.matrix = matrix = np.asarray(matrix, dtype=float)
        if not np.isfinite(matrix).all():
            raise Unrankable("its covariates hold missing or infinite values.")
        constant = [j for j, column in enumerate(matrix.T) if column[0] and is_constant(column)][:1]
        self.names = [INTERCEPT if j in constant else str(name) for j, name in enumerate(names)]
        # Designs know their columns by name, and a table may use one twice.
        labels = [f"{name} #{j}" if name in self.names[:j] else name for j, name in enumerate(self.names)]
        columns = {label: matrix[:, j] for j, label in enumerate(labels) if j not in constant}
        self.design: Design | None = design_from(columns, intercept=len(constant) > 0) if columns else None
        self.aliased = self.design.aliased if self.design else ()
        self.kept = [j for j, label in enumerate(labels) if label not in self.aliased]
        self.rank = len(self.kept)

    def directions(self) -> Floats:
        """Changes of the coefficients, one to a column, that move the predictor in orthonormal ways."""
        found = np.zeros((len(self.names), self.rank))
        found[self.kept] = np.linalg.inv(np.linalg.qr(self.matrix[:, self.kept], mode="r"))
        return found


def is_constant(values: Floats) -> bool:
    return bool(values[0] == values[-1] and np.ptp(values) == 0)


def designs(**roles: Regressors | None) -> dict[str, Design]:
    return {role: own.design for role, own in roles.items() if own is not None and own.design is not None}


def refit(family: str, rows: Observations) -> Maximum:
    """Refuses a model that has no finite estimates, since no library can have converged to them."""
    (estimate,) = fit(rows, catalogue(_CATALOGUES[rows.support]).resolve([family], setting_of(rows)))
    if estimate.status == "failed" or estimate.point is None:
        raise Unrankable(f"it has no maximum to converge to: {estimate.reason}.")
    if estimate.separated_terms:
        raise Unrankable(
            f"it cannot have converged, because {estimate.reason}. icselect's own fit of such a model "
            "reports the boundary, and the supremum of the likelihood."
        )
    return Maximum(estimate.loglik, estimate.limit, estimate.reason)


def best_of(maximum: Maximum, attained: float) -> Maximum:
    """Near a limit, a library's higher figure is lost digits. Anywhere else it is a better maximum."""
    return Maximum(attained) if maximum.reason is None and attained > maximum.loglik + VISIBLE else maximum


def higher_of(
    ours: Maximum, loglik: Callable[[Floats], float], start: Floats, directions: Floats | None = None
) -> Maximum:
    """Our maximum, or the one beside the library's estimates where they beat it by more than rounding."""
    attained = loglik(start)
    if not attained > ours.loglik + VISIBLE:
        return ours
    rounding = np.ptp([loglik(start * (1 + step * 1e-11)) for step in range(-2, 3)])
    return local_maximum(loglik, start, directions)[0] if attained - ours.loglik > 10 * rounding else ours


def local_maximum(
    loglik: Callable[[Floats], float], start: Floats, directions: Floats | None = None
) -> tuple[Maximum, Floats]:
    """The nearest maximum along the columns of `directions`, by default the axes, and where it lies."""
    from scipy.optimize import minimize

    if directions is None:
        directions = np.diag(np.abs(start) + 1e-3)
    best, place = float(loglik(start)), start
    if not np.isfinite(best):
        return Maximum(best), start
    base = best

    def cost(point: Floats) -> float:
        nonlocal best, place
        value = float(loglik(point))
        if not np.isfinite(value):
            return _IMPOSSIBLE
        if value > best:
            best, place = value, point
        return base - value

    lengths = [_standard_error(cost, start, direction) for direction in directions.T]
    open_ = [j for j, length in enumerate(lengths) if length]
    if open_:
        steps, origin = directions[:, open_] * [lengths[j] for j in open_], place

        def slope(z: Floats) -> Floats:
            here = origin + steps @ z
            return np.array([cost(here + 0.01 * step) - cost(here - 0.01 * step) for step in steps.T]) / 0.02

        options = {"gtol": 1e-4, "maxiter": 60}
        minimize(lambda z: cost(origin + steps @ z), np.zeros(len(open_)), jac=slope, options=options)
    if None in lengths:
        return Maximum(
            best, "an edge", "a parameter lies at the edge of the range that the data allow"
        ), place
    return Maximum(best), place


def _standard_error(cost: Callable[[Floats], float], start: Floats, direction: Floats) -> float | None:
    """About the step that costs half a unit of likelihood: 0 if none does, None at the domain's edge."""
    step, at_edge = 1e-2, False
    for _ in range(_PROBES):
        bend = abs(cost(start + step * direction) + cost(start - step * direction))
        if 1e-3 < bend < 1:
            return step / bend**0.5
        at_edge |= bend > _IMPOSSIBLE / 2
        step *= float(np.clip((0.03 / max(bend, 1e-30)) ** 0.5, 0.1, 30))
    return None if at_edge else 0.0
