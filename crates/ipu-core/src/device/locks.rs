//! Locks on chips, between processes. The kernel frees them when their holder dies.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::support::error::{Error, Result};
use crate::support::files::{make_private, user};

/// All of a user's processes must agree on this, so no environment variable has a say in it.
fn directory() -> PathBuf {
    format!("/tmp/ipupy-{}", user()).into()
}

pub(super) struct ChipLock {
    file: File,
    process: u32,
}

impl ChipLock {
    /// `None` if another device holds the chip.
    pub fn try_take(machine: &str, chip: u32) -> Result<Option<ChipLock>> {
        ChipLock::try_take_in(&directory(), machine, chip)
    }

    fn try_take_in(directory: &Path, machine: &str, chip: u32) -> Result<Option<ChipLock>> {
        let failed =
            |error| Error::Device(format!("cannot keep device locks in {}: {error}", directory.display()));
        make_private(directory).map_err(failed)?;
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

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    #[cfg_attr(miri, ignore = "it uses files")]
    fn locks_stay_in_a_folder_that_no_other_user_can_reach() {
        let scratch = tempfile::tempdir().unwrap();
        let directory = scratch.path().join("locks");
        assert!(ChipLock::try_take_in(&directory, "../machine", 0).unwrap().is_some());
        assert_eq!(scratch.path().read_dir().unwrap().count(), 1);
        assert_eq!(directory.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o777)).unwrap();
        let refusal = ChipLock::try_take_in(&directory, "machine", 0).err().unwrap();
        assert!(refusal.to_string().contains("other users"));
    }
}
