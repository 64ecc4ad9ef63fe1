"""Random tables in random dialects, and damaged files."""

import contextlib
import csv
import gzip
import io
import random

import pytest
from numpy.testing import assert_array_equal

from icselect.errors import InputError
from tests.data.files.test_listing import DIALECTS, LAYOUTS, ods, text, xls, xlsx

WORDS = [
    "north",
    "São Paulo",
    "a, b",
    "x;y",
    'the "big" one',
    "Total loss",
    "two\nlines",
    "Müller & Söhne",
    "p|q",
]


def random_file(rng):
    """The bytes of a listing, its decimal mark, and the losses and kinds that it holds."""
    size = rng.randint(3, 40)
    places = rng.choice([0, 2, 2, 3])
    losses = [round(rng.lognormvariate(7, 2) + 1, places) for _ in range(size)]
    kinds = rng.choices(WORDS, k=size)
    mark, group = rng.choice([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")])
    unit = rng.choice(["{}", "{}", "${}", "{} €", "EUR {}", " {} "])

    def money(value):
        return unit.format(f"{value:,.{places}f}".translate({ord(","): group, ord("."): mark}))

    header = ["id", "loss", "kind", "year"]
    rows = [[f"C{at}", money(loss), kinds[at], rng.randint(2015, 2024)] for at, loss in enumerate(losses)]
    for extra in ([""] * 4, header):
        if rng.random() < 0.3:
            rows.insert(rng.randint(1, size), extra)
    if rng.random() < 0.4:
        rows.append([rng.choice(["Total", "Summe", "TOTAL:", ""]), money(sum(losses)), "", ""])
    order = rng.sample(range(4), 4)
    padding = [""] * rng.choice([0, 0, 2])
    title = rng.choice([[], [], [[]], [["Claims listing 2024"]], [["Claims, motor"], ["As at:", "May"], []]])
    stream, line_end = io.StringIO(), rng.choice(["\n", "\r\n", "\r"])
    csv.writer(
        stream,
        delimiter=rng.choice(",;\t|"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([*title, *([row[at] for at in order] + padding for row in [header, *rows])])
    data = (
        stream.getvalue()
        .replace("\r\n", line_end)
        .encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    return gzip.compress(data) if rng.random() < 0.2 else data, mark, losses, kinds


@pytest.mark.parametrize("seed", range(60))
def test_random_dialects_are_read_back(opened, seed):
    data, mark, losses, kinds = random_file(random.Random(seed))
    table = opened(data)
    try:
        read = table.numbers("loss")
    except InputError as refusal:
        assert "ambiguous" in str(refusal)
        table = opened(data, decimal=mark)
        read = table.numbers("loss")
    assert_array_equal(read, losses)
    kind = table.column("kind")
    assert [kind.levels[code] for code in kind.codes] == kinds


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 3, 20])):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.choice(
            [rng.randbytes(1), b'"', b"\n", b",", b"\r", b""]
        )
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.2 else data)


SOUND = {
    "csv": lambda: text(LAYOUTS["subtotals"]).encode(),
    "tsv": lambda: DIALECTS["euros"],
    "txt": lambda: DIALECTS["utf-16"],
    "dat": lambda: b"x\n1\n2,5\n",
    "gz": lambda: DIALECTS["gzip"],
    **{save.__name__: lambda save=save: save({"a": LAYOUTS["total"]}) for save in (xlsx, xls, ods)},
    **dict.fromkeys(
        ["parquet", "dta", "sav", "sas7bdat", "rds", "bin"], lambda: random.Random(0).randbytes(300)
    ),
}


def read_everything(table):
    len(table)
    for name in table.names:
        for read in (table.numbers, table.column, table.factor, table.flags, table.counts, table.bounds):
            with contextlib.suppress(InputError):
                read(name)


@pytest.mark.parametrize("suffix", SOUND)
def test_any_bytes_give_a_table_or_an_input_error(opened, suffix):
    rng, sound = random.Random(suffix), SOUND[suffix]()
    for _ in range(10):
        with contextlib.suppress(InputError):
            read_everything(opened(damaged(sound, rng), f"damaged.{suffix}"))
