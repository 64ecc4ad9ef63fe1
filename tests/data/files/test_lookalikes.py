"""Real rows and levels that look like totals, headers or each other."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import icselect as ics
from icselect.errors import InputError

LOSSES = [1250.5, 980.25, 4100.75, 615.1, 2200.4, 330.9, 7800.3, 1500.2, 860.6, 940.8, 3020.1]
LIKE_TOTALS = [
    *(
        "Total",
        "Total loss",
        "Subtotal",
        "Subtotal gastrectomy",
        "Grand Total Ltd",
        "Knee total",
        "Sum insured",
    ),
    *("Summe", "Gesamt", "Max", "Max Motors", "Min", "Mean", "Average Joe", "Count Basie", "All", "Overall"),
    *("EUR", "days", "(none)", "Source: web", "Note", "# 2 pencil", "Partial", "north"),
]
LIKE_HEADERS = ["kind", "loss", "id", "group"]
LIKE_EACH_OTHER = [
    *("AA", "Aa", "aa", "AABB", "Aabb", "aabb", "AaBb", "mA", "MA", "Co", "CO", "type A", "type a"),
    *("Brca1", "BRCA1", "pAKT", "PAKT", "Na", "Nan", "None", "no", "x", "f", "F", "50-", "55-"),
]


def cells_of(factor):
    return [factor.levels[code] for code in factor.codes]


def random_table(rng):
    size = rng.choice([3, 4, 6, 12, 40])
    labels = rng.sample(LIKE_TOTALS, 4) + rng.sample(LIKE_HEADERS, 1)
    start = rng.randrange(len(LIKE_EACH_OTHER))
    amount = rng.choice([lambda: round(rng.lognormvariate(7, 1), 2), lambda: rng.randint(1, 30)])
    columns = {
        "kind": rng.choices(labels, k=size),
        "loss": [amount() for _ in range(size)],
        "id": list(range(1, size + 1)),
        "group": rng.choices([*LIKE_EACH_OTHER[start : start + 4], "group", "other"], k=size),
        "age": [rng.choice([None, *range(20, 28)]) for _ in range(size)],
    }
    names = ["kind", "loss", *rng.sample(["id", "group", "age"], rng.randint(0, 3))]
    return {name: columns[name] for name in rng.sample(names, len(names))}


def saved(columns, separator, more=()):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True), *more])
    return stream.getvalue()


def assert_holds(table, columns):
    for name, cells in columns.items():
        if name in ("kind", "group"):
            assert cells_of(table.factor(name)) == cells
        else:
            assert_allclose(table.numbers(name), np.array(cells, dtype=float), rtol=0)


def test_no_real_row_or_level_is_lost_or_changed(opened):
    rng, asked = random.Random(0), 0
    for _ in range(80):
        columns = random_table(rng)
        content = saved(columns, rng.choice(",;\t"))
        try:
            assert_holds(opened(content), columns)
        except InputError as question:
            assert "as_data=" in str(question) or "1 as `header`" in str(question), content
            assert_holds(opened(content, as_data="all", header=1), columns)
            asked += 1
    assert asked <= 8


def test_a_true_total_below_such_rows_is_never_fitted(opened):
    rng, asked = random.Random(1), 0
    for _ in range(40):
        columns = random_table(rng)
        total = {"kind": "Total", "loss": round(sum(columns["loss"]), 2)}
        content = saved(columns, ",", [[total.get(name) for name in columns]])
        try:
            assert_holds(opened(content), columns)
        except InputError:
            asked += 1
    assert asked <= 10


@pytest.mark.parametrize(
    ("label", "loss"), [("Total loss", 12000), ("Total", 12000), ("Max Motors", 450.7), ("Average", 450.7)]
)
def test_a_last_row_that_does_not_add_up_is_fitted(tmp_path, label, loss):
    (path := tmp_path / "a.csv").write_text(
        saved({"kind": [*"abcdefghijk", label], "loss": [*LOSSES, loss]}, ",")
    )
    fit = ics.severity("loss", path, families=["exponential"]).best
    assert (fit.n, fit.distribution().mean()) == (12, pytest.approx((sum(LOSSES) + loss) / 12))


@pytest.mark.parametrize("saved_as", ["frame", "file"])
def test_genotypes_have_a_mean_each(tmp_path, saved_as):
    data = pd.DataFrame({"genotype": ["AA", "Aa", "aa"] * 2, "y": [10, 20, 30, 12, 24, 36]})
    data.to_csv(path := tmp_path / "a.csv", index=False)
    result = ics.continuous("y ~ genotype", data if saved_as == "frame" else path, families=["normal"])
    assert_allclose(result.predict(data[:3]), [11, 22, 33])


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ("North|North|NORTH |north|North.|Ｎｏｒｔｈ|South", "North|South"),
        ("Isle of Man|Isle of Man|ISLE OF MAN|Isle  of Man", "Isle of Man"),
        ("Red|Red|RED|Green", "Green|Red"),
        ("Yes|Yes|y|YES|No|No|n", "No|Yes"),
        ("yes|yes|Yes", "yes"),
        ("A|A |a", "A|a"),
        ("Shh|SHH|Wnt", "SHH|Shh|Wnt"),
        ("AAA|Aaa|Junk", "AAA|Aaa|Junk"),
        ("Shh|SHH|control", "SHH|Shh|control"),
        ("III|iii|Other", "III|Other|iii"),
        ("yes|no|x", "no|x|yes"),
        ("0|1-|5-|10-", "0|1-|10-|5-"),
        ("50-|55-|60-", "50-|55-|60-"),
        ("PEN1|PEN2|PEN3", "PEN1|PEN2|PEN3"),
        ("Na|K|NA|Ca", "Ca|K|Na"),
    ],
)
def test_the_levels_of_a_file(opened, cells, levels):
    table = opened(saved({"g": cells.split("|"), "y": [7] * len(cells.split("|"))}, ","))
    assert table.column("g").levels == tuple(levels.split("|"))


def test_codes_that_are_equal_as_numbers_stay_apart(opened):
    assert opened("g,y\n1.1,1\n1.10,2\n1.2,5\n").factor("g").levels == ("1.1", "1.10", "1.2")


def test_a_list_is_not_read_as_a_decimal_comma(opened):
    table = opened('perils,y\n1,1.5\n"4,6",2.25\n2,5\n')
    with pytest.raises(InputError, match=r"'4,6' in row 3.*C\("):
        table.column("perils")
    assert table.factor("perils").levels == ("1", "2", "4,6")


def test_a_ledger_may_have_more_credits_than_debits(opened):
    amounts = [-729.7, 15.5, -310.7, 820.1, -1333.6, 64.0, -99.2, 7.25, -12.5, 410.3, -8.1]
    cells = [f"{-amount}-" if amount < 0 else amount for amount in amounts]
    assert opened(saved({"x": cells}, ",")).numbers("x").tolist() == amounts
