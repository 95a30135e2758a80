//! The Engine: a compiled graph, and its state once loaded.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::Machine;
use super::checked::{Audit, CheckedMachine};
use super::fast::FastMachine;
use super::host_data::{check_bytes, check_replica_axis, check_shape};
use super::interpreter::Interpreter;
use super::peers::{MeetingReason, Peers, Transport};
use super::profiling::Profiling;
use super::streams::{Runs, Streams};
use crate::compile::{Access, Executable, Options, ProgramRef, Programs, SegmentId, compile};
use crate::device::{Device, Lease};
use crate::graph::Graph;
use crate::numeric::FloatingPointBehaviour;
use crate::numeric::{Element, EquivalentDeviceType, Values};
use crate::profile::{ExecutionLog, Profile, Tally, autosave};
use crate::support::alloc::filled;
use crate::support::error::{Error, Result, ensure, fail};
use crate::support::limits::MAX_THREADS;
use crate::support::memory_report::MemoryReport;
use crate::support::observer::{Observer, Unobserved, Watch};
use crate::support::text::{counted, suggestion};
use crate::support::threads::host_cores;
use crate::tensor::Tensor;
use crate::vertex::generator::InitialState;
use crate::vertex::kernel::Mode;

/// The options of [`Engine::with_options`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct EngineOptions {
    /// How many host threads run vertices. The default is one for each core. Results do not depend on it.
    pub threads: Option<usize>,
    /// Whether to run the literal machine, which is slower, and finds bugs that the chip hides. Setting the
    /// environment variable `IPUPY_CHECK` to anything but 0 turns it on for every Engine.
    pub checked: bool,
    /// Whether a run times each C++ vertex that has no estimate by the instructions that it really executes.
    pub count_instructions: bool,
    /// Whether to go on when a tile needs more memory than it has.
    pub allow_out_of_memory: bool,
    /// Whether a profile also keeps each execution of a step apart, for its timeline and its trace. It keeps the
    /// first [`MAX_TRACED_EXECUTIONS`](crate::limits::MAX_TRACED_EXECUTIONS).
    pub trace: bool,
    /// The seed of the built-in random numbers.
    pub seed: u64,
    /// The floating-point control after a load.
    pub floating_point: FloatingPointBehaviour,
    /// Shares the replicas equally among processes, all of which build the same Engine and make the same runs.
    pub transport: Option<Arc<dyn Transport>>,
    /// Hears of progress and printed tensors, and can interrupt.
    pub observer: Option<Arc<dyn Observer>>,
}

impl fmt::Debug for EngineOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EngineOptions")
            .field("threads", &self.threads)
            .field("checked", &self.checked)
            .field("count_instructions", &self.count_instructions)
            .field("allow_out_of_memory", &self.allow_out_of_memory)
            .field("trace", &self.trace)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}

struct Loaded {
    lease: Lease,
    machine: Box<dyn Machine>,
}

/// A graph and its programs, compiled. Later changes to the graph do not affect it.
pub struct Engine {
    executable: Arc<Executable>,
    pub(super) observer: Arc<dyn Observer>,
    pub(super) streams: Streams,
    threads: usize,
    checked: bool,
    trace: bool,
    initial: InitialState,
    replicas: Range<usize>,
    peers: Option<Peers>,
    loaded: Option<Loaded>,
    /// What the slowest replica has done in the run that is ending.
    ending_run: Option<Tally>,
    pub(crate) profiling: Profiling,
    outlines: BTreeMap<usize, ProgramOutline>,
}

/// What is worked out about a program when it first runs.
struct ProgramOutline {
    /// How many steps it takes, unless that depends on data.
    length: Option<u64>,
    streams: Vec<usize>,
}

impl ProgramOutline {
    fn of(executable: &Executable, program: usize) -> ProgramOutline {
        let code = &executable.code;
        let length = Tally::estimated(executable, &Default::default(), program, None).ok().map(|tally| {
            let steps = |segment: SegmentId| {
                tally.counts[segment.0].saturating_mul(code.sites_of(segment).len() as u64)
            };
            code.segments_of(program).into_iter().map(steps).fold(0, u64::saturating_add)
        });
        ProgramOutline { length, streams: executable.code.streams_of(program) }
    }
}

impl Engine {
    /// Checks and compiles `programs`, with the default options.
    pub fn new(graph: &Graph, programs: impl Into<Programs>) -> Result<Engine> {
        Engine::with_options(graph, programs, EngineOptions::default())
    }

    /// Checks and compiles `programs`.
    pub fn with_options(
        graph: &Graph,
        programs: impl Into<Programs>,
        options: EngineOptions,
    ) -> Result<Engine> {
        let threads = options.threads.unwrap_or_else(|| host_cores().min(MAX_THREADS));
        let observer = options.observer.clone().unwrap_or_else(|| Arc::new(Unobserved));
        let checked = options.checked
            || std::env::var_os("IPUPY_CHECK").is_some_and(|value| !value.is_empty() && value != "0");
        // Whatever fails here, the other processes have to hear of it.
        let compiled = (|| {
            ensure!(
                (1..=MAX_THREADS).contains(&threads),
                Value,
                "threads is {threads}, but must be from 1 to {MAX_THREADS}"
            );
            let mode = if checked { Mode::Checked } else { Mode::Fast };
            let watch = Watch::new(&*observer, "compiling");
            let EngineOptions { count_instructions, allow_out_of_memory, .. } = options;
            compile(
                graph,
                &programs.into(),
                Options { mode, count_instructions, allow_out_of_memory },
                &watch,
            )
        })();
        if let Err(Error::TileMemory { memory, .. }) = &compiled {
            autosave::save_overflow(memory);
        }
        let mut peers = options.transport.map(Peers::new);
        let (executable, replicas) = match &mut peers {
            Some(peers) => {
                let reason = |executable: &Executable| {
                    (
                        MeetingReason::Compiled { fingerprint: executable.fingerprint(options.seed) },
                        Vec::new(),
                    )
                };
                (peers.conclude(compiled, reason)?.0, peers.share(graph.replication_factor())?)
            }
            None => (compiled?, 0..graph.replication_factor()),
        };
        Ok(Engine {
            streams: Streams::new(&executable.streams, replicas.clone()),
            executable: Arc::new(executable),
            observer,
            threads,
            checked,
            trace: options.trace,
            initial: InitialState { seed: options.seed, behaviour: options.floating_point },
            replicas,
            peers,
            loaded: None,
            ending_run: None,
            profiling: Profiling::default(),
            outlines: BTreeMap::new(),
        })
    }

    /// Allocates the variables and gives them their initial values. It displaces any Engine on that device.
    pub fn load(&mut self, device: &Device) -> Result<()> {
        device.check_suits(&self.executable.system, self.executable.replicas())?;
        let machine: Box<dyn Machine> = match self.checked {
            true => Box::new(CheckedMachine::new(
                &self.executable,
                self.replicas.clone(),
                self.threads,
                self.initial,
            )?),
            false => Box::new(FastMachine::new(
                &self.executable,
                self.replicas.clone(),
                self.threads,
                self.initial,
            )?),
        };
        self.loaded = Some(Loaded { lease: device.lease()?, machine });
        Ok(())
    }

    /// Runs a program to its end.
    ///
    /// It is refused if there is no such program, the Engine is not loaded, or a stream is not properly connected.
    /// A refused run changes nothing, and open streams do not notice it.
    pub fn run<'a>(&mut self, program: impl Into<ProgramRef<'a>>) -> Result<()> {
        let program = match self.admit(program.into()) {
            Ok(program) => program,
            Err(refusal) => return self.conclude(Err(refusal)),
        };
        let under_way = self.streams.runs.expect_run();
        let outcome = self.run_here(program);
        self.release_streams(program);
        let outcome = self.conclude(outcome.map(|()| program));
        if let Some(run) = self.ending_run.take() {
            self.profiling.record(&self.executable, run);
        }
        under_way.end(&outcome);
        outcome
    }

    /// Checks all that can refuse a run, prepares its streams, and returns the index of its program.
    fn admit(&mut self, program: ProgramRef) -> Result<usize> {
        let program = self.executable.code.find_program(program)?;
        machine(&mut self.loaded)?;
        let outline =
            self.outlines.entry(program).or_insert_with(|| ProgramOutline::of(&self.executable, program));
        let prepared = outline.streams.iter().try_for_each(|&stream| self.streams.prepare(stream));
        prepared.map(|()| program).inspect_err(|_| self.release_streams(program))
    }

    fn release_streams(&self, program: usize) {
        self.outlines[&program].streams.iter().for_each(|&stream| self.streams.release(stream));
    }

    /// Tells the other processes which program has ended here, or why none has, and hears the same from them.
    fn conclude(&mut self, outcome: Result<usize>) -> Result<()> {
        let Some(peers) = &mut self.peers else { return outcome.map(drop) };
        let tally = serde_json::to_vec(&self.ending_run).unwrap_or_default();
        let (_, tallies) = peers.conclude(outcome, |&program| (MeetingReason::Ended { program }, tally))?;
        self.ending_run =
            Tally::slowest(tallies.iter().filter_map(|bytes| serde_json::from_slice(bytes).ok()));
        Ok(())
    }

    /// Runs this process's replicas.
    fn run_here(&mut self, program: usize) -> Result<()> {
        let (executable, code) = (&*self.executable, &self.executable.code);
        let lease = self.loaded.as_ref().map(|loaded| loaded.lease.clone());
        let still_loaded = || lease.as_ref().map_or(Ok(()), Lease::check);
        let machine = machine(&mut self.loaded)?;
        let mut watch = Watch::new(&*self.observer, "running");
        watch.guard = Some(&still_loaded);
        watch.expect(self.outlines[&program].length);

        let tally = Tally { log: self.trace.then(ExecutionLog::default), ..Tally::new(executable, program) };
        let mut tallies = vec![tally; self.replicas.len()];
        let replicas: Vec<usize> = (0..self.replicas.len()).collect();
        let mut interpreter = Interpreter {
            executable,
            machine,
            streams: &mut self.streams,
            peers: self.peers.as_mut(),
            watch: &watch,
            first_replica: self.replicas.start,
            tallies: &mut tallies,
        };
        let outcome = interpreter.run(&code.programs[program].node, &replicas);
        self.ending_run = Tally::slowest(tallies.into_iter());
        outcome
    }

    /// Writes the tensor of a host write, in row-major order: one replica's elements for all, or each one's in turn.
    pub fn write_tensor<T: EquivalentDeviceType>(&mut self, handle: &str, values: &[T]) -> Result<()> {
        self.write_row_major(handle, Values::of(values))
    }

    /// Like [`Engine::write_tensor`], for data that has a shape.
    pub(crate) fn write_shaped(&mut self, handle: &str, values: Values, shape: &[usize]) -> Result<()> {
        let tensor = self.written_tensor(handle)?;
        let what = format!("host write {handle:?}");
        check_bytes(|| what.clone(), values, shape)?;
        if values.count() == tensor.num_elements() * self.replicas.len() {
            check_replica_axis(|| what.clone(), shape, self.replicas.len(), tensor.num_elements())?;
        }
        check_shape(&what, shape, &self.shapes_that_fill(tensor))?;
        self.write_row_major(handle, values)
    }

    /// The shapes that a host write takes: one replica's data for all, or each one's.
    pub(crate) fn shapes_that_fill(&self, tensor: &Tensor) -> Vec<Vec<usize>> {
        let mut shapes = vec![tensor.shape().to_vec(), self.with_replica_axis(tensor.shape())];
        shapes.dedup();
        shapes
    }

    fn write_row_major(&mut self, handle: &str, values: Values) -> Result<()> {
        let access = find_handle(&self.executable.code.host_writes, "write", handle)?;
        let count = access.tensor.num_elements();
        let size = access.transfers.bytes;
        let copies = if values.count() == count * self.replicas.len() { self.replicas.len() } else { 1 };
        values.check(access.tensor.element_type(), count * copies, || format!("host write {handle:?}"))?;
        let machine = machine(&mut self.loaded)?;
        (0..self.replicas.len()).try_for_each(|replica| {
            machine.write(&self.executable, access, replica, &values.bytes[replica % copies * size..][..size])
        })
    }

    /// Reads the tensor of a host read, in row-major order, one replica after another.
    pub fn read_tensor<T: Element>(&mut self, handle: &str) -> Result<Vec<T>> {
        let tensor = self.read_tensor_of(handle)?;
        let held = tensor.element_type();
        ensure!(held.canonical() == T::TYPE, Type, "host read {handle:?} holds {held}, not {}", T::TYPE);
        let mut values = filled(T::zeroed(), tensor.num_elements() * self.replicas.len())?;
        self.read_into(handle, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    pub(crate) fn read_into(&mut self, handle: &str, bytes: &mut [u8]) -> Result<()> {
        let access = find_handle(&self.executable.code.host_reads, "read", handle)?;
        let machine = machine(&mut self.loaded)?;
        let size = access.transfers.bytes;
        ensure!(
            bytes.len() == size * self.replicas.len(),
            Value,
            "host read {handle:?} has {} bytes, but the buffer has {}",
            size * self.replicas.len(),
            bytes.len()
        );
        for replica in 0..self.replicas.len() {
            machine.read(&self.executable, access, replica, &mut bytes[replica * size..][..size])?;
        }
        access.tensor.element_type().normalise(bytes);
        Ok(())
    }

    pub(crate) fn read_tensor_of(&self, handle: &str) -> Result<&Tensor> {
        Ok(&find_handle(&self.executable.code.host_reads, "read", handle)?.tensor)
    }

    pub(crate) fn written_tensor(&self, handle: &str) -> Result<&Tensor> {
        Ok(&find_handle(&self.executable.code.host_writes, "write", handle)?.tensor)
    }

    /// The replicas that this process holds.
    pub fn local_replicas(&self) -> Range<usize> {
        self.replicas.clone()
    }

    /// The length of the first axis of host data, if the graph was given a replication factor.
    pub(super) fn replica_axis(&self) -> Option<usize> {
        self.executable.replication_factor.map(|_| self.replicas.len())
    }

    pub(crate) fn with_replica_axis(&self, shape: &[usize]) -> Vec<usize> {
        self.replica_axis().into_iter().chain(shape.iter().copied()).collect()
    }

    pub(crate) fn runs(&self) -> &Arc<Runs> {
        &self.streams.runs
    }

    pub(crate) fn machine_audit(&self) -> Option<&Audit> {
        self.loaded.as_ref()?.machine.audit()
    }

    /// The cycles and memory of the latest run.
    ///
    /// If that failed, it has all the steps that were finished before the one that failed.
    pub fn profile(&self) -> Result<Profile> {
        let Some(run) = &self.profiling.tally else {
            fail!(Device, "the Engine has not run yet; run it, or use estimate")
        };
        Profile::new(&self.executable, run)
    }

    /// The profile that a run would give, without a device, data or a run.
    ///
    /// Each while loop makes `iterations` trips. Any other branch on data is an error.
    pub fn estimate<'a>(
        &self,
        program: impl Into<ProgramRef<'a>>,
        iterations: Option<u64>,
    ) -> Result<Profile> {
        let program = self.executable.code.find_program(program.into())?;
        let known = &self.profiling.known;
        let mut tally = Tally::estimated(&self.executable, known, program, iterations)?;
        if self.trace {
            tally.log =
                Some(ExecutionLog::estimated(&self.executable, known, program, iterations.unwrap_or(0)));
        }
        Profile::new(&self.executable, &tally).inspect(|_| autosave::remember(&self.executable, &tally, None))
    }

    /// The memory that each tile needs for all of the programs.
    pub fn memory(&self) -> &Arc<MemoryReport> {
        &self.executable.memory
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        autosave::save_profile_of(&self.executable);
    }
}

fn machine(loaded: &mut Option<Loaded>) -> Result<&mut dyn Machine> {
    let Some(Loaded { lease, machine }) = loaded else {
        fail!(Device, "the Engine is not loaded; call load(device) first")
    };
    lease.check()?;
    Ok(&mut **machine)
}

fn find_handle<'a>(
    handles: &'a BTreeMap<String, Access>,
    direction: &str,
    handle: &str,
) -> Result<&'a Access> {
    match handles.get(handle) {
        Some(access) => Ok(access),
        None => fail!(Key, "there is no host {direction} {handle:?}{}", suggestion(handle, handles.keys())),
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let loaded = if self.loaded.as_ref().is_some_and(|loaded| loaded.lease.check().is_ok()) {
            "loaded"
        } else {
            "not loaded"
        };
        let programs = counted(self.executable.code.programs.len(), "program");
        let tiles = counted(self.executable.target.num_tiles(), "tile");
        write!(f, "Engine({programs}, {tiles}, {loaded})")
    }
}
