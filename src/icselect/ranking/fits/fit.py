"""One candidate: its score, its parameters and, where it still has its rows, its predictions."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from icselect import limits
from icselect.arguments import generator, require_integer
from icselect.arrays import Floats
from icselect.data.partitions.rows import needs_memory
from icselect.data.table import read
from icselect.errors import InputError
from icselect.families import builtin
from icselect.families.family import Family, Setting
from icselect.fitting import Errors, MixedEstimate, setting_of
from icselect.output import wording
from icselect.ranking.criteria import AIC, AICC, BIC, HQIC, TIC, Criterion
from icselect.ranking.fits.coefficients import coefficient_table, coefficients_of
from icselect.ranking.fits.equivalence import same_distribution
from icselect.ranking.fits.meanings import meaning
from icselect.ranking.fits.predictands import MEAN, Predictand
from icselect.ranking.fits.random_effects import RandomPart, group_effects

if TYPE_CHECKING:
    import pandas as pd

    from icselect.data.dataset import Dataset
    from icselect.data.fingerprint import Fingerprint
    from icselect.data.model import Model
    from icselect.data.observations import Observations
    from icselect.data.rows.rows import Tally
    from icselect.fitting import Coefficient, Estimate
    from icselect.ranking.fits.summary import Summary
    from icselect.simulation.scheme import ObservationScheme


class ResponseModel(NamedTuple):
    """What a model is apart from its terms."""

    family: str | None
    transform: str | None  # of the response
    random: tuple[str, ...]  # the random effects


_HURDLE_CAUTION = (
    "A hurdle here gives every row the same chance of a zero, whatever its covariates and exposure, and may "
    'lose for that reason alone: try zero="same".'
)


class Fit:
    """One fitted candidate, taken from a `Comparison` by name or as `.best`.

    Attributes
    ----------
    name, family, terms
        Its name in the ranking, its family's name, and the terms of its formula.
    loglik, k, n
        The maximised log-likelihood, the estimated parameters and the observations.
    aic, aicc, bic, hqic, tic
        Its criteria; NaN where one is undefined.
    status
        `"ok"`, `"boundary"` or `"failed"`.
    limit, reason
        At a boundary, the limiting family or the separated term; and the boundary or failure in words.

    Examples
    --------
    >>> import icselect as ics
    >>> fit = ics.counts("operations ~ lower", ics.example("santiago"), families=["negbin"]).best
    >>> fit.k, round(fit.loglik, 3), list(fit.coef)
    (3, -61.152, ['Intercept', 'lower'])
    >>> fit.simulate(5, seed=1).shape
    (34, 5)
    """

    _predictand = MEAN

    def __init__(
        self,
        name: str,
        *,
        loglik: float,
        k: int,
        n: int,
        family: str | None = None,
        terms: Sequence[str] = (),
        status: str = "ok",
        limit: str | None = None,
        reason: str | None = None,
        fingerprint: Fingerprint | None = None,
        notes: Sequence[str] = (),
        cautions: Sequence[str] = (),
        rows: Sequence[Coefficient] = (),
        identity: str | None = None,
        scores: Mapping[Criterion, float] | None = None,
        data_notes: Sequence[str] = (),
        tally: Tally | None = None,
        error_df: float = math.inf,
        random_part: RandomPart | None = None,
        approximation_error: float = 0.0,
        robust: bool = False,
        built_in: bool = True,
    ) -> None:
        self.name, self.family, self.terms = name, family, tuple(terms)
        self.loglik, self.k, self.n = float(loglik), int(k), int(n)
        self.status, self.limit, self.reason = status, limit, reason
        self.notes = tuple(notes)  # shown beside this model
        self.cautions = tuple(cautions)  # sentences for the verdict
        self.identity = identity  # shared by saved fits that were found to be one distribution
        self._fingerprint, self._rows, self._data_notes = fingerprint, rows, data_notes
        self._tally = tally
        self._random_part, self._approximation_error = random_part, approximation_error
        self.built_in = built_in  # whether `family` names one of ours, and not a user's own
        self._error_df, self._robust = error_df, robust
        self._scores = dict(scores or {})  # under the criteria that take the rows
        self._source: tuple[Estimate, Dataset, Model] | None = None

    @staticmethod
    def of(
        name: str, estimate: Estimate, dataset: Dataset, model: Model, terms: Sequence[str] | None = None
    ) -> Fit:
        """Our own estimate of `model`, or of those of its `terms` that a search kept."""
        family, observations = estimate.family, model.observations
        notes, cautions = [], []
        if "dispersion" in observations.designs and not estimate.dispersed and estimate.status != "failed":
            notes.append("has no spread of its own, so it was fitted without the dispersion terms")
        if (
            family.zero_part == "hurdle"
            and dataset.hurdle_needs_zero
            and setting_of(observations).varying_location
        ):
            cautions.append(_HURDLE_CAUTION)
        if isinstance(estimate, MixedEstimate) and estimate.method == "laplace":
            notes.append("ranked by Laplace's approximation")
        fit = Fit(
            name,
            loglik=estimate.loglik,
            k=estimate.k,
            n=estimate.n,
            family=family.name,
            terms=model.terms if terms is None else terms,
            status=estimate.status,
            limit=estimate.limit,
            reason=estimate.reason,
            notes=notes,
            cautions=cautions,
            built_in=family.built_in,
        )
        fit._source = estimate, dataset, model
        return fit

    @property
    def boundary(self) -> str | None:
        """The edge that the fit is at, in words, if it is at one."""
        return (
            (self.reason or f"its limit is {self.limit}").rstrip(".") if self.status == "boundary" else None
        )

    @property
    def standing(self) -> str:
        """What there is to say of its status."""
        if self.status == "failed":
            return f"failed ({(self.reason or 'no reason was recorded').rstrip('.')})"
        return f"at a boundary ({self.boundary})" if self.boundary else ""

    @property
    def declaration(self) -> Family | None:
        """Its family. A fit without rows has only the name, which finds a built-in one."""
        if self.has_rows or self.family is None or not self.built_in:
            return self.estimate.family if self.has_rows else None
        # Fixed values follow the name in brackets. A binomial with given trials has no such parameter.
        name = self.family.partition("(")[0]
        return builtin.find(name, Setting(sized=name.endswith("binomial") and "trials" not in self.params))

    @property
    def response_model(self) -> ResponseModel:
        transform, random = self.model.transform, self.model.encoder.roles["location"].side.random
        return ResponseModel(
            self.family, None if transform is None else transform.text, tuple(term.text for term in random)
        )

    def with_errors(self, errors: Errors | None, c_hat: float = 1.0) -> Fit:
        """With standard errors of this kind, if it has the rows for them. None leaves them as they are."""
        if self._source is None or (errors is None and c_hat == 1):
            return self
        twin, estimate = copy.copy(self), self.estimate
        for cached in ("estimates", "random_part"):
            vars(twin).pop(cached, None)
        twin._source = (
            replace(estimate, errors=errors or estimate.errors, c_hat=c_hat),
            self.dataset,
            self.model,
        )
        return twin

    @property
    def predictand(self) -> Predictand:
        """What its predictions and effects are of."""
        return self._predictand

    def predicting(self, predictand: Predictand) -> Fit:
        twin = copy.copy(self)
        twin._predictand = predictand
        return twin

    def renamed(self, name: str) -> Fit:
        twin = copy.copy(self)
        twin.name = name
        return twin

    @property
    def aic(self) -> float:
        return self.score(AIC)

    @property
    def aicc(self) -> float:
        return self.score(AICC)

    @property
    def bic(self) -> float:
        return self.score(BIC)

    @property
    def hqic(self) -> float:
        return self.score(HQIC)

    @property
    def tic(self) -> float:
        return self.score(TIC)

    def score(self, criterion: Criterion) -> float:
        if criterion.of_estimate is None:
            return float(criterion.score(self.loglik, self.k, self.n))
        if criterion not in self._scores and self.status != "failed":
            self._scores[criterion] = criterion.of_estimate(self._made_from(criterion.label)[0])
        return self._scores.get(criterion, math.nan)

    @cached_property
    def estimates(self) -> Sequence[Coefficient]:
        """Every parameter and coefficient, with its standard error and 95% interval."""
        if self._source is None or self.status == "failed":
            return self._rows
        coefficients = [replace(row, meaning=meaning(self, row)) for row in self.estimate.coefficients()]
        return [*self.estimate.parameters(), *coefficients]

    @property
    def params(self) -> dict[str, float]:
        """The family's parameters, less any that covariates make vary. At a boundary, the limit's."""
        return self._values("parameter")

    @property
    def coef(self) -> dict[str, float]:
        """The formula's coefficients, on the scale of the link."""
        return self._values("location")

    @property
    def zero_coef(self) -> dict[str, float]:
        """Coefficients on the logit of an extra zero or, under a hurdle, of a positive count."""
        return self._values("zero")

    @property
    def dispersion_coef(self) -> dict[str, float]:
        """The coefficients on the log of the family's spread."""
        return self._values("dispersion")

    @property
    def se(self) -> dict[str, float]:
        """Standard errors of `params` and `coef`; the other parts' are `"zero:x"` and `"dispersion:x"`."""
        taken = self.coef

        def key(row: Coefficient) -> str:
            plain = row.role == "location" or (row.role == "parameter" and row.name not in taken)
            return row.name if plain else f"{row.role}:{row.name}"

        return {key(row): float(row.se) for row in self.estimates}

    @property
    def coefficients(self) -> pd.DataFrame:
        """By coefficient: `estimate`, `se`, a 95% interval from `low` to `high`, and `p_value` against 0.

        Those of the other parts are named as in `se`. The family's own parameters are in `params`.

        Examples
        --------
        >>> import icselect as ics
        >>> fit = ics.counts("operations ~ lower", ics.example("santiago"), families=["negbin"]).best
        >>> list(fit.coefficients), bool(fit.coefficients.loc["lower", "p_value"] < 0.05)
        (['estimate', 'se', 'low', 'high', 'p_value'], True)
        """
        self._require_success("coefficients")
        if not (self.estimates or self.has_rows):
            raise needs_rows("coefficients", self.name)
        rows = coefficients_of(self)
        return coefficient_table(list(rows), list(rows.values())).frame()

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the `coefficients`, for the error of a contrast or a ratio. NaN for one that has no `se`.

        Examples
        --------
        >>> import icselect as ics
        >>> ics.counts("y ~ x", {"y": [4, 1], "x": [0, 1]}, families=["poisson"]).best.covariance.round(3)
                   Intercept     x
        Intercept       0.25 -0.25
        x              -0.25  1.25
        """
        import pandas as pd

        estimate, rows = self.require_estimate("covariance").estimate, coefficients_of(self)
        known, each = estimate.combinations(), np.full((len(rows), len(estimate.vector)), np.nan)
        for place, row in enumerate(rows.values()):
            if math.isfinite(row.se):
                each[place] = known.get((row.role, row.name), np.nan)
        return pd.DataFrame(each @ estimate.covariance @ each.T, list(rows), list(rows))

    @property
    def robust(self) -> bool:
        """Whether its standard errors are the sandwich's."""
        return self.estimate.robust if self.has_rows else self._robust

    @property
    def error_df(self) -> float:
        """The degrees of freedom of its t intervals and tests. Infinity stands for the normal."""
        return self.estimate.error_df if self.has_rows and self.status != "failed" else self._error_df

    @property
    def has_effects(self) -> bool:
        """Whether its formula has random effects."""
        return self._mixed is not None or self._random_part is not None

    @property
    def _mixed(self) -> MixedEstimate | None:
        """A search makes a fit's estimate only when that is asked for, so the call is asked first."""
        possible = self.has_rows and self.dataset.request.has_effects
        return estimate if possible and isinstance(estimate := self.estimate, MixedEstimate) else None

    @property
    def is_approximate(self) -> bool:
        """Whether `loglik` is Laplace's approximation."""
        if self.has_rows:
            return self._mixed is not None and self._mixed.method == "laplace"
        return self._random_part is not None and self._random_part.likelihood == "laplace"

    @cached_property
    def random_part(self) -> RandomPart | None:
        """None without random effects, or if it failed."""
        if not self.has_rows:
            return self._random_part
        if (estimate := self._mixed) is None or estimate.method is None:
            return None
        return RandomPart(estimate.method, estimate.variance_components())

    @property
    def random(self) -> dict[str, dict[str, Any]]:
        """By grouping factor: its number of `groups`, the `sd` of each effect, and their `correlation`.

        That is one number for two effects, and a dict by pair for more. `summary()` adds the intervals.

        Examples
        --------
        >>> import icselect as ics
        >>> yields = {"y": [1, 3, 6, 8, 11, 13], "farm": ["a", "a", "b", "b", "c", "c"]}
        >>> random = ics.continuous("y ~ (1 | farm)", yields, families=["normal"]).best.random
        >>> random["farm"]["groups"], round(random["farm"]["sd"]["Intercept"], 3)
        (3, 3.958)
        """
        return {} if self.random_part is None else self.random_part.by_factor()

    @property
    def approximation_error(self) -> float:
        """An estimate of the true log-likelihood less `loglik`. It is zero unless that is Laplace's."""
        return self._approximation_error if self._mixed is None else self._mixed.approximation_error

    def group_effects(self, factor: str | None = None) -> pd.DataFrame:
        """By group of this factor: each effect's conditional mode, and its standard error as `<effect>_se`.

        The factor need not be named where the model has only one.
        """
        return group_effects(self.with_effects("group_effects()"), factor).frame()

    def with_effects(self, use: str) -> MixedEstimate:
        """Its estimate, which must have random effects for that `use`."""
        estimate = self._made_from(use)[0]
        self._require_success(use)
        if not isinstance(estimate, MixedEstimate):
            raise InputError(
                f"{self.name} has no random effects, as {use} needs. Add a term such as (1 | g)."
            )
        return estimate

    def _values(self, role: str) -> dict[str, float]:
        return {row.name: float(row.value) for row in self.estimates if row.role == role}

    def summary(self) -> Summary:
        """Parameters and coefficients with standard errors, 95% intervals and ratios, as text."""
        from icselect.ranking.fits.summary import summarise

        return summarise(self)

    def distribution(self, data: Any = None, *, population: bool = False) -> Any:
        """The fitted distribution, with SciPy's method names: `pdf`, `pmf`, `cdf`, `ppf`, `rvs` and so on.

        With covariates it holds one distribution for each row of `data`, by default the fitted rows. Losses
        are trended and ground-up. A transformed response is brought back to its own scale. Categories are
        their places in the order, from 0. Random effects enter as in `predict`.
        """
        return self._distribution(self.rows_for(data, "distribution", population))

    @overload
    def predict(
        self, data: Any = None, *, se: Literal[False] = False, population: bool = False, **reading: Any
    ) -> Floats: ...
    @overload
    def predict(
        self, data: Any = None, *, se: bool, population: bool = False, **reading: Any
    ) -> Floats | pd.DataFrame: ...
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
        """The mean of the whole model for each row of `data`, by default the fitted rows.

        It takes in the new rows' exposure and the zero part. For losses it is the trended ground-up mean,
        and is infinite where that mean does not exist. A file takes the options of `read`.
        For categories it is a DataFrame of their probabilities.
        With random effects it is the mean given what the fitted rows show of the row's groups. For a new
        group, or with `population`, it is the mean over all groups.
        With `se`, a DataFrame of `mean`, `se`, `low` and `high` (95%), which take the model as given.
        In place of the mean, `median` gives the median, and `cap` the mean of the value capped there.
        """
        from icselect.ranking.fits.bounded_predictions import bounded
        from icselect.ranking.fits.predictions import (
            Population,
            as_predictions,
            predicted,
            predictions_section,
        )

        data = read(data, **reading) if reading else data
        data = Population(data) if population else data
        if median or cap is not None:
            return bounded([(self, 1.0)], data, median, cap, se)
        if se:
            return predictions_section(self, data).frame()
        return as_predictions(self, data, predicted(self, data))

    def effects(
        self,
        term: str | Sequence[str] | None = None,
        at: Any = None,
        *,
        median: bool = False,
        cap: float | None = None,
    ) -> pd.DataFrame:
        """The mean prediction with every fitted row set to each value of a covariate, or of two.

        The arguments and the DataFrame are those of `Comparison.effects`. The intervals take the model as
        given.

        Examples
        --------
        >>> import icselect as ics
        >>> book = {"claims": [1, 3, 6, 4, 5], "area": ["rural", "rural", "urban", "urban", "urban"]}
        >>> ics.counts("claims ~ area", book, families=["poisson"]).best.effects("area").round(2)
               estimate    se   low  high
        area
        rural       2.0  1.00  0.75  5.33
        urban       5.0  1.29  3.01  8.29
        """
        from icselect.ranking.fits.effects.grid import covariates_in_terms, grid_of, in_turn
        from icselect.ranking.fits.effects.result import own_effect, stacked

        self.require_estimate("effects")
        asked = Predictand.asked(median, cap)
        if term is None:
            each = in_turn([self], covariates_in_terms(self), at)
            return stacked([own_effect(self, grid_of([self], names, own), asked) for names, own in each])
        return own_effect(self, grid_of([self], term, at), asked).frame()

    def simulate(self, nsim: int = 1, seed: int | np.random.Generator | None = None) -> NDArray[Any]:
        """New responses for the fitted rows, as an n × nsim array. A row of weight 3 gives three rows.

        They are recorded as the real ones were: above the deductible, capped at the limit, at the lower end
        of their band, and as payments where the amounts were payments.
        """
        from icselect.simulation.samplers import RowSampler, require_simulable

        rows = self.rows_for(None, "simulate")
        nsim = require_integer("nsim", nsim, least=1)
        scheme = self.scheme.as_sampled()
        limits.SIMULATED_VALUES.check(scheme.count * nsim)
        require_simulable(scheme)
        values = scheme.snapped(RowSampler(self.estimate, scheme).sample(generator(seed), nsim).amounts)
        if rows.support.of_categories:
            return np.array(rows.support.categories)[values.astype(np.intp)].T
        return (values.astype(np.int64) if rows.support.discrete else values).T

    def residuals(self, seed: int | np.random.Generator | None = 0) -> Floats:
        """Randomised quantile residuals: standard normal if the model is right.

        They allow for truncation. Only those of counts, bands and censored rows depend on the seed. A row of
        weight 3 gives three.
        """
        from icselect.simulation.residuals import quantile_residuals

        self.rows_for(None, "residuals")
        limits.SIMULATED_VALUES.check(self.scheme.count)
        return quantile_residuals(self.estimate, self.scheme.as_sampled(), generator(seed))

    @cached_property
    def scheme(self) -> ObservationScheme:
        """How the rows were observed, which simulations reproduce."""
        from icselect.simulation.infer_scheme import infer_scheme

        return infer_scheme(self.estimate.observations, self.dataset, self.model.transform)

    def pointwise(self) -> Floats:
        """Each fitted row's log-likelihood, unweighted. With the weights they sum to `loglik`."""
        return self.estimate.pointwise(self.rows_for(None, "pointwise"))

    def _require_success(self, use: str) -> None:
        if self.status == "failed":
            raise InputError(
                f"The fit of {self.name} failed, so it has no {use}: {wording.sentence(self.reason or '')}"
            )

    def within_reach(self, new: Observations) -> Observations:
        """New rows, unless their exposure is one whose effect a two-part model could not learn."""
        only, exposure = self.model.only_exposure, 1.0 if new.size is None else new.size
        if only is not None and self.estimate.family.zero_part and np.any(exposure != only):
            raise InputError(
                f"Every fitted row had an exposure of {only:g}, so {self.name} cannot say what another "
                "would cost. Use the tweedie, whose mean is proportional to exposure."
            )
        return new

    def rows_for(self, data: Any, use: str, population: bool = False) -> Observations:
        """The fitted rows, or `data` under their encoding. A refusal names the `use`."""
        estimate, _, model = self._made_from(use)
        self._require_success(f"{use}()")
        if data is not None:
            return self.within_reach(model.encode(data, population))
        rows = estimate.observations.in_new_groups() if population else estimate.observations
        if estimate.partitioned_rows is not None:
            outline = estimate.partitioned_rows.outline
            alike = not outline.designs and outline.offset is None and outline.size is None
            if not (use == "distribution" and alike):
                remedy = "Give the rows as `data`." if use in ("predict", "distribution") else ""
                raise needs_memory(f"{use}() for every fitted row", remedy)
        return rows

    def _distribution(self, rows: Observations) -> Any:
        from icselect.ranking.fits.transformed import of_response

        truncated = self.estimate.observations.zero_truncated
        return of_response(self.model.transform, truncated, self.estimate.distribution(rows))

    @property
    def has_rows(self) -> bool:
        """False for a fit that was loaded, reported, or made by another library."""
        return self._source is not None

    @property
    def estimate(self) -> Estimate:
        return self._made_from("this")[0]

    @property
    def dataset(self) -> Dataset:
        return self._made_from("this")[1]

    @property
    def model(self) -> Model:
        return self._made_from("this")[2]

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self._fingerprint if self._source is None else self.dataset.fingerprint

    @property
    def data_notes(self) -> Sequence[str]:
        """What was done to its rows, which stays in sight when it joins other fits."""
        return self._data_notes if self._source is None else self.dataset.notes

    @property
    def tally(self) -> Tally | None:
        """The rows read and dropped, where they are known."""
        return self._tally if self._source is None else self.dataset.tally

    def with_rows(self, use: str) -> Fit:
        """This fit, which must have its rows for that `use`."""
        if not self.has_rows:
            raise needs_rows(use, self.name)
        return self

    def require_estimate(self, use: str) -> Fit:
        """This fit, which must have its rows and must not have failed."""
        self.with_rows(use)._require_success(use)
        return self

    def _made_from(self, use: str) -> tuple[Estimate, Dataset, Model]:
        if self._source is None:
            raise needs_rows(use, self.name)
        return self._source

    def alike(self, other: Fit) -> bool:
        """Given equal log-likelihoods, whether the two are one distribution."""
        limit = self.limit or self.family
        plain = not (self.has_effects or other.has_effects)
        if (
            plain
            and limit is not None
            and (limit, {*self.terms}) == (other.limit or other.family, {*other.terms})
        ):
            return True
        if self.has_rows and other.has_rows:
            return same_distribution(self.estimate, other.estimate)
        return self.identity is not None and self.identity == other.identity

    def __repr__(self) -> str:
        return f"<Fit {self.name}: loglik {self.loglik:.4f}, k {self.k}, n {self.n}, {self.status}>"


def needs_rows(use: str, name: str) -> InputError:
    return InputError(
        f"The rows are needed for {use}, and {name} has none: saved results, reported numbers and other "
        "libraries' fits can only be ranked and exported. Fit the model from its data with icselect."
    )
