//! Where a program's cycles go: each step's cost, times how often it ran.

mod counted;
mod estimate;
mod saved;
mod summary;
mod tally;
mod trace;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use counted::CountedStep;
pub(crate) use estimate::count_segments;
use rustc_hash::FxHashMap;
pub(crate) use tally::Tally;

use crate::compile::Executable;
use crate::cost::{Activity, BinnedTraffic, EstimateSource, StepKind, TRAFFIC_BINS, Timeline};
use crate::error::{Result, ensure};
use crate::ids::Cycles;
use crate::memory::MemoryReport;

/// The predicted cycles and memory of one run. `Display` gives its summary.
///
/// Its size does not depend on how often a loop ran. Where replicas diverge, it describes the slowest.
///
/// To keep one, use [`Profile::save`]. Its bare serde form has no version.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    total_cycles: Cycles,
    steps: Vec<StepProfile>,
    memory: Arc<MemoryReport>,
    machine: Machine,
    tile_cycles: Vec<Vec<u64>>,
    /// The program's text, step by step. The spans add up to the total, unless vertices were counted.
    timeline: Vec<Span>,
    traffic_bins: usize,
    tile_traffic: BinnedTraffic,
    ipu_traffic: BinnedTraffic,
}

/// All executions of one appearance of a step.
#[derive(Clone, Debug, PartialEq)]
struct Span {
    step: usize,
    count: u64,
    /// How much later the slowest tile finishes because of them.
    cycles: u64,
    /// How much of that the mean tile waits.
    sync: u64,
}

/// Adds up traffic over steps.
#[derive(Default)]
struct TrafficSum(BTreeMap<(usize, usize), u64>);

impl TrafficSum {
    fn add(&mut self, traffic: &BinnedTraffic, count: u64) {
        for &(from, to, bytes) in traffic {
            let sum = self.0.entry((from, to)).or_default();
            *sum = sum.saturating_add(bytes.saturating_mul(count));
        }
    }

    fn finish(self) -> BinnedTraffic {
        self.0.into_iter().map(|((from, to), bytes)| (from, to, bytes)).collect()
    }
}

/// `first_steps` gives, for each site that ran, where its phases begin in the list of steps.
fn spans(
    executable: &Executable,
    tally: &Tally,
    first_steps: &[usize],
    timeline: &mut Timeline,
) -> Vec<Span> {
    let code = &executable.code;
    let num_tiles = executable.target.num_tiles() as u128;
    let mut spans = Vec::new();
    for (segment, &count) in code.segments.iter().zip(&tally.counts).filter(|(_, count)| **count > 0) {
        let phases = || {
            segment.sites.clone().flat_map(|site| {
                code.step_at(site).phases.iter().enumerate().map(move |(nth, phase)| (site, nth, phase))
            })
        };
        let mut ends = vec![Cycles(0)];
        timeline.follow(phases().map(|(.., phase)| phase), |end| ends.push(end));
        for ((site, nth, phase), ends) in phases().zip(ends.windows(2)) {
            let counted = tally.counted.get(&site).filter(|_| phase.kind == StepKind::Compute);
            let (cycles, busy): (u64, u128) = match counted {
                Some(counted) => (counted.cycles, counted.busy.iter().map(|&busy| u128::from(busy)).sum()),
                None => (
                    ((ends[1] - ends[0]) * count).0,
                    phase.tiles.iter().map(|time| u128::from((time.busy * count).0)).sum(),
                ),
            };
            let sync = cycles.saturating_sub((busy / num_tiles) as u64);
            spans.push(Span { step: first_steps[site] + nth, count, cycles, sync });
        }
    }
    spans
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
    /// The file and line that added it, where a binding has said.
    pub source_line: Option<String>,
}

impl Profile {
    pub(crate) fn new(executable: &Executable, tally: &Tally) -> Result<Profile> {
        let code = &executable.code;
        let target = &executable.target;
        let total_cycles = tally.cycles;
        ensure!(
            total_cycles.0 <= i64::MAX as u64,
            Program,
            "the program takes more than 2^63 cycles, too many to count"
        );

        // The sites of one step within one block are listed as one, with their counts.
        let mut places = FxHashMap::default();
        let mut executed = Vec::<Vec<(usize, u64)>>::new();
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
        let mut first_steps = vec![0; code.sites.len()];
        let mut tile_traffic = TrafficSum::default();
        let mut ipu_traffic = TrafficSum::default();
        for sites in executed {
            let first = sites[0].0;
            let count = sites.iter().fold(0u64, |sum, site| sum.saturating_add(site.1));
            sites.iter().for_each(|site| first_steps[site.0] = steps.len());
            for phase in &code.step_at(first).phases {
                tile_traffic.add(&phase.tile_traffic, count);
                ipu_traffic.add(&phase.ipu_traffic, count);
                let counted: Vec<_> = sites
                    .iter()
                    .filter_map(|site| tally.counted.get(&site.0))
                    .filter(|_| phase.kind == StepKind::Compute)
                    .collect();
                let (cycles, estimate_source) = match counted.is_empty() {
                    true => (timeline.length([phase]) * count, phase.source),
                    false => (
                        counted.iter().map(|each| Cycles(each.cycles)).sum(),
                        code.step_at(first).counted_source(),
                    ),
                };
                let (mut total, mut busiest) = (0.0, 0);
                for time in phase.tiles.iter() {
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
                    source_line: code.step_at(first).source_line.as_deref().map(str::to_owned),
                });
            }
        }
        let machine = Machine {
            version: target.ipu_version.to_string(),
            num_ipus: target.num_ipus,
            replicas: executable.replicas(),
            clock_frequency: target.tile_clock_frequency,
        };
        Ok(Profile {
            total_cycles,
            steps,
            memory: executable.memory.clone(),
            machine,
            tile_cycles,
            timeline: spans(executable, tally, &first_steps, &mut timeline),
            traffic_bins: TRAFFIC_BINS,
            tile_traffic: tile_traffic.finish(),
            ipu_traffic: ipu_traffic.finish(),
        })
    }

    /// The length of the run.
    pub fn total_cycles(&self) -> Cycles {
        self.total_cycles
    }

    /// The steps that ran, in the order of the program's text.
    pub fn steps(&self) -> &[StepProfile] {
        &self.steps
    }

    /// The memory of each tile.
    pub fn memory(&self) -> &Arc<MemoryReport> {
        &self.memory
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
