//! Going through a compute set's vertices, and naming them in messages.

use std::borrow::Cow;

use crate::error::Result;
use crate::graph::{Argument, Batch, VertexSet};
use crate::ids::TileId;
use crate::tensor::Tensor;
use crate::vertex::kernel::{Field, Structure};

/// A field of a vertex, which is numbered within its compute set.
#[derive(Clone, Copy, Debug)]
pub(super) struct Party {
    pub vertex: u32,
    pub field: u32,
}

/// A vertex, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Vertex<'a> {
    pub set: &'a VertexSet,
    pub batch: &'a Batch,
    pub index: usize,
    /// Its number within the compute set.
    pub number: u32,
}

impl<'a> Vertex<'a> {
    pub fn all(set: &'a VertexSet) -> impl Iterator<Item = Vertex<'a>> {
        let each =
            set.batches.iter().flat_map(|batch| (0..batch.tiles.len()).map(move |index| (batch, index)));
        each.zip(0..).map(move |((batch, index), number)| Vertex { set, batch, index, number })
    }

    pub fn tile(self) -> TileId {
        self.batch.tiles[self.index]
    }

    pub fn fields(self) -> &'a [Field] {
        self.batch.kind.fields()
    }

    pub fn argument(self, field: usize) -> Result<Cow<'a, Argument>> {
        self.batch.columns[field].get(self.index)
    }

    pub fn party(self, field: usize) -> Party {
        Party { vertex: self.number, field: field as u32 }
    }

    pub fn describe(self) -> String {
        describe_vertex(self.batch.kind.name(), self.number, &self.set.name, self.tile())
    }

    pub fn describe_field(self, field: usize) -> String {
        format!("field {:?} of {}", self.fields()[field].name, self.describe())
    }
}

/// Visits a field's tensor, or each of a list's as a vector.
#[inline]
pub(super) fn for_each_tensor(
    argument: &Argument,
    field: &Field,
    mut visit: impl FnMut(&Tensor) -> Result<()>,
) -> Result<()> {
    match (argument, field.structure) {
        (Argument::Tensor(tensor), Structure::List) => {
            (0..tensor.shape()[0]).try_for_each(|row| visit(&tensor.index(row)?.flatten()?))
        }
        (Argument::Tensor(tensor), _) => visit(tensor),
        (Argument::List(tensors), _) => tensors.iter().try_for_each(|tensor| visit(&tensor.flatten()?)),
        _ => Ok(()),
    }
}

pub(super) fn describe_party(set: &VertexSet, party: Party) -> String {
    let vertex = Vertex::all(set).nth(party.vertex as usize);
    vertex.map(|vertex| vertex.describe_field(party.field as usize)).unwrap_or_default()
}

/// How every message names a vertex.
pub(super) fn describe_vertex(kind: &str, number: u32, compute_set: &str, tile: TileId) -> String {
    let place = if tile == TileId::NONE { String::new() } else { format!(" on {tile}") };
    format!("vertex {kind:?}{place} (number {number} of compute set {compute_set:?})")
}
