//! The time and memory of a transfer to or from the host.
//!
//! Each IPU has its own connection to the host, with a fixed latency and bandwidth. The data then crosses the chip's
//! fabric once, to reach its tiles.

use super::exchange::{transfer, words};
use super::links::from_seconds;
use super::{Phase, StepKind, TileTime};
use crate::graph::DataStream;
use crate::support::ids::{Cycles, TileId};
use crate::target::{Floorplan, Target};

/// The rate at which the host puts data into the tiles' order. Assumed: a strided copy on one core.
const REARRANGED_BYTES_PER_SECOND: f64 = 2e9;
/// The parts of a transfer that is optimised for memory. Assumed.
const PARTS_WHEN_OPTIMISED: usize = 4;
/// The most data in one packet between a tile and the host, as on the C600.
const PACKET_BYTES: usize = 256;
/// Instructions for each packet: its header and its data. Assumed.
const PACKET_INSTRUCTIONS: u64 = 2;

/// How a transfer is made.
#[derive(Clone, Copy, Default)]
pub(crate) struct TransferMethod {
    rearranged_on_host: bool,
    in_parts: bool,
}

impl TransferMethod {
    pub fn of(stream: &DataStream) -> TransferMethod {
        stream.remote_buffer().map_or(TransferMethod::default(), |buffer| TransferMethod {
            rearranged_on_host: buffer.is_rearrange_on_host(),
            in_parts: buffer.is_optimised_for_memory(),
        })
    }

    fn parts(self) -> usize {
        if self.in_parts { PARTS_WHEN_OPTIMISED } else { 1 }
    }

    /// The buffer in which a tile's `bytes` of remote rows wait to be put in order.
    pub fn buffer_bytes(self, bytes: usize) -> usize {
        if self.rearranged_on_host { 0 } else { bytes.div_ceil(self.parts()) }
    }

    /// Those that a tile needs for its `bytes`.
    pub fn instructions(self, bytes: usize) -> u64 {
        PACKET_INSTRUCTIONS * bytes.div_ceil(PACKET_BYTES * self.parts()) as u64
    }

    /// Through the pipes, given each tile's bytes in order of tile. An IPU's tiles all attend to its transfer.
    pub fn over_the_link(self, target: &Target, floorplan: &Floorplan, shares: &[(TileId, usize)]) -> Phase {
        let mut tiles = Vec::new();
        for on_ipu in shares.chunk_by(|a, b| target.ipu_of(a.0) == target.ipu_of(b.0)) {
            let bytes: f64 = on_ipu.iter().map(|&(_, bytes)| bytes as f64).sum();
            let rearranging = if self.rearranged_on_host { bytes / REARRANGED_BYTES_PER_SECOND } else { 0.0 };
            let busy = from_seconds(
                target,
                self.parts() as f64 * target.host_latency_seconds
                    + bytes / target.host_bytes_per_second
                    + rearranging,
            );
            let first = target.ipu_of(on_ipu[0].0) * target.tiles_per_ipu;
            let done = floorplan.last_release() + busy;
            tiles.extend(
                (first..target.num_tiles().min(first + target.tiles_per_ipu)).map(|tile| TileTime {
                    tile: tile.into(),
                    busy,
                    done,
                }),
            );
        }
        Phase::after_barrier(
            target,
            StepKind::HostExchange,
            Cycles(0),
            tiles,
            shares.iter().map(|&(_, bytes)| bytes as u64).sum(),
        )
    }

    /// Across the fabric, which is most of [tut6-*2-exchange]. The host's phase has counted the bytes.
    pub fn over_the_fabric(
        self,
        target: &Target,
        floorplan: &Floorplan,
        shares: &[(TileId, usize)],
    ) -> Option<Phase> {
        let time = |&(tile, bytes): &(TileId, usize)| {
            let busy = floorplan.worst_latency() * self.parts() as u64 + transfer(target, words(bytes));
            TileTime { tile, busy, done: floorplan.release(tile) + busy }
        };
        (!self.rearranged_on_host).then(|| {
            let times = shares.iter().map(time).collect();
            Phase {
                suffix: " (on chip)",
                ..Phase::after_barrier(target, StepKind::Exchange, Cycles(0), times, 0)
            }
        })
    }
}
