"""Runs examples/tutorial.py, and writes it with its output as a page of the manual and as a notebook.

The script is in the "percent" format that editors know: `# %%` begins a cell of code, and `# %% [markdown]`
begins one of text. `make pages` runs this file, and tests/test_tutorial.py fails while its output is stale.
"""

import contextlib
import io
import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "examples/tutorial.py"
PAGE_HEAD = "<!-- `make pages` generates this page from examples/tutorial.py. Do not edit it. -->\n"
PAGE_FOOT = (
    "This tutorial is also a [notebook](../examples/tutorial.ipynb) and a [script](../examples/tutorial.py)."
)


@dataclass
class Cell:
    is_code: bool
    text: str
    first_line: int
    output: str = ""


def read_cells(source: str) -> list[Cell]:
    cells = []
    for match in re.finditer(r"^# %%( \[markdown\])?\n(.*?)(?=^# %%|\Z)", source, re.MULTILINE | re.DOTALL):
        is_code, text = match[1] is None, match[2].rstrip()
        if not is_code:
            text = re.sub(r"^# ?", "", text, flags=re.MULTILINE)
        cells.append(Cell(is_code, text, first_line=source.count("\n", 0, match.start(2)) + 1))
    return cells


def run(cells: list[Cell]) -> None:
    """Runs the code in a temporary folder, and records what each cell prints."""
    namespace = {"__name__": "tutorial"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for cell in cells:
            if cell.is_code:
                # The blank lines make tracebacks and profiles give the script's own line numbers.
                code = compile("\n" * (cell.first_line - 1) + cell.text, SOURCE, "exec")
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(code, namespace)
                cell.output = printed.getvalue()


def page(cells: list[Cell]) -> str:
    parts = []
    for cell in cells:
        parts.append(
            f"```python\n{cell.text}\n```" if cell.is_code else cell.text.replace("](../docs/", "](")
        )
        if cell.output:
            parts.append(f'```text title="Output"\n{cell.output}```')
    return PAGE_HEAD + "\n" + "\n\n".join([*parts, PAGE_FOOT]) + "\n"


def notebook(cells: list[Cell]) -> str:
    entries = []
    executions = 0
    for index, cell in enumerate(cells):
        entry: dict[str, object] = {
            "cell_type": "code" if cell.is_code else "markdown",
            "id": f"cell-{index}",
            "metadata": {},
            "source": cell.text.splitlines(keepends=True),
        }
        if cell.is_code:
            executions += 1
            printed = {
                "output_type": "stream",
                "name": "stdout",
                "text": cell.output.splitlines(keepends=True),
            }
            entry |= {"execution_count": executions, "outputs": [printed] if cell.output else []}
        entries.append(entry)
    metadata = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}
    return (
        json.dumps({"cells": entries, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1)
        + "\n"
    )


def generated_files(source: str) -> dict[Path, str]:
    """The text that the page and the notebook should have, by their paths."""
    cells = read_cells(source)
    run(cells)
    return {ROOT / "docs/tutorial.md": page(cells), SOURCE.with_suffix(".ipynb"): notebook(cells)}


if __name__ == "__main__":
    for path, text in generated_files(SOURCE.read_text(encoding="utf-8")).items():
        path.write_text(text, encoding="utf-8")
