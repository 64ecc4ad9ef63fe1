"""How well a prediction sorts risks: the ordered Lorenz curve (Frees, Meyers and Cummings 2011)."""

from __future__ import annotations

import numpy as np

from icselect.analyses.classes import Classes
from icselect.arrays import Floats, Ints
from icselect.output.section import Section, Table

_GROUPS = 10
_TIES = 11  # significant digits at which two rates are the same


def _ranks(rates: Floats) -> Ints:
    """The place of each row's rate among the distinct ones."""
    mantissas, powers = np.frexp(rates)
    return np.unique(np.ldexp(mantissas.round(_TIES), powers), return_inverse=True)[1]


def gini(actual: Floats, rates: Floats, exposure: Floats) -> float:
    """Twice the area between the diagonal and the share of the actual total, against that of the exposure.

    Rows are taken from the lowest predicted rate up. A flat rate has 0.
    """
    if not (np.isfinite(rates).all() and actual.min() >= 0 and actual.sum() > 0):
        return np.nan
    ranks = _ranks(rates)
    shares, gains = (np.bincount(ranks, own) / own.sum() for own in (exposure, actual))
    return float(np.round(1 - shares @ (2 * np.cumsum(gains) - gains), 12))


def lift_section(
    name: str, actual: Floats, rates: Floats, exposure: Floats, expected: Floats
) -> Section | None:
    """None for a prediction that is the same for every row."""
    if not (np.isfinite(expected).all() and np.isfinite(actual).all()):
        return None
    ranks = _ranks(rates)
    shares = np.bincount(ranks, exposure) / exposure.sum()
    tenths = np.unique(((np.cumsum(shares) - shares / 2) * _GROUPS).astype(int), return_inverse=True)[1]
    if tenths.max() == 0:
        return None
    groups = Classes(tenths[ranks], tuple(range(1, tenths.max() + 2)))
    volume = groups.sums(exposure)
    found = {"actual": groups.sums(actual) / volume, "expected": groups.sums(expected) / volume}
    table = Table({"group": list(groups.labels), "exposure": volume, **found}, formats={"exposure": ",.0f"})
    said = (
        "The rows in order of their predicted rate, in groups of about equal exposure, with each one's rate."
    )
    if found["actual"][0] > 0:
        said += (
            f" The highest group's actual rate is {found['actual'][-1] / found['actual'][0]:.2f} times the "
            "lowest's."
        )
    return Section("lift", f"Lift of {name}", [said], table)
