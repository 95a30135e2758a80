//! The time of an exchange between IPUs.
//!
//! IPUs form a ladder. Traffic crosses the rung first, then runs along the rail, and links do congest.
//!
//! ```text
//!   0 --- 2 --- 4 --- 6      from 1 to 4:
//!   |     |     |     |      1 -> 0 -> 2 -> 4
//!   1 --- 3 --- 5 --- 7
//! ```
//!
//! A packet holds consecutive words of one sender, whichever tiles they are for. An exchange lasts as long as the
//! slowest of three things: a tile that sends, a link that all routes share, and one flow's packets from hop to hop.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Phase, StepKind, TileTime};
use crate::support::ids::{Cycles, TileId};
use crate::target::{Floorplan, IpuVersion, Target};

/// What a sender spends on a packet's header, in bytes at the fabric's rate [jia-link-p2p-*].
const HEADER_BYTES: u64 = 48;
/// However small a packet is, a link takes as long for it as for so many bytes. Fitted to what a gather costs for
/// each sender along a rail and across a rung [jia-gather-card, jia-gather-indirect].
const LEAST_RAIL_PACKET_BYTES: u64 = 36;
const LEAST_RUNG_PACKET_BYTES: u64 = 76;
/// The IPUs that one packet can be for. Inferred: a broadcast to 16 takes about twice as long as one to a few.
pub(crate) const IPUS_PER_MULTICAST: u64 = 8;
/// Seconds for a hop along a rail [jia-link-hop].
const RAIL_SECONDS: f64 = 160e-9;
/// Seconds to cross a rung: [jia-link-latency-card] less the global sync.
const RUNG_SECONDS: f64 = 258e-9;

/// An amount of data, and the packets that it goes in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Packets {
    pub payload: u64,
    pub count: u64,
}

impl Packets {
    /// Adds `stretches` of `bytes` each.
    pub fn add_each(&mut self, target: &Target, stretches: usize, bytes: usize) {
        self.payload += (stretches * bytes) as u64;
        self.count += (stretches * bytes.div_ceil(target.global_exchange_packet_bytes)) as u64;
    }

    /// What a link could have carried in the time that it takes for them.
    fn bytes_on(self, link: Link) -> u64 {
        let least = if link.is_rung() { LEAST_RUNG_PACKET_BYTES } else { LEAST_RAIL_PACKET_BYTES };
        self.payload.max(self.count * least)
    }
}

impl std::ops::AddAssign for Packets {
    fn add_assign(&mut self, other: Packets) {
        self.payload += other.payload;
        self.count += other.count;
    }
}

/// What goes from one IPU of the system to another.
pub(crate) type Flows = BTreeMap<(usize, usize), Packets>;

/// What one tile sends to, and receives from, other IPUs.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Load {
    /// Each word counts once, however many IPUs it is for.
    pub sent: Packets,
    /// The bytes that it sends, counted once for each IPU that they reach.
    pub delivered: u64,
    pub received: u64,
}

impl Load {
    fn bytes_on_the_fabric(&self) -> u64 {
        let copies = self.delivered.div_ceil(IPUS_PER_MULTICAST * self.sent.payload.max(1));
        copies * (self.sent.payload + self.sent.count * HEADER_BYTES)
    }
}

/// The links that join two neighbours, in one direction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Link {
    from: usize,
    to: usize,
    /// A Mk1 rung has two links for its card's own traffic, apart from the one for traffic that passes through.
    is_pair: bool,
}

impl Link {
    fn is_rung(self) -> bool {
        self.from / 2 == self.to / 2
    }
}

/// Where an IPU lies in the ladder. Replicas go up its one side and down the other, so that they form a ring.
fn place(system: &Target, replica: &Target, ipu: usize) -> usize {
    let (number, replicas) = (ipu / replica.num_ipus, system.num_ipus / replica.num_ipus);
    let folded = if 2 * number < replicas { 2 * number } else { 2 * (replicas - 1 - number) + 1 };
    folded * replica.num_ipus + ipu % replica.num_ipus
}

fn route(system: &Target, from: usize, to: usize) -> impl Iterator<Item = Link> {
    let (num_ipus, is_pair) = (system.num_ipus, system.ipu_version == IpuVersion::Ipu1 && from / 2 == to / 2);
    let next = move |at: usize| match at {
        // The last IPU of an odd number has no partner, so its traffic crosses one rung further down.
        _ if at % 2 != to % 2 && at ^ 1 < num_ipus => at ^ 1,
        _ if at < to => at + 2,
        _ => at - 2,
    };
    let mut at = from;
    std::iter::from_fn(move || {
        (at != to).then(|| Link { from: at, to: next(at), is_pair }).inspect(|link| at = link.to)
    })
}

pub(crate) fn from_seconds(target: &Target, seconds: f64) -> Cycles {
    Cycles((seconds * target.tile_clock_frequency).ceil() as u64)
}

/// What all tiles of one IPU do.
#[derive(Clone, Copy, Default)]
struct IpuLoad {
    sent: Packets,
    receivers: u64,
    most_received: u64,
}

/// The time until the first data of the longest route arrives, and the time for all data to pass the links.
fn crossing(system: &Target, replica: &Target, loads: &[(TileId, Load)], flows: &Flows) -> (Cycles, Cycles) {
    let mut ipus = vec![IpuLoad::default(); replica.num_ipus];
    for (tile, load) in loads {
        let ipu = &mut ipus[replica.ipu_of(*tile)];
        ipu.sent += load.sent;
        ipu.receivers += u64::from(load.received > 0);
        ipu.most_received = ipu.most_received.max(load.received);
    }
    let seconds = |bytes: u64, links: u64| bytes as f64 / (links as f64 * system.link_bytes_per_second);
    let mut by_source = FxHashMap::<(Link, usize), u64>::default();
    let (mut latency, mut slowest_flow) = (0.0f64, Cycles(0));
    for (&(from, to), packets) in flows {
        let receiver = ipus[to % ipus.len()];
        let (mut first_word, mut hopping) = (0.0, 0.0);
        for link in route(system, place(system, replica, from), place(system, replica, to)) {
            *by_source.entry((link, from)).or_default() += packets.bytes_on(link);
            first_word += if link.is_rung() { RUNG_SECONDS } else { RAIL_SECONDS };
            // A tile listens to one link at a time.
            let links = if link.is_pair { receiver.receivers.clamp(1, 2) } else { 1 };
            hopping += seconds(Packets { payload: 0, ..*packets }.bytes_on(link), links);
        }
        let taking =
            packets.payload.min(receiver.most_received).div_ceil(system.exchange_bytes_per_cycle as u64);
        latency = latency.max(first_word);
        slowest_flow = slowest_flow.max(from_seconds(system, hopping) + Cycles(taking));
    }
    if !system.global_exchange_constraints.is_empty() {
        let payload = |flow| flows.get(flow).map_or(0.0, |packets| packets.payload as f64);
        let constraints = system.global_exchange_constraints.iter();
        let busiest =
            constraints.map(|shared| 8.0 * shared.flows.iter().map(payload).sum::<f64>() / shared.bandwidth);
        return (from_seconds(system, latency), from_seconds(system, busiest.fold(0.0, f64::max)));
    }
    let mut carried = FxHashMap::<Link, u64>::default();
    for ((link, source), bytes) in by_source {
        // A link carries a word once, however many IPUs beyond it want that word.
        *carried.entry(link).or_default() += bytes.min(ipus[source % ipus.len()].sent.bytes_on(link));
    }
    let busiest =
        carried.iter().map(|(link, &bytes)| seconds(bytes, 1 + u64::from(link.is_pair))).fold(0.0, f64::max);
    (from_seconds(system, latency), from_seconds(system, busiest).max(slowest_flow))
}

/// What a sync of all IPUs takes beyond the sync within each, which `global_sync_cycles` includes.
pub(super) fn barrier(target: &Target, floorplan: &Floorplan) -> Cycles {
    Cycles(target.global_sync_cycles as u64) - floorplan.last_release()
}

/// Times an exchange between IPUs. Packets of all tiles mingle on the links, so they finish together.
pub(crate) fn phase(
    system: &Target,
    replica: &Target,
    floorplan: &Floorplan,
    loads: &[(TileId, Load)],
    flows: &Flows,
) -> Phase {
    let (latency, on_links) = crossing(system, replica, loads, flows);
    let most_bytes = loads.iter().map(|(_, load)| load.bytes_on_the_fabric().max(load.received)).max();
    let at_tiles = Cycles(most_bytes.unwrap_or(0).div_ceil(system.exchange_bytes_per_cycle as u64));
    let barrier = barrier(system, floorplan);
    let time = |&(tile, _): &(TileId, Load)| {
        // The published latencies are those of the first tile, and data travels on from there to the others.
        let beyond = floorplan.latency(TileId(0), tile) - floorplan.latency(TileId(0), TileId(0));
        let busy = latency + on_links.max(at_tiles) + beyond;
        TileTime { tile, busy, done: barrier + floorplan.last_release() + busy }
    };
    let tiles = loads.iter().map(time).collect();
    let bytes = loads.iter().map(|(_, load)| load.received).sum();
    let ipu_traffic = flows.iter().map(|(&(from, to), packets)| (from, to, packets.payload)).collect();
    Phase { ipu_traffic, ..Phase::after_barrier(system, StepKind::GlobalExchange, barrier, tiles, bytes) }
}
