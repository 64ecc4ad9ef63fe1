"""The severity catalogue of Klugman, Panjer and Willmot, Loss Models, Appendix A.

Nearly all of it restricts two kernels for log X = log θ + σZ. Each family lists the models directly inside
it and at its edges; some edges exist only when every loss is truncated.
"""

import numpy as np

from icselect.families.family import Family, Submodel
from icselect.families.kernels.kernel import LOCATION
from icselect.families.parameters import ARSINH, IDENTITY, Parameter
from icselect.families.severity import kernels, limits
from icselect.families.severity.kernels import ALPHA, TAU, THETA, power
from icselect.families.severity.limits import (
    fixed_power_law,
    leaving_gamma,
    leaving_wall,
    limit,
    power_law,
    power_law_by_row,
    to_prentice,
    vanished,
    when,
)
from icselect.families.standard.base import LEFT, RIGHT
from icselect.families.standard.gamma import Q
from icselect.families.standard.inverse_gaussian import VARIANCE
from icselect.families.standard.location_scale import SCALE

_MU_SIGMA = (Parameter("mu", LOCATION, IDENTITY), Parameter("sigma", SCALE))

EXPONENTIAL = Family(
    "exponential",
    kernels.GAMMA,
    (THETA,),
    fixed={SCALE: 0.0, LEFT: 0.0},
    submodels=lambda s: fixed_power_law(s, RIGHT, 1.0),
    description="constant hazard; the simplest light tail",
)
GAMMA: Family = Family(
    "gamma",
    kernels.GAMMA,
    (Parameter("alpha", LEFT, TAU.link), THETA),
    fixed={SCALE: 0.0},
    spread=LEFT,
    submodels=lambda s: (Submodel(EXPONENTIAL), *vanished(s, GAMMA, LEFT), *power_law(s, RIGHT)),
    description="exponential tail, flexible body",
)
WEIBULL = Family(
    "weibull",
    kernels.GAMMA,
    (power("tau"), THETA),
    fixed={LEFT: 0.0},
    spread=SCALE,
    submodels=lambda s: (Submodel(EXPONENTIAL), *power_law_by_row(s, LEFT), *power_law(s, RIGHT)),
    description="tail heavier than exponential for tau < 1, lighter above",
)
LOGNORMAL = Family(
    "lognormal",
    kernels.NORMAL,
    _MU_SIGMA,
    spread=SCALE,
    submodels=lambda s: (*power_law_by_row(s, LEFT, linear=True), *power_law_by_row(s, RIGHT, linear=True)),
    description="normal on the log scale; heavy tail, all moments finite",
)
INVERSE_GAUSSIAN = Family(
    "inverse_gaussian",
    kernels.INVERSE_GAUSSIAN,
    (Parameter("mu", LOCATION), Parameter("theta", {LOCATION: 1.0, VARIANCE: -1.0})),
    fixed={SCALE: 0.0},
    spread=VARIANCE,
    submodels=lambda s: (
        limit(limits.LEVY, lambda eta: {VARIANCE: 3.0, LOCATION: eta[LOCATION] + np.log(2) + 3}),
        *when(
            s.truncated_below,
            limit(limits.GAMMA_MINUS_HALF, lambda eta: {VARIANCE: 2.0, LOCATION: eta[LOCATION] - 2.7}),
        ),
    ),
    description="skewed body, exponential tail",
)
INVERSE_EXPONENTIAL = Family(
    "inverse_exponential",
    kernels.INVERSE_GAMMA,
    (THETA,),
    fixed={SCALE: 0.0, RIGHT: 0.0},
    submodels=lambda s: fixed_power_law(s, LEFT, 1.0),
    description="1/X is exponential; no mean",
)
INVERSE_GAMMA: Family = Family(
    "inverse_gamma",
    kernels.INVERSE_GAMMA,
    (ALPHA, THETA),
    fixed={SCALE: 0.0},
    spread=RIGHT,
    submodels=lambda s: (
        Submodel(INVERSE_EXPONENTIAL),
        *vanished(s, INVERSE_GAMMA, RIGHT),
        *power_law(s, LEFT),
    ),
    description="1/X is gamma; power tail",
)
INVERSE_WEIBULL = Family(
    "inverse_weibull",
    kernels.INVERSE_GAMMA,
    (power("tau"), THETA),
    fixed={RIGHT: 0.0},
    spread=SCALE,
    submodels=lambda s: (Submodel(INVERSE_EXPONENTIAL), *power_law(s, LEFT), *power_law_by_row(s, RIGHT)),
    description="the Fréchet distribution; power tail",
)
PARETO: Family = Family(
    "pareto",
    kernels.BETA,
    (ALPHA, THETA),
    fixed={SCALE: 0.0, LEFT: 0.0},
    spread=RIGHT,
    submodels=lambda s: (
        limit(EXPONENTIAL, leaving_gamma(LEFT)),
        *power_law(s, LEFT),
        *vanished(s, PARETO, RIGHT),
    ),
    description="the Lomax distribution; power tail, mode at zero",
)
INVERSE_PARETO: Family = Family(
    "inverse_pareto",
    kernels.BETA,
    (TAU, THETA),
    fixed={SCALE: 0.0, RIGHT: 0.0},
    spread=LEFT,
    submodels=lambda s: (
        limit(INVERSE_EXPONENTIAL, leaving_gamma(RIGHT)),
        *power_law(s, RIGHT),
        *vanished(s, INVERSE_PARETO, LEFT),
    ),
    description="1/X is Pareto; no mean",
)
LOGLOGISTIC = Family(
    "loglogistic",
    kernels.BETA,
    (power("gamma"), THETA),
    fixed={LEFT: 0.0, RIGHT: 0.0},
    spread=SCALE,
    submodels=lambda s: (*power_law(s, LEFT), *power_law(s, RIGHT)),
    description="the Fisk distribution; power tails on both sides",
)
PARALOGISTIC = Family(
    "paralogistic",
    kernels.PARALOGISTIC,
    (power("alpha"), THETA),
    spread=SCALE,
    submodels=LOGLOGISTIC.submodels,
    description="a Burr with its two shapes equal",
)
INVERSE_PARALOGISTIC = Family(
    "inverse_paralogistic",
    kernels.INVERSE_PARALOGISTIC,
    (power("tau"), THETA),
    spread=SCALE,
    submodels=LOGLOGISTIC.submodels,
    description="an inverse Burr with its two shapes equal",
)
BURR: Family = Family(
    "burr",
    kernels.BETA,
    (ALPHA, power("gamma"), THETA),
    fixed={LEFT: 0.0},
    spread=SCALE,
    submodels=lambda s: (
        Submodel(PARETO),
        Submodel(LOGLOGISTIC),
        Submodel(PARALOGISTIC, lambda eta: {RIGHT: eta[SCALE]}, dispersed=False, incidental=True),
        limit(WEIBULL, leaving_gamma(LEFT), dispersed=False),
        limit(limits.PARETO_FROM_SMALLEST, leaving_wall(RIGHT)),
        *vanished(s, BURR, RIGHT),
    ),
    description="Burr XII, or Singh–Maddala; power tail, flexible body",
)
INVERSE_BURR: Family = Family(
    "inverse_burr",
    kernels.BETA,
    (TAU, power("gamma"), THETA),
    fixed={RIGHT: 0.0},
    spread=SCALE,
    submodels=lambda s: (
        Submodel(INVERSE_PARETO),
        Submodel(LOGLOGISTIC),
        Submodel(INVERSE_PARALOGISTIC, lambda eta: {LEFT: eta[SCALE]}, dispersed=False, incidental=True),
        limit(INVERSE_WEIBULL, leaving_gamma(RIGHT), dispersed=False),
        limit(limits.POWER_TO_LARGEST, leaving_wall(LEFT)),
        *vanished(s, INVERSE_BURR, LEFT),
    ),
    description="Burr III, or Dagum; power tail, flexible body",
)
GENERALIZED_PARETO: Family = Family(
    "generalized_pareto",
    kernels.BETA,
    (ALPHA, TAU, THETA),
    fixed={SCALE: 0.0},
    spread=RIGHT,
    submodels=lambda s: (
        Submodel(PARETO),
        Submodel(INVERSE_PARETO),
        limit(GAMMA, leaving_gamma(LEFT)),
        limit(INVERSE_GAMMA, leaving_gamma(RIGHT)),
        *vanished(s, GENERALIZED_PARETO, LEFT, RIGHT),
    ),
    description="the beta prime distribution (not the extreme-value gpd)",
)
GENERALIZED_GAMMA = Family(
    "generalized_gamma",
    kernels.PRENTICE,
    (*_MU_SIGMA, Parameter("q", Q, ARSINH)),
    spread=SCALE,
    submodels=lambda s: (
        Submodel(LOGNORMAL, {Q: 0.0}),
        Submodel(GAMMA, to_prentice(LEFT)),
        Submodel(WEIBULL, {Q: np.arcsinh(1.0)}),
        Submodel(INVERSE_GAMMA, to_prentice(RIGHT)),
        Submodel(INVERSE_WEIBULL, {Q: np.arcsinh(-1.0)}),
        limit(limits.PARETO_FROM_SMALLEST, limits.wall_to_prentice(-1)),
        limit(limits.POWER_TO_LARGEST, limits.wall_to_prentice(1)),
        *limits.vanished_transformed_gamma(s),
    ),
    description="Prentice's form; holds the gamma, Weibull, lognormal and their inverses",
)
TRANSFORMED_BETA: Family = Family(
    "transformed_beta",
    kernels.BETA,
    (ALPHA, power("gamma"), TAU, THETA),
    spread=SCALE,
    submodels=lambda s: (
        Submodel(BURR),
        Submodel(INVERSE_BURR),
        Submodel(GENERALIZED_PARETO),
        limit(GENERALIZED_GAMMA, limits.leaving_prentice, dispersed=False),
        limit(limits.DOUBLE_PARETO, limits.leaving_double_pareto),
        *vanished(s, TRANSFORMED_BETA, LEFT, RIGHT),
    ),
    description="GB2; holds or approaches all the others but the inverse Gaussian",
)

FAMILIES = (
    EXPONENTIAL,
    GAMMA,
    WEIBULL,
    LOGNORMAL,
    INVERSE_GAUSSIAN,
    INVERSE_EXPONENTIAL,
    INVERSE_GAMMA,
    INVERSE_WEIBULL,
    PARETO,
    INVERSE_PARETO,
    LOGLOGISTIC,
    PARALOGISTIC,
    INVERSE_PARALOGISTIC,
    BURR,
    INVERSE_BURR,
    GENERALIZED_PARETO,
    GENERALIZED_GAMMA,
    TRANSFORMED_BETA,
)
