"""Coefficient tables, predictions and effects, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import icselect as ics
from icselect.cli import app


def simulated(rows, seed=1):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "z": rng.uniform(1, 3, rows),
            "g": rng.choice(list("abcd"), rows),
            "h": rng.choice(list("uv"), rows),
            "years": rng.uniform(0.2, 1, rows),
        }
    )
    eta = 0.4 * data.x - 0.2 * data.z + 0.5 * (data.g == "b")
    data["count"] = rng.poisson(data.years * np.exp(1 + eta))
    data["yes"] = (rng.logistic(size=rows) < eta).astype(int)
    data["score"] = 10 + eta + rng.normal(size=rows)
    data["total"] = rng.gamma(2.0 * data["count"])
    return data


@pytest.fixture(scope="module")
def data():
    return simulated(300)


def both(kind, terms, data):
    """Our fit and statsmodels'."""
    if kind == "normal":
        ours = ics.continuous(f"score ~ {terms}", data, families=["normal"])
        return ours.best, smf.ols(f"score ~ {terms}", data).fit()
    if kind == "logit":
        ours = ics.binary(f"yes ~ {terms}", data, families=["logit"])
        return ours.best, smf.glm(f"yes ~ {terms}", data, family=sm.families.Binomial()).fit(tol=1e-13)
    ours = ics.counts(f"count ~ {terms}", data, families=["poisson"], exposure="years")
    model = smf.glm(f"count ~ {terms}", data, family=sm.families.Poisson(), exposure=data.years)
    return ours.best, model.fit(tol=1e-13)


def margin(peer, rows):
    """The mean of statsmodels' predictions, with its standard error from a numerical gradient."""
    model = peer.model
    design = peer._transform_predict_exog(rows)[0]
    exposure = rows.years.to_numpy() if getattr(model, "exposure", None) is not None else 1

    def mean(params):
        eta = design @ params
        return np.mean(exposure * (model.family.link.inverse(eta) if hasattr(model, "family") else eta))

    params = peer.params.to_numpy()
    gradient = np.array([mean(params + step) - mean(params - step) for step in 1e-5 * np.eye(len(params))])
    return mean(params), np.sqrt(gradient @ peer.cov_params().to_numpy() @ gradient) / 2e-5


@pytest.mark.parametrize("kind", ["normal", "logit", "poisson"])
def test_coefficients_and_predictions_are_statsmodels(kind, data):
    fit, peer = both(kind, "x + z + g", data)
    table = fit.coefficients.loc[peer.params.index]
    assert len(fit.coefficients) == len(table)
    expected = [peer.params, peer.bse, *peer.conf_int().T.to_numpy(), peer.pvalues]
    assert_allclose(table[["estimate", "se", "low", "high", "p_value"]].T, expected, rtol=1e-6, atol=1e-9)
    new = data.head(5)
    theirs = peer.get_prediction(
        new, **({"exposure": new.years} if kind == "poisson" else {})
    ).summary_frame()
    columns = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
    assert_allclose(fit.predict(new, se=True)[["mean", "se", "low", "high"]], theirs[columns], rtol=1e-6)


@pytest.mark.parametrize("kind", ["normal", "logit", "poisson"])
@pytest.mark.parametrize(
    ("terms", "at"),
    [
        ("x + z + g", {"x": [-1, 0.5]}),
        ("x + z + g", {"g": list("abcd")}),
        ("x * z + I(x**2) + g * h", {"x": [-1, 0, 2]}),
        ("x * g + z", {"g": list("db")}),
        ("0 + g + I(x / z) + np.log(z)", {"z": [1.5, 2.5]}),
        ("x * g + g * h", {"x": [0, 1], "g": list("ab")}),
    ],
)
def test_an_effect_is_the_mean_of_statsmodels_predictions(kind, terms, at, data):
    fit, peer = both(kind, terms, data)
    table = fit.effects(list(at), at).reset_index()
    assert len(table) == np.prod([len(values) for values in at.values()])
    expected = [margin(peer, data.assign(**row[list(at)])) for _, row in table.iterrows()]
    assert_allclose(table[["estimate", "se"]], expected, rtol=1e-6)


def test_with_one_covariate_an_effect_is_a_prediction_and_its_interval(data):
    for kind in ("normal", "logit"):
        fit, peer = both(kind, "x", data)
        theirs = peer.get_prediction(pd.DataFrame({"x": [-1, 2]})).summary_frame()
        ours = fit.effects("x", at=[-1, 2])[["estimate", "low", "high"]]
        assert_allclose(ours, theirs[["mean", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-6)


@pytest.mark.parametrize("terms", ["x + z + g", "x * g + z", "x * z + g"])
def test_many_rows_that_are_merged_give_the_same_effect(terms):
    data = simulated(70_000)
    fit, peer = both("poisson", terms, data)
    table = fit.effects("x", at=[-2, 1])
    assert_allclose(table[["estimate", "se"]], [margin(peer, data.assign(x=x)) for x in (-2, 1)], rtol=2e-7)
    assert_allclose(table["rate"], table["estimate"] / data.years.mean())


@pytest.mark.parametrize(
    ("entry", "formula", "options", "term"),
    [
        (ics.counts, "count ~ bs(x, df=4) + g", {"families": ["zip"], "zero": "x + h"}, "x"),
        (
            ics.counts,
            "count ~ x + g",
            {"families": ["hurdle_poisson"], "zero": "same", "exposure": "years"},
            "g",
        ),
        (ics.counts, "count ~ years", {"families": ["zip"], "zero": "same", "exposure": "years"}, "years"),
        (ics.counts, "count ~ x + z + offset(log(z))", {"families": ["poisson"]}, "z"),
        (ics.counts, "count ~ cut(x, [-9, 0, 1, 9]) + z", {"families": ["poisson"]}, "x"),
        (ics.severity, "score ~ g", {"families": ["lognormal"], "dispersion": "z"}, "z"),
        (ics.continuous, "log(score) ~ x + g", {"families": ["normal"]}, "g"),
        (ics.semicontinuous, "total ~ x + g", {"families": ["tweedie"], "exposure": "years"}, "x"),
        (ics.semicontinuous, "total ~ x + g", {"families": ["hurdle_gamma"], "exposure": "years"}, "g"),
        (ics.proportions, "years ~ x * g", {"families": ["beta"]}, "x"),
        (ics.continuous, "sqrt(score) ~ x + g", {"families": ["normal"]}, "g"),
    ],
)
def test_every_part_of_a_model_moves_with_the_covariate(entry, formula, options, term, data):
    gappy = data.assign(x=data.x.mask(data.index % 50 == 0))
    fit = entry(formula, gappy, **options).best
    rows = gappy.dropna() if "x" in fit.dataset.covariates else gappy
    table = fit.effects(term)
    assert len(table) > 2
    assert_allclose(table["estimate"], [fit.predict(rows.assign(**{term: at})).mean() for at in table.index])
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()


def test_a_cut_has_a_row_for_each_band_and_its_data_beside_it(data):
    result = ics.continuous("score ~ cut(x, [-9, 0, 1, 9])", data, families=["normal"])
    means = data.groupby(pd.cut(data.x, [-9, 0, 1, 9]), observed=True).score.mean()
    assert result.effects("x")["band"].tolist() == list(map(str, means.index))
    for line in result.plot("effects").axes[0].lines:
        assert_allclose(line.get_xdata(), means)


@pytest.mark.parametrize("family", ["multinomial", "ordered_logit"])
def test_each_category_has_its_own_effect(family, data):
    order = ["low", "middle", "high"]
    data = data.assign(grade=pd.qcut(data.score, 3, order))
    result = ics.categorical("grade ~ x + h", data, families=[family], errors="model")
    columns = pd.DataFrame({"x": data.x, "h": 1.0 * (data.h == "v")})
    if family == "multinomial":
        columns = sm.add_constant(columns)
        peer = sm.MNLogit(data.grade.cat.codes, columns).fit(disp=0)
    else:
        peer = OrderedModel(data.grade, columns, distr="logit").fit(method="newton", disp=0)

    def chances(params):
        params = params.reshape(np.shape(peer.params), order="F")
        return peer.model.predict(params, columns.assign(x=1.0).to_numpy()).mean(axis=0)

    params = np.ravel(peer.params, order="F")
    slopes = np.array(
        [chances(params + step) - chances(params - step) for step in 1e-5 * np.eye(len(params))]
    )
    errors = np.sqrt(np.diag(slopes.T @ np.asarray(peer.cov_params()) @ slopes)) / 2e-5
    table = result.effects("x", at=[0, 1]).loc[1]
    assert list(table.index) == order
    assert_allclose(table[["estimate", "se"]].T, [chances(params), errors], rtol=1e-5)
    shares = pd.crosstab(data.h, data.grade, normalize="index")
    assert_allclose(result.plot("effects", "h").axes[0].lines[-1].get_xdata(), shares["high"])


@pytest.fixture(scope="module")
def grouped(data):
    rng, site = np.random.default_rng(3), np.arange(len(data)) % 20
    eta = rng.normal(size=20)[site] + (0.5 + 0.5 * rng.normal(size=20)[site]) * data.x
    drawn = {"count": rng.poisson(np.exp(eta)), "score": eta + rng.normal(size=len(data))}
    return data.assign(site=site, yes=drawn["score"] > 0, grade=pd.qcut(drawn["score"], 3), **drawn)


@pytest.mark.parametrize(
    ("entry", "formula", "family"),
    [
        (ics.counts, "count ~ x + h + (1 | site)", "poisson"),
        (ics.counts, "count ~ x + (1 + x | site)", "poisson"),
        (ics.continuous, "score ~ x + (1 + x | site)", "normal"),
        (ics.binary, "yes ~ x + h + (1 | site)", "logit"),
        (ics.categorical, "grade ~ x + (1 | site)", "ordered_logit"),
    ],
)
def test_rows_keep_their_groups_and_the_error_is_the_population_s(entry, formula, family, grouped):
    fit = entry(formula, grouped, families=[family]).best
    table, rows = fit.effects("x", at=[0, 1]).loc[1], grouped.assign(x=1)
    assert_allclose(table["estimate"], np.asarray(fit.predict(rows)).mean(axis=0), rtol=1e-6)
    estimate, new = fit.estimate, fit.model.encode(rows).in_new_groups()

    def mean(vector):
        mixture = estimate.at(vector).distribution(new)
        return np.mean(mixture.pmf(0) if entry is ics.categorical else mixture.mean())

    steps = 1e-4 * np.eye(len(estimate.vector))
    gradient = (
        np.array([mean(estimate.vector + step) - mean(estimate.vector - step) for step in steps]) / 2e-4
    )
    assert np.ravel(table["se"])[0] == pytest.approx(
        np.sqrt(gradient @ estimate.covariance @ gradient), rel=1e-4
    )


def test_a_weight_stands_for_repeated_rows(data):
    times = np.arange(len(data)) % 3 + 1
    weighted = ics.binary("yes ~ x + g", data, weights=times, families=["logit"])
    repeated = ics.binary("yes ~ x + g", data.loc[data.index.repeat(times)], families=["logit"])
    assert_allclose(weighted.effects("g"), repeated.effects("g"), rtol=1e-6)


def test_effects_are_averaged_over_models_with_and_without_the_term(data):
    result = ics.binary(["yes ~ x + h", "yes ~ x"], data, families=["logit"], criterion="aic")
    peers = [both("logit", terms, data)[1] for terms in ("x + h", "x")]
    weights = np.exp(-np.array([peer.aic for peer in peers]) / 2)
    weights /= weights.sum()
    values, errors = np.array([margin(peer, data.assign(h="v")) for peer in peers]).T
    mean = weights @ values
    expected = mean, np.sqrt(weights @ (errors**2 + (values - mean) ** 2))
    assert_allclose(result.effects("h").loc["v", ["estimate", "se"]], expected, rtol=1e-6)
    assert result.effects("h", model="yes ~ x + h").loc["v", "estimate"] == pytest.approx(values[0])


def test_a_combination_that_never_occurred_has_no_estimate(data):
    rows = data[(data.g != "d") | (data.h != "v")]
    fit = ics.continuous("score ~ g * h", rows, families=["normal"]).best
    assert fit.effects("g")["estimate"].isna().tolist() == [False, False, False, True]
    cells = fit.effects("g:h")["estimate"]
    assert np.isnan(cells["d", "v"])
    assert_allclose(cells.dropna(), rows.groupby(["g", "h"]).score.mean())


def test_default_values_are_round_and_inside_the_data(data):
    fit = both("normal", "x + z + I(z**2) + C(g)", data)[0]
    values = fit.effects("I(z**2)").index
    assert 10 <= len(values) <= 21 and data.z.min() <= values[0] and values[-1] <= data.z.max()
    assert_allclose(values * 10, np.round(values * 10))
    assert list(fit.effects("C(g)").index) == list("abcd")
    assert len(fit.effects(["g", "x"])) == 4 * 3
    held = fit.effects("g", at={"x": 1})["estimate"]
    assert held["a"] == pytest.approx(fit.predict(data.assign(x=1, g="a")).mean())


@pytest.mark.parametrize(
    ("term", "at", "message"),
    [
        ("xx", None, "no covariate 'xx'.*x, z and g"),
        (["x", "z", "g"], None, "one covariate or two"),
        (["x", "z"], [1, 2], "`at` names them"),
        ("x", {"z": [1, 2]}, "several values"),
        ("x", [], "at least one value"),
        ("x", [np.nan], "missing"),
        ("x", ["one"], "must hold numbers"),
        ("g", ["e"], "unseen level 'e'"),
        ("x", range(10**9), "Too many values"),
    ],
)
def test_a_mistaken_effect_is_refused(term, at, message, data):
    with pytest.raises(ics.InputError, match=message):
        both("normal", "x + z + g", data)[0].effects(term, at)


def test_effects_are_kept_saved_and_drawn_again_without_rows(data, tmp_path):
    result = ics.counts("count ~ x * h + g", data, families=["poisson", "negbin"], exposure="years")
    curve, _, _ = result.effects("x:h"), result.effects("g", at=["a"]), result.effects("g")
    result.save(tmp_path / "result.json")
    loaded = ics.load(tmp_path / "result.json")
    assert str(loaded) == str(result)
    loaded.save(tmp_path / "effects.csv", table="effects")
    assert len(pd.read_csv(tmp_path / "effects.csv")) == len(curve) + 4
    first = loaded.plot("effects").axes[0].lines[0]
    assert_allclose(first.get_ydata(), curve.xs("u", level="h")["rate"])
    assert_allclose(loaded.best.coefficients, result.best.coefficients)
    with pytest.raises(ics.InputError, match="rows are needed for effects"):
        loaded.effects("x")


def test_the_plot_sets_the_data_s_own_rates_beside_the_effect(data):
    result = ics.counts("count ~ g + x", data, families=["poisson"], exposure="years")
    totals = data.groupby("g")[["count", "years"]].sum()
    assert_allclose(result.plot("effects", "g").axes[0].lines[1].get_xdata(), totals["count"] / totals.years)


def test_the_forest_plot_shows_ratios_where_the_link_gives_them(data):
    result = ics.binary("yes ~ x + g", data, families=["logit", "probit"])
    odds = np.exp(both("logit", "x + g", data)[1].params[["x", "g[T.b]", "g[T.c]", "g[T.d]"]])
    axes = result.plot("forest", models="logit").axes[0]
    assert_allclose(axes.lines[0].get_xdata(), odds, rtol=1e-6)
    assert (axes.get_xscale(), axes.get_yticklabels()[1].get_text()) == ("log", "g: b")
    assert result.plot("forest", models=["logit", "probit"]).axes[0].get_xlabel() == "Coefficient"


def test_the_command_line_gives_the_same_effects(data, tmp_path):
    data.to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["continuous", str(tmp_path / "rows.csv"), "score ~ x + g", "--families", "normal"]
    arguments += ["--effects", "all", "--effects-at", "x=-1,0,2.5", "--table", "effects"]
    done = CliRunner().invoke(app, [*arguments, "--save", str(tmp_path / "effects.csv")])
    assert done.exit_code == 0, done.output
    peer = both("normal", "x + g", data)[1]
    expected = [margin(peer, data.assign(x=x)) for x in (-1, 0, 2.5)]
    expected += [margin(peer, data.assign(g=g)) for g in "abcd"]
    table = pd.read_csv(tmp_path / "effects.csv")
    assert_allclose(table[["estimate", "se"]], expected, rtol=1e-6)
    assert_allclose(table.high - table.estimate, stats.t.ppf(0.975, peer.df_resid) * table.se)


def test_a_partitioned_table_gives_the_effect_of_all_its_rows():
    dd = pytest.importorskip("dask.dataframe")
    data = simulated(110_000)
    parts = ics.binary("yes ~ x * h + z", dd.from_pandas(data, npartitions=3), families=["logit"])
    assert parts.best.dataset.sampled
    expected = margin(both("logit", "x * h + z", data)[1], data.assign(x=1))
    assert_allclose(parts.effects("x", at=1).iloc[0][["estimate", "se"]], expected, rtol=1e-6)


def test_with_no_term_every_covariate_has_its_effect():
    rows = pd.DataFrame({"y": [1, 3, 2, 6, 3, 9, 6, 18], "a": list("ppppqqqq"), "b": [0, 0, 1, 1] * 2})
    result = ics.counts("y ~ a + b", rows, families="poisson")
    means = [*rows.groupby("a").y.mean(), *rows.groupby("b").y.mean()]
    for found in (result.effects(), result.best.effects()):
        assert list(found.index) == [("a", "p"), ("a", "q"), ("b", 0), ("b", 1)]
        assert found["estimate"].tolist() == pytest.approx(means)
    assert result.effects(at={"b": 1}).loc[("a", "p"), "estimate"] == pytest.approx(4)
    apart = ics.counts("y ~ b", rows, families="poisson", by="a").effects()
    assert apart["estimate"].tolist() == pytest.approx([2, 4, 6, 12])
    with pytest.raises(ics.InputError, match="Name the term"):
        result.effects(at=[0, 1])


def test_a_few_doses_are_joined_by_the_models_own_curve():
    batches = {"dose": [1, 2, 4, 8, 16, 32], "dead": [1, 4, 9, 13, 18, 20]}
    result = ics.binary("dead ~ log(dose)", batches, trials=20, families=["logit", "probit"])
    assert list(result.side_by_side(show="ratio")) == ["logit"]
    doses, chances = result.plot("effects", models="logit").axes[0].lines[0].get_data()
    a, b = result["logit"].coef.values()
    assert len(doses) > 50 and chances == pytest.approx(1 / (1 + np.exp(-a - b * np.log(doses))))
    assert len(result.plot("effects").axes[0].lines[0].get_xdata()) > 50
    assert len(result.findings["effects"].grid) == 6
