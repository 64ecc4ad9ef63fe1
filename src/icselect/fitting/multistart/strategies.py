"""Every way to start a run, by the stage of a model's search in which it is tried.

tests/fitting/test_strategies.py has a case for each, whose maximum is missed without it.
"""

from icselect.fitting.multistart import count_starts, starts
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
# For the model's kinked limits, once it has been compared with them.
LIMIT_RESTARTS: tuple[Strategy, ...] = (starts.with_outer_slopes,)
