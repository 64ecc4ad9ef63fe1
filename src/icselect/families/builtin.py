"""Every catalogue, each imported on first use so that a call loads only its own."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module

from icselect.errors import InputError, did_you_mean
from icselect.families.catalogue import LISTING, Catalogue
from icselect.families.family import Family, Setting
from icselect.families.other_names import our_name

_MODULES = {
    "severity": "severity.catalogue",
    "continuous": "continuous",
    "counts": "counts",
    "binary": "binary",
    "semicontinuous": "semicontinuous.catalogue",
    "proportions": "proportions.catalogue",
    "categorical": "categorical.catalogue",
}


def catalogue(name: str) -> Catalogue:
    return import_module(f"icselect.families.{_MODULES[name]}").CATALOGUE


def _catalogues() -> Iterator[Catalogue]:
    return map(catalogue, _MODULES)


def find(name: str, setting: Setting) -> Family | None:
    """The built-in family that a saved result or another library's fit names, if there is one."""
    return next((own.lookup(name, setting) for own in _catalogues() if own.has(name)), None)


def family(name: str) -> Family:
    """A built-in family by name, to fix some of its parameters before passing it in `families`.

    Examples
    --------
    >>> import icselect as ics
    >>> erlang = ics.family("gamma").fix(alpha=2)
    >>> fit = ics.severity([120, 340, 560, 980], families=[erlang]).best
    >>> fit.name, fit.k, round(fit.params["theta"])
    ('gamma(alpha=2)', 1, 250)
    """
    plain = our_name(str(name), lambda own: any(each.has(own) for each in _catalogues()))
    if found := find(plain, Setting()):
        return found
    known = [each for own in _catalogues() for each in own.listed]
    raise InputError(f"There is no family called {name!r}.{did_you_mean(plain, known)} {LISTING}")
