import pickle
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest

from icselect import outcomes
from icselect.data.prepare import prepare
from icselect.errors import InputError, NotComparable


def frame(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "y": rng.poisson(2, rows),
            "x": rng.uniform(1, 9, rows),
            "z": rng.normal(size=rows),
            "car age": rng.uniform(1, 20, rows),
            "a": rng.choice(["u", "v", "w"], rows),
            "b": rng.choice(["p", "q", "r", "s"], rows),
            "k": rng.integers(1, 4, rows),
            "flag": rng.random(rows) < 0.4,
            "size": pd.Categorical(rng.choice(["small", "large"], rows), categories=["small", "large"]),
        }
    )


def encode(dataset, data):
    (model,) = dataset.models.values()
    return model.encode(data)


def location(dataset):
    return dataset.observations.designs["location"]


def user_matrix(design):
    return design.dense() @ np.linalg.inv(design.to_user)


TERMS = [
    "x + a + C(k) + flag + size",
    "a * b",
    "a:b",
    "0 + a",
    "0 + x + a + b",
    "0 + a:b",
    "0 + x + z",
    "a + a:x",
    "x * a * b",
    "a / b",
    "(a + b + x) ** 2 - a:b",
    "log(x) + I(z ** 2) + {x * z} + np.sqrt(x) + I(x > 4)",
    "`car age` + log(`car age`):a",
    "bs(x, df=5) + poly(z, 3)",
    "bs(x, df=4) * a",
    "a:poly(x, 2) + scale(z)",
    "bs(x, df=5, include_intercept=True)",
    "0 + bs(x, df=5, include_intercept=True)",
    "cr(x, df=4, constraints='center')",
    "poly(x, 3, raw=True)",
    "C(a, contr.treatment('v')) * z + C(k, Treatment(reference=3))",
    "C(a, contr.sum) * C(b, contr.helmert) + C(k, contr.poly)",
    "C(a, levels=['w', 'u', 'v']) + C(x > 5)",
]


@pytest.mark.parametrize("terms", TERMS)
def test_names_columns_and_new_rows_are_formulaics(terms):
    data = frame()
    expected = formulaic.model_matrix(terms, data)
    dataset = prepare(outcomes.outcome("counts"), f"y ~ {terms}", data)
    assert location(dataset).names == tuple(expected.columns)
    np.testing.assert_allclose(user_matrix(location(dataset)), expected.to_numpy(float), atol=1e-8)
    some = data.iloc[[7, 3]].drop(columns="y")
    encoder = pickle.loads(pickle.dumps(dataset.models[f"y ~ {terms}"]))
    np.testing.assert_allclose(
        encoder.encode(some).designs["location"].dense(), location(dataset).dense()[[7, 3]], atol=1e-10
    )


@pytest.mark.parametrize("terms", ["a * b + x", "b * x + a", "0 + b + z", "b:poly(x, 2)"])
def test_large_factors_stay_as_codes_and_give_the_same_columns(terms):
    data = frame(30_000)
    design = location(prepare(outcomes.outcome("counts"), f"y ~ {terms}", data))
    expected = formulaic.model_matrix(terms, data)
    assert design.coded
    assert design.names == tuple(expected.columns)
    np.testing.assert_allclose(user_matrix(design), expected.to_numpy(float), atol=1e-8)


def test_aliasing_gives_the_rank_of_the_plain_matrix():
    data = frame(2000).assign(many=lambda d: np.arange(len(d)) % 700, year=lambda d: 2000 + d.k)
    data = data[~((data.a == "v") & (data.b == "q"))]
    terms = "a * b + C(k) + year + C(many % 50) * x + I(2 * x - 1)"
    design = location(prepare(outcomes.outcome("counts"), f"y ~ {terms}", data))
    assert set(design.aliased) == {"a[T.v]:b[T.q]", "year", "I(2 * x - 1)"}
    assert design.width == np.linalg.matrix_rank(formulaic.model_matrix(terms, data).to_numpy(float))


def test_a_slope_for_a_level_with_one_row_is_aliased():
    data = frame(400).assign(g=np.r_[np.arange(398) % 40, 40, 41], time=lambda d: 1.7e9 + 1e5 * d.z)
    design = location(prepare(outcomes.outcome("counts"), "y ~ C(g) * time", data))
    assert design.aliased == ("C(g)[T.40]:time", "C(g)[T.41]:time")


def test_terms_and_what_they_require():
    (model,) = prepare(
        outcomes.outcome("counts"), "y ~ C(a) * b + x + offset(log(x))", frame()
    ).models.values()
    assert model.terms == ("C(a)", "b", "x", "C(a):b")
    assert model.encoder.roles["location"].side.margins() == [(), (), (), (0, 1)]
    assert [len(own) for own in model.observations.designs["location"].terms.values()] == [2, 3, 1, 6]


def test_a_dot_leaves_out_the_response_and_the_options_columns():
    data = frame()[["y", "x", "z", "car age", "k"]]
    dataset = prepare(outcomes.outcome("counts"), "y ~ . - z", data, exposure="x", weights="k")
    assert location(dataset).names == ("Intercept", "car age")


def test_names_as_r_users_and_spreadsheets_write_them():
    data = frame().rename(columns={"y": "Sinistres réglés", "z": "veh.age", "k": "class"})
    dataset = prepare(
        outcomes.outcome("counts"), "sinistres regles ~ exp(veh.age) + I(X^2) + C(class) + factor(a)", data
    )
    assert dataset.response == "Sinistres réglés"
    np.testing.assert_allclose(
        user_matrix(location(dataset))[:, 1:3], np.c_[np.exp(data["veh.age"]), data.x**2]
    )
    assert location(dataset).width == 7
    assert (
        prepare(outcomes.outcome("severity"), "loss (eur)", {"Loss (EUR)": [1, 2]}).response == "Loss (EUR)"
    )


def test_offsets_add_to_log_exposure_in_fitted_and_new_rows():
    data = frame()
    dataset = prepare(outcomes.outcome("counts"), "y ~ offset(log(x)) + offset(z)", data, exposure="car age")
    assert not dataset.observations.designs
    expected = np.log(data.x * data["car age"]) + data.z
    np.testing.assert_allclose(dataset.observations.offset, expected)
    np.testing.assert_allclose(encode(dataset, pl.from_pandas(data[:5])).offset, expected[:5])
    with pytest.raises(InputError, match="need a column 'car age'"):
        encode(dataset, data.drop(columns="car age"))


def test_spline_knots_are_those_of_the_repeated_rows():
    data = frame(60).assign(w=lambda d: np.where(d.x > 6, 5, 1))
    repeated = data.loc[data.index.repeat(data.w)]
    expected = formulaic.model_matrix("bs(x, df=6)", repeated).to_numpy()
    design = location(prepare(outcomes.outcome("counts"), "y ~ bs(x, df=6)", data, weights="w"))
    np.testing.assert_allclose(np.repeat(user_matrix(design), data.w, axis=0), expected, atol=1e-9)


def test_every_formula_gets_the_same_rows():
    data = frame().set_index(np.arange(300) + 1000)
    data.loc[[1001, 1002], "x"] = np.nan
    data.loc[[1002, 1005], "a"] = None
    dataset = prepare(outcomes.outcome("counts"), {"small": "y ~ 1", "large": "y ~ x"}, data, dispersion="a")
    assert [len(model.observations) for model in dataset.models.values()] == [297, 297]
    assert dataset.notes == ("Dropped 3 of 300 rows with a missing value (x: 2, a: 2).",)
    assert dataset.labels[:3].tolist() == [1000, 1003, 1004]
    np.testing.assert_array_equal(dataset.covariate("x"), data.dropna().x)
    codes, labels = dataset.groups("b")
    np.testing.assert_array_equal(np.array(labels)[codes], data.dropna().b)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ log(sise)", "Did you mean 'size'"),
        ("y ~ log(z)", r"log\(z\) is not finite .* in rows \d"),
        ("y ~ log(a)", "'a' holds labels"),
        ("y ~ sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ x +", "Cannot read"),
        ("y ~ (x", "Cannot read"),
        ("y ~ log(x x)", "no column 'x x'"),
        ("y ~ x | z", "`zero`"),
        ("~ x", "needs a response"),
        ("y ~ y + x", "cannot also be"),
        ("y ~ x:offset(z)", "interaction"),
        ("y ~ offset(a)", "one number for each row"),
        ("y ~ C(a, Treatment('nope'))", "contrasts"),
        ("y ~ C(a, levels=['u', 'v'])", "level 'w'"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(InputError, match=message):
        prepare(outcomes.outcome("counts"), formula, frame())


def test_formulas_of_different_responses_are_not_comparable():
    with pytest.raises(NotComparable, match="different responses"):
        prepare(outcomes.outcome("counts"), ["y ~ x", "k ~ x"], frame())


def test_an_oversized_interaction_is_refused_before_it_is_built():
    data = {"y": np.ones(9000), "a": np.arange(9000) % 1000, "b": np.arange(9000) % 999}
    with pytest.raises(InputError, match="Too many coefficients"):
        prepare(outcomes.outcome("counts"), "y ~ C(a):C(b)", data)


def test_new_rows_that_the_model_cannot_predict_are_refused():
    data = frame()
    dataset = prepare(outcomes.outcome("counts"), "y ~ a * b + x", data[~((data.a == "v") & (data.b == "q"))])
    with pytest.raises(InputError, match=r"unseen level 'other'.* row 1"):
        encode(dataset, {"a": ["u", "other"], "b": ["p", "p"], "x": [1, 2]})
    with pytest.raises(InputError, match=r"combination of levels .* row 1"):
        encode(dataset, {"a": ["u", "v"], "b": ["q", "q"], "x": [1, 2]})
    with pytest.raises(InputError, match="'x' is missing in row 0"):
        encode(dataset, {"a": ["u"], "b": ["p"], "x": [np.nan]})


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / np.std(x))",
        "C(x > x.median())",
        "I(x / sd(x))",
        "x.rank()",
        "I(x > mean(x) & abs(z) < 0.1)",
    ],
)
def test_a_term_that_depends_on_the_other_rows_is_not_recomputed_on_new_ones(term):
    with pytest.raises(InputError, match="all the rows together"):
        encode(prepare(outcomes.outcome("counts"), f"y ~ {term}", frame()), frame(5, seed=1))


def test_segments_are_prepared_as_if_alone():
    data = frame()
    data = data[~((data.b == "p") & (data.a == "u"))].assign(x=lambda d: d.x.where(d.b != "s"))
    dataset = prepare(outcomes.outcome("counts"), "y ~ a + x + b", data, by="b")
    segments = dataset.segments()
    assert location(segments["p"]).names == ("Intercept", "a[T.w]", "x")
    assert location(segments["q"]).names == ("Intercept", "a[T.v]", "a[T.w]", "x")
    assert (
        segments["q"].fingerprint
        == prepare(outcomes.outcome("counts"), "y ~ a + x + b", data[data.b == "q"]).fingerprint
    )
    assert isinstance(segments["s"], InputError)
    assert dataset.pooled(["p", "r"]).fingerprint == segments["p"].fingerprint + segments["r"].fingerprint


def test_several_columns_make_segments_together():
    data = frame()
    segments = prepare(outcomes.outcome("counts"), "y", data, by=["a", "k"]).segments()
    assert {label: part.n for label, part in segments.items()} == data.groupby(["a", "k"]).size().to_dict()


def test_columns_and_arithmetic_need_no_heavy_import():
    code = (
        "import sys; from icselect.data.prepare import prepare;"
        "from icselect.outcomes import outcome;"
        "prepare(outcome('counts'), 'y ~ x + C(g)', {'y': [1, 2, 4], 'x': [3, 1, 2], 'g': [1, 1, 2]});"
        "prepare(outcome('continuous'), 'log(y) ~ x * I(x^2)', {'y': [1, 2], 'x': [3, 1]});"
        "print({'pandas', 'formulaic'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
