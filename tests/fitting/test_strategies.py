"""Each strategy for starting points has a case whose maximum is missed without it.

A case gives a function that fits it, and one that gives a fit's log-likelihood by a plain formula.
"""

import numpy as np
import pytest
from scipy import special, stats

import icselect as ics
from icselect.fitting.multistart import profiles, search, strategies
from studies import count_starts, outcomes
from studies.counts import excess
from studies.random_losses import random_problem
from studies.slow_severity import SlowLikelihood

STAGES = ("GENERAL", "FEW_ROWS", "NEARBY", "LIMIT_RESTARTS")


def losses(seed, draw, n, slope=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(n)
    return {"x": x, "y": np.exp(slope * x + getattr(rng, draw)(size=n))}


def mixture(formula, data):
    def loglik(fit):
        residuals = np.log(data["y"]) - fit.coef.get("x", 0) * data["x"]
        mu, sigma, weight = np.reshape(list(fit.params.values()), (2, 3)).T
        return np.log(stats.norm.pdf(residuals[:, None], mu, sigma) @ weight / data["y"]).sum()

    return lambda: ics.severity(formula, data, families="mixed_lognormal_2").best, loglik


def transformed_beta(y):
    def loglik(fit):
        alpha, gamma, tau, theta = (fit.params[name] for name in ("alpha", "gamma", "tau", "theta"))
        z = gamma * np.log(y / theta)
        return np.sum(
            np.log(gamma / y) + tau * z - (alpha + tau) * np.logaddexp(0, z) - special.betaln(alpha, tau)
        )

    return lambda: ics.severity(y, families="transformed_beta").best, loglik


def single_pareto(problem):
    """A Burr regression whose supremum is a single-parameter Pareto, under truncation on both sides."""
    formula, table, options = problem.arguments()

    def loglik(fit):
        alpha, log_theta = fit.params["alpha"], problem.design @ list(fit.coef.values())
        y, low, high = np.log([problem.lower, problem.floor, problem.ceiling])
        assert (y >= log_theta - 1e-6).all()
        window = np.exp(-alpha * np.maximum(low, log_theta)) - np.exp(-alpha * high)
        return problem.weights @ (np.log(alpha / window) - (alpha + 1) * y)

    return lambda: ics.severity(formula, table, families="burr", **options).best, loglik


def power_function(problem):
    """An inverse Burr regression whose supremum is a power function, under truncation on both sides."""
    formula, table, options = problem.arguments()

    def loglik(fit):
        tau, log_theta = fit.params["tau"], problem.design @ list(fit.coef.values())
        y, low, high = np.log([problem.lower, problem.floor, problem.ceiling])
        assert (y <= log_theta + 1e-6).all()
        window = np.exp(tau * np.minimum(high, log_theta)) - np.exp(tau * low)
        return problem.weights @ (np.log(tau / window) + (tau - 1) * y)

    return lambda: ics.severity(formula, table, families="inverse_burr", **options).best, loglik


def inverse_weibull(problem):
    formula, table, options = problem.arguments()

    def loglik(fit):
        law = stats.invweibull(fit.params["tau"], scale=np.exp(problem.design @ list(fit.coef.values())))
        window = law.sf(problem.floor) - law.sf(problem.ceiling)
        return problem.weights @ (law.logpdf(problem.lower) - np.log(window))

    return lambda: ics.severity(formula, table, families="inverse_weibull", **options).best, loglik


def counts(seed):
    problem = count_starts.make_problem(seed)
    return problem.fit, lambda fit: fit.loglik - excess(problem, fit)


def tweedie(seed):
    """About ten claims of nearly one size on each of 60 rows."""

    def problem():
        return outcomes.tweedie(np.random.default_rng(seed))

    def loglik(_):
        own = problem()
        return own.loglik(own.estimates())

    return lambda: problem().fit, loglik


def certain_zeros(family, **terms):
    """Too many rows for random starts. Only zeros lie beyond the last positive count."""
    rng = np.random.default_rng(1)
    x, y = np.sort(rng.standard_normal(2000)), rng.binomial(4, 0.3, 2000)
    y[-3:] = 1, 0, 0
    return (
        lambda: ics.counts("y ~ 1", {"y": y, "x": x}, families=family, **terms).best,
        lambda _: stats.poisson.logpmf(y[:-2], y[:-2].mean()).sum(),
    )


CASES = {
    "from_guesses": lambda: mixture("y", losses(0, "standard_normal", 100)),
    "from_submodels": lambda: transformed_beta(losses(57, "standard_normal", 40)["y"]),
    "from_residuals": lambda: mixture("y ~ x", losses(1, "standard_normal", 200, slope=1)),
    "beside_cusps": lambda: transformed_beta(losses(31, "laplace", 1000)["y"]),
    "with_outer_slopes": lambda: single_pareto(random_problem(6483, smallest=30, largest=200)),
    "with_inner_slopes": lambda: power_function(random_problem(2188, smallest=30, largest=200)),
    "steep_slopes": lambda: inverse_weibull(random_problem(500, smallest=30, largest=200)),
    "zero_steps": lambda: certain_zeros("zero_inflated_poisson", zero="x"),
    "spread_steps": lambda: certain_zeros("negbin", dispersion="x"),
    "random_starts": lambda: counts(7),
    "with_one_predictor_moved": lambda: counts(70139),
    "other_claim_sizes": lambda: tweedie(74),
}


def tilt_only_the_smallest(likelihood, starts, best, rivals):
    """Whether an endpoint's further starts find a corner can depend on rounding, so here most get none."""
    if starts.layout.family.name != "log_uniform":
        return best
    return profiles.tilt_endpoint(likelihood, starts, best, rivals)


@pytest.mark.parametrize(
    ("stage", "strategy"),
    [pytest.param(stage, own, id=own.__name__) for stage in STAGES for own in getattr(strategies, stage)],
)
def test_the_maximum_is_missed_without_the_strategy(stage, strategy, monkeypatch):
    monkeypatch.setattr(search, "tilt_endpoint", tilt_only_the_smallest)
    run, loglik = CASES[strategy.__name__]()
    fit = run()
    with np.errstate(all="ignore"):
        attained = loglik(fit)
    assert fit.loglik == pytest.approx(attained, abs=1e-4)

    def for_smallest_models(state):
        """A model with none inside it has no other start."""
        return iter(()) if state.node.inner or stage != "GENERAL" else strategy(state)

    rest = tuple(for_smallest_models if own is strategy else own for own in getattr(strategies, stage))
    monkeypatch.setattr(strategies, stage, rest)
    assert run().loglik < attained - 5e-4


def test_a_maximum_on_a_corner_is_missed_without_a_floor_under_the_spread(monkeypatch):
    run, loglik = counts(70605)
    fit = run()
    with np.errstate(all="ignore"):
        attained = loglik(fit)
    assert fit.loglik == pytest.approx(attained, abs=1e-4)
    monkeypatch.setattr(search, "has_corners", lambda _: False)
    assert not run().loglik > attained - 5e-4  # it fails, or falls short


@pytest.mark.parametrize(("seed", "family"), [(3150, "gamma"), (2188, "inverse_burr")])
def test_a_small_truncated_regression_does_not_depend_on_the_order_of_its_rows(seed, family):
    problem, logliks = random_problem(seed, smallest=30, largest=200), []
    for rows in (slice(None), slice(None, None, -1)):
        formula, table, options = problem.arguments(rows=rows)
        logliks.append(ics.severity(formula, table, families=family, **options).best.loglik)
    assert logliks[0] == pytest.approx(logliks[1], abs=1e-4)


def test_steep_slopes_are_tried_where_the_plateau_takes_another_shape():
    problem = random_problem(10831, smallest=30, largest=200)
    formula, table, options = problem.arguments()
    # Far from the maximum that gentle slopes lead to, which is 3 lower.
    point = np.array([4.679, -14.884, 2.232, -26.765])
    rows = problem.lower, problem.upper, problem.floor, problem.ceiling, problem.weights, problem.design
    attained = SlowLikelihood("inverse_gaussian", *rows).exactly(point)
    assert attained > -643
    assert ics.severity(formula, table, families="inverse_gaussian", **options).best.loglik > attained - 1e-6
