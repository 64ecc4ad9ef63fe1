"""What each coefficient measures. Two that are averaged must agree in it, and a saved result keeps it."""

from __future__ import annotations

from hashlib import blake2b
from typing import TYPE_CHECKING

from icselect.families import builtin

if TYPE_CHECKING:
    from icselect.fitting import Coefficient
    from icselect.ranking.fits.fit import Fit


def meaning(fit: Fit, row: Coefficient) -> str:
    """A code that is equal for two coefficients of one name where they measure the same thing."""
    return blake2b(repr(_measured(fit, row)).encode(), digest_size=6).hexdigest()


def _measured(fit: Fit, row: Coefficient) -> object:
    model, rows, transform = fit.estimate.model, fit.estimate.observations, fit.model.transform
    scale = None if transform is None else transform.steps
    own = model.name, model.description, scale
    zero_part = f"{model.zero_part}_" if model.zero_part else ""  # spelt as in the codes that are saved
    slope = row.name != "Intercept"
    if rows.boxcox:
        return fit.name, fit.loglik  # each model has a power of its own
    if row.role == "zero":
        return zero_part, rows.designs["zero"].names if "zero" in rows.designs else ()
    if row.role == "dispersion":
        return own
    if rows.support.of_trials:  # the beta-binomial's are the logit's
        plain = builtin.family(str(model.link))
        return plain.name, plain.description, scale
    if model.link == "inverse_hazard" or rows.support.of_categories:
        return own if rows.support.categories == () else (*own, rows.support.categories)
    if rows.support.atoms:  # a hurdle's slope multiplies the positive amounts, whatever their family
        shared = model.zero_part == "hurdle" and slope and not fit.estimate.dispersed
        return "positive amounts" if shared else own
    if rows.support.of_counts:
        if not (model.ground_up or slope) or model.zero_part == "hurdle":
            return own
        # With a constant chance of an extra zero, a slope is still the log of a ratio of whole means.
        part = "" if slope and "zero" not in rows.designs else zero_part
        return part, "odds" if model.link == "logit" else "mean"
    if not model.kernel.logarithmic:
        if not (model.symmetric or (slope and not fit.estimate.dispersed)):
            return own
        return (
            ("log scale", None) if slope and transform is not None and transform.is_log else ("shift", scale)
        )
    # A slope multiplies every quantile of any family, unless the shape moves too or the scale has vanished.
    return ("log scale", scale) if slope and model.parameters and not fit.estimate.dispersed else own
