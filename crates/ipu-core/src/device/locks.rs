//! Locks on chips, between processes. The kernel frees them when their holder dies.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use crate::support::error::{Error, Result};
use crate::support::files::{make_private, user};

fn directory() -> PathBuf {
    std::env::temp_dir().join(format!("ipupy-{}", user()))
}

pub(super) struct ChipLock {
    file: File,
    process: u32,
}

impl ChipLock {
    /// `None` if another device holds the chip.
    pub fn try_take(machine: &str, chip: u32) -> Result<Option<ChipLock>> {
        let directory = directory();
        let failed =
            |error| Error::Device(format!("cannot keep device locks in {}: {error}", directory.display()));
        make_private(&directory).map_err(failed)?;
        // The name is the user's text, so nothing in it may act as a path.
        let escape = |byte: u8| {
            if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("%{byte:02x}") }
        };
        let path = directory.join(format!("{}.{chip}.lock", machine.bytes().map(escape).collect::<String>()));
        let file = File::options().create(true).append(true).open(path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(ChipLock { file, process: std::process::id() })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }
}

impl Drop for ChipLock {
    fn drop(&mut self) {
        // A forked child shares the lock: it must not free it, nor keep it from being freed.
        if self.process == std::process::id() {
            let _ = self.file.unlock();
        }
    }
}
