"""From a comparison to each kind of plot: which models are drawn, and where the numbers come from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.arguments import one_of, whole
from icselect.errors import InputError
from icselect.output.plots import KINDS, analyses, choice, frequencies, residuals, simulations, tails
from icselect.output.plots.coefficient import coefficient
from icselect.output.plots.panels import NothingToPlot, Plot
from icselect.output.plots.subject import Subject
from icselect.output.section import Section
from icselect.results import tables
from icselect.results.core import ComparisonCore
from icselect.results.fit import Fit, needs_rows
from icselect.results.sampling import named_models
from icselect.selection import wording
from icselect.selection.ranking import SAME_LOGLIK

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.diagnostics.recording import Recording
    from icselect.results.report.methods import Plotting

_USUAL_MODELS = 4
_MOST_MODELS = 40
_RANKED, _LEADERS = 20, 10  # a longer ranking is drawn by its leaders
_NAMED = ("coefficient", "residuals")
_WHOLE_ANALYSES = ("stability", "cross_validation", "quantities", "recovery", "importance", "coefficient")


class Charts:
    """The plots of one comparison. They share their residuals."""

    def __init__(
        self, result: Plotting, models: str | Iterable[str] | None = None, seed: int | None = None
    ) -> None:
        self.result, self._asked = result, None if models is None else _names(result, models)
        check = result.analyses.get("check")
        self.seed = (
            whole("seed", seed, least=0) if seed is not None else check.details["seed"] if check else 0
        )
        self._subjects: dict[str, Subject] = {}
        self._recordings: dict[Observations, Recording] = {}

    def plot(self, kind: str, name: str | None = None, only: Iterable[str] | None = None) -> Plot:
        """`only` narrows the models of a plot of fit, which keep their colours."""
        kind = one_of("kind", str(kind).replace("-", "_"), KINDS)
        if name is not None and kind not in _NAMED:
            raise InputError(
                f"The {kind} plot takes no name, but was given {name!r}. For models, use `models`."
            )
        if self._asked is not None and kind in _WHOLE_ANALYSES:
            raise InputError(f"The {kind} plot shows its whole analysis, so it takes no `models`.")

        def subjects() -> list[Subject]:
            return [self._subject(fit) for fit in self._fitted(kind, only)]

        makers: dict[str, Callable[[], Plot]] = {
            "ranking": self._ranking,
            "penalty": self._penalty,
            "histograms": lambda: simulations.histograms(subjects()),
            "statistics": lambda: self._statistics(only),
            "rootogram": lambda: frequencies.rootogram(subjects()),
            "density": lambda: frequencies.density(subjects()),
            "cdf": lambda: frequencies.cdf(subjects()),
            "survival": lambda: tails.survival(_losses(kind, subjects())),
            "mean_excess": lambda: tails.mean_excess(_losses(kind, subjects())),
            "calibration": lambda: residuals.calibration(_of_outcome(kind, "binary", subjects())),
            "qq": lambda: residuals.qq(subjects()),
            "residuals": lambda: residuals.residuals(subjects(), self._column(name)),
            "stability": lambda: analyses.stability(self._analysis(kind)),
            "cross_validation": lambda: analyses.cross_validation(self._analysis(kind)),
            "quantities": lambda: analyses.quantities(self._analysis(kind)),
            "recovery": lambda: analyses.recovery(
                self._analysis(kind), self.result.analyses["recovery_loss"]
            ),
            "importance": lambda: analyses.importance(self._analysis(kind)),
            "coefficient": lambda: self._coefficient(name),
        }
        plot = makers[kind]()
        if kind in ("ranking", "penalty", *_WHOLE_ANALYSES) or not (dataset := self.fits[0].dataset).sampled:
            return plot
        return replace(plot, caption=f"{plot.caption} The data are a random sample of {dataset.rows:,} rows.")

    @cached_property
    def fits(self) -> list[Fit]:
        """Those asked for, or the best distinct ones with rows: a rival pick and one that passes too."""
        result = self.result
        if self._asked is not None:
            return [result[name] for name in self._asked]
        usable = [fit for fit in _distinct(result) if fit.has_rows]
        passing = [fit for fit in usable if self.passes(fit.name)]
        picks = [fit for fit in _picks(result) if fit.has_rows] if result.verdict.conflict else []
        kept = list(dict.fromkeys([*usable[:2], *passing[:1], *picks, *usable]))[:_USUAL_MODELS]
        by_name = {fit.name: fit for fit in kept}
        return [by_name[name] for name in result if name in by_name]

    def passes(self, name: str) -> bool:
        check = self.result.analyses.get("check")
        return check is not None and bool(check.details["adequate"].get(name))

    def run_check(self) -> None:
        """Of the usual models, unless some have no rows or those asked for may lie beyond them."""
        result = self.result
        if not result.has_rows:
            models = [fit.name for fit in result.leaders() if fit.has_rows] or None
        else:
            models = self._asked if len(result) > tables.SHOWN_LEADERS else None
        result.check(seed=self.seed, models=models)

    def _fitted(self, kind: str, only: Iterable[str] | None = None) -> list[Fit]:
        for fit in self.fits or [self.result.best]:
            if fit.status == "failed":
                raise InputError(f"The fit of {fit.name} failed, so it has no {kind} plot.")
            if not fit.has_rows:
                raise needs_rows(f"the {kind} plot", fit.name)
        return [fit for fit in self.fits if only is None or fit.name in only]

    def _subject(self, fit: Fit) -> Subject:
        if fit.name not in self._subjects:
            rows, transform = fit.estimate.observations, fit.model.transform
            if rows not in self._recordings:
                self._recordings[rows] = fit.recording
            response = fit.dataset.response if transform is None else _untransformed(fit)
            self._subjects[fit.name] = Subject(
                fit.name, self.fits.index(fit), response, fit.estimate, self._recordings[rows], self.seed
            )
        return self._subjects[fit.name]

    def _column(self, name: str | None) -> tuple[str, Any] | None:
        if name is None:
            return None
        datasets = {fit.dataset for fit in self.fits}
        if len(datasets) > 1:
            raise InputError("These models were fitted in separate calls. Name one with `models`.")
        return name, datasets.pop().covariate(name)

    def _ranking(self) -> Plot:
        table = tables.ranking_table(self.result)
        if self._asked is not None:
            places = [place for place, name in enumerate(self.result) if name in self._asked]
        else:
            leaders = len(table) if len(table) <= _RANKED else _LEADERS
            picks = {fit.name for fit in _picks(self.result)}
            places = [place for place, name in enumerate(self.result) if place < leaders or name in picks]
        return choice.ranking(table, places)

    def _penalty(self) -> Plot:
        """By default the two that AIC and BIC disagree on, or the leader and its best rival in size."""
        result = self.result
        if self._asked is not None:
            pair = self.fits
            if len(pair) != 2 or pair[0].k == pair[1].k:
                raise InputError("The penalty plot takes two `models` with different numbers of parameters.")
        elif result.verdict.conflict:
            pair = _picks(result)
        else:
            others = [*_distinct(result), *(fit for fit in result.leaders() if fit.status != "failed")]
            best = result.best
            # First come those that pose a real trade: the larger of the two fits better.
            trades = [fit for fit in others if (fit.k - best.k) * (fit.loglik - best.loglik) > SAME_LOGLIK]
            pair = [best, *(trades or [fit for fit in others if fit.k != best.k])[:1]]
        if len({fit.k for fit in pair}) < 2:
            raise NothingToPlot("The penalty plot needs two models with different numbers of parameters.")
        simple, larger = sorted(pair, key=lambda fit: fit.k)
        # The arithmetic alone: a plot adds no test to the result.
        trade = ComparisonCore.versus(result, larger.name, simple.name)
        return choice.penalty(trade, simple.k, result.aim.criterion)

    def _statistics(self, only: Iterable[str] | None) -> Plot:
        result, fits = self.result, self._fitted("statistics", only)
        if "check" not in result.analyses:
            self.run_check()
        check = result.checked
        places = {fit.name: self.fits.index(fit) for fit in fits if fit.name in check.models}
        if self._asked is not None and (missing := [fit.name for fit in fits if fit.name not in places]):
            raise InputError(f"The check left out {wording.listed(missing)}. Run check(models=...) first.")
        first = dict(zip(check.models, range(_USUAL_MODELS), strict=False))
        return simulations.statistics(check.models, places or first, check.nsim)

    def _analysis(self, key: str) -> Section:
        result: Any = self.result  # a whole Comparison, of which Plotting is one part
        runs: dict[str, Callable[[], object]] = {
            "stability": lambda: result.stability(seed=self.seed),
            "cross_validation": lambda: result.cross_validate(seed=self.seed),
            "quantities": lambda: result.quantities(seed=self.seed),
            "importance": lambda: result.importance,
        }
        if key not in result.analyses:
            if key == "recovery":
                raise InputError(
                    "The recovery plot needs its study: run ics.recovery(result), or add --recovery."
                )
            runs[key]()
        return result.analyses[key]

    def _coefficient(self, name: str | None) -> Plot:
        result = self.result
        name = self._leading_coefficient() if name is None else name
        if name not in result.plotted_coefficients:
            result.plotted_coefficients[name] = result.across_models(name)
        saved = not result.has_rows and len(result) > tables.DETAILED
        remark = f" A saved result keeps the coefficients of its {tables.DETAILED} best models." * saved
        return coefficient(name, result.plotted_coefficients[name], result.aim.label, remark)

    def _leading_coefficient(self) -> str:
        result = self.result
        importance = result.analyses.get("importance")
        terms = [] if importance is None else analyses.table_of(importance).cells("term")
        holders = (fit for fit in result.leaders() if fit.terms and (not terms or terms[0] in fit.terms))
        names = [name for name in next(holders, result.best).coef if name != "Intercept"]
        if not names:
            raise NothingToPlot("No leading model has a coefficient to plot. Give a formula with terms.")
        return next((name for name in names if terms and name.partition("[")[0] == terms[0]), names[0])


def _names(result: Plotting, models: str | Iterable[str]) -> list[str]:
    names = named_models(result, models)
    if not 0 < len(names) <= _MOST_MODELS:
        raise InputError(f"A plot takes from 1 to {_MOST_MODELS} `models`, not {len(names):,}.")
    return names


def _picks(result: Plotting) -> list[Fit]:
    """The choices of AIC and of BIC."""
    return [result.candidates.fits[int(result.ranking.order(name)[0])] for name in ("aic", "bic")]


def _distinct(result: Plotting) -> list[Fit]:
    ranking = result.ranking
    positions = ranking.distinct(ranking.ranked(result.aim.criterion)[: tables.SHOWN_WHOLE])
    return [result.candidates.fits[position] for position in positions]


def _untransformed(fit: Fit) -> str:
    """The column under a transformed response, on whose scale the data are drawn."""
    response = fit.dataset.request.response
    return fit.dataset.response if response is None else response.variables[0].name


def _of_outcome(kind: str, outcome: str, subjects: list[Subject]) -> list[Subject]:
    if suited := [subject for subject in subjects if subject.outcome == outcome]:
        return suited
    raise NothingToPlot(
        f"The {kind} plot is for {outcome} models, and these are {subjects[0].outcome} models."
    )


def _losses(kind: str, subjects: list[Subject]) -> list[Subject]:
    """Those on the first one's ground-up scale. Fits from separate calls may differ in trend."""
    first, *rest = _of_outcome(kind, "severity", subjects)
    total = first.recording.rows.y.sum()
    return [first, *(other for other in rest if np.isclose(other.recording.rows.y.sum(), total, rtol=1e-9))]
