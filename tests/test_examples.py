"""The examples and the code in the docs check their own results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()
]


def assert_runs(script, directory, checked=False, arguments=()):
    environment = os.environ | {"IPUPY_CHECK": str(int(checked))}
    result = subprocess.run(
        [sys.executable, "-W", "error", script, *arguments],
        cwd=directory,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/**/*.py")), ids=lambda path: path.stem)
@pytest.mark.parametrize("checked", [False, True], ids=["fast", "checked"])
def test_example(example, checked, tmp_path):
    # Every epoch is the same program, and checking one takes seconds.
    one_epoch = ["1"] if checked and example.stem.startswith("train_") else []
    assert_runs(example, tmp_path, checked, one_epoch)


def code_on(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_code_on_a_page(page, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(code_on(page, "python"))
    assert_runs(script, tmp_path)


def test_the_commands_for_profiles(tmp_path):
    page = ROOT / "docs" / "profiling.md"
    (tmp_path / "script.py").write_text(code_on(page, "python"))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", code_on(page, "sh")], cwd=tmp_path, env=environment, check=True, timeout=300)
    assert "norm" in (tmp_path / "report.html").read_text()
