"""The kernels that the severity catalogue restricts, and the parameters of Loss Models in their terms."""

from collections.abc import Mapping

from icselect.families.kernels.kernel import LOCATION
from icselect.families.kernels.restricted import Restricted
from icselect.families.numerics.jet import Jet
from icselect.families.parameters import NEGATIVE_LOG, Parameter
from icselect.families.standard.base import LEFT, RIGHT, Mirrored
from icselect.families.standard.beta import LogitBeta
from icselect.families.standard.gamma import LogGamma, Prentice
from icselect.families.standard.inverse_gaussian import LogInverseGaussian
from icselect.families.standard.location_scale import SCALE, LocationScale
from icselect.families.standard.normal import Normal

GAMMA = LocationScale(LogGamma(), logarithmic=True)
INVERSE_GAMMA = LocationScale(Mirrored(LogGamma()), logarithmic=True)
PRENTICE = LocationScale(Prentice(), logarithmic=True)
NORMAL = LocationScale(Normal(), logarithmic=True)
BETA = LocationScale(LogitBeta(), logarithmic=True)
INVERSE_GAUSSIAN = LocationScale(LogInverseGaussian(), logarithmic=True)


def _alpha_is_gamma(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, LEFT: Jet(0.0), RIGHT: eta[SCALE]}


def _tau_is_gamma(eta: Mapping[str, Jet]) -> dict[str, Jet]:
    return {**eta, LEFT: eta[SCALE], RIGHT: Jet(0.0)}


PARALOGISTIC = Restricted(BETA, (LOCATION, SCALE), _alpha_is_gamma)
INVERSE_PARALOGISTIC = Restricted(BETA, (LOCATION, SCALE), _tau_is_gamma)

THETA = Parameter("theta", LOCATION)
ALPHA = Parameter("alpha", RIGHT, NEGATIVE_LOG)
TAU = Parameter("tau", LEFT, NEGATIVE_LOG)


def power(name: str) -> Parameter:
    """The power to which x/θ is raised, which Loss Models calls γ in some families and τ or α in others."""
    return Parameter(name, SCALE, NEGATIVE_LOG)
