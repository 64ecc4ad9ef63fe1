"""What saving must never overwrite, lose or leave unsaid."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import icselect as ics
from icselect.cli import app
from icselect.output import spreadsheets
from icselect.output.section import Section, Table

ROWS = "y,x\n1,0\n3,0\n4,1\n9,1\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("rows.csv", "new.csv"):
        Path(name).write_text(ROWS)
    yield
    assert Path("rows.csv").read_text() == Path("new.csv").read_text() == ROWS


@pytest.mark.parametrize("option", ["--predict", "--data"])
def test_no_input_of_a_command_is_overwritten(option):
    done = CliRunner().invoke(
        app, ["severity", "rows.csv", "y ~ x", option, "new.csv", "--save", "./new.csv"]
    )
    assert done.exit_code == 2 and "the input was read from that file" in done.stderr


@pytest.mark.parametrize("opened", [str, ics.read])
@pytest.mark.parametrize("method", ["predict", "quantities"])
def test_no_input_of_a_result_is_overwritten(opened, method):
    result = ics.severity("y ~ x", opened("rows.csv"), families="exponential")
    getattr(result, method)(data=opened("new.csv"))
    for name in ("rows.csv", "new.csv"):
        with pytest.raises(ics.InputError, match="the input was read from that file"):
            result.save(name)


def test_nor_by_a_part_of_the_result():
    result = ics.severity("y", "rows.csv", families="exponential")
    for part in (result.best.summary(), result.check(nsim=99), result.goodness_of_fit(nboot=99)):
        with pytest.raises(ics.InputError, match="the input was read from that file"):
            part.save("rows.csv")


def test_a_read_only_file_is_kept():
    Path("new.csv").chmod(0o444)
    with pytest.raises(ics.InputError, match="read-only"):
        ics.severity([1, 2], families="exponential").save("new.csv")


def test_a_table_past_the_last_row_of_a_sheet_is_refused():
    long = Section("predictions", "", table=Table({"mean": np.zeros(2**20)}))  # and one row of headings
    with pytest.raises(ics.InputError, match=r"1,048,576 rows .* Save it as CSV"):
        spreadsheets.workbook([long])


def text_of(name):
    if not name.endswith("xlsx"):
        return Path(name).read_text(encoding="utf-8")
    return str([list(sheet.values) for sheet in openpyxl.load_workbook(name)])


@pytest.mark.parametrize("by", [None, "g"])
def test_every_export_names_the_success(by):
    data = {"y": ["lapsed", "stayed", "stayed"] * 4, "g": [1] * 6 + [2] * 6}
    result = ics.binary("y", data, success="lapsed", families="logit", by=by)
    result.save("saved.json")
    for kind in ("csv", "xlsx", "md", "tex"):
        for own in (result, ics.load("saved.json")):
            for table in (None, "ranking" if by is None else "segments"):
                own.save(name := f"result.{kind}", table=table)
                assert "lapsed" in text_of(name), (kind, table)
    assert "lapsed" in text_of("saved.json") and "lapsed" in result._repr_html_()
    (result[1] if by else result).best.summary().save("summary.csv")
    assert "lapsed" in text_of("summary.csv")
