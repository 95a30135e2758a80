//! An open stream: one ring for each replica, between a running program and the host's threads.
//!
//! A ring lasts as long as its Engine, however often the host closes and reopens it, so no transfer is lost.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::graph::DataStream;
use crate::ring::{self, Consumer, Producer, RingError, Waker};
use crate::support::alloc::host_is_full;
use crate::support::error::{Cause, Error, Result, ensure};
use crate::support::limits::MAX_STREAM_BYTES;
use crate::support::observer::Watch;
use crate::support::threads::lock;

const _: () = assert!(MAX_STREAM_BYTES <= ring::MAX_CAPACITY);

/// The ring of one replica. Each lock belongs to one side, so the two sides never contend.
pub(super) struct Pipe {
    producer: Mutex<Producer>,
    consumer: Mutex<Consumer>,
    /// An empty transfer still takes a byte, so that it can be counted.
    record: usize,
    wakers: [Waker; 2],
    /// The host's ends that are open.
    pub openings: AtomicUsize,
    /// Why the host's end has closed, for the Copy that finds nothing left.
    pub failure: Mutex<Option<Cause>>,
}

impl Pipe {
    pub fn new(stream: &DataStream) -> Result<Pipe> {
        let record = stream.transfer_bytes().max(1);
        let (producer, consumer) =
            ring::channel(record * stream.depth()).map_err(|_| host_is_full(record * stream.depth()))?;
        let wakers = [producer.waker(), consumer.waker()];
        Ok(Pipe {
            producer: producer.into(),
            consumer: consumer.into(),
            record,
            wakers,
            openings: 0.into(),
            failure: None.into(),
        })
    }

    pub fn wake(&self) {
        self.wakers.iter().for_each(Waker::wake);
    }

    pub fn has_data(&self) -> bool {
        lock(&self.consumer).available() > 0
    }

    pub fn wait_for_data(&self, patience: Duration) -> bool {
        lock(&self.consumer).peek_timeout(self.record, patience).is_ok()
    }

    pub fn wait_for_room(&self, patience: Duration) -> bool {
        // Nothing may overtake a failure that no run has met yet.
        if lock(&self.failure).is_some() {
            std::thread::sleep(patience);
            return false;
        }
        lock(&self.producer).reserve_timeout(self.record, patience).is_ok()
    }

    /// Reads the next transfer, of `len` bytes, which is there. It stays there if `read` fails.
    pub fn take(&self, len: usize, read: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        let mut consumer = lock(&self.consumer);
        let data = consumer.try_peek(self.record).map_err(not_ready)?;
        read(&data.as_slices()[0][..len]).map(|()| data.commit())
    }

    /// Writes a transfer of `len` bytes, for which there is room. Nothing is sent if `write` fails.
    pub fn give(&self, len: usize, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let mut producer = lock(&self.producer);
        let mut room = producer.try_reserve(self.record).map_err(not_ready)?;
        write(&mut room.as_mut_slices()[0][..len]).map(|()| room.commit())
    }
}

fn not_ready(error: RingError) -> Error {
    Error::Stream(format!("two writers or readers are using one stream: {error}"))
}

/// What an Engine's open streams know of it.
#[derive(Default)]
#[doc(hidden)]
pub struct EngineLife {
    pub(super) runs_under_way: AtomicUsize,
    pub(super) runs_ended: AtomicU64,
    pub(super) abandoned: AtomicBool,
    pipes: Mutex<Vec<Arc<Pipe>>>,
}

/// A run, from when it is promised until it has ended.
pub struct RunUnderWay(Arc<EngineLife>);

#[doc(hidden)]
impl EngineLife {
    pub fn begin_run(self: &Arc<Self>) -> RunUnderWay {
        self.runs_under_way.fetch_add(1, SeqCst);
        RunUnderWay(self.clone())
    }

    /// Fails all waiting on the Engine's streams, from now on.
    pub fn abandon(&self) {
        self.abandoned.store(true, SeqCst);
        self.wake_all();
    }

    pub(super) fn add(&self, pipe: &Arc<Pipe>) {
        lock(&self.pipes).push(pipe.clone());
    }

    pub(super) fn check_alive(&self, stream: &DataStream) -> Result<()> {
        ensure!(
            !self.abandoned.load(SeqCst),
            Stream,
            "{} is closed, since its Engine is gone",
            stream.describe()
        );
        Ok(())
    }

    fn wake_all(&self) {
        lock(&self.pipes).iter().for_each(|pipe| pipe.wake());
    }
}

impl Drop for RunUnderWay {
    fn drop(&mut self) {
        self.0.runs_ended.fetch_add(1, SeqCst);
        self.0.runs_under_way.fetch_sub(1, SeqCst);
        self.0.wake_all();
    }
}

/// Waits until `ready`, in slices between which the observer can interrupt. Returns false if it gives up.
///
/// `hopeless` is asked before `ready`, so whatever came before the last hope was gone is still seen.
pub(super) fn wait(
    watch: &Watch,
    ready: impl Fn(Duration) -> bool,
    hopeless: impl Fn() -> bool,
    deadline: Option<Instant>,
) -> Result<bool> {
    loop {
        let left =
            deadline.map_or(Watch::INTERVAL, |deadline| deadline.saturating_duration_since(Instant::now()));
        let last_try = hopeless() || left.is_zero();
        if ready(if last_try { Duration::ZERO } else { left.min(Watch::INTERVAL) }) {
            return Ok(true);
        }
        if last_try {
            return Ok(false);
        }
        watch.check()?;
    }
}
