//! Dimensions that are counted from the end if they are negative, as in NumPy.

use crate::support::error::{Result, fail};
use crate::tensor::Tensor;

fn among(places: usize, tensor: &Tensor, dim: i64) -> Result<usize> {
    match usize::try_from(if dim < 0 { dim + places as i64 } else { dim }) {
        Ok(place) if place < places => Ok(place),
        _ => fail!(Index, "{tensor:?} has no dimension {dim}"),
    }
}

/// The dimension of `tensor` that `dim` stands for: -1 is its last.
pub fn dimension(tensor: &Tensor, dim: i64) -> Result<usize> {
    among(tensor.rank(), tensor, dim)
}

/// The [`dimension`] for each of `dims`.
pub fn dimensions(tensor: &Tensor, dims: &[i64]) -> Result<Vec<usize>> {
    dims.iter().map(|&dim| dimension(tensor, dim)).collect()
}

/// Where [`Tensor::expand`] inserts a dimension for `dim`: -1 is after the last.
pub fn new_dimension(tensor: &Tensor, dim: i64) -> Result<usize> {
    among(tensor.rank() + 1, tensor, dim)
}
