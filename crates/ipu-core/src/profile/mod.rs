//! Where a program's cycles go: each step's cost, times how often it ran.

mod estimate;
mod summary;
mod tally;

use std::sync::Arc;

pub(crate) use estimate::count_segments;
use rustc_hash::FxHashMap;
pub(crate) use tally::Tally;

use crate::compile::Executable;
use crate::cost::{Activity, EstimateSource, StepKind, Timeline};
use crate::error::{Result, ensure};
use crate::ids::Cycles;
use crate::memory::MemoryReport;

/// The predicted cycles and memory of one run. `Display` gives its summary.
///
/// Its size does not depend on how often a loop ran. Where replicas diverge, it describes the slowest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The length of the run.
    pub total_cycles: Cycles,
    /// The steps that ran, in the order of the program's text.
    pub steps: Vec<StepProfile>,
    /// The memory of each tile.
    pub memory: Arc<MemoryReport>,
    machine: Machine,
    tile_cycles: Vec<Vec<u64>>,
}

/// What a profile says about the machine.
#[derive(Clone, Debug, PartialEq)]
struct Machine {
    version: String,
    num_ipus: usize,
    replicas: usize,
    clock_frequency: f64,
}

/// All executions of one step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StepProfile {
    /// From the user's names: `block/compute set`, `compute set (inputs)`, `copy a -> b`.
    pub name: String,
    /// What it does.
    pub kind: StepKind,
    /// How often it ran.
    pub count: u64,
    /// The time of its slowest tile, with the sync before it, over all executions. Steps with no barrier
    /// between them overlap, so their sum can exceed the total.
    pub cycles: Cycles,
    /// The data that it delivered, over all executions.
    pub bytes: u64,
    /// The mean over all tiles of the time that they work, as a share of the busiest one's.
    pub balance: f64,
    /// Where its cycles come from.
    pub estimate_source: EstimateSource,
}

impl Profile {
    pub(crate) fn new(executable: &Executable, tally: &Tally) -> Result<Profile> {
        let (code, target, total_cycles) = (&executable.code, &executable.target, tally.cycles);
        ensure!(
            total_cycles.0 <= i64::MAX as u64,
            Program,
            "the program takes more than 2^63 cycles, too many to count"
        );

        // The sites of one step within one block are listed as one, with their counts.
        let (mut places, mut executed) = (FxHashMap::default(), Vec::<Vec<(usize, u64)>>::new());
        for (segment, &count) in code.segments.iter().zip(&tally.counts).filter(|(_, count)| **count > 0) {
            for site in segment.sites.clone() {
                let place = *places
                    .entry((&code.sites[site].prefix, code.sites[site].step))
                    .or_insert(executed.len());
                executed.resize_with(executed.len().max(place + 1), Vec::new);
                executed[place].push((site, count));
            }
        }

        let mut timeline = Timeline::new(&executable.floorplan, target.num_tiles());
        let mut tile_cycles = vec![vec![0; target.num_tiles()]; Activity::ALL.len()];
        tile_cycles[Activity::Sync as usize].fill(total_cycles.0);
        let mut steps = Vec::new();
        for sites in executed {
            let (first, count) =
                (sites[0].0, sites.iter().fold(0u64, |sum, site| sum.saturating_add(site.1)));
            for phase in &code.step_at(first).phases {
                let counted: Vec<_> = sites
                    .iter()
                    .filter_map(|site| tally.counted.get(&site.0))
                    .filter(|_| phase.kind == StepKind::Compute)
                    .collect();
                let (cycles, estimate_source) = match counted.is_empty() {
                    true => (timeline.length([phase]) * count, phase.source),
                    false => (counted.iter().map(|each| Cycles(each.cycles)).sum(), EstimateSource::Counted),
                };
                let (mut total, mut busiest) = (0.0, 0);
                for time in &phase.tiles {
                    let tile = time.tile.index();
                    let busy = if counted.is_empty() {
                        time.busy.0 * count
                    } else {
                        counted.iter().map(|each| each.busy[tile]).sum()
                    };
                    tile_cycles[phase.kind.activity() as usize][tile] += busy;
                    tile_cycles[Activity::Sync as usize][tile] -= busy;
                    (total, busiest) = (total + busy as f64, busiest.max(busy));
                }
                steps.push(StepProfile {
                    name: format!("{}{}", code.sites[first].prefix, phase.name),
                    kind: phase.kind,
                    count,
                    cycles,
                    bytes: phase.bytes.saturating_mul(count),
                    balance: if busiest == 0 {
                        1.0
                    } else {
                        total / (busiest as f64 * target.num_tiles() as f64)
                    },
                    estimate_source,
                });
            }
        }
        let machine = Machine {
            version: target.ipu_version.to_string(),
            num_ipus: target.num_ipus,
            replicas: executable.replication_factor.unwrap_or(1),
            clock_frequency: target.tile_clock_frequency,
        };
        Ok(Profile { total_cycles, steps, memory: executable.memory.clone(), machine, tile_cycles })
    }

    /// The length of the run at the tiles' clock frequency.
    pub fn seconds(&self) -> f64 {
        self.total_cycles.0 as f64 / self.machine.clock_frequency
    }

    /// The cycles that each tile of a replica spends on an activity. On every tile they add up to the total.
    pub fn tile_cycles(&self, activity: Activity) -> &[u64] {
        &self.tile_cycles[activity as usize]
    }
}
