//! The Engine's calls that connect streams and reach remote buffers.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::ends::{Closer, HostEnd};
use super::pipe::Pipe;
use super::{
    Callback, Connection, EngineLife, HostBuffer, Port, StreamReader, StreamWriter, Streams, is_broadcast,
};
use crate::graph::DataStream;
use crate::numeric::{Element, Values};
use crate::runtime::Engine;
use crate::support::error::{Cause, Error, Result, ensure, fail};
use crate::support::text::{counted, grouped, suggestion};
use crate::support::threads::lock;

impl Values<'_> {
    /// Fails unless these are `count` elements for `stream`.
    #[doc(hidden)]
    pub fn check_transfer(&self, stream: &DataStream, count: usize) -> Result<()> {
        self.check(stream.element_type(), self.count(), || stream.describe())?;
        ensure!(
            self.count() == count,
            Stream,
            "a transfer of {} has {}, not {}",
            stream.describe(),
            counted(count, "element"),
            grouped(self.count())
        );
        Ok(())
    }
}

impl<T: Element> HostBuffer for Arc<Mutex<Vec<T>>> {
    fn refresh(&mut self) -> Result<usize, Cause> {
        Ok(size_of_val(&lock(self)[..]))
    }

    fn read(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        visit(bytemuck::cast_slice(&lock(self)))
    }

    fn write(&mut self, visit: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        visit(bytemuck::cast_slice_mut(&mut lock(self)))
    }
}

impl Streams {
    fn find(&self, handle: &str, remote: bool) -> Result<usize> {
        let wanted = if remote { "remote buffer" } else { "stream" };
        let Some(&index) = self.handles.get(handle) else {
            fail!(
                Key,
                "there is no {wanted} {handle:?}{}",
                suggestion(handle, self.ports.iter().map(|port| port.stream.handle()))
            )
        };
        let stream = &self.ports[index].stream;
        ensure!(stream.remote_buffer().is_some() == remote, Stream, "{} is no {wanted}", stream.describe());
        Ok(index)
    }

    /// The port, and its lanes for one replica or for all.
    pub(super) fn lanes(
        &mut self,
        handle: &str,
        remote: bool,
        replica: Option<usize>,
    ) -> Result<(&mut Port, Range<usize>)> {
        let (index, local) = (self.find(handle, remote)?, self.replicas.clone());
        let port = &mut self.ports[index];
        let lanes = match replica {
            Some(replica) if !local.contains(&replica) => fail!(
                Index,
                "there is no replica {replica} here: this process has {} to {}",
                local.start,
                local.end - 1
            ),
            Some(replica) if !is_broadcast(&port.stream) => replica - local.start..replica - local.start + 1,
            Some(replica) if replica != local.start => {
                fail!(Stream, "{} broadcasts, so it has one source for all replicas", port.stream.describe())
            }
            _ => 0..port.lanes.len(),
        };
        Ok((port, lanes))
    }
}

impl Port {
    fn connect(&mut self, lanes: Range<usize>, connection: Connection) {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            if lanes.contains(&index) {
                if !matches!(connection, Connection::Ring) {
                    lane.openings.drain(..).for_each(|opening| opening.close());
                    // No run will meet it now, and it would hold up the next writer.
                    lane.pipe.iter().for_each(|pipe| *lock(&pipe.failure) = None);
                }
                lane.connection = connection.clone();
            } else if matches!(&lane.connection, Connection::Callback { lanes: served, .. } if served.len() > 1)
            {
                // A callback for all replicas cannot serve only some.
                lane.connection = Connection::None;
            }
        }
    }
}

impl Engine {
    /// Connects a stream to whole transfers, laid out as `[transfer][replica][element]`, without the replicas
    /// if it broadcasts. Each Copy moves on by one, and wraps round. The position lasts until it is reconnected.
    pub fn connect_stream<T: Element>(&mut self, handle: &str, array: Arc<Mutex<Vec<T>>>) -> Result<()> {
        Values::of::<T>(&[]).check_transfer(self.stream(handle, false)?, 0)?;
        self.connect_buffer(handle, array)
    }

    #[doc(hidden)]
    pub fn connect_buffer(&mut self, handle: &str, mut buffer: impl HostBuffer + 'static) -> Result<()> {
        let (port, lanes) = self.streams.lanes(handle, false, None)?;
        let elements = buffer.refresh().map_err(Error::Interrupted)? / port.stream.element_type().size();
        let each = port.stream.num_elements() * lanes.len();
        ensure!(
            elements >= each && elements.is_multiple_of(each),
            Stream,
            "{} needs whole transfers of {}, but the array has {}",
            port.stream.describe(),
            counted(each, "element"),
            grouped(elements)
        );
        let transfers = elements.checked_div(each).unwrap_or(1);
        port.connect(lanes, Connection::Array { buffer: Arc::new(Mutex::new(buffer)), transfers, next: 0 });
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
        Values::of::<T>(&[]).check_transfer(self.stream(handle, false)?, 0)?;
        self.connect_callback(
            handle,
            replica,
            Box::new(move |bytes| callback(bytemuck::cast_slice_mut(bytes))),
        )
    }

    #[doc(hidden)]
    pub fn connect_callback(
        &mut self,
        handle: &str,
        replica: Option<usize>,
        callback: Callback,
    ) -> Result<()> {
        let (port, lanes) = self.streams.lanes(handle, false, replica)?;
        port.connect(lanes.clone(), Connection::Callback { callback: Arc::new(Mutex::new(callback)), lanes });
        Ok(())
    }

    /// Opens the host's end of a stream to the device, for one replica or for all.
    pub fn open_writer(&mut self, handle: &str, replica: Option<usize>) -> Result<StreamWriter> {
        self.open(handle, replica, true, false).map(StreamWriter)
    }

    /// Like `open_writer`, but it may queue behind others that were opened so. See [`StreamWriter::wait_for_turn`].
    #[doc(hidden)]
    pub fn open_next_writer(&mut self, handle: &str) -> Result<StreamWriter> {
        self.open(handle, None, true, true).map(StreamWriter)
    }

    /// Opens the host's end of a stream from the device, for one replica or for all.
    pub fn open_reader(&mut self, handle: &str, replica: Option<usize>) -> Result<StreamReader> {
        self.open(handle, replica, false, false).map(StreamReader)
    }

    fn open(
        &mut self,
        handle: &str,
        replica: Option<usize>,
        is_input: bool,
        queues: bool,
    ) -> Result<HostEnd> {
        let life = self.streams.life.clone();
        let (port, lanes) = self.streams.lanes(handle, false, replica)?;
        let stream = port.stream.clone();
        ensure!(
            stream.is_input() == is_input,
            Stream,
            "{} goes {} the host, so it has no such end",
            stream.describe(),
            if is_input { "to" } else { "from" }
        );
        let mut pipes = Vec::new();
        for lane in &mut port.lanes[lanes.clone()] {
            lane.openings.retain(|opening| !Closer::is_closed(opening));
            ensure!(
                lane.openings.iter().all(|opening| queues && opening.queues),
                Stream,
                "{} is open already; close it first",
                stream.describe()
            );
            if lane.pipe.is_none() {
                life.add(lane.pipe.insert(Arc::new(Pipe::new(&stream)?)));
            }
            pipes.extend(lane.pipe.clone());
        }
        let ahead = queues.then(|| port.lanes[lanes.start].openings.clone());
        let end = HostEnd::open(stream, pipes, life, self.observer.clone(), ahead);
        port.connect(lanes.clone(), Connection::Ring);
        port.lanes[lanes].iter_mut().for_each(|lane| lane.openings.push(end.closer()));
        Ok(end)
    }

    /// A FIFO or, if `remote`, the stream that reads a remote buffer.
    #[doc(hidden)]
    pub fn stream(&self, handle: &str, remote: bool) -> Result<&DataStream> {
        Ok(&self.streams.ports[self.streams.find(handle, remote)?].stream)
    }

    #[doc(hidden)]
    pub fn life(&self) -> &Arc<EngineLife> {
        &self.streams.life
    }
}
