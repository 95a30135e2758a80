//! The transport between processes.

use ipu_core::{Cause, Transport};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// The processes of an mpi4py communicator.
pub struct Mpi {
    /// What `ipupy._mpi` sends our messages through, apart from the user's.
    channel: Py<PyAny>,
    rank_and_size: (usize, usize),
}

impl Mpi {
    pub fn new(communicator: &Bound<PyAny>) -> PyResult<Mpi> {
        let joined = communicator.py().import("ipupy._mpi")?.call_method1("join", (communicator,))?;
        let (channel, rank, size) = joined.extract()?;
        Ok(Mpi { channel, rank_and_size: (rank, size) })
    }
}

impl Transport for Mpi {
    fn rank_and_size(&self) -> (usize, usize) {
        self.rank_and_size
    }

    fn exchange(&self, messages: Vec<Vec<u8>>) -> std::result::Result<Vec<Vec<u8>>, Cause> {
        let received: Vec<PyBackedBytes> =
            Python::attach(|py| self.channel.call_method1(py, "alltoall", (messages,))?.extract(py))?;
        Ok(received.iter().map(|message| message.to_vec()).collect())
    }
}
