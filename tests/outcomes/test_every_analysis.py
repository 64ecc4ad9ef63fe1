"""Every analysis and every format, on every outcome: each gives figures that hold together, or refuses.

The refusals are listed with each example, so that no outcome can fall into another's defaults unseen.
"""

from dataclasses import dataclass, field
from functools import cached_property

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.special import expit

import icselect as ics
from icselect import analyses
from icselect.analyses.plotting import Plotter
from icselect.cli import app
from icselect.data.partitions import dataset
from icselect.options import OUTCOMES
from icselect.output.document import KINDS

ROWS = 240
GRADES = ["low", "mid", "high"]


def simulated():
    rng = np.random.default_rng(3)
    x, years = rng.normal(size=ROWS), rng.uniform(0.5, 2, ROWS)
    group, claims = rng.choice(["a", "b"], ROWS), rng.poisson(years * np.exp(0.4 * x))
    latent, life = x + rng.logistic(size=ROWS), rng.weibull(1.5, ROWS) * np.exp(0.3 * x)
    share, level = rng.beta(6 * expit(0.5 * x), 6 * expit(-0.5 * x)), x + rng.normal(size=ROWS)
    columns = {
        "claims": claims,
        "cost": rng.gamma(2 * claims, 50),
        "cured": rng.binomial(8, rng.beta(4 * expit(x), 4 * expit(-x))),
        "grade": np.array(GRADES)[np.digitize(latent, [-0.7, 0.9])],
        "share": share,
        "ends": np.where(latent < -2.5, 0, np.where(latent > 2, 1, share)),
        "life": np.minimum(life, 1.5),
        "died": life < 1.5,
        "peak": x + rng.gumbel(size=ROWS),
        "detected": np.where(level > -0.5, level, np.nan),
        "at_most": np.maximum(level, -0.5),
        "from": np.where(level < -1, np.nan, np.minimum(np.floor(level), 2)),
        "to": np.where(level > 2, np.inf, np.maximum(np.floor(level) + 1, -1)),
    }
    return pd.DataFrame({"x": x, "z": rng.normal(size=ROWS), "group": group, "years": years, **columns})


DATA = simulated()
NEW = DATA.iloc[:3]
NO_TAILS = {"survival", "mean_excess", "hill"}
NO_MEAN_PLOT = {"calibration"}


@dataclass
class Example:
    outcome: str
    response: str
    families: list  # the first is the one that made the data
    options: dict = field(default_factory=dict)
    refused: set = field(default_factory=set)  # analyses and plots

    def run(self, terms="x", data=DATA, **more):
        options = {"families": self.families, **self.options, **more}
        return getattr(ics, self.outcome)(f"`{self.response}` ~ {terms}", data, **options)

    @cached_property
    def result(self):
        return self.run()

    @property
    def fit(self):
        return self.result[self.families[0]]


NO_RATIOS = {"relativities", *NO_TAILS}
EXAMPLES = [
    Example("severity", "life", ["weibull", "gompertz"], {"event": "died"}, NO_MEAN_PLOT),
    Example("counts", "claims", ["poisson", "negbin"], {"exposure": "years"}, NO_TAILS | NO_MEAN_PLOT),
    Example("binary", "cured", ["beta_binomial", "probit"], {"trials": 8}, NO_RATIOS),
    Example("continuous", "peak", ["gumbel", "gev"], {}, NO_RATIOS | NO_MEAN_PLOT),
    Example("continuous", "detected", ["normal", "logistic"], {"upper": "at_most"}, NO_RATIOS | NO_MEAN_PLOT),
    Example("continuous", "from", ["normal", "logistic"], {"upper": "to"}, NO_RATIOS | NO_MEAN_PLOT),
    Example("semicontinuous", "cost", ["tweedie", "hurdle_lognormal"], {"exposure": "years"}, NO_TAILS),
    Example("proportions", "share", ["beta", "logit_normal"], {}, NO_RATIOS),
    Example("proportions", "ends", ["ordered_beta", "inflated_beta"], {}, NO_RATIOS),
    Example(
        "categorical",
        "grade",
        ["ordered_logit", "multinomial"],
        {"order": GRADES},
        NO_RATIOS | {"quantities", "median", "histograms", "rootogram", "density", "cdf"},
    ),
]
each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.response)


def test_every_outcome_has_an_example():
    assert {example.outcome for example in EXAMPLES} == set(OUTCOMES)


def check(example):
    assert example.result.check(models=example.families[:1], nsim=399).adequate[example.families[0]]


def goodness(example):
    table = example.result.goodness_of_fit(models=example.families[:1], nboot=39).table
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert table.filter(like="p_").max(axis=None) > 0.05


def versus(example):
    assert 0 < example.result.versus(*example.families).p_value <= 1


def stability(example):
    shares = example.result.stability(nboot=8)
    assert shares["aic"].sum() == pytest.approx(1)
    assert not shares["failed"].any()


def cross_validation(example):
    """Held-out rows score a little worse than the fitted ones."""
    score = example.result.cross_validate(folds=4).loc[example.families[0], "log_score"]
    assert -3 < example.fit.loglik - score < 15


def validate(example):
    """Rows that lack a category or an end score as they did among all the rows."""
    some = (DATA["grade"] != "low") & (DATA["ends"] > 0)
    scores = example.result.validate(DATA[some])["log_score"]
    assert scores.to_dict() == pytest.approx(example.result.pointwise()[some.to_numpy()].sum().to_dict())


def median(example):
    middle = example.fit.predict(NEW, median=True)
    assert np.all(example.fit.distribution(NEW).cdf(middle) >= 0.5 - 1e-9)
    assert np.all(example.fit.distribution(NEW).cdf(middle - 1e-3) < 0.5)


def recovery(example):
    found = ics.recovery(example.result, truth=example.families[0], sizes=[example.result.n], nsim=4)
    assert found.table["aic"].sum() == pytest.approx(1)
    assert not found.table["failed"].any()
    assert (found.loss["aic"].abs() < 0.1).all()


def pointwise(example):
    assert example.result.pointwise().sum()[example.families[0]] == pytest.approx(example.fit.loglik)


def residuals(example):
    assert stats.kstest(example.fit.residuals(), "norm").pvalue > 0.01


def simulate(example):
    drawn, real = example.fit.simulate(20, seed=1), DATA[example.response]
    assert drawn.shape == (ROWS, 20)
    if example.outcome == "categorical":
        assert set(drawn.ravel()) == set(GRADES)
    else:
        assert abs(drawn.mean() - real.fillna(real.min()).mean()) < 0.3 * real.std()


def predict(example):
    """The average lies among the models' own, and inside its interval."""
    each = np.array([np.asarray(example.result[name].predict(NEW)) for name in example.families])
    table, mean = example.result.predict(NEW, se=True), np.asarray(example.result.predict(NEW))
    assert np.all((each.min(axis=0) - 1e-9 <= mean) & (mean <= each.max(axis=0) + 1e-9))
    assert table["mean"].to_numpy() == pytest.approx(mean.ravel())
    assert ((table["low"] < table["mean"]) & (table["mean"] < table["high"])).all()


def effects(example):
    """At one value of the only covariate, an effect is the prediction."""
    found = example.fit.effects("x", at=[0.5])["estimate"].to_numpy()
    assert found == pytest.approx(np.ravel(example.fit.predict(DATA.assign(x=0.5)).mean(axis=0)))


def coefficients(example):
    assert example.fit.coefficients.loc["x", "low"] > 0
    assert np.isfinite(example.result.coefficients.loc["x", example.families[0]])
    assert "Coefficients" in example.fit.summary()


def quantities(example):
    """The mean is of one row with its exposure, or of one trial."""
    means = example.result.quantities()["mean"]
    for name in example.families:
        per_row = example.result[name].predict() / example.options.get("trials", 1)
        assert means[name] == pytest.approx(per_row.mean(), rel=1e-6)


def relativities(example):
    found = example.result.relativities(example.families[0])["relativity"].to_numpy()
    predicted = example.fit.predict({"x": [0.0, 1.0], "years": 1.0})
    assert np.cumprod(found) == pytest.approx(predicted)


def search(example):
    searched = example.run("x + z", search="all")
    assert len(searched) == 4 * len(example.families)
    for name in example.families:
        (row,) = (
            fit for fit in map(searched.__getitem__, searched) if (fit.family, fit.terms) == (name, ("x",))
        )
        assert searched.table.loc[row.name, "loglik"] == pytest.approx(example.result[name].loglik, abs=1e-5)
        assert searched.table.loc[row.name, "k"] == example.result[name].k


def best_subsets(example):
    every, best = (example.run("x + z", search=search).best for search in ("all", "best"))
    assert (best.family, best.terms, best.loglik) == (every.family, every.terms, pytest.approx(every.loglik))


def side_by_side(example):
    column = example.result.side_by_side(stars=False)[example.families[0]].tolist()
    assert any(cell.startswith(f"{example.fit.coef['x']:.5f}"[:3]) for cell in column)


def survey(example):
    """A sample that weights all its rows alike is a simple random one."""
    result = example.run(data=DATA.assign(w=37.5), sampling_weights="w", families=example.families[:1])
    assert result.best.coef["x"] == pytest.approx(example.fit.coef["x"], rel=1e-4)
    assert result.best.se["x"] == pytest.approx(example.fit.se["x"], rel=0.25)
    assert result.check(nsim=99).adequate[example.families[0]]


def segments(example):
    alone = example.run(data=DATA[DATA["group"] == "a"]).table
    assert example.run(by="group")["a"].table["loglik"].to_dict() == pytest.approx(alone["loglik"].to_dict())


def weights(example):
    twice = example.run(weights=2)
    assert twice.n == 2 * example.result.n
    assert twice[example.families[0]].loglik == pytest.approx(2 * example.fit.loglik)


def clusters(example):
    """Each row twice, as a cluster, says what the rows said once."""
    doubled = pd.concat([DATA, DATA]).reset_index(names="pair")
    fit = example.run(data=doubled, cluster="pair")[example.families[0]]
    assert fit.se["x"] == pytest.approx(example.fit.se["x"], rel=0.25)


def random_effects(example):
    """Groups that were dealt at random add little."""
    fit = example.run(
        "x + (1 | block)", DATA.assign(block=np.arange(ROWS) % 12), families=example.families[:1]
    ).best
    assert fit.k == example.fit.k + 1
    assert -1e-4 < fit.loglik - example.fit.loglik < 4


ANALYSES = [
    *(
        check,
        goodness,
        versus,
        stability,
        cross_validation,
        recovery,
        pointwise,
        residuals,
        simulate,
        predict,
    ),
    *(effects, coefficients, side_by_side, quantities, relativities, search, best_subsets, segments),
    *(weights, clusters, survey, random_effects, validate, median),
]


@each_example
@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.__name__)
def test_an_analysis_holds_together_or_refuses(example, analysis):
    if analysis.__name__ in example.refused:
        with pytest.raises(ics.InputError):
            analysis(example)
    else:
        analysis(example)


@each_example
def test_each_plot_of_the_rows_is_made_or_refused(example):
    plotter, refused = Plotter(example.result.candidates, example.result.findings), set()
    kinds = {name for name, kind in analyses.plot_kinds().items() if kind.shows_rows} - {"statistics"}
    for kind in kinds:
        try:
            assert plotter.plot(kind).panels
        except ics.InputError:
            refused.add(kind)
    assert refused == example.refused & kinds | ({"return_levels"} if example.response != "peak" else set())


@each_example
def test_every_format_is_written_and_json_reopens(example, tmp_path):
    result = example.run(families=example.families[:1])
    result.predict(NEW, se=True)
    for kind in KINDS:
        result.save(tmp_path / f"result.{kind}")
    assert example.families[0] in (tmp_path / "result.html").read_text(encoding="utf-8")
    reopened = ics.load(tmp_path / "result.json")
    assert (reopened.best.coef, reopened.best.params) == (result.best.coef, result.best.params)
    assert str(reopened.best.summary()).partition("Coefficients")[2] in str(result.best.summary())
    assert len(ics.compare([reopened, example.result])) == 1 + len(example.families)


@each_example
def test_the_command_gives_the_same_ranking(example, tmp_path):
    DATA.to_csv(tmp_path / "rows.csv", index=False)
    options = {**example.options, "families": example.families, "save": tmp_path / "result.json"}
    flags = [f"--{name}={','.join(own) if isinstance(own, list) else own}" for name, own in options.items()]
    done = CliRunner().invoke(
        app, [example.outcome, str(tmp_path / "rows.csv"), f"`{example.response}` ~ x", *flags]
    )
    assert done.exit_code == 0, done.output
    assert ics.load(tmp_path / "result.json").table["aic"].to_dict() == pytest.approx(
        example.result.table["aic"].to_dict()
    )


@each_example
def test_partitions_give_the_same_fits(example, monkeypatch):
    """Sorted by the response, so that some partitions lack a category or an end."""
    monkeypatch.setattr(dataset, "SAMPLE_ROWS", 100)
    table = dd.from_pandas(DATA.sort_values(example.response).reset_index(drop=True), npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        result = example.run(data=table)
    for name in example.families:
        assert (result[name].k, result[name].loglik) == (
            example.result[name].k,
            pytest.approx(example.result[name].loglik, abs=1e-5),
        )
    assert not result.best.fingerprint.differences(example.fit.fingerprint)
