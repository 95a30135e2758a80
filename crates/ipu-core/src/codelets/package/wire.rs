//! The format of a `.gp` file. Files of a released version keep opening, so a change needs a new version.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::error::{Error, Result, ensure, fail};

const FORMAT: &str = "ipupy codelets";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u32,
    contents: T,
}

/// One source file with all that it needs to compile. Paths are relative to a folder that held them all.
#[derive(Serialize, Deserialize)]
pub(super) struct Unit {
    pub source: PathBuf,
    pub flags: Vec<String>,
    pub include_dirs: Vec<PathBuf>,
    /// The headers that `-include` puts before the source.
    pub forced_includes: Vec<PathBuf>,
    /// The source and its own headers.
    pub files: BTreeMap<PathBuf, Contents>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Contents {
    Text(String),
    /// For a file that is not UTF-8.
    Bytes(Vec<u8>),
}

impl Contents {
    pub fn new(bytes: Vec<u8>) -> Contents {
        String::from_utf8(bytes).map_or_else(|error| Contents::Bytes(error.into_bytes()), Contents::Text)
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Contents::Text(text) => text.as_bytes(),
            Contents::Bytes(bytes) => bytes,
        }
    }
}

pub(super) fn encode(units: &[Unit]) -> Result<String> {
    serde_json::to_string_pretty(&Envelope { format: FORMAT.to_owned(), version: VERSION, contents: units })
        .map(|text| text + "\n")
        .map_err(|error| Error::Codelet(format!("cannot write a .gp file: {error}")))
}

/// Whether a file begins as one of ours does, even if the rest is damaged.
pub(super) fn is_ours(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64)]);
    start.starts_with('{') && start.contains(FORMAT)
}

pub(super) fn decode(bytes: &[u8], path: &Path) -> Result<Vec<Unit>> {
    let name = path.display();
    ensure!(
        is_ours(bytes),
        Codelet,
        "{name} was not made by ipupy's popc. A .gp file from Poplar's SDK holds the chip's machine code, which is \
         unsupported. Delete it and build it again after `eval \"$(ipupy sdk)\"`, or add the C++ source instead"
    );
    let damaged = |error| Error::Codelet(format!("{name} is damaged ({error}); build it again with popc"));
    let envelope: Envelope<serde_json::Value> = serde_json::from_slice(bytes).map_err(damaged)?;
    ensure!(
        envelope.version == VERSION,
        Codelet,
        "{name} has format version {}, and this ipupy reads version {VERSION}; upgrade ipupy, or build the file again \
         with popc",
        envelope.version
    );
    let units: Vec<Unit> = serde_json::from_value(envelope.contents).map_err(damaged)?;
    for unit in &units {
        let paths = unit.files.keys().chain(&unit.include_dirs).chain(&unit.forced_includes);
        for inner in paths.chain([&unit.source]) {
            if !inner.components().all(|part| matches!(part, Component::Normal(_))) {
                fail!(
                    Codelet,
                    "{name} is damaged (the path {inner:?} leads out of it); build it again with popc"
                );
            }
        }
    }
    Ok(units)
}
