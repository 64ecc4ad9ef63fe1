import pytest

from icselect.data.table import ReadOptions, open_table


@pytest.fixture
def opened(tmp_path):
    """Save text or bytes as a file, and open it."""

    def save_and_open(content, name="claims.csv", where=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / name, ReadOptions.of(**options), where=where)

    return save_and_open
