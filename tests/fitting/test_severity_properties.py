"""What must hold for any losses, on seeded random problems with every way of scheme them."""

from functools import cache

import numpy as np
import pytest

import icselect as ics
from studies.random_losses import random_problem
from studies.severity import challenge

CONTAINS = {
    "gamma": ["exponential"],
    "weibull": ["exponential"],
    "pareto": ["exponential"],
    "inverse_gamma": ["inverse_exponential"],
    "inverse_weibull": ["inverse_exponential"],
    "inverse_pareto": ["inverse_exponential"],
    "burr": ["pareto", "loglogistic", "paralogistic", "weibull"],
    "inverse_burr": ["inverse_pareto", "loglogistic", "inverse_paralogistic", "inverse_weibull"],
    "generalized_pareto": ["pareto", "inverse_pareto", "gamma", "inverse_gamma"],
    "generalized_gamma": ["gamma", "weibull", "lognormal", "inverse_gamma", "inverse_weibull"],
    "transformed_beta": ["burr", "inverse_burr", "generalized_pareto", "generalized_gamma"],
}
SIZES = [10, 10, 15, 25, 40, 70, 100, 200, 400, 1000, 10_000]
problems = pytest.mark.parametrize("seed", range(len(SIZES)))


def rank(formula, table, options, families="all"):
    return ics.severity(formula, table, families=families, **options)


@cache
def solved(seed):
    problem = random_problem(5000 + seed, SIZES[seed], SIZES[seed])
    return problem, rank(*problem.arguments())


def assert_same_fits(result, expected, shift=0.0):
    for name in expected:
        assert result[name].loglik + shift == pytest.approx(expected[name].loglik, abs=1e-4), name
        assert (result[name].status, result[name].n) == (expected[name].status, expected[name].n), name
    assert list(result) == list(expected)


@problems
def test_a_family_never_fits_worse_than_one_it_contains(seed):
    problem, together = solved(seed)
    for outer, inside in CONTAINS.items():
        alone = rank(*problem.arguments(), families=[outer])[outer]
        assert alone.loglik == pytest.approx(together[outer].loglik, abs=1e-4), outer
        assert all(alone.loglik >= together[inner].loglik - 1e-6 for inner in inside), outer


@problems
def test_the_currency_unit_and_the_order_of_rows_change_no_ranking(seed):
    problem, expected = solved(seed)
    unit, order = [1e-6, 1e9, 1e3][seed % 3], np.random.default_rng(seed).permutation(len(problem.lower))
    jacobian = np.log(unit) * problem.weights[problem.lower == problem.upper].sum()
    assert_same_fits(rank(*problem.arguments(unit, order)), expected, jacobian)


@problems
def test_weights_equal_repeated_rows(seed):
    formula, table, options = solved(seed)[0].arguments()
    table["count"] = np.random.default_rng(seed).integers(1, 4, len(table["loss"]))
    repeated = {name: values.repeat(table["count"]) for name, values in table.items()}
    assert_same_fits(rank(formula, repeated, options | {"weights": None}), rank(formula, table, options))


@pytest.mark.parametrize("n", [10, 60, 500, 10_000])
def test_payments_give_the_parameters_and_ranking_of_ground_up_amounts(n):
    rng = np.random.default_rng(n)
    loss, deductible = rng.lognormal(7.5, 1.3, 4 * n), rng.choice([100, 250, 1000], 4 * n)
    kept = np.flatnonzero(loss > deductible)[:n]
    loss, deductible = np.minimum(loss[kept], 20_000), deductible[kept]
    share, trend = rng.choice([0.7, 0.9, 1.0], n), 1.04 ** rng.integers(0, 5, n)
    common = {"deductible": deductible, "trend": trend, "families": "all"}
    ground_up = ics.severity(loss, limit=20_000, **common)
    largest = share * (20_000 - deductible)
    paid = ics.severity(
        share * (loss - deductible), amounts="payments", coinsurance=share, limit=largest, **common
    )
    assert_same_fits(paid, ground_up, np.log(share[loss < 20_000]).sum())
    for name in ground_up:
        assert dict(paid[name].params) == pytest.approx(dict(ground_up[name].params), rel=1e-3), name


@pytest.mark.parametrize("seed", range(8))
def test_a_slow_optimiser_does_no_better_and_plain_formulas_agree(seed):
    problem, result = solved(seed)
    family = ["weibull", "inverse_gaussian", "burr", "generalized_gamma"][seed % 4]
    shortfall, excess, _ = challenge(problem, family, result[family], np.random.default_rng(seed))
    assert -np.inf < shortfall < 1e-3
    assert abs(excess) < 1e-5


def test_a_peak_too_flat_to_verify_beside_a_limit_is_no_failure():
    problem = random_problem(119)
    fit = rank(*problem.arguments())["transformed_beta"]
    assert fit.status != "failed"
    assert challenge(problem, "transformed_beta", fit, np.random.default_rng(0))[0] < 1e-3
