//! Going through the vertices of a step, and naming them in messages.

use super::Context;
use super::code::Operation;
use super::uses::Uses;
use crate::graph::{Argument, Batch, Column, FieldOperand, LibrarySet, Operand, Port, VertexSet};
use crate::support::alloc::Grow;
use crate::support::error::{Result, fail};
use crate::support::ids::TileId;
use crate::support::observer::Watch;
use crate::tensor::{Block, Region, Shape, Tensor};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Field, Role, Structure};

/// The vertices of a step.
#[derive(Clone, Copy)]
pub(super) enum Vertices<'a> {
    User(&'a VertexSet),
    Library(&'a LibrarySet),
}

/// One field of one vertex of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FieldId {
    pub vertex: u32,
    pub field: u32,
}

/// A vertex, with its fields resolved into blocks of variables.
#[derive(Clone, Copy)]
pub(super) struct Vertex<'a, 'o> {
    pub compute_set: &'a str,
    pub kind: &'a VertexKind,
    pub tile: TileId,
    /// Its number within the compute set.
    pub number: u32,
    pub operands: &'o [FieldOperand],
}

impl<'a, 'o> Vertex<'a, 'o> {
    /// Each tensor, with the index of its field.
    #[inline]
    pub fn ports(self) -> impl Iterator<Item = (usize, &'o Port)> {
        self.operands.iter().filter_map(|(field, operand)| Some((*field, operand.port()?)))
    }

    pub fn field(self, field: usize) -> &'a Field {
        &self.kind.fields()[field]
    }

    pub fn field_id(self, field: usize) -> FieldId {
        FieldId { vertex: self.number, field: field as u32 }
    }

    pub fn describe(self) -> String {
        describe_vertex(self.kind.name(), self.number, self.compute_set, self.tile)
    }

    pub fn describe_field(self, field: usize) -> String {
        format!("field {:?} of {}", self.field(field).name, self.describe())
    }
}

/// How every message names a vertex.
pub(super) fn describe_vertex(kind: &str, number: u32, compute_set: &str, tile: TileId) -> String {
    let place = if tile == TileId::NONE { String::new() } else { format!(" on {tile}") };
    format!("vertex {kind:?}{place} (number {number} of compute set {compute_set:?})")
}

impl Context<'_> {
    pub fn vertices_of<'a>(&'a self, operation: &'a Operation) -> Option<Vertices<'a>> {
        match operation {
            Operation::Vertices(set) => Some(Vertices::User(&self.contents.compute_sets[*set])),
            Operation::Library(set) => Some(Vertices::Library(set)),
            _ => None,
        }
    }
}

impl<'a> Vertices<'a> {
    pub fn name(self) -> &'a std::sync::Arc<str> {
        match self {
            Vertices::User(set) => &set.name,
            Vertices::Library(set) => &set.name,
        }
    }

    pub fn len(self) -> usize {
        match self {
            Vertices::User(set) => set.len,
            Vertices::Library(set) => set.schedule.vertices.len(),
        }
    }

    pub fn describe_field(self, FieldId { vertex, field }: FieldId) -> String {
        let number = vertex as usize;
        let found = match self {
            Vertices::User(set) => set
                .batches
                .iter()
                .flat_map(|batch| batch.tiles.iter().map(|&tile| (&batch.kind, tile)))
                .nth(number),
            Vertices::Library(set) => Some((&set.kind, set.schedule.vertices[number].tile)),
        };
        let vertex =
            |(kind, tile)| Vertex { compute_set: self.name(), kind, tile, number: vertex, operands: &[] };
        found.map(|found| vertex(found).describe_field(field as usize)).unwrap_or_default()
    }

    /// Visits the vertices in order. `uses` are those of their step.
    #[inline]
    pub fn for_each(
        self,
        uses: &Uses,
        watch: &Watch,
        mut visit: impl FnMut(Vertex<'a, '_>) -> Result<()>,
    ) -> Result<()> {
        let (compute_set, mut operands) = (&**self.name(), Vec::new());
        let set = match self {
            Vertices::User(set) => set,
            Vertices::Library(set) => {
                for (vertex, number) in set.schedule.vertices.iter().zip(0..) {
                    watch.check_now_and_then()?;
                    operands.clear();
                    operands.extend(set.schedule.operands_of(vertex).iter().map(|(field, operand)| {
                        match operand {
                            Operand::Tensor(port) => (
                                *field,
                                Operand::Tensor(Port::new(set.bind(&port.region), port.shape.clone())),
                            ),
                            other => (*field, other.clone()),
                        }
                    }));
                    visit(Vertex {
                        compute_set,
                        kind: &set.kind,
                        tile: vertex.tile,
                        number,
                        operands: &operands,
                    })?;
                }
                return Ok(());
            }
        };
        let (has_updates, mut number) = (uses.has_updates(), 0);
        for batch in &set.batches {
            let rows = regular_rows(batch)?;
            for (index, &tile) in batch.tiles.iter().enumerate() {
                watch.check_now_and_then()?;
                let vertex = Vertex { compute_set, kind: &batch.kind, tile, number, operands: &[] };
                connect(vertex, batch, &rows, index, &mut operands)?;
                if has_updates {
                    mark_snapshots(batch.kind.fields(), uses, &mut operands)?;
                }
                visit(Vertex { operands: &operands, ..vertex })?;
                number += 1;
            }
        }
        Ok(())
    }
}

/// A column in which each vertex has the same block of one variable, a fixed distance further on.
struct RegularRows {
    first: Block,
    distance: isize,
    shape: Shape,
}

/// Most columns of a large graph are regular, and finding each row of those by arithmetic is several times quicker.
fn regular_rows(batch: &Batch) -> Result<Vec<Option<RegularRows>>> {
    let regular = |(column, field): (&Column, &Field)| {
        let (Column::Rows(tensor), Structure::Single) = (column, field.structure) else { return Ok(None) };
        let Some((first, distance)) = tensor.regular_rows() else { return Ok(None) };
        Region::of(first.clone()).check_spans()?;
        Ok(Some(RegularRows { first, distance, shape: tensor.shape()[1..].into() }))
    };
    batch.columns.iter().zip(batch.kind.fields()).map(regular).collect()
}

/// Sets `operands` to those of vertex `index` of a batch.
#[inline]
fn connect(
    vertex: Vertex,
    batch: &Batch,
    rows: &[Option<RegularRows>],
    index: usize,
    operands: &mut Vec<FieldOperand>,
) -> Result<()> {
    operands.clear();
    for (number, field) in batch.kind.fields().iter().enumerate() {
        if let Some(RegularRows { first, distance, shape }) = &rows[number] {
            let offset = first.offset.wrapping_add_signed(distance * index as isize);
            let region = Region::of(Block { var: first.var, offset, dims: first.dims[..].into() });
            operands.push((number, Operand::Tensor(Port::new(region, Shape::from_slice(shape)))));
            continue;
        }
        let first = operands.len();
        match &*batch.columns[number].get(index)? {
            Argument::Missing => {
                fail!(VertexConnection, "{} is not connected", vertex.describe_field(number))
            }
            &Argument::Scalar(_, word) => operands.push((number, Operand::Word(word))),
            Argument::Vector(element_type, bytes) => {
                let word =
                    |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                let words = bytes.chunks(size_of::<u64>()).map(word).collect();
                operands.push((number, Operand::Vector { len: bytes.len() / element_type.size(), words }));
            }
            argument => for_each_tensor(argument, field, |tensor| {
                operands.try_push((number, Operand::Tensor(Port::of(tensor)?)))
            })?,
        }
        if field.structure == Structure::List {
            operands.insert(first, (number, Operand::Word((operands.len() - first) as u64)));
        }
    }
    Ok(())
}

/// Marks each Input that shares elements with a field that the same vertex writes.
fn mark_snapshots(fields: &[Field], uses: &Uses, operands: &mut [FieldOperand]) -> Result<()> {
    for number in 0..operands.len() {
        let (field, Operand::Tensor(input)) = &operands[number] else { continue };
        if fields[*field].role != Role::Input
            || !input.region.blocks().iter().any(|block| uses.writes(block.var))
        {
            continue;
        }
        let mut overlaps = false;
        for (_, written) in operands.iter().filter(|(other, _)| fields[*other].role.writes()) {
            overlaps |= written.port().map_or(Ok(false), |written| input.region.overlaps(&written.region))?;
        }
        if let Operand::Tensor(input) = &mut operands[number].1 {
            input.needs_snapshot = overlaps;
        }
    }
    Ok(())
}

/// Visits a field's tensor, or each of a list's as a vector.
#[inline]
fn for_each_tensor(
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

/// Visits the elements in the vertices' fields, a whole column at a time where it can, until `visit` gives false.
///
/// `visit` also gets the role of the field, and whether several vertices each have all of those elements.
pub(super) fn for_each_column(
    set: &VertexSet,
    watch: &Watch,
    mut visit: impl FnMut(Role, &Region, bool) -> Result<bool>,
) -> Result<bool> {
    for batch in set.batches.iter().filter(|batch| !batch.tiles.is_empty()) {
        for (column, field) in batch.columns.iter().zip(batch.kind.fields()) {
            let (arguments, is_shared) = match column {
                Column::Rows(tensor) if !visit(field.role, &tensor.elements()?, false)? => return Ok(false),
                Column::Rows(_) | Column::Scalars(..) => continue,
                Column::Same(argument) => (std::slice::from_ref(argument), batch.tiles.len() > 1),
                Column::Each(arguments) => (&arguments[..], false),
            };
            for argument in arguments {
                watch.check_now_and_then()?;
                for tensor in argument.tensors() {
                    if !visit(field.role, &tensor.elements()?, is_shared)? {
                        return Ok(false);
                    }
                }
            }
        }
    }
    Ok(true)
}
