//! Where a program's cycles go: each step's cost, times how often it ran.

pub(crate) mod autosave;
mod callers;
mod compare;
mod counted;
mod estimate;
mod executions;
mod findings;
mod groups;
mod movement;
mod saved;
mod step_tiles;
mod summary;
mod tally;
mod timeline;
mod trace;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use autosave::save_pending_report;
pub use compare::{Comparison, ComparisonRow};
pub(crate) use counted::{CountedStep, KnownSteps};
pub(crate) use executions::ExecutionLog;
pub use groups::{GroupBy, StepGroup};
use rustc_hash::FxHashMap;
pub use saved::Report;
pub(crate) use tally::Tally;

use self::callers::Callers;
use self::executions::Executions;
use self::movement::{Movements, SlowMovement};
use self::step_tiles::{StepTiles, TilePattern, TilePatterns};
use self::timeline::Span;
use crate::compile::Executable;
use crate::cost::{Activity, BinnedTraffic, EstimateSource, StepKind, TRAFFIC_BINS};
use crate::support::error::{Result, ensure};
use crate::support::ids::Cycles;
use crate::support::memory_report::MemoryReport;

/// The predicted cycles and memory of one run. `Display` gives its summary.
///
/// Without a trace, its size does not depend on how often a loop ran. Where replicas diverge, it describes the slowest.
///
/// To keep one, use [`Profile::save`]. Its bare serde form has no version.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    total_cycles: Cycles,
    steps: Vec<StepProfile>,
    memory: Arc<MemoryReport>,
    machine: MachineSummary,
    tile_cycles: Vec<Vec<u64>>,
    /// The program's text, step by step, on each IPU.
    timeline: Vec<Span>,
    /// Only an Engine that was asked for a trace gives these.
    executions: Option<Executions>,
    /// For each step. It is empty in a profile from a file of format version 1.
    step_tiles: Vec<StepTiles>,
    tile_patterns: Vec<TilePattern>,
    slow_movements: Vec<SlowMovement>,
    traffic_bins: usize,
    tile_traffic: BinnedTraffic,
    ipu_traffic: BinnedTraffic,
}

/// Adds up traffic over steps.
#[derive(Default)]
struct TrafficSum(BTreeMap<(usize, usize), u64>);

impl TrafficSum {
    fn add(&mut self, traffic: &[(usize, usize, u64)], count: u64) {
        for &(from, to, bytes) in traffic {
            let sum = self.0.entry((from, to)).or_default();
            *sum = sum.saturating_add(bytes.saturating_mul(count));
        }
    }

    fn finish(self) -> BinnedTraffic {
        self.0.into_iter().map(|((from, to), bytes)| (from, to, bytes)).collect()
    }
}

/// What a profile says about the machine.
#[derive(Clone, Debug, PartialEq)]
struct MachineSummary {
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
    /// All the lines that added it, beginning with `source_line`. Merged Copies can have several.
    pub source_lines: Vec<String>,
    /// Each path of Blocks in which it ran, from the outermost Block in, with how often it ran there. A path includes
    /// the Blocks around a Call, so a step of a function can have several. A file of format version 1 has none.
    pub count_by_blocks: Vec<(Vec<String>, u64)>,
}

impl StepProfile {
    /// The names of the Blocks that hold all of its executions, from the outermost in.
    pub fn blocks(&self) -> &[String] {
        let mut paths = self.count_by_blocks.iter().map(|(path, _)| &path[..]);
        let first = paths.next().unwrap_or_default();
        paths.fold(first, |common, path| {
            &common[..common.iter().zip(path).take_while(|(a, b)| a == b).count()]
        })
    }
}

impl Profile {
    pub(crate) fn new(executable: &Executable, tally: &Tally) -> Result<Profile> {
        let code = &executable.code;
        let target = &executable.target;
        let total_cycles = tally.cycles();
        ensure!(
            total_cycles.0 <= i64::MAX as u64,
            Program,
            "the program takes more than 2^63 cycles, too many to count"
        );

        // The sites of one step within one block are listed as one, with their counts.
        let mut places = FxHashMap::default();
        let mut executed = Vec::<Vec<(usize, u64)>>::new();
        let mut segments: Vec<_> =
            tally.programs.iter().flat_map(|&program| code.segments_of(program)).collect();
        // Programs share the segments of the functions that they call.
        let mut seen = rustc_hash::FxHashSet::default();
        segments.retain(|segment| seen.insert(segment.0));
        segments.retain(|&segment| tally.executed_sites(executable, segment).next().is_some());
        let mut in_order_of_sites = segments.clone();
        in_order_of_sites.sort_unstable_by_key(|segment| segment.0);
        for segment in in_order_of_sites {
            for (site, count) in tally.executed_sites(executable, segment) {
                let place = *places
                    .entry((&code.sites[site].prefix, code.sites[site].step))
                    .or_insert(executed.len());
                executed.resize_with(executed.len().max(place + 1), Vec::new);
                executed[place].push((site, count));
            }
        }

        let mut tile_cycles = vec![vec![0; target.num_tiles()]; Activity::ALL.len()];
        tile_cycles[Activity::Sync as usize].fill(total_cycles.0);
        let mut steps = Vec::new();
        let mut first_steps = FxHashMap::default();
        let mut tile_traffic = TrafficSum::default();
        let mut ipu_traffic = TrafficSum::default();
        let callers = Callers::new(code, tally);
        let mut movements = Movements::new(executable, tally);
        let (mut step_tiles, mut patterns) = (Vec::new(), TilePatterns::default());
        for sites in executed {
            let count_by_blocks = callers.count_by_blocks(&sites);
            let first = sites[0].0;
            let count = sites.iter().fold(0u64, |sum, site| sum.saturating_add(site.1));
            first_steps.extend(sites.iter().map(|site| (site.0, steps.len())));
            let step = code.step_at(first);
            let source_lines: Vec<String> = step.source_lines.iter().map(|line| line.to_string()).collect();
            for phase in executable.phases_at(first) {
                tile_traffic.add(&phase.tile_traffic, count);
                ipu_traffic.add(&phase.ipu_traffic, count);
                let counted: Vec<_> = sites
                    .iter()
                    .filter_map(|site| tally.counted.get(&site.0))
                    .filter(|_| phase.kind == StepKind::Compute)
                    .collect();
                let (cycles, estimate_source) = match counted.is_empty() {
                    true => (phase.length(&executable.floorplan) * count, phase.source),
                    false => (
                        counted.iter().map(|each| Cycles(each.cycles)).sum(),
                        counted::source(executable.action_at(first)),
                    ),
                };
                let counted_busy = |tile: usize| counted.iter().map(|each| each.busy[tile]).sum::<u64>();
                step_tiles.push(if counted.is_empty() {
                    StepTiles { pattern: patterns.of_phase(phase, target.num_tiles()), times: count }
                } else {
                    let busy =
                        phase.tiles.iter().map(|time| (time.tile.index(), counted_busy(time.tile.index())));
                    StepTiles { pattern: patterns.of_tiles(busy, target.num_tiles()), times: 1 }
                });
                movements.examine(first, phase, steps.len(), count, cycles);
                let (mut total, mut busiest) = (0.0, 0);
                for time in phase.tiles.iter() {
                    let tile = time.tile.index();
                    let busy = if counted.is_empty() { time.busy.0 * count } else { counted_busy(tile) };
                    tile_cycles[phase.kind.activity() as usize][tile] += busy;
                    tile_cycles[Activity::Sync as usize][tile] -= busy;
                    (total, busiest) = (total + busy as f64, busiest.max(busy));
                }
                steps.push(StepProfile {
                    name: format!("{}{}{}", code.sites[first].prefix, step.name, phase.suffix),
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
                    source_line: source_lines.first().cloned(),
                    source_lines: source_lines.clone(),
                    count_by_blocks: count_by_blocks.clone(),
                });
            }
        }
        let machine = MachineSummary {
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
            timeline: timeline::spans(executable, tally, &segments, &first_steps),
            executions: tally.log.as_ref().map(|log| log.lay_out(executable, &first_steps)),
            step_tiles,
            tile_patterns: patterns.finish(),
            slow_movements: movements.found,
            traffic_bins: TRAFFIC_BINS,
            tile_traffic: tile_traffic.finish(),
            ipu_traffic: ipu_traffic.finish(),
        })
    }

    /// The length of the run.
    pub fn total_cycles(&self) -> Cycles {
        self.total_cycles
    }

    /// The share of the steps' cycles that rests on guesses, from 0 to 1.
    pub fn guessed_share(&self) -> f64 {
        let sum = |guessed_only: bool| -> f64 {
            let counts =
                |step: &&StepProfile| !guessed_only || step.estimate_source == EstimateSource::Guessed;
            self.steps.iter().filter(counts).fold(0.0, |sum, step| sum + step.cycles.0 as f64)
        };
        sum(true) / sum(false).max(1.0)
    }

    /// The steps that ran, in the order of the program's text.
    pub fn steps(&self) -> &[StepProfile] {
        &self.steps
    }

    /// How long each tile of a replica works in all executions of the step with this index in [`Profile::steps`].
    ///
    /// It is `None` if there is no such step, or if the profile comes from a file of format version 1.
    pub fn step_tile_cycles(&self, step: usize) -> Option<Vec<u64>> {
        let StepTiles { pattern, times } = *self.step_tiles.get(step)?;
        Some(
            step_tiles::expand(&self.tile_patterns[pattern])
                .map(|cycles| cycles.saturating_mul(times))
                .collect(),
        )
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
