"""Only fits to the same observations, with the same kind of likelihood, may be ranked together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

from icselect.data.rows.rows import MISSING
from icselect.errors import InputError, NotComparable
from icselect.output import wording

if TYPE_CHECKING:
    from icselect.data.fingerprint import Fingerprint
    from icselect.ranking.fits.fit import Fit


def require_comparable(fits: Sequence[Fit]) -> None:
    """Raise NotComparable, saying what differs, unless the fits can be ranked together."""
    # Fits that were made together share one fingerprint, which need be compared only once.
    prints = {id(fit.fingerprint): (fit, fit.fingerprint) for fit in fits if fit.fingerprint is not None}
    for (first, ours), (second, theirs) in combinations(prints.values(), 2):
        if differences := ours.differences(theirs):
            refusal = f"Cannot rank {first.name} against {second.name}: {'; '.join(differences)}."
            causes = [*_rows_lost(first), *_rows_lost(second)] or _transformed_beforehand(ours, theirs)
            raise NotComparable(" ".join([refusal, *causes]))
    for fit in fits:
        if fit.n != fits[0].n:
            raise NotComparable(
                f"Cannot rank {fits[0].name} against {fit.name}: they were fitted to different observations "
                f"(n = {fits[0].n:,} and n = {fit.n:,})."
            )


def require_one_success(fingerprints: Iterable[Fingerprint | None]) -> None:
    """Binary fits that count opposite labels as the success can be ranked, but not mixed or paired by row."""
    distinct = {id(each): each for each in fingerprints if each is not None}
    if any(ours.opposes(theirs) for ours, theirs in combinations(distinct.values(), 2)):
        raise InputError(
            "These fits count opposite labels as the success, so they can be ranked and checked but not "
            "analysed together. Give them the same `success`."
        )


def _rows_lost(fit: Fit) -> list[str]:
    """Missing values are the usual reason why two fits to one table have different rows."""
    if fit.tally is None or not fit.tally.dropped[MISSING]:
        return []
    return [f"In {fit.name}: {fit.tally.note_on(MISSING)}"]


def _transformed_beforehand(ours: Fingerprint, theirs: Fingerprint) -> list[str]:
    """The usual reason why equally many measurements differ."""
    if not (ours.kind == theirs.kind == "density" and ours.n == theirs.n and ours.values != theirs.values):
        return []
    return [
        "If one response was transformed beforehand, write that in its formula instead, as in np.log(y) ~ x."
    ]


def taken_on_trust(fits: Sequence[Fit]) -> list[str]:
    """What no fingerprint vouches for, as sentences for the verdict."""
    bare = [fit.name for fit in fits if fit.fingerprint is None]
    if not bare or len(fits) == 1:
        return []
    subject = "all the models" if len(bare) == len(fits) else wording.listed(bare)
    return [
        f"The figures for {subject} are as reported: beyond an equal n, it is taken on trust that they come "
        "from the same observations and keep every constant of the likelihood."
    ]
