"""Take one fit as the truth, and see what AIC and BIC make of samples from it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from icselect.analyses.recovery.result import Recovery, study_recovery
from icselect.errors import InputError
from icselect.ranking.fits.fit import Fit
from icselect.results.comparison import Comparison


def recovery(
    result: Comparison,
    truth: str | Fit | None = None,
    sizes: int | Iterable[int] | None = None,
    nsim: int = 200,
    seed: Any = 0,
    models: Sequence[str] | None = None,
) -> Recovery:
    """Simulate from one fit at several sample sizes, and rank the candidates on every sample.

    The samples have the covariates, exposures, deductibles and limits of the real rows. What is found also
    appears in all later output of `result`.

    Parameters
    ----------
    result
        The comparison whose models are the candidates.
    truth
        The model that makes the samples; by default the one that the verdict chooses.
    sizes
        The numbers of observations. By default half, once, twice and four times n, or 5,000 if n is larger.
    nsim, seed
        How many samples of each size, and their seed.
    models
        The models that take part: by default all, or the 1,024 leaders of a large search.

    Examples
    --------
    >>> import icselect as ics
    >>> result = ics.counts("operations ~ lower", ics.example("santiago"), families=["poisson", "negbin"])
    >>> study = ics.recovery(result, "poisson", sizes=[50, 500], nsim=100, seed=1)
    >>> bool(study.table.loc[(500, "poisson"), "bic"] > 0.9)
    True
    """
    if not isinstance(result, Comparison):
        raise InputError(
            f"recovery takes a comparison, not a {type(result).__name__}, as in "
            "ics.recovery(result, truth='gamma')."
        )
    study = study_recovery(result.candidates, result.findings, truth, sizes, nsim, seed, models)
    study.inputs = result.inputs
    return study
