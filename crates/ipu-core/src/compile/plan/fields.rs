//! Planning a compute set: the moves that bring each field to its vertex's tile, and that copy the outputs back.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::moves::{Area, Move, Place};
use super::route::LONG_STRETCH_BYTES;
use super::{Pieces, Plan, Planner};
use crate::compile::uses::Uses;
use crate::compile::vertices::{FieldId, Vertex, Vertices};
use crate::graph::{LibrarySet, Port, VertexSet};
use crate::support::alloc::{Grow, host_is_full};
use crate::support::error::{Error, Result, ensure};
use crate::support::ids::{TileId, VarId};
use crate::support::ranges::unite;
use crate::tensor::Region;
use crate::vertex::kernel::{Field, Role};

/// What is gathered while going through the vertices of a user's compute set.
#[derive(Default)]
struct Progress {
    /// Inputs that a tile has received already, which its other vertices can share.
    received: FxHashMap<(TileId, Region), Place>,
    /// In checked mode: the ends of written runs that lie within a word.
    ragged_writes: Vec<(Place, FieldId)>,
}

/// The place of a field whose moves into a dense buffer would only shift it within one tile.
fn place_if_contiguous(moves: &[Move]) -> Option<Place> {
    let origin = |each: &Move| Place { offset: each.from.offset.wrapping_sub(each.to.offset), ..each.from };
    let first = origin(moves.first()?);
    let only_shifts =
        |each: &Move| origin(each) == first && each.repeats.iter().all(|repeat| repeat.from == repeat.to);
    moves.iter().all(only_shifts).then_some(first)
}

/// Appends a piece, as part of the last if it follows on.
fn push_piece(pieces: &mut Pieces, place: Place, bytes: usize) -> Result<()> {
    match pieces.last_mut() {
        Some((last, len)) if last.after(*len) == place => *len += bytes,
        _ => pieces.try_push((place, bytes))?,
    }
    Ok(())
}

impl Planner<'_> {
    /// Sets `self.moves` to those that would gather a region into the start of the buffers of the vertex's tile.
    fn locate(&mut self, vertex: Vertex, field: usize, region: &Region) -> Result<()> {
        let buffer = Place { tile: vertex.tile, area: Area::BUFFERS, offset: 0 };
        self.moves.clear();
        self.locator.gather(region, buffer, &|| vertex.describe_field(field), &mut self.moves)
    }

    /// Gives the field that has just been located a buffer, and routes its moves to and from there.
    fn assemble(&mut self, tile: TileId, field: &Field, bytes: usize) -> Result<Place> {
        let buffer = self.buffers.allocate(tile, bytes, field.alignment);
        self.moves.iter_mut().for_each(|each| each.to.offset += buffer.offset);
        if field.role.writes() {
            let mut homewards = self.moves.iter().map(|each| each.reversed()).collect();
            self.outbound.route(&mut homewards, &mut self.buffers)?;
        }
        if field.role.reads() {
            self.inbound.route(&mut self.moves, &mut self.buffers)?;
        }
        Ok(buffer)
    }

    /// A user's vertex needs each field contiguous on its tile.
    pub(super) fn plan_fields(&mut self, set: &VertexSet, uses: &Uses, plan: &mut Plan) -> Result<()> {
        let mut progress = Progress::default();
        Vertices::User(set).for_each(uses, self.context.watch, |vertex| {
            ensure!(
                vertex.tile != TileId::NONE,
                TileMapping,
                "{} has no tile; give it one with set_tile_mapping",
                vertex.describe()
            );
            for (field, port) in vertex.ports() {
                let bytes = port.region.len() * vertex.field(field).element_type.size();
                let place = if bytes > 0 {
                    Some(self.place(vertex, field, port, bytes, &mut progress)?)
                } else {
                    None
                };
                if self.keeps_moves() {
                    plan.fields.try_push(place.map(|place| (place, bytes)).into_iter().collect())?;
                }
            }
            Ok(())
        })?;
        self.warn_of_shared_words(Vertices::User(set), &mut progress.ragged_writes)
    }

    /// Where a field lies for its vertex: in its variable if it is contiguous on that tile, or else in a buffer.
    #[inline]
    fn place(
        &mut self,
        vertex: Vertex,
        index: usize,
        port: &Port,
        bytes: usize,
        progress: &mut Progress,
    ) -> Result<Place> {
        let (field, tile) = (vertex.field(index), vertex.tile);
        let is_usable = |place: &Place| {
            place.tile == tile && !port.needs_snapshot && place.offset.is_multiple_of(field.alignment)
        };
        let watches_words = self.keeps_moves() && field.role.writes();
        if let ([block], false) = (port.region.blocks(), watches_words)
            && let Some(place) =
                self.locator.place_of_whole(block, field.element_type.size()).filter(is_usable)
        {
            return Ok(place);
        }
        let shareable =
            (field.role == Role::Input && !port.needs_snapshot).then(|| (tile, port.region.clone()));
        if let Some(buffer) =
            shareable.as_ref().and_then(|key| progress.received.get(key)).copied().filter(is_usable)
        {
            return Ok(buffer);
        }
        self.locate(vertex, index, &port.region)?;
        if watches_words {
            self.note_ragged_ends(vertex.field_id(index), &mut progress.ragged_writes)?;
        }
        if let Some(place) = place_if_contiguous(&self.moves).filter(is_usable) {
            return Ok(place);
        }
        let buffer = self.assemble(tile, field, bytes)?;
        if let Some(key) = shareable {
            let received = &mut progress.received;
            received.try_reserve(1).map_err(|_| host_is_full(received.len() * size_of::<Region>()))?;
            received.insert(key, buffer);
        }
        Ok(buffer)
    }

    fn note_ragged_ends(&self, writer: FieldId, ends: &mut Vec<(Place, FieldId)>) -> Result<()> {
        let word = self.context.target.atomic_store_granularity;
        for each in &self.moves {
            each.for_each_run(|home, _| {
                let edges = [(home, home.offset), (home.after(each.run - 1), home.offset + each.run)];
                let mut ragged = edges.into_iter().filter(|(_, edge)| !edge.is_multiple_of(word));
                ragged.try_for_each(|(end, _)| ends.try_push((end, writer)))
            })?;
        }
        Ok(())
    }

    /// On the chip, a store of part of a word rewrites all of it, so one worker can undo another's.
    fn warn_of_shared_words(&self, vertices: Vertices, ends: &mut [(Place, FieldId)]) -> Result<()> {
        let granularity = self.context.target.atomic_store_granularity;
        let word = |place: Place| Place { offset: place.offset / granularity, ..place };
        ends.sort_by_key(|&(place, _)| word(place));
        let shared = ends
            .windows(2)
            .find(|pair| word(pair[0].0) == word(pair[1].0) && pair[0].1.vertex != pair[1].1.vertex);
        let Some(&[(Place { tile, area, offset }, first), (_, second)]) = shared else { return Ok(()) };
        let Some(var) = area.variable() else { return Ok(()) };
        let variable = &self.context.contents.variables[var.index()];
        let element = variable.describe_element(variable.element_at(tile, offset).unwrap_or(0));
        let (first, second) = (vertices.describe_field(first), vertices.describe_field(second));
        let text = format!(
            "{first} and {second} write parts of one {granularity}-byte word, at {element} on {tile}; on the chip, one write can undo the other"
        );
        self.context.watch.observer.warn(&text).map_err(Error::Interrupted)
    }

    /// A built-in vertex takes a list of regions, so it can use any long stretches of its tile as they lie.
    pub(super) fn plan_regions(&mut self, set: &LibrarySet, uses: &Uses, plan: &mut Plan) -> Result<()> {
        let mut stretches = Pieces::new();
        Vertices::Library(set).for_each(uses, self.context.watch, |vertex| {
            let mut most_stretches = 1;
            for operands in vertex.operands.chunk_by(|a, b| a.0 == b.0) {
                let ports: Vec<&Port> = operands.iter().filter_map(|(_, operand)| operand.port()).collect();
                stretches.clear();
                self.place_regions(vertex, operands[0].0, &ports, &mut stretches, &mut plan.fields)?;
                most_stretches = most_stretches.max(stretches.len());
            }
            plan.regions.try_push(most_stretches as u32)
        })
    }

    /// Places the regions of one field, and appends to `stretches` the parts of the tile that they come to.
    fn place_regions(
        &mut self,
        vertex: Vertex,
        field: usize,
        ports: &[&Port],
        stretches: &mut Pieces,
        placed: &mut Vec<Pieces>,
    ) -> Result<()> {
        // Regions that read the same elements, as the rows of a matrix read a bias, share one message.
        let range_of = |port: &Port| match port.region.blocks() {
            [block] if block.is_contiguous() && vertex.field(field).role == Role::Input => {
                Some((block.var, block.offset)..(block.var, block.offset + block.len()))
            }
            _ => None,
        };
        let mut ranges: Vec<Range<(VarId, usize)>> = ports.iter().filter_map(|port| range_of(port)).collect();
        unite(&mut ranges);
        let mut places = Vec::new();
        for Range { start: (var, start), end: (_, end) } in ranges.iter().cloned() {
            let pieces = self.place_region(vertex, field, &Region::range(var, start..end))?;
            push_piece(stretches, pieces[0].0, pieces[0].1)?;
            places.push(pieces[0].0);
        }

        let size = vertex.field(field).element_type.size();
        let mut known = FxHashMap::<&Region, Pieces>::default();
        for port in ports {
            if range_of(port).is_none() && !known.contains_key(&port.region) {
                let pieces = self.place_region(vertex, field, &port.region)?;
                pieces.iter().try_for_each(|&(place, bytes)| push_piece(stretches, place, bytes))?;
                known.insert(&port.region, pieces);
            }
            if self.keeps_moves() {
                let within_range = |Range { start, end }: Range<(VarId, usize)>| {
                    let found = ranges.partition_point(|range| range.end <= start);
                    vec![(
                        places[found].after((start.1 - ranges[found].start.1) * size),
                        (end.1 - start.1) * size,
                    )]
                };
                placed.try_push(range_of(port).map_or_else(|| known[&port.region].clone(), within_range))?;
            }
        }
        Ok(())
    }

    fn place_region(&mut self, vertex: Vertex, field: usize, region: &Region) -> Result<Pieces> {
        let size = vertex.field(field).element_type.size();
        let bytes = region.len() * size;
        if let [block] = region.blocks()
            && let Some(place) =
                self.locator.place_of_whole(block, size).filter(|place| place.tile == vertex.tile)
        {
            return Ok(vec![(place, bytes)]);
        }
        self.locate(vertex, field, region)?;
        if self.moves.iter().all(Move::is_local) {
            if let Some(place) = place_if_contiguous(&self.moves) {
                return Ok(vec![(place, bytes)]);
            }
            if self.moves.iter().map(Move::runs).sum::<usize>() * LONG_STRETCH_BYTES <= bytes {
                return pieces_in_order(&self.moves);
            }
        }
        Ok(vec![(self.assemble(vertex.tile, vertex.field(field), bytes)?, bytes)])
    }
}

/// The sources of moves into a dense buffer, in the order of that buffer.
fn pieces_in_order(moves: &[Move]) -> Result<Pieces> {
    let mut runs = Vec::new();
    for each in moves {
        each.for_each_run(|from, to| runs.try_push((to.offset, from, each.run)))?;
    }
    runs.sort_unstable();
    let mut pieces = Pieces::new();
    runs.into_iter().try_for_each(|(_, place, bytes)| push_piece(&mut pieces, place, bytes))?;
    Ok(pieces)
}
