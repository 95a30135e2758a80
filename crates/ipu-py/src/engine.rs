//! `Engine`. All of its long work runs without the GIL.

use std::sync::{Arc, Mutex};

use ipu_core::dynamic::{EngineLife, RunUnderWay, lock};
use ipu_core::{EngineOptions, ProgramRef, Programs};
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PySequence, PyString};

use crate::arguments::{Integer, extract_with, items, optional_count};
use crate::device::Device;
use crate::error::{Result, fail};
use crate::graph::Graph;
use crate::host::HostArray;
use crate::mpi::Mpi;
use crate::observer::PythonObserver;
use crate::profile::{MemoryReport, Profile, remember};
use crate::program::AnyProgram;
use crate::streams::{self, ArrayBuffer, Handle, StreamReader, StreamWriter};

/// A program's place in the list, or its name.
pub enum Selector {
    Index(usize),
    Name(String),
}

extract_with!(Selector, |object| match (object.extract(), object.extract()) {
    (Ok(Integer(index)), _) if index < 0 =>
        fail!(Index, "there is no program {index}: programs count up from 0"),
    (Ok(Integer(index)), _) => Ok(Selector::Index(index.try_into().unwrap_or(usize::MAX))),
    (_, Ok(name)) => Ok(Selector::Name(name)),
    _ => fail!(Type, "a program is chosen by its index or its name, not by {}", object.repr()?),
});

impl Selector {
    fn as_ref(&self) -> ProgramRef<'_> {
        match self {
            Selector::Index(index) => ProgramRef::Index(*index),
            Selector::Name(name) => ProgramRef::Name(name),
        }
    }
}

fn programs(given: &Bound<PyAny>) -> PyResult<Programs> {
    let program = |each: Bound<PyAny>| each.extract().map(|AnyProgram(program)| program);
    if let Ok(named) = given.cast::<PyMapping>() {
        Ok(Programs::named(
            items::<String, AnyProgram>(named)?.into_iter().map(|(name, each)| (name, each.0)),
        ))
    } else if given.cast::<PySequence>().is_ok() && !given.is_instance_of::<PyString>() {
        let most = ipu_core::limits::MAX_PROGRAM_SIZE;
        Ok(crate::lengths::collect_at_most(given, most, "a list of programs", |each| program(each.clone()))?
            .into_iter()
            .collect())
    } else {
        program(given.clone()).map(Programs::from)
    }
}

/// A graph and its programs (one, a list, or a dict by name), compiled. Later changes to the graph do not affect it.
///
/// `threads` is how many host threads run vertices; results do not depend on it. With `allow_out_of_memory`, a
/// tile that overflows is no error. `seed` is that of the built-in random numbers.
/// `count_instructions` times each C++ vertex that has no estimate by what it really executes.
/// `checked` runs the literal machine, which finds bugs that the chip hides. `progress=None` shows a bar for
/// long work on a terminal only. With `comm`, an mpi4py communicator, each process holds a share of the replicas.
#[pyclass(module = "ipupy", frozen, weakref)]
pub struct Engine {
    slot: Slot,
    memory: Arc<ipu_core::MemoryReport>,
    life: Arc<EngineLife>,
    replicas: std::ops::Range<usize>,
    /// They are held here, where the garbage collector can see them. The core has only weak references.
    callbacks: Mutex<Vec<Arc<Py<PyAny>>>>,
}

type Slot = Arc<Mutex<Option<Box<ipu_core::Engine>>>>;

/// The core's Engine, out of its slot for the length of one call.
struct Claim {
    engine: Option<Box<ipu_core::Engine>>,
    slot: Slot,
}

impl Claim {
    fn engine(&mut self) -> &mut ipu_core::Engine {
        self.engine.as_mut().expect("only dropping a claim empties it")
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        *lock(&self.slot) = self.engine.take();
    }
}

/// A run that has claimed its Engine, for another thread to carry out.
#[pyclass(module = "ipupy._native", frozen)]
pub struct PendingRun(Mutex<Option<(Claim, RunUnderWay, Selector)>>);

#[pymethods]
impl PendingRun {
    fn run(&self, py: Python) -> Result<()> {
        let Some((mut claim, under_way, program)) = lock(&self.0).take() else { return Ok(()) };
        let outcome = py.detach(|| claim.engine().run(program.as_ref()));
        remember(py, || claim.engine().profile().ok())?;
        // By the time that a reader's iteration ends, the Engine is free.
        drop((claim, under_way));
        Ok(outcome?)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.life.abandon();
    }
}

impl Engine {
    /// Waiting instead could deadlock, since the holder may be this very thread.
    fn claim(&self) -> Result<Claim> {
        let Some(engine) = lock(&self.slot).take() else {
            fail!(
                Device,
                "the Engine is busy: another thread is using it, or this call comes from within its own run"
            )
        };
        Ok(Claim { engine: Some(engine), slot: self.slot.clone() })
    }

    fn drop_unused_callbacks(&self) {
        // Dropping one can run any Python code, so that waits until the lock is free.
        let _unused: Vec<_> =
            lock(&self.callbacks).extract_if(.., |callback| Arc::weak_count(callback) == 0).collect();
    }

    fn pending(&self, program: Selector) -> Result<PendingRun> {
        Ok(PendingRun(Mutex::new(Some((self.claim()?, self.life.begin_run(), program)))))
    }

    fn detached<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut ipu_core::Engine) -> ipu_core::Result<T> + Send,
    ) -> Result<T> {
        let mut claim = self.claim()?;
        let engine = claim.engine();
        Ok(py.detach(|| work(engine))?)
    }
}

/// `shape`, after an axis of replicas if the graph was given a replication factor.
fn replicated(engine: &ipu_core::Engine, shape: &[usize]) -> Vec<usize> {
    engine
        .has_replica_axis()
        .then(|| engine.local_replicas().len())
        .into_iter()
        .chain(shape.iter().copied())
        .collect()
}

/// The shape of a transfer as the host sees it.
fn transfer_shape(
    engine: &ipu_core::Engine,
    stream: &ipu_core::DataStream,
    replica: Option<usize>,
) -> Vec<usize> {
    let is_for_all =
        replica.is_none() && stream.replicated_mode() == ipu_core::ReplicatedStreamMode::Replicate;
    if is_for_all { replicated(engine, &[stream.num_elements()]) } else { vec![stream.num_elements()] }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (graph, programs, *, threads = None, checked = false, count_instructions = false, allow_out_of_memory = false, seed = Integer(0), progress = None, comm = None))]
    #[pyo3(
        text_signature = "(graph, programs, *, threads=None, checked=False, count_instructions=False, allow_out_of_memory=False, seed=0, progress=None, comm=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        graph: &Graph,
        programs: &Bound<PyAny>,
        threads: Option<Integer>,
        checked: bool,
        count_instructions: bool,
        allow_out_of_memory: bool,
        seed: Integer,
        progress: Option<bool>,
        comm: Option<&Bound<PyAny>>,
    ) -> Result<Engine> {
        let py = programs.py();
        let programs = self::programs(programs)?;
        let mut options = EngineOptions::default();
        options.threads = optional_count(threads, "threads")?;
        options.allow_out_of_memory = allow_out_of_memory;
        options.seed = seed.count("seed")? as u64;
        options.observer = Some(Arc::new(PythonObserver::new(py, progress)?));
        options.checked = checked;
        options.count_instructions = count_instructions;
        if let Some(comm) = comm {
            options.transport = Some(Arc::new(Mpi::new(comm)?));
        }
        let compiled = py.detach(|| ipu_core::Engine::with_options(&graph.0, programs, options));
        if let Err(ipu_core::Error::TileMemory { memory, .. }) = &compiled {
            py.import("ipupy._autosave")?
                .call_method1("save", (MemoryReport(memory.clone()), "memory.json"))?;
        }
        let engine = compiled?;
        Ok(Engine {
            replicas: engine.local_replicas(),
            memory: engine.memory().clone(),
            life: engine.life().clone(),
            slot: Arc::new(Mutex::new(Some(Box::new(engine)))),
            callbacks: Mutex::default(),
        })
    }

    /// Allocates the variables and gives them their initial values. It displaces any Engine on that device.
    fn load(&self, py: Python, device: &Device) -> Result<()> {
        self.detached(py, |engine| engine.load(&lock(&device.0)))
    }

    /// Runs a program, chosen by index or name, to its end.
    #[pyo3(signature = (program = Selector::Index(0)))]
    #[pyo3(text_signature = "($self, program=0)")]
    fn run(&self, py: Python, program: Selector) -> Result<()> {
        self.pending(program)?.run(py)
    }

    /// Starts a run on a thread of its own, and returns its `concurrent.futures.Future`.
    #[pyo3(signature = (program = Selector::Index(0)))]
    #[pyo3(text_signature = "($self, program=0)")]
    fn run_async<'py>(&self, py: Python<'py>, program: Selector) -> Result<Bound<'py, PyAny>> {
        Ok(py.import("ipupy._background")?.call_method1("run", (self.pending(program)?,))?)
    }

    /// Borrows an array of whole transfers, laid out [transfer][replica][element]. Each Copy moves on by one, and wraps.
    ///
    /// An input is read afresh in each run. An output has to be writable, C-contiguous and of the exact type.
    fn connect_stream(&self, handle: Handle, array: &Bound<PyAny>) -> Result<()> {
        let mut claim = self.claim()?;
        let stream = handle.find(claim.engine(), false)?;
        claim.engine().connect_buffer(stream.handle(), ArrayBuffer::new(&stream, array))?;
        self.drop_unused_callbacks();
        Ok(())
    }

    /// Has `fn()` return each transfer, or `fn(array)` receive it: once for each Copy, in order, never ahead.
    ///
    /// With `replica=None`, a transfer holds the data of all replicas.
    #[pyo3(signature = (handle, r#fn, replica = None))]
    fn connect_stream_to_callback(
        &self,
        handle: Handle,
        r#fn: Bound<PyAny>,
        replica: Option<Integer>,
    ) -> Result<()> {
        let mut claim = self.claim()?;
        let replica = optional_count(replica, "replica")?;
        let stream = handle.find(claim.engine(), false)?;
        if !r#fn.is_callable() {
            fail!(
                Type,
                "the callback of {} must be callable, unlike {}",
                stream.describe(),
                r#fn.get_type().name()?
            );
        }
        let function = Arc::new(r#fn.unbind());
        let shape = transfer_shape(claim.engine(), &stream, replica);
        let callback = streams::callback(stream.clone(), shape, Arc::downgrade(&function));
        claim.engine().connect_callback(stream.handle(), replica, callback)?;
        lock(&self.callbacks).push(function);
        self.drop_unused_callbacks();
        Ok(())
    }

    /// The host's end of the stream's ring, a StreamWriter or a StreamReader, for use while a program runs.
    #[pyo3(signature = (handle, replica = None))]
    fn open_stream(&self, py: Python, handle: Handle, replica: Option<Integer>) -> Result<Py<PyAny>> {
        let mut claim = self.claim()?;
        let replica = optional_count(replica, "replica")?;
        let engine = claim.engine();
        let stream = handle.find(engine, false)?;
        let end = if stream.is_input() {
            Py::new(py, StreamWriter(engine.open_writer(stream.handle(), replica)?))?.into_any()
        } else {
            let shape = transfer_shape(engine, &stream, replica);
            Py::new(py, StreamReader(engine.open_reader(stream.handle(), replica)?, shape))?.into_any()
        };
        self.drop_unused_callbacks();
        Ok(end)
    }

    /// Fills the stream's ring from a thread of its own, after any earlier feed. Closing the result stops it.
    fn feed<'py>(&self, handle: Handle, iterable: &Bound<'py, PyAny>) -> Result<Bound<'py, StreamWriter>> {
        let py = iterable.py();
        let transfers = iterable.try_iter()?;
        let mut claim = self.claim()?;
        let stream = handle.find(claim.engine(), false)?;
        let writer = Bound::new(py, StreamWriter(claim.engine().open_next_writer(stream.handle())?))?;
        py.import("ipupy._background")?.call_method1("feed", (&writer, transfers))?;
        self.drop_unused_callbacks();
        Ok(writer)
    }

    /// Writes one row of a remote buffer.
    #[pyo3(signature = (handle, data, row = Integer(0), replica = Integer(0)))]
    #[pyo3(text_signature = "($self, handle, data, row=0, replica=0)")]
    fn copy_to_remote_buffer(
        &self,
        handle: Handle,
        data: &Bound<PyAny>,
        row: Integer,
        replica: Integer,
    ) -> Result<()> {
        let mut claim = self.claim()?;
        let stream = handle.find(claim.engine(), true)?;
        crate::lengths::check_transfer(data, &stream)?;
        let array = HostArray::new(data, stream.element_type(), &stream.describe())?;
        Ok(claim.engine().write_remote_row(
            stream.handle(),
            array.values(),
            row.index("row")?,
            replica.index("replica")?,
        )?)
    }

    /// Reads one row of a remote buffer. One that nothing has written holds zeros.
    #[pyo3(signature = (handle, row = Integer(0), replica = Integer(0)))]
    #[pyo3(text_signature = "($self, handle, row=0, replica=0)")]
    fn copy_from_remote_buffer<'py>(
        &self,
        py: Python<'py>,
        handle: Handle,
        row: Integer,
        replica: Integer,
    ) -> Result<Bound<'py, PyAny>> {
        let mut claim = self.claim()?;
        let stream = handle.find(claim.engine(), true)?;
        let mut array = HostArray::empty(py, stream.element_type(), &[stream.num_elements()])?;
        // SAFETY: the array is new.
        let bytes = unsafe { array.bytes_mut() };
        claim.engine().read_remote_row(
            stream.handle(),
            bytes,
            row.index("row")?,
            replica.index("replica")?,
        )?;
        Ok(array.array.into_any())
    }

    /// Writes the tensor of a host write. With replicas it takes data for each, or one replica's for all.
    fn write_tensor(&self, handle: &str, data: &Bound<PyAny>) -> Result<()> {
        let mut claim = self.claim()?;
        let engine = claim.engine();
        let tensor = engine.write_handle(handle)?;
        let mut shapes = vec![tensor.shape().to_vec(), replicated(engine, tensor.shape())];
        shapes.dedup();
        let array =
            HostArray::for_shapes(data, tensor.element_type(), &format!("host write {handle:?}"), &shapes)?;
        let values = array.values();
        Ok(data.py().detach(|| engine.write_values(handle, values))?)
    }

    /// A new array with the tensor of a host read. With a replication factor, it has a first axis of replicas.
    fn read_tensor<'py>(&self, py: Python<'py>, handle: &str) -> Result<Bound<'py, PyAny>> {
        let mut claim = self.claim()?;
        let engine = claim.engine();
        let tensor = engine.read_handle(handle)?;
        let mut array = HostArray::empty(py, tensor.element_type(), &replicated(engine, tensor.shape()))?;
        // SAFETY: the array is new.
        let bytes = unsafe { array.bytes_mut() };
        py.detach(|| engine.read_bytes(handle, bytes))?;
        Ok(array.array.into_any())
    }

    /// The cycles and memory of the latest run.
    fn profile(&self, py: Python) -> Result<Profile> {
        self.detached(py, |engine| engine.profile()).map(Profile)
    }

    /// The Profile that a run would give, without a device, data or a run.
    ///
    /// Each while loop makes `iterations` trips. Any other branch on data is a ProgramError.
    #[pyo3(signature = (program = Selector::Index(0), *, iterations = None))]
    #[pyo3(text_signature = "($self, program=0, *, iterations=None)")]
    fn estimate(&self, py: Python, program: Selector, iterations: Option<Integer>) -> Result<Profile> {
        let iterations = optional_count(iterations, "iterations")?.map(|trips| trips as u64);
        let profile = self.detached(py, |engine| engine.estimate(program.as_ref(), iterations))?;
        remember(py, || Some(profile.clone()))?;
        Ok(Profile(profile))
    }

    /// The memory that each tile needs for all of the programs.
    #[getter]
    fn memory(&self) -> MemoryReport {
        MemoryReport(self.memory.clone())
    }

    /// The replicas that this process holds: all of them, unless there is a `comm`.
    #[getter]
    fn local_replicas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyRange>> {
        pyo3::types::PyRange::new(py, self.replicas.start as isize, self.replicas.end as isize)
    }

    /// For tests of checked mode: the bytes that it has moved, and the most that each tile has held.
    fn _audit(&self) -> Result<Option<(u64, Vec<u64>)>> {
        Ok(self.claim()?.engine().audit().map(|audit| (audit.moved_bytes, audit.peak_bytes.clone())))
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> std::result::Result<(), pyo3::PyTraverseError> {
        self.callbacks
            .try_lock()
            .map_or(Ok(()), |callbacks| callbacks.iter().try_for_each(|callback| visit.call(&**callback)))
    }

    fn __clear__(&self) {
        let _callbacks = std::mem::take(&mut *lock(&self.callbacks));
    }

    fn __repr__(&self) -> String {
        self.claim().map_or_else(|_| "Engine(busy)".to_owned(), |mut claim| format!("{:?}", claim.engine()))
    }
}
