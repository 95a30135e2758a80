//! The folder in which compiled codelets are kept. An entry's name is a hash of everything that went into it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File, include_dir};
use xxhash_rust::xxh3::Xxh3;

use crate::support::error::{Error, Result};
use crate::support::files::make_private;

static HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/include");

pub(in crate::codelets) fn failed<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::Codelet(format!("cannot use {}: {error}", path.display()))
}

/// A name for a list of byte strings, which is the same in every process and release.
pub(in crate::codelets) fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut state = Xxh3::new();
    for part in parts {
        state.update(&(part.len() as u64).to_le_bytes());
        state.update(part);
    }
    format!("{:032x}", state.digest128())
}

pub(in crate::codelets) fn bytes_of(text: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    text.as_ref().as_encoded_bytes()
}

/// The folder for what is compiled, which no other user can reach.
pub fn cache_directory() -> Result<PathBuf> {
    let base = dirs::cache_dir().unwrap_or_else(std::env::temp_dir);
    let directory = std::path::absolute(base.join("ipupy")).map_err(failed(&base))?;
    make_private(&directory).map_err(failed(&directory))?;
    Ok(directory)
}

/// Makes a file unless it is there. Other processes see all of it or none, since it arrives by a rename.
pub(in crate::codelets) fn publish(path: PathBuf, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !path.exists() {
        let parent = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(parent).map_err(failed(parent))?;
        let scratch = tempfile::tempdir_in(parent).map_err(failed(parent))?;
        let draft = scratch.path().join(path.file_name().unwrap_or_default());
        make(&draft)?;
        std::fs::rename(&draft, &path).map_err(failed(&path))?;
    }
    Ok(path)
}

pub(in crate::codelets) fn publish_bytes<B: AsRef<[u8]>>(
    path: PathBuf,
    contents: impl FnOnce() -> Result<B>,
) -> Result<PathBuf> {
    publish(path, |draft| std::fs::write(draft, contents()?).map_err(failed(draft)))
}

fn files_in(directory: &'static Dir) -> Vec<&'static File<'static>> {
    let files = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(inner) => files_in(inner),
        DirEntry::File(file) => vec![file],
    };
    directory.entries().iter().flat_map(files).collect()
}

/// The folder of our own headers, which are written out if they are not there yet.
pub(super) fn header_directory() -> Result<PathBuf> {
    let files = files_in(&HEADERS);
    let key = digest(files.iter().flat_map(|file| [bytes_of(file.path()), file.contents()]));
    let directory = cache_directory()?.join(format!("include-{key}"));
    for file in files {
        publish_bytes(directory.join(file.path()), || Ok(file.contents()))?;
    }
    Ok(directory)
}
