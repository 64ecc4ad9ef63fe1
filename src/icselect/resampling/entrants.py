"""The models that take part in an analysis which fits them again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from icselect.errors import InputError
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
