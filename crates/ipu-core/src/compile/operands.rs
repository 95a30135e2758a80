//! The pass that notes which variables each step moves and writes, so that a profile can name them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::code::{Code, Operation};
use super::plan::{Moved, Plan};
use super::uses::Uses;
use crate::support::ids::VarId;

/// The variables of one step.
pub(crate) struct Operands {
    /// Those that are moved before they are read.
    pub moved: Vec<(VarId, Moved)>,
    /// Those that it writes, in order.
    pub written: Vec<VarId>,
}

pub(super) fn find_operands(code: &Code, uses: &[Uses], plans: &[Arc<Plan>]) -> Vec<Operands> {
    let mut first_sets = FxHashMap::default();
    let mut operands = Vec::new();
    for ((step, uses), plan) in code.steps.iter().zip(uses).zip(plans) {
        let mut moved = plan.moved.clone();
        if let Operation::Library(set) = &step.operation {
            // A shared plan names the variables of its first step. This step has its own in the same slots.
            let first = *first_sets.entry(Arc::as_ptr(plan)).or_insert(set);
            for (var, _) in &mut moved {
                let slot = first.bindings.iter().position(|binding| binding.var == *var);
                *var = slot.map_or(*var, |slot| set.bindings[slot].var);
            }
        }
        operands.push(Operands { moved, written: uses.writes.clone() });
    }
    operands
}
