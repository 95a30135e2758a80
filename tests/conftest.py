import hypothesis
import pytest
from helpers import Rig

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def rig():
    return Rig()
