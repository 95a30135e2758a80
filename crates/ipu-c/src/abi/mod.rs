//! The types that cross the boundary, and the rules that hold there.

mod callback;
mod failure;
mod object;
mod options;
mod slice;
mod values;

pub(crate) use callback::Callback;
pub(crate) use failure::{ErrorClass, Failure, Origin, Result, guard, refuse};
pub(crate) use object::{Handle, Owned};
pub(crate) use options::Options;
pub(crate) use slice::{Handles, Sizes, Slice, Text, Texts};
pub(crate) use values::{HostValues, TypeCode};
