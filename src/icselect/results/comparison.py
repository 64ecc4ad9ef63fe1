"""The Comparison that users hold: the core, and one mixin for each analysis."""

from icselect.results.checks.methods import Checking
from icselect.results.core import ComparisonCore
from icselect.results.pricing.methods import Pricing
from icselect.results.report.methods import Plotting
from icselect.results.search.methods import Searching
from icselect.results.uncertainty.methods import Uncertainty


class Comparison(
    Plotting,
    Checking,
    Pricing,
    Searching,
    Uncertainty,
    ComparisonCore,
):
    """Candidates ranked by an information criterion, with a verdict. Print it to see both.

    `result["gamma"]` is a `Fit`. An analysis that has been run on it appears in all later output.

    Examples
    --------
    >>> import icselect as ics
    >>> formula = "operations ~ lower + vendors + budget + population"
    >>> result = ics.counts(formula, ics.example("santiago"), families=["poisson", "negbin"])
    >>> result.verdict.model, result.verdict.grade
    ('negbin', 'very strong')
    >>> result.table["aic"].round(2).tolist()
    [133.68, 226.79]
    """
