"""The facts about some observations that decide which models a family contains, and which limits it has."""

import math

import numpy as np

from icselect.arrays import Floats
from icselect.data.observations import Observations
from icselect.families.family import Setting

_PROBED_ROWS = 1024


def setting_of(rows: Observations) -> Setting:
    counts = rows.support.of_counts
    offset = rows.offset is not None and bool(np.ptp(rows.offset) > 0)
    return Setting(
        truncated_below=rows.truncated_below is not None and bool(counts or rows.truncated_below.min() > 0),
        truncated_above=rows.truncated_above is not None and bool(rows.truncated_above.max() < np.inf),
        censored=rows.upper is not None,
        varying_location=offset or "location" in rows.designs or rows.effects is not None,
        offset=rows.offset is not None,
        dispersion_terms="dispersion" in rows.designs,
        zero_terms="zero" in rows.designs,
        sized=rows.size is not None,
        location_terms="location" in rows.designs,
        positive=not rows.support.signed or _is_positive(rows),
        threshold=0.0 if rows.truncated_below is None else float(rows.truncated_below.min()),
        boxcox=_boxcox_scale(rows) if rows.boxcox else None,
        magnitude=_magnitude(rows.y) if rows.support.of_amounts else 1.0,
        intercept="location" not in rows.designs or rows.designs["location"].has_intercept,
        size_aliased=rows.size_aliased,
        atoms=tuple(end for end in rows.support.atoms if (rows.y == end).any()),
        categories=_occurring(rows) if rows.support.of_categories else (),
        ordered=rows.support.ordered,
    )


def _occurring(rows: Observations) -> tuple[tuple[int, str], ...]:
    codes = np.flatnonzero(np.bincount(rows.y.astype(np.intp).ravel())).tolist()
    return tuple((code, str(rows.support.categories[code])) for code in codes)


def _is_positive(rows: Observations) -> bool:
    """A row that is known only to lie below a positive value may be positive."""
    lowest = rows.y if rows.upper is None else np.where(rows.y == -np.inf, rows.upper, rows.y)
    return bool(lowest.min() > 0)


def _magnitude(y: Floats) -> float:
    largest = float(y[..., :: 1 + y.shape[-1] // _PROBED_ROWS].max(initial=0.0))
    return 16.0 ** round(math.log(largest, 16)) if 0 < largest < 1e300 else 1.0


def _boxcox_scale(rows: Observations) -> tuple[float, float]:
    """The log of the geometric mean, or 0 where dividing would change the model; and the spread about it."""
    logs, design = np.log(rows.y), rows.designs.get("location")
    shiftable = rows.offset is None and (design is None or design.has_intercept)
    if rows.log_moments is not None:
        mean, square = rows.log_moments
        return mean * shiftable, float(np.sqrt(max(square - mean**2 * shiftable, 1e-24)))
    centre = float(np.mean(np.average(logs, axis=-1, weights=rows.weights))) if shiftable else 0.0
    return centre, max(float(np.sqrt(np.mean((logs - centre) ** 2))), 1e-12)
