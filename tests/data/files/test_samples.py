"""Small made-up files, each of which invites one misreading. Their figures were worked out beforehand."""

from pathlib import Path

import pytest

import icselect as ics
from icselect.data.files.sheet import Sheet

SAMPLES = Path(__file__).parent / "samples"


def normal(formula, name, **options):
    return ics.continuous(formula, SAMPLES / name, families=["normal"], **options).best


@pytest.mark.parametrize(
    ("name", "column", "n", "mean"),
    [
        ("total_loss_last.csv", "loss", 12, 2966.66),
        ("name_like_a_summary.csv", "loss", 12, 2004.22),
        ("subtotal_surgery.csv", "days", 12, 10.5),
        ("year_headers.csv", "2020", 4, 3.5),
        ("int64.rds", "loss", 40, 4414.15),
    ],
)
def test_rows_and_mean(name, column, n, mean):
    fit = normal(column, name)
    assert (fit.n, fit.coef["Intercept"]) == (n, pytest.approx(mean, abs=0.005))


@pytest.mark.parametrize(
    ("name", "column", "decimal", "mean"),
    [
        ("thousands_de.csv", "Schaden", ",", 5150),
        ("thousands_us.csv", "loss", ".", 5150),
        ("thousands_mixed.csv", "Schaden", ",", 3704.17),
    ],
)
def test_an_unrelated_column_settles_no_decimal_mark(name, column, decimal, mean):
    with pytest.raises(ics.InputError, match=f"'{column}' is ambiguous.*decimal="):
        normal(column, name)
    assert normal(column, name, decimal=decimal).coef["Intercept"] == pytest.approx(mean, abs=0.005)


@pytest.mark.parametrize("name", ["survey.rds", "survey.sav"])
def test_missing_codes_and_value_labels(name):
    fit = normal("y ~ age + region", name)
    assert (fit.n, fit.coef["age"]) == (36, pytest.approx(0.46990, abs=5e-6))


def test_a_row_that_equals_the_header_may_be_data():
    assert len(ics.read(SAMPLES / "header_as_level.csv")) == 40


def test_a_label_like_a_total_does_not_have_a_long_file_examined_row_by_row(opened, monkeypatch):
    monkeypatch.setattr(Sheet, "_find_data_rows", lambda self: pytest.fail("each row was examined"))
    rows = (f"{'Partial' if at % 3 else 'Total loss'},{100 + at % 977}.25\n" for at in range(90_000))
    assert len(opened("kind,loss\n" + "".join(rows)).numbers("loss")) == 90_000
