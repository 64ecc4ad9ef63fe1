"""A set of built-in families: their names, which are tried by default, and how a request is resolved."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from icselect.errors import InputError, did_you_mean
from icselect.families.family import Family, Setting
from icselect.families.fixing import fix, fixes_location
from icselect.families.kernels.kernel import LOCATION
from icselect.families.other_names import advice_on, our_name

Requested = str | Family | Iterable[str | Family] | None

LISTING = "`icselect families` lists them."


@dataclass(frozen=True)
class Catalogue:
    """The families of one kind of outcome. Its functions are module-level ones, so that it can be pickled."""

    name: str
    names: tuple[str, ...]  # what `families="all"` stands for, in the order that settles a tie
    build: Callable[[str, Setting], Family]  # the family of a name, in the form that the setting calls for
    defaults: Callable[[Setting], Sequence[str]]
    # Why a user's own family does not suit these observations, or None if it does.
    refusal: Callable[[Family, Setting], str | None]
    on_request: tuple[str, ...] = ()  # fitted only when they are named
    # The listed name that stands for a member of a numbered series, such as mixtures of any size.
    series: Callable[[str], str] = str
    # What "all" stands for, where the setting rules some of `names` out.
    usable: Callable[[Setting], Sequence[str]] | None = None
    borrows: Callable[[], Catalogue] | None = None  # another whose families may be named too
    # The defaults that remain where the question is the terms, and where a regression has so few rows for
    # each coefficient that a flexible family could thread some of them. None keeps them all.
    for_terms: tuple[str, ...] | None = None
    for_few_rows: tuple[str, ...] | None = None
    for_effects: tuple[str, ...] | None = None  # and with random effects, where each family costs far more

    @property
    def listed(self) -> tuple[str, ...]:
        return self.names + self.on_request

    def has(self, name: str) -> bool:
        return self.series(name) in self.listed

    def lookup(self, name: str, setting: Setting) -> Family:
        """A family by our name for it, or by R's."""
        if self.has(ours := our_name(name, self.has)):
            return _built(self, ours, setting)
        borrowed = self.borrows() if self.borrows else None
        if borrowed is not None and borrowed.has(ours := our_name(name, borrowed.has)):
            return _built(borrowed, ours, setting)
        hint = advice_on(name) or did_you_mean(name, self.listed + (borrowed.listed if borrowed else ()))
        raise InputError(f"There is no {self.name} family called {name!r}.{hint} {LISTING}")

    def resolve(
        self, requested: Requested, setting: Setting, fixed: Mapping[str, Mapping[str, float]] | None = None
    ) -> list[Family]:
        """The families that a user asked for, each once, in catalogue order and then in the order given."""
        found: dict[str, Family] = {}
        for item in self._items(requested, setting):
            each = self._for_setting(item, setting)
            earlier = found.setdefault(each.name, each)
            if earlier is not each and (each.origin is None or earlier.origin != each.origin):
                raise InputError(f"Two different families are both called {each.name!r}.")
        if not found:
            raise InputError("`families` is empty: name at least one, or leave it out for the default set.")
        for typed, values in (fixed or {}).items():
            name = typed if typed in found else our_name(str(typed), found.__contains__)
            if name not in found:
                hint = did_you_mean(name, found) or " Add it to `families`."
                raise InputError(f"`fixed` names {name!r}, which is not among the candidates.{hint}")
            found[name] = fix(found[name], values)
        for each in found.values():
            if setting.location_terms and (held := fixes_location(each)):
                raise InputError(
                    f"The formula's terms act on {held[0]}, so it cannot be fixed in {each.name}."
                )
        return sorted(found.values(), key=position)

    def _items(self, requested: Requested, setting: Setting) -> Iterator[Family]:
        if requested is None:
            requested = self.defaults(setting)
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
                yield self.lookup(name, setting)
            else:
                yield from (
                    self.lookup(own, setting) for own in (self.usable(setting) if self.usable else self.names)
                )

    def _for_setting(self, asked: Family, setting: Setting) -> Family:
        """What the family stands for with these observations. Any fixed values are applied last."""
        if asked.held:
            return fix(self._for_setting(asked.unfixed, setting), asked.held)
        if (entry := entry_of(asked)) is not None:
            home, name = entry
            if home != self and not (self.borrows and self.borrows() == home):
                raise InputError(
                    f"{asked.name} is a {home.name} family, and cannot be fitted to a {self.name} outcome."
                )
            asked = _built(home, name, setting)
        elif refusal := self.refusal(asked, setting):
            raise InputError(refusal)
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


def _built(catalogue: Catalogue, name: str, setting: Setting) -> Family:
    return catalogue.build(name, setting).made_by(_built, catalogue, name, setting)


def entry_of(family: Family) -> tuple[Catalogue, str] | None:
    """The catalogue that a family was taken from, and its name there. None for a user's own."""
    function, arguments = family.origin or (None, ())
    return (arguments[0], arguments[1]) if function is _built else None


def position(family: Family) -> tuple[bool, bool, int]:
    """A key for the order that settles a tie: families for the real line first, and a user's own last."""
    while family.base is not None:
        family = family.base
    if (entry := entry_of(family)) is None:
        return True, True, 0
    catalogue, name = entry
    return False, family.kernel.logarithmic, catalogue.listed.index(catalogue.series(name))


def wrong_support(family: Family, outcome: str) -> str:
    """The refusal of a user's own family, whose support suits another outcome."""
    kernel = family.kernel
    home = "counts" if kernel.discrete else "severity" if kernel.logarithmic else "continuous"
    return f"{family.name} is a {home} family, and cannot be fitted to a {outcome} outcome."


@lru_cache(maxsize=64)
def _unavailable(asked: Family, reason: str) -> Family:
    return replace(asked, unavailable=reason, base=asked).made_by(_unavailable, asked, reason)
