"""Each private name of formulaic that we rely on. Raise its upper bound only once these pass."""

import numpy as np
import pytest
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from scipy.interpolate import BSpline, CubicSpline

from icselect.data.formulas.evaluation.functions import CONTRASTS, lookup
from icselect.data.formulas.evaluation.stateful import STATEFUL

X = np.array([1.0, 2, 4, 5, 9])


def learnt(function, **settings):
    state = {}
    TRANSFORMS[function](X, **settings, _state=state)
    return state


def columns(function, state, **settings):
    return np.column_stack(list(TRANSFORMS[function](X, **settings, _state=state).values()))


def test_every_transform_and_contrast_is_registered():
    assert set(STATEFUL) - TRANSFORMS.keys() == {"ns"}
    assert all(callable(lookup(name)) for name in CONTRASTS)


@pytest.mark.parametrize(("function", "ddof"), [("scale", 1), ("standardize", 0)])
def test_the_state_of_scale(function, ddof):
    assert learnt(function) == {"ddof": ddof, "center": 4.2, "scale": pytest.approx(X.std(ddof=ddof))}
    assert TRANSFORMS[function](X, _state={"ddof": 1, "center": 1, "scale": 2}) == pytest.approx((X - 1) / 2)


def test_the_state_of_center():
    assert learnt("center") == {"ddof": 1, "center": 4.2, "scale": None}


def test_the_state_of_poly():
    assert learnt("poly", degree=1) == {"alpha": {0: 4.2}, "norms2": {0: 5, 1: pytest.approx(5 * X.var())}}
    assert learnt("poly", degree=2, raw=True) == {}
    given = TRANSFORMS["poly"](X, 1, _state={"alpha": {0: 3}, "norms2": {0: 5, 1: 4}})
    assert np.asarray(given)[:, 0] == pytest.approx((X - 3) / 2)


def test_the_state_of_bs():
    assert learnt("bs", df=4) == {"lower_bound": 1, "upper_bound": 9, "knots": [1] * 4 + [4] + [9] * 4}
    knots = [0] * 4 + [3] + [10] * 4
    given = columns("bs", {"lower_bound": 0, "upper_bound": 10, "knots": knots}, df=4)
    assert given == pytest.approx(BSpline.design_matrix(X, knots, 3).toarray()[:, 1:])


@pytest.mark.parametrize(("function", "df", "cyclic"), [("cr", 4, False), ("cs", 4, False), ("cc", 3, True)])
def test_the_state_of_cubic_splines(function, df, cyclic):
    expected = {"lower_bound": 1, "upper_bound": 9, "constraints": None, "cyclic": cyclic}
    assert learnt(function, df=df) == expected | {"knots": pytest.approx([1, 8 / 3, 14 / 3, 9])}
    # The state, and not the function's name, says whether the spline is cyclic.
    values = np.eye(df)[np.arange(4) % df]
    spline = CubicSpline([0, 3, 6, 10], values, bc_type="periodic" if cyclic else "natural")
    assert columns("cr", expected | {"knots": [0, 3, 6, 10]}) == pytest.approx(spline(X))


def test_a_centring_constraint_is_the_mean_of_the_free_basis():
    state = learnt("cr", df=2, constraints="center")
    free = CubicSpline([1, 4, 9], np.eye(3), bc_type="natural")(X)
    assert state["constraints"] == pytest.approx(free.mean(axis=0)[None])
    assert columns("cr", state | {"constraints": free[:1]})[0] == pytest.approx([0, 0])


def test_contrasts_give_their_names_and_matrix():
    levels, summed = ["a", "b", "c"], TRANSFORMS["contr"].sum()
    assert summed.get_coding_column_names(levels) == ["a", "b"]
    assert summed.get_factor_format(levels).format(name="g", field="a") == "g[S.a]"
    assert np.asarray(summed.get_coding_matrix(levels)).tolist() == [[1, 0], [0, 1], [-1, -1]]
    treatment = TRANSFORMS["Treatment"]("b")
    assert isinstance(treatment, TreatmentContrasts) and treatment.base == "b"
    assert isinstance(CustomContrasts([[1], [0], [-1]]), Contrasts)
