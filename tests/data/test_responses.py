import numpy as np
import pytest
from scipy.special import boxcox

from icselect import outcomes
from icselect.data.prepare import prepare
from icselect.errors import InputError


def test_rows_with_no_information_are_dropped_and_counted():
    dataset = prepare(outcomes.outcome("counts"), [0, 1, 2, 3], exposure=[0, 0.5, 1, 1], weights=[1, 2, 0, 3])
    assert dataset.dropped == {"weight 0": 1, "no exposure and a response of 0": 1}
    assert (dataset.rows_read, dataset.rows, dataset.n) == (4, 2, 5)
    np.testing.assert_allclose(dataset.observations.offset, np.log([0.5, 1]))
    assert dataset.hurdle_needs_zero


def test_an_open_ended_cell_is_a_censored_count():
    written = prepare(outcomes.outcome("counts"), "k", {"k": ["0", "1", "2+"], "w": [9, 4, 2]}, weights="w")
    flagged = prepare(outcomes.outcome("counts"), [0, 1, 2], weights=[9, 4, 2], censored=[False, False, True])
    assert written.observations.upper.tolist() == [0, 1, np.inf]
    assert written.observations.limit.tolist() == [2, 2, 2]
    assert written.fingerprint == flagged.fingerprint


def test_the_same_zero_part_takes_the_terms_and_log_exposure():
    data = {"y": [0, 1, 0, 3], "x": [1, 5, 2, 2], "years": [0.5, 1, 0.25, 1]}
    dataset = prepare(outcomes.outcome("counts"), "y ~ x", data, exposure="years", zero="same")
    zero = dataset.models["y ~ x"].encode({"x": [3], "years": [2]}).designs["zero"]
    assert zero.names == ("Intercept", "x", "log(years)")
    np.testing.assert_allclose(zero.dense() @ np.linalg.inv(zero.to_user), [[1, 3, np.log(2)]])
    assert not dataset.hurdle_needs_zero


@pytest.mark.parametrize(
    ("outcome", "values", "options", "message"),
    [
        ("counts", [1, -1], {}, "negative in row 1"),
        ("counts", [1, 1.5], {}, "fractional.* row 1"),
        ("counts", [1, 0], {"zero_truncated": True}, "zero_truncated.* row 1"),
        ("counts", [0, 1], {"exposure": [1, 0]}, "zero although the count is positive in row 1"),
        ("counts", [0, 1], {"exposure": [1, -1]}, "negative in row 1"),
        ("counts", [0, 4], {"trials": 3}, "exceeds its `trials` in row 1"),
        ("counts", [0, 4], {"trials": 5, "exposure": 2}, "not both"),
        ("counts", [0, 4], {"zero": 3}, "terms of a formula"),
        ("counts", [0, 4], {"cluster": [1, 1]}, "several clusters"),
        ("binary", [0, 1, 1, 0, 2], {}, "has 3 .* row 4"),
        ("binary", [0.5, 1], {"trials": 2}, "fractional.* row 0"),
        ("binary", ["a", "b"], {"trials": 2}, "numbers of successes"),
        ("binary", ["a", "a"], {}, "in every row"),
        ("binary", ["a", "b"], {"success": "c"}, "holds 'a' and 'b'"),
        ("continuous", [1, np.inf], {}, "infinite in row 1"),
    ],
)
def test_impossible_values_are_named(outcome, values, options, message):
    with pytest.raises(InputError, match=message):
        prepare(outcomes.outcome(outcome), values, **options)


def test_binary_responses_in_other_forms():
    assert prepare(outcomes.outcome("binary"), [True, False]).observations.y.tolist() == [1, 0]
    assert prepare(
        outcomes.outcome("binary"), ["alive", "dead"], success="alive"
    ).observations.y.tolist() == [1, 0]
    assert prepare(
        outcomes.outcome("binary"), "I(x > 2) ~ 1", {"x": [1, 3, None]}
    ).observations.y.tolist() == [0, 1]
    assert prepare(outcomes.outcome("binary"), [1, 4, 0], trials=[3, 5, 0], weights=[2, 1, 1]).n == 11


Y = np.array([0.5, 2.0, 7.0])
TRANSFORMS = {
    "log(y)": np.log,
    "np.log1p(y)": np.log1p,
    "log10(y + 1)": lambda y: np.log10(y + 1),
    "log2(y)": np.log2,
    "sqrt(y)": np.sqrt,
    "I(y / 1000)": lambda y: y / 1000,
    "{3 - 2 * y}": lambda y: 3 - 2 * y,
    "100 * log(y / 2)": lambda y: 100 * np.log(y / 2),
    "scale(log(y))": lambda y: (np.log(y) - np.log(Y).mean()) / np.log(Y).std(ddof=1),
    "center(y)": lambda y: y - Y.mean(),
    "I(1 / y)": lambda y: 1 / y,
    "I(y^(1/3))": np.cbrt,
    "boxcox(y, -0.4)": lambda y: boxcox(y, -0.4),
}


@pytest.mark.parametrize("text", TRANSFORMS)
def test_a_transformed_response_has_its_jacobian_and_inverse(text):
    function = TRANSFORMS[text]
    dataset = prepare(outcomes.outcome("continuous"), f"{text} ~ 1", {"y": Y})
    (model,) = dataset.models.values()
    slope = (function(Y + 1e-6) - function(Y - 1e-6)) / 2e-6
    np.testing.assert_allclose(model.observations.y, function(Y))
    np.testing.assert_allclose(model.observations.log_jacobian, np.log(np.abs(slope)), atol=1e-7)
    np.testing.assert_allclose(model.transform.inverse(model.observations.y), Y)
    assert model.transform.increasing == (slope[0] > 0)
    assert dataset.fingerprint == prepare(outcomes.outcome("severity"), Y).fingerprint
    assert "Jacobian" in dataset.notes[0]


def test_a_free_box_cox_power_is_left_to_the_family():
    rows = prepare(outcomes.outcome("continuous"), "boxcox(y) ~ 1", {"y": Y}).observations
    assert rows.boxcox
    assert (rows.y.tolist(), rows.log_jacobian) == (Y.tolist(), None)


@pytest.mark.parametrize(
    "text", ["np.sin(y)", "abs(y)", "I(y / x)", "I(y * y)", "I(y > 1)", "I(0 * y)", "log(boxcox(y))"]
)
def test_an_unknown_transformation_is_refused(text):
    with pytest.raises(InputError, match="not a known monotone"):
        prepare(outcomes.outcome("continuous"), f"{text} ~ 1", {"y": Y, "x": Y})


@pytest.mark.parametrize("text", ["log(y)", "sqrt(y)", "I(y ** 2)", "boxcox(y)"])
def test_values_outside_a_transformations_domain_are_named(text):
    with pytest.raises(InputError, match="rows 0, 2"):
        prepare(outcomes.outcome("continuous"), f"{text} ~ 1", {"y": [-1, 1, 0]})
