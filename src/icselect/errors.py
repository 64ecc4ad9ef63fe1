"""The errors that icselect raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class Error(Exception):
    """Root of every error that icselect raises on purpose."""


class InputError(Error, ValueError):
    """The data or an argument cannot be used. The message names the cause."""


class UnknownName(InputError, KeyError):
    """A result has no model or segment of this name."""

    def __str__(self) -> str:
        return self.args[0]  # KeyError would quote it


class UnknownOption(InputError, TypeError):
    """A call has a keyword that its entry point does not take."""


class NotComparable(Error):
    """The fits cannot be ranked together. The message says what differs."""


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing where none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
