"""The totals as a table and in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from icselect.analyses.aggregate.compute import Totals
from icselect.analyses.aggregate.distribution import AnnualLoss
from icselect.analyses.averaging.weights import AVERAGED
from icselect.analyses.pricing import OBSERVED, RECOMMENDED
from icselect.analyses.pricing.figures import Figure
from icselect.analyses.pricing.reasons import amount, evidence, tail_in_words
from icselect.output.details import Details
from icselect.output.section import Cell, Section, Table
from icselect.output.wording import counted, listed, threshold
from icselect.progress import track

PREMIUM = "premium"
_SHOWN_PAIRS = 10
_RETURN_PERIODS = np.array([1.25, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000])


@dataclass(frozen=True)
class TotalDetails(Details):
    figures: Sequence[str]
    terms: str
    expected_losses: float
    grid_error: float


def totals_section(totals: Totals, figures: Sequence[Figure]) -> Section:
    """The table has the recommended row first, and shows no average of one."""
    pairs = totals.names[: len(totals.pairs)]
    several = len(pairs) > 1
    names = [RECOMMENDED, OBSERVED, *([AVERAGED, *pairs] if several else [*pairs, AVERAGED])]
    headings = [figure.name for figure in figures] + (
        [PREMIUM] if totals.treaty.reinstatement_premium else []
    )
    values = np.full((len(names), len(headings)), np.nan)
    with track("Compounding", total=len(names)) as advance:
        for name, row in zip(names, values, strict=True):
            if (total := totals.distribution(name)) is not None:
                row[: len(figures)] = [_figure(total, figure) for figure in figures]
                row[len(figures) :] = _premium(total, totals) if PREMIUM in headings else ()
            advance(1)
    weights = [totals.weight(name) if name in pairs else np.nan for name in names]
    columns: dict[str, Sequence[Cell] | np.ndarray] = {"model": names, "weight": weights}
    shown = min(len(names), 3 + _SHOWN_PAIRS) if several else 3
    table = Table(
        columns | dict(zip(headings, values.T, strict=True)), formats={"weight": ".3f"}, shown=shown
    )
    by_name = dict(zip(names, values, strict=True))
    sentences = [*_basis(totals), *_choice(totals, by_name), *_accuracy(totals)]
    details = TotalDetails(headings, str(totals.treaty), totals.expected_losses, totals.error)
    verdict = _verdict(totals, figures, by_name[RECOMMENDED])
    return Section("aggregate", "A year's total", sentences, table, verdict, details)


def return_periods_section(totals: Totals) -> Section:
    """The curve that the plot draws, kept as a table so that a saved result has it too."""
    columns: dict[str, Sequence[Cell] | np.ndarray] = {"years": _RETURN_PERIODS}
    for name in (RECOMMENDED, OBSERVED, AVERAGED) if totals.contradiction else (RECOMMENDED, OBSERVED):
        if (total := totals.distribution(name)) is not None:
            columns[name] = np.asarray(total.isf(1 / _RETURN_PERIODS))
    sentences = ["The total that is exceeded once in so many years."]
    return Section("return_periods", "Return periods", sentences, Table(columns, formats={"years": ",g"}))


def _figure(total: AnnualLoss, figure: Figure) -> float:
    if figure.kind == "mean":
        return total.mean()
    return float(total.ppf(figure.arguments[0])) if figure.kind == "var" else total.tvar(figure.arguments[0])


def _premium(total: AnnualLoss, totals: Totals) -> float:
    """The first premium that, with those for reinstating pro rata, equals the mean (Sundt 1991)."""
    treaty = totals.treaty
    reinstated = total.limited_mean(max(treaty.limit - treaty.width, 0.0))
    return total.mean() / (1 + treaty.reinstatement_premium * reinstated / treaty.width)


def _basis(totals: Totals) -> Iterator[str]:
    treaty, basis = totals.treaty, totals.basis
    losses = "recorded claims" if treaty.paid else f"losses above {threshold(basis.above or 0)}"
    number = amount(totals.expected_losses)
    yield f"The total is of {treaty}. The frequency is taken to count {losses}: {number} a year."
    if treaty.paid:
        yield "Payments follow the fitted claims' own deductibles and limits."
    elif (dataset := totals.rating.leader.dataset).stated_limits is not None or (
        dataset.amounts is not None and dataset.amounts.deductible is not None
    ):
        yield "No policy's deductible or limit is applied. For what the policies pay, give `paid`."
    if totals.for_other_risks:
        yield "Losses are those of the rows given, in proportion to the numbers that they expect."
    if treaty.reinstatement_premium:
        yield (
            f"The premium is paid at the start. With reinstatements at {treaty.reinstatement_premium:.0%} of "
            "it, pro rata to the amount, it is expected to pay the mean. It has no loading."
        )
    elif treaty.reinstatements:
        yield "Reinstatements are taken to be free. If they are paid for, give `reinstatement_premium`."


def _choice(totals: Totals, values: dict[str, np.ndarray]) -> Iterator[str]:
    if not totals.contradiction:
        yield "The average is recommended, since the losses do not contradict its severity."
    elif totals.distribution(RECOMMENDED) is None:
        yield f"The losses contradict the severities: {evidence(totals.contradiction)}. None is recommended."
    else:
        yield (
            f"The losses contradict the severities: {evidence(totals.contradiction)}. The recommended total "
            f"takes {tail_in_words(totals.rating)}."
        )
    if totals.distribution(OBSERVED) is not None:
        yield "The observed total draws its losses from the recorded ones alone, so none exceeds the largest."
    means = {name: float(values[name][0]) for name in totals.pairs}
    if len(means) > 1:
        cheapest, dearest = min(means, key=means.__getitem__), max(means, key=means.__getitem__)
        yield (
            f"The {len(means):,} plausible pairs put the mean between {amount(means[cheapest])} ({cheapest}) "
            f"and {amount(means[dearest])} ({dearest}). Their average is their mixture."
        )
    if endless := list(
        dict.fromkeys(totals.pairs[name][1] for name, mean in means.items() if mean == np.inf)
    ):
        yield f"There is no mean under {listed(endless)}, nor for its total. A layer or a limit gives one."
    if totals.left_out:
        yield f"Left out, since they describe only the recorded range: {listed(totals.left_out)}."


def _accuracy(totals: Totals) -> Iterator[str]:
    yield (
        "Losses are independent of each other and of their number, and the parameters are taken as known. "
        f"The last halving of the grid changed no figure by more than {max(totals.error, 1e-6):.4%}."
    )


def _verdict(totals: Totals, figures: Sequence[Figure], values: np.ndarray) -> str:
    if np.isnan(values[0]):
        return "The losses contradict every plausible severity, and cannot give a total of their own."
    parts = [f"{figure.label} is {amount(value)}" for figure, value in zip(figures, values, strict=False)]
    origin = "the observed losses and a fitted tail, since they contradict the models"
    if not totals.contradiction:
        origin = f"the average of {counted(len(totals.pairs), 'pair')} of models"
        origin = origin if len(totals.pairs) > 1 else next(iter(totals.pairs))
    return f"For a year's total of {totals.treaty}, {listed(parts, most=6)}. That rests on {origin}."
