//! Profiles and memory reports as files: JSON with a format version.

use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::cost::{Activity, TRAFFIC_BINS};
use crate::error::{Error, Result, ensure};
use crate::files::{io_error, write_atomically};
use crate::memory::{MemoryCategory, MemoryReport};

/// Raise it with any change to what is saved, and keep reading the earlier ones.
const VERSION: u64 = 1;
const MEMORY_FORMAT: &str = "ipupy memory report";

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u64,
    contents: T,
}

fn encode<T: Serialize>(format: &str, contents: &T) -> String {
    serde_json::to_string(&Envelope { format: format.to_owned(), version: VERSION, contents })
        .unwrap_or_default()
}

fn without_byte_order_mark(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}

fn decode<T: DeserializeOwned>(
    wanted: &str,
    origin: &str,
    json: &[u8],
    is_consistent: fn(&T) -> bool,
) -> Result<T> {
    let json = without_byte_order_mark(json);
    let damaged = |error| Error::Value(format!("{origin} is damaged, or is no {wanted}: {error}"));
    let Envelope { format, version, contents: IgnoredAny } = serde_json::from_slice(json).map_err(damaged)?;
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
    ($type:ident, $format:expr) => {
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
saved!(MemoryReport, MEMORY_FORMAT);

impl MemoryReport {
    /// Whether a file says that it holds one of these.
    #[doc(hidden)]
    pub fn is_saved_in(path: &Path) -> bool {
        let json = std::fs::read(path).unwrap_or_default();
        serde_json::from_slice::<Envelope<IgnoredAny>>(without_byte_order_mark(&json))
            .is_ok_and(|envelope| envelope.format == MEMORY_FORMAT)
    }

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
            && self.traffic_bins == TRAFFIC_BINS
            && self.tile_traffic.iter().all(|&(from, to, _)| from.max(to) < TRAFFIC_BINS.min(tiles))
            && self.ipu_traffic.iter().all(|&(from, to, _)| from.max(to) < crate::limits::MAX_IPUS)
    }
}
