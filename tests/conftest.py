import os
from pathlib import Path

import hypothesis
import pytest
from helpers import Rig

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# Out of the user's own cache, yet kept between runs, since C++ is slow to build.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).resolve().parents[1] / "target" / "test-cache")


@pytest.fixture
def rig():
    return Rig()
