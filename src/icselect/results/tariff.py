"""The Tariff that users hold."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from icselect.analyses.tariff.compute import Rates
from icselect.analyses.tariff.result import RecordDetails, TariffDetails, record_sections, tariff_sections
from icselect.arrays import Floats
from icselect.data.table import files_behind, read
from icselect.output.details import Details
from icselect.output.plots.panels import NothingToPlot, Plot
from icselect.output.section import Section, Table, show
from icselect.output.wording import threshold
from icselect.results.costing import Costing

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 20


class Tariff(Costing):
    """Frequency times severity, made by `tariff`. Print it for its tables, or save its report."""

    kind, title = "tariff", "A tariff"
    details: ClassVar[Mapping[str, type[Details]]] = {
        "relativities": TariffDetails,
        "validation": RecordDetails,
    }
    reservations = (
        "That the factors multiply. An interaction, or a factor that is in neither formula, is not rated.",
        "That the number of claims says nothing of their size, once the factors are known.",
        "That the next year will be like the data. Inflation and development enter only as far as the "
        "severity was given them, and a loss larger than any seen is not allowed for.",
        "A premium to charge. There is no loading for expenses, reinsurance or profit.",
    )

    rates: Rates | None = None  # None in one that was loaded

    def predict(self, data: Any = None, **reading: Any) -> Floats:
        """The expected cost of each row of `data` with its exposure; by default, of the frequency's rows.

        A file takes the options of `read`.
        """
        if self.rates is None:
            raise self._needs_models("predictions")
        self.inputs = [*self.inputs, *files_behind(data)]
        _, claims, cost = self.rates.predict(read(data, **reading) if reading else data)
        return claims * cost

    def quote(self, data: Any) -> pd.DataFrame:
        """As `predict`, with each row's expected `claims` and `severity`. The table joins later output."""
        if self.rates is None:
            raise self._needs_models("predictions")
        self.inputs = [*self.inputs, *files_behind(data)]
        _, claims, cost = self.rates.predict(data)
        columns = {"row": np.arange(len(claims)), "claims": claims, "severity": cost, "cost": claims * cost}
        self._complete(full=False)
        self._sections["predictions"] = Section(
            "predictions", "Expected costs", [], Table(columns, shown=_SHOWN)
        )
        return self._sections["predictions"].frame()

    def relativities(self, base: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The rating table.

        Parameters
        ----------
        base
            A level for some of the terms, as in `{"area": "town"}`. By default, that with the most exposure.
            For a plain number, the value that it counts from.

        Returns
        -------
        DataFrame
            By term and level, after the row `(base)`: the `exposure`, the relativities of the `frequency` and
            of the `severity`, and their product, the `relativity`.
        """
        if self.rates is not None:
            self._sections |= {section.key: section for section in tariff_sections(self.rates, base)}
        elif base is not None:
            raise self._needs_models("base")
        return self._sections["relativities"].frame()

    def validate(self, data: Any, actual: Any, by: Any = None) -> pd.DataFrame:
        """Actual against expected cost on some policies, with the tariff's lift and Gini index.

        Parameters
        ----------
        data
            The policies, with their exposure.
        actual
            The column, or an array, of what each one cost.
        by
            A column, or a list of them, each taken by itself. By default, every rating factor.

        Returns
        -------
        DataFrame
            By term and level, after the row `(all)`: `exposure`, `actual`, `expected`, their `ratio` and its
            `se`. With a cap, `capped_ratio` too. `.attrs["gini"]` has the index.
        """
        if self.rates is None:
            raise self._needs_models("validation")
        self.inputs = [*self.inputs, *files_behind(data)]
        self._complete(full=False)
        sections = record_sections(self.rates, data, actual, by)
        self._sections.pop("lift", None)
        self._sections |= {section.key: section for section in sections}
        frame = sections[0].frame()
        frame.attrs["gini"] = sections[0].details_as(RecordDetails).gini
        return frame

    def _complete(self, full: bool) -> None:
        if "relativities" not in self._sections:
            self.relativities()

    def _plots(self) -> Mapping[str, Plot]:
        from icselect.analyses.relativities.plot import actual_against_expected
        from icselect.analyses.validation.plot import lift_chart

        plots: dict[str, Plot] = {}
        for key in ("frequency_relativities", "severity_relativities", "validation", "lift"):
            if key in self._sections:
                with suppress(NothingToPlot):
                    plots[key] = (lift_chart if key == "lift" else actual_against_expected)(
                        self._sections[key]
                    )
        return plots

    def _headline(self) -> list[tuple[str, str, str]]:
        details = self._sections["relativities"].details_as(TariffDetails)
        found = [
            ("Average cost", show(details.average), "for a unit of exposure"),
            ("Base", show(details.base), "at the base levels"),
        ]
        if details.cap is not None:
            found.append(
                ("Large losses", f"{details.loading - 1:.1%}", f"the loading above {threshold(details.cap)}")
            )
        if "validation" in self._sections:
            record = self._sections["validation"].details_as(RecordDetails)
            found.append(
                ("Actual over expected", f"{record.ratio:.1%}", f"in validation; se {record.se:.1%}")
            )
        return found
