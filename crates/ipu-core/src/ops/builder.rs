//! What every operation uses to add its steps.

use std::sync::Arc;

use super::draft::Draft;
use crate::graph::{
    Graph, LibrarySet, LinearMapping, Op, Program, Schedule, Sequence, Shortcut, ShortcutVertices,
};
use crate::numeric::Type;
use crate::support::error::Result;
use crate::support::ids::TileId;
use crate::target::Target;
use crate::tensor::{Metadata, Start, Tensor};
use crate::vertex::VertexKind;

pub(crate) struct Builder<'a> {
    /// The user's graph, which may be virtual. New work is spread over its tiles.
    pub graph: &'a Graph,
    /// The whole replica, in whose numbering all tiles here are.
    pub replica: Graph,
    pub name: String,
    pub steps: Sequence,
}

/// Appends what `add` builds to `program`. If it fails, the graph and the program stay as they were.
pub(crate) fn build<T>(
    graph: &Graph,
    program: &mut Sequence,
    name: &str,
    default_name: &str,
    add: impl FnOnce(&mut Builder) -> Result<T>,
) -> Result<T> {
    let name = if name.is_empty() { default_name } else { name }.to_owned();
    let mut builder = Builder { graph, replica: graph.whole_replica(), name, steps: Sequence::new() };
    graph.transaction(|| {
        let result = add(&mut builder)?;
        program.add(builder.steps)?;
        Ok(result)
    })
}

impl Builder<'_> {
    pub fn target(&self) -> &Target {
        self.graph.target()
    }

    /// Fails unless all of an operation's inputs are this graph's, whether or not it comes to read them.
    pub fn check_inputs<'t>(&self, inputs: impl IntoIterator<Item = &'t Tensor>) -> Result<()> {
        inputs.into_iter().try_for_each(|input| self.graph.check_owns(input))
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

    /// Like [`Builder::with_shortcut`], for steps with a result. `shortcut` is given the steps' name and that result.
    pub fn with_shortcut_to(
        &mut self,
        add: impl FnOnce(&mut Self) -> Result<Tensor>,
        shortcut: impl FnOnce(&str, &Tensor) -> Result<Option<Shortcut>>,
    ) -> Result<Tensor> {
        let mut result = None;
        self.with_shortcut(|builder| {
            let tensor = result.insert(add(builder)?);
            shortcut(&builder.name, tensor)
        })?;
        Ok(result.expect("the steps have been built"))
    }

    pub fn variable(&self, element_type: Type, shape: &[usize]) -> Result<Tensor> {
        self.graph.add_variable(element_type, shape, &self.name)
    }

    pub fn linear_variable(&self, element_type: Type, shape: &[usize]) -> Result<Tensor> {
        let variable = self.variable(element_type, shape)?;
        self.graph.map_linearly(&variable, &LinearMapping::default())?;
        Ok(variable)
    }

    /// The byte of metadata of each operand that holds quarters, as a tensor of shape `[1]`.
    pub fn metadata_of(&self, operands: &[&Tensor]) -> Result<Vec<Tensor>> {
        let byte = |metadata| match metadata {
            Metadata::Tensor(byte) => byte.flatten(),
            Metadata::Fixed(fixed) => {
                let byte = self.graph.add_constant(&[1], &[fixed.to_byte()], "metadata")?;
                self.graph.set_tile_mapping(&byte, 0).map(|()| byte)
            }
        };
        operands.iter().filter_map(|operand| operand.metadata()).map(byte).collect()
    }

    /// The vertices that follow a schedule, given where each of its slots begins.
    pub fn bound_set(&self, kind: &VertexKind, schedule: Arc<Schedule>, bindings: Vec<Start>) -> LibrarySet {
        let (graph, name) = (self.graph.root().identity, self.name.as_str().into());
        LibrarySet { graph, name, kind: kind.clone(), schedule, bindings }
    }

    fn drafted_set(&self, kind: &VertexKind, draft: Draft) -> Result<LibrarySet> {
        let (schedule, variables) = draft.finish(self.graph)?;
        Ok(self.bound_set(
            kind,
            schedule,
            variables.into_iter().map(|var| Start { var, offset: 0 }).collect(),
        ))
    }

    /// Appends a compute set with the vertices of a draft.
    pub fn execute(&mut self, kind: &VertexKind, draft: Draft) -> Result<()> {
        self.steps.add(Program::leaf(Op::Library(Arc::new(self.drafted_set(kind, draft)?))))
    }

    /// A shortcut with the vertices of a draft.
    pub fn shortcut(&self, kind: &VertexKind, draft: Draft) -> Result<Shortcut> {
        Ok(Shortcut::of(ShortcutVertices::Scheduled(self.drafted_set(kind, draft)?)))
    }

    pub fn copy(&mut self, source: &Tensor, destination: &Tensor) -> Result<()> {
        self.steps.add(Program::copy(source, destination)?)
    }
}
