"""The Aggregate that users hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from icselect.analyses.aggregate.compute import Totals
from icselect.analyses.aggregate.distribution import AnnualLoss
from icselect.analyses.aggregate.result import PREMIUM, TotalDetails, return_periods_section, totals_section
from icselect.analyses.averaging.weights import AVERAGED
from icselect.analyses.pricing import OBSERVED, RECOMMENDED, IntervalDetails, PriceDetails
from icselect.analyses.pricing.figures import requested
from icselect.analyses.pricing.result import headline_of
from icselect.errors import InputError
from icselect.output.details import Details
from icselect.output.section import Section, show
from icselect.results.costing import Costing

if TYPE_CHECKING:
    import pandas as pd

    from icselect.output.plots.panels import Plot

_USUAL_LEVEL = 0.995


class Aggregate(Costing):
    """A year's total, made by `aggregate`. Print it for its figures, or save its report."""

    kind, title = "aggregate", "A year's total"
    details: ClassVar[Mapping[str, type[Details]]] = {
        "aggregate": TotalDetails,
        "quantities": PriceDetails,
        "quantity_intervals": IntervalDetails,
    }
    reservations = (
        "That the parameters are right. The VaR and TVaR are of the year's luck under the fitted models; the "
        "interval of the cost of one loss shows how far the estimates themselves may be off.",
        "That losses are independent. One event that brings several, or a year in which all are dearer, "
        "makes the tail heavier.",
        "That the next year will be like the data. Inflation, development and a change of exposure enter "
        "only as far as the frequency and the severity were given them.",
        "A premium to charge. There is no loading for expenses or for the cost of capital.",
    )

    totals: Totals | None = None  # None in one that was loaded
    per_loss: Callable[[], Sequence[Section]] | None = None  # the severity's own prices, for the report

    def quantities(self, var: Any = None, tvar: Any = None) -> pd.DataFrame:
        """The mean, VaR and TVaR of the total.

        Parameters
        ----------
        var, tvar
            Levels: one, or a list. With neither, both are at 0.995.

        Returns
        -------
        DataFrame
            By pair of models, the likeliest first; then `averaged`, their mixture; `observed`, with the
            recorded losses as the severity; and `recommended`, which is the average unless those losses
            contradict it. `premium` is there if reinstatements are paid for.
        """
        if self.totals is not None:
            if var is None and tvar is None:
                var = tvar = _USUAL_LEVEL
            self._sections["aggregate"] = totals_section(self.totals, requested(var, tvar, None, None))
        elif var is not None or tvar is not None:
            raise self._needs_models("figures")
        section = self._sections["aggregate"]
        frame, last = section.frame(), [AVERAGED, OBSERVED, RECOMMENDED]
        frame.attrs["weights"] = frame["weight"].dropna().to_dict()
        return frame.loc[[*frame.index.drop(last), *last]].drop(columns="weight")

    def distribution(self, model: str = RECOMMENDED) -> AnnualLoss:
        """That of one row of `quantities`, with `cdf`, `ppf`, `rvs`, `tvar`, `layer` and so on."""
        if self.totals is None:
            raise self._needs_models("distribution")
        if (found := self.totals.distribution(model)) is None:
            raise InputError(
                f"The losses cannot give the {model} total. Name a pair of models, or {AVERAGED!r}."
            )
        return found

    def _complete(self, full: bool) -> None:
        if "aggregate" not in self._sections:
            self.quantities()
        if full and self.totals is not None and "return_periods" not in self._sections:
            self._sections["return_periods"] = return_periods_section(self.totals)
            if self.per_loss:
                for section in self.per_loss():
                    title = f"One loss: {section.title[0].lower()}{section.title[1:]}"
                    self._sections[section.key] = replace(section, title=title, verdict="")

    def _plots(self) -> Mapping[str, Plot]:
        from icselect.analyses.aggregate.plot import return_periods
        from icselect.analyses.pricing.plot import prices

        plots = {"return_periods": return_periods(self._sections["return_periods"])}
        return plots | (
            {"quantities": prices(self._sections["quantities"])} if "quantities" in self._sections else {}
        )

    def _headline(self) -> list[tuple[str, str, str]]:
        section = self._sections["aggregate"]
        details, table, found = section.details_as(TotalDetails), section.grid, []
        for figure in details.figures[:4]:
            recommended, observed = (show(own).replace("inf", "infinite") for own in table.cells(figure, 2))
            kind, _, level = figure.partition("_")
            name = {"var": "VaR", "tvar": "TVaR", PREMIUM: "First premium"}.get(kind, "Mean")
            remark = f"against {observed} from the observed losses alone" if observed else "recommended"
            found.append(
                (f"{100 * float(level):g}% {name}" if level else name, recommended or "none", remark)
            )
        per_loss = headline_of(self._sections["quantities"]) if "quantities" in self._sections else ()
        each = [(f"One loss: {name}", cost, remark) for name, cost, remark in per_loss]
        return [*found, ("Losses a year", show(details.expected_losses), "expected, before the layer"), *each]
