//! Planning a compute set: its checks, the moves that bring each field to its vertex, and its cycles.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::dispatch::{DispatchBuilder, Operand, Port, Timing};
use super::executable::{Action, PlannedShortcut, Step};
use super::planner::{Planner, Usage};
use super::races::Writes;
use super::traffic::Place;
use super::vertices::{Party, Vertex, for_each_tensor};
use crate::alloc::Grow;
use crate::cost::workers::{self, Workload};
use crate::cost::{EstimateSource, Phase, StepKind, code};
use crate::error::{Result, ensure, fail};
use crate::graph::{Argument, ComputeSet, Shortcut, VertexSet};
use crate::ids::TileId;
use crate::tensor::{Region, Shape, Tensor};
use crate::util::PerTile;
use crate::vertex::kernel::{Field, Mode, Role, Structure};

/// A shortcut that has to gather more bytes than this for one vertex is not taken.
const MAX_SHORTCUT_SCRATCH: usize = 64 << 20;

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

/// How much a vertex has in its fields.
struct Size {
    elements: u64,
    state_bytes: u64,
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
        let mut survey = Survey::default();
        let mut dispatch = DispatchBuilder::new(set, self.mode);
        let mut operands = Vec::new();
        let mut source = EstimateSource::Modelled;
        let mut previous = None;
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
            let Size { elements, state_bytes } = self.connect(vertex, &mut survey, &mut operands)?;
            self.vertex_state[tile.index()] += state_bytes;
            self.place_all(vertex, &mut survey, &mut operands)?;
            dispatch.add(kind, tile, vertex.number, &operands)?;
            if previous.replace((kind, tile)) != Some((kind, tile)) {
                self.vertex_code.entry(kind.name()).or_default().insert(tile);
            }
            let declaration = kind.declaration();
            let (estimate, doubt) = match vertex.batch.estimates.get(vertex.index) {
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
                    source: if doubt == EstimateSource::Guessed { EstimateSource::Counted } else { doubt },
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

    /// Checks a shortcut for `sites` as a compute set is checked, but places and costs nothing.
    pub fn plan_shortcut(&self, shortcut: &Shortcut, sites: Range<usize>) -> Result<Option<PlannedShortcut>> {
        let Shortcut { vertices: ref set, spans_replicas } = *shortcut;
        let (mut survey, mut operands) = (Survey::default(), Vec::new());
        let mut dispatch = DispatchBuilder::new(set, self.mode);
        for vertex in Vertex::all(set) {
            self.watch.check_now_and_then()?;
            self.connect(vertex, &mut survey, &mut operands)?;
            dispatch.add(&vertex.batch.kind, vertex.tile(), vertex.number, &operands)?;
        }
        let uses = survey.usage.finish(&self.contents.variables);
        self.check_races(set, &mut survey.writes, &uses)?;
        let dispatch = dispatch.finish(Vec::new())?;
        // A field is gathered for its own replica alone.
        let is_usable = dispatch.scratch_bytes <= if spans_replicas { 0 } else { MAX_SHORTCUT_SCRATCH };
        let variables = [uses.reads, uses.writes].concat();
        Ok(is_usable.then_some(PlannedShortcut { dispatch, sites, spans_replicas, variables }))
    }

    /// Turns a vertex's arguments into `operands`.
    fn connect(
        &self,
        vertex: Vertex,
        survey: &mut Survey,
        operands: &mut Vec<(usize, Operand)>,
    ) -> Result<Size> {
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
        Ok(Size { elements, state_bytes })
    }

    /// Finds a place on the tile for each of a vertex's tensors.
    fn place_all(
        &mut self,
        vertex: Vertex,
        survey: &mut Survey,
        operands: &mut [(usize, Operand)],
    ) -> Result<()> {
        let fields = vertex.fields();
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
        Ok(())
    }

    /// Notes what a vertex does to one tensor.
    #[inline]
    fn port(&self, vertex: Vertex, field: usize, tensor: &Tensor, survey: &mut Survey) -> Result<Port> {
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
        vertex: Vertex,
        field: usize,
        port: &Port,
        survey: &mut Survey,
    ) -> Result<Option<Place>> {
        let tile = vertex.tile();
        let &Field { role, alignment, .. } = &vertex.fields()[field];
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
                .map_err(|_| crate::alloc::host_is_full(survey.received.len() * size_of::<Region>()))?;
            survey.received.insert((tile, port.region.clone()), buffer);
        }
        Ok(Some(buffer))
    }
}
