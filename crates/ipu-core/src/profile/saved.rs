//! Saving and loading profiles and memory reports. The formats of the files are in [`wire`].

use std::path::Path;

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

            #[doc(hidden)]
            pub fn to_json(&self) -> String {
                wire::encode(self)
            }

            #[doc(hidden)]
            pub fn from_json(json: &[u8], origin: &str) -> Result<$type> {
                wire::decode(json, origin)
            }
        }
    };
}

saved!(Profile);
saved!(MemoryReport);

impl MemoryReport {
    /// Whether a file says that it holds one of these.
    #[doc(hidden)]
    pub fn is_saved_in(path: &Path) -> bool {
        std::fs::read(path).is_ok_and(|json| wire::holds::<MemoryReport>(&json))
    }
}
