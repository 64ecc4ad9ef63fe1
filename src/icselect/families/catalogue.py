"""The families by name: which exist for each outcome, which are tried by default, and their order."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from icselect.errors import InputError, did_you_mean
from icselect.families.family import Family, Setting

Requested = str | Family | Iterable[str | Family] | None

_DEFAULT_SEVERITY = (
    "exponential",
    "gamma",
    "weibull",
    "lognormal",
    "inverse_gaussian",
    "inverse_gamma",
    "inverse_weibull",
    "pareto",
    "loglogistic",
    "burr",
    "inverse_burr",
    "generalized_gamma",
)


@cache
def _severity() -> dict[str, Family]:
    from icselect.families.severity.loss_models import CATALOGUE

    return {family.name: family for family in CATALOGUE}


def names(outcome: str) -> tuple[str, ...]:
    """What `families="all"` stands for, in catalogue order."""
    if outcome == "counts":
        from icselect.families import counts

        return counts.NAMES
    return tuple(_severity())


def default_names(outcome: str, setting: Setting) -> tuple[str, ...]:
    if outcome == "counts":
        from icselect.families import counts

        return counts.default_names(setting, setting.truncated_below)
    return _DEFAULT_SEVERITY


def lookup(outcome: str, name: str, setting: Setting) -> Family:
    if name not in names(outcome):
        raise InputError(
            f"There is no {outcome} family called {name!r}.{did_you_mean(name, names(outcome))} "
            "`icselect families` lists them."
        )
    if outcome == "counts":
        from icselect.families import counts

        return counts.family(name, setting.sized, setting.truncated_below)
    return _severity()[name]


def resolve(outcome: str, requested: Requested, setting: Setting) -> list[Family]:
    """The families that a user asked for, each once, in catalogue order and then in the order given."""
    if requested is None:
        requested = default_names(outcome, setting)
    elif isinstance(requested, str):
        requested = requested.split(",")
    elif not isinstance(requested, Iterable):
        requested = [requested]
    found: dict[str, Family] = {}
    for item in requested:
        if not isinstance(item, str | Family):
            raise InputError(f"`families` takes names and Family objects, not {item!r}.")
        name = item.strip().lower() if isinstance(item, str) else ""
        for each in names(outcome) if name == "all" else [name or item]:
            family = lookup(outcome, each, setting) if isinstance(each, str) else each
            if found.setdefault(family.name, family) is not family:
                raise InputError(f"Two different families are both called {family.name!r}.")
    if not found:
        raise InputError("`families` is empty: name at least one, or leave it out for the default set.")
    return sorted(found.values(), key=lambda family: position(family.name))


def position(name: str) -> int:
    """A family's place in its catalogue, which settles a tie. One from outside comes last."""
    for outcome in ("severity", "counts"):
        if name in (listed := names(outcome)):
            return listed.index(name)
    return 1000
