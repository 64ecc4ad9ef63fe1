"""Dates as covariates, and a trend that is computed from columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import icselect as ics

DATES = [datetime.date(2020, 1, 1), datetime.date(2020, 7, 2), datetime.date(2021, 3, 15)] * 2
YEARS = np.array([2020, 2020 + 183 / 366, 2021 + 73 / 365] * 2)
LOSSES = np.array([120.0, 340, 910, 200, 560, 1500])
LOGNORMAL = {"families": ["lognormal"]}


def tables(tmp_path):
    frame = pd.DataFrame({"loss": LOSSES, "day": pd.to_datetime(DATES)})
    frame.to_csv(tmp_path / "claims.csv", index=False)
    frame.to_excel(tmp_path / "claims.xlsx", index=False)
    columns = {"loss": LOSSES, "day": DATES}
    return [frame, columns, pl.DataFrame(columns), tmp_path / "claims.csv", tmp_path / "claims.xlsx"]


def test_a_date_is_a_trend_or_a_factor_only_when_the_formula_says_which(tmp_path):
    slope, intercept = np.polyfit(YEARS, np.log(LOSSES), 1)
    for data in tables(tmp_path):
        with pytest.raises(ics.InputError, match=r"holds dates.*years\(day\).*C\(day\)"):
            ics.severity("loss ~ day", data, **LOGNORMAL)
        assert ics.severity("loss ~ C(day)", data, **LOGNORMAL).best.k == 4
        fit = ics.severity("loss ~ years(day)", data, **LOGNORMAL).best
        assert fit.coef["years(day)"] == pytest.approx(slope)
        mean = np.exp(intercept + slope * 2022 + fit.params["sigma"] ** 2 / 2)
        assert fit.predict({"day": "2022-01-01"}) == pytest.approx([mean], rel=1e-6)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y"])
def test_dates_written_in_another_form_are_not_guessed(form):
    data = {"loss": LOSSES, "day": [date.strftime(form) for date in DATES]}
    with pytest.raises(ics.InputError, match="holds dates"):
        ics.severity("loss ~ day", data, **LOGNORMAL)
    with pytest.raises(ics.InputError, match="YYYY-MM-DD"):
        ics.severity("loss ~ years(day)", data, **LOGNORMAL)


def test_months_and_bands_stay_levels():
    for levels in (["2020-01", "2020-02", "2020-03"], ["18-25", "26-40", "41-99"]):
        assert ics.severity("loss ~ g", {"loss": LOSSES, "g": levels * 2}, **LOGNORMAL).best.k == 4


@pytest.mark.parametrize(
    "trend", ["1.05 ** (2025 - year)", "1.05^(2025-year)", "1.05 ** (2025 - years(day))"]
)
def test_a_trend_is_computed_from_columns(trend):
    data = {"loss": [*LOSSES, 70], "year": [*YEARS, None], "day": [*DATES, None]}
    factor = 1.05 ** (2025 - YEARS)
    logs = np.log(LOSSES * factor)
    loglik = stats.lognorm.logpdf(LOSSES, logs.std(), scale=np.exp(logs.mean()) / factor).sum()
    fit = ics.severity("loss", data, trend=trend, **LOGNORMAL).best
    assert (fit.n, fit.loglik) == (6, pytest.approx(loglik))
    assert fit.params["mu"] == pytest.approx(logs.mean())


def test_a_trend_that_would_differ_between_segments_is_refused():
    with pytest.raises(ics.InputError, match="depends on which rows"):
        ics.severity("loss", {"loss": LOSSES, "year": YEARS}, trend="1.05 ** (year.max() - year)")


def test_a_rate_or_a_formatted_number_is_not_sought_as_a_column():
    with pytest.raises(ics.InputError, match=r"yearly rate.*2025 - year"):
        ics.severity("loss", {"loss": LOSSES}, trend="5%")
    with pytest.raises(ics.InputError, match="plain number such as 1500"):
        ics.severity("loss", {"loss": LOSSES}, limit="1,000")


def test_typed_dates_are_read_in_the_form_given_beside_stored_ones():
    data = {"loss": [100, 300, 200], "date": ["01/02/2023", "2024-01-01", "02/07/2024"]}
    trend = '2 ** (2025 - years(date, "%d/%m/%Y"))'
    factors = 2 ** np.array([2 - 31 / 365, 1, 0.5])
    fit = ics.severity("loss", data, trend=trend, families="exponential").best
    assert fit.params["theta"] == pytest.approx(np.mean(factors * data["loss"]))
    with pytest.raises(ics.InputError, match="'01/02/2023' does not match"):
        ics.severity("loss", data, trend=trend.replace("/", "."))


@pytest.mark.parametrize(
    ("form", "dates"),
    [
        ("%Y%m%d", [20230201, 20240702]),
        ("%d%m%Y", ["01022023", "02072024"]),
        ("%Y-%d-%m", ["2023-01-02", "2024-02-07"]),
    ],
)
def test_the_form_given_holds_for_dates_that_look_like_numbers_or_like_iso(form, dates):
    trend = f'2 ** (2025 - years(date, "{form}"))'
    fit = ics.severity("loss", {"loss": [100, 300], "date": dates}, trend=trend, families="exponential").best
    assert fit.params["theta"] == pytest.approx((100 * 2 ** (2 - 31 / 365) + 300 * 2**0.5) / 2)


def test_october_is_not_read_as_january_from_a_decimal_number():
    with pytest.raises(ics.InputError, match="decimal number"):
        ics.severity(
            'loss ~ years(month, "%Y.%m")', {"loss": [1, 3, 4], "month": [2024.10, 2024.11, 2024.12]}
        )
