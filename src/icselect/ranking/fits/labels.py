"""The names of a model's parts and coefficients as a figure or a printed table shows them."""

import re

PART_TITLES = {"location": "Coefficients", "dispersion": "Dispersion coefficients", "zero": "Zero part"}

_LEVEL = re.compile(r"(\[T\..*?\](?=:|$))")
_FACTOR = re.compile(
    r"(?<![\w(.])(?:C|factor|as\.factor|relevel|cut)\(`?([^(),`]+)`?(?:,(?:[^()]|\([^()]*\))*)?\)"
)
_INTERACTION = re.compile(r":(?![^()\[\]]*[)\]])")


def readable(name: str) -> str:
    """C(region)[T.north]:age as "region: north × age". It is only ever shown, and never read back."""
    parts = _LEVEL.split(name)
    return "".join(
        f": {part[3:-1]}" if place % 2 else _INTERACTION.sub(" × ", _FACTOR.sub(r"\1", part))
        for place, part in enumerate(parts)
    )
