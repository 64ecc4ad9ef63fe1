"""Folders and patterns of Parquet and CSV files."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import icselect as ics
from icselect.cli import app
from icselect.data.partitions import sources

COUNTS = {"families": ["poisson", "negbin"], "exposure": "exposure"}


def test_parquet_in_stretches_with_columns_from_folder_names(policies, agree, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PARQUET_ROWS", 1500)
    policies.to_parquet(tmp_path, partition_cols=["region"])
    (tmp_path / "_SUCCESS").touch()
    formula = "claims ~ age + region"
    theirs = ics.counts(formula, policies, **COUNTS)
    agree(ics.counts(formula, tmp_path, **COUNTS), theirs)
    agree(ics.counts(formula, dd.read_parquet(tmp_path), **COUNTS), theirs)


def test_one_number_format_and_one_kind_of_column_for_all_files(agree, tmp_path):
    """Alone, the first file's 1.250 would be ambiguous and its bands would be numbers."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"loss": rng.integers(1000, 9000, 3000) + 0.5 * (np.arange(3000) >= 1000)})
    frame["band"] = [*rng.choice(["1", "2"], 1000), *rng.choice(["1", "2", "3+"], 2000)]
    written = frame.loss.map(lambda x: f"{x:,.1f}".translate(str.maketrans(",.", ".,")).removesuffix(",0"))
    for name, rows in (("a.csv", slice(1000)), ("b.csv", slice(1000, None))):
        frame.assign(loss=written)[rows].to_csv(tmp_path / name, sep=";", index=False)
    options = {"families": ["gamma"]}
    agree(
        ics.severity("loss ~ band", tmp_path / "*.csv", **options),
        ics.severity("loss ~ band", frame, **options),
    )


def test_large_and_small_csv_files_together(agree, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"loss": rng.lognormal(7, 1, 60_000), "year": rng.integers(2020, 2023, 60_000)})
    frame[:-50].to_csv(tmp_path / "a.csv", index=False)
    frame[-50:].to_csv(tmp_path / "b.csv", index=False)
    formula, options = "loss ~ C(year)", {"families": ["lognormal"]}
    agree(ics.severity(formula, tmp_path, **options), ics.severity(formula, frame, **options))


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("loss;x\n10,5;1\n20,25;1\n", "mixes decimal points and decimal commas"),
        ("loss;x\n10.5;1\n-3.5;1\n", r"is negative in row 'b.csv:3'"),
        ("amount;x\n10.5;1\n", "In 'b.csv': There is no column 'loss'"),
    ],
)
def test_faults_name_the_file(tmp_path, second, expected):
    (tmp_path / "a.csv").write_text("loss;x\n1.5;1\n2.25;1\n7.75;1\n")
    (tmp_path / "b.csv").write_text(second)
    with pytest.raises(ics.InputError, match=expected):
        ics.severity("loss", tmp_path)


def test_folders_that_cannot_be_used(policies, tmp_path):
    with pytest.raises(ics.InputError, match="no Parquet or CSV file"):
        ics.counts("claims", tmp_path)
    policies.to_parquet(tmp_path / "a.parquet")
    policies.to_csv(tmp_path / "b.csv")
    with pytest.raises(ics.InputError, match="both Parquet and text"):
        ics.counts("claims", tmp_path)


def test_command_line_takes_a_pattern_and_spares_its_files(policies, tmp_path):
    for name, rows in (("a.csv", slice(2000)), ("b.csv", slice(2000, None))):
        policies[rows].to_csv(tmp_path / name, index=False)
    arguments = ["counts", str(tmp_path / "*.csv"), "claims ~ region", "--families", "poisson"]
    record = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    expected = ics.counts("claims ~ region", policies, families=["poisson"]).best.loglik
    assert (record["n"], record["models"][0]["loglik"]) == (6000, pytest.approx(expected, rel=1e-9))
    before = (tmp_path / "a.csv").read_bytes()
    assert CliRunner().invoke(app, [*arguments, "--save", str(tmp_path / "a.csv")]).exit_code == 2
    assert (tmp_path / "a.csv").read_bytes() == before
