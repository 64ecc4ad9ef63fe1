"""What the choice of model does to prices, predictions and coefficients."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from icselect.arrays import Floats
from icselect.results.core import ComparisonCore

if TYPE_CHECKING:
    import pandas as pd

    from icselect.output.section import Section
    from icselect.results.fit import Fit

_KEPT_PREDICTIONS = 1000


class Pricing(ComparisonCore):
    def quantities(
        self,
        var: Any = None,
        tvar: Any = None,
        limited: Any = None,
        layers: Any = None,
        above: float | None = None,
        data: Any = None,
        *,
        below: float | None = None,
        interval: float | bool | None = None,
        nboot: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The mean, VaR, TVaR, limited means and layer costs under each model, and under their mixture.

        Parameters
        ----------
        var, tvar
            Levels, such as 0.99: one, or a list. Losses get both at 0.99 if no figure is asked for.
        limited
            Limits u, for E min(X, u).
        layers
            (width, attachment) pairs. A width may be infinite.
        above, below
            Figures are for a value that exceeds `above`, by default the smallest deductible, and is at most
            `below`. Losses are trended and ground-up: `above` is not subtracted from them.
        data
            The covariates to price for. Several rows are pooled. By default, the fitted rows.
        interval
            True, or a level such as 0.9, adds the columns `<figure>_low` and `<figure>_high`.
        nboot, seed
            Resamples for the intervals; 0 for a normal approximation. By default the plausible models get
            1,000, unless that would take long. Giving `nboot` asks for intervals.

        Returns
        -------
        DataFrame
            By model, best first, then `averaged`. A figure that does not exist is infinite, and one that a
            model cannot give is NaN. `.attrs["notes"]` holds the sentences that are printed with it.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.severity([600, 900, 1500], deductible=500, families=["exponential"])
        >>> result.quantities(var=0.99, layers=[(500, 1000)]).round(1)
        per loss above 500    mean  var_0.99  layer_500_xs_1000
        model
        exponential         1000.0    2802.6              116.3
        averaged            1000.0    2802.6              116.3
        """
        from icselect.results.pricing.prices import price
        from icselect.results.pricing.prices_text import frame_of, sections_of

        prices = price(self, (var, tvar, limited, layers), above, below, data, interval, nboot, seed)
        self.analyses.pop("quantity_intervals", None)
        sections = sections_of(prices, self.aim.label)
        for section in sections:
            self.add(section)
        return frame_of(prices, sections)

    def predict(self, data: Any = None, *, se: bool = False) -> Floats | pd.DataFrame:
        """The model-averaged mean for each row of `data`, by default the fitted rows.

        With `se`, a DataFrame of `mean`, `se`, `low` and `high` (95%), which allow for the choice of model.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts([0, 1, 1, 2, 6], families=["poisson", "geometric"])
        >>> result.predict().round(6).tolist()
        [2.0, 2.0, 2.0, 2.0, 2.0]
        """
        from icselect.results.pricing.predictions import averaged_means, predictions_section

        if not se:
            return averaged_means(self, data)
        section = predictions_section(self, data)
        assert section.table is not None
        if data is not None and len(section.table) <= _KEPT_PREDICTIONS:
            self.add(section)
        frame = section.table.frame()
        frame.attrs["notes"] = list(section.sentences)
        return frame

    def relativities(self, model: str | Fit | None = None) -> pd.DataFrame:
        """A rating table for counts or losses: a base mean, and the factor for each level.

        Parameters
        ----------
        model
            By default, the best.

        Returns
        -------
        DataFrame
            By term and level, after the row `(base)`: the `exposure` and `claims` behind it, its
            `relativity`, and a 95% interval from `low` to `high`. A factor's base level has the relativity 1.

        Examples
        --------
        >>> import icselect as ics
        >>> book = {"claims": [10, 30], "years": [100, 200], "area": ["rural", "urban"]}
        >>> result = ics.counts("claims ~ area", book, exposure="years", families=["poisson"])
        >>> result.relativities()["relativity"].round(3).tolist()
        [0.1, 1.0, 1.5]
        """
        from icselect.results.pricing.averaged import with_rows
        from icselect.results.pricing.relativities import relativities_section

        fit = self.best if model is None else self[self._name_of(model)]
        return self._kept(relativities_section(with_rows(fit, "relativities")))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each coefficient under each model, side by side, and its average where that has a meaning.

        After the models' columns come `averaged`, its `se`, `low` and `high` (95%), which allow for the
        choice of model, and the `weight` of the models that hold the coefficient.

        Examples
        --------
        >>> import icselect as ics
        >>> families = ["poisson", "negbin"]
        >>> list(ics.counts("operations ~ lower", ics.example("santiago"), families=families).coefficients)
        ['negbin', 'poisson', 'averaged', 'se', 'low', 'high', 'weight']
        """
        from icselect.results.pricing.coefficients import coefficients_section

        section = self.analyses.get("coefficients") or coefficients_section(self)  # it may have been saved
        return self._kept(section)

    def _kept(self, section: Section) -> pd.DataFrame:
        assert section.table is not None
        self.add(section)
        frame = section.table.frame()
        frame.attrs["notes"] = list(section.sentences)
        return frame
