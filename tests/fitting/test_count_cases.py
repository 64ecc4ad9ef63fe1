"""Small count problems whose answers are known, many of which established tools get wrong."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import icselect as ics
from icselect.families.counts import CATALOGUE


def fit(family, first, data=None, **options):
    return ics.counts(first, data, families=[family], **options)[family]


def maximum(loglik, low, high):
    options = {"xatol": 1e-11}
    return -optimize.minimize_scalar(lambda x: -loglik(x), bounds=(low, high), options=options).fun


def test_dispersion_is_counted():
    data = {"x": np.arange(16) / 8, "y": [0, 0, 0, 1, 0, 2, 0, 5, 0, 1, 9, 0, 3, 0, 14, 4]}
    assert fit("negbin", "y ~ x", data).aic == pytest.approx(62.269, abs=1e-3)


def test_n_is_the_sum_of_the_weights():
    assert fit("poisson", [0, 1, 2, 3], weights=[60, 25, 10, 5]).bic == pytest.approx(217.685, abs=1e-3)


def test_exposure_multiplies_the_mean():
    found = fit("poisson", [1, 0, 1, 2, 1], exposure=[0.5, 1, 0.25, 1, 0.75])
    assert found.aic == pytest.approx(14.554, abs=1e-3)


@pytest.mark.parametrize(
    "family", ["negbin", "negbin1", "poisson_inverse_gaussian", "generalized_poisson", "delaporte"]
)
def test_underdispersion_ends_at_the_poisson(family):
    found = fit(family, [1, 2, 2, 3, 2, 1, 3, 2])
    assert (found.status, found.limit) == ("boundary", "poisson")
    assert found.loglik == pytest.approx(-11.2658, abs=1e-4)


def test_a_separated_level_is_named():
    found = fit("poisson", "y ~ g", {"y": [0, 0, 0, 2, 3, 1], "g": [1, 1, 1, 0, 0, 0]})
    assert (found.status, found.limit) == ("boundary", "g")
    assert found.loglik == pytest.approx(-4.3260, abs=1e-4)


def test_a_saturated_fit_is_not_separation():
    found = fit("poisson", "y ~ g", {"y": [4, 1, 9], "g": ["a", "b", "c"]})
    assert found.status == "ok"
    assert found.loglik == pytest.approx(stats.poisson.logpmf([4, 1, 9], [4, 1, 9]).sum())


LONG_TAIL = np.repeat([1, 2, 3, 5, 9, 30], [40, 9, 4, 2, 1, 1])


@pytest.mark.parametrize("family", ["negbin", "negbin1"])
def test_a_truncated_long_tail_ends_at_the_logarithmic_series(family):
    found = fit(family, LONG_TAIL, zero_truncated=True)
    assert (found.status, found.limit, found.k) == ("boundary", "logarithmic", 2)
    assert found.loglik == pytest.approx(
        maximum(lambda p: stats.logser.logpmf(LONG_TAIL, p).sum(), 0.1, 0.99)
    )
    assert found.predict() == pytest.approx(LONG_TAIL.mean())
    assert found.simulate(400, seed=1).mean() == pytest.approx(LONG_TAIL.mean(), rel=0.03)


def test_a_hurdle_is_a_logit_plus_a_truncated_fit():
    y = np.concatenate([np.zeros(30), LONG_TAIL])
    for base in CATALOGUE.names[:9]:
        expected = (
            fit(base, LONG_TAIL, zero_truncated=True).loglik + stats.bernoulli.logpmf(y > 0, 57 / 87).sum()
        )
        assert fit(f"hurdle_{base}", y).loglik == pytest.approx(expected, abs=1e-5), base


def test_the_delaporte_finds_a_rare_outlier_that_negbin_does_not():
    rng = np.random.default_rng(55)
    x = rng.normal(size=700)
    y = rng.poisson(np.exp(1.5 + 0.3 * x))
    y[0] = y.max() + 3
    rows = rng.integers(700, size=700)
    result = ics.counts("y ~ x", {"y": y[rows], "x": x[rows]}, families=["negbin", "delaporte"])
    mean, theta, nu, k = np.exp(1.46 + 0.31 * x[rows, None]), 0.0115, 0.9907, np.arange(y.max() + 1)
    terms = stats.nbinom.pmf(k, theta, theta / (theta + (1 - nu) * mean)) * stats.poisson.pmf(
        y[rows, None] - k, nu * mean
    )
    assert result["negbin"].loglik < np.log(terms.sum(axis=1)).sum() <= result["delaporte"].loglik


def test_a_swollen_top_class_ends_the_delaporte_beyond_it():
    table = np.array([97, 141, 75, 67])
    found = fit("delaporte", [0, 1, 2, 3], weights=table, censored=[False, False, False, True])
    assert (found.status, found.limit) == ("boundary", "poisson_or_beyond")
    # The top class is matched exactly, and the others are a Poisson given that it is below 3.
    top = stats.bernoulli.logpmf([0, 1], 67 / 380) @ [313, 67]
    rest = maximum(
        lambda m: (stats.poisson.logpmf([0, 1, 2], m) - stats.poisson.logcdf(2, m)) @ table[:3], 0.1, 5
    )
    assert found.loglik == pytest.approx(top + rest)
    assert np.all(found.predict() == np.inf)
    assert np.mean(found.simulate(200, seed=1) == 3) == pytest.approx(67 / 380, abs=0.01)


def test_two_neighbouring_counts_end_at_the_narrowest_com_poisson():
    found = fit("com_poisson", [3, 4], weights=[30, 10])
    assert (found.status, found.limit) == ("boundary", "two_point")
    assert found.loglik == pytest.approx(30 * np.log(0.75) + 10 * np.log(0.25))


@pytest.mark.parametrize(("seed", "trials", "chance"), [(0, 6, 0.7), (1, 12, 0.4), (2, 40, 0.5), (3, 1, 0.3)])
def test_the_number_of_trials_is_profiled(seed, trials, chance):
    y = np.random.default_rng(seed).binomial(trials, chance, 150)
    profile = {m: stats.binom.logpmf(y, m, y.mean() / m).sum() for m in range(y.max(), 400)}
    found = fit("binomial", y)
    assert (found.k, found.params["trials"]) == (2, pytest.approx(max(profile, key=profile.get)))
    assert found.loglik == pytest.approx(max(profile.values()))


def test_overdispersion_leaves_the_binomial_at_the_poisson():
    assert fit("binomial", LONG_TAIL).limit == "poisson"


def test_known_trials_give_logistic_regression():
    rng = np.random.default_rng(4)
    x, trials = rng.standard_normal(80), rng.integers(1, 30, 80)
    y = rng.binomial(trials, 1 / (1 + np.exp(-x)))
    peer = sm.GLM(np.column_stack([y, trials - y]), sm.add_constant(x), sm.families.Binomial()).fit()
    found = fit("binomial", "y ~ x", {"y": y, "x": x, "m": trials}, trials="m")
    assert (found.k, found.loglik) == (2, pytest.approx(peer.llf))
    assert (found.coef["x"], found.se["x"]) == pytest.approx((peer.params[1], peer.bse[1]), rel=1e-5)


@pytest.mark.parametrize(
    ("family", "model", "options", "alpha"),
    [
        ("negbin", sm.NegativeBinomial, {}, lambda theta: 1 / theta),
        ("negbin1", sm.NegativeBinomial, {"loglike_method": "nb1"}, lambda phi: phi),
        ("generalized_poisson", sm.GeneralizedPoisson, {"p": 1}, lambda phi: phi - 1),
    ],
)
def test_the_documented_equivalents_in_statsmodels(family, model, options, alpha):
    rng = np.random.default_rng(8)
    x = rng.standard_normal(300)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.5 * x)))
    peer = model(y, sm.add_constant(x), **options).fit(disp=0)
    found = fit(family, "y ~ x", {"y": y, "x": x})
    assert found.loglik == pytest.approx(peer.llf)
    assert alpha(*found.params.values()) == pytest.approx(peer.params[-1], rel=1e-3)


def test_dispersion_terms_give_each_group_its_own_theta():
    rng = np.random.default_rng(5)
    group = np.arange(400) % 2
    y = rng.negative_binomial(np.where(group, 0.5, 4.0), 0.3)
    found = fit("negbin", "y ~ g", {"y": y, "g": group}, dispersion="g")
    parts = [y[group == level] for level in (0, 1)]
    expected = sum(
        maximum(lambda theta, y=y: stats.nbinom.logpmf(y, theta, theta / (theta + y.mean())).sum(), 0.01, 50)
        for y in parts
    )
    assert (found.k, found.loglik) == (4, pytest.approx(expected))


def test_extra_zeros_can_be_certain_for_the_most_extreme_rows():
    """No run from a constant zero part finds this supremum."""
    rng = np.random.default_rng(1)
    x, y = np.sort(rng.standard_normal(200)), rng.binomial(8, 0.2, 200)
    y[-3:] = 1, 0, 0
    found = fit("zero_inflated_poisson", "y ~ 1", {"y": y, "x": x}, zero="x")
    assert found.status == "boundary"
    assert found.loglik == pytest.approx(stats.poisson.logpmf(y[:-2], y[:-2].mean()).sum(), abs=1e-4)


@pytest.mark.parametrize("seed", [4, 16, 24])
def test_zero_terms_that_are_noise_end_at_a_boundary(seed):
    """The zeros that can be made certain lie across a thin gap, so the coefficients run to thousands."""
    rng = np.random.default_rng(seed)
    data = {"z": rng.normal(size=60), "u": rng.normal(size=60), "g": rng.choice(list("abc"), 60)}
    y = rng.poisson(1.5, 60)
    found = fit("zero_inflated_poisson", "y ~ 1", data | {"y": y}, zero="z + u + g")
    certain = found.distribution().pmf(0) > 0.99
    assert found.status == "boundary"
    assert found.loglik == pytest.approx(
        stats.poisson.logpmf(y[~certain], y[~certain].mean()).sum(), abs=1e-3
    )


def test_the_default_set_follows_the_options():
    rng = np.random.default_rng(7)
    data = {"y": rng.poisson(2, 60), "x": rng.standard_normal(60), "e": rng.uniform(0.5, 1, 60)}

    def tried(first, data=data, **options):
        return set(ics.counts(first, data, **options).table.index)

    assert "hurdle_negbin" in tried("y") & tried("y", exposure=2) & tried("y ~ x", zero="same")
    assert "hurdle_negbin" not in tried("y ~ x") | tried("y", exposure="e")
    assert "delaporte" in tried("y") - tried("y", censored=data["y"] == data["y"].max())
    assert "binomial" in tried("y", trials=12) - tried("y")
    assert tried(LONG_TAIL, None, zero_truncated=True) == set(CATALOGUE.names[:8])


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "hurdle_negbin"])
def test_a_zero_part_needs_zeros_to_be_observable(family):
    found = ics.counts(LONG_TAIL, families=["poisson", family], zero_truncated=True)[family]
    assert found.status == "failed"
    assert "zeros cannot be observed" in found.estimate.reason


def test_the_delaporte_finds_rare_outliers_beside_a_steep_slope():
    rng = np.random.default_rng(12)
    x = rng.normal(size=1200)
    y = rng.poisson(np.exp(1.4 + 0.8 * x))
    rows = rng.integers(1200, size=1200)
    x, y = x[rows], y[rows]
    result = ics.counts("y ~ x", {"y": y, "x": x}, families=["negbin", "delaporte"])
    found, k = result["delaporte"], np.arange(y.max() + 1)
    mean = np.exp(np.polyval(found.coefficients["estimate"].to_numpy()[::-1], x))[:, None]
    theta, nu = 1 / found.params["sigma"], found.params["nu"]
    varying = stats.nbinom.pmf(k, theta, theta / (theta + (1 - nu) * mean))
    loglik = np.log(np.sum(varying * stats.poisson.pmf(y[:, None] - k, nu * mean), axis=1)).sum()
    assert found.loglik == pytest.approx(loglik, abs=1e-6)
    assert loglik > result["negbin"].loglik + 1
    capped = {"y": np.minimum(y, 35), "x": x, "more": y >= 35}
    censored = ics.counts("y ~ x", capped, censored="more", families=["negbin", "delaporte"])
    assert censored["delaporte"].loglik > censored["negbin"].loglik + 1
