//! A hash by which processes find out whether they have compiled the same thing.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::executable::{Action, Executable};
use crate::graph::Initial;

impl Executable {
    /// It covers everything but the code inside vertices.
    pub fn fingerprint(&self, seed: u64) -> u64 {
        let state = &mut DefaultHasher::new();
        (format!("{:?}", self.system), self.replication_factor, seed, self.memory.peak_bytes()).hash(state);
        for variable in &self.variables {
            (&variable.name, variable.element_type, &variable.shape, variable.map.shares()).hash(state);
            for initial in &variable.initial {
                if let Initial::Values { block, bytes, start } = initial {
                    (block, &bytes[*start..][..block.len() * variable.element_type.size()]).hash(state);
                }
            }
        }
        self.code
            .programs
            .iter()
            .chain(&self.code.functions)
            .for_each(|body| (&body.name, &body.node).hash(state));
        self.code.sites.iter().for_each(|site| site.step.hash(state));
        self.code.segments.iter().for_each(|segment| (&segment.sites, segment.cycles).hash(state));
        for step in &self.code.steps {
            step.name.hash(state);
            match &step.action {
                Action::Compute(dispatch) => {
                    for (group, task) in dispatch
                        .groups
                        .iter()
                        .flat_map(|group| group.table.tasks.iter().map(move |task| (group, task)))
                    {
                        (group.kind.name(), task.tile, group.table.record(task)).hash(state);
                    }
                }
                Action::Copy(transfers) => transfers
                    .pieces
                    .iter()
                    .for_each(|piece| (piece.from.0, piece.to.0, piece.run).hash(state)),
                Action::CrossReplica { copies, .. } => copies.iter().for_each(|copy| {
                    (&copy.source.region, &copy.destination.region, &copy.pairs).hash(state)
                }),
                _ => {}
            }
        }
        state.finish()
    }
}
