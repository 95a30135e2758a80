//! An Engine that a binding's threads share, and its calls that take bytes.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::compile::ProgramRef;
use crate::graph::DataStream;
use crate::numeric::{Type, Values};
use crate::runtime::{
    Audit, Callback, Engine, HostBuffer, ProfiledRuns, RunUnderWay, Runs, StreamWriter, TransferFormat,
};
use crate::support::error::{Result, fail};
use crate::support::ids::Cycles;
use crate::support::memory_report::MemoryReport;
use crate::support::threads::lock;

/// Holds the Engine, except while it is claimed.
type Slot = Arc<Mutex<Option<Box<Engine>>>>;

/// An [`Engine`] that any thread can reach, and that does one thing at a time.
///
/// Each call claims it. A second claim fails instead of waiting, because it may come from a callback of the very
/// run that holds the first. Dropping this ends all waits on the Engine's streams, even during a run.
///
/// ```
/// use ipu_core::dynamic::SharedEngine;
/// use ipu_core::{Engine, Error, Graph, IpuModel, Sequence};
///
/// let device = IpuModel::default().create_device()?;
/// let engine = SharedEngine::new(Engine::new(&Graph::new(device.target()), Sequence::new())?);
/// engine.claim()?.load(&device)?;
/// let promised = engine.promise_run()?;
/// assert!(matches!(engine.claim(), Err(Error::Device(_))));
/// std::thread::spawn(move || promised.run(0)).join().unwrap()?;
/// assert_eq!(engine.claim()?.profile()?.total_cycles().0, 0);
/// # Ok::<(), Error>(())
/// ```
pub struct SharedEngine {
    slot: Slot,
    runs: Arc<Runs>,
    memory: Arc<MemoryReport>,
    replicas: Range<usize>,
}

impl SharedEngine {
    /// Takes an Engine over.
    pub fn new(engine: Engine) -> SharedEngine {
        SharedEngine {
            runs: engine.runs().clone(),
            memory: engine.memory().clone(),
            replicas: engine.local_replicas(),
            slot: Arc::new(Mutex::new(Some(Box::new(engine)))),
        }
    }

    /// The Engine, until the result is dropped. If it is busy, that is an [`Error::Device`](crate::Error::Device).
    pub fn claim(&self) -> Result<ClaimedEngine> {
        if self.runs.is_stranded() {
            fail!(
                Device,
                "the Engine is busy with a run that belongs to the parent of this forked process; build another here"
            );
        }
        let Some(engine) = lock(&self.slot).take() else {
            fail!(
                Device,
                "the Engine is busy: another thread is using it, or this call comes from within its own run"
            )
        };
        Ok(ClaimedEngine { engine: Some(engine), slot: self.slot.clone() })
    }

    /// Claims the Engine and runs a program. By the time that a reader's iteration ends, the Engine is free again.
    pub fn run<'a>(&self, program: impl Into<ProgramRef<'a>>) -> Result<()> {
        let mut engine = self.claim()?;
        let under_way = self.runs.expect_run();
        let outcome = engine.run(program);
        drop((engine, under_way));
        outcome
    }

    /// Claims the Engine for a run that another thread will carry out. Its streams take that run to be under way.
    pub fn promise_run(&self) -> Result<PromisedRun> {
        Ok(PromisedRun { engine: self.claim()?, under_way: self.runs.expect_run(), has_run: false })
    }

    /// Like [`Engine::memory`]. It needs no claim.
    pub fn memory(&self) -> &Arc<MemoryReport> {
        &self.memory
    }

    /// Like [`Engine::local_replicas`]. It needs no claim.
    pub fn local_replicas(&self) -> Range<usize> {
        self.replicas.clone()
    }
}

impl Drop for SharedEngine {
    fn drop(&mut self) {
        self.runs.abandon();
    }
}

impl fmt::Debug for SharedEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*lock(&self.slot) {
            Some(engine) => engine.fmt(f),
            None => f.write_str("Engine(busy)"),
        }
    }
}

/// A run that has claimed its Engine. If it is refused, or is dropped unused, the streams see it as a failed run.
pub struct PromisedRun {
    // Fields are dropped in this order, so the Engine is free before the streams hear that the run is over.
    engine: ClaimedEngine,
    under_way: RunUnderWay,
    has_run: bool,
}

impl PromisedRun {
    /// Runs a program to its end, and frees the Engine.
    pub fn run<'a>(mut self, program: impl Into<ProgramRef<'a>>) -> Result<()> {
        let outcome = self.engine.run(program);
        self.has_run = true;
        outcome.inspect_err(|error| self.under_way.fail(&error.to_string()))
    }
}

impl Drop for PromisedRun {
    fn drop(&mut self) {
        if !self.has_run {
            self.under_way.fail("it was never carried out");
        }
    }
}

impl fmt::Debug for PromisedRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PromisedRun").field(&self.engine).finish()
    }
}

/// The sole use of a [`SharedEngine`]. It has all the methods of [`Engine`], and others whose data is bytes.
///
/// Data is dense and in row-major order. Where it comes with a shape, that is checked, and flat data always fits.
#[derive(Debug)]
pub struct ClaimedEngine {
    engine: Option<Box<Engine>>,
    slot: Slot,
}

impl Deref for ClaimedEngine {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        self.engine.as_ref().expect("only dropping a claim empties it")
    }
}

impl DerefMut for ClaimedEngine {
    fn deref_mut(&mut self) -> &mut Engine {
        self.engine.as_mut().expect("only dropping a claim empties it")
    }
}

impl Drop for ClaimedEngine {
    fn drop(&mut self) {
        *lock(&self.slot) = self.engine.take();
    }
}

impl ClaimedEngine {
    /// The type of the elements that a host write takes.
    pub fn host_write_type(&self, handle: &str) -> Result<Type> {
        Ok(self.written_tensor(handle)?.element_type())
    }

    /// The shapes that a host write takes, so that a binding can refuse other data before it converts it.
    pub fn host_write_shapes(&self, handle: &str) -> Result<Vec<Vec<usize>>> {
        Ok(self.shapes_that_fill(self.written_tensor(handle)?))
    }

    /// Like [`Engine::write_tensor`]. The shape is the tensor's, with or without a first axis of replicas.
    pub fn write_values(&mut self, handle: &str, values: Values, shape: &[usize]) -> Result<()> {
        self.write_shaped(handle, values, shape)
    }

    /// The type and the shape of what a host read gives. A replicated graph's has a first axis of replicas.
    pub fn host_read_format(&self, handle: &str) -> Result<(Type, Vec<usize>)> {
        let tensor = self.read_tensor_of(handle)?;
        Ok((tensor.element_type(), self.with_replica_axis(tensor.shape())))
    }

    /// Like [`Engine::read_tensor`], into a buffer of exactly the right size.
    pub fn read_bytes(&mut self, handle: &str, bytes: &mut [u8]) -> Result<()> {
        self.read_into(handle, bytes)
    }

    /// The FIFO with this handle.
    pub fn stream(&self, handle: &str) -> Result<&DataStream> {
        self.find_fifo(handle)
    }

    /// What a transfer of a FIFO looks like, for one replica or for all.
    pub fn transfer_format(&self, handle: &str, replica: Option<usize>) -> Result<TransferFormat> {
        self.format_of(handle, replica)
    }

    /// Like [`Engine::connect_stream`], for memory that the binding owns.
    pub fn connect_buffer(&mut self, handle: &str, buffer: impl HostBuffer + 'static) -> Result<()> {
        self.connect_host_buffer(handle, buffer)
    }

    /// Like [`Engine::connect_stream_to_callback`]. [`TransferFormat::check`] checks the data that a user returns.
    pub fn connect_callback(
        &mut self,
        handle: &str,
        replica: Option<usize>,
        callback: Callback,
    ) -> Result<()> {
        self.connect_byte_callback(handle, replica, callback)
    }

    /// Opens a writer for all replicas, for a background thread to fill. It queues behind earlier feeds, and
    /// goes on waiting for room after a failed run.
    pub fn open_feed(&mut self, handle: &str) -> Result<StreamWriter> {
        self.open_queued_writer(handle)
    }

    /// The stream that reads the remote buffer with this handle.
    pub fn remote_buffer_stream(&self, handle: &str) -> Result<&DataStream> {
        self.find_remote_buffer(handle)
    }

    /// Like [`Engine::copy_to_remote_buffer`].
    pub fn write_remote_row(
        &mut self,
        handle: &str,
        values: Values,
        shape: &[usize],
        row: usize,
        replica: usize,
    ) -> Result<()> {
        self.store_row(handle, values, shape, row, replica)
    }

    /// Like [`Engine::copy_from_remote_buffer`], into a buffer of exactly the right size.
    pub fn read_remote_row(&self, handle: &str, bytes: &mut [u8], row: usize, replica: usize) -> Result<()> {
        self.fetch_row(handle, bytes, row, replica)
    }

    /// Chooses which runs the profile covers from now on.
    pub fn profile_runs(&mut self, runs: ProfiledRuns) {
        self.profiling.runs = runs;
    }

    /// Forgets the runs that the profile covers.
    pub fn reset_profile(&mut self) {
        self.profiling.tally = None;
    }

    /// Has the profile saved in `folder`, as `IPUPY_REPORT` does. That variable goes first.
    pub fn save_profile_in(&mut self, folder: PathBuf) {
        self.profiling.folder = Some(folder);
    }

    /// The length of all runs so far.
    pub fn elapsed_cycles(&self) -> Cycles {
        self.profiling.elapsed
    }

    /// What checked mode has moved and held. There is none unless the Engine is checked and loaded.
    pub fn audit(&self) -> Option<&Audit> {
        self.machine_audit()
    }
}
