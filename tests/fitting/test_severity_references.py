"""Maxima found in R from many starts, and evaluated again with mpmath."""

import pytest

from tests.references import each_case

# The reference's words for a limit, where ours differ.
LIMITS = {
    "single_parameter_pareto": "single_pareto",
    "single_parameter_pareto with alpha = 1": "single_pareto",
}


@each_case("severity")
def test_reference_case(case):
    result = case.run(families=list(case["fits"]))
    for family, expected in case["fits"].items():
        fit = result[family]
        assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-4), family
        assert fit.k == expected["k"], family
        assert fit.status == {"interior": "ok", "boundary": "boundary"}[expected["status"]], family
        assert fit.limit == LIMITS.get(expected.get("limit"), expected.get("limit")), family
        if expected["status"] == "interior":
            for kind in ("params", "coef"):
                for name, value in expected.get(kind, {}).items():
                    assert getattr(fit, kind)[name] == pytest.approx(value, rel=2e-3), (family, name)
