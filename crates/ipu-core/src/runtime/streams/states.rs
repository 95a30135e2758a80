//! The states of a stream. `tests/test_stream_model.py` has the same rules as a model, and checks them against this.
//!
//! Three things have a state: each replica's [`Connection`], each [`Opening`] of a ring, and the Engine's runs. An
//! opening is one reader, writer or feed on the host. A run is promised when it has been requested, as by `run_async`,
//! but has not begun yet.
//!
//! # A replica's connection
//!
//! ```text
//! None --connect or open--> Array | Callback | Ring --connect or open--> any of those three
//! Ring --a fork, while a feed or another thread was using the stream--> LeftToParent, in the child
//! ```
//!
//! A run is refused while a stream that it can reach is `None` or `LeftToParent`. Connecting an array or a callback
//! closes the replica's openings, but its ring lasts as long as the Engine, with whatever is in it.
//!
//! A new connection for all replicas also forgets what their callbacks gave to a Copy that failed.
//!
//! A Copy to the device takes, for each replica, the first that there is of:
//!
//! 1. the transfer that its callback gave to an earlier Copy, which then failed for another replica;
//! 2. the oldest transfer in its ring;
//! 3. a transfer from its connection.
//!
//! It does all its waiting and calls all its callbacks before it takes anything, so it moves a transfer for all of
//! its replicas or for none. A Copy to the host also waits first. It then serves every replica even if a callback
//! fails, and reports the first error.
//!
//! # An opening
//!
//! ```text
//! Open --close, drop or a new connection--> Closed
//! Open --fail--> Failed --a Copy reports the cause, or a new connection--> Closed
//! ```
//!
//! A replica's openings form a queue, and only the first that is not `Closed` can move data. Only feeds may queue
//! behind an `Open` one, and then only behind feeds. So nothing overtakes a failure, and none hides another.
//!
//! # The Engine's runs
//!
//! ```text
//! Idle --a run begins or is promised--> UnderWay --it succeeds--> Idle
//!                                       UnderWay --it fails, or is refused after a promise--> Failed
//! Failed --a run begins or is promised--> UnderWay
//! any --the Engine is dropped--> Gone
//! UnderWay --a fork--> Stranded, in the child
//! ```
//!
//! If a run that was not promised is refused, its caller gets the error, and no state changes.
//!
//! # What ends a wait
//!
//! Whatever is in a ring is handed over first. If the ring is not ready, an [`Obstacle`] ends the wait:
//!
//! | Who waits | At once | After [`GRACE`](super::wait::GRACE) |
//! |---|---|---|
//! | A Copy | Any replica's first opening is `Failed`, or it has none; `OutOfStep`; `Gone` | Only a fork's parent has used the opening |
//! | `put`, `get` | Its opening is not `Open`; `Gone`; `Stranded` | `Failed` since it was opened; only a fork's parent has run; `BehindFailure` |
//! | Iteration | The same, or a run has ended since it was opened and none is under way | The same |
//! | A feed | Its opening is not `Open`; `Gone`; `Stranded` | Nothing: it keeps its transfer for the next run |

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Callback, HostBuffer};
use crate::graph::DataStream;
use crate::support::error::{Cause, Error};
use crate::support::fork::generation;

/// What one replica's part of a stream is connected to.
#[derive(Clone, Default)]
pub(super) enum Connection {
    #[default]
    None,
    /// Laid out as `[transfer][replica][element]`.
    Array {
        buffer: Arc<Mutex<dyn HostBuffer>>,
        transfers: usize,
        next: usize,
    },
    /// It serves these replicas, in one call.
    Callback {
        callback: Arc<Mutex<Callback>>,
        replicas: Range<usize>,
    },
    Ring,
    LeftToParent,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OpeningKind {
    Reader,
    Writer,
    Feed,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OpeningState {
    Open,
    Failed,
    Closed,
}

/// One opening of some replicas' rings, which the host's end and the Engine share.
pub(super) struct Opening {
    pub kind: OpeningKind,
    pub replicas: Range<usize>,
    state: AtomicU8,
    /// When and why it failed. It is also locked to change the state or to move a transfer, so that an opening
    /// never closes half-way through one.
    pub failure: Mutex<Option<(Instant, Cause)>>,
    /// The generation of the process that used it last.
    used_in: AtomicU32,
}

impl Opening {
    pub fn new(kind: OpeningKind, replicas: Range<usize>) -> Opening {
        let state = AtomicU8::new(OpeningState::Open as u8);
        Opening { kind, replicas, state, failure: Mutex::default(), used_in: generation().into() }
    }

    pub fn state(&self) -> OpeningState {
        [OpeningState::Open, OpeningState::Failed, OpeningState::Closed][usize::from(self.state.load(SeqCst))]
    }

    pub fn set_state(&self, state: OpeningState) {
        self.state.store(state as u8, SeqCst);
    }

    pub fn is_open(&self) -> bool {
        self.state() == OpeningState::Open
    }

    pub fn overlaps(&self, replicas: &Range<usize>) -> bool {
        self.replicas.start < replicas.end && replicas.start < self.replicas.end
    }

    /// Whether it came through a fork, and this process has not used it.
    pub fn is_inherited(&self) -> bool {
        self.used_in.load(SeqCst) != generation()
    }

    pub fn mark_used(&self) {
        if self.is_inherited() {
            self.used_in.store(generation(), SeqCst);
        }
    }
}

/// Why a wait for a ring ends without it.
pub(super) enum Obstacle {
    /// The waiting end itself is closed.
    Closed,
    /// A Copy has no open end on the other side.
    NoHostEnd,
    SourceFailed(Arc<Opening>),
    /// One end serves all replicas, but the ring of one is full and that of another is empty.
    OutOfStep,
    EngineGone,
    /// This is a forked child, and the parent's threads had the stream or the Engine.
    Stranded,
    /// The runs that an iteration follows are over.
    RunsOver,
    TimedOut(Duration),
    /// With that run's error.
    RunFailed(Arc<str>),
    /// A writer is queued behind a failed opening, which has this cause, and no run is under way to report it.
    BehindFailure(String),
    /// This is a forked child, in which nothing has used the other side of the ring.
    UnusedSinceFork,
}

impl Obstacle {
    /// Whether nothing that another thread does could remove it.
    pub fn is_final(&self) -> bool {
        !matches!(self, Obstacle::RunFailed(_) | Obstacle::BehindFailure(_) | Obstacle::UnusedSinceFork)
    }

    pub fn error(&self, stream: &DataStream) -> Error {
        let name = stream.describe();
        Error::Stream(match self {
            Obstacle::TimedOut(timeout) => {
                return Error::Timeout(format!("timed out after {timeout:?} waiting for {name}"));
            }
            Obstacle::Closed | Obstacle::RunsOver => format!("{name} is closed"),
            Obstacle::NoHostEnd | Obstacle::SourceFailed(_) if stream.is_input() => {
                format!("{name} is closed and empty, but the program needs another transfer")
            }
            Obstacle::NoHostEnd | Obstacle::SourceFailed(_) => {
                format!("{name} is closed, but the program has another transfer for it")
            }
            Obstacle::OutOfStep => format!(
                "{name} is full for one replica and empty for another, so one end cannot serve them all; open it \
                 for each replica"
            ),
            Obstacle::EngineGone => format!("{name} is closed, since its Engine is gone"),
            Obstacle::Stranded => format!(
                "{name} was in use by another thread when this process was forked, so it belongs to the parent; \
                 connect or open it again here"
            ),
            Obstacle::RunFailed(error) => {
                format!(
                    "gave up waiting for {name}, since the latest run failed and no other has begun: {error}"
                )
            }
            Obstacle::BehindFailure(cause) => format!(
                "gave up waiting for {name}, since an earlier source failed and no run has reported that; run the \
                 program, or connect an array or a callback to discard the failure: {cause}"
            ),
            Obstacle::UnusedSinceFork => format!(
                "gave up waiting for {name}, which was opened before this process was forked, since nothing here \
                 uses its other side; connect or open it again here"
            ),
        })
    }
}
