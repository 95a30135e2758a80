//! Streams and remote buffers: the ways between a running program and the host.

use std::fmt;
use std::sync::Arc;

use super::program::Op;
use super::{Contents, Graph, Program};
use crate::numeric::Type;
use crate::support::error::{Error, Result, ensure};
use crate::support::ids::Identity;
use crate::support::limits::MAX_STREAM_BYTES;
use crate::support::text::{counted, grouped};
use crate::tensor::Tensor;

/// What the replicas get from a stream from the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReplicatedStreamMode {
    /// Each its own data.
    #[default]
    Replicate,
    /// All the same data.
    Broadcast,
}

/// Which way a stream goes, and whether it is a queue or one side of a remote buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataStreamType {
    /// A queue from the host.
    HostToDeviceFifo,
    /// A queue to the host.
    DeviceToHostFifo,
    /// Reads a remote buffer.
    HostToDeviceBuffer,
    /// Writes a remote buffer.
    DeviceToHostBuffer,
}

/// The options of a FIFO.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamOptions {
    /// Only a stream from the host can be [`ReplicatedStreamMode::Broadcast`].
    pub replicated_mode: ReplicatedStreamMode,
    /// How many transfers the stream's ring holds. The default is 1.
    pub buffering_depth: usize,
    /// A transfer of more bytes than this goes in parts, so only one part has to fit in the stream's buffer.
    /// Such a stream can be connected to a buffer or a callback, but may be too large to open as a ring.
    pub split_limit: Option<usize>,
}

impl Default for StreamOptions {
    fn default() -> Self {
        StreamOptions {
            replicated_mode: ReplicatedStreamMode::Replicate,
            buffering_depth: 1,
            split_limit: None,
        }
    }
}

/// The options of a remote buffer. They save tile memory at the cost of cycles, and never change values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct RemoteBufferOptions {
    /// The host puts the data in the tiles' order, so that they need no buffer for it.
    pub rearrange_on_host: bool,
    /// The data goes in several parts, which share their buffer and their code.
    pub optimise_memory: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Description {
    graph: Identity,
    index: usize,
    handle: String,
    element_type: Type,
    num_elements: usize,
    /// The transfers that a FIFO holds, or the rows of a remote buffer.
    depth: usize,
    replication_factor: usize,
    mode: ReplicatedStreamMode,
    options: RemoteBufferOptions,
}

/// A one-way channel between the host and the device.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DataStream {
    description: Arc<Description>,
    stream_type: DataStreamType,
}

impl DataStream {
    /// The name that an Engine knows it by.
    pub fn handle(&self) -> &str {
        &self.description.handle
    }

    /// The elements of one transfer, for one replica.
    pub fn num_elements(&self) -> usize {
        self.description.num_elements
    }

    /// The type of the elements.
    pub fn element_type(&self) -> Type {
        self.description.element_type
    }

    /// The number of replicas of its graph.
    pub fn replication_factor(&self) -> usize {
        self.description.replication_factor
    }

    /// Whether the replicas get the same data.
    pub fn replicated_mode(&self) -> ReplicatedStreamMode {
        self.description.mode
    }

    /// Which way it goes, and whether it is a queue. Poplar calls this `type`.
    pub fn stream_type(&self) -> DataStreamType {
        self.stream_type
    }

    /// Whether it goes from the host to the device.
    pub fn is_input(&self) -> bool {
        matches!(self.stream_type, DataStreamType::HostToDeviceFifo | DataStreamType::HostToDeviceBuffer)
    }

    /// The remote buffer that it belongs to, unless it is a FIFO.
    pub fn remote_buffer(&self) -> Option<RemoteBuffer> {
        let is_fifo =
            matches!(self.stream_type, DataStreamType::HostToDeviceFifo | DataStreamType::DeviceToHostFifo);
        (!is_fifo).then(|| RemoteBuffer(self.description.clone()))
    }

    pub(crate) fn graph(&self) -> Identity {
        self.description.graph
    }

    /// Its place among its graph's streams and remote buffers.
    pub(crate) fn index(&self) -> usize {
        self.description.index
    }

    pub(crate) fn depth(&self) -> usize {
        self.description.depth
    }

    pub(crate) fn transfer_bytes(&self) -> usize {
        self.num_elements() * self.element_type().size()
    }

    /// How messages name it: `stream "x"`, or `remote buffer "x"`.
    pub fn describe(&self) -> String {
        format!(
            "{} {:?}",
            if self.remote_buffer().is_some() { "remote buffer" } else { "stream" },
            self.handle()
        )
    }
}

impl fmt::Debug for DataStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "DataStream({:?}, {} [{}], {:?})",
            self.handle(),
            self.element_type(),
            self.num_elements(),
            self.stream_type
        )
    }
}

/// Rows of host memory that a program reads and writes by number. Each replica has its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RemoteBuffer(Arc<Description>);

impl RemoteBuffer {
    /// The name that an Engine knows it by.
    pub fn handle(&self) -> &str {
        &self.0.handle
    }

    /// The elements of one row.
    pub fn num_elements(&self) -> usize {
        self.0.num_elements
    }

    /// The number of rows.
    pub fn repeats(&self) -> usize {
        self.0.depth
    }

    /// The type of the elements.
    pub fn element_type(&self) -> Type {
        self.0.element_type
    }

    /// See [`RemoteBufferOptions::rearrange_on_host`].
    pub fn is_rearrange_on_host(&self) -> bool {
        self.0.options.rearrange_on_host
    }

    /// See [`RemoteBufferOptions::optimise_memory`].
    pub fn is_optimised_for_memory(&self) -> bool {
        self.0.options.optimise_memory
    }

    /// The stream that writes it.
    pub fn ipu_to_host_stream(&self) -> DataStream {
        DataStream { description: self.0.clone(), stream_type: DataStreamType::DeviceToHostBuffer }
    }

    /// The stream that reads it.
    pub fn host_to_ipu_stream(&self) -> DataStream {
        DataStream { description: self.0.clone(), stream_type: DataStreamType::HostToDeviceBuffer }
    }
}

impl fmt::Debug for RemoteBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "RemoteBuffer({:?}, {} [{}, {}])",
            self.handle(),
            self.element_type(),
            self.repeats(),
            self.num_elements()
        )
    }
}

impl Graph {
    /// Adds a queue of transfers from the host.
    pub fn add_host_to_device_fifo(
        &self,
        handle: &str,
        element_type: Type,
        num_elements: usize,
        options: &StreamOptions,
    ) -> Result<DataStream> {
        self.add_fifo(
            DataStreamType::HostToDeviceFifo,
            self.description(handle, element_type, num_elements),
            options,
        )
    }

    /// Adds a queue of transfers to the host.
    pub fn add_device_to_host_fifo(
        &self,
        handle: &str,
        element_type: Type,
        num_elements: usize,
        options: &StreamOptions,
    ) -> Result<DataStream> {
        ensure!(
            options.replicated_mode == ReplicatedStreamMode::Replicate,
            Value,
            "stream {handle:?} goes to the host, so it cannot broadcast"
        );
        self.add_fifo(
            DataStreamType::DeviceToHostFifo,
            self.description(handle, element_type, num_elements),
            options,
        )
    }

    fn add_fifo(
        &self,
        stream_type: DataStreamType,
        description: Description,
        options: &StreamOptions,
    ) -> Result<DataStream> {
        let depth = options.buffering_depth;
        ensure!(depth > 0, Value, "the buffering_depth of stream {:?} must be positive", description.handle);
        self.add_stream(
            stream_type,
            Description { depth, mode: options.replicated_mode, ..description },
            depth,
            options.split_limit,
        )
    }

    /// Adds `repeats` rows of `num_elements`. Only the rows that are written take host memory.
    pub fn add_remote_buffer(
        &self,
        handle: &str,
        element_type: Type,
        num_elements: usize,
        repeats: usize,
        options: &RemoteBufferOptions,
    ) -> Result<RemoteBuffer> {
        ensure!(repeats > 0, Value, "remote buffer {handle:?} needs at least one row");
        let description = Description {
            depth: repeats,
            options: options.clone(),
            ..self.description(handle, element_type, num_elements)
        };
        Ok(RemoteBuffer(
            self.add_stream(DataStreamType::HostToDeviceBuffer, description, 1, None)?.description,
        ))
    }

    fn description(&self, handle: &str, element_type: Type, num_elements: usize) -> Description {
        let graph = self.root.identity;
        let handle = handle.to_owned();
        let replication_factor = self.replication_factor();
        let (mode, options) = Default::default();
        Description {
            graph,
            index: 0,
            handle,
            element_type,
            num_elements,
            depth: 1,
            replication_factor,
            mode,
            options,
        }
    }

    /// `buffered` transfers have to fit under the cap.
    fn add_stream(
        &self,
        stream_type: DataStreamType,
        description: Description,
        buffered: usize,
        split_limit: Option<usize>,
    ) -> Result<DataStream> {
        self.target.check_supports(description.element_type)?;
        let Contents { streams, stream_handles, .. } = &mut *self.contents();
        let stream = DataStream {
            description: Arc::new(Description { index: streams.len(), ..description }),
            stream_type,
        };
        let size = stream.element_type().size();
        let elements = stream.num_elements().min(split_limit.map_or(usize::MAX, |bytes| bytes / size));
        let bytes = (elements.max(1) as u128 * size as u128).saturating_mul(buffered as u128);
        ensure!(
            bytes <= MAX_STREAM_BYTES as u128,
            StreamSize,
            "{} needs a buffer of {} bytes ({} of {size} B, {buffered} deep), over the limit of {} (128 MiB); use smaller transfers",
            stream.describe(),
            grouped(bytes),
            counted(elements, "element"),
            grouped(MAX_STREAM_BYTES)
        );
        if let Some(&taken) = stream_handles.get(stream.handle()) {
            return Err(Error::Value(format!("there already is a {}", streams[taken].describe())));
        }
        stream_handles.insert(stream.handle().to_owned(), streams.len());
        streams.push(stream.clone());
        Ok(stream)
    }
}

impl Program {
    /// Takes the next transfer from a stream.
    pub fn copy_from_stream(source: &DataStream, destination: &Tensor) -> Result<Program> {
        ensure!(
            source.is_input(),
            Stream,
            "{} goes to the host, so a Copy cannot read it",
            source.describe()
        );
        host_copy(source.clone(), destination, None)
    }

    /// Sends a transfer to a stream.
    pub fn copy_to_stream(source: &Tensor, destination: &DataStream) -> Result<Program> {
        ensure!(
            !destination.is_input(),
            Stream,
            "{} comes from the host, so a Copy cannot write it",
            destination.describe()
        );
        host_copy(destination.clone(), source, None)
    }

    /// Reads the rows whose numbers `rows` holds, or else row 0, into a tensor on one IPU.
    pub fn copy_from_remote_buffer(
        source: &RemoteBuffer,
        destination: &Tensor,
        rows: Option<&Tensor>,
    ) -> Result<Program> {
        host_copy(source.host_to_ipu_stream(), destination, rows)
    }

    /// Writes the rows whose numbers `rows` holds, or else row 0, in order, from a tensor on one IPU.
    pub fn copy_to_remote_buffer(
        source: &Tensor,
        destination: &RemoteBuffer,
        rows: Option<&Tensor>,
    ) -> Result<Program> {
        host_copy(destination.ipu_to_host_stream(), source, rows)
    }
}

fn host_copy(stream: DataStream, tensor: &Tensor, rows: Option<&Tensor>) -> Result<Program> {
    let what = || format!("cannot copy between {} and {}", stream.describe(), tensor.describe());
    ensure!(
        stream.element_type() == tensor.element_type(),
        Type,
        "{}: the first holds {}",
        what(),
        stream.element_type()
    );
    if let Some(rows) = rows {
        ensure!(
            rows.element_type().is_integer(),
            Type,
            "{}: rows are chosen by integers, unlike {}",
            what(),
            rows.describe()
        );
    }
    let moved = stream.num_elements().saturating_mul(rows.map_or(1, Tensor::num_elements));
    ensure!(
        moved == tensor.num_elements(),
        Stream,
        "{}: a transfer has {moved} elements, and the tensor {}",
        what(),
        tensor.num_elements()
    );
    Ok(Program::leaf(Op::HostCopy { stream, tensor: tensor.clone(), rows: rows.cloned() }))
}
