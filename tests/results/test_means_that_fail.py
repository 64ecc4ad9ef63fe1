"""Predictions and effects where a model's own mean is infinite, unknown or erratic."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from scipy import integrate, special, stats

import icselect as ics
from icselect.cli import app

# Box and Cox (1964): survival times in tens of hours, by treatment and then by poison.
TIMES = "31 45 46 43 36 29 40 23 22 21 18 23 82 110 88 72 92 61 49 124 30 37 38 29 "
TIMES += "43 45 63 76 44 35 31 40 23 25 24 22 45 71 66 62 56 102 71 38 30 36 31 33"
POISONS = pd.DataFrame(
    {
        "time": np.array(TIMES.split(), dtype=float) / 100,
        "poison": np.tile(np.repeat([1, 2, 3], 4), 4),
        "treat": np.repeat(list("ABCD"), 12),
    }
)
TERMS = " ~ C(poison) + treat"
# Freireich and others (1963): weeks in remission. A plus marks a censored time.
WEEKS = "6 6 6 6+ 7 9+ 10 10+ 11+ 13 16 17+ 19+ 20+ 22 23 25+ 32+ 32+ 34+ 35+ "
WEEKS += "1 1 2 2 3 4 4 5 5 8 8 8 8 11 11 12 12 15 17 22 23"


@pytest.fixture(scope="module")
def trial():
    rng, n = np.random.default_rng(1), 300
    rows = pd.DataFrame({"arm": rng.choice(["a", "b"], n), "x": rng.normal(size=n), "g": np.arange(n) % 10})
    life = stats.fisk(0.8, scale=np.exp(1 + 0.7 * (rows.arm == "b") + 0.3 * rows.x)).rvs(random_state=rng)
    end = rng.uniform(4, 12, n)
    return rows.assign(life=life, time=np.minimum(life, end), died=life < end)


def lifetimes(trial, families=("loglogistic", "lognormal"), terms="arm + x"):
    return ics.severity(f"Surv(time, died) ~ {terms}", trial, families=families)


def restricted(distribution, cap):
    return integrate.quad_vec(distribution.sf, 0, cap, epsrel=1e-10)[0]


def by_scipy(fit, trial, arm):
    """The rows' distributions under a log-logistic or a lognormal, from its coefficients."""
    intercept, of_arm, of_x = fit.coef.values()
    scale = np.exp(intercept + of_arm * arm + of_x * trial.x.to_numpy())
    if fit.family == "lognormal":
        return stats.lognorm(fit.params["sigma"], scale=scale)
    return stats.fisk(fit.params["gamma"], scale=scale)


def drawn(result, term):
    result.plot("effects", term)
    return [row["estimate"] for row in result.record()["sections"]["effects"]["rows"]]


def test_lifetimes_with_no_mean_are_drawn_by_their_restricted_mean(trial):
    result, cap = lifetimes(trial), trial.time.max()
    assert np.isinf(result.predict()).all() and "restricted mean" in str(result.verdict)
    expected = sum(
        weight * np.array([restricted(by_scipy(result[name], trial, arm), cap).mean() for arm in (0, 1)])
        for name, weight in result.table["weight_aic"].items()
    )
    assert drawn(result, "arm") == pytest.approx(expected)
    effects = result.effects("arm", cap=cap)
    assert effects["estimate"].to_numpy() == pytest.approx(expected)
    assert effects["cap"].tolist() == [cap] * 2
    assert np.isinf(result.effects("arm")["estimate"]).all()
    assert "Without the cap it is infinite" in result.plot("effects").caption


def test_a_finite_mean_stays_the_default(trial):
    fit = lifetimes(trial)["lognormal"]
    effects = fit.effects("arm")
    assert "cap" not in effects
    assert effects["estimate"].tolist() == pytest.approx(
        [by_scipy(fit, trial, a).mean().mean() for a in (0, 1)]
    )


def test_a_mean_that_is_less_than_its_error_is_drawn_restricted_too():
    weeks = WEEKS.split()
    rows = pd.DataFrame({"weeks": [float(own.rstrip("+")) for own in weeks], "arm": np.repeat([0, 1], 21)})
    result = ics.severity("Surv(weeks, ended) ~ arm", rows.assign(ended=["+" not in own for own in weeks]))
    # The areas under the two Kaplan–Meier curves.
    assert drawn(result, "arm") == pytest.approx([23.29, 8.67], rel=0.02)
    assert result.effects("arm")["high"].min() > 1000


def test_an_exponentials_median_and_restricted_mean_have_their_closed_forms(trial):
    fit, groups = lifetimes(trial, "exponential", "arm").best, trial.groupby("arm")
    events = groups.died.sum().to_numpy()
    mean = groups.time.sum().to_numpy() / events
    median, capped, beyond = fit.effects("arm", median=True), fit.effects("arm", cap=5), np.exp(-5 / mean)
    assert median["estimate"].to_numpy() == pytest.approx(np.log(2) * mean)
    assert median["se"].to_numpy() == pytest.approx(np.log(2) * mean / np.sqrt(events), rel=1e-4)
    assert capped["estimate"].to_numpy() == pytest.approx(mean * (1 - beyond))
    slope = mean * (1 - beyond) - 5 * beyond  # in the log of the mean
    assert capped["se"].to_numpy() == pytest.approx(slope / np.sqrt(events), rel=1e-4)


@pytest.mark.parametrize("asked", [{"median": True}, {"cap": 6.0}])
def test_such_effects_under_random_effects_average_the_rows_predictions(trial, asked):
    rows = trial.assign(time=trial.time * np.exp(trial.g / 3))
    result = lifetimes(rows, "lognormal", "arm + (1 | g)")
    expected = [result.predict(rows.assign(arm=arm), **asked).mean() for arm in "ab"]
    assert result.effects("arm", **asked)["estimate"].tolist() == pytest.approx(expected, rel=1e-5)


def test_every_output_names_the_cap(trial, tmp_path):
    result, cap = lifetimes(trial), f"capped at {trial.time.max():.6g}"
    result.save(tmp_path / "report.html")
    assert cap in result.plot("effects").caption and cap in result.methods
    assert cap in result.plot("effects", "x", models=["loglogistic", "lognormal"]).caption
    result.save(tmp_path / "result.json")
    assert cap in ics.load(tmp_path / "result.json").plot("effects").caption
    result.effects("arm", median=True)  # medians do not join a table of capped means
    assert len(result.record()["sections"]["effects"]["rows"]) == 2
    assert "median" in result.plot("effects", "x").caption


def test_infinite_effects_of_losses_stand_and_are_drawn_capped(trial):
    result = ics.severity("life ~ arm", trial, families="loglogistic")
    effects = result.effects("arm")
    assert np.isinf(effects["estimate"]).all() and "`median` or `cap`" in " ".join(effects.attrs["notes"])
    assert "Without the cap it is infinite" in result.plot("effects").caption


def test_the_command_line_takes_a_cap_for_effects(trial, tmp_path):
    trial.to_csv(path := tmp_path / "trial.csv", index=False)
    call = ["severity", str(path), "Surv(time, died) ~ arm", "--effects", "arm", "--cap", "5"]
    assert "capped at 5," in " ".join(CliRunner().invoke(app, call).output.split())


def test_effects_that_have_no_meaning_are_refused(trial):
    with pytest.raises(ics.InputError, match="moves in steps"):
        ics.counts("g ~ arm", trial, families="poisson").effects("arm", median=True)
    with pytest.raises(ics.InputError, match="Categories have no"):
        ics.categorical("g ~ arm", trial.assign(g=trial.g % 3)).effects("arm", cap=1)
    with pytest.raises(ics.InputError, match="not both"):
        lifetimes(trial).effects("arm", median=True, cap=1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_negative_power_is_capped_at_the_largest_value_though_the_default_is_one_family(order):
    rows = POISONS[::order]
    result = ics.continuous("boxcox(time)" + TERMS, rows)
    assert len(result.table) == 1 and np.isinf(result.best.predict()).sum() == 20
    power = result.best.params["lambda"]
    line = smf.ols("z" + TERMS, rows.assign(z=special.boxcox(rows.time, power))).fit()
    fitted = stats.norm(line.fittedvalues.to_numpy(), np.sqrt(line.ssr / 48))
    below = integrate.quad_vec(lambda y: fitted.cdf(special.boxcox(y, power)), 0, 1.24)[0]
    expected = 1.24 - below / fitted.cdf(-1 / power)
    assert result.predict() == pytest.approx(expected, rel=1e-5)
    assert result.effects("treat")["estimate"].to_numpy() == pytest.approx(
        pd.Series(expected).groupby(rows.treat.to_numpy()).mean().to_numpy(), rel=1e-5
    )
    result.validate(rows)
    share = f"{rows.time.sum() / expected.sum():.1%} of the balanced"
    assert share in result.record()["sections"]["validation_premium"]["verdict"]
    assert np.isinf(ics.continuous("boxcox(time)" + TERMS, rows, families="normal").predict()).any()


def test_among_several_transformations_the_means_are_the_leaders():
    responses = {"log": "log(time)", "power": "boxcox(time)", "inverse": "I(1 / time)"}
    result = ics.continuous({name: own + TERMS for name, own in responses.items()}, POISONS)
    line = smf.ols("I(1 / time)" + TERMS, POISONS).fit()
    fitted = stats.norm(line.fittedvalues.to_numpy(), np.sqrt(line.ssr / 48))
    # A rate of death under 1 / 1.24, or below zero, is a life that reaches the cap.
    expected = integrate.quad_vec(lambda y: fitted.cdf(1 / y), 0, 1.24)[0]
    assert result.predict() == pytest.approx(expected, rel=1e-5)
    assert "means of inverse" in " ".join(result.effects("treat").attrs["notes"])
    cell = result.predict(POISONS[8:9], se=True).iloc[0]
    assert cell["low"] < POISONS.time[8:12].mean() < cell["high"]


def test_a_remote_pole_leaves_new_rows_free_to_exceed_the_fitted_ones():
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"x": rng.uniform(0, 1, 2000)})
    rows["y"] = 1 / (2 + 4 * rows.x + 0.2 * rng.normal(size=2000))
    result = ics.continuous("I(1 / y) ~ x", rows, families=["normal", "logistic"])
    line, new = smf.ols("I(1 / y) ~ x", rows).fit(), pd.DataFrame({"x": [-0.2, *rows.x]})
    fitted = stats.norm(line.predict(new).to_numpy(), np.sqrt(line.ssr / 2000))
    expected = integrate.quad_vec(lambda y: fitted.cdf(1 / y), 0, 10 * rows.y.max())[0]
    assert result.predict(new) == pytest.approx(expected) and expected[0] > rows.y.max()
    errors = result.predict(new, se=True)["se"].to_numpy()  # interpolated, as the rows are many
    assert errors[:3] == pytest.approx(result.predict(new[:3], se=True)["se"].to_numpy(), rel=1e-4)


@pytest.mark.parametrize("outcome", [ics.counts, ics.severity])
def test_one_huge_mean_is_a_miss_though_the_total_is_within_three_errors(outcome):
    rng, n = np.random.default_rng(2), 600
    rows = pd.DataFrame({"x": np.r_[7.3, rng.normal(size=n - 1)]})
    sizes = rng.gamma(0.6, np.exp(0.7 * np.minimum(rows.x, 3)) * 5)
    rows["y"] = rng.poisson(sizes) if outcome is ics.counts else sizes
    families = ["poisson", "negbin"] if outcome is ics.counts else ["gamma", "lognormal"]
    result = outcome("y ~ x", rows, families=families)
    own = result.best.predict()
    assert own[0] > 2 * rows.y.max() and 0 < own.sum() - rows.y.sum() < 3 * rows.y.std() * n**0.5
    glm = smf.glm("y ~ x", rows, family=sm.families.Poisson()).fit()
    assert result.predict() == pytest.approx(glm.fittedvalues.to_numpy())
    assert result.quantities().loc["recommended", "mean"] == pytest.approx(rows.y.mean())
    assert result.quantities(data=rows[:1]).loc["recommended", "mean"] == pytest.approx(glm.fittedvalues[0])
