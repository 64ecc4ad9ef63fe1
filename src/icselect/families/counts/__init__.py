"""The count families by name, and those that are tried by default."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from icselect.families.catalogue import Catalogue, wrong_support
from icselect.families.counts.declarations import BINOMIAL, BINOMIAL_OF_KNOWN_TRIALS, PLAIN
from icselect.families.counts.modified import hurdle, zero_inflated
from icselect.families.family import Family, Setting


@cache
def _by_name(sized: bool) -> dict[str, Family]:
    plain = [BINOMIAL_OF_KNOWN_TRIALS if sized and base is BINOMIAL else base for base in PLAIN]
    return {member.name: member for member in (*plain, *map(zero_inflated, plain), *map(hurdle, plain))}


@cache
def family(name: str, sized: bool = False, zero_truncated: bool = False) -> Family:
    """The family called `name`. `sized` says that the data give the number of trials."""
    found = _by_name(sized)[name]
    if zero_truncated and found.zero_part:
        return replace(found, unavailable="zeros cannot be observed, so its zero part cannot be estimated")
    return found


def _build(name: str, setting: Setting) -> Family:
    return family(name, setting.sized, setting.truncated_below)


def _defaults(setting: Setting) -> Sequence[str]:
    """The families to try when none are named, in catalogue order."""
    # With a censored top class the Delaporte often ends with no mean, which would spoil averaged predictions.
    suits = {"binomial": setting.sized, "delaporte": not setting.censored}
    names = [base.name for base in PLAIN if suits.get(base.name, True)]
    if not setting.truncated_below:
        names += ["zero_inflated_poisson", "zero_inflated_negbin"]
        # A constant zero part gives a one-day policy a year's chance of a claim, and loses for that alone.
        if setting.zero_terms or not setting.varying_location:
            names += ["hurdle_poisson", "hurdle_negbin"]
    return tuple(names)


def _refusal(family: Family, setting: Setting) -> str | None:
    return None if family.kernel.discrete else wrong_support(family, "counts")


_WITH_EFFECTS = tuple(
    f"{part}{base}" for part in ("", "zero_inflated_", "hurdle_") for base in ("poisson", "negbin")
)
CATALOGUE = Catalogue(
    "counts", tuple(_by_name(False)), _build, _defaults, _refusal, for_effects=(*_WITH_EFFECTS, "binomial")
)
