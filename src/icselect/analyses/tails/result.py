"""The scan over thresholds: how the tail's shape, and a price, move as the threshold rises."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.pricing import USUAL_LEVEL
from icselect.analyses.pricing.figures import Figure, evaluate, requested
from icselect.analyses.pricing.mixtures import OverRows
from icselect.analyses.pricing.reasons import amount
from icselect.analyses.tails import TailDetails
from icselect.analyses.tails.curve import LossCurve
from icselect.analyses.tails.experience import Experience
from icselect.analyses.tails.thresholds import (
    FEWEST_LOSSES,
    ThresholdFit,
    chosen,
    fits_above,
    usual_thresholds,
)
from icselect.arguments import finite, whole_seed
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.section import Section, Table
from icselect.output.wording import threshold

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

_ENDS = [(1 - USUAL_LEVEL) / 2, (1 + USUAL_LEVEL) / 2]


def experience_of(candidates: Candidates, use: str) -> Experience:
    fit = candidates.best.with_rows(use)
    rows = fit.estimate.observations
    if not rows.support.of_amounts or rows.size is not None:
        raise InputError(f"Only single losses, as severity() fits them, have {use}.")
    return Experience.of(fit)


def tail_section(candidates: Candidates, thresholds: Any = None, layer: Any = None, seed: Any = 0) -> Section:
    experience, seed = experience_of(candidates, "a scan of the tail"), whole_seed(seed)
    figure = requested(None, None, None, layer)[-1] if layer is not None else Figure("var", (0.995,))
    if thresholds is None:
        points = usual_thresholds(experience)
    else:
        limits.THRESHOLDS.check(np.size(thresholds))
        points = sorted({finite("a threshold", point) for point in np.ravel(thresholds).tolist()})
        if points and points[0] < experience.lowest:
            raise InputError(
                f"No loss below {threshold(experience.lowest)} was recorded, so start there or above."
            )
    if not (fits := fits_above(experience, points)):
        raise InputError(
            f"No threshold leaves a tail to fit. It takes {FEWEST_LOSSES} losses above it, in three amounts "
            "or bands, and none of them a band that it cuts."
        )
    draws = [own.draws(None, seed) for own in fits]
    shapes = np.array([np.quantile(curve.tail.xi, _ENDS) for curve in draws if curve.tail is not None])
    ends = np.array([np.quantile(_price(figure, curve), _ENDS, method="inverted_cdf") for curve in draws])
    columns = {
        "threshold": np.array([own.threshold for own in fits]),
        "losses": np.array([own.losses for own in fits]),
        "xi": np.array([own.tail.xi for own in fits]),
        "xi_low": shapes[:, 0],
        "xi_high": shapes[:, 1],
        "sigma": np.array([own.tail.sigma for own in fits]),
        "hill": hill(experience, np.array([own.threshold for own in fits]))[0],
        figure.name: np.array([_price(figure, experience.curve.with_tail(own.tail))[0] for own in fits]),
        f"{figure.name}_low": ends[:, 0],
        f"{figure.name}_high": ends[:, 1],
    }
    for name in ("xi", figure.name):  # the draws leave out the irregular shapes below −1/2
        columns[f"{name}_low"] = np.minimum(columns[f"{name}_low"], columns[name])
    headings = {f"{name}_{end}": end for name in ("xi", figure.name) for end in ("low", "high")}
    formats = {"losses": ",.0f"} | dict.fromkeys(("xi", "xi_low", "xi_high", "hill"), ".2f")
    table = Table(columns, formats=formats, headings=headings | {figure.name: "price"}, optional=("sigma",))
    best = chosen(fits)
    sentences = list(
        _sentences(fits, best, figure, columns[figure.name], len(points) if thresholds is not None else 0)
    )
    details = TailDetails(best.threshold, figure.name, figure.label, seed)
    return Section("tail", "The tail above each threshold", sentences, table, details=details)


@np.errstate(all="ignore")
def hill(experience: Experience, thresholds: Floats) -> tuple[Floats, Floats]:
    """Hill's (1975) estimates of ξ, and the exact losses behind each. They are NaN for bands.

    As the maximum likelihood of a Pareto tail, it is the log excess that was seen over the losses that ended.
    """
    every = experience.rows
    rows = every.take(every.y > thresholds.min())
    exact = np.ones(len(rows), dtype=bool) if rows.upper is None else rows.upper == rows.y
    if rows.truncated_above is not None or (rows.upper is not None and np.isfinite(rows.upper[~exact]).any()):
        return np.full(len(thresholds), np.nan), np.zeros(len(thresholds))
    floor = 0.0 if rows.truncated_below is None else rows.truncated_below
    seen = [
        np.maximum(np.log(rows.y / np.maximum(floor, point)), 0) @ rows.row_weights for point in thresholds
    ]
    ended = np.array([(exact & (rows.y > point)) @ rows.row_weights for point in thresholds])
    return np.where(thresholds > 0, np.array(seen) / ended, np.nan), ended


def _price(figure: Figure, curve: LossCurve) -> Floats:
    return evaluate([figure], OverRows(curve, np.ones((np.size(curve.tail_factor), 1)), discrete=False))[:, 0]


def _sentences(
    fits: Sequence[ThresholdFit], best: ThresholdFit, figure: Figure, prices: Floats, asked: int
) -> Iterator[str]:
    why = "no lower one's tail suits the losses above every higher one"
    if best is fits[0]:
        why = "it is the lowest, and its tail suits the losses above every higher one"
    elif any(all(map(own.agrees_with, fits[at + 1 :])) for at, own in enumerate(fits[: fits.index(best)])):
        why = "it is the lowest whose tail suits both the higher losses and their mean"
    yield (
        f"Use the threshold {threshold(best.threshold)}, with {best.losses:,.0f} losses above it: {why}. "
        "Give it as `threshold` to rank the families there."
    )
    later = prices[fits.index(best) :]
    yield (
        f"The price is {figure.label} per loss above {threshold(best.experience.lowest)}, ground-up, from "
        "the "
        "observed losses up to each threshold and a generalized Pareto beyond. From the suggested threshold "
        f"up, it lies between {amount(later.min())} and {amount(later.max())}."
    )
    yield (
        "xi is the shape by maximum likelihood, and hill is Hill's estimate of it. From 0.5 there is no "
        "variance, and from 1 no mean. Low and high bound 95% intervals. Covariates play no part."
    )
    if asked > len(fits):
        yield (
            f"{asked - len(fits):,} of the thresholds leave too few losses, or cut a band, and are left out."
        )
    if (approximation := best.experience.approximation) is not None:
        yield f"The figures rest on {approximation}."
