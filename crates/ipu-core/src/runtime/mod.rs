//! Running an executable. The runtime moves bytes, calls kernels and counts steps; it does no costing.

mod arena;
mod checked;
mod cross_replica;
mod engine;
mod fast;
mod host_data;
mod host_functions;
mod interpreter;
mod peers;
mod pool;
mod print;
mod print_table;
mod profiling;
mod streams;
mod strided;

pub use checked::Audit;
pub use engine::{Engine, EngineOptions};
pub use host_data::{TransferFormat, check_shape};
pub use host_functions::HostArgument;
pub use peers::Transport;
pub use profiling::ProfiledRuns;
pub use streams::{Callback, HostBuffer, StreamReader, StreamWriter};
pub(crate) use streams::{RunUnderWay, Runs};

use crate::compile::{Access, Executable, Transfers};
use crate::support::error::Result;
use crate::support::observer::Watch;
use crate::vertex::kernel::Locals;

/// One tensor that a step sends out of a replica, or takes into it.
#[derive(Clone, Copy)]
struct Crossing<'a> {
    step: usize,
    /// Which of the step's tensors it is.
    leg: usize,
    access: &'a Access,
}

/// Holds the variables of this process's replicas, which it numbers from 0, and does the work on them.
trait Machine: Send {
    /// Called before the step at each site. It carries the step out if that involves only the tiles.
    fn step(&mut self, executable: &Executable, site: usize, replicas: &[usize], watch: &Watch)
    -> Result<()>;

    /// Runs one of the executable's shortcuts, and returns true, if it can.
    fn take_shortcut(
        &mut self,
        _: &Executable,
        _shortcut: usize,
        _replicas: &[usize],
        _: &Watch,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Fills `bytes`, which has the tensor's size, in row-major order.
    fn read(
        &mut self,
        executable: &Executable,
        access: &Access,
        replica: usize,
        bytes: &mut [u8],
    ) -> Result<()>;

    fn write(&mut self, executable: &Executable, access: &Access, replica: usize, bytes: &[u8])
    -> Result<()>;

    /// Like [`Machine::read`], as part of a step. Between replicas, the order of the bytes is the machine's own.
    fn send(
        &mut self,
        executable: &Executable,
        crossing: Crossing,
        replica: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        self.read(executable, crossing.access, replica, bytes)
    }

    /// The counterpart of [`Machine::send`].
    fn receive(
        &mut self,
        executable: &Executable,
        crossing: Crossing,
        replica: usize,
        bytes: &[u8],
    ) -> Result<()> {
        self.write(executable, crossing.access, replica, bytes)
    }

    fn locals(&self) -> &Locals;

    /// Whether it has [`Machine::copy_across`]. If not, copies between replicas go through reads and writes.
    fn can_copy_across(&self) -> bool {
        false
    }

    /// Copies from some replicas to others. Nothing that it reads is also written.
    fn copy_across(&mut self, _: &Transfers, _pairs: &[(usize, usize)], _: &Watch) -> Result<()> {
        Ok(())
    }

    fn audit(&self) -> Option<&Audit> {
        None
    }
}
