"""What the plots draw, against numbers worked out by hand or by SciPy."""

import io
import math
import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import icselect as ics
from icselect.analyses.check.result import Check
from icselect.analyses.diagnostics.plot_residuals import envelope
from icselect.cli.plots import KINDS

FORMULA = "operations ~ lower + vendors + budget + population"
TABLE = {"claims": [0, 1, 2, 3], "policies": [60, 25, 10, 5]}


def santiago(**options):
    return ics.counts(FORMULA, ics.example("santiago"), families=["poisson", "negbin"], **options)


def curve(figure, label, axes=0):
    return next(line for line in figure.axes[axes].lines if line.get_label().strip() == label).get_data()


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def heights(axes):
    return np.array([bar.get_height() for bar in axes.patches])


def test_the_ranking_shows_both_differences_against_the_grades():
    figure = santiago().plot()
    assert isinstance(figure, Figure)
    assert curve(figure, "ΔAIC")[0] == pytest.approx([0, 226.7905 - 133.6848], abs=1e-3)
    assert curve(figure, "ΔBIC")[0] == pytest.approx([0, 234.4223 - 142.8430], abs=1e-3)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["negbin", "poisson"]
    assert {"weak", "positive", "strong", "very strong"} <= set(texts(figure))


def test_a_long_ranking_keeps_the_other_criterion_s_choice():
    large = [ics.Reported(f"large {i}", loglik=-50 - i / 100, k=10, n=1000) for i in range(30)]
    figure = ics.compare([*large, ics.Reported("small", loglik=-65, k=1, n=1000)]).plot()
    assert "small" in texts(figure)
    assert "11 of the 31" in figure.caption


def test_the_penalty_picture_holds_the_gain_fixed():
    result = ics.compare(
        [ics.Reported("a", loglik=-60, k=1, n=100), ics.Reported("b", loglik=-56, k=3, n=100)]
    )
    figure = result.plot("penalty")
    sizes, charge = curve(figure, "BIC charges")
    assert charge == pytest.approx(2 * np.log(sizes))
    assert set(curve(figure, "AIC charges")[1]) == {4}
    assert set(curve(figure, "Gain in fit: 8")[1]) == {8}
    assert curve(figure, "BIC breaks even: n = 55")[0] == pytest.approx([math.exp(4)])
    assert "no forecast" in figure.caption
    assert not result.findings


def test_histograms_share_their_axes_and_lose_no_observation():
    figure = ics.counts("claims", TABLE, weights="policies", families=["poisson", "geometric"]).plot(
        "histograms"
    )
    bars = [axes.patches[0].get_data().values for axes in figure.axes]
    assert len(bars) == 12
    assert bars[0][:4].tolist() == TABLE["policies"]
    assert [own.sum() for own in bars] == [100] * 12
    assert len({tuple(own) for own in bars[1:6]}) == 5
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in figure.axes}) == 1


def test_statistics_come_from_the_check_that_was_run():
    result = santiago()
    check = result.check(299, seed=4, statistics={"range": np.ptp})
    figure = result.plot("statistics", models="poisson")
    assert result.findings.latest(Check) is check
    observed = {axes.get_title("left").split("\n")[0]: axes.lines[0].get_xdata()[0] for axes in figure.axes}
    assert observed["standard deviation"] == pytest.approx(4.94, abs=0.005)
    assert observed["range"] == 16
    assert "poisson: fails" in texts(figure)


def test_the_rootogram_hangs_observed_from_expected():
    figure = ics.counts("claims", TABLE, weights="policies", families=["poisson"]).plot("rootogram")
    expected = 100 * np.append(stats.poisson.pmf([0, 1, 2], 0.6), stats.poisson.sf(2, 0.6))
    assert curve(figure, "Expected")[1] == pytest.approx(np.sqrt(expected))
    ends = [bar.get_y() for bar in figure.axes[0].patches]
    assert ends == pytest.approx(np.sqrt(expected) - np.sqrt(TABLE["policies"]))
    assert "3+" in texts(figure)


def test_density_and_distribution_function_are_the_fit_s():
    y = np.random.default_rng(1).normal(50, 4, 300)
    result, normal = ics.continuous(y, families=["normal"]), stats.norm(y.mean(), y.std())
    figure = result.plot("density")
    (x, density), bars = curve(figure, "normal"), figure.axes[0].patches
    assert density == pytest.approx(normal.pdf(x) * bars[0].get_width(), rel=1e-3)
    assert heights(figure.axes[0]) == pytest.approx(np.histogram(y, len(bars))[0] / 300)
    figure = result.plot("cdf")
    x, shares = curve(figure, "normal")
    assert shares == pytest.approx(normal.cdf(x))
    x, shares = curve(figure, "Observed")
    assert shares == pytest.approx((y <= x[:, None]).mean(axis=1))


def test_a_transformed_response_is_drawn_on_its_own_scale():
    y = np.random.default_rng(2).lognormal(1, 0.4, 100)
    figure = ics.continuous("log(weight)", {"weight": y}, families=["normal"]).plot("cdf")
    x, shares = curve(figure, "normal")
    assert shares == pytest.approx(stats.norm.cdf(np.log(x), np.log(y).mean(), np.log(y).std()))
    assert figure.axes[0].get_xlabel() == "weight"


def test_bands_are_bars_and_their_survival_is_points():
    low, high = [0, 100, 500, 2000], [100, 500, 2000, math.inf]
    result = ics.severity(low, upper=high, weights=[30, 40, 20, 10], families=["exponential"])
    figure, theta = result.plot("density"), result.best.params["theta"]
    assert heights(figure.axes[0]) == pytest.approx([0.3, 0.4, 0.2, 0.1])
    assert curve(figure, "exponential")[1] == pytest.approx(np.diff(stats.expon.cdf([0, *high], scale=theta)))
    assert np.ravel(curve(result.plot("survival"), "Turnbull")) == pytest.approx([*high[:3], 0.7, 0.3, 0.1])
    with pytest.raises(ics.InputError, match="in bands"):
        result.plot("mean_excess")


def test_survival_allows_for_deductibles_and_limits():
    losses, deductibles = [150, 300, 400, 600, 1000], [100, 100, 200, 350, 100]
    result = ics.severity(losses, deductible=deductibles, limit=1000, families=["exponential"])
    figure = result.plot("survival")
    # At risk: 3 at 150, 3 at 300, 3 at 400 and 2 at 600.
    assert curve(figure, "Kaplan-Meier")[1][:4] == pytest.approx(np.cumprod([2 / 3, 2 / 3, 2 / 3, 1 / 2]))
    x, sf = curve(figure, "exponential")
    assert sf == pytest.approx(np.exp(-(x - 100) / 400))
    assert (figure.axes[0].get_xscale(), figure.axes[0].get_yscale()) == ("log", "log")


def test_the_mean_excess_is_that_of_whole_losses_in_data_and_model():
    losses = np.random.default_rng(3).exponential(1000, 80)
    figure = ics.severity(losses, families=["exponential"]).plot("mean_excess")
    x, excess = curve(figure, "Observed")
    assert excess == pytest.approx([(losses[losses > at] - at).mean() for at in x])
    assert curve(figure, "exponential")[1] == pytest.approx(losses.mean(), rel=3e-3)


def test_the_qq_plot_shows_the_residuals():
    y = np.random.default_rng(4).gamma(3, size=50)
    figure = ics.continuous(y, families=["normal"]).plot("qq")
    assert figure.axes[0].lines[1].get_ydata() == pytest.approx(np.sort(stats.zscore(y)))


def test_the_envelope_holds_95_percent_of_each_order_statistic():
    ordered = np.sort(np.random.default_rng(5).normal(size=(20_000, 20)), axis=1)
    low, high = envelope(np.arange(1, 21), 20)
    assert ((low < ordered) & (ordered < high)).mean(axis=0) == pytest.approx(0.95, abs=0.006)


def test_residuals_against_a_column_show_what_the_model_left_out():
    rng = np.random.default_rng(6)
    data = {"region": ["east", "west"] * 500, "y": rng.normal([0, 2] * 500)}
    axes = ics.continuous("y", data, families=["normal"]).plot("residuals", "region").axes[0]
    medians = [line for line in axes.lines if line.get_marker() == "_"][1].get_ydata()
    assert medians == pytest.approx([-(0.5**0.5), 0.5**0.5], abs=0.1)
    assert [label.get_text() for label in axes.get_xticklabels()] == ["east", "west"]


def test_calibration_counts_trials():
    data = {"dose": [0, 1, 2], "dead": [2, 9, 45], "exposed": [20, 30, 50]}
    figure = ics.binary("dead ~ dose", data, trials="exposed", families=["logit"]).plot("calibration")
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([0.1, 0.3, 0.9])


def test_what_is_drawn_does_not_grow_with_the_rows():
    losses = np.random.default_rng(7).lognormal(7, 1, 100_000)
    result = ics.severity(losses, families=["lognormal"])
    for kind in ("cdf", "survival", "mean_excess", "qq", "residuals"):
        assert max(len(line.get_xdata()) for line in result.plot(kind).axes[0].lines) < 700
    assert result.plot("qq").axes[0].lines[1].get_ydata()[-1] == pytest.approx(
        stats.zscore(np.log(losses)).max()
    )


def test_analyses_are_drawn_from_their_tables_even_after_loading(tmp_path):
    result = santiago()
    shares, held_out = result.stability(20), result.cross_validate(3)
    prices, study = (
        result.quantities(var=[0.9], interval=0.9, nboot=0),
        ics.recovery(result, sizes=[30, 60], nsim=5),
    )
    result.save(tmp_path / "result.json")
    loaded = ics.load(tmp_path / "result.json")
    assert curve(loaded.plot("stability"), "BIC")[0] == pytest.approx(shares["bic"].to_numpy())
    assert loaded.plot("cross_validation").axes[0].lines[1].get_xdata() == pytest.approx(
        held_out["delta"].to_numpy()
    )
    assert curve(loaded.plot("quantities"), "In the average", axes=1)[0] == [prices.loc["negbin", "var_0.9"]]
    for figure in (study.plot(), loaded.plot("recovery")):
        assert curve(figure, "negbin (true)")[1] == pytest.approx(study.table["aic"][:, "negbin"].to_numpy())
    with pytest.raises(ics.InputError, match="rows are needed for the qq plot"):
        loaded.plot("qq")


def test_an_infinite_price_is_written_out():
    losses = [120, 340, 560, 910, 1500, 2800, 5200, 9800, 24000, 88000]
    figure = ics.severity(losses, families=["pareto", "lognormal"]).plot("quantities")
    assert texts(figure.axes[0]).count("infinite") == 3  # the Pareto's mean, the mixture's, the recommended


def test_a_search_has_its_importance_and_its_coefficients():
    result = santiago(search="all")
    assert curve(result.plot("importance"), "AIC")[0] == pytest.approx(result.importance["aic"].to_numpy())
    figure = result.plot("coefficient", "lower")
    drawn = np.concatenate([line.get_xdata() for line in figure.axes[0].lines[1:]])
    assert drawn == pytest.approx(result.across_models("lower")["estimate"].to_numpy())
    assert "the 16 models with lower" in figure.caption
    assert list(pickle.loads(pickle.dumps(result))) == list(result)


def test_segments_show_their_margins():
    data = {"claims": [0, 1, 0, 2, 1, 9, 4, 7, 12, 5], "city": ["lima"] * 5 + ["quito"] * 5}
    result = ics.counts("claims", data, families=["poisson", "geometric"], by="city")
    assert curve(result.plot(), "poisson")[0] == pytest.approx(result.table["margin"].to_numpy())


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (["survivl"], {}, "Did you mean 'survival'"),
        (["survival"], {}, "is for severity models"),
        (["qq", "negbin"], {}, "takes no name"),
        (["qq"], {"models": ["negbn"]}, "Did you mean 'negbin'"),
        (["qq"], {"models": []}, "from 1 to 40"),
        (["qq"], {"seed": -1}, "seed"),
        (["penalty"], {"models": "negbin"}, "two `models`"),
        (["stability"], {"models": "negbin"}, "takes no `models`"),
        (["recovery"], {}, "ics.recovery"),
        (["coefficient", "lowr"], {}, "Did you mean 'lower'"),
    ],
)
def test_bad_requests_name_their_cause(arguments, options, cause):
    with pytest.raises(ics.InputError, match=cause):
        santiago().plot(*arguments, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["$a_$ <b>", r"_\frac{x", "Убыток"])
def test_users_text_stays_text_whatever_their_settings(name):
    fits = ics.counts("`$y_$`", {"$y_$": [0, 1, 1, 3, 9]}, families=["poisson", "geometric"])
    result = ics.compare({name: fits["poisson"], "other": fits["geometric"]})
    with matplotlib.rc_context({"text.usetex": True, "xtick.labelsize": 40}):
        for kind in ("ranking", "density"):
            figure = result.plot(kind)
            figure.savefig(io.BytesIO(), format="png", dpi=30)
            assert name in texts(figure)
            assert {label.get_fontsize() for label in figure.axes[0].get_xticklabels()} == {8}
    assert figure.axes[0].get_xlabel() == "$y_$"


def test_no_global_state_changes_yet_a_notebook_can_show_it(tmp_path):
    script = """
import sys, matplotlib
matplotlib.rcParams["font.size"] = 21
before = dict(dict.items(matplotlib.rcParams))
import icselect as ics
result = ics.compare([ics.Reported("a", loglik=-60, k=1, n=100), ics.Reported("b", loglik=-58, k=2, n=100)])
content, _ = result.plot()._repr_png_()
result.save("report.html")
assert content.startswith(b"\\x89PNG")
assert dict(dict.items(matplotlib.rcParams)) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_kind_is_documented(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "plots.md").read_text(encoding="utf-8")
    assert [kind for kind in KINDS if f"| `{kind}` |" not in page] == []


@pytest.mark.parametrize("sigma", [0.25, 1.2])
def test_rounded_losses_make_no_comb(sigma):
    losses = 100 * np.ceil(stats.lognorm(sigma, scale=8).ppf((np.arange(3000) + 0.5) / 3000))
    bars = ics.severity(losses, families=["lognormal"]).plot("density").axes[0].patches
    edges = np.array([*(bar.get_x() for bar in bars), bars[-1].get_x() + bars[-1].get_width()])
    assert edges % 100 == pytest.approx(50)
    assert [bar.get_height() for bar in bars] == pytest.approx(np.histogram(losses, edges)[0] / 3000)


def test_one_extreme_row_among_many_shows_in_the_expected_tail():
    rng = np.random.default_rng(1)
    x = np.append(rng.random(20_000), 9)
    result = ics.counts("y ~ x", {"y": rng.poisson(np.exp(x / 2)), "x": x}, families=["poisson"])
    expected = curve(result.plot("density"), "poisson")[1]
    assert 20_001 * expected[-1] == pytest.approx(stats.poisson.sf(63, result.predict()).sum(), rel=0.35)
