import csv
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from click.testing import CliRunner
from scipy import stats

import icselect as ics
from icselect.cli import app

TWO = {"families": ["gamma", "lognormal"]}


def frame(n=480, seed=0):
    rng = np.random.default_rng(seed)
    area, x = rng.integers(0, 6, n), rng.normal(size=n)
    y = rng.negative_binomial(2, 2 / (2 + np.exp(0.2 * area + 0.4 * x)))
    loss = 10 + 100 * 1.6**area * rng.weibull(0.9, n) / rng.gamma(5, 0.2, n)
    return pd.DataFrame(
        {
            "area": area,
            "line": rng.choice(["home", "motor"], n),
            "x": x,
            "z": rng.normal(size=n),
            "e": rng.uniform(0.2, 1, n),
            "w": rng.integers(1, 4, n),
            "y": y,
            "trials": y + rng.integers(1, 9, n),
            "loss": loss,
            "upper": np.where(rng.random(n) < 0.03, 2 * loss, loss),
        }
    )


def with_tiny_segments():
    data = frame().assign(area=lambda d: "area " + d.area.astype(str))
    data.loc[0, "area"], data.loc[[1, 2], "area"] = "one", "two"
    return data


@pytest.mark.parametrize(
    ("outcome", "formula", "options"),
    [
        ("counts", "y", {"families": ["poisson", "negbin", "binomial", "hurdle_poisson"]}),
        (
            "counts",
            "y ~ x + line",
            {"families": ["negbin", "zero_inflated_poisson"], "exposure": "e", "weights": "w"},
        ),
        ("counts", "y ~ x + z", {"families": ["poisson"], "search": "all"}),
        ("counts", "y ~ z", {"families": ["zero_inflated_poisson", "hurdle_poisson"], "zero": "same"}),
        ("binary", "y ~ x", {"trials": "trials"}),
        ("severity", "loss", {"families": ["gamma", "burr"], "deductible": 10, "limit": 2500}),
        ("severity", "loss", {"families": ["gamma", "pareto"], "deductible": "e"}),
        ("severity", "loss", {"families": ["gpd", "single_pareto"], "deductible": "e"}),
        ("severity", "loss ~ x", {**TWO, "upper": "upper", "fixed": {"gamma": {"alpha": 2}}}),
        ("continuous", ["loss ~ x", "log(loss) ~ x"], {"families": ["normal", "logistic"]}),
    ],
)
def test_each_segment_is_as_if_fitted_alone(outcome, formula, options):
    data, function = frame(), getattr(ics, outcome)
    result = function(formula, data, by="area", **options)
    assert list(result) == list(range(6))
    for area, part in data.groupby("area"):
        alone = function(formula, part, **options)
        pd.testing.assert_frame_equal(result[area].table, alone.table, rtol=0, atol=1e-4)
        assert result[area].best.se == pytest.approx(alone.best.se, rel=1e-3, nan_ok=True)
        row = result.table.loc[area]
        assert (row.n, row.model, row.runner_up) == (alone.n, alone.verdict.model, alone.verdict.runner_up)
        assert row.margin == pytest.approx(alone.verdict.margin, abs=1e-4)


def test_separate_fits_are_one_model_with_every_coefficient_by_segment():
    data = frame()
    row = ics.counts("y ~ x", data, families=["poisson"], by="area").pooled.loc["poisson"]
    separate, pooled = (
        smf.glm(f, data, family=sm.families.Poisson()).fit() for f in ("y ~ C(area) * x", "y ~ x")
    )
    assert (row.k_separate, row.k_pooled, row.n, row.choice) == (12, 2, 480, "separate")
    assert row.delta_aic == pytest.approx(separate.aic - pooled.aic, abs=1e-6)
    assert row.delta_bic == pytest.approx(separate.bic_llf - pooled.bic_llf, abs=1e-6)


def test_segments_that_do_not_differ_are_pooled():
    result = ics.severity("loss", frame(), by="line", objective="parsimony", **TWO)
    assert set(result.pooled.choice) == {"pooled"}
    assert "BIC favours one pooled fit over separate fits" in result.verdict


def test_each_family_is_pooled_over_the_rows_that_it_could_fit():
    data = with_tiny_segments()
    result = ics.severity("loss", data, by="area", families=["exponential", "lognormal"])
    assert result.pooled[["segments", "n"]].to_dict("index") == {
        "lognormal": {"segments": 7, "n": 479},
        "exponential": {"segments": 8, "n": 480},
    }

    def loglik(loss):
        return stats.lognorm.logpdf(loss, np.log(loss).std(ddof=0), scale=np.exp(np.log(loss).mean())).sum()

    rest = data[data.area != "one"]
    gain = 2 * (rest.groupby("area").loss.apply(loglik).sum() - loglik(rest.loss))
    assert result.pooled.delta_bic["lognormal"] == pytest.approx(12 * np.log(479) - gain, abs=1e-6)
    assert "With lognormal, the leading model" in result.verdict


def test_a_segment_that_cannot_be_fitted_is_reported_and_stops_nothing():
    data = with_tiny_segments()
    data.loc[data.area == "two", "loss"] = np.nan
    data = pd.concat([data, data[:3].assign(area="capped", loss=9e9), data[3:5].assign(area=None)])
    result = ics.severity("loss", data, by="area", limit=1e9, **TWO)
    assert set(result.skipped) == {"one", "two", "capped"}
    assert len(result) == 6 and "one" not in result and result.get("one") is None
    assert result.table.status[["one", "two", "capped"]].tolist() == ["failed"] * 3
    assert "more parameters" in result.table.note["one"] and "censored" in result.table.note["capped"]
    assert "Not fitted: capped, one and two" in result.verdict
    assert set(result.pooled.n) == {477}
    with pytest.raises(ics.InputError, match="'one' was not fitted"):
        result["one"]
    with pytest.raises(KeyError, match="Did you mean 'area 1'"):
        result["Area 1"]


def test_the_verdict_names_the_segments_whose_choice_fails_its_check():
    rng = np.random.default_rng(0)
    data = {"y": np.r_[rng.poisson(3, 200), rng.geometric(0.1, 200)], "kind": ["even"] * 200 + ["wild"] * 200}
    result = ics.counts("y", data, by="kind", families=["poisson"])
    for comparison in result.values():
        comparison.check(nsim=499, seed=0)
    assert "The choice fails the simulation check in 1 (wild)" in result.verdict


def test_one_segment_has_nothing_to_pool():
    result = ics.severity("loss", frame().assign(area="all"), by="area", **TWO)
    assert result.pooled.empty and "Only one segment" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("loss", {"by": "area", "families": ["gama"]}, "^There is no severity family"),
        ("loss ~ x", {"by": "area", "search": "all", "keep": "z"}, "^`keep` names"),
        ("loss", {"by": "x", **TWO}, "^No segment could be fitted"),
    ],
)
def test_a_fault_in_the_call_is_raised(formula, options, message):
    with pytest.raises(ics.InputError, match=message):
        ics.severity(formula, frame(40), **options)


def test_a_search_sets_each_segments_best_against_the_pooled_best():
    data, options = frame(), {"families": ["poisson", "negbin"], "search": "all"}
    result = ics.counts("y ~ x + z", data, by="line", **options)
    row, formulas = result.pooled.loc["poisson"], ["y ~ 1", "y ~ x", "y ~ z", "y ~ x + z"]

    def best(rows):
        return min(smf.glm(formula, rows, family=sm.families.Poisson()).fit().aic for formula in formulas)

    assert row.aic_pooled == pytest.approx(best(data))
    assert row.aic_separate == pytest.approx(sum(best(rows) for _, rows in data.groupby("line")))
    assert result.verdict.count("optimistic") == 1


def test_several_columns_make_a_segment_and_every_format_saves(tmp_path):
    data = with_tiny_segments().replace({"home": "=1+1 <b>"})
    result = ics.severity("loss", data, by=["area", "line"], **TWO)
    assert result.table.index.names == ["area", "line"]
    assert result["area 1", "motor"].n == ((data.area == "area 1") & (data.line == "motor")).sum()
    for kind in ("html", "json", "csv", "xlsx", "md", "tex"):  # the report runs checks, which the rest keep
        result.save(tmp_path / f"segments.{kind}")
    assert "1+1 <b>" not in (tmp_path / "segments.html").read_text(encoding="utf-8")
    assert len(list(csv.DictReader((tmp_path / "segments.csv").read_text().splitlines()))) == len(
        result.table
    )
    assert len(pd.read_excel(tmp_path / "segments.xlsx", "ranking")) == 2 * len(result)
    loaded = ics.load(tmp_path / "segments.json")
    assert str(loaded) == str(result)
    pd.testing.assert_frame_equal(loaded.table, result.table)


def test_the_command_line_runs_its_analyses_on_each_segment(tmp_path):
    with_tiny_segments().to_csv(tmp_path / "claims.csv", index=False)
    command = [
        "severity",
        str(tmp_path / "claims.csv"),
        "loss",
        "--by",
        "area",
        "--families",
        "gamma,lognormal",
    ]
    record = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (record["format"], record["n"], len(record["table"]), len(record["segments"])) == (1, 480, 8, 7)
    assert {model["name"] for model in record["segments"][0]["models"]} == {"gamma", "lognormal"}
    assert {row["choice"] for row in record["pooled"]} == {"separate"}
    done = CliRunner().invoke(app, [*command, "--stability"])
    assert done.exit_code == 0
    assert done.stdout.count("\narea 3 ") == 3  # once in the summary, and for each model's share of resamples


@pytest.mark.parametrize("formula", ["y ~ x + z + line", "y ~ x * line", "y ~ scale(x) + I(z - mean(z))"])
def test_segments_that_are_unlike_the_table_get_their_own_columns(formula):
    data = frame(1200)
    data.loc[data.area == 0, "line"] = "home"
    data.loc[data.area == 1, "x"] *= 1e-5
    data.loc[data.area == 2, "z"] = 2 * data.x
    data.loc[data.area == 3, "x"] += 2000
    data.loc[::7, "x"] = np.nan
    result = ics.counts(formula, data, families=["poisson"], by="area")
    for area, part in data.dropna().groupby("area"):
        alone = ics.counts(formula, part, families=["poisson"]).best
        fit = result[area].best
        assert (fit.status, fit.k, fit.fingerprint) == ("ok", alone.k, alone.fingerprint)
        pd.testing.assert_series_equal(
            fit.coefficients["estimate"], alone.coefficients["estimate"], rtol=1e-6
        )
        design = smf.poisson(formula.replace("mean(", "np.mean("), part).exog
        columns = np.linalg.svd(design / np.abs(design).max(axis=0).clip(1e-300), full_matrices=False)
        basis = columns.U[:, columns.S > 1e-9]
        assert fit.loglik == pytest.approx(sm.Poisson(part.y, basis).fit(disp=0, maxiter=200).llf, abs=1e-6)


@pytest.mark.parametrize(("clusters", "graded"), [(3, False), (20, True)])
def test_the_contest_is_graded_only_with_enough_clusters(clusters, graded):
    rng = np.random.default_rng(0)
    band, cluster = np.repeat(["5-9", "10+"], 120), np.arange(240) % clusters
    rows = {"y": 3 * (band == "10+") + rng.normal(size=240), "band": band, "cluster": cluster}
    result = ics.continuous("y", rows, families="normal", by="band", cluster="cluster")
    assert list(result) == ["5-9", "10+"]
    assert result.pooled.loc["normal", "choice"] == "separate"
    assert (result.pooled.loc["normal", "evidence"] == "very strong") == graded
    assert ("too few clusters" in result.verdict) != graded


@pytest.mark.parametrize("by", ["city", ["city", "year"]])
def test_effects_are_each_segments_own(by):
    rows = {"y": [1, 3, 5, 7, 2, 4, 10, 20], "g": list("aabb") * 2, "city": list("xxxxyyyy"), "year": [1] * 8}
    effects = ics.counts("y ~ g", rows, families="poisson", by=by).effects("g")
    assert effects.index.names == [*(["segment"] if by == "city" else by), "g"]
    assert effects["estimate"].tolist() == pytest.approx([2, 6, 3, 15])
