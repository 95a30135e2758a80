//! The time of an exchange within an IPU.
//!
//! A tile sends and receives at once, in whole words, and the fabric does not congest.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Bottleneck, IpuSet, Phase, StepKind, TileTime};
use crate::support::ids::{Cycles, TileId};
use crate::support::ranges::unite;
use crate::target::{Floorplan, Target};

/// The unit of exchange.
pub(crate) const WORD_BYTES: usize = 4;

/// The most bytes that a tile sends to itself along with the remote ones, instead of copying them.
/// Assumed: "a few words", since Poplar inserts almost no copies in [tut6-model1-compute-excl-idle].
pub(crate) const RIDING_BYTES: usize = 64;

pub(crate) fn words(bytes: usize) -> u64 {
    bytes.div_ceil(WORD_BYTES) as u64
}

/// What one tile sends and receives.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Load {
    /// A word that goes to several tiles counts once.
    pub words_out: u64,
    pub words_in: u64,
    /// Changes of sender or of address, a cycle each. They hide behind the payload.
    pub control_events: u64,
    /// The numbers of the tiles that send to it.
    pub senders: SmallVec<[Range<u32>; 2]>,
    /// Whether it receives the same data as the tile before it.
    pub is_like_previous: bool,
}

impl Load {
    #[inline]
    pub fn add_sender(&mut self, TileId(sender): TileId) {
        /// From this length on, a list is cleared of repeats before it grows.
        const LONG_LIST: usize = 1024;
        match self.senders.last_mut() {
            Some(last) if (last.start..=last.end).contains(&sender) => last.end = last.end.max(sender + 1),
            _ => {
                if self.senders.len() == self.senders.capacity() && self.senders.len() >= LONG_LIST {
                    self.tidy_senders();
                    self.senders.reserve(self.senders.len());
                }
                self.senders.push(sender..sender + 1);
            }
        }
    }

    /// Puts the senders in order, each once.
    pub fn tidy_senders(&mut self) {
        if !self.senders.is_sorted_by(|a, b| a.end < b.start) {
            let mut senders = std::mem::take(&mut self.senders).into_vec();
            unite(&mut senders);
            self.senders = senders.into_iter().collect();
        }
    }

    fn senders(&self) -> impl Iterator<Item = TileId> {
        self.senders.iter().flat_map(|senders| senders.clone().map(TileId))
    }

    pub fn is_idle(&self) -> bool {
        self.words_out == 0 && self.words_in == 0
    }
}

pub(crate) fn transfer(target: &Target, words: u64) -> Cycles {
    Cycles(words.saturating_mul(WORD_BYTES as u64).div_ceil(target.exchange_bytes_per_cycle as u64))
}

/// Times an exchange, given the loads in order of tile.
pub(crate) fn phase(target: &Target, floorplan: &Floorplan, loads: &[(TileId, Load)]) -> Phase {
    let first = loads.first().map_or(0, |(tile, _)| tile.index());
    let mut sent = vec![Cycles(0); loads.last().map_or(0, |(tile, _)| tile.index() + 1 - first)];
    // The tiles of a supertile pool their buses if all receive the same. So does a sender that serves only such.
    let pool = if target.supports_super_tile_send_receive { target.tiles_per_super_tile } else { 1 };
    let mut width_in = vec![1; sent.len()];
    let mut width_out = vec![pool as u64; sent.len()];
    let mut rest = loads;
    for tiles in loads.chunk_by(|a, b| a.0.index() / pool == b.0.index() / pool) {
        let is_alike = |tiles: &[(TileId, Load)]| tiles.iter().all(|(_, load)| load.is_like_previous);
        // The sender of a broadcast need not receive it, and lends its bus to its partner.
        let is_beside_sender = tiles[0].1.words_in == 0 && rest.get(2..=pool).is_some_and(is_alike);
        let is_pooled = tiles.len() == pool && (is_alike(&tiles[1..]) || is_beside_sender);
        rest = &rest[tiles.len()..];
        for (tile, load) in tiles {
            match is_pooled {
                true => width_in[tile.index() - first] = pool as u64,
                false => {
                    for senders in &load.senders {
                        width_out[senders.start as usize - first..senders.end as usize - first].fill(1);
                    }
                }
            }
        }
    }
    let sending = |tile: TileId, load: &Load| {
        transfer(target, load.words_out.div_ceil(width_out[tile.index() - first]))
    };
    for (tile, load) in loads {
        sent[tile.index() - first] = floorplan.release(*tile) + sending(*tile, load);
    }
    let receiving = |tile: TileId, load: &Load| {
        transfer(target, load.words_in.div_ceil(width_in[tile.index() - first]))
            .max(Cycles(load.control_events))
    };
    let time = |(tile, load): &(TileId, Load)| {
        let (tile, release) = (*tile, floorplan.release(*tile));
        let receiving = receiving(tile, load);
        let mut first_word = None;
        let mut last_word = Cycles(0);
        let mut farthest = Cycles(0);
        load.senders().for_each(|sender| {
            let latency = floorplan.latency(sender, tile);
            let arrival = floorplan.release(sender) + latency;
            first_word = Some(first_word.map_or(arrival, |first: Cycles| first.min(arrival)));
            // The order of a sender's messages is unknown, so each may be its last.
            last_word = last_word.max(sent[sender.index() - first] + latency);
            farthest = farthest.max(latency);
        });
        let received = (first_word.unwrap_or(release).max(release) + receiving).max(last_word);
        let done = received.max(sent[tile.index() - first]);
        let busy = sending(tile, load).max(farthest + receiving).min(done - release);
        TileTime { tile, busy, done }
    };
    let bytes = loads.iter().map(|(_, load)| load.words_in * WORD_BYTES as u64).sum();
    let sends = loads.iter().map(|(tile, load)| (*tile, sending(*tile, load)));
    let receives = loads.iter().map(|(tile, load)| (*tile, receiving(*tile, load)));
    Phase {
        bottleneck: bottleneck(target, sends, receives),
        ..Phase::after_barrier(target, StepKind::Exchange, Cycles(0), loads.iter().map(time).collect(), bytes)
    }
}

/// Finds the bottleneck of an exchange, from how long each tile sends and how long it receives.
fn bottleneck(
    target: &Target,
    sends: impl Iterator<Item = (TileId, Cycles)> + Clone,
    receives: impl Iterator<Item = (TileId, Cycles)> + Clone,
) -> Option<Bottleneck> {
    /// A tile is the bottleneck if it takes this many times as long as the exchange needs to.
    const FACTOR: u64 = 4;
    let longest = |best: (TileId, Cycles), next: (TileId, Cycles)| if next.1 > best.1 { next } else { best };
    let (sender, receiver) = (sends.clone().reduce(longest)?, receives.clone().reduce(longest)?);
    let is_sender = sender.1 > receiver.1;
    let ((tile, own), (_, other_end)) = if is_sender { (sender, receiver) } else { (receiver, sender) };
    let on_ipu =
        |(other, time): (TileId, Cycles)| (target.ipu_of(other) == target.ipu_of(tile)).then_some(time);
    let all: Cycles =
        if is_sender { sends.filter_map(on_ipu).sum() } else { receives.filter_map(on_ipu).sum() };
    let needed = other_end.max(Cycles(all.0 / target.tiles_per_ipu as u64));
    (own >= needed * FACTOR).then_some(Bottleneck { tile, is_sender, excess: own - needed })
}

/// A barrier for all tiles of some IPUs, and `extra` cycles more.
fn barrier(target: &Target, floorplan: &Floorplan, ipus: IpuSet, extra: Cycles) -> Phase {
    let across_ipus = if ipus.len() > 1 { super::links::barrier(target, floorplan) } else { Cycles(0) };
    Phase { ipus, ..Phase::after_barrier(target, StepKind::Sync, across_ipus + extra, Vec::new(), 0) }
}

/// A barrier for all tiles.
pub(crate) fn sync(target: &Target, floorplan: &Floorplan) -> Phase {
    barrier(target, floorplan, (0..target.num_ipus).collect(), Cycles(0))
}

/// A barrier, and the multicast of one word that tells every tile of some IPUs which way to go.
pub(crate) fn branch(target: &Target, floorplan: &Floorplan, ipus: IpuSet) -> Phase {
    let has_others = target.tiles_per_ipu * ipus.len() > 1;
    let multicast = if has_others { floorplan.worst_latency() + transfer(target, 1) } else { Cycles(0) };
    barrier(target, floorplan, ipus, multicast)
}
