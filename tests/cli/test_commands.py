import inspect
import json
import math
from pathlib import Path

import pytest

import icselect as ics
from icselect.cli import app

SANTIAGO = ("counts", "example:santiago", "operations ~ lower + vendors + budget + population")
TWO = ("--families", "poisson,negbin")


def test_santiago(cli):
    record = json.loads(cli(*SANTIAGO, *TWO, "--json").stdout)
    assert (record["format"], record["n"], record["verdict"]["model"]) == (1, 34, "negbin")
    found = [[model[key] for key in ("name", "k", "aic", "bic")] for model in record["models"]]
    assert found[0] == pytest.approx(["negbin", 6, 133.6848, 142.8430], abs=1e-4)
    assert found[1] == pytest.approx(["poisson", 5, 226.7905, 234.4223], abs=1e-4)
    weights = [record["models"][1][key] for key in ("weight_aic", "weight_bic")]
    assert weights == pytest.approx([6.05844e-21, 1.299588e-20], rel=1e-5, abs=0)


def test_the_table_comes_before_the_verdict_and_fits_80_columns(cli):
    printed = cli(
        "severity", "example:claims", "loss", "--deductible", "deductible", "--limit", "limit"
    ).stdout
    assert max(map(len, printed.splitlines())) <= 80
    assert printed.index("dAIC") < printed.index("Objective: prediction")


def test_danish_fire_losses(cli, reference):
    expected = json.loads((reference / "severity" / "danishuni_deductible.json").read_text())["fits"]
    names = "exponential,gamma,weibull,lognormal,loglogistic,pareto,burr,generalized_gamma"
    arguments = (reference / "data" / "danishuni.csv", "loss", "--deductible", 1)
    record = json.loads(cli("severity", *arguments, "--json").stdout)
    models = {model["name"]: model for model in record["models"]}
    assert record["n"] == 2167
    for name in names.split(","):
        assert models[name]["loglik"] == pytest.approx(expected[name]["loglik"], abs=1e-3), name
    assert models["gamma"]["status"] == "boundary"


def test_json_prints_what_save_writes_and_messages_stay_off_standard_output(cli):
    done = cli(*SANTIAGO, *TWO, "--json", "--save", "a.json", "--save", "a.md")
    assert done.stdout == Path("a.json").read_text()
    assert "Saved a.md" in done.stderr


@pytest.mark.parametrize("outcome", ["severity", "counts", "binary", "continuous"])
def test_every_python_option_is_on_the_command_line(outcome):
    in_python = set(inspect.signature(getattr(ics, outcome)).parameters) - {"data"}
    assert in_python <= {option.name for option in app.commands[outcome].params}


def test_options_reach_the_fit(cli):
    table = "loss;year\n600,0;2020\n900,0;2021\n1500,0;2021\n7000,0;2019\n"
    options = (
        "--deductible",
        500,
        "--where",
        "year>=2020",
        "--families",
        "gamma",
        "--fixed",
        "gamma.alpha=1",
    )
    model = json.loads(cli("severity", "-", "loss", *options, "--json", input=table).stdout)["models"][0]
    assert (model["k"], model["loglik"]) == (1, pytest.approx(-3 * math.log(500) - 3))


def test_where_nothing_can_be_fitted_the_reasons_are_printed_and_the_status_is_2(cli):
    done = cli("severity", "-", "loss", "--families", "lognormal", input="loss\n5\n5\n5\n", status=2)
    assert "lognormal: failed" in done.stdout


def test_options_may_be_spelled_as_in_python(cli):
    options = ("--zero_truncated", "--families", "poisson", "--json")
    record = json.loads(cli("counts", "-", "y", *options, input="y\n1\n2\n4\n").stdout)
    assert record["call"]["arguments"]["zero_truncated"] is True


def test_compare_reads_a_table_and_our_own_csv(cli):
    Path("models.csv").write_text("name,loglik,k,n\nexponential,-60,1,100\ngamma,-58,2,100\n")
    first = json.loads(
        cli("compare", "models.csv", "--objective", "parsimony", "--json", "--save", "b.csv").stdout
    )
    assert (first["verdict"]["model"], first["verdict"]["margin"]) == (
        "exponential",
        pytest.approx(0.60517, abs=1e-5),
    )
    assert json.loads(cli("compare", "b.csv", "--json").stdout)["verdict"]["model"] == "gamma"


def test_compare_checks_the_fingerprints_of_saved_results(cli):
    cli(*SANTIAGO, *TWO, "--save", "all.json")
    cli("counts", "example:santiago", "operations ~ lower", *TWO, "--save", "lower.json")
    cli("counts", "example:santiago", "operations", *TWO, "--where", "lower>20", "--save", "some.json")
    assert (
        json.loads(cli("compare", "all.json", "lower.json", "--json").stdout)["verdict"]["model"]
        == "negbin (lower)"
    )
    assert "observations differ" in cli("compare", "all.json", "some.json", status=2).stderr


def test_segments_are_saved_and_reopened_but_not_ranked_together(cli):
    options = ("--by", "region,year", "--families", "lognormal", "--save", "by.json")
    cli("severity", "example:claims", "loss", *options)
    loaded = ics.load("by.json")
    assert (len(loaded), sum(result.n for result in loaded.values())) == (20, 2000)
    assert "different rows" in cli("compare", "by.json", status=2).stderr
    with pytest.raises(ics.NotComparable, match="different rows"):
        ics.compare(loaded)


def test_a_segment_too_small_for_an_analysis_stops_nothing(cli):
    table = "y,g\n" + "1,big\n2,big\n0,big\n" * 4 + "1,small\n3,small\n"
    arguments = ("counts", "-", "y", "--by", "g", "--families", "poisson,geometric", "--folds")
    assert "Segment 'small'" in cli(*arguments, 5, input=table).stderr
    assert "Error" in cli(*arguments, 50, input=table, status=2).stderr


def test_tradeoff(cli):
    arguments = ("tradeoff", "--gain", 3.6, "--extra", 1, "--n", 40)
    record = json.loads(cli(*arguments, "--json").stdout)
    assert (record["delta_aic"], record["delta_bic"]) == pytest.approx((-1.6, math.log(40) - 3.6))
    assert "BIC favours the simple model" in cli(*arguments).stdout


def test_families_lists_names_that_can_be_fitted(cli):
    listed = json.loads(cli("families", "--json").stdout)["families"]
    assert {"burr", "single_pareto", "hurdle_negbin", "cloglog", "student_t"} <= {
        row["name"] for row in listed
    }
    assert max(map(len, cli("families").stdout.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("counts", "example:santiago", "operatons"), "Did you mean 'operations'?"),
        ((*SANTIAGO, "--families", "poison"), "Did you mean 'poisson'?"),
        ((*SANTIAGO, "--objective", "parsimoney"), "Did you mean 'parsimony'?"),
        ((*SANTIAGO, "--fixed", "theta=2"), "gamma.alpha=2"),
        ((*SANTIAGO, "--keep", "lower"), "search"),
        ((*SANTIAGO, "--save", "result.pdf"), ".xlsx"),
        ((*SANTIAGO, "--save", "nowhere/result.json"), "no folder"),
        (("counts", "example:santiago", "lower"), "'lower'"),
        (("counts", "missing.csv", "y"), "missing.csv"),
        (("counts", "example:lima", "y"), "claims, santiago, visits"),
        (("compare", "example.json"), "example.json"),
        (("tradeoff", "--gain", 1, "--extra", 0, "--n", 5), "extra"),
    ],
)
def test_bad_input_exits_2_with_its_cause(cli, arguments, cause):
    done = cli(*arguments, status=2)
    assert cause in done.stderr
    assert not done.stdout


def test_the_input_is_never_overwritten(cli):
    Path("claims.csv").write_text("loss\n1\n2\n5\n")
    Path("link.csv").symlink_to("claims.csv")
    for target in ("./claims.csv", "link.csv"):
        assert "input" in cli("severity", "claims.csv", "loss", "--save", target, status=2).stderr
    assert Path("claims.csv").read_text() == "loss\n1\n2\n5\n"
