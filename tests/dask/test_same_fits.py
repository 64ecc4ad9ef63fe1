"""A partitioned table gives the in-memory answer, however it is cut."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import icselect as ics

COUNTS = {"families": ["poisson", "negbin"], "exposure": "exposure"}
THRESHOLDS = {"deductible": "deductible", "limit": "limit"}


@pytest.mark.parametrize(
    ("order", "ends"), [("age", ()), ("region", (0, 1, 1, 2500, 6000)), ("claims", (3000,))]
)
def test_count_regression_on_sorted_rows_and_empty_partitions(policies, cut, agree, order, ends):
    frame, formula = policies.sort_values(order), "claims ~ age + region * C(cover)"
    agree(ics.counts(formula, cut(frame, *ends), **COUNTS), ics.counts(formula, policies, **COUNTS))


def test_poisson_mean_is_the_plain_average(policies, cut):
    fit = ics.counts(cut(policies, 3000).claims, families=["poisson"]).best
    assert np.exp(fit.coef["Intercept"]) == pytest.approx(policies.claims.mean(), rel=1e-9)


def test_severity_with_deductibles_and_limits(losses, cut, agree):
    table = cut(losses.sort_values("loss"), 10, 4000)
    agree(ics.severity("loss", table, **THRESHOLDS), ics.severity("loss", losses, **THRESHOLDS), False)


def test_payments_with_trend_weights_and_a_covariate(losses, cut, agree):
    frame = losses.assign(paid=0.8 * (losses.loss - losses.deductible), w=1 + losses.index % 3)
    frame["trend"] = np.where(frame.index < 4000, 1.0, 1.1)
    options = {"amounts": "payments", "deductible": "deductible", "coinsurance": 0.8, "trend": "trend"}
    options |= {"weights": "w", "families": ["gamma", "lognormal"], "dispersion": "x"}
    agree(ics.severity("paid ~ x", cut(frame, 4000), **options), ics.severity("paid ~ x", frame, **options))


def test_binary_labels_when_a_partition_has_one(policies, cut, agree):
    frame = policies.sort_values("lapsed")
    frame["coded"] = np.where(frame.lapsed == "yes", 2, 1)
    frame["flag"] = frame.lapsed == "yes"
    for formula, success in (("lapsed ~ age", None), ("coded ~ age", 2), ("flag ~ age", None)):
        agree(*(ics.binary(formula, data, success=success) for data in (cut(frame, 1000), frame)))


def test_transformed_responses(policies, cut, agree):
    formulas = [f"{y} ~ age" for y in ("spend", "log(spend)", "scale(log(spend))", "boxcox(spend)")]
    ours = ics.continuous(formulas, cut(policies.sort_values("spend"), 2000), families=["normal"])
    agree(ours, ics.continuous(formulas, policies, families=["normal"]))


@pytest.mark.parametrize("weights", [None, "w"])
def test_knots_and_centres_come_from_all_the_rows(policies, cut, agree, weights):
    terms = [
        "bs(age, df=6) + center(power)",
        "cr(age, df=4, constraints='center') + poly(log(power), 3)",
        "bs(scale(np.round(age)), df=5, degree=2) + standardize(power)",
        "bs(age, df=5, lower_bound=30, extrapolation='clip') + bs(power, knots=[50, 70])",
        "ns(age, 4) + ns(pmax(power, 55), df=3) + ns(log(power), knots=4, Boundary.knots=c(3.5, 5))",
    ]
    formulas = [f"claims ~ {own}" for own in terms]
    options = {"families": ["poisson"], "weights": weights}
    ours = ics.counts(formulas, cut(policies.sort_values("age"), 1, 2000), **options)
    theirs = ics.counts(formulas, policies, **options)
    agree(ours, theirs)
    assert ours.best.predict(policies[:5]) == pytest.approx(theirs.best.predict(policies[:5]))


def test_rare_levels_and_columns_that_a_sample_would_alias(policies, cut, agree):
    frame = policies.assign(twice=2 * policies.age, nearly=policies.age, flag=0.0, claims=policies.claims + 1)
    frame.loc[[17], "nearly"] += 9
    frame.loc[[5000], "flag"] = 1.0
    frame.loc[[4321], "region"] = "atoll"
    formula = "claims ~ age + twice + nearly + flag + region + C(np.floor(power / 60))"
    ours = ics.counts(formula, cut(frame, 100, 4000), **COUNTS)
    agree(ours, ics.counts(formula, frame, **COUNTS))
    assert {"nearly", "flag"} <= set(ours.best.coef) and "twice" not in ours.best.coef


def test_categories_declared_or_found_by_each_partition(policies, cut, agree):
    frame, formula = policies.sort_values("region", ascending=False), "claims ~ region"
    declared = frame.astype({"region": pd.CategoricalDtype(["west", "unused", "north", "south", "east"])})
    agree(ics.counts(formula, cut(declared, 900), **COUNTS), ics.counts(formula, declared, **COUNTS))
    found = cut(frame, 900).astype({"region": "category"})
    agree(ics.counts(formula, found, **COUNTS), ics.counts(formula, frame, **COUNTS))


def test_dropped_rows_spellings_and_where(policies, cut, agree):
    frame = policies.copy()
    frame.loc[:999, "age"] = np.nan
    frame.loc[5000:5020, "claims"] = np.nan
    frame.loc[3000:3010, "region"] = None
    frame.loc[1500:1510, "w"] = 0
    frame.loc[5900:, "region"] = " NORTH"
    options = COUNTS | {"weights": "w", "where": ["region!=west", "cover>=2"]}
    ours = ics.counts("claims ~ age + region", cut(frame, 1000, 5900), **options)
    agree(ours, ics.counts("claims ~ age + region", frame, **options))


def test_boundaries(policies, cut, agree):
    rng = np.random.default_rng(3)
    frame = policies.assign(even=rng.binomial(6, 0.3, len(policies)))
    frame.loc[frame.region == "west", "claims"] = 0
    for formula, families in (("even", ["negbin", "binomial"]), ("claims ~ region", ["poisson"])):
        ours = ics.counts(formula, cut(frame, 2000), families=families)
        agree(ours, ics.counts(formula, frame, families=families))
        assert ours[families[0]].status == "boundary"


@pytest.mark.parametrize(
    ("formula", "family", "draw"),
    [
        ("loss", "burr", lambda rng, n: 100 * (1 + rng.pareto(1.5, n))),
        ("loss ~ x", "generalized_gamma", lambda rng, n: 100 * (1 + rng.pareto(1.5, n))),
        (
            "loss",
            "transformed_beta",
            lambda rng, n: np.exp(0.3 * rng.standard_t(5, n) * rng.exponential(1, n)),
        ),
    ],
)
def test_kinked_limits(cut, agree, formula, family, draw):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"loss": draw(rng, 2500), "x": rng.standard_normal(2500)})
    ours = ics.severity(formula, cut(frame, 2000), families=[family])
    agree(ours, ics.severity(formula, frame, families=[family]))
    assert ours.best.status == "boundary"


def test_zero_inflation_with_the_same_terms(policies, cut, agree):
    options = {"families": ["zero_inflated_poisson", "hurdle_negbin"], "exposure": "exposure", "zero": "same"}
    agree(
        ics.counts("claims ~ age", cut(policies, 2000), **options),
        ics.counts("claims ~ age", policies, **options),
    )


def test_formulas_and_families_share_their_passes(policies, cut):
    formulas = ["claims ~ age", "claims ~ age + cover", "claims ~ power + cover"]
    result = ics.counts(formulas, cut(policies, 2000), **COUNTS)
    assert result.candidates.dataset.passes.count <= 6
    assert result.candidates.dataset.rows < 1600


def test_a_table_no_larger_than_the_sample_is_fitted_in_memory(policies):
    frame = policies[:900]
    ours = ics.counts("claims ~ age + region", dd.from_pandas(frame, npartitions=3), **COUNTS)
    assert ours.best.predict() == pytest.approx(
        ics.counts("claims ~ age + region", frame, **COUNTS).best.predict()
    )


def test_codes_stored_as_text_are_levels(policies, cut):
    frame = policies.astype({"cover": str}).sort_values("cover")
    result = ics.counts("claims ~ cover", cut(frame, 1000, 4500), families=["poisson"])
    means = frame.groupby("cover")["claims"].mean()
    assert result.best.k == 3
    assert result.best.coef["cover[T.3]"] == pytest.approx(np.log(means["3"] / means["1"]))
    assert "stored as text" in " ".join(str(result).split())


def test_a_factor_of_many_levels(policies, cut, agree):
    frame = policies.assign(area=[f"area {at % 140}" for at in range(len(policies))])
    formula, options = "claims ~ age + area", {"families": ["poisson", "negbin"], "exposure": "exposure"}
    agree(ics.counts(formula, cut(frame, 100, 3000), **options), ics.counts(formula, frame, **options))
