import json

import numpy as np
import pandas as pd
import pytest

from icselect import outcomes
from icselect.data.prepare import prepare
from icselect.errors import InputError

INF = np.inf


def losses(values, **options):
    return prepare(outcomes.outcome("severity"), values, **options).observations


def intervals(rows):
    return list(zip(rows.y.tolist(), rows.upper.tolist(), strict=True))


def test_options_that_say_nothing_leave_no_trace():
    rows = losses([1, 2], deductible=0, limit=INF, censored=False, upper=[1, 2], trend=1, weights=1)
    assert [rows.upper, rows.truncated_below, rows.limit, rows.weights, rows.log_jacobian] == [None] * 5


def test_an_amount_at_or_above_its_limit_is_censored_there():
    dataset = prepare(
        outcomes.outcome("severity"), [500, 1000, 1200, 9000], limit=[1000, 1000, 1000, None], deductible=500
    )
    assert intervals(dataset.observations) == [(500, 500), (1000, INF), (1000, INF), (9000, 9000)]
    assert dataset.observations.limit.tolist() == [1000, 1000, 1000, INF]
    assert dataset.observations.truncated_below.tolist() == [500] * 4
    assert dataset.notes == ("`limit` is missing in 1 row, which is read as no upper bound.",)


def test_bands_and_tails_are_cut_to_the_window():
    rows = losses(
        [0, 100, 500, 50, 700],
        upper=[100, 500, None, 50, 700],
        censored=[0, 0, 0, 0, 1],
        deductible=50,
        truncated_above=2000,
    )
    assert intervals(rows) == [(50, 100), (100, 500), (500, 2000), (50, 50), (700, 2000)]


def test_payments_become_trended_ground_up_losses_with_a_jacobian():
    dataset = prepare(
        outcomes.outcome("severity"),
        [80, 400, 800],
        amounts="payments",
        deductible=250,
        coinsurance=0.8,
        limit=800,
        trend=[1, 2, 2],
    )
    rows = dataset.observations
    np.testing.assert_allclose(intervals(rows), [(350, 350), (1500, 1500), (2500, INF)])
    np.testing.assert_allclose(rows.truncated_below, [250, 500, 500])
    np.testing.assert_allclose(rows.limit, [1250, 2500, 2500])
    np.testing.assert_allclose(rows.log_jacobian, [np.log(1.25), np.log(2.5), 0])
    np.testing.assert_allclose(dataset.amounts.as_given(rows.y), [80, 400, 800])


def test_a_maximum_payment_computed_in_floating_point_is_at_the_limit():
    computed = 0.7 * (1200 - 500)
    assert computed < 490
    rows = losses([computed, 489.99], amounts="payments", deductible=500, coinsurance=0.7, limit=490)
    assert np.isinf(rows.upper).tolist() == [True, False]


def test_zeros_are_an_error_that_explains_both_choices():
    with pytest.raises(InputError, match=r'zero in 2 rows \(rows 0, 2\).*"drop".*"below_deductible"'):
        losses([0, 5, 0])
    dataset = prepare(outcomes.outcome("severity"), [0, 5, 0], zeros="drop")
    assert (dataset.n, dataset.dropped) == (1, {"an amount of zero": 2})


@pytest.mark.parametrize(("amounts", "values"), [("ground_up", [0, 150]), ("payments", [0, 50])])
def test_zeros_below_the_deductible_are_left_censored_and_nothing_is_truncated(amounts, values):
    rows = losses(values, deductible=100, zeros="below_deductible", amounts=amounts, trend=2)
    assert intervals(rows) == [(0, 200), (300, 300)]
    assert rows.truncated_below is None
    assert rows.reported_above.tolist() == [200, 200]
    np.testing.assert_allclose(rows.log_jacobian, [0, np.log(2)])


def test_n_is_the_weights_and_not_the_claims_averaged():
    rows = losses([10, 20, 30], weights=[2, 0, 3], mean_of=[4, 5, 6])
    assert (rows.n, rows.size.tolist()) == (5, [4, 6])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([5, -1], {}, r"negative in row 1 \(-1\)"),
        ([5, INF], {}, "infinite in row 1"),
        ([], {}, "no rows"),
        ([np.nan], {}, "No rows are left"),
        ([5, 1], {"deductible": 2}, "below its deductible in row 1"),
        ([5, 0], {"deductible": 2, "upper": [5, 2]}, "below its deductible in row 1"),
        ([5, 6], {"deductible": [1, None]}, "missing in row 1. Fill in 0"),
        ([5, 6], {"deductible": [1, 2, 3]}, "3 values, but there are 2 rows"),
        ([5, 6], {"deductible": 5, "limit": 4}, "not above the deductible"),
        ([5, 6], {"limit": 5}, "Every row is censored"),
        ([5, 6], {"limit": [0, 9]}, "not positive in row 0"),
        ([5, 6], {"upper": [4, 7]}, "below the amount in row 0"),
        ([5, 6], {"truncated_above": 5}, "above `truncated_above` in row 1"),
        ([5, 6], {"weights": [1, 0.5]}, "fractional.* row 1"),
        ([5, 6], {"weights": [1, -1]}, "negative in row 1"),
        ([5, 6], {"trend": 0}, "not positive"),
        ([5, 6], {"mean_of": [1, 0]}, "not positive in row 1"),
        ([5, 6], {"coinsurance": 0.8}, 'amounts="payments"'),
        ([5, 6], {"coinsurance": 80, "amounts": "payments"}, "fraction"),
        ([5, 6], {"amounts": "net"}, "'ground_up' or 'payments'"),
        ([5, 0], {"zeros": "below_deductible"}, "needs the `deductible`"),
        ([5, 0], {"zeros": "below_deductible", "deductible": 0}, "zero, like the amount, in row 1"),
        ([5, 6], {"exposure": 1}, "belongs to counts"),
        ([5, 6], {"deductable": 1}, "Did you mean 'deductible'"),
        ("loss", {}, "needs the data"),
        (pd.DataFrame({"loss": [1]}), {}, "comes second"),
    ],
)
def test_impossible_input_is_named(values, options, message):
    with pytest.raises(InputError, match=message):
        losses(values, **options)


def test_errors_name_the_column_and_the_users_own_rows_after_others_are_dropped():
    data = pd.DataFrame({"paid": [np.nan, 900, 100], "excess": 500}, index=["a", "b", "c"])
    with pytest.raises(InputError, match="'paid' is below its deductible in row 'c'"):
        prepare(outcomes.outcome("severity"), "paid", data, deductible="excess")


def test_a_series_in_another_order_is_not_matched_by_position():
    data = pd.DataFrame({"paid": [900, 700], "excess": [500, 100]})
    with pytest.raises(InputError, match="another order"):
        prepare(outcomes.outcome("severity"), "paid", data, deductible=data.excess.sort_values())


def test_the_options_are_recorded_as_json():
    dataset = prepare(
        outcomes.outcome("severity"),
        "x",
        {"x": [1, 2], "d": [0, 1]},
        deductible="d",
        limit=INF,
        weights=np.ones(2),
    )
    assert json.loads(json.dumps(dataset.options)) == {
        "deductible": "d",
        "limit": "inf",
        "weights": "<2 values>",
    }
