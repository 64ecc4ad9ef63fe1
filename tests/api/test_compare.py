import math

import numpy as np
import pandas as pd
import pytest

import icselect as ics

X, Y = [1, 2, 3, 4, 5, 6, 7, 8], [2, 3, 7, 5, 12, 9, 25, 31]


def loss_fit(values=Y, family="gamma", **options):
    return ics.severity(values, families=[family], **options).best


def count_fit(formula="y ~ x", x=X, y=Y, family="poisson"):
    return ics.counts(formula, {"x": x, "y": y}, families=[family]).best


@pytest.mark.parametrize(
    ("make", "difference"),
    [
        (lambda: (loss_fit(Y[1:]), loss_fit(Y[:-1])), "response values or their weights differ"),
        (lambda: (loss_fit(), loss_fit(Y[1:])), "numbers of observations differ"),
        (lambda: (loss_fit(), count_fit("y")), "a density and the other is a probability mass"),
        (lambda: (loss_fit(), loss_fit(deductible=1)), "truncation differs"),
        (lambda: (loss_fit(), loss_fit(limit=31)), "censoring differs"),
        (lambda: (count_fit(), count_fit(x=X[::-1])), "shared column 'x'"),
        (lambda: (loss_fit(), ics.Reported("other", aic=50, k=1, n=9)), "n = 8 and n = 9"),
    ],
)
def test_fits_to_other_observations_are_refused_with_the_difference(make, difference):
    with pytest.raises(ics.NotComparable, match=difference):
        ics.compare(make())


def test_row_order_and_weights_do_not_make_fits_incomparable():
    result = ics.compare([loss_fit([3, 9, 9, 1]), loss_fit([1, 9, 3], "weibull", weights=[1, 2, 1])])
    assert set(result) == {"gamma", "weibull"}
    assert "trust" not in str(result.verdict)


def test_only_reported_numbers_are_taken_on_trust():
    verdict = ics.compare([loss_fit(), ics.Reported("theirs", aic=50, k=1, n=8)]).verdict
    assert "The figures for theirs are as reported" in str(verdict)


def test_what_was_done_to_each_fits_rows_stays_in_sight(tmp_path):
    ics.severity("sqrt(y) ~ 1", {"y": Y}, families=["weibull"]).save(tmp_path / "root.json")
    notes = ics.compare([loss_fit(), tmp_path / "root.json"]).record()["data"]["notes"]
    assert [note for note in notes if "sqrt(y)" in note and "Jacobian" in note]


def test_names_come_from_a_dict_and_namesakes_are_told_apart():
    small, large = count_fit("y"), count_fit()
    assert list(ics.compare({"a": small, "b": large})) == ["b", "a"]
    assert list(ics.compare([small, large])) == ["poisson (x)", "poisson"]
    assert (small.name, large.name) == ("poisson", "poisson")


def test_a_comparison_can_be_ranked_again_for_another_objective():
    result = ics.compare(
        [ics.Reported("a", loglik=-60, k=1, n=100), ics.Reported("b", loglik=-58, k=2, n=100)]
    )
    assert (result.best.name, ics.compare(result, objective="parsimony").best.name) == ("b", "a")


@pytest.mark.parametrize("figure", [{"neg2loglik": 116}, {"aic": 120}, {"bic": 116 + 2 * math.log(100)}])
def test_any_one_figure_gives_the_log_likelihood(figure):
    assert ics.Reported("gamma", k=2, n=100, **figure).loglik == pytest.approx(-58)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"aic": 1, "bic": 2},
        {"aic": math.nan},
        {"aic": 1, "k": -1},
        {"aic": 1, "k": 1.5},
        {"aic": 1, "n": 0},
    ],
)
def test_impossible_reported_numbers_are_refused(arguments):
    with pytest.raises(ics.InputError):
        ics.Reported("model", **{"k": 1, "n": 10, **arguments})


def test_a_table_of_reported_numbers_keeps_its_names_as_typed():
    table = pd.DataFrame({"name": ["null", "M1", "m1"], "aic": [30, 20, 10], "k": [1, 2, 3], "n": 50})
    assert ics.compare(table).table["aic"].to_dict() == {"m1": 10, "M1": 20, "null": 30}


def test_nothing_to_compare_is_refused():
    with pytest.raises(ics.InputError, match="no models"):
        ics.compare([])


@pytest.mark.parametrize("formula", ["answer ~ x", "answer ~ 1"])
def test_fits_that_differ_only_in_their_success_are_ranked_but_never_mixed(formula, tmp_path):
    rng = np.random.default_rng(3)
    x = rng.normal(size=80)
    data = {"x": x, "answer": np.where(rng.logistic(size=80) < x + 0.5, "yes", "no")}
    yes = ics.binary(formula, data, families="cloglog")
    no = ics.binary(formula, data, families="cloglog", success="no")
    no.save(tmp_path / "no.json")
    coded = ics.binary("y ~ x", {"x": x, "y": data["answer"] == "no"}, families="logit")
    assert len(ics.compare([yes, ics.load(tmp_path / "no.json")]).table) == 2
    assert ics.compare([no, coded]).predict(data).shape == (80,)

    both = ics.compare({"yes": yes.best, "no": no.best})
    assert both["no"].loglik == no.best.loglik
    assert both.versus("yes", "no").p_value is None
    for analysis in (both.predict, both.quantities, both.stability, both.cross_validate):
        with pytest.raises(ics.InputError, match="opposite labels"):
            analysis()
    other_rows = ics.binary(formula, {**data, "answer": np.where(x > 1, "yes", "no")}, success="no")
    with pytest.raises(ics.NotComparable):
        ics.compare([yes, other_rows])


def test_a_response_that_was_logged_beforehand_is_refused_with_the_remedy():
    with pytest.raises(ics.NotComparable, match="write that in its formula"):
        ics.compare([loss_fit(), loss_fit(np.log(Y))])


@pytest.mark.parametrize("families", [["gamma"], ["gamma", "lognormal"], None])
def test_a_saved_workbook_is_ranked_again(tmp_path, families):
    result = ics.severity(Y, families=families)
    result.save(tmp_path / "ranking.xlsx")
    again = ics.compare(tmp_path / "ranking.xlsx")
    assert again.best.n == len(Y)
    assert again.table["bic"].to_dict() == pytest.approx(result.table["bic"].to_dict(), nan_ok=True)


@pytest.mark.parametrize("option", [{"sheet": "models"}, {"decimal": ","}])
def test_an_option_for_reading_is_refused_where_nothing_is_read(option):
    with pytest.raises(ics.InputError, match=f"`{next(iter(option))}` applies only"):
        ics.compare([ics.Reported("gamma", loglik=-58, k=2, n=100)], **option)
