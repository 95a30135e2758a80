//! What an Engine's streams are connected to, and the transfers of a running program.
//!
//! A stream has a lane for each of this process's replicas, or one in all if it broadcasts.

mod connect;
mod ends;
mod pipe;
mod remote;

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

pub use ends::{StreamReader, StreamWriter};
pub use pipe::{EngineLife, RunUnderWay};

use self::ends::Closer;
use self::pipe::{Pipe, wait};
use self::remote::RemoteRows;
use super::{Crossing, Machine};
use crate::compile::{Executable, HostCopy};
use crate::graph::{DataStream, ReplicatedStreamMode};
use crate::support::alloc::filled;
use crate::support::error::{Cause, Error, Result, ensure, fail};
use crate::support::observer::Watch;
use crate::support::threads::lock;

/// Host memory that a stream is connected to.
#[doc(hidden)]
pub trait HostBuffer: Send {
    /// Called before each run that can reach it. Returns its size in bytes.
    ///
    /// An error comes back as it is, within [`Error::Interrupted`], for the binding to raise.
    fn refresh(&mut self) -> Result<usize, Cause>;

    fn read(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

    fn write(&mut self, visit: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<()>;
}

/// Fills one transfer, or receives one. The bytes are aligned for any element.
#[doc(hidden)]
pub type Callback = Box<dyn FnMut(&mut [u8]) -> Result<(), Cause> + Send>;

#[derive(Clone, Default)]
enum Connection {
    #[default]
    None,
    /// Laid out as `[transfer][lane][element]`.
    Array {
        buffer: Arc<Mutex<dyn HostBuffer>>,
        transfers: usize,
        next: usize,
    },
    /// It serves these lanes, in one call.
    Callback {
        callback: Arc<Mutex<Callback>>,
        lanes: Range<usize>,
    },
    Ring,
}

#[derive(Default)]
struct Lane {
    connection: Connection,
    pipe: Option<Arc<Pipe>>,
    openings: Vec<Closer>,
}

struct Port {
    stream: DataStream,
    lanes: Vec<Lane>,
    rows: RemoteRows,
}

pub(super) struct Streams {
    ports: Vec<Port>,
    /// The index of each port, by the handle of its stream.
    handles: FxHashMap<String, usize>,
    replicas: Range<usize>,
    pub life: Arc<EngineLife>,
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.life.abandon();
    }
}

/// The device's side of a Copy.
pub(super) struct DeviceSide<'a> {
    pub executable: &'a Executable,
    pub machine: &'a mut dyn Machine,
    pub step: usize,
    pub copy: &'a HostCopy,
    pub replicas: &'a [usize],
}

impl<'a> DeviceSide<'a> {
    fn crossing(&self) -> Crossing<'a> {
        Crossing { step: self.step, leg: 0, access: &self.copy.tensor }
    }

    fn deliver(&mut self, lane: usize, bytes: &[u8]) -> Result<()> {
        let replicas = if is_broadcast(&self.copy.stream) { self.replicas } else { &[lane] };
        replicas
            .iter()
            .try_for_each(|&replica| self.machine.receive(self.executable, self.crossing(), replica, bytes))
    }

    fn collect(&mut self, lane: usize, bytes: &mut [u8]) -> Result<()> {
        self.machine.send(self.executable, self.crossing(), lane, bytes)?;
        self.copy.stream.element_type().normalise(bytes);
        Ok(())
    }
}

fn is_broadcast(stream: &DataStream) -> bool {
    stream.replicated_mode() == ReplicatedStreamMode::Broadcast
}

fn failed(message: String, cause: Cause) -> Error {
    Error::Callback { message: format!("{message} failed: {cause}"), cause }
}

impl Streams {
    pub fn new(streams: &[DataStream], replicas: Range<usize>) -> Streams {
        let port = |stream: &DataStream| {
            let lanes =
                (0..if is_broadcast(stream) { 1 } else { replicas.len() }).map(|_| Lane::default()).collect();
            Port { stream: stream.clone(), lanes, rows: RemoteRows::default() }
        };
        let handles = streams.iter().map(|stream| (stream.handle().to_owned(), stream.index())).collect();
        Streams { ports: streams.iter().map(port).collect(), handles, replicas, life: Arc::default() }
    }

    /// Checks, before anything runs, that a stream is connected.
    pub fn prepare(&mut self, stream: usize) -> Result<()> {
        let Port { stream, lanes, .. } = &self.ports[stream];
        if let Some(lane) = lanes.iter().position(|lane| matches!(lane.connection, Connection::None)) {
            let replica = if lanes.len() > 1 {
                format!(" for replica {}", self.replicas.start + lane)
            } else {
                String::new()
            };
            fail!(
                Stream,
                "{} is not connected{replica}; connect it to an array or a callback, or open it",
                stream.describe()
            );
        }
        let array = lanes.iter().find_map(|lane| {
            if let Connection::Array { buffer, transfers, .. } = &lane.connection {
                Some((buffer, transfers))
            } else {
                None
            }
        });
        if let Some((buffer, transfers)) = array {
            let bytes = lock(buffer).refresh().map_err(Error::Interrupted)?;
            ensure!(
                bytes == transfers * lanes.len() * stream.transfer_bytes(),
                Stream,
                "the array of {} has changed its size",
                stream.describe()
            );
        }
        Ok(())
    }

    pub fn copy(&mut self, mut device: DeviceSide, watch: &Watch) -> Result<()> {
        let stream = &device.copy.stream;
        let port = &mut self.ports[stream.index()];
        if stream.remote_buffer().is_some() {
            return device.replicas.iter().try_for_each(|&replica| port.copy_rows(&mut device, replica));
        }
        let lanes = if is_broadcast(stream) { &[0] } else { device.replicas };
        let serves_many = |lane: &usize| matches!(&port.lanes[*lane].connection, Connection::Callback { lanes, .. } if lanes.len() > 1);
        ensure!(
            device.replicas.len() == self.replicas.len()
                || !(is_broadcast(stream) || lanes.iter().any(serves_many)),
            Program,
            "the replicas have branched differently, but a transfer of {} is for all of them at once",
            stream.describe()
        );
        let is_buffered = |lane: &usize| port.lanes[*lane].pipe.as_ref().is_some_and(|pipe| pipe.has_data());
        ensure!(
            !(stream.is_input() && lanes.iter().any(serves_many))
                || lanes.iter().all(is_buffered)
                || !lanes.iter().any(is_buffered),
            Stream,
            "{} still holds transfers for only some replicas, so one callback cannot serve all; connect one for each replica",
            stream.describe()
        );
        // All the waiting comes first, so that an interruption leaves the lanes in step.
        lanes.iter().try_for_each(|&lane| port.wait(lane, &self.life, watch))?;
        // For the same reason callbacks, which can fail, go before rings and arrays.
        let mut lanes = smallvec::SmallVec::<[usize; 8]>::from_slice(lanes);
        lanes.sort_by_key(|&lane| !matches!(port.lanes[lane].connection, Connection::Callback { .. }));
        lanes.iter().try_for_each(|&lane| port.transfer(&mut device, lane))
    }
}

impl Port {
    fn wait(&self, lane: usize, life: &EngineLife, run: &Watch) -> Result<()> {
        let (Connection::Ring, Some(pipe)) = (&self.lanes[lane].connection, &self.lanes[lane].pipe) else {
            return Ok(());
        };
        let closed = || {
            pipe.openings.load(SeqCst) == 0 || lock(&pipe.failure).is_some() || life.abandoned.load(SeqCst)
        };
        let ready = |patience| {
            if self.stream.is_input() {
                pipe.wait_for_data(patience)
            } else {
                !closed() && pipe.wait_for_room(patience)
            }
        };
        let mut watch = Watch::new(run.observer, "waiting");
        watch.guard = run.guard;
        if wait(&watch, ready, closed, None)? {
            return Ok(());
        }
        life.check_alive(&self.stream)?;
        match lock(&pipe.failure).take() {
            Some(cause) => Err(failed(format!("the source of {}", self.stream.describe()), cause)),
            None if self.stream.is_input() => fail!(
                Stream,
                "{} is closed and empty, but the program needs another transfer",
                self.stream.describe()
            ),
            None => fail!(
                Stream,
                "{} is closed, but the program has another transfer for it",
                self.stream.describe()
            ),
        }
    }

    fn transfer(&mut self, device: &mut DeviceSide, lane: usize) -> Result<()> {
        let stream = &self.stream;
        let num_lanes = self.lanes.len();
        let len = self.stream.transfer_bytes();
        let Lane { connection, pipe, .. } = &mut self.lanes[lane];
        match (connection, pipe) {
            // What the ring has accepted comes first, even if the stream has been connected anew.
            (_, Some(pipe)) if stream.is_input() && pipe.has_data() => {
                pipe.take(len, |bytes| device.deliver(lane, bytes))
            }
            (Connection::Ring, Some(pipe)) => pipe.give(len, |bytes| device.collect(lane, bytes)),
            (Connection::Array { buffer, transfers, next }, _) => {
                let start = (*next * num_lanes + lane) * len;
                let shrunk = || Error::Stream(format!("the array of {} has shrunk", stream.describe()));
                match stream.is_input() {
                    true => lock(buffer).read(&mut |bytes| {
                        device.deliver(lane, bytes.get(start..start + len).ok_or_else(shrunk)?)
                    })?,
                    false => lock(buffer).write(&mut |bytes| {
                        device.collect(lane, bytes.get_mut(start..start + len).ok_or_else(shrunk)?)
                    })?,
                }
                *next = (*next + 1) % *transfers;
                Ok(())
            }
            (Connection::Callback { callback, lanes }, _) if lanes.start == lane => {
                let mut words = filled(0u64, (lanes.len() * len).div_ceil(8))?;
                let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..lanes.len() * len];
                let part = |each: usize| (each - lane) * len..(each - lane + 1) * len;
                if !stream.is_input() {
                    lanes.clone().try_for_each(|each| device.collect(each, &mut bytes[part(each)]))?;
                }
                lock(callback)(bytes)
                    .map_err(|cause| failed(format!("the callback of {}", stream.describe()), cause))?;
                if stream.is_input() {
                    lanes.clone().try_for_each(|each| device.deliver(each, &bytes[part(each)]))?;
                }
                Ok(())
            }
            // The first of its lanes has served this one too.
            _ => Ok(()),
        }
    }
}
