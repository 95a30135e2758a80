//! Writing files safely.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::Path;

use crate::support::error::{Error, Result};

pub(crate) fn io_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}

/// A reader finds the old file or all of the new one, whatever happens meanwhile.
pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        if target.exists() && !target.is_file() {
            return std::fs::write(&target, text);
        }
        let permissions =
            target.metadata().map_or(PermissionsExt::from_mode(0o666), |file| file.permissions());
        let mut draft = tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(target.parent().unwrap_or(Path::new(".")))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(io_error(path))
}

/// Makes `directory` if it is missing, and fails unless it belongs to this user alone.
pub(crate) fn make_private(directory: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let found = std::fs::symlink_metadata(directory)?;
    match found.is_dir() && found.uid() == user() && found.mode() & 0o077 == 0 {
        true => Ok(()),
        false => Err(std::io::Error::other("it is a link, or other users can reach it; remove it")),
    }
}

pub(crate) fn user() -> u32 {
    // SAFETY: `geteuid` takes nothing, and cannot fail.
    unsafe { libc::geteuid() }
}
