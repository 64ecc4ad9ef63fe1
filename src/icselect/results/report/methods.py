"""The plots and the report of a Comparison. matplotlib and Jinja2 load on first use."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from icselect.results.checks.methods import Checking
from icselect.results.search.methods import Searching
from icselect.results.uncertainty.methods import Uncertainty

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Plotting(Checking, Searching, Uncertainty):
    def plot(
        self,
        kind: str = "ranking",
        name: str | None = None,
        *,
        models: str | Iterable[str] | None = None,
        seed: int | None = None,
    ) -> Figure:
        """Draw a plot, as a matplotlib Figure. Its `caption` says how to read it.

        Parameters
        ----------
        kind
            The choice: `"ranking"`, `"penalty"`. The fit: `"histograms"`, `"statistics"`, `"rootogram"`,
            `"density"`, `"cdf"`, `"survival"`, `"mean_excess"`, `"calibration"`, `"qq"`, `"residuals"`.
            An analysis: `"stability"`, `"cross_validation"`, `"quantities"`, `"recovery"`, `"importance"`,
            `"coefficient"`. One that has not been run is run with its defaults, except `recovery`.
        name
            For `"coefficient"`, the coefficient: by default the first of the most important term. For
            `"residuals"`, a column to set them against.
        models
            The models to draw. By default the plots of fit take the four best that are distinct.
            `"penalty"` takes two.
        seed
            For simulations and randomised residuals: by default the check's, or else 0.

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget + population"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["poisson", "negbin"])
        >>> figure = result.plot("histograms")
        >>> len(figure.axes)
        12
        >>> figure.savefig("histograms.png")
        """
        from icselect.output.plots.canvas import figure
        from icselect.results.report.charts import Charts

        return figure(Charts(self, models, seed).plot(kind, name))

    @cached_property
    def plotted_coefficients(self) -> dict[str, pd.DataFrame]:
        """Each across the models. One may cost a whole search, and the report shows them."""
        return {}

    def _page(self) -> str:
        from icselect.output.report.page import html
        from icselect.results.report.comparison import report_of

        return html(report_of(self))
