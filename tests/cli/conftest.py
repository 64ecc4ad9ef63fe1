import pytest
from click.testing import CliRunner

from icselect.cli import app


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder, on a terminal of 80 columns."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*arguments, status=0, input=None):
        done = CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return run
