import pickle

import numpy as np
import pytest

from icselect.data.designs.basis import design_from


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "x": rng.normal(50, 3, rows),
        "g": rng.integers(0, 40, rows).astype(str),
        "z": rng.normal(0, 1e-6, rows),
        "h": rng.choice(list("abcde"), rows),
    }


def plain_matrix(arrays, names):
    def column(name):
        if name == "Intercept":
            return np.ones(len(next(iter(arrays.values()))))
        term, _, level = name.rstrip("]").partition("[")
        return arrays[term] == level.removeprefix("T.") if level else arrays[term]

    return np.column_stack([column(name) for name in names]).astype(float)


@pytest.mark.parametrize("rows", [400, 20_000])
@pytest.mark.parametrize("batch", [1, 9])
def test_products_equal_those_of_the_plain_matrix(rows, batch):
    rng = np.random.default_rng(1)
    design, other = design_from(mixed(rows)), design_from(mixed(rows, seed=2))
    x, z = design.dense(), other.dense()
    b, w = rng.normal(size=(batch, design.width)), rng.normal(size=(batch, rows))
    np.testing.assert_allclose(design.times(b), b @ x.T, atol=1e-9)
    np.testing.assert_allclose(design.transposed_times(w), w @ x, atol=1e-9)
    np.testing.assert_allclose(design.gram(w), [(x.T * row) @ x for row in w], atol=1e-8)
    np.testing.assert_allclose(design.gram(w, other), [(x.T * row) @ z for row in w], atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_user_coefficients_give_the_same_predictor(intercept):
    arrays = mixed(500)
    design = design_from(arrays, intercept)
    assert design.has_intercept
    assert design.width == 1 + 2 + 39 + 4
    np.testing.assert_array_equal(design.dense()[:, 0], 1)
    np.testing.assert_allclose(plain_matrix(arrays, design.names) @ design.to_user, design.dense(), atol=1e-9)


def test_a_model_through_the_origin_is_not_centred():
    design = design_from({"x": [1.0, 2.0, 3.0]}, intercept=False)
    assert not design.has_intercept
    np.testing.assert_allclose(design.dense()[:, 0] / design.to_user[0, 0], [1, 2, 3])


def test_taken_rows_keep_the_encoding_and_pickle():
    design = design_from(mixed(300))
    for rows in (slice(10, 50), np.array([5, 5, 2]), np.arange(300) % 3 == 0):
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(design.take(rows))).dense(), design.dense()[rows]
        )
    assert np.shares_memory(design.take(slice(10, 50)).values, design.values)


@pytest.mark.parametrize("rows", [60, 30_000])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_the_later_of_dependent_columns_is_aliased_in_any_unit(rows, unit):
    rng = np.random.default_rng(3)
    a, b, c = rng.normal(size=(3, rows))
    arrays = {
        "a": (a + 1e6) * unit,
        "b": b,
        "sum": 0.1 * (a + 1e6) + 0.3 * b,
        "same": np.full(rows, 0.1),
        "c": c,
    }
    design = design_from(arrays)
    assert design.names == ("Intercept", "a", "b", "c")
    assert design.aliased == ("sum", "same")
    assert design.terms == {"a": (1,), "b": (2,), "sum": (), "same": (), "c": (3,)}


def test_powers_of_the_year_are_kept_and_fit_as_centred_powers_do():
    year = np.tile(np.arange(2000.0, 2021), 3)
    arrays = {f"p{power}": year**power for power in range(1, 5)}
    design = design_from(arrays)
    assert design.aliased == ()
    assert np.linalg.cond(design.dense()) < 1e5
    y = np.random.default_rng(4).normal(size=len(year))
    fitted = design.dense() @ np.linalg.lstsq(design.dense(), y)[0]
    np.testing.assert_allclose(fitted, np.polyval(np.polyfit(year - 2010, y, 4), year - 2010), atol=1e-6)


def test_timestamps_and_rare_values_are_not_taken_for_constants():
    rows = 50_000
    rare = np.zeros(rows)
    rare[777] = 1
    assert design_from({"time": 1.7e9 + np.arange(rows) % 7, "rare": rare}).aliased == ()


def test_a_nested_factor_loses_one_level_for_each_outer_level():
    town = np.random.default_rng(5).integers(0, 200, 20_000)
    design = design_from({"region": (town // 20).astype(str), "town": town.astype(str)})
    assert (design.width, len(design.aliased)) == (200, 9)
    assert all(name.startswith("town") for name in design.aliased)
    assert design.values.shape == (1, 20_000)
