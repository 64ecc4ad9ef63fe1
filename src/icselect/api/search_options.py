"""The options of a term search, checked before any row is read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from icselect.arguments import finite, one_of, require_integer
from icselect.errors import InputError

if TYPE_CHECKING:
    from icselect.search.procedure import Method

METHODS = ("all", "best", "stepwise")
SEARCH_OPTIONS = ("keep", "max_terms", "exclusive", "window", "budget")
_OF_BEST = ("window", "budget")
_WINDOW = 2.0


@dataclass(frozen=True)
class SearchOptions:
    method: Method
    keep: tuple[str, ...]
    max_terms: int | None
    exclusive: tuple[tuple[str, ...], ...]
    window: float
    budget: int | None

    @classmethod
    def of(cls, search: Any, given: Mapping[str, Any]) -> SearchOptions | None:
        """`given` has the options that are not None, with each collection as a list."""
        method = None if search is None else one_of("search", search, METHODS)
        for name in SEARCH_OPTIONS:
            if name in given and name in _OF_BEST and method != "best":
                raise InputError(f'`{name}` applies to search="best" only.')
            if name in given and method is None:
                raise InputError(
                    f'`{name}` applies to a search. Add search="all", search="best" or search="stepwise".'
                )
        if method is None:
            return None
        if (window := finite("window", given.get("window", _WINDOW))) < 0:
            raise InputError(f"window must be at least 0, not {given['window']!r}.")
        keep = given.get("keep", [])
        return cls(
            cast("Method", method),
            tuple(map(str, keep if isinstance(keep, list) else [keep])),
            require_integer("max_terms", given["max_terms"], least=0) if "max_terms" in given else None,
            _groups(given.get("exclusive", [])),
            window,
            require_integer("budget", given["budget"], least=1) if "budget" in given else None,
        )


def _groups(exclusive: Any) -> tuple[tuple[str, ...], ...]:
    """A list of names alone is one group."""
    if isinstance(exclusive, list) and exclusive and all(isinstance(name, str) for name in exclusive):
        return (tuple(exclusive),)
    if not isinstance(exclusive, list) or not all(
        isinstance(group, Iterable) and not isinstance(group, str) for group in exclusive
    ):
        raise InputError('`exclusive` takes groups of terms that never appear together, as in [["a", "b"]].')
    return tuple(tuple(map(str, group)) for group in exclusive)
