//! How errors and panics stop at the boundary.
//!
//! A call that fails returns zero or null, and leaves its failure with the thread. The headers take it and throw.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ipu_core::Error;
use ipu_core::dynamic::with_source_line;

use super::{Owned, Text};

/// Which of Poplar's exception classes a failure is thrown as.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "errors.hpp gives the class of each")]
pub enum ErrorClass {
    General,
    Application,
    /// The exception that a callback threw, which the headers have kept.
    Callback,
    Compilation,
    Connection,
    ControlProgram,
    FileLoad,
    Index,
    InvalidModel,
    InvalidOption,
    Library,
    ObjectCreation,
    Runtime,
    StreamConnection,
    TensorCreation,
    TileMapping,
    TileMemory,
    Type,
    UnknownField,
    UnknownVertex,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub class: ErrorClass,
    pub message: String,
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

macro_rules! refuse {
    ($class:ident, $($message:tt)*) => {
        return Err($crate::abi::Failure { class: $crate::abi::ErrorClass::$class, message: format!($($message)*) })
    };
}
pub(crate) use refuse;

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let class = match &error {
            Error::Type(_) => ErrorClass::Type,
            Error::Index(_) => ErrorClass::Index,
            Error::TileMapping(_) => ErrorClass::TileMapping,
            Error::VertexConnection(_) | Error::DataRace(_) => ErrorClass::Connection,
            Error::TileMemory { .. } => ErrorClass::TileMemory,
            Error::Stream(_) | Error::StreamSize(_) => ErrorClass::StreamConnection,
            Error::Callback { .. } | Error::Interrupted(_) => ErrorClass::Callback,
            Error::Device(_) | Error::HostMemory(_) | Error::Timeout(_) => ErrorClass::Runtime,
            Error::Vertex { .. } => ErrorClass::Application,
            Error::Codelet(_) => ErrorClass::Compilation,
            Error::Io { .. } => ErrorClass::FileLoad,
            Error::Program(_) => ErrorClass::ControlProgram,
            _ => ErrorClass::General,
        };
        Failure { class, message: error.to_string() }
    }
}

thread_local! {
    static LATEST: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

/// Runs the body of an entry point.
pub(crate) fn guard<T: Default>(body: impl FnOnce() -> Result<T>) -> T {
    ErrorClass::General.guard(body)
}

impl ErrorClass {
    /// Runs the body of an entry point. Failures that have no class of their own get this one.
    pub(crate) fn guard<T: Default>(self, body: impl FnOnce() -> Result<T>) -> T {
        match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(value)) => return value,
            Ok(Err(failure)) => self.keep(failure),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
                self.keep(Failure {
                    class: self,
                    message: format!("ipupy has a bug, please report it: {text}"),
                });
            }
        }
        T::default()
    }

    #[cold]
    fn keep(self, mut failure: Failure) {
        // PopLibs throws one class for every bad argument.
        let is_about_an_argument = matches!(failure.class, ErrorClass::Type | ErrorClass::Index);
        if failure.class == ErrorClass::General || (self == ErrorClass::Library && is_about_an_argument) {
            failure.class = self;
        }
        _ = LATEST.try_with(|latest| latest.replace(Some(failure)));
    }
}

/// What a `DebugContext` says about a call: its name, and where in the user's source it was made.
#[repr(C)]
pub struct Origin {
    name: Text,
    file: Text,
    line: u32,
}

impl Origin {
    /// Runs the body of an entry point, which gets the name. The steps that it makes are credited to the line.
    pub(crate) fn guard<T: Default>(&self, class: ErrorClass, body: impl FnOnce(&str) -> Result<T>) -> T {
        class.guard(|| {
            let line = (self.line > 0).then(|| format!("{}:{}", self.file.text(), self.line));
            with_source_line(line.as_deref(), || body(&self.name.text()))
        })
    }
}

/// Takes the failure of this thread's latest call, and stores its class. The result is null if there was none.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_take_failure(class_of_failure: &mut ErrorClass) -> Owned {
    let Ok(Some(failure)) = LATEST.try_with(RefCell::take) else { return Owned::default() };
    *class_of_failure = failure.class;
    Owned::new(failure)
}
