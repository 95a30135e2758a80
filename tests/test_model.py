import copy
import pickle

import ipupy as ipu
import pytest


@pytest.mark.parametrize(
    ("chip", "version", "tiles", "kib", "gigahertz", "elements"),
    [
        ("ipu1", "ipu1", 1216, 256, 1.6, 12),
        ("ipu2", "ipu2", 1472, 624, 1.33, 26),
        ("ipu21", "ipu21", 1472, 624, 1.5, 26),
        ("BOW", "ipu2", 1472, 624, 1.85, 26),
    ],
)
def test_presets_are_the_published_chips(chip, version, tiles, kib, gigahertz, elements):
    target = ipu.IPUModel(chip).create_device().target
    assert (target.ipu_version, target.num_tiles, target.bytes_per_tile) == (version, tiles, kib * 1024)
    assert target.tile_clock_frequency == pytest.approx(gigahertz * 1e9)
    assert len(target.memory_element_offsets) == elements
    assert (target.vector_width(ipu.FLOAT), target.vector_width(ipu.HALF)) == (2, 4)
    assert target.target_type is ipu.TargetType.IPU_MODEL


def test_attributes_can_be_changed_and_a_device_keeps_its_own():
    model = ipu.IPUModel(num_ipus=2, relative_sync_delay="no_delay")
    device = model.create_device({"tiles_per_ipu": 3}, device_manager_id=7)
    model.ipu_version = "ipu1"
    model.global_exchange_constraints = [ipu.GlobalExchangeConstraint(1e9, [(0, 1)])]
    assert (model.tiles_per_ipu, device.target.num_tiles, device.target.ipu_version, device.id) == (
        1472,
        6,
        "ipu2",
        7,
    )
    assert model.relative_sync_delay is ipu.RelativeSyncDelayType.NO_DELAY
    assert model.global_exchange_constraints == ((1e9, [(0, 1)]),)
    assert pickle.loads(pickle.dumps(model)) == copy.copy(model) == model
    assert repr(ipu.IPUModel(num_ipus=2)) == "IPUModel('ipu2', num_ipus=2)"
    with pytest.raises(AttributeError):
        device.target.num_ipus = 4


def test_a_misspelt_attribute_gets_the_nearest():
    with pytest.raises(TypeError, match='did you mean "tiles_per_ipu"'):
        ipu.IPUModel(tiles_per_ipus=4)
    with pytest.raises(AttributeError, match='did you mean "num_ipus"'):
        ipu.IPUModel().numIPUs = 4
    with pytest.raises(ValueError, match="ipu3"):
        ipu.IPUModel("ipu3")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("tiles_per_ipu", 0),
        ("num_ipus", -1),
        ("num_ipus", 257),
        ("num_worker_contexts", 10**40),
        ("memory_bytes_per_tile", float("nan")),
        ("tile_clock_frequency", float("nan")),
        ("tile_clock_frequency", 0),
        ("host_latency_seconds", -1),
        ("ipu_version", "bow"),
        ("global_exchange_constraints", [(0.0, [(0, 1)])]),
    ],
)
def test_a_wrong_value_is_refused_and_changes_nothing(name, value):
    model = ipu.IPUModel()
    with pytest.raises(ValueError, match=name):
        setattr(model, name, value)
    assert model == ipu.IPUModel()
