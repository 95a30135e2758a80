//! The pass that prepares what the host does for each step: tables of vertices to call, and copies in its own memory.

mod build;
mod tables;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::build::TableBuilder;
use self::tables::Table;
pub(crate) use self::tables::{Dispatch, Group, Placed, Task};
use super::Context;
use super::code::{Code, Operation, TensorCopy};
use super::plan::{Pieces, Plan};
use super::timing::VertexEstimate;
use super::transfers::Transfers;
use super::uses::Uses;
use super::vertices::{Vertex, Vertices, describe_vertex};
use crate::cost::EstimateSource;
use crate::graph::{LibrarySet, Schedule};
use crate::support::alloc::Grow;
use crate::support::error::{Error, Result};
use crate::support::ids::VarId;
use crate::tensor::{Nest, Start, row_major};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{FieldFormat, Mode};
use crate::vertex::record::Address;

/// What the host does for a step, apart from what involves streams, other replicas or the user.
pub(crate) enum Action {
    Nothing,
    Compute(Dispatch),
    Copy {
        direct: Transfers,
        /// The Copies that overlap themselves: from their sources to a buffer, and from their destinations to it.
        through_buffer: Option<[Transfers; 2]>,
    },
}

impl Action {
    pub fn has_reported_times(&self) -> bool {
        matches!(self, Action::Compute(dispatch) if !dispatch.estimates.is_empty())
    }
}

/// The tables of the built-in steps so far. Their addresses name slots, so they serve any variables.
pub(super) type SharedTables = FxHashMap<(*const Schedule, Vec<FieldFormat>), Vec<Arc<Table>>>;

/// The action of each step.
pub(super) fn dispatch(
    context: &Context,
    code: &Code,
    uses: &[Uses],
    plans: &[Arc<Plan>],
) -> Result<Vec<Action>> {
    let mut shared = SharedTables::default();
    let mut actions = Vec::new();
    for ((step, uses), plan) in code.steps.iter().zip(uses).zip(plans) {
        context.watch.check()?;
        actions.try_push(match (&step.operation, context.vertices_of(&step.operation)) {
            (Operation::Library(set), _) if context.options.mode == Mode::Fast => {
                Action::Compute(context.dispatch_shared(set, &mut shared)?)
            }
            (_, Some(vertices)) => Action::Compute(context.dispatch_each(
                vertices,
                uses,
                &plan.fields,
                context.countable(vertices),
            )?),
            (Operation::Copies(copies), _) => copy_action(copies)?,
            _ => Action::Nothing,
        })?;
    }
    Ok(actions)
}

fn copy_action(copies: &[Arc<TensorCopy>]) -> Result<Action> {
    let (mut direct, mut buffered) = (Vec::new(), [Vec::new(), Vec::new()]);
    let mut buffer_bytes = 0usize;
    for copy in copies {
        let size = copy.element_size;
        for nest in &copy.nests {
            if !copy.overlaps {
                // The Copies for neighbouring tiles often make one strided copy on the host.
                match direct.last_mut() {
                    Some((last_size, nests)) if *last_size == size => nest.clone().join_onto(nests)?,
                    _ => direct.try_push((size, vec![nest.clone()]))?,
                }
                continue;
            }
            buffer_bytes = buffer_bytes.next_multiple_of(size);
            for (side, list) in buffered.iter_mut().enumerate() {
                list.try_push((size, vec![with_buffer(nest, side, buffer_bytes / size)]))?;
            }
            buffer_bytes += nest.len() * size;
        }
    }
    let [sources, destinations] = &buffered;
    let through_buffer = match buffer_bytes {
        0 => None,
        bytes => Some(
            [sources, destinations]
                .map(|side| Transfers::of_groups(side).map(|all| Transfers { bytes, ..all })),
        ),
    };
    let through_buffer =
        through_buffer.map(|[sources, destinations]| Result::Ok([sources?, destinations?])).transpose()?;
    Ok(Action::Copy { direct: Transfers::of_groups(&direct)?, through_buffer })
}

/// A nest over one side of a copy, and over a dense buffer from element `offset` on.
fn with_buffer(nest: &Nest, side: usize, offset: usize) -> Nest {
    let mut paired = nest.clone();
    paired.starts[0] = nest.starts[side];
    paired.starts[1] = Start { var: VarId::NONE, offset };
    for (axis, dense) in paired.axes.iter_mut().zip(row_major(&nest.shape())) {
        (axis.strides[0], axis.strides[1]) = (axis.strides[side], dense);
    }
    paired
}

impl Context<'_> {
    /// The estimates of the vertices, if any may report its own time. Each has the source that it then has.
    fn countable(&self, vertices: Vertices) -> Vec<VertexEstimate> {
        let Vertices::User(set) = vertices else { return Vec::new() };
        let counts = self.options.count_instructions;
        if !counts && !set.batches.iter().any(|batch| batch.kind.declaration().reports_time) {
            return Vec::new();
        }
        let hopeful = |estimate: VertexEstimate| match estimate.source {
            EstimateSource::Guessed if estimate.is_reported => {
                VertexEstimate { source: EstimateSource::Given, ..estimate }
            }
            EstimateSource::Guessed if counts => {
                VertexEstimate { source: EstimateSource::Counted, is_reported: true, ..estimate }
            }
            _ => VertexEstimate { is_reported: false, ..estimate },
        };
        self.estimates(set).map(hopeful).collect()
    }

    /// Writes a record for each vertex. `fields` are those of the plan, which only checked mode has.
    pub(super) fn dispatch_each(
        &self,
        vertices: Vertices,
        uses: &Uses,
        fields: &[Pieces],
        mut estimates: Vec<VertexEstimate>,
    ) -> Result<Dispatch> {
        let mut builder = TableBuilder::new(vertices.len(), self.options.mode, fields);
        vertices.for_each(uses, self.watch, |vertex| builder.add(vertex))?;
        let mut groups = Vec::new();
        for (kind, table) in builder.finish() {
            groups.push(self.group(vertices.name(), kind, Arc::new(table), &mut estimates)?);
        }
        if !estimates.iter().any(|estimate| estimate.is_reported) {
            estimates = Vec::new();
        }
        Ok(Dispatch::new(vertices.name().clone(), groups, estimates, Vec::new()))
    }

    pub(super) fn dispatch_shared(&self, set: &LibrarySet, shared: &mut SharedTables) -> Result<Dispatch> {
        let key = (Arc::as_ptr(&set.schedule), set.kind.formats());
        if !shared.contains_key(&key) {
            let mut builder = TableBuilder::new(set.schedule.vertices.len(), Mode::Fast, &[]);
            for (vertex, number) in set.schedule.vertices.iter().zip(0..) {
                let operands = set.schedule.operands_of(vertex);
                builder.add(Vertex {
                    compute_set: &set.name,
                    kind: &set.kind,
                    tile: vertex.tile,
                    number,
                    operands,
                })?;
            }
            shared.insert(key.clone(), builder.finish().map(|(_, table)| Arc::new(table)).collect());
        }
        let group = |table: &Arc<Table>| self.group(&set.name, &set.kind, table.clone(), &mut []);
        let address = |&Start { var, offset }: &Start| {
            Address::in_variable(var, offset * self.contents.variables[var.index()].element_type.size())
        };
        let groups = shared[&key].iter().map(group).collect::<Result<_>>()?;
        Ok(Dispatch::new(set.name.clone(), groups, Vec::new(), set.bindings.iter().map(address).collect()))
    }

    /// Prepares the kernel for a table. It counts its instructions if it can and there are `estimates`.
    fn group(
        &self,
        name: &str,
        kind: &VertexKind,
        table: Arc<Table>,
        estimates: &mut [VertexEstimate],
    ) -> Result<Group> {
        let (kernel, mode) = (&kind.declaration().kernel, self.options.mode);
        let is_to_count = |task: &Task| {
            estimates.get(task.number as usize).is_some_and(|each| each.source == EstimateSource::Counted)
        };
        // C++ that is not being counted may still read the tile's cycle counter.
        let has_counter =
            self.options.count_instructions && kind.declaration().native.is_some() && !estimates.is_empty();
        let counting = match has_counter || table.tasks.iter().any(is_to_count) {
            true => kernel.clone().prepare_counting(&table.forms, mode),
            false => None,
        };
        if counting.is_none() {
            for task in &table.tasks {
                if let Some(estimate @ VertexEstimate { source: EstimateSource::Counted, .. }) =
                    estimates.get_mut(task.number as usize)
                {
                    (estimate.source, estimate.is_reported) = (EstimateSource::Guessed, false);
                }
            }
        }
        match counting.unwrap_or_else(|| kernel.clone().prepare(&table.forms, mode)) {
            Ok(entry) => Ok(Group {
                kind: kind.clone(),
                bare: entry.bare().filter(|_| table.staged.is_empty()),
                entry,
                table,
            }),
            Err(cause) => {
                let vertex = describe_vertex(kind.name(), table.tasks[0].number, name, table.tasks[0].tile);
                Err(Error::Vertex {
                    message: format!("{vertex} could not be compiled: {cause}"),
                    cause: Some(cause),
                })
            }
        }
    }
}
