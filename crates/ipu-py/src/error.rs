//! The core's errors as Python's exceptions.

use ipu_core::{Cause, Error};
use pyo3::exceptions::{
    PyException, PyIndexError, PyKeyError, PyRuntimeError, PyTimeoutError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;

use crate::profile::MemoryReport;

/// Either side's error, so that `?` works on both.
pub enum Failure {
    Core(Error),
    Python(PyErr),
}

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Core(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure::Python(error)
    }
}

impl From<pyo3::CastError<'_, '_>> for Failure {
    fn from(error: pyo3::CastError) -> Failure {
        Failure::Python(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        match failure {
            Failure::Python(error) => error,
            Failure::Core(error) => Python::attach(|py| exception(py, error).unwrap_or_else(|error| error)),
        }
    }
}

pub fn raised(error: Error) -> PyErr {
    Failure::Core(error).into()
}

fn original(cause: Cause) -> PyErr {
    cause.downcast::<PyErr>().map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |error| *error)
}

fn exception(py: Python, error: Error) -> PyResult<PyErr> {
    let message = error.to_string();
    let ours =
        |class: &str| py.import("ipupy.errors")?.getattr(class)?.call1((&message,)).map(PyErr::from_value);
    let caused =
        |class: &str, cause: Option<Cause>| match cause.and_then(|cause| cause.downcast::<PyErr>().ok()) {
            // Ctrl-C and `sys.exit` within the user's code keep their meaning.
            Some(cause) if !cause.is_instance_of::<PyException>(py) => Ok(*cause),
            cause => ours(class).inspect(|error| error.set_cause(py, cause.map(|cause| *cause))),
        };
    match error {
        Error::Type(_) => Ok(PyTypeError::new_err(message)),
        Error::Value(_) => Ok(PyValueError::new_err(message)),
        Error::Index(_) => Ok(PyIndexError::new_err(message)),
        Error::Key(_) => Ok(PyKeyError::new_err(message)),
        Error::TileMapping(_) => ours("TileMappingError"),
        Error::VertexConnection(_) => ours("VertexConnectionError"),
        Error::DataRace(_) => ours("DataRaceError"),
        Error::HostMemory(_) => ours("HostMemoryError"),
        Error::Stream(_) => ours("StreamError"),
        Error::StreamSize(_) => ours("StreamSizeError"),
        Error::Callback { cause, .. } => caused("StreamError", Some(cause)),
        Error::Timeout(_) => Ok(PyTimeoutError::new_err(message)),
        Error::Codelet(_) => ours("CodeletError"),
        Error::Io { path, source, .. } => Ok(match source.raw_os_error() {
            Some(number) => pyo3::exceptions::PyOSError::new_err((
                number,
                source.kind().to_string(),
                path.into_os_string(),
            )),
            None => std::io::Error::new(source.kind(), message).into(),
        }),
        Error::Device(_) => ours("DeviceError"),
        Error::Program(_) => ours("ProgramError"),
        Error::Vertex { cause, .. } => caused("VertexError", cause),
        Error::Transport { cause, .. } => caused("ProgramError", Some(cause)),
        Error::Interrupted(cause) => Ok(original(cause)),
        Error::TileMemory { tile, needed, available, memory, .. } => {
            let error = ours("TileMemoryError")?;
            let value = error.value(py);
            value.setattr("tile", tile.index())?;
            value.setattr("needed", needed)?;
            value.setattr("available", available)?;
            value.setattr("memory", MemoryReport(memory))?;
            Ok(error)
        }
        _ => ours("IpuError"),
    }
}

/// Returns one of the core's errors, of the given kind and with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::error::raised(ipu_core::Error::$kind(format!($($message)*))).into())
    };
}

pub(crate) use fail;
