"""What can go wrong, beyond a wrong argument. A failed call changes nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._native import MemoryReport


class IpuError(Exception):
    """The base of all of ipupy's own errors."""


class TileMappingError(IpuError):
    """A used tensor or a vertex has no tile, or a tile is out of range."""


class VertexConnectionError(IpuError):
    """A field is unknown, unconnected, or of the wrong type or rank."""


class DataRaceError(IpuError):
    """Accesses in a compute set conflict, or something writes to a constant or a broadcast view."""


class TileMemoryError(IpuError):
    """A tile needs more memory than it has.

    `tile` is the fullest tile, `needed` its peak and `available` its size. `memory` reports on every tile.
    """

    tile: int
    needed: int
    available: int
    memory: "MemoryReport"


class HostMemoryError(IpuError, MemoryError):
    """The host has too little memory for the graph."""


class StreamError(IpuError):
    """A stream is unconnected, closed or wrongly sized, or the code at its host's end has failed."""


class StreamSizeError(StreamError):
    """A stream's buffer is over `MAX_STREAM_BYTES`."""


class DeviceError(IpuError):
    """A device is null, unattached, busy or mismatched, or an Engine is busy or not loaded."""


class VertexError(IpuError):
    """A vertex failed, with its own exception as the `__cause__`, or checked mode has found a bug."""


class ProgramError(IpuError):
    """A program is malformed, or has aborted."""


class CodeletError(IpuError):
    """C++ did not compile or load. It carries the compiler's message."""


class IpuWarning(UserWarning):
    """Checked mode has found something that can go wrong on the chip."""
