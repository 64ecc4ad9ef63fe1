"""The facts behind a section, for programs."""

from dataclasses import dataclass
from typing import TypeVar


@dataclass(frozen=True)
class Details:
    """An analysis adds its own fields, which the JSON record keeps."""

    @property
    def reproduction(self) -> str:
        """What it takes to draw the same random numbers again, where any were drawn."""
        return ""


OwnDetails = TypeVar("OwnDetails", bound=Details)
