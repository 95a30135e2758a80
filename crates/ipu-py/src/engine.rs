//! `Engine`. All of its long work runs without the GIL.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use ipu_core::{EngineOptions, ProgramRef, Programs};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::arguments::{Integer, extract_with, optional_count};
use crate::device::Device;
use crate::error::{Result, fail};
use crate::graph::Graph;
use crate::host::HostArray;
use crate::observer::Interpreter;
use crate::profile::{MemoryReport, Profile};
use crate::program::AnyProgram;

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
    if let Ok(named) = given.cast::<PyDict>() {
        let entry = |(name, each): (Bound<PyAny>, _)| Ok((name.extract::<String>()?, program(each)?));
        Ok(Programs::named(named.iter().map(entry).collect::<PyResult<Vec<_>>>()?))
    } else if given.is_instance_of::<PyList>() || given.is_instance_of::<PyTuple>() {
        given.try_iter()?.map(|each| program(each?)).collect()
    } else {
        program(given.clone()).map(Programs::from)
    }
}

/// A graph and its programs (one, a list, or a dict by name), compiled. Later changes to the graph do not affect it.
///
/// `threads` is how many host threads run vertices; results do not depend on it. With `allow_out_of_memory`, a
/// tile that overflows is no error. `seed` is that of the built-in random numbers.
#[pyclass(module = "ipupy", frozen, weakref)]
pub struct Engine {
    engine: Mutex<ipu_core::Engine>,
    memory: Arc<ipu_core::MemoryReport>,
}

impl Engine {
    /// Waiting instead could deadlock, since the holder may be this very thread.
    fn claim(&self) -> Result<MutexGuard<'_, ipu_core::Engine>> {
        match self.engine.try_lock() {
            Ok(engine) => Ok(engine),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => {
                fail!(
                    Device,
                    "the Engine is busy: another thread is using it, or this call comes from within its own run"
                )
            }
        }
    }

    fn detached<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut ipu_core::Engine) -> ipu_core::Result<T> + Send,
    ) -> Result<T> {
        let engine = &mut *self.claim()?;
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

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (graph, programs, *, threads = None, allow_out_of_memory = false, seed = Integer(0)))]
    #[pyo3(text_signature = "(graph, programs, *, threads=None, allow_out_of_memory=False, seed=0)")]
    fn new(
        graph: &Graph,
        programs: &Bound<PyAny>,
        threads: Option<Integer>,
        allow_out_of_memory: bool,
        seed: Integer,
    ) -> Result<Engine> {
        let (py, programs, mut options) =
            (programs.py(), self::programs(programs)?, EngineOptions::default());
        options.threads = optional_count(threads, "threads")?;
        options.allow_out_of_memory = allow_out_of_memory;
        options.seed = seed.count("seed")? as u64;
        options.observer = Some(Arc::new(Interpreter));
        let engine = py.detach(|| ipu_core::Engine::with_options(&graph.0, programs, options))?;
        Ok(Engine { memory: engine.memory().clone(), engine: Mutex::new(engine) })
    }

    /// Allocates the variables and gives them their initial values. It displaces any Engine on that device.
    fn load(&self, py: Python, device: &Device) -> Result<()> {
        self.detached(py, |engine| engine.load(&device.0))
    }

    /// Runs a program, chosen by index or name, to its end.
    #[pyo3(signature = (program = Selector::Index(0)))]
    #[pyo3(text_signature = "($self, program=0)")]
    fn run(&self, py: Python, program: Selector) -> Result<()> {
        self.detached(py, |engine| engine.run(program.as_ref()))
    }

    /// Writes the tensor of a host write. With replicas it takes data for each, or one replica's for all.
    fn write_tensor(&self, handle: &str, data: &Bound<PyAny>) -> Result<()> {
        let engine = &mut *self.claim()?;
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
        let engine = &mut *self.claim()?;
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
        self.detached(py, |engine| engine.estimate(program.as_ref(), iterations)).map(Profile)
    }

    /// The memory that each tile needs for all of the programs.
    #[getter]
    fn memory(&self) -> MemoryReport {
        MemoryReport(self.memory.clone())
    }

    fn __repr__(&self) -> String {
        self.claim().map_or_else(|_| "Engine(busy)".to_owned(), |engine| format!("{engine:?}"))
    }
}
