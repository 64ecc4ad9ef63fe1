"""How much more a fit's coefficients vary than its family says, term by term (Rao and Scott 1984)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from icselect.arrays import Flags, Floats, Ints
from icselect.data.effects import is_nested
from icselect.data.observations import Observations
from icselect.data.sampling import Units, UnitSums
from icselect.fitting import Estimate, MixedEstimate, Point, pointwise
from icselect.pieces import pieces

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_JOINT_WIDTH = 128  # coefficients; with more, each term keeps the design effect that it has in the full model
_BATCH_CELLS = 1 << 21
_RIDGE = 1e-10  # on unit variances, so that a direction with no variance has a design effect of 1
LEAST_EFFECT = 0.01


def term_columns(fit: Fit) -> dict[str, Ints]:
    """The places of each term's coefficients that have a variance, in every predictor that takes the term."""
    estimate = fit.estimate
    assert estimate.point is not None
    layout, varies = estimate.point.layout, estimate.inverse_information.diagonal() > 0
    roles = ("location", "zero") if fit.dataset.request.zero_is_same else ("location",)
    found: dict[str, list[int]] = {term: [] for term in fit.terms}
    for name, role in layout.roles.items():
        if role in roles:
            for term, columns in estimate.observations.designs[role].terms.items():
                found.get(term, []).extend(layout.slots[name].start + column for column in columns)
    return {term: np.array([at for at in own if varies[at]], dtype=np.intp) for term, own in found.items()}


def _widening(df: float) -> float:
    """About how much more Student's t varies than the normal, since a sandwich is itself an estimate."""
    return 1 + 2 / df


def mean_design_effect(estimate: Estimate) -> float:
    """The mean eigenvalue of model variance⁻¹ × sandwich variance."""
    columns = np.flatnonzero(estimate.inverse_information.diagonal() > 0)
    model, robust, _ = _standardised(estimate, columns)
    return float(np.linalg.solve(model, robust).trace() / len(columns)) if len(columns) else 1.0


def _standardised(estimate: Estimate, *terms: Ints) -> tuple[Floats, Floats, Floats]:
    """Both covariances and the values of some terms' coefficients, in units of their model-based errors."""
    columns = np.concatenate([np.empty(0, dtype=np.intp), *terms])
    block, scale = np.ix_(columns, columns), estimate.inverse_information.diagonal()[columns] ** -0.5
    widened = scale * np.repeat(
        [_widening(estimate.sandwich_df(own)) ** 0.5 for own in terms], list(map(len, terms))
    )
    model = estimate.inverse_information[block] * np.outer(scale, scale)
    robust, ridge = (
        estimate.sandwich.covariance[block] * np.outer(widened, widened),
        _RIDGE * np.eye(len(columns)),
    )
    return (
        model + ridge,
        np.where(np.isfinite(robust), robust, model) + ridge,
        estimate.vector[columns] * scale,
    )


@dataclass(frozen=True, eq=False)
class DesignEffects:
    """What each set of terms adds to k, once k is replaced by the trace of Takeuchi's penalty.

    One reference fit serves every subset of its terms (Lumley and Scott 2015). Arrays by term follow the
    candidates' terms, of which the reference may lack some.
    """

    owners: Ints  # the term of each of the reference's coefficients below
    model: Floats
    robust: Floats
    overall: float  # the reference's own excess over its k
    widths: Floats  # by term: its coefficients,
    effects: Floats  # their mean design effect beside the other terms,
    walds: Floats  # their model-based Wald statistic,
    dfs: Floats  # and the degrees of freedom of their sandwich
    least: float  # no term's design effect is taken as less

    @classmethod
    def of(cls, reference: Fit, others: Sequence[Fit], terms: Sequence[str], least: float) -> DesignEffects:
        """A term that the reference lacks is measured in the first of the `others` that holds it."""
        estimate, columns = reference.estimate, term_columns(reference)
        overall = mean_design_effect(estimate)
        dfs = np.full(len(terms), float(estimate.sandwich.df))
        widths, effects, walds = np.ones(len(terms)), np.full(len(terms), overall), np.zeros(len(terms))
        for place, term in enumerate(terms):
            holder = next((fit for fit in (reference, *others) if term in fit.terms), None)
            if holder is not None and len(
                own := (columns if holder is reference else term_columns(holder))[term]
            ):
                model, robust, values = _standardised(holder.estimate, own)
                widths[place], walds[place] = len(own), values @ np.linalg.solve(model, values)
                dfs[place] = holder.estimate.sandwich_df(own)
                effects[place] = np.linalg.solve(model, robust).trace() / len(own)
            elif holder is not None:
                widths[place] = 0
        owners = np.repeat([terms.index(term) for term in columns], [len(own) for own in columns.values()])
        owners = owners.astype(np.intp)
        model, robust, _ = _standardised(estimate, *columns.values())
        shortfall = np.maximum(least - effects, 0)
        robust += model * (owners[:, None] == owners) * shortfall[owners]
        varying = np.count_nonzero(estimate.inverse_information.diagonal())
        excess = (overall - 1) * varying + shortfall[owners].sum()
        return cls(owners, model, robust, excess, widths, effects + shortfall, walds, dfs, least)

    def excess(self, held: Flags) -> Floats:
        """For each row of (models, terms) flags. No term lowers k plus this."""
        each, inside = self.widths * (self.effects - 1), np.isin(np.arange(len(self.widths)), self.owners)
        added = self.overall + held[:, ~inside] @ each[~inside]
        width = len(self.owners)
        if not 0 < width <= _JOINT_WIDTH:
            return added - ~held[:, inside] @ each[inside]
        # The dropped terms' trace is the whole less the held terms', whose matrices a search keeps small.
        (information, variance, whole), kept = self._scores, held[:, self.owners]
        counts = kept.sum(axis=1)
        for count in np.unique(counts).tolist():
            alike = np.flatnonzero(counts == count)
            for some in pieces(len(alike), _BATCH_CELLS // max(count, 1) ** 2):
                rows = alike[some]
                places = np.nonzero(kept[rows])[1].reshape(len(rows), count)
                block = places[:, :, None], places[:, None, :]
                added[rows] += np.linalg.solve(information[block], variance[block]).trace(axis1=1, axis2=2)
        return added - counts - (whole - width)

    @cached_property
    def _scores(self) -> tuple[Floats, Floats, float]:
        """The scores' variance under the model and under the sandwich, and the trace of their ratio."""
        sizes, axes = np.linalg.eigh(self.model)
        root = axes.T * np.maximum(sizes, _RIDGE)[:, None] ** -0.5
        ratio = root @ self.robust @ root.T
        return root.T @ root, root.T @ ratio @ root, float(ratio.trace())

    def beside(self, held: Flags) -> Floats:
        """Each term's mean design effect when it is added to, or dropped from, a model with these terms."""
        toggled = self.excess(held ^ np.eye(len(held), dtype=bool)) - self.excess(held[None])
        return np.maximum(1 + np.where(held, -toggled, toggled) / np.maximum(self.widths, 1), self.least)

    def shares(self, held: Flags, charge: float) -> tuple[Floats, Floats]:
        """Each term's part in a distance from a model with these terms, and its design effect beside it."""
        effects = self.beside(held)
        shares = np.abs(self.walds - charge * self.widths * effects)
        return np.nan_to_num(shares, posinf=0) + 1e-9 * effects, effects

    @cached_property
    def least_step(self) -> float:
        """The least that one more coefficient adds to k plus the excess."""
        least = float(self.effects.min(initial=1.0))
        if not 0 < len(self.owners) <= _JOINT_WIDTH:
            return least
        return max(min(least, np.linalg.eigvals(np.linalg.solve(self.model, self.robust)).real.min()), 0.0)


def design_effect_of_difference(first: Estimate, second: Estimate) -> float:
    """Of the difference between two fits' log-likelihoods: its variance under the design, over that for
    independent rows. The two must have the same rows in the same order."""
    assert first.point is not None and second.point is not None
    if mixed := [own for own in (first, second) if isinstance(own, MixedEstimate)]:
        return _design_effect_over_groups(first, second, mixed)
    found: UnitSums = first.total(partial(_differences, first.point, second.point), second)
    counts, sums, squares = found.sums.T
    return _variance_over(found, squares.sum() - sums.sum() ** 2 / counts.sum())


def _variance_over(found: UnitSums, independent: float) -> float:
    if not independent > 1e-10 * found.sums[:, 0].sum():  # one distribution
        return 1.0
    return max(found.variance_about_mean() / independent * _widening(found.df), LEAST_EFFECT)


def _design_effect_over_groups(first: Estimate, second: Estimate, mixed: Sequence[MixedEstimate]) -> float:
    """With random effects it is the groups that the models take as independent: the larger, if they nest."""
    rows, each = first.observations, [own.effects.groupings[0].codes for own in mixed]
    codes = next((outer for outer in each if all(is_nested(inner, outer) for inner in each)), None)
    if codes is None:
        return mean_design_effect(first)
    weights, gaps = rows.row_weights, _row_shares(first) - _row_shares(second)
    deviations = np.bincount(codes, gaps - weights * gaps.sum() / weights.sum())
    return _variance_over(Units.of(rows).sums(np.array([weights, gaps])), float(deviations @ deviations))


def _row_shares(estimate: Estimate) -> Floats:
    """Of the log-likelihood. The rows of a group share the group's equally."""
    if not isinstance(estimate, MixedEstimate):
        return estimate.observations.row_weights * estimate.pointwise()
    codes = estimate.effects.groupings[0].codes
    return estimate.group_logliks()[codes] / np.bincount(codes)[codes]


def _differences(
    first: Point, second: Point, block: int, ours: Observations, theirs: Observations
) -> UnitSums:
    values = [
        pointwise(at.layout, at.vector[None], rows)[0] for at, rows in ((first, ours), (second, theirs))
    ]
    return Units.of(ours).sums(ours.row_weights * (values[0] - values[1]) ** np.arange(3)[:, None])
