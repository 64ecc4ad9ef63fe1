"""The two means of a tariff, and its prediction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.pricing.payments import Policies
from icselect.analyses.relativities.balance import Rating, rating_of
from icselect.analyses.relativities.factors import RatingFactor, design_at, rating_factors
from icselect.analyses.relativities.means import Book
from icselect.analyses.relativities.result import require_rateable
from icselect.analyses.validation.recorded import Recorded, claims_in, exposure_of
from icselect.arguments import finite
from icselect.arrays import Floats
from icselect.data.model import with_single_values_spread
from icselect.data.partitions.rows import needs_memory
from icselect.data.table import DataTable, Factor, open_table
from icselect.errors import InputError
from icselect.output.wording import threshold
from icselect.ranking.fits.effects.covariates import fitted_frame, variables_of

if TYPE_CHECKING:
    from icselect.ranking.fits.fit import Fit

_AT_A_LEVEL = 0.015  # how far each part may be from a large level's experience: 3% for their product
_MANY_MORE = 1.5  # times as many claims as losses, when the severity is of large losses only


@dataclass(frozen=True)
class Capping:
    cap: float
    claims: float  # those above it
    loading: float  # the actual total over the capped one


@dataclass(frozen=True, eq=False)
class Rates:
    frequency: Rating
    severity: Rating
    capping: Capping | None
    of_payments: bool  # whether the severity is of what was paid, and that is not the ground-up loss

    @classmethod
    def of(cls, frequency: Fit, severity: Fit, cap: Any) -> Rates:
        for fit in (frequency, severity):
            require_rateable(fit)
        if frequency.estimate.observations.zero_truncated:
            raise InputError(
                "The frequency is zero-truncated, so it does not say how often there is no claim."
            )
        if cap is not None and (cap := finite("cap", cap)) <= 0:
            raise InputError(f"`cap` must be positive, not {cap:g}.")
        book, capping = Book.of(severity), None
        of_payments = not book.plain or Policies.of(severity.dataset).change(0.0)
        if of_payments or cap is not None:
            book, capping = _capped_payments(severity, cap)
        own = not of_payments and (capping is None or not capping.claims)
        losses = rating_of(book, use_own=own, tolerance=_AT_A_LEVEL)
        rates = cls(rating_of(Book.of(frequency), tolerance=_AT_A_LEVEL), losses, capping, of_payments)
        counted, measured = rates.claims
        selected = "threshold" in severity.dataset.request.options or severity.dataset.request.truncation
        if selected and counted > _MANY_MORE * measured:
            raise InputError(
                f"The severity is of the {measured:,.0f} losses in a range only, and the frequency counts "
                f"{counted:,.0f} claims. Count the same losses, or fit every loss and give `cap`."
            )
        return rates

    @property
    def fits(self) -> tuple[Fit, Fit]:
        return self.frequency.model.book.fit, self.severity.model.book.fit

    @property
    def claims(self) -> tuple[float, float]:
        """Those that the frequency counted, and those whose amounts the severity measured."""
        return float(self.frequency.volumes[0].claims[0]), float(self.severity.volumes[0].claims[0])

    @property
    def loading(self) -> float:
        return 1.0 if self.capping is None else self.capping.loading

    @cached_property
    def factors(self) -> list[RatingFactor]:
        return rating_factors(self.fits, [(fit.dataset.table, fit.dataset.kept) for fit in self.fits])

    def predict(self, data: Any) -> tuple[Floats, Floats, Floats]:
        """Each row's exposure, its expected claims, and the expected cost of one."""
        counts, losses = self.fits
        if data is None:
            rows = counts.rows_for(None, "predict")
            kept = counts.dataset.kept
            table = counts.dataset.table if kept is None else counts.dataset.table.take(kept)
            table.require_unchanged()
        else:
            table = open_table(with_single_values_spread(data) if isinstance(data, Mapping) else data)
            rows = counts.model.encode(table)
        claims = losses.model.encode(self._with_known_levels(table))
        cost = self.loading * self.severity.model.means(claims)
        return (
            exposure_of(replace(rows, weights=None)),
            self.frequency.model.means(rows),
            np.broadcast_to(cost, len(rows)),
        )

    def log_rates(self, columns: Mapping[str, Sequence[Any]]) -> Floats:
        """(2, rows): the logs of the frequency and of the capped severity, for made-up rows."""
        count, found = len(next(iter(columns.values()), [0])), []
        for rating, own in ((self.frequency, columns), (self.severity, self._substituted(columns))):
            line = rating.model.line
            design = design_at(rating.model.book.fit, own) if len(line.beta) else None
            found.append(
                np.full(count, line.constant) + (0.0 if design is None else design.times(line.beta[None])[0])
            )
        return np.array(found)

    @cached_property
    def unclaimed(self) -> dict[str, tuple[list[Any], Any]]:
        """By column: the policies' levels that no loss has, and the level that stands for them."""
        counts, losses = self.fits
        found, frame = {}, fitted_frame(losses)
        sides = [encoding.side for encoding in losses.model.encoder.roles.values()]
        # A group of a random effect needs no stand-in: with no losses it is a new one.
        covariates = {variable for side in sides for variable in side.covariates}
        for variable in filter(covariates.__contains__, variables_of(losses.model.encoder)):
            seen = frame.columns[variable]
            if isinstance(seen, Factor) and counts.dataset.table.has(variable.name):
                every = losses.model.encoder.read_covariate(variable, counts.dataset.table)
                assert isinstance(every, Factor)
                if absent := [level for level in every.levels if level not in set(seen.levels)]:
                    found[variable.name] = (
                        absent,
                        seen.levels[np.argmax(np.bincount(seen.codes[seen.codes >= 0]))],
                    )
        return found

    def _substituted(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        found = dict(columns)
        for name, (absent, usual) in self.unclaimed.items():
            found[name] = (
                [usual if level in absent else level for level in columns[name]] if name in columns else []
            )
        return {name: found[name] for name in columns}

    def _with_known_levels(self, table: DataTable) -> Any:
        if not self.unclaimed:
            return table
        encoder, columns = self.fits[1].model.encoder, {}
        for variable in variables_of(encoder):
            column = encoder.read_covariate(variable, table)
            if isinstance(column, Factor):
                levels = self._substituted({variable.name: column.levels})[variable.name]
                column = np.array([*levels, None], dtype=object)[column.codes]
            columns[variable.name] = column
        return columns


def _capped_payments(fit: Fit, cap: float | None) -> tuple[Book, Capping | None]:
    if fit.estimate.partitioned_rows is not None:
        raise needs_memory(
            "A tariff with a cap, deductibles or limits", "Fit the severity to a table in memory."
        )
    rows = fit.estimate.observations
    if rows.effects is not None:
        raise InputError(
            "A severity with random effects cannot yet be capped, or have deductibles, in a tariff."
        )
    paid, claims = Policies.of(fit.dataset).payment(Recorded.of(fit, rows).actual), claims_in(rows)
    if not np.isfinite(paid).all():
        raise InputError(f"Some losses are censored, and have no mean under {fit.name}. Name another model.")
    if cap is None:
        return Book.of(fit, paid), None
    if (over := float(claims @ (paid > cap))) > claims.sum() / 2:
        raise InputError(
            f"`cap` is {threshold(cap)}, and most of the claims are above it. It is an amount in the money "
            "of the trended losses, not a quantile."
        )
    capped = np.minimum(paid, cap)
    return Book.of(fit, capped), Capping(cap, over, float(claims @ paid / (claims @ capped)))
