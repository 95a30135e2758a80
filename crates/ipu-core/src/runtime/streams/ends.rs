//! The host's ends of an open stream.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use super::pipe::Pipe;
use super::rings::Rings;
use super::runs::{Bookmark, Runs};
use super::states::{Obstacle, Opening, OpeningKind};
use super::wait::wait;
use crate::graph::DataStream;
use crate::numeric::{Element, EquivalentDeviceType, Values};
use crate::runtime::TransferFormat;
use crate::support::alloc::filled;
use crate::support::error::{Cause, Result};
use crate::support::observer::{Observer, Watch};
use crate::support::threads::lock;

/// How often a thread looks whether another that shares its end has finished.
const POLL: Duration = Duration::from_millis(1);

/// The host's end of some replicas' rings.
pub(super) struct HostEnd {
    format: TransferFormat,
    rings: Arc<Rings>,
    opening: Arc<Opening>,
    pipes: Vec<Arc<Pipe>>,
    runs: Arc<Runs>,
    opened: Bookmark,
    observer: Arc<dyn Observer>,
    /// Whether it is known to be first in the queue of openings, where it then stays.
    is_first: AtomicBool,
    /// Keeps the replicas' rings in step when several threads share this end.
    in_use: Mutex<()>,
}

/// When a call stops waiting, apart from the obstacles that end every wait.
#[derive(Clone, Copy)]
enum WaitLimit {
    Timeout(Option<Duration>),
    EndOfRuns,
}

impl HostEnd {
    pub fn new(
        format: TransferFormat,
        rings: Arc<Rings>,
        opening: Arc<Opening>,
        runs: Arc<Runs>,
        observer: Arc<dyn Observer>,
    ) -> HostEnd {
        let pipes = opening.replicas.clone().filter_map(|replica| rings.pipe(replica).cloned()).collect();
        let (opened, is_first, in_use) = (runs.bookmark(), AtomicBool::default(), Mutex::default());
        HostEnd { format, rings, opening, pipes, runs, opened, observer, is_first, in_use }
    }

    fn obstacle(&self, limit: WaitLimit) -> Option<Obstacle> {
        if !self.opening.is_open() {
            Some(Obstacle::Closed)
        } else if matches!(limit, WaitLimit::EndOfRuns) && self.runs.are_over(&self.opened) {
            Some(Obstacle::RunsOver)
        } else if self.runs.is_engine_gone() {
            Some(Obstacle::EngineGone)
        } else if self.opening.kind == OpeningKind::Feed {
            None
        } else {
            self.runs.doubt(&self.opened).or_else(|| self.failure_ahead())
        }
    }

    /// Only a run can clear an earlier opening's failure out of the way.
    fn failure_ahead(&self) -> Option<Obstacle> {
        if self.is_first.load(Relaxed) || !self.runs.is_idle() {
            return None;
        }
        self.rings.describe_failure(&self.opening.replicas).map(Obstacle::BehindFailure)
    }

    fn wait_for_turn(&self, patience: Duration) -> bool {
        if !self.is_first.load(Relaxed) && self.rings.wait_for_turn(&self.opening, patience) {
            self.is_first.store(true, Relaxed);
        }
        self.is_first.load(Relaxed)
    }

    /// Carries out a call, unless this end is closed or belongs to the parent of a fork.
    fn call<T>(&self, work: impl FnOnce(&Watch) -> Result<T>) -> Result<T> {
        let visit = self.rings.visit();
        if visit.is_none() || self.runs.is_stranded() {
            return self.refuse(Obstacle::Stranded);
        }
        if !self.opening.is_open() {
            return self.refuse(Obstacle::Closed);
        }
        // A reader can still empty the ring of an Engine that is gone.
        if self.opening.kind != OpeningKind::Reader && self.runs.is_engine_gone() {
            return self.refuse(Obstacle::EngineGone);
        }
        self.opening.mark_used();
        work(&Watch::new(&*self.observer, "waiting"))
    }

    fn refuse<T>(&self, obstacle: Obstacle) -> Result<T> {
        Err(obstacle.error(self.format.stream()))
    }

    /// Waits until all the rings are `ready`, and moves one transfer through each. Otherwise it returns why not.
    fn transfer(
        &self,
        ready: fn(&Pipe, Duration) -> bool,
        limit: WaitLimit,
        mut move_one: impl FnMut(usize, &Pipe) -> Result<()>,
    ) -> Result<Option<Obstacle>> {
        self.call(|watch| {
            let mut in_use = None;
            let all_ready = |patience| {
                let mine = match self.in_use.try_lock() {
                    Ok(mine) => mine,
                    Err(TryLockError::Poisoned(mine)) => mine.into_inner(),
                    Err(TryLockError::WouldBlock) => {
                        std::thread::sleep(POLL.min(patience));
                        return false;
                    }
                };
                let is_ready =
                    self.wait_for_turn(patience) && self.pipes.iter().all(|pipe| ready(pipe, patience));
                in_use = is_ready.then_some(mine);
                is_ready
            };
            let timeout = if let WaitLimit::Timeout(timeout) = limit { timeout } else { None };
            if let Some(obstacle) = wait(watch, all_ready, || self.obstacle(limit), timeout)? {
                return Ok(Some(obstacle));
            }
            let _stays_open = lock(&self.opening.failure);
            if !self.opening.is_open() {
                return Ok(Some(Obstacle::Closed));
            }
            self.pipes.iter().enumerate().try_for_each(|(index, pipe)| move_one(index, pipe)).map(|()| None)
        })
    }

    fn close(&self, cause: Option<Cause>) {
        if !self.runs.is_stranded() {
            self.rings.close(&self.opening, cause);
        }
    }
}

impl Drop for HostEnd {
    fn drop(&mut self) {
        self.close(None);
    }
}

/// The host's end of a stream to the device. Other threads can use it while a program runs.
pub struct StreamWriter(pub(super) HostEnd);

impl StreamWriter {
    /// Sends one transfer, waiting for room for up to `timeout`. A call that fails has sent nothing.
    ///
    /// It gives up with [`Error::Stream`](crate::Error::Stream) if a run has failed and no other follows.
    pub fn put<T: EquivalentDeviceType>(&self, values: &[T], timeout: Option<Duration>) -> Result<()> {
        self.put_values(Values::of(values), &[values.len()], timeout)
    }

    /// Like [`put`](StreamWriter::put), for a [binding](crate::dynamic), whose data has a shape.
    pub fn put_values(&self, values: Values, shape: &[usize], timeout: Option<Duration>) -> Result<()> {
        self.0.format.check(values, shape)?;
        let len = self.stream().transfer_bytes();
        let give = |index: usize, pipe: &Pipe| {
            pipe.give(len, |room| {
                room.copy_from_slice(&values.bytes[index * len..][..len]);
                Ok(())
            })
        };
        let obstacle = self.0.transfer(Pipe::wait_for_room, WaitLimit::Timeout(timeout), give)?;
        obstacle.map_or(Ok(()), |obstacle| self.0.refuse(obstacle))
    }

    /// Waits until the [feeds](crate::dynamic::ClaimedEngine::open_feed) before this one have ended. A `put` waits
    /// for that too, but this lets a feed leave its source alone until then.
    pub fn wait_for_turn(&self) -> Result<()> {
        let end = &self.0;
        let obstacle = || end.obstacle(WaitLimit::Timeout(None));
        let obstacle =
            end.call(|watch| wait(watch, |patience| end.wait_for_turn(patience), obstacle, None))?;
        obstacle.map_or(Ok(()), |obstacle| end.refuse(obstacle))
    }

    /// Closes the stream with a cause, which ends the run that finds the stream empty.
    pub fn fail(&self, cause: impl Into<Cause>) {
        self.0.close(Some(cause.into()));
    }
}

/// The host's end of a stream from the device. Other threads can use it while a program runs.
pub struct StreamReader(pub(super) HostEnd);

impl StreamReader {
    /// Receives one transfer, waiting for it for up to `timeout`.
    ///
    /// It gives up with [`Error::Stream`](crate::Error::Stream) if a run has failed and no other follows.
    pub fn get<T: Element>(&self, timeout: Option<Duration>) -> Result<Vec<T>> {
        let mut values = self.buffer()?;
        self.get_bytes(bytemuck::cast_slice_mut(&mut values), timeout).map(|()| values)
    }

    /// The transfers, until a run has ended since this was opened, none is under way, and the ring is empty.
    pub fn iter<T: Element>(&self) -> impl Iterator<Item = Result<Vec<T>>> {
        let next = || {
            let mut values = self.buffer()?;
            Ok(self.next_bytes(bytemuck::cast_slice_mut(&mut values))?.then_some(values))
        };
        let mut failed = false;
        std::iter::from_fn(
            move || if failed { None } else { next().inspect_err(|_| failed = true).transpose() },
        )
    }

    /// Like [`get`](StreamReader::get), for a [binding](crate::dynamic). `bytes` must have the size of a transfer.
    pub fn get_bytes(&self, bytes: &mut [u8], timeout: Option<Duration>) -> Result<()> {
        self.receive(bytes, WaitLimit::Timeout(timeout))?.map_or(Ok(()), |obstacle| self.0.refuse(obstacle))
    }

    /// One step of [`iter`](StreamReader::iter), for a [binding](crate::dynamic). Returns false at the end.
    pub fn next_bytes(&self, bytes: &mut [u8]) -> Result<bool> {
        match self.receive(bytes, WaitLimit::EndOfRuns)? {
            None => Ok(true),
            Some(Obstacle::RunsOver | Obstacle::Closed) => Ok(false),
            Some(obstacle) => self.0.refuse(obstacle),
        }
    }

    fn buffer<T: Element>(&self) -> Result<Vec<T>> {
        let values = filled(T::zeroed(), self.num_elements())?;
        self.0.format.check(Values::of(&values), &[values.len()]).map(|()| values)
    }

    fn receive(&self, bytes: &mut [u8], limit: WaitLimit) -> Result<Option<Obstacle>> {
        self.0.format.check_buffer(bytes)?;
        let len = self.stream().transfer_bytes();
        self.0.transfer(Pipe::wait_for_data, limit, |index, pipe| {
            pipe.take(len, |data| {
                bytes[index * len..][..len].copy_from_slice(data);
                Ok(())
            })
        })
    }
}

macro_rules! host_end_methods {
    ($($end:ident),*) => {$(
        impl $end {
            /// The stream that this is an end of.
            pub fn stream(&self) -> &DataStream {
                self.0.format.stream()
            }

            /// The elements of one transfer, over the replicas that this serves.
            pub fn num_elements(&self) -> usize {
                self.0.format.num_elements()
            }

            /// What one transfer looks like, for a [binding](crate::dynamic).
            pub fn format(&self) -> &TransferFormat {
                &self.0.format
            }

            /// Closes this end, as dropping it does, and wakes whatever waits. What is in the ring stays there.
            pub fn close(&self) {
                self.0.close(None);
            }
        }

        impl std::fmt::Debug for $end {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let state = if self.0.opening.is_open() { "open" } else { "closed" };
                write!(f, "{}({:?}, {state})", stringify!($end), self.stream().handle())
            }
        }
    )*};
}

host_end_methods!(StreamWriter, StreamReader);
