"""Element types, and the other small values that the API takes."""

import enum
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike


@functools.total_ordering
class Type(enum.Enum):
    """The type of a tensor's elements. `str` gives its C spelling.

    >>> str(Type.UNSIGNED_INT), Type.HALF.size, Type.FLOAT.dtype
    ('unsigned int', 2, dtype('float32'))
    """

    BOOL = "bool"
    CHAR = "char"
    SIGNED_CHAR = "signed char"
    UNSIGNED_CHAR = "unsigned char"
    SHORT = "short"
    UNSIGNED_SHORT = "unsigned short"
    INT = "int"
    UNSIGNED_INT = "unsigned int"
    LONG = "long"
    UNSIGNED_LONG = "unsigned long"
    LONGLONG = "long long"
    UNSIGNED_LONGLONG = "unsigned long long"
    HALF = "half"
    FLOAT = "float"
    QUARTER = "quarter"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype for this type. NumPy has no quarters, so it holds their bits as uint8."""
        return _DTYPES[self]

    @property
    def size(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    def __lt__(self, other: "Type") -> bool:
        if not isinstance(other, Type):
            return NotImplemented
        return list(Type).index(self) < list(Type).index(other)

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return f"ipupy.{self.name}"


TypeLike: TypeAlias = Type | DTypeLike

_CODES = ["?", "i1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "i8", "u8", "f2", "f4", "u1"]
_DTYPES = {type: np.dtype(code) for type, code in zip(Type, _CODES, strict=True)}
# Of two types with one dtype the later wins: SIGNED_CHAR over CHAR, and LONGLONG over LONG.
_EQUIVALENTS = {dtype: type for type, dtype in _DTYPES.items() if type is not Type.QUARTER}
_SPELLINGS = {type.value: type for type in Type} | {type.name.lower(): type for type in Type}


def equivalent_device_type(dtype: TypeLike) -> Type:
    """The device type for a NumPy dtype, or for a type's name or C spelling.

    >>> equivalent_device_type(np.int64), equivalent_device_type("float")
    (ipupy.LONGLONG, ipupy.FLOAT)
    """
    if isinstance(dtype, Type):
        return dtype
    if isinstance(dtype, str) and dtype.lower() in _SPELLINGS:
        return _SPELLINGS[dtype.lower()]
    if dtype is None:
        raise TypeError("None is no element type")
    native = np.dtype(dtype).newbyteorder("=")
    if native == np.float64:
        raise TypeError("the IPU has no double (float64); use FLOAT (float32)")
    if native not in _EQUIVALENTS:
        raise TypeError(f"the IPU has no type for dtype {native}")
    return _EQUIVALENTS[native]


class TargetType(enum.Enum):
    """What kind of device a target describes."""

    IPU = "IPU"
    IPU_MODEL = "IPU_MODEL"
    CPU = "CPU"


class RelativeSyncDelayType(enum.Enum):
    """Whether tiles far from the sync controller leave a sync later (AUTO), or all leave at once."""

    AUTO = "AUTO"
    NO_DELAY = "NO_DELAY"


class ReplicatedStreamMode(enum.Enum):
    """Whether each replica gets its own data from a stream, or all get the same."""

    REPLICATE = "REPLICATE"
    BROADCAST = "BROADCAST"


class DataStreamType(enum.Enum):
    """Which way a stream goes, and whether it is a queue or one side of a remote buffer."""

    HOST_TO_DEVICE_FIFO = "HOST_TO_DEVICE_FIFO"
    DEVICE_TO_HOST_FIFO = "DEVICE_TO_HOST_FIFO"
    HOST_TO_DEVICE_BUFFER = "HOST_TO_DEVICE_BUFFER"
    DEVICE_TO_HOST_BUFFER = "DEVICE_TO_HOST_BUFFER"


class AttributeId(enum.Enum):
    """What a device can tell about itself."""

    ID = "ID"
    IPU_VERSION = "IPU_VERSION"
    NUM_IPUS = "NUM_IPUS"
    TILES_PER_IPU = "TILES_PER_IPU"
    CLOCK_FREQUENCY = "CLOCK_FREQUENCY"


class ReduceOp(enum.Enum):
    """How a reduction combines elements."""

    ADD = "ADD"
    MUL = "MUL"
    MIN = "MIN"
    MAX = "MAX"
    SQUARE_ADD = "SQUARE_ADD"
    LOGICAL_AND = "LOGICAL_AND"
    LOGICAL_OR = "LOGICAL_OR"
    LOG_ADD = "LOG_ADD"


class CollectiveOperator(enum.Enum):
    """How a collective combines elements. With LOCAL, each keeps its own."""

    ADD = "ADD"
    MEAN = "MEAN"
    MUL = "MUL"
    MIN = "MIN"
    MAX = "MAX"
    LOGICAL_AND = "LOGICAL_AND"
    LOGICAL_OR = "LOGICAL_OR"
    SQUARE_ADD = "SQUARE_ADD"
    LOCAL = "LOCAL"


class CommGroupType(enum.Enum):
    """How replicas are divided into groups."""

    ALL = "ALL"
    CONSECUTIVE = "CONSECUTIVE"
    ORTHOGONAL = "ORTHOGONAL"


class Method(enum.Enum):
    """The way that pieces go round a ring. AUTO picks the cheapest."""

    AUTO = "AUTO"
    CLOCKWISE_RING = "CLOCKWISE_RING"
    ANTICLOCKWISE_RING = "ANTICLOCKWISE_RING"
    BIDIRECTIONAL_RING_PAIR = "BIDIRECTIONAL_RING_PAIR"
    MEET_IN_MIDDLE_RING = "MEET_IN_MIDDLE_RING"


class GlobalExchangeConstraint(NamedTuple):
    """A limit on the links between IPUs: some `flows` share one `bandwidth`, in bits per second.

    A flow is a pair of a source IPU and a destination IPU.
    """

    bandwidth: float
    flows: Sequence[tuple[int, int]]
