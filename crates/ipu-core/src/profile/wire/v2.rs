//! Format version 2.
//!
//! It adds the source lines, the Blocks and the tiles of each step, the IPUs and the start of each span, each execution
//! of a traced run, and what the findings need. The parts that are unchanged are those of version 1. Like that, it uses no type or constant
//! from the rest of the crate.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::v1;
pub use super::v1::{EstimateSource, Machine, Moment, MomentRange, NUM_ACTIVITIES, NUM_CATEGORIES, StepKind};

pub const VERSION: u64 = 2;
const TRAFFIC_BINS: usize = 64;
const MAX_IPUS: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub total_cycles: u64,
    pub steps: Vec<StepProfile>,
    pub memory: MemoryReport,
    pub machine: Machine,
    /// For each activity, the cycles of each tile.
    pub tile_cycles: Vec<Vec<u64>>,
    pub timeline: Vec<Span>,
    pub executions: Option<Executions>,
    /// For each step, an index into `tile_patterns` and how often that pattern recurs. It is empty if unknown.
    pub step_tiles: Vec<(usize, u64)>,
    /// Each pattern covers all tiles in runs: a number of neighbouring tiles, and the cycles of each of them.
    pub tile_patterns: Vec<Vec<(usize, u64)>>,
    pub slow_movements: Vec<SlowMovement>,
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
    pub source_lines: Vec<String>,
    /// Each path of Blocks in which it ran, with how often it ran there.
    pub count_by_blocks: Vec<(Vec<String>, u64)>,
}

/// All executions of one appearance of a step, on some neighbouring IPUs.
#[derive(Serialize, Deserialize)]
pub struct Span {
    /// An index into the profile's `steps`.
    pub step: usize,
    pub count: u64,
    pub first_ipu: usize,
    pub num_ipus: usize,
    pub start: u64,
    /// How much later the slowest tile of such an IPU finishes because of these executions.
    pub cycles: u64,
    /// How many of those cycles the mean tile waits.
    pub sync: u64,
}

/// Each execution of a step, as one span on each of its IPUs.
#[derive(Serialize, Deserialize)]
pub struct Executions {
    pub spans: Vec<Span>,
    pub is_cut_short: bool,
}

/// The part of a step that a better mapping would save.
#[derive(Serialize, Deserialize)]
pub struct SlowMovement {
    /// An index into the profile's `steps`.
    pub step: usize,
    pub cause: MovementCause,
    pub variable: Option<String>,
    pub cycles: u64,
}

/// A sender and a receiver are the numbers of tiles.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MovementCause {
    Sender(u32),
    Receiver(u32),
    Layout,
}

/// A variable, some code, or the message buffers of a step.
#[derive(Serialize, Deserialize)]
pub struct Resident {
    pub name: String,
    /// An index into the report's `footprints`.
    pub footprint: usize,
    /// The moments at which it is live, or `None` if it always is.
    pub live: Option<Vec<MomentRange>>,
    /// A row of the report's `categories`, if known.
    pub category: Option<usize>,
    pub source_line: Option<Arc<str>>,
}

#[derive(Serialize, Deserialize)]
pub struct Chip {
    pub version: String,
    pub num_ipus: usize,
    /// The bytes of a tile that can hold code.
    pub code_capacity: u64,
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
    pub counts_only_variables: bool,
    pub chip: Option<Chip>,
}

impl From<v1::Profile> for Profile {
    fn from(old: v1::Profile) -> Profile {
        // In version 1 all IPUs went in step, and each span began where the one before it ended.
        let (num_ipus, mut end) = (old.machine.num_ipus.clamp(1, MAX_IPUS), 0u64);
        let span = |v1::Span { step, count, cycles, sync }| {
            let start = end;
            end = end.saturating_add(cycles);
            Span { step, count, first_ipu: 0, num_ipus, start, cycles, sync }
        };
        Profile {
            total_cycles: old.total_cycles,
            steps: old.steps.into_iter().map(Into::into).collect(),
            memory: old.memory.into(),
            machine: old.machine,
            tile_cycles: old.tile_cycles,
            timeline: old.timeline.into_iter().map(span).collect(),
            executions: None,
            step_tiles: Vec::new(),
            tile_patterns: Vec::new(),
            slow_movements: Vec::new(),
            traffic_bins: old.traffic_bins,
            tile_traffic: old.tile_traffic,
            ipu_traffic: old.ipu_traffic,
        }
    }
}

impl From<v1::StepProfile> for StepProfile {
    fn from(old: v1::StepProfile) -> StepProfile {
        let v1::StepProfile { name, kind, count, cycles, bytes, balance, estimate_source, source_line } = old;
        let source_lines = source_line.into_iter().collect();
        StepProfile {
            name,
            kind,
            count,
            cycles,
            bytes,
            balance,
            estimate_source,
            source_lines,
            count_by_blocks: Vec::new(),
        }
    }
}

impl From<v1::MemoryReport> for MemoryReport {
    fn from(old: v1::MemoryReport) -> MemoryReport {
        let resident = |v1::Resident { name, footprint, live }| Resident {
            name,
            footprint,
            live,
            category: None,
            source_line: None,
        };
        MemoryReport {
            capacity: old.capacity,
            peak: old.peak,
            always_live: old.always_live,
            categories: old.categories,
            peak_moment: old.peak_moment,
            moments: old.moments,
            residents: old.residents.into_iter().map(resident).collect(),
            footprints: old.footprints,
            counts_only_variables: false,
            chip: None,
        }
    }
}

impl Profile {
    /// Whether its tables agree with each other, and every index that a reader follows is in range.
    pub fn is_consistent(&self) -> bool {
        let tiles = self.memory.peak.len();
        let spans = || self.timeline.iter().chain(self.executions.iter().flat_map(|each| &each.spans));
        let covers_all =
            |runs: &Vec<(usize, u64)>| runs.iter().map(|run| run.0 as u128).sum::<u128>() == tiles as u128;
        let is_in_range = |movement: &SlowMovement| {
            movement.step < self.steps.len()
                && match movement.cause {
                    MovementCause::Sender(tile) | MovementCause::Receiver(tile) => (tile as usize) < tiles,
                    MovementCause::Layout => true,
                }
        };
        self.memory.is_consistent()
            && (1.0..f64::INFINITY).contains(&self.machine.clock_frequency)
            && self.steps.iter().all(StepProfile::is_consistent)
            && has_shape(&self.tile_cycles, NUM_ACTIVITIES, tiles)
            && (0..tiles).all(|tile| column_sum(&self.tile_cycles, tile) == self.total_cycles.into())
            && spans().all(|span| span.step < self.steps.len())
            && spans().all(|span| span.first_ipu.max(span.num_ipus.wrapping_sub(1)) < MAX_IPUS)
            && [0, self.steps.len()].contains(&self.step_tiles.len())
            && self.step_tiles.iter().all(|&(pattern, _)| pattern < self.tile_patterns.len())
            && self.tile_patterns.iter().all(covers_all)
            && self.slow_movements.iter().all(is_in_range)
            && self.traffic_bins == TRAFFIC_BINS
            && self.tile_traffic.iter().all(|&(from, to, _)| from.max(to) < TRAFFIC_BINS.min(tiles))
            && self.ipu_traffic.iter().all(|&(from, to, _)| from.max(to) < MAX_IPUS)
    }
}

impl StepProfile {
    /// Whether it can be saved. Another serde format can bring in a NaN or an infinity, but JSON has neither.
    pub fn is_consistent(&self) -> bool {
        self.balance.is_finite()
    }
}

impl MemoryReport {
    /// Whether its tables agree with each other, and every index that a reader follows is in range.
    pub fn is_consistent(&self) -> bool {
        let tiles = self.peak.len();
        tiles > 0
            && self.always_live.len() == tiles
            && has_shape(&self.categories, NUM_CATEGORIES, tiles)
            && (0..tiles).all(|tile| column_sum(&self.categories, tile) == self.peak[tile].into())
            && self.peak_moment.len() == tiles
            && self.peak_moment.iter().flatten().all(|&moment| (moment as usize) < self.moments.len())
            && self.residents.iter().all(|resident| resident.footprint < self.footprints.len())
            && self.residents.iter().flat_map(|resident| resident.category).all(|row| row < NUM_CATEGORIES)
            && self.chip.as_ref().is_none_or(|chip| chip.num_ipus > 0 && tiles.is_multiple_of(chip.num_ipus))
    }
}

fn has_shape(table: &[Vec<u64>], rows: usize, columns: usize) -> bool {
    table.len() == rows && table.iter().all(|row| row.len() == columns)
}

fn column_sum(table: &[Vec<u64>], column: usize) -> u128 {
    table.iter().map(|row| u128::from(row[column])).sum()
}
