//! The calls of PopLibs and GCL.

mod call;
mod collectives;
mod elementwise;
mod mapping;
mod matmul;
mod networks;
mod pad;
mod random;
mod reduce;
mod slicing;
mod sorting;
