//! The limits on what a graph may hold. Going beyond one is an error, never a crash.

use crate::error::{Error, Result};
use crate::text::grouped;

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
/// The most IPUs of a target.
pub const MAX_IPUS: usize = 256;
/// The most tiles of a target, over all of its IPUs.
pub const MAX_TILES: usize = 1 << 22;
/// The largest buffer of a stream, for one replica, and the largest row of a remote buffer: 128 MiB.
pub const MAX_STREAM_BYTES: usize = crate::ring::MAX_CAPACITY;
/// The most host threads of an Engine.
pub const MAX_THREADS: usize = 1024;

/// Growing a vector whose size follows from the user's numbers, without aborting if the host is full.
pub(crate) trait Grow<T> {
    fn make_room(&mut self, additional: usize) -> Result<()>;
    fn try_push(&mut self, item: T) -> Result<()>;
}

impl<T> Grow<T> for Vec<T> {
    #[inline]
    fn make_room(&mut self, additional: usize) -> Result<()> {
        self.try_reserve(additional)
            .map_err(|_| host_is_full(self.len().saturating_add(additional).saturating_mul(size_of::<T>())))
    }

    #[inline]
    fn try_push(&mut self, item: T) -> Result<()> {
        self.make_room(1)?;
        self.push(item);
        Ok(())
    }
}

/// `vec![item; len]`, or an error.
pub(crate) fn filled<T: Clone>(item: T, len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.make_room(len)?;
    items.resize(len, item);
    Ok(items)
}

/// `items.to_vec()`, or an error.
pub(crate) fn copied<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    copy.make_room(items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}

#[cold]
pub(crate) fn host_is_full(bytes: usize) -> Error {
    Error::HostMemory(format!(
        "the host has no memory for another {} bytes; use a smaller graph",
        grouped(bytes)
    ))
}
