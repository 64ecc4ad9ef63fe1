"""What R's packages call our families: stats, MASS, glmmTMB, survival, flexsurv and actuar."""

import re
from collections.abc import Callable

# Each is the same set of distributions as ours. Its parameters and its link are still ours.
_SAME = {
    "normal": ("gaussian", "norm"),
    "student_t": ("t", "student", "t_family"),
    "logistic": ("logis",),
    "exponential": ("exp",),
    "lognormal": ("lnorm", "loggaussian", "log_normal"),
    "loglogistic": ("llogis", "log_logistic"),
    "inverse_gaussian": ("invgauss",),
    "inverse_exponential": ("invexp",),
    "inverse_gamma": ("invgamma",),
    "inverse_weibull": ("invweibull",),
    "inverse_pareto": ("invpareto",),
    "inverse_burr": ("invburr",),
    "paralogistic": ("paralogis",),
    "inverse_paralogistic": ("invparalogis",),
    "generalized_gamma": ("gengamma",),
    "transformed_beta": ("trbeta",),
    "single_pareto": ("pareto1",),
    "poisson": ("pois",),
    "negbin": ("nbinom2", "nbinom", "nb", "nb2", "negbin2", "negbinomial", "negative_binomial"),
    "negbin1": ("nbinom1", "nb1"),
    "geometric": ("geom",),
    "generalized_poisson": ("genpois",),
    "com_poisson": ("compois",),
    "zero_inflated_poisson": ("zip",),
    "zero_inflated_negbin": ("zinb",),
    "binomial": ("binom",),
    "logit": ("binomial", "bernoulli"),
    "beta_binomial": ("betabinomial", "betabinom"),
    "beta": ("beta_family",),
    "ordered_beta": ("ordbeta",),
    "multinomial": ("multinom", "mnlogit"),
}
_ADVICE = {
    "quasipoisson": "A quasi-likelihood has no AIC. negbin1 has the same variance, and a likelihood.",
    "quasibinomial": "A quasi-likelihood has no AIC. beta_binomial allows for the extra variation.",
    "genpareto": "actuar's is generalized_pareto, and SciPy's is gpd.",
    "tweedie": "It is for totals with zeros: use `semicontinuous`.",
    "beta": "It is for shares: use `proportions`.",
    "gompertz": "It is for lifetimes: use `severity`.",
    **dict.fromkeys(("gumbel", "gev"), "It is for maxima: use `continuous`."),
    **dict.fromkeys(("multinomial", "ordered_logit", "ordered_probit"), "Use `categorical`."),
    "truncated_poisson": "Fit poisson, with zero_truncated=True.",
    "truncated_nbinom2": "Fit negbin, with zero_truncated=True.",
    "truncated_nbinom1": "Fit negbin1, with zero_truncated=True.",
}


def our_name(name: str, exists: Callable[[str], bool]) -> str:
    """Our name for a family, among those that exist for an outcome. An unknown one is left as it is."""
    plain = re.sub(r"[ .-]", "_", name.strip().lower().removesuffix("()"))
    candidates = [plain, *(ours for ours, theirs in _SAME.items() if plain in theirs)]
    return next(filter(exists, candidates), name)


def advice_on(name: str) -> str:
    """What to write for a name that is no family of this outcome, or nothing."""
    if name in _ADVICE:
        return f" {_ADVICE[name]}"
    if "(" in name:
        return " Name the family alone. A binary model goes by its link: logit, probit or cloglog."
    ours = next((ours for ours, theirs in _SAME.items() if name in theirs), None)
    return "" if ours is None else f" Our name for it is {ours!r}, which belongs to another outcome."
