"""A categorical fit predicts a probability for each category."""

from __future__ import annotations

from collections.abc import Callable
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from icselect.families.numerics.jet import Value
from icselect.fitting import setting_of

if TYPE_CHECKING:
    from icselect.families.distributions.distribution import Distribution
    from icselect.ranking.fits.fit import Fit


def categories_of(fit: Fit) -> dict[Any, int]:
    """The code of each category that occurs, by its label. Empty for any other outcome."""
    labels = fit.dataset.observations.support.categories
    occurring = setting_of(fit.estimate.observations).categories if labels else ()
    return {labels[code]: code for code, _ in occurring}


def chances_under(fit: Fit, like: Fit) -> list[Callable[[Distribution], Value]]:
    """From the distribution of `fit` to each category's probability, in the order that `like` has them."""
    codes = {str(label): code for label, code in categories_of(fit).items()}
    return [methodcaller("pmf", codes[str(label)]) for label in categories_of(like)]
