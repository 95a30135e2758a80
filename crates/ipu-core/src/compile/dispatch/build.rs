//! Writing the dispatch tables.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::tables::{Placed, Staged, Table, Task};
use crate::compile::plan::Pieces;
use crate::compile::transfers::Transfers;
use crate::compile::vertices::Vertex;
use crate::graph::{Operand, Port};
use crate::support::alloc::{Grow, host_is_full};
use crate::support::error::Result;
use crate::tensor::{Strides, row_major};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Field, Form, Layout, MAX_ALIGNMENT, Mode, Structure};
use crate::vertex::record::Address;

/// The form of a field, given its first operand.
fn form(first: &Operand, field: &Field) -> Form {
    match (first, field.structure) {
        (Operand::Tensor(port), _) => Form::Array { rank: port.shape.len(), layout: Layout::Contiguous },
        (_, Structure::Single) => Form::State,
        (_, Structure::List) => Form::List,
        (_, Structure::Vector) => Form::Vector,
        (_, Structure::Regions) => Form::Regions,
    }
}

type Forms = SmallVec<[Form; 6]>;

/// Sorts the vertices of one step into tables, one for each kind and set of forms.
pub(super) struct TableBuilder<'a, 'p> {
    /// In checked mode: where the plan has put each tensor that is still to come.
    pieces: Option<std::slice::Iter<'p, Pieces>>,
    tables: Vec<(&'a VertexKind, Forms, Table)>,
    index: FxHashMap<(usize, Forms), usize>,
    latest: usize,
    num_vertices: usize,
}

impl<'a, 'p> TableBuilder<'a, 'p> {
    pub fn new(num_vertices: usize, mode: Mode, pieces: &'p [Pieces]) -> Self {
        let pieces = (mode == Mode::Checked).then(|| pieces.iter());
        TableBuilder { pieces, tables: Vec::new(), index: FxHashMap::default(), latest: 0, num_vertices }
    }

    #[inline]
    pub fn add(&mut self, vertex: Vertex<'a, '_>) -> Result<()> {
        let kind = vertex.kind;
        let forms = || {
            vertex
                .operands
                .chunk_by(|a, b| a.0 == b.0)
                .map(|parts| form(&parts[0].1, vertex.field(parts[0].0)))
        };
        let is_like = |(latest, known, _): &(&VertexKind, Forms, _)| {
            *latest == kind && forms().eq(known.iter().copied())
        };
        if !self.tables.get(self.latest).is_some_and(is_like) {
            self.latest = *self.index.entry((kind.address(), forms().collect())).or_insert(self.tables.len());
            if self.latest == self.tables.len() {
                self.tables.push((
                    kind,
                    forms().collect(),
                    Table { forms: forms().collect(), ..Table::default() },
                ));
            }
        }
        self.tables[self.latest].2.add(vertex, self.pieces.as_mut())?;
        if vertex.number == 0 {
            self.tables[0].2.expect_alike(self.num_vertices);
        }
        Ok(())
    }

    pub fn finish(self) -> impl Iterator<Item = (&'a VertexKind, Table)> {
        self.tables.into_iter().map(|(kind, _, mut table)| {
            table.sort_by_address(kind.fields());
            table.records.shrink_to_fit();
            table.tasks.shrink_to_fit();
            (kind, table)
        })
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

    fn add(&mut self, vertex: Vertex, mut pieces: Option<&mut std::slice::Iter<Pieces>>) -> Result<()> {
        let record = self.records.len();
        let first_extra = self.num_extras();
        let mut scratch = 0;
        for &(index, ref operand) in vertex.operands {
            let (field, form) = (vertex.field(index), &mut self.forms[index]);
            let port = match operand {
                Operand::Word(word) => {
                    self.records.try_push(*word)?;
                    continue;
                }
                Operand::Vector { len, words } => {
                    self.records.make_room(1 + words.len())?;
                    self.records.push(*len as u64);
                    self.records.extend(words);
                    continue;
                }
                Operand::Tensor(port) => port,
            };
            if field.structure == Structure::Regions {
                self.records.try_push(port.shape.len() as u64)?;
            }
            let size = field.element_type.size();
            let (address, strides) = match (pieces.as_mut().and_then(Iterator::next), in_place(field, port)) {
                (Some(pieces), _) => {
                    let slot = self.placed.len() - first_extra as usize;
                    let Port { region, shape, .. } = port;
                    self.placed.try_push(Placed {
                        field: index,
                        pieces: pieces.clone(),
                        bytes: region.len() * size,
                        region: region.clone(),
                        shape: shape.clone(),
                    })?;
                    (Address::new(slot, 0), row_major(shape))
                }
                (_, Some((address, strides, found))) => {
                    if let Form::Array { layout, .. } = form {
                        *layout = found.max(*layout);
                    }
                    (address, strides)
                }
                _ if port.region.blocks().is_empty() => (Address::in_buffer(0), row_major(&port.shape)),
                _ => {
                    let word = self.records.len() - record;
                    let transfers = Transfers::to_buffer(port.region.blocks(), size)?;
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
            tile: vertex.tile,
            number: vertex.number,
        })?;
        self.scratch_bytes = self.scratch_bytes.max(scratch);
        Ok(())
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
