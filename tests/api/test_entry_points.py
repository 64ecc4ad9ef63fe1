import math
import subprocess
import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd
import polars as pl
import pytest

import icselect as ics
from icselect.ranking.candidates import Candidates, Scorecard
from icselect.ranking.criteria import Aim
from icselect.results.provenance import Call

FORMULA = "operations ~ lower + vendors + budget + population"
PATH = ics.example("santiago")
SOURCES = {
    "path": str,
    "pandas": pd.read_csv,
    "polars": pl.read_csv,
    "dict": lambda p: pd.read_csv(p).to_dict("list"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_santiago(source):
    result = ics.counts(FORMULA, SOURCES[source](PATH), families=["poisson", "negbin"])
    table = result.table
    assert list(table.index) == list(result) == ["negbin", "poisson"]
    assert " ".join(table.columns) == (
        "k loglik aic aicc bic delta_aic delta_bic weight_aic weight_bic evidence status note"
    )
    expected = [[6, 133.6848, 142.8430], [5, 226.7905, 234.4223]]
    np.testing.assert_allclose(table[["k", "aic", "bic"]], expected, atol=1e-4, rtol=0)
    np.testing.assert_allclose(
        table[["weight_aic", "weight_bic"]], [[1, 1], [6.05844e-21, 1.299588e-20]], rtol=1e-5
    )
    assert table.loc["poisson", "evidence"] == result.verdict.grade == "very strong"


def test_formulas_are_crossed_with_families_on_the_same_rows():
    data = pd.read_csv(PATH)
    data.loc[3, "budget"] = np.nan
    formulas = {"small": "operations ~ lower", "large": "operations ~ lower + budget"}
    result = ics.counts(formulas, data, families=["poisson", "negbin"])
    assert set(result) == {f"{family} ({name})" for family in ("poisson", "negbin") for name in formulas}
    alone = ics.counts("operations ~ lower", data.drop(index=3), families=["negbin"]).best
    assert (result["negbin (small)"].n, result["negbin (small)"].loglik) == (33, pytest.approx(alone.loglik))
    assert "budget" in str(result).partition("Verdict")[0]


def test_weighted_rows_are_said_to_stand_for_their_observations():
    result = ics.counts([0, 1, 2, 3], weights=[60, 25, 10, 5], families=["poisson"])
    assert "4 rows standing for 100 observations" in str(result)


def test_the_leaders_own_limit_is_marked_and_is_not_the_runner_up():
    result = ics.counts([1, 2, 2, 3, 2, 1, 3, 2], families=["geometric", "negbin", "poisson"])
    assert list(result)[:2] == ["poisson", "negbin"]
    assert result.verdict.runner_up == "geometric"
    assert "same distribution as poisson" in result.table.loc["negbin", "note"]


def test_another_parameterisation_is_not_the_runner_up_even_after_saving(tmp_path):
    families = ["negbin1", "poisson", "negbin"]
    result = ics.counts([0, 1, 2, 3, 9], weights=[60, 25, 10, 5, 2], families=families)
    result.save(tmp_path / "result.json")
    for verdict in (result.verdict, ics.compare(tmp_path / "result.json").verdict):
        assert (verdict.model, verdict.runner_up, verdict.tie) == ("negbin", "poisson", False)


def test_families_that_fit_three_bands_exactly_tie_but_are_not_the_same():
    options = {"upper": [100, 500, math.inf], "weights": [30, 40, 30], "families": ["lognormal", "gamma"]}
    verdict = ics.severity([0, 100, 500], **options).verdict
    assert (verdict.model, verdict.runner_up, verdict.tie) == ("gamma", "lognormal", True)


def test_the_verdict_says_when_the_leader_is_at_a_boundary():
    data = {"y": [0, 0, 0, 2, 3, 1], "g": [1, 1, 1, 0, 0, 0]}
    assert "poisson is at a boundary" in str(ics.counts("y ~ g", data, families=["poisson"]).verdict)


def test_a_failed_fit_stays_in_the_table_with_its_reason_and_no_weight():
    result = ics.severity([5.0] * 6, families=["exponential", "lognormal"])
    row = result.table.loc["lognormal"]
    assert (row["status"], row["weight_aic"], result.best.name) == ("failed", 0, "exponential")
    assert result["lognormal"].reason.rstrip(".") in row["note"]
    assert "failed: lognormal" in str(result.verdict)
    for call in (result["lognormal"].predict, lambda: result.versus("lognormal", "exponential")):
        with pytest.raises(ics.InputError, match="failed"):
            call()


def test_where_every_fit_fails_there_is_no_choice():
    result = ics.severity([5.0] * 6, families=["lognormal"])
    assert result.verdict.model is None
    assert "No candidate could be fitted" in str(result.verdict)
    with pytest.raises(ics.InputError, match="No candidate"):
        _ = result.best


def test_a_hurdle_without_zero_terms_is_left_out_or_cautioned():
    assert not [name for name in ics.counts("operations ~ lower", PATH) if name.startswith("hurdle")]
    arguments = {"data": PATH, "families": ["poisson", "hurdle_poisson"]}
    assert 'zero="same"' in str(ics.counts("operations ~ lower", **arguments).verdict)
    assert 'zero="same"' not in str(ics.counts("operations ~ lower", zero="same", **arguments).verdict)
    assert 'zero="same"' not in str(ics.counts("operations", **arguments).verdict)


def test_clusters_and_a_missing_spread_are_remarked_on():
    options = {"cluster": np.arange(34) // 2, "dispersion": "lower", "families": ["poisson", "negbin"]}
    result = ics.counts("operations ~ lower", PATH, **options)
    assert "clusters, the evidence is divided by a design effect" in str(result.verdict)
    assert "without the dispersion terms" in result.table.loc["poisson", "note"]
    assert (result["poisson"].k, result["negbin"].k) == (2, 4)


def test_a_fixed_parameter_leaves_k():
    fit = ics.severity([100, 200, 600], families=["gamma"], fixed={"gamma": {"alpha": 2}})["gamma(alpha=2)"]
    assert (fit.k, fit.params) == (1, pytest.approx({"alpha": 2, "theta": 150}))
    assert "not counted in k: alpha" in fit.summary()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fixed": {"gama": {"alpha": 2}}}, "Did you mean 'gamma'"),
        ({"fixed": {"gamma": 2}}, "fixed"),
        ({"families": []}, "families"),
        ({"criterion": "dic"}, "'aicc'"),
        ({"search": "forward"}, "'stepwise'"),
        ({"max_terms": 2}, "search"),
        ({"where": "x>1"}, "needs the data"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ics.InputError, match=cause):
        ics.severity([100, 200, 600], **options)


def test_a_mistyped_model_suggests_the_nearest():
    result = ics.counts([0, 1, 5], families=["poisson"])
    with pytest.raises(KeyError, match="Did you mean 'poisson'"):
        result["poison"]


def test_a_large_ranking_makes_only_the_leaders_fits():
    size, made = 2**15, set()
    loglik = -100 - np.random.default_rng(1).permutation(size) / 7

    class OnDemand(Sequence):
        def __len__(self):
            return size

        def __getitem__(self, position):
            made.add(position)
            return ics.Fit(f"m{position}", loglik=loglik[position], k=2, n=500)

    names = [f"m{position}" for position in range(size)]
    candidates = Candidates(OnDemand(), Aim.of(), Scorecard(names, loglik, np.full(size, 2), ["ok"] * size))
    result = ics.Comparison(candidates, Call("compare"))
    assert "The first 15 of 32,768 rows." in str(result)
    assert (result.best.name, len(result.table)) == (f"m{loglik.argmax()}", size)
    assert len(made - {0}) <= 100  # the first tells n


def test_the_shipped_claims_are_what_their_script_makes():
    made = subprocess.run(
        [sys.executable, "-m", "icselect.examples.make_claims"], capture_output=True, text=True
    )
    assert made.stdout == ics.example("claims").read_text()


def test_the_verdict_says_which_terms_tell_long_names_apart():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(300, 7)), columns=list("abcdefg"))
    data["y"] = data[list("abcde")].sum(axis=1) + rng.normal(size=300)
    formulas = ["y ~ a + b + c + d + e", "y ~ a + b + c + f + g"]
    verdict = ics.continuous(formulas, data, families="normal").verdict
    assert "Beside the leader, the runner-up drops d and e, and adds f and g." in verdict.text
    assert "'s choice" not in verdict.text
