//! The API for language bindings, in which element types are values and data is bytes.

pub use crate::graph::{Argument, Column, with_source_line};
pub use crate::numeric::Values;
pub use crate::runtime::{Audit, Callback, EngineLife, HostBuffer, RunUnderWay};
pub use crate::support::files::write_atomically;
pub use crate::support::text::suggestion;
pub use crate::support::threads::lock;
pub use crate::target::AttributeValue;
pub use crate::vertex::kernel::*;
pub use crate::vertex::widen::Widened;
