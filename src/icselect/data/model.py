"""One formula on the shared rows: its observations, its terms, and how to encode new rows."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arrays import Floats
from icselect.data.designs.design import Design
from icselect.data.formulas.coding import as_fitted
from icselect.data.formulas.encoding import Encoding
from icselect.data.formulas.parsing import term_name
from icselect.data.formulas.syntax.tree import Variable
from icselect.data.formulas.transform import Transform
from icselect.data.observations import Observations
from icselect.data.request import LOG_EXPOSURE, Request
from icselect.data.rows.reading import find_gaps, read_option
from icselect.data.rows.responses import log_exposure
from icselect.data.rows.rows import Rows
from icselect.data.table import DataTable, Factor, open_table
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.data.formulas.random_terms import EffectsEncoding


@dataclass(frozen=True, eq=False)
class Encoder:
    """What a model has learnt of its rows, without the rows."""

    request: Request
    roles: Mapping[str, Encoding]
    factors: Mapping[Variable, Factor]  # the levels and order of each variable that held levels
    size_aliased: bool = False  # the location's terms span the log of a total's exposure
    effects: EffectsEncoding | None = None

    def attach(
        self, plain: Observations, rows: Rows, designs: Mapping[str, Design | None] | None = None
    ) -> Observations:
        """Add the offsets and designs of these rows, encoding them unless `designs` are at hand."""
        if designs is None:
            designs = {role: encoding.design(rows.frame) for role, encoding in self.roles.items()}
        offset = self.roles["location"].offset(rows.frame)
        if plain.offset is not None:
            offset = plain.offset if offset is None else offset + plain.offset
        return replace(
            plain,
            offset=offset,
            size_aliased=self.size_aliased,
            designs={role: design for role, design in designs.items() if design is not None},
        )

    def require_independent_rows(self) -> None:
        """Refuse to encode other rows where the formula's values depend on which rows are present."""
        for encoding in (*self.roles.values(), *(self.effects.encodings if self.effects else ())):
            for operand in encoding.data_dependent:
                raise InputError(
                    f"{operand.text} is computed from all the rows together, so it would mean something "
                    "else on other rows. Use center() or scale(), which remember the fitted rows, or make it "
                    "a column."
                )

    @np.errstate(all="ignore")
    def new_rows(self, data: Any, population: bool = False) -> Observations:
        """Rows to predict for. None is dropped, so a missing value is an error.

        For the `population` no group is read, and every row counts as one of a new group.
        """
        self.require_independent_rows()
        table = open_table(with_single_values_spread(data) if isinstance(data, Mapping) else data)
        sides = [encoding.side for encoding in self.roles.values()]
        variables = [v for side in sides for v in side.covariates if v != LOG_EXPOSURE]
        for group in (v for side in sides for v in side.variables):
            if not population and group not in variables and group != LOG_EXPOSURE:
                if not table.has(group.name):
                    raise InputError(
                        f"The new rows need a column {group.name!r}, which gives their groups. For the mean "
                        "over all groups, ask for population=True."
                    )
                variables.append(group)
        table.load(variable.name for variable in variables)
        covariates = {variable: self.read_covariate(variable, table) for variable in variables}
        rows = Rows(table, len(table), *self._read_options(table), covariates)
        for name, lacking in find_gaps(rows).items():
            raise InputError(
                f"Column {name!r} is missing in {rows.where(lacking)}, so there is no prediction."
            )
        for name in rows.values:
            rows.not_negative(name)
        support, values = self.request.outcome.support, rows.values
        exposure = values.get("exposure") if support.of_totals else None
        if exposure is not None or any(LOG_EXPOSURE in side.variables for side in sides):
            rows.positive("exposure")
        plain = Observations(
            support,
            np.full(rows.size, np.nan),
            truncated_below=np.zeros(rows.size) if self.request.options.get("zero_truncated") else None,
            offset=log_exposure(rows),
            size=values.get("trials", values.get("mean_of", exposure)),
        )
        if self.effects is not None:
            plain = replace(plain, effects=self.effects.encode(rows.frame, population))
        return self.attach(plain, with_log_exposure(rows))

    def read_covariate(self, variable: Variable, table: DataTable) -> Floats | Factor:
        """With the type that it had in the fitted rows."""
        if variable in self.factors:
            return as_fitted(table.factor(variable.name), self.factors[variable])
        with suppress(InputError):  # TRUE and FALSE are numbers as a covariate only
            if not isinstance(column := table.column(variable.name), Factor):
                return np.array(column)
        return table.numbers(variable.name)

    def _read_options(self, table: DataTable) -> tuple[dict[str, Floats], dict[str, str]]:
        values, sources = {}, {}
        for name, needed in self.request.outcome.prediction_options.items():
            given, column = self.request.given_options.get(name), None
            if given is None:
                continue
            if name in self.request.columns or np.ndim(given):  # the fitted rows' values suit no others
                column = self.request.columns.get(name, name)
                if not table.has(column):
                    if needed:
                        raise InputError(f"The model has `{name}`, so the new rows need a column {column!r}.")
                    continue
            values[name] = read_option(name, given, column, table)
            sources[name] = column or name
        return values, sources


def with_single_values_spread(columns: Mapping[Any, Any]) -> dict[Any, Any]:
    """New rows in which a single value, as in {"age": [30, 60], "region": "north"}, holds for every row."""
    single = {name for name, column in columns.items() if np.isscalar(column)}
    lengths = (len(columns[name]) for name in columns.keys() - single if isinstance(columns[name], Sized))
    rows = max(lengths, default=1)
    return {name: [column] * rows if name in single else column for name, column in columns.items()}


def with_log_exposure(rows: Rows) -> Rows:
    """Offer log exposure as a covariate, for the zero part."""
    if "exposure" not in rows.values:
        return rows
    return replace(rows, covariates={**rows.covariates, LOG_EXPOSURE: np.log(rows.values["exposure"])})


@dataclass(frozen=True, eq=False)
class Model:
    """A formula's observations. Where there is a `transform`, they hold the transformed response."""

    name: str
    formula: str
    observations: Observations
    transform: Transform | None
    encoder: Encoder

    @property
    def terms(self) -> tuple[str, ...]:
        """The formula's terms, without the intercept and offsets."""
        return tuple(map(term_name, self.encoder.roles["location"].side.terms))

    def encode(self, data: Any, population: bool = False) -> Observations:
        """New rows under the fitted encoding, with no response."""
        return replace(self.encoder.new_rows(data, population), boxcox=self.observations.boxcox)

    @property
    def only_exposure(self) -> float | None:
        """The exposure of every fitted total, if it was given and is the same for all."""
        rows = self.observations
        if not (rows.support.of_totals and "exposure" in self.encoder.request.options):
            return None
        return 1.0 if rows.size is None else None if np.ptp(rows.size) else float(rows.size[0])

    def notes(self, searched: bool = False) -> list[str]:
        notes = []
        if self.only_exposure is not None:
            notes.append("Every row has the same exposure, so a two-part model holds for that exposure only.")
        if self.transform is not None:
            power = (
                " The Box–Cox power is estimated, and counts as a parameter." if self.transform.boxcox else ""
            )
            notes.append(
                f"The likelihood of {self.transform.text} is brought back to the scale of the response "
                f"as given by its Jacobian.{power}"
            )
        for role, design in self.observations.designs.items():
            part = "" if role == "location" else f" from the {role} part"
            if aliased := design.aliased:
                listed = ", ".join(aliased[:8])
                if len(aliased) > 8:
                    listed += f" and {len(aliased) - 8:,} more"
                notes.append(
                    f"Aliased in the full formula: {listed}. A model drops a column, and leaves it out of k, "
                    "only where its own terms make it redundant."
                    if searched
                    else f"Dropped{part} as aliased, and not counted in k: {listed}."
                )
            codings = self.encoder.roles[role].codings
            notes += [
                f"{operand.text} has only one level, so it explains nothing."
                for operand, coding in codings.items()
                if len(coding.levels) == 1
            ]
        return notes
