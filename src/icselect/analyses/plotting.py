"""From candidates to any kind of plot: which models are drawn, and in which colours."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from icselect import analyses
from icselect.analyses.check import CheckDetails
from icselect.analyses.diagnostics.plotted_fit import PlottedFit
from icselect.analyses.findings import Findings
from icselect.arguments import one_of, require_integer
from icselect.errors import InputError
from icselect.output.plots.panels import Plot
from icselect.ranking.candidates import Candidates
from icselect.ranking.fits.fit import Fit
from icselect.ranking.tables import SHOWN_WHOLE

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.simulation.scheme import ObservationScheme

USUAL_MODELS = 4
_MOST_MODELS = 40


class Plotter:
    """The plots of one comparison. They share their models, colours and residuals."""

    def __init__(
        self,
        candidates: Candidates,
        findings: Findings,
        models: str | Iterable[str] | None = None,
        seed: int | None = None,
        units: str = "",
    ) -> None:
        self.candidates, self.findings, self.units = candidates, findings, units
        self.asked = None if models is None else candidates.named(models)
        if self.asked is not None and not 0 < len(self.asked) <= _MOST_MODELS:
            raise InputError(f"A plot takes from 1 to {_MOST_MODELS} `models`, not {len(self.asked):,}.")
        check = findings.details(CheckDetails)
        self.seed = require_integer("seed", seed, least=0) if seed is not None else check.seed if check else 0
        self._plotted: dict[str, PlottedFit] = {}
        self._schemes: dict[Observations, ObservationScheme] = {}

    def plot(self, kind: str, name: str | None = None, only: Collection[str] | None = None) -> Plot:
        """`only` narrows the models of a plot of fit, which keep their colours."""
        kinds = analyses.plot_kinds()
        own = kinds[one_of("kind", str(kind).replace("-", "_"), kinds)]
        if name is not None and not own.takes_name:
            raise InputError(
                f"The {own.name} plot takes no name, but was given {name!r}. For models, use `models`."
            )
        if self.asked is not None and not own.takes_models:
            raise InputError(f"The {own.name} plot shows its whole analysis, so it takes no `models`.")
        plot: Plot = resolve_name(own.draw)(PlotRequest(self, own.name, name, only))
        if own.shows_rows and (dataset := self.fits[0].dataset).sampled:
            return replace(
                plot, caption=f"{plot.caption} The data are a random sample of {dataset.rows:,} rows."
            )
        return plot

    @cached_property
    def fits(self) -> list[Fit]:
        """Those asked for, or the best distinct ones with rows: a rival pick and one that passes too."""
        candidates = self.candidates
        if self.asked is not None:
            return [candidates[name] for name in self.asked]
        usable = [fit for fit in distinct_leaders(candidates) if fit.has_rows]
        passing = [fit for fit in usable if self.passes(fit.name)]
        picks = [fit for fit in candidates.picks() if fit.has_rows] if candidates.verdict.conflict else []
        kept = list(dict.fromkeys([*usable[:2], *passing[:1], *picks, *usable]))[:USUAL_MODELS]
        by_name = {fit.name: fit for fit in kept}
        return [by_name[name] for name in candidates if name in by_name]

    def axis_name(self, fit: Fit) -> str:
        return f"{response_name(fit)} ({self.units})" if self.units else response_name(fit)

    def passes(self, name: str) -> bool:
        check = self.findings.details(CheckDetails)
        return check is not None and check.adequate.get(name, False)

    def plotted(self, fit: Fit) -> PlottedFit:
        if fit.name not in self._plotted:
            rows = fit.estimate.observations
            if rows not in self._schemes:
                self._schemes[rows] = fit.scheme
            response = self.axis_name(fit)
            self._plotted[fit.name] = PlottedFit(
                fit.name,
                self.fits.index(fit),
                response_name(fit),
                response,
                fit.dataset.outcome.name,
                fit.estimate,
                self._schemes[rows],
                self.seed,
            )
        return self._plotted[fit.name]


@dataclass(frozen=True)
class PlotRequest:
    """What a plot's function is given."""

    plotter: Plotter
    kind: str
    name: str | None
    only: Collection[str] | None

    @property
    def candidates(self) -> Candidates:
        return self.plotter.candidates

    @property
    def findings(self) -> Findings:
        return self.plotter.findings

    @property
    def seed(self) -> int:
        return self.plotter.seed

    def fits(self) -> list[Fit]:
        """The models to draw beside the data."""
        for fit in self.plotter.fits or [self.candidates.best]:
            if fit.status == "failed":
                raise InputError(f"The fit of {fit.name} failed, so it has no {self.kind} plot.")
            fit.with_rows(f"the {self.kind} plot")
        return [fit for fit in self.plotter.fits if self.only is None or fit.name in self.only]

    def plotted(self) -> list[PlottedFit]:
        return [self.plotter.plotted(fit) for fit in self.fits()]


def distinct_leaders(candidates: Candidates) -> list[Fit]:
    ranking = candidates.ranking
    positions = ranking.distinct(ranking.ranked(candidates.aim.criterion)[:SHOWN_WHOLE])
    return [candidates.fits[position] for position in positions]


def response_name(fit: Fit) -> str:
    """For a transformed response, the column under it, on whose scale the data are drawn."""
    response = fit.dataset.request.response
    if response is None or fit.model.transform is None:
        return fit.dataset.response
    return response.variables[0].name
