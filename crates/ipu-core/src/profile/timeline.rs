//! Laying a run's steps out in time, with all executions of a step as one span.

use rustc_hash::FxHashMap;

use super::Tally;
use crate::compile::{Executable, SegmentId};
use crate::cost::{IpuSet, Phase, StepKind, Timeline};
use crate::support::ids::Cycles;

/// All executions of one appearance of a step, on some neighbouring IPUs for which they take the same time.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    pub step: usize,
    pub count: u64,
    pub first_ipu: usize,
    pub num_ipus: usize,
    pub start: u64,
    /// How much later the slowest tile of such an IPU finishes because of them.
    pub cycles: u64,
    /// How much of that the mean tile waits.
    pub sync: u64,
}

/// What all executions of a phase add to the time of each of its IPUs.
struct Stretch<'a> {
    step: usize,
    count: u64,
    phase: &'a Phase,
    /// By tile, if the phase was counted.
    counted_busy: Option<&'a [u64]>,
    added: Vec<(usize, Cycles)>,
}

impl Stretch<'_> {
    /// The cycles that the tiles of a span's IPUs work, in all.
    fn busy(&self, tiles: std::ops::Range<usize>) -> u128 {
        if let Some(busy) = self.counted_busy {
            return busy[tiles.start..tiles.end.min(busy.len())].iter().map(|&busy| u128::from(busy)).sum();
        }
        let before = |tile: usize| self.phase.tiles.partition_point(|time| time.tile.index() < tile);
        let times = &self.phase.tiles[before(tiles.start)..before(tiles.end)];
        times.iter().map(|time| u128::from((time.busy * self.count).0)).sum()
    }
}

fn stretches<'a>(
    executable: &'a Executable,
    tally: &'a Tally,
    segments: &[SegmentId],
    first_steps: &FxHashMap<usize, usize>,
) -> Vec<Stretch<'a>> {
    let mut timeline = Timeline::new(&executable.target, &executable.floorplan);
    let mut stretches = Vec::new();
    for &segment in segments {
        for (site, count) in tally.executed_sites(executable, segment) {
            for (nth, phase) in executable.phases_at(site).iter().enumerate() {
                let counted = tally.counted.get(&site).filter(|_| phase.kind == StepKind::Compute);
                let mut added = Vec::new();
                timeline.follow(phase, |ipu, once| {
                    added.push((ipu, counted.map_or(once * count, |all| Cycles(all.cycles))))
                });
                let counted_busy = counted.map(|counted| &counted.busy[..]);
                stretches.push(Stretch { step: first_steps[&site] + nth, count, phase, counted_busy, added });
            }
        }
        timeline.align();
    }
    stretches
}

/// `first_steps` gives, for each site of the segments that ran, where its phases begin in the list of steps.
///
/// IPUs that meet are drawn waiting for each other, but for no longer in all than they really were idle. So the
/// stages of a pipeline are drawn side by side, and steps that depend on each other one after another.
pub(super) fn spans(
    executable: &Executable,
    tally: &Tally,
    segments: &[SegmentId],
    first_steps: &FxHashMap<usize, usize>,
) -> Vec<Span> {
    let stretches = stretches(executable, tally, segments, first_steps);
    let mut idle = tally.clocks.clone();
    stretches
        .iter()
        .flat_map(|stretch| &stretch.added)
        .for_each(|&(ipu, added)| idle[ipu] = idle[ipu] - added);
    let mut clocks = vec![Cycles(0); idle.len()];
    let tiles_per_ipu = executable.target.tiles_per_ipu;
    let mut spans = Vec::<Span>::new();
    for stretch in &stretches {
        let Stretch { step, count, phase, .. } = *stretch;
        let latest = |ipus: IpuSet| (ipus, ipus.iter().map(|ipu| clocks[ipu]).max().unwrap_or_default());
        let meetings: Vec<(IpuSet, Cycles)> = phase.meetings().into_iter().map(latest).collect();
        let first_span = spans.len();
        for &(ipu, Cycles(cycles)) in &stretch.added {
            let meeting = meetings.iter().find(|(ipus, _)| ipus.contains(ipu)).map(|&(_, at)| at);
            let wait = (meeting.unwrap_or_default() - clocks[ipu]).min(idle[ipu]);
            let Cycles(start) = clocks[ipu] + wait;
            (idle[ipu], clocks[ipu]) = (idle[ipu] - wait, Cycles(start) + Cycles(cycles));
            match spans[first_span..].last_mut() {
                Some(last)
                    if (last.first_ipu + last.num_ipus, last.start, last.cycles) == (ipu, start, cycles) =>
                {
                    last.num_ipus += 1
                }
                _ => spans.push(Span { step, count, first_ipu: ipu, num_ipus: 1, start, cycles, sync: 0 }),
            }
        }
        for span in &mut spans[first_span..] {
            let tiles = span.first_ipu * tiles_per_ipu..(span.first_ipu + span.num_ipus) * tiles_per_ipu;
            span.sync =
                span.cycles.saturating_sub((stretch.busy(tiles.clone()) / tiles.len() as u128) as u64);
        }
    }
    spans
}
