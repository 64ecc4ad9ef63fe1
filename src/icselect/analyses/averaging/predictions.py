"""Model-averaged means, with standard errors that allow for the choice of model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect.analyses.averaging import AverageDetails
from icselect.analyses.averaging.stored_means import stored_means
from icselect.analyses.averaging.weights import (
    WITHIN,
    average,
    describe,
    leading,
    renormalised,
    starts_at_deductible,
    weights_of,
)
from icselect.analyses.relativities.balance import OVERALL
from icselect.analyses.relativities.means import Book
from icselect.analyses.relativities.premium import Premium, premium_of
from icselect.analyses.relativities.total import is_bent, miss_of
from icselect.analyses.validation.recorded import claims_in
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.families.numerics.jet import Value
from icselect.output.section import Section, Table
from icselect.output.wording import listed
from icselect.progress import track
from icselect.ranking.criteria import BIC, HQIC
from icselect.ranking.fits.bounded_predictions import bounded, has_infinite_mean
from icselect.ranking.fits.predictions import as_predictions, predicted, predictions_table, standard_errors
from icselect.search.fits import SearchedFits
from icselect.search.intervals import WIDENED, full_model
from icselect.search.reuse import with_batched_fits

if TYPE_CHECKING:
    import pandas as pd

    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_NARROW = "so the intervals may be too narrow."
_MOST_TRIED = 100  # models of a search, for one that has a mean
_MOST_KEPT = 1000  # predictions that later output repeats


def _premium_for(candidates: Candidates, data: Any) -> Premium:
    """A partitioned table refuses its fitted rows before it is passed over."""
    if data is None and (best := candidates.best).has_rows and best.dataset.sampled:
        best.rows_for(None, "predict")
    return premium_of(candidates)


def predictions_section(candidates: Candidates, data: Any) -> Section:
    premium = _premium_for(candidates, data)
    if (fit := premium.fit) is not None:
        table = predictions_table(fit, data, predicted(fit, data), standard_errors(fit, data))
        table, widened = _widened(candidates, data, table)
        said = [*premium.sentences, "Standard errors and 95% intervals are for the mean.", *widened]
        return Section("predictions", "Balanced predictions", said, table, details=AverageDetails({}))
    batched = with_batched_fits(candidates, weights_of(candidates))
    weights, sentences = mean_weights(batched)
    mean, se = average(_predictions(batched, weights, data, se=True))
    table, widened = _widened(candidates, data, predictions_table(candidates.best, data, mean, se))
    if weights.keys() <= weights_of(candidates).keys() and least_squares_instead(batched) is None:
        sentences.append(describe(weights, candidates.aim.label))
    sentences += [
        "Standard errors and 95% intervals are for the mean, and allow for the choice among these models.",
        *widened,
        *premium.sentences,
        *against_losses(batched, weights),
    ]
    if np.isinf(mean).any():
        causes = [name for name in weights if np.isinf(predicted(batched[name], data)).any()]
        sentences.append(f"The average is infinite, because there is no mean under {listed(causes)}.")
        sentences.append("Predict with `median` or `cap` instead.")
    return Section("predictions", "Averaged predictions", sentences, table, details=AverageDetails(weights))


def against_losses(candidates: Candidates, weights: Mapping[str, float]) -> Iterator[str]:
    """A family that fits the bulk of the losses can miss their mean by far more than chance."""
    best = candidates.best
    book = Book.of(best)
    if not (book.rows.support.of_amounts and book.in_memory and book.plain) or best.model.transform:
        return
    expected, claims = average(_predictions(candidates, weights, None, se=False))[0], claims_in(book.rows)
    if not np.isfinite(expected).all():
        return
    gaps = claims * (book.rows.y - expected)
    ratio = 1 + gaps.sum() / (claims @ expected)
    if abs(ratio - 1) > OVERALL and abs(gaps.sum()) > 2 * np.sqrt(np.sum(gaps**2 / book.rows.row_weights)):
        yield (
            f"The fitted amounts come to {ratio:.1%} of these means, so they are no price. quantities(), "
            "relativities() and a tariff give figures that agree with the experience."
        )


def full_to_widen(candidates: Candidates) -> tuple[Fit | None, list[str]]:
    """The model whose intervals an average's must take in, if any, and what to say of that.

    An average over few of a search's subsets, or by a strict criterion, is too sure that weak terms are zero.
    """
    if not isinstance(candidates.fits, SearchedFits) or (
        candidates.fits.procedure.method == "all" and candidates.aim.plain not in (BIC, HQIC)
    ):
        return None, []
    full = full_model(candidates.fits, candidates.order[0])
    return full, [f"The model with every term cannot be fitted, {_NARROW}" if full is None else WIDENED]


def _widened(candidates: Candidates, data: Any, table: Table) -> tuple[Table, list[str]]:
    full, said = full_to_widen(candidates)
    if full is None:
        return table, said
    try:
        wide = predictions_table(full, data, predicted(full, data), standard_errors(full, data)).columns
    except InputError:
        return table, [f"These rows lack a column or a level of the model with every term, {_NARROW}"]
    low, high = (np.array([table.columns[end], wide[end]], dtype=float) for end in ("low", "high"))
    ends = {"low": np.fmin(*low), "high": np.fmax(*high)}
    return replace(table, columns={**table.columns, **ends}), said


def bounded_section(candidates: Candidates, data: Any, median: bool, cap: Any) -> Section:
    """For the command line, which shows its predictions as a table."""
    values = bounded(_weighted_fits(candidates), data, median, cap)
    table = Table({"row": np.arange(len(values)), "median" if median else "capped_mean": values}, shown=20)
    weights, sentences = predicting_weights(candidates)
    sentences.append(f"{describe(weights, candidates.aim.label)} The figures are those of their mixture.")
    return Section("predictions", "Averaged predictions", sentences, table, details=AverageDetails(weights))


def _weighted_fits(candidates: Candidates) -> list[tuple[Fit, float]]:
    return [(candidates[name], weight) for name, weight in predicting_weights(candidates)[0].items()]


def mean_weights(candidates: Candidates, use: str = "predict") -> tuple[dict[str, float], list[str]]:
    """Less the models whose mean is lost in undoing a transformation, as Student's is for log(y).

    That comes of values far beyond any seen, and any weight at all would make the average infinite.
    """
    weights, said = predicting_weights(candidates, use)
    if (found := least_squares_instead(candidates)) is not None:
        return found
    fits = map(candidates.__getitem__, weights)
    transformed = [fit.name for fit in fits if fit.response_model.transform is not None]
    batched = with_batched_fits(candidates, transformed) if transformed else candidates
    endless = [name for name in transformed if has_infinite_mean(batched[name])]
    if not endless:
        return weights, said
    left_out = f"Left out, with no mean on the scale of the response: {listed(endless)}."
    if kept := {name: weight for name, weight in weights.items() if name not in endless}:
        return renormalised(kept), [*said, left_out]
    for fit in map(candidates.__getitem__, leading(candidates, _MOST_TRIED)):
        if fit.has_rows and fit.status != "failed" and not has_infinite_mean(fit):
            stands_in = f"The best that has one, {fit.name}, stands in, though it is over {WITHIN} behind."
            return {fit.name: 1.0}, [*said, left_out, stands_in]
    return weights, said


def least_squares_instead(candidates: Candidates) -> tuple[dict[str, float], list[str]] | None:
    """The location of Student's t or the logistic is no mean where the errors are skewed. The normal's is."""
    best = candidates.best
    signed = best.dataset.observations.support.signed
    if len(candidates) < 2 or not signed or best.family == "normal" or is_bent(best):
        return None
    fits = (candidates[name] for name in leading(candidates, _MOST_TRIED))
    usable = (
        own
        for own in fits
        if own.has_rows and own.status != "failed" and own.family == "normal" and not is_bent(own)
    )
    if (normal := next(usable, None)) is None or (miss := miss_of(best)) is None or miss_of(normal):
        return None
    said = (
        f"The means are those of {normal.name}, which hold whatever the distribution. They are not those of "
        f"{best.name}, which fits the distribution best: {miss}."
    )
    return {normal.name: 1.0}, [said]


def predicting_weights(candidates: Candidates, use: str = "predict") -> tuple[dict[str, float], list[str]]:
    """A limit that holds only inside the truncation window has no ground-up mean to set beside the others."""
    weights = weights_of(candidates)
    fits = [candidates[name].with_rows(use) for name in weights]
    if not fits[0].dataset.observations.support.of_amounts:
        return weights, []
    batched = with_batched_fits(candidates, weights)
    fits = [batched[name] for name in weights]
    partial = [fit.name for fit in fits if not fit.estimate.model.ground_up or starts_at_deductible(fit)]
    if len(partial) == len(fits):
        return weights, [
            "These are the means of losses inside the truncation window: no model holds outside."
        ]
    kept = renormalised({name: weight for name, weight in weights.items() if name not in partial})
    return kept, [f"Left out, with no ground-up mean: {listed(partial)}."] if partial else []


def _predictions(
    candidates: Candidates, weights: Mapping[str, float], data: Any, se: bool
) -> Iterator[tuple[float, Floats, Value]]:
    best = candidates.best
    with track("Predicting", total=len(weights)) as advance:
        left = dict(weights)
        if not se:
            for names, weight, means in stored_means(candidates, weights, data):
                yield weight, means, 0.0
                for name in names:
                    del left[name]
                advance(len(names))
        for name, weight in left.items():
            fit = candidates[name]
            yield weight, predicted(fit, data, best), standard_errors(fit, data, best) if se else 0.0
            advance(1)


def predict(
    candidates: Candidates, findings: Findings, data: Any, se: bool, median: bool = False, cap: Any = None
) -> Floats | pd.DataFrame:
    if median or cap is not None:
        return bounded(_weighted_fits(candidates), data, median, cap, se)
    if not se:
        if (premium := _premium_for(candidates, data).fit) is not None:
            return predicted(premium, data)
        mean = average(_predictions(candidates, mean_weights(candidates)[0], data, se=False))[0]
        return as_predictions(candidates.best, data, mean)
    section = predictions_section(candidates, data)
    if data is not None and len(section.grid) <= _MOST_KEPT:
        findings.add(section)
    return section.frame()
