//! The shared Engine, the host data and the reports of the module `dynamic`, and comparing profiles.

use std::fmt::{Debug, Display};
use std::ops::{Deref, DerefMut, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ipu_core::dynamic::{
    self, Audit, Callback, ClaimedEngine, HostBuffer, PromisedRun, Report, SharedEngine, TransferFormat,
    Values,
};
use ipu_core::*;

const _: fn(&str, &[usize], &[Vec<usize>]) -> Result<()> = dynamic::check_shape;
const _: fn() = dynamic::save_pending_report;

// dynamic::SharedEngine
implements!(SharedEngine: Debug + Send + Sync);
const _: fn(Engine) -> SharedEngine = SharedEngine::new;
const _: fn(&SharedEngine) -> Result<ClaimedEngine> = SharedEngine::claim;
const _: fn(&SharedEngine) -> Result<PromisedRun> = SharedEngine::promise_run;
const _: fn(&SharedEngine) -> &Arc<MemoryReport> = SharedEngine::memory;
const _: fn(&SharedEngine) -> Range<usize> = SharedEngine::local_replicas;

fn shared_engine_run<'a>(this: &SharedEngine, program: impl Into<ProgramRef<'a>>) -> Result<()> {
    SharedEngine::run(this, program)
}

// dynamic::PromisedRun
implements!(PromisedRun: Debug + Send);

fn promised_run_run<'a>(this: PromisedRun, program: impl Into<ProgramRef<'a>>) -> Result<()> {
    PromisedRun::run(this, program)
}

// dynamic::ClaimedEngine
type Claim = ClaimedEngine;
implements!(Claim: Debug + Send + Deref<Target = Engine> + DerefMut);
const _: fn(&Claim, &str) -> Result<Type> = Claim::host_write_type;
const _: fn(&Claim, &str) -> Result<Vec<Vec<usize>>> = Claim::host_write_shapes;
const _: fn(&mut Claim, &str, Values, &[usize]) -> Result<()> = Claim::write_values;
const _: fn(&Claim, &str) -> Result<(Type, Vec<usize>)> = Claim::host_read_format;
const _: fn(&mut Claim, &str, &mut [u8]) -> Result<()> = Claim::read_bytes;
const _: for<'a> fn(&'a Claim, &str) -> Result<&'a DataStream> = Claim::stream;
const _: fn(&Claim, &str, Option<usize>) -> Result<TransferFormat> = Claim::transfer_format;
const _: fn(&mut Claim, &str, Option<usize>, Callback) -> Result<()> = Claim::connect_callback;
const _: fn(&mut Claim, &str) -> Result<StreamWriter> = Claim::open_feed;
const _: for<'a> fn(&'a Claim, &str) -> Result<&'a DataStream> = Claim::remote_buffer_stream;
const _: fn(&mut Claim, &str, Values, &[usize], usize, usize) -> Result<()> = Claim::write_remote_row;
const _: fn(&Claim, &str, &mut [u8], usize, usize) -> Result<()> = Claim::read_remote_row;
const _: fn(&Claim) -> Option<&Audit> = Claim::audit;

fn claimed_engine_connect_buffer(
    this: &mut Claim,
    handle: &str,
    buffer: impl HostBuffer + 'static,
) -> Result<()> {
    Claim::connect_buffer(this, handle, buffer)
}

// dynamic::Audit
implements!(Audit: Clone + Debug + Send + Sync);
fields! { Audit: moved_bytes: u64, peak_bytes: Vec<u64> }

// dynamic::Callback
const _: fn(Box<dyn FnMut(&mut [u8]) -> Result<(), Cause> + Send>) -> Callback = |callback| callback;

// dynamic::HostBuffer
implements!([T: HostBuffer] T: Send);
const _: fn(&mut PlainBuffer) = <PlainBuffer as HostBuffer>::release;

/// It has only the required methods.
struct PlainBuffer;

impl HostBuffer for PlainBuffer {
    fn acquire(&mut self) -> Result<Vec<usize>, Cause> {
        unimplemented!()
    }

    fn read(&mut self, _: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        unimplemented!()
    }

    fn write(&mut self, _: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<()> {
        unimplemented!()
    }
}

// dynamic::TransferFormat
implements!(TransferFormat: Clone + Debug + Send + Sync);
const _: fn(&TransferFormat) -> &DataStream = TransferFormat::stream;
const _: fn(&TransferFormat) -> Vec<usize> = TransferFormat::shape;
const _: fn(&TransferFormat) -> usize = TransferFormat::num_elements;
const _: fn(&TransferFormat, Values, &[usize]) -> Result<()> = TransferFormat::check;

// The methods that StreamWriter and StreamReader have for bindings
const _: fn(&StreamWriter) -> &TransferFormat = StreamWriter::format;
const _: fn(&StreamWriter, Values, &[usize], Option<Duration>) -> Result<()> = StreamWriter::put_values;
const _: fn(&StreamWriter) -> Result<()> = StreamWriter::wait_for_turn;
const _: fn(&StreamReader) -> &TransferFormat = StreamReader::format;
const _: fn(&StreamReader, &mut [u8], Option<Duration>) -> Result<()> = StreamReader::get_bytes;
const _: fn(&StreamReader, &mut [u8]) -> Result<bool> = StreamReader::next_bytes;

// dynamic::Report
implements!(Report: Clone + Debug + PartialEq + Send + Sync);
const _: fn(Box<Profile>) -> Report = Report::Profile;
const _: fn(Arc<MemoryReport>) -> Report = Report::Memory;
const _: fn(&Report, &Report) -> Comparison = Report::compare;

fn report_file(path: impl AsRef<Path>) -> PathBuf {
    Report::file(path)
}

fn report_load(path: impl AsRef<Path>) -> Result<Report> {
    Report::load(path)
}

// Comparison
implements!(Comparison: Clone + Debug + Display + PartialEq + Send + Sync);
const _: fn(&Profile, &Profile) -> Comparison = Profile::compare;
const _: fn(&Comparison) -> &[ComparisonRow] = Comparison::rows;

// ComparisonRow
implements!(ComparisonRow: Clone + Debug + PartialEq + Send + Sync);
fields! { ComparisonRow: name: String, before: f64, after: f64 }
