"""The build backend of the package: maturin's, which is first given the C++ SDK to put in the wheel."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

ROOT = Path(__file__).parent.parent
SDK = ROOT / "python" / "ipupy" / "_sdk"

# maturin takes any other backend for a mistake.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _install_sdk() -> None:
    shutil.rmtree(SDK, ignore_errors=True)
    subprocess.run(["sh", ROOT / "crates" / "ipu-c" / "install.sh", SDK], check=True)


def build_wheel(*arguments: Any, **options: Any) -> str:
    _install_sdk()
    return maturin.build_wheel(*arguments, **options)


def build_editable(*arguments: Any, **options: Any) -> str:
    _install_sdk()
    return maturin.build_editable(*arguments, **options)
