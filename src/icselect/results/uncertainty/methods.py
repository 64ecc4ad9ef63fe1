"""How sure the choice is: tests of one model against another, resampling and cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from icselect.errors import InputError
from icselect.results.core import ComparisonCore
from icselect.results.sampling import entrants, repetitions, whole_seed
from icselect.results.uncertainty.versus import Versus, choose_test, versus_section

if TYPE_CHECKING:
    import pandas as pd

    from icselect.output.section import Section
    from icselect.results.fit import Fit
    from icselect.results.uncertainty.cross_validation import Validation


class Uncertainty(ComparisonCore):
    _validation: Validation | None = None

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
        complex, simple = self._name_of(complex), self._name_of(simple)
        trade = super().versus(complex, simple)
        nsim, seed = repetitions("nsim", nsim), whole_seed(seed)
        test = choose_test(trade, [self[complex], self[simple]], nested, nsim, seed)
        versus = Versus(trade.gain, trade.extra, trade.n, complex, simple, test, self._show_tests)
        self._tested[complex, simple] = versus
        self._show_tests()
        return versus

    @cached_property
    def _tested(self) -> dict[tuple[str, str], Versus]:
        return {}

    def _show_tests(self) -> None:
        self.add(versus_section(self._tested.values()))

    def stability(self, nboot: int = 500, seed: Any = 0, models: Sequence[str] | None = None) -> pd.DataFrame:
        """The share of bootstrap resamples that each model wins under AIC and under BIC.

        Observations are drawn with replacement, or whole clusters where `cluster` was given. Resampling
        favours larger models somewhat, since it treats the sample's own noise as real.

        Parameters
        ----------
        nboot, seed
            How many resamples, and their seed.
        models
            The models that take part: by default all, or the 1,024 leaders of a large search.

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
        from icselect.results.uncertainty.stability import stability_section

        nboot, seed = repetitions("nboot", nboot), whole_seed(seed)
        return self._keep(stability_section(self, *entrants(self, "stability", models), nboot, seed))

    def cross_validate(
        self,
        folds: int | str | None = None,
        seed: Any = 0,
        groups: Any = None,
        models: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Each model's log-likelihood on observations that it was not fitted to.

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
        from icselect.results.uncertainty.cross_validation import validate
        from icselect.results.uncertainty.partitioned_validation import validate_in_partitions

        fits, said = entrants(self, "cross-validation", models)
        sampled = any(fit.has_rows and fit.dataset.sampled for fit in fits)
        self._validation = (validate_in_partitions if sampled else validate)(
            fits, folds, whole_seed(seed), groups
        )
        return self._keep(self._validation.section(self, said))

    def pointwise(self, held_out: bool = False, models: Sequence[str] | None = None) -> pd.DataFrame:
        """Each row's log-likelihood under each model, before its weight, as a DataFrame of rows by models.

        Parameters
        ----------
        held_out
            Give the scores of the last `cross_validate`. A row that stands for several observations has
            their mean, and a row that was left out has NaN.
        models
            As for `stability`.

        Examples
        --------
        >>> import icselect as ics
        >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
        >>> round(float(result.pointwise()["negbin"].sum()), 3)
        -61.152
        """
        from icselect.results.uncertainty.cross_validation import fitted_pointwise

        fits = entrants(self, "pointwise log-likelihoods", models)[0]
        if held_out and self._validation is None:
            raise InputError("There are no held-out scores yet: call cross_validate() first.")
        frame = self._validation.pointwise() if held_out and self._validation else fitted_pointwise(fits)
        wanted = set(frame.columns) if models is None else {fit.name for fit in fits}
        return frame.reindex(columns=[name for name in self if name in wanted])

    def _keep(self, section: Section) -> pd.DataFrame:
        assert section.table is not None
        self.add(section)
        return section.table.frame()
