//! What the compiler hands to the runtime and to the profiler.

use std::sync::Arc;

use super::Options;
use super::code::{Access, Code};
use super::dispatch::{Action, Dispatch};
use super::liveness::Lifetime;
use super::operands::Operands;
use super::plan::Plan;
use super::shortcuts::Shortcuts;
use super::storage::StoragePlan;
use super::timing::Costs;
use crate::cost::Phase;
use crate::graph::{DataStream, Initial, Variable};
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::support::memory_report::MemoryReport;
use crate::target::{Floorplan, Target};
use crate::tensor::Block;

pub(crate) struct Executable {
    pub system: Target,
    /// Of one replica.
    pub target: Target,
    pub replication_factor: Option<usize>,
    pub floorplan: Floorplan,
    pub options: Options,
    /// Whether any vertex may give its own time as it runs.
    pub has_reported_times: bool,
    pub variables: Vec<Variable>,
    pub streams: Vec<DataStream>,
    pub code: Code,
    /// For each variable.
    pub lifetimes: Vec<Lifetime>,
    /// For each step. Only checked mode keeps them.
    pub plans: Vec<Arc<Plan>>,
    /// For each step.
    pub operands: Vec<Operands>,
    pub costs: Costs,
    pub memory: Arc<MemoryReport>,
    /// For each step.
    pub actions: Vec<Action>,
    pub shortcuts: Shortcuts,
    pub storage: StoragePlan,
}

impl Executable {
    pub fn replicas(&self) -> usize {
        self.replication_factor.unwrap_or(1)
    }

    pub fn phases_at(&self, site: usize) -> &[Phase] {
        &self.costs.phases[self.code.sites[site].step]
    }

    /// The IPU that holds a counter.
    pub fn ipu_of(&self, counter: &Access) -> usize {
        self.target.ipu_of(counter.first_tile(&self.variables))
    }

    pub fn action_at(&self, site: usize) -> &Action {
        &self.actions[self.code.sites[site].step]
    }

    /// Those of the steps and of the shortcuts.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        let steps = self.actions.iter().filter_map(|action| match action {
            Action::Compute(dispatch) => Some(dispatch),
            _ => None,
        });
        steps.chain(self.shortcuts.list.iter().map(|shortcut| &shortcut.dispatch))
    }

    /// Visits, in order, what a load writes to the variables that are used: elements, their size, their bytes.
    pub fn for_each_initial_value(
        &self,
        replica: usize,
        mut visit: impl FnMut(&Block, usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for (var, variable) in
            self.variables.iter().enumerate().filter(|(var, _)| self.storage.offsets[*var].is_some())
        {
            let size = variable.element_type.size();
            for initial in &variable.initial {
                match initial {
                    Initial::Values { block, bytes, start } => {
                        visit(block, size, &bytes[*start..][..block.len() * size])?
                    }
                    Initial::ReplicaIndex => {
                        visit(&Block::new(VarId(var as u32), 0, []), size, &(replica as u32).to_ne_bytes())?
                    }
                }
            }
        }
        Ok(())
    }
}
