//! The exchange plan: which tile sends which bytes to which, and what that costs.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::alloc::Grow;
use crate::cost::workers::Copies;
use crate::cost::{Phase, StepKind, TRAFFIC_BINS, code, exchange, links};
use crate::error::Result;
use crate::ids::{TileId, VarId};
use crate::target::{Floorplan, Target};
use crate::util::PerTile;

/// A stretch of one tile's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Area {
    /// The tile's share of a variable.
    Variable(VarId),
    /// The current step's messages and assembled fields.
    Buffers,
}

/// A byte on a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub tile: TileId,
    pub area: Area,
    pub offset: usize,
}

impl Place {
    pub fn after(self, bytes: usize) -> Place {
        Place { offset: self.offset + bytes, ..self }
    }
}

/// Bytes that are contiguous at both ends: a message, or a copy within a tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub from: Place,
    pub to: Place,
    pub bytes: usize,
}

/// What a tile puts on the fabric. Where two of these overlap, the overlap is one multicast.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sending {
    to_ipu: u32,
    area: Area,
    start: usize,
    end: usize,
}

/// One tile's part in the traffic.
#[derive(Default)]
struct Station {
    /// The latest arrival, which the next one may yet continue.
    arriving: Option<Move>,
    last_message: Option<Move>,
    sends: Vec<Sending>,
    on_chip: exchange::Load,
    on_links: links::Load,
    copies: Copies,
    first_copies: Vec<Move>,
    instructions: u64,
}

/// Collects moves that happen together, and turns them into phases.
pub(super) struct Traffic<'a> {
    target: &'a Target,
    /// All IPUs: each replica puts the same load on the links.
    system: &'a Target,
    floorplan: &'a Floorplan,
    stations: PerTile<Station>,
    flows: links::Flows,
    exchanged_bytes: u64,
    /// Bytes between bins of tiles, row by row.
    binned: Vec<u64>,
    /// The moves themselves, for checked mode.
    log: Option<Vec<Move>>,
    /// Whether the same bytes may go to several places. If not, there is no multicast to look for.
    pub may_repeat: bool,
    /// For each tile, the bytes of exchange code so far.
    pub code_bytes: Vec<u64>,
}

impl<'a> Traffic<'a> {
    pub fn new(target: &'a Target, system: &'a Target, floorplan: &'a Floorplan, keeps_moves: bool) -> Self {
        let stations = PerTile::new(target.num_tiles());
        let code_bytes = vec![0; target.num_tiles()];
        Traffic {
            target,
            system,
            floorplan,
            stations,
            flows: links::Flows::new(),
            exchanged_bytes: 0,
            binned: vec![0; TRAFFIC_BINS * TRAFFIC_BINS],
            log: keeps_moves.then(Vec::new),
            may_repeat: true,
            code_bytes,
        }
    }

    /// Adds a message or, if both places are on one tile, a copy.
    #[inline]
    pub fn carry(&mut self, from: Place, to: Place, bytes: usize) -> Result<()> {
        match &mut self.stations.at(to.tile).arriving {
            Some(last) if (last.from.after(last.bytes), last.to.after(last.bytes)) == (from, to) => {
                last.bytes += bytes;
                Ok(())
            }
            arriving => {
                arriving.replace(Move { from, to, bytes }).map_or(Ok(()), |complete| self.book(complete))
            }
        }
    }

    fn ipu_of(&self, tile: TileId) -> usize {
        if self.target.num_ipus == 1 { 0 } else { self.target.ipu_of(tile) }
    }

    fn book(&mut self, complete: Move) -> Result<()> {
        self.log.as_mut().map_or(Ok(()), |log| log.try_push(complete))?;
        if complete.from.tile != complete.to.tile {
            return self.book_message(complete);
        }
        let station = self.stations.at(complete.to.tile);
        station.copies.add(self.target, complete.bytes);
        if station.copies.bytes() <= exchange::RIDING_BYTES {
            station.first_copies.push(complete);
        }
        Ok(())
    }

    /// Where a tile receives messages anyway, it sends itself a few local words instead of copying them.
    fn let_few_words_ride(&mut self, tile: TileId) -> Result<()> {
        let station = self.stations.at(tile);
        if station.on_chip.words_in == 0 || station.copies.bytes() > exchange::RIDING_BYTES {
            return Ok(());
        }
        station.copies = Copies::default();
        std::mem::take(&mut station.first_copies).into_iter().try_for_each(|copy| self.book_message(copy))
    }

    fn book_message(&mut self, message: Move) -> Result<()> {
        let Move { from, to, bytes } = message;
        let bin =
            |tile: TileId| tile.0 * TRAFFIC_BINS as u32 / self.target.num_tiles().max(TRAFFIC_BINS) as u32;
        self.binned[bin(from.tile) as usize * TRAFFIC_BINS + bin(to.tile) as usize] += bytes as u64;
        let (from_ipu, to_ipu) = (self.ipu_of(from.tile), self.ipu_of(to.tile));
        let receiver = self.stations.at(to.tile);
        let last = receiver.last_message.replace(message);
        let new_sender = last.is_none_or(|last| last.from.tile != from.tile);
        let new_address = last.is_none_or(|last| last.to.after(last.bytes) != to);
        let part_word = !bytes.is_multiple_of(exchange::WORD_BYTES);
        let events = u64::from(new_sender) + u64::from(new_address) + u64::from(part_word);
        receiver.instructions += events;
        if from_ipu == to_ipu {
            receiver.on_chip.words_in += exchange::words(bytes);
            receiver.on_chip.control_events += events;
            receiver.on_chip.signature = FxBuildHasher.hash_one((
                receiver.on_chip.signature,
                from.tile,
                from.area,
                from.offset,
                bytes,
            ));
            if new_sender {
                push_distinct(&mut receiver.on_chip.senders, from.tile)?;
            }
            self.exchanged_bytes += bytes as u64;
        } else {
            receiver.on_links.received.add(self.target, bytes);
        }
        if self.may_repeat {
            let send = Sending {
                to_ipu: to_ipu as u32,
                area: from.area,
                start: from.offset,
                end: from.offset + bytes,
            };
            push_distinct(&mut self.stations.at(from.tile).sends, send)
        } else {
            self.book_send(from.tile, to_ipu, bytes);
            Ok(())
        }
    }

    fn book_send(&mut self, tile: TileId, to_ipu: usize, bytes: usize) {
        let from_ipu = self.ipu_of(tile);
        let sender = self.stations.at(tile);
        sender.instructions += 1;
        if from_ipu == to_ipu {
            sender.on_chip.words_out += exchange::words(bytes);
        } else {
            sender.on_links.sent.add(self.target, bytes);
            self.flows.entry((from_ipu, to_ipu)).or_default().add(self.target, bytes);
        }
    }

    /// Books what each tile sends, once for each IPU that it goes to.
    fn book_multicasts(&mut self) {
        for tile in self.stations.touched() {
            let mut sends = std::mem::take(&mut self.stations.at(tile).sends);
            sends.sort_unstable();
            for same in sends.chunk_by(|a, b| (a.to_ipu, a.area) == (b.to_ipu, b.area)) {
                let mut sent_up_to = 0;
                for send in same {
                    if send.end > sent_up_to {
                        self.book_send(tile, send.to_ipu as usize, send.end - send.start.max(sent_up_to));
                        sent_up_to = send.end;
                    }
                }
            }
        }
    }

    /// Appends the phases of the moves so far, and starts afresh. Returns the moves, if it keeps them.
    pub fn finish(&mut self, name: &str, phases: &mut Vec<Phase>) -> Result<Vec<Move>> {
        for tile in self.stations.touched() {
            self.stations.at(tile).arriving.take().map_or(Ok(()), |complete| self.book(complete))?;
            self.let_few_words_ride(tile)?;
        }
        self.book_multicasts();
        let mut on_chip = Vec::new();
        let mut on_links = Vec::new();
        let mut copies = Vec::new();
        let mut copied_bytes = 0;
        for (tile, station) in self.stations.take() {
            self.code_bytes[tile.index()] += code::instructions(self.target, station.instructions);
            if station.copies.bytes() > 0 {
                copies.push((tile, station.copies.cycles(self.target)));
                copied_bytes += station.copies.bytes() as u64;
            }
            if station.on_links.sent.wire + station.on_links.received.wire > 0 {
                on_links.push((tile, station.on_links));
            }
            if !station.on_chip.is_idle() {
                on_chip.push((tile, station.on_chip));
            }
        }
        if !on_links.is_empty() {
            let flows = std::mem::take(&mut self.flows);
            let in_replica = |first: usize| {
                flows.iter().map(move |(&(from, to), &packets)| ((first + from, first + to), packets))
            };
            let flows =
                (0..self.system.num_ipus).step_by(self.target.num_ipus).flat_map(in_replica).collect();
            phases.push(links::phase(self.system, self.floorplan, name.to_owned(), &on_links, &flows));
        }
        if !on_chip.is_empty() {
            phases.push(exchange::phase(
                self.target,
                self.floorplan,
                name.to_owned(),
                &on_chip,
                self.exchanged_bytes,
            ));
        }
        if let Some(phase) = phases.last_mut().filter(|_| !(on_chip.is_empty() && on_links.is_empty())) {
            let bins = self.binned.iter_mut().enumerate().filter(|(_, bytes)| **bytes > 0);
            phase.tile_traffic = bins
                .map(|(bin, bytes)| (bin / TRAFFIC_BINS, bin % TRAFFIC_BINS, std::mem::take(bytes)))
                .collect();
        }
        if !copies.is_empty() {
            phases
                .push(Phase { bytes: copied_bytes, ..Phase::local(name.to_owned(), StepKind::Copy, copies) });
        }
        (self.exchanged_bytes, self.may_repeat) = (0, true);
        Ok(self.log.as_mut().map(std::mem::take).unwrap_or_default())
    }
}

/// Adds to a set that is kept as a list, weeding out repeats whenever the list would otherwise grow.
#[inline]
fn push_distinct<T: Ord>(items: &mut Vec<T>, item: T) -> Result<()> {
    if items.last() == Some(&item) {
        return Ok(());
    }
    if items.len() == items.capacity() && items.len() >= 2048 {
        items.sort_unstable();
        items.dedup();
        items.make_room(items.len())?;
    }
    items.try_push(item)
}
