import pytest

from icselect.data.table import open_table


@pytest.fixture
def opened(tmp_path):
    """Save text or bytes as a file, and open it."""

    def save_and_open(content, name="claims.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / name, **options)

    return save_and_open
