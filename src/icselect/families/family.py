"""A family is a declaration: a kernel, the restriction put on it, its parameters and what it contains."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, SupportsIndex

from icselect.errors import InputError
from icselect.families.kernels.kernel import Kernel
from icselect.families.numerics.jet import Value
from icselect.families.parameters import Parameter


@dataclass(frozen=True)
class Setting:
    """What a family needs to know of the observations to say which models it contains."""

    truncated_below: bool = False  # every row is
    truncated_above: bool = False  # every row is
    censored: bool = False  # some row is censored or banded
    varying_location: bool = False  # covariates, random effects, or an offset that varies
    offset: bool = False
    dispersion_terms: bool = False
    zero_terms: bool = False
    sized: bool = False  # `trials` or `mean_of` is given
    location_terms: bool = False
    positive: bool = True  # every response is
    threshold: float = 0.0  # the smallest deductible
    # Where a Box–Cox power is to be estimated: the log of the response's divisor, and the spread about it.
    boxcox: tuple[float, float] | None = None
    magnitude: float = 1.0  # of an amount: a power of 16 that is near its largest values
    intercept: bool = True  # the location's terms span a constant
    size_aliased: bool = False  # they span the log of the exposure too
    atoms: tuple[float, ...] = ()  # the ends of the support that occur, of those that have a point mass
    categories: tuple[tuple[int, str], ...] = ()  # the code and label of each that occurs
    ordered: bool = False  # the categories are


class Origin(NamedTuple):
    """The call that gives a declaration again. Declarations hold lambdas, so this is what is pickled."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Degeneracy(NamedTuple):
    """A run that takes `predictor` below `threshold` is following an unbounded likelihood, for `reason`."""

    predictor: str
    threshold: float
    reason: str


class Traceable:
    """Pickled by reference, once it has been told where it came from."""

    @property
    def origin(self) -> Origin | None:
        return vars(self).get("_origin")

    def made_by(self, function: Callable[..., Any], *arguments: Any) -> Self:
        vars(self)["_origin"] = Origin(function, arguments)
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return super().__reduce_ex__(protocol) if self.origin is None else tuple(self.origin)


# Under "inverse_hazard" a coefficient is minus a log hazard ratio, so that a positive one means more.
LinkName = Literal["identity", "log", "logit", "probit", "cloglog", "inverse_hazard"]
Intercepts = Mapping[str, float]
Start = Intercepts | Callable[[Mapping[str, Value]], Mapping[str, Value]]


@dataclass(frozen=True)
class Submodel(Traceable):
    """A family that another contains, or reaches as a limit.

    It gives the larger family a warm start and a floor for its log-likelihood. Predictors that the two
    share by name, fixed ones too, carry their coefficients over. `start` gives intercepts for the rest,
    and may replace shared ones: it is a mapping, or a function of the submodel's intercepts (arrays over
    a batch). For a limit it is a point some way inside the larger family, from which the solver can go
    either way. With None the submodel is a floor only.
    """

    family: Family
    start: Start | None = field(default_factory=dict)
    limit: bool = False  # reached only at the edge of the parameter space
    # Parameters that the larger family cannot identify there make the likelihood-ratio test irregular.
    identified: bool = True
    # Whether it is still contained when both take the `dispersion` terms on the same predictor.
    dispersed: bool = True
    # Of no help as a start, so fitted only where it is a candidate itself, which must not fit better.
    incidental: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Family(Traceable):
    """A candidate distribution, to pass in `families`.

    Take a built-in one from `icselect.family`, or make your own with `Family.define` or `Family.from_scipy`.
    `fix` holds any of its parameters at a value.
    """

    name: str
    kernel: Kernel
    parameters: tuple[Parameter, ...]
    # Kernel predictors held at a value: they are not estimated, and not counted in k.
    fixed: Mapping[str, float] = field(default_factory=dict)
    # The predictor that takes the `dispersion` terms. Larger is wider.
    spread: str | None = None
    # The models directly inside this one or at its edges. Only direct ones: the rest follow.
    submodels: Callable[[Setting], tuple[Submodel, ...]] = lambda setting: ()
    # Further starts, as changes to the kernel's own guess, for likelihoods with several maxima.
    restarts: tuple[Intercepts, ...] = ()
    # A limit that exists only inside the truncation window is no distribution for ground-up values.
    ground_up: bool = True
    description: str = ""
    # Where it is another's limit, sentences use its description, a noun phrase, since its name says little.
    described_as_limit: bool = False
    # Why it cannot be fitted to the observations at hand. It is then listed as failed.
    unavailable: str | None = None
    # The scale on which the formula's terms act. By default the log, unless the response takes both signs.
    link: LinkName | None = None
    built_in: bool = True  # false for a user's own, whatever its name
    symmetric: bool = False  # about its location, which is then its mean or median under any other such
    degeneracy: Degeneracy | None = None
    absorbs_intercept: bool = False  # into its parameters, as an ordered family does into its cuts
    zero_part: Literal["zero_inflated", "hurdle"] | None = None
    # The family that this one was made from: by holding parameters at these values, or by a Box–Cox power.
    base: Family | None = None
    held: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise InputError("Make your own family with Family.define(...) or Family.from_scipy(...).")
        if self.link is None:
            vars(self)["link"] = "log" if self.kernel.discrete or self.kernel.logarithmic else "identity"

    @property
    def unfixed(self) -> Family:
        """The family before the user fixed any of its parameters."""
        return self.base if self.held and self.base is not None else self

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The predictors that are estimated."""
        return tuple(name for name in self.kernel.predictors if name not in self.fixed)

    @staticmethod
    def define(
        name: str,
        log_density: Callable[..., Any],
        log_survival: Callable[..., Any],
        parameters: Mapping[str, str | tuple[float, float]],
        *,
        support: str = "positive",
        log_cdf: Callable[..., Any] | None = None,
        spread: str | None = None,
        start: Mapping[str, float] | None = None,
    ) -> Family:
        """Your own family, from its log density and the log of its survival function.

        Parameters
        ----------
        log_density, log_survival
            Called as `f(x, **parameters)` with NumPy arrays that broadcast. Keep every constant.
        parameters
            The kind of each: `"positive"`, `"real"`, `"probability"` or a range `(low, high)`. The one that
            takes covariates is `"scale"` (through its logarithm) or `"location"` (directly).
        support
            `"positive"`, `"real"` (which needs a location and a scale) or `"counts"`.
        log_cdf
            Keeps the digits of the far lower tail, which otherwise comes from `log_survival`.
        spread
            The parameter that takes the `dispersion` terms.
        start
            Starting values, where the automatic ones will not do.

        Examples
        --------
        >>> import icselect as ics, numpy as np
        >>> rayleigh = ics.Family.define(
        ...     "rayleigh",
        ...     lambda x, theta: np.log(2 * x / theta**2) - (x / theta) ** 2,
        ...     lambda x, theta: -((x / theta) ** 2),
        ...     {"theta": "scale"},
        ... )
        >>> round(ics.severity([100, 500, 700], families=[rayleigh]).best.params["theta"])
        500
        """
        from icselect.families.custom import declaration
        from icselect.families.custom.kernel import Functions

        functions = Functions(log_density, log_survival, log_cdf)
        return declaration.define(Family, name, functions, parameters, support, spread, start or {})

    @staticmethod
    def from_scipy(
        distribution: Any,
        name: str | None = None,
        *,
        parameters: Mapping[str, str | tuple[float, float]] | None = None,
        spread: str | None = None,
        start: Mapping[str, float] | None = None,
    ) -> Family:
        """A family from a distribution of `scipy.stats`, continuous or discrete, and not frozen.

        Its shapes and `scale` are estimated, and `loc` only if it takes negative values. `parameters`
        overrides the kind of any shape; it, `spread` and `start` are as in `define`.

        Examples
        --------
        >>> import icselect as ics, scipy.stats
        >>> ics.Family.from_scipy(scipy.stats.fatiguelife)
        <Family fatiguelife: c, scale>
        """
        from icselect.families.custom.from_scipy import from_scipy

        return from_scipy(Family, distribution, name, parameters or {}, spread, start or {})

    def fix(self, **parameters: float) -> Family:
        """The same family with these parameters held, so that they are not estimated and leave `k`.

        Examples
        --------
        >>> import icselect as ics
        >>> ics.family("burr").fix(alpha=2).name
        'burr(alpha=2)'
        """
        from icselect.families.fixing import fix

        return fix(self, parameters)

    def inside(self, setting: Setting) -> tuple[Submodel, ...]:
        """The submodels in this setting, in a form that can be pickled."""
        found = self.submodels(setting)
        for place, submodel in enumerate(found):
            for made, function in ((submodel, _submodel), (submodel.family, _subfamily)):
                if made.origin is None:
                    made.made_by(function, self, setting, place)
        return found

    def parameters_at(self, intercepts: Mapping[str, Value]) -> list[Parameter]:
        """The parameters, each linear in the predictors near these."""
        return [parameter.near(intercepts) for parameter in self.parameters]

    def __repr__(self) -> str:
        return f"<Family {self.name}: {', '.join(parameter.name for parameter in self.parameters)}>"


def _submodel(family: Family, setting: Setting, place: int) -> Submodel:
    return family.inside(setting)[place]


def _subfamily(family: Family, setting: Setting, place: int) -> Family:
    return _submodel(family, setting, place).family
