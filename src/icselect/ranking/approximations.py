"""Margins that could be the work of Laplace's approximation, and so are not graded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from icselect.ranking.criteria import Criterion
    from icselect.ranking.fits.fit import Fit
    from icselect.ranking.order import Ranking

_RIVALS = 10  # the nearest, whose errors are estimated
_FAR_BEHIND = 200.0  # no error that leaves the approximation of any use closes such a margin
# An estimated error is itself uncertain: by this share of the difference of two, and of the larger.
_OF_DIFFERENCE, _OF_EACH = 1.0, 0.1


def possible_error(first: Fit, second: Fit) -> float:
    """How far the approximations could have moved the difference in −2ℓ. Like models err alike."""
    ours, theirs = first.approximation_error, second.approximation_error
    return 2 * ((1 + _OF_DIFFERENCE) * abs(ours - theirs) + _OF_EACH * max(abs(ours), abs(theirs)))


def within_error(ranking: Ranking, criterion: Criterion, fits: Sequence[Fit]) -> dict[int, float]:
    """The rivals whose distance behind the leader lies within that error, with the error of each."""
    if not any(fits[model].is_approximate for model in ranking.order(criterion)[: 1 + _RIVALS].tolist()):
        return {}
    ranked = ranking.ranked(criterion)[: 1 + _RIVALS]
    if len(ranked) < 2:
        return {}
    leader, found = ranked[0], {}
    for rival in ranked[1:]:
        margin = ranking.margin(criterion, leader, rival)
        if margin < _FAR_BEHIND and not ranking.same(leader, rival):
            error = possible_error(fits[leader], fits[rival])
            if not margin >= error:
                found[rival] = error
    return found
