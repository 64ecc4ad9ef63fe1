"""Where a supremum is attained, or approached."""

from dataclasses import dataclass

from icselect.arrays import Flags, Floats
from icselect.families.kernels.kernel import LOCATION
from icselect.fitting.likelihood.layout import Layout


@dataclass(frozen=True, eq=False)
class Point:
    """The coefficients that attain a supremum, in the model that does: a family, or one of its limits."""

    layout: Layout
    vector: Floats
    hessian: Floats
    end: int
    direction: Floats  # of recession at an EDGE; the flat one at a FLAT end
    free: Flags  # the coefficients that were estimated
    undetermined: Floats | None = None  # as rows, directions among the slopes that make no difference

    @property
    def location_coefficients(self) -> int:
        """How many were estimated: the p of a regression's n − p."""
        return int(self.free[self.layout.slots.get(LOCATION, slice(0))].sum())
