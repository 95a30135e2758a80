//! Planning Copies: between tensors, to and from the host, and between replicas.

use std::sync::Arc;

use super::locate::{User, unmapped};
use super::moves::{Area, Move, Place};
use super::{Outside, Planner};
use crate::compile::code::{CrossCopy, HostCopy, TensorCopy};
use crate::cost::exchange::WORD_BYTES;
use crate::cost::host::TransferMethod;
use crate::cost::{exchange, links};
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure};
use crate::support::ids::TileId;
use crate::support::per_tile::PerTile;
use crate::tensor::{Nest, row_major};

/// The part of a copy that one tile receives.
struct Arrival {
    tile: TileId,
    /// The index of the copy within its step.
    copy: usize,
    /// Its second array counts elements within the tile's share of the destination.
    nest: Nest,
}

impl Arrival {
    fn destination(&self, element_size: usize) -> Place {
        let start = self.nest.starts[1];
        Place { tile: self.tile, area: Area::of(start.var), offset: start.offset * element_size }
    }
}

/// One tile's part in a copy between replicas.
#[derive(Default)]
struct CrossingTile {
    on_links: links::Load,
    on_chip: exchange::Load,
    bytes_in: usize,
    instructions: u64,
}

impl Planner<'_> {
    /// Cuts the nests of a copy wherever the destination changes tile, and appends the parts.
    fn cut_by_receiver(
        &mut self,
        copy: usize,
        nests: &[Nest],
        user: User,
        arrivals: &mut Vec<Arrival>,
    ) -> Result<()> {
        for nest in nests {
            let variable = &self.context.contents.variables[nest.starts[1].var.index()];
            variable.map.cut(nest, 1, &mut |piece, mut part| {
                self.context.watch.check_now_and_then()?;
                if piece.tile == TileId::NONE {
                    return Err(unmapped(variable, piece.elements.start, &user()));
                }
                part.starts[1].offset = piece.local;
                part.join_onto(self.parts.at(piece.tile))
            })?;
        }
        for (tile, nests) in self.parts.take() {
            nests.into_iter().try_for_each(|nest| arrivals.try_push(Arrival { tile, copy, nest }))?;
        }
        Ok(())
    }

    /// Each receiver's moves are routed together, so many small Copies come to the same plan as one large one.
    pub(super) fn plan_copies(&mut self, copies: &[Arc<TensorCopy>]) -> Result<()> {
        let mut arrivals = Vec::new();
        for (index, copy) in copies.iter().enumerate() {
            self.cut_by_receiver(index, &copy.nests, &|| copy.describe(), &mut arrivals)?;
        }
        // In this order the moves mostly come out sorted already.
        let mut arrivals: Vec<&Arrival> = arrivals.iter().collect();
        arrivals
            .sort_by_key(|arrival| (arrival.tile, arrival.nest.starts[0].var, arrival.nest.starts[0].offset));
        self.moves.clear();
        for on_tile in arrivals.chunk_by(|a, b| a.tile == b.tile) {
            self.context.watch.check()?;
            for arrival in on_tile {
                let copy = &copies[arrival.copy];
                let destination = arrival.destination(copy.element_size);
                match copy.overlaps {
                    true => self.fetch_through_buffer(&arrival.nest, destination, copy)?,
                    false => self.locator.fetch(
                        &arrival.nest,
                        destination,
                        &|| copy.describe(),
                        &mut self.moves,
                    )?,
                }
            }
            self.inbound.route(&mut self.moves, &mut self.buffers)?;
        }
        Ok(())
    }

    /// Reading everything before writing anything takes a buffer on each receiving tile.
    fn fetch_through_buffer(&mut self, nest: &Nest, destination: Place, copy: &TensorCopy) -> Result<()> {
        let size = copy.element_size;
        let buffer = self.buffers.allocate(destination.tile, nest.len() * size, WORD_BYTES);
        let mut into_buffer = nest.clone();
        for (axis, stride) in into_buffer.axes.iter_mut().zip(row_major(&nest.shape())) {
            axis.strides[1] = stride;
        }
        self.locator.fetch(&into_buffer, buffer, &|| copy.describe(), &mut self.moves)?;
        let (mut homewards, mut from) = (Vec::new(), buffer);
        nest.block(1).for_each_run(&mut |run| {
            let bytes = run.len() * size;
            let to = Place { offset: run.start * size, ..destination };
            homewards.try_push(Move::contiguous(from, to, bytes))?;
            from = from.after(bytes);
            Ok(())
        })?;
        self.outbound.route(&mut homewards, &mut self.buffers)
    }

    pub(super) fn plan_host_copy(&mut self, HostCopy { stream, tensor, .. }: &HostCopy) -> Result<Outside> {
        let target = self.context.target;
        let size = stream.element_type().size();
        self.moves.clear();
        for nest in tensor.tensor.nests_with_positions()? {
            let to = Place::OUTSIDE.after(nest.starts[1].offset * size);
            self.locator.fetch(&nest, to, &|| tensor.user.clone(), &mut self.moves)?;
        }
        let mut host_bytes: Vec<_> = self.moves.iter().map(|each| (each.from.tile, each.bytes())).collect();
        host_bytes.sort_unstable();
        let host_bytes: Vec<(TileId, usize)> = (host_bytes.chunk_by(|a, b| a.0 == b.0))
            .map(|on_tile| (on_tile[0].0, on_tile.iter().map(|(_, bytes)| bytes).sum()))
            .collect();

        let method = TransferMethod::of(stream);
        if stream.remote_buffer().is_some() {
            let ipu = |share: Option<&(TileId, usize)>| share.map_or(0, |&(tile, _)| target.ipu_of(tile));
            let (first, last) = (ipu(host_bytes.first()), ipu(host_bytes.last()));
            ensure!(
                first == last,
                TileMapping,
                "{} needs {} on one IPU, but it reaches from IPU {first} to {last}",
                tensor.user,
                tensor.tensor.describe()
            );
            for &(tile, bytes) in host_bytes.iter().filter(|&&(_, bytes)| method.buffer_bytes(bytes) > 0) {
                self.buffers.allocate(tile, method.buffer_bytes(bytes), WORD_BYTES);
            }
        }
        let instructions =
            host_bytes.iter().map(|&(tile, bytes)| (tile, method.instructions(bytes))).collect();
        let mut outside = Outside { host_bytes, instructions, ..Outside::default() };
        match (self.keeps_moves(), stream.is_input()) {
            (false, _) => {}
            (true, true) => outside.arrivals.push(self.moves.iter().map(|each| each.reversed()).collect()),
            (true, false) => outside.departures.push(self.moves.clone()),
        }
        Ok(outside)
    }

    /// One plan serves all replicas, since they are laid out alike.
    pub(super) fn plan_cross_replica(&mut self, copies: &[CrossCopy], overlaps: bool) -> Result<Outside> {
        let target = self.context.target;
        let mut outside = Outside::default();
        let mut tiles = PerTile::<CrossingTile>::new(target.num_tiles());
        for copy in copies {
            self.locate_leg(copy)?;
            let others = |pairs: &[(usize, usize)]| pairs.iter().filter(|(from, to)| from != to).count();
            let fan_out = copy.pairs.chunk_by(|a, b| a.0 == b.0).map(others).max().unwrap_or(0);
            let has_own = copy.pairs.iter().any(|(from, to)| from == to);
            let mut within_replica = links::Flows::new();
            for each in &self.moves {
                let ipus = (target.ipu_of(each.from.tile), target.ipu_of(each.to.tile));
                within_replica.entry(ipus).or_default().add_each(target, each.runs(), each.run);
                let stays = has_own && ipus.0 == ipus.1;
                let reached = fan_out + usize::from(has_own && !stays);
                let own_words = if stays { exchange::words(each.bytes()) } else { 0 };
                if reached == 0 {
                    outside.bytes_only_on_chip += each.bytes() as u64;
                }

                let sender = tiles.at(each.from.tile);
                sender.on_links.sent.add_each(target, each.runs() * reached.min(1), each.run);
                sender.on_links.delivered += (each.bytes() * reached) as u64;
                sender.on_chip.words_out += own_words;
                sender.instructions += each.runs() as u64;
                let receiver = tiles.at(each.to.tile);
                receiver.on_links.received += (each.bytes() * reached.min(1)) as u64;
                receiver.on_chip.words_in += own_words;
                receiver.bytes_in += each.bytes();
                receiver.instructions += each.runs() as u64;
                if stays {
                    receiver.on_chip.add_sender(each.from.tile);
                }
            }
            for &(from, to) in &copy.pairs {
                for (&(from_ipu, to_ipu), &packets) in &within_replica {
                    let ipus = (from * target.num_ipus + from_ipu, to * target.num_ipus + to_ipu);
                    if ipus.0 != ipus.1 {
                        *outside.flows.entry(ipus).or_default() += packets;
                    }
                }
            }
            if self.keeps_moves() {
                let (departures, arrivals) = through_the_outside(&self.moves)?;
                outside.departures.push(departures);
                outside.arrivals.push(arrivals);
            }
        }
        for (tile, CrossingTile { on_links, on_chip, bytes_in, instructions }) in tiles.take() {
            if overlaps && bytes_in > 0 {
                self.buffers.allocate(tile, bytes_in, WORD_BYTES);
            }
            outside.on_links.extend((on_links != links::Load::default()).then_some((tile, on_links)));
            outside.on_chip.extend((!on_chip.is_idle()).then_some((tile, on_chip)));
            outside.instructions.push((tile, instructions));
        }
        Ok(outside)
    }

    /// Sets `self.moves` to those from one replica's tiles to another's.
    fn locate_leg(&mut self, copy: &CrossCopy) -> Result<()> {
        let mut arrivals = Vec::new();
        let user = &|| copy.source.user.clone();
        self.cut_by_receiver(0, &copy.nests, user, &mut arrivals)?;
        self.moves.clear();
        let size = copy.source.tensor.element_type().size();
        for arrival in &arrivals {
            self.context.watch.check()?;
            self.locator.fetch(&arrival.nest, arrival.destination(size), user, &mut self.moves)?;
        }
        Ok(())
    }
}

/// Splits each run of some moves in two: out of the sending replica, and into the receiving one.
fn through_the_outside(moves: &[Move]) -> Result<(Vec<Move>, Vec<Move>)> {
    let (mut departures, mut arrivals, mut outside) = (Vec::new(), Vec::new(), Place::OUTSIDE);
    for each in moves {
        each.for_each_run(|from, to| {
            departures.try_push(Move::contiguous(from, outside, each.run))?;
            arrivals.try_push(Move::contiguous(outside, to, each.run))?;
            outside = outside.after(each.run);
            Ok(())
        })?;
    }
    Ok((departures, arrivals))
}
