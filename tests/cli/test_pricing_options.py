import json
from pathlib import Path

import numpy as np
import pytest

CALL = ("severity", "losses.csv", "loss ~ g", "--deductible", 100, "--families", "exponential")


@pytest.fixture
def run(cli):
    Path("losses.csv").write_text("loss,g\n200,a\n400,a\n600,a\n1100,b\n3100,b\n")
    return lambda *options, **keywords: cli(*CALL, *options, **keywords)


def test_a_layer_is_priced_for_given_covariates(run):
    done = run("--layers", "500xs1000,unlimited:100", "--at", "g=b", "--interval-nboot", 0, "--json")
    sections = json.loads(done.stdout)["sections"]
    row = sections["quantities"]["rows"][-1]
    assert row["layer_500_xs_1000"] == pytest.approx(2000 * (np.exp(-0.45) - np.exp(-0.7)))
    assert row["layer_inf_xs_100"] == pytest.approx(2000)
    assert row["layer_inf_xs_100_high"] == pytest.approx(2000 * np.exp(1.96 / 2**0.5), rel=0.01)
    assert sections["quantities"]["details"]["above"] == 100


def test_text_names_the_basis(run):
    assert "Quantities per loss above 0 (extrapolation)" in run("--above", 0).stdout
    assert "tvar_0.99" in run("--quantities").stdout
    assert "Quantities" not in run().stdout


def test_predictions_and_coefficients(run):
    Path("new.csv").write_text("g\nb\na\n")
    sections = json.loads(run("--predict", "new.csv", "--coefficients", "--json").stdout)["sections"]
    assert [row["mean"] for row in sections["predictions"]["rows"]] == pytest.approx([2000, 300])
    assert sections["coefficients"]["rows"][1]["averaged"] == pytest.approx(np.log(2000 / 300))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--layers", "500"), "500xs1000"),
        (("--var", 99), "write 0.99"),
        (("--at", "g"), "region=north"),
        (("--at", "g=z"), "'z'"),
        (("--at", "g=a", "--data", "losses.csv"), "not both"),
    ],
)
def test_bad_options_exit_2(run, options, message):
    assert message in run(*options, status=2).stderr


def test_amounts_may_be_written_in_thousands_and_millions(run):
    record = json.loads(run("--layers", "1.5M xs 25k", "--limited", "2k", "--json").stdout)
    assert {"layer_1500000_xs_25000", "limited_2000"} <= set(record["sections"]["quantities"]["rows"][0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--limited", "10,000"], "a comma separates values"),
        (["--versus-nsim", "5"], "add --versus"),
        (["--table", "ranking", "--save", "result.json"], "add --save"),
    ],
)
def test_an_option_that_would_be_misread_or_ignored_is_refused(cli, options, message):
    assert message in cli("severity", "example:claims", "loss", *options, status=2).stderr


def test_a_rating_table_is_saved_alone_beside_the_whole_record(cli):
    Path("book.csv").write_text("claims,years,age\n10,100,20\n30,200,50\n")
    options = "--exposure years --families poisson --relativities --table relativities"
    saves = "--save rates.csv --save all.json"
    cli("counts", "book.csv", "claims ~ cut(age, [17, 25, inf])", *options.split(), *saves.split())
    last = Path("rates.csv").read_text().splitlines()[-1]
    assert last.startswith('age,"(25, inf]",') and float(last.split(",")[5]) == 1  # the most exposure
    assert "models" in json.loads(Path("all.json").read_text())


@pytest.mark.parametrize("amount", ["10,500", "1,250,500", "10,500.50", "1,25,500", "1,500k"])
def test_values_that_could_be_one_amount_are_refused(cli, amount):
    said = cli("severity", "example:claims", "loss", "--limited", amount, status=2).stderr
    assert "may be one amount or several" in said


def test_values_that_could_not_be_one_amount_are_several(run):
    assert "limited_1000" in run("--limited", "500,1000", "--limited", "200", "--var", "0.9,0.995").stdout


def test_periods_are_never_one_amount(run):
    said = run("--return-periods", "10,100").stdout
    assert "return_level_10 " in said and "return_level_100" in said


def test_a_remedy_is_spelled_as_an_option(cli):
    Path("losses.csv").write_text("loss\n0\n400\n600\n")
    said = cli("severity", "losses.csv", "loss", status=2).stderr
    assert "--zeros drop" in said
    assert "zeros=" not in said
    said = cli("severity", "losses.csv", "loss", "--max-terms", 2, status=2).stderr
    assert "--max-terms applies to a search. Add --search all, --search best or --search stepwise." in said
