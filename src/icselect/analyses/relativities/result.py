"""A multiplicative model as a rating table: a base, and a factor for each level of each term."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from icselect.arrays import Floats
from icselect.data.designs.columns import INTERCEPT
from icselect.data.designs.design import Design
from icselect.data.formulas.parsing import Term, term_name
from icselect.errors import InputError
from icselect.families.kernels.kernel import LOCATION
from icselect.output.section import Section, Table

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.ranking.fits.fit import Fit

BASE = "(base)"
_PER_UNIT = "per unit"
_SHOWN = 200


class _Line(NamedTuple):
    term: str
    level: str
    exposure: float = math.nan
    claims: float = math.nan
    relativity: float = 1.0
    low: float = math.nan
    high: float = math.nan


def relativities_section(fit: Fit) -> Section:
    if obstacle := _obstacle(fit.with_rows("relativities")):
        raise InputError(f"{fit.name} has no relativities: {obstacle}. Its summary() gives the coefficients.")
    estimate, side = fit.estimate, fit.model.encoder.roles["location"].side
    rows, support = estimate.observations, fit.dataset.observations.support
    design = rows.designs["location"]
    sums = _sums(0, rows) if estimate.partitioned_rows is None else estimate.partitioned_rows.total(_sums)
    volumes = dict(zip(design.names, np.linalg.solve(design.to_user.T, sums.T), strict=True))
    with np.errstate(over="ignore"):
        ratios = {r.name: np.exp([r.value, r.low, r.high]) for r in fit.estimates if r.role == "location"}
    lines = [_Line(BASE, "", *volumes[INTERCEPT], *_base(fit, ratios[INTERCEPT]))]
    for term in side.terms:
        lines += _lines(fit, term, volumes, ratios)
    columns = dict(zip(_Line._fields, map(np.array, zip(*lines, strict=True)), strict=True))
    columns["claims"] = np.abs(columns["claims"].round())  # rounding leaves -0 for a level with none
    if not support.takes_exposure:
        del columns["exposure"]
    volume = "total" if support.of_totals else "claims"
    columns = {volume if name == "claims" else name: values for name, values in columns.items()}
    formats = dict.fromkeys(("exposure", volume), ",.0f")
    table = Table(columns, labels=2, formats=formats, optional=(volume, "exposure"), shown=_SHOWN)
    unit = f"{volume} for each unit of exposure" if support.takes_exposure else "ground-up loss"
    sentences = [
        f"The base is the expected {unit} at the base levels, with every number at 0. Multiply it by the "
        f"relativity of each of a risk's levels, and by each one {_PER_UNIT} to the power of its number.",
        "Low and high bound a 95% interval, which takes the model as given.",
    ]
    if support.of_counts and rows.truncated_below is not None:
        sentences.append("The base counts the rows with a zero too, although none was recorded.")
    if not 0 < lines[0].relativity < math.inf:
        sentences.append(
            "The base is out of range, as 0 is far from a number's values. Write I(year - 2020)."
        )
    if design.aliased:
        sentences.append("An aliased level or column has the relativity 1: other terms carry its effect.")
    return Section("relativities", f"Relativities under {fit.name}", sentences, table)


def _obstacle(fit: Fit) -> str | None:
    """Why the mean is not a base times one factor for each coefficient."""
    if fit.status == "failed":
        return "its fit failed"
    estimate, rows = fit.estimate, fit.estimate.observations
    multiplies = rows.support.of_counts or rows.support.of_amounts or rows.support.of_totals
    if not multiplies or fit.model.transform is not None:
        return "only counts, totals and untransformed losses have them"
    if rows.effects is not None:
        return "it has random effects"
    if estimate.model.link == "inverse_hazard":
        return "its terms act on the hazard, and do not multiply the mean"
    if rows.support.of_totals and estimate.family.zero_part:
        return "its terms act on two parts, and do not simply multiply its mean, as the tweedie's do"
    if "location" not in rows.designs or INTERCEPT not in fit.coef:
        return "it has no terms, or no intercept"
    if not math.isfinite(fit.coef[INTERCEPT]):
        return 'the base has no finite estimate, so choose other base levels: C(x, contr.treatment("level"))'
    assert estimate.point is not None
    location = estimate.point.layout.predictors(estimate.vector[None], rows).get(LOCATION, 0.0)
    with np.errstate(all="ignore"):
        bases = np.ravel(estimate.distribution().mean() / np.exp(location))
    if not np.isfinite(bases).all():
        return "it has no finite mean"
    if np.ptp(bases) > 1e-6 * bases.max():
        return (
            "its terms do not simply multiply its mean, as under a hurdle or `trials`, or where terms in the "
            "zero part or in `dispersion` move it too"
        )
    return None


def _sums(partition: int, rows: Observations) -> Floats:
    """The exposure and the claims, each times every internal column of the design."""
    weights = rows.row_weights
    exposure = weights if rows.offset is None else weights * np.exp(rows.offset)
    claims = rows.y if rows.support.takes_exposure else 1 if rows.size is None else rows.size
    return rows.designs["location"].transposed_times(np.array([exposure, weights * claims]))


def _base(fit: Fit, intercept: Floats) -> Floats:
    """The mean where every column is 0. The intercept's interval is its own only in a plain count model."""
    row = fit.estimate.observations.take(slice(1))
    design = row.designs["location"]
    # The internal columns are centred, so a row of zeros among the user's is this one among them.
    origin = design.to_user[design.names.index(INTERCEPT)][:, None]
    designs = {**row.designs, "location": Design(design.basis, np.arange(design.width), origin)}
    mean = np.ravel(fit.estimate.distribution(replace(row, offset=None, designs=designs)).mean())[0]
    plain = row.support.takes_exposure and math.isclose(mean, intercept[0], rel_tol=1e-9)
    return intercept if plain else np.array([mean, math.nan, math.nan])


def _lines(
    fit: Fit, term: Term, volumes: Mapping[str, Floats], ratios: Mapping[str, Floats]
) -> Iterator[_Line]:
    """A line for each level of a factor, the base level too. Any other term has one for each column."""
    name, encoding = term_name(term), fit.model.encoder.roles["location"]
    coding = encoding.codings.get(term[0]) if len(term) == 1 else None
    if coding is None or coding.contrasts:
        design = fit.estimate.observations.designs["location"]
        columns = [design.names[place] for place in design.terms[name]]
        for column in columns:
            level = _PER_UNIT if column == name else column.removeprefix(name)
            yield _Line(name, level, math.nan, math.nan, *ratios[column])
        if not columns:
            yield _Line(name, _PER_UNIT)
        return
    columns = [f"{name}[T.{level}]" for level in coding.levels]
    unknown = np.full(2, math.nan)
    others = [volumes.get(column, unknown) for place, column in enumerate(columns) if place != coding.base]
    label = _label(term, encoding.side.terms)
    for place, (level, column) in enumerate(zip(coding.levels, columns, strict=True)):
        volume = volumes[INTERCEPT] - sum(others) if place == coding.base else volumes.get(column, unknown)
        yield _Line(label, str(level), *volume, *ratios.get(column, ()))


def _label(factor: Term, terms: tuple[Term, ...]) -> str:
    """A factor such as cut(age, ...) goes by its column's name, unless another term reads that column."""
    own = {variable.name for variable in factor[0].variables}
    others = {v.name for term in terms if term != factor for operand in term for v in operand.variables}
    return min(own) if len(own) == 1 and not own & others else term_name(factor)
