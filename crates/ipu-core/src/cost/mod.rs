//! Pure functions from work and a target to cycles and bytes.
//!
//! Each constant has a unit and a source, or says that it is assumed. A source in square brackets, such as
//! `[jia-link-hop]`, names a row of the published measurements in `validation/measurements.csv`.

pub(crate) mod code;
mod delays;
pub(crate) mod exchange;
pub(crate) mod host;
pub(crate) mod issue;
pub(crate) mod links;
pub(crate) mod llvm;
pub(crate) mod ops;
pub(crate) mod products;
mod superstep;
pub(crate) mod workers;

use std::sync::Arc;

pub(crate) use delays::{Delays, IpuSet};
pub(crate) use superstep::Timeline;

use crate::support::ids::{Cycles, TileId};
use crate::target::{Floorplan, Target};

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

/// A tile that sends or receives so much that the rest of an exchange has to wait for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bottleneck {
    pub tile: TileId,
    pub is_sender: bool,
    /// How much shorter the exchange could be if that tile's load were shared among the tiles of its IPU.
    pub excess: Cycles,
}

/// A stretch of one kind of work, as each tile sees it.
#[derive(Clone, Debug)]
pub(crate) struct Phase {
    /// What the profile adds to the name of the step, such as " (inputs)".
    pub suffix: &'static str,
    pub kind: StepKind,
    /// The tiles that take part, in order.
    pub tiles: Arc<[TileTime]>,
    /// The IPUs that take part.
    pub ipus: IpuSet,
    /// If it begins with a barrier: how long that takes beyond an IPU's own sync.
    pub barrier: Option<Cycles>,
    /// The payload that arrives anywhere.
    pub bytes: u64,
    pub source: EstimateSource,
    pub bottleneck: Option<Bottleneck>,
    /// Bytes between bins of tiles, and between the system's IPUs.
    pub tile_traffic: Arc<[(usize, usize, u64)]>,
    pub ipu_traffic: Arc<[(usize, usize, u64)]>,
}

impl Phase {
    /// Work that each tile begins as soon as it is free.
    pub fn local(target: &Target, kind: StepKind, busy: impl IntoIterator<Item = (TileId, Cycles)>) -> Phase {
        let tiles = busy.into_iter().map(|(tile, busy)| TileTime { tile, busy, done: busy }).collect();
        Phase { barrier: None, ..Phase::after_barrier(target, kind, Cycles(0), tiles, 0) }
    }

    /// Work for which all tiles of the IPUs that take part sync.
    pub fn after_barrier(
        target: &Target,
        kind: StepKind,
        barrier: Cycles,
        tiles: Vec<TileTime>,
        bytes: u64,
    ) -> Phase {
        let (mut ipus, mut rest) = (IpuSet::NONE, &tiles[..]);
        while let Some(ipu) = rest.first().map(|time| target.ipu_of(time.tile)) {
            ipus = ipus | [ipu].into_iter().collect();
            rest = &rest[rest.partition_point(|time| target.ipu_of(time.tile) == ipu)..];
        }
        Phase {
            suffix: "",
            kind,
            tiles: tiles.into(),
            ipus,
            barrier: Some(barrier),
            bytes,
            source: EstimateSource::Modelled,
            bottleneck: None,
            tile_traffic: Arc::default(),
            ipu_traffic: Arc::default(),
        }
    }

    /// The groups of IPUs that wait for each other before it. In a phase that has none, each goes at its own pace.
    pub fn meetings(&self) -> Vec<IpuSet> {
        match self.kind {
            StepKind::Sync => vec![self.ipus],
            StepKind::GlobalExchange => self.ipus.connected_by(&self.ipu_traffic),
            _ => Vec::new(),
        }
    }

    /// The time of its slowest tile, with the barrier.
    pub fn length(&self, floorplan: &Floorplan) -> Cycles {
        let released = self.barrier.map_or(Cycles(0), |extra| extra + floorplan.last_release());
        self.tiles.iter().map(|time| time.done).fold(released, Ord::max)
    }
}
