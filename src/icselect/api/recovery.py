"""Take one fit as the truth, and see what AIC and BIC make of samples from it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from icselect import limits
from icselect.arguments import whole
from icselect.errors import InputError
from icselect.results.comparison import Comparison
from icselect.results.fit import Fit
from icselect.results.sampling import entrants, repetitions, sampler_of, whole_seed
from icselect.results.uncertainty.recovery import Recovery
from icselect.selection.resampling.panel import Panel
from icselect.selection.resampling.recovery import recover
from icselect.selection.resampling.simulation import require_one_scale

_LARGEST_BASE = 5000  # the default sizes follow n only this far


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
    true = result.best if truth is None else result[truth.name if isinstance(truth, Fit) else truth]
    if isinstance(truth, Fit) and true.status != "failed" and truth.loglik != true.loglik:
        raise InputError(f"{truth.name} is not one of this comparison's fits. Join them with ics.compare.")
    if true.status == "failed":
        raise InputError(f"The fit of {true.name} failed, so nothing can be simulated from it.")
    nsim, seed, sizes = repetitions("nsim", nsim), whole_seed(seed), _sizes(sizes, result.n)
    limits.SIMULATED_VALUES.check(sum(sizes) * nsim, "Lower `sizes` or `nsim`.")
    limits.SAMPLE_SIZE.check(sizes[-1])

    fits, remarks = entrants(result, "recovery", models, also=true)
    panel, sampler = Panel.of([fit for fit in fits if fit.status != "failed"], sampled=True), sampler_of(true)
    if true.dataset.sampled:
        remarks.append(
            f"Covariates and thresholds are drawn from a random sample of {true.dataset.rows:,} rows."
        )
    require_one_scale(panel)
    found = {size: recover(panel, panel.names.index(true.name), size, nsim, seed, sampler) for size in sizes}
    taking_part = {fit.name for fit in fits}
    names = [name for name in result if name in taking_part]
    study = Recovery(true, names, panel, found, seed, [*true.recording.notes, *remarks])
    study.inputs = result.inputs
    for section in study.sections():
        result.add(section)
    return study


def _sizes(sizes: int | Iterable[int] | None, n: int) -> list[int]:
    if sizes is None:
        base = min(n, _LARGEST_BASE)
        sizes = [max(size, 2) for size in (base // 2, base, 2 * base, 4 * base)]
    given = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    if not given:
        raise InputError("`sizes` is empty: give at least one number of observations.")
    return sorted({whole("each of sizes", size, least=2) for size in given})
