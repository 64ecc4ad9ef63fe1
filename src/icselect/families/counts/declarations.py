"""The count families without a zero part, and their limits outside the catalogue."""

from __future__ import annotations

from collections.abc import Mapping

from icselect.families.counts.base import SPREAD
from icselect.families.counts.binomial import TRIALS, EstimatedTrials, KnownTrials
from icselect.families.counts.com_poisson import ComPoisson, TwoPoint
from icselect.families.counts.delaporte import BEYOND, SHARE, Delaporte, PoissonOrBeyond
from icselect.families.counts.generalized_poisson import GeneralizedPoisson
from icselect.families.counts.negbin import LinearNegativeBinomial, NegativeBinomial
from icselect.families.counts.poisson import Poisson
from icselect.families.counts.poisson_inverse_gaussian import PoissonInverseGaussian
from icselect.families.family import Family, Setting, Submodel
from icselect.families.kernels.kernel import LOCATION
from icselect.families.numerics.jet import Value
from icselect.families.parameters import LOG_ABOVE_ONE, LOGIT, NEGATIVE_LOG, Parameter

# Given a positive count, a kernel with a predictor held this far out equals its limit to rounding error.
_FAR = 100.0
_ODDS = Parameter("beta", {LOCATION: 1.0, SPREAD: 1.0})


def _back_from_far(intercepts: Mapping[str, Value]) -> dict[str, Value]:
    """A moderate spread, with the same product of spread and mean."""
    return {LOCATION: intercepts[LOCATION] + _FAR - 2.0, SPREAD: 2.0}


def _if_truncated(setting: Setting, limit: Submodel) -> tuple[Submodel, ...]:
    return (limit,) if setting.truncated_below else ()


POISSON = Family("poisson", Poisson(), (), description="variance μ")
_POISSON_LIMIT = Submodel(POISSON, {SPREAD: -3.0}, limit=True)

GEOMETRIC = Family("geometric", NegativeBinomial(), (), fixed={SPREAD: 0.0}, description="variance μ + μ²")

LOGARITHMIC = Family(
    "logarithmic",
    NegativeBinomial(),
    (_ODDS,),
    fixed={SPREAD: _FAR},
    ground_up=False,
    description="the logarithmic series: the positive counts of negbin as θ → 0",
)

NEGBIN = Family(
    "negbin",
    NegativeBinomial(),
    (Parameter("theta", SPREAD, NEGATIVE_LOG),),
    spread=SPREAD,
    submodels=lambda setting: (
        _POISSON_LIMIT,
        Submodel(GEOMETRIC, incidental=True),
        *_if_truncated(setting, Submodel(LOGARITHMIC, _back_from_far, limit=True)),
    ),
    description="negative binomial, variance μ + μ²/θ",
)

CONSTANT_LOGARITHMIC = Family(
    "constant_logarithmic",
    LinearNegativeBinomial(),
    (Parameter("phi", SPREAD),),
    fixed={LOCATION: -_FAR},
    spread=SPREAD,
    ground_up=False,
    description="a logarithmic series without the formula: the positive counts of negbin1 as μ → 0",
)


def _inside_negbin1(setting: Setting) -> tuple[Submodel, ...]:
    alike = not (setting.varying_location or setting.dispersion_terms)
    series = Submodel(LOGARITHMIC if alike else CONSTANT_LOGARITHMIC, None, limit=True, identified=alike)
    geometric = () if setting.varying_location else (Submodel(GEOMETRIC, None, incidental=True),)
    return (_POISSON_LIMIT, *geometric, *_if_truncated(setting, series))


NEGBIN1 = Family(
    "negbin1",
    LinearNegativeBinomial(),
    (Parameter("phi", SPREAD),),
    spread=SPREAD,
    submodels=_inside_negbin1,
    description="negative binomial, variance μ(1 + φ)",
)

EXTENDED_NEGBIN = Family(
    "extended_negbin",
    PoissonInverseGaussian(),
    (_ODDS,),
    fixed={SPREAD: _FAR},
    ground_up=False,
    description="a negative binomial with θ = −½: the positive counts of poisson_inverse_gaussian as σ → ∞",
)

POISSON_INVERSE_GAUSSIAN = Family(
    "poisson_inverse_gaussian",
    PoissonInverseGaussian(),
    (Parameter("sigma", SPREAD),),
    spread=SPREAD,
    submodels=lambda setting: (
        _POISSON_LIMIT,
        *_if_truncated(setting, Submodel(EXTENDED_NEGBIN, _back_from_far, limit=True)),
    ),
    description="variance μ + σμ², with a longer tail than negbin",
)

BOREL = Family(
    "borel",
    GeneralizedPoisson(),
    (Parameter("phi", SPREAD, LOG_ABOVE_ONE),),
    fixed={LOCATION: -_FAR},
    spread=SPREAD,
    ground_up=False,
    description="the positive counts of generalized_poisson as μ → 0",
)

GENERALIZED_POISSON = Family(
    "generalized_poisson",
    GeneralizedPoisson(),
    (Parameter("phi", SPREAD, LOG_ABOVE_ONE),),
    spread=SPREAD,
    submodels=lambda setting: (
        _POISSON_LIMIT,
        *_if_truncated(setting, Submodel(BOREL, None, limit=True, identified=not setting.varying_location)),
    ),
    description="variance φ²μ with φ > 1, with a longer tail than negbin1",
)

TWO_POINT = Family("two_point", TwoPoint(), (), description="the counts beside μ: com_poisson as ν → ∞")

COM_POISSON = Family(
    "com_poisson",
    ComPoisson(),
    (Parameter("nu", SPREAD, NEGATIVE_LOG),),
    spread=SPREAD,
    submodels=lambda setting: (
        Submodel(POISSON, {SPREAD: 0.0}),
        Submodel(GEOMETRIC, {SPREAD: 3.0}, limit=True),
        Submodel(TWO_POINT, None, limit=True),
    ),
    description="Conway–Maxwell–Poisson by its mean; narrower than poisson if ν > 1, wider if ν < 1",
)

ONE_INFLATED_LOGARITHMIC = Family(
    "one_inflated_logarithmic",
    Delaporte(),
    (_ODDS, Parameter("nu", SHARE, LOGIT)),
    fixed={SPREAD: _FAR},
    submodels=lambda setting: (Submodel(LOGARITHMIC, {SHARE: -3.0}, limit=True),),
    ground_up=False,
    description="a logarithmic series with extra ones: the positive counts of delaporte as σ → ∞",
)

POISSON_OR_BEYOND = Family(
    "poisson_or_beyond",
    PoissonOrBeyond(),
    (Parameter("p_beyond", BEYOND, LOGIT),),
    submodels=lambda setting: (Submodel(POISSON, {BEYOND: -4.0}, limit=True),),
    description="a Poisson, with a share of the counts beyond any censoring point and so no mean",
)

DELAPORTE = Family(
    "delaporte",
    Delaporte(),
    (Parameter("sigma", SPREAD), Parameter("nu", SHARE, LOGIT)),
    spread=SPREAD,
    submodels=lambda setting: (
        Submodel(POISSON, None, limit=True, identified=False),
        Submodel(NEGBIN, {SHARE: -3.0}, limit=True),
        *([Submodel(POISSON_OR_BEYOND, None, limit=True)] if setting.censored else []),
        *_if_truncated(setting, Submodel(ONE_INFLATED_LOGARITHMIC, _back_from_far, limit=True)),
    ),
    # Further maxima are a Poisson with a few outlying counts, best approached from too few of them.
    restarts=({SPREAD: 4.0, SHARE: 6.0}, {SPREAD: 7.0, SHARE: 8.0}, {SPREAD: 2.0, SHARE: 1.0}),
    description="a Poisson plus a negative binomial, variance μ + σ(1 − ν)²μ²",
)

BINOMIAL = Family(
    "binomial",
    EstimatedTrials(),
    (Parameter("trials", TRIALS, integer=True),),
    submodels=lambda setting: (Submodel(POISSON, None, limit=True),),
    description="variance μ(1 − μ/m); the number of trials m is estimated unless `trials` gives it",
)

BINOMIAL_OF_KNOWN_TRIALS = Family(
    "binomial", KnownTrials(), (), link="logit", description=BINOMIAL.description
)

PLAIN = (
    POISSON,
    NEGBIN,
    NEGBIN1,
    GEOMETRIC,
    POISSON_INVERSE_GAUSSIAN,
    GENERALIZED_POISSON,
    COM_POISSON,
    DELAPORTE,
    BINOMIAL,
)
