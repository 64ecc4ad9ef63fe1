"""Stability, cross-validation, TIC and recovery, against plain loops of fresh fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import icselect as ics
from icselect.analyses.cross_validation.folds import at_random
from icselect.resampling import candidate_set as panel_module
from icselect.resampling.bootstrap import resample_weights
from icselect.resampling.candidate_set import CandidateSet

SANTIAGO = "operations ~ lower + vendors + budget + population"
PAIR = ["poisson", "negbin"]


@pytest.fixture(scope="module")
def data():
    """Level c is in two rows and level d in one, so resamples and folds lose them."""
    rng = np.random.default_rng(8)
    frame = pd.DataFrame({"x": rng.normal(size=40), "g": [*"ab" * 18, *"accd"], "id": np.arange(40) // 3})
    frame["y"] = 1 + rng.poisson(np.exp(0.8 + 0.2 * frame.x) * rng.gamma(3, 1 / 3, 40))
    frame["loss"] = 50 + rng.lognormal(5, 1, 40)
    frame["w"] = rng.integers(1, 4, 40)
    frame["claims"] = rng.poisson(1.5, 40)
    return frame


def repeat(frame, times):
    return frame.iloc[np.repeat(np.arange(len(frame)), np.asarray(times, dtype=int))]


CALLS = {
    "lost levels": (ics.counts, {"a": "y ~ x + g", "b": "y ~ x", "c": "y ~ 1"}, {"families": PAIR}),
    "clusters": (ics.counts, ["y ~ x", "y ~ 1"], {"families": PAIR, "cluster": "id", "criterion": "aicc"}),
    "losses": (
        ics.severity,
        "loss",
        {"deductible": 50, "limit": 700, "families": "exponential,gamma,lognormal,pareto"},
    ),
    "zero terms": (ics.counts, "claims", {"zero": "x", "families": "poisson,zero_inflated_poisson"}),
    "transforms": (ics.continuous, ["y ~ x", "log(y) ~ x"], {"families": ["normal"], "criterion": "tic"}),
}


@pytest.mark.parametrize("name", CALLS)
def test_stability_is_a_loop_of_fresh_comparisons(data, name):
    function, formula, options = CALLS[name]
    result = function(formula, data, **options)
    found = result.stability(25, seed=4)
    weights = resample_weights(CandidateSet.of(result.candidates.leaders()), 4, range(25))
    fresh = [function(formula, repeat(data, own), **options) for own in weights]
    for criterion in found.columns.drop("failed"):
        wins = [ics.compare(each, criterion=criterion).verdict.model for each in fresh]
        assert found[criterion].to_dict() == {model: wins.count(model) / 25 for model in result}


@pytest.mark.parametrize("weights", [None, "w", "huge"])
def test_resamples_draw_observations_evenly(data, weights):
    result = ics.counts("y", data.assign(huge=data.w * 10**6), families=["poisson"], weights=weights)
    candidate_set = CandidateSet.of([result.best])
    drawn = resample_weights(candidate_set, 0, range(600))
    assert (drawn.sum(axis=1) == result.n).all()
    errors = (drawn - candidate_set.weights) / np.sqrt(
        candidate_set.weights * (1 - candidate_set.weights / result.n)
    )
    assert abs(errors.mean(axis=0)).max() < 4 / 600**0.5
    assert errors.std() == pytest.approx(1, abs=0.03)


def test_clusters_are_drawn_whole(data):
    candidate_set = CandidateSet.of([ics.counts("y", data, families=["poisson"], cluster="id").best])
    by_cluster = pd.DataFrame(resample_weights(candidate_set, 0, range(20)).T).groupby(data.id)
    assert (by_cluster.min() == by_cluster.max()).all(axis=None)
    assert (by_cluster.min().sum() == 14).all()


def test_failed_refits_are_counted():
    result = ics.severity([100, 100, 300], families=["exponential", "lognormal"])
    found = result.stability(60, seed=1)
    weights = resample_weights(CandidateSet.of(result.candidates.leaders()), 1, range(60))
    all_equal = np.isin(weights[:, 2], (0, 3)).sum()
    assert found.failed.to_dict() == {"exponential": 0, "lognormal": all_equal}
    assert f"lognormal in {all_equal} resamples" in " ".join(str(result).split())


def test_weights_are_repeated_rows_in_every_analysis(data):
    weighted = ics.counts(["y ~ x", "y ~ 1"], data, families=PAIR, weights="w", criterion="tic")
    repeated = ics.counts(["y ~ x", "y ~ 1"], repeat(data, data.w), families=PAIR, criterion="tic")
    for analysis in (
        lambda result: result.table[["tic"]],
        lambda result: result.stability(40, seed=2),
        lambda result: result.cross_validate(5, seed=2),
        lambda result: result.cross_validate("loo"),
        lambda result: result.cross_validate(groups="id"),
    ):
        pd.testing.assert_frame_equal(analysis(weighted), analysis(repeated), atol=1e-4, check_like=True)


def test_trials_are_single_rows_in_every_analysis():
    grouped = pd.DataFrame({"x": [0.0, 1, 2, 3], "y": [2, 4, 9, 10], "m": [12] * 4})
    single = repeat(grouped, grouped.m).assign(y=[int(i < y) for y in grouped.y for i in range(12)])
    ours = ics.binary("y ~ x", grouped, trials="m", criterion="tic", families=["logit", "probit", "cloglog"])
    theirs = ics.binary("y ~ x", single, criterion="tic")
    pd.testing.assert_series_equal(ours.table.delta_tic, theirs.table.delta_tic, atol=1e-5)
    pd.testing.assert_frame_equal(ours.stability(30), theirs.stability(30))
    pd.testing.assert_frame_equal(ours.cross_validate("loo"), theirs.cross_validate("loo"), atol=1e-4)
    assert ours.pointwise().sum().to_dict() == pytest.approx(ours.table.loglik.to_dict())
    assert ics.recovery(ours, sizes=200, nsim=10).table.aic.sum() == pytest.approx(1)


def test_batches_and_pickling_change_nothing(data, monkeypatch):
    result = ics.counts("y ~ x", data, families=PAIR)
    whole = result.stability(30, seed=1), result.cross_validate("loo")
    monkeypatch.setattr(panel_module, "_CELLS", 700)
    again = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(again.stability(30, seed=1), whole[0])
    pd.testing.assert_frame_equal(again.cross_validate("loo"), whole[1])


def test_leave_one_out_is_a_plain_loop():
    table = pd.read_csv(ics.example("santiago"))
    y, x = (
        table.operations.to_numpy(),
        sm.add_constant(table[["lower", "vendors", "budget", "population"]].values),
    )
    plain = {name: [] for name in PAIR}
    for row, rest in enumerate(~np.eye(34, dtype=bool)):
        poisson = sm.GLM(y[rest], x[rest], sm.families.Poisson()).fit(tol=1e-12)
        plain["poisson"].append(stats.poisson.logpmf(y[row], poisson.predict(x[[row]])[0]))
        fit = ics.counts(SANTIAGO, table[rest], families=["negbin"]).best
        mean, theta = fit.predict(table[~rest])[0], fit.params["theta"]
        plain["negbin"].append(stats.nbinom.logpmf(y[row], theta, theta / (theta + mean)))
    plain = pd.DataFrame(plain)
    result = ics.counts(SANTIAGO, table, families=PAIR)
    found, lead = result.cross_validate("loo"), plain.negbin - plain.poisson
    pd.testing.assert_frame_equal(
        result.pointwise(held_out=True), plain, check_like=True, check_names=False, atol=1e-5
    )
    assert found.log_score.to_dict() == pytest.approx(plain.sum().to_dict())
    assert found.delta.tolist() == pytest.approx([0, lead.sum()])
    assert found.se.tolist() == pytest.approx([0, lead.std() * 34**0.5], rel=1e-5)
    pd.testing.assert_frame_equal(result.cross_validate(34), found)


def test_leave_one_out_of_truncated_and_censored_losses(data):
    x = np.minimum(data.loss.to_numpy(), 700)
    excess, exact = x - 50, x < 700
    theta = (excess.sum() - excess) / (exact.sum() - exact)
    found = ics.severity(x, deductible=50, limit=700, families=["exponential"]).cross_validate("loo")
    assert found.log_score["exponential"] == pytest.approx((-excess / theta - exact * np.log(theta)).sum())


def test_groups_and_clusters_are_held_out_whole(data):
    others = [data[data.id != own].y for own in data.id]
    scores = pd.DataFrame(
        {
            "poisson": stats.poisson.logpmf(data.y, [y.mean() for y in others]),
            "geometric": stats.nbinom.logpmf(data.y, 1, [1 / (1 + y.mean()) for y in others]),
        }
    )
    lead = scores.poisson - scores.geometric
    totals = (lead - lead.mean()).groupby(data.id).sum()
    by_group = ics.counts("y", data, families=list(scores)).cross_validate(groups="id")
    assert by_group.log_score.to_dict() == pytest.approx(scores.sum().to_dict())
    assert by_group.se.max() == pytest.approx(totals.std() * 14**0.5, rel=1e-5)
    pd.testing.assert_frame_equal(
        ics.counts("y", data, families=list(scores), cluster="id").cross_validate(), by_group
    )


@pytest.mark.parametrize("scale", [1, 10**9])
def test_folds_share_out_every_observation(scale):
    weights = np.array([60.0, 25, 10, 5]) * scale
    held = weights - at_random(weights, 5, np.random.default_rng(0)).training(weights)
    assert held.sum(axis=0).tolist() == weights.tolist()
    assert held.sum(axis=1) == pytest.approx(20 * scale, rel=1e-4)


def test_a_row_of_an_unseen_level_is_left_out_for_all(data):
    result = ics.counts({"a": "y ~ g", "b": "y ~ 1"}, data, families=["poisson"])
    found, y = result.cross_validate("loo"), data.y
    level = y.groupby(data.g)
    means = {"a": (level.transform("sum") - y) / (level.transform("size") - 1), "b": (y.sum() - y) / 39}
    assert found.log_score.to_dict() == pytest.approx(
        {m: stats.poisson.logpmf(y[:39], means[m][:39]).sum() for m in "ab"}
    )
    assert "1 observation (row 39)" in " ".join(str(result).split())
    assert result.pointwise(held_out=True).iloc[39].isna().all()
    with pytest.raises(ics.InputError, match="No held-out row"):
        result.cross_validate(groups="g")


def test_a_row_that_its_fold_rules_out_scores_minus_infinity():
    table = {"y": [0, 0, 0, 2, 3, 1, 2, 4, 0, 0], "g": [*"aaaabbbbcc"]}
    result = ics.counts({"a": "y ~ g", "b": "y ~ 1"}, table, families=["poisson"])
    found = result.cross_validate("loo")
    assert found.loc["a", ["log_score", "delta"]].tolist() == [-np.inf, np.inf]
    assert result.record()["sections"]["cross_validation"]["details"]["impossible"] == {"a": [3]}
    assert np.isfinite(result.pointwise(held_out=True).a).sum() == 9


def test_a_loss_beyond_a_fitted_wall_scores_minus_infinity():
    x = 100 * (1 - (np.arange(30) + 0.5) / 30) ** -0.8
    result = ics.severity(x, families=["burr", "lognormal"])
    assert result.cross_validate("loo").log_score["burr"] == -np.inf
    assert "fitted without row 0," in " ".join(str(result).split())


def test_fits_to_rows_in_another_order_are_matched(data):
    together = ics.counts({"a": "y ~ x + w", "b": "y ~ x"}, data, families=["poisson"])
    shuffled = ics.counts("y ~ x", data.sample(frac=1, random_state=0), families=["poisson"])
    apart = ics.compare({"a": together["a"], "b": shuffled.best})
    pd.testing.assert_frame_equal(apart.pointwise(), together.pointwise())
    pd.testing.assert_frame_equal(apart.cross_validate("loo"), together.cross_validate("loo"))
    pd.testing.assert_frame_equal(apart.stability(30), together.stability(30))


def test_a_search_resamples_as_its_formulas_do(data):
    search = ics.counts("y ~ x + w", data, families=["poisson"], search="all")
    formulas = {name: f"y ~ {' + '.join(search[name].terms) or 1}" for name in search}
    pd.testing.assert_frame_equal(
        search.stability(30), ics.counts(formulas, data, families=["poisson"]).stability(30)
    )


def test_tic_in_closed_form(data):
    y, x = data.y.to_numpy(), data.loss.to_numpy()
    poisson = ics.counts(y, families=["poisson"]).best
    assert poisson.tic == pytest.approx(-2 * stats.poisson.logpmf(y, y.mean()).sum() + 2 * y.var() / y.mean())
    lognormal = ics.severity(x, families=["lognormal"]).best
    assert lognormal.tic == pytest.approx(-2 * lognormal.loglik + 1 + stats.kurtosis(np.log(x), fisher=False))
    model = sm.GLM(y, sm.add_constant(data.x), sm.families.Poisson())
    trace = np.trace(np.linalg.solve(model.fit().cov_params(), model.fit(cov_type="HC0").cov_params()))
    assert ics.counts("y ~ x", data, families=["poisson"]).best.tic == pytest.approx(
        -2 * model.fit().llf + 2 * trace
    )


def test_tic_charges_a_parameter_at_a_boundary_as_aic_does():
    result = ics.counts([1, 2, 2, 3, 2, 1, 3, 2], families=PAIR, criterion="tic")
    assert result["negbin"].tic == pytest.approx(result["poisson"].tic + 2)
    separated = ics.counts(
        "y ~ g", {"y": [0, 0, 0, 2, 3, 1], "g": [1, 1, 1, 0, 0, 0]}, families=["poisson"]
    ).best
    assert separated.tic == pytest.approx(-2 * separated.loglik + 2 * (1 / 3 + 1), abs=1e-4)


def test_recovery_follows_the_theory_of_one_idle_parameter():
    x = np.random.default_rng(1).exponential(1000, 200)
    result = ics.severity(x, families=["exponential", "weibull"])
    study = ics.recovery(result, "exponential", sizes=[100, 400], nsim=1000, seed=1)
    for n in study.sizes:
        for criterion, charge in (("aic", 2), ("bic", np.log(n))):
            assert study.table.loc[(n, "weibull"), criterion] == pytest.approx(
                stats.chi2.sf(charge, 1), abs=0.035
            )
            # Each parameter costs χ²/2n, and the idle one is estimated only where its χ² beats the charge.
            expected = (1 + stats.chi2.sf(charge, 3)) / (2 * n)
            assert study.loss.loc[n, criterion] == pytest.approx(expected, rel=0.2)
    assert study.enough("bic") == 100
    assert study.enough("aic", 0.95) is None
    assert "recovery_loss" in result.record()["sections"]


def test_recovery_loss_of_a_lone_model_is_its_divergence():
    study = ics.recovery(ics.severity([1, 2, 6], families=["exponential"]), sizes=10, nsim=1500)
    assert study.loss.aic[10] == pytest.approx(special.digamma(10) - np.log(10) + 10 / 9 - 1, rel=0.15)


def test_recovery_across_transformed_responses(data):
    result = ics.continuous({"raw": "loss ~ x", "log": "log(loss) ~ x"}, data, families=["normal"])
    assert ics.recovery(result, "log", sizes=300, nsim=20).table.loc[(300, "log")].tolist() == [1, 1, 0]
    # Normal samples hold negative values, which have no logarithm.
    assert ics.recovery(result, "raw", sizes=300, nsim=20).table.loc[(300, "log")].tolist() == [0, 0, 20]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.stability(0), "nboot"),
        (lambda result: result.stability(10**7), "limit"),
        (lambda result: result.stability(seed=-1), "seed"),
        (lambda result: result.stability(models=["poison"]), "poisson"),
        (lambda result: result.cross_validate(1), "folds"),
        (lambda result: result.cross_validate(41), "too many"),
        (lambda result: result.cross_validate("lol"), "loo"),
        (lambda result: result.cross_validate(groups=[1] * 40), "two groups"),
        (lambda result: result.pointwise(held_out=True), "cross_validate"),
        (lambda result: ics.recovery(result, sizes=[]), "empty"),
        (lambda result: ics.recovery(result, sizes=[10**9]), "limit"),
        (lambda result: ics.recovery(result.best), "takes a comparison"),
        (lambda result: ics.compare([ics.Reported("a", loglik=-1, k=1, n=9)]).stability(), "rows are needed"),
    ],
)
def test_bad_arguments(data, call, message):
    with pytest.raises(ics.InputError, match=message):
        call(ics.counts("y", data, families=PAIR))


def test_recovery_of_a_frequency_table_loses_half_a_parameter():
    result = ics.counts([0, 1, 2, 3], weights=[60, 25, 10, 5], families=["poisson"])
    assert ics.recovery(result, sizes=2000, nsim=1000).loss.aic[2000] == pytest.approx(1 / 4000, rel=0.25)


@pytest.mark.parametrize("criterion", ["aic", "aicc"])
def test_stability_after_a_search_is_that_of_fitting_every_model_to_every_resample(criterion):
    rng = np.random.default_rng(3)
    data = {name: rng.normal(size=80) for name in "abc"} | {"g": ["rare"] * 2 + ["u", "v"] * 39}
    data["y"] = rng.negative_binomial(4, 4 / (4 + np.exp(1 + 0.4 * data["a"] + 0.1 * data["b"])))
    options = {"families": ["poisson", "negbin"], "criterion": criterion}
    search = ics.counts("y ~ a + b + c + g", data, search="all", **options)
    joined = ics.compare([search[name] for name in search.candidates.names], criterion=criterion)
    found, expected = (result.stability(60, seed=2).sort_index() for result in (search, joined))
    assert found.equals(expected)
    assert (found["aic"] > 0).sum() > 4


def test_limits_that_a_pilot_rules_out_change_no_interval(monkeypatch):
    """One outlier puts the exponential far behind on the data, though not on samples from the fit."""
    rng = np.random.default_rng(0)
    for losses in (np.append(rng.exponential(1, 400), 150), rng.pareto(1.2, 600)):
        result = ics.severity(losses, families=["pareto", "gamma"])
        found = result.quantities(limited=5, interval=0.9, nboot=60)
        with monkeypatch.context() as patch:
            patch.setattr("icselect.fitting.refits._PILOT_SAMPLES", 60)  # too many to be worth running
            expected = result.quantities(limited=5, interval=0.9, nboot=60)
        np.testing.assert_allclose(found, expected, rtol=1e-6)
