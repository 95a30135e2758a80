//! The Engine, its streams and its observers.

use std::fmt::Debug;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ipu_core::*;

// ProgramRef
implements!(['a] ProgramRef<'a>: Clone + Copy + Debug + From<usize> + From<&'a str>);
implements!(['a] ProgramRef<'a>: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(usize) -> ProgramRef<'static> = ProgramRef::Index;
const _: fn(&'static str) -> ProgramRef<'static> = ProgramRef::Name;

// Programs
implements!(Programs: Clone + Debug + From<Program> + From<Sequence>);
implements!(Programs: Send + Sync + Unpin);
implements!([P: Into<Program>] Programs: FromIterator<P> + From<Vec<P>>);
implements!([P: Into<Program>, const N: usize] Programs: From<[P; N]>);
implements!(['a] Programs: From<&'a Program> + From<&'a Sequence>);

fn programs_named(programs: impl IntoIterator<Item = (impl Into<String>, impl Into<Program>)>) -> Programs {
    Programs::named(programs)
}

// Observer
implements!([T: Observer] T: Send + Sync);
const _: Option<&dyn Observer> = None;

/// No method of an observer is required.
struct SilentObserver;

impl Observer for SilentObserver {}

struct FullObserver;

impl Observer for FullObserver {
    fn poll(&self, _: Progress) -> Result<(), Cause> {
        unimplemented!()
    }

    fn finished(&self) {}

    fn warn(&self, _: &str) -> Result<(), Cause> {
        unimplemented!()
    }

    fn print(&self, _: &str) -> Result<(), Cause> {
        unimplemented!()
    }
}

// Progress
implements!(Progress: Clone + Copy + Debug);
implements!(Progress: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { Progress: activity: &'static str, elapsed: Duration, fraction: Option<f64> }

// Engine
implements!(Engine: Debug);
implements!(Engine: Send + Unpin);
const _: fn(&mut Engine, &Device) -> Result<()> = Engine::load;
const _: fn(&Engine) -> Range<usize> = Engine::local_replicas;
const _: fn(&Engine) -> Result<Profile> = Engine::profile;
const _: fn(&Engine) -> &Arc<MemoryReport> = Engine::memory;
const _: fn(&mut Engine, &str, Option<usize>) -> Result<StreamWriter> = Engine::open_writer;
const _: fn(&mut Engine, &str, Option<usize>) -> Result<StreamReader> = Engine::open_reader;

fn engine_new(graph: &Graph, programs: impl Into<Programs>) -> Result<Engine> {
    Engine::new(graph, programs)
}

fn engine_with_options(
    graph: &Graph,
    programs: impl Into<Programs>,
    options: EngineOptions,
) -> Result<Engine> {
    Engine::with_options(graph, programs, options)
}

fn engine_run<'a>(this: &mut Engine, program: impl Into<ProgramRef<'a>>) -> Result<()> {
    Engine::run(this, program)
}

fn engine_write_tensor<T: EquivalentDeviceType>(this: &mut Engine, handle: &str, values: &[T]) -> Result<()> {
    Engine::write_tensor::<T>(this, handle, values)
}

fn engine_read_tensor<T: Element>(this: &mut Engine, handle: &str) -> Result<Vec<T>> {
    Engine::read_tensor::<T>(this, handle)
}

fn engine_estimate<'a>(
    this: &Engine,
    program: impl Into<ProgramRef<'a>>,
    iterations: Option<u64>,
) -> Result<Profile> {
    Engine::estimate(this, program, iterations)
}

fn engine_connect_stream<T: Element>(
    this: &mut Engine,
    handle: &str,
    array: Arc<Mutex<Vec<T>>>,
) -> Result<()> {
    Engine::connect_stream::<T>(this, handle, array)
}

fn engine_connect_stream_to_callback<T: Element>(
    this: &mut Engine,
    handle: &str,
    replica: Option<usize>,
    callback: impl FnMut(&mut [T]) -> Result<(), Cause> + Send + 'static,
) -> Result<()> {
    Engine::connect_stream_to_callback::<T>(this, handle, replica, callback)
}

fn engine_copy_to_remote_buffer<T: EquivalentDeviceType>(
    this: &mut Engine,
    handle: &str,
    values: &[T],
    row: usize,
    replica: usize,
) -> Result<()> {
    Engine::copy_to_remote_buffer::<T>(this, handle, values, row, replica)
}

fn engine_copy_from_remote_buffer<T: Element>(
    this: &mut Engine,
    handle: &str,
    row: usize,
    replica: usize,
) -> Result<Vec<T>> {
    Engine::copy_from_remote_buffer::<T>(this, handle, row, replica)
}

// EngineOptions
implements!(EngineOptions: Clone + Default + Debug);
implements!(EngineOptions: Send + Sync + Unpin);
fields! { EngineOptions:
    threads: Option<usize>,
    checked: bool,
    count_instructions: bool,
    allow_out_of_memory: bool,
    seed: u64,
    transport: Option<Arc<dyn Transport>>,
    observer: Option<Arc<dyn Observer>>,
}

// StreamReader
implements!(StreamReader: Debug);
implements!(StreamReader: Send + Sync + Unpin);
const _: fn(&StreamReader) -> &DataStream = StreamReader::stream;
const _: fn(&StreamReader) -> usize = StreamReader::num_elements;
const _: fn(&StreamReader) = StreamReader::close;

fn stream_reader_get<T: Element>(this: &StreamReader, timeout: Option<Duration>) -> Result<Vec<T>> {
    StreamReader::get::<T>(this, timeout)
}

fn stream_reader_iter<T: Element>(this: &StreamReader) -> impl Iterator<Item = Result<Vec<T>>> {
    StreamReader::iter::<T>(this)
}

// StreamWriter
implements!(StreamWriter: Debug);
implements!(StreamWriter: Send + Sync + Unpin);
const _: fn(&StreamWriter) -> &DataStream = StreamWriter::stream;
const _: fn(&StreamWriter) -> usize = StreamWriter::num_elements;
const _: fn(&StreamWriter) = StreamWriter::close;

fn stream_writer_put<T: EquivalentDeviceType>(
    this: &StreamWriter,
    values: &[T],
    timeout: Option<Duration>,
) -> Result<()> {
    StreamWriter::put::<T>(this, values, timeout)
}

fn stream_writer_fail(this: &StreamWriter, cause: impl Into<Cause>) {
    StreamWriter::fail(this, cause)
}

// Transport
implements!([T: Transport] T: Send + Sync);
const _: Option<&dyn Transport> = None;

struct FullTransport;

impl Transport for FullTransport {
    fn rank_and_size(&self) -> (usize, usize) {
        unimplemented!()
    }

    fn exchange(&self, _: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Cause> {
        unimplemented!()
    }
}
