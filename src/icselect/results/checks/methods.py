"""Whether the models fit: the simulation check and the goodness-of-fit tests of a Comparison."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from icselect.errors import InputError
from icselect.progress import track
from icselect.results.checks.scope import Scope
from icselect.results.core import ComparisonCore
from icselect.results.fit import Fit, needs_rows
from icselect.results.sampling import named_models, repetitions, whole_seed

if TYPE_CHECKING:
    from icselect.data.observations import Observations
    from icselect.diagnostics.recording import Recording
    from icselect.diagnostics.statistics import UserStatistic
    from icselect.results.checks.check import Check
    from icselect.results.checks.goodness import Goodness

_MOST_BY_DEFAULT = 30  # models; more than the largest catalogue of families
_MOST_OF_MANY_ROWS, _MANY_ROWS = 8, 20_000  # of a longer ranking, where each model takes about a second


class Checking(ComparisonCore):
    _check: Check | None = None

    def check(
        self,
        nsim: int | None = None,
        seed: Any = 0,
        *,
        statistics: Mapping[str, UserStatistic] | Sequence[UserStatistic] | UserStatistic | None = None,
        models: str | Iterable[str] | None = None,
    ) -> Check:
        """Simulate from each fitted model, and see whether the real data could pass for a simulation.

        Simulated rows keep their covariates, exposure, weights, truncation, censoring and bands. The verdict
        gains a sentence on what was found.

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
        from icselect.diagnostics.predictive import (
            ModelCheck,
            check_model,
            default_simulations,
            fewest_simulations,
        )
        from icselect.diagnostics.statistics import statistics_for
        from icselect.results.checks.check import Check

        fits, own, seed = self._chosen(models, "a check"), _named(statistics), whole_seed(seed)
        recordings = _recordings(fits)
        first = next(iter(recordings.values()))
        asked = None if nsim is None else repetitions("nsim", nsim)
        fewest = fewest_simulations(max(len(statistics_for(each, own)) for each in recordings.values()))
        nsim = max(fewest, asked or default_simulations(first))
        found = {}
        with track("Simulating", total=nsim * len(recordings)) as advance:
            for fit in fits:
                if fit.name in recordings:
                    found[fit.name] = check_model(
                        fit.estimate, recordings[fit.name], own, nsim, seed, advance
                    )
                else:
                    found[fit.name] = ModelCheck(unavailable=_excuse(fit))
        self._check = Check(found, nsim, seed, asked, self._scope(first, fits))
        self.add(self._check.summary())
        return self._check

    @property
    def checked(self) -> Check:
        """The latest check. If none has run, one runs now with the defaults."""
        return self._check or self.check()

    def goodness_of_fit(
        self, nboot: int | None = None, seed: Any = 0, *, models: str | Iterable[str] | None = None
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

        Examples
        --------
        >>> import icselect as ics
        >>> losses = [120, 340, 560, 910, 1500, 2800, 5200, 9800, 24000, 88000]
        >>> result = ics.severity(losses, families=["exponential", "lognormal"])
        >>> tests = result.goodness_of_fit(seed=1).table
        >>> (tests.xs("ad", level="test")["p_value"] < 0.01).to_dict()
        {'lognormal': False, 'exponential': True}
        """
        from icselect.diagnostics.goodness import FEWEST, ModelGoodness, default_resamples, goodness_of_fit
        from icselect.results.checks.goodness import Goodness

        fits, seed = self._chosen(models, "goodness of fit"), whole_seed(seed)
        recordings = _recordings(fits)
        first = next(iter(recordings.values()))
        nboot = default_resamples(first) if nboot is None else repetitions("nboot", nboot, least=FEWEST)
        found = {}
        with track("Fitting simulations", total=nboot * len(recordings)) as advance:
            for fit in fits:
                if fit.name in recordings:
                    found[fit.name] = goodness_of_fit(
                        fit.estimate, recordings[fit.name], nboot, seed, advance
                    )
                else:
                    found[fit.name] = ModelGoodness(unavailable=_excuse(fit))
        goodness = Goodness(found, nboot, seed, self._scope(first, fits))
        self.add(goodness.sections()[0])
        return goodness

    def _chosen(self, models: str | Iterable[str] | None, use: str) -> list[Fit]:
        """Best first."""
        if models is None:
            slow = len(self) > _MOST_BY_DEFAULT and self.best.has_rows and self.best.dataset.rows > _MANY_ROWS
            fits = [self.best, *self.leaders()[1 : _MOST_OF_MANY_ROWS if slow else _MOST_BY_DEFAULT]]
        else:
            names = set(named_models(self, models))
            fits = [self[name] for name in self if name in names]
        fitted = [fit for fit in fits if fit.status != "failed"]
        if not fitted:
            raise InputError("`models` names no model that could be fitted.")
        if not any(fit.has_rows for fit in fitted):
            raise needs_rows(use, fitted[0].name)
        return fits

    def _scope(self, recording: Recording, fits: Sequence[Fit]) -> Scope:
        fitted = sum(status != "failed" for status in self.candidates.status)
        count = self.n if recording.rows.n < self.n else recording.count
        clustered = recording.rows.cluster is not None
        failed = tuple(fit.name for fit in fits if fit.status == "failed")
        return Scope(self.best.name, fitted, failed, count, recording.notes, clustered)


def _excuse(fit: Fit) -> str | None:
    if fit.status == "failed":
        return "its fit failed"
    return None if fit.has_rows else "it came without its rows"


def _recordings(fits: Sequence[Fit]) -> dict[str, Recording]:
    """Of the fits that can be simulated. Those on the same rows share one, which groups them once."""
    owners: dict[Observations, Fit] = {}
    # One pass, since a large search may let go of a fit's rows and make them anew when next asked.
    return {
        fit.name: owners.setdefault(fit.estimate.observations, fit).recording
        for fit in fits
        if _excuse(fit) is None
    }


def _named(statistics: object) -> dict[str, UserStatistic]:
    if statistics is None:
        return {}
    if isinstance(statistics, Mapping):
        named = dict(statistics)
    else:
        functions = list(statistics) if isinstance(statistics, list | tuple) else [statistics]
        names = [getattr(function, "__name__", "<") for function in functions]
        named = {
            f"statistic_{place + 1}" if name.startswith("<") or names.count(name) > 1 else name: function
            for place, (name, function) in enumerate(zip(names, functions, strict=True))
        }
    if not all(isinstance(name, str) and callable(function) for name, function in named.items()):
        raise InputError(
            '`statistics` takes functions by name, as in {"range": lambda y: y.max() - y.min()}.'
        )
    return named
