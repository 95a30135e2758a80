//! Format version 1, which release 0.1.0 writes.
//!
//! Users have files in this format, so these types never change. They use no type or constant from the rest of
//! the crate, since a change to that would change the format too.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub const VERSION: u64 = 1;
/// The rows of `tile_cycles`: compute, exchange, global exchange, host exchange and sync.
pub const NUM_ACTIVITIES: usize = 5;
/// The rows of `categories`: variables, constants, message buffers, vertex state, vertex code, control code,
/// exchange code and reserved.
pub const NUM_CATEGORIES: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub total_cycles: u64,
    pub steps: Vec<StepProfile>,
    pub memory: MemoryReport,
    pub machine: Machine,
    /// For each activity, the cycles of each tile.
    pub tile_cycles: Vec<Vec<u64>>,
    pub timeline: Vec<Span>,
    /// The most groups of neighbouring tiles that `tile_traffic` tells apart.
    pub traffic_bins: usize,
    /// The sending group of tiles, the receiving group, and the bytes between them.
    pub tile_traffic: Vec<(usize, usize, u64)>,
    /// The sending IPU, the receiving IPU, and the bytes between them.
    pub ipu_traffic: Vec<(usize, usize, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct StepProfile {
    pub name: String,
    pub kind: StepKind,
    pub count: u64,
    pub cycles: u64,
    pub bytes: u64,
    pub balance: f64,
    pub estimate_source: EstimateSource,
    pub source_line: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Compute,
    Copy,
    Exchange,
    GlobalExchange,
    HostExchange,
    Sync,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EstimateSource {
    Modelled,
    Given,
    Counted,
    Guessed,
}

#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub version: String,
    pub num_ipus: usize,
    pub replicas: usize,
    /// In hertz.
    pub clock_frequency: f64,
}

/// All executions of one appearance of a step in the program's text.
#[derive(Serialize, Deserialize)]
pub struct Span {
    /// An index into the profile's `steps`.
    pub step: usize,
    pub count: u64,
    /// How much later the slowest tile finishes because of these executions.
    pub cycles: u64,
    /// How many of those cycles the mean tile waits.
    pub sync: u64,
}

#[derive(Serialize, Deserialize)]
pub struct MemoryReport {
    /// The bytes of a tile, or `None` on a CPU target, which has no limit.
    pub capacity: Option<u64>,
    pub peak: Vec<u64>,
    pub always_live: Vec<u64>,
    /// For each category, the bytes on each tile at that tile's peak.
    pub categories: Vec<Vec<u64>>,
    /// For each tile, the index in `moments` of its peak, or `None` if it holds the same throughout.
    pub peak_moment: Vec<Option<u32>>,
    pub moments: Vec<Moment>,
    pub residents: Vec<Resident>,
    /// Each footprint lists tiles in order, with the bytes on them.
    pub footprints: Vec<Vec<(u32, u64)>>,
}

/// A step of the program, with the bytes on all tiles that are live there but not always.
#[derive(Serialize, Deserialize)]
pub struct Moment {
    pub name: Arc<str>,
    pub live_bytes: u64,
}

/// A variable, or the message buffers of a step.
#[derive(Serialize, Deserialize)]
pub struct Resident {
    pub name: String,
    /// An index into the report's `footprints`.
    pub footprint: usize,
    /// The moments at which it is live, or `None` if it always is.
    pub live: Option<Vec<MomentRange>>,
}

/// Indices into a report's `moments`. Both ends are included.
#[derive(Serialize, Deserialize)]
pub struct MomentRange {
    pub start: usize,
    pub end: usize,
}
