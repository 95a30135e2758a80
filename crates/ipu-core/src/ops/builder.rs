//! What every operation uses to add its steps.

use std::sync::Arc;

use crate::error::Result;
use crate::graph::{Argument, ComputeSet, Graph, LinearMapping, Program, Sequence, Shortcut};
use crate::ids::{Cycles, TileId};
use crate::target::Target;
use crate::tensor::Tensor;
use crate::types::Type;
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Declaration, Entry, Field, Layout, Role};

pub(crate) struct Builder<'a> {
    /// The user's graph, which may be virtual. New work is spread over its tiles.
    pub graph: &'a Graph,
    /// The whole replica, in whose numbering all tiles here are.
    pub replica: Graph,
    pub name: String,
    pub steps: Sequence,
}

/// Appends what `add` builds to `program`, or nothing if it fails.
pub(crate) fn build<T>(
    graph: &Graph,
    program: &mut Sequence,
    name: &str,
    default_name: &str,
    add: impl FnOnce(&mut Builder) -> Result<T>,
) -> Result<T> {
    let name = if name.is_empty() { default_name } else { name }.to_owned();
    let mut builder = Builder { graph, replica: graph.whole_replica(), name, steps: Sequence::new() };
    let result = add(&mut builder)?;
    program.add(builder.steps)?;
    Ok(result)
}

impl Builder<'_> {
    pub fn target(&self) -> &Target {
        self.graph.target()
    }

    /// One of the user's graph's tiles, counted round.
    pub fn tile(&self, index: usize) -> TileId {
        (self.graph.first_tile() + index % self.target().num_tiles()).into()
    }

    /// Builds a part, whose steps and variables are named after it.
    pub fn part<T>(&mut self, part: &str, add: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let len = self.name.len();
        self.name += &format!("/{part}");
        let result = add(self);
        self.name.truncate(len);
        result
    }

    /// Appends the steps that `add` builds, with the shortcut for them that it may return.
    pub fn with_shortcut(&mut self, add: impl FnOnce(&mut Self) -> Result<Option<Shortcut>>) -> Result<()> {
        let earlier = std::mem::take(&mut self.steps);
        let shortcut = add(self);
        let steps = Program::from(std::mem::replace(&mut self.steps, earlier));
        self.steps.add(match shortcut? {
            Some(shortcut) => Program::with_shortcut(steps, shortcut)?,
            None => steps,
        })
    }

    pub fn variable(&self, element_type: Type, shape: &[usize]) -> Result<Tensor> {
        self.graph.add_variable(element_type, shape, &self.name)
    }

    pub fn linear_variable(&self, element_type: Type, shape: &[usize]) -> Result<Tensor> {
        let variable = self.variable(element_type, shape)?;
        self.graph.map_linearly(&variable, &LinearMapping::default())?;
        Ok(variable)
    }

    /// Appends a compute set, to which vertices can then be added.
    pub fn step(&mut self) -> Result<BuiltStep> {
        let compute_set = self.graph.add_compute_set(&self.name);
        self.steps.add(Program::execute(&compute_set))?;
        Ok(BuiltStep {
            replica: self.replica.clone(),
            compute_set,
            launched: vec![false; self.replica.target().num_tiles()],
        })
    }

    pub fn copy(&mut self, source: &Tensor, destination: &Tensor) -> Result<()> {
        self.steps.add(Program::copy(source, destination)?)
    }
}

pub(crate) struct BuiltStep {
    replica: Graph,
    compute_set: ComputeSet,
    launched: Vec<bool>,
}

impl BuiltStep {
    /// Adds a vertex that takes `work` on all workers. A tile sets them going once for all of its vertices.
    pub fn add(
        &mut self,
        kind: &VertexKind,
        tile: TileId,
        arguments: impl IntoIterator<Item = Argument>,
        work: Cycles,
    ) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.launched[tile.index()], true);
        let cycles = work + crate::cost::ops::start(self.replica.target(), is_first);
        let mut arguments: Vec<Argument> = arguments.into_iter().collect();
        self.replica
            .add_connected_vertex(&self.compute_set, kind, &mut arguments, Some(tile), Some(cycles.0))
            .map(drop)
    }
}

/// A built-in kind of vertex.
pub(crate) fn builtin(
    name: String,
    layout: Layout,
    fields: impl IntoIterator<Item = (impl Into<String>, Role, Type)>,
    entry: impl Entry + 'static,
) -> VertexKind {
    let fields = fields
        .into_iter()
        .map(|(name, role, element_type)| Field::new(name, role, element_type, layout))
        .collect();
    VertexKind::declare(Declaration {
        all_workers: true,
        modelled: true,
        ..Declaration::new(name, fields, Arc::new(entry))
    })
}
