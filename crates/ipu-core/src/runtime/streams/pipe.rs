//! The ring of one replica of a stream, between a running program and the host's threads.
//!
//! It lasts as long as its Engine, however often the host closes and reopens it, so no transfer is lost.

use std::sync::Mutex;
use std::time::Duration;

use crate::graph::DataStream;
use crate::ring::{self, Consumer, Producer, RingError, Waker};
use crate::support::alloc::host_is_full;
use crate::support::error::{Error, Result};
use crate::support::limits::MAX_STREAM_BYTES;
use crate::support::threads::lock;

const _: () = assert!(MAX_STREAM_BYTES <= ring::MAX_CAPACITY);

/// Each lock belongs to one side, so the two sides never contend.
pub(super) struct Pipe {
    producer: Mutex<Producer>,
    consumer: Mutex<Consumer>,
    /// An empty transfer still takes a byte, so that it can be counted.
    record: usize,
    wakers: [Waker; 2],
}

impl Pipe {
    pub fn new(stream: &DataStream) -> Result<Pipe> {
        let record = stream.transfer_bytes().max(1);
        let (producer, consumer) =
            ring::channel(record * stream.depth()).map_err(|_| host_is_full(record * stream.depth()))?;
        let wakers = [producer.waker(), consumer.waker()];
        Ok(Pipe { producer: producer.into(), consumer: consumer.into(), record, wakers })
    }

    pub fn wake(&self) {
        self.wakers.iter().for_each(Waker::wake);
    }

    pub fn has_data(&self) -> bool {
        lock(&self.consumer).available() > 0
    }

    /// How many transfers it holds, as the device sees it. The host's lock may be held for the length of a wait.
    pub fn num_transfers(&self, stream: &DataStream) -> usize {
        match stream.is_input() {
            true => lock(&self.consumer).available() / self.record,
            false => stream.depth() - lock(&self.producer).available() / self.record,
        }
    }

    pub fn wait_for_data(&self, patience: Duration) -> bool {
        lock(&self.consumer).peek_timeout(self.record, patience).is_ok()
    }

    pub fn wait_for_room(&self, patience: Duration) -> bool {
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
