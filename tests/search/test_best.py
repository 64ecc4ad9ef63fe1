import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import icselect as ics
from icselect.cli import app
from icselect.search.best import tree
from tests.ranking.test_search import frame, wide

POISSON = {"families": ["poisson"]}


def book(seed, n=160):
    """Correlated numbers and factors, with a total, a near copy, a constant and terms that separate."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5)) + rng.uniform(0, 1.5) * rng.normal(size=(n, 1))
    data = pd.DataFrame(x, columns=list("abcde"))
    data = data.assign(g=rng.choice(list("pqr"), n), h=rng.choice(list("uv"), n), w=rng.integers(1, 4, n))
    signal = x @ (rng.normal(0, 0.2, 5) * (rng.random(5) < 0.6)) + 0.4 * (data.g == "p") * (data.h == "u")
    count = rng.poisson(np.exp(signal) * rng.gamma(12, 1 / 12, n))
    flag = rng.random(n) < 1 / (1 + np.exp(-2 * signal))
    quiet = (count == 0) & ~flag & (rng.random(n) < 0.3)
    return data.assign(
        count=count,
        flag=flag,
        successes=rng.binomial(data.w, 1 / (1 + np.exp(-signal))),
        level=signal + rng.logistic(size=n) / 2,
        loss=1 + 20 * np.exp(signal) * rng.gamma(3, 1 / 3, n),
        total=data.a + data.b,
        copy=(data.c + 1e-5 * rng.normal(size=n)).round(9),
        one=1.0,
        split=1.0 * quiet,
        zone=np.where(quiet, "a", rng.choice(list("bc"), n)),
        district=data.g + rng.choice(list("12"), n),
    )


MODELS = [
    ("counts", "count", POISSON),
    ("counts", "count", {"families": ["poisson", "negbin"], "exposure": "w"}),
    ("binary", "flag", {"families": ["logit"], "weights": "w"}),
    ("binary", "successes", {"families": ["logit", "probit"], "trials": "w"}),
    ("continuous", "level", {"families": ["normal"]}),
    ("continuous", "log(loss)", {"families": ["normal", "logistic"], "weights": "w"}),
    ("severity", "loss", {"families": ["gamma", "lognormal"]}),
    ("severity", "loss", {"families": ["weibull", "lognormal"], "deductible": 1, "limit": 60}),
]
SPACES = [
    ("a + b + c + d + e + g + h", {}),
    ("g * h + a * g + b + d", {"keep": ["d"]}),
    ("a + b + total + one + g + district", {}),
    ("a + b + c + split + zone + poly(d, 2)", {}),
    ("a + b * h + c + d + g", {"exclusive": [["a", "b", "g"], ["c", "d"]]}),
    ("a + b + c + d + e + g * h", {"max_terms": 3}),
    ("a + c + copy + g:h", {}),
]
AIMS = [{"criterion": "aic"}, {"criterion": "bic", "objective": "parsimony"}, {"criterion": "aicc"}]


def exact_importance(every, criterion):
    held = [set(every[name].terms) for name in every.table.index]
    scores = every.table[criterion].fillna(np.inf).to_numpy()

    def best(term, inside):
        return min(
            (s for s, own in zip(scores, held, strict=True) if (term in own) == inside), default=np.inf
        )

    return {term: best(term, False) - best(term, True) for term in every.importance.index}


def assert_agree(best, every, window):
    criterion = every.verdict.criterion
    ours, theirs = (own.table[own.table[f"delta_{criterion}"] <= window] for own in (best, every))
    assert set(ours.index) == set(theirs.index)
    pd.testing.assert_frame_equal(
        best.table[["k", "loglik"]], every.table.loc[best.table.index, ["k", "loglik"]], atol=1e-5
    )
    assert best.verdict.margin == pytest.approx(every.verdict.margin, abs=1e-4)
    assert (best.verdict.model, best.verdict.conflict) == (every.verdict.model, every.verdict.conflict)
    for other in ("aic", "aicc", "bic"):
        assert best.table[other].min() == pytest.approx(every.table[other].min(), abs=1e-4)
    for column in best.importance:
        assert best.importance[column].to_dict() == pytest.approx(exact_importance(every, column), abs=1e-4)


@pytest.mark.parametrize("seed", range(2 * len(MODELS)))
def test_it_returns_what_an_exhaustive_search_has_within_the_window(seed):
    (outcome, response, model), (terms, space) = MODELS[seed % len(MODELS)], SPACES[seed % len(SPACES)]
    window, options = (0, 2, 5, 2, 1)[seed % 5], {**model, **space, **AIMS[seed % len(AIMS)]}
    arguments = f"{response} ~ {terms}", book(seed)
    every = getattr(ics, outcome)(*arguments, search="all", **options)
    assert_agree(getattr(ics, outcome)(*arguments, search="best", window=window, **options), every, window)


@pytest.mark.parametrize(
    ("outcome", "response", "family"),
    [("counts", "y", "poisson"), ("binary", "I(y > 1)", "logit"), ("continuous", "log(y + 1)", "normal")],
)
def test_the_sharper_bounds_prune_nothing_that_matters(outcome, response, family):
    data = wide(360, 10, seed=3)
    arguments = f"{response} ~ {' + '.join(data.columns[:-1])}", data
    options = {"families": [family], "criterion": "aic"}
    best = getattr(ics, outcome)(*arguments, search="best", **options)
    assert_agree(best, getattr(ics, outcome)(*arguments, search="all", **options), 2)
    assert best.record()["sections"]["search"]["details"]["fits"] < 2**10 / 2


def test_more_terms_than_rows_and_no_intercept():
    for formula, data, options in [
        ("y ~ .", wide(12, 14), {"max_terms": 2, **POISSON}),
        ("y ~ 0 + g + h + x + z", frame(), POISSON),
        ("y ~ x + z + g", frame(), {"families": ["hurdle_poisson", "negbin"], "zero": "same"}),
    ]:
        every, best = (
            ics.counts(formula, data, search=s, criterion="aic", **options) for s in ("all", "best")
        )
        assert_agree(best, every, 2)


def test_under_parsimony_the_table_has_the_best_simpler_model():
    every, best = (
        ics.counts("y ~ .", wide(400, 8), search=search, objective="parsimony", **POISSON)
        for search in ("all", "best")
    )
    simpler = every.table.index[every.table["k"] < every.best.k][0]
    assert simpler in best and every.table.loc[simpler, "delta_bic"] > 6


def test_segments_are_pooled_over_every_familys_best():
    every, best = (
        ics.counts("y ~ x + z + g", frame(300), search=search, by="h", families=["poisson", "negbin"])
        for search in ("all", "best")
    )
    pd.testing.assert_frame_equal(best.pooled, every.pooled, atol=1e-4)


@pytest.mark.parametrize("search", ["all", "best", "stepwise"])
def test_exclusive_terms_never_meet(search):
    options = {"search": search, "criterion": "aic", "exclusive": [["x", "total"], ["h", "g"]], **POISSON}
    result = ics.counts("y ~ total + z + x * h + g", frame(), **options)
    held = [set(result[name].terms) for name in result]
    assert not any({"x", "total"} <= own or {"g", "h"} <= own for own in held)
    assert {"x", "g"} <= set(result.best.terms)
    assert search != "all" or len(held) == (3 * 3 + 1) * 2


def details(result):
    return result.record()["sections"]["search"]["details"]


def test_at_its_budget_it_gives_the_best_so_far_and_a_true_gap():
    data, options = wide(400, 10), {"search": "best", "criterion": "aic", "families": ["negbin"]}
    proven, stopped = ics.counts("y ~ .", data, **options), ics.counts("y ~ .", data, budget=12, **options)
    assert details(proven)["proven"] and details(proven)["gap"] == 0
    assert not details(stopped)["proven"] and details(stopped)["fits"] <= 12
    assert 0 <= stopped.best.aic - proven.best.aic <= details(stopped)["gap"]
    assert "stopped at its budget of 12 fits" in stopped.verdict.text
    assert "are not exact" in str(stopped) and "are not exact" not in str(proven)


def test_ctrl_c_gives_the_best_so_far(monkeypatch):
    step, calls = tree.Tree._step, iter(range(100))

    def interrupted(*arguments):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(tree.Tree, "_step", interrupted)
    result = ics.counts("y ~ .", wide(200, 14), search="best", **POISSON)
    assert "was interrupted after" in result.verdict.text and "x0" in result.best.terms
    assert next(calls) == 2


def test_with_many_terms_importance_waits_until_it_is_read_or_saved(tmp_path):
    data = wide(300, 22)
    result = ics.continuous("y ~ .", data, search="best", criterion="bic", families=["normal"])
    assert "Importance" not in str(result)
    pickle.loads(pickle.dumps(result)).save(tmp_path / "result.json")
    reopened = ics.load(tmp_path / "result.json")
    pd.testing.assert_frame_equal(reopened.importance, result.importance)
    without = ics.continuous("y ~ . - x0", data, search="best", criterion="bic", families=["normal"])
    assert result.importance.loc["x0", "bic"] == pytest.approx(without.best.bic - result.best.bic)
    assert reopened.plot("importance").caption.startswith("How much worse")


def test_the_command_line(tmp_path):
    frame().to_csv(tmp_path / "book.csv", index=False)
    options = "--search best --window 6 --budget 900 --exclusive x,total --exclusive g,h --families poisson"
    run = CliRunner().invoke(
        app, ["counts", str(tmp_path / "book.csv"), "y ~ x + total + g + h", *options.split(), "--json"]
    )
    found = json.loads(run.stdout)["sections"]["search"]["details"]
    assert (found["window"], found["budget"], found["exclusive"]) == (6, 900, [["x", "total"], ["g", "h"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "best", "criterion": "tic"}, "known before a model is fitted"),
        ({"search": "all", "window": 3}, 'applies to search="best"'),
        ({"search": "best", "window": -1}, "at least 0"),
        ({"search": "best", "budget": 0}, "at least 1"),
        ({"exclusive": [["x", "z"]]}, "applies to a search"),
        ({"search": "best", "exclusive": [["x"]]}, "two terms or more"),
        ({"search": "best", "exclusive": [["x", "y"]]}, "`exclusive` names 'y'"),
        ({"search": "best", "exclusive": 3}, "groups of terms"),
        ({"search": "best", "exclusive": ["x", "z"], "keep": ["x", "z"]}, "keeps apart"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ics.InputError, match=message):
        ics.counts("y ~ x + z", frame(), **options)


def test_too_large_an_exhaustive_search_points_to_it():
    with pytest.raises(ics.InputError, match='search="best"'):
        ics.counts("y ~ .", wide(50, 30), search="all")
