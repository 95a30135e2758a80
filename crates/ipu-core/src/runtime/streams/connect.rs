//! The Engine's calls that connect and open streams.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::ends::HostEnd;
use super::rings::Rings;
use super::states::{Connection, OpeningKind};
use super::{Callback, HostBuffer, HostSide, StreamReader, StreamWriter, Streams, is_broadcast};
use crate::graph::DataStream;
use crate::numeric::{Element, Values};
use crate::runtime::host_data::{check_replica_axis, num_elements};
use crate::runtime::{Engine, TransferFormat};
use crate::support::error::{Cause, Error, Result, ensure, fail};
use crate::support::text::{counted, grouped, suggestion};
use crate::support::threads::lock;

/// The array of [`Engine::connect_stream`].
struct SharedVec<T>(Arc<Mutex<Vec<T>>>);

impl<T: Element> HostBuffer for SharedVec<T> {
    fn acquire(&mut self) -> Result<Vec<usize>, Cause> {
        Ok(vec![lock(&self.0).len()])
    }

    fn read(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        visit(bytemuck::cast_slice(&lock(&self.0)))
    }

    fn write(&mut self, visit: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        visit(bytemuck::cast_slice_mut(&mut lock(&self.0)))
    }
}

/// What a handle is meant to name.
#[derive(Clone, Copy)]
pub(super) enum HandleKind {
    Fifo,
    RemoteBuffer,
}

impl Streams {
    /// The index of a stream.
    pub(super) fn find(&self, handle: &str, kind: HandleKind) -> Result<usize> {
        let is_remote = matches!(kind, HandleKind::RemoteBuffer);
        let wanted = if is_remote { "remote buffer" } else { "stream" };
        let Some(&index) = self.handles.get(handle) else {
            fail!(
                Key,
                "there is no {wanted} {handle:?}{}",
                suggestion(handle, self.sides.iter().map(|side| side.stream.handle()))
            )
        };
        let stream = &self.sides[index].stream;
        ensure!(
            stream.remote_buffer().is_some() == is_remote,
            Stream,
            "{} is no {wanted}",
            stream.describe()
        );
        Ok(index)
    }

    /// The index of a stream, and its links for one replica or for all.
    pub(super) fn select(
        &self,
        handle: &str,
        kind: HandleKind,
        replica: Option<usize>,
    ) -> Result<(usize, Range<usize>)> {
        let (index, local) = (self.find(handle, kind)?, &self.replicas);
        let side = &self.sides[index];
        let links = match replica {
            Some(replica) if !local.contains(&replica) => fail!(
                Index,
                "there is no replica {replica} here: this process has {} to {}",
                local.start,
                local.end - 1
            ),
            Some(replica) if !is_broadcast(&side.stream) => replica - local.start..replica - local.start + 1,
            Some(replica) if replica != local.start => {
                fail!(Stream, "{} broadcasts, so it has one source for all replicas", side.stream.describe())
            }
            _ => 0..side.links.len(),
        };
        Ok((index, links))
    }
}

impl HostSide {
    fn connect(&mut self, replicas: Range<usize>, connection: Connection) {
        self.leave_stranded_rings();
        if let Some(rings) = self.rings.as_ref().filter(|_| !matches!(connection, Connection::Ring)) {
            rings.close_all(&replicas);
        }
        let is_for_all = replicas.len() == self.links.len();
        for (replica, link) in self.links.iter_mut().enumerate() {
            if is_for_all {
                // Only some replicas have a part of that transfer, which would put them out of step with this source.
                link.fetched = None;
            }
            if replicas.contains(&replica) {
                link.connection = connection.clone();
            } else if matches!(&link.connection, Connection::Callback { replicas: served, .. } if served.len() > 1)
            {
                // A callback for all replicas cannot serve only some.
                link.connection = Connection::None;
            }
        }
    }
}

impl Engine {
    /// Connects a stream to whole transfers, laid out as `[transfer][replica][element]`, without the replicas
    /// if it broadcasts. Each Copy moves on by one, and wraps round. The position lasts until it is reconnected.
    pub fn connect_stream<T: Element>(&mut self, handle: &str, array: Arc<Mutex<Vec<T>>>) -> Result<()> {
        self.check_stream_type::<T>(handle)?;
        self.connect_host_buffer(handle, SharedVec(array))
    }

    pub(crate) fn connect_host_buffer(
        &mut self,
        handle: &str,
        mut buffer: impl HostBuffer + 'static,
    ) -> Result<()> {
        let (index, replicas) = self.streams.select(handle, HandleKind::Fifo, None)?;
        let side = &mut self.streams.sides[index];
        let shape = buffer.acquire().map_err(Error::Interrupted)?;
        buffer.release();
        let (stream, elements) = (&side.stream, num_elements(&shape));
        let each = stream.num_elements() * replicas.len();
        ensure!(
            elements >= each
                && elements.is_multiple_of(each)
                && elements <= isize::MAX as usize / stream.element_type().size(),
            Stream,
            "{} needs whole transfers of {}, but the array has {}",
            stream.describe(),
            counted(each, "element"),
            grouped(elements)
        );
        check_replica_axis(|| stream.describe(), &shape, replicas.len(), stream.num_elements())?;
        let transfers = elements.checked_div(each).unwrap_or(1);
        side.connect(
            replicas,
            Connection::Array { buffer: Arc::new(Mutex::new(buffer)), transfers, next: 0 },
        );
        Ok(())
    }

    /// Has `callback` fill, or receive, each transfer: once for each Copy, in order, and never ahead.
    ///
    /// Without a `replica`, a transfer holds the data of all replicas.
    pub fn connect_stream_to_callback<T: Element>(
        &mut self,
        handle: &str,
        replica: Option<usize>,
        mut callback: impl FnMut(&mut [T]) -> Result<(), Cause> + Send + 'static,
    ) -> Result<()> {
        self.check_stream_type::<T>(handle)?;
        self.connect_byte_callback(
            handle,
            replica,
            Box::new(move |bytes| callback(bytemuck::cast_slice_mut(bytes))),
        )
    }

    pub(crate) fn connect_byte_callback(
        &mut self,
        handle: &str,
        replica: Option<usize>,
        callback: Callback,
    ) -> Result<()> {
        let (index, replicas) = self.streams.select(handle, HandleKind::Fifo, replica)?;
        let connection =
            Connection::Callback { callback: Arc::new(Mutex::new(callback)), replicas: replicas.clone() };
        self.streams.sides[index].connect(replicas, connection);
        Ok(())
    }

    /// Opens the host's end of a stream to the device, for one replica or for all.
    pub fn open_writer(&mut self, handle: &str, replica: Option<usize>) -> Result<StreamWriter> {
        self.open(handle, replica, OpeningKind::Writer).map(StreamWriter)
    }

    pub(crate) fn open_queued_writer(&mut self, handle: &str) -> Result<StreamWriter> {
        self.open(handle, None, OpeningKind::Feed).map(StreamWriter)
    }

    /// Opens the host's end of a stream from the device, for one replica or for all.
    pub fn open_reader(&mut self, handle: &str, replica: Option<usize>) -> Result<StreamReader> {
        self.open(handle, replica, OpeningKind::Reader).map(StreamReader)
    }

    fn open(&mut self, handle: &str, replica: Option<usize>, kind: OpeningKind) -> Result<HostEnd> {
        let format = self.format_of(handle, replica)?;
        let stream = format.stream();
        ensure!(
            stream.is_input() == (kind != OpeningKind::Reader),
            Stream,
            "{} goes {} the host, so it has no such end",
            stream.describe(),
            if stream.is_input() { "from" } else { "to" }
        );
        let (index, replicas) = self.streams.select(handle, HandleKind::Fifo, replica)?;
        let (side, runs) = (&mut self.streams.sides[index], &self.streams.runs);
        side.leave_stranded_rings();
        let new_rings = || {
            let rings = Arc::new(Rings::new(side.links.len()));
            runs.add(&rings);
            rings
        };
        let rings = side.rings.get_or_insert_with(new_rings).clone();
        let opening = rings.open(stream, kind, replicas.clone())?;
        side.connect(replicas, Connection::Ring);
        Ok(HostEnd::new(format, rings, opening, runs.clone(), self.observer.clone()))
    }

    fn check_stream_type<T: Element>(&self, handle: &str) -> Result<()> {
        let stream = self.find_fifo(handle)?;
        Values::of::<T>(&[]).check(stream.element_type(), 0, || stream.describe())
    }

    pub(crate) fn find_fifo(&self, handle: &str) -> Result<&DataStream> {
        Ok(&self.streams.sides[self.streams.find(handle, HandleKind::Fifo)?].stream)
    }

    pub(crate) fn format_of(&self, handle: &str, replica: Option<usize>) -> Result<TransferFormat> {
        let (index, _) = self.streams.select(handle, HandleKind::Fifo, replica)?;
        let stream = self.streams.sides[index].stream.clone();
        let replica_axis = self.replica_axis().filter(|_| replica.is_none() && !is_broadcast(&stream));
        Ok(TransferFormat { stream, replica_axis })
    }
}
