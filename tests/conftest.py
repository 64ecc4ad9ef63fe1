import os

import pytest
from hypothesis import settings

from tests.references import OUTSIDE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of the outside reference cases and their data, which is no part of the checkout."""
    if not OUTSIDE.is_dir():
        reason = "the outside reference cases (../shared/reference) are not here"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    return OUTSIDE
