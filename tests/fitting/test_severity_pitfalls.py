"""Small inputs that established tools get wrong, and inputs that have no maximum."""

import numpy as np
import pytest
from scipy import optimize, stats

import icselect as ics
from icselect import fitting, outcomes
from icselect.data.prepare import prepare
from icselect.families.severity.limits import PARETO_FROM_SMALLEST

SPREAD_OUT = [120, 340, 560, 910, 1500, 2800, 5200, 9800, 24000, 88000]


def fit(family, *arguments, **options):
    return ics.severity(*arguments, families=[family], **options)[family]


def test_a_gamma_regression_maximises_its_dispersion_too():
    data = {"x": np.arange(1, 9), "y": [2, 3, 7, 5, 12, 9, 25, 31]}
    assert fit("gamma", "y ~ x", data).loglik == pytest.approx(-17.35807, abs=1e-5)


def test_n_counts_claims_and_not_bands():
    bands = {"from": [0, 100, 500, 2000], "to": [100, 500, 2000, np.inf], "claims": [30, 40, 20, 10]}
    lognormal = fit("lognormal", "from", bands, upper="to", weights="claims")
    assert lognormal.n == 100
    assert (lognormal.loglik, lognormal.bic) == pytest.approx((-128.2207, 265.652), abs=5e-4)


@pytest.mark.parametrize(
    ("family", "params", "loglik"),
    [
        ("gamma", {"alpha": 0.39391, "theta": 33822.4}, -100.5555),
        ("pareto", {"alpha": 0.70639, "theta": 1282.55}, -99.1984),
        ("weibull", {}, -99.8086),
    ],
)
def test_widely_spread_losses_need_no_rescaling_and_get_no_free_location(family, params, loglik):
    found = fit(family, SPREAD_OUT)
    assert (found.status, found.k) == ("ok", 2)
    assert found.loglik == pytest.approx(loglik, abs=5e-5)
    assert {name: found.params[name] for name in params} == pytest.approx(params, rel=2e-5)


def test_a_mean_that_does_not_exist_is_infinite():
    assert fit("pareto", SPREAD_OUT).distribution().mean() == np.inf


def test_a_pareto_on_light_losses_is_its_exponential_limit():
    pareto = fit("pareto", [100, 200, 300, 400, 500])
    assert (pareto.status, pareto.limit, pareto.k) == ("boundary", "exponential", 2)
    assert pareto.loglik == pytest.approx(-5 * np.log(300) - 5, abs=1e-9)
    assert pareto.distribution().sf(600) == pytest.approx(np.exp(-2))


def test_a_truncated_lognormal_on_its_ridge_is_a_single_pareto():
    lognormal = fit("lognormal", [1050, 1100, 1200, 1300, 1500, 2000, 4000, 60000], deductible=1000)
    assert (lognormal.status, lognormal.limit) == ("boundary", "single_pareto")
    assert lognormal.params["alpha"] == pytest.approx(1.11607, abs=1e-5)
    assert lognormal.loglik == pytest.approx(-69.5516, abs=5e-5)
    assert lognormal.distribution().sf(2000) == pytest.approx(2**-1.11607, rel=1e-5)
    assert lognormal.simulate(50, seed=1).min() >= 1000


def test_a_known_deductible_can_be_stated():
    exponential = fit("exponential", [600, 900, 1500], deductible=500)
    assert exponential.params["theta"] == pytest.approx(500)
    assert exponential.se["theta"] == pytest.approx(500 / np.sqrt(3), rel=1e-5)


@pytest.mark.parametrize("value", [1e-3, 1.0, 250.0, 7e8])
def test_equal_values_fail_every_family_that_can_collapse_onto_them(value):
    result = ics.severity([value] * 12, families="all")
    bounded = {"exponential", "inverse_exponential", "pareto", "inverse_pareto"}
    assert {name for name in result if result[name].status != "failed"} == bounded
    assert all("unbounded" in result[name].reason for name in set(result) - bounded)


def test_an_exact_regression_is_unbounded():
    data = {"x": np.arange(8.0), "y": 100 * np.exp(0.3 * np.arange(8.0))}
    result = ics.severity("y ~ x", data, families=["exponential", "lognormal", "gamma", "burr"])
    assert [name for name in result if result[name].status != "failed"] == ["exponential"]


def test_more_parameters_than_observations_fail_with_that_reason():
    result = ics.severity([100, 250], families=["gamma", "burr"])
    assert result["gamma"].status == "ok"
    assert result["burr"].status == "failed"
    assert "more parameters (3)" in result["burr"].reason


def test_three_bands_cannot_identify_three_parameters():
    bands = {"from": [0, 0, 100, 500], "to": [100, 100, 500, np.inf], "claims": [10, 20, 40, 30]}
    result = ics.severity(
        "from", bands, upper="to", weights="claims", families=["gamma", "generalized_gamma"]
    )
    assert result["gamma"].loglik == pytest.approx(60 * np.log(0.3) + 40 * np.log(0.4))
    assert result["generalized_gamma"].status != "ok"


def test_a_level_whose_losses_are_all_censored_is_separated():
    data = {"loss": [120, 300, 450, 900, 1000, 1000], "big": [0, 0, 0, 0, 1, 1]}
    weibull = fit("weibull", "loss ~ big", data, limit=1000)
    shape, _, scale = stats.weibull_min.fit(data["loss"][:4], floc=0)
    assert (weibull.status, weibull.limit, weibull.coef["big"]) == ("boundary", "big", np.inf)
    assert weibull.loglik == pytest.approx(
        stats.weibull_min.logpdf(data["loss"][:4], shape, 0, scale).sum(), abs=1e-6
    )


def test_a_wall_with_covariates_is_the_solution_of_a_linear_programme():
    rng = np.random.default_rng(5)
    x = rng.uniform(0, 2, 60)
    logs = 5 + 0.7 * x + rng.exponential(0.5, 60)
    burr = fit("burr", "loss ~ x", {"loss": np.exp(logs), "x": x})
    design = np.column_stack([np.ones(60), x])
    wall = optimize.linprog(-design.sum(axis=0), design, logs, bounds=(None, None)).x
    assert (burr.status, burr.limit) == ("boundary", "single_pareto")
    assert burr.loglik == pytest.approx(
        -60 * np.log(np.mean(logs - design @ wall)) - 60 - logs.sum(), abs=1e-4
    )


def test_the_kink_of_a_double_pareto_is_the_best_of_all_the_values():
    logs = np.random.default_rng(9).laplace(6, 0.8, 700)
    logs[:150] = 6.4
    distances = logs - logs[:, None]
    roots = np.sqrt(np.maximum(distances, 0).mean(axis=1)) + np.sqrt(np.maximum(-distances, 0).mean(axis=1))
    beta = fit("transformed_beta", np.exp(logs))
    assert beta.limit == "double_pareto"
    assert beta.loglik == pytest.approx(-1400 * np.log(roots.min()) - 700 - logs.sum(), abs=1e-6)


def test_dispersion_by_group_equals_separate_fits():
    rng = np.random.default_rng(2)
    groups = [rng.weibull(0.7, 150) * 900, rng.weibull(2.0, 120) * 300]
    data = {"loss": np.concatenate(groups), "kind": np.repeat(["a", "b"], [150, 120])}
    result = ics.severity(
        "loss ~ kind", data, dispersion="kind", families=["weibull", "gamma", "exponential"]
    )
    for name, law in (("weibull", stats.weibull_min), ("gamma", stats.gamma)):
        separate = sum(law.logpdf(group, *law.fit(group, floc=0)).sum() for group in groups)
        assert (result[name].loglik, result[name].k) == pytest.approx((separate, 4), abs=1e-5)
    assert result["exponential"].k == 2


def test_a_narrow_density_is_not_mistaken_for_a_spike():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 30))
    precise = ics.continuous("y ~ x", {"y": 3 * x + 1e-6 * noise, "x": x})
    plain = ics.continuous("y ~ x", {"y": noise, "x": x})
    for name in plain:
        assert precise[name].loglik == pytest.approx(plain[name].loglik + 30 * np.log(1e6), abs=1e-4)
    assert ics.counts([3 * 10**9] * 50, families="negbin").best.limit == "poisson"


@pytest.mark.parametrize("seed", range(4))
def test_a_huge_mean_beside_the_noise_changes_no_fit(seed):
    x, noise = np.arange(20.0), np.random.default_rng(seed).standard_normal(20)
    plain = ics.continuous("y ~ x", {"y": x + noise, "x": x})
    shifted = ics.continuous("y ~ x", {"y": 1.7e9 + x + noise, "x": x})
    for name in plain:
        assert shifted[name].status == plain[name].status
        assert shifted[name].loglik == pytest.approx(plain[name].loglik, abs=1e-4)


@pytest.mark.parametrize("mu", [-10.0, -60.0, -150.0])
def test_a_maximum_far_along_a_ridge_is_not_taken_for_its_limit(mu):

    edges = np.array([50, 100, 500, 2000, 9000])
    shares = -np.diff(stats.norm.sf(np.log(edges), mu, np.sqrt((6 - mu) / 0.44)))
    counts = np.round(1000 * shares / shares.sum())
    options = {"upper": edges[1:], "weights": counts, "deductible": 50, "truncated_above": 9000}

    def loss(point):  # in the normal's natural parameters, where the ridge is straight
        grid = np.linspace(np.log(edges[:-1]), np.log(edges[1:]), 2001)
        mass = np.trapezoid(np.exp(point[0] * grid + point[1] * grid**2), grid, axis=0)
        return -counts @ np.log(mass / mass.sum())

    best = optimize.minimize(loss, [-0.4, 0.0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-9})
    lognormal = fit("lognormal", edges[:-1], **options)
    assert best.x[1] < 0
    assert (lognormal.status, lognormal.loglik) == ("ok", pytest.approx(-best.fun, abs=2e-5))


@pytest.mark.parametrize("first", [440, 470, 490])
def test_a_wall_just_inside_the_first_band_is_found(first):
    """Every wall below the deductible fits alike, and the best lies only a little above it."""
    edges, counts = np.array([100, 200, 400, 800, 1600, np.inf]), np.array([first, 256, 128, 64, 64])
    rows = prepare(
        outcomes.outcome("severity"), edges[:-1], upper=edges[1:], weights=counts, deductible=100
    ).observations
    (found,) = fitting.fit(rows, [PARETO_FROM_SMALLEST])
    # Above the first band the counts halve exactly, and the wall can give that band any smaller share.
    share = first / counts.sum()
    expected = counts @ np.log([share, *((1 - share) * np.array([1 / 2, 1 / 4, 1 / 8, 1 / 8]))])
    assert found.loglik == pytest.approx(expected, abs=1e-6)
