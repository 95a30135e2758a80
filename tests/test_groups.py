"""Adding steps up by name, source line, Block and node. A vertex with an estimate of n takes 6 n cycles."""

import ipupy as ipu
import pytest
from helpers import Rig, idle


def totals(profile, by):
    return [(group.name, group.count, group.cycles) for group in profile.grouped(by)]


@pytest.mark.parametrize("run", [False, True])
def test_a_shared_function_is_charged_to_the_blocks_that_call_it(run):
    rig = Rig()
    inner = rig.graph.add_function(ipu.Block(rig.step(idle, (0, {}), name="shared", estimate=100), "in"))
    outer = rig.graph.add_function(ipu.Repeat(2, ipu.Call(inner)))
    own = rig.step(idle, (0, {}), name="own", estimate=10)
    rig.load(
        ipu.Block(ipu.Sequence(ipu.Call(inner), ipu.Block(own, "x")), "/l0/Gemm"),
        ipu.Block(ipu.Repeat(3, ipu.Call(outer)), "/l1/Gemm"),
        rig.step(idle, (0, {}), name="loose", estimate=1),
    )
    if run:
        rig.engine.run()
    profile = rig.engine.profile() if run else rig.engine.estimate()
    assert totals(profile, "node") == [("/l1/Gemm", 6, 6 * 600), ("/l0/Gemm", 2, 660), ("(none)", 1, 6)]
    assert totals(profile, "block") == [
        ("/l1/Gemm/in", 6, 6 * 600),
        ("/l0/Gemm/in", 1, 600),
        ("/l0/Gemm/x", 1, 60),
        ("(none)", 1, 6),
    ]
    assert totals(profile, "name") == [("in/shared", 7, 7 * 600), ("/l0/Gemm/x/own", 1, 60), ("loose", 1, 6)]
    assert [step.blocks for step in profile.steps] == [["/l0/Gemm", "x"], [], []]
    [line] = profile.grouped("source_line")
    assert (line.name.startswith("helpers.py:"), line.steps) == (True, [(0, 1), (1, 1), (2, 7)])


def test_nested_calls_do_not_multiply_the_paths_without_limit():
    rig = Rig()
    program = rig.step(idle, (0, {}), estimate=1)
    for _ in range(40):
        call = ipu.Call(rig.graph.add_function(program))
        program = ipu.Sequence(ipu.Block(call, "a"), ipu.Block(call, "b"))
    assert totals(rig.estimate(program), "node") == [("a", 2**39, 6 * 2**39), ("b", 2**39, 6 * 2**39)]


def test_an_unknown_grouping_names_the_nearest():
    with pytest.raises(ValueError, match='did you mean "block"'):
        Rig().estimate().grouped("blocks")
