//! Profiles and memory reports.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

use ipu_core::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

// Activity
implements!(Activity: Clone + Copy + Debug + PartialEq + Eq + Hash);
implements!(Activity: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { Activity: Compute = 0, Exchange = 1, GlobalExchange = 2, HostExchange = 3, Sync = 4 }
const _: &[Activity] = Activity::ALL;

const fn activity_name(this: Activity) -> &'static str {
    Activity::name(this)
}

// EstimateSource
implements!(EstimateSource: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize);
implements!(EstimateSource: DeserializeOwned);
implements!(EstimateSource: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { EstimateSource: Modelled = 0, Given = 1, Counted = 2, Guessed = 3 }

const fn estimate_source_name(this: EstimateSource) -> &'static str {
    EstimateSource::name(this)
}

// StepKind
implements!(StepKind: Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + DeserializeOwned);
implements!(StepKind: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { StepKind: Compute = 0, Copy = 1, Exchange = 2, GlobalExchange = 3, HostExchange = 4, Sync = 5 }

const fn step_kind_activity(this: StepKind) -> Activity {
    StepKind::activity(this)
}

const fn step_kind_name(this: StepKind) -> &'static str {
    StepKind::name(this)
}

// MemoryCategory
implements!(MemoryCategory: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
implements!(MemoryCategory: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
variants! { MemoryCategory:
    Variables = 0,
    Constants = 1,
    MessageBuffers = 2,
    VertexState = 3,
    VertexCode = 4,
    ControlCode = 5,
    ExchangeCode = 6,
    Reserved = 7,
}
const _: &[MemoryCategory] = MemoryCategory::ALL;

const fn memory_category_name(this: MemoryCategory) -> &'static str {
    MemoryCategory::name(this)
}

// MemoryReport
implements!(MemoryReport: Clone + PartialEq + Serialize + DeserializeOwned + Display + Debug);
implements!(MemoryReport: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&MemoryReport) -> Option<u64> = MemoryReport::bytes_per_tile;
const _: fn(&MemoryReport) -> &[u64] = MemoryReport::peak_bytes;
const _: fn(&MemoryReport) -> &[u64] = MemoryReport::always_live_bytes;
const _: fn(&MemoryReport) -> bool = MemoryReport::counts_only_variables;
const _: fn(&MemoryReport, MemoryCategory) -> &[u64] = MemoryReport::by_category;
const _: fn(&MemoryReport) -> TileId = MemoryReport::fullest_tile;

fn memory_report_peak_step(this: &MemoryReport, tile: impl Into<TileId>) -> Option<&str> {
    MemoryReport::peak_step(this, tile)
}

fn memory_report_largest(this: &MemoryReport, tile: impl Into<TileId>, n: usize) -> Vec<(&str, u64)> {
    MemoryReport::largest(this, tile, n)
}

fn memory_report_save(this: &MemoryReport, path: impl AsRef<Path>) -> Result<()> {
    MemoryReport::save(this, path)
}

fn memory_report_load(path: impl AsRef<Path>) -> Result<MemoryReport> {
    MemoryReport::load(path)
}

// Profile
implements!(Profile: Display + Clone + Debug + PartialEq + Serialize + DeserializeOwned);
implements!(Profile: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&Profile) -> Cycles = Profile::total_cycles;
const _: fn(&Profile) -> &[StepProfile] = Profile::steps;
const _: fn(&Profile) -> &Arc<MemoryReport> = Profile::memory;
const _: fn(&Profile) -> f64 = Profile::seconds;
const _: fn(&Profile, Activity) -> &[u64] = Profile::tile_cycles;

fn profile_save(this: &Profile, path: impl AsRef<Path>) -> Result<()> {
    Profile::save(this, path)
}

fn profile_load(path: impl AsRef<Path>) -> Result<Profile> {
    Profile::load(path)
}

fn profile_to_trace(this: &Profile, path: impl AsRef<Path>) -> Result<()> {
    Profile::to_trace(this, path)
}

// StepProfile
implements!(StepProfile: Clone + Debug + PartialEq + Serialize + DeserializeOwned);
implements!(StepProfile: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { StepProfile:
    name: String,
    kind: StepKind,
    count: u64,
    cycles: Cycles,
    bytes: u64,
    balance: f64,
    estimate_source: EstimateSource,
    source_line: Option<String>,
    source_lines: Vec<String>,
}
