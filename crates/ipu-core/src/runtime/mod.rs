//! Running an executable. The runtime moves bytes, calls kernels and counts steps; it does no costing.

mod arena;
mod checked;
mod engine;
mod fast;
mod interpreter;
mod pool;
mod print;
mod streams;
mod strided;

pub use checked::Audit;
pub use engine::{Engine, EngineOptions};
pub use streams::{Callback, EngineLife, HostBuffer, RunUnderWay, StreamReader, StreamWriter};

use crate::compile::{Access, Executable};
use crate::error::Result;
use crate::observer::Watch;

/// Holds the variables of this process's replicas, which it numbers from 0, and does the work on them.
trait Machine: Send {
    /// Called before the step at each site. It carries the step out if that involves only the tiles.
    fn step(&mut self, executable: &Executable, site: usize, replicas: &[usize], watch: &Watch)
    -> Result<()>;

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

    fn audit(&self) -> Option<&Audit> {
        None
    }
}
