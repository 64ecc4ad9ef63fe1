import itertools
import json

import numpy as np
import pandas as pd
import pytest

from icselect import outcomes
from icselect.data.fingerprint import Fingerprint, fingerprint
from icselect.data.prepare import prepare
from icselect.errors import InputError


def claims(rows=40_000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "loss": rng.integers(100, 900, rows),
            "d": rng.choice([0, 50], rows),
            "x": rng.integers(0, 9, rows),
            "g": rng.choice(["a", "b"], rows),
            "w": rng.integers(1, 4, rows),
        }
    )


def of(data, **options):
    return prepare(
        outcomes.outcome("severity"), "loss ~ x + g", data, deductible="d", limit=800, **options
    ).fingerprint


def test_order_partitioning_dtype_and_repetition_change_nothing():
    data = claims()
    whole = of(data, weights="w")
    assert of(data.sample(frac=1, random_state=1), weights="w") == whole
    assert of(data[:777], weights="w") + of(data[777:], weights="w") == whole
    assert of(data.astype({"loss": "float32", "x": "int8", "g": "category"}), weights="w") == whole
    assert of(data.loc[data.index.repeat(data.w)]) == whole
    assert Fingerprint.from_json(json.loads(json.dumps(whole.to_json()))) == whole


def test_bare_arrays_give_the_fingerprint_of_a_prepared_call():
    data = claims(50)
    bare = fingerprint(data.loss, "mass", covariates={"x": data.x.astype(str), "g": data.g})
    assert bare == prepare(outcomes.outcome("counts"), "loss ~ C(x) + g", data).fingerprint


def test_options_that_say_nothing_change_nothing():
    plain = prepare(outcomes.outcome("continuous"), [1.0, 2.0]).fingerprint
    assert (
        prepare(
            outcomes.outcome("severity"), [1, 2], deductible=0, weights=1, limit=99, trend=1.1
        ).fingerprint
        == plain
    )
    assert fingerprint([-0.0]) == fingerprint([0])


@pytest.mark.parametrize(
    ("other", "phrase"),
    [
        (fingerprint([1, 2]), "n = 3 and 2"),
        (fingerprint([1, 2, 4]), "response values"),
        (fingerprint([1, 2, 3], "mass"), "probability mass"),
        (fingerprint([1, 2, 3], floor=0.5), "truncation"),
        (fingerprint([1, 2, 3], ceiling=9), "truncation"),
        (fingerprint([1, 2, 3], upper=[1, 2, np.inf]), "censoring"),
        (fingerprint([1, 2, 3], covariates={"x": [5, 4, 6], "z": [0, 0, 1]}), "column 'x'"),
    ],
)
def test_it_says_what_differs(other, phrase):
    (difference,) = fingerprint([1, 2, 3], covariates={"x": [4, 5, 6]}).differences(other)
    assert phrase in difference


def test_zero_truncation_of_counts_differs_from_none():
    truncated = prepare(outcomes.outcome("counts"), [1, 2], zero_truncated=True).fingerprint
    assert truncated.differences(prepare(outcomes.outcome("counts"), [1, 2]).fingerprint) == [
        "the truncation differs"
    ]


def test_small_whole_numbers_do_not_collide():
    sets = list(itertools.combinations_with_replacement(range(16), 3))
    assert len({fingerprint(values).values for values in sets}) == len(sets)
    for y in range(6):
        assert len({fingerprint([y] * 3, covariates={"x": x}).covariates["x"] for x in sets}) == len(sets)


def test_a_later_change_to_the_users_table_changes_nothing():
    data = {"y": np.array([1.0, 2.0, 4.0]), "x": np.array([1.0, 0.0, 2.0])}
    expected = fingerprint(data["y"], covariates={"x": data["x"]})
    with_x, without = (
        prepare(outcomes.outcome("continuous"), "y ~ x", data),
        prepare(outcomes.outcome("continuous"), "y", data),
    )
    data["y"][:] = data["x"][:] = 7
    assert with_x.fingerprint == expected
    assert without.fingerprint.differences(expected) == []
    assert with_x.observations.y.tolist() == [1, 2, 4]


def test_a_damaged_record_is_refused():
    with pytest.raises(InputError, match="damaged"):
        Fingerprint.from_json({"version": 1})


def test_readers_that_differ_in_the_last_digit_agree():
    exact = np.array([1.0, 0.1, 1234.5678901234567, 2.5e-7, 9_999_999.99])
    for direction in (0, np.inf):
        nudged = np.nextafter(exact, direction)
        assert fingerprint(nudged, covariates={"x": nudged}) == fingerprint(exact, covariates={"x": exact})
    a_cent_more = exact + 0.01 * (exact > 1e6)
    assert fingerprint(a_cent_more).differences(fingerprint(exact))
    assert fingerprint(exact, covariates={"x": a_cent_more}) != fingerprint(exact, covariates={"x": exact})
