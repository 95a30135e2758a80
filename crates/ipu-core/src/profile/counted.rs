//! Timing the compute sets whose vertices count their own instructions.

use std::ops::Range;

use super::Tally;
use crate::compile::{Action, Executable, SegmentId};
use crate::cost::workers::Workload;
use crate::cost::{Delays, EstimateSource, Phase, StepKind, Timeline};
use crate::support::per_tile::PerTile;

/// The most doubtful source of a step's cycles, in a run that has counted some of its vertices.
pub(super) fn source(action: &Action) -> EstimateSource {
    let Action::Compute(dispatch) = action else { return EstimateSource::Counted };
    dispatch.estimates.iter().map(|estimate| estimate.source).fold(EstimateSource::Counted, Ord::max)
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
            let scale = if vertex.all_workers { target.num_worker_contexts as u64 } else { 1 };
            let counted = turns(number).filter(|_| vertex.source == EstimateSource::Counted);
            let estimate = counted.map_or(vertex.time, |turns| turns * scale);
            workloads.at(vertex.tile).add(target, estimate, vertex.all_workers);
        }
        let busy = workloads.take().into_iter().map(|(tile, workload)| (tile, workload.cycles(target)));
        Some(CountedStep { site, phase: Phase::local(target, StepKind::Compute, busy) })
    }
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

    /// Moves the clocks on by some steps in a row.
    fn book_sites(&mut self, executable: &Executable, sites: Range<usize>, counted: &[CountedStep]) {
        let num_tiles = executable.target.num_tiles();
        for CountedStep { site, phase } in counted {
            let totals = self.counted.entry(*site).or_default();
            totals.cycles += phase.length(&executable.floorplan).0;
            totals.busy.resize(num_tiles, 0);
            phase.tiles.iter().for_each(|time| totals.busy[time.tile.index()] += time.busy.0);
        }
        let phases = sites.flat_map(|site| {
            let own = counted.iter().find(|step| step.site == site).map(|step| &step.phase);
            let planned = executable.phases_at(site).iter();
            planned.map(move |phase| own.filter(|_| phase.kind == StepKind::Compute).unwrap_or(phase))
        });
        let mut timeline = Timeline::new(&executable.target, &executable.floorplan);
        let mut delays = Delays::none(executable.target.num_ipus);
        phases.for_each(|phase| timeline.add_to(&mut delays, phase));
        delays.apply(&mut self.clocks);
    }
}
