import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of reference fits, which lies beside the checkout and is no part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "reference"
    if not folder.is_dir():
        reason = "the reference fits (../shared/reference) are not here"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return folder
