"""JIT vertices are kept on disk, and never used once something that they were made from has changed."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import ipupy as ipu
import numba
import numpy as np
import pytest
from helpers import Rig, python
from ipupy import _jit

SCALE = 1.0
TABLE = np.zeros(2)
settings = ModuleType("settings")
settings.pair = (0, 0)


def run(function, x=1):
    rig = Rig()
    y = rig.data(np.array([x], np.float32))
    return float(rig.run(rig.step(ipu.vertex(jit=True)(function), (0, {"y": y})), read=y)[0])


def summed(offset=0):
    inner = numba.njit(lambda x: x * SCALE)
    outer = numba.njit(lambda x: inner(x))

    def add(y: ipu.InOut[np.float32]):
        y[0] = outer(y[0]) + offset + TABLE[1] + settings.pair[1]

    return add


def allocating(y: ipu.InOut[np.float32]):
    if y[0] < 0:
        raise ValueError("negative")
    y[0] = np.empty(int(y[0])).size + 1


def calling(helper):
    def apply(y: ipu.InOut[np.float32]):
        y[0] = helper(y[0])

    return apply


def constant(value):
    def fill(y: ipu.InOut[np.float32]):
        y[0] = value

    return fill


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """Starts with an empty cache, and lists what is compiled."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    calls, original = [], _jit.Compiler._compile
    monkeypatch.setattr(_jit.Compiler, "_compile", lambda *args: calls.append(args) or original(*args))
    return calls


def report():
    with numba.core.event.install_recorder("numba:compile") as recorder:
        values = [run(summed(2)), run(allocating, 3)]
    with pytest.raises(Exception, match="negative") as raised:
        run(allocating, -2)
    print(json.dumps([len(recorder.buffer), values, str(raised.value)]))


def test_a_second_start_compiles_nothing_and_still_reports_exceptions(tmp_path):
    command = [sys.executable, "-c", "import test_jit_cache; test_jit_cache.report()"]
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    first, second = (
        json.loads(subprocess.check_output(command, env=env, cwd=Path(__file__).parent)) for _ in range(2)
    )
    assert first[0] > 0
    assert second == [0, [3, 4], first[2]]


def test_whatever_changes_gives_the_new_value(compiled, monkeypatch):
    assert [run(summed()), run(summed()), len(compiled)] == [1, 1, 1]
    assert run(summed(offset=2)) == 3
    monkeypatch.setitem(globals(), "SCALE", 10.0)
    assert run(summed()) == 10
    monkeypatch.setitem(globals(), "TABLE", np.array([0, 100.0]))
    assert run(summed()) == 110
    monkeypatch.setattr(settings, "pair", (0, 1000))
    assert run(summed()) == 1110
    monkeypatch.setitem(globals(), "SCALE", 1.0)
    assert run(summed()) == 1101


def test_a_helper_that_froze_an_older_global_is_not_stored(compiled, monkeypatch):
    helper = numba.njit(lambda x: x * SCALE)
    helper(np.float32(0))
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert run(calling(helper)) == 1
    assert run(calling(numba.njit(helper.py_func))) == 5


@pytest.mark.parametrize("order", [1, -1])
def test_a_helper_does_not_keep_the_flags_of_another_vertex(compiled, order):
    def values():
        clean = numba.njit(lambda x: 0.0 if math.isnan(x) else 1 / x)
        hasty = numba.njit(fastmath=True)(lambda x: 2 * clean(x))
        results = [run(calling(helper), x) for helper, x in [(hasty, 4), (clean, np.nan)][::order]]
        # A vertex would divide as the chip does.
        with pytest.raises(ZeroDivisionError):
            clean(np.float32(0))
        return results[::order]

    assert values() == values() == [0.5, 0]
    assert len(compiled) == 2


def test_a_vertex_sees_the_same_globals_whether_or_not_it_was_loaded(compiled, monkeypatch):
    was_compiled, was_loaded = summed(), summed()
    assert [run(was_compiled), run(was_loaded), len(compiled)] == [1, 1, 1]
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert [run(was_compiled), run(was_loaded)] == [5, 5]


@pytest.mark.parametrize(
    "owner", ["dispatcher._DispatcherBase._reset_overloads", "codegen.CodeLibrary._get_compiled_object"]
)
def test_a_numba_without_a_private_name_only_loses_the_cache(compiled, monkeypatch, tmp_path, owner):
    monkeypatch.delattr(f"numba.core.{owner}")
    assert run(summed(2)) == 3
    assert not list(tmp_path.glob("ipupy/jit/*"))


def test_vertices_work_even_if_the_cache_cannot_be_imported():
    result = python("""
        sys.modules["ipupy._jit_cache"] = None
        import test_jit_cache
        print(test_jit_cache.run(test_jit_cache.constant(7)))
    """)
    assert result.stdout == "7.0\n", result.stderr


def test_what_cannot_be_described_or_moved_is_not_stored(compiled, tmp_path):
    strided = np.arange(8.0)[::2]

    def by_address(y: ipu.InOut[np.float32]):
        y[0] = strided[int(y[0])]

    def aliased(y: ipu.InOut[np.float32]):
        module = settings
        y[0] = module.pair[0]

    def quoting(y: ipu.InOut[np.float32]):
        raise ValueError(int(y[0]))

    assert [run(by_address), run(aliased)] == [2, 0]
    with pytest.raises(Exception, match="417"):
        run(quoting, 417)
    assert not list(tmp_path.glob("ipupy/jit/*"))


def test_a_damaged_entry_is_replaced(compiled, tmp_path):
    run(constant(7))
    [entry] = tmp_path.glob("ipupy/jit/*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert [run(constant(7)), run(constant(7)), len(compiled)] == [7, 7, 2]


def test_an_unusable_or_shared_folder_is_left_alone(compiled, tmp_path):
    root = tmp_path / "ipupy"
    root.touch()
    assert run(constant(7)) == 7
    root.unlink()
    root.mkdir()
    root.chmod(0o777)
    assert run(constant(7)) == 7
    assert not list(root.iterdir())
