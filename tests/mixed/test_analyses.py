"""Predictions, simulations, tests and resampling under random effects, against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import special, stats

import icselect as ics
from icselect.cli import app
from icselect.fitting import refit
from studies.slow_mixed import SlowModel


def panel(groups=24, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(1, 8, groups))
    x, z, h = rng.normal(size=len(g)), rng.normal(size=len(g)), rng.integers(4, size=len(g))
    eta = 0.5 * x + rng.normal(0, 1.2, groups)[g]
    columns = {
        "count": rng.poisson(np.exp(eta)),
        "yes": (eta + rng.logistic(size=len(g)) > 0).astype(int),
        "y": eta + rng.normal(size=4)[h] + rng.normal(0, 0.5, len(g)),
    }
    return pd.DataFrame({"g": g, "h": h, "x": x, "z": z, **columns})


DATA = panel()
X = np.column_stack([np.ones(len(DATA)), DATA["x"]])
MODELS = {"poisson": (ics.counts, "count", np.exp), "logit": (ics.binary, "yes", special.expit)}


def fitted(family, data=DATA):
    entry_point, response, _ = MODELS[family]
    return entry_point(f"{response} ~ x + (1 | g)", data, families=[family]).best


def slow_model(family, rows=slice(None)):
    y, g = (DATA[name].to_numpy()[rows] for name in (MODELS[family][1], "g"))
    return SlowModel(family, y, X[rows], [(g, X[rows, :1])])


def point_of(fit):
    return np.array([*fit.coef.values(), fit.random["g"]["sd"]["Intercept"]])


@pytest.mark.parametrize("family", MODELS)
def test_a_known_group_gets_its_posterior_mean_and_a_new_one_the_populations(family):
    fit, inverse_link = fitted(family), MODELS[family][2]
    point, g = point_of(fit), DATA["g"].to_numpy()
    _, effects, shares = slow_model(family).posterior(point)
    expected = (shares[:, g] * inverse_link(X @ point[:2] + effects[:, g, 0])).sum(axis=0)
    assert fit.predict() == pytest.approx(expected, rel=1e-4)
    assert fit.predict().sum() == pytest.approx(DATA[MODELS[family][1]].sum(), rel=1e-4)
    population = stats.norm.expect(lambda u: inverse_link(point[0] + point[2] * u), lb=-12, ub=12)
    assert fit.predict({"x": 0.0, "g": [999]}) == pytest.approx(population)
    assert fit.predict({"x": [0.0]}, population=True) == pytest.approx(population)
    with pytest.raises(ics.InputError, match="population=True"):
        fit.predict({"x": [0.0]})


def test_crossed_normal_predictions_are_the_best_linear_unbiased_ones():
    """On the log scale, with rows of known, half-known and new groups. Henderson's equations, densely."""
    fit = ics.continuous(
        "log(w) ~ x + (1 | g) + (1 | h)", DATA.assign(w=np.exp(DATA["y"])), families=["normal"]
    ).best
    new = pd.DataFrame({"x": [1.0, 0, -1, 0], "g": [3, 3, 99, 99], "h": [1, 9, 2, 9]})
    sd = {name: fit.random[name]["sd"]["Intercept"] for name in "gh"}

    def shared(first, second):
        return sum(
            sd[name] ** 2 * np.equal.outer(first[name].to_numpy(), second[name].to_numpy()) for name in sd
        )

    beta, noise = np.array([*fit.coef.values()]), fit.params["scale"] ** 2
    gains = shared(new, DATA) @ np.linalg.inv(shared(DATA, DATA) + noise * np.eye(len(DATA)))
    centre = beta[0] + beta[1] * new["x"].to_numpy() + gains @ (DATA["y"] - X @ beta)
    variance = (shared(new, new) - gains @ shared(DATA, new)).diagonal() + noise
    assert fit.predict(new) == pytest.approx(np.exp(centre + variance / 2))
    assert fit.distribution(new).ppf(0.9) == pytest.approx(
        np.exp(stats.norm.ppf(0.9, centre, np.sqrt(variance)))
    )


def test_a_populations_prediction_has_the_delta_methods_error():
    fit = ics.continuous("y ~ x + (1 | g)", DATA, families=["normal"]).best
    table = fit.predict({"x": [0.0]}, se=True, population=True)
    assert table["se"].item() == pytest.approx(fit.se["Intercept"], rel=1e-5)
    # A group's own rows say more of its mean than all the groups say of theirs, but leave its own error.
    own = fit.predict({"x": [0.0], "g": [0]}, se=True)["se"].item()
    assert own == pytest.approx(fit.group_effects().loc[0, "Intercept_se"], rel=0.1)


def test_simulations_draw_new_effects_that_a_groups_rows_share():
    fit = ics.continuous("y ~ x + (1 | g)", DATA, families=["normal"]).best
    drawn, g = fit.simulate(4000, seed=1), DATA["g"].to_numpy()
    between = fit.random["g"]["sd"]["Intercept"] ** 2
    covariance = between * np.equal.outer(g, g) + fit.params["scale"] ** 2 * np.eye(len(g))
    assert np.cov(drawn) == pytest.approx(covariance, abs=0.12 * covariance.max())
    mean = X @ [*fit.coef.values()]
    assert fit.residuals() == pytest.approx((DATA["y"] - mean) / np.sqrt(covariance.diagonal()), abs=1e-6)


def test_simulated_losses_are_truncated_given_their_effects():
    losses = DATA.assign(loss=500 + 1000 * np.exp(DATA["y"]))
    fit = ics.severity("loss ~ (1 | g)", losses, deductible=500, families=["exponential"]).best
    # With no memory, the excess has the group's own mean. Truncating the mixture would favour large groups.
    excess = fit.simulate(2000, seed=1) - 500
    assert np.log(excess).mean() == pytest.approx(fit.coef["Intercept"] - np.euler_gamma, abs=0.02)


def test_the_check_sees_overdispersion_within_groups():
    rng = np.random.default_rng(4)
    g = np.repeat(np.arange(30), 6)
    data = {"g": g, "y": rng.poisson(rng.gamma(3, np.exp(1.5 + rng.normal(size=30))[g] / 3))}
    check = ics.counts("y ~ (1 | g)", data, families=["poisson", "negbin"]).check(nsim=399)
    assert check.adequate == {"negbin": True, "poisson": False}


def test_the_model_that_made_the_example_passes_the_check():
    formula = "visits ~ age + care + (1 | clinic)"
    result = ics.counts(formula, ics.example("visits"), exposure="years", families=["negbin"])
    assert result.check(nsim=399).adequate == {"negbin": True}


@pytest.fixture(scope="module")
def structures():
    terms = {
        "none": "",
        "intercept": "+ (1 | g)",
        "apart": "+ (x || g)",
        "slope": "+ (x | g)",
        "other": "+ (1 | h)",
    }
    return ics.continuous({name: f"y ~ x {own}" for name, own in terms.items()}, DATA, families=["normal"])


def test_a_variance_is_tested_on_its_boundary(structures):
    for larger, smaller, df in [("other", "none", 1), ("slope", "intercept", 2), ("apart", "intercept", 1)]:
        found = structures.versus(larger, smaller)
        tails = [stats.chi2.sf(found.gain, own) if own else 0.0 for own in (df - 1, df)]
        assert (found.method, found.p_value) == (
            "boundary",
            pytest.approx(np.mean(tails) if found.gain > 1e-4 else 1),
        )
    assert structures.versus("slope", "other").method == "none"
    two = structures.versus("slope", "none", nsim=19)
    assert (two.method, two.p_value) == ("bootstrap", 0.05)


@pytest.mark.parametrize("search", ["all", "best", "stepwise"])
def test_a_search_chooses_the_fixed_terms_and_keeps_the_effects(search):
    result = ics.counts("count ~ x + z + (1 | g)", DATA, families=["poisson"], search=search)
    assert (result.best.terms, result.best.k) == (("x",), 3)
    assert result.best.loglik == pytest.approx(slow_model("poisson").maximum([0, 0.5, 1])[0], abs=1e-4)
    result.stability(nboot=2)
    assert "2 resamples of the 24 clusters" in " ".join(str(result).split())


def test_a_group_that_is_drawn_twice_is_two_groups():
    estimate, times = fitted("poisson").estimate, np.arange(24) % 3
    rows = replace(estimate.observations, cluster=DATA["g"].to_numpy())
    (again,) = refit([estimate], weights=times[DATA["g"]][None].astype(float), samples=rows, copies=True)
    copies = [DATA[times[DATA["g"]] > copy].assign(g=DATA["g"] + 100 * copy) for copy in range(2)]
    assert again.loglik[0] == pytest.approx(fitted("poisson", pd.concat(copies)).loglik, abs=1e-5)


def test_held_out_groups_are_scored_whole():
    result = ics.counts("count ~ x + (1 | g)", DATA, families=["poisson"])
    half, expected = (DATA["g"] % 2).to_numpy(), 0.0
    for fold in (0, 1):
        each = slow_model("poisson").posterior(point_of(fitted("poisson", DATA[half != fold])))[0]
        expected += each[fold::2].sum()
    assert result.cross_validate(groups=half)["log_score"].item() == pytest.approx(expected, abs=1e-3)


def test_held_out_rows_are_scored_given_their_groups():
    """A row's score is its group's likelihood with it, over that without it. Some groups have one row."""
    rows = np.flatnonzero(DATA["g"] < 6)
    result = ics.counts("count ~ x + (1 | g)", DATA.iloc[rows], families=["poisson"])
    expected = 0.0
    for row in rows:
        others = rows[rows != row]
        point = point_of(fitted("poisson", DATA.iloc[others]))
        expected += slow_model("poisson", rows).loglik(point) - slow_model("poisson", others).loglik(point)
    assert result.cross_validate("loo")["log_score"].item() == pytest.approx(expected, abs=2e-3)


def test_a_margin_within_laplaces_error_is_not_graded(tmp_path):
    """Pairs of binary rows with a large variance are where the approximation is worst."""
    rng = np.random.default_rng(0)
    g, h = np.repeat(np.arange(150), 3), rng.integers(6, size=450)
    latent = rng.normal(0, 2.5, 150)[g] + rng.normal(0, 0.5, 6)[h] + rng.logistic(size=450)
    formulas = {"one": "y ~ (1 | g)", "two": "y ~ (1 | g) + (1 | h)"}
    result = ics.binary(formulas, {"g": g, "h": h, "y": latent > 0})
    assert result["two"].approximation_error > 1
    assert result.verdict.grade is None
    assert "Laplace's approximation" in str(result.verdict)
    assert result.table["evidence"].tolist() == ["best", ""]
    result.save(tmp_path / "result.json")
    reopened = ics.load(tmp_path / "result.json")
    assert (reopened.verdict.grade, reopened["two"].random) == (None, result["two"].random)
    assert str(result["two"].summary()).partition("Random effects")[2] in str(reopened["two"].summary())


def test_the_command_shows_variances_effects_and_population_means(tmp_path):
    DATA.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "new.csv").write_text("x\n0\n")
    flags = ["--families=poisson", "--group-effects=g", f"--predict={tmp_path / 'new.csv'}", "--population"]
    arguments = [
        "counts",
        str(tmp_path / "rows.csv"),
        "count ~ x + (1 | g)",
        *flags,
        f"--save={tmp_path / 'r.json'}",
    ]
    done = CliRunner().invoke(app, arguments)
    assert done.exit_code == 0, done.output
    assert "sd(Intercept)" in done.output
    assert "Effects of g" in done.output
    intercept, _, sd = point_of(fitted("poisson"))
    mean = ics.load(tmp_path / "r.json").findings["predictions"].frame()["mean"].item()
    assert mean == pytest.approx(np.exp(intercept + sd**2 / 2))


def test_the_plot_has_a_panel_for_each_effect(structures):
    figure = structures.plot("groups", models=["slope"])
    assert len(figure.axes) == 2
    drawn = figure.axes[0].lines[-1].get_xdata()
    assert np.sort(drawn) == pytest.approx(np.sort(structures["slope"].group_effects()["Intercept"]))
