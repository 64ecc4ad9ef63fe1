import math

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics

A = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 7, 5, 12, 9, 25, 31]}


@pytest.fixture(scope="module")
def santiago():
    families = ["poisson", "negbin", "hurdle_poisson", "zero_inflated_negbin"]
    return ics.counts(
        "operations ~ lower + vendors + budget + population", ics.example("santiago"), families=families
    )


def test_estimates_are_those_of_r(santiago):
    """MASS::glm.nb and pscl::hurdle, with standard errors from the observed information."""
    fit = santiago["negbin"]
    assert fit.params == pytest.approx({"theta": 0.36752}, rel=1e-4)
    assert (fit.coef["lower"], fit.se["lower"]) == pytest.approx((-0.046409, 0.025633), rel=1e-4)
    assert set(fit.se) == {*fit.params, *fit.coef}
    hurdle = santiago["hurdle_poisson"]
    assert hurdle.zero_coef == pytest.approx({"Intercept": math.log(16 / 18)})
    assert hurdle.se["zero:Intercept"] == pytest.approx(math.sqrt(1 / 16 + 1 / 18))


def test_the_summary_gives_rate_ratios_and_boundaries_in_words(santiago):
    lines = [line for line in santiago["negbin"].summary().splitlines() if line.startswith("lower")]
    estimate, half = -0.046409, 1.959964 * 0.025633
    interval = [estimate, estimate - half, estimate + half]
    expected = [estimate, 0.025633, *interval[1:], 0.070, *np.exp(interval)]  # p at z = 1.81
    assert [float(cell) for line in lines for cell in line.split()[1:]] == pytest.approx(expected, rel=2e-3)
    assert "at a boundary" in santiago["zero_inflated_negbin"].summary()
    assert "a positive count" in santiago["hurdle_poisson"].summary()


def test_the_summary_names_aliased_columns_and_odds_ratios():
    data = {"x": A["x"], "twice": [2 * x for x in A["x"]], "y": [0, 1, 0, 0, 1, 0, 1, 1]}
    result = ics.binary("y ~ x + twice", data)
    assert "odds ratio" in result["logit"].summary()
    assert "ratio" not in result["probit"].summary()
    assert "of k: twice." in result["logit"].summary()


def test_prediction_uses_the_new_rows_exposure():
    data = {"claims": [1, 0, 1, 2, 1], "years": [0.5, 1, 0.25, 1, 0.75]}
    fit = ics.counts("claims", data, exposure="years", families=["poisson"]).best
    assert fit.predict({"years": [1, 7]}) == pytest.approx([5 / 3.5, 10])
    assert fit.predict().sum() == pytest.approx(5)


def test_a_zero_truncated_model_predicts_and_simulates_positive_counts():
    fit = ics.counts([1, 1, 1, 2, 3], zero_truncated=True, families=["poisson"]).best
    assert fit.predict() == pytest.approx([1.6] * 5)  # the likelihood equation matches the sample mean
    assert fit.simulate(200, seed=1).min() == 1


def test_a_limit_that_exists_only_above_the_deductible_predicts_there():
    losses = [1050, 1100, 1200, 1300, 1500, 2000, 4000, 60000]
    fit = ics.severity(losses, deductible=1000, families=["lognormal"]).best
    alpha = 8 / np.log(np.array(losses) / 1000).sum()
    assert fit.predict()[0] == pytest.approx(1000 * alpha / (alpha - 1), rel=1e-5)


def test_simulated_payments_are_recorded_as_the_real_ones_were():
    options = {"deductible": [500, 100, 500], "limit": 900, "coinsurance": 0.5, "weights": [3, 1, 2]}
    fit = ics.severity([100, 400, 900], amounts="payments", families=["exponential"], **options).best
    draws = fit.simulate(20_000, seed=3)
    scale = (3 * 100 + 400 + 2 * 900) / 4  # the payments are exponential too: their total over the exact ones
    assert draws.shape == (6, 20_000)
    assert (draws.min() >= 0, draws.max()) == (True, pytest.approx(900))
    assert draws.mean() == pytest.approx(scale * -math.expm1(-900 / scale), rel=0.01)
    assert np.array_equal(draws, fit.simulate(20_000, seed=3))
    assert fit.predict() == pytest.approx([2 * scale] * 3)


@pytest.mark.parametrize("arguments", [(0,), (2.5,), (10**12,), (1, -1)])
def test_impossible_simulations_are_refused(santiago, arguments):
    with pytest.raises(ics.InputError):
        santiago.best.simulate(*arguments)


def test_a_log_response_is_predicted_on_its_own_scale():
    result = ics.continuous("log(y) ~ x", A, families=["normal", "logistic"])
    slope, intercept = np.polyfit(A["x"], np.log(A["y"]), 1)
    centre = intercept + slope * np.array(A["x"])
    expected = stats.lognorm(np.std(np.log(A["y"]) - centre), scale=np.exp(centre))
    ours = result["normal"].distribution()
    for method in ("mean", "var", "median"):
        assert getattr(ours, method)() == pytest.approx(getattr(expected, method)(), rel=1e-6)
    for method, argument in [("pdf", 6), ("cdf", 6), ("sf", 6), ("cdf", -1), ("pdf", -1), ("ppf", 0.9)]:
        assert getattr(ours, method)(argument) == pytest.approx(getattr(expected, method)(argument), rel=1e-5)
    assert np.log(result["normal"].simulate(4000, seed=1)).mean(axis=1) == pytest.approx(centre, abs=0.03)
    logistic = result["logistic"]
    loglogistic = stats.fisk(1 / logistic.params["scale"], scale=math.exp(logistic.coef["Intercept"]))
    assert logistic.predict({"x": [0]}) == pytest.approx([loglogistic.mean()], rel=1e-8)


def test_the_exponential_of_a_student_t_has_no_mean():
    y = np.exp(0.01 * np.random.default_rng(1).standard_t(6, 500))
    fit = ics.continuous("log(y) ~ 1", {"y": y}, families=["student_t"]).best
    assert (fit.status, fit.predict()[0]) == ("ok", math.inf)


def test_a_reciprocal_response_keeps_its_quantiles_in_order():
    fit = ics.continuous("I(1 / y) ~ 1", {"y": [0.9, 1.0, 1.05, 1.1, 1.2]}, families=["normal"]).best
    z = 1 / np.array([0.9, 1.0, 1.05, 1.1, 1.2])
    quantile = 1 / stats.norm(z.mean(), z.std()).ppf(0.1)
    assert fit.distribution().ppf(0.9) == pytest.approx(quantile, rel=1e-6)
    assert fit.distribution().cdf(quantile) == pytest.approx(0.9, rel=1e-6)


def test_a_result_can_be_sent_to_another_process(santiago):
    copy = cloudpickle.loads(cloudpickle.dumps(santiago))
    pd.testing.assert_frame_equal(copy.table, santiago.table)
    assert copy.best.predict() == pytest.approx(santiago.best.predict())


@pytest.mark.parametrize("width", [50, 58, 66])
def test_a_ratio_keeps_its_interval_beside_it_on_a_narrow_terminal(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    fit = ics.counts("operations ~ lower + vendors", ics.example("santiago"), families="poisson").best
    lines = fit.summary().splitlines()
    assert any(line.split()[-4:] == ["rate", "ratio", "2.5%", "97.5%"] for line in lines)
    assert max(map(len, lines)) <= width


def test_the_covariance_is_that_of_the_coefficients_as_they_are_named():
    import statsmodels.formula.api as smf

    rows = pd.read_csv(ics.example("visits"))
    ours = ics.counts("visits ~ age * care", rows, families="poisson").best.covariance
    theirs = smf.poisson("visits ~ age * care", rows).fit(disp=0).cov_params()
    assert ours.to_numpy() == pytest.approx(theirs.loc[ours.index, ours.index].to_numpy(), rel=1e-5)
    for result in (
        ics.counts("visits ~ age + (1 | clinic)", rows, families="negbin"),
        ics.counts("visits ~ age + care", rows, zero="age", families="hurdle_poisson", search="all"),
        ics.categorical("care ~ age", rows, cluster="clinic"),
    ):
        assert np.diag(result.best.covariance) ** 0.5 == pytest.approx(result.best.coefficients["se"])
