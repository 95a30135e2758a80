//! Planning a compute set: its checks, the moves that bring each field to its vertex, and its cycles.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::dispatch::{DispatchBuilder, Operand, Port, Timing};
use super::executable::{Action, Step, Uses};
use super::planner::{Planner, Usage};
use super::races::{Conflict, Party, Writes};
use super::traffic::{Area, Place};
use crate::cost::workers::{self, Workload};
use crate::cost::{EstimateSource, Phase, StepKind, code};
use crate::error::{Error, Result, ensure, fail};
use crate::graph::{Argument, Batch, ComputeSet, VertexSet};
use crate::ids::TileId;
use crate::limits::Grow;
use crate::tensor::{Region, Shape, Tensor};
use crate::util::PerTile;
use crate::vertex::kernel::{Field, Mode, Role, Structure};

/// A vertex, and where it stands.
#[derive(Clone, Copy)]
struct Vertex<'a> {
    set: &'a VertexSet,
    batch: &'a Batch,
    index: usize,
    /// Its number within the compute set.
    number: u32,
}

impl<'a> Vertex<'a> {
    fn all(set: &'a VertexSet) -> impl Iterator<Item = Vertex<'a>> {
        let each =
            set.batches.iter().flat_map(|batch| (0..batch.tiles.len()).map(move |index| (batch, index)));
        each.zip(0..).map(move |((batch, index), number)| Vertex { set, batch, index, number })
    }

    fn tile(self) -> TileId {
        self.batch.tiles[self.index]
    }

    fn fields(self) -> &'a [Field] {
        self.batch.kind.fields()
    }

    fn argument(self, field: usize) -> Result<Cow<'a, Argument>> {
        self.batch.columns[field].get(self.index)
    }

    fn party(self, field: usize) -> Party {
        Party { vertex: self.number, field: field as u32 }
    }

    fn describe(self) -> String {
        describe_vertex(self.batch.kind.name(), self.number, &self.set.name, self.tile())
    }

    fn describe_field(self, field: usize) -> String {
        format!("field {:?} of {}", self.fields()[field].name, self.describe())
    }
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

fn describe_party(set: &VertexSet, party: Party) -> String {
    let vertex = Vertex::all(set).nth(party.vertex as usize);
    vertex.map(|vertex| vertex.describe_field(party.field as usize)).unwrap_or_default()
}

/// How every message names a vertex.
pub(crate) fn describe_vertex(kind: &str, number: u32, compute_set: &str, tile: TileId) -> String {
    let place = if tile == TileId::NONE { String::new() } else { format!(" on {tile}") };
    format!("vertex {kind:?}{place} (number {number} of compute set {compute_set:?})")
}

/// What is gathered while going through the vertices.
#[derive(Default)]
struct Survey {
    usage: Usage,
    writes: Writes,
    /// Inputs that a tile has received already, which its other vertices can share.
    received: FxHashMap<(TileId, Region), Place>,
    /// The current field, in pieces that are contiguous on their tiles.
    pieces: Vec<(Place, usize)>,
    /// In checked mode: the ends of written pieces that lie within a word.
    ragged_writes: Vec<(Place, Party)>,
}

impl<'a> Planner<'a> {
    pub fn plan_execute(
        &mut self,
        compute_set: &ComputeSet,
        workloads: &mut PerTile<Workload>,
    ) -> Result<Step> {
        let name = compute_set.name();
        ensure!(
            compute_set.graph == self.root.identity,
            Program,
            "the program uses compute set {name:?}, which belongs to another graph"
        );
        let set: &'a VertexSet = &self.contents.compute_sets[compute_set.index];
        let (mut survey, mut dispatch) = (Survey::default(), DispatchBuilder::new(set, self.mode));
        let (mut operands, mut source, mut previous) = (Vec::new(), EstimateSource::Modelled, None);
        let mut timings = Vec::new();
        for vertex in Vertex::all(set) {
            let (kind, tile) = (&vertex.batch.kind, vertex.tile());
            ensure!(
                tile != TileId::NONE,
                TileMapping,
                "{} has no tile; give it one with set_tile_mapping",
                vertex.describe()
            );
            self.watch.check_now_and_then()?;
            self.watch.advance(1);
            let elements = self.connect(vertex, &mut survey, &mut operands)?;
            dispatch.add(kind, tile, vertex.number, &operands)?;
            if previous.replace((kind, tile)) != Some((kind, tile)) {
                self.vertex_code.entry(kind.name()).or_default().insert(tile);
            }
            let declaration = kind.declaration();
            let (estimate, doubt) = match vertex.batch.estimates[vertex.index] {
                Some(estimate) if declaration.modelled => (estimate, EstimateSource::Modelled),
                Some(estimate) => (estimate, EstimateSource::Given),
                None => {
                    (workers::guess(self.target, elements, declaration.all_workers), EstimateSource::Guessed)
                }
            };
            source = source.max(doubt);
            if self.counts {
                timings.try_push(Timing {
                    tile,
                    estimate,
                    all_workers: declaration.all_workers,
                    is_counted: doubt == EstimateSource::Guessed,
                })?;
            }
            workloads.at(tile).add(self.target, estimate, declaration.all_workers);
        }
        let uses = survey.usage.finish(&self.contents.variables);
        self.check_races(set, &mut survey.writes, &uses)?;

        let mut phases = Vec::new();
        self.warn_of_shared_words(set, &mut survey.ragged_writes)?;
        let inbound = self.inbound.finish(&format!("{name} (inputs)"), &mut phases)?;
        let busy = workloads.take().into_iter().map(|(tile, workload)| (tile, workload.cycles(self.target)));
        phases.push(Phase { source, ..Phase::local(name.to_owned(), StepKind::Compute, busy) });
        let outbound = self.outbound.finish(&format!("{name} (outputs)"), &mut phases)?;
        let action = Action::Compute(dispatch.finish(timings)?);
        Ok(Step {
            phases,
            uses,
            inbound,
            outbound,
            buffers: self.buffers.finish(),
            ..Step::new(name.to_owned(), action)
        })
    }

    /// Finds a place on the tile for each of a vertex's fields. Returns how many elements they have in all.
    fn connect(
        &mut self,
        vertex: Vertex<'a>,
        survey: &mut Survey,
        operands: &mut Vec<(usize, Operand)>,
    ) -> Result<u64> {
        operands.clear();
        let (fields, mut state_bytes, mut elements) = (vertex.fields(), 0, 0u64);
        for (index, field) in fields.iter().enumerate() {
            let (argument, first) = (vertex.argument(index)?, operands.len());
            match &*argument {
                Argument::Missing => {
                    fail!(VertexConnection, "{} is not connected", vertex.describe_field(index))
                }
                &Argument::Scalar(element_type, word) => {
                    state_bytes += code::plain_state(element_type.size());
                    operands.push((index, Operand::Word(word)));
                }
                Argument::Vector(element_type, bytes) => {
                    state_bytes += code::tensor_state(1) + code::plain_state(bytes.len());
                    operands.push((index, Operand::Word((bytes.len() / element_type.size()) as u64)));
                    let word =
                        |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                    operands.extend(
                        bytes.chunks(size_of::<u64>()).map(|bytes| (index, Operand::Word(word(bytes)))),
                    );
                }
                _ => for_each_tensor(&argument, field, |tensor| {
                    state_bytes += code::tensor_state(tensor.rank());
                    elements = elements.saturating_add(tensor.num_elements() as u64);
                    operands.try_push((index, Operand::Tensor(self.port(vertex, index, tensor, survey)?)))
                })?,
            }
            if field.structure == Structure::List {
                state_bytes += code::tensor_state(1);
                operands.insert(first, (index, Operand::Word((operands.len() - first) as u64)));
            }
        }
        self.vertex_state[vertex.tile().index()] += state_bytes;

        for number in 0..operands.len() {
            let (index, Operand::Tensor(port)) = &operands[number] else { continue };
            let (index, mut needs_snapshot) = (*index, false);
            if fields[index].role == Role::Input
                && port.region.blocks().iter().any(|block| survey.writes.touches(block.var))
            {
                for (_, operand) in operands.iter().filter(|(other, _)| fields[*other].role.writes()) {
                    needs_snapshot |=
                        matches!(operand, Operand::Tensor(written) if port.region.overlaps(&written.region)?);
                }
            }
            if let Operand::Tensor(port) = &mut operands[number].1 {
                port.needs_snapshot = needs_snapshot;
                port.place = self.place(vertex, index, port, survey)?;
            }
        }
        Ok(elements)
    }

    /// Notes what a vertex does to one tensor.
    #[inline]
    fn port(&self, vertex: Vertex<'a>, field: usize, tensor: &Tensor, survey: &mut Survey) -> Result<Port> {
        let (region, role) = (tensor.region()?, vertex.fields()[field].role);
        if role.reads() {
            survey.usage.read(&region);
        }
        if role.writes() {
            // Any other repeat shows up as a race.
            if region
                .blocks()
                .iter()
                .any(|block| block.is_broadcast() || self.contents.variables[block.var.index()].constant)
            {
                tensor.check_writeable(&vertex.describe_field(field))?;
            }
            survey.usage.write(&region);
            survey.writes.add(&region, vertex.party(field))?;
        }
        Ok(Port { region, shape: Shape::from_slice(tensor.shape()), needs_snapshot: false, place: None })
    }

    /// Where a field lies for its vertex: in its variable if it is contiguous on that tile, or else in a buffer.
    fn place(
        &mut self,
        vertex: Vertex<'a>,
        field: usize,
        port: &Port,
        survey: &mut Survey,
    ) -> Result<Option<Place>> {
        let (tile, &Field { role, alignment, .. }) = (vertex.tile(), &vertex.fields()[field]);
        let is_shareable = role == Role::Input && !port.needs_snapshot;
        if is_shareable
            && !survey.received.is_empty()
            && let Some(&buffer) = survey
                .received
                .get(&(tile, port.region.clone()))
                .filter(|buffer| buffer.offset.is_multiple_of(alignment))
        {
            return Ok(Some(buffer));
        }
        let pieces = &mut survey.pieces;
        pieces.clear();
        port.region.for_each_run(|var, run| {
            self.locator.locate(var, run, &|| vertex.describe_field(field), |place, bytes| {
                match pieces.last_mut() {
                    Some((last, len)) if last.after(*len) == place => {
                        *len += bytes;
                        Ok(())
                    }
                    _ => pieces.try_push((place, bytes)),
                }
            })
        })?;
        if self.mode == Mode::Checked && role.writes() && !vertex.batch.kind.declaration().modelled {
            let word = self.target.atomic_store_granularity;
            for &(place, bytes) in pieces.iter() {
                let ends = [(place, place.offset), (place.after(bytes - 1), place.offset + bytes)];
                survey.ragged_writes.extend(
                    ends.into_iter()
                        .filter(|(_, edge)| edge % word != 0)
                        .map(|(end, _)| (end, vertex.party(field))),
                );
            }
        }
        match pieces[..] {
            [] => return Ok(None),
            [(place, _)]
                if place.tile == tile && !port.needs_snapshot && place.offset.is_multiple_of(alignment) =>
            {
                return Ok(Some(place));
            }
            _ => {}
        }

        let bytes: usize = pieces.iter().map(|(_, bytes)| bytes).sum();
        let buffer = self.buffers.allocate_aligned(tile, bytes, alignment);
        let mut slot = buffer;
        for &(home, bytes) in pieces.iter() {
            if role.reads() {
                self.inbound.carry(home, slot, bytes)?;
            }
            if role.writes() {
                self.outbound.carry(slot, home, bytes)?;
            }
            slot = slot.after(bytes);
        }
        if is_shareable {
            survey
                .received
                .try_reserve(1)
                .map_err(|_| crate::limits::host_is_full(survey.received.len() * size_of::<Region>()))?;
            survey.received.insert((tile, port.region.clone()), buffer);
        }
        Ok(Some(buffer))
    }

    fn check_races(&self, set: &VertexSet, writes: &mut Writes, uses: &Uses) -> Result<()> {
        if let Some(conflict) = writes.sort_and_check() {
            return Err(self.race(set, conflict, "writes", "give each element one writer"));
        }
        let written: rustc_hash::FxHashSet<_> = uses.writes.iter().collect();
        if !uses.reads.iter().any(|var| written.contains(var)) {
            return Ok(());
        }
        for vertex in Vertex::all(set) {
            self.watch.check_now_and_then()?;
            for (index, field) in
                vertex.fields().iter().enumerate().filter(|(_, field)| field.role == Role::Input)
            {
                for_each_tensor(&*vertex.argument(index)?, field, |tensor| {
                    match writes.check_read(&tensor.region()?, vertex.party(index))? {
                        Some(conflict) => Err(self.race(
                            set,
                            conflict,
                            "reads",
                            "write to another variable, or use two compute sets",
                        )),
                        None => Ok(()),
                    }
                })?;
            }
        }
        Ok(())
    }

    /// On the chip, a store of part of a word rewrites all of it, so one worker can undo another's.
    fn warn_of_shared_words(&self, set: &VertexSet, ends: &mut [(Place, Party)]) -> Result<()> {
        let granularity = self.target.atomic_store_granularity;
        let word = |place: Place| (place.tile, place.area, place.offset / granularity);
        ends.sort_by_key(|&(place, _)| word(place));
        let shared = ends
            .windows(2)
            .find(|pair| word(pair[0].0) == word(pair[1].0) && pair[0].1.vertex != pair[1].1.vertex);
        let Some(&[(Place { tile, area: Area::Variable(var), offset }, first), (_, second)]) = shared else {
            return Ok(());
        };
        let variable = &self.contents.variables[var.index()];
        let element = variable.describe_element(variable.element_at(tile, offset).unwrap_or(0));
        let (first, second) = (describe_party(set, first), describe_party(set, second));
        let text = format!(
            "{first} and {second} write parts of one {granularity}-byte word, at {element} on {tile}; on the chip, one write can undo the other"
        );
        self.watch.observer.warn(&text).map_err(Error::Interrupted)
    }

    fn race(&self, set: &VertexSet, conflict: Conflict, verb: &str, advice: &str) -> Error {
        let describe = |party| describe_party(set, party);
        let element = self.contents.variables[conflict.var.index()].describe_element(conflict.element);
        Error::DataRace(format!(
            "{} writes {element}, which {} also {verb}; {advice}",
            describe(conflict.writer),
            describe(conflict.other)
        ))
    }
}
