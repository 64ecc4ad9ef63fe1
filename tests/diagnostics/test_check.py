import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special, stats

import icselect as ics
from icselect.analyses.check import compute as predictive
from icselect.analyses.check.result import Check
from icselect.analyses.check.statistics import statistics_for
from icselect.cli import app
from icselect.simulation import batches

FORMULA = "operations ~ lower + vendors + budget + population"


def santiago(families=("poisson", "negbin")):
    return ics.counts(FORMULA, ics.example("santiago"), families=list(families))


def claims(n, seed=0):
    rng = np.random.default_rng(seed)
    loss, deductible = rng.lognormal(7, 1.5, 3 * n), rng.choice([0.0, 250, 1000], 3 * n)
    limit = rng.choice([10_000, np.inf], 3 * n)
    rows = pd.DataFrame({"loss": np.minimum(loss, limit), "deductible": deductible, "limit": limit})
    return rows[loss > deductible].head(n)


def fitted(rows, *families, **options):
    return ics.severity(
        "loss", rows, deductible="deductible", limit="limit", families=list(families), **options
    )


def test_on_santiago_poisson_fails_and_the_negative_binomial_passes():
    result = santiago()
    check = result.check(2000, seed=1)
    assert check.adequate == {"negbin": True, "poisson": False}
    assert list(check.table.columns) == ["observed", "low", "high", "p_value"]
    y = pd.read_csv(ics.example("santiago"))["operations"]
    observed = check.table.loc["poisson"]["observed"].iloc[:4].to_dict()
    assert observed == pytest.approx(
        {"mean": y.mean(), "sd": y.std(), "share_zero": (y == 0).mean(), "max": y.max()}
    )
    sds = np.random.default_rng(0).poisson(result["poisson"].predict(), (20_000, 34)).std(axis=1, ddof=1)
    ours = check.table.loc["poisson", "sd"]
    assert [ours["low"], ours["high"]] == pytest.approx(np.quantile(sds, [0.025, 0.975]), rel=0.03)
    assert "negbin, passes" in str(result.verdict)
    assert "does not show" not in str(result.verdict)


def test_the_verdict_says_when_every_candidate_fails_and_by_how_much():
    result = ics.counts([0] * 30 + [10] * 10, families=["poisson", "binomial"])
    result.check()
    assert "poisson, fails the simulation check: the data's share of zeros is 0.75" in str(result.verdict)
    assert "times their median" in str(result.verdict)
    assert "Every candidate fails" in str(result.verdict)


def test_a_trivial_misfit_in_a_huge_table_is_called_small():
    counts = np.arange(14)
    weights = np.round(1e10 * stats.nbinom(200, 200 / 200.5).pmf(counts))
    result = ics.counts(counts, weights=weights, families=["poisson"])
    check = result.check()
    assert not check.adequate["poisson"]
    assert "too small to matter" in str(result.verdict)
    mean = np.average(counts, weights=weights)
    expected = stats.norm(mean, np.sqrt(mean / weights.sum())).ppf([0.025, 0.975]) - mean
    ours = check.table.loc["poisson", "mean"]
    assert np.array([ours["low"], ours["high"]]) - mean == pytest.approx(expected, rel=0.25)


def test_too_few_simulations_are_raised_until_a_model_can_fail():
    check = santiago().check(10)
    assert check.nsim == 199  # 2 / (199 + 1) = 0.05 / 5, with the covariates as one statistic
    assert not check.adequate["poisson"]
    assert "10 asked for" in repr(check)


def test_the_statistics_of_losses_are_those_of_the_amounts_as_given():
    rows = claims(200)
    paid = 0.8 * (rows["loss"] - rows["deductible"])
    most = 0.8 * (rows["limit"] - rows["deductible"])
    options = {"deductible": rows["deductible"], "limit": most, "coinsurance": 0.8, "trend": 1.2}
    table = ics.severity(paid, amounts="payments", families=["lognormal"], **options).check().table
    expected = [paid.mean(), paid.std(), *paid.quantile([0.5, 0.9, 0.99, 1]), (paid == most).mean()]
    assert table["observed"].tolist() == pytest.approx(expected)
    assert table["p_value"].min() > 0.05 / 7


def test_a_maximum_at_the_limit_ties_with_the_simulated_ones():
    paid = np.minimum(np.random.default_rng(0).exponential(700, 200), 1000.1)
    options = {"deductible": 333.3, "limit": 1000.1, "coinsurance": 0.7, "amounts": "payments"}
    table = ics.severity(paid, families=["exponential"], **options).check().table
    assert table.loc["exponential", "max"]["p_value"] == 1


def test_the_right_family_seldom_fails_and_a_wrong_one_always_does():
    found = [
        fitted(claims(500, seed), "lognormal", "exponential").check(279, seed).adequate for seed in range(40)
    ]
    assert sum(not each["lognormal"] for each in found) <= 2
    assert sum(not each["exponential"] for each in found) >= 38


def test_weights_give_the_check_of_repeated_rows():
    rows = claims(60).assign(weight=np.arange(60) % 3 + 1)
    weighted = fitted(rows, "weibull", weights="weight").check(seed=3).table
    repeated = fitted(rows.loc[rows.index.repeat(rows["weight"])], "weibull").check(seed=3).table
    pd.testing.assert_frame_equal(weighted, repeated, rtol=1e-4)


def test_a_table_of_like_losses_gives_the_ranges_of_row_by_row_draws():
    rows = claims(20_000).assign(deductible=0.0)
    result = fitted(rows, "lognormal")
    tested = result.check(600).models["lognormal"].statistics
    sigma, mu = (result.best.params[name] for name in ("sigma", "mu"))
    draws = np.minimum(np.random.default_rng(1).lognormal(mu, sigma, (300, 20_000)), rows["limit"].to_numpy())
    median, q99 = np.quantile(draws, [0.5, 0.99], axis=1)
    plain = {"mean": draws.mean(axis=1), "median": median, "q99": q99, "max": draws.max(axis=1)}
    for name, values in plain.items():
        assert stats.ks_2samp(tested[name].simulated, values).pvalue > 0.002, name


def test_threads_and_other_candidates_change_nothing(monkeypatch):
    rows = claims(500)
    together = fitted(rows, "gamma", "lognormal").check(seed=4).table.loc["gamma"]
    monkeypatch.setattr(batches, "in_parallel", map)
    alone = fitted(rows, "gamma", "lognormal")
    pd.testing.assert_frame_equal(
        alone.check(seed=4, models="gamma").table.loc["gamma"], together, check_exact=True
    )
    assert not alone.check(seed=5).table.loc["gamma"].equals(together)


def test_simulations_are_streamed():
    n = 70_000
    rng = np.random.default_rng(0)
    deductible = rng.uniform(0, 100, n)
    result = ics.severity(
        deductible + rng.exponential(500, n), deductible=deductible, families=["exponential"]
    )
    tracemalloc.start()
    result.check(300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * n * 8


def test_weights_too_large_to_simulate_are_checked_on_a_stated_sample():
    result = ics.severity([100, 200, 500, 4000], weights=[4e10, 3e10, 2e10, 1e10], families=["exponential"])
    check = result.check()
    assert not check.adequate["exponential"]
    assert "of the 100,000,000,000 observations" in str(result.verdict)
    assert check.table.loc["exponential", "mean"]["observed"] == pytest.approx(600, rel=0.01)


def test_a_users_statistic_sees_the_rows_in_order():
    y = np.sort(np.random.default_rng(0).poisson(3, 80))
    result = ics.counts(y, families=["poisson"])
    assert result.check().adequate["poisson"]
    check = result.check(statistics={"trend": lambda values: values[40:].mean() - values[:40].mean()})
    assert check.table.loc["poisson", "trend"]["observed"] == pytest.approx(y[40:].mean() - y[:40].mean())
    assert not check.adequate["poisson"]
    weighted = ics.counts([0, 1, 2], weights=[5, 3, 2], families=["poisson"]).check(statistics=[len, np.sum])
    assert weighted.table.loc["poisson"]["observed"][["len", "sum"]].tolist() == [10, 7]


def test_a_statistic_that_simulations_leave_undefined_passes_no_model():
    y = [0, 1, 1, 2, 3, 5]
    check = ics.counts(y, families=["poisson"]).check(statistics=lambda v: 1.0 if list(v) == y else np.nan)
    assert check.adequate == {"poisson": False}
    assert "undefined" in check.unavailable["poisson"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"nsim": 0}, "nsim"),
        ({"nsim": 2.5}, "nsim"),
        ({"nsim": 10**9}, "Too many"),
        ({"seed": -1}, "seed"),
        ({"models": "poison"}, "poisson"),
        ({"models": []}, "no model"),
        ({"statistics": "mean"}, "functions"),
        ({"statistics": {"sd": np.std}}, "another name"),
        ({"statistics": {"all": lambda y: y}}, "one number"),
        ({"statistics": {"none": lambda y: np.nan}}, "real data"),
    ],
)
def test_bad_arguments_are_refused(arguments, words):
    with pytest.raises(ics.InputError, match=words):
        santiago(["poisson"]).check(**arguments)


def test_what_cannot_be_simulated_is_never_adequate():
    x = np.random.default_rng(0).lognormal(5, 1, 50)
    overlapping = ics.severity(0.8 * x, upper=1.3 * x, families=["lognormal"])
    assert overlapping.check().adequate == {"lognormal": False}
    assert "unavailable: the bands overlap" in str(overlapping.verdict)
    assert overlapping.findings.latest(Check).table.empty
    assert "overlap" in overlapping.goodness_of_fit().unavailable["lognormal"]
    with pytest.raises(ics.InputError, match="overlap"):
        overlapping.best.simulate()
    tied = ics.severity([5, 5, 5], families=["exponential", "gamma"]).check()
    assert (tied.adequate["gamma"], tied.unavailable) == (False, {"gamma": "its fit failed"})
    assert ics.severity([5], families=["exponential"]).check().adequate == {"exponential": False}


def test_reported_numbers_cannot_be_checked():
    reported = ics.Reported("theirs", loglik=-1, k=1, n=34)
    with pytest.raises(ics.InputError, match="rows are needed"):
        ics.compare([reported]).check()
    mixed = ics.compare([reported, santiago().best])
    assert mixed.check().adequate == {"theirs": False, "negbin": True}
    assert "Nothing shows that theirs fits" in str(mixed.verdict)


def test_a_binary_model_fails_on_calibration():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    rows = {"y": rng.random(2000) < special.expit(x + 0.6 * x**2), "x": x}
    result = ics.binary({"line": "y ~ x", "curve": "y ~ x + I(x**2)"}, rows, families=["logit"])
    check = result.check(199)
    assert check.adequate == {"curve": True, "line": False}
    p = result["line"].predict()
    tenths = (
        pd.DataFrame({"gap": rows["y"] - p, "var": p * (1 - p)}).groupby(pd.qcut(p, 10), observed=True).sum()
    )
    expected = (tenths["gap"] ** 2 / tenths["var"]).sum()
    assert check.table.loc["line", "calibration"]["observed"] == pytest.approx(expected)
    shares = pd.DataFrame({"y": rows["y"], "p": p}).groupby(pd.qcut(p, 10), observed=True).mean()
    real, fitted = shares.loc[(shares["y"] - shares["p"]).abs().idxmax()]
    assert f"is {real:.3g} against a fitted {fitted:.3g}" in str(checked_verdict(result["line"]))


def checked_verdict(fit):
    alone = ics.compare([fit])
    alone.check(199)
    return alone.verdict


def test_overdispersed_trials_fail_and_a_saturated_model_does_not():
    rng = np.random.default_rng(0)
    spread = ics.binary(rng.binomial(50, rng.beta(2, 2, 40)), trials=50, families=["logit"])
    assert "dispersion" in spread.check().models["logit"].failures
    saturated = ics.binary("y ~ g", {"y": [3, 20, 41], "g": list("abc")}, trials=50, families=["logit"])
    assert saturated.check().adequate["logit"]


def test_a_transformed_response_is_checked_on_its_own_scale():
    rng = np.random.default_rng(1)
    x = rng.normal(size=200)
    y = np.exp(x + 0.5 * rng.normal(size=200))
    check = ics.continuous(
        {"log": "log(y) ~ x", "raw": "y ~ x"}, {"y": y, "x": x}, families=["normal"]
    ).check()
    assert check.adequate == {"log": True, "raw": False}
    residuals = np.log(y) - np.polyval(np.polyfit(x, np.log(y), 1), x)
    observed = check.table.loc["log"]["observed"][["mean", "skewness", "kurtosis"]].tolist()
    assert observed == pytest.approx(
        [y.mean(), stats.skew(residuals), stats.kurtosis(residuals) + 3], rel=1e-5
    )


def test_progress_counts_every_simulation():
    fit, steps = fitted(claims(500), "gamma").best, []
    case = predictive.CheckedModel(
        fit.estimate, fit.scheme, statistics_for(fit.dataset.outcome, fit.scheme, {}), 0.01
    )
    predictive.check_models({"gamma": case}, 300, 0, steps.append)
    assert (sum(steps), len(steps) > 1) == (300, True)


def test_models_that_share_their_draws_are_checked_as_each_would_be_alone():
    rng = np.random.default_rng(3)
    losses, limits = rng.lognormal(7, 1.2, 60_000), rng.choice([5000, 20_000], 60_000)
    result = ics.severity(np.minimum(losses, limits), limit=limits, families=["gamma", "lognormal", "pareto"])
    together = result.check(nsim=300).table
    for name in result:
        pd.testing.assert_frame_equal(result.check(nsim=300, models=name).table.loc[name], together.loc[name])
    # The share at a limit is a mean of independent flags.
    chances = result["lognormal"].distribution().sf(limits)
    band = stats.norm.interval(0.95, chances.mean(), np.sqrt(np.sum(chances * (1 - chances))) / len(limits))
    found = together.loc["lognormal", "share_at_limit"][["low", "high"]].tolist()
    assert found == pytest.approx(band, abs=0.15 * np.ptp(band))


def test_a_checked_result_can_be_saved_loaded_and_pickled(tmp_path):
    result = santiago()
    result.check(statistics={"range": lambda y: y.max() - y.min()})
    result.save(tmp_path / "result.json")
    assert str(ics.load(tmp_path / "result.json").verdict) == str(result.verdict)
    assert pickle.loads(pickle.dumps(result)).findings.latest(Check).adequate == {
        "negbin": True,
        "poisson": False,
    }


def test_the_command_line_gives_the_same_check():
    command = ["counts", "example:santiago", FORMULA, "--families", "poisson,negbin", "--seed", "7", "--json"]
    done = CliRunner().invoke(app, [*command, "--check", "--goodness-of-fit", "--nsim", "199"])
    sections, result = json.loads(done.stdout)["sections"], santiago()
    result.check(199, 7)
    result.goodness_of_fit(199, 7)
    for key in ("check", "goodness_of_fit"):
        assert sections[key] == result.record()["sections"][key]
    assert CliRunner().invoke(app, [*command, "--check", "--nsim", "0"]).exit_code == 2


def test_a_response_far_from_zero_is_checked_as_one_near_it():
    noise = np.random.default_rng(1).normal(size=200)
    near, far = (ics.continuous(shift + noise, families="normal").check(seed=1).table for shift in (0, 1e9))
    np.testing.assert_allclose(far["p_value"], near["p_value"], atol=0.01)


def test_dependence_and_weights_alone_do_not_fail_a_model_but_a_wrong_family_still_does():
    rejected = {"ignored": 0, "clusters": 0, "weights": 0}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        g = np.repeat(np.arange(30), 20)
        data = {"y": np.exp(2 * rng.normal(size=30)[g] + rng.normal(size=600)), "g": g}
        data |= {"alone": rng.lognormal(size=600), "w": rng.lognormal(0, 1.5, 600)}
        for kind, column, design in (
            ("ignored", "y", {}),
            ("clusters", "y", {"cluster": "g"}),
            ("weights", "alone", {"sampling_weights": "w"}),
        ):
            tests = ics.severity(column, data, families=["lognormal"], **design).goodness_of_fit(39).table
            rejected[kind] += tests.loc[("lognormal", "cvm"), "p_value"] <= 0.05
    assert rejected["ignored"] >= 5 and max(rejected["clusters"], rejected["weights"]) <= 2
    assert not ics.severity("y", data, cluster="g", families=["exponential"]).check().adequate["exponential"]


def test_a_report_checks_the_leaders_of_a_large_regression_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("icselect.analyses.check.run._DISPLAY_BUDGET", 1000)
    rng = np.random.default_rng(2)
    data = {"x": rng.normal(size=400), "y": rng.lognormal(size=400)}
    result = ics.severity("y ~ x", data, families=["gamma", "lognormal", "weibull", "pareto"])
    result.save(tmp_path / "report.html")
    assert "This covers 2 of the 4 fitted models" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(result.check().adequate) == 4
