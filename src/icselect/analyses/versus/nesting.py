"""Whether one model lies inside another, and where: from the families' containment and from the terms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from icselect.analyses.versus.spans import ColumnSpace
from icselect.analyses.versus.variances import added_variances
from icselect.data.designs.basis import design_from
from icselect.families.catalogue import entry_of
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting import Graph, Node, fit, setting_of
from icselect.ranking.fits.equivalence import SAME_POINTWISE

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.families.family import Family
    from icselect.fitting import Estimate

NestingKind = Literal["regular", "boundary", "irregular"]


@dataclass(frozen=True)
class Nesting:
    kind: NestingKind
    why: str  # completes "<simple> is nested in <complex>"


REGULAR = Nesting("regular", ", at an interior point")
BOUNDARY = Nesting("boundary", ", with one parameter on its boundary")
# An added effect's covariances are free in sign, so only its variance is bounded (Stram and Lee 1994).
_ZERO_VARIANCE = Nesting("boundary", ", with a variance at its boundary of zero")
_UNIDENTIFIED = Nesting("irregular", " at a point where some parameters are not identified")
_CORNER = Nesting("irregular", " as a limit of more than one parameter")
_NOT_SMOOTH = Nesting("irregular", " at a point where the likelihood is not regular")
_OWN_EDGE = Nesting("irregular", ", and is itself fitted at an edge")


@dataclass(frozen=True)
class NestedModel:
    """A fit, with its observations in an order that the other model shares."""

    estimate: Estimate
    rows: Observations

    @cached_property
    def roles(self) -> dict[str, str]:
        """The design that each predictor takes, if any."""
        return self.root(self.estimate.family).layout.roles

    def terms(self, role: str | None) -> ColumnSpace:
        return ColumnSpace(None if role is None else self.rows.designs[role], len(self.rows))

    def root(self, family: Family) -> Node:
        """`family` under this model's terms, with all that it then contains."""
        candidates = [family, self.estimate.family.unfixed]  # a graph holds some only as candidates
        return Graph(candidates, setting_of(self.rows), self.rows.designs).roots[0]


@dataclass(frozen=True)
class _Route:
    """A way down the containment graph."""

    limits: int = 0
    identified: bool = True
    smooth: bool = True


def nesting(larger: NestedModel, smaller: NestedModel) -> Nesting | None:
    """How `smaller` lies inside `larger`; None if it does not."""
    variances = added_variances(larger.rows.effects, smaller.rows.effects)
    if variances is None or not _terms_nest(larger, smaller):
        return None
    family = _on_scale_of(smaller, larger)
    routes = (
        [] if family is None else list(_routes(smaller.root(family), partial(_declared, smaller), _Route()))
    )
    plain = larger.rows.effects is None
    if plain and not routes and larger.estimate.k > smaller.estimate.k and smaller.estimate.status == "ok":
        rows = replace(larger.rows, designs=smaller.rows.designs, offset=smaller.rows.offset)
        root = NestedModel(smaller.estimate, rows).root(larger.estimate.family)
        routes = list(_routes(root, cache(partial(_equivalent, smaller, rows)), _Route()))
    if not routes and family is not None and _is_a_gpd(smaller, family):
        routes = [_Route()]
    if not routes:
        return None
    limits = max(route.limits for route in routes)
    # Once an intercept has gone to infinity, the slopes beside it make no difference.
    adrift = limits and set(larger.roles) - set(smaller.estimate.family.free)
    if adrift or not all(route.identified for route in routes):
        return _UNIDENTIFIED
    if limits + variances > 1:
        return _CORNER
    whole = _fixes_a_whole_number(smaller.estimate.family, larger.estimate.family)
    if whole or not all(route.smooth for route in routes) or larger.estimate.k <= smaller.estimate.k:
        return _NOT_SMOOTH
    if smaller.estimate.status == "boundary":
        return _OWN_EDGE
    return _ZERO_VARIANCE if variances else BOUNDARY if limits else REGULAR


def _terms_nest(larger: NestedModel, smaller: NestedModel) -> bool:
    """Whether every linear predictor of the smaller model is one that the larger can take."""
    ours, theirs = set(larger.roles.values()), set(smaller.roles.values())
    for role in {"location", *theirs}:
        wide = larger.terms(role if role in ours else None)
        if not wide.contains(smaller.terms(role if role in theirs else None)):
            return False
    wide_offset, offset = (0.0 if m.rows.offset is None else m.rows.offset for m in (larger, smaller))
    shift = np.broadcast_to(offset - wide_offset, (1, len(larger.rows)))
    return larger.terms(larger.roles.get(LOCATION)).spans(shift)


def _on_scale_of(smaller: NestedModel, larger: NestedModel) -> Family | None:
    """The larger family for the smaller model's response; None if it is transformed in another way."""
    family, rows = larger.estimate.family, larger.rows
    if not rows.boxcox or smaller.rows.boxcox:
        return family if np.allclose(rows.y, smaller.rows.y, rtol=1e-9, atol=0) else None
    # The smaller response is a power of the larger if its log Jacobian is linear in the log of that.
    ours, theirs = (0.0 if m.rows.log_jacobian is None else m.rows.log_jacobian for m in (larger, smaller))
    powers = ColumnSpace(design_from({"log": np.log(rows.y)}), len(rows))
    is_power = powers.spans(np.broadcast_to(theirs - ours, (1, len(rows))))
    shifts = rows.offset is None and larger.terms(larger.roles.get(LOCATION)).contains(larger.terms(None))
    return family.base if is_power and shifts and not family.held else None


def _routes(node: Node, holds: Callable[[Node], bool], so_far: _Route) -> Iterator[_Route]:
    """Every way down from `node` to a model that `holds` the smaller one at an interior point."""
    family = node.family
    if holds(node):
        yield replace(so_far, smooth=so_far.smooth and not family.kernel.kink)
    for inner, submodel in node.inner:
        drop = len(family.free) - len(inner.family.free)
        smooth = not submodel.limit or (drop == 1 and inner.family.ground_up)
        route = _Route(
            so_far.limits + submodel.limit,
            so_far.identified and submodel.identified,
            so_far.smooth and smooth,
        )
        yield from _routes(inner, holds, route)


def _declared(smaller: NestedModel, node: Node) -> bool:
    return (
        _restricts(smaller.estimate.family, node.family)
        and smaller.roles.items() <= node.layout.roles.items()
    )


def _equivalent(smaller: NestedModel, rows: Observations, node: Node) -> bool:
    """Whether the node's family, fitted to `rows`, is the smaller model in other parameters.

    So it is with the logit and probit of a constant, or an exponential and its excess over a deductible.
    """
    narrow = smaller.estimate
    if np.count_nonzero(node.layout.free) != narrow.k:
        return False
    twin = fit(rows, [node.family])[0]
    if narrow.partitioned_rows is not None:  # the twin has seen only the sample
        narrow = fit(smaller.rows, [narrow.family])[0]
    return (twin.status, twin.k) == ("ok", narrow.k) and bool(
        np.allclose(twin.pointwise(), narrow.pointwise(smaller.rows), rtol=0, atol=SAME_POINTWISE)
    )


def _is_a_gpd(smaller: NestedModel, family: Family) -> bool:
    """Whether `family` is the gpd, and the smaller model a Pareto that it holds with ξ = 1/α.

    Above a threshold u its scale is (θ + u)/α, or u/α for the single Pareto. No graph declares that, since
    terms on θ or α are then no terms of the gpd.
    """
    if _built_in(family) != "gpd" or "dispersion" in smaller.roles.values():
        return False
    name, setting = _built_in(smaller.estimate.family.unfixed), setting_of(smaller.rows)
    if setting.threshold == 0:
        return name == "pareto"
    return name in ("pareto", "single_pareto") and not (setting.varying_location or setting.offset)


def _built_in(family: Family) -> str | None:
    """Its name in the catalogue; None for a user's own, whatever that is called."""
    return None if (entry := entry_of(family)) is None else entry[1]


def _restricts(family: Family, parent: Family) -> bool:
    """Whether `family` is `parent`, perhaps with more of its parameters held."""
    if family.held and family.unfixed is parent.unfixed:
        return parent.held.items() <= family.held.items()
    return family.kernel == parent.kernel and parent.fixed.items() <= family.fixed.items()


def _fixes_a_whole_number(family: Family, parent: Family) -> bool:
    held = set(parent.free) & set(family.fixed)
    return any(parameter.integer and held & set(parameter.weights) for parameter in parent.parameters)
