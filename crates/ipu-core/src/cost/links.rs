//! The time of an exchange between IPUs.
//!
//! IPUs form a ladder. Traffic crosses the rung first, then runs along the rail, and links do congest.
//!
//! ```text
//!   0 --- 2 --- 4 --- 6      from 1 to 4:
//!   |     |     |     |      1 -> 0 -> 2 -> 4
//!   1 --- 3 --- 5 --- 7
//! ```

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Phase, StepKind, TileTime};
use crate::support::ids::{Cycles, TileId};
use crate::target::{Floorplan, IpuVersion, Target};

/// One link's raw rate in each direction: 128 Gibit/s, as in PopLibs' test tools.
const LINK_BYTES_PER_SECOND: f64 = (16u64 << 30) as f64;
/// What a packet costs beyond its data, on a link and at a tile. With packets of 256 bytes it leaves four
/// fifths of the raw rates, as in [jia-link-p2p-*, jia-link-*-bandwidth, m2000-ipulink].
const PACKET_OVERHEAD_BYTES: u64 = 64;
/// Links between neighbours on a rail.
const RAIL_LINKS: f64 = 2.0;
/// Seconds for a hop along a rail [jia-link-hop].
const RAIL_SECONDS: f64 = 160e-9;
/// Seconds to cross a rung: [jia-link-latency-card] less the global sync.
const RUNG_SECONDS: f64 = 258e-9;

/// Links across a rung: a Mk1 card has four, and an M2000 shows two.
fn rung_links(target: &Target) -> f64 {
    if target.ipu_version == IpuVersion::Ipu1 { 4.0 } else { 2.0 }
}

/// An amount of data, and what it becomes in packets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Packets {
    pub payload: u64,
    pub wire: u64,
}

impl Packets {
    pub fn add(&mut self, target: &Target, bytes: usize) {
        self.add_each(target, 1, bytes);
    }

    /// Adds `count` messages of `bytes` each.
    pub fn add_each(&mut self, target: &Target, count: usize, bytes: usize) {
        let packets = bytes.div_ceil(target.global_exchange_packet_bytes) as u64;
        self.payload += (count * bytes) as u64;
        self.wire += count as u64 * (bytes as u64 + packets * PACKET_OVERHEAD_BYTES);
    }
}

impl std::ops::AddAssign for Packets {
    fn add_assign(&mut self, other: Packets) {
        self.payload += other.payload;
        self.wire += other.wire;
    }
}

/// What goes from one IPU of the system to another.
pub(crate) type Flows = BTreeMap<(usize, usize), Packets>;

/// What one tile sends to, and receives from, other IPUs.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Load {
    pub sent: Packets,
    pub received: Packets,
}

/// The links from one IPU to another, each as the IPUs at its ends.
fn route(system: &Target, from: usize, to: usize) -> impl Iterator<Item = (usize, usize)> {
    let num_ipus = system.num_ipus;
    let next = move |at: usize| match at {
        // The last IPU of an odd number has no partner, so its traffic crosses one rung further down.
        _ if at % 2 != to % 2 && at ^ 1 < num_ipus => at ^ 1,
        _ if at < to => at + 2,
        _ => at - 2,
    };
    let mut at = from;
    std::iter::from_fn(move || (at != to).then(|| (at, next(at))).inspect(|link| at = link.1))
}

fn is_rung((from, to): (usize, usize)) -> bool {
    from / 2 == to / 2
}

pub(crate) fn from_seconds(target: &Target, seconds: f64) -> Cycles {
    Cycles((seconds * target.tile_clock_frequency).ceil() as u64)
}

/// The time until the first data of the longest route arrives, and the time for all data to pass the links.
fn crossing(system: &Target, flows: &Flows) -> (Cycles, Cycles) {
    let mut carried = FxHashMap::<(usize, usize), u64>::default();
    let mut latency = 0.0f64;
    for (&(from, to), packets) in flows {
        let hops = route(system, from, to).inspect(|&link| *carried.entry(link).or_default() += packets.wire);
        latency = latency.max(hops.map(|link| if is_rung(link) { RUNG_SECONDS } else { RAIL_SECONDS }).sum());
    }
    let busiest = if system.global_exchange_constraints.is_empty() {
        let links = |link| if is_rung(link) { rung_links(system) } else { RAIL_LINKS };
        carried
            .iter()
            .map(|(&link, &wire)| wire as f64 / (links(link) * LINK_BYTES_PER_SECOND))
            .fold(0.0, f64::max)
    } else {
        let payload = |flow| flows.get(flow).map_or(0.0, |packets| packets.payload as f64);
        let constraints = system.global_exchange_constraints.iter();
        constraints
            .map(|shared| 8.0 * shared.flows.iter().map(payload).sum::<f64>() / shared.bandwidth)
            .fold(0.0, f64::max)
    };
    (from_seconds(system, latency), from_seconds(system, busiest))
}

/// What a sync of all IPUs takes beyond the sync within each, which `global_sync_cycles` includes.
pub(super) fn barrier(target: &Target, floorplan: &Floorplan) -> Cycles {
    Cycles(target.global_sync_cycles as u64) - floorplan.last_release()
}

/// Times an exchange between IPUs. Packets of all tiles mingle on the links, so they finish together.
pub(crate) fn phase(
    system: &Target,
    floorplan: &Floorplan,
    loads: &[(TileId, Load)],
    flows: &Flows,
) -> Phase {
    let (latency, on_links) = crossing(system, flows);
    let wire = |load: &Load| load.sent.wire.max(load.received.wire);
    let at_tiles = loads
        .iter()
        .map(|(_, load)| wire(load))
        .max()
        .unwrap_or(0)
        .div_ceil(system.exchange_bytes_per_cycle as u64);
    let barrier = barrier(system, floorplan);
    let busy = latency + on_links.max(Cycles(at_tiles));
    let done = barrier + floorplan.last_release() + busy;
    let tiles = loads.iter().map(|&(tile, _)| TileTime { tile, busy, done }).collect();
    let bytes = loads.iter().map(|(_, load)| load.received.payload).sum();
    let ipu_traffic = flows.iter().map(|(&(from, to), packets)| (from, to, packets.payload)).collect();
    Phase { ipu_traffic, ..Phase::after_barrier(system, StepKind::GlobalExchange, barrier, tiles, bytes) }
}
