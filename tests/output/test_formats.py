import csv
import json
import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import icselect as ics
from icselect.output import terminal, tex
from icselect.output.section import Section, Table

AWKWARD = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "{=A1}",
    "http://example.org",
    "<b>bold</b> & $a_$",
    r"[x] \relax 50% #1 ~^ {",
    "a|b *c* _d_ `e`",
    "Peñalolén Łódź θ λ € 保险 ą",
    "two\nlines\x1b[31m",
]


@pytest.fixture
def awkward():
    result = ics.compare([ics.Reported(name, loglik=-50 - i, k=2, n=30) for i, name in enumerate(AWKWARD)])
    table = Table(
        {"model": AWKWARD[:3], "mean": np.array([1.5, math.inf, math.nan]), "ok": [True, False, None]}
    )
    result.findings.add(
        Section("prices", "Prices in $", ["A mean is 100% infinite."], table, verdict="They differ.")
    )
    return result


@pytest.fixture
def saved(awkward, tmp_path):
    def save(kind):
        awkward.save(tmp_path / f"result.{kind}")
        return tmp_path / f"result.{kind}"

    return save


def test_json_is_strict(saved):
    record = json.loads(saved("json").read_text(), parse_constant=pytest.fail)
    assert [model["name"] for model in record["models"]] == AWKWARD
    assert [row["mean"] for row in record["sections"]["prices"]["rows"]] == [1.5, "inf", None]


def test_an_analysis_survives_saving(awkward, saved):
    loaded = ics.load(saved("json"))
    assert str(loaded) == str(awkward)
    assert loaded.record() == awkward.record()
    assert loaded.findings["prices"].table.cells("mean")[1] == math.inf


def test_csv_has_no_live_formula_and_no_rounding(saved):
    with saved("csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-2+3", *AWKWARD[3:]]
    assert (float(rows[0]["loglik"]), float(rows[0]["bic"])) == (-50, 100 + 2 * math.log(30))


def test_xlsx_has_text_as_text_and_numbers_as_numbers(awkward, saved):
    book = openpyxl.load_workbook(saved("xlsx"))
    assert book.sheetnames == ["ranking", "verdict", "prices"]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    assert str(awkward.verdict) in [cell.value for cell in cells]
    table = pd.read_excel(saved("xlsx"))
    assert table["name"].tolist()[:-1] == AWKWARD[:-1]
    assert table["aic"].tolist() == list(range(104, 124, 2))


def test_markdown_renders_names_as_they_were_typed(saved):
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().enable("table").parse(saved("md").read_text(encoding="utf-8"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    assert set(AWKWARD[:-1]) <= {"".join(child.content for child in children) for children in inline}


@pytest.mark.parametrize("inside_a_paper", [False, True])
def test_tex_compiles(saved, inside_a_paper):
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed")
    path = saved("tex")
    assert r"\textbackslash{}relax 50\%" in path.read_text(encoding="utf-8")
    if inside_a_paper:
        path = path.with_name("paper.tex")
        path.write_text(
            r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{result}"
            r"\typeout{The paper goes on}\end{document}"
        )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert ("The paper goes on" in done.stdout) == inside_a_paper


def test_the_notebook_and_the_terminal_keep_text_as_text(awkward):
    assert "<b>" not in awkward._repr_html_()
    assert "&lt;b&gt;bold" in awkward._repr_html_()
    assert "\x1b" not in str(awkward)


@pytest.mark.parametrize("name", ["short", "a name that is very long " * 3])
def test_a_wide_table_keeps_every_number_within_the_terminal(name):
    table = Table({"model": [name], **{f"column_{i}": [1000 + i] for i in range(20)}})
    text = terminal.text([Section("wide", "Wide", table=table)], width=80)
    assert max(map(len, text.splitlines())) <= 80
    assert all(f"1,{i:03}" in text for i in range(20))


def test_a_failed_write_leaves_the_old_file_whole(awkward, tmp_path, monkeypatch):
    target = tmp_path / "result.md"
    target.write_text("old")

    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(ics.InputError, match="No space left"):
        awkward.save(target)
    assert (target.read_text(), list(tmp_path.iterdir())) == ("old", [target])


def test_saving_again_keeps_a_private_file_private(saved):
    saved("md").chmod(0o600)
    assert saved("md").stat().st_mode & 0o777 == 0o600


@pytest.fixture
def santiago():
    formula = "operations ~ lower + vendors + budget + population"
    return ics.counts(formula, ics.example("santiago"), families=["poisson", "negbin"])


def test_one_table_is_saved_alone(santiago, tmp_path):
    for kind in ("tex", "md", "xlsx"):
        santiago.save(tmp_path / f"table.{kind}", table="ranking")
    text = (tmp_path / "table.tex").read_text()
    assert text.count(r"\begin{tabular}") == 1 and r"$\Delta$AIC" in text and "133.68" in text
    assert "subsection" not in text and "Objective" not in text
    assert len((tmp_path / "table.md").read_text().splitlines()) == 4
    assert openpyxl.load_workbook(tmp_path / "table.xlsx").sheetnames == ["ranking"]
    santiago.save(tmp_path / "parameters.csv", table="parameters")
    assert len(pd.read_csv(tmp_path / "parameters.csv")) == 6 + 5


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [("t.tex", "check", "The tables are ranking, parameters"), ("t.html", "ranking", "must end in")],
)
def test_a_table_that_cannot_be_saved_is_refused(santiago, tmp_path, name, table, message):
    with pytest.raises(ics.InputError, match=message):
        santiago.save(tmp_path / name, table=table)


def test_tex_sets_powers_of_ten_and_infinity():
    text = tex.tex([Section("t", "", table=Table({"name": ["a", "b"], "p": [-9.02e-23, math.inf]}))])
    assert r"a & $-$9.020${}\times10^{-23}$" in text and r"b & $\infty$" in text


def test_a_notebook_shows_a_verdict_and_a_tradeoff_as_paragraphs():
    result = ics.compare([ics.Reported(name, loglik=-60, k=k, n=99) for name, k in (("<b>", 1), ("$", 2))])
    for said in (result.verdict, result.versus("$", "<b>")):
        assert said._repr_html_().startswith("<p ") and "&lt;b&gt;" in said._repr_html_()


def test_a_check_saves_its_table_alone(santiago, tmp_path):
    santiago.check(nsim=199).save(tmp_path / "check.md", table="check")
    assert len((tmp_path / "check.md").read_text().splitlines()) == 2 + 2 * (4 + 4)
