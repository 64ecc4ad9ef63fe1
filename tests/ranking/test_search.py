import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner

import icselect as ics
from icselect.cli import app
from icselect.search import scoring, stepwise
from tests.references import each_case

POISSON = {"families": ["poisson"]}
BOTH = {"families": ["poisson", "negbin"]}


def frame(n=150, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "g": rng.choice(list("abc"), n),
            "h": rng.choice(list("uv"), n),
            "x": rng.normal(size=n),
            "z": rng.normal(size=n),
            "e": rng.uniform(0.2, 1, n),
            "w": rng.integers(1, 4, n),
            "year": 2000 + rng.integers(0, 20, n),
        }
    )
    mean = np.exp(0.5 + 0.5 * data.x + 0.5 * (data.g == "a"))
    y = rng.negative_binomial(2, 2 / (2 + mean)) * (rng.random(n) > 0.25)
    return data.assign(
        y=y,
        total=data.x + data.z,
        one=1.0,
        split=1.0 * ((y == 0) & (rng.random(n) < 0.4)),
        gappy=np.where(data.g == "b", "u", data.h),
        baseless=np.where(data.g == "a", "u", data.h),
        loss=10 + 100 * mean * rng.weibull(0.9, n) / rng.gamma(5, 0.2, n),
        level=data.x + rng.standard_t(4, n),
        lapsed=(y > 0) & (data.x + rng.logistic(size=n) > 0),
    )


def wide(n, terms, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, terms)) + 0.7 * rng.normal(size=(n, 1))
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(terms)])
    return data.assign(y=rng.poisson(np.exp(0.4 + x[:, :4] @ [0.4, -0.3, 0.06, 0.03])))


def glm(data, terms):
    return sm.GLM(
        data.y, np.column_stack([np.ones(len(data)), data[list(terms)]]), sm.families.Poisson()
    ).fit()


def by_terms(result):
    return {frozenset(result[name].terms): result[name] for name in result}


@pytest.mark.parametrize(
    ("outcome", "start", "terms", "options", "subsets"),
    [
        ("counts", "y ~ 1", "x + z + total + one", BOTH, 16),
        ("counts", "y ~ 1", "x + split + g", BOTH, 8),
        ("counts", "y ~ 1", "g * gappy + x", BOTH, 10),
        ("counts", "y ~ 1", "g * baseless", POISSON, 5),
        ("counts", "y ~ 0", "g + h + x", BOTH, 8),
        ("counts", "y ~ offset(log(e))", "g:h + g:x + h:z", {**POISSON, "weights": "w"}, 8),
        ("counts", "y ~ 1", "year + I(year**2) + I(year**3) + bs(x, df=4)", POISSON, 16),
        ("counts", "y ~ 1", "x + g", {**BOTH, "dispersion": "h", "cluster": "year"}, 4),
        (
            "counts",
            "y ~ 1",
            "x + z + g",
            {
                "families": ["negbin", "zero_inflated_poisson", "hurdle_negbin"],
                "zero": "same",
                "exposure": "e",
            },
            8,
        ),
        (
            "severity",
            "loss ~ 1",
            "x + h",
            {"families": ["gamma", "burr"], "deductible": 10, "limit": 1500},
            4,
        ),
        ("counts", "y ~ 1", "z + x", {"families": ["zero_inflated_negbin"], "zero": "e + g"}, 4),
        ("severity", "loss ~ 1", "x", {"families": ["single_pareto", "gpd"], "deductible": 10}, 2),
        ("continuous", "boxcox(loss) ~ 0", "h + e", {"families": ["normal"]}, 4),
        ("binary", "lapsed ~ 1", "x + split + g", {}, 8),
        ("continuous", "level ~ 1", "x + z + g", {}, 8),
        ("continuous", "log(loss) ~ 1", "x + z + total", {"families": ["normal"]}, 8),
        ("continuous", "boxcox(loss) ~ 1", "x + z", {"families": ["normal"]}, 4),
    ],
)
def test_each_subset_is_a_fresh_fit_of_its_formula(outcome, start, terms, options, subsets):
    data, function = frame(), getattr(ics, outcome)
    result = function(f"{start} + {terms}", data, search="all", **options)
    assert len(by_terms(result)) == subsets
    fresh = {}
    for fit in map(result.__getitem__, result):
        if fit.terms not in fresh:
            fresh[fit.terms] = function(" + ".join([start, *fit.terms]), data, **options)
        own = fresh[fit.terms][fit.family]
        assert (fit.k, fit.status, fit.limit, fit.notes) == (own.k, own.status, own.limit, own.notes), (
            fit.name
        )
        assert fit.loglik == pytest.approx(own.loglik, abs=1e-5), fit.name


def test_scores_importance_and_coefficients_agree_with_statsmodels():
    data = wide(300, 5)
    result = ics.counts("y ~ .", data, search="all", **POISSON)
    names = list(data.columns[:-1])
    peers = {frozenset(own): glm(data, own) for size in range(6) for own in combinations(names, size)}
    assert {terms: fit.aic for terms, fit in by_terms(result).items()} == pytest.approx(
        {terms: peer.aic for terms, peer in peers.items()}, abs=1e-6
    )
    for criterion, attribute in (("aic", "aic"), ("bic", "bic_llf")):
        scores = np.array([getattr(peer, attribute) for peer in peers.values()])
        weights = np.exp((scores.min() - scores) / 2)
        expected = {name: weights[[name in own for own in peers]].sum() / weights.sum() for name in names}
        assert result.importance[criterion].to_dict() == pytest.approx(expected, abs=1e-7)
    assert result.importance["aic"].round(9).is_monotonic_decreasing

    across = result.across_models("x2")
    assert len(across) == 16
    for name, row in across.iterrows():
        terms = result[name].terms
        peer, place = peers[frozenset(terms)], 1 + terms.index("x2")
        assert (row.estimate, row.se) == pytest.approx(
            (peer.params.iloc[place], peer.bse.iloc[place]), rel=1e-4
        )
    with pytest.raises(ics.InputError, match="Did you mean 'x2'"):
        result.across_models("X2")


def test_more_terms_than_rows_and_batches_on_few_columns(monkeypatch):
    monkeypatch.setattr(scoring, "_WORTH_NARROWING", 0)
    data = wide(14, 20)
    result = ics.counts("y ~ .", data, search="all", max_terms=2, **POISSON)
    assert len(result) == 1 + 20 + 190
    for name in list(result)[::7]:
        assert result[name].aic == pytest.approx(glm(data, result[name].terms).aic, abs=1e-6)


def test_a_factor_with_many_levels_enters_whole():
    data = frame(900).assign(area=np.arange(900) % 40)
    result = ics.counts("y ~ x + C(area) + g", data, search="all", **POISSON)
    for terms, fit in by_terms(result).items():
        peer = smf.glm(" + ".join(["y ~ 1", *terms]), data, family=sm.families.Poisson()).fit()
        assert fit.aic == pytest.approx(peer.aic, abs=1e-6)


def test_a_searched_fit_needs_only_its_own_columns_and_survives_changes_to_the_data():
    data = frame()
    columns = {name: data[name].to_numpy().copy() for name in ("y", "x", "z", "total", "g", "e")}
    result = ics.counts("y ~ x + z + total + g", columns, search="all", exposure="e", **BOTH)
    columns["total"][:] = 0
    fit = pickle.loads(pickle.dumps(result))["negbin (total + g)"]
    own = ics.counts("y ~ total + g", data, exposure="e", families=["negbin"]).best
    new = {"total": [0.0, 1.0], "g": ["c", "a"], "e": [1.0, 2.0]}
    assert fit.coef == pytest.approx(own.coef)
    assert fit.se == pytest.approx(own.se)
    assert fit.predict(new) == pytest.approx(own.predict(new))
    assert np.array_equal(fit.simulate(3, seed=1), own.simulate(3, seed=1))
    assert "Formula: y ~ total + g" in fit.summary()
    checked = [ics.compare({"m": each}).check(nsim=50, seed=1).table for each in (fit, own)]
    # The search's table was overwritten, so its residuals cannot be set against the covariates.
    assert checked[0]["observed"].tolist() == pytest.approx(checked[1]["observed"][checked[0].index].tolist())
    assert "Aliased in the full formula: total" in str(result)


def test_a_search_too_large_to_keep_its_fits_is_checked_all_the_same(monkeypatch):
    def run():
        result = ics.counts("operations ~ lower + vendors + budget", ics.example("santiago"), **options)
        return result.check(seed=1).table, result.goodness_of_fit(19, seed=1).table

    options = {"families": "poisson", "search": "all"}
    kept = run()
    monkeypatch.setattr("icselect.search.fits._CACHED_CELLS", 1)
    for ours, theirs in zip(run(), kept, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


def test_fewer_models_of_a_long_ranking_are_checked_on_many_rows(monkeypatch):
    formula = "operations ~ lower + vendors + budget + population"
    result = ics.counts(formula, ics.example("santiago"), families=["poisson", "negbin"], search="all")
    monkeypatch.setattr("icselect.analyses.check.scope._MANY_ROWS", 33)
    assert list(result.check(nsim=1).adequate) == list(result.table.index[:8])
    assert "8 of the 32 fitted models" in " ".join(str(result).split())


def test_a_row_missing_any_term_is_dropped_for_every_subset():
    data = frame()
    data.loc[:4, "z"] = np.nan
    fit = ics.counts("y ~ x + z", data, search="all", **POISSON)["poisson (x)"]
    assert (fit.n, fit.aic) == (145, pytest.approx(glm(data[5:], ["x"]).aic))


@pytest.mark.parametrize("keep", ["C(g):x", "x:C(g)", "g:x", ["C(g) : x"], "x * g"])
def test_keeping_an_interaction_keeps_its_main_effects(keep):
    result = ics.counts("y ~ C(g) * x + z + h", frame(), search="all", keep=keep, max_terms=4, **POISSON)
    kept = frozenset({"C(g)", "x", "C(g):x"})
    assert set(by_terms(result)) == {kept, kept | {"z"}, kept | {"h"}}
    assert result.importance.loc["x", ["aic", "bic"]].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + year", {"keep": "yaer"}, "not a term of the formula. Did you mean 'year'"),
        ("y ~ x + year", {"keep": "z"}, "not a term"),
        ("y ~ x * z", {"keep": "x:z", "max_terms": 2}, "holds 3 terms"),
        ("y", {}, "needs a formula with terms"),
        (["y ~ x", "y ~ z"], {}, "one formula"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(formula, options, message):
    with pytest.raises(ics.InputError, match=message):
        ics.counts(formula, frame(), search="all", **options)


def plain_walk(data, start, score):
    names, path, seen = data.columns[:-1], [frozenset(start)], {}
    while True:
        near = [path[-1], *(path[-1] ^ {name} for name in names)]
        seen |= {own: getattr(glm(data, own), score) for own in near if own not in seen}
        if (best := min(near, key=seen.get)) == path[-1]:
            return path, seen[best]
        path.append(best)


@pytest.mark.parametrize(("criterion", "score"), [("aic", "aic"), ("bic", "bic_llf")])
@pytest.mark.parametrize("screened", [False, True])
def test_stepwise_walks_as_a_plain_loop_does(monkeypatch, criterion, score, screened):
    monkeypatch.setattr(stepwise, "SCREENED_FROM", 0 if screened else 10**9)
    data = wide(1000, 8, seed=3)
    data.insert(8, "proxy", data.x0 - 0.75 * data.x1 + 0.4 * np.random.default_rng(1).normal(size=1000))
    result = ics.counts("y ~ .", data, search="stepwise", criterion=criterion, **POISSON)
    ends, steps = [], result.steps.reset_index()
    for start, terms in (("smallest", ()), ("full", data.columns[:-1])):
        path, end = plain_walk(data, terms, score)
        assert [frozenset(result[name].terms) for name in steps.model[steps.start == start]] == path
        ends.append(end)
    assert getattr(result.best, criterion) == pytest.approx(min(ends), abs=1e-6)
    assert "- proxy" in steps.change[steps.start == "smallest"].tolist()  # it entered first, and left again
    best = frozenset(result.best.terms)
    assert all(best ^ {name} in by_terms(result) for name in data.columns[:-1])


def test_stepwise_finds_a_pair_that_helps_only_together():
    rng = np.random.default_rng(5)
    shared, signal = rng.normal(size=(2, 200))
    data = {"a": 60 * shared + signal, "b": 60 * shared, "y": signal + 0.5 * rng.normal(size=200)}
    result = ics.continuous("y ~ a + b", data, families=["normal"], search="stepwise", objective="parsimony")
    assert result.best.terms == ("a", "b")
    assert len(result.steps.loc[lambda steps: steps.index.get_level_values("start") == "smallest"]) == 1


def test_stepwise_honours_marginality_keep_and_max_terms():
    result = ics.counts("y ~ g * x + z + h + e", frame(), search="stepwise", keep="h", max_terms=4, **BOTH)
    for terms in by_terms(result):
        assert "h" in terms and len(terms) <= 4 and ("g:x" not in terms or {"g", "x"} <= terms)


def test_many_rows_are_fitted_one_by_one_where_the_start_matters():
    data, options = frame(25_000), {"families": ["zero_inflated_poisson"], "zero": "same"}
    result = ics.counts("y ~ x + z", data, search="stepwise", **options)
    for terms, fit in by_terms(result).items():
        own = ics.counts(" + ".join(["y ~ 1", *terms]), data, **options).best
        assert (fit.k, fit.loglik) == (own.k, pytest.approx(own.loglik, abs=1e-5))


@pytest.mark.parametrize("method", ["all", "stepwise"])
def test_a_model_left_at_a_lower_maximum_climbs_from_one_that_it_contains(monkeypatch, method):
    data, options = frame(), {"families": ["zero_inflated_poisson"], "zero": "same"}
    score = scoring.Scorer.score

    def falling_short(self, chosen, anchor=None):
        scores = score(self, chosen, anchor)
        scores.loglik[[subset == (0, 1) for subset in chosen]] -= 500
        return scores

    monkeypatch.setattr(scoring.Scorer, "score", falling_short)
    fit = by_terms(ics.counts("y ~ x + g", data, search=method, **options))[frozenset({"x", "g"})]
    own = ics.counts("y ~ x + g", data, **options).best
    assert (fit.loglik, fit.pointwise().sum()) == pytest.approx((own.loglik, own.loglik), abs=1e-5)


def test_no_model_fits_worse_than_one_that_it_contains():
    options = {"families": ["zero_inflated_negbin"], "zero": "same", "search": "all", "keep": "x + z"}
    fits = by_terms(ics.counts("y ~ x + z + h + e", frame(60, seed=2), **options))
    for terms, fit in fits.items():
        assert not any(fits[terms - {term}].loglik > fit.loglik + 1e-4 for term in terms - {"x", "z"})


def test_tic_of_each_subset_is_that_of_its_own_formula():
    data = frame()
    result = ics.counts("y ~ x + z", data, search="all", criterion="tic", **POISSON)
    for terms, fit in by_terms(result).items():
        peer = glm(data, terms)
        scores = peer.model.score_obs(peer.params)
        assert fit.tic == pytest.approx(2 * np.trace(peer.cov_params() @ (scores.T @ scores)) - 2 * peer.llf)


def test_printing_shows_the_leaders_and_a_saved_search_keeps_its_findings(tmp_path):
    result = ics.counts("y ~ .", wide(200, 7), search="stepwise", **BOTH)
    assert f"The first 15 of {len(result)} rows" in str(result)
    assert "intervals and p-values are optimistic" in str(result.verdict)
    result.save(tmp_path / "search.json")
    loaded = ics.load(tmp_path / "search.json")
    pd.testing.assert_frame_equal(loaded.importance, result.importance)
    pd.testing.assert_frame_equal(loaded.steps, result.steps)
    assert str(loaded.verdict) == str(result.verdict)


def test_importance_of_listed_formulas():
    result = ics.counts(["y ~ x", "y ~ x + z"], frame(), **POISSON)
    assert result.importance["aic"].to_dict() == pytest.approx(
        {"x": 1, "z": result.table.weight_aic["y ~ x + z"]}
    )
    with pytest.raises(ics.InputError, match="No model here has a term"):
        _ = ics.counts("y", frame(), **POISSON).importance


def test_the_command_line_searches():
    formula = "operations ~ lower + vendors + budget + population"
    options = ["--families", "negbin", "--search", "all", "--keep", "lower", "--max-terms", "2", "--json"]
    record = json.loads(CliRunner().invoke(app, ["counts", "example:santiago", formula, *options]).stdout)
    assert [len(model["terms"]) for model in record["models"]] == [1, 2, 2, 2]
    assert record["models"][0]["loglik"] == pytest.approx(-61.151566, abs=1e-5)  # R's glm.nb
    assert record["sections"]["importance"]["rows"][0]["term"] == "lower"


@each_case("search")
def test_the_reference_searches(case):
    result = case.run(families=case["families"], search="all")
    assert len(result) == case["models"]
    for name, expected in zip(result, case["top"]["aic"], strict=False):
        fit = result[name]
        assert (fit.family, list(fit.terms), fit.k) == (
            expected["family"],
            expected["terms"],
            expected["k"],
        )
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-4)
    assert result.importance["aic"].to_dict() == pytest.approx(case["importance"]["aic"], abs=1e-3)
