"""A column for each model: its estimates, their errors beneath, and its scores at the foot."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.analyses.side_by_side import KEY, SHOWS
from icselect.arguments import one_of
from icselect.errors import InputError
from icselect.fitting import Coefficient, VarianceComponent
from icselect.output import wording
from icselect.output.section import Section, Table, show
from icselect.ranking import criteria
from icselect.ranking.comparability import require_one_success
from icselect.ranking.fits.coefficients import ratio_name
from icselect.ranking.fits.labels import in_level_order, is_intercept, readable_names
from icselect.ranking.fits.wald import p_values
from icselect.ranking.labels import ModelLabels

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates
    from icselect.ranking.fits.fit import Fit

_USUAL_MODELS, _MOST_MODELS = 4, 12
_LONGEST_HEADING = 24  # characters
_STARS = {"***": 0.001, "**": 0.01, "*": 0.05}
_MOST_DECIMALS = 7

Row = tuple[str, list[str]]  # its label, and each model's cell


def side_by_side_section(
    candidates: Candidates, models: str | Iterable[str] | None = None, show: str = "se", stars: bool = True
) -> Section:
    fits, show = _fits(candidates, models), one_of("show", show, SHOWS)
    if show == "ratio" and models is None:
        fits = [fit for fit in fits if ratio_name(fit, "location") is not None] or fits
    require_one_success(fit.fingerprint for fit in fits)
    if show == "ratio" and (plain := [fit.name for fit in fits if ratio_name(fit, "location") is None]):
        raise InputError(
            f'The coefficients of {wording.listed(plain)} are not logs of ratios. Use show="interval", or '
            "choose other `models`."
        )
    held = [{(row.role, row.name): row for row in fit.estimates} for fit in fits]
    keys = dict.fromkeys(key for own in held for key in own)
    roles = dict.fromkeys(["location", *(role for role, _ in keys if role != "parameter"), "parameter"])
    written = readable_names(name for _, name in keys)
    body = [
        row
        for role in roles
        for name in in_level_order(name for part, name in keys if part == role)
        for row in _rows(
            _label(role, written[name]), fits, [own.get((role, name)) for own in held], show, stars
        )
    ]
    body += _variances(fits, show)
    rows = [*body, *_scores(candidates, fits)]
    labels = candidates.labels or ModelLabels(fits, _LONGEST_HEADING)
    headings = [labels[fit.name] for fit in fits]
    names = [f"{fit.name} (model)" if fit.name == "coefficient" else fit.name for fit in fits]
    table = Table(
        {"coefficient": [label for label, _ in rows]}
        | {name: [cells[place] for _, cells in rows] for place, name in enumerate(names)},
        headings={"coefficient": "", **dict(zip(names, headings, strict=True))},
        figures=tuple(names),
        rules=(len(body),) if body else (),
        notes=(" ".join(_notes(fits, show, stars)), *labels.key(headings)),
    )
    return Section(KEY, "Models side by side", table=table)


def _fits(candidates: Candidates, models: str | Iterable[str] | None) -> list[Fit]:
    if models is None:
        ranking = candidates.ranking
        leaders = ranking.distinct(ranking.ranked(candidates.aim.criterion)[: 10 * _USUAL_MODELS])
        return [candidates.fits[position] for position in leaders[:_USUAL_MODELS]] or [candidates.best]
    fits = [candidates[name] for name in candidates.named(models)]
    if not 0 < len(fits) <= _MOST_MODELS:
        raise InputError(f"The table takes from 1 to {_MOST_MODELS} `models`, not {len(fits):,}.")
    if failed := [fit.name for fit in fits if fit.status == "failed"]:
        raise InputError(f"The fit of {wording.listed(failed)} failed, so it has no coefficients.")
    return fits


def _label(role: str, name: str) -> str:
    return name if role in ("location", "parameter") else f"{name} ({role})"


def _rows(
    label: str, fits: Sequence[Fit], found: Sequence[Coefficient | None], show: str, stars: bool
) -> Iterator[Row]:
    """The estimates, and the line beneath them."""
    figures = [
        None if row is None else _figures(fit, row, show) for fit, row in zip(fits, found, strict=True)
    ]
    spec = _format([own[1] if show == "se" else own[3] - own[2] for own in figures if own is not None])
    upper, lower = [], []
    for row, own in zip(found, figures, strict=True):
        if row is None or own is None:
            upper.append("")
            lower.append("")
            continue
        value, se, low, high = (_written(figure, spec) for figure in own)
        upper.append(value + (_stars(row) if stars and row.role != "parameter" else ""))
        beneath = f"({se})" if show == "se" else f"[{low}, {high}]"
        lower.append("(fixed)" if row.fixed else beneath if math.isfinite(row.se) else "")
    yield label, upper
    yield "", lower


def _variances(fits: Sequence[Fit], show: str) -> Iterator[Row]:
    """The random effects' standard deviations and correlations, as parameters."""
    held = [
        {
            f"{own.label} ({own.factor})": Coefficient(
                own.label, "parameter", own.value, own.se, own.low, own.high
            )
            for own in _components(fit)
        }
        for fit in fits
    ]
    for label in dict.fromkeys(label for own in held for label in own):
        yield from _rows(label, fits, [own.get(label) for own in held], show, stars=False)


def _components(fit: Fit) -> Sequence[VarianceComponent]:
    return () if fit.random_part is None else fit.random_part.components


@np.errstate(all="ignore")
def _figures(fit: Fit, row: Coefficient, show: str) -> tuple[float, float, float, float]:
    if show == "ratio" and ratio_name(fit, row.role) is not None:
        value, low, high = np.exp([row.value, row.low, row.high]).tolist()
        return value, value * row.se, low, high
    return row.value, row.se, row.low, row.high


def _format(errors: Sequence[float]) -> str:
    """Three decimals, or as many as show two digits of the smallest standard error or interval."""
    least = min((se for se in errors if 0 < se < math.inf), default=0.1)
    decimals = 1 - math.floor(math.log10(least))
    if decimals > _MOST_DECIMALS:
        return ".4g"
    return f"z,.{max(decimals, 3) if least < 10 else 1 if least < 100 else 0}f"


def _written(figure: float, spec: str) -> str:
    return show(figure, spec if abs(figure) < 1e12 else ".3g")


def _stars(row: Coefficient) -> str:
    p = p_values(row.value, row.se, row.df)
    return next((stars for stars, level in _STARS.items() if p < level), "")


def _scores(candidates: Candidates, fits: Sequence[Fit]) -> Iterator[Row]:
    criterion = candidates.aim.criterion
    places = [candidates.names.index(fit.name) for fit in fits]
    scores = candidates.ranking.scores(criterion)
    yield "n", [show(fit.n) for fit in fits]
    groups = [{own.factor: own.groups for own in _components(fit)} for fit in fits]
    for factor in dict.fromkeys(factor for own in groups for factor in own):
        yield f"groups ({factor})", [show(own.get(factor)) for own in groups]
    yield "k", [show(fit.k) for fit in fits]
    yield "log L", [show(fit.loglik, "z,.2f") for fit in fits]
    yield criterion.heading, [show(score, "z,.2f") for score in scores[places].tolist()]
    if len(candidates) > 1:
        yield f"Δ{criterion.heading}", [show(own, ",.2f") for own in criteria.differences(scores)[places]]
        yield "weight", [show(own, ".3f") for own in candidates.weights(criterion)[places]]


def _notes(fits: Sequence[Fit], show: str, stars: bool) -> Iterator[str]:
    if show == "ratio":
        names = (
            ratio_name(fit, row.role) for fit in fits for row in fit.estimates if not is_intercept(row.name)
        )
        ratios = [f"{name}s" for name in dict.fromkeys(names) if name is not None] or ["ratios"]
        yield f"Coefficients are given as {wording.listed(ratios)}."
    kind = "Robust standard errors" if all(fit.robust for fit in fits) else "Standard errors"
    yield f"{kind} are in parentheses." if show == "se" else "95% intervals are in brackets."
    if stars:
        yield "; ".join(f"{own} p < {level}" for own, level in reversed(_STARS.items())) + "."
    if at_boundary := [str(place) for place, fit in enumerate(fits, 1) if fit.status == "boundary"]:
        yield f"At a boundary, with the estimates of its limit: column {wording.listed(at_boundary, 12)}."
