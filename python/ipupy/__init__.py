"""An open simulator of the Graphcore IPU.

It runs a Poplar-style program on the CPU, gives the right values, and predicts its cycles and the memory of
each tile.
"""

from ._native import (
    Abort,
    AbortOnCondition,
    Block,
    Call,
    ComputeSet,
    Copy,
    Device,
    Engine,
    Execute,
    FieldRef,
    Function,
    Graph,
    If,
    IPUModel,
    MemoryReport,
    PrintTensor,
    Profile,
    Program,
    Repeat,
    RepeatWhileFalse,
    RepeatWhileTrue,
    Sequence,
    StepProfile,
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
from ._types import GlobalExchangeConstraint, RelativeSyncDelayType, TargetType, Type, equivalent_device_type
from ._vertex import InOut, Input, Output, Vertex, vertex
from .errors import (
    DataRaceError,
    DeviceError,
    HostMemoryError,
    IpuError,
    ProgramError,
    TileMappingError,
    TileMemoryError,
    VertexConnectionError,
    VertexError,
)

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

__all__ = [
    "BOOL",
    "CHAR",
    "FLOAT",
    "HALF",
    "INT",
    "LONG",
    "LONGLONG",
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
    "Block",
    "Call",
    "ComputeSet",
    "Copy",
    "DataRaceError",
    "Device",
    "DeviceError",
    "Engine",
    "Execute",
    "FieldRef",
    "Function",
    "GlobalExchangeConstraint",
    "Graph",
    "HostMemoryError",
    "IPUModel",
    "If",
    "InOut",
    "Input",
    "IpuError",
    "MemoryReport",
    "Output",
    "PrintTensor",
    "Profile",
    "Program",
    "ProgramError",
    "RelativeSyncDelayType",
    "Repeat",
    "RepeatWhileFalse",
    "RepeatWhileTrue",
    "Sequence",
    "StepProfile",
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
    "stack",
    "vertex",
]
