"""Averaged predictions and coefficients, against statsmodels' fits averaged by hand."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import icselect as ics

NEW = pd.DataFrame({"a": [0.5, -2.0], "b": [1.0, 0.0], "c": [0.0, 3.0]})


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
    frame["y"] = rng.poisson(np.exp(0.5 + 0.4 * frame.a + 0.1 * frame.b))
    frame["loss"] = rng.lognormal(5 + 0.3 * frame.a, 0.3)
    frame["yes"] = frame.y > 1
    return frame


def averaged(weights, values, errors):
    mean = weights @ values
    return mean, np.sqrt(weights @ (np.square(errors) + (values - mean) ** 2))


def test_a_search_is_averaged_over_the_models_within_ten(data):
    subsets = [terms for size in range(4) for terms in combinations("abc", size)]
    fits = [smf.poisson(f"y ~ {' + '.join(terms) or 1}", data).fit(disp=0) for terms in subsets]
    fits = [fit for fit in fits if fit.aic <= min(other.aic for other in fits) + 10]
    assert 1 < len(fits) < len(subsets)
    weights = np.exp(-np.array([fit.aic - fits[0].aic for fit in fits]) / 2)
    weights /= weights.sum()
    result = ics.counts("y ~ a + b + c", data, families=["poisson"], search="all")

    predictions = [fit.get_prediction(NEW) for fit in fits]
    mean, se = averaged(weights, np.array([p.predicted for p in predictions]), [p.se for p in predictions])
    assert_allclose(result.predict(NEW), mean, rtol=1e-6)
    table = result.predict(NEW, se=True)
    assert_allclose(table[["mean", "se"]].T, [mean, se], rtol=1e-5)
    assert_allclose(table["low"], mean * np.exp(-1.959964 * se / mean), rtol=1e-5)

    for name in ("Intercept", "a", "b", "c"):
        values, errors = np.array([(fit.params.get(name, 0), fit.bse.get(name, 0)) for fit in fits]).T
        expected = [*averaged(weights, values, errors), weights @ (errors > 0)]
        assert_allclose(result.coefficients.loc[name, ["averaged", "se", "weight"]], expected, rtol=1e-5)
        held = errors > 0
        conditional = averaged(weights[held] / weights[held].sum(), values[held], errors[held])
        assert_allclose(
            result.coefficients.loc[name, ["conditional", "conditional_se"]], conditional, rtol=1e-5
        )
    assert {"coefficients", "predictions"} <= set(result.record()["sections"])


def apart(result):
    table = result.coefficients
    assert len(result.findings["coefficients"].details.weights) > 1
    assert not table.isna().all().any() and not table["averaged"].isna().any()
    return list(table.index[table["share"] < 1 - 1e-9])


def test_loss_families_share_slopes_but_not_intercepts(data):
    result = ics.severity("loss ~ a", data, families=["gamma", "lognormal"])
    assert apart(result) == ["Intercept"]
    assert result.coefficients.loc["Intercept", "gamma"] == result["gamma"].coef["Intercept"]
    dispersed = ics.severity("loss ~ a", data, families=["gamma", "lognormal"], dispersion="b")
    assert "a" in apart(dispersed)


def test_a_main_effect_beside_its_interaction_is_another_thing(data):
    assert apart(ics.counts(["y ~ a + b", "y ~ a * b"], data, families=["poisson"])) == ["a", "b"]
    assert apart(ics.counts(["y ~ a + b", "y ~ a + I(b**3)"], data, families=["poisson"])) == [
        "b",
        "I(b ** 3)",
    ]


def test_other_links_and_scales_stay_side_by_side(data):
    assert apart(ics.binary("yes ~ a", data, families=["logit", "probit"])) == ["Intercept", "a"]
    result = ics.continuous(["log(loss) ~ a", "I(log(loss) * 2) ~ a + b"], data, families=["normal"])
    assert "a" in apart(result)


def test_a_limit_with_no_ground_up_mean_stays_out_of_predictions():
    losses = [1050, 1100, 1200, 1300, 1500, 2000, 4000, 9000]
    result = ics.severity(losses, deductible=1000, families=["lognormal", "exponential"])
    assert result["lognormal"].limit == "single_pareto"
    table = result.predict(se=True)
    assert_allclose(table["mean"], np.mean(losses) - 1000)
    assert_allclose(table["se"], (np.mean(losses) - 1000) / 8**0.5, rtol=1e-5)
    assert "lognormal" in table.attrs["notes"][0]


def test_the_standard_error_of_a_continuous_mean_follows_its_unit(data):
    frame = data.assign(v=1e9 * data.loss)
    table = ics.continuous("v ~ a", frame, families=["normal"]).predict(NEW, se=True)
    expected = smf.ols("v ~ a", frame).fit().get_prediction(NEW).se_mean
    assert_allclose(table["se"], expected, rtol=1e-5)


def test_successes_in_trials_stay_within_the_trials():
    table = ics.binary("y ~ 1", {"y": [7, 20], "n": [10, 20]}, trials="n", families=["logit"]).predict(
        se=True
    )
    odds = 9 * np.exp(1.959964 * (1 / 27 + 1 / 3) ** 0.5)
    assert_allclose(table["high"] / table["mean"], odds / (1 + odds) / 0.9, rtol=1e-5)


def test_a_chance_has_its_interval_on_the_logit_scale(data):
    table = ics.binary("yes ~ a", data, families=["logit"]).predict(NEW, se=True)
    fit = smf.logit("yes ~ a", data.astype(float)).fit(disp=0)
    assert_allclose(table[["low", "high"]], fit.get_prediction(NEW).conf_int(), rtol=1e-5)


def test_nothing_is_averaged_where_every_candidate_failed():
    result = ics.severity("y ~ x", {"y": [5, 5, 5, 5], "x": [1, 2, 3, 4]}, families=["gamma", "lognormal"])
    for average in (result.predict, lambda: result.coefficients):
        with pytest.raises(ics.InputError, match="No candidate could be fitted"):
            average()


def _weighted_average(result, name):
    table = result.table
    return sum(table.loc[model, "weight_aic"] * result[model].coef.get(name, 0.0) for model in table.index)


def test_a_column_whose_name_begins_another_is_averaged():
    rng = np.random.default_rng(3)
    rows = {"M": rng.normal(size=60), "M.F": rng.normal(size=60)}
    rows["y"] = rows["M"] + rng.normal(size=60)
    result = ics.continuous(["y ~ M", "y ~ M + `M.F`"], rows, families=["normal"], criterion="aic")
    assert result.coefficients.loc["M", "averaged"] == pytest.approx(_weighted_average(result, "M"))


def test_what_is_averaged_follows_the_family_and_not_its_name():
    y = np.random.default_rng(4).normal(size=40)
    held = ics.continuous(y, families=["normal", "student_t"], fixed={"student_t": {"df": 20}})
    assert held.coefficients.loc["Intercept", "averaged"] == pytest.approx(
        _weighted_average(held, "Intercept")
    )
    skewed = ics.continuous(y, families=["normal", ics.Family.from_scipy(scipy.stats.gumbel_r, "logistic")])
    assert skewed.table["delta_aic"].max() < 10
    assert skewed.coefficients.loc["Intercept", "averaged"] == pytest.approx(skewed.best.coef["Intercept"])


def test_links_that_cannot_be_averaged_together_are_averaged_within_the_leader_s(data):
    result = ics.binary(["yes ~ a", "yes ~ a + c"], data, families=["logit", "probit"], criterion="aic")
    family = result.best.family
    fits = [
        getattr(smf, family)(f"yes ~ {terms}", data.astype(float)).fit(disp=0) for terms in ("a", "a + c")
    ]
    weights = np.exp(-np.array([fit.aic for fit in fits]) / 2)
    table = result.coefficients
    for name in ("a", "c"):
        values, errors = np.array([(fit.params.get(name, 0), fit.bse.get(name, 0)) for fit in fits]).T
        expected = averaged(weights / weights.sum(), values, errors)
        assert_allclose(table.loc[name, ["averaged", "se"]], expected, rtol=1e-5)
    assert table.loc["c", "conditional"] == pytest.approx(fits[1].params["c"])
    assert f"Averaged within {family} only" in " ".join(table.attrs["notes"])


def test_one_model_s_average_is_its_own_t_interval(data):
    table = ics.continuous("loss ~ a", data.head(12), families=["normal"]).coefficients
    assert_allclose(table[["low", "high"]], smf.ols("loss ~ a", data.head(12)).fit().conf_int(), rtol=1e-5)


@pytest.mark.parametrize("families", [None, ["normal", "student_t"]])
def test_students_t_of_a_logarithm_does_not_make_the_average_infinite(families):
    rng = np.random.default_rng(0)
    x = np.repeat([0.0, 1.0], 500)
    data = {"x": x, "y": np.exp(1 + 0.5 * x + 0.3 * rng.standard_t(5, 1000))}
    result = ics.continuous("log(y) ~ x", data, families=families)
    assert np.isinf(result["student_t"].predict({"x": [0]}))
    assert families is None or result.table.loc["normal", "delta_aic"] > 10
    effects, observed = result.effects("x"), data["y"].reshape(2, 500).mean(axis=1)
    assert effects["estimate"].to_numpy() == pytest.approx(observed, rel=0.03)
    assert result.predict({"x": [0, 1]}) == pytest.approx(observed, rel=0.03)
    assert "Left out, with no mean on the scale of the response: student_t." in effects.attrs["notes"]
    assert result.quantities().loc["recommended", "mean"] == pytest.approx(data["y"].mean(), rel=0.03)
