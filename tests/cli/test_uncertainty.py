import json
from pathlib import Path

import pytest

import icselect as ics

CALL = (
    "counts",
    "example:santiago",
    "operations ~ lower",
    "--families",
    "poisson,negbin,zero_inflated_negbin",
)


def test_each_analysis_gives_what_python_does(cli):
    options = "--versus zero_inflated_negbin poisson --versus-nsim 19 --nboot 20 --folds 4"
    options += " --sizes 40 --recovery-nsim 5"
    record = json.loads(cli(*CALL, *options.split(), "--seed", 3, "--json").stdout)
    result = ics.counts(CALL[2], ics.example("santiago"), families=CALL[4])
    assert result.versus("zero_inflated_negbin", "poisson", nsim=19, seed=3).p_value == 0.05
    result.stability(20, 3)
    result.cross_validate(4, 3)
    ics.recovery(result, sizes=[40], nsim=5, seed=3)
    assert list(record["sections"]) == [
        "versus",
        "stability",
        "cross_validation",
        "procedures",
        "recovery",
        "recovery_loss",
    ]
    assert record["sections"] == result.record()["sections"]


def test_the_analyses_are_printed_and_reported(cli):
    printed = cli(*CALL, "--nboot", 20, "--cross-validate", "--save", "report.html").stdout
    for text in (printed, Path("report.html").read_text(encoding="utf-8")):
        assert "Stability" in text
        assert "Cross-validation" in text


def test_a_stated_nesting_of_reported_numbers(cli):
    Path("models.csv").write_text("name,loglik,k,n\nsmall,-60,1,100\nlarge,-58,2,100\n")
    assert "p = 0.0455" in " ".join(
        cli("compare", "models.csv", "--versus", "large", "small", "--nested", "regular").stdout.split()
    )


@pytest.mark.parametrize(
    "options", ["--folds 1", "--nested regular", "--versus negbin gamma", "--groups nothing"]
)
def test_bad_options_exit_2(cli, options):
    assert "Traceback" not in cli(*CALL, *options.split(), status=2).output
