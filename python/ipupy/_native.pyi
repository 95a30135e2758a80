from collections.abc import Callable, Iterable, Iterator, Mapping
from collections.abc import Sequence as _Sequence
from types import EllipsisType
from typing import Any, NoReturn, Self, SupportsIndex, TypeAlias, final, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from ._types import GlobalExchangeConstraint, RelativeSyncDelayType, TargetType, Type, TypeLike

__all__ = [
    "OFFSET_BITS",
    "Abort",
    "AbortOnCondition",
    "Block",
    "Call",
    "ComputeSet",
    "Copy",
    "Device",
    "Engine",
    "Execute",
    "FieldRef",
    "Function",
    "Graph",
    "IPUModel",
    "If",
    "MemoryReport",
    "PrintTensor",
    "Profile",
    "Program",
    "Repeat",
    "RepeatWhileFalse",
    "RepeatWhileTrue",
    "Sequence",
    "StepProfile",
    "Switch",
    "Sync",
    "Target",
    "Tensor",
    "VertexKind",
    "VertexRef",
    "WriteUndef",
    "__version__",
    "concat",
    "cycle_count",
    "stack",
]

__version__: str
OFFSET_BITS: int

_Int: TypeAlias = SupportsIndex
_Ints: TypeAlias = _Int | Iterable[_Int]
_Key: TypeAlias = _Int | slice | EllipsisType | ArrayLike | None

@type_check_only
class _Handle:
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, _memo: object) -> Self: ...

@type_check_only
class _Attributes:
    ipu_version: str
    relative_sync_delay: RelativeSyncDelayType
    global_exchange_constraints: _Sequence[GlobalExchangeConstraint]
    num_ipus: int
    tiles_per_super_tile: int
    tiles_per_ipu: int
    num_worker_contexts: int
    memory_bytes_per_tile: int
    tile_clock_frequency: float
    exchange_bytes_per_cycle: int
    memcpy_bytes_per_cycle: int
    instruction_bytes: int
    supports_super_tile_send_receive: bool
    interleaved_memory_element_index: int
    min_ipu_sync_delay: int
    global_sync_cycles: int
    global_exchange_packet_bytes: int
    tile_local_sync_sync_delay: int
    tile_local_sync_exit_delay: int
    num_stride_bits: int
    data_path_width: int
    fp8_conv_unit_max_pipeline_depth: int
    fp16_conv_unit_max_pipeline_depth: int
    fp32_conv_unit_max_pipeline_depth: int
    fp8_conv_unit_input_load_elems_per_cycle: int
    fp16_conv_unit_input_load_elems_per_cycle: int
    fp32_conv_unit_input_load_elems_per_cycle: int
    fp16_in_fp16_out_conv_units_per_tile: int
    fp16_in_fp32_out_conv_units_per_tile: int
    fp32_in_fp32_out_conv_units_per_tile: int
    fp8_in_fp16_out_conv_units_per_tile: int
    conv_unit_coeff_load_bytes_per_cycle: int
    supervisor_instr_fetch_delay: int
    worker_instr_fetch_delay: int
    max_immediate_offset_in_run_instr: int
    atomic_store_granularity: int
    compile_ipu_code: bool
    host_bytes_per_second: float
    host_latency_seconds: float
    reserved_bytes_per_tile: int

@final
class IPUModel(_Attributes):
    def __new__(cls, version: str = "ipu2", **attributes: object) -> Self: ...
    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, object]]: ...
    def create_device(
        self,
        options: dict[str, Any] | None = None,
        accurate_half: bool = False,
        device_manager_id: _Int | None = None,
    ) -> Device: ...

@final
class Target(_Attributes):
    @property
    def target_type(self) -> TargetType: ...
    @property
    def num_tiles(self) -> int: ...
    @property
    def bytes_per_tile(self) -> int: ...
    @property
    def accurate_half(self) -> bool: ...
    @property
    def memory_element_offsets(self) -> list[int]: ...
    def vector_width(self, type: TypeLike) -> int: ...

@final
class Device:
    @property
    def id(self) -> int: ...
    @property
    def target(self) -> Target: ...

@final
class Tensor(_Handle):
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def rank(self) -> int: ...
    @property
    def num_elements(self) -> int: ...
    @property
    def element_type(self) -> Type: ...
    @property
    def name(self) -> str: ...
    @property
    def is_contiguous(self) -> bool: ...
    @property
    def is_parallel_writeable(self) -> bool: ...
    @property
    def T(self) -> Tensor: ...
    def __getitem__(self, key: _Key | tuple[_Key, ...], /) -> Tensor: ...
    def __array__(self, *_args: object, **_kwargs: object) -> NoReturn: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def transpose(self) -> Tensor: ...
    def slice(self, begin: _Int, end: _Int, dim: _Int = 0) -> Tensor: ...
    def reshape(self, *shape: _Ints) -> Tensor: ...
    def flatten(self) -> Tensor: ...
    def dim_shuffle(self, order: _Ints) -> Tensor: ...
    def expand(self, dims: _Ints) -> Tensor: ...
    def squeeze(self, dims: _Ints) -> Tensor: ...
    def broadcast(self, n: _Int, dim: _Int) -> Tensor: ...
    def broadcast_to(self, shape: _Ints) -> Tensor: ...
    def reverse(self, dim: _Int) -> Tensor: ...
    def reinterpret(self, type: TypeLike) -> Tensor: ...
    def take(self, indices: ArrayLike, dim: _Int = 0) -> Tensor: ...
    def split(self, bounds: ArrayLike, dim: _Int = 0) -> list[Tensor]: ...
    def windows(self, size: _Int, step: _Int = 1, dim: _Int = 0) -> Tensor: ...

def concat(tensors: Iterable[Tensor], dim: _Int = 0) -> Tensor: ...
def stack(tensors: Iterable[Tensor]) -> Tensor: ...

@disjoint_base
class VertexKind:
    def __new__(
        cls,
        name: str,
        fields: _Sequence[tuple[str, str, Type, object]],
        code: Callable[..., object],
        jit: bool,
        all_workers: bool,
    ) -> Self: ...

@final
class ComputeSet(_Handle):
    @property
    def name(self) -> str: ...

@final
class VertexRef(_Handle):
    def __getitem__(self, field: str, /) -> FieldRef: ...

@final
class FieldRef(_Handle): ...

@final
class Function(_Handle): ...

@final
class Graph:
    def __new__(cls, target_or_device: Target | Device, replication_factor: _Int | None = None) -> Self: ...
    @property
    def target(self) -> Target: ...
    @property
    def replication_factor(self) -> int: ...
    def add_variable(
        self, type: TypeLike, shape: _Ints, name: str = "", *, tiles: ArrayLike | None = None
    ) -> Tensor: ...
    def add_constant(
        self, type: TypeLike, values: ArrayLike, name: str = "", *, tiles: ArrayLike | None = None
    ) -> Tensor: ...
    def add_replication_index_constant(self) -> Tensor: ...
    def clone(self, t: Tensor, name: str = "", *, type: TypeLike | None = None) -> Tensor: ...
    def set_initial_value(self, t_or_field: Tensor | FieldRef, values: ArrayLike) -> None: ...
    def set_tile_mapping(self, t_or_vertex: Tensor | VertexRef, tile: ArrayLike) -> None: ...
    def get_tile_mapping(self, t: Tensor) -> list[list[tuple[int, int]]]: ...
    def map_linearly(
        self,
        t: Tensor,
        min_elements_per_tile: _Int | None = None,
        grain_size: _Int | None = None,
        offset: _Int = 0,
    ) -> None: ...
    def map_blocks(self, t: Tensor, grid: _Ints, tiles: ArrayLike | None = None) -> list[list[int]]: ...
    def add_compute_set(self, name: str = "") -> ComputeSet: ...
    def add_vertex(
        self,
        cs: ComputeSet,
        kind: VertexKind,
        fields: dict[str, Any] | None = None,
        *,
        tile: _Int | None = None,
        perf_estimate: _Int | None = None,
    ) -> VertexRef: ...
    def add_vertices(
        self,
        cs: ComputeSet,
        kind: VertexKind,
        fields: dict[str, Any],
        *,
        tiles: ArrayLike,
        perf_estimate: ArrayLike | None = None,
    ) -> None: ...
    def connect(self, field: FieldRef, t: Tensor) -> None: ...
    def set_perf_estimate(self, v: VertexRef, cycles: _Int) -> None: ...
    def add_function(self, program: Program) -> Function: ...
    def create_virtual_graph(self, begin: _Int, end: _Int) -> Graph: ...
    def create_host_write(self, handle: str, t: Tensor) -> None: ...
    def create_host_read(self, handle: str, t: Tensor) -> None: ...

@disjoint_base
class Program:
    def __copy__(self) -> Self: ...

@final
class Sequence(Program):
    def __new__(cls, *programs: Program | _Sequence[Program]) -> Self: ...
    def add(self, p: Program) -> None: ...

@final
class Execute(Program):
    def __new__(cls, cs: ComputeSet) -> Self: ...

@final
class Copy(Program):
    def __new__(cls, src: Tensor, dst: Tensor) -> Self: ...

@final
class Repeat(Program):
    def __new__(cls, n: _Int, body: Program) -> Self: ...

@final
class RepeatWhileTrue(Program):
    def __new__(cls, cond: Program, predicate: Tensor, body: Program) -> Self: ...

@final
class RepeatWhileFalse(Program):
    def __new__(cls, cond: Program, predicate: Tensor, body: Program) -> Self: ...

@final
class If(Program):
    def __new__(cls, predicate: Tensor, then: Program, otherwise: Program | None = None) -> Self: ...

@final
class Switch(Program):
    def __new__(
        cls, control: Tensor, cases: Mapping[int, Program], default: Program | None = None
    ) -> Self: ...

@final
class Call(Program):
    def __new__(cls, function: Function) -> Self: ...

@final
class Block(Program):
    def __new__(cls, program: Program, name: str) -> Self: ...

@final
class Sync(Program):
    def __new__(cls) -> Self: ...

@final
class WriteUndef(Program):
    def __new__(cls, t: Tensor) -> Self: ...

@final
class PrintTensor(Program):
    def __new__(cls, title: str, t: Tensor) -> Self: ...

@final
class Abort(Program):
    def __new__(cls, message: str) -> Self: ...

@final
class AbortOnCondition(Program):
    def __new__(cls, predicate: Tensor, message: str) -> Self: ...

def cycle_count(graph: Graph, sequence: Sequence, tile: _Int) -> Tensor: ...

@final
class Engine:
    def __new__(
        cls,
        graph: Graph,
        programs: Program | _Sequence[Program] | Mapping[str, Program],
        *,
        threads: _Int | None = None,
        allow_out_of_memory: bool = False,
        seed: _Int = 0,
    ) -> Self: ...
    @property
    def memory(self) -> MemoryReport: ...
    def load(self, device: Device) -> None: ...
    def run(self, program: _Int | str = 0) -> None: ...
    def write_tensor(self, handle: str, data: ArrayLike) -> None: ...
    def read_tensor(self, handle: str) -> NDArray[Any]: ...
    def profile(self) -> Profile: ...
    def estimate(self, program: _Int | str = 0, *, iterations: _Int | None = None) -> Profile: ...

@final
class Profile:
    @property
    def total_cycles(self) -> int: ...
    @property
    def seconds(self) -> float: ...
    @property
    def tile_cycles(self) -> dict[str, NDArray[np.int64]]: ...
    @property
    def steps(self) -> list[StepProfile]: ...
    @property
    def memory(self) -> MemoryReport: ...

@final
class StepProfile:
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def count(self) -> int: ...
    @property
    def cycles(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def balance(self) -> float: ...
    @property
    def estimate_source(self) -> str: ...

@final
class MemoryReport:
    @property
    def peak_bytes(self) -> NDArray[np.int64]: ...
    @property
    def always_live_bytes(self) -> NDArray[np.int64]: ...
    @property
    def by_category(self) -> dict[str, NDArray[np.int64]]: ...
    def largest(self, tile: _Int, n: _Int = 10) -> list[tuple[str, int]]: ...
