"""Tables for a paper: side by side, with short labels, and in Word."""

import itertools
import shutil
import subprocess
import zipfile

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from matplotlib.text import Text

import icselect as ics
from icselect.cli import app
from icselect.output import terminal
from icselect.output.section import Section, Table

TERMS = ["vehicle_age", "driver_experience", "engine_power", "annual_mileage", "population_density", "garage"]
AWKWARD = ["=1+1", "<w:p>&amp;</w:t>", "{ MERGEFIELD x }", "a-b 保险 θ", "two\nlines\x00\x1b[31m"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(rng.normal(size=(150, 6)), columns=TERMS)
    frame["y"] = rng.poisson(np.exp(frame @ [0.4, 0.3, 0.3, 0.2, 0.11, 0.0]))
    return frame


@pytest.fixture
def pair(data):
    formulas = {"small": "y ~ vehicle_age", "large": "y ~ vehicle_age + garage + annual_mileage"}
    result = ics.counts(formulas, data, families=["poisson"], criterion="aic", errors="model")
    return result, {name: smf.poisson(formula, data).fit(disp=0) for name, formula in formulas.items()}


@pytest.fixture(scope="module")
def searched(data):
    return ics.counts(f"y ~ {' + '.join(TERMS)}", data, families=["poisson"], search="all")


def cells(path, place=0):
    return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[place].rows]


def test_models_stand_side_by_side_with_their_scores_below(pair):
    result, peers = pair
    table = result.side_by_side(["small", "large"])
    assert list(table) == ["small", "large"]
    assert list(table.index[-6:]) == ["n", "k", "log L", "AIC", "ΔAIC", "weight"]
    for name, peer in peers.items():
        column = table[name]
        for term, estimate in peer.params.items():
            stars = "*" * sum(peer.pvalues[term] < level for level in (0.05, 0.01, 0.001))
            place = list(table.index).index(term)
            assert list(column.iloc[place : place + 2]) == [
                f"{estimate:.3f}{stars}",
                f"({peer.bse[term]:.3f})",
            ]
        assert list(column[["k", "log L", "AIC"]]) == [
            str(len(peer.params)),
            f"{peer.llf:.2f}",
            f"{peer.aic:.2f}",
        ]
    assert table.loc["garage", "small"] == ""


def test_ratios_come_with_their_intervals(pair):
    result, peers = pair
    column = result.side_by_side("small", show="ratio", stars=False)["small"]
    low, high = np.exp(peers["small"].conf_int().loc["vehicle_age"])
    assert list(column.iloc[2:4]) == [
        f"{np.exp(peers['small'].params.iloc[1]):.3f}",
        f"[{low:.3f}, {high:.3f}]",
    ]
    assert "rate ratios" in str(result)


def test_random_effects_have_their_rows_in_the_table():
    yields = {"y": [1, 3, 6, 8, 11, 13], "farm": ["a", "a", "b", "b", "c", "c"]}
    table = ics.continuous(
        {"mixed": "y ~ (1 | farm)", "plain": "y ~ 1"}, yields, families=["normal"]
    ).side_by_side()
    (deviation,) = [label for label in table.index if label.endswith("(farm)") and "groups" not in label]
    assert list(table.loc[deviation]) == [f"{(50 / 3 - 1) ** 0.5:.3f}", ""]  # between, less within over 2
    assert list(table.loc["groups (farm)"]) == ["3", ""]


def test_a_multinomial_s_coefficients_name_their_category():
    result = ics.categorical("view ~ C(degree) * age", ics.example("survey"), families=["multinomial"])
    assert {"Intercept (for)", "degree: yes × age (neutral)"} <= set(result.side_by_side().index)
    drawn = [label.get_text() for label in result.plot("forest").findobj(Text)]
    assert "degree: yes (for)" in drawn and not any("Intercept" in text for text in drawn)


def test_a_table_that_cannot_be_made_is_refused(data):
    result = ics.continuous("garage ~ vehicle_age", data, families=["normal"])
    for arguments, message in (({"show": "ratio"}, "not logs of ratios"), ({"models": []}, "from 1 to")):
        with pytest.raises(ics.InputError, match=message):
            result.side_by_side(**arguments)


def test_word_has_a_real_table_with_its_note(pair, tmp_path):
    result, peers = pair
    result.save(tmp_path / "models.docx", table="side_by_side")
    rows = cells(tmp_path / "models.docx")
    assert rows[0] == ["", "large", "small"]
    assert ["log L", *(f"−{-peers[name].llf:.2f}" for name in rows[0][1:])] in rows
    assert "in parentheses" in docx.Document(tmp_path / "models.docx").paragraphs[0].text


def test_word_keeps_users_text_as_text(tmp_path):
    result = ics.compare([ics.Reported(name, loglik=-50 - i, k=2, n=30) for i, name in enumerate(AWKWARD)])
    result.save(tmp_path / "result.docx")
    names = [row[0] for row in cells(tmp_path / "result.docx")[1:]]
    assert names == [*AWKWARD[:-1], "two lines\\x00\\x1b[31m"]
    with zipfile.ZipFile(tmp_path / "result.docx") as file:
        assert b"w:instrText" not in file.read("word/document.xml")


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_opens_a_word_file(pair, tmp_path):
    pair[0].save(tmp_path / "result.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "txt:Text", "result.docx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert f"{pair[1]['large'].aic:.2f}" in (tmp_path / "result.txt").read_text(errors="replace")


def test_long_models_have_labels_and_a_key(searched, tmp_path):
    printed, names = " ".join(str(searched).split()), list(searched.table.index)
    assert "\nM1 " in str(searched)
    assert [printed.count(f"M{place}: {name}") for place, name in enumerate(names[:15], 1)] == [1] * 15
    searched.save(tmp_path / "ranking.docx", table="ranking")
    assert cells(tmp_path / "ranking.docx")[2][0] == "M2"
    assert f"M2: {names[1]}" in [own.text for own in docx.Document(tmp_path / "ranking.docx").paragraphs]
    searched.save(tmp_path / "result.xlsx")
    book = openpyxl.load_workbook(tmp_path / "result.xlsx")
    assert book["ranking"]["A2"].value == names[0]
    assert f"M2: {names[1]}" in [cell.value for cell in book["verdict"]["B"]]


def test_a_verdict_names_its_choice_once_and_first_and_says_how_rivals_differ(searched):
    searched.check(199, models=list(searched)[:3])
    searched.stability(20)
    searched.cross_validate(3)
    verdict, (best, second) = searched.verdict, (searched[name] for name in list(searched)[:2])
    assert len(verdict.text.split()) <= 120
    assert verdict.text.count(best.name) == 1 and best.name in verdict.text.partition(". ")[0]
    (term,) = set(best.terms) ^ set(second.terms)
    assert f"M2 {'drops' if term in best.terms else 'adds'} {term}" in verdict.text
    assert "optimistic" in verdict.text and "simulation check" in verdict.text
    assert any("20 resamples" in text for text in verdict.details)


def test_a_label_never_takes_the_start_of_a_longer_formula(data):
    formulas = [f"y ~ {' + '.join(TERMS[:count])}" for count in (3, 4, 5)]
    labels = ics.counts(formulas, data, families=["poisson"]).candidates.labels
    longer = f"{formulas[2]} + garage"
    assert labels.shortened(f"{formulas[0]}, {formulas[1]} and {longer}.") == (
        f"{labels[formulas[0]]}, {labels[formulas[1]]} and {longer}."
    )


@pytest.mark.parametrize("kind", ["md", "tex", "docx"])
def test_a_paper_s_ranking_keeps_the_likelihood_and_the_criterion(kind, tmp_path):
    fits = [ics.Reported(f"{'model ' * 6}{k}", loglik=-1e9 - k, k=k, n=10**8) for k in (1, 2)]
    result = ics.compare(fits, objective="parsimony")
    result.save(path := tmp_path / f"ranking.{kind}", table="ranking")
    text = " ".join(cells(path)[0]) if kind == "docx" else path.read_text()
    assert all(heading in text for heading in ("log L", " BIC", "evidence against"))
    assert kind == "md" or " AIC" not in text
    assert "evidence" in result.table and "evidence against" in str(result) + result._repr_html_()


@pytest.mark.parametrize("optional", [(), ("low", "high"), ("mean_high",)])
def test_a_narrow_terminal_keeps_the_ends_of_an_interval_together(optional):
    names = ["estimate", "se", "low", "high", "mean", "mean_low", "mean_high"]
    table = Table({"name": ["a long label"], **{name: [1234.5] for name in names}}, optional=optional)
    for width, end in itertools.product(range(30, 80), ("", "mean_")):
        for line in terminal.text([Section("t", "", table=table)], width).splitlines():
            assert (f"{end}low" in line.split()) == (f"{end}high" in line.split())


def test_the_command_line_saves_the_same_table(pair, data, tmp_path):
    data.to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["counts", str(tmp_path / "rows.csv"), "y ~ vehicle_age", "--families", "poisson"]
    arguments += ["--side-by-side-show", "interval", "--no-stars", "--table", "side_by_side"]
    done = CliRunner().invoke(app, [*arguments, "--errors", "model", "--save", str(tmp_path / "t.docx")])
    assert done.exit_code == 0, done.output
    low, high = pair[1]["small"].conf_int().loc["vehicle_age"]
    assert cells(tmp_path / "t.docx")[4] == ["", f"[{low:.3f}, {high:.3f}]"]
