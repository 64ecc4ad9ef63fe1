"""The Comparison that users hold. Each analysis lives in `analyses/`, and loads on first use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from icselect.analyses.findings import Findings
from icselect.arrays import Floats
from icselect.data.table import files_behind, read
from icselect.output.cover import Cover
from icselect.output.document import Document
from icselect.output.section import Section, Table
from icselect.ranking import tables
from icselect.ranking.candidates import Candidates
from icselect.ranking.fits.fit import Fit
from icselect.ranking.verdict import Verdict
from icselect.results.provenance import Call, data_section, headline, provenance_of

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from icselect.analyses.check.result import Check
    from icselect.analyses.check.statistics import UserStatistic
    from icselect.analyses.goodness.result import Goodness
    from icselect.analyses.versus.result import Versus

_NAMED_IN_FULL = ("verdict", "details", "methods", "data")  # sections whose long names stay


class Comparison(Document):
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

    def __init__(self, candidates: Candidates, origin: Call | Mapping[str, Any]) -> None:
        """`origin` is the call that made it, or the provenance that was saved."""
        self.candidates, self.findings, self.n = candidates, Findings(), candidates.n
        self._origin = origin

    @cached_property
    def table(self) -> pd.DataFrame:
        """The ranking as a DataFrame indexed by model name, best first."""
        return tables.ranking_table(self.candidates).frame().rename_axis("model")

    @property
    def verdict(self) -> Verdict:
        """The choice, its margin and its grade. `str()` gives it in plain words."""
        return self.findings.verdict(self.candidates)

    @property
    def best(self) -> Fit:
        """The fit that the verdict chooses."""
        return self.candidates.best

    def __getitem__(self, name: str) -> Fit:
        return self.candidates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.candidates)

    def __contains__(self, name: object) -> bool:
        return name in self.candidates

    def __len__(self) -> int:
        return len(self.candidates)

    def check(
        self,
        nsim: int | None = None,
        seed: Any = 0,
        *,
        statistics: Mapping[str, UserStatistic] | Sequence[UserStatistic] | UserStatistic | None = None,
        models: str | Iterable[str] | None = None,
    ) -> Check:
        """Simulate from each fitted model, and see whether the real data could pass for a simulation.

        Simulated rows keep their covariates, exposure, weights, truncation, censoring and bands. The
        residuals are also set against every covariate in the call. The verdict says what was found.

        Parameters
        ----------
        nsim
            Simulations of each model: by default 999, and fewer for large data. A number too small
            for any model to fail is raised to the least that is enough.
        seed
            The same seed gives the same result. None draws one, which the result records.
        statistics
            Your own statistics, by name, tested beside the usual ones. Each is a function from the
            responses (one for each observation, in the order of the rows) to a number.
        models
            The names of the models to check. By default all, or the first 30 of a longer ranking (8, past
            20,000 rows).

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget + population"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["poisson", "negbin"])
        >>> check = result.check(seed=1)
        >>> check.adequate
        {'negbin': True, 'poisson': False}
        >>> print(check.table.loc["poisson", "sd"]["observed"].round(2))
        4.94
        """
        from icselect.analyses.check.run import check

        found = check(self.candidates, self.findings, nsim, seed, statistics, models)
        found.inputs = self.inputs
        return found

    def goodness_of_fit(
        self,
        nboot: int | None = None,
        seed: Any = 0,
        *,
        models: str | Iterable[str] | None = None,
        cells: Any = None,
    ) -> Goodness:
        """Kolmogorov–Smirnov, Anderson–Darling, Cramér–von Mises and chi-square tests of each model.

        The p-values come from fitting the model again to its own simulations, so they allow for estimated
        parameters, covariates, truncation, censoring and bands.

        Parameters
        ----------
        nboot
            Simulations of each model, at least 19: by default 999, falling to 199 for large data.
        seed, models
            As for `check`.
        cells
            The edges between the chi-square's cells. By default they are the data's bands, or else classes of
            equal probability. The result's `.cells` has the observed and expected numbers.

        Examples
        --------
        >>> import icselect as ics
        >>> losses = [120, 340, 560, 910, 1500, 2800, 5200, 9800, 24000, 88000]
        >>> result = ics.severity(losses, families=["exponential", "lognormal"])
        >>> tests = result.goodness_of_fit(seed=1).table
        >>> (tests.xs("ad", level="test")["p_value"] < 0.01).to_dict()
        {'lognormal': False, 'exponential': True}
        """
        from icselect.analyses.goodness.result import goodness_tests

        found = goodness_tests(self.candidates, self.findings, nboot, seed, models, cells)
        found.inputs = self.inputs
        return found

    def versus(
        self,
        complex: str | Fit,
        simple: str | Fit,
        nested: bool | str | None = None,
        nsim: int = 999,
        seed: Any = 0,
    ) -> Versus:
        """One model's gain in fit over another, what AIC and BIC charge for it, and the test that is valid.

        Parameters
        ----------
        complex, simple
            Two models' names, or their fits.
        nested
            How the simple model lies in the complex one, where the fits cannot show it, as with `Reported`
            numbers: `"regular"` (or True), `"boundary"` for one parameter on its edge, `"irregular"` for a
            bootstrap, or `"no"` (or False) for Vuong's test. The last two need the rows.
        nsim, seed
            For a parametric bootstrap, which runs only when `.p_value` is read.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> versus = result.versus("negbin", "poisson")
        >>> versus.extra, versus.method, versus.p_value < 0.001
        (1, 'boundary', True)
        """
        from icselect.analyses.versus.result import versus

        return versus(self.candidates, self.findings, complex, simple, nested, nsim, seed)

    def stability(self, nboot: int = 500, seed: Any = 0, models: Sequence[str] | None = None) -> pd.DataFrame:
        """The share of bootstrap resamples that each model wins under AIC and under BIC.

        Observations are drawn with replacement, or whole clusters where `cluster` was given. Resampling
        favours larger models somewhat, since it treats the sample's own noise as real. A search is made
        again in each resample, which may choose a model that the ranking lacks. See also `inclusion`.

        Parameters
        ----------
        nboot, seed
            How many resamples, and their seed.
        models
            The models that take part: by default all, or all that a search allows.

        Returns
        -------
        DataFrame
            By model: `aic`, `bic`, any other ranking criterion, and `failed`, the number of resamples in
            which it could not be fitted.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> bool(result.stability(nboot=200, seed=1).loc["negbin", "aic"] > 0.95)
        True
        """
        from icselect.analyses.stability.result import stability

        return stability(self.candidates, self.findings, nboot, seed, models).frame()

    @property
    def inclusion(self) -> pd.DataFrame:
        """For each term, the share of `stability`'s resamples in which AIC's choice, and BIC's, holds it.

        After `cross_validate`, the columns `cv_aic` and `cv_bic` are the shares of its folds.

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["negbin"], search="best")
        >>> _ = result.stability(nboot=20)
        >>> result.inclusion.index[0]
        'lower'
        """
        from icselect.analyses.stability.result import inclusion

        return inclusion(self.candidates, self.findings)

    def cross_validate(
        self,
        folds: int | str | None = None,
        seed: Any = 0,
        groups: Any = None,
        models: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Each model's log-likelihood on observations that it was not fitted to.

        It also scores the ways of choosing among the models: see `procedures`.

        Parameters
        ----------
        folds
            How many, or `"loo"` to leave out one observation, or one group, at a time. By default 10, but
            up to 100 groups are each a fold of their own.
        seed
            Deals the observations or groups into folds.
        groups
            A column or an array whose groups are held out whole. By default the `cluster`, if one was given.
        models
            The models that take part: by default all, or the 1,024 leaders of a large search.

        Returns
        -------
        DataFrame
            By model, best first: `log_score`, summed over the held-out observations (larger is better);
            `delta`, how far that is behind the best; `se`, the standard error of `delta`; and `failed`, the
            number of folds in which the model could not be fitted, which leaves it without a score.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> result.cross_validate("loo").index.tolist()
        ['negbin', 'poisson']
        """
        from icselect.analyses.cross_validation.result import cross_validate

        return cross_validate(self.candidates, self.findings, folds, seed, groups, models).frame()

    @property
    def procedures(self) -> pd.DataFrame:
        """The held-out log scores of choosing by AIC, of choosing by BIC, and of averaging, best first.

        Each fold of the last `cross_validate` chooses on its own training rows, and repeats any search there.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> sorted(result.procedures.index), list(result.procedures.columns)
        (['average', 'choose by AIC', 'choose by BIC'], ['log_score', 'delta', 'se'])
        """
        from icselect.analyses.cross_validation.result import procedures

        return procedures(self.candidates, self.findings)

    def validate(
        self, data: Any, by: Any = None, *, models: str | Iterable[str] | None = None, **reading: Any
    ) -> pd.DataFrame:
        """Each model's record on later rows, which have the response and every column that the call used.

        Parameters
        ----------
        data
            A table or a file, which takes the options of `read`.
        by
            A column, several together, or an array: the figures are then for each of its values.
        models
            By default all, or the first 20 after a large search.

        Returns
        -------
        DataFrame
            By model, and by value: the summed `log_score`; the `actual` and `expected` totals, as the rows
            are recorded; their `ratio`, with its `se`; and the `gini` index of the predicted rates.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("claims", {"claims": [0, 1, 1, 2]}, families=["poisson"])
        >>> result.validate({"claims": [1, 2]}).loc["poisson", ["actual", "expected"]].round(6).tolist()
        [3.0, 2.0]
        """
        from icselect.analyses.validation.result import validate

        self.inputs = [*self.inputs, *files_behind(data)]
        return validate(
            self.candidates, self.findings, read(data, **reading) if reading else data, by, models
        )

    def pointwise(self, held_out: bool = False, models: Sequence[str] | None = None) -> pd.DataFrame:
        """Each row's log-likelihood under each model, before its weight, as a DataFrame of rows by models.

        Parameters
        ----------
        held_out
            Give the scores of the last `cross_validate`. A row that stands for several observations has
            their mean, and a row that was left out has NaN.
        models
            As for `cross_validate`.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> round(float(result.pointwise()["negbin"].sum()), 3)
        -61.152
        """
        from icselect.analyses.cross_validation.result import pointwise

        return pointwise(self.candidates, self.findings, held_out, models)

    @property
    def importance(self) -> pd.DataFrame:
        """For each term, the summed AIC weights and BIC weights of the models that hold it.

        After `search="best"`, the score of the best model without it, less that of the best with it.

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget + population"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["negbin"], search="all")
        >>> result.importance.index[0], list(result.importance.columns)
        ('lower', ['aic', 'bic'])
        """
        from icselect.analyses.terms.importance import importance

        return importance(self.candidates, self.findings).frame().drop(columns="models", errors="ignore")

    @property
    def steps(self) -> pd.DataFrame:
        """The walks of a stepwise search: each term added or dropped, with the criterion after the step."""
        from icselect.analyses.terms.result import steps

        return steps(self.findings)

    def across_models(self, coefficient: str) -> pd.DataFrame:
        """One coefficient in every model that holds it, best first, to show whether a finding survives.

        Parameters
        ----------
        coefficient
            A name in a fit's `coef`, such as `"age"` or `"C(region)[T.north]"`.

        Returns
        -------
        DataFrame
            By model: `family`, `estimate`, `se`, the 95% interval from `low` to `high`, and the ranking
            criterion's `delta` and `weight`.

        Examples
        --------
        >>> import icselect as ics
        >>> formula = "operations ~ lower + vendors + budget + population"
        >>> result = ics.counts(formula, ics.example("santiago"), families=["negbin"], search="all")
        >>> lower = result.across_models("lower")
        >>> len(lower), bool((lower["estimate"] < 0).all())
        (8, True)
        """
        from icselect.analyses.terms.result import across_models

        return across_models(self.candidates, coefficient)

    def quantities(
        self,
        var: Any = None,
        tvar: Any = None,
        limited: Any = None,
        layers: Any = None,
        above: float | None = None,
        data: Any = None,
        *,
        return_periods: Any = None,
        below: float | None = None,
        interval: float | bool | None = None,
        nboot: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The mean, VaR, TVaR, limited means and layer costs: by model, as observed, and the ones to use.

        Parameters
        ----------
        var, tvar
            Levels, such as 0.99: one, or a list. Losses get both at 0.99 if no figure is asked for.
        limited
            Limits u, for E min(X, u).
        layers
            (width, attachment) pairs. A width may be infinite. Where deductibles or limits change a layer,
            `paid_layer_...` beside it is its cost on what the insurer pays, for each recorded claim.
        return_periods
            For maxima, such as each year's: the level that is exceeded once in so many, on average.
        above, below
            Figures are for a value that exceeds `above`, by default the smallest deductible, and is at most
            `below`. Losses are trended and ground-up: `above` is not subtracted from them.
        data
            The covariates to price for. Several rows are pooled. By default, the fitted rows.
        interval
            True, or a level such as 0.9, adds the columns `<figure>_low` and `<figure>_high`.
        nboot, seed
            Resamples for the intervals; 0 for a normal approximation. By default the plausible models get
            the profile likelihood or else 1,000 resamples, unless that would take long. Giving `nboot` asks
            for intervals.

        Returns
        -------
        DataFrame
            By model, best first; then `averaged`, their mixture; `observed`, from the rows alone; and
            `recommended`, which is the average unless the experience contradicts it. A figure that does not
            exist is infinite, and one that cannot be given is NaN. `.attrs["notes"]` holds the sentences
            that are printed with it, and `.attrs["contradicted"]` each model's contradicted figures.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.severity([600, 900, 1500], deductible=500, families=["exponential"])
        >>> result.quantities(var=0.99, layers=[(500, 1000)]).round(1)
        per loss above 500    mean  var_0.99  layer_500_xs_1000  paid_layer_500_xs_1000
        model
        exponential         1000.0    2802.6              116.3                    42.8
        averaged            1000.0    2802.6              116.3                    42.8
        observed            1000.0       NaN              166.7                     0.0
        recommended         1000.0    2802.6              116.3                    42.8
        """
        from icselect.analyses.pricing.result import frame_of, quantities

        self.inputs = [*self.inputs, *files_behind(data)]
        arguments = var, tvar, limited, layers, above, data, below, interval, nboot, seed, return_periods
        return frame_of(quantities(self.candidates, self.findings, *arguments), self.findings)

    def predict(
        self,
        data: Any = None,
        *,
        se: bool = False,
        population: bool = False,
        median: bool = False,
        cap: float | None = None,
        **reading: Any,
    ) -> Floats | pd.DataFrame:
        """The model-averaged mean for each row of `data`, by default the fitted rows.

        Where the leader's means clearly miss the fitted rows' total, means that agree with it are given.
        With `se`, a DataFrame of `mean`, `se`, `low` and `high` (95%), which allow for the choice of model.
        A file takes the options of `read`, such as `sheet` and `decimal`. With `population`, random
        effects are averaged over all groups, as they always are for a new one. In place of the mean, `median`
        gives the median of the models' mixture, and `cap` the mean of the value capped there.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts([0, 1, 1, 2, 6], families=["poisson", "geometric"])
        >>> result.predict().round(6).tolist()
        [2.0, 2.0, 2.0, 2.0, 2.0]
        """
        from icselect.analyses.averaging.predictions import predict
        from icselect.ranking.fits.predictions import Population

        self.inputs = [*self.inputs, *files_behind(data)]
        data = read(data, **reading) if reading else data
        return predict(
            self.candidates, self.findings, Population(data) if population else data, se, median, cap
        )

    def effects(
        self,
        term: str | Sequence[str] | None = None,
        at: Any = None,
        *,
        model: str | Fit | None = None,
        median: bool = False,
        cap: float | None = None,
    ) -> pd.DataFrame:
        """The mean prediction with every fitted row set to each value of a covariate, or of two.

        Parameters
        ----------
        term
            A covariate, or a term such as `"bs(age, df=4)"`. Two are `["age", "sex"]` or `"age:sex"`.
            By default each covariate in turn, and the rows are then by `term` and `value`.
        at
            Its values, or a dict of each covariate's. By default every level of a factor, and round values
            along a number's range. A dict may also hold other covariates, each at one value.
        model
            By default the models are averaged as in `predict`, and the intervals allow for the choice.
        median, cap
            Average each row's median, or its mean capped at this value: a lifetime's restricted mean.

        Returns
        -------
        DataFrame
            By value: `estimate`, `se`, and a 95% interval from `low` to `high`. With exposure or trials,
            `rate` is the estimate for each one. A capped mean has a column `cap`.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower + vendors", ics.example("santiago"), families=["negbin"])
        >>> effects = result.effects("lower", at=[20, 40, 60])
        >>> effects["estimate"].is_monotonic_decreasing, list(effects.index)
        (True, [20, 40, 60])
        """
        from icselect.analyses.effects.result import effects_frame
        from icselect.ranking.fits.predictands import Predictand

        return effects_frame(self.candidates, self.findings, term, at, model, Predictand.asked(median, cap))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Each coefficient under each model, side by side, and its average where that has a meaning.

        After the models' columns come the full average, `averaged`, with its `se`, `low` and `high` (95%),
        which allow for the choice of model. Then the `weight` of the models that hold the coefficient, the
        `conditional` average over those, and the `share` of all the weight that could be averaged together.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> list(result.coefficients)[:8]
        ['negbin', 'poisson', 'averaged', 'se', 'low', 'high', 'weight', 'conditional']
        """
        from icselect.analyses.averaging.coefficients import coefficients_section

        saved = self.findings.get("coefficients")
        return (saved or self.findings.add(coefficients_section(self.candidates))).frame()

    def side_by_side(
        self, models: str | Iterable[str] | None = None, *, show: str = "se", stars: bool = True
    ) -> pd.DataFrame:
        """Several models as journals print them: coefficients, with n, k, ℓ and the criterion below.

        The cells are text. `save(path, table="side_by_side")` writes the last such table.

        Parameters
        ----------
        models
            The columns, in order. By default the four best that are distinct.
        show
            Under each estimate, its `"se"` or its 95% `"interval"`. `"ratio"` gives odds, rate or scale
            ratios, with their intervals.
        stars
            Mark p-values under 0.05, 0.01 and 0.001.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> result.side_by_side().loc["log L", "negbin"]
        '-61.15'
        """
        from icselect.analyses.side_by_side.result import side_by_side_section

        return self.findings.add(side_by_side_section(self.candidates, models, show, stars)).frame()

    def tail(self, thresholds: Any = None, layer: Any = None, *, seed: Any = 0) -> pd.DataFrame:
        """Fit a generalized Pareto tail above each of a range of thresholds, and suggest one.

        Parameters
        ----------
        thresholds
            By default, a dozen from the median, or the thousandth largest loss, upwards.
        layer
            The (width, attachment) to price under each tail. By default the price is the 99.5% VaR.
        seed
            For the intervals.

        Returns
        -------
        DataFrame
            By threshold: the `losses` above it, the shape `xi`, the scale `sigma`, `hill`, and the price,
            with 95% intervals. `.attrs["threshold"]` is the lowest whose tail suits all higher losses.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.severity("loss", ics.example("claims"), deductible="deductible", limit="limit")
        >>> result.tail([5000, 10_000]).index.tolist()
        [5000.0, 10000.0]
        """
        from icselect.analyses.tails.result import tail_section

        section = self.findings.add(tail_section(self.candidates, thresholds, layer, seed))
        frame = section.frame()
        frame.attrs |= vars(section.details)
        return frame

    def increased_limits(
        self, limits: Any = None, base: float | None = None, *, data: Any = None
    ) -> pd.DataFrame:
        """Increased-limit factors: the mean limited to each of `limits`, over that limited to `base`.

        `base` is by default the first limit, and `data` is as for `quantities`. The DataFrame has a row for
        each limit, and the columns `recommended`, `observed`, `averaged` and one for each plausible model.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.severity([500, 1000, 1500], families=["exponential"])
        >>> result.increased_limits([1000, 2000])["observed"].round(2).tolist()
        [1.0, 1.2]
        """
        from icselect.analyses.limit_curves.result import increased_limits_section

        self.inputs = [*self.inputs, *files_behind(data)]
        return self.findings.add(increased_limits_section(self.candidates, limits, base, data)).frame()

    def exposure_curve(
        self, maximum: float | None = None, shares: Any = None, *, data: Any = None
    ) -> pd.DataFrame:
        """The part of the expected loss that lies below each of `shares` of a risk's `maximum` loss.

        That is by default the largest loss. The rest is as for `increased_limits`.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.severity([500, 1000, 1500], families=["exponential"])
        >>> result.exposure_curve(2000, [0.25])["observed"].round(2).tolist()
        [0.5, 1.0]
        """
        from icselect.analyses.limit_curves.result import exposure_section

        self.inputs = [*self.inputs, *files_behind(data)]
        return self.findings.add(exposure_section(self.candidates, maximum, shares, data)).frame()

    def relativities(
        self, model: str | Fit | None = None, *, base: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """A rating table for counts or losses: a base mean, and the factor for each level.

        Parameters
        ----------
        model
            By default the best, if it balances to the experience. Otherwise its terms are fitted by a score
            that is consistent for the mean. A model that is named is shown as it is.
        base
            A level for some of the terms, as in `{"area": "town"}`. By default, the one that the formula
            names, or else the one with the most exposure. For a plain number, the value that it counts from.

        Returns
        -------
        DataFrame
            By term and level, after the row `(base)`: the `exposure` and `claims` behind it; its
            `relativity`, with a 95% interval from `low` to `high`; and its `actual` and `expected` totals,
            with their `ratio`. A factor's base level has the relativity 1.

        Examples
        --------
        >>> import icselect as ics
        >>> book = {"claims": [10, 30], "years": [100, 200], "area": ["rural", "urban"]}
        >>> result = ics.counts("claims ~ area", book, exposure="years", families=["poisson"])
        >>> result.relativities()["relativity"].round(3).tolist()
        [0.15, 0.667, 1.0]
        """
        from icselect.analyses.relativities.result import relativities_section

        return self.findings.add(relativities_section(self.candidates, model, base)).frame()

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
            `"density"`, `"cdf"`, `"survival"`, `"mean_excess"`, `"calibration"`, `"qq"`, `"residuals"`,
            `"return_levels"`.
            What the model says: `"effects"`, `"forest"`.
            An analysis: `"stability"`, `"inclusion"`,
            `"cross_validation"`, `"quantities"`, `"recovery"`, `"importance"`, `"tail"`, `"hill"`,
            `"increased_limits"`, `"exposure_curve"`, `"relativities"`, `"lift"`, `"coefficient"`. One that
            has not been run is run with its defaults, except `recovery` and `lift`.
        name
            For `"coefficient"`, the coefficient: by default the first of the most important term. For
            `"residuals"`, a column to set them against. For `"effects"`, a covariate, or two as `"a:b"`.
            For `"survival"`, a column of groups, each of which gets its curves.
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
        from icselect.analyses.plotting import Plotter
        from icselect.output.plots.canvas import figure

        return figure(Plotter(self.candidates, self.findings, models, seed).plot(kind, name))

    @property
    def methods(self) -> str:
        """A paragraph for a paper's methods section: what was fitted, how it was chosen, and what was run."""
        from icselect.results.methods import methods_of

        return methods_of(self.candidates, self.findings, self.provenance)

    @cached_property
    def provenance(self) -> Mapping[str, Any]:
        """The call, the versions and an account of the rows."""
        return provenance_of(self._origin) if isinstance(self._origin, Call) else self._origin

    def sections(self, full: bool = False) -> list[Section]:
        if full:
            self.findings.complete()
        judged = self.verdict
        verdict = Section("verdict", "Verdict", [judged.text])
        cut = [Section("details", "Details behind the verdict", judged.details)] if judged.details else []
        table = tables.ranking_table(self.candidates)
        title, notes = headline(self.provenance, self.n), tables.model_notes(table)
        if not full:
            ranking = Section("ranking", title, [*self.provenance["data"]["notes"], *notes], table)
            return [ranking, *self.findings.values(), *cut, verdict]
        described = (
            Section("methods", "Methods", [self.methods]),
            data_section(self.provenance, self.n),
            tables.parameters_section(self.candidates.leaders()),
        )
        ranking = Section("ranking", title, notes, table)
        return [ranking, verdict, *cut, *self.findings.values(), *filter(None, described)]

    def record(self) -> dict[str, Any]:
        """The JSON record, as a dict."""
        from icselect.results.record import record_of

        self.findings.complete()
        return record_of(self.candidates, self.findings, self.provenance)

    def _readable(self, sections: list[Section]) -> list[Section]:
        labels = self.candidates.labels
        first, *rest = (own if own.key in _NAMED_IN_FULL else labels.in_section(own) for own in sections)
        key = [line for line in labels.key_to([first, *rest]) if line not in first.notes]
        return [replace(first, sentences=[*key, *first.sentences]), *rest]

    def _sheets(self) -> list[Section]:
        """With the key, since the verdict uses the labels."""
        sheets = super()._sheets()
        key = self.candidates.labels.key(text for own in sheets for text in own.sentences)
        return [*sheets, Section("key", "Key", key)]

    def _table_called(self, key: str) -> Table:
        # These need no choices from the user, so they need not have been asked for.
        if key == "side_by_side" and key not in self.findings:
            self.side_by_side()
        elif key == "coefficients":
            _ = self.coefficients
        return super()._table_called(key)

    def _success(self) -> str | None:
        return self.provenance["data"].get("success")

    def _main_table(self) -> Table:
        # With n, the file is one that `icselect compare` reads.
        return Table({**tables.ranking_table(self.candidates).columns, "n": [self.n] * len(self)})

    def _page(self, cover: Cover) -> str:
        from icselect.results.report.comparison import page_of

        self.findings.complete()
        return page_of(self.candidates, self.findings, self.provenance, cover)
