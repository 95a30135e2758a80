//! The steps of built-in operations, attached to a user's compute sets.

use super::{ComputeSet, Graph, Op, Program, Sequence};
use crate::support::error::{Result, ensure, fail};

impl Graph {
    /// Makes the steps of built-in operations part of a compute set, so that each Execute of it runs them.
    ///
    /// They run in order after the set's own vertices, and appear in a profile as steps of their own.
    pub fn add_to_compute_set(&self, compute_set: &ComputeSet, steps: impl Into<Program>) -> Result<()> {
        let mut leaves = Vec::new();
        self.collect_leaves(&steps.into(), &mut leaves)?;
        let steps = Program::sequence(leaves)?;
        self.with_vertex_set(compute_set, |set| set.attached.add(steps))
    }

    /// Adds the first stage of an operation's steps to the first of some compute sets, its second stage to the second,
    /// and so on. If there are too few, it appends new ones, whose names begin with `name`.
    pub fn add_to_compute_sets(
        &self,
        compute_sets: &mut Vec<ComputeSet>,
        steps: impl Into<Program>,
        name: &str,
    ) -> Result<()> {
        let mut leaves = Vec::new();
        self.collect_leaves(&steps.into(), &mut leaves)?;
        compute_sets.iter().try_for_each(|set| self.with_vertex_set(set, |_| Ok(())))?;
        // A Copy has no vertices, so it belongs to the stage before it.
        let stages = leaves.chunk_by(|_, next| matches!(next.op(), Op::Copy { .. }));
        for (number, stage) in stages.enumerate() {
            if number == compute_sets.len() {
                compute_sets.push(self.add_compute_set(&format!("{name}/stage {number}")));
            }
            let mut steps = Sequence::new();
            stage.iter().try_for_each(|step| steps.add(step.clone()))?;
            self.with_vertex_set(&compute_sets[number], |set| set.attached.add(steps))?;
        }
        Ok(())
    }

    /// Refusing everything but leaves also keeps a compute set from executing itself.
    fn collect_leaves(&self, program: &Program, leaves: &mut Vec<Program>) -> Result<()> {
        let graph = match program.op() {
            Op::Sequence(parts) => {
                return parts.iter().try_for_each(|part| self.collect_leaves(part, leaves));
            }
            Op::Shortcut { steps, .. } => return self.collect_leaves(steps, leaves),
            Op::Library(set) => set.graph,
            Op::Copy { destination, .. } => destination.graph(),
            _ => fail!(Program, "a compute set can take only the steps of built-in operations, and Copies"),
        };
        ensure!(graph == self.root.identity, Value, "the steps for a compute set belong to another graph");
        leaves.push(program.clone());
        Ok(())
    }
}
