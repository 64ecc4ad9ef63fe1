"""Why the recommended figures are what they are, in words and in a table of the experience."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.averaging.weights import AVERAGED
from icselect.analyses.pricing import OBSERVED, RECOMMENDED, USUAL_LEVEL
from icselect.analyses.pricing.contradiction import Reach
from icselect.analyses.pricing.experience_rating import ExperienceRating, PriceSource
from icselect.analyses.pricing.figures import Figure
from icselect.output.section import Cell, Section, Table, show
from icselect.output.wording import listed, threshold

if TYPE_CHECKING:
    from icselect.analyses.pricing.compute import Prices
    from icselect.analyses.pricing.recommendation import Recommendation

_FAR_ABOVE = 1.25  # times an observed figure
_FEW = 10  # observations that reach a figure


def amount(value: float) -> str:
    return show(float(value)).replace("inf", "infinity")


def between(low: float, high: float) -> str:
    return "" if np.isnan(low) or np.isnan(high) else f"{amount(low)} to {amount(high)}"


def contradicted_figures(found: Recommendation) -> dict[str, list[Figure]]:
    """For each model that the losses contradict, and for the average, on which figures."""
    flags = {**found.verdicts.contradicted, AVERAGED: found.verdicts.average}
    failed = {name: [f for f, own in zip(found.figures, flags[name], strict=True) if own] for name in flags}
    return {name: figures for name, figures in failed.items() if figures}


def replacement_intervals(prices: Prices) -> dict[Figure, list[float]]:
    """A figure that rests on a few large losses is never given without its interval."""
    found = prices.recommendation
    if found is None or not any(found.replaced):
        return {}
    if prices.intervals is None:
        _, ends = found.intervals(np.full((2, len(found.figures)), np.nan), USUAL_LEVEL, prices.seed or 0)
        ends = np.array([np.fmin(ends[0], found.values), np.fmax(ends[1], found.values)])
    else:
        ends = prices.intervals[RECOMMENDED]
    return {found.figures[at]: ends[:, at].tolist() for at in np.flatnonzero(found.replaced).tolist()}


def recommendation_sentences(prices: Prices, ranges: Mapping[Figure, list[float]]) -> Iterator[str]:
    if (found := prices.recommendation) is None:
        return
    rating, level = found.rating, 100 * (prices.level or USUAL_LEVEL)
    yield from _stand_ins(found)
    if rating.only_mean:
        if len(prices.figures) > 1:
            yield "The rows are averages, so only the mean can be set against them."
        return
    for at in np.flatnonzero(found.replaced).tolist():
        figure = found.figures[at]
        why = evidence(found.verdicts.reaches[at])
        said = f"The experience contradicts the models on {figure.label}: {why}."
        if found.sources[at] is PriceSource.NONE:
            yield f"{said} It cannot give that figure either, so none is recommended."
        else:
            interval = between(*ranges[figure])
            yield f"{said} Use {amount(found.values[at])}" + (
                f" ({level:g}% interval {interval})." if interval else "."
            )
    yield from _origins(found)
    sources = zip(found.figures, found.sources, strict=True)
    if standing := [own.label for own, source in sources if source is PriceSource.AVERAGE]:
        which = f" for {listed(standing, most=6)}" if len(standing) < len(found.figures) else ""
        yield f"The average is recommended{which}, since the experience does not contradict it."
    untested = [
        own.label
        for own, value, seen in zip(found.figures, found.values, found.observed, strict=True)
        if own.kind != "var" and own.greatest == np.inf and value > _FAR_ABOVE * seen > 0
    ]
    if untested:
        surer = "median" if prices.basis.lifetimes else "layer"
        yield (
            f"Far above the observed, {listed(untested)} may rest on {prices.basis.amounts} larger than any "
            f"seen, which the experience cannot test. A limited mean or a {surer} is surer."
        )
    yield from _unobserved(prices, found)


def _stand_ins(found: Recommendation) -> Iterator[str]:
    for reason in dict.fromkeys(own.reason for own in found.stand_ins.values()):
        figures = [
            f"{amount(own.value)} for {found.figures[at].label}"
            for at, own in found.stand_ins.items()
            if own.reason == reason
        ]
        yield f"Use {listed(figures)}. {reason}"


def evidence(reaches: Sequence[Reach]) -> str:
    """The most telling of the comparisons that failed, as a clause."""
    failed = [reach for reach in reaches if reach.contradicts]
    if not failed:
        return "it is infinite only through undoing the transformation, far beyond any value seen"
    reach = next((own for own in failed if own.count_differs), failed[0])
    where, excess = f"above {threshold(reach.point)}", "more" if reach.z > 0 else "less"
    if not reach.count_differs:
        return f"the amounts {where} come to far {excess} than the models expect"
    count = f"{reach.expected:,.0f}" if reach.expected >= 10 else f"{reach.expected:.2g}"
    verb = "lies" if reach.actual == 1 else "lie"
    return f"{reach.actual:,.0f} {verb} {where}, where the models expect {count}"


def tail_in_words(rating: ExperienceRating) -> str:
    fitted, tail, amounts = rating.tail, rating.curve.tail, rating.basis.amounts
    if fitted is None or tail is None:
        return f"the observed {amounts}, which are too few for a fitted tail"
    return (
        f"the observed {amounts} up to {threshold(tail.threshold)}, and a generalized Pareto tail fitted to "
        f"the {fitted.losses:,.0f} above that (shape {tail.xi:.2f}, scale {amount(float(tail.sigma))})"
    )


def _origins(found: Recommendation) -> Iterator[str]:
    rating = found.rating
    if PriceSource.TAIL in found.sources:
        yield f"In place of the models stand {tail_in_words(rating)}."
    if alone := [
        f.label for f, own in zip(found.figures, found.sources, strict=True) if own is PriceSource.OBSERVED
    ]:
        yield f"For {listed(alone)}, the recommended figure is that of the experience alone."
    if any(found.replaced) and found.factors is not None:
        yield "The experience is that of the fitted rows, scaled as the models scale the rows given."
    if any(found.replaced) and rating.experience.approximation is not None:
        yield f"That is approximate, since it rests on {rating.experience.approximation}."


def _unobserved(prices: Prices, found: Recommendation) -> Iterator[str]:
    missing = [own.label for own, seen in zip(found.figures, found.observed, strict=True) if np.isnan(seen)]
    if not missing:
        return
    if found.factors is not None:
        cause = "the rows given have no experience of their own"
    elif prices.basis.extrapolates:
        cause = "the basis reaches outside what was recorded"
    elif (approximation := found.rating.experience.approximation) is not None:
        cause = f"it would rest on {approximation}"
    elif found.rating.experience.curve.survival[-1] > 0:
        cause = f"the data end, censored, at {threshold(found.rating.experience.curve.x[-1])}"
    else:
        cause = "too few observations reach so far"
    yield f"Nothing is {OBSERVED} for {listed(missing)}: {cause}."


def price_verdict(prices: Prices) -> str:
    found = prices.recommendation
    if found is None or not any(found.replaced):
        return ""
    labels = [own.label for own, gone in zip(found.figures, found.replaced, strict=True) if gone]
    return (
        f"The experience contradicts the plausible models on {listed(labels)}, so use the recommended "
        "figures, and not theirs."
    )


def experience_section(prices: Prices) -> Iterator[Section]:
    """The observations that reach each figure, against the number that the average expects."""
    found = prices.recommendation
    if found is None or found.rating.only_mean:
        return
    own_ranges = [reaches[0] for reaches in found.verdicts.reaches]
    columns: dict[str, Sequence[Cell]] = {
        "figure": [figure.name for figure in found.figures],
        "above": [reach.point for reach in own_ranges],
        "actual": [reach.actual for reach in own_ranges],
        "expected": [reach.expected for reach in own_ranges],
        "average": ["contradicted" if gone else "stands" for gone in found.replaced],
    }
    table = Table(columns, formats={"actual": ",.0f"})
    sentences = [
        "The fitted rows above the point where each figure starts, against the number that the average "
        "expects as they were recorded. The test takes in their amounts too, and the 10 and the 50 highest."
    ]
    thin = [f.label for f, own in zip(found.figures, own_ranges, strict=True) if own.actual < _FEW]
    if thin:
        sentences.append(f"Fewer than {_FEW} reach {listed(thin)}, so there only a gross error would show.")
    yield Section("experience", "The experience behind each figure", sentences, table)
