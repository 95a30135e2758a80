//! Timing the compute sets whose vertices count their own instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::tally::{Counted, Tally};
use crate::compile::{Action, Executable, SegmentId};
use crate::cost::workers::{Workload, launch};
use crate::cost::{Delays, EstimateSource, Phase, StepKind, Timeline};
use crate::support::ids::Cycles;
use crate::support::per_tile::PerTile;

/// The most doubtful source of a step's cycles, in a run that has counted some of its vertices.
pub(super) fn source(action: &Action) -> EstimateSource {
    let Action::Compute(dispatch) = action else { return EstimateSource::Counted };
    dispatch.estimates.iter().map(|estimate| estimate.source).fold(EstimateSource::Given, Ord::max)
}

/// One execution of a compute set on one replica, as its vertices have counted it.
pub(crate) struct CountedStep {
    site: usize,
    phase: Phase,
}

impl CountedStep {
    /// `turns` gives what a vertex has counted, by its number. `None` unless any vertex of the step counts.
    pub fn of(
        executable: &Executable,
        site: usize,
        turns: impl Fn(u32) -> Option<u64>,
    ) -> Option<CountedStep> {
        let target = &executable.target;
        let Action::Compute(dispatch) = executable.action_at(site) else { return None };
        if dispatch.estimates.is_empty() {
            return None;
        }
        let mut workloads = PerTile::<Workload>::new(target.num_tiles());
        for (vertex, number) in dispatch.estimates.iter().zip(0..) {
            // Counted code begins where the workers are already running.
            let is_launched = vertex.all_workers && vertex.source == EstimateSource::Counted;
            let start = if is_launched { launch(target).0 } else { 0 };
            let reported = turns(number).filter(|_| vertex.is_reported);
            let estimate = reported.map_or(vertex.time, |time| time.saturating_add(start));
            workloads.at(vertex.tile).add(target, estimate, vertex.all_workers);
        }
        let busy = workloads.take().into_iter().map(|(tile, workload)| (tile, workload.cycles(target)));
        Some(CountedStep { site, phase: Phase::local(target, StepKind::Compute, busy) })
    }
}

/// What the runs so far have shown of the compute sets that time themselves: the mean execution of each, by step.
#[derive(Default)]
pub(crate) struct KnownSteps(FxHashMap<usize, Phase>);

impl KnownSteps {
    pub fn learn_from(&mut self, executable: &Executable, run: &Tally) {
        for (&site, Counted { busy, executions, .. }) in &run.counted {
            let mean = |(tile, &busy): (usize, &u64)| (tile.into(), Cycles(busy.div_ceil(*executions)));
            let busy = busy.iter().enumerate().map(mean).filter(|(_, busy)| busy.0 > 0);
            let phase = Phase::local(&executable.target, StepKind::Compute, busy);
            self.0.insert(executable.code.sites[site].step, phase);
        }
    }

    pub(super) fn in_segment(&self, executable: &Executable, segment: SegmentId) -> Vec<CountedStep> {
        let known = |site: usize| {
            Some(CountedStep { site, phase: self.0.get(&executable.code.sites[site].step)?.clone() })
        };
        if self.0.is_empty() {
            Vec::new()
        } else {
            executable.code.sites_of(segment).filter_map(known).collect()
        }
    }
}

/// The phases of some sites in a row, with the counted ones in place of those that were planned.
pub(super) fn phases_of<'a>(
    executable: &'a Executable,
    sites: Range<usize>,
    counted: &'a [CountedStep],
) -> impl Iterator<Item = &'a Phase> {
    sites.flat_map(move |site| {
        let own = counted.iter().find(|step| step.site == site).map(|step| &step.phase);
        let planned = executable.phases_at(site).iter();
        planned.map(move |phase| own.filter(|_| phase.kind == StepKind::Compute).unwrap_or(phase))
    })
}

/// How some steps in a row move the clocks on.
pub(super) fn delays_of(executable: &Executable, sites: Range<usize>, counted: &[CountedStep]) -> Delays {
    let mut timeline = Timeline::new(&executable.target, &executable.floorplan);
    let mut delays = Delays::none(executable.target.num_ipus);
    phases_of(executable, sites, counted).for_each(|phase| timeline.add_to(&mut delays, phase));
    delays
}

impl Tally {
    /// Books one execution of a segment, some of whose steps were counted.
    pub fn book_counted(&mut self, executable: &Executable, segment: SegmentId, counted: &[CountedStep]) {
        self.counts[segment.0] += 1;
        self.book_sites(executable, executable.code.sites_of(segment), counted);
    }

    /// Books the part of a segment that came before the step at which a run has failed.
    pub fn book_unfinished(
        &mut self,
        executable: &Executable,
        segment: SegmentId,
        failed_site: usize,
        counted: &[CountedStep],
    ) {
        self.unfinished = executable.code.sites_of(segment).start..failed_site;
        self.book_sites(executable, self.unfinished.clone(), counted);
    }

    fn book_sites(&mut self, executable: &Executable, sites: Range<usize>, counted: &[CountedStep]) {
        if let Some(log) = &mut self.log {
            log.record(executable, sites.clone(), counted, &self.clocks);
        }
        self.add_executions(executable, counted, 1);
        delays_of(executable, sites, counted).apply(&mut self.clocks);
    }

    pub(super) fn add_executions(&mut self, executable: &Executable, counted: &[CountedStep], times: u64) {
        for CountedStep { site, phase } in counted {
            let totals = self.counted.entry(*site).or_default();
            totals.executions += times;
            totals.cycles = (Cycles(totals.cycles) + phase.length(&executable.floorplan) * times).0;
            totals.busy.resize(executable.target.num_tiles(), 0);
            for time in phase.tiles.iter() {
                let busy = &mut totals.busy[time.tile.index()];
                *busy = (Cycles(*busy) + time.busy * times).0;
            }
        }
    }
}
