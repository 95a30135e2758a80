//! Profiles and memory reports as files: JSON with a format version.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::cost::{Activity, TRAFFIC_BINS};
use crate::error::{Error, Result, ensure};
use crate::memory::{MemoryCategory, MemoryReport};

/// Raise it with any change to what is saved, and keep reading the earlier ones.
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u64,
    contents: T,
}

fn io_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}

/// A reader finds the old file or all of the new one, whatever happens meanwhile.
#[doc(hidden)]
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

fn encode<T: Serialize>(format: &str, contents: &T) -> String {
    serde_json::to_string(&Envelope { format: format.to_owned(), version: VERSION, contents })
        .unwrap_or_default()
}

fn decode<T: DeserializeOwned>(
    wanted: &str,
    origin: &str,
    json: &[u8],
    is_consistent: fn(&T) -> bool,
) -> Result<T> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    let damaged = |error| Error::Value(format!("{origin} is damaged, or is no {wanted}: {error}"));
    let Envelope { format, version, contents: serde::de::IgnoredAny } =
        serde_json::from_slice(json).map_err(damaged)?;
    ensure!(format == wanted, Value, "{origin} holds {format:?}, not {wanted:?}");
    ensure!(
        version <= VERSION,
        Value,
        "{origin} has format version {version}, which is newer than this ipupy's {VERSION}; upgrade to read it"
    );
    let Envelope { contents, .. } = serde_json::from_slice(json).map_err(damaged)?;
    ensure!(
        version > 0 && is_consistent(&contents),
        Value,
        "{origin} is damaged: its tables do not agree with each other"
    );
    Ok(contents)
}

macro_rules! saved {
    ($type:ident, $format:literal) => {
        impl $type {
            /// Writes a JSON file, atomically. Every later release can read it.
            pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
                write_atomically(path.as_ref(), &self.to_json())
            }

            /// Reads what `save` has written. A damaged or newer file is an [`Error::Value`].
            pub fn load(path: impl AsRef<Path>) -> Result<$type> {
                let path = path.as_ref();
                Self::from_json(&std::fs::read(path).map_err(io_error(path))?, &path.display().to_string())
            }

            #[doc(hidden)]
            pub fn to_json(&self) -> String {
                encode($format, self)
            }

            #[doc(hidden)]
            pub fn from_json(json: &[u8], origin: &str) -> Result<$type> {
                decode($format, origin, json, Self::is_consistent)
            }
        }
    };
}

saved!(Profile, "ipupy profile");
saved!(MemoryReport, "ipupy memory report");

impl MemoryReport {
    /// Whether every index that its methods use is in range.
    fn is_consistent(&self) -> bool {
        let tiles = self.peak.len();
        tiles > 0
            && self.categories.len() == MemoryCategory::ALL.len()
            && self.categories.iter().chain([&self.always_live]).all(|bytes| bytes.len() == tiles)
            && (0..tiles).all(|tile| {
                self.categories.iter().map(|bytes| u128::from(bytes[tile])).sum::<u128>()
                    == self.peak[tile].into()
            })
            && self.peak_moment.len() == tiles
            && self.peak_moment.iter().flatten().all(|&moment| (moment as usize) < self.moments.len())
            && self.residents.iter().all(|resident| resident.footprint < self.footprints.len())
    }
}

impl Profile {
    fn is_consistent(&self) -> bool {
        let tiles = self.memory.peak.len();
        self.memory.is_consistent()
            && self.machine.clock_frequency >= 1.0
            && self.tile_cycles.len() == Activity::ALL.len()
            && self.tile_cycles.iter().all(|cycles| cycles.len() == tiles)
            && (0..tiles).all(|tile| {
                self.tile_cycles.iter().map(|cycles| u128::from(cycles[tile])).sum::<u128>()
                    == self.total_cycles.0.into()
            })
            && self.timeline.iter().all(|span| span.step < self.steps.len())
            && self.tile_traffic.iter().all(|&(from, to, _)| from.max(to) < TRAFFIC_BINS.min(tiles))
            && self.ipu_traffic.iter().all(|&(from, to, _)| from.max(to) < crate::limits::MAX_IPUS)
    }
}
