//! Adding up how much each tile sends, receives and copies in a step. The cost pass reads only these sums.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::moves::{Area, Move, Place};
use super::{Loads, Moves};
use crate::compile::Context;
use crate::cost::workers::Copies;
use crate::cost::{TRAFFIC_BINS, exchange, links};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::TileId;
use crate::support::per_tile::PerTile;
use crate::support::ranges::unite;
use crate::target::Target;
use crate::vertex::kernel::Mode;

/// Bytes that a tile has put on the fabric, for one IPU.
#[derive(Clone, Copy)]
struct Sent {
    way: (u32, Area),
    start: usize,
    end: usize,
}

#[derive(Default)]
struct Sender {
    /// In order, with none touching another. What is sent again is a multicast, and costs nothing.
    sent: Vec<Sent>,
    /// The index of the one that has changed last.
    latest: usize,
    words_on_chip: u64,
    instructions: u64,
    packing: Copies,
}

impl Sender {
    /// Notes that some bytes are sent, and returns how many of them have not been sent before.
    #[inline(always)]
    fn add(&mut self, way: (u32, Area), bytes: Range<usize>) -> Result<usize> {
        // Receivers are planned in order, so a sender mostly goes on from where it was.
        if let Some([latest, rest @ ..]) = self.sent.get_mut(self.latest..)
            && latest.way == way
            && (latest.start..=latest.end).contains(&bytes.start)
            && rest.first().is_none_or(|next| next.way != way || bytes.end < next.start)
        {
            let fresh = bytes.end.saturating_sub(latest.end);
            latest.end += fresh;
            return Ok(fresh);
        }
        self.insert(way, bytes)
    }

    /// Packs what it sends to other IPUs than its own, and adds that to `flows`.
    fn load_on_links(&self, target: &Target, ipu: u32, flows: &mut links::Flows) -> links::Load {
        let mut load = links::Load::default();
        let mut stretches = Vec::new();
        for &Sent { way: (to, area), start, end } in self.sent.iter().filter(|sent| sent.way.0 != ipu) {
            flows.entry((ipu as usize, to as usize)).or_default().add_each(target, 1, end - start);
            load.delivered += (end - start) as u64;
            stretches.push((area, start..end));
        }
        stretches.sort_by_key(|(area, _)| *area);
        for in_area in stretches.chunk_by(|a, b| a.0 == b.0) {
            let mut distinct = in_area.iter().map(|(_, bytes)| bytes.clone()).collect();
            unite(&mut distinct);
            distinct.iter().for_each(|bytes| load.sent.add_each(target, 1, bytes.len()));
        }
        load
    }

    fn insert(&mut self, way: (u32, Area), bytes: Range<usize>) -> Result<usize> {
        let first = self.sent.partition_point(|sent| (sent.way, sent.end) < (way, bytes.start));
        self.latest = first;
        let mut united = Sent { way, start: bytes.start, end: bytes.end };
        let (mut known, mut last) = (0, first);
        while let Some(sent) = self.sent.get(last).filter(|sent| sent.way == way && sent.start <= bytes.end) {
            known += sent.end.min(bytes.end) - sent.start.max(bytes.start);
            (united.start, united.end) = (united.start.min(sent.start), united.end.max(sent.end));
            last += 1;
        }
        if last == first {
            self.sent.make_room(1)?;
            self.sent.insert(first, united);
        } else {
            self.sent[first] = united;
            if last > first + 1 {
                self.sent.drain(first + 1..last);
            }
        }
        Ok(bytes.len() - known)
    }
}

#[derive(Default)]
struct Receiver {
    /// The sender of the latest message, and where that message ended.
    latest: Option<(TileId, Place)>,
    on_chip: exchange::Load,
    /// Equal on tiles that receive the same data.
    signature: u64,
    bytes_on_links: u64,
    instructions: u64,
    copies: Copies,
    /// The copies so far, while they are few enough to be sent instead.
    riders: Vec<Move>,
    has_to_copy: bool,
}

/// What does not change about a tile. Looking it up is quicker than dividing.
#[derive(Clone, Copy)]
struct Whereabouts {
    ipu: u16,
    /// Its group of neighbours in the table of traffic.
    bin: u16,
}

pub(super) struct Traffic<'a> {
    target: &'a Target,
    whereabouts: Vec<Whereabouts>,
    senders: PerTile<Sender>,
    receivers: PerTile<Receiver>,
    /// Bytes between bins of tiles, row by row.
    binned: Vec<u64>,
    /// The moves themselves, if they are kept.
    log: Option<Moves>,
}

impl<'a> Traffic<'a> {
    pub fn new(context: &Context<'a>) -> Self {
        let (target, tiles) = (context.target, context.target.num_tiles());
        let whereabouts = |tile: usize| Whereabouts {
            ipu: target.ipu_of(tile.into()) as u16,
            bin: (tile * TRAFFIC_BINS / tiles.max(TRAFFIC_BINS)) as u16,
        };
        Traffic {
            target,
            whereabouts: (0..tiles).map(whereabouts).collect(),
            senders: PerTile::new(tiles),
            receivers: PerTile::new(tiles),
            binned: vec![0; TRAFFIC_BINS * TRAFFIC_BINS],
            log: (context.options.mode == Mode::Checked).then(Moves::default),
        }
    }

    #[inline(always)]
    fn log(&mut self, list: fn(&mut Moves) -> &mut Vec<Move>, entry: &Move) -> Result<()> {
        self.log.as_mut().map_or(Ok(()), |log| list(log).try_push(*entry))
    }

    /// Adds a copy within a tile that has to come before the exchange.
    pub fn pack(&mut self, packing: &Move) -> Result<()> {
        self.senders.at(packing.from.tile).packing.add(self.target, packing.runs(), packing.run);
        self.log(|log| &mut log.packing, packing)
    }

    /// Adds a copy within a tile that has to come after the exchange.
    #[inline(always)]
    pub fn turn(&mut self, turning: &Move) -> Result<()> {
        let receiver = self.receivers.at(turning.to.tile);
        receiver.has_to_copy = true;
        let is_into_variable = turning.from.area.variable().is_none() && turning.to.area.variable().is_some();
        receiver.copies.scatters_message |= is_into_variable && turning.run == exchange::WORD_BYTES;
        count_copy(self.target, &mut receiver.copies, turning);
        self.log(|log| &mut log.copies, turning)
    }

    /// Adds a copy within a tile that needs nothing from the exchange.
    pub fn copy(&mut self, copy: &Move) -> Result<()> {
        let receiver = self.receivers.at(copy.to.tile);
        if receiver.has_to_copy
            || !copy.is_whole_words()
            || receiver.copies.bytes + copy.bytes() > exchange::RIDING_BYTES
        {
            return self.turn(copy);
        }
        count_copy(self.target, &mut receiver.copies, copy);
        receiver.riders.try_push(*copy)
    }

    /// Adds a message of whole words.
    pub fn send(&mut self, message: &Move) -> Result<()> {
        self.send_inline(message)
    }

    /// Like [`Traffic::send`], for a loop over millions of messages of one run, where most of this folds away.
    #[inline(always)]
    pub fn send_inline(&mut self, message: &Move) -> Result<()> {
        self.log(|log| &mut log.messages, message)?;
        let Move { from, to, run, .. } = *message;
        let (source, destination) = (self.whereabouts[from.tile.index()], self.whereabouts[to.tile.index()]);
        let (bytes, is_on_chip) = (message.bytes(), source.ipu == destination.ipu);
        self.binned[usize::from(source.bin) * TRAFFIC_BINS + usize::from(destination.bin)] += bytes as u64;

        let receiver = self.receivers.at(to.tile);
        let latest = receiver.latest.replace((from.tile, message.destination_end()));
        let is_new_sender = latest.is_none_or(|(sender, _)| sender != from.tile);
        let follows_on = latest.is_some_and(|(_, end)| end == to);
        let events =
            (usize::from(is_new_sender) + message.stretches_written() - usize::from(follows_on)) as u64;
        receiver.instructions += events;
        if is_on_chip {
            receiver.on_chip.words_in += exchange::words(bytes);
            receiver.on_chip.control_events += events;
            receiver.signature = FxBuildHasher.hash_one((receiver.signature, from, bytes));
            if is_new_sender {
                receiver.on_chip.add_sender(from.tile);
            }
        } else {
            receiver.bytes_on_links += bytes as u64;
        }

        let ipus = (source.ipu, destination.ipu);
        match message.runs() {
            1 => self.put_on_fabric(from, from.offset..from.offset + run, ipus),
            _ => message.for_each_dense_part(|part| self.put_on_fabric(from, part.source_bounds(), ipus)),
        }
    }

    /// Charges a sender for those of some bytes that it has not yet sent to the second of `ipus`.
    #[inline(always)]
    fn put_on_fabric(&mut self, from: Place, bytes: Range<usize>, ipus: (u16, u16)) -> Result<()> {
        let sender = self.senders.at(from.tile);
        let fresh = sender.add((ipus.1.into(), from.area), bytes)?;
        sender.instructions += u64::from(fresh > 0);
        if ipus.0 == ipus.1 {
            sender.words_on_chip += exchange::words(fresh);
        }
        Ok(())
    }

    /// Where a tile receives messages anyway, it sends itself a few local words instead of copying them.
    fn settle_riders(&mut self, tile: TileId) -> Result<()> {
        let receiver = self.receivers.at(tile);
        let riders = std::mem::take(&mut receiver.riders);
        if receiver.has_to_copy || receiver.on_chip.words_in == 0 {
            return riders.iter().try_for_each(|copy| self.log(|log| &mut log.copies, copy));
        }
        receiver.copies = Copies::default();
        riders.iter().try_for_each(|rider| self.send(rider))
    }

    /// Returns the sums and, if they are kept, the moves. It then starts afresh.
    pub fn finish(&mut self) -> Result<(Loads, Moves)> {
        for tile in self.receivers.touched() {
            self.settle_riders(tile)?;
            self.senders.at(tile);
        }
        let mut loads = Loads::default();
        let mut receivers = self.receivers.take().into_iter().peekable();
        let mut previous_signature = 0;
        for (tile, sender) in self.senders.take() {
            let receiver =
                receivers.next_if(|(next, _)| *next == tile).map(|(_, found)| found).unwrap_or_default();
            let mut on_chip = exchange::Load { words_out: sender.words_on_chip, ..receiver.on_chip };
            on_chip.is_like_previous =
                std::mem::replace(&mut previous_signature, receiver.signature) == receiver.signature;
            on_chip.tidy_senders();
            let ipu = self.whereabouts[tile.index()].ipu.into();
            let sent = sender.load_on_links(self.target, ipu, &mut loads.flows);
            let on_links = links::Load { received: receiver.bytes_on_links, ..sent };
            let instructions = sender.instructions + receiver.instructions;
            loads.packing.extend((sender.packing.bytes > 0).then_some((tile, sender.packing)));
            loads.on_links.extend((on_links != links::Load::default()).then_some((tile, on_links)));
            loads.on_chip.extend((!on_chip.is_idle()).then_some((tile, on_chip)));
            loads.copies.extend((receiver.copies.bytes > 0).then_some((tile, receiver.copies)));
            loads.instructions.extend((instructions > 0).then_some((tile, instructions)));
        }
        if !loads.instructions.is_empty() {
            for (bin, bytes) in self.binned.iter_mut().enumerate().filter(|(_, bytes)| **bytes > 0) {
                loads.tile_traffic.push((bin / TRAFFIC_BINS, bin % TRAFFIC_BINS, std::mem::take(bytes)));
            }
        }
        Ok((loads, self.log.as_mut().map(std::mem::take).unwrap_or_default()))
    }
}

#[inline(always)]
fn count_copy(target: &Target, copies: &mut Copies, copy: &Move) {
    let [inner, outer] = copy.repeats;
    // One value that fills a stretch is loaded once, and stored at the speed of a copy.
    if inner.from == 0 && inner.to == copy.run as isize && copy.run <= target.memcpy_bytes_per_cycle {
        copies.add(target, outer.len, copy.run * inner.len);
    } else {
        copies.add(target, copy.runs(), copy.run);
    }
}
