//! The calls of PopLibs and GCL.

mod call;
mod collectives;
mod conv;
mod conv_params;
mod elementwise;
mod field;
pub(crate) mod formats;
mod mapping;
mod matmul;
mod networks;
mod norms;
mod pad;
mod pool;
mod random;
mod reduce;
mod slicing;
mod sorting;
