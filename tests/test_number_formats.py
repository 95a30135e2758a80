"""Quarters against ml_dtypes, stochastic rounding, and traps."""

import ipupy as ipu
import ml_dtypes
import numpy as np
import pytest
import windows
from helpers import F32, Rig, same
from ipupy import ops

FORMATS = {"F143": ml_dtypes.float8_e4m3fnuz, "F152": ml_dtypes.float8_e5m2fnuz}
BITS = np.arange(256, dtype=np.uint8)


def quarters(rig, bits, metadata):
    return rig.data(bits).reinterpret(ipu.QUARTER).with_metadata(metadata)


@pytest.mark.parametrize("scale", [0, -32, 5, 31])
@pytest.mark.parametrize("format", FORMATS)
def test_every_quarter_and_every_boundary_between_two(format, scale):
    rig, metadata = Rig(), ipu.QuarterMetadata(format, scale)
    values = BITS.view(FORMATS[format]).astype(F32)
    ordered = np.sort(values[~np.isnan(values)])
    middles = (ordered[1:] + ordered[:-1]) / 2
    probes = np.concatenate(
        [
            ordered,
            middles,
            np.nextafter(middles, np.inf),
            np.nextafter(middles, -np.inf),
            F32([1e6, -np.inf, np.nan, -1e-9]),
        ]
    )
    at_run_time = rig.data(np.uint8([metadata.byte]))
    factor = F32(2.0**scale)
    decoded = ops.cast(rig.graph, quarters(rig, BITS, at_run_time), ipu.FLOAT, rig.program)
    encoded = ops.cast(rig.graph, rig.data(probes * factor), ipu.QUARTER, rig.program, metadata=metadata)
    assert encoded[1:].metadata == metadata
    decoded, encoded = rig.run(read=[decoded, encoded], checked=True)
    same(decoded, values * factor)
    same(encoded, probes.astype(FORMATS[format]).view(np.uint8))
    same(metadata.encode(probes * factor), encoded)


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("chip", ["ipu2", "ipu21"])
def test_products_of_quarters_add_their_scales(chip, checked):
    rig, random = Rig(8, chip), np.random.default_rng(0)
    first, second = ipu.QuarterMetadata("F143", -2), ipu.QuarterMetadata("F152", 1)
    x, w = first.encode(random.normal(size=(2, 40, 6, 6))), second.encode(random.normal(size=(9, 40, 3, 3)))
    tx, tw = quarters(rig, x, first), quarters(rig, w, rig.data(np.uint8([second.byte])))
    y = ops.conv(rig.graph, tx, tw, rig.program)
    product = ops.matmul(rig.graph, tx.reshape(8, 360), tw.reshape(9, 360).T, rig.program)
    y, product = rig.run(read=[y, product], checked=checked)
    x, w = first.decode(x), second.decode(w)
    assert y.dtype == product.dtype == np.float16
    np.testing.assert_allclose(
        y, windows.conv(x, w, 1, stride=[1, 1], padding=[(0, 0)] * 2, dilation=[1, 1]), atol=0.15
    )
    np.testing.assert_allclose(product, x.reshape(8, 360) @ w.reshape(9, 360).T, atol=0.15)


def test_units_for_quarters_double_the_rate():
    def cycles(type, chip):
        rig = Rig(1, chip)
        ops.matmul(
            rig.graph,
            *ops.create_matmul_inputs(rig.graph, type, (64, 64), (64, 1500)),
            rig.program,
            partials_type=ipu.HALF,
        )
        return rig.estimate().total_cycles

    assert cycles(ipu.QUARTER, "ipu21") == pytest.approx(cycles(ipu.HALF, "ipu21") / 2, rel=0.1)
    assert cycles(ipu.QUARTER, "ipu2") > cycles(ipu.HALF, "ipu2")


def test_quarters_are_refused_where_they_would_be_taken_for_numbers():
    rig = Rig()
    q = quarters(rig, BITS, ipu.QuarterMetadata(scale=1))
    with pytest.raises(TypeError, match="quarter"):
        ops.add(rig.graph, q, q, rig.program)
    with pytest.raises(TypeError, match="metadata differ"):
        ipu.Copy(q, rig.variable(256, type=ipu.QUARTER))
    with pytest.raises(ValueError, match="-32 to 31, not 40"):
        ipu.QuarterMetadata(scale=40)


def test_quarters_pass_through_streams_and_vertices(tmp_path):
    (tmp_path / "last.cpp").write_text(
        "#include <poplar/Vertex.hpp>\n"
        "struct Last : poplar::Vertex { poplar::Input<poplar::Vector<quarter>> in;"
        "poplar::Output<quarter> out; void compute() { *out = in[in.size() - 1]; } };"
    )
    rig = Rig()
    rig.graph.add_codelets(tmp_path / "last.cpp")
    q, out = rig.variable(3, type=ipu.QUARTER), rig.variable((), type=ipu.QUARTER)
    rig.graph.create_host_read("out", out)
    stream = rig.graph.add_host_to_device_fifo("in", ipu.QUARTER, 3)
    engine = rig.load(ipu.Copy(stream, q), rig.step("Last", (0, {"in": q, "out": out})))
    engine.connect_stream("in", np.array([1, 2, 3.5], FORMATS["F143"]))
    engine.run()
    assert engine.read_tensor("out").view(FORMATS["F143"]) == 3.5


@pytest.mark.parametrize("stochastic", [False, True])
def test_a_sum_that_stalls_is_unbiased_with_stochastic_rounding(stochastic):
    def totals(**options):
        rig, body = Rig(), ipu.Sequence()
        ipu.set_stochastic_rounding(rig.graph, rig.program, stochastic)
        total = rig.data(np.full(2000, 2048, np.float16))
        ops.add(rig.graph, total, 0.25, body, out=total)
        return rig.run(ipu.Repeat(400, body), read=total, **options)

    # Each step adds 2 with a chance of an eighth, so the mean of 2,000 totals has a deviation of 0.3.
    assert totals().astype(F32).mean() == pytest.approx(2148 if stochastic else 2048, abs=1.2)
    same(totals(threads=1), totals(checked=True))


def test_a_product_rounds_stochastically_and_alike_in_both_modes():
    rig = Rig()
    ipu.set_stochastic_rounding(rig.graph, rig.program, True)
    a, b = np.tile(np.float16([2048, 0.5]), (64, 1)), np.ones((2, 64), np.float16)
    product = ops.matmul(rig.graph, rig.data(a), rig.data(b), rig.program)
    fast = rig.run(read=product)
    same(fast, rig.run(read=product, checked=True))
    assert (fast == 2050).mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("trap", "build", "message"),
    [
        ("invalid", lambda rig: ops.sqrt(rig.graph, rig.data(F32([1, -1])), rig.program), "invalid"),
        ("divide_by_zero", lambda rig: ops.inv(rig.graph, rig.data(F32([1, 0])), rig.program), "by zero"),
        (
            "overflow",
            lambda rig: ops.square(rig.graph, rig.data(np.float16([300])), rig.program),
            "too large",
        ),
        (
            "overflow",
            lambda rig: ops.reduce(rig.graph, rig.data(F32([3e38, 3e38]), 0), 0, "add", rig.program),
            "too large",
        ),
        (
            "overflow",
            lambda rig: ops.matmul(rig.graph, *[rig.data(F32([[1e30]]))] * 2, rig.program),
            "too large",
        ),
    ],
)
def test_a_trap_is_a_vertex_error(trap, build, message):
    def run(**settings):
        rig = Rig()
        ipu.set_floating_point_behaviour(rig.graph, rig.program, **settings)
        return rig.run(read=build(rig))

    assert not np.isfinite(
        run(**{"invalid": True, "divide_by_zero": True, "overflow": True, trap: False})
    ).all()
    with pytest.raises(ipu.VertexError, match=message):
        run(**{trap: True})


@pytest.mark.parametrize(("setting", "half", "quarter"), [(True, np.nan, np.nan), (False, 65504, 240)])
def test_overflow_follows_the_control(setting, half, quarter):
    rig = Rig()
    ipu.set_floating_point_behaviour(rig.graph, rig.program, nan_on_overflow=setting)
    halves, bits = rig.run(
        read=[ops.cast(rig.graph, rig.data(F32([1e6])), to, rig.program) for to in (ipu.HALF, ipu.QUARTER)]
    )
    same(halves, np.float16([half]))
    same(ipu.QuarterMetadata().decode(bits), F32([quarter]))
