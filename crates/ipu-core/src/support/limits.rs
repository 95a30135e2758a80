//! The limits on what a graph may hold. Going beyond one is an error, never a crash.

/// The most dimensions of a tensor.
pub const MAX_RANK: usize = 32;
/// The most elements of a variable or a view.
pub const MAX_ELEMENTS: usize = 1 << 48;
/// The deepest nesting of programs, and of views that cannot be simplified.
pub const MAX_NESTING: usize = 1024;
/// The most parts of a program, counting a part again each time that it appears.
pub const MAX_PROGRAM_SIZE: usize = 1 << 22;
/// The most variables and constants of a graph.
pub const MAX_VARIABLES: usize = (1 << 24) - 1;
/// The most vertices of a compute set.
pub const MAX_VERTICES: usize = 1 << 28;
/// The most separate runs of elements in a tensor that is mapped, copied or connected.
pub const MAX_RUNS: usize = 1 << 28;
/// The most runs that a Copy may rearrange, as in a transposition. The largest system holds fewer elements.
pub(crate) const MAX_REARRANGED_RUNS: usize = 1 << 38;
/// The most IPUs of a target.
pub const MAX_IPUS: usize = 256;
/// The most tiles of a target, over all of its IPUs.
pub const MAX_TILES: usize = 1 << 22;
/// The largest buffer of a stream, for one replica, and the largest row of a remote buffer: 128 MiB.
pub const MAX_STREAM_BYTES: usize = 128 << 20;
/// The most executions of steps that a trace keeps. An execution counts once for each IPU that takes part in it.
pub const MAX_TRACED_EXECUTIONS: usize = 100_000;
/// The most host threads of an Engine.
pub const MAX_THREADS: usize = 1024;
