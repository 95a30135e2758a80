//! A hash by which processes find out whether they have compiled the same thing.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::code::{Access, CrossCopy, Operation};
use super::dispatch::Action;
use super::executable::Executable;
use crate::graph::Initial;

impl Executable {
    /// It covers everything but the code inside vertices.
    pub fn fingerprint(&self, seed: u64) -> u64 {
        let state = &mut DefaultHasher::new();
        (
            format!("{:?}", self.system),
            self.replication_factor,
            self.options.mode,
            seed,
            self.memory.peak_bytes(),
        )
            .hash(state);
        for variable in &self.variables {
            (&variable.name, variable.element_type, &variable.shape, variable.map.shares()).hash(state);
            for initial in &variable.initial {
                if let Initial::Values { block, bytes, start } = initial {
                    (block, &bytes[*start..][..block.len() * variable.element_type.size()]).hash(state);
                }
            }
        }
        let code = &self.code;
        code.programs.iter().chain(&code.functions).for_each(|body| body.node.hash(state));
        code.sites.iter().for_each(|site| site.step.hash(state));
        code.steps.iter().for_each(|step| (&step.name, &step.operation).hash(state));
        (&code.program_names, &code.segments, &self.costs.segments, &self.actions).hash(state);
        state.finish()
    }
}

impl Hash for Access {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.transfers.hash(state);
    }
}

impl Hash for Operation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            // Their actions say what these do.
            Operation::Vertices(_) | Operation::Library(_) | Operation::Copies(_) | Operation::Sync => {}
            Operation::Discard(region) => region.hash(state),
            Operation::HostCopy(copy) => (copy.stream.handle(), &copy.tensor, &copy.rows).hash(state),
            Operation::CrossReplica { copies, .. } => {
                for CrossCopy { source, destination, pairs, .. } in copies {
                    (source, destination, pairs).hash(state);
                }
            }
            Operation::Print { tensor, .. } | Operation::Test(tensor) | Operation::StoreCycles(tensor) => {
                tensor.hash(state)
            }
            Operation::Abort { predicate, .. } => predicate.hash(state),
        }
    }
}

impl Hash for Action {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Action::Nothing => {}
            Action::Compute(dispatch) => {
                dispatch.slots.hash(state);
                for group in &dispatch.groups {
                    for task in &group.table.tasks {
                        (group.kind.name(), task.tile, group.table.record(task)).hash(state);
                    }
                    group.table.hash_gathered_fields(state);
                }
            }
            Action::Copy { direct, through_buffer } => (direct, through_buffer).hash(state),
        }
    }
}
