"""Fixed parameters, users' own families, and fits that survive pickling."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, special, stats

import icselect as ics
from icselect.families.builtin import catalogue

RNG = np.random.default_rng(1)
Z = RNG.normal(size=150)
LOSSES = 1000 * np.exp(0.3 * Z + 0.6 * RNG.logistic(size=150))
COUNTS = RNG.negative_binomial(2, 0.4, 150)
DATA = {"x": LOSSES, "c": COUNTS, "z": Z}


def test_a_fixed_parameter_leaves_k():
    fit = ics.severity(LOSSES, families=[ics.family("gamma").fix(alpha=2)]).best
    assert (fit.name, fit.k) == ("gamma(alpha=2)", 1)
    assert fit.params == pytest.approx({"alpha": 2, "theta": LOSSES.mean() / 2})
    assert np.isnan(fit.se["alpha"])
    assert fit.loglik == pytest.approx(stats.gamma.logpdf(LOSSES, 2, scale=LOSSES.mean() / 2).sum())


def test_every_parameter_can_be_fixed_at_once():
    fit = ics.severity(LOSSES, families=[ics.family("pareto").fix(theta=2000).fix(alpha=3)]).best
    assert (fit.name, fit.k, fit.status) == ("pareto(alpha=3, theta=2000)", 0, "ok")
    assert fit.loglik == pytest.approx(stats.lomax.logpdf(LOSSES, 3, scale=2000).sum())


@pytest.mark.parametrize(
    ("outcome", "column", "name"),
    [
        *(("severity", "x", name) for name in catalogue("severity").listed),
        *(("counts", "c", name) for name in ("negbin", "negbin1", "com_poisson", "hurdle_negbin")),
        *(("continuous", "x", name) for name in catalogue("continuous").names),
    ],
)
def test_fixing_a_parameter_at_its_estimate_changes_only_k(outcome, column, name):
    run = getattr(ics, outcome)
    free = run(column, DATA, families=name).best
    own = {parameter.name for parameter in ics.family(name).parameters}
    values = free.params if free.limit in (None, name) else {}
    assert set(values) == own or free.status == "boundary"
    for parameter, value in values.items():
        held = run(column, DATA, families=[ics.family(name).fix(**{parameter: value})]).best
        assert (held.k, held.loglik) == (free.k - 1, pytest.approx(free.loglik, abs=1e-5))
        assert held.params[parameter] == pytest.approx(value)


def test_a_parameter_that_mixes_predictors():
    def loglik(log_mu):
        return stats.invgauss.logpdf(LOSSES, np.exp(log_mu) / 300, scale=300).sum()

    fit = ics.severity(LOSSES, families="inverse_gaussian", fixed={"inverse_gaussian": {"theta": 300}}).best
    assert fit.loglik == pytest.approx(-optimize.minimize_scalar(lambda p: -loglik(p), (6, 8)).fun)


def test_mixture_weights_for_given_means():
    family = ics.family("mixed_exponential_2").fix(theta_1=20000, theta_2=1000)
    parts = stats.expon.pdf(LOSSES[:, None], scale=[20000, 1000])
    best = optimize.minimize_scalar(lambda w: -np.log(parts @ [w, 1 - w]).sum(), bounds=(0, 1))
    fit = ics.severity(LOSSES, families=[family]).best
    assert (fit.k, fit.loglik, fit.params["weight_1"]) == pytest.approx((1, -best.fun, best.x), abs=1e-4)


def test_mixture_with_a_given_weight_and_sigmas():
    given = {"weight_1": 0.2, "sigma_1": 2, "sigma_3": 0.5, "mu_2": 7}
    fit = ics.severity(LOSSES, families=[ics.family("mixed_lognormal_3").fix(**given)]).best
    mu, sigma, weight = np.reshape(list(fit.params.values()), (3, 3)).T
    density = stats.lognorm.pdf(LOSSES[:, None], sigma, scale=np.exp(mu)) @ weight
    assert (fit.k, weight.sum(), fit.loglik) == pytest.approx((4, 1, np.log(density).sum()))
    assert {name: fit.params[name] for name in given} == pytest.approx(given)


def test_limits_that_still_hold_are_kept_and_others_dropped():
    x = np.array([100, 200, 300, 400, 500])
    result = ics.severity(x, families=[ics.family("burr").fix(gamma=2), ics.family("pareto").fix(alpha=3)])
    burr, pareto = result["burr(gamma=2)"], result["pareto(alpha=3)"]
    assert burr.limit == "weibull"
    assert burr.loglik == pytest.approx(stats.weibull_min.logpdf(x, 2, scale=np.mean(x**2) ** 0.5).sum())
    assert pareto.status == "ok"
    assert pareto.loglik < stats.expon.logpdf(x, scale=300).sum() - 0.1


def test_a_fixed_family_follows_the_options():
    m, x = np.array([3, 10, 25, 7]), np.array([400, 520, 610, 380])
    fit = ics.severity(x, mean_of=m, families=[ics.family("gamma").fix(alpha=2)]).best
    assert fit.params["theta"] == pytest.approx(np.average(x, weights=m) / 2)
    fit = ics.severity(x, deductible=300, families=[ics.family("gpd").fix(xi=0)]).best
    assert fit.params["sigma"] == pytest.approx(x.mean() - 300)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("gamma", {"alpah": 2}, "Did you mean 'alpha'"),
        ("gamma", {"alpha": 0}, "between 0 and inf"),
        ("gamma", {"alpha": np.nan}, "cannot be nan"),
        ("gamma", {"alpha": "2"}, "at a number"),
        ("gpd", {"xi": -2}, "between -1 and inf"),
        ("student_t", {"df": 0.5}, "between 1 and inf"),
        ("binomial", {"trials": 7.5}, "whole number"),
        ("poisson", {"mu": 2}, "coefficients only"),
        ("mixed_exponential_2", {"weight_1": 0.2, "weight_2": 0.3}, "add up to 1"),
        ("mixed_exponential_3", {"weight_1": 0.6, "weight_3": 0.5}, "add up to 1"),
        ("gama", {}, "Did you mean 'gamma'"),
    ],
)
def test_bad_names_and_values(name, values, message):
    with pytest.raises(ics.InputError, match=message):
        ics.family(name).fix(**values)


def test_a_parameter_name_that_is_not_text_is_refused():
    with pytest.raises(ics.InputError, match="no parameter 1"):
        ics.severity("x", DATA, families="gamma", fixed={"gamma": {1: 2}})


def test_a_fixed_scale_cannot_take_covariates():
    with pytest.raises(ics.InputError, match="terms act on theta"):
        ics.severity("x ~ z", DATA, fixed={"gamma": {"theta": 100}})


def weibull_log_survival(x, tau, theta):
    return -((x / theta) ** tau)


def weibull_log_density(x, tau, theta):
    return np.log(tau / x) + tau * np.log(x / theta) - (x / theta) ** tau


WEIBULL_KINDS = {"tau": "positive", "theta": "scale"}
OWN_WEIBULL = ics.Family.define("own", weibull_log_density, weibull_log_survival, WEIBULL_KINDS, spread="tau")


def assert_same_fit(own, built_in):
    assert (own.status, own.k, own.loglik) == (
        built_in.status,
        built_in.k,
        pytest.approx(built_in.loglik, abs=1e-5),
    )
    for method in ("mean", "var", "median"):
        ours, theirs = (getattr(fit.distribution(), method)() for fit in (own, built_in))
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)


@pytest.mark.parametrize(("unit", "power"), [(1e-6, 1), (1e9, 1), (1, 0.01)])
def test_own_family_takes_every_option_in_any_unit(unit, power):
    x = unit * LOSSES**power
    low, high = np.quantile(x, [0.1, 0.9])
    data = {"x": x[x > low], "z": Z[x > low]}
    result = ics.severity(
        "x ~ z", data, deductible=low, limit=high, dispersion="z", families=[OWN_WEIBULL, "weibull"]
    )
    assert_same_fit(result["own"], result["weibull"])
    assert result["own"].se["z"] == pytest.approx(result["weibull"].se["z"], rel=1e-4)


def test_own_family_with_a_rate_and_no_scale():
    family = ics.Family.define(
        "own",
        lambda x, a, rate: a * np.log(rate) + (a - 1) * np.log(x) - rate * x - special.gammaln(a),
        lambda x, a, rate: np.log(special.gammaincc(a, rate * x)),
        {"a": "positive", "rate": "positive"},
    )
    result = ics.severity(LOSSES * 1e7, families=[family, "gamma"])
    assert_same_fit(result["own"], result["gamma"])
    with pytest.raises(ics.InputError, match="no scale or location"):
        ics.severity("x ~ z", DATA, families=[family])


@pytest.mark.parametrize(
    ("outcome", "formula", "distribution", "name"),
    [
        ("severity", "x", stats.fisk, "loglogistic"),  # no variance, and a survival function found as 1 − F
        ("severity", "x", stats.burr12, "burr"),
        ("counts", "c ~ z", stats.nbinom, "negbin1"),
        ("continuous", "x", stats.t, "student_t"),
        ("continuous", "boxcox(x) ~ 1", stats.norm, "normal"),
    ],
)
def test_scipy_distributions(outcome, formula, distribution, name):
    result = getattr(ics, outcome)(formula, DATA, families=[ics.Family.from_scipy(distribution, "own"), name])
    assert_same_fit(result["own"], result[name])


def test_moments_of_counts_with_a_power_tail():
    family = ics.Family.from_scipy(stats.yulesimon).fix(alpha=1.5)
    distribution = ics.counts([1, 2, 1, 7], families=[family]).best.distribution()
    assert (distribution.mean(), distribution.var()) == (pytest.approx(3, rel=1e-5), np.inf)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"log_density": lambda x, tau, theta: weibull_log_density(x, tau, theta) - np.log(tau)},
            "every constant",
        ),
        ({"log_survival": lambda x, tau, theta: np.exp(weibull_log_survival(x, tau, theta))}, "from 1 to 0"),
        ({"log_cdf": weibull_log_survival}, "do not add up"),
        ({"log_density": lambda x, shape, theta: x}, "raised TypeError"),
        ({"parameters": {"tau": "postive", "theta": "scale"}}, "kind of tau"),
        ({"parameters": {"tau": "scale", "theta": "scale"}}, "Only one"),
        ({"parameters": ["tau", "theta"]}, "maps names to kinds"),
        ({"support": "real"}, 'one "location"'),
        ({"start": {"tau": -1}}, "inside its range"),
        ({"spread": "sigma"}, "no parameter 'sigma'"),
    ],
)
def test_own_family_is_checked(changes, message):
    good = {
        "log_density": weibull_log_density,
        "log_survival": weibull_log_survival,
        "parameters": WEIBULL_KINDS,
    }
    with pytest.raises(ics.InputError, match=message):
        ics.Family.define("own", **good | changes)


@pytest.mark.parametrize(
    ("distribution", "message"), [(stats.gamma(2), "unfrozen"), (stats.binom, "whole number")]
)
def test_unsuitable_scipy_distributions(distribution, message):
    with pytest.raises(ics.InputError, match=message):
        ics.Family.from_scipy(distribution)


def test_results_survive_pickling_in_another_process(tmp_path):
    families = ["lognormal", "burr", "gpd", "mixed_exponential_2", ics.family("gamma").fix(alpha=2)]
    results = [
        ics.severity("x ~ z", {"x": LOSSES + 500, "z": Z}, deductible=500, families=families),
        ics.counts("c", DATA, families=["hurdle_negbin", ics.Family.from_scipy(stats.nbinom)]),
        ics.continuous("boxcox(x) ~ z", DATA),
    ]
    (tmp_path / "results").write_bytes(pickle.dumps(results))
    code = (
        "import pickle; results = pickle.load(open('results', 'rb'));"
        "print([result[name].pointwise().sum().item() for result in results for name in result])"
    )
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    ).stdout
    assert json.loads(printed) == pytest.approx(
        [result[name].loglik for result in results for name in result]
    )
