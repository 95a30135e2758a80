//! Everything that can go wrong.

use std::sync::Arc;

use crate::support::ids::TileId;
use crate::support::memory_report::MemoryReport;

/// An error from the user's own code: a vertex or a callback.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. A failed call changes nothing that a program can see, and a failed run leaves its Engine usable.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has the wrong element type.
    #[error("{0}")]
    Type(String),
    /// An argument has a wrong value or shape, or is beyond one of the [`limits`](crate::limits).
    #[error("{0}")]
    Value(String),
    /// An index or a dimension is out of range.
    #[error("{0}")]
    Index(String),
    /// A name is unknown.
    #[error("{0}")]
    Key(String),
    /// A used tensor or a vertex has no tile, or a tile is out of range.
    #[error("{0}")]
    TileMapping(String),
    /// A field is unknown, unconnected, or of the wrong type or rank.
    #[error("{0}")]
    VertexConnection(String),
    /// Accesses conflict, or something writes to a constant or to a broadcast view.
    #[error("{0}")]
    DataRace(String),
    /// A tile needs more memory than it has.
    #[error("{}", memory.explain_overflow(*tile, *available))]
    #[non_exhaustive]
    TileMemory {
        /// The fullest tile.
        tile: TileId,
        /// Its peak, in bytes.
        needed: u64,
        /// Its size, in bytes.
        available: u64,
        /// The memory of every tile.
        memory: Arc<MemoryReport>,
    },
    /// The host has too little memory for the graph.
    #[error("{0}")]
    HostMemory(String),
    /// A stream is unconnected, closed or wrongly sized.
    #[error("{0}")]
    Stream(String),
    /// A stream's buffer is over [`MAX_STREAM_BYTES`](crate::limits::MAX_STREAM_BYTES).
    #[error("{0}")]
    StreamSize(String),
    /// The user's code at the host's end of a stream failed.
    #[error("{message}")]
    #[non_exhaustive]
    Callback {
        /// Names the stream.
        message: String,
        /// What that code reported.
        #[source]
        cause: Cause,
    },
    /// A wait for a stream ran out of time.
    #[error("{0}")]
    Timeout(String),
    /// A device is unsuitable, or an Engine is not loaded.
    #[error("{0}")]
    Device(String),
    /// A vertex failed.
    #[error("{message}")]
    #[non_exhaustive]
    Vertex {
        /// Names the vertex, its compute set and its tile.
        message: String,
        /// What the vertex itself reported.
        #[source]
        cause: Option<Cause>,
    },
    /// C++ did not compile or load. It carries the compiler's message.
    #[error("{0}")]
    Codelet(String),
    /// A file could not be read or written.
    #[error("cannot use {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: std::path::PathBuf,
        /// What the system reported.
        source: std::io::Error,
    },
    /// A program is malformed, or has aborted.
    #[error("{0}")]
    Program(String),
    /// A [`Transport`](crate::Transport) failed.
    #[error("the exchange between processes failed: {cause}")]
    #[non_exhaustive]
    Transport {
        /// What it reported.
        #[source]
        cause: Cause,
    },
    /// An [`Observer`](crate::Observer) stopped the work.
    #[error("interrupted")]
    Interrupted(#[source] Cause),
}

/// Returns an error of the given kind with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::support::error::Error::$kind(format!($($message)*)))
    };
}

/// Fails unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)*) => {
        match $condition {
            true => {}
            false => $crate::support::error::fail!($kind, $($message)*),
        }
    };
}

pub(crate) use {ensure, fail};
