"""Formulas as R and statsmodels users type them, against least squares on columns computed beforehand."""

import threading
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.api as sm
from scipy import stats

import icselect as ics
from icselect import outcomes
from icselect.data.formulas.parsing import parse_right_side, term_name
from icselect.data.prepare import prepare
from icselect.data.table import open_table

DAY = pd.Timedelta(days=1)
COLUMNS = {
    "I((age - 50)^2)": lambda d: [(d.age - 50) ** 2],
    "I(x^(1/3))": lambda d: [np.cbrt(d.x)],
    "I(-z^2 + 2^-z^2 * 3)": lambda d: [-(d.z**2) + 3 * 2 ** -(d.z**2)],
    "I((age > 80) + (x < 8) + (z > 0.6))": lambda d: [np.sum([d.age > 80, d.x < 8, d.z > 0.6], axis=0)],
    "np.add(age > 50, z > 0)": lambda d: [np.sum([d.age > 50, d.z > 0], axis=0)],
    "I(~flag) + I(flag & (z > 0)) + I(x > 1 & z < 0.2)": lambda d: [
        ~d.flag,
        d.flag & (d.z > 0),
        (d.x > 1) & (d.z < 0.2),
    ],
    "I(!z > 0 | flag) + I(30 <= age < 65)": lambda d: [(d.z <= 0) | d.flag, (d.age >= 30) & (d.age < 65)],
    "I(grade >= 'medium')": lambda d: [d.grade != "low"],
    "as.numeric(grade)": lambda d: [d.grade.map({"low": 1, "medium": 2, "high": 3})],
    "grade.between('medium', 'high')": lambda d: [d.grade != "low"],
    "I(ordered(region, levels=c('west', 'north', 'south')) > 'west')": lambda d: [d.region != "west"],
    "I(as.character(region) < 'o')": lambda d: [d.region == "north"],
    "I(zip == '1010')": lambda d: [d.zip == "1010"],
    "zip.isin(['1010', '2030', '9999'])": lambda d: [d.zip != "1020"],
    "C(zip, contr.treatment('1020'))": lambda d: [d.zip == "1010", d.zip == "2030"],
    "I(zip.astype(str) == '1020') + I(substr(zip, 1, 2) == '10')": lambda d: [
        d.zip == "1020",
        d.zip != "2030",
    ],
    "zip.map({'1010': 1, '1020': 5, '2030': 2}) + zip.str[0]": lambda d: [
        d.zip.map({"1010": 1, "1020": 5, "2030": 2}),
        d.zip == "2030",
    ],
    "log(`area (m²)`) + log(`dose µg`)": lambda d: [np.log(d["area (m²)"]), np.log(d["dose µg"])],
    "wait": lambda d: [d.wait / DAY],
    "log(wait) + I(wait > pd.Timedelta('36h'))": lambda d: [np.log(d.wait / DAY), d.wait > 1.5 * DAY],
    "wait.dt.days + as.numeric(wait, units='hours')": lambda d: [d.wait.dt.days, d.wait / DAY * 24],
    "I(end - start) + I(start >= '2021-01-01')": lambda d: [d.wait / DAY, d.start.dt.year == 2021],
    "start.dt.month": lambda d: [d.start.dt.month],
    "as.factor(k)": lambda d: [d.k == 6, d.k == 8],
    "relevel(factor(k), ref='6')": lambda d: [d.k == 4, d.k == 8],
    "relevel(region, 3)": lambda d: [d.region == "north", d.region == "south"],
    "factor(k, levels=c(8, 6, 4), labels=c('big', 'big', 'small'))": lambda d: [d.k == 4],
    "relevel(factor(k, labels=c('a', 'b', 'c')), 'c')": lambda d: [d.k == 4, d.k == 6],
    "ifelse(age > 50, x, 0) + ifelse(flag, 'yes', 'no')": lambda d: [d.x * (d.age > 50), d.flag],
    "I(region %in% c('north', 'west')) + I(k %in% 5:7)": lambda d: [d.region != "south", d.k == 6],
    "poly(x, 2, raw=TRUE) + sin(2 * pi * z)": lambda d: [d.x, d.x**2, np.sin(2 * np.pi * d.z)],
    "cut(k, c(4, 6, Inf), include.lowest=T)": lambda d: [d.k == 8],
    "cut(x, seq(0, 12, by=4))": lambda d: [(d.x > 4) & (d.x <= 8), d.x > 8],
    "interaction(flag, k == 4)": lambda d: [d.flag & (d.k != 4), ~d.flag & (d.k == 4), d.flag & (d.k == 4)],
    "grepl('th$', region) + exp10(z)": lambda d: [d.region != "west", 10**d.z],
    "(age > 50):x": lambda d: [d.x * (d.age <= 50), d.x * (d.age > 50)],
    "x %in% region": lambda d: [d.x * (d.region == level) for level in ("north", "south", "west")],
    "ifelse(is.na(score), 0, score) + is.na(score)": lambda d: [d.score.fillna(0), d.score.isna()],
    "score.fillna(1) + I(!is.na(score) & score > 0)": lambda d: [d.score.fillna(1), d.score > 0],
}


def normal(formula, data, **options):
    return ics.continuous(formula, data, families="normal", **options).best


def least_squares(y, columns):
    return sm.OLS(np.asarray(y), sm.add_constant(np.column_stack(columns).astype(float))).fit()


@pytest.mark.parametrize("terms", COLUMNS)
def test_terms_are_their_columns_in_fitted_and_new_rows(people, terms):
    expected, fit = least_squares(people.y, COLUMNS[terms](people)), normal(f"y ~ {terms}", people)
    assert (fit.n, fit.loglik) == (len(people), pytest.approx(expected.llf))
    assert list(fit.coef.values()) == pytest.approx(expected.params, rel=1e-5, abs=1e-8)
    plain = people.astype({"grade": str})
    for rows in ([0], [5, 9, 11]):
        assert fit.predict(plain.iloc[rows]) == pytest.approx(expected.fittedvalues[rows])


def test_a_power_in_an_offset_a_response_and_a_trend(people):
    expected = least_squares(people.y - (people.x / 10) ** 2, [people.z])
    assert normal("y ~ z + offset((x/10)^2)", people).loglik == pytest.approx(expected.llf)
    jacobian = np.log(people.x ** (-2 / 3) / 3).sum()
    assert normal("x^(1/3) ~ z", people).loglik == pytest.approx(
        least_squares(np.cbrt(people.x), [people.z]).llf + jacobian
    )
    fit = ics.severity("age", people, trend="1.05^(x/12)", families="exponential").best
    assert fit.params["theta"] == pytest.approx(np.mean(people.age * 1.05 ** (people.x / 12)))


def test_the_zero_part_and_the_dispersion_take_expressions(people):
    is_upper = people.grade != "low"
    fit = normal("y ~ I(grade >= 'medium')", people, dispersion="I(grade >= 'medium')")
    groups = [people.y[is_upper], people.y[~is_upper]]
    assert fit.loglik == pytest.approx(
        sum(stats.norm.logpdf(y, y.mean(), y.std(ddof=0)).sum() for y in groups)
    )
    counts = people.assign(y=np.random.default_rng(0).poisson(1, len(people)))
    fit = ics.counts("y ~ 1", counts, zero="I((z - 1)^2)", families="hurdle_poisson").best
    expected = sm.Logit(counts.y > 0, sm.add_constant((counts.z - 1) ** 2)).fit(disp=0)
    assert list(fit.zero_coef.values()) == pytest.approx(list(expected.params), rel=1e-5)


def test_a_dot_takes_every_column_whatever_its_name(people):
    columns = {0: people.age, 1: people.x, 2: people.z, "_": people.k, "Intercept": people["dose µg"]}
    fit = normal("y ~ .", pd.DataFrame({"y": people.y, **columns}))
    assert list(fit.coef) == ["Intercept", "0", "1", "2", "_", "`Intercept`"]
    assert list(fit.coef.values()) == pytest.approx(least_squares(people.y, list(columns.values())).params)


def test_a_column_with_a_terms_name_stays_apart(people):
    data = people.assign(**{"log(x)": people.z, "age:x": people.k})
    fit = normal("y ~ log(x) + `log(x)` + `age:x` + age:x", data)
    assert list(fit.coef) == ["Intercept", "log(x)", "`log(x)`", "`age:x`", "age:x"]
    expected = least_squares(data.y, [np.log(data.x), data.z, data.k, data.age * data.x])
    assert list(fit.coef.values()) == pytest.approx(expected.params)
    with pytest.raises(ics.InputError, match=r"both be called 'region\[T.west\]'"):
        normal("y ~ region + `region[T.west]`", data.assign(**{"region[T.west]": data.z}))


def test_a_term_is_the_same_however_its_column_is_spelt(people):
    assert list(normal("y ~ . - AGE + X", people[["y", "age", "x"]]).coef) == ["Intercept", "x"]


def test_a_searched_model_has_a_formula_that_gives_it(people):
    data = people.rename(columns={"x": "1", "z": "Intercept"})
    result = ics.continuous(
        "y ~ `1` + Intercept + {age * k} + (k > 4)", data, families="normal", search="all"
    )
    full = result[result.table.k.idxmax()]
    expected = least_squares(data.y, [people.x, people.z, people.age * people.k, people.k > 4])
    assert normal(full.model.formula, data).loglik == pytest.approx(expected.llf)


def test_an_order_holds_in_a_segment_that_lacks_the_level(people):
    data = people[(people.region != "west") | (people.grade != "medium")]
    segment = prepare(
        outcomes.outcome("continuous"), "y ~ offset(grade > 'medium')", data, by="region"
    ).segments()["west"]
    np.testing.assert_array_equal(segment.observations.offset, data.grade[data.region == "west"] == "high")


def test_new_rows_take_the_fitted_types_and_spellings(people, tmp_path):
    fit = normal("y ~ I(region == 'north') + I(~flag) + I(grade > 'low')", people)
    (tmp_path / "new.csv").write_text("region,flag,grade\nNORTH,FALSE,High\n")
    assert fit.predict(tmp_path / "new.csv") == pytest.approx([sum(fit.coef.values())])
    with pytest.raises(ics.InputError, match="'top' is not among 'low', 'medium', 'high'"):
        fit.predict({"region": "north", "flag": True, "grade": "top"})


def test_case_is_not_ignored_where_it_tells_levels_apart():
    fit = normal("y ~ g", {"y": [1, 2, 4, 7], "g": pd.Categorical(["AA", "Aa"] * 2)})
    with pytest.raises(ics.InputError, match="unseen level 'aa'"):
        fit.predict({"g": "aa"})


def test_durations_typed_as_text_need_their_function(people, tmp_path):
    people.to_csv(path := tmp_path / "people.csv", index=False)
    with pytest.raises(ics.InputError, match=r"durations .* days\(wait\)"):
        normal("y ~ wait", path)
    expected = least_squares(people.y, [people.wait / DAY])
    assert list(normal("y ~ days(wait)", path).coef.values()) == pytest.approx(expected.params)


@pytest.mark.parametrize(
    ("expression", "per_week"),
    [
        ("wait", 1),
        ("days(wait)", 7),
        ("as.numeric(wait, units='hours')", 168),
        ("wait / pd.Timedelta('12h')", 14),
    ],
)
def test_a_duration_in_weeks_is_converted_where_a_unit_is_named(expression, per_week):
    path = Path(__file__).parents[1] / "files" / "r" / "columns.rds"
    offset = prepare(outcomes.outcome("continuous"), f"y ~ offset({expression})", path).observations.offset
    assert offset == pytest.approx(np.array([1, 2, 3]) * per_week)


def test_a_duration_in_an_spss_file_is_converted_from_seconds(tmp_path):
    frame = pd.DataFrame({"y": [1.0, 2], "wait": [43200.0, 172800]})
    pyreadstat.write_sav(frame, str(path := tmp_path / "a.sav"), variable_format={"wait": "DTIME11"})
    assert prepare(
        outcomes.outcome("continuous"), "y ~ offset(days(wait))", path
    ).observations.offset == pytest.approx([0.5, 2])


def test_nested_factors_have_columns_only_for_the_cells_that_occur():
    district = np.arange(1200) % 200
    data = pd.DataFrame(
        {"district": district, "region": district // 5, "y": np.random.default_rng(0).normal(size=1200)}
    )
    fit, means = normal("y ~ C(region) / C(district)", data), data.groupby("district").y.transform("mean")
    assert len(fit.coef) == 200
    assert fit.predict() == pytest.approx(means)
    assert fit.predict(data.iloc[[7, 199]]) == pytest.approx(means.iloc[[7, 199]].tolist())
    assert fit.coef["C(region)[0]:C(district)[T.3]"] == pytest.approx(means[3] - means[0])
    with pytest.raises(ics.InputError, match="combination of levels"):
        fit.predict({"region": 0, "district": 199})


@pytest.mark.parametrize(
    ("term", "x", "at", "expected"),
    [  # from R 4.5.3's splines::ns
        (
            "ns(x, 3)",
            [1, 2, 2.5, 4, 7, 8, 10, 15],
            [2, 7],
            [-0.0944197570, 0.2630481906, -0.1632712907, 0.3444558184, 0.4802008943, -0.2389424270],
        ),
        (
            "splines::ns(x, df=3)",
            [1, 2, 2.5, 4, 7, 8, 10, 15],
            [-2, 20],
            [0.3103816005, -0.8182787648, 0.5078971644, -0.9762830482, 0.5283825816, 1.4479004666],
        ),
        (
            "ns(x, knots=c(7, 3), Boundary.knots=c(2, 10))",
            [1, 2, 2.5, 4, 7, 8, 10, 15],
            [1, 15],
            [0.1177099307, -0.3923664356, 0.2746565049, -1.7468354430, 0.8227848101, 1.9240506329],
        ),
        (
            "ns(x, 3)",
            [0, 0, 0, 0, 1, 2, 5, 9],
            [1, 5],
            [-0.1817954150, 0.6896528491, -0.3736123427, 0.4006565506, 0.3774809754, 0.1115651884],
        ),
    ],
)
def test_natural_splines_have_the_basis_of_r(term, x, at, expected):
    (model,) = prepare(outcomes.outcome("counts"), f"y ~ {term}", {"y": [1] * len(x), "x": x}).models.values()
    design = model.encode({"x": at}).designs["location"]
    np.testing.assert_allclose(
        (design.dense() @ np.linalg.inv(design.to_user))[:, 1:].ravel(), expected, atol=1e-9
    )


def test_knots_may_come_in_any_order(people):
    expected = least_squares(people.y, [people.x, np.maximum(people.x - 3, 0), np.maximum(people.x - 8, 0)])
    assert normal("y ~ bs(x, knots=c(8, 3), degree=1)", people).loglik == pytest.approx(expected.llf)


@pytest.mark.parametrize("terms", ["bs(x, df=1001)", "bs(x, 600) + ns(x, 600)", "poly(x, 40):bs(x, 40)"])
def test_a_huge_basis_is_refused_before_it_is_made(terms):
    data = {"y": np.ones(1_000_000), "x": np.arange(1_000_000.0)}
    tracemalloc.start()
    try:
        with pytest.raises(ics.InputError, match="Too many cells in the design"):
            prepare(outcomes.outcome("counts"), f"y ~ {terms}", data)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_evaluation_never_touches_the_warning_filters(people, monkeypatch):
    """Two threads that each set and restore them can leave one behind."""
    from formulaic.transforms import TRANSFORMS

    normal("y ~ bs(x, df=4)", people)  # libraries add filters of their own on import
    before, seen, spline = list(warnings.filters), [], TRANSFORMS["bs"]

    def watched(*arguments, **keywords):
        seen.append(list(warnings.filters))
        return spline(*arguments, **keywords)

    monkeypatch.setitem(TRANSFORMS, "bs", watched)
    data = {"y": people.y.to_numpy(), "x": people.x.to_numpy()}
    threads = [threading.Thread(target=normal, args=("y ~ bs(x, df=4)", data)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen and all(filters == before for filters in [*seen, warnings.filters])


def test_random_effects_are_parsed_as_lme4_reads_them(people):
    side = parse_right_side("x + (1 | region/k) + (0 + z || zip)", open_table(people))
    assert list(map(term_name, side.terms)) == ["x"]
    assert [
        (term.effects.written(), list(map(term_name, term.groups)), term.correlated) for term in side.random
    ] == [("1", ["region", "region:k"], True), ("0 + z", ["zip"], False)]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(x)", r"ns\(x, df=4\)"),
        ("math.log(x)", r"Write log\("),
        ("x + x^2", r"write I\(x\^2\)"),
        ("(age - 50)^2", r"bare number 50.* I\("),
        ("x * x", r"write I\(x\^2\)"),
        ("age - x", r"write I\(a - b\)"),
        (". - agee", "Did you mean 'age'"),
        ("x > 5", r"inside I\("),
        ("region %in% c('north')", r"I\(x %in% c"),
        ("area (m²)", r"write `area \(m²\)`"),
        ("people$x", "name alone"),
        ("I(k = 4)", "write k =="),
        ("I(region == north)", "put it in quotes"),
        ("I(region == 'North')", "no row of column 'region' holds 'North'. Did you mean 'north'"),
        ("I(region %in% c('west', 'SOUTH'))", "holds 'SOUTH'"),
        ("I(region == 1)", "holds 1"),
        ("I(region > 'north')", r"no order.*ordered\(x, levels"),
        ("I(grade > 'mid')", "'mid' is not among"),
        ("as.numeric(region)", r"factor\(x, levels"),
        ("relevel(factor(k / 2), 2)", "both a level and the place of another"),
        ("factor(k, labels=c('a', 'b'))", "3 levels"),
        ("I(k == 4 | 6)", "%in%"),
        ("I(k == c(4, 6))", "%in%"),
        ("I((x > 1) ^ (z > 0))", r"xor\(a, b\)"),
        ("max(x, 3)", r"pmax\("),
        ("np.max(x, 0)", "one value for all the rows"),
        ("np.log(x, z)", "takes 1 argument"),
        ("I(start > '01/02/2021')", "YYYY-MM-DD"),
        ("I(x > quantile(x)[2])", "count from 1"),
        ("ns(k, knots=9)", "strictly between 4 and 8"),
        ("cc(x, df=2)", "two inner knots"),
        ("cut(x, 1:1e10)", "Too many values in a sequence"),
        ("(" * 99 + "x" + ")" * 99, "Too many levels of brackets"),
    ],
)
def test_what_cannot_be_fitted_as_typed_gets_our_spelling(people, terms, message):
    with pytest.raises(ics.InputError, match=message):
        normal(f"y ~ {terms}", people)


def test_a_name_that_may_be_a_constant_or_a_column_is_not_guessed(people):
    data = people.rename(columns={"x": "PI", "z": "t"})
    with pytest.raises(ics.InputError, match="the constant or the column 'PI'"):
        normal("y ~ sin(2 * pi * t)", data)
    assert normal("y ~ pi + poly(t, 1, raw=T)", data).loglik == pytest.approx(
        least_squares(data.y, [data.PI, data.t]).llf
    )
