"""What a recovery study found: the picks at each sample size, and how well they predict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from icselect import limits
from icselect.analyses.recovery import RecoveryDetails
from icselect.analyses.recovery.compute import CRITERIA, Recovered, recover
from icselect.arguments import finite, one_of, repetitions, require_integer, whole_seed
from icselect.arrays import Floats
from icselect.data.effects import no_effects_for
from icselect.errors import InputError
from icselect.output import wording
from icselect.output.document import Document
from icselect.output.section import Section, Table
from icselect.ranking.criteria import Criterion
from icselect.ranking.fits.fit import Fit
from icselect.resampling.candidate_set import CandidateSet
from icselect.resampling.entrants import entrants
from icselect.resampling.experiments import require_one_scale
from icselect.resampling.shares import failures, percent, share_columns, share_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from icselect.analyses.findings import Findings
    from icselect.ranking.candidates import Candidates

_LARGEST_BASE = 5000  # the default sizes follow n only this far
_NAMES = [criterion.name for criterion in CRITERIA]
_RELIABLE = 0.8
_MOST_SHOWN = 80


class Recovery(Document):
    """How often AIC and BIC pick each candidate when one of them is true, and what their picks lose.

    Attributes
    ----------
    truth, sizes, nsim, seed
        The model that made the samples, their sizes, how many there were of each size, and their seed.
    """

    def __init__(
        self,
        truth: Fit,
        names: Sequence[str],
        candidate_set: CandidateSet,
        found: Mapping[int, Recovered],
        seed: int,
        remarks: Sequence[str],
    ) -> None:
        self.truth, self.sizes, self.seed = truth.name, tuple(found), seed
        self.nsim = found[self.sizes[0]].losses.shape[1]
        shares = [
            share_columns(names, candidate_set, CRITERIA, own.choice_counts, self.nsim)
            for own in found.values()
        ]
        self._picks: dict[str, list[Any]] = {
            "n": [size for size in found for _ in names],
            **{name: [value for columns in shares for value in columns[name]] for name in shares[0]},
        }
        summaries = [_summarise(own.losses) for own in found.values()]
        self._losses: dict[str, list[Any]] = {
            "n": list(found),
            **{name: [summary[name] for summary in summaries] for name in summaries[0]},
        }
        failed = np.sum([columns["failed"] for columns in shares], axis=0).tolist()
        self._remarks = [*failures(names, failed, "sample"), *remarks]
        if truth.status == "boundary":
            self._remarks.append(
                f"{truth.name} is fitted at a boundary ({truth.limit}), so the samples come from that limit, "
                "and a smaller model may describe them just as well."
            )
        if candidate_set.cluster is not None:
            self._remarks.append("The simulated rows are independent, although the real ones are clustered.")

    @property
    def table(self) -> pd.DataFrame:
        """By (n, model): `aic` and `bic`, the share of samples that pick it, and how many fits `failed`."""
        return Table(self._picks, labels=2).frame()

    @property
    def loss(self) -> pd.DataFrame:
        """By n: the mean Kullback–Leibler loss per observation of each criterion's pick, and its median.

        `se` is the simulation's standard error for the difference between the two means.
        """
        return Table(self._losses).frame()

    def enough(self, criterion: str = "bic", share: float = _RELIABLE) -> int | None:
        """The smallest size from which on the criterion picks the truth in `share` of samples, if any."""
        reached = self._found(one_of("criterion", criterion, _NAMES)) >= finite("share", share)
        return next((size for place, size in enumerate(self.sizes) if reached[place:].all()), None)

    def plot(self) -> Figure:
        """How often each criterion picks each model, and what its picks lose, against the sample size."""
        from icselect.analyses.recovery.plot import picks_and_losses
        from icselect.output.plots import canvas

        return canvas.figure(picks_and_losses(self.truth, *self.sections()))

    def sections(self, full: bool = False) -> list[Section]:
        details = RecoveryDetails(self.truth, self.nsim, self.seed)
        picks = [
            f"The share of {wording.counted(self.nsim, 'sample')} of each size, simulated from {self.truth}, "
            "in which each model is picked.",
            *map(self._separation, CRITERIA),
            *self._remarks,
        ]
        losses = [
            "How far each criterion's pick falls short of the truth on new observations, in log score per "
            "observation (the Kullback-Leibler divergence). Smaller is better; se is the standard error of "
            "the difference between the two means.",
            *self._edge(),
        ]
        headings = {
            f"{criterion.name}{suffix}": f"{criterion.label} {figure}"
            for criterion in CRITERIA
            for suffix, figure in (("", "mean"), ("_median", "median"))
        }
        table = Table(self._losses, formats=dict.fromkeys([*headings, "se"], ".3g"), headings=headings)
        shares = share_table(self._picks, CRITERIA, labels=2, shown=_MOST_SHOWN)
        return [
            Section("recovery", f"Recovery of {self.truth}", picks, shares, details=details),
            Section("recovery_loss", "What the picks lose in prediction", losses, table, details=details),
        ]

    def _found(self, criterion: str) -> Floats:
        return np.array(self._picks[criterion])[np.array(self._picks["model"]) == self.truth]

    def _separation(self, criterion: Criterion) -> str:
        said, size = f"{criterion.label} finds {self.truth} in", self.enough(criterion.name)
        if size is not None:
            return f"{said} at least {_RELIABLE:.0%} of samples from n = {size:,} on."
        return f"{said} only {percent(self._found(criterion.name)[-1])} of samples at n = {self.sizes[-1]:,}."

    def _edge(self) -> list[str]:
        columns = zip(self.sizes, *(self._losses[name] for name in (*_NAMES, "se")), strict=True)
        ahead: dict[str, list[str]] = {"AIC": [], "BIC": []}
        for size, aic, bic, se in columns:
            if abs(aic - bic) > 2 * se:
                ahead["AIC" if aic < bic else "BIC"].append(f"{size:,}")
        said = [
            f"{label}'s picks predict better at n = {wording.listed(sizes, len(sizes))}."
            for label, sizes in ahead.items()
            if sizes
        ]
        if np.isinf([self._losses[name] for name in _NAMES]).any():
            said.append("A mean is infinite where some pick gave a new observation no probability.")
        return said or ["Neither criterion's picks predict clearly better at any of these sizes."]


def _summarise(losses: Floats) -> dict[str, float]:
    """Over the samples in which some model could be fitted."""
    losses = losses[:, ~np.isnan(losses).any(axis=0)]
    count, blank = losses.shape[1], np.full(len(CRITERIA), np.nan)
    means, medians = (losses.mean(axis=1), np.median(losses, axis=1)) if count else (blank, blank)
    known = count > 1 and np.isfinite(losses).all()
    return {
        **dict(zip(_NAMES, means.tolist(), strict=True)),
        "se": float(np.std(losses[0] - losses[1], ddof=1) / count**0.5) if known else np.nan,
        **{f"{name}_median": median for name, median in zip(_NAMES, medians.tolist(), strict=True)},
    }


def study_recovery(
    candidates: Candidates,
    findings: Findings,
    truth: str | Fit | None = None,
    sizes: int | Iterable[int] | None = None,
    nsim: int = 200,
    seed: Any = 0,
    models: Sequence[str] | None = None,
) -> Recovery:
    true = candidates.best if truth is None else candidates[truth.name if isinstance(truth, Fit) else truth]
    if isinstance(truth, Fit) and true.status != "failed" and truth.loglik != true.loglik:
        raise InputError(f"{truth.name} is not one of this comparison's fits. Join them with ics.compare.")
    if true.status == "failed":
        raise InputError(f"The fit of {true.name} failed, so nothing can be simulated from it.")
    nsim, seed, sizes = repetitions("nsim", nsim), whole_seed(seed), _sizes(sizes, candidates.n)
    limits.SIMULATED_VALUES.check(sum(sizes) * nsim, "Lower `sizes` or `nsim`.")
    limits.SAMPLE_SIZE.check(sizes[-1])

    fits, remarks = entrants(candidates, "recovery", models, also=true)
    candidate_set = CandidateSet.of([fit for fit in fits if fit.status != "failed"], sampled=True)
    if candidate_set.has_effects:
        raise no_effects_for("A recovery study", "stability() resamples whole groups.")
    if true.dataset.sampled:
        remarks.append(
            f"Covariates and thresholds are drawn from a random sample of {true.dataset.rows:,} rows."
        )
    require_one_scale(candidate_set)
    found = {
        size: recover(candidate_set, candidate_set.names.index(true.name), size, nsim, seed, true.scheme)
        for size in sizes
    }
    taking_part = {fit.name for fit in fits}
    names = [name for name in candidates if name in taking_part]
    study = Recovery(true, names, candidate_set, found, seed, [*true.scheme.notes, *remarks])
    for section in study.sections():
        findings.add(section)
    return study


def _sizes(sizes: int | Iterable[int] | None, n: int) -> list[int]:
    if sizes is None:
        base = min(n, _LARGEST_BASE)
        sizes = [max(size, 2) for size in (base // 2, base, 2 * base, 4 * base)]
    given = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    if not given:
        raise InputError("`sizes` is empty: give at least one number of observations.")
    return sorted({require_integer("each of sizes", size, least=2) for size in given})
