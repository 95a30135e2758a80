//! The API for language bindings, in which element types are values and data is bytes.
//!
//! A binding uses the rest of the crate as any program does. This module has what it needs besides, because it cannot
//! name a Rust type for its user's data, or brings vertices in a language of its own.
//!
//! | To | Use |
//! |---|---|
//! | Pass host data | [`Values`], with calls such as [`Graph::add_constant_values`](crate::Graph::add_constant_values) |
//! | Connect fields by their declarations | [`VertexKind::fields`](crate::VertexKind::fields), [`Argument`] and [`Column`] |
//! | Bring vertices of its own | [`Kernel`], [`Entry`] and [`VertexKind::declare`](crate::VertexKind::declare) |
//! | Add operations, with `out` and negative axes | [`OperationCall`], and [`Operator`] for the element-wise ones |
//! | Share an Engine between threads, and move its data as bytes | [`SharedEngine`] |
//! | Credit steps to its user's code | [`with_source_line`] |
//!
//! Everything here checks its arguments. Only declaring a kernel is `unsafe`, since that code gets raw pointers.
//!
//! ```
//! use ipu_core::dynamic::Values;
//! use ipu_core::{Graph, IpuModel, Type};
//!
//! let graph = Graph::new(IpuModel::default().create_device()?.target());
//! let halves = Values { element_type: Type::Half, bytes: &[0x00, 0x3C, 0x00, 0x40] };
//! assert_eq!(graph.add_constant_values(&[2], halves, "ones")?.element_type(), Type::Half);
//! assert!(graph.add_constant_values(&[3], halves, "too short").is_err());
//! # Ok::<(), ipu_core::Error>(())
//! ```

mod axes;
mod engine;
mod ops;
mod ops_collectives;
mod ops_layers;
mod ops_networks;
mod ops_ordering;
mod placement;

pub use self::axes::{dimension, dimensions, new_dimension};
pub use self::engine::{ClaimedEngine, PromisedRun, SharedEngine};
pub use self::ops::OperationCall;
pub use self::placement::Placement;
pub use crate::cost::llvm::{LLVM_COUNTER, count_llvm_code};
pub use crate::graph::{Argument, Column, RegionPiece, RegionSplit, with_source_line};
pub use crate::numeric::Values;
pub use crate::ops::operators::Operator;
pub use crate::profile::{Report, save_pending_report};
pub use crate::runtime::{Audit, Callback, HostBuffer, ProfiledRuns, TransferFormat, check_shape};
pub use crate::support::files::write_atomically;
pub use crate::support::text::suggestion;
pub use crate::support::threads::lock;
pub use crate::target::AttributeValue;
pub use crate::vertex::kernel::{
    Bare, Call, Declaration, Entry, Field, Form, Kernel, Layout, Mode, Role, Structure,
};
pub use crate::vertex::record::{Arguments, OFFSET_BITS, RawArray};
pub use crate::vertex::widen::Widened;
