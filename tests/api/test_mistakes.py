"""Calls that cannot do what their author meant say so."""

import pytest

import icselect as ics

SANTIAGO = ics.example("santiago")


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("more", [{}, {"search": "all"}, {"by": ["a", "b"] * 17}])
@pytest.mark.parametrize(
    ("option", "value", "user"), [("zero", "vendors", "hurdle_poisson"), ("trials", 40, "binomial")]
)
def test_an_option_that_no_candidate_uses_is_noted(option, value, user, more):
    def notes(*families):
        return said(ics.counts("operations ~ lower", SANTIAGO, families=families, **{option: value}, **more))

    assert f"`{option}` has no effect" in notes("poisson")
    assert "has no effect" not in notes("poisson", user)


def test_success_cannot_turn_a_computed_response():
    with pytest.raises(ics.InputError, match="`success` chooses between a column's labels"):
        ics.binary("I(operations > 0) ~ lower", SANTIAGO, success=False)


def test_the_data_and_the_formula_in_the_wrong_order():
    with pytest.raises(ics.InputError, match="The formula comes first"):
        ics.counts(SANTIAGO, "operations ~ lower")


def test_the_result_says_what_money_it_is_in():
    def notes(**options):
        data = {"paid": [100, 300, 200], "year": [2022, 2023, 2024]}
        return said(ics.severity("paid", data, families="exponential", **options))

    assert "trend" not in notes() and "payments" not in notes()
    assert "ground-up losses behind them" in notes(amounts="payments", deductible=50)
    assert "by `trend`: 1.05 ** (2025 - year)." in notes(trend="1.05 ** (2025 - year)")
    assert "1.05 in every row, which changes only the unit" in notes(trend=1.05)
    assert "below 0.5 in 2 rows" in notes(trend=[1.15, 0.1, 0.05])


def test_false_can_be_the_success():
    result = ics.binary("lapsed", {"lapsed": [True, True, True, False]}, success=False, families="logit")
    assert result.best.predict()[0] == pytest.approx(0.25)
