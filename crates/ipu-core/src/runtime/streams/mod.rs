//! What an Engine's streams are connected to, and the transfers of a running program. Begin with [`states`].
//!
//! Replicas are numbered from 0 within this process. A stream that broadcasts has only replica 0.

mod connect;
mod copy;
mod ends;
mod pipe;
mod remote;
mod rings;
mod runs;
mod states;
mod wait;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

pub(super) use copy::DeviceSide;
pub use ends::{StreamReader, StreamWriter};
pub(crate) use runs::{RunUnderWay, Runs};

use self::remote::RemoteRows;
use self::rings::Rings;
use self::states::{Connection, Obstacle};
use super::host_data::{check_replica_axis, num_elements};
use crate::graph::{DataStream, ReplicatedStreamMode};
use crate::support::error::{Cause, Error, Result, ensure, fail};
use crate::support::threads::lock;

/// Host memory that a stream is connected to. It holds whole transfers of the stream's type, in row-major order.
pub trait HostBuffer: Send {
    /// Makes the memory ready, and returns its shape in elements. It is called when the buffer is connected, and
    /// before each run that can reach it.
    ///
    /// An error comes back as it is, within [`Error::Interrupted`], for the binding to raise.
    fn acquire(&mut self) -> Result<Vec<usize>, Cause>;

    /// Says that the memory is not needed until the next [`acquire`](HostBuffer::acquire).
    fn release(&mut self) {}

    /// Calls `visit` with all of the bytes.
    fn read(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

    /// Calls `visit` with all of the bytes, for it to change.
    fn write(&mut self, visit: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<()>;
}

/// Fills one transfer, or receives one. The bytes are aligned for any element.
pub type Callback = Box<dyn FnMut(&mut [u8]) -> Result<(), Cause> + Send>;

/// One replica's part of a stream.
#[derive(Default)]
struct ReplicaLink {
    connection: Connection,
    /// A transfer that its callback has given, and that no Copy has delivered yet.
    fetched: Option<Vec<u64>>,
}

/// The host's side of one stream or remote buffer.
struct HostSide {
    stream: DataStream,
    links: Vec<ReplicaLink>,
    /// There are none until the stream is first opened.
    rings: Option<Arc<Rings>>,
    rows: RemoteRows,
}

pub(super) struct Streams {
    sides: Vec<HostSide>,
    /// The index of each stream, by its handle.
    handles: FxHashMap<String, usize>,
    /// Those of this process, by their numbers in the whole graph.
    replicas: Range<usize>,
    pub runs: Arc<Runs>,
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.runs.abandon();
    }
}

fn is_broadcast(stream: &DataStream) -> bool {
    stream.replicated_mode() == ReplicatedStreamMode::Broadcast
}

impl Streams {
    pub fn new(streams: &[DataStream], replicas: Range<usize>) -> Streams {
        let side = |stream: &DataStream| {
            let count = if is_broadcast(stream) { 1 } else { replicas.len() };
            let links = (0..count).map(|_| ReplicaLink::default()).collect();
            HostSide { stream: stream.clone(), links, rings: None, rows: RemoteRows::default() }
        };
        let handles = streams.iter().map(|stream| (stream.handle().to_owned(), stream.index())).collect();
        Streams { sides: streams.iter().map(side).collect(), handles, replicas, runs: Arc::default() }
    }

    /// Checks, before anything runs, that a stream is connected, and acquires its array.
    pub fn prepare(&mut self, stream: usize) -> Result<()> {
        let side = &mut self.sides[stream];
        side.leave_stranded_rings();
        let HostSide { stream, links, .. } = &*side;
        for (link, replica) in links.iter().zip(self.replicas.clone()) {
            match link.connection {
                Connection::None => fail!(
                    Stream,
                    "{} is not connected{}; connect it to an array or a callback, or open it",
                    stream.describe(),
                    if links.len() > 1 { format!(" for replica {replica}") } else { String::new() }
                ),
                Connection::LeftToParent => return Err(Obstacle::Stranded.error(stream)),
                _ => {}
            }
        }
        let Some((buffer, transfers)) = side.array() else { return Ok(()) };
        let shape = lock(buffer).acquire().map_err(Error::Interrupted)?;
        ensure!(
            num_elements(&shape) == transfers * links.len() * stream.num_elements(),
            Stream,
            "the array of {} has changed its size",
            stream.describe()
        );
        check_replica_axis(|| stream.describe(), &shape, links.len(), stream.num_elements())
    }

    /// Lets go of what [`Streams::prepare`] has acquired.
    pub fn release(&self, stream: usize) {
        if let Some((buffer, _)) = self.sides[stream].array() {
            lock(buffer).release();
        }
    }
}

impl HostSide {
    /// The array that any replica is connected to, and its number of transfers. There is at most one.
    fn array(&self) -> Option<(&Mutex<dyn HostBuffer>, usize)> {
        self.links.iter().find_map(|link| match &link.connection {
            Connection::Array { buffer, transfers, .. } => Some((&**buffer, *transfers)),
            _ => None,
        })
    }

    /// In a forked child, gives up the rings if the parent's threads were using them.
    fn leave_stranded_rings(&mut self) {
        if self.rings.take_if(|rings| rings.is_stranded()).is_some() {
            for link in self.links.iter_mut().filter(|link| matches!(link.connection, Connection::Ring)) {
                link.connection = Connection::LeftToParent;
            }
        }
    }
}
