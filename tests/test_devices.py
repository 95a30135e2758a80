import copy
import os
import pickle
import subprocess
import sys
import uuid
from pathlib import Path

import ipupy as ipu
import numpy as np
import pytest

MODEL = ipu.IPUModel(num_ipus=4, tiles_per_ipu=8)


@pytest.fixture
def name():
    """Locks hold across the host, so each test has a machine of its own."""
    name = f"test{uuid.uuid4().hex}"
    yield name
    for path in Path(f"/tmp/ipupy-{os.geteuid()}").glob(f"*{name}.*.lock"):
        path.unlink()


@pytest.fixture
def manager(name):
    return ipu.DeviceManager(MODEL, name)


def empty_engine(device, replicas=None):
    return ipu.Engine(ipu.Graph(device, replicas), ipu.Sequence())


def test_a_manager_offers_chips_and_aligned_groups(manager):
    assert [manager.get_device(id).driver_ids for id in range(7)] == [
        [0],
        [1],
        [2],
        [3],
        [0, 1],
        [2, 3],
        [0, 1, 2, 3],
    ]
    assert [device.id for device in manager.get_devices("ipu", 2)] == [4, 5]
    assert manager.get_devices(num_ipus=3) == manager.get_devices(ipu.TargetType.CPU) == []
    assert (manager.get_child_device_ids(5), manager.get_child_device_ids(1)) == ([2, 3], [])
    with pytest.raises(ipu.DeviceError, match="0 to 6"):
        manager.get_device(7)


def test_overlapping_devices_exclude_each_other(manager, name):
    chip, pair, everything = map(manager.get_device, [3, 4, 6])
    with chip:
        assert not everything.attach()
        assert pair.attach()
        assert ipu.DeviceManager(MODEL, f"../another {name}").get_device(3).attach()
        with pytest.raises(ipu.DeviceError, match="busy"), manager.get_device(0):
            pass
    del pair
    assert everything.attach()


def test_only_the_outermost_with_block_detaches(manager):
    device, rival = manager.get_device(0), manager.get_device(0)
    engine = empty_engine(device)
    with device:
        engine.load(device)
        with pytest.raises(KeyError), device, device:
            raise KeyError
        engine.run()
        with pytest.raises(ipu.DeviceError, match="busy"), rival:
            pass
    with rival:
        assert not device.is_attached
    assert not rival.is_attached


def test_every_kind_of_target_pickles_and_copies():
    shared = ipu.GlobalExchangeConstraint(8e9, [(0, 3)])
    model = ipu.IPUModel("bow", num_ipus=4, tiles_per_ipu=8, global_exchange_constraints=[shared])
    device = model.create_device({"relative_sync_delay": "no_delay"}, accurate_half=True)
    targets = [
        device.target,
        ipu.Graph(device, 2).target,
        ipu.Graph(device).create_virtual_graph(1, 4).target,
        ipu.Graph(device).create_virtual_graph(8, 19).target,
        ipu.Device.create_cpu_device(2).target,
        ipu.DeviceManager(model).get_device(4).target,
    ]
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert pickle.loads(pickle.dumps(targets, protocol)) == targets
    assert copy.deepcopy(targets) == list(map(copy.copy, targets)) == targets
    assert [ipu.Graph(target).target.num_tiles for target in copy.deepcopy(targets)] == [32, 16, 3, 11, 2, 16]
    rebuild, (attributes, kind, num_tiles, accurate_half) = device.target.__reduce__()
    with pytest.raises(ValueError, match="num_tiles is 33"):
        rebuild(attributes, kind, num_tiles + 1, accurate_half)


def test_a_lock_holds_in_any_environment_until_its_holder_is_killed(manager, name, tmp_path):
    script = f"import ipupy as i; d = i.DeviceManager(i.IPUModel(), {name!r}).get_device(0)\n"
    script += "print(d.attach(), flush=True); input()"
    folders = ["TMPDIR", "TMP", "TEMP", "HOME", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME"]
    env = os.environ | dict.fromkeys(folders, str(tmp_path)) | {"USER": "another", "LOGNAME": "another"}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env
    ) as holder:
        assert holder.stdout.readline() == b"True\n"
        assert not manager.get_device(4).attach()
        holder.kill()
    assert manager.get_device(4).attach()


def test_a_managed_device_works_only_while_attached(manager):
    device = manager.get_device(0)
    engine = empty_engine(device)
    for call in lambda: engine.load(device), device.driver_version, device.has_gateway:
        with pytest.raises(ipu.DeviceError, match="attached"):
            call()
    with device:
        assert (".".join(map(str, device.driver_version())), device.has_gateway()) == (ipu.__version__, False)
        engine.load(device)
        engine.run()
    with pytest.raises(ipu.DeviceError, match="detached"):
        engine.run()
    with MODEL.create_device() as private, pytest.raises(ipu.DeviceError, match="DeviceManager"):
        private.driver_version()


def test_a_virtual_device_takes_over_the_original(manager):
    original = manager.get_device(4)
    original.attach()
    with pytest.raises(ValueError, match="1 to 8"):
        original.create_virtual_device(9)
    virtual = original.create_virtual_device(3)
    assert (virtual.target.num_tiles, virtual.is_attached, original.is_attached) == (6, True, False)
    assert not manager.get_device(0).attach()
    for call in original.attach, lambda: original.target, lambda: empty_engine(virtual).load(original):
        with pytest.raises(ipu.DeviceError, match="null"):
            call()
    with pytest.raises(TypeError):
        copy.copy(virtual)


def test_a_reset_or_another_load_displaces_an_engine():
    device = MODEL.create_device()
    first, second = empty_engine(device), empty_engine(device)
    first.load(device)
    second.load(device)
    with pytest.raises(ipu.DeviceError, match="displaced"):
        first.run()
    device.reset()
    with pytest.raises(ipu.DeviceError, match="reset"):
        second.run()
    first.load(device)
    first.run()


def test_a_reset_ends_a_run():
    device = MODEL.create_device()
    engine = ipu.Engine(ipu.Graph(device), ipu.Repeat(2**60, ipu.Sync()))
    engine.load(device)
    run = engine.run_async()
    device.reset()
    assert isinstance(run.exception(timeout=30), ipu.DeviceError)


def test_a_cpu_device_has_one_tile_an_ipu_and_no_memory_limit():
    device = ipu.Device.create_cpu_device(2)
    graph = ipu.Graph(device, 2)
    graph.create_host_read("big", graph.add_constant(ipu.LONG, np.arange(10**6), tiles=0))
    engine = ipu.Engine(graph, ipu.Sequence())
    engine.load(device)
    assert (graph.target.num_tiles, engine.read_tensor("big")[:, -1].tolist()) == (1, [999_999] * 2)
    with pytest.raises(ipu.DeviceError, match="one IPU for each replica"):
        empty_engine(device).load(device)


def test_attributes_and_numa_nodes(manager):
    device = manager.get_device(5)
    assert [device.get_attribute(name) for name in ipu.AttributeId] == ["5", "ipu2", "2", "8", "1330000000"]
    with pytest.deprecated_call():
        assert device.get_attributes()["NUM_IPUS"] == "2"
    nodes = {int(path.name[4:]) for path in Path("/sys/devices/system/node").glob("node[0-9]*")} or {-1}
    for node, used in zip(device.numa_topology(), device.numa_nodes_used_for_ipus(), strict=True):
        assert node in nodes
        assert used == node or (used == -1 and len(nodes) > 1)
    assert device.supports_remote_buffers()
