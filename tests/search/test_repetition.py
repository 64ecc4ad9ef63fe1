"""Resampling repeats the search. Each expected value comes from fresh calls on the resampled rows."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import icselect as ics
from icselect.analyses.terms import repetition
from icselect.cli import app
from icselect.search import resampled
from icselect.simulation.batches import generator
from tests.ranking.test_search import frame, wide

POISSON = {"families": ["poisson"]}


def resamples(data, seed, count):
    return [data.iloc[generator(seed, at).integers(len(data), size=len(data))] for at in range(count)]


def with_a_rare_level():
    data = wide(90, 5)
    return data.assign(g=["rare", *"ab" * 44, "b"], y=[9, *data.y[1:]])


@pytest.mark.parametrize(
    ("search", "formula", "few"),
    [
        ("stepwise", "y ~ .", 0),
        ("stepwise", "y ~ .", 1 << 18),
        ("best", "y ~ .", 0),
        ("best", "y ~ 0 + g + x0 + x2", 1 << 18),
        ("all", "y ~ .", 0),
    ],
)
def test_stability_chooses_what_a_fresh_search_of_each_resample_would(search, formula, few, monkeypatch):
    monkeypatch.setattr(resampled, "_FEW_CELLS", few)
    monkeypatch.setattr(repetition, "MOST_REFITTED", 10)
    assert any("rare" not in set(own.g) for own in resamples(with_a_rare_level(), 5, 4))
    data, options = with_a_rare_level(), {"search": search, **POISSON}
    result = ics.counts(formula, data, criterion="aic", **options)
    shares = result.stability(nboot=4, seed=5)
    for criterion in ("aic", "bic"):
        fresh = [
            ics.counts(formula, own, criterion=criterion, **options).best for own in resamples(data, 5, 4)
        ]
        assert (4 * shares[criterion][shares[criterion] > 0]).to_dict() == Counter(fit.name for fit in fresh)
        held = {term: np.mean([term in fit.terms for fit in fresh]) for term in result.inclusion.index}
        assert result.inclusion[criterion].to_dict() == pytest.approx(held)
    assert "made again in each resample" in str(result) and "not repeated" not in str(result)


def test_without_a_search_inclusion_is_over_the_formulas():
    result = ics.counts(["y ~ x0", "y ~ x0 + x2"], wide(100, 4), criterion="aic", **POISSON)
    shares = result.stability(nboot=40)
    assert result.inclusion["aic"].to_dict() == {"x0": 1, "x2": shares.loc["y ~ x0 + x2", "aic"]}
    with pytest.raises(ics.InputError, match="same terms"):
        _ = ics.counts("y ~ x0", wide(100, 4), **POISSON).inclusion


@pytest.mark.parametrize("search", ["all", "best", "stepwise"])
def test_cross_validation_scores_what_each_fold_chooses_for_itself(search):
    data, formula = wide(120, 5, seed=2).assign(fold=np.arange(120) % 3), "y ~ x0 + x1 + x2 + x3 + x4"
    options = {"search": search, **POISSON}
    expected, held = Counter(), Counter()
    for fold in range(3):
        training, test = data[data.fold != fold], data[data.fold == fold]
        for criterion in ("bic", "aic"):
            own = ics.counts(formula, training, criterion=criterion, **options)
            expected[f"choose by {criterion.upper()}"] += stats.poisson.logpmf(
                test.y, own.best.predict(test)
            ).sum()
        held.update(own.best.terms)
        near = own.table[own.table["delta_aic"] <= (2 if search == "best" else 10)]["weight_aic"]
        mixture = sum(
            weight * stats.poisson.pmf(test.y, own[name].predict(test)) for name, weight in near.items()
        )
        expected["average"] += np.log(mixture / near.sum()).sum()
    result = ics.counts(formula, data, criterion="aic", **options)
    result.cross_validate(groups="fold")
    assert result.procedures["log_score"].to_dict() == pytest.approx(expected, abs=1e-4)
    assert (3 * result.inclusion["cv_aic"]).to_dict() == pytest.approx(
        {f"x{j}": held[f"x{j}"] for j in range(5)}
    )
    assert "choosing by" in result.verdict.text or "averaging" in result.verdict.text


def clustered():
    rng = np.random.default_rng(4)
    data = wide(400, 5).assign(firm=np.arange(400) // 10)
    data["x4"] = rng.normal(size=40)[data.firm]
    return data.assign(
        y=rng.poisson(np.exp(0.5 + 0.3 * data.x0 + 0.08 * data.x1 + rng.normal(0, 0.6, 40)[data.firm]))
    )


@pytest.mark.parametrize(
    "options", [{"cluster": "firm"}, {}, {"sampling_weights": "w"}, {"criterion": "qaic"}], ids=str
)
def test_every_search_is_calibrated_as_its_formulas_would_be(options):
    data, formula = clustered().assign(w=np.arange(400) % 7 + 0.5), "y ~ x0 + x1 + x2 + x3 + x4"
    every, best, stepwise = (
        ics.counts(formula, data, search=search, **POISSON, **options)
        for search in ("all", "best", "stepwise")
    )
    formulas = {name: f"y ~ {' + '.join(every[name].terms) or 1}" for name in every}
    named = ics.counts(list(formulas.values()), data, **POISSON, **options)
    column = options.get("criterion", "adjusted")
    scores = every.table[column]
    assert scores.tolist() == pytest.approx(
        named.table.loc[list(formulas.values()), column].tolist(), abs=1e-4
    )
    pd.testing.assert_frame_equal(every.best.coefficients, named.best.coefficients, atol=1e-5)
    assert every.across_models("x0")["se"].iloc[0] == pytest.approx(named.best.se["x0"], rel=1e-4)
    assert best.best.name == stepwise.best.name == every.best.name
    assert set(scores.index[scores <= scores.min() + 2]) <= set(best)
    assert best.table[column].tolist() == pytest.approx(scores[best.table.index].tolist(), abs=1e-4)
    for term, difference in best.importance[column].items():
        holds = np.array([term in every[name].terms for name in scores.index])
        assert difference == pytest.approx(scores[~holds].min() - scores[holds].min(), abs=1e-4)

    # Fitting all 32 models again, and repeating the search, are two roads to the same choices.
    for result in (every, best):
        result.stability(nboot=6)
        result.cross_validate(4)
    pd.testing.assert_frame_equal(every.inclusion.sort_index(), best.inclusion.sort_index())
    chosen = every.procedures.drop("average")["log_score"]
    assert best.procedures["log_score"][chosen.index].tolist() == pytest.approx(chosen.tolist(), abs=1e-4)


def test_grouped_trials_are_resampled_as_single_ones():
    data = frame().assign(wins=lambda own: np.minimum(own.y, own.w))
    options = {"trials": "w", "families": ["logit"], "criterion": "aic"}
    every, best = (
        ics.binary("wins ~ x + z + g", data, search=search, **options) for search in ("all", "best")
    )
    for result in (every, best):
        result.stability(nboot=20)
        result.cross_validate(3)
    pd.testing.assert_frame_equal(every.inclusion.sort_index(), best.inclusion.sort_index())


def test_they_are_printed_saved_and_drawn(tmp_path):
    frame().to_csv(tmp_path / "book.csv", index=False)
    options = f"--search stepwise --families poisson --nboot 5 --folds 3 --save {tmp_path / 'result.json'}"
    run = CliRunner().invoke(app, ["counts", str(tmp_path / "book.csv"), "y ~ x + z", *options.split()])
    assert "Cross-validation of the procedures" in run.stdout and "Inclusion of the terms" in run.stdout
    reopened = ics.load(tmp_path / "result.json")
    assert reopened.inclusion.loc["x", ["aic", "cv_aic"]].tolist() == [1, 1]
    assert "average" in reopened.procedures.index
    assert "5 resamples" in reopened.plot("inclusion").caption
