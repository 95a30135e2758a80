//! Tensors.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::RangeBounds;
use std::panic::{RefUnwindSafe, UnwindSafe};

use ipu_core::*;

// Tensor
implements!(Tensor: Clone + PartialEq + Eq + Hash + Debug);
implements!(Tensor: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
const _: fn(&Tensor, usize) -> Result<Tensor> = Tensor::index;
const _: fn(&Tensor, usize, usize) -> Result<Tensor> = Tensor::index_along;
const _: fn(&Tensor, usize, usize) -> Result<Tensor> = Tensor::step_by;
const _: fn(&Tensor, &[usize]) -> Result<Tensor> = Tensor::reshape;
const _: fn(&Tensor) -> Result<Tensor> = Tensor::flatten;
const _: fn(&Tensor, &[usize]) -> Result<Tensor> = Tensor::dim_shuffle;
const _: fn(&Tensor) -> Tensor = Tensor::transpose;
const _: fn(&Tensor, &[usize]) -> Result<Tensor> = Tensor::expand;
const _: fn(&Tensor, &[usize]) -> Result<Tensor> = Tensor::squeeze;
const _: fn(&Tensor, usize, usize) -> Result<Tensor> = Tensor::broadcast;
const _: fn(&Tensor, &[usize]) -> Result<Tensor> = Tensor::broadcast_to;
const _: fn(&Tensor, usize) -> Result<Tensor> = Tensor::reverse;
const _: fn(&Tensor, Type) -> Result<Tensor> = Tensor::reinterpret;
const _: fn(&Tensor, &[usize], usize) -> Result<Tensor> = Tensor::take;
const _: fn(&Tensor, &[usize], usize) -> Result<Vec<Tensor>> = Tensor::split;
const _: fn(&Tensor, usize, usize, usize) -> Result<Tensor> = Tensor::windows;
const _: fn(&Tensor) -> &[usize] = Tensor::shape;
const _: fn(&Tensor) -> usize = Tensor::rank;
const _: fn(&Tensor) -> usize = Tensor::num_elements;
const _: fn(&Tensor) -> Type = Tensor::element_type;
const _: fn(&Tensor) -> &str = Tensor::name;
const _: fn(&Tensor) -> bool = Tensor::is_contiguous;
const _: fn(&Tensor) -> bool = Tensor::is_parallel_writeable;

fn tensor_slice(this: &Tensor, range: impl RangeBounds<usize>, dim: usize) -> Result<Tensor> {
    Tensor::slice(this, range, dim)
}

const _: fn(&[Tensor], usize) -> Result<Tensor> = concat;
const _: fn(&[Tensor]) -> Result<Tensor> = stack;
