//! Saving and loading profiles and memory reports. The formats of the files are in [`wire`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::autosave::{MEMORY_FILE, PROFILE_FILE};
use super::{Profile, wire};
use crate::support::error::Result;
use crate::support::files::{io_error, write_atomically};
use crate::support::memory_report::MemoryReport;

macro_rules! saved {
    ($type:ident) => {
        impl $type {
            /// Writes a JSON file, atomically. Every later release can read it.
            pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
                write_atomically(path.as_ref(), &self.to_json())
            }

            /// Reads what `save` has written. A damaged or newer file is an [`Error::Value`](crate::Error::Value).
            pub fn load(path: impl AsRef<Path>) -> Result<$type> {
                let path = path.as_ref();
                Self::from_json(&std::fs::read(path).map_err(io_error(path))?, &path.display().to_string())
            }

            /// The text that `save` writes.
            pub fn to_json(&self) -> String {
                wire::encode(self)
            }

            /// Like `load`, from the text itself. Errors call it `origin`.
            pub fn from_json(json: &[u8], origin: &str) -> Result<$type> {
                wire::decode(json, origin)
            }
        }
    };
}

saved!(Profile);
saved!(MemoryReport);

/// What a saved file holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Report {
    /// The profile of a run or an estimate.
    Profile(Box<Profile>),
    /// The memory of a graph, such as one that did not fit.
    Memory(Arc<MemoryReport>),
}

impl Report {
    /// The file that `path` stands for: itself, or the later report if it is a folder of `IPUPY_REPORT`.
    pub fn file(path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        if !path.is_dir() {
            return path.to_owned();
        }
        let (profile, memory) = (path.join(PROFILE_FILE), path.join(MEMORY_FILE));
        let modified = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
        // A pending profile is saved just before a memory report, so that the two can have the same time.
        if modified(&memory).is_some() && modified(&memory) >= modified(&profile) { memory } else { profile }
    }

    /// Reads the [file](Report::file) that `path` stands for, whichever kind of report it holds.
    pub fn load(path: impl AsRef<Path>) -> Result<Report> {
        let file = Report::file(path);
        let (json, origin) = (std::fs::read(&file).map_err(io_error(&file))?, file.display().to_string());
        Ok(match wire::holds::<MemoryReport>(&json) {
            true => Report::Memory(MemoryReport::from_json(&json, &origin)?.into()),
            false => Report::Profile(Profile::from_json(&json, &origin)?.into()),
        })
    }
}
