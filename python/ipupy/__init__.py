"""An open simulator of the Graphcore IPU.

It runs a Poplar-style program on the CPU, gives the right values, and predicts its cycles and the memory of
each tile.
"""

from . import _background, _mpi, gcl, ops  # noqa: F401 (the first two install exit handlers)
from ._native import (
    MAX_STREAM_BYTES,
    Abort,
    AbortOnCondition,
    Block,
    Call,
    ComputeSet,
    Copy,
    CrossReplicaCopy,
    DataStream,
    Device,
    DeviceManager,
    Engine,
    Execute,
    FieldRef,
    Finding,
    Function,
    Graph,
    HostFunction,
    If,
    IPUModel,
    MemoryReport,
    PrintTensor,
    Profile,
    Program,
    RemoteBuffer,
    Repeat,
    RepeatWhileFalse,
    RepeatWhileTrue,
    Sequence,
    StepGroup,
    StepProfile,
    StreamReader,
    StreamWriter,
    Switch,
    Sync,
    Target,
    Tensor,
    VertexRef,
    WriteUndef,
    __version__,
    concat,
    cycle_count,
    stack,
)
from ._numerics import QuarterMetadata, set_floating_point_behaviour, set_stochastic_rounding
from ._report import notebook as _notebook
from ._report.mapping import MappingPicture
from ._source_line import source_line
from ._types import (
    AttributeId,
    DataStreamType,
    GlobalExchangeConstraint,
    RelativeSyncDelayType,
    ReplicatedStreamMode,
    TargetType,
    Type,
    equivalent_device_type,
)
from ._vertex import InOut, Input, Output, Vertex, vertex
from .errors import (
    CodeletError,
    DataRaceError,
    DeviceError,
    HostMemoryError,
    IpuError,
    IpuWarning,
    ProgramError,
    StreamError,
    StreamSizeError,
    TileMappingError,
    TileMemoryError,
    VertexConnectionError,
    VertexError,
)

_notebook.install()

BOOL = Type.BOOL
CHAR = Type.CHAR
SIGNED_CHAR = Type.SIGNED_CHAR
UNSIGNED_CHAR = Type.UNSIGNED_CHAR
SHORT = SIGNED_SHORT = Type.SHORT
UNSIGNED_SHORT = Type.UNSIGNED_SHORT
INT = SIGNED_INT = SIGNED = Type.INT
UNSIGNED_INT = UNSIGNED = Type.UNSIGNED_INT
LONG = Type.LONG
UNSIGNED_LONG = Type.UNSIGNED_LONG
LONGLONG = Type.LONGLONG
UNSIGNED_LONGLONG = Type.UNSIGNED_LONGLONG
HALF = Type.HALF
FLOAT = Type.FLOAT
QUARTER = Type.QUARTER

# The front end is built on all of the above, so it comes last.
from ._simulate import Simulated, simulate  # noqa: E402

__all__ = [
    "BOOL",
    "CHAR",
    "FLOAT",
    "HALF",
    "INT",
    "LONG",
    "LONGLONG",
    "MAX_STREAM_BYTES",
    "QUARTER",
    "SHORT",
    "SIGNED",
    "SIGNED_CHAR",
    "SIGNED_INT",
    "SIGNED_SHORT",
    "UNSIGNED",
    "UNSIGNED_CHAR",
    "UNSIGNED_INT",
    "UNSIGNED_LONG",
    "UNSIGNED_LONGLONG",
    "UNSIGNED_SHORT",
    "Abort",
    "AbortOnCondition",
    "AttributeId",
    "Block",
    "Call",
    "CodeletError",
    "ComputeSet",
    "Copy",
    "CrossReplicaCopy",
    "DataRaceError",
    "DataStream",
    "DataStreamType",
    "Device",
    "DeviceError",
    "DeviceManager",
    "Engine",
    "Execute",
    "FieldRef",
    "Finding",
    "Function",
    "GlobalExchangeConstraint",
    "Graph",
    "HostFunction",
    "HostMemoryError",
    "IPUModel",
    "If",
    "InOut",
    "Input",
    "IpuError",
    "IpuWarning",
    "MappingPicture",
    "MemoryReport",
    "Output",
    "PrintTensor",
    "Profile",
    "Program",
    "ProgramError",
    "QuarterMetadata",
    "RelativeSyncDelayType",
    "RemoteBuffer",
    "Repeat",
    "RepeatWhileFalse",
    "RepeatWhileTrue",
    "ReplicatedStreamMode",
    "Sequence",
    "Simulated",
    "StepGroup",
    "StepProfile",
    "StreamError",
    "StreamReader",
    "StreamSizeError",
    "StreamWriter",
    "Switch",
    "Sync",
    "Target",
    "TargetType",
    "Tensor",
    "TileMappingError",
    "TileMemoryError",
    "Type",
    "Vertex",
    "VertexConnectionError",
    "VertexError",
    "VertexRef",
    "WriteUndef",
    "__version__",
    "concat",
    "cycle_count",
    "equivalent_device_type",
    "gcl",
    "ops",
    "set_floating_point_behaviour",
    "set_stochastic_rounding",
    "simulate",
    "source_line",
    "stack",
    "vertex",
]
