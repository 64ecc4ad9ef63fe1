"""Binary and continuous outcomes, against statsmodels, SciPy and the reference fits."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import integrate, optimize, special, stats

import icselect as ics
from tests.references import each_case

LINKS = {
    "logit": sm.families.links.Logit,
    "probit": sm.families.links.Probit,
    "cloglog": sm.families.links.CLogLog,
}


@each_case("binary", "continuous")
def test_reference_fits(case):
    result = case.run(families=list(case["fits"]))
    for name, expected in case["fits"].items():
        fit = result[name]
        assert (fit.status, fit.k) == ("ok", expected["k"])
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-5)
        assert fit.coef == pytest.approx(expected["coef"], rel=1e-5)
        assert fit.params == pytest.approx(expected.get("params", {}), rel=1e-4)
        # The references divide a normal's squared residuals by n, and we by n − p.
        factor = (fit.n / (fit.n - len(fit.coef))) ** 0.5 if name == "normal" else 1
        assert {term: fit.se[term] / factor for term in fit.coef} == pytest.approx(expected["se"], rel=1e-3)


@pytest.mark.parametrize("link", LINKS)
def test_trials_keep_the_binomial_coefficient(link):
    rng = np.random.default_rng(1)
    x, m = rng.normal(size=60), rng.integers(1, 400, 60)
    y = rng.binomial(m, special.expit(x - 1))
    fit = ics.binary("y ~ x", {"y": y, "x": x, "m": m}, trials="m", families=link).best
    peer = sm.GLM(np.c_[y, m - y], sm.add_constant(x), sm.families.Binomial(LINKS[link]())).fit(tol=1e-12)
    assert (fit.n, fit.loglik) == (m.sum(), pytest.approx(stats.binom.logpmf(y, m, peer.mu).sum(), abs=1e-7))
    np.testing.assert_allclose(fit.predict(), m * peer.mu, rtol=1e-5)


@pytest.mark.parametrize("link", LINKS)
def test_complete_separation_across_a_narrow_gap(link):
    x = np.random.default_rng(2).lognormal(0, 2.5, 1000)
    fit = ics.binary("y ~ x", {"y": x > np.median(x), "x": x}, families=link).best
    assert (fit.status, fit.limit, fit.coef["x"]) == ("boundary", "x", np.inf)
    assert fit.loglik == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(fit.distribution().sf(0), x > np.median(x), atol=1e-4)
    np.testing.assert_allclose(fit.predict(), x > np.median(x), atol=1e-4)


@pytest.mark.parametrize("link", LINKS)
def test_quasi_complete_separation_names_only_its_term(link):
    rng = np.random.default_rng(3)
    g, x = np.arange(120) % 2, rng.normal(size=120)
    y = np.where(g == 1, 1, rng.random(120) < 0.4)
    fit = ics.binary("y ~ x + g", {"y": y, "x": x, "g": g}, families=link).best
    rest = sm.GLM(y[g == 0], sm.add_constant(x[g == 0]), sm.families.Binomial(LINKS[link]())).fit(tol=1e-12)
    assert (fit.status, fit.limit, fit.k) == ("boundary", "g", 3)
    assert (fit.loglik, fit.coef["x"]) == pytest.approx((rest.llf, rest.params[1]), abs=1e-4)


def test_student_ends_at_the_normal_or_the_cauchy():
    rng = np.random.default_rng(4)
    for y, limit, peer in (
        (rng.random(80), "normal", stats.norm),
        (rng.standard_t(0.5, 80), "cauchy", stats.cauchy),
    ):
        fit = ics.continuous(y)["student_t"]
        assert (fit.status, fit.limit, fit.k) == ("boundary", limit, 3)
        assert fit.loglik == pytest.approx(peer.logpdf(y, *peer.fit(y)).sum(), abs=1e-5)


def test_student_fails_where_most_values_are_tied():
    fit = ics.continuous([1, 1, 1, 1, 1, 1, 2, 3, 9])["student_t"]
    assert fit.status == "failed"
    assert "unbounded" in fit.reason


def test_a_severity_family_needs_a_positive_response():
    result = ics.continuous([0, 1, 2, 5, 9], families=["normal", "gamma", "weibull"])
    assert result.best.name == "normal"
    assert all("positive response" in result[name].reason for name in ("gamma", "weibull"))


def test_a_family_of_another_outcome_is_refused():
    with pytest.raises(ics.InputError, match="poisson is a counts family"):
        ics.continuous([1, 2, 4], families=[ics.family("poisson")])


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(5)
    x = rng.normal(size=150)
    return x, special.inv_boxcox(4 + x + 0.6 * rng.normal(size=150), 0.4)


def best_box_cox(y, design):
    def deviance(power):
        return -sm.OLS(special.boxcox(y, power), design).fit().llf - (power - 1) * np.log(y).sum()

    found = optimize.minimize_scalar(deviance, bounds=(-3, 3), options={"xatol": 1e-9})
    return found.x, -found.fun


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_box_cox_is_the_profile_maximum_in_any_unit(skewed, unit):
    x, y = skewed
    power, loglik = best_box_cox(y, sm.add_constant(x))
    fit = ics.continuous("boxcox(y) ~ x", {"y": y * unit, "x": x})["normal"]
    assert (fit.status, fit.k) == ("ok", 4)
    assert (fit.params["lambda"], fit.loglik) == pytest.approx((power, loglik - 150 * np.log(unit)), abs=1e-5)


def test_box_cox_of_values_that_barely_vary():
    y = 1000 + 0.01 * np.random.default_rng(7).gamma(4, size=100)
    best = optimize.minimize_scalar(lambda p: -stats.boxcox_llf(1e5 * p, y / 1000), bounds=(-9, 9))
    fit = ics.continuous("boxcox(y) ~ 1", {"y": y})["normal"]
    assert (fit.status, fit.params["lambda"]) == ("ok", pytest.approx(1e5 * best.x, rel=1e-3))


def test_box_cox_without_an_intercept_does_not_divide_the_response(skewed):
    x, y = skewed
    fit = ics.continuous("boxcox(y) ~ 0 + x", {"y": y, "x": x + 5})["normal"]
    assert (fit.params["lambda"], fit.loglik) == pytest.approx(best_box_cox(y, x + 5), abs=1e-5)


def test_box_cox_predicts_the_mean_of_the_response(skewed):
    x, y = skewed
    fit = ics.continuous("boxcox(y) ~ x", {"y": y, "x": x})["normal"]
    power, divisor, scale = (fit.params[name] for name in ("lambda", "divisor", "scale"))
    transformed = stats.norm(fit.coef["Intercept"] + 2 * fit.coef["x"], scale)
    mean = integrate.quad(lambda w: special.inv_boxcox(w, power) * transformed.pdf(w), -1 / power, 5)[0]
    assert fit.predict({"x": [2.0]})[0] == pytest.approx(divisor * mean, rel=1e-7)
    assert fit.simulate(50, seed=1).min() > 0


def test_box_cox_has_no_mean_where_its_pole_is_within_reach():
    y = 1 / np.random.default_rng(6).uniform(0.05, 1, 200)
    fit = ics.continuous("boxcox(y) ~ 1", {"y": y})["normal"]
    assert fit.params["lambda"] < 0
    assert fit.distribution().mean() == np.inf
    assert np.isfinite(fit.simulate(20, seed=1)).all()
