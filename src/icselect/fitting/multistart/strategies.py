"""Every way to start a run, by the stage of a model's search in which it is tried.

tests/fitting/test_strategies.py has a case for each, whose maximum is missed without it.
"""

from icselect.families.semicontinuous.tweedie import Tweedie
from icselect.fitting.likelihood.protocol import Likelihood
from icselect.fitting.multistart import claim_sizes, count_starts, starts, truncated_starts
from icselect.fitting.multistart.graph import Node
from icselect.fitting.multistart.starts import Strategy

# Unless a warm start has settled the matter.
GENERAL: tuple[Strategy, ...] = (starts.from_submodels, starts.from_residuals, starts.from_guesses)
# Towards maxima that rest on a few rows, where the best so far is low enough to lose to one.
FEW_ROWS: tuple[Strategy, ...] = (
    starts.beside_cusps,
    count_starts.zero_steps,
    count_starts.spread_steps,
    count_starts.random_starts,
)
# Around the best run of a model that is reported, once every model has been fitted.
NEARBY: tuple[Strategy, ...] = (
    count_starts.with_one_predictor_moved,
    claim_sizes.other_claim_sizes,
    truncated_starts.steep_slopes,
)
# For kinked models, once a model has been compared with its limits.
LIMIT_RESTARTS: tuple[Strategy, ...] = (starts.with_outer_slopes, truncated_starts.with_inner_slopes)


def has_nearby_maxima(likelihood: Likelihood, node: Node) -> bool:
    """Whether any of `NEARBY` may have a start for this model."""
    kernel, roles = node.layout.kernel, set(node.layout.roles.values())
    if kernel.discrete:
        return bool(roles & {"zero", "dispersion"})
    return isinstance(kernel, Tweedie) or truncated_starts.has_plateau(likelihood, node)
