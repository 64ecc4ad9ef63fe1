"""One fit's coefficients as a table, and what their exponentials mean."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.output.section import P_VALUE, Table
from icselect.ranking.fits.wald import p_values

if TYPE_CHECKING:
    from icselect.fitting import Coefficient
    from icselect.ranking.fits.fit import Fit

_RATIOS = {"logit": "odds ratio", "cloglog": "hazard ratio", "inverse_hazard": "inverse hazard ratio"}


def label_of(row: Coefficient) -> str:
    """Its name among the coefficients of all the parts, such as "x" or "zero:x"."""
    return row.name if row.role == "location" else f"{row.role}:{row.name}"


def coefficients_of(fit: Fit) -> dict[str, Coefficient]:
    """By label. The family's own parameters are not among them."""
    return {label_of(row): row for row in fit.estimates if row.role != "parameter"}


def coefficient_table(names: Sequence[str], rows: Sequence[Coefficient]) -> Table:
    value, se, low, high, df = (
        np.array([getattr(row, figure) for row in rows], float)
        for figure in ("value", "se", "low", "high", "df")
    )
    columns = {
        "estimate": value,
        "se": se,
        "low": low,
        "high": high,
        "p_value": p_values(value, se, df),
    }
    return Table({"coefficient": names, **columns}, formats={"p_value": P_VALUE})


def ratio_name(fit: Fit, role: str) -> str | None:
    """What the exponential of a coefficient is called, where it means something."""
    if role != "location":
        return {"zero": "odds ratio", "dispersion": "spread ratio"}.get(role)
    family = fit.declaration
    if fit.fingerprint is None or fit.family is None:
        return None
    if family is None:  # a user's own, reopened: only for counts is its link certain
        return None if fit.fingerprint.kind == "density" else "rate ratio"
    if family.link == "log":
        if family.kernel.bounds[0] == 0 and not family.zero_part:
            return "mean ratio"
        return "rate ratio" if family.kernel.discrete else "scale ratio"
    return _RATIOS.get(str(family.link))
