//! Format version 2.
//!
//! It adds all the source lines of a step, the IPUs and the start of each span, and whether a memory report counts
//! only the variables. The parts that are unchanged are those of version 1. Like that, it uses no type or constant
//! from the rest of the crate.

use serde::{Deserialize, Serialize};

use super::v1;
pub use super::v1::{
    EstimateSource, Machine, Moment, MomentRange, NUM_ACTIVITIES, NUM_CATEGORIES, Resident, StepKind,
};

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
        MemoryReport {
            capacity: old.capacity,
            peak: old.peak,
            always_live: old.always_live,
            categories: old.categories,
            peak_moment: old.peak_moment,
            moments: old.moments,
            residents: old.residents,
            footprints: old.footprints,
            counts_only_variables: false,
        }
    }
}

impl Profile {
    /// Whether its tables agree with each other, and every index that a reader follows is in range.
    pub fn is_consistent(&self) -> bool {
        let tiles = self.memory.peak.len();
        self.memory.is_consistent()
            && (1.0..f64::INFINITY).contains(&self.machine.clock_frequency)
            && self.steps.iter().all(StepProfile::is_consistent)
            && has_shape(&self.tile_cycles, NUM_ACTIVITIES, tiles)
            && (0..tiles).all(|tile| column_sum(&self.tile_cycles, tile) == self.total_cycles.into())
            && self.timeline.iter().all(|span| span.step < self.steps.len())
            && self.timeline.iter().all(|span| span.first_ipu.max(span.num_ipus.wrapping_sub(1)) < MAX_IPUS)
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
    }
}

fn has_shape(table: &[Vec<u64>], rows: usize, columns: usize) -> bool {
    table.len() == rows && table.iter().all(|row| row.len() == columns)
}

fn column_sum(table: &[Vec<u64>], column: usize) -> u128 {
    table.iter().map(|row| u128::from(row[column])).sum()
}
