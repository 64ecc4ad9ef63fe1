"""Limits with an endpoint and covariates, against a trial of every face of the rows' convex hull."""

import numpy as np
import pytest
from scipy import optimize, spatial

import icselect as ics
from studies.random_losses import random_problem


def faces(covariates, y, side):
    """Each row's log endpoint, for every plane that touches the rows from below (−1) or above (1)."""
    planes = spatial.ConvexHull(np.column_stack([covariates, y])).equations
    planes = planes[side * planes[:, -2] > 1e-9]
    return -(planes[:, :-2] @ covariates.T + planes[:, -1:]) / planes[:, -2:-1]


def test_an_endpoint_is_not_lost_below_the_deductibles():
    rng = np.random.default_rng(2)
    x = np.column_stack([rng.standard_normal(18_000), rng.binomial(1, 0.4, 18_000)])
    loss = 1000 * (1 + rng.pareto(1.5, 18_000)) * np.exp(x @ [0.3, -0.4])
    deductible = rng.uniform(200, 2500, 18_000)
    kept = np.flatnonzero(loss > deductible)[:3000]
    x, y, floor = x[kept], np.log(loss[kept]), np.log(deductible[kept])
    excess = (y - np.maximum(faces(x, y, -1), floor)).sum(axis=1).min()
    table = {"loss": loss[kept], "age": x[:, 0], "urban": x[:, 1], "deductible": deductible[kept]}
    fit = ics.severity("loss ~ age + urban", table, deductible="deductible", families="burr").best
    assert fit.limit == "single_pareto"
    assert fit.loglik == pytest.approx(3000 * (np.log(3000 / excess) - 1) - y.sum(), abs=1e-4)


def test_a_truncated_endpoint_rests_on_the_best_corner_whatever_else_is_fitted():
    problem = random_problem(41)
    y, low, high = np.log([problem.lower, problem.floor, problem.ceiling])

    def best(top):
        def loss(tau):
            window = np.expm1(tau * (np.minimum(high, top) - low)) / tau
            return -problem.weights @ (tau * (y - low) - np.log(window) - y)

        return -optimize.minimize_scalar(loss, bounds=(1e-9, 5), options={"xatol": 1e-9}).fun

    formula, table, options = problem.arguments()
    fit = ics.severity(formula, table, families="inverse_burr", **options).best
    assert fit.loglik == pytest.approx(max(map(best, faces(problem.design[:, 1:], y, 1))), abs=1e-4)
