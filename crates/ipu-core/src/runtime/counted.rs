//! Timing the compute sets whose vertices count their own instructions.

use super::interpreter::Interpreter;
use crate::compile::{Action, SegmentId};
use crate::cost::workers::Workload;
use crate::cost::{Phase, StepKind, Timeline};
use crate::ids::Cycles;
use crate::util::{PerTile, lock};

impl Interpreter<'_> {
    /// The compute phase of the step that has just run at `site`, for each of `replicas`, if it was counted.
    pub(super) fn counted_phases(&mut self, site: usize, replicas: &[usize]) -> Vec<Phase> {
        let (target, step) = (&self.executable.target, self.executable.code.step_at(site));
        let Action::Compute(dispatch) = &step.action else { return Vec::new() };
        let (turns, mut workloads) = (
            std::mem::take(&mut *lock(&self.machine.locals().turns)),
            PerTile::<Workload>::new(target.num_tiles()),
        );
        let phase = |&replica: &usize| {
            for (vertex, number) in dispatch.timings.iter().zip(0..) {
                let scale = if vertex.all_workers { target.num_worker_contexts as u64 } else { 1 };
                let counted =
                    turns.get(&(self.first_replica + replica, number)).filter(|_| vertex.is_counted);
                workloads.at(vertex.tile).add(
                    target,
                    counted.map_or(vertex.estimate, |turns| turns * scale),
                    vertex.all_workers,
                );
            }
            Phase::local(
                String::new(),
                StepKind::Compute,
                workloads.take().into_iter().map(|(tile, workload)| (tile, workload.cycles(target))),
            )
        };
        if dispatch.timings.is_empty() { Vec::new() } else { replicas.iter().map(phase).collect() }
    }

    /// Books the counted phases of a segment to the `nth` of the replicas that ran it. Returns its length.
    pub(super) fn book_counted(
        &mut self,
        segment: SegmentId,
        counted: &[(usize, Vec<Phase>)],
        nth: usize,
        replica: usize,
    ) -> Cycles {
        let (code, num_tiles) = (&self.executable.code, self.executable.target.num_tiles());
        let mut timeline = Timeline::new(&self.executable.floorplan, num_tiles);
        for (site, phases) in counted {
            let totals = self.tallies[replica].counted.entry(*site).or_default();
            totals.cycles += timeline.length([&phases[nth]]).0;
            totals.busy.resize(num_tiles, 0);
            phases[nth].tiles.iter().for_each(|time| totals.busy[time.tile.index()] += time.busy.0);
        }
        let phases = code.sites_of(segment).flat_map(|site| {
            let own = counted.iter().find(|(counted, _)| *counted == site).map(|(_, phases)| &phases[nth]);
            code.step_at(site)
                .phases
                .iter()
                .map(move |phase| own.filter(|_| phase.kind == StepKind::Compute).unwrap_or(phase))
        });
        timeline.length(phases)
    }
}
