"""Splines beyond their range, a status of 1 and 2, and a multinomial's reference category."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_lsq_spline

import icselect as ics

LIVES = pd.DataFrame({"t": [2.0, 3, 5, 7, 11, 13], "status": [2, 1, 2, 2, 1, 1], "g": list("aaaabb")})


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_b_spline_continues_its_end_polynomials(degree):
    x = np.linspace(0, 10, 60)
    y, new = np.sin(x) + np.cos(7 * x) / 5, np.array([-2.0, 0, 4, 10, 13])
    fit = ics.continuous(
        f"y ~ bs(x, knots=[3, 6], degree={degree})", {"x": x, "y": y}, families="normal"
    ).best
    spline = make_lsq_spline(x, y, [0] * (degree + 1) + [3, 6] + [10] * (degree + 1), degree)
    assert fit.predict({"x": new}) == pytest.approx(spline(new), rel=1e-6)


def test_a_b_spline_with_a_knot_on_its_boundary_continues_too():
    x = np.r_[np.zeros(40), np.linspace(0.5, 10, 20)]
    y = x**2 + np.cos(np.arange(60))
    fit = ics.continuous("y ~ bs(x, df=4)", {"x": x, "y": y}, families="normal").best
    assert fit.predict({"x": [-1, 11]}) == pytest.approx(np.polyval(np.polyfit(x, y, 3), [-1, 11]), rel=1e-6)


def test_a_status_of_1_and_2_is_read_once_for_all_rows():
    result = ics.severity("Surv(t, status) ~ 1", LIVES, families="exponential")
    assert result.best.params["theta"] == pytest.approx(41 / 3)
    assert "2 is the event" in " ".join(str(result).split())
    assert result.validate(LIVES[4:])["log_score"].item() == pytest.approx(-24 * 3 / 41)
    with pytest.raises(ics.InputError, match="Every row is censored"):
        ics.severity("Surv(t, status) ~ 1", LIVES, where="g=b")


@pytest.mark.parametrize("status", [[0, 1, 2] * 2, [1, 2, 3] * 2, [2] * 6])
def test_any_other_status_must_name_its_event(status):
    with pytest.raises(ics.InputError, match="Say which value is the event"):
        ics.severity("Surv(t, status) ~ 1", LIVES.assign(status=status))


def test_relevel_gives_a_multinomial_its_reference():
    rows = {"mode": ["bus"] * 2 + ["car"] * 6 + ["rail"] * 3}
    fit = ics.categorical("relevel(mode, ref='car') ~ 1", rows).best
    assert fit.coef == pytest.approx({"bus:Intercept": np.log(2 / 6), "rail:Intercept": np.log(3 / 6)})
    assert (
        ics.compare({"car": fit, "bus": ics.categorical("mode", rows).best}).table["delta_aic"].max() < 1e-8
    )
    with pytest.raises(ics.InputError, match="the categories are"):
        ics.categorical("relevel(mode, 'tram') ~ 1", rows)
    with pytest.raises(ics.InputError, match="no order"):
        ics.categorical("relevel(mode, 'car') ~ 1", rows, order=["bus", "car", "rail"])
