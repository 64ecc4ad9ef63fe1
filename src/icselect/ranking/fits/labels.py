"""The names of a model's parts and coefficients as a figure or a printed table shows them."""

import re
from collections.abc import Iterable
from itertools import groupby

from icselect.data.designs.columns import INTERCEPT
from icselect.output.reading_order import reading_order

PART_TITLES = {"location": "Coefficients", "dispersion": "Dispersion coefficients", "zero": "Zero part"}

_LEVEL = re.compile(r"(\[T\..*?\](?=:|$))")
_FACTOR = re.compile(
    r"(?<![\w(.])(?:C|factor|as\.factor|relevel|cut)\(`?([^(),`]+)`?(?:,(?:[^()]|\([^()]*\))*)?\)"
)
_INTERACTION = re.compile(r":(?![^()\[\]]*[)\]])")


def readable_names(names: Iterable[str]) -> dict[str, str]:
    """Of one model's coefficients. A multinomial's begin with their category, as its intercepts show."""
    names = list(names)
    categories = [name.removesuffix(INTERCEPT) for name in names if name.endswith(f":{INTERCEPT}")]

    def shown(name: str) -> str:
        prefix = max((own for own in categories if name.startswith(own)), key=len, default="")
        return readable(name.removeprefix(prefix)) + (f" ({prefix[:-1]})" if prefix else "")

    return {name: shown(name) for name in names}


def in_level_order(names: Iterable[str]) -> list[str]:
    """With each run of one factor's levels in the order in which they are shown."""
    ordered = []
    for _, run in groupby(names, lambda name: name.rpartition("[T.")[0] or name):
        own = list(run)
        levels = [name.rpartition("[T.")[2].rpartition("]")[0] for name in own]
        ordered += [own[place] for place in reading_order(levels)]
    return ordered


def is_intercept(name: str) -> bool:
    return name.rpartition(":")[2] == INTERCEPT


def readable(name: str) -> str:
    """C(region)[T.north]:age as "region: north × age". It is only ever shown, and never read back."""
    parts = _LEVEL.split(name)
    return "".join(
        f": {part[3:-1]}" if place % 2 else _INTERACTION.sub(" × ", _FACTOR.sub(r"\1", part))
        for place, part in enumerate(parts)
    )
