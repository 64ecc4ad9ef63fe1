"""What the multistart search asks of a likelihood."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from icselect.arrowhead import SQUARE, Square
from icselect.fitting.likelihood.sums import SumsRequest

if TYPE_CHECKING:
    from icselect.arrays import Floats, Ints
    from icselect.data.designs.design import Design
    from icselect.data.observations import Observations
    from icselect.data.partitions.rows import PartitionedRows
    from icselect.families.family import Setting
    from icselect.families.kernels.kernel import Kernel, Sketch
    from icselect.fitting.likelihood.layout import Layout
    from icselect.fitting.likelihood.sums import Sums


class Likelihood(Protocol):
    """The log-likelihoods of a batch of *problems*, such as resamples, under any family.

    Every value comes from `totals` and `constant`, which need not be sums over rows. An implementation that
    inherits from this class gets the members that have a body.
    """

    counts: Ints  # the number of observations in each problem
    setting: Setting
    ridge: float = 0.0  # the precision of a normal prior on the slopes, which only a pilot may have
    noise: float = 0.0  # the error of its values beyond rounding, as from a quadrature
    partitioned_rows: PartitionedRows | None = None  # all the rows, where they are not in memory

    def totals(self, requests: Sequence[SumsRequest]) -> list[Sums]:
        """Values and derivatives for each request, in one pass. The values leave out `constant`."""
        ...

    def constant(self, logarithmic: bool) -> Floats:
        """For each problem, the log Jacobian from the kernel's scale to the response as given."""
        ...

    def sample(self, problem: int) -> Observations:
        """The rows of one problem that are in memory: all, unless there are `partitioned_rows`."""
        ...

    def sketches(self, kernel: Kernel) -> Sequence[Sketch]:
        """What the first guesses are made from: one sketch for all the problems, or one for each."""
        ...

    def kink_places(self, layout: Layout, vectors: Floats, problems: Ints) -> list[Floats]:
        """For each vector of a kinked family, the intercepts that are worth trying, in ascending order."""
        ...

    def pilot(self, kernel: Kernel) -> Pilot | None:
        """A much cheaper likelihood to search first, if there is one."""
        return None

    def storage(self, layout: Layout) -> Square:
        """The most compact form in which `totals` can give this model's Hessians, on request."""
        return SQUARE

    def is_cheap(self, kernel: Kernel) -> bool:
        """Whether a request costs little but its calls, so that families on one kernel may share one."""
        return False

    @property
    def designs(self) -> Mapping[str, Design]:
        """By role. Every problem has designs of these widths, with or without an intercept alike."""
        return self.sample(0).designs

    @property
    def problems(self) -> int:
        return len(self.counts)

    @property
    def n(self) -> float:
        """The most observations in any problem, which scales the tolerances."""
        return float(self.counts.max())

    def values(self, layout: Layout, vectors: Floats, problems: Ints) -> Floats:
        """`totals` without derivatives."""
        return self.totals([SumsRequest(layout, (), vectors, problems, order=0)])[0].value

    def unit(self, kernel: Kernel) -> float:
        """A shift of the location that changes the model appreciably."""
        return self.sketches(kernel)[0].sd if kernel.has_unit else 1.0


@dataclass(frozen=True)
class Pilot:
    """A cheap stand-in for a likelihood: binned values, or a subsample of the rows."""

    likelihood: Likelihood
    margin: float  # a model that trails another by this much there cannot lead it on all the rows
    binned: bool = False  # its values are those of all the rows, very nearly
    staged: bool = False  # it is a subsample large enough to have a pilot of its own
