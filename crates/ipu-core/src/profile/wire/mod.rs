//! The saved forms of a profile and a memory report: JSON with a format version.
//!
//! Each version has types of its own, so the live types can change without changing any file. Only the latest
//! version is written, and only it is converted to and from the live types. An older file is first upgraded to it.
//!
//! To change what is saved once a version has been released:
//!
//! 1. Copy the latest version's file, raise its `VERSION` and change its types. Move the checks of consistency there.
//! 2. In the new file, implement `From` for the types of the version before, filling in what is new.
//! 3. Here, point `latest` at it, and extend the chain of upgrades in each `read`.
//! 4. Follow the compiler's errors through `convert.rs`. The HTML report reads the latest form too.
//! 5. Add a sample of each kind of file to `tests/saved`, and keep the old ones.

mod convert;
mod v1;
mod v2;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use v2 as latest;

use super::Profile;
use crate::support::error::{Error, Result, ensure};
use crate::support::memory_report::MemoryReport;

const INCONSISTENT: &str = "its tables do not agree with each other";

/// A live type that can be the contents of a file.
pub(super) trait Saved: Sized {
    /// What the file says that it holds.
    const FORMAT: &str;

    /// The type in the latest version of the format.
    type Latest: Serialize + Into<Self> + for<'a> From<&'a Self>;

    /// Reads a file of any version, and upgrades it to the latest.
    fn read(file: &File) -> Result<Self::Latest>;
}

impl Saved for Profile {
    const FORMAT: &str = "ipupy profile";
    type Latest = latest::Profile;

    fn read(file: &File) -> Result<latest::Profile> {
        let upgraded = match file.version {
            v1::VERSION => file.contents::<v1::Profile>()?.into(),
            v2::VERSION => file.contents()?,
            _ => return Err(file.unknown_version()),
        };
        file.checked(upgraded, latest::Profile::is_consistent)
    }
}

impl Saved for MemoryReport {
    const FORMAT: &str = "ipupy memory report";
    type Latest = latest::MemoryReport;

    fn read(file: &File) -> Result<latest::MemoryReport> {
        let upgraded = match file.version {
            v1::VERSION => file.contents::<v1::MemoryReport>()?.into(),
            v2::VERSION => file.contents()?,
            _ => return Err(file.unknown_version()),
        };
        file.checked(upgraded, latest::MemoryReport::is_consistent)
    }
}

/// The outermost object of a file, which is the same in every version.
#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u64,
    contents: T,
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<Envelope<T>> {
    // Some editors put a byte order mark at the start of a file.
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
}

fn damaged(origin: &str, format: &str, error: serde_json::Error) -> Error {
    Error::Value(format!("{origin} is damaged, or is no {format}: {error}"))
}

/// A file whose format and version are known, and whose contents are still to be read.
pub(super) struct File<'a> {
    json: &'a [u8],
    /// What error messages call the file.
    origin: &'a str,
    format: &'a str,
    version: u64,
}

impl File<'_> {
    fn contents<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(parse(self.json).map_err(|error| damaged(self.origin, self.format, error))?.contents)
    }

    fn checked<T>(&self, contents: T, is_consistent: fn(&T) -> bool) -> Result<T> {
        ensure!(is_consistent(&contents), Value, "{} is damaged: {INCONSISTENT}", self.origin);
        Ok(contents)
    }

    fn unknown_version(&self) -> Error {
        let (origin, version, latest) = (self.origin, self.version, latest::VERSION);
        Error::Value(if version > latest {
            format!(
                "{origin} has format version {version}, which is newer than this ipupy's {latest}; upgrade to read it"
            )
        } else {
            format!("{origin} is damaged: there is no format version {version}")
        })
    }
}

/// The text of a file in the latest version.
pub(super) fn encode<T: Saved>(report: &T) -> String {
    let envelope = Envelope {
        format: T::FORMAT.to_owned(),
        version: latest::VERSION,
        contents: T::Latest::from(report),
    };
    // Writing to a string fails only on a map whose keys are not strings, and no version has one.
    serde_json::to_string(&envelope).unwrap_or_default()
}

/// Reads a file of any version. Error messages call it `origin`.
pub(super) fn decode<T: Saved>(json: &[u8], origin: &str) -> Result<T> {
    let Envelope { format, version, contents: IgnoredAny } =
        parse(json).map_err(|error| damaged(origin, T::FORMAT, error))?;
    ensure!(format == T::FORMAT, Value, "{origin} holds {format:?}, not {:?}", T::FORMAT);
    Ok(T::read(&File { json, origin, format: T::FORMAT, version })?.into())
}

/// Whether a file says that it holds a `T`.
pub(super) fn holds<T: Saved>(json: &[u8]) -> bool {
    parse::<IgnoredAny>(json).is_ok_and(|envelope| envelope.format == T::FORMAT)
}
