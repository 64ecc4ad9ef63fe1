"""Other libraries' fits, restated on our conventions so that they can be ranked.

An object is recognised by the modules of its classes, so no library is imported unless it made the object.
"""

from __future__ import annotations

import warnings
from importlib import import_module
from typing import Any

import numpy as np

from icselect.adapters.refusals import Unrankable
from icselect.adapters.restatement import Restatement
from icselect.errors import InputError, NotComparable
from icselect.ranking.fits.fit import Fit

_LIBRARIES = ("statsmodels", "lifelines", "scipy")


def adapt(entry: Any, name: str | None = None) -> Fit:
    """The `Fit` for another library's fit, or for a tuple of one and what it did not keep."""
    if hasattr(entry, "__icselect__"):
        fit = entry.__icselect__()
        if not isinstance(fit, Fit):
            raise InputError(
                f"{type(entry).__name__}.__icselect__() must return a Fitted or a Reported, "
                f"not {type(fit).__name__}."
            )
        return fit
    fitted, *given = entry if isinstance(entry, tuple) and entry else (entry,)
    library = _library(fitted)
    restated = Restatement(library, type(getattr(fitted, "model", fitted)).__name__)
    # The libraries warn at the trial points with which a maximum is verified.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            import_module(f"icselect.adapters.from_{library}").restate(restated, fitted, given)
        except Unrankable as refusal:
            raise NotComparable(f"Cannot rank {name or restated.name}: {refusal}") from None
    return restated.fit()


def _library(fitted: Any) -> str:
    packages = {kind.__module__.partition(".")[0] for kind in type(fitted).__mro__}
    for library in _LIBRARIES:
        if library in packages:
            return library
    raise InputError(
        f"An object of type {type(fitted).__name__} cannot be ranked. Pass a fit from icselect, statsmodels, "
        "lifelines or SciPy, or describe it with icselect.Fitted or icselect.Reported."
    )
