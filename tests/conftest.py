import os
import signal
from pathlib import Path

import hypothesis
import pytest
from helpers import COMPILERS, Rig

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# Out of the user's own cache, yet kept between runs, since C++ is slow to build.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).resolve().parents[1] / "target" / "test-cache")

# A job that a shell starts in the background ignores Ctrl-C. So would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_terminal_summary(terminalreporter):
    if "clang++" not in COMPILERS:
        terminalreporter.write_line("clang++ is not installed, so the tests of C++ were skipped for it.")


@pytest.fixture
def rig():
    return Rig()
