"""The models that take part in an analysis which fits them again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.data.partitions.rows import needs_memory
from icselect.errors import InputError
from icselect.output.wording import listed
from icselect.ranking.fits.fit import Fit, needs_rows

if TYPE_CHECKING:
    from icselect.ranking.candidates import Candidates

MOST_REFITTED = 1024  # models, unless the user names more


def entrants(
    candidates: Candidates, use: str, models: Sequence[str] | None, also: Fit | None = None
) -> tuple[list[Fit], list[str]]:
    """The fits that take part, in the order that settles a tie, and sentences on those that do not."""
    names, ranking, said = candidates.names, candidates.ranking, []
    if models is not None:
        wanted = set(candidates.named(models))
    else:
        # The leaders under either criterion, since each may choose far down the other's list.
        places = [np.argsort(ranking.order(criterion)) for criterion in candidates.aim.compared]
        wanted = {names[at] for at in np.argsort(np.min(places, axis=0), kind="stable")[:MOST_REFITTED]}
        if len(wanted) < len(names):
            said.append(
                f"Only the {len(wanted):,} leading models of {len(names):,} took part, so the choice may "
                "look steadier than it is. `models` names others."
            )
    wanted |= set() if also is None else {also.name}
    fits = [candidates.fits[at] for at, name in enumerate(names) if name in wanted]
    fitted = [fit for fit in fits if fit.status != "failed"]
    if not fitted:
        raise InputError(f"There is no fitted model for {use}.")
    for fit in fitted:
        if not fit.has_rows:
            raise needs_rows(use, fit.name)
    return fits, said


def resampled_entrants(
    candidates: Candidates, use: str, models: Sequence[str] | None
) -> tuple[list[Fit], list[str]]:
    """As `entrants`, where the real rows are resampled. One model's dependent trials keep all rows whole."""
    fits, said = entrants(candidates, use, models)
    whole = [fit for fit in fits if fit.status != "failed" and fit.estimate.family.kernel.dependent_trials]
    if not whole:
        return fits, said
    names, sampled = [fit.name for fit in whole], whole[0].dataset.sampled
    needless = not any(fit.estimate.model.kernel.dependent_trials for fit in whole)
    if models is None and candidates.best.name not in names and (needless or sampled):
        why = "found no variation between rows" if needless else "needs whole rows, and these are partitioned"
        return [fit for fit in fits if fit.name not in names], [
            *said,
            f"Left out, as it {why}: {listed(names)}.",
        ]
    if sampled:
        raise needs_memory(f"With {names[0]}, {use}")
    return fits, [
        *said,
        f"Each row of trials counts as one observation here, for the sake of {names[0]}.",
    ]
