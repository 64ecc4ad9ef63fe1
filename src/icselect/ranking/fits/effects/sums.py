"""Sums over the rows of the mean prediction, and of its gradient, at each point of a grid."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Floats, Ints
from icselect.data.formulas.frame import ModelFrame
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.request import LOG_EXPOSURE
from icselect.data.table import DataTable, open_table
from icselect.families.kernels.kernel import LOCATION, SIZE
from icselect.families.numerics.jet import Value
from icselect.pieces import pieces
from icselect.ranking.fits.delta_method import predictor_slopes
from icselect.ranking.fits.effects.cells import CovariateCells, Still
from icselect.ranking.fits.effects.covariates import frame_of, variables_of
from icselect.ranking.fits.effects.moving import Encoded, MovingColumns
from icselect.threads import in_parallel

if TYPE_CHECKING:
    from icselect.data.model import Encoder
    from icselect.data.observations import Observations
    from icselect.families.distributions.distribution import Distribution
    from icselect.fitting import Estimate

_AT_ONCE = 1 << 16  # points times rows


@dataclass(frozen=True)
class GridSums:
    """Weighted. Each array has a row for each point of the grid, and then one for each category, if any."""

    weight: float
    mean: Floats  # NaN where the model has no estimate for some row
    gradient: Floats  # in the internal coefficients
    exposure: Floats
    trials: Floats

    def __add__(self, other: GridSums) -> GridSums:
        return GridSums(*map(add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Counterfactual:
    """A model with some covariates set. It can be pickled, and sent to wherever the rows are."""

    estimate: Estimate
    encoder: Encoder
    mean: Callable[[Any], Value]  # of a distribution; or each category's chance, along a new first axis
    categories: int  # 1 for a mean
    steps: Mapping[str, float]  # of the delta method
    settings: Mapping[str, Sequence[Any]]  # by column, its value at each point
    of_mean: bool = True  # false where `mean` gives a median or a capped mean

    @np.errstate(all="ignore")
    def sums(
        self, rows: Observations, table: DataTable, kept: Ints | None, fitted: Distribution | None = None
    ) -> GridSums:
        """`rows` are those of the table that are `kept`, and `fitted` stands in for their distribution."""
        fitted = self.estimate.distribution(rows) if fitted is None else fitted
        return _Summation(self, table, kept).of(rows, fitted)


class _Summation:
    def __init__(self, model: Counterfactual, table: DataTable, kept: Ints | None) -> None:
        assert model.estimate.point is not None
        self.model, self.layout = model, model.estimate.point.layout
        encoder, self.grid = model.encoder, open_table(dict(model.settings))
        self.frame = frame_of(encoder, table, kept)
        variables = [own for own in variables_of(encoder) if own.name in model.settings]
        settings = {own: encoder.read_covariate(own, self.grid) for own in variables}
        example = frame_of(encoder, table, np.arange(1) if kept is None else kept[:1])
        if (exposure := self._set_option("exposure")) is not None:
            settings[LOG_EXPOSURE] = np.log(exposure)
        self.settings = ModelFrame(self.grid, len(self.grid), settings)
        example = replace(example, columns={**example.columns, LOG_EXPOSURE: np.zeros(1)})
        self.moving = {
            role: MovingColumns(encoding, self.settings, example) for role, encoding in encoder.roles.items()
        }
        self.alike = {role: own.at_every_point() for role, own in self.moving.items() if not own.partners}

    def _set_option(self, name: str) -> Floats | None:
        """Its value at each point, where its column is also a covariate that is set."""
        column = self.model.encoder.request.columns.get(name)
        return self.grid.numbers(column) if column is not None and column in self.model.settings else None

    @cached_property
    def _coefficients(self) -> dict[str, Floats]:
        """By predictor, those of its moving columns."""
        vector, layout = self.model.estimate.vector, self.layout
        return {
            name: self.moving[role].to_user @ vector[layout.slots[name]]
            for name, role in layout.roles.items()
            if self.moving[role].terms
        }

    def of(self, rows: Observations, fitted: Distribution) -> GridSums:
        parts = list(self._cells(rows, fitted).merged().pieces())
        work = partial(np.errstate(all="ignore")(_Summation._of_piece), self)
        return reduce(add, in_parallel(work, parts) if len(parts) > 1 else map(work, parts))

    def _columns(self, variables: Sequence[Variable]) -> ModelFrame:
        frame = self.frame
        columns = {
            own: self._log_exposure() if own == LOG_EXPOSURE else frame.columns[own] for own in variables
        }
        return replace(frame, columns=columns)

    def _log_exposure(self) -> Floats:
        """Of the fitted rows, where the exposure is a covariate too."""
        exposure = self.frame.table.numbers(self.model.encoder.request.columns["exposure"])
        return np.log(exposure if self.frame.kept is None else exposure[self.frame.kept])

    def _cells(self, rows: Observations, distribution: Distribution) -> CovariateCells:
        fitted = {role: own.as_fitted(self._columns(own.variables)) for role, own in self.moving.items()}
        offset = fitted["location"].offset + (
            self._log_exposure() if LOG_EXPOSURE in self.settings.columns else 0
        )
        eta = dict(distribution.eta)
        for name, shift in self._shifts(fitted).items():
            eta[name] = eta[name] - shift
        if LOCATION in eta:
            eta[LOCATION] = eta[LOCATION] - offset
        designs = {
            role: Still(rows.designs[role], fitted[role].design, self.moving[role].to_user)
            for role in set(self.layout.roles.values())
        }
        partners = self._columns([own for moving in self.moving.values() for own in moving.partners])
        exposure = np.float64(0) if rows.offset is None else rows.offset - offset
        return CovariateCells(replace(distribution, eta=eta), rows.row_weights, designs, partners, exposure)

    def _shifts(self, encoded: Mapping[str, Encoded]) -> dict[str, Floats]:
        """What the moving columns add to each predictor."""
        designs = {name: encoded[self.layout.roles[name]].design for name in self._coefficients}
        return {
            name: own.times(self._coefficients[name][None])[0]
            for name, own in designs.items()
            if own is not None
        }

    def _of_piece(self, cells: CovariateCells) -> GridSums:
        unset = {role: own.unset(cells.partners) for role, own in self.moving.items() if own.partners}
        parts = []
        for points in pieces(self.settings.size, max(1, _AT_ONCE // len(cells))):
            encoded = [
                {role: _row(own, point) for role, own in self.alike.items()}
                | {role: self.moving[role].at(point, cells.partners, own) for role, own in unset.items()}
                for point in range(points.start, points.stop)
            ]
            parts.append(self._of_points(cells, points, encoded))
        mean, gradient, exposure, trials = map(np.concatenate, zip(*parts, strict=True))
        return GridSums(float(cells.weights.sum()), mean, gradient, exposure, trials)

    def _of_points(
        self, cells: CovariateCells, points: slice, encoded: Sequence[Mapping[str, Encoded]]
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """All these points at once, as arrays of (points, rows)."""
        layout, weights, shape = self.layout, cells.weights, (len(encoded), len(cells))
        offset = np.array([np.atleast_1d(own["location"].offset) for own in encoded])
        if LOG_EXPOSURE in self.settings.columns:
            offset = offset + np.asarray(self.settings.columns[LOG_EXPOSURE])[points, None]
        eta, shifts = dict(cells.distribution.eta), list(map(self._shifts, encoded))
        for name in shifts[0]:
            eta[name] = eta[name] + np.array([own[name] for own in shifts])
        if offset.any():
            eta[LOCATION] = eta[LOCATION] + offset
        for option in ("trials", "mean_of"):
            if (size := self._set_option(option)) is not None:
                eta[SIZE] = size[points, None]
        distribution = replace(cells.distribution, eta=eta)
        each = (self.model.categories, *shape)
        mean = _total(self.model.mean(distribution), weights, each).T
        mean[[any(own.unseen.any() for own in roles.values()) for roles in encoded]] = np.nan
        gradient = np.zeros((*mean.shape, layout.size))
        for name, slope in predictor_slopes(distribution, self.model.steps, self.model.mean):
            slot = layout.slots[name]
            if name not in layout.roles:
                gradient[..., slot] = _total(slope, weights, each).T[..., None]
                continue
            role, weighted = layout.roles[name], np.broadcast_to(slope, each) * weights
            for category, own in enumerate(weighted):
                gradient[:, category, slot] = cells.designs[role].transposed_times(own)
            for point, roles in enumerate(encoded if name in self._coefficients else ()):
                gradient[point, :, slot] += (
                    _pulled(roles[role], weighted[:, point]) @ self.moving[role].to_user
                )
        exposure = _total(np.exp(offset), weights * np.exp(cells.exposure), shape)
        return mean, gradient, exposure, _total(eta.get(SIZE, 1.0), weights, shape)


def _row(encoded: Encoded, row: int) -> Encoded:
    design, offset, unseen = encoded
    one = slice(row, row + 1)
    return Encoded(
        None if design is None else design.take(one), np.broadcast_to(offset, len(unseen))[one], unseen[one]
    )


def _total(values: Value, weights: Floats, shape: tuple[int, ...]) -> Floats:
    """The weighted sum over the rows, which are the last axis of `shape`."""
    values = np.atleast_1d(values)
    sums = values[..., 0] * weights.sum() if values.shape[-1] == 1 else values @ weights
    return np.broadcast_to(sums, shape[:-1]).copy()


def _pulled(encoded: Encoded, weighted: Floats) -> Floats:
    """The rows' weighted slopes times the moving columns, which may be one row for all."""
    assert encoded.design is not None
    own = weighted.sum(axis=1, keepdims=True) if len(encoded.design) == 1 else weighted
    return encoded.design.transposed_times(own)
