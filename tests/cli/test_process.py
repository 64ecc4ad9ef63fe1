"""What only a real process shows: its imports, its signals and its pipes."""

import os
import pty
import resource
import signal
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "icselect"]


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [("-c", "import icselect"), ("-m", "icselect", "severity", "--help")])
def test_importing_and_help_load_nothing_heavy(arguments):
    modules = imported_by(*arguments)
    assert "icselect.errors" in modules
    assert not modules & {"numpy", "rich", "polars"}


def test_ranking_a_csv_column_loads_nothing_that_it_does_not_use():
    modules = imported_by("-m", "icselect", "severity", "example:claims", "loss", "--limit", "limit")
    assert "numpy" in modules
    assert not modules & {"pandas", "formulaic", "scipy.stats", "matplotlib", "jinja2", "dask"}


def test_a_closed_pipe_prints_no_traceback_and_loses_no_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    (tmp_path / "models.csv").write_text("name,aic,k,n\na,10,1,30\n")
    command = [*COMMAND, "compare", "models.csv", "--save", "a.md"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    os.close(writer)
    assert done.stderr == "Saved a.md\n"
    assert (tmp_path / "a.md").exists()


def test_ctrl_c_stops_cleanly():
    process = subprocess.Popen(
        [*COMMAND, "severity", "-", "loss"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )
    # More than a pipe holds, so the write returns only once the command is reading.
    process.stdin.write(b"loss\n" + b"1.5\n" * 100_000)
    process.stdin.flush()
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"Interrupted.\n", 130)


def test_a_name_that_the_console_cannot_show_does_not_end_the_run(tmp_path):
    (tmp_path / "models.csv").write_text("name,aic,k,n\nΓ,10,1,30\n", encoding="utf-8")
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [*COMMAND, "compare", "models.csv"], capture_output=True, cwd=tmp_path, env=environment
    )
    assert b"\n?  " in done.stdout


LONG_WORK = """
from icselect import progress
progress.PATIENCE = {patience}
with progress.track("Simulating", total=2) as advance, progress.track("Inner", total=1) as inner:
    advance(1), inner(1), advance(1)
"""


@pytest.mark.parametrize(
    ("terminal", "patience", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_a_progress_bar_needs_a_terminal_and_long_work(terminal, patience, shown):
    reader, writer = pty.openpty() if terminal else os.pipe()
    command = [sys.executable, "-c", LONG_WORK.format(patience=patience)]
    subprocess.run(command, stderr=writer, check=True, env={**os.environ, "TERM": "xterm"})
    os.write(writer, b"end")
    written = b""
    while not written.endswith(b"end"):
        written += os.read(reader, 4096)
    os.close(reader), os.close(writer)
    assert (b"Simulating" in written, b"Inner" in written) == (shown, False)


@pytest.mark.parametrize("arguments", [("example", "claims"), ("--help",)])
def test_output_that_has_no_room_ends_in_a_message(tmp_path, arguments):
    with (tmp_path / "out.txt").open("w") as full:
        done = subprocess.run(
            [*COMMAND, *arguments],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        )
    assert (done.returncode, done.stderr) == (2, "Error: Cannot write the output: File too large.\n")


def test_a_file_on_standard_input_is_not_overwritten(tmp_path):
    (path := tmp_path / "rows.csv").write_text("loss\n1\n2\n")
    with path.open() as rows:
        done = subprocess.run(
            [*COMMAND, "severity", "-", "loss", "--save", path], stdin=rows, capture_output=True
        )
    assert b"the input was read from that file" in done.stderr


def test_a_quoted_pattern_is_not_expanded_on_windows(tmp_path):
    (tmp_path / "claims").touch()
    script = "import os, click.core, types; from icselect.cli import main; "
    script += "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'}); main()"
    done = subprocess.run([sys.executable, "-c", script, "example", "cl*"], capture_output=True, cwd=tmp_path)
    assert b"'cl*' is not one of" in done.stderr
