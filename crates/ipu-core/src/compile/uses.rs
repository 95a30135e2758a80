//! The pass that finds which variables each step reads and writes.

use rustc_hash::FxHashMap;

use super::Context;
use super::code::{Code, Operation};
use super::vertices::for_each_column;
use crate::graph::{Variable, VertexSet};
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::tensor::Region;

/// The variables that a step touches, each list in order.
#[derive(Default)]
pub(super) struct Uses {
    pub reads: Vec<VarId>,
    pub writes: Vec<VarId>,
    /// Those whose earlier values are all gone afterwards.
    pub kills: Vec<VarId>,
}

impl Uses {
    pub fn reads(&self, var: VarId) -> bool {
        self.reads.binary_search(&var).is_ok()
    }

    pub fn writes(&self, var: VarId) -> bool {
        self.writes.binary_search(&var).is_ok()
    }

    /// Whether any variable is both read and written.
    pub fn has_updates(&self) -> bool {
        self.writes.iter().any(|&var| self.reads(var))
    }

    /// It may give a variable more than once.
    pub fn touched(&self) -> impl Iterator<Item = VarId> {
        self.reads.iter().chain(&self.writes).chain(&self.kills).copied()
    }
}

#[derive(Default)]
struct Use {
    is_read: bool,
    /// No element may be written twice, so counting them shows whether all are.
    elements_written: usize,
}

#[derive(Default)]
struct Collector(FxHashMap<VarId, Use>);

impl Collector {
    fn read(&mut self, region: &Region) {
        region.blocks().iter().for_each(|block| self.0.entry(block.var).or_default().is_read = true);
    }

    fn write(&mut self, region: &Region) {
        for block in region.blocks() {
            let written = &mut self.0.entry(block.var).or_default().elements_written;
            *written = written.saturating_add(block.len());
        }
    }

    fn finish(self, variables: &[Variable]) -> Uses {
        let mut all: Vec<(VarId, Use)> = self.0.into_iter().collect();
        all.sort_unstable_by_key(|(var, _)| *var);
        let mut uses = Uses::default();
        for (var, Use { is_read, elements_written }) in all {
            uses.reads.extend(is_read.then_some(var));
            uses.writes.extend((elements_written > 0).then_some(var));
            uses.kills.extend((elements_written == variables[var.index()].map.mapped()).then_some(var));
        }
        uses
    }
}

pub(super) fn find_uses(context: &Context, code: &Code) -> Result<Vec<Uses>> {
    code.steps
        .iter()
        .map(|step| context.watch.check().and_then(|()| context.uses_of(&step.operation)))
        .collect()
}

impl Context<'_> {
    pub fn uses_of_vertices(&self, set: &VertexSet) -> Result<Uses> {
        let mut collector = Collector::default();
        for_each_column(set, self.watch, |role, elements, _| {
            if role.reads() {
                collector.read(elements);
            }
            if role.writes() {
                collector.write(elements);
            }
            Ok(true)
        })?;
        Ok(collector.finish(&self.contents.variables))
    }

    fn uses_of(&self, operation: &Operation) -> Result<Uses> {
        let mut collector = Collector::default();
        match operation {
            Operation::Vertices(set) => return self.uses_of_vertices(&self.contents.compute_sets[*set]),
            Operation::Library(set) => {
                for (slot, binding) in set.schedule.slots.iter().zip(&set.bindings) {
                    let total = collector.0.entry(binding.var).or_default();
                    total.is_read |= slot.is_read;
                    total.elements_written += slot.elements_written;
                }
            }
            Operation::Copies(copies) => {
                for copy in copies {
                    collector.read(&copy.read);
                    collector.write(&copy.written);
                }
            }
            Operation::HostCopy(copy) => {
                copy.rows.iter().for_each(|rows| collector.read(&rows.elements));
                match copy.stream.is_input() {
                    true => collector.write(&copy.tensor.elements),
                    false => collector.read(&copy.tensor.elements),
                }
            }
            Operation::CrossReplica { copies, .. } => {
                for copy in copies {
                    collector.read(&copy.source.elements);
                    collector.write(&copy.destination.elements);
                    // The replicas that receive nothing keep what they have.
                    if copy.pairs.len() < self.root.replication_factor.unwrap_or(1) {
                        collector.read(&copy.destination.elements);
                    }
                }
            }
            Operation::Discard(elements) => {
                return Ok(Uses { kills: self.covered_by(elements)?, ..Uses::default() });
            }
            Operation::Print { tensor, .. }
            | Operation::Test(tensor)
            | Operation::Abort { predicate: Some(tensor), .. } => collector.read(&tensor.elements),
            Operation::StoreCycles(counter) => collector.write(&counter.elements),
            Operation::Sync | Operation::Abort { predicate: None, .. } => {}
        }
        Ok(collector.finish(&self.contents.variables))
    }

    /// The variables all of whose mapped elements are in `region`.
    fn covered_by(&self, region: &Region) -> Result<Vec<VarId>> {
        let mut covered = Vec::new();
        for spans in region.sorted_spans()?.chunk_by(|a, b| a.0 == b.0) {
            let map = &self.contents.variables[spans[0].0.index()].map;
            let (mut reached, mut mapped, mut hint) = (0, 0, 0);
            for &(_, start, end) in spans {
                let fresh =
                    map.pieces(start.max(reached)..end, &mut hint).filter(|piece| piece.tile != TileId::NONE);
                mapped += fresh.map(|piece| piece.elements.len()).sum::<usize>();
                reached = reached.max(end);
            }
            covered.extend((mapped == map.mapped()).then_some(spans[0].0));
        }
        Ok(covered)
    }
}
