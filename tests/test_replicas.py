import shutil
import subprocess
import sys
from pathlib import Path

import ipupy as ipu
import numpy as np
import pytest
from helpers import F32, Rig, increment, same
from ipupy import ops
from test_streams import DATA, echo


def replica_index(rig):
    rig.graph.set_tile_mapping(index := rig.graph.add_replication_index_constant(), 0)
    return index


def link_seconds(pairs, floats=1000, chip="ipu1", **attributes):
    """Each of 64 tiles sends from one IPU to another, for each pair at once."""
    rig = Rig(64, chip, num_ipus=8, **attributes)
    ends = (
        rig.variable((len(pairs), 64, floats), 64 * np.array(ipus)[:, None] + np.arange(64))
        for ipus in zip(*pairs, strict=True)
    )
    return rig.estimate(ipu.Copy(*ends)).seconds


def test_links_have_latency_by_hop_and_congest():
    near = link_seconds([(0, 2)])
    assert near == pytest.approx(524e-9 + 256_000 / 28e9, rel=0.03)
    assert link_seconds([(0, 6)]) - near == pytest.approx(2 * 160e-9, rel=0.01)
    assert link_seconds([(0, 2), (2, 0), (1, 3)]) == near
    assert link_seconds([(0, 2), (1, 4)]) == pytest.approx(2 * near, rel=0.03)
    assert link_seconds([(0, 2)], global_sync_cycles=2200) - near == pytest.approx(1e-6)


@pytest.mark.parametrize(("route", "least_bytes"), [((0, 2), 36), ((0, 1), 76)], ids=["rail", "rung"])
def test_a_link_takes_a_least_time_for_each_packet(route, least_bytes):
    def seconds(packet_bytes):
        return link_seconds([route], global_exchange_packet_bytes=packet_bytes)

    # The IPUs of a Mk1 card have two links between them.
    rate = ipu.IPUModel("ipu1").link_bytes_per_second * (2 if route == (0, 1) else 1)
    assert seconds(160) == seconds(256)
    assert seconds(8) - seconds(16) == pytest.approx(256_000 / 16 * least_bytes / rate, rel=0.001)
    assert seconds(16) > 2 * seconds(256)


def test_a_sender_spends_a_header_on_each_packet():
    def cycles(packet_bytes):
        rig = Rig(num_ipus=3, global_exchange_packet_bytes=packet_bytes)
        return rig.estimate(ipu.Copy(rig.variable(1024, 0), rig.variable(1024, 8))).total_cycles

    # Sending the 48 bytes of a header takes 12 cycles.
    assert cycles(64) - cycles(256) == (64 - 16) * 12


@pytest.mark.parametrize(
    ("pairs", "on_links", "on_chip"),
    [([(0, 0)], None, 6), ([(0, 1)], 6, None), ([(0, 0), (1, 2)], 6, 0)],
)
def test_the_bytes_of_a_copy_between_replicas_count_once(pairs, on_links, on_chip):
    rig = Rig(replicas=3)
    source, destination = (rig.variable(3, tile, type=ipu.HALF) for tile in (0, 1))
    profile = rig.estimate(ipu.CrossReplicaCopy(source, destination, dict(pairs)))
    moved = {step.kind: step.bytes for step in profile.steps}
    assert (moved.get("global_exchange"), moved.get("exchange")) == (on_links, on_chip)


def test_the_users_constraints_replace_the_ladders():
    slow = ipu.GlobalExchangeConstraint(8e9, [(0, 2), (1, 3)])
    assert link_seconds([(0, 2), (1, 3)], global_exchange_constraints=[slow]) == pytest.approx(
        512e-6, rel=0.01
    )
    assert link_seconds([(4, 6)], global_exchange_constraints=[slow]) < link_seconds([(4, 6)]) / 3


@pytest.mark.parametrize("checked", [False, True])
def test_replicas_swap_in_place_and_the_rest_keep_their_values(checked):
    rig = Rig(replicas=4, num_ipus=8)
    t = ops.add(rig.graph, rig.data(np.arange(0, 80, 10, dtype=np.uint32)), replica_index(rig), rig.program)
    result = rig.run(ipu.CrossReplicaCopy(t[::-1], t, {0: 1, 1: 0, 3: 2}), read=t, checked=checked)
    same(result[:, 0], [71, 70, 73, 3])
    assert (rig.graph.target.num_tiles, rig.engine.local_replicas) == (8, range(4))
    with pytest.raises(ipu.ProgramError, match="replica 4"):
        rig.compile(ipu.CrossReplicaCopy(t, t, {0: 4}))


def test_replicas_may_diverge_but_not_round_a_collective():
    rig = Rig(replicas=3)
    index, count = replica_index(rig), rig.data(np.int32(0), 0)
    tick = rig.step(increment, (0, {"x": count}), estimate=1000)
    same(rig.run(ipu.Switch(index, {1: ipu.Repeat(5, tick), 2: tick}), read=count), [0, 5, 1])
    assert rig.engine.profile().tile_cycles["compute"][0] == 30_000
    with pytest.raises(ipu.ProgramError, match="diverged.*replica 1.*without replica 0"):
        rig.run(ipu.If(index, ipu.CrossReplicaCopy(count, count, {1: 2})))


def test_streams_replicate_or_broadcast():
    engine, out = echo(2, replicas=2), np.zeros((2, 2, 4), F32)
    engine.connect_stream("out", out)
    engine.connect_stream("in", DATA[:4])
    engine.run()
    same(out.reshape(4, 4), DATA[:4])
    engine.connect_stream_to_callback("in", lambda: DATA[4], replica=1)
    engine.connect_stream_to_callback("in", lambda: DATA[0], replica=0)
    engine.run()
    same(out[1], DATA[[0, 4]])
    engine = echo(replicas=2, mode="broadcast")
    engine.feed("in", DATA[3:4])
    reader = engine.open_stream("out")
    engine.run()
    same(reader.get(), DATA[[3, 3]])


def test_each_replica_has_its_own_remote_rows():
    rig = Rig(replicas=2)
    t, buffer = rig.variable(4), rig.graph.add_remote_buffer("table", F32, 4)
    rig.graph.create_host_read("t", t)
    engine = rig.load(ipu.Copy(buffer, t))
    engine.copy_to_remote_buffer(buffer, DATA[2], replica=1)
    engine.run()
    same(engine.read_tensor("t"), [[0] * 4, DATA[2]])


JOB = """
from mpi4py import MPI
from helpers import *
from ipupy import gcl, ops
import pytest
comm = MPI.COMM_WORLD

def job(comm, size=50, divisor=lambda index: 1, **options):
    rig = Rig(replicas=4)
    rig.graph.set_tile_mapping(index := rig.graph.add_replication_index_constant(), 0)
    noise = ops.uniform(rig.graph, rig.variable(size, type=ipu.HALF), 0, 9, rig.program)
    ops.map(rig.graph, lambda index: index / divisor(index), [index], rig.program)
    rig.program.add(ipu.Switch(index, {3: rig.step(idle, (1, {}), estimate=10**5)}))
    total = gcl.all_reduce_cross_replica(rig.graph, noise, "add", rig.program)
    return rig.run(read=total, comm=comm, **options), rig.engine

(shared, engine), (alone, single) = job(comm), job(None)
assert engine.local_replicas == range(2 * comm.rank, 2 * comm.rank + 2)
same(shared, alone[engine.local_replicas])
same(job(comm, checked=True)[0], shared)
assert engine.profile() == single.profile()
with pytest.raises(ipu.ProgramError, match="different graph"):
    job(comm, size=50 + comm.rank)
with pytest.raises(ipu.IpuError, match="division by zero"):
    job(comm, divisor=lambda index: index)
comm.Barrier()
if comm.rank == 1:
    raise RuntimeError("all went well until now")
engine.run()
"""


def test_two_processes_share_the_replicas_and_fail_together():
    mpiexec = shutil.which("mpiexec", path=Path(sys.executable).parent)
    command = [mpiexec, "-n", "2", "-hosts", "127.0.0.1", sys.executable, "-c", JOB]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=120)
    assert result.returncode != 0
    assert "RuntimeError: all went well until now" in result.stderr
