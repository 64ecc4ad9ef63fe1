"""Analyses of a partitioned table work from sums or from a stated sample, or else refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import icselect as ics
from icselect.analyses.cross_validation.partitioned import TrainingSets
from icselect.analyses.stability.partitioned import BootstrapDraws

COUNTS = {"families": ["poisson", "negbin"], "exposure": "exposure"}


@pytest.fixture
def both(policies, cut):
    formula = "claims ~ age + region"
    return ics.counts(formula, cut(policies, 2500), **COUNTS), ics.counts(formula, policies, **COUNTS)


def test_tic_and_tests_are_of_all_the_rows(policies, cut):
    options = {"families": ["poisson", "negbin", "negbin1"], "weights": "w", "criterion": "tic"}
    ours, theirs = (ics.counts("claims ~ age", data, **options) for data in (cut(policies, 2500), policies))
    assert ours.table["tic"].to_dict() == pytest.approx(theirs.table["tic"].to_dict(), rel=1e-8)
    for pair, method in ((("negbin", "poisson"), "boundary"), (("negbin", "negbin1"), "vuong")):
        assert ours.versus(*pair).method == method
        assert ours.versus(*pair).p_value == pytest.approx(theirs.versus(*pair).p_value, rel=1e-3)


def test_checks_plots_and_the_report_state_their_sample(both, tmp_path):
    ours, _ = both
    sample = f"random sample of {ours.candidates.dataset.rows:,}"
    check = ours.check(nsim=199)
    assert check.adequate == {"negbin": True, "poisson": False}
    assert f"{sample} of the 6,000" in " ".join(str(check).split())
    assert sample in ours.plot("rootogram").caption
    assert "of a random sample" in " ".join(ours.quantities().attrs["notes"])
    ours.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert sample in page and "Recorded values" not in page


def test_quantities_start_at_the_smallest_deductible_of_all(losses, cut):
    frame = losses.copy()
    frame.loc[5000, "deductible"] = 20.0
    options = {"deductible": "deductible", "limit": "limit", "families": ["lognormal"]}
    ours, theirs = (ics.severity("loss", data, **options) for data in (cut(frame, 3000), frame))
    figures = ours.quantities(var=0.9, interval=True)
    assert ours.findings["quantities"].details.above == 20
    in_memory = theirs.quantities(var=0.9, interval=True, nboot=0)
    assert figures.to_numpy()[:2] == pytest.approx(in_memory.to_numpy()[:2])
    assert figures.loc["observed"].isna().all()  # a sample's figures are not the table's
    assert ours.best.distribution().median() == pytest.approx(theirs.best.distribution().median())
    assert "random sample" in str(ours.goodness_of_fit(nboot=19))
    with pytest.raises(ics.InputError, match="bootstrap interval is not available"):
        ours.quantities(interval=True, nboot=50)


@pytest.mark.parametrize(
    "use",
    [
        lambda result: result.best.predict(),
        lambda result: result.best.distribution(),
        lambda result: result.best.residuals(),
        lambda result: result.best.simulate(1),
        lambda result: result.best.pointwise(),
        lambda result: result.predict(se=True),
        lambda result: result.pointwise(),
        lambda result: result.cross_validate("loo"),
        lambda result: result.cross_validate(groups="region"),
    ],
)
def test_what_needs_every_row_is_refused_without_a_pass(both, use):
    passes = both[0].candidates.dataset.passes.count
    with pytest.raises(ics.InputError, match="not available on a partitioned table"):
        use(both[0])
    assert both[0].candidates.dataset.passes.count == passes


def test_comparable_with_a_fit_in_memory(both, policies):
    ours, theirs = both
    assert ics.compare({"a": ours["negbin"], "b": theirs["poisson"]}).verdict.model == "a"
    other = ics.counts("claims ~ age", policies.assign(age=policies.age[::-1].to_numpy()), **COUNTS)
    with pytest.raises(ics.NotComparable, match="age"):
        ics.compare([ours.best, other.best])


def _weights(weighing, result, count, sizes):
    """What the workers will use, for the tests to fit by hand."""
    dataset = result.candidates.dataset
    orders = dataset.passes.scan(dataset.view, lambda part: [part.fixed_order(dataset.request)])
    parts = [
        weighing.weights(number, dataset.observations.take(np.zeros(size, int)), np.arange(count))[
            :, np.argsort(orders[number])
        ]
        for number, size in sizes.items()
    ]
    return np.hstack(parts)


def test_cross_validation_scores_every_row_once(policies, cut):
    result = ics.counts(["claims ~ 1", "claims ~ region"], cut(policies, 2501), families=["poisson"])
    table, sizes = result.cross_validate(4, seed=5), {0: 2501, 1: 3499}
    training = _weights(TrainingSets.of(sizes, 5, 4), result, 4, sizes) > 0
    assert ((~training).sum(axis=0) == 1).all() and ((~training).sum(axis=1) == 1500).all()
    plain, regional = np.empty((2, len(policies)))
    for kept in training:
        train, test = policies[kept], policies[~kept]
        plain[~kept] = stats.poisson.logpmf(test.claims, train.claims.mean())
        regional[~kept] = stats.poisson.logpmf(
            test.claims, test.region.map(train.groupby("region").claims.mean())
        )
    assert table["log_score"].tolist() == pytest.approx([regional.sum(), plain.sum()], rel=1e-8)
    assert table["se"].iloc[1] == pytest.approx((regional - plain).std(ddof=1) * len(plain) ** 0.5, rel=1e-6)


def test_cross_validation_leaves_out_a_level_seen_once(policies, cut):
    frame = policies.copy()
    frame.loc[frame.claims.idxmax(), "region"] = "atoll"
    result = ics.counts("claims ~ region", cut(frame, 2500), families=["poisson"])
    assert np.isfinite(result.cross_validate(2)["log_score"]).all()
    assert result.findings["cross_validation"].details.unseen == 1


def test_stability_is_a_bootstrap_of_all_the_rows(policies, cut):
    frame = policies.assign(noise=np.random.default_rng(0).integers(2, size=len(policies)))
    result = ics.counts(["claims ~ 1", "claims ~ noise"], cut(frame, 2500), families=["poisson"])
    shares, sizes = result.stability(nboot=40, seed=2), {0: 2500, 1: 3500}
    weights = _weights(BootstrapDraws.of(sizes, 2, range(40)), result, 40, sizes)
    assert (weights.sum(axis=1) == 6000).all() and np.ptp(weights[:, :2500].sum(axis=1)) > 50

    def loglik(w, rows):
        y = frame.claims[rows]
        return w[rows] @ stats.poisson.logpmf(y, np.average(y, weights=w[rows]))

    gains = [
        loglik(w, frame.noise == 0) + loglik(w, frame.noise == 1) - loglik(w, frame.noise >= 0)
        for w in weights
    ]
    assert 0 < shares.loc["claims ~ noise", "aic"] == np.mean(np.array(gains) > 1) < 1


@pytest.mark.parametrize("search", ["all", "stepwise"])
def test_term_search(policies, cut, search):
    formula, options = "claims ~ age + region + center(power)", COUNTS | {"search": search}
    ours, theirs = (ics.counts(formula, data, **options) for data in (cut(policies, 2500), policies))
    shared = [name for name in theirs if name in ours]
    assert ours.best.name == theirs.best.name and shared == list(theirs)
    assert ours.table.loglik[shared].tolist() == pytest.approx(theirs.table.loglik[shared].tolist(), rel=1e-9)
    passes = ours.candidates.dataset.passes.count
    assert ours.best.coef == pytest.approx(theirs.best.coef, rel=1e-5)
    assert ours.across_models("age").estimate.iloc[0] == pytest.approx(theirs.best.coef["age"], rel=1e-5)
    assert ours.candidates.dataset.passes.count == passes
    assert search == "stepwise" or passes <= 12  # with those that settle whether to adjust the evidence


@pytest.mark.parametrize("by", ["region", ["region", "cover"]])
def test_segments(policies, cut, by):
    frame = policies.sort_values("region")
    frame.loc[frame.index[:3], ["region", "age"]] = "void", np.nan
    ours, theirs = (ics.counts("claims ~ age", data, by=by, **COUNTS) for data in (cut(frame, 2000), frame))
    assert list(ours) == list(theirs) and ours.skipped == theirs.skipped != {}
    assert ours.table.loglik.tolist() == pytest.approx(theirs.table.loglik.tolist(), rel=1e-9, nan_ok=True)
    assert ours.pooled.delta_aic.tolist() == pytest.approx(theirs.pooled.delta_aic.tolist(), abs=1e-5)
    assert by != "region" or ours["north"].candidates.dataset.passes.count < 20


def test_relativities_of_bands_sum_over_every_partition(policies, cut):
    def table(data):
        formula = "claims ~ cut(age, [0, 30, 79.7, inf]) + region + power"
        return ics.counts(formula, data, exposure="exposure", families="poisson").relativities()

    parted, whole = table(cut(policies, 1000, 4000)), table(policies)
    assert list(parted.index) == list(whole.index)
    assert parted.to_numpy() == pytest.approx(whole.to_numpy(), rel=1e-5, nan_ok=True)


def test_folds_and_resamples_do_not_depend_on_the_order_in_which_rows_arrive(policies, cut):
    """As after a merge, each pass gets each partition's rows in another order."""
    steady, rng = cut(policies, 2500), np.random.default_rng(3)
    shuffled = steady.map_partitions(lambda rows: rows.iloc[rng.permutation(len(rows))], meta=policies[:0])
    ours, theirs = (
        ics.counts(["claims ~ age", "claims ~ region"], own, **COUNTS) for own in (shuffled, steady)
    )
    scores = theirs.cross_validate(3)["log_score"].to_dict()
    assert ours.cross_validate(3)["log_score"].to_dict() == pytest.approx(scores, rel=1e-8)
    assert ours.stability(nboot=3).equals(theirs.stability(nboot=3))


def test_folds_are_refused_where_rows_move_between_partitions(policies, cut):
    rng = np.random.default_rng(3)
    shuffled = cut(policies).map_partitions(
        lambda rows: rows.sample(frac=1, random_state=rng), meta=policies[:0]
    )
    result = ics.counts("claims ~ age", shuffled.repartition(npartitions=2), **COUNTS)
    with pytest.raises(ics.InputError, match="each partition must give the same rows"):
        result.cross_validate(3)


@pytest.mark.parametrize("exposure", [None, "exposure"])
def test_a_premium_balances_to_all_the_rows(policies, cut, exposure):
    frame = policies.assign(cost=(policies.claims > 0) * policies.spend ** (1 + 3 * (policies.cover == 1)))
    options = {"families": ["hurdle_lognormal", "hurdle_inverse_gaussian"], "exposure": exposure}
    ours, theirs = (ics.semicontinuous("cost ~ region", own, **options) for own in (cut(frame, 2500), frame))
    balance = frame.assign(expected=ours.predict(frame)).groupby("region").sum(numeric_only=True)
    assert balance.expected.to_numpy() == pytest.approx(balance.cost)
    assert ours.effects("region").to_numpy() == pytest.approx(theirs.effects("region").to_numpy(), rel=1e-5)


def test_a_reference_category_need_not_be_in_every_partition(policies, cut):
    frame = policies.sort_values("region")
    fit = ics.categorical("relevel(region, 'west') ~ 1", cut(frame, 2500)).best
    counts = frame.region.value_counts()
    assert fit.coef["north:Intercept"] == pytest.approx(np.log(counts["north"] / counts["west"]))


def test_a_balanced_mean_sums_each_cluster_over_all_its_partitions(cut):
    rng, storm = np.random.default_rng(0), np.arange(3000) % 50
    losses = rng.gamma(20, 50, 3000) * np.where(rng.random(3000) < rng.uniform(0, 0.1, 50)[storm], 30, 1)
    rows = pd.DataFrame({"loss": losses, "storm": storm})
    result = ics.severity("loss", cut(rows, 500), cluster="storm", families=["lognormal", "gamma"])
    found = result.predict({"x": [0]}, se=True).iloc[0]
    means = rows.groupby("storm").loss.mean()
    assert [found["mean"], found["se"]] == pytest.approx([means.mean(), means.sem()])
