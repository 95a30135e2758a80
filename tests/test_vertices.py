import gc

import ipupy as ipu
import numba
import numpy as np
import pytest
from helpers import F32, Rig, double, python, same

VALUES = np.arange(24, dtype=F32).reshape(4, 6)


def both_ways(function):
    return pytest.mark.parametrize(
        "kind", [ipu.vertex(function), ipu.vertex(jit=True)(function)], ids=["plain", "jit"]
    )


def weigh(x: ipu.Input[F32], y: ipu.Output[F32], alpha: float, shift: int = 3):
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            y[i, j] = alpha * x[i, j] + i * shift


@both_ways(weigh)
@pytest.mark.parametrize(
    "view", [lambda t: t, lambda t: t[:, 1:4], lambda t: t.T[::-1], lambda t: t[[3, 0, 1]], lambda t: t[:0]]
)
def test_a_field_may_be_any_view_on_any_tile(rig, kind, view):
    x, y = rig.data(VALUES), rig.data(np.zeros_like(VALUES))
    expected = np.zeros(24, F32)
    expected[view(VALUES).astype(int)] = 0.5 * view(VALUES) + 3 * np.arange(len(view(VALUES)))[:, None]
    step = rig.step(kind, (2, {"x": view(x), "y": view(y), "alpha": 0.5}))
    same(rig.run(step, read=y).ravel(), expected)


def mixed(
    h: ipu.InOut[np.float16], k: np.float16, n: ipu.Input[np.int8], on: bool, out: ipu.Output[np.uint64]
):
    for i in range(h.size):
        h[i] = h[i] * k
    out[()] = 2**40 + np.int64(n[()]) if on else 0


@both_ways(mixed)
def test_halves_scalars_and_state_arrive(rig, kind):
    halves = np.linspace(-3, 3, 10).astype(np.float16)
    h, n, out = rig.data(halves), rig.data(np.int8(-2)), rig.variable((), 3, type=np.uint64)
    step = rig.step(kind, (0, {"h": h[::2], "k": 0.3, "n": n, "on": True, "out": out}))
    halves[::2] *= np.float16(0.3)
    actual, total = rig.run(step, read=[h, out])
    same(actual, halves)
    assert total == 2**40 - 2


def flip(x: ipu.Input[F32], y: ipu.Output[F32]):
    for i in range(x.size):
        y[i] = x[x.size - 1 - i]


@both_ways(flip)
def test_an_input_keeps_the_values_that_its_vertex_overwrites(rig, kind):
    t = rig.data(VALUES[0], 0)
    same(rig.run(rig.step(kind, (0, {"x": t, "y": t})), read=t), VALUES[0, ::-1])


def divide(x: ipu.InOut[np.int32], limit: int):
    if x[()] > limit:
        raise ValueError("too large", int(x[()]))
    x[()] = 60 // int(x[()])


@both_ways(divide)
@pytest.mark.parametrize(("bad", "cause"), [(99, ValueError), (0, ZeroDivisionError)])
def test_an_exception_is_reported_and_the_engine_stays_usable(rig, kind, bad, cause):
    x, cs = rig.variable(4, range(4), type=ipu.INT), rig.graph.add_compute_set("dividing")
    rig.graph.add_vertices(cs, kind, {"x": x, "limit": 10}, tiles=range(4))
    rig.graph.create_host_write("x", x)
    rig.graph.create_host_read("x", x)
    engine = rig.load(ipu.Execute(cs))
    engine.write_tensor("x", [1, 2, bad, bad])
    with pytest.raises(ipu.VertexError, match='"divide" on tile 2.*"dividing"') as error:
        engine.run()
    assert isinstance(error.value.__cause__, cause)
    assert cause is ZeroDivisionError or error.value.__cause__.args == ("too large", 99)
    engine.write_tensor("x", [1, 2, 3, 4])
    engine.run()
    same(engine.read_tensor("x"), [60, 30, 20, 15])


def scribble(x: ipu.Input[F32]):
    x[0] = 1


@both_ways(scribble)
def test_inputs_are_read_only(rig, kind):
    with pytest.raises(ipu.VertexError, match="scribble"):
        rig.run(rig.step(kind, (0, {"x": rig.data(VALUES[0], 0)})))


def test_bulk_vertices_take_lists_and_arrays_with_one_each(rig):
    seen = []

    @ipu.vertex
    def total(x: ipu.Input[F32], k: float, out: ipu.Output[F32]):
        seen.append((type(k), out.shape))
        out[()] = k * x.sum()

    x, out, cs = rig.data(VALUES.ravel()), rig.variable(3), rig.graph.add_compute_set()
    fields = {"x": x.split([0, 1, 1, 24]), "k": [5, 6, 2], "out": out}
    rig.graph.add_vertices(cs, total, fields, tiles=[1, 1, 2], perf_estimate=[10, 20, 30])
    same(rig.run(ipu.Execute(cs), read=out), [0, 0, 2 * VALUES.sum()])
    assert seen == [(F32, ())] * 3
    assert [step.cycles for step in rig.engine.profile().steps if step.kind == "compute"] == [6 * 30]


def test_a_vertex_can_be_set_up_piece_by_piece_until_it_is_compiled(rig):
    graph, x, y = rig.graph, rig.data(VALUES), rig.variable((4, 6))
    v = graph.add_vertex(cs := graph.add_compute_set(), ipu.vertex(weigh), {"shift": 0})
    graph.connect(v["x"], x)
    graph.connect(v["y"], y)
    graph.set_initial_value(v["alpha"], 2)
    graph.set_tile_mapping(v, 1)
    graph.set_perf_estimate(v, 7)
    graph.create_host_read("y", y)
    engine = rig.load(ipu.Execute(cs))
    graph.set_initial_value(v["alpha"], 100)
    engine.run()
    same(engine.read_tensor("y"), 2 * VALUES)


def test_an_array_that_is_kept_never_dangles():
    kept, rig = [], Rig()

    @ipu.vertex
    def keep(x: ipu.InOut[F32], gathered: ipu.Input[F32]):
        kept.extend([x, gathered])

    x, y = rig.data(np.ones(10_000, F32)), rig.data(VALUES)
    rig.run(rig.step(keep, (0, {"x": x, "gathered": y[[2, 0, 1]]})))
    del rig
    gc.collect()
    kept[0][:] = 2
    assert (kept[0].sum(), kept[1].copy().shape) == (20_000, (3, 6))


def test_results_do_not_depend_on_the_threads():
    kind, results = ipu.vertex(jit=True)(flip), []
    values = np.random.default_rng(1).random((512, 300), F32)
    order = np.random.default_rng(2).permutation(300)
    for threads in 1, 2, 7:
        rig = Rig(512)
        x, y, cs = rig.data(values), rig.variable(values.shape, range(512)), rig.graph.add_compute_set()
        rig.graph.add_vertices(cs, kind, {"x": x[:, order], "y": y[::-1]}, tiles=range(512))
        same(rig.run(ipu.Repeat(3, ipu.Execute(cs)), read=y, threads=threads), values[::-1, order[::-1]])
        results.append(rig.engine.profile())
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("checked", [False, True])
def test_a_plain_number_connects_to_an_input(rig, checked):
    y = rig.variable(2, [0, 1])
    step = rig.step(double, (0, {"x": 1.5, "y": y[0]}), (1, {"x": F32(4), "y": y[1]}))
    same(rig.run(step, read=y, checked=checked), F32([3, 8]))


def test_wrong_connections_name_the_field(rig):
    x, cs = rig.data(VALUES, name="weights"), rig.graph.add_compute_set("layer")
    for fields, message in [
        ({"xx": x}, 'no field "xx"; did you mean "x"'),
        ({"x": x.reinterpret(ipu.INT)}, 'field "x".*holds float.*"weights"'),
        ({"x": [1.0]}, 'field "x".*takes a tensor'),
        ({"y": 1.0}, 'field "y".*takes a tensor'),
        ({"alpha": x}, 'field "alpha".*plain state'),
    ]:
        with pytest.raises(ipu.VertexConnectionError, match=message):
            rig.graph.add_vertex(cs, ipu.vertex(weigh), fields)
    with pytest.raises(ipu.VertexConnectionError, match="each of 3 tiles"):
        rig.graph.add_vertices(cs, double, {"x": x, "y": x}, tiles=[0, 1, 2])
    rig.graph.add_vertex(cs, double, {"x": x}, tile=0)
    with pytest.raises(ipu.VertexConnectionError, match='field "y".*"layer".*not connected'):
        rig.compile(ipu.Execute(cs))


def test_a_parameter_needs_an_annotation():
    with pytest.raises(TypeError, match='parameter "x".*annotation'):
        ipu.vertex(lambda x: None)


def test_races_are_refused(rig):
    a, b = rig.data(VALUES, name="a"), rig.data(VALUES, name="b")
    constant = rig.graph.add_constant(ipu.FLOAT, VALUES, "table", tiles=0)
    for vertices, message in [
        (
            [(a[0], b[1]), (a[1, :4], b[:, 2])],
            r'writes element \[1, 2\] of variable "b".*tile 1.*also writes',
        ),
        ([(a[0], b[1]), (b[1, ::-1], b[2])], r'tile 0.*writes element \[1, 0\] of variable "b".*also reads'),
        ([(a[:2], b[[1, 1]])], '"b".*more than once'),
        ([(a[:2], b.flatten().windows(6, 3)[:2])], r'element \[0, 3\] of variable "b"'),
        ([(a, constant)], 'constant "table"'),
    ]:
        with pytest.raises(ipu.DataRaceError, match=message):
            rig.compile(rig.step(double, *enumerate({"x": x, "y": y} for x, y in vertices)))
    for destination in constant, b[0].broadcast(4, 0):
        with pytest.raises(ipu.DataRaceError):
            rig.compile(ipu.Copy(a, destination))
    with pytest.raises(ipu.DataRaceError, match="table"):
        rig.graph.create_host_write("t", constant)


@pytest.mark.parametrize("jit", [False, True])
def test_what_a_vertex_returns_is_never_lost(jit):
    def judge(x: ipu.Input[F32]):
        if x[0] != 0:
            return x[0] > 0

    def forgetful(x: ipu.Input[F32]):
        return x * 2

    def run(function, value):
        rig = Rig()
        rig.run(rig.step(ipu.vertex(function, jit=jit), (0, {"x": rig.data(np.array([value], F32))})))

    run(judge, 1)
    run(judge, 0)
    with pytest.raises(ipu.VertexError, match="returned False"):
        run(judge, -1)
    with pytest.raises(ipu.VertexError, match=r"out\[...\] = value"):
        run(forgetful, 1)


def test_a_function_that_would_never_run_is_refused():
    async def generator():
        yield

    with pytest.raises(TypeError, match="plain function"):
        ipu.vertex(generator)


def test_an_interruption_is_heard_between_vertices_of_different_kinds():
    script = """
        import signal

        @ipu.vertex(jit=True)
        def spin(x: ipu.InOut[F32]):
            for _ in range(100_000_000):
                x.flat[0] = 0.5 * x.flat[0] + 1

        rig = Rig()
        fields = [rig.data(np.zeros((1,) * rank, F32), 0) for rank in range(1, 7)]
        rig.graph.create_host_read("done", ipu.concat([t.flatten() for t in fields]))
        engine = rig.load(rig.step(spin, *((0, {"x": t}) for t in fields)))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        try:
            engine.run()
        except KeyboardInterrupt:
            print(np.count_nonzero(engine.read_tensor("done")))
    """
    result = python(script)
    assert int(result.stdout) < 6, result.stderr


@pytest.mark.parametrize("checked", [False, True])
def test_a_jit_field_mixes_with_local_arrays(rig, checked):
    @numba.njit("void(f4[:, ::1])")
    def bump(a):
        a[0, 0] += 100

    @ipu.vertex(jit=True)
    def mix(whole: ipu.InOut[F32], block: ipu.InOut[F32]):
        bump(whole)
        for array in whole, np.empty(whole.shape, F32):
            array[1, 1] = -1
        a, b = block, np.empty(block.shape, F32)
        for _ in range(2):
            for i, j in np.ndindex(a.shape):
                b[i, j] = a[i, j] + 1
            a, b = b, a

    whole, grid, expected = rig.data(VALUES, 0), rig.data(VALUES, 0), [VALUES.copy(), VALUES.copy()]
    mix.__wrapped__(expected[0], expected[1][1:, 2:5])
    step = rig.step(mix, (0, {"whole": whole, "block": grid[1:, 2:5]}))
    same(rig.run(step, read=[whole, grid], checked=checked), expected)


@ipu.vertex
def two_outputs(x: ipu.Output[F32], y: ipu.Output[F32]):
    pass


def test_a_race_names_both_vertices_all_that_they_share_and_a_cure(rig):
    a, b = rig.data(VALUES, name="a"), rig.data(VALUES, name="b")

    def message(kind, *vertices):
        with pytest.raises(ipu.DataRaceError) as raised:
            rig.compile(rig.step(kind, *enumerate({"x": x, "y": y} for x, y in vertices)))
        return str(raised.value)

    for first, second, overlap in [
        (b, b.T, "24 elements of it, the slice [0:4, 0:6]"),
        (b[:3, :4], b[1:, 2:], "4 elements of it, the slice [1:3, 2:4]"),
        (b[:, ::2], b[2:], "6 elements of it, all within the slice [2:4, 0:5]"),
        (b.flatten()[:8], b.flatten()[4:], "4 elements of it, all within the slice [0:2, 0:6]"),
    ]:
        text = message(double, (a, first), (a, second))
        for part in 'field "y" of vertex "double" on tile 0', "on tile 1", '"b"', overlap, "all_workers=True":
            assert part in text
        text = message(double, (a, first), (second, rig.variable(1)))
        for part in 'field "x" of vertex "double" on tile 1', "also reads", overlap, "two compute sets":
            assert part in text
        text = message(two_outputs, (first, second))
        assert overlap in text
        assert "one InOut" in text
    assert "[1:2, 0:6]. Connect a view in which" in message(double, (a, ipu.concat([b[:2], b[1:]])))
