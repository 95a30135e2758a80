//! Compute sets, and the vertices in them.
//!
//! Vertices are held in batches of one kind, with a column for each field, so that a million vertices that
//! take the rows of one tensor hold that tensor once.

use std::sync::Arc;

use super::argument::{Argument, Column};
use super::{Graph, Sequence};
use crate::numeric::{EquivalentDeviceType, Values};
use crate::support::alloc::{Grow, filled};
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::{Identity, TileId};
use crate::support::limits::MAX_VERTICES;
use crate::support::text::grouped;
use crate::tensor::Tensor;
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Field, Role, Structure};

/// A set of vertices that run at the same time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ComputeSet {
    pub(crate) graph: Identity,
    pub(crate) index: usize,
    name: Arc<str>,
    pub(crate) source_line: Option<Arc<str>>,
}

impl ComputeSet {
    /// The name that errors and profiles use.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// A vertex that was added on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VertexRef {
    graph: Identity,
    compute_set: usize,
    batch: usize,
    index: usize,
}

impl VertexRef {
    /// One of its fields: Poplar's `v["name"]`.
    pub fn field(&self, name: &str) -> FieldRef {
        FieldRef { vertex: *self, name: name.to_owned() }
    }
}

/// A field of a vertex.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldRef {
    vertex: VertexRef,
    name: String,
}

impl FieldRef {
    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The perf estimates of a batch.
#[derive(Clone)]
pub(crate) enum Estimates {
    Same(Option<u64>),
    Each(Vec<Option<u64>>),
}

impl Estimates {
    pub fn get(&self, vertex: usize) -> Option<u64> {
        match self {
            Estimates::Same(estimate) => *estimate,
            Estimates::Each(estimates) => estimates[vertex],
        }
    }

    /// The list for a batch of `len` vertices, written out if need be.
    fn each(&mut self, len: usize) -> Result<&mut Vec<Option<u64>>> {
        match self {
            Estimates::Each(estimates) => Ok(estimates),
            &mut Estimates::Same(estimate) => {
                *self = Estimates::Each(filled(estimate, len)?);
                self.each(len)
            }
        }
    }
}

#[derive(Clone)]
pub(crate) struct Batch {
    pub kind: VertexKind,
    pub tiles: Vec<TileId>,
    pub estimates: Estimates,
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub(crate) struct VertexSet {
    pub name: Arc<str>,
    pub batches: Vec<Batch>,
    pub len: usize,
    /// Steps of built-in operations, which run after the vertices.
    pub attached: Sequence,
}

impl VertexSet {
    pub(super) fn check_room(&self, additional: usize) -> Result<()> {
        ensure!(
            additional <= MAX_VERTICES - self.len,
            Value,
            "compute set {:?} cannot hold more than {} vertices",
            self.name,
            grouped(MAX_VERTICES)
        );
        Ok(())
    }
}

impl Graph {
    /// Adds an empty compute set.
    pub fn add_compute_set(&self, name: &str) -> ComputeSet {
        let sets = &mut self.contents().compute_sets;
        let index = sets.len();
        let name: Arc<str> =
            if name.is_empty() { format!("compute set {index}").into() } else { name.into() };
        sets.push(Arc::new(VertexSet {
            name: name.clone(),
            batches: Vec::new(),
            len: 0,
            attached: Sequence::new(),
        }));
        ComputeSet { graph: self.root.identity, index, name, source_line: super::source_line::current() }
    }

    pub(super) fn with_vertex_set<T>(
        &self,
        compute_set: &ComputeSet,
        change: impl FnOnce(&mut VertexSet) -> Result<T>,
    ) -> Result<T> {
        ensure!(
            compute_set.graph == self.root.identity,
            Value,
            "compute set {:?} belongs to another graph",
            compute_set.name
        );
        change(Arc::make_mut(&mut self.contents().compute_sets[compute_set.index]))
    }

    fn with_batch<T>(&self, vertex: &VertexRef, change: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        ensure!(vertex.graph == self.root.identity, Value, "the vertex belongs to another graph");
        change(
            &mut Arc::make_mut(&mut self.contents().compute_sets[vertex.compute_set]).batches[vertex.batch],
        )
    }

    /// Adds one vertex, whose fields and tile are yet to be set. For many, [`Graph::add_vertices`] is faster.
    pub fn add_vertex(&self, compute_set: &ComputeSet, kind: &VertexKind) -> Result<VertexRef> {
        self.add_connected_vertex(
            compute_set,
            kind,
            &mut vec![Argument::Missing; kind.fields().len()],
            None,
            None,
        )
    }

    /// Adds one vertex with an argument for each field, in order. It takes the arguments out of the slice.
    pub fn add_connected_vertex(
        &self,
        compute_set: &ComputeSet,
        kind: &VertexKind,
        arguments: &mut [Argument],
        tile: Option<TileId>,
        estimate: Option<u64>,
    ) -> Result<VertexRef> {
        let (fields, given) = (kind.fields().len(), arguments.len());
        ensure!(
            fields == given,
            VertexConnection,
            "vertex {:?} has {fields} fields, not {given}",
            kind.name()
        );
        let tile = tile.map_or(Ok(TileId::NONE), |tile| self.vertex_tile(kind, tile))?;
        kind.fields()
            .iter()
            .zip(&*arguments)
            .try_for_each(|(field, argument)| self.check_argument(kind, field, argument))?;
        self.with_vertex_set(compute_set, |set| {
            set.check_room(1)?;
            let is_open = |batch: &Batch| {
                batch.kind == *kind && batch.columns.iter().all(|column| matches!(column, Column::Each(_)))
            };
            if !set.batches.last().is_some_and(is_open) {
                let columns = vec![Column::Each(Vec::new()); arguments.len()];
                set.batches.try_push(Batch {
                    kind: kind.clone(),
                    tiles: Vec::new(),
                    estimates: Estimates::Same(None),
                    columns,
                })?;
            }
            let last = set.batches.len() - 1;
            let batch = &mut set.batches[last];
            batch.tiles.make_room(1)?;
            batch.open_columns().try_for_each(|column| column.make_room(1))?;
            batch.estimates.each(batch.tiles.len())?.try_push(estimate)?;
            for (column, argument) in batch.open_columns().zip(arguments) {
                column.push(std::mem::replace(argument, Argument::Missing));
            }
            batch.tiles.push(tile);
            set.len += 1;
            Ok(VertexRef {
                graph: compute_set.graph,
                compute_set: compute_set.index,
                batch: last,
                index: batch.tiles.len() - 1,
            })
        })
    }

    /// Connects a field to a tensor, which may be any view, on any tile.
    pub fn connect(&self, field: &FieldRef, tensor: &Tensor) -> Result<()> {
        self.set_argument(field, Argument::Tensor(tensor.clone()))
    }

    /// Connects a list field of a C++ vertex to tensors. [`Graph::connect`] connects it to the rows of one.
    pub fn connect_list(&self, field: &FieldRef, tensors: &[Tensor]) -> Result<()> {
        self.set_argument(field, Argument::List(tensors.to_vec()))
    }

    /// Sets a plain `Vector` of a C++ vertex, or connects an Input to a constant with these values.
    pub fn set_field_values<T: EquivalentDeviceType>(&self, field: &FieldRef, values: &[T]) -> Result<()> {
        self.set_argument(field, Argument::Vector(T::TYPE, Values::of(values).bytes.to_vec()))
    }

    /// Sets a field of plain state, or connects an Input to a constant with this value on the vertex's tile.
    pub fn set_field_value<T: EquivalentDeviceType>(&self, field: &FieldRef, value: T) -> Result<()> {
        self.set_argument(field, Argument::value(value))
    }

    /// Connects or sets a field of any kind.
    pub fn set_argument(&self, field: &FieldRef, argument: Argument) -> Result<()> {
        self.with_batch(&field.vertex, |batch| {
            let index = batch.kind.field_index(&field.name)?;
            self.check_argument(&batch.kind, &batch.kind.fields()[index], &argument)?;
            if let Some(column) = batch.open_columns().nth(index) {
                column[field.vertex.index] = argument;
            }
            Ok(())
        })
    }

    /// What a field has been given.
    pub fn argument_of(&self, field: &FieldRef) -> Result<Argument> {
        self.with_batch(&field.vertex, |batch| {
            Ok(batch.columns[batch.kind.field_index(&field.name)?].get(field.vertex.index)?.into_owned())
        })
    }

    /// The kind of the vertex that a field belongs to.
    pub fn kind_of(&self, field: &FieldRef) -> Result<VertexKind> {
        self.with_batch(&field.vertex, |batch| Ok(batch.kind.clone()))
    }

    /// Puts a vertex on a tile.
    pub fn set_vertex_tile(&self, vertex: &VertexRef, tile: impl Into<TileId>) -> Result<()> {
        self.with_batch(vertex, |batch| {
            batch.tiles[vertex.index] = self.vertex_tile(&batch.kind, tile.into())?;
            Ok(())
        })
    }

    /// States how long a vertex takes: in worker turns or, if it uses all workers, in tile cycles.
    pub fn set_perf_estimate(&self, vertex: &VertexRef, cycles: u64) -> Result<()> {
        self.with_batch(vertex, |batch| {
            batch.estimates.each(batch.tiles.len())?[vertex.index] = Some(cycles);
            Ok(())
        })
    }

    /// The cycles that have been stated for a vertex, if any.
    pub fn perf_estimate(&self, vertex: &VertexRef) -> Result<Option<u64>> {
        self.with_batch(vertex, |batch| Ok(batch.estimates.get(vertex.index)))
    }

    pub(super) fn vertex_tile(&self, kind: &VertexKind, tile: TileId) -> Result<TileId> {
        self.absolute_tile(tile, || format!("vertex {:?}", kind.name()))
    }

    #[inline]
    pub(super) fn check_argument(&self, kind: &VertexKind, field: &Field, argument: &Argument) -> Result<()> {
        let what = || format!("field {:?} of vertex {:?}", field.name, kind.name());
        let expected = field.element_type;
        // A tensor may have `extra` dimensions before those of the field's own rank.
        let check_tensor = |tensor: &Tensor, extra: usize| {
            self.check_owns(tensor)?;
            let same_type = tensor.element_type().canonical() == expected.canonical();
            ensure!(
                same_type,
                VertexConnection,
                "{} holds {expected}, so it cannot take {}",
                what(),
                tensor.describe()
            );
            let is_scalar = || tensor.shape().get(extra..).is_some_and(|own| own.iter().all(|&len| len == 1));
            match field.rank.filter(|&rank| rank + extra != tensor.rank() && !(rank == 0 && is_scalar())) {
                Some(rank) => fail!(
                    VertexConnection,
                    "{} has rank {}, so it cannot take {}",
                    what(),
                    rank + extra,
                    tensor.describe()
                ),
                None => Ok(()),
            }
        };
        match (argument, field.role, field.structure) {
            (Argument::Missing, ..) => Ok(()),
            (Argument::Vector(given, bytes), ..) if !bytes.len().is_multiple_of(given.size()) => {
                fail!(Value, "{} cannot take {} bytes, which end within a {given}", what(), bytes.len())
            }
            (Argument::Scalar(..), Role::Input, Structure::Single)
                if field.rank.is_some_and(|rank| rank > 0) =>
            {
                fail!(
                    VertexConnection,
                    "{} takes a tensor, and not one value; for host data, add a constant",
                    what()
                )
            }
            (Argument::Vector(..), Role::Input, Structure::Single)
                if field.rank.is_some_and(|rank| rank != 1) =>
            {
                fail!(VertexConnection, "{} has another rank than a list of values; add a constant", what())
            }
            (Argument::Scalar(given, _), Role::State | Role::Input, Structure::Single)
            | (Argument::Vector(given, _), Role::Input, Structure::Single)
            | (Argument::Vector(given, _), _, Structure::Vector) => {
                ensure!(
                    given.canonical() == expected.canonical(),
                    VertexConnection,
                    "{} holds {expected}, not {given}",
                    what()
                );
                Ok(())
            }
            (_, _, Structure::Vector) => {
                fail!(VertexConnection, "{} is a plain Vector, and takes a list of values", what())
            }
            (_, Role::State, _) => fail!(VertexConnection, "{} is plain state, and takes one value", what()),
            (Argument::Tensor(tensor), _, structure) => {
                check_tensor(tensor, usize::from(structure == Structure::List))
            }
            (Argument::List(tensors), _, Structure::List) => {
                tensors.iter().try_for_each(|tensor| check_tensor(tensor, 0))
            }
            _ => fail!(VertexConnection, "{} takes a tensor; only an Input can take a plain value", what()),
        }
    }
}

impl Batch {
    /// The columns of a batch of single vertices, all of which hold an argument for each.
    fn open_columns(&mut self) -> impl Iterator<Item = &mut Vec<Argument>> {
        self.columns
            .iter_mut()
            .filter_map(|column| if let Column::Each(arguments) = column { Some(arguments) } else { None })
    }
}
