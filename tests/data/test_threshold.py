"""`threshold` keeps the losses above it, and truncates there."""

import numpy as np
import pytest

import icselect as ics


def theta(*given, **options):
    """An exponential's mean, which is the total excess over the number of exact losses."""
    fit = ics.severity(*given, families=["exponential"], **options).best
    return fit.n, pytest.approx(fit.params["theta"], rel=1e-6)


def test_it_keeps_what_lies_strictly_above():
    assert theta([50, 100, 130, 190], threshold=100) == (2, 60)


def test_a_higher_deductible_still_truncates():
    assert theta([50, 130, 190], deductible=[10, 10, 150], threshold=100) == (2, 35)


def test_it_is_a_trended_ground_up_loss():
    # The losses are 2 × (20 + 25), 2 × (20 + 40) and 20 + 130.
    options = {"deductible": 20, "amounts": "payments", "trend": [2, 2, 1], "threshold": 100}
    assert theta([25, 40, 130], **options) == (2, 35)


def test_a_policy_that_cannot_reach_it_is_left_out():
    result = ics.severity([80, 130, 200], limit=[80, 500, 200], threshold=100, families=["exponential"])
    assert (result.n, result.best.params["theta"]) == (2, pytest.approx(130))
    assert "hides whether it passed" in " ".join(str(result).split())


def test_zeros_below_the_deductible_fall_under_it():
    assert theta([0, 60, 130, 190], deductible=50, zeros="below_deductible", threshold=100) == (2, 60)


def test_bands_are_kept_from_their_edge_and_never_cut():
    bands = {"low": [0, 100, 200], "high": [100, 200, np.inf], "count": [5, 3, 1]}
    options = {"upper": "high", "weights": "count"}
    assert theta("low", bands, threshold=100, **options) == (4, 100 / np.log(4))
    with pytest.raises(ics.InputError, match="inside the loss's band"):
        theta("low", bands, threshold=150, **options)


def test_one_above_every_loss_is_refused():
    with pytest.raises(ics.InputError, match=r"No rows are left.*at or below `threshold`"):
        theta([50, 60], threshold=100)
