//! The rings of one stream, and the queue of its openings. An opening is a reader, a writer or a feed on the host.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::pipe::Pipe;
use super::states::{Obstacle, Opening, OpeningKind, OpeningState};
use crate::graph::DataStream;
use crate::support::error::{Cause, Result, ensure};
use crate::support::fork::UserCount;
use crate::support::threads::lock;

pub(super) struct Rings {
    /// For each replica, once it has been opened.
    pipes: Vec<OnceLock<Arc<Pipe>>>,
    /// Oldest first.
    openings: Mutex<Vec<Arc<Opening>>>,
    opening_closed: Condvar,
    /// The host's calls that are under way, and the feeds that are open.
    users: UserCount,
}

/// One call by a thread of the host.
pub(super) struct Visit<'a>(&'a UserCount);

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        self.0.leave();
    }
}

impl Rings {
    pub fn new(replicas: usize) -> Rings {
        Rings {
            pipes: (0..replicas).map(|_| OnceLock::new()).collect(),
            openings: Mutex::default(),
            opening_closed: Condvar::new(),
            users: UserCount::default(),
        }
    }

    /// Whether they belong to the parent of a fork. None of their locks may then be taken.
    pub fn is_stranded(&self) -> bool {
        self.users.is_stranded()
    }

    /// Begins a call, unless the rings are stranded.
    pub fn visit(&self) -> Option<Visit<'_>> {
        self.users.enter();
        Some(Visit(&self.users)).filter(|_| !self.is_stranded())
    }

    pub fn pipe(&self, replica: usize) -> Option<&Arc<Pipe>> {
        self.pipes[replica].get()
    }

    /// Adds an opening to the queue. If that fails, nothing has changed.
    pub fn open(
        &self,
        stream: &DataStream,
        kind: OpeningKind,
        replicas: Range<usize>,
    ) -> Result<Arc<Opening>> {
        let mut earlier = self.openings_of(&replicas);
        earlier.retain(|opening| opening.is_open());
        let can_follow = |opening: &Arc<Opening>| {
            opening.is_inherited() || kind == OpeningKind::Feed && opening.kind == OpeningKind::Feed
        };
        ensure!(
            earlier.iter().all(can_follow),
            Stream,
            "{} is open already; close it first",
            stream.describe()
        );
        for pipe in &self.pipes[replicas.clone()] {
            if pipe.get().is_none() {
                let _ = pipe.set(Arc::new(Pipe::new(stream)?));
            }
        }
        for opening in earlier.iter().filter(|opening| opening.is_inherited()) {
            self.close(opening, None);
        }
        if kind == OpeningKind::Feed {
            self.users.enter();
        }
        let opening = Arc::new(Opening::new(kind, replicas));
        lock(&self.openings).push(opening.clone());
        Ok(opening)
    }

    /// Ends an opening, if it is still open. With a cause, it has failed.
    pub fn close(&self, opening: &Opening, cause: Option<Cause>) {
        let Some(_visit) = self.visit() else { return };
        let mut failure = lock(&opening.failure);
        if !opening.is_open() {
            return;
        }
        opening.set_state(if cause.is_some() { OpeningState::Failed } else { OpeningState::Closed });
        *failure = cause.map(|cause| (Instant::now(), cause));
        drop(failure);
        if opening.kind == OpeningKind::Feed {
            self.users.leave();
        }
        self.wake_all();
    }

    /// Closes a failed opening, which lets the next one through, and returns its cause.
    pub fn take_failure(&self, opening: &Opening) -> Option<Cause> {
        let (_, cause) = lock(&opening.failure).take()?;
        opening.set_state(OpeningState::Closed);
        self.wake_all();
        Some(cause)
    }

    /// The cause of the first failure among the openings of some replicas.
    pub fn describe_failure(&self, replicas: &Range<usize>) -> Option<String> {
        let cause =
            |opening: &Arc<Opening>| lock(&opening.failure).as_ref().map(|(_, cause)| cause.to_string());
        self.openings_of(replicas).iter().find_map(cause)
    }

    /// Closes the openings of some replicas, and forgets their failures.
    pub fn close_all(&self, replicas: &Range<usize>) {
        // The last goes first, so that no feed gets a turn that it is about to lose.
        for opening in self.openings_of(replicas).iter().rev() {
            self.close(opening, None);
            self.take_failure(opening);
        }
    }

    fn openings_of(&self, replicas: &Range<usize>) -> Vec<Arc<Opening>> {
        lock(&self.openings).iter().filter(|opening| opening.overlaps(replicas)).cloned().collect()
    }

    /// Waits for up to `patience` until all openings before this one are closed. Returns whether they are.
    pub fn wait_for_turn(&self, opening: &Arc<Opening>, patience: Duration) -> bool {
        let is_first = |openings: &[Arc<Opening>]| {
            let first = openings.iter().find(|other| other.overlaps(&opening.replicas));
            first.is_some_and(|first| Arc::ptr_eq(first, opening))
        };
        let openings = lock(&self.openings);
        is_first(&openings)
            || self
                .opening_closed
                .wait_timeout(openings, patience)
                .is_ok_and(|(openings, _)| is_first(&openings))
    }

    /// Why a Copy should not wait for the host's end of a replica's ring.
    pub fn obstacle_to_copy(&self, stream: &DataStream, replica: usize) -> Option<Obstacle> {
        for opening in lock(&self.openings).iter().filter(|opening| opening.replicas.contains(&replica)) {
            match opening.state() {
                OpeningState::Open if self.is_out_of_step(stream, opening, replica) => {
                    return Some(Obstacle::OutOfStep);
                }
                OpeningState::Open => return opening.is_inherited().then_some(Obstacle::UnusedSinceFork),
                OpeningState::Failed => return Some(Obstacle::SourceFailed(opening.clone())),
                OpeningState::Closed => {}
            }
        }
        Some(Obstacle::NoHostEnd)
    }

    /// Whether a Copy and an opening block each other: the Copy needs this replica's ring, but the opening cannot
    /// serve that without another, which only the device could make ready.
    fn is_out_of_step(&self, stream: &DataStream, opening: &Opening, replica: usize) -> bool {
        let (blocks_copy, blocks_host) =
            if stream.is_input() { (0, stream.depth()) } else { (stream.depth(), 0) };
        let holds =
            |replica, count| self.pipe(replica).is_some_and(|pipe| pipe.num_transfers(stream) == count);
        let is_stuck =
            || holds(replica, blocks_copy) && opening.replicas.clone().any(|other| holds(other, blocks_host));
        if opening.replicas.len() == 1 || !is_stuck() {
            return false;
        }
        // The host may have been half-way through a transfer.
        let _between_transfers = lock(&opening.failure);
        is_stuck()
    }

    pub fn wake_pipes(&self) {
        self.pipes.iter().filter_map(OnceLock::get).for_each(|pipe| pipe.wake());
    }

    /// Takes closed openings out of the queue, and has everyone who waits look again.
    pub fn wake_all(&self) {
        lock(&self.openings).retain(|opening| opening.state() != OpeningState::Closed);
        self.opening_closed.notify_all();
        self.wake_pipes();
    }
}
