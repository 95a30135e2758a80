//! The contents of a remote buffer. A row takes memory once it is written, and reads as zeros until then.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::limits::{copied, host_is_full};

/// By replica and row.
#[derive(Default)]
pub(super) struct RemoteRows(FxHashMap<(usize, usize), Vec<u8>>);

impl RemoteRows {
    pub fn read(&self, replica: usize, row: usize, bytes: &mut [u8]) {
        match self.0.get(&(replica, row)) {
            Some(stored) => bytes.copy_from_slice(stored),
            None => bytes.fill(0),
        }
    }

    pub fn write(&mut self, replica: usize, row: usize, bytes: &[u8]) -> Result<()> {
        match self.0.get_mut(&(replica, row)) {
            Some(stored) => stored.copy_from_slice(bytes),
            None => {
                self.0.try_reserve(1).map_err(|_| host_is_full(bytes.len()))?;
                self.0.insert((replica, row), copied(bytes)?);
            }
        }
        Ok(())
    }
}
