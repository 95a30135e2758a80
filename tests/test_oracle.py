"""The fast machine, the literal one and NumPy agree on random programs. IPUPY_TEST_PROGRAMS asks for more."""

import os
import random

import pytest
from random_programs import RandomProgram

PROGRAMS = int(os.environ.get("IPUPY_TEST_PROGRAMS", 500))


# Random fields of narrow types share words. The warning is right for them, but would be a bug for a built-in.
@pytest.mark.filterwarnings('ignore:field "." of vertex "mix".* write parts of one 4-byte word')
@pytest.mark.parametrize("first", range(0, PROGRAMS, 50))
def test_every_machine_agrees(first):
    for seed in range(first, first + 50):
        program = RandomProgram(random.Random(seed))
        expected, profiles = program.expected(), []
        for options in {"threads": 1}, {"threads": 3}, {"checked": True}:
            engine, values, sent, charged = program.run(**options)
            assert (values, sent) == expected, (seed, options)
            profiles.append(engine.profile())
        assert profiles[0] == profiles[1] == profiles[2], seed
        assert all(sum(profiles[0].tile_cycles.values()) == profiles[0].total_cycles), seed
        if not (program.space.has_branches or program.space.has_while_loops):
            assert engine.estimate() == profiles[0], seed

        moved, held = engine._audit()
        reported = sum(
            engine.memory.by_category[name] for name in ("variables", "constants", "message_buffers")
        )
        assert moved == charged, seed
        # The report also covers the branches that were not taken.
        assert all(held <= reported if program.space.has_branches else held == reported), seed
