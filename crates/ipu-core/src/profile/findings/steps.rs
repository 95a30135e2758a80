//! Findings about single steps: overloaded tiles, and data that moves slowly.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::NOTABLE_CYCLES;
use crate::cost::{Activity, StepKind};
use crate::profile::Profile;
use crate::profile::movement::{MovementCause, SlowMovement};
use crate::profile::step_tiles::{TilePattern, expand};
use crate::support::finding::{Finding, FindingKind};
use crate::support::ids::TileId;
use crate::support::text::{counted, grouped};

/// A tile is overloaded if it works this many times as long as the mean tile of its IPU.
const OVERLOAD_FACTOR: u64 = 2;

/// The busiest tile of a pattern, beside the other tiles of its IPU.
#[derive(Clone, Copy)]
struct Busiest {
    tile: usize,
    cycles: u64,
    mean: u64,
    working_tiles: usize,
}

impl Busiest {
    fn of(pattern: &TilePattern, tiles_per_ipu: usize) -> Busiest {
        let (mut tile, mut cycles, mut first) = (0, 0, 0);
        for &(tiles, each) in pattern {
            if each > cycles {
                (tile, cycles) = (first, each);
            }
            first += tiles;
        }
        let on_ipu = || expand(pattern).skip(tile - tile % tiles_per_ipu).take(tiles_per_ipu);
        let mean = (on_ipu().map(u128::from).sum::<u128>() / tiles_per_ipu as u128) as u64;
        Busiest { tile, cycles, mean, working_tiles: on_ipu().filter(|&cycles| cycles > 0).count() }
    }
}

impl Profile {
    /// Steps from one source line with one cause make one finding, as the equal layers of a network do.
    pub(super) fn step_findings(&self) -> Vec<Finding> {
        let mut each = self.overloaded_tiles();
        each.extend(self.slow_movements.iter().map(|movement| self.movement_finding(movement)));
        each.retain(|finding| {
            finding.step.is_some_and(|step| finding.cost / self.steps[step].count.max(1) >= NOTABLE_CYCLES)
        });
        each.sort_by_key(|finding| Reverse(finding.cost));

        // The steps of one IPU follow each other, but IPUs work side by side.
        let ipus = self.first_ipus();
        let (mut merged, mut places) = (Vec::new(), FxHashMap::default());
        for finding in each {
            let place = *places.entry((finding.kind, finding.source_line.clone())).or_insert(merged.len());
            if place == merged.len() {
                merged.push((finding.clone(), 0, FxHashMap::<usize, u64>::default()));
            }
            let (_, steps, costs) = &mut merged[place];
            let cost = costs.entry(finding.step.map_or(0, |step| ipus[step])).or_default();
            (*steps, *cost) = (*steps + 1, cost.saturating_add(finding.cost));
        }
        let finish = |(mut finding, steps, costs): (Finding, usize, FxHashMap<usize, u64>)| {
            finding.cost = costs.into_values().max().unwrap_or(0).min(self.total_cycles.0);
            let cost = self.cost_in_words(finding.cost);
            finding.problem += &match steps {
                1 => format!(" That costs {cost}."),
                _ => format!(" With {} like it, that costs {cost}.", counted(steps - 1, "more step")),
            };
            finding
        };
        merged.into_iter().map(finish).collect()
    }

    /// For each step, the first of the IPUs that take part in it.
    fn first_ipus(&self) -> Vec<usize> {
        let mut ipus = vec![0; self.steps.len()];
        self.timeline.iter().rev().for_each(|span| ipus[span.step] = span.first_ipu);
        ipus
    }

    fn overloaded_tiles(&self) -> Vec<Finding> {
        let tiles_per_ipu = self.tiles_per_ipu();
        let mean = |tiles: &[u64]| {
            (tiles.iter().map(|&cycles| u128::from(cycles)).sum::<u128>() / tiles.len() as u128) as u64
        };
        let waits: Vec<u64> = self.tile_cycles(Activity::Sync).chunks(tiles_per_ipu).map(mean).collect();
        let mut delays = vec![0u64; self.steps.len()];
        self.timeline
            .iter()
            .for_each(|span| delays[span.step] = delays[span.step].saturating_add(span.cycles));

        let mut known = vec![None; self.tile_patterns.len()];
        let mut findings = Vec::new();
        for (index, (step, tiles)) in self.steps.iter().zip(&self.step_tiles).enumerate() {
            if !matches!(step.kind, StepKind::Compute | StepKind::Copy) {
                continue;
            }
            let pattern = &self.tile_patterns[tiles.pattern];
            let busiest = *known[tiles.pattern].get_or_insert_with(|| Busiest::of(pattern, tiles_per_ipu));
            if busiest.cycles / OVERLOAD_FACTOR < busiest.mean {
                continue;
            }
            let [own, mean] = [busiest.cycles, busiest.mean].map(|cycles| cycles.saturating_mul(tiles.times));
            // Steps with no sync between them overlap. A step loses nothing while the other tiles have other work.
            let cost = (own - mean).min(delays[index]).min(waits[busiest.tile / tiles_per_ipu]);
            let tile = TileId::from(busiest.tile);
            let mut problem = format!(
                "Step {:?} waits for {tile}, which works for {} cycles while the mean tile works for {}.",
                step.name,
                grouped(own),
                grouped(mean)
            );
            if busiest.working_tiles <= tiles_per_ipu / 2 {
                problem += &format!(
                    " It uses only {} of the IPU's {} tiles.",
                    grouped(busiest.working_tiles),
                    grouped(tiles_per_ipu)
                );
            }
            let finding =
                Finding { tile: Some(tile), ..Finding::new(FindingKind::OverloadedTile, cost, problem) };
            findings.push(self.blaming(index, finding));
        }
        findings
    }

    fn movement_finding(&self, movement: &SlowMovement) -> Finding {
        let step = &self.steps[movement.step].name;
        let data = movement.variable.as_ref().map_or("its data".to_owned(), |name| format!("{name:?}"));
        let (kind, tile, problem) = match movement.cause {
            MovementCause::Sender(tile) => (
                FindingKind::SlowSender,
                Some(tile),
                format!(
                    "The exchange {step:?} waits for {tile} to send {data}, which many tiles need parts of."
                ),
            ),
            MovementCause::Receiver(tile) => (
                FindingKind::SlowReceiver,
                Some(tile),
                format!("The exchange {step:?} waits for {tile} to receive {data} from many tiles."),
            ),
            MovementCause::Layout => (
                FindingKind::RearrangedOperand,
                None,
                format!(
                    "Step {step:?} rearranges {data} at every use, since it is not mapped as the step reads it."
                ),
            ),
        };
        let finding = Finding {
            tile,
            variable: movement.variable.clone(),
            ..Finding::new(kind, movement.cycles, problem)
        };
        self.blaming(movement.step, finding)
    }
}
