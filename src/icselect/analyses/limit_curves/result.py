"""Limited expected values over that at one limit, under the models and in the experience."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.averaging.weights import AVERAGED
from icselect.analyses.pricing import OBSERVED, RECOMMENDED
from icselect.analyses.pricing.compute import price
from icselect.analyses.pricing.reasons import amount, tail_in_words
from icselect.analyses.tails.result import experience_of
from icselect.arguments import finite
from icselect.arrays import Floats
from icselect.errors import InputError
from icselect.output.section import Section, Table
from icselect.output.wording import threshold

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

_SHARES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0
_MODELS_SHOWN = 3


def increased_limits_section(
    candidates: Candidates, limits: Any = None, base: Any = None, data: Any = None
) -> Section:
    experience = experience_of(candidates, "increased-limit factors")
    if limits is None:
        low, high = experience.highest(np.array([experience.rows.row_weights.sum() / 10, 0]))
        rounded = np.outer(10.0 ** np.arange(-12, 16), [1, 2.5, 5]).ravel()
        limits = rounded[np.searchsorted(rounded, low) : np.searchsorted(rounded, high) + 2]
    points = _positive("limits", limits)
    base = points[0] if base is None else _positive("base", base)[0]
    points = sorted({*points, base})
    said = f"Each factor is the mean limited to that amount, over the mean limited to {threshold(base)}"
    return _section(
        candidates, "increased_limits", "Increased-limit factors", {"limit": points}, points, base, data, said
    )


def exposure_section(
    candidates: Candidates, maximum: Any = None, shares: Any = None, data: Any = None
) -> Section:
    experience = experience_of(candidates, "an exposure curve")
    top = float(experience.rows.y.max()) if maximum is None else _positive("maximum", maximum)[0]
    points = sorted({*_positive("shares", _SHARES if shares is None else shares), 1.0})
    if points[-1] > 1:
        raise InputError(f"`shares` are of the maximum, and so at most 1, not {points[-1]:g}.")
    said = (
        f"Each figure is the part of the expected loss that lies below that share of the maximum, "
        f"{threshold(top)}: the mean limited there, over the mean limited to the maximum"
    )
    limits = [share * top for share in points]
    return _section(
        candidates,
        "exposure_curve",
        "Exposure curve",
        {"share": points, "amount": limits},
        limits,
        top,
        data,
        said,
    )


def _positive(name: str, given: Any) -> list[float]:
    limits.CURVE_POINTS.check(np.size(given))
    values = [finite(f"`{name}`", value) for value in np.ravel(given).tolist()]
    if not values or min(values) <= 0:
        raise InputError(f"`{name}` must be positive.")
    return values


def _section(
    candidates: Candidates,
    key: str,
    title: str,
    labels: dict[str, Any],
    limits: Sequence[float],
    base: float,
    data: Any,
    said: str,
) -> Section:
    prices = price(candidates, (None, None, limits, None), data=data)
    if (found := prices.recommendation) is None:
        raise InputError("No plausible model describes these losses outside their recorded range.")
    means: dict[str, Floats] = {
        name: prices.values[name][1:] for name in (RECOMMENDED, OBSERVED, AVERAGED, *prices.weights)
    }
    origin = "The average is recommended, since the experience contradicts it at no limit."
    if any(found.replaced[1:]):  # one curve serves every limit, or its slope would jump between two
        means[RECOMMENDED] = found.coherent()[1:]
        origin = (
            "The experience contradicts the models, so the recommended curve takes "
            f"{tail_in_words(found.rating)}."
        )
    at = limits.index(base)
    columns = labels | {name: own / own[at] for name, own in means.items()}
    hidden = list(prices.weights)[_MODELS_SHOWN:] + ([AVERAGED] if len(prices.weights) == 1 else [])
    optional = tuple(reversed(list(prices.weights)))
    table = Table(
        columns, formats=dict.fromkeys(means, ".4f") | {"share": "g"}, hidden=tuple(hidden), optional=optional
    )
    sentences = [
        f"{said}, which is {amount(means[RECOMMENDED][at])} {prices.basis.heading}, ground-up.",
        origin,
    ]
    return Section(key, title, sentences, table)
