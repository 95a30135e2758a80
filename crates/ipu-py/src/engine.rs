//! `Engine`. All of its long work runs without the GIL.

use std::sync::{Arc, Mutex};

use ipu_core::dynamic::{ClaimedEngine, PromisedRun, SharedEngine, lock};
use ipu_core::{EngineOptions, ProgramRef, Programs};
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PySequence, PySet, PyString};

use crate::arguments::{Integer, extract_with, items, optional_count};
use crate::device::Device;
use crate::error::{Result, fail};
use crate::graph::Graph;
use crate::host::HostArray;
use crate::kept::{Keeper, restore_cause};
use crate::mpi::Mpi;
use crate::observer::PythonObserver;
use crate::profile::{MemoryReport, Profile};
use crate::program::AnyProgram;
use crate::streams::{self, ArrayBuffer, Handle, PendingFeed, StreamReader, StreamWriter};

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

/// Compiles a graph with its programs, and runs them. `programs` is one program, a list, or a dict by name. Later
/// changes to the graph do not affect the Engine.
///
/// `threads` is the number of host threads that run vertices, and does not affect the results. With
/// `allow_out_of_memory`, a graph that overflows a tile is no error. `seed` seeds the built-in random numbers.
/// `count_instructions` times each C++ or JIT vertex that has no estimate by what it really executes. `checked`
/// simulates each tile and message literally, which finds bugs such as reads of unwritten data. `progress` shows or
/// hides a bar for long work; by default only a terminal gets one. With `comm`, an mpi4py communicator, each
/// process holds a share of the replicas.
///
/// With `trace`, a profile's timeline and trace show each execution of a step, up to the first 100,000.
#[pyclass(module = "ipupy", frozen, weakref)]
pub struct Engine {
    shared: SharedEngine,
    keeper: Arc<Keeper>,
    /// The graph's kinds of vertex, whose functions the core calls.
    kinds: Py<PySet>,
}

/// A run that has claimed its Engine, for another thread to carry out.
#[pyclass(module = "ipupy._native", frozen)]
pub struct PendingRun(Mutex<Option<BackgroundRun>>);

/// It can outlast the Engine's Python object, so it has its own references to what the run needs.
struct BackgroundRun {
    promised: PromisedRun,
    program: Selector,
    keeper: Arc<Keeper>,
    _kinds: Py<PySet>,
}

#[pymethods]
impl PendingRun {
    fn run(&self, py: Python) -> Result<()> {
        let Some(BackgroundRun { promised, program, keeper, _kinds }) = lock(&self.0).take() else {
            return Ok(());
        };
        run_detached(py, &keeper, || promised.run(program.as_ref()))
    }
}

fn run_detached(
    py: Python,
    keeper: &Keeper,
    run: impl FnOnce() -> ipu_core::Result<()> + Send,
) -> Result<()> {
    py.detach(run).map_err(|error| {
        let error = restore_cause(py, error);
        keeper.drop_unused();
        error.into()
    })
}

impl Engine {
    fn detached<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut ipu_core::Engine) -> ipu_core::Result<T> + Send,
    ) -> Result<T> {
        let mut engine = self.shared.claim()?;
        Ok(py.detach(|| work(&mut engine))?)
    }

    /// Carries out a call that may replace a connection, and then frees the objects of the old one.
    fn connecting<T>(&self, connect: impl FnOnce(&mut ClaimedEngine) -> Result<T>) -> Result<T> {
        let outcome = connect(&mut self.shared.claim()?);
        self.keeper.drop_unused();
        outcome
    }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (graph, programs, *, threads = None, checked = false, count_instructions = false, allow_out_of_memory = false, trace = false, seed = Integer(0), progress = None, comm = None))]
    #[pyo3(
        text_signature = "(graph, programs, *, threads=None, checked=False, count_instructions=False, allow_out_of_memory=False, trace=False, seed=0, progress=None, comm=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        graph: &Graph,
        programs: &Bound<PyAny>,
        threads: Option<Integer>,
        checked: bool,
        count_instructions: bool,
        allow_out_of_memory: bool,
        trace: bool,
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
        options.trace = trace;
        options.checked = checked;
        options.count_instructions = count_instructions;
        if let Some(comm) = comm {
            options.transport = Some(Arc::new(Mpi::new(comm)?));
        }
        let engine = py.detach(|| ipu_core::Engine::with_options(&graph.0, programs, options))?;
        Ok(Engine { shared: SharedEngine::new(engine), keeper: Arc::default(), kinds: graph.1.clone_ref(py) })
    }

    /// Allocates the variables and gives them their initial values. It displaces any Engine on that device.
    fn load(&self, py: Python, device: &Device) -> Result<()> {
        self.detached(py, |engine| engine.load(&lock(&device.0)))
    }

    /// Runs a program, chosen by index or name, to its end.
    #[pyo3(signature = (program = Selector::Index(0)))]
    #[pyo3(text_signature = "($self, program=0)")]
    fn run(&self, py: Python, program: Selector) -> Result<()> {
        run_detached(py, &self.keeper, || self.shared.run(program.as_ref()))
    }

    /// Starts a run on a thread of its own, and returns its `concurrent.futures.Future`.
    #[pyo3(signature = (program = Selector::Index(0)))]
    #[pyo3(text_signature = "($self, program=0)")]
    fn run_async<'py>(&self, py: Python<'py>, program: Selector) -> Result<Bound<'py, PyAny>> {
        let background = py.import("ipupy._background")?;
        let (keeper, _kinds) = (self.keeper.clone(), self.kinds.clone_ref(py));
        let run = BackgroundRun { promised: self.shared.promise_run()?, program, keeper, _kinds };
        Ok(background.call_method1("run", (PendingRun(Mutex::new(Some(run))),))?)
    }

    /// Connects a stream to an array that holds a whole number of transfers, laid out as
    /// `[transfer][replica][element]`.
    ///
    /// Each Copy uses the next transfer, and starts again after the last. The array is not copied, so an input is
    /// read afresh in each run. An output has to be writable, C-contiguous and of the exact type.
    fn connect_stream(&self, handle: Handle, array: &Bound<PyAny>) -> Result<()> {
        self.connecting(|engine| {
            let stream = handle.fifo(engine)?;
            Ok(engine.connect_buffer(stream.handle(), ArrayBuffer::new(&stream, self.keeper.keep(array)))?)
        })
    }

    /// Connects a stream to a function. For an input, `fn()` returns a transfer. For an output, `fn(array)`
    /// receives one.
    ///
    /// It is called once for each Copy, in order, and never ahead of time. With `replica=None`, a transfer holds
    /// the data of all replicas.
    #[pyo3(signature = (handle, r#fn, replica = None))]
    fn connect_stream_to_callback(
        &self,
        handle: Handle,
        r#fn: Bound<PyAny>,
        replica: Option<Integer>,
    ) -> Result<()> {
        let replica = optional_count(replica, "replica")?;
        self.connecting(|engine| {
            let stream = handle.fifo(engine)?;
            if !r#fn.is_callable() {
                fail!(
                    Type,
                    "the callback of {} must be callable, unlike {}",
                    stream.describe(),
                    r#fn.get_type().name()?
                );
            }
            let format = engine.transfer_format(stream.handle(), replica)?;
            let callback = streams::callback(format, self.keeper.keep(&r#fn));
            Ok(engine.connect_callback(stream.handle(), replica, callback)?)
        })
    }

    /// Connects a host function to `fn`, which gets an array for each input, and returns its output or a tuple of
    /// them.
    #[pyo3(signature = (handle, r#fn, replica = None))]
    fn connect_host_function(
        &self,
        handle: &str,
        r#fn: Bound<PyAny>,
        replica: Option<Integer>,
    ) -> Result<()> {
        let replica = optional_count(replica, "replica")?;
        if !r#fn.is_callable() {
            fail!(Type, "host function {handle:?} must be callable, unlike {}", r#fn.get_type().name()?);
        }
        let body = crate::host_function::body(self.keeper.keep(&r#fn));
        self.connecting(|engine| Ok(engine.connect_host_function(handle, replica, body)?))
    }

    /// Opens a stream for use while a program runs. Returns a StreamWriter for an input, or a StreamReader for an
    /// output.
    #[pyo3(signature = (handle, replica = None))]
    fn open_stream(&self, py: Python, handle: Handle, replica: Option<Integer>) -> Result<Py<PyAny>> {
        let replica = optional_count(replica, "replica")?;
        self.connecting(|engine| {
            let stream = handle.fifo(engine)?;
            Ok(if stream.is_input() {
                let writer = engine.open_writer(stream.handle(), replica)?;
                Py::new(py, StreamWriter(writer, Arc::downgrade(&self.keeper)))?.into_any()
            } else {
                Py::new(py, StreamReader(engine.open_reader(stream.handle(), replica)?))?.into_any()
            })
        })
    }

    /// Sends the items of `iterable` through a stream, from a thread of its own, after any earlier feed has ended.
    ///
    /// Closing the StreamWriter that it returns stops the feed.
    fn feed<'py>(&self, handle: Handle, iterable: &Bound<'py, PyAny>) -> Result<Bound<'py, StreamWriter>> {
        let py = iterable.py();
        let transfers = iterable.try_iter()?;
        let writer = self.connecting(|engine| {
            let stream = handle.fifo(engine)?;
            Ok(engine.open_feed(stream.handle())?)
        })?;
        let writer = Bound::new(py, StreamWriter(writer, Arc::downgrade(&self.keeper)))?;
        let feed = PendingFeed::new(&writer, self.keeper.keep(&transfers));
        py.import("ipupy._background")?
            .call_method1("start", ("feed", Bound::new(py, feed)?.getattr("run")?))?;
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
        let mut engine = self.shared.claim()?;
        let stream = handle.remote_buffer(&engine)?;
        let array = streams::transfer_array(data, &stream)?;
        Ok(engine.write_remote_row(
            stream.handle(),
            array.values(),
            array.shape(),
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
        let engine = self.shared.claim()?;
        let stream = handle.remote_buffer(&engine)?;
        let mut array = HostArray::empty(py, stream.element_type(), &[stream.num_elements()])?;
        // SAFETY: the array is new.
        let bytes = unsafe { array.bytes_mut() };
        engine.read_remote_row(stream.handle(), bytes, row.index("row")?, replica.index("replica")?)?;
        Ok(array.array.into_any())
    }

    /// Writes `data` to the tensor that `Graph.create_host_write` has given this handle.
    ///
    /// With replicas, it takes data with a first axis of replicas, or else one replica's data, which all of them
    /// get.
    fn write_tensor(&self, handle: &str, data: &Bound<PyAny>) -> Result<()> {
        let mut engine = self.shared.claim()?;
        let what = format!("host write {handle:?}");
        crate::lengths::check_fills_one_of(data, &engine.host_write_shapes(handle)?, &what)?;
        let array = HostArray::new(data, engine.host_write_type(handle)?, &what)?;
        let (values, shape) = (array.values(), array.shape().to_vec());
        Ok(data.py().detach(|| engine.write_values(handle, values, &shape))?)
    }

    /// Returns a copy of the tensor that `Graph.create_host_read` has given this handle.
    ///
    /// If the graph has a replication factor, the array has a first axis of replicas.
    fn read_tensor<'py>(&self, py: Python<'py>, handle: &str) -> Result<Bound<'py, PyAny>> {
        let mut engine = self.shared.claim()?;
        let (element_type, shape) = engine.host_read_format(handle)?;
        let mut array = HostArray::empty(py, element_type, &shape)?;
        // SAFETY: the array is new.
        let bytes = unsafe { array.bytes_mut() };
        py.detach(|| engine.read_bytes(handle, bytes))?;
        Ok(array.array.into_any())
    }

    /// The cycles and memory of the latest run.
    fn profile(&self, py: Python) -> Result<Profile> {
        self.detached(py, |engine| engine.profile()).map(|profile| Profile(profile.into()))
    }

    /// The Profile that a run would give, without a device, data or a run.
    ///
    /// Each while loop makes `iterations` trips. Any other branch on data is a ProgramError.
    #[pyo3(signature = (program = Selector::Index(0), *, iterations = None))]
    #[pyo3(text_signature = "($self, program=0, *, iterations=None)")]
    fn estimate(&self, py: Python, program: Selector, iterations: Option<Integer>) -> Result<Profile> {
        let iterations = optional_count(iterations, "iterations")?.map(|trips| trips as u64);
        self.detached(py, |engine| engine.estimate(program.as_ref(), iterations))
            .map(|profile| Profile(profile.into()))
    }

    /// The memory that each tile needs for all of the programs.
    #[getter]
    fn memory(&self) -> MemoryReport {
        MemoryReport(self.shared.memory().clone())
    }

    /// The replicas that this process holds: all of them, unless there is a `comm`.
    #[getter]
    fn local_replicas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyRange>> {
        let replicas = self.shared.local_replicas();
        pyo3::types::PyRange::new(py, replicas.start as isize, replicas.end as isize)
    }

    /// For tests of checked mode: the bytes that it has moved, and the most that each tile has held.
    fn _audit(&self) -> Result<Option<(u64, Vec<u64>)>> {
        Ok(self.shared.claim()?.audit().map(|audit| (audit.moved_bytes, audit.peak_bytes.clone())))
    }

    fn __traverse__(&self, visit: pyo3::PyVisit) -> std::result::Result<(), pyo3::PyTraverseError> {
        visit.call(&self.kinds)?;
        self.keeper.traverse(&visit)
    }

    fn __clear__(&self) {
        self.keeper.clear();
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.shared)
    }
}
