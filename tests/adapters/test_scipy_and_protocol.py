import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats

import icselect as ics

SEEDED = partial(optimize.differential_evolution, seed=1)


@pytest.mark.parametrize(
    ("family", "name"),
    [
        (stats.gamma, "gamma"),
        (stats.lognorm, "lognormal"),
        (stats.fisk, "loglogistic"),
        (stats.burr12, "burr"),
    ],
)
def test_a_frozen_distribution(data, beside, family, name):
    params = family.fit(data.y, floc=0)
    fit = beside((family(*params), data.y, len(params) - 1), ics.severity("y", data, families=name))
    assert fit.loglik == pytest.approx(family.logpdf(data.y, *params).sum(), abs=1e-4)


@pytest.mark.parametrize(
    ("family", "fixed", "status"),
    [
        (stats.t, {}, "ok"),
        (stats.laplace, {}, "ok"),
        (stats.gamma, {"floc": 0, "fa": 2}, "ok"),
        (stats.lognorm, {"floc": -0.1234}, "ok"),
        (stats.uniform, {}, "boundary"),
        (stats.expon, {}, "boundary"),
    ],
)
def test_families_and_restrictions_that_are_not_ours(data, adapted, family, fixed, status):
    params = family.fit(data.y, **fixed)
    fit = adapted((family(*params), data.y, len(params) - len(fixed)))
    assert (fit.status, fit.cautions) == (status, ())
    assert fit.loglik == pytest.approx(family.logpdf(data.y, *params).sum(), abs=1e-4)


def test_a_fit_result_counts_what_it_estimated(data, beside):
    theirs = stats.fit(stats.gamma, data.y, {"a": (0.1, 20), "scale": (0.1, 20)}, optimizer=SEEDED)
    assert beside(theirs, ics.severity("y", data, families="gamma")).notes == (
        "k counts a, scale as estimated",
    )
    theirs = stats.fit(stats.poisson, data.claims, {"mu": (0, 20)}, optimizer=SEEDED)
    beside(theirs, ics.counts("claims", data, families="poisson"))


def test_a_fit_result_with_a_fixed_parameter_needs_k(data, beside):
    theirs = stats.fit(stats.gamma, data.y, {"a": (1, 1), "scale": (0.1, 20)}, optimizer=SEEDED)
    with pytest.raises(ics.InputError, match=r"a is exactly 1.*\(result, k\)"):
        ics.compare([theirs])
    beside((theirs, 1), ics.severity("y", data, families="exponential"))


def test_censored_data(data, beside):
    y = data.y.to_numpy()
    censored = stats.CensoredData(y[(y > 1) & (y < 5)], left=[1] * (y <= 1).sum(), right=[5] * (y >= 5).sum())
    params = stats.weibull_min.fit(censored, floc=0)
    ours = ics.severity(y * (y > 1), upper=np.maximum(y, 1), limit=5, families="weibull")
    beside((stats.weibull_min(*params), censored, 2), ours)


def test_an_estimate_near_the_maximum_is_raised_to_it_and_one_far_off_is_refused(data, adapted):
    y = data.y[:30]
    fit = adapted((stats.norm(y.mean(), y.std(ddof=1)), y, 2))
    assert fit.loglik == pytest.approx(stats.norm.logpdf(y, y.mean(), y.std(ddof=0)).sum(), abs=1e-8)
    assert "set to the maximum" in fit.notes[0]
    for family in (stats.gamma, stats.gumbel_r):
        with pytest.raises(ics.NotComparable, match="same model reaches"):
            ics.compare([(family(*family.fit(data.y, floc=0, method="MM")), data.y, family.numargs + 1)])


def test_a_distribution_with_nothing_estimated(data, adapted):
    fit = adapted((stats.expon(scale=2.345), data.y, 0))
    assert (fit.k, fit.loglik) == (0, pytest.approx(-(np.log(2.345) + data.y / 2.345).sum()))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (stats.norm(0, 1), "its data, k"),
        ((stats.norm(0, 1), [1, 2]), "its data, k"),
        ((stats.norm, [1, 2], 2), "frozen"),
        ((stats.norm(0, 1), [1, np.nan], 2), "finite numbers"),
        ((stats.norm(0, 1), [1, 2], 1.5), "whole number"),
        ((stats.norm([0, 1], 1), [1, 2], 2), "each row"),
        (object(), "icselect.Fitted"),
        ((), "icselect.Fitted"),
    ],
)
def test_bad_input_names_its_cause(entry, cause):
    with pytest.raises(ics.InputError, match=cause):
        ics.compare([entry])


def test_fitted_adds_the_jacobian_and_is_fingerprinted(data, beside):
    logs = np.repeat(np.log(data.y), data.w)
    loglik = stats.norm.logpdf(logs, logs.mean(), logs.std(ddof=0)).sum()

    class Theirs:
        def __icselect__(self):
            return ics.Fitted(
                "own", "log(y) ~ 1", data, outcome="continuous", weights="w", loglik=loglik, k=2
            )

    beside(Theirs(), ics.severity("y", data, weights="w", families="lognormal"))
    with pytest.raises(ics.NotComparable, match="numbers of observations differ"):
        ics.compare([Theirs(), ics.severity("y", data, families="lognormal")])


@pytest.mark.parametrize(
    ("first", "options", "cause"),
    [
        ("y", {"outcome": "count"}, "Did you mean 'counts'"),
        ("y", {"outcome": "counts"}, "whole"),
        ("boxcox(y) ~ x", {"outcome": "continuous"}, "needs the power"),
        (["y ~ x", "y ~ z"], {"outcome": "continuous"}, "one formula"),
    ],
)
def test_a_faulty_description_is_refused(data, first, options, cause):
    with pytest.raises(ics.InputError, match=cause):
        ics.Fitted("own", first, data, loglik=-1, k=1, **options)


def test_no_library_is_imported_for_another_librarys_fit():
    script = (
        "import sys, icselect as ics; from scipy import stats;"
        "ics.compare([(stats.norm(0, 1), [0.5, 1], 0)]);"
        "assert not {'statsmodels', 'lifelines'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_density_on_the_circle_is_refused(adapted):
    angles = stats.vonmises.rvs(2, size=60, random_state=1)
    with pytest.raises(ics.NotComparable, match="vonmises_line"):
        ics.compare([(stats.vonmises(*stats.vonmises.fit(angles, fscale=1)), angles, 2)])
    with pytest.raises(ics.InputError, match="vonmises_line"):
        ics.Family.from_scipy(stats.vonmises)
    line = stats.vonmises_line(stats.vonmises.fit(angles, floc=0, fscale=1)[0])
    assert adapted((line, angles, 1)).loglik == pytest.approx(line.logpdf(angles).sum())
