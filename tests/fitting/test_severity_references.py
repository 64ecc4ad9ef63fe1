"""Maxima found in R from many starts, and evaluated again with mpmath."""

import json

import pandas as pd
import pytest

import icselect as ics

# The reference's words for a limit, where ours differ.
LIMITS = {
    "single_parameter_pareto": "single_pareto",
    "single_parameter_pareto with alpha = 1": "single_pareto",
}


@pytest.fixture(scope="module")
def fits(reference):
    found = []
    for path in sorted((reference / "severity").glob("*.json")):
        case = json.loads(path.read_text())
        data = pd.read_csv(reference / case["data"])
        result = ics.severity(case["formula"], data, families=list(case["fits"]), **case["options"])
        found += [(f"{path.stem} {name}", result[name], expected) for name, expected in case["fits"].items()]
    assert len(found) >= 269
    return found


def test_every_supremum_is_reached_and_none_is_exceeded(fits):
    for label, fit, expected in fits:
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-4), label
        assert fit.k == expected["k"], label


def test_every_boundary_is_found_and_named(fits):
    for label, fit, expected in fits:
        assert fit.status == ("ok" if expected["status"] == "interior" else "boundary"), label
        assert fit.limit == LIMITS.get(expected.get("limit"), expected.get("limit")), label


def test_well_determined_parameters_agree(fits):
    for label, fit, expected in fits:
        for kind in ("params", "coef") if expected["status"] == "interior" else ():
            for name, value in expected.get(kind, {}).items():
                assert getattr(fit, kind)[name] == pytest.approx(value, rel=2e-3), f"{label} {name}"
