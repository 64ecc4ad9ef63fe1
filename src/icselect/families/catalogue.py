"""The families by name: which exist for each outcome, which are tried by default, and their order."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, lru_cache

from icselect.errors import InputError, did_you_mean
from icselect.families.family import Family, Setting
from icselect.families.fixing import fix, fixes_location
from icselect.families.kernels.kernel import LOCATION

Requested = str | Family | Iterable[str | Family] | None

_OUTCOMES = ("continuous", "severity", "counts", "binary")  # in the order that settles a tie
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
_ON_REQUEST = ("single_pareto", "gpd", "mixed_exponential_2", "mixed_lognormal_2", "lognormal_pareto")
_MIXTURE = re.compile(r"(mixed_exponential|mixed_lognormal)_([1-9][0-9]{0,5})")
_LISTING = "`icselect families` lists them."


@cache
def _declared(outcome: str) -> dict[str, Family]:
    """Each outcome's families are imported on first use, here and below, so a call loads only its own."""
    if outcome == "binary":
        from icselect.families.binary import CATALOGUE as BINARY

        return {member.name: member for member in BINARY}
    if outcome == "continuous":
        from icselect.families.continuous import CATALOGUE as CONTINUOUS

        return {member.name: member for member in CONTINUOUS}
    from icselect.families.severity.loss_models import CATALOGUE

    return {member.name: member for member in CATALOGUE}


def names(outcome: str) -> tuple[str, ...]:
    """What `families="all"` stands for, in catalogue order."""
    if outcome == "counts":
        from icselect.families import counts

        return counts.NAMES
    return tuple(_declared(outcome))


def listed(outcome: str) -> tuple[str, ...]:
    """The same, and then those that are fitted only when they are named."""
    return names(outcome) + (_ON_REQUEST if outcome == "severity" else ())


def default_names(outcome: str, setting: Setting) -> tuple[str, ...]:
    if outcome == "counts":
        from icselect.families import counts

        return counts.default_names(setting)
    if outcome == "severity":
        return _averaged_names() if setting.sized else _DEFAULT_SEVERITY
    return names(outcome)


def _averaged_names() -> tuple[str, ...]:
    from icselect.families.severity.averages import NAMES

    return NAMES


def _has(outcome: str, name: str) -> bool:
    return name in listed(outcome) or (outcome == "severity" and bool(_MIXTURE.fullmatch(name)))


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
    plain = str(name).strip().lower()
    for outcome in _OUTCOMES:
        if _has(outcome, plain):
            return lookup(outcome, plain, Setting())
    known = [each for outcome in _OUTCOMES for each in listed(outcome)]
    raise InputError(f"There is no family called {name!r}.{did_you_mean(plain, known)} {_LISTING}")


def lookup(outcome: str, name: str, setting: Setting) -> Family:
    """The built-in family of this name, in the form that the setting calls for."""
    if outcome == "continuous" and name != "gamma" and _has("severity", name):
        return lookup("severity", name, setting)
    if outcome == "continuous" and name == "gamma":
        from icselect.families.continuous import GAMMA

        found = GAMMA
    elif not _has(outcome, name):
        known = listed(outcome) + (listed("severity") if outcome == "continuous" else ())
        raise InputError(
            f"There is no {outcome} family called {name!r}.{did_you_mean(name, known)} {_LISTING}"
        )
    elif outcome == "counts":
        from icselect.families import counts

        found = counts.family(name, setting.sized, setting.truncated_below)
    else:
        found = _severity(name, setting) if outcome == "severity" else _declared(outcome)[name]
    return found.made_by(lookup, outcome, name, setting)


def _severity(name: str, setting: Setting) -> Family:
    if setting.sized:
        from icselect.families.severity.averages import NAMES, averaged

        if name not in NAMES:
            raise _not_for_averages(name)
        return averaged(_declared("severity")[name])
    if name in _declared("severity"):
        return _declared("severity")[name]
    if match := _MIXTURE.fullmatch(name):
        from icselect.families.severity.mixtures import MOST_COMPONENTS, mixture

        stem, count = match[1], int(match[2])
        if not 2 <= count <= MOST_COMPONENTS[stem]:
            raise InputError(f"{stem} takes from 2 to {MOST_COMPONENTS[stem]} components, not {count}.")
        return mixture(stem, count)
    from icselect.families.severity import tails

    if name == "lognormal_pareto":
        return tails.lognormal_pareto(setting)
    return tails.gpd(setting) if name == "gpd" else tails.single_pareto(setting)


def _not_for_averages(name: str) -> InputError:
    return InputError(
        f"`mean_of` works with {', '.join(_averaged_names())} only, whose averages stay in the family. "
        f"An average of {name} claims has no such form: leave it out of `families`."
    )


def resolve(
    outcome: str,
    requested: Requested,
    setting: Setting,
    fixed: Mapping[str, Mapping[str, float]] | None = None,
) -> list[Family]:
    """The families that a user asked for, each once, in catalogue order and then in the order given."""
    found: dict[str, Family] = {}
    for item in _items(outcome, requested, setting):
        each = _for_setting(
            lookup(outcome, item, setting) if isinstance(item, str) else item, outcome, setting
        )
        earlier = found.setdefault(each.name, each)
        if earlier is not each and (each.origin is None or earlier.origin != each.origin):
            raise InputError(f"Two different families are both called {each.name!r}.")
    if not found:
        raise InputError("`families` is empty: name at least one, or leave it out for the default set.")
    for name, values in (fixed or {}).items():
        if name not in found:
            hint = did_you_mean(name, found) or " Add it to `families`."
            raise InputError(f"`fixed` names {name!r}, which is not among the candidates.{hint}")
        found[name] = fix(found[name], values)
    for each in found.values():
        if setting.location_terms and (held := fixes_location(each)):
            raise InputError(f"The formula's terms act on {held[0]}, so it cannot be fixed in {each.name}.")
    return sorted(found.values(), key=lambda each: position(each.name, outcome))


def _items(outcome: str, requested: Requested, setting: Setting) -> Iterable[str | Family]:
    if requested is None:
        requested = default_names(outcome, setting)
    elif isinstance(requested, str):
        requested = requested.split(",")
    elif not isinstance(requested, Iterable):
        requested = [requested]
    for item in requested:
        if isinstance(item, Family):
            yield item
        elif not isinstance(item, str):
            raise InputError(
                f"`families` takes names and Family objects, not {item!r}. For a SciPy distribution, use "
                "Family.from_scipy."
            )
        elif (name := item.strip().lower()) != "all":
            yield name
        else:
            yield from _averaged_names() if outcome == "severity" and setting.sized else names(outcome)


def _for_setting(asked: Family, outcome: str, setting: Setting) -> Family:
    """What the family stands for with these observations. Any fixed values are applied last."""
    function, arguments = asked.origin or (None, ())
    if function is fix:
        return fix(_for_setting(arguments[0], outcome, setting), arguments[1])
    kernel = asked.kernel
    home = "counts" if kernel.discrete else "severity" if kernel.logarithmic else "continuous"
    if function is lookup:
        home = arguments[0]
    if outcome != home and (outcome, home) != ("continuous", "severity"):
        raise InputError(f"{asked.name} is a {home} family, and cannot be fitted to a {outcome} outcome.")
    if function is lookup:
        asked = lookup(home, arguments[1], setting)
    elif outcome == "severity" and setting.sized:
        raise _not_for_averages(asked.name)
    elif LOCATION not in asked.free and (setting.location_terms or setting.offset):
        raise InputError(
            f"{asked.name} has no scale or location on which covariates or an exposure could act."
        )

    if asked.kernel.logarithmic and setting.boxcox is not None:
        return _unavailable(
            asked, "it needs a positive response, and a Box-Cox transformation takes both signs"
        )
    if asked.kernel.logarithmic and not setting.positive:
        return _unavailable(asked, "it needs a positive response, and some values are zero or negative")
    if setting.boxcox is None:
        return asked
    from icselect.families.box_cox import box_cox

    return box_cox(asked, *setting.boxcox)


@lru_cache(maxsize=64)
def _unavailable(asked: Family, reason: str) -> Family:
    return replace(asked, unavailable=reason).made_by(_unavailable, asked, reason)


def plain_name(name: str) -> str:
    """A family's name without its fixed values."""
    return name.partition("(")[0]


def is_binomial(name: str) -> bool:
    """With or without a zero part or fixed values."""
    return plain_name(name).split("_")[-1] == "binomial"


def position(name: str, outcome: str = "severity") -> int:
    """A family's place in the catalogue, which settles a tie. One from outside comes last.

    `outcome` says only where to look first, which spares loading the others.
    """
    plain = plain_name(name)
    if match := _MIXTURE.fullmatch(plain):
        plain = f"{match[1]}_2"
    for each in (outcome, *_OUTCOMES):
        if plain in (members := listed(each)):
            return 100 * _OUTCOMES.index(each) + members.index(plain)
    return 1000
