//! A hash by which processes find out whether they have compiled the same thing.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::executable::{Access, Action, CrossCopy, Executable, HostCopy};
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
        self.code.steps.iter().for_each(|step| (&step.name, &step.action).hash(state));
        state.finish()
    }
}

impl Hash for Access {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.region.hash(state);
    }
}

impl Hash for Action {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Action::Nothing => {}
            Action::Discard(region) => region.hash(state),
            Action::Compute(dispatch) => {
                for group in &dispatch.groups {
                    for task in &group.table.tasks {
                        (group.kind.name(), task.tile, group.table.record(task)).hash(state);
                    }
                    group.table.hash_gathered_fields(state);
                }
            }
            Action::Copy(transfers) => transfers.hash(state),
            Action::CopyThroughBuffer { source, destination } => (source, destination).hash(state),
            Action::HostCopy(HostCopy { stream, tensor, rows }) => {
                (stream.handle(), tensor, rows).hash(state)
            }
            Action::CrossReplica { copies, .. } => {
                for CrossCopy { source, destination, pairs, .. } in copies {
                    (source, destination, pairs).hash(state);
                }
            }
            Action::Print { tensor, .. } | Action::Test(tensor) | Action::StoreCycles(tensor) => {
                tensor.hash(state)
            }
            Action::Abort { predicate, .. } => predicate.hash(state),
        }
    }
}
