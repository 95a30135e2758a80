//! The host's ends of an open stream.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::pipe::{EngineLife, Pipe, wait};
use crate::graph::DataStream;
use crate::numeric::{Element, EquivalentDeviceType, Values};
use crate::support::alloc::filled;
use crate::support::error::{Cause, Result, ensure, fail};
use crate::support::observer::{Observer, Watch};
use crate::support::threads::lock;

/// How often a thread looks whether another that shares its end has finished.
const POLL: Duration = Duration::from_millis(1);

/// The host's end of some replicas' rings.
pub(super) struct HostEnd {
    stream: DataStream,
    pipes: Vec<Arc<Pipe>>,
    life: Arc<EngineLife>,
    observer: Arc<dyn Observer>,
    runs_before: u64,
    closed: Arc<Latch>,
    /// Keeps the replicas' rings in step when several threads share this end.
    turn: Mutex<()>,
    /// If this end queues: the openings before it.
    ahead: Option<Vec<Closer>>,
}

/// Whether an opening has closed, which those that queue behind it can wait for.
#[derive(Default)]
struct Latch {
    is_set: AtomicBool,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Latch {
    fn is_set(&self) -> bool {
        self.is_set.load(SeqCst)
    }

    /// Returns whether it was clear.
    fn set(&self) -> bool {
        let _held = lock(&self.lock);
        self.changed.notify_all();
        !self.is_set.swap(true, SeqCst)
    }

    fn wait(&self, patience: Duration) -> bool {
        drop(self.changed.wait_timeout_while(lock(&self.lock), patience, |()| !self.is_set()));
        self.is_set()
    }
}

/// Closes one opening of a stream.
#[derive(Clone)]
pub(super) struct Closer {
    closed: Arc<Latch>,
    pipes: Vec<Arc<Pipe>>,
    /// Whether others may queue behind it.
    pub queues: bool,
}

impl Closer {
    pub fn close(&self) {
        if self.closed.set() {
            for pipe in &self.pipes {
                pipe.openings.fetch_sub(1, SeqCst);
                pipe.wake();
            }
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_set()
    }
}

impl HostEnd {
    pub fn open(
        stream: DataStream,
        pipes: Vec<Arc<Pipe>>,
        life: Arc<EngineLife>,
        observer: Arc<dyn Observer>,
        ahead: Option<Vec<Closer>>,
    ) -> HostEnd {
        for pipe in &pipes {
            pipe.openings.fetch_add(1, SeqCst);
        }
        HostEnd {
            stream,
            pipes,
            runs_before: life.runs_ended.load(SeqCst),
            life,
            observer,
            closed: Arc::default(),
            turn: Mutex::default(),
            ahead,
        }
    }

    pub fn closer(&self) -> Closer {
        Closer { closed: self.closed.clone(), pipes: self.pipes.clone(), queues: self.ahead.is_some() }
    }

    fn check_open(&self) -> Result<()> {
        ensure!(!self.closed.is_set(), Stream, "{} is closed", self.stream.describe());
        Ok(())
    }

    /// Waits for this thread's turn, and until all the rings are `ready`. Gives up once `finished`.
    fn wait(
        &self,
        ready: fn(&Pipe, Duration) -> bool,
        timeout: Option<Duration>,
        finished: impl Fn() -> bool,
    ) -> Result<Option<MutexGuard<'_, ()>>> {
        self.check_open()?;
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let was_finished = std::cell::Cell::new(false);
        let hopeless = || {
            was_finished.set(finished());
            was_finished.get() || self.closed.is_set() || self.life.abandoned.load(SeqCst)
        };
        let turn = std::cell::RefCell::new(None);
        let all_ready = |patience| {
            let mine = self.turn.try_lock().ok().or_else(|| {
                std::thread::sleep(POLL.min(patience));
                None
            });
            *turn.borrow_mut() = mine.filter(|_| self.pipes.iter().all(|pipe| ready(pipe, patience)));
            turn.borrow().is_some()
        };
        if wait(&Watch::new(&*self.observer, "waiting"), all_ready, hopeless, deadline)? || was_finished.get()
        {
            return Ok(turn.into_inner());
        }
        self.check_open()?;
        self.life.check_alive(&self.stream)?;
        fail!(
            Timeout,
            "timed out after {:?} waiting for {}",
            timeout.unwrap_or_default(),
            self.stream.describe()
        )
    }

    fn num_elements(&self) -> usize {
        self.stream.num_elements() * self.pipes.len()
    }
}

impl Drop for HostEnd {
    fn drop(&mut self) {
        self.closer().close();
    }
}

/// The host's end of a stream to the device. Other threads can use it while a program runs.
pub struct StreamWriter(pub(super) HostEnd);

impl StreamWriter {
    /// Sends one transfer, waiting for room for up to `timeout`. A call that fails has sent nothing.
    pub fn put<T: EquivalentDeviceType>(&self, values: &[T], timeout: Option<Duration>) -> Result<()> {
        self.put_values(Values::of(values), timeout)
    }

    #[doc(hidden)]
    pub fn put_values(&self, values: Values, timeout: Option<Duration>) -> Result<()> {
        let (end, len) = (&self.0, self.0.stream.transfer_bytes());
        values.check_transfer(&end.stream, end.num_elements())?;
        end.life.check_alive(&end.stream)?;
        let _turn = end.wait(Pipe::wait_for_room, timeout, || false)?;
        end.check_open()?;
        let copy = |lane: usize, room: &mut [u8]| room.copy_from_slice(&values.bytes[lane * len..][..len]);
        end.pipes.iter().enumerate().try_for_each(|(lane, pipe)| {
            pipe.give(len, |room| {
                copy(lane, room);
                Ok(())
            })
        })
    }

    /// Waits until the writers that this has queued behind have closed.
    #[doc(hidden)]
    pub fn wait_for_turn(&self) -> Result<()> {
        let is_next =
            |patience| self.0.ahead.iter().flatten().rev().all(|earlier| earlier.closed.wait(patience));
        let hopeless = || self.0.closed.is_set() || self.0.life.abandoned.load(SeqCst);
        wait(&Watch::new(&*self.0.observer, "waiting"), is_next, hopeless, None)?;
        self.0.check_open()?;
        self.0.life.check_alive(&self.0.stream)
    }

    /// Closes the stream with a cause, which ends the run that finds the stream empty.
    pub fn fail(&self, cause: impl Into<Cause>) {
        if !self.0.closed.is_set() {
            *lock(&self.0.pipes[0].failure) = Some(cause.into());
        }
        self.close();
    }
}

/// The host's end of a stream from the device. Other threads can use it while a program runs.
pub struct StreamReader(pub(super) HostEnd);

impl StreamReader {
    /// Receives one transfer, waiting for it for up to `timeout`.
    pub fn get<T: Element>(&self, timeout: Option<Duration>) -> Result<Vec<T>> {
        self.receive(timeout, false).map(Option::unwrap_or_default)
    }

    /// The transfers, until a run has ended since this was opened, none is under way, and the ring is empty.
    pub fn iter<T: Element>(&self) -> impl Iterator<Item = Result<Vec<T>>> {
        let mut failed = false;
        std::iter::from_fn(move || {
            if failed { None } else { self.receive(None, true).inspect_err(|_| failed = true).transpose() }
        })
    }

    fn receive<T: Element>(&self, timeout: Option<Duration>, until_idle: bool) -> Result<Option<Vec<T>>> {
        let mut values = filled(T::zeroed(), self.0.num_elements())?;
        Values::of(&values).check_transfer(&self.0.stream, values.len())?;
        Ok(self.receive_bytes(bytemuck::cast_slice_mut(&mut values), timeout, until_idle)?.then_some(values))
    }

    /// Returns false if `until_idle`, and iteration has ended.
    #[doc(hidden)]
    pub fn receive_bytes(
        &self,
        bytes: &mut [u8],
        timeout: Option<Duration>,
        until_idle: bool,
    ) -> Result<bool> {
        let end = &self.0;
        let life = &self.0.life;
        let len = self.0.stream.transfer_bytes();
        let is_idle =
            || life.runs_ended.load(SeqCst) > end.runs_before && life.runs_under_way.load(SeqCst) == 0;
        let finished = || until_idle && (is_idle() || end.closed.is_set());
        let Some(_turn) = end.wait(Pipe::wait_for_data, timeout, finished)? else { return Ok(false) };
        for (lane, pipe) in end.pipes.iter().enumerate() {
            pipe.take(len, |data| {
                bytes[lane * len..][..len].copy_from_slice(data);
                Ok(())
            })?;
        }
        Ok(true)
    }
}

macro_rules! host_end_methods {
    ($($end:ident),*) => {$(
        impl $end {
            /// The stream that this is an end of.
            pub fn stream(&self) -> &DataStream {
                &self.0.stream
            }

            /// The elements of one transfer, over the replicas that this serves.
            pub fn num_elements(&self) -> usize {
                self.0.num_elements()
            }

            /// Closes this end, as dropping it does, and wakes whatever waits. What is in the ring stays there.
            pub fn close(&self) {
                self.0.closer().close();
            }
        }

        impl std::fmt::Debug for $end {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let state = if self.0.closed.is_set() { "closed" } else { "open" };
                write!(f, "{}({:?}, {state})", stringify!($end), self.0.stream.handle())
            }
        }
    )*};
}

host_end_methods!(StreamWriter, StreamReader);
