"""Choose a statistical model by AIC or BIC, and defend the choice.

`severity`, `counts`, `semicontinuous`, `binary`, `categorical`, `proportions` and `continuous` fit candidates
and rank them; `compare` ranks what is already fitted. Each name is imported when it is first used, so that
importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from icselect.errors import Error as Error
from icselect.errors import InputError as InputError
from icselect.errors import NotComparable as NotComparable
from icselect.version import __version__ as __version__

if TYPE_CHECKING:
    from icselect.api.compare import compare as compare
    from icselect.api.costing import aggregate as aggregate
    from icselect.api.costing import tariff as tariff
    from icselect.api.recovery import recovery as recovery
    from icselect.data.table import read as read
    from icselect.examples import example as example
    from icselect.families.builtin import family as family
    from icselect.families.family import Family as Family
    from icselect.outcomes.binary import binary as binary
    from icselect.outcomes.categorical import categorical as categorical
    from icselect.outcomes.continuous import continuous as continuous
    from icselect.outcomes.counts import counts as counts
    from icselect.outcomes.fitted import Fitted as Fitted
    from icselect.outcomes.proportions import proportions as proportions
    from icselect.outcomes.semicontinuous import semicontinuous as semicontinuous
    from icselect.outcomes.severity import severity as severity
    from icselect.ranking.fits.fit import Fit as Fit
    from icselect.ranking.fits.reported import Reported as Reported
    from icselect.ranking.tradeoff import tradeoff as tradeoff
    from icselect.ranking.verdict import Verdict as Verdict
    from icselect.results.aggregate import Aggregate as Aggregate
    from icselect.results.comparison import Comparison as Comparison
    from icselect.results.saved import load as load
    from icselect.results.segments.segments import Segments as Segments
    from icselect.results.tariff import Tariff as Tariff

_PUBLIC = {
    "severity": "outcomes.severity",
    "counts": "outcomes.counts",
    "binary": "outcomes.binary",
    "continuous": "outcomes.continuous",
    "semicontinuous": "outcomes.semicontinuous",
    "categorical": "outcomes.categorical",
    "proportions": "outcomes.proportions",
    "compare": "api.compare",
    "aggregate": "api.costing",
    "tariff": "api.costing",
    "tradeoff": "ranking.tradeoff",
    "recovery": "api.recovery",
    "read": "data.table",
    "load": "results.saved",
    "example": "examples",
    "Aggregate": "results.aggregate",
    "Comparison": "results.comparison",
    "Fit": "ranking.fits.fit",
    "Fitted": "outcomes.fitted",
    "Reported": "ranking.fits.reported",
    "Segments": "results.segments.segments",
    "Tariff": "results.tariff",
    "Verdict": "ranking.verdict",
    "Family": "families.family",
    "family": "families.builtin",
}

__all__ = ["Error", "InputError", "NotComparable"]
__all__ += list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'icselect' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"icselect.{_PUBLIC[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
