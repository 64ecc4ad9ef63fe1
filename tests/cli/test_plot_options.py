from pathlib import Path

import pytest

CALL = ("counts", "example:santiago", "operations ~ lower", "--families", "poisson,negbin")


def test_plots_are_written_where_they_are_asked_for(cli):
    done = cli(
        *CALL, "--plot", "ranking", "--plot", "qq=a.svg", "--plot", "cdf.pdf", "--plot", "coefficient:lower"
    )
    starts = {path.name: path.read_bytes()[:4] for path in Path().iterdir()}
    png = b"\x89PNG"
    assert starts == {"ranking.png": png, "a.svg": b"<?xm", "cdf.pdf": b"%PDF", "coefficient-lower.png": png}
    assert "Saved a.svg" in done.stderr
    assert "Saved" not in done.stdout


def test_the_report_s_check_takes_the_seed(cli):
    printed = cli(*CALL, "--seed", 11, "--save", "report.html").stdout
    assert "simulations, seed 11" in Path("report.html").read_text(encoding="utf-8")
    assert "(seed 11)" in " ".join(printed.split())


def test_each_segment_gets_its_own_file_in_the_folder_asked_for(cli):
    rows = [f"{y},{group}" for group in ("../a", "a?") for y in (0, 1, 1, 2, 6)]
    Path("data.csv").write_text("\n".join(["y,g", *rows]))
    cli("counts", "data.csv", "y", "--by", "g", "--families", "poisson", "--plot", "qq,segments")
    assert {path.name for path in Path().glob("*.png")} == {"qq-1-a.png", "qq-2-a.png", "segments.png"}


def test_reported_numbers_have_the_plots_that_need_no_rows(cli):
    Path("models.csv").write_text("name,loglik,k,n\nsmall,-60,1,100\nlarge,-58,2,100\n")
    cli("compare", "models.csv", "--plot", "penalty")
    assert Path("penalty.png").exists()
    assert "rows are needed" in cli("compare", "models.csv", "--plot", "qq", status=2).stderr


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("rootgram", "Did you mean 'rootogram'"),
        ("qq=plot.txt", "must end in"),
        ("qq=nowhere/plot.png", "no folder"),
        ("qq,cdf=plot.png", "one file"),
        ("segments", "needs --by"),
        ("survival", "severity models"),
    ],
)
def test_bad_requests_exit_2_and_write_nothing(cli, value, cause):
    assert cause in cli(*CALL, "--plot", value, status=2).stderr
    assert not list(Path().iterdir())
