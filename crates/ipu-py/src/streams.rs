//! Streams, remote buffers, and what the host connects to them.

use std::sync::{Mutex, Weak};
use std::time::Duration;

use ipu_core::dynamic::{Callback, ClaimedEngine, HostBuffer, TransferFormat, lock};
use ipu_core::{Cause, DataStreamType, Program, ReplicatedStreamMode, StreamOptions};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::arguments::{Choice, Integer, choice, extract_with, python_type};
use crate::error::{Result, fail, raised};
use crate::graph::handle;
use crate::host::HostArray;
use crate::kept::{Keeper, Kept};
use crate::tensor::Tensor;

choice!(ReplicatedStreamMode { REPLICATE = Replicate, BROADCAST = Broadcast });
choice!(DataStreamType {
    HOST_TO_DEVICE_FIFO = HostToDeviceFifo,
    DEVICE_TO_HOST_FIFO = DeviceToHostFifo,
    HOST_TO_DEVICE_BUFFER = HostToDeviceBuffer,
    DEVICE_TO_HOST_BUFFER = DeviceToHostBuffer,
});

/// Declares a handle whose properties come from the core's.
macro_rules! handle_with_properties {
    ($(#[$doc:meta])* $name:ident($this:ident, $py:ident) { $($(#[$about:meta])* $property:ident => $value:expr,)* }) => {
        handle! {
            $(#[$doc])*
            $name {
                $(
                    $(#[$about])*
                    #[getter]
                    fn $property(&self, $py: Python) -> PyResult<Py<PyAny>> {
                        let $this = &self.0;
                        pyo3::IntoPyObjectExt::into_py_any($value, $py)
                    }
                )*

                fn __repr__(&self) -> String {
                    format!("{:?}", self.0)
                }
            }
        }
    };
}

handle_with_properties! {
    /// A one-way channel between the host and the device.
    DataStream(stream, py) {
        /// The name that an Engine knows it by.
        handle => stream.handle(),
        /// The elements of one transfer, for one replica.
        num_elements => stream.num_elements(),
        /// The number of replicas of its graph.
        replication_factor => stream.replication_factor(),
        /// Whether the replicas get the same data.
        replicated_mode => stream.replicated_mode().to_python(py)?,
        /// Which way it goes, and whether it is a queue or one side of a remote buffer.
        r#type => stream.stream_type().to_python(py)?,
        /// The type of the elements.
        element_type => python_type(py, stream.element_type())?,
    }
}

handle_with_properties! {
    /// Rows of host memory that a program reads and writes by number. Each replica has its own.
    RemoteBuffer(buffer, py) {
        /// The name that an Engine knows it by.
        handle => buffer.handle(),
        /// The elements of one row.
        num_elements => buffer.num_elements(),
        /// The number of rows.
        repeats => buffer.repeats(),
        /// The type of the elements.
        element_type => python_type(py, buffer.element_type())?,
        /// Whether the host puts the data in the tiles' order, so that they need no buffer for it.
        is_rearrange_on_host => buffer.is_rearrange_on_host(),
        /// Whether the data goes in several parts, which share their buffer and their code.
        is_optimised_for_memory => buffer.is_optimised_for_memory(),
        /// The stream that writes it.
        ipu_to_host_stream => DataStream(buffer.ipu_to_host_stream()),
        /// The stream that reads it.
        host_to_ipu_stream => DataStream(buffer.host_to_ipu_stream()),
    }
}

pub fn fifo_options(mode: Option<&Bound<PyAny>>, depth: Integer) -> Result<StreamOptions> {
    let mut options = StreamOptions::default();
    options.replicated_mode = mode.map(Choice::parse).transpose()?.unwrap_or_default();
    options.buffering_depth = depth.size("buffering_depth")?;
    Ok(options)
}

pub fn copy(source: &Bound<PyAny>, destination: &Bound<PyAny>, offset: Option<&Tensor>) -> Result<Program> {
    let tensor = |side: &Bound<PyAny>| side.cast::<Tensor>().ok().map(|tensor| tensor.get().0.clone());
    let rows = offset.map(|rows| &rows.0);
    let is_input = tensor(source).is_none();
    let (other, ours) = if is_input { (source, tensor(destination)) } else { (destination, tensor(source)) };
    Ok(match (ours, other.cast::<RemoteBuffer>(), other.cast::<DataStream>(), tensor(other)) {
        (Some(ours), Ok(buffer), ..) if is_input => {
            Program::copy_from_remote_buffer(&buffer.get().0, &ours, rows)?
        }
        (Some(ours), Ok(buffer), ..) => Program::copy_to_remote_buffer(&ours, &buffer.get().0, rows)?,
        (Some(_), ..) if rows.is_some() => {
            fail!(Value, "only a Copy to or from a remote buffer takes an offset")
        }
        (Some(ours), _, Ok(stream), _) if is_input => Program::copy_from_stream(&stream.get().0, &ours)?,
        (Some(ours), _, Ok(stream), _) => Program::copy_to_stream(&ours, &stream.get().0)?,
        (Some(ours), .., Some(destination)) => Program::copy(&ours, &destination)?,
        _ => fail!(
            Type,
            "a Copy joins a tensor to a tensor, a stream or a remote buffer, not {} to {}",
            source.get_type().name()?,
            destination.get_type().name()?
        ),
    })
}

/// A stream or a remote buffer, or its name.
pub struct Handle(String, Option<ipu_core::DataStream>);

extract_with!(Handle, |object| {
    let stream = object.cast::<DataStream>().map(|stream| stream.get().0.clone());
    match stream.or_else(|_| object.cast::<RemoteBuffer>().map(|buffer| buffer.get().0.host_to_ipu_stream()))
    {
        Ok(stream) => Ok(Handle(stream.handle().to_owned(), Some(stream))),
        Err(_) => Ok(Handle(object.extract()?, None)),
    }
});

impl Handle {
    pub fn fifo(&self, engine: &ClaimedEngine) -> Result<ipu_core::DataStream> {
        self.checked(engine.stream(&self.0)?)
    }

    pub fn remote_buffer(&self, engine: &ClaimedEngine) -> Result<ipu_core::DataStream> {
        self.checked(engine.remote_buffer_stream(&self.0)?)
    }

    fn checked(&self, found: &ipu_core::DataStream) -> Result<ipu_core::DataStream> {
        let is_same_buffer = |given: &ipu_core::DataStream| {
            found.remote_buffer().is_some() && given.remote_buffer() == found.remote_buffer()
        };
        match &self.1 {
            Some(given) if given != found && !is_same_buffer(given) => {
                fail!(Value, "{} belongs to another graph", given.describe())
            }
            _ => Ok(found.clone()),
        }
    }
}

/// The user's array, and what it was converted to for the current run.
pub struct ArrayBuffer {
    stream: ipu_core::DataStream,
    given: Kept,
    dense: Option<(Py<PyAny>, usize, usize)>,
}

impl ArrayBuffer {
    pub fn new(stream: &ipu_core::DataStream, given: Kept) -> ArrayBuffer {
        ArrayBuffer { stream: stream.clone(), given, dense: None }
    }

    fn bytes(&self) -> *mut [u8] {
        let (address, len) = self.dense.as_ref().map_or((1, 0), |(_, address, len)| (*address, *len));
        std::ptr::slice_from_raw_parts_mut(address as *mut u8, len)
    }
}

impl HostBuffer for ArrayBuffer {
    fn acquire(&mut self) -> std::result::Result<Vec<usize>, Cause> {
        Python::attach(|py| {
            let given = &self.given.get(py)?;
            let element_type = self.stream.element_type();
            let what = self.stream.describe();
            if !self.stream.is_input() {
                py.import("ipupy._host")?
                    .call_method1("check_output", (given, python_type(py, element_type)?, &what))?;
            }
            crate::lengths::check_whole_transfers(given, &self.stream)?;
            let array = HostArray::new(given, element_type, &what)?;
            let (bytes, shape) = (array.raw_bytes(), array.shape().to_vec());
            self.dense = Some((array.array.into_any().unbind(), bytes.cast::<u8>() as usize, bytes.len()));
            Ok(shape)
        })
    }

    fn release(&mut self) {
        // The garbage collector cannot see this reference, so it must not last between runs.
        self.dense = None;
    }

    fn read(&mut self, visit: &mut dyn FnMut(&[u8]) -> ipu_core::Result<()>) -> ipu_core::Result<()> {
        // SAFETY: `dense` keeps the array alive, and NumPy does not resize one that has other references.
        visit(unsafe { &*self.bytes() })
    }

    fn write(&mut self, visit: &mut dyn FnMut(&mut [u8]) -> ipu_core::Result<()>) -> ipu_core::Result<()> {
        // SAFETY: as for `read`; also, `check_output` has found the array writable.
        visit(unsafe { &mut *self.bytes() })
    }
}

/// Converts the user's data for one transfer, unless it is plainly too long.
pub fn transfer_array<'py>(
    data: &Bound<'py, PyAny>,
    stream: &ipu_core::DataStream,
) -> PyResult<HostArray<'py>> {
    crate::lengths::check_transfer(data, stream)?;
    HostArray::new(data, stream.element_type(), &stream.describe())
}

pub fn callback(format: TransferFormat, function: Kept) -> Callback {
    Box::new(move |bytes| {
        Python::attach(|py| {
            let (stream, function) = (format.stream(), function.get(py)?);
            if stream.is_input() {
                let array = transfer_array(&function.call0()?, stream)?;
                format.check(array.values(), array.shape()).map_err(raised)?;
                bytes.copy_from_slice(array.values().bytes);
            } else {
                let mut array = HostArray::empty(py, stream.element_type(), &format.shape())?;
                // SAFETY: the array is new.
                unsafe { array.bytes_mut() }.copy_from_slice(bytes);
                function.call1((array.array,))?;
            }
            Ok(())
        })
    })
}

fn duration(timeout: Option<f64>) -> Result<Option<Duration>> {
    match timeout {
        Some(seconds) if seconds.is_nan() || seconds < 0.0 => {
            fail!(Value, "timeout is {seconds}, but cannot be negative or NaN")
        }
        timeout => Ok(timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())),
    }
}

/// Adds what both of the host's ends have.
macro_rules! host_end {
    ($name:ident { $($methods:tt)* }) => {
        #[pymethods]
        impl $name {
            $($methods)*

            /// Closes this end, and wakes whatever waits. What is in the ring stays there.
            fn close(&self) {
                self.0.close();
            }

            fn __enter__(this: Py<Self>) -> Py<Self> {
                this
            }

            #[pyo3(signature = (*_exception))]
            fn __exit__(&self, _exception: &Bound<PyAny>) {
                self.close();
            }

            fn __repr__(&self) -> String {
                format!("{:?}", self.0)
            }
        }
    };
}

/// The host's end of a stream to the device. Other threads can use it while a program runs.
#[pyclass(module = "ipupy", frozen)]
pub struct StreamWriter(pub ipu_core::StreamWriter, pub Weak<Keeper>);

host_end!(StreamWriter {
    /// Sends one transfer, waiting for room for up to `timeout` seconds. A call that fails has sent nothing.
    ///
    /// It gives up with a StreamError if a run has failed and no other follows.
    #[pyo3(signature = (data, timeout = None))]
    fn put(&self, data: &Bound<PyAny>, timeout: Option<f64>) -> Result<()> {
        let array = transfer_array(data, self.0.stream())?;
        self.put_array(&array, duration(timeout)?)
    }

    /// Closes the stream because of an error. A run that then finds the stream empty fails with a StreamError,
    /// whose `__cause__` is `cause`.
    fn fail(&self, cause: Bound<PyBaseException>) {
        if let Some(keeper) = self.1.upgrade() {
            self.0.fail(keeper.keep_cause(&cause));
            keeper.drop_unused();
        }
        self.close();
    }
});

/// A feed that has its place in the queue, for another thread to carry out.
#[pyclass(module = "ipupy._native", frozen)]
pub struct PendingFeed(Mutex<Option<(Py<StreamWriter>, Kept)>>);

impl PendingFeed {
    pub fn new(writer: &Bound<StreamWriter>, transfers: Kept) -> PendingFeed {
        PendingFeed(Mutex::new(Some((writer.clone().unbind(), transfers))))
    }
}

#[pymethods]
impl PendingFeed {
    fn run(&self, py: Python) {
        let Some((writer, transfers)) = lock(&self.0).take() else { return };
        let writer = writer.get();
        match writer.put_all(py, transfers) {
            Ok(()) => writer.close(),
            Err(failure) => writer.fail(PyErr::from(failure).into_value(py).into_bound(py)),
        }
        if let Some(keeper) = writer.1.upgrade() {
            keeper.drop_unused();
        }
    }
}

impl StreamWriter {
    /// While it waits it holds neither the iterator nor the item, either of which could keep the Engine alive.
    fn put_all(&self, py: Python, transfers: Kept) -> Result<()> {
        py.detach(|| self.0.wait_for_turn())?;
        let stream = self.0.stream();
        loop {
            let Some(item) = transfers.get(py)?.cast_into::<PyIterator>().map_err(PyErr::from)?.next() else {
                return Ok(());
            };
            let array = transfer_array(&item?, stream)?;
            self.put_array(&array, None)?;
        }
    }

    fn put_array(&self, array: &HostArray, timeout: Option<Duration>) -> Result<()> {
        let (values, shape) = (array.values(), array.shape().to_vec());
        Ok(array.array.py().detach(|| self.0.put_values(values, &shape, timeout))?)
    }
}

/// The host's end of a stream from the device. Other threads can use it while a program runs.
///
/// Iteration ends once a run has ended since it was opened, none is under way, and the ring is empty.
#[pyclass(module = "ipupy", frozen)]
pub struct StreamReader(pub ipu_core::StreamReader);

impl StreamReader {
    /// A new array, if `fill` says that it has filled it.
    fn receive<'py>(
        &self,
        py: Python<'py>,
        fill: impl FnOnce(&mut [u8]) -> ipu_core::Result<bool> + Send,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let mut array = HostArray::empty(py, self.0.stream().element_type(), &self.0.format().shape())?;
        // SAFETY: the array is new.
        let bytes = unsafe { array.bytes_mut() };
        Ok(py.detach(|| fill(bytes))?.then(|| array.array.into_any()))
    }
}

host_end!(StreamReader {
    /// Receives one transfer, waiting for it for up to `timeout` seconds.
    ///
    /// It gives up with a StreamError if a run has failed and no other follows.
    #[pyo3(signature = (timeout = None))]
    fn get<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> Result<Option<Bound<'py, PyAny>>> {
        let timeout = duration(timeout)?;
        self.receive(py, |bytes| self.0.get_bytes(bytes, timeout).map(|()| true))
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyAny>>> {
        self.receive(py, |bytes| self.0.next_bytes(bytes))
    }
});
