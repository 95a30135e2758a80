//! Where a program's cycles go: each step's cost, times how often it ran.

mod estimate;
mod summary;

use std::sync::Arc;

pub(crate) use estimate::count_segments;
use rustc_hash::FxHashMap;

use crate::compile::Executable;
use crate::cost::{Activity, EstimateSource, Phase, StepKind, Timeline};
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
    /// `counts` says how often each segment ran.
    pub(crate) fn new(executable: &Executable, counts: &[u64]) -> Result<Profile> {
        let (code, target) = (&executable.code, &executable.target);
        let total_cycles: Cycles =
            code.segments.iter().zip(counts).map(|(segment, &count)| segment.cycles * count).sum();
        ensure!(
            total_cycles.0 <= i64::MAX as u64,
            Program,
            "the program takes more than 2^63 cycles, too many to count"
        );

        let (mut places, mut executed) = (FxHashMap::default(), Vec::<(&str, usize, u64)>::new());
        for (segment, &count) in code.segments.iter().zip(counts).filter(|(_, count)| **count > 0) {
            for site in &code.sites[segment.sites.clone()] {
                let place = *places.entry((&site.prefix, site.step)).or_insert_with(|| {
                    executed.push((&site.prefix, site.step, 0));
                    executed.len() - 1
                });
                executed[place].2 = executed[place].2.saturating_add(count);
            }
        }

        let mut timeline = Timeline::new(&executable.floorplan, target.num_tiles());
        let mut tile_cycles = vec![vec![0; target.num_tiles()]; Activity::ALL.len()];
        tile_cycles[Activity::Sync as usize].fill(total_cycles.0);
        let mut steps = Vec::new();
        for (prefix, step, count) in executed {
            for phase in &code.steps[step].phases {
                for time in &phase.tiles {
                    tile_cycles[phase.kind.activity() as usize][time.tile.index()] += time.busy.0 * count;
                    tile_cycles[Activity::Sync as usize][time.tile.index()] -= time.busy.0 * count;
                }
                steps.push(StepProfile {
                    name: format!("{prefix}{}", phase.name),
                    kind: phase.kind,
                    count,
                    cycles: timeline.length([phase]) * count,
                    bytes: phase.bytes.saturating_mul(count),
                    balance: balance(phase, target.num_tiles()),
                    estimate_source: phase.source,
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

fn balance(phase: &Phase, num_tiles: usize) -> f64 {
    let busy = || phase.tiles.iter().map(|time| time.busy.0 as f64);
    let busiest = busy().fold(0.0, f64::max);
    if busiest == 0.0 { 1.0 } else { busy().sum::<f64>() / (busiest * num_tiles as f64) }
}
