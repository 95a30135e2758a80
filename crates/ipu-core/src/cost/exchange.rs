//! The time of an exchange within an IPU.
//!
//! A tile sends and receives at once, in whole words, and the fabric does not congest.

use super::{Phase, StepKind, TileTime};
use crate::ids::{Cycles, TileId};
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
#[derive(Default)]
pub(crate) struct Load {
    /// A word that goes to several tiles counts once.
    pub words_out: u64,
    pub words_in: u64,
    /// Changes of sender or of address, a cycle each. They hide behind the payload.
    pub control_events: u64,
    pub senders: Vec<TileId>,
    /// Equal on tiles that receive the same data.
    pub signature: u64,
}

impl Load {
    pub fn is_idle(&self) -> bool {
        self.words_out == 0 && self.words_in == 0
    }
}

pub(crate) fn transfer(target: &Target, words: u64) -> Cycles {
    Cycles(words.saturating_mul(WORD_BYTES as u64).div_ceil(target.exchange_bytes_per_cycle as u64))
}

/// Times an exchange, given the loads in order of tile.
pub(crate) fn phase(
    target: &Target,
    floorplan: &Floorplan,
    name: String,
    loads: &[(TileId, Load)],
    bytes: u64,
) -> Phase {
    let first = loads.first().map_or(0, |(tile, _)| tile.index());
    let mut sent = vec![Cycles(0); loads.last().map_or(0, |(tile, _)| tile.index() + 1 - first)];
    // The tiles of a supertile pool their buses if all receive the same. So does a sender that serves only such.
    let pool = if target.supports_super_tile_send_receive { target.tiles_per_super_tile } else { 1 };
    let mut width_in = vec![1; sent.len()];
    let mut width_out = vec![pool as u64; sent.len()];
    for tiles in loads.chunk_by(|a, b| a.0.index() / pool == b.0.index() / pool) {
        let is_pooled =
            tiles.len() == pool && tiles.iter().all(|(_, load)| load.signature == tiles[0].1.signature);
        for (tile, load) in tiles {
            match is_pooled {
                true => width_in[tile.index() - first] = pool as u64,
                false => load.senders.iter().for_each(|sender| width_out[sender.index() - first] = 1),
            }
        }
    }
    let sending = |tile: TileId, load: &Load| {
        transfer(target, load.words_out.div_ceil(width_out[tile.index() - first]))
    };
    for (tile, load) in loads {
        sent[tile.index() - first] = floorplan.release(*tile) + sending(*tile, load);
    }
    let time = |(tile, load): &(TileId, Load)| {
        let (tile, release) = (*tile, floorplan.release(*tile));
        let receiving = transfer(target, load.words_in.div_ceil(width_in[tile.index() - first]))
            .max(Cycles(load.control_events));
        let mut first_word = None;
        let mut last_word = Cycles(0);
        let mut farthest = Cycles(0);
        for &sender in &load.senders {
            let latency = floorplan.latency(sender, tile);
            let arrival = floorplan.release(sender) + latency;
            first_word = Some(first_word.map_or(arrival, |first: Cycles| first.min(arrival)));
            // The order of a sender's messages is unknown, so each may be its last.
            last_word = last_word.max(sent[sender.index() - first] + latency);
            farthest = farthest.max(latency);
        }
        let received = (first_word.unwrap_or(release).max(release) + receiving).max(last_word);
        let done = received.max(sent[tile.index() - first]);
        let busy = sending(tile, load).max(farthest + receiving).min(done - release);
        TileTime { tile, busy, done }
    };
    Phase::after_barrier(name, StepKind::Exchange, Cycles(0), loads.iter().map(time).collect(), bytes)
}

fn across_ipus(target: &Target, floorplan: &Floorplan) -> Cycles {
    if target.num_ipus > 1 { super::links::barrier(target, floorplan) } else { Cycles(0) }
}

/// A barrier for all tiles.
pub(crate) fn sync(target: &Target, floorplan: &Floorplan) -> Phase {
    Phase::after_barrier("sync".to_owned(), StepKind::Sync, across_ipus(target, floorplan), Vec::new(), 0)
}

/// A barrier, and the multicast of one word that tells every tile which way to go.
pub(crate) fn branch(target: &Target, floorplan: &Floorplan, name: String) -> Phase {
    let multicast =
        if target.num_tiles() > 1 { floorplan.worst_latency() + transfer(target, 1) } else { Cycles(0) };
    Phase::after_barrier(name, StepKind::Sync, across_ipus(target, floorplan) + multicast, Vec::new(), 0)
}
