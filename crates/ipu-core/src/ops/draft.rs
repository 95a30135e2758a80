//! Collecting the vertices of one step of a built-in operation, before the step is added to the graph.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::{FieldOperand, Graph, Operand, Port, Schedule, SlotUse, TileVertex};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::tensor::Start;
use crate::vertex::VertexKind;
use crate::vertex::kernel::Role;
use crate::vertex::work::Work;

/// What one vertex has for one field.
pub(crate) enum FieldValue {
    Tensor(Port),
    Regions(Vec<Port>),
    Words(Vec<u64>),
}

/// Collects vertices, one for each tile, and gives each variable that they use a slot.
pub(crate) struct Draft {
    roles: Vec<Role>,
    slot_of: FxHashMap<VarId, VarId>,
    variables: Vec<VarId>,
    slots: Vec<SlotUse>,
    vertices: Vec<TileVertex>,
    operands: Vec<FieldOperand>,
}

impl Draft {
    pub fn new(kind: &VertexKind) -> Draft {
        let (slot_of, variables, slots, vertices, operands) = Default::default();
        let roles = kind.fields().iter().map(|field| field.role).collect();
        Draft { roles, slot_of, variables, slots, vertices, operands }
    }

    fn add_port(&mut self, field: usize, Port { region, shape, .. }: Port) -> Result<()> {
        let region = region.moved(|var| {
            let slot = *self.slot_of.entry(var).or_insert_with(|| {
                self.variables.push(var);
                self.slots.push(SlotUse::default());
                VarId(self.slots.len() as u32 - 1)
            });
            Start { var: slot, offset: 0 }
        });
        for block in region.blocks() {
            let slot = &mut self.slots[block.var.index()];
            slot.is_read |= self.roles[field].reads();
            slot.elements_written += if self.roles[field].writes() { block.len() } else { 0 };
        }
        self.operands.try_push((field, Operand::Tensor(Port::new(region, shape))))
    }

    /// Adds the vertex of a tile, with a value for each field.
    pub fn add(
        &mut self,
        tile: TileId,
        work: Work,
        values: impl IntoIterator<Item = FieldValue>,
    ) -> Result<()> {
        let first = self.operands.len();
        for (field, value) in values.into_iter().enumerate() {
            match value {
                FieldValue::Tensor(port) => self.add_port(field, port)?,
                FieldValue::Regions(ports) => {
                    self.operands.try_push((field, Operand::Word(ports.len() as u64)))?;
                    ports.into_iter().try_for_each(|port| self.add_port(field, port))?;
                }
                FieldValue::Words(words) => {
                    self.operands.try_push((field, Operand::Vector { len: words.len(), words }))?
                }
            }
        }
        self.vertices.try_push(TileVertex { tile, work, operands: first..self.operands.len() })
    }

    /// Adds a vertex of a shortcut.
    pub fn add_on_host(&mut self, values: impl IntoIterator<Item = FieldValue>) -> Result<()> {
        self.add(TileId::NONE, Work::OnHost, values)
    }

    /// The schedule, which is shared with any equal one of the graph, and the variable of each of its slots.
    pub fn finish(mut self, graph: &Graph) -> Result<(Arc<Schedule>, Vec<VarId>)> {
        // The host streams through memory if it takes the vertices in the order of their results.
        let first_written = |vertex: &TileVertex| {
            let mut written = self.operands[vertex.operands.clone()]
                .iter()
                .filter(|(field, _)| self.roles[*field].writes());
            written
                .find_map(|(_, operand)| operand.port()?.region.blocks().first())
                .map(|block| (block.var, block.offset))
        };
        self.vertices.sort_by_cached_key(first_written);
        self.operands.shrink_to_fit();
        let schedule = Arc::new(Schedule::new(self.vertices, self.operands, self.slots));
        Ok((graph.remembered(schedule, |new| Ok(new.clone()))?, self.variables))
    }
}
