//! Pure functions from work and a target to cycles and bytes.
//!
//! Each constant has a unit and a source, or says that it is assumed. Sources in square brackets are rows of
//! the published measurements.

pub(crate) mod code;
pub(crate) mod exchange;
pub(crate) mod host;
pub(crate) mod links;
pub(crate) mod ops;
mod superstep;
pub(crate) mod workers;

pub(crate) use superstep::Timeline;

use std::sync::Arc;

use crate::ids::{Cycles, TileId};

/// What a tile spends a cycle on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// Vertices, and copies within the tile.
    Compute,
    /// Messages within its IPU.
    Exchange,
    /// Messages between IPUs.
    GlobalExchange,
    /// Transfers to and from the host.
    HostExchange,
    /// Syncing, and waiting for other tiles.
    Sync,
}

impl Activity {
    /// Every activity, in order.
    pub const ALL: &[Activity] =
        &[Self::Compute, Self::Exchange, Self::GlobalExchange, Self::HostExchange, Self::Sync];

    /// The name, in snake case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Exchange => "exchange",
            Self::GlobalExchange => "global_exchange",
            Self::HostExchange => "host_exchange",
            Self::Sync => "sync",
        }
    }
}

/// What a step of a profile does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepKind {
    /// A compute set.
    Compute,
    /// Copies within tiles.
    Copy,
    /// A sync, and messages within IPUs.
    Exchange,
    /// A sync, and messages between IPUs.
    GlobalExchange,
    /// A transfer to or from the host.
    HostExchange,
    /// A sync alone, or one that tells every tile which way to branch.
    Sync,
}

impl StepKind {
    /// The activity that its cycles count as.
    pub const fn activity(self) -> Activity {
        match self {
            Self::Compute | Self::Copy => Activity::Compute,
            Self::Exchange => Activity::Exchange,
            Self::GlobalExchange => Activity::GlobalExchange,
            Self::HostExchange => Activity::HostExchange,
            Self::Sync => Activity::Sync,
        }
    }

    /// The name, in snake case.
    pub const fn name(self) -> &'static str {
        if matches!(self, Self::Copy) { "copy" } else { self.activity().name() }
    }
}

/// Where a step's cycles come from. They are in order of doubt, and a step reports its most doubtful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EstimateSource {
    /// The cost model.
    Modelled,
    /// The user's perf estimates.
    Given,
    /// The instructions that C++ vertices really executed.
    Counted,
    /// The sizes of the fields, for want of an estimate.
    Guessed,
}

impl EstimateSource {
    /// The name, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Modelled => "modelled",
            Self::Given => "given",
            Self::Counted => "counted",
            Self::Guessed => "guessed",
        }
    }
}

/// Traffic between tiles is kept for at most this many bins of neighbours.
pub(crate) const TRAFFIC_BINS: usize = 64;

/// From, to, and bytes.
pub(crate) type BinnedTraffic = Vec<(usize, usize, u64)>;

/// One tile's part in a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TileTime {
    pub tile: TileId,
    /// What is booked to the phase's activity.
    pub busy: Cycles,
    /// When the tile is done, counted from the phase's beginning. The rest is waiting.
    pub done: Cycles,
}

/// A stretch of one kind of work, as each tile sees it.
#[derive(Clone, Debug)]
pub(crate) struct Phase {
    pub name: String,
    pub kind: StepKind,
    /// The tiles that take part.
    pub tiles: Arc<[TileTime]>,
    /// If it begins with a barrier: how long that takes beyond an IPU's own sync.
    pub barrier: Option<Cycles>,
    /// The payload that arrives anywhere.
    pub bytes: u64,
    pub source: EstimateSource,
    /// Bytes between bins of tiles, and between the system's IPUs.
    pub tile_traffic: BinnedTraffic,
    pub ipu_traffic: BinnedTraffic,
}

impl Phase {
    /// Work that each tile begins as soon as it is free.
    pub fn local(name: String, kind: StepKind, busy: impl IntoIterator<Item = (TileId, Cycles)>) -> Phase {
        let tiles = busy.into_iter().map(|(tile, busy)| TileTime { tile, busy, done: busy }).collect();
        Phase { barrier: None, ..Phase::after_barrier(name, kind, Cycles(0), tiles, 0) }
    }

    /// Work that all tiles sync for.
    pub fn after_barrier(
        name: String,
        kind: StepKind,
        barrier: Cycles,
        tiles: Vec<TileTime>,
        bytes: u64,
    ) -> Phase {
        Phase {
            name,
            kind,
            tiles: tiles.into(),
            barrier: Some(barrier),
            bytes,
            source: EstimateSource::Modelled,
            tile_traffic: Vec::new(),
            ipu_traffic: Vec::new(),
        }
    }
}
