"""Finding a column or a sheet by the name that the user typed."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from icselect.errors import InputError, did_you_mean

ROWS_NAMED = 5


def normal(name: str) -> str:
    """The name without its case, accents and spacing: "Año_Póliza " becomes "ano poliza"."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    bare = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return re.sub(r"[\s_`]+", " ", bare).strip()


def quoted(text: object) -> str:
    """A user's text for a message: quoted, short, and with control characters spelled out."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(items: Sequence[object], most: int = 12) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The positions that bear this name exactly or, failing that, in its normal form."""
    if name in names:
        return [at for at, known in enumerate(names) if known == name]
    wanted = normal(name)
    return [at for at, known in enumerate(names) if wanted and normal(known) == wanted]


def locate(
    name: str, names: Sequence[str], kind: str = "column", advice: Callable[[str], str] | None = None
) -> int:
    """The one position that bears this name. `advice` ends the message on a name that is not found."""
    found = matches(name, names)
    if not found:
        known = [known for known in names if known]
        choices = f"The {kind}s are {listed(known)}." if known else f"There are no {kind}s."
        message = f"There is no {kind} {quoted(name)}.{did_you_mean(name, known)} {choices}"
        raise InputError(f"{message} {advice(name)}".strip() if advice else message)
    if len(found) > 1:
        places = ", ".join(str(at + 1) for at in found[:12])
        raise InputError(f"The name {quoted(name)} is a duplicate, of {kind}s {places}. Rename all but one.")
    return found[0]


def rows_in_words(first: Sequence[object], count: int) -> str:
    """A phrase such as "rows 3, 17, 20 and 4 more", from the labels of the first few."""
    labels = [quoted(row) if isinstance(row, str) else str(row) for row in first[:ROWS_NAMED]]
    more = f" and {count - len(labels):,} more" if count > len(labels) else ""
    return f"{'row' if count == 1 else 'rows'} {', '.join(labels)}{more}"
