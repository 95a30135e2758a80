//! Writing the dispatch tables.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Dispatch, Group, Placed, Staged, Table, Task, Timing};
use crate::alloc::{Grow, host_is_full};
use crate::compile::traffic::Place;
use crate::compile::transfers::Transfers;
use crate::compile::vertices::describe_vertex;
use crate::cost::EstimateSource;
use crate::error::{Error, Result};
use crate::graph::VertexSet;
use crate::ids::TileId;
use crate::tensor::{Region, Shape, Strides, row_major};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Address, Field, Form, Layout, MAX_ALIGNMENT, Mode, Structure};

/// A tensor field of one vertex.
pub(in crate::compile) struct Port {
    pub region: Region,
    pub shape: Shape,
    /// The vertex also writes some of these elements, and has to see their earlier values.
    pub needs_snapshot: bool,
    /// Where the plan has it on the vertex's tile, unless it is empty.
    pub place: Option<Place>,
}

/// A part of a record. A field has one, or a length and then several.
pub(in crate::compile) enum Operand {
    Tensor(Port),
    Word(u64),
}

impl Operand {
    /// Of the field that this is the first part of.
    fn form(&self, field: &Field) -> Form {
        match (self, field.structure) {
            (Operand::Tensor(port), _) => Form::Array { rank: port.shape.len(), layout: Layout::Contiguous },
            (_, Structure::Single) => Form::State,
            (_, Structure::List) => Form::List,
            (_, Structure::Vector) => Form::Vector,
        }
    }
}

type Forms = SmallVec<[Form; 6]>;

pub(in crate::compile) struct DispatchBuilder<'a> {
    mode: Mode,
    name: Arc<str>,
    tables: Vec<(&'a VertexKind, Forms, Table)>,
    index: FxHashMap<(usize, Forms), usize>,
    latest: usize,
    num_vertices: usize,
    scratch_bytes: usize,
}

impl<'a> DispatchBuilder<'a> {
    pub fn new(set: &VertexSet, mode: Mode) -> Self {
        DispatchBuilder {
            mode,
            name: set.name.clone(),
            tables: Vec::new(),
            index: FxHashMap::default(),
            latest: 0,
            num_vertices: set.len,
            scratch_bytes: 0,
        }
    }

    pub fn add(
        &mut self,
        kind: &'a VertexKind,
        tile: TileId,
        number: u32,
        operands: &[(usize, Operand)],
    ) -> Result<()> {
        let forms =
            || operands.chunk_by(|a, b| a.0 == b.0).map(|parts| parts[0].1.form(&kind.fields()[parts[0].0]));
        if !self
            .tables
            .get(self.latest)
            .is_some_and(|(latest, known, _)| *latest == kind && forms().eq(known.iter().copied()))
        {
            self.latest = *self.index.entry((kind.address(), forms().collect())).or_insert(self.tables.len());
            if self.latest == self.tables.len() {
                self.tables.push((
                    kind,
                    forms().collect(),
                    Table { forms: forms().collect(), ..Table::default() },
                ));
            }
        }
        let scratch_bytes =
            self.tables[self.latest].2.add(kind.fields(), tile, number, operands, self.mode)?;
        if number == 0 {
            self.tables[0].2.expect_alike(self.num_vertices);
        }
        self.scratch_bytes = self.scratch_bytes.max(scratch_bytes);
        Ok(())
    }

    /// With `timings`, kernels that can count do, for the vertices that are marked as counted.
    pub fn finish(self, mut timings: Vec<Timing>) -> Result<Dispatch> {
        let counts = !timings.is_empty();
        let prepare = |(kind, _, mut table): (&VertexKind, _, Table)| {
            table.sort_by_address(kind.fields());
            table.records.shrink_to_fit();
            table.tasks.shrink_to_fit();
            let kernel = &kind.declaration().kernel;
            let counting = counts.then(|| kernel.clone().prepare_counting(self.mode)).flatten();
            if counts && counting.is_none() {
                for task in &table.tasks {
                    let source = &mut timings[task.number as usize].source;
                    if *source == EstimateSource::Counted {
                        *source = EstimateSource::Guessed;
                    }
                }
            }
            match counting.unwrap_or_else(|| kernel.clone().prepare(&table.forms, self.mode)) {
                Ok(entry) => Ok(Group {
                    kind: kind.clone(),
                    bare: entry.bare().filter(|_| table.staged.is_empty()),
                    entry,
                    table,
                }),
                Err(cause) => {
                    let vertex =
                        describe_vertex(kind.name(), table.tasks[0].number, &self.name, table.tasks[0].tile);
                    Err(Error::Vertex {
                        message: format!("{vertex} could not be compiled: {cause}"),
                        cause: Some(cause),
                    })
                }
            }
        };
        let groups = self.tables.into_iter().map(prepare).collect::<Result<_>>()?;
        if !timings.iter().any(|timing| timing.source == EstimateSource::Counted) {
            timings = Vec::new();
        }
        Ok(Dispatch { name: self.name, groups, timings, scratch_bytes: self.scratch_bytes })
    }
}

impl Table {
    /// Makes room for so many vertices like its first. Growing by steps would leave holes all over the heap.
    fn expect_alike(&mut self, vertices: usize) {
        // It is only a guess, so it may fail.
        let _ = self.tasks.try_reserve_exact(vertices - 1);
        let _ = self.records.try_reserve_exact(self.records.len().saturating_mul(vertices - 1));
    }

    fn num_extras(&self) -> u32 {
        (self.staged.len() + self.placed.len()) as u32
    }

    /// Returns the scratch memory that the vertex needs.
    fn add(
        &mut self,
        fields: &[Field],
        tile: TileId,
        number: u32,
        operands: &[(usize, Operand)],
        mode: Mode,
    ) -> Result<usize> {
        let record = self.records.len();
        let first_extra = self.num_extras();
        let mut scratch = 0;
        for &(index, ref operand) in operands {
            let (field, form) = (&fields[index], &mut self.forms[index]);
            let port = match operand {
                Operand::Word(word) => {
                    self.records.try_push(*word)?;
                    continue;
                }
                Operand::Tensor(port) => port,
            };
            let size = field.element_type.size();
            let (address, strides) = match in_place(field, port) {
                _ if mode == Mode::Checked => {
                    let slot = self.placed.len() - first_extra as usize;
                    let Port { place, region, shape, .. } = port;
                    self.placed.try_push(Placed {
                        field: index,
                        place: *place,
                        bytes: region.len() * size,
                        region: region.clone(),
                        shape: shape.clone(),
                    })?;
                    (Address::new(slot, 0), row_major(shape))
                }
                Some((address, strides, found)) => {
                    if let Form::Array { layout, .. } = form {
                        *layout = found.max(*layout);
                    }
                    (address, strides)
                }
                None if port.region.blocks().is_empty() => (Address::in_buffer(0), row_major(&port.shape)),
                None => {
                    let word = self.records.len() - record;
                    let transfers = Transfers::to_buffer(&port.region, size)?;
                    let offset = scratch;
                    scratch += transfers.bytes.next_multiple_of(MAX_ALIGNMENT);
                    self.staged.try_push(Staged {
                        word,
                        offset,
                        transfers,
                        is_written: field.role.writes(),
                    })?;
                    (Address::in_buffer(offset), row_major(&port.shape))
                }
            };
            self.records.make_room(1 + 2 * strides.len())?;
            self.records.push(address.0);
            self.records.extend(port.shape.iter().map(|&len| len as u64));
            self.records.extend(strides.iter().map(|&stride| (stride * size as isize) as u64));
        }
        let end =
            u32::try_from(self.records.len()).map_err(|_| host_is_full(size_of_val(&self.records[..])))?;
        self.tasks.try_push(Task {
            record: record as u32..end,
            extras: first_extra..self.num_extras(),
            tile,
            number,
        })?;
        Ok(scratch)
    }

    /// Orders the vertices by where their first output lies, so that the host streams through memory.
    fn sort_by_address(&mut self, fields: &[Field]) {
        let Some(output) = fields
            .iter()
            .take_while(|field| field.structure == Structure::Single)
            .position(|field| field.role.writes())
        else {
            return;
        };
        let words = |form: &Form| if let Form::Array { rank, .. } = form { 1 + 2 * rank } else { 1 };
        let word: usize = self.forms[..output].iter().map(words).sum();
        self.tasks
            .sort_unstable_by_key(|task| (self.records[task.record.start as usize + word], task.number));
    }
}

/// The field as a strided array in its variable, if it is one that the kernel takes.
#[inline]
fn in_place(field: &Field, port: &Port) -> Option<(Address, Strides, Layout)> {
    let ([block], false) = (port.region.blocks(), port.needs_snapshot) else { return None };
    let (strides, layout) = match block.is_contiguous() {
        true => (row_major(&port.shape), Layout::Contiguous),
        false => {
            let strides = block.strides_for(&port.shape)?;
            let layout = if strides.last() == Some(&1) { Layout::Rows } else { Layout::Strided };
            (strides, layout)
        }
    };
    (layout <= field.layout && (block.offset * field.element_type.size()).is_multiple_of(field.alignment))
        .then(|| (Address::in_variable(block.var, block.offset * field.element_type.size()), strides, layout))
}
