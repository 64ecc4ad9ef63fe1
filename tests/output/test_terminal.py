"""What a narrow terminal keeps, and how it lays out long names."""

import icselect as ics
from icselect.output.section import Section, Table
from icselect.output.terminal import text


def test_a_long_name_stands_once_above_its_rows():
    first, second = "a" * 36, "b" * 36
    columns = {"model": [first, first, second], "statistic": ["mean", "sd", "mean"], "value": [1, 2, 3]}
    lines = text([Section("check", "", table=Table(columns, labels=2))], 40).splitlines()
    assert [line.split() for line in lines] == [
        ["statistic", "value"],
        [first],
        ["mean", "1"],
        ["sd", "2"],
        [second],
        ["mean", "3"],
    ]


def test_a_summary_keeps_its_p_values_at_any_width():
    fit = ics.counts("operations ~ lower", ics.example("santiago"), families=["negbin"]).best
    sections = fit.summary().sections()
    assert all("p_value" in text(sections, width) for width in range(40, 120, 4))
