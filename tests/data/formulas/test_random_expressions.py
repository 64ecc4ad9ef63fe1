"""Random expressions, each built twice: as the text of a formula, and as a column in NumPy."""

import random
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest

from icselect import outcomes
from icselect.data.prepare import prepare

ROWS = 24
GRADES = ["low", "medium", "unused", "high"]
BARE = ["x", "veh.age", "class", "lambda", "log", "C", "I", "np", "_", "_0", "T", "µ", "Intercept", "c", "in"]
QUOTED = [
    "area (m²)",
    "dose µg",
    "0",
    "1",
    "a+b",
    "x^2",
    "it's",
    'a "b"',
    "y ~ x",
    "ﬁn",
    "2nd",
    "%in%",
    "a:b",
    ".",
]
# R's precedence, from ?Syntax.
OR, AND, NOT, COMPARISON, SUM, PRODUCT, SPECIAL, SIGN, POWER, ATOM = range(10)
COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
ARITHMETIC = {
    "+": (SUM, np.add),
    "-": (SUM, np.subtract),
    "*": (PRODUCT, np.multiply),
    "/": (PRODUCT, np.divide),
    "%": (PRODUCT, np.mod),
    "//": (PRODUCT, np.floor_divide),
    "%%": (SPECIAL, np.mod),
    "%/%": (SPECIAL, np.floor_divide),
}
FUNCTIONS = {
    "I({})": lambda x: x,
    "abs({})": np.abs,
    "log(1 + abs({}))": lambda x: np.log(1 + np.abs(x)),
    "log(2 + abs({}), base=3)": lambda x: np.log(2 + np.abs(x)) / np.log(3),
    "np.sqrt(abs({}))": lambda x: np.sqrt(np.abs(x)),
    "np.tanh({})": np.tanh,
    "sin({})": np.sin,
    "ceiling({})": np.ceil,
    "pmax({}, 1, 0.5)": lambda x: np.maximum(x, 1),
    "np.minimum({}, 2)": lambda x: np.minimum(x, 2),
    "as.numeric({})": lambda x: x,
}


class Piece(NamedTuple):
    text: str
    value: np.ndarray
    precedence: int = ATOM


class Writer:
    def __init__(self, seed):
        self.random, rng = random.Random(seed), np.random.default_rng(seed)
        kinds = ["real", "whole", "logical", "text", "code", "ordered", "duration", "date"]
        self.names = dict(zip(kinds, self.random.sample(BARE + QUOTED, len(kinds)), strict=True))
        self.values = {
            "real": rng.normal(size=ROWS).round(2),
            "whole": rng.integers(-3, 6, ROWS),
            "logical": rng.random(ROWS) < 0.5,
            "text": rng.permutation(np.resize(["north", "so(uth]", "a + b", "l'est"], ROWS)),
            "code": rng.permutation(np.resize(["1010", "1020", "0800", "800"], ROWS)),
            "ordered": rng.choice([0, 1, 3], ROWS),
            "duration": rng.integers(0, 40, ROWS) / 4,
            "date": np.datetime64("2021-06-25") + rng.integers(0, 12, ROWS),
        }

    def columns(self, rows):
        """As plain lists, in which nothing says that the grades have an order."""
        plain = {kind: values[rows].tolist() for kind, values in self.values.items()}
        plain["ordered"] = [GRADES[rank] for rank in plain["ordered"]]
        plain["duration"] = [timedelta(days) for days in plain["duration"]]
        return {self.names[kind]: values for kind, values in plain.items()}

    def table(self):
        columns, grade = {"y": [1] * ROWS, **self.columns(slice(None))}, self.names["ordered"]
        if self.random.random() < 0.5:
            return pl.DataFrame(columns, schema_overrides={grade: pl.Enum(GRADES)})
        return pd.DataFrame(columns | {grade: pd.Categorical(columns[grade], GRADES, ordered=True)})

    def column(self, kind):
        name = self.names[kind]
        spellings = [f"`{name}`", f"Q({name!r})", *([name] * 4 if name in BARE and name != "in" else [])]
        return Piece(self.random.choice(spellings), self.values[kind])

    def inside(self, piece, least):
        """With the brackets that R needs, and sometimes with more."""
        return f"({piece.text})" if piece.precedence < least or self.random.random() < 0.1 else piece.text

    def joined(self, left, operator, right, precedence, value):
        space = " " if operator.isalpha() else self.random.choice(["", " "])
        least = precedence + 1 if precedence in (COMPARISON, POWER) else precedence
        parts = (
            self.inside(left, least),
            operator,
            self.inside(right, SIGN if precedence == POWER else precedence + 1),
        )
        return Piece(space.join(parts), value, precedence)

    def number(self, depth):
        choose = self.random.choice
        form = choose(
            ["column", "column", "constant"]
            if depth == 0
            else ["sum", "sum", "sum", "power", "sign", "call", "if", "logic"]
        )
        if form == "column":
            piece = self.column(choose(["real", "whole", "logical", "duration"]))
            return piece._replace(value=piece.value.astype(float))
        if form == "constant":
            text, value = choose(
                [("2", 2), ("3L", 3), (".5", 0.5), ("1e-1", 0.1), ("pi", np.pi), ("TRUE", 1)]
            )
            return Piece(text, np.full(ROWS, float(value)))
        if form == "logic":
            piece = self.condition(depth - 1)
            return piece._replace(value=piece.value.astype(float))
        first, second = self.number(depth - 1), self.number(depth - 1)
        if form == "sum":
            operator, (precedence, function) = choose(list(ARITHMETIC.items()))
            return self.joined(first, operator, second, precedence, function(first.value, second.value))
        if form == "power":
            exponent = choose(
                [
                    Piece("2", 2.0),
                    Piece("-1", -1.0, SIGN),
                    Piece("1/3", 1 / 3, PRODUCT),
                    Piece("2^.5", 2**0.5, POWER),
                ]
            )
            return self.joined(
                first, choose(["^", "**"]), exponent, POWER, np.power(first.value, exponent.value)
            )
        if form == "sign":
            return Piece("-" + self.inside(first, SIGN), -first.value, SIGN)
        if form == "call":
            pattern, function = choose(list(FUNCTIONS.items()))
            return Piece(pattern.format(first.text), function(first.value))
        test = self.condition(depth - 1)
        text = f"{choose(['ifelse', 'np.where'])}({test.text}, {first.text}, {second.text})"
        return Piece(text, np.where(test.value, first.value, second.value))

    def condition(self, depth):
        choose = self.random.choice
        form = choose(
            ["logical", "text", "code", "ordered", "date"] if depth == 0 else ["numbers", "and", "or", "not"]
        )
        if form == "logical":
            return self.column(form)
        if form in ("text", "code"):
            return self.label_test(self.column(form))
        if form == "not":
            inner, (operator, precedence) = (
                self.condition(depth - 1),
                choose([("!", NOT), ("not ", NOT), ("~", SIGN)]),
            )
            return Piece(operator + self.inside(inner, precedence), ~inner.value, precedence)
        if form in ("and", "or"):
            first, second = self.condition(depth - 1), self.condition(depth - 1)
            if form == "and":
                return self.joined(first, choose(["&", "&&", "and"]), second, AND, first.value & second.value)
            return self.joined(first, choose(["|", "||", "or"]), second, OR, first.value | second.value)
        if form == "numbers":
            first, second = self.number(depth - 1), self.number(depth - 1)
            if not np.isfinite([first.value, second.value]).all():
                return self.condition(0)
        elif form == "ordered":
            rank = self.random.randrange(len(GRADES))
            first, second = self.column(form), Piece(repr(GRADES[rank]), rank)
        else:
            day = choose(self.values[form])
            first, second = self.column(form), Piece(f'"{day}"', day)
        operator, function = choose(list(COMPARISONS.items()))
        return self.joined(first, operator, second, COMPARISON, function(first.value, second.value))

    def label_test(self, column):
        one, other = self.random.sample(sorted(set(column.value.tolist())), 2)
        owner = "`np`" if column.text == "np" else column.text  # np.isin is NumPy's
        among = np.isin(column.value, [one, other])
        return self.random.choice(
            [
                Piece(f"{column.text} == {one!r}", column.value == one, COMPARISON),
                Piece(f"{one!r}!={column.text}", column.value != one, COMPARISON),
                Piece(f"{column.text} %in% c({one!r}, {other!r})", among, SPECIAL),
                Piece(f"{owner}.isin([{one!r}, {other!r}])", among),
            ]
        )

    def finite_number(self):
        while True:
            with np.errstate(all="ignore"):
                piece = self.number(self.random.randint(2, 4))
            if (np.abs(piece.value) < 1e6).all() and np.ptp(piece.value) > 1e-3:
                return piece


@pytest.mark.parametrize("seed", range(40))
def test_an_expression_is_the_column_that_numpy_computes(seed):
    writer = Writer(seed)
    table = writer.table()
    for _ in range(10):
        text, expected, _ = writer.finite_number()
        (model,) = prepare(
            outcomes.outcome("counts"), f"y ~ I({text}) + offset({text})", table
        ).models.values()
        np.testing.assert_allclose(model.observations.offset, expected, rtol=1e-12, err_msg=text)
        design = model.observations.designs["location"]
        column = (design.dense() @ np.linalg.inv(design.to_user))[:, 1]
        np.testing.assert_allclose(column, expected, atol=1e-9 * np.abs(expected).max(), err_msg=text)
        rows = writer.random.sample(range(ROWS), writer.random.randint(1, 3))
        np.testing.assert_allclose(
            model.encode(writer.columns(rows)).offset, expected[rows], rtol=1e-12, err_msg=text
        )
        # The coefficient's name is the same calculation.
        named = prepare(
            outcomes.outcome("counts"), f"y ~ offset({design.names[1]})", table
        ).observations.offset
        np.testing.assert_allclose(named, expected, rtol=1e-12, err_msg=design.names[1])
