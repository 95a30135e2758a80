//! Allocation that fails with an error, where the standard library would abort.

use crate::support::error::{Error, Result};
use crate::support::text::grouped;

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
