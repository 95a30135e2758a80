"""One operation in one type, shape and view: setting it up, checking its values, and timing both sides."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import ipupy as ipu
import numpy as np

from .operations import Operand, Operation, operations

SIZES = {"small": 100_000, "large": 10_000_000}
TYPES = {"float": np.float32, "half": np.float16, "int": np.int32}
VIEWS = ["plain", "transposed", "broadcast"]
# The shorter side of a tall or a wide matrix.
NARROW = 50
# Each side runs at least so often and for so many seconds, and its best time counts.
LEAST_RUNS, LEAST_SECONDS = 3, 0.01
# A result may differ from the peer's by this share of the largest one, since long sums differ in their order.
TOLERANCE = {"float": 1e-3, "half": 1e-2, "int": 0, "bool": 0}


@cache
def pool(values: str, dtype: type) -> np.ndarray:
    """Random values, of which each operand takes a different stretch."""
    unit = np.random.default_rng(1).random(max(SIZES.values()) * 11 // 10, np.float32)
    if values == "truth":
        return unit < 0.5
    if values == "signs":
        # A product of millions of these is exact in any order.
        return np.where(unit < 0.5, -1, 1).astype(dtype)
    ranges = {"signed": (-3, 3), "positive": (0.1, 1)}
    if dtype is np.int32:
        ranges = {"signed": (-1000, 1000), "positive": (1, 9)}
    low, high = ranges[values]
    return (low + (high - low) * unit).astype(dtype)


def values_of(operand: Operand, shape: tuple[int, ...], dtype: type, number: int) -> np.ndarray:
    if isinstance(operand.values, int):
        return np.random.default_rng(number).integers(0, operand.values, shape, np.uint32)
    return pool(operand.values, dtype)[number * 100_003 :][: math.prod(shape)].reshape(shape)


def wait_until_idle() -> None:
    """OpenBLAS's threads spin for a tenth of a second after their work, and would take a core from ours."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def best_seconds(work) -> float:
    wait_until_idle()
    times = []
    while len(times) < LEAST_RUNS or sum(times) < LEAST_SECONDS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def as_tuple(results) -> tuple:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


@dataclass
class Case:
    operation: Operation
    size: str
    shape: str
    type: str
    view: str

    @property
    def name(self) -> str:
        function = ",".join(filter(None, [self.operation.function, self.operation.variant]))
        return f"{function},{self.type},{self.size},{self.shape},{self.view}"

    @property
    def viewed(self) -> int:
        """The number of the operand that is transposed or broadcast: the last of the largest."""
        sizes = [math.prod(operand.shape) for operand in self.operation.operands]
        return max(range(len(sizes)), key=lambda number: (sizes[number], number))

    def add_operand(self, graph: ipu.Graph, number: int) -> tuple[ipu.Tensor, np.ndarray]:
        """The same view of the same values, for each side."""
        operand = self.operation.operands[number]
        view = self.view if number == self.viewed else "plain"
        shape = operand.shape
        if view != "plain":
            shape = shape[:-2] + ((shape[-1], shape[-2]) if view == "transposed" else (1, shape[-1]))
        array = values_of(operand, shape, TYPES.get(self.type, np.int32), number)
        tensor = graph.add_variable(array.dtype, shape)
        graph.map_linearly(tensor)
        graph.set_initial_value(tensor, array)
        array = array.astype(np.float32 if array.dtype == np.float16 else array.dtype)
        if view == "transposed":
            rank = len(shape)
            return tensor.dim_shuffle([*range(rank - 2), rank - 1, rank - 2]), array.swapaxes(-1, -2)
        if view == "broadcast":
            return tensor.broadcast_to(operand.shape), np.broadcast_to(array, operand.shape)
        return tensor, array

    def agrees(self, ours: np.ndarray, theirs: np.ndarray) -> bool:
        if self.operation.is_random:
            ours, spread = ours.astype(np.float32), theirs.std()
            agree = (
                abs(ours.mean() - theirs.mean()) < 0.05 * spread and abs(ours.std() - spread) < 0.05 * spread
            )
        elif ours.dtype.kind != "f":
            agree = np.array_equal(ours, theirs)
        else:
            # A result beyond the range of a half is an infinity.
            limit = np.finfo(ours.dtype).max.item()
            ours, theirs = (np.clip(side.astype(np.float32), -limit, limit) for side in (ours, theirs))
            agree = np.abs(ours - theirs).max() <= TOLERANCE[self.type] * max(np.abs(theirs).max(), 1)
        return bool(agree)

    def check(self, results: list[np.ndarray], arrays: tuple[np.ndarray, ...]) -> None:
        """A long sum of equal terms drifts in the peer's floats, so then its doubles decide."""
        for dtype in np.float32, np.float64:
            operands = (array.astype(dtype) if array.dtype.kind == "f" else array for array in arrays)
            expected = map(np.asarray, as_tuple(self.operation.peer(*operands)))
            if all(self.agrees(*pair) for pair in zip(results, expected, strict=False)):
                return
        raise AssertionError(f"{self.name} differs from its peer")

    def measure(self) -> tuple[float, float] | None:
        """Our seconds and the peer's, or None if the operation does not take this type."""
        device = ipu.IPUModel().create_device()
        graph, program = ipu.Graph(device), ipu.Sequence()
        added = [self.add_operand(graph, number) for number in range(len(self.operation.operands))]
        tensors, arrays = zip(*added, strict=True)
        try:
            returned = self.operation.ours(graph, *tensors, prog=program)
        except TypeError:
            return None
        results = as_tuple(tensors[0] if returned is None else returned)
        for number, result in enumerate(results):
            graph.create_host_read(str(number), result)
        engine = ipu.Engine(graph, program, allow_out_of_memory=True)
        engine.load(device)
        engine.run()
        self.check([engine.read_tensor(str(number)) for number in range(len(results))], arrays)
        return best_seconds(engine.run), best_seconds(lambda: self.operation.peer(*arrays))


def cases() -> Iterator[Case]:
    for size, count in SIZES.items():
        side = math.isqrt(count)
        shapes = {
            "square": (side, side),
            "tall": (count // NARROW, NARROW),
            "wide": (NARROW, count // NARROW),
        }
        for shape_name, shape in shapes.items():
            for operation in operations(shape):
                kinds = {operand.values for operand in operation.operands}
                has_numbers = any(isinstance(kind, str) and kind != "truth" for kind in kinds)
                for type_name in TYPES if has_numbers else ["bool" if "truth" in kinds else "float"]:
                    for view in VIEWS:
                        case = Case(operation, size, shape_name, type_name, view)
                        operand = operation.operands[case.viewed]
                        is_impossible = len(operand.shape) < 2 or (
                            view == "broadcast" and not operand.may_repeat
                        )
                        if view == "plain" or not is_impossible:
                            yield case
