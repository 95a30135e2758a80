//! Utilities that all the other modules use. Nothing here knows of graphs or programs.

pub(crate) mod alloc;
pub(crate) mod bytes;
pub(crate) mod error;
pub(crate) mod files;
pub(crate) mod finding;
pub(crate) mod fork;
pub(crate) mod ids;
pub(crate) mod interval_map;
pub mod limits;
mod memory_findings;
// An error can carry this report, so it has to lie as low as the errors do.
pub(crate) mod memory_report;
pub(crate) mod observer;
pub(crate) mod per_tile;
pub(crate) mod plane_copy;
pub(crate) mod ranges;
pub(crate) mod text;
pub(crate) mod threads;
