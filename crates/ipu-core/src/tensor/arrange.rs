//! Viewing a new variable so that it is stored in the same order as another tensor.
//!
//! The negation of `x.T` is kept as the negation of `x` would be, and is then viewed transposed. So no element
//! changes its place on its tile, and the new variable's mapping is no more intricate than that of `x`.

use std::cmp::Reverse;

use super::region::Dim;
use super::{Contents, Shape, Tensor, concat};
use crate::support::error::Result;

/// A view with more blocks than this is not taken apart block by block.
const FEW_BLOCKS: usize = 64;

/// The dimensions from the longest stride to the shortest. One that only repeats keeps its place.
fn storage_order(dims: &[Dim]) -> Shape {
    let moves = |dim: &usize| dims[*dim].stride != 0 && dims[*dim].len > 1;
    let mut sorted: Shape = (0..dims.len()).filter(moves).collect();
    sorted.sort_by_key(|&dim| Reverse(dims[dim].stride.unsigned_abs()));
    let mut sorted = sorted.into_iter();
    (0..dims.len()).map(|dim| if moves(&dim) { sorted.next().unwrap_or(dim) } else { dim }).collect()
}

impl Tensor {
    /// This flat tensor in the shape of `model`, with its elements in the order in which the model's are stored.
    pub(crate) fn arranged_like(&self, model: &Tensor) -> Result<Tensor> {
        if model.num_elements() < 2 {
            return self.reshape(model.shape());
        }
        let dims: Vec<Dim> = model.dims().collect();
        let order = storage_order(&dims);
        let ascending = model.reversed_like(&dims)?.dim_shuffle(&order)?;
        self.arranged_like_parts(&ascending)?.shuffled_back(&order)?.reversed_like(&dims)
    }

    /// Reverses each dimension whose stride in `dims` is negative.
    fn reversed_like(&self, dims: &[Dim]) -> Result<Tensor> {
        let mut backwards = (0..dims.len()).filter(|&dim| dims[dim].stride < 0);
        backwards.try_fold(self.clone(), |view, dim| view.reverse(dim))
    }

    /// Undoes `dim_shuffle(order)`.
    fn shuffled_back(&self, order: &[usize]) -> Result<Tensor> {
        let mut inverse = Shape::from_elem(0, order.len());
        order.iter().enumerate().for_each(|(place, &dim)| inverse[dim] = place);
        self.dim_shuffle(&inverse)
    }

    /// Like [`Tensor::arranged_like`], for a model whose own strides are in order already.
    fn arranged_like_parts(&self, model: &Tensor) -> Result<Tensor> {
        let Contents::Composite(composite) = &model.source.contents else {
            return self.reshape(model.shape());
        };
        let mut used = 0;
        let mut next = |len: usize| {
            used += len;
            self.slice(used - len..used, 0)
        };
        let mut parts = Vec::new();
        if let Some((dim, models)) = composite.split_between_parts(model)? {
            for model in &models {
                parts.push(next(model.num_elements())?.arranged_like(model)?);
            }
            return concat(&parts, dim);
        }
        let Ok(region) = model.region_of_at_most(FEW_BLOCKS) else { return self.reshape(model.shape()) };
        for block in region.blocks() {
            let order = storage_order(&block.dims);
            let stored: Shape = order.iter().map(|&dim| block.dims[dim].len).collect();
            let part = next(block.len())?.reshape(&stored)?.shuffled_back(&order)?;
            parts.push(part.reversed_like(&block.dims)?.flatten()?);
        }
        concat(&parts, 0)?.reshape(model.shape())
    }
}

impl Tensor {
    /// The dimensions, from that whose first two elements lie furthest apart to that whose lie closest.
    ///
    /// Unlike strides, this also tells how a view of several parts is stored.
    pub(crate) fn dims_by_distance(&self) -> Result<Shape> {
        let mut distances = Vec::new();
        for dim in 0..self.rank() {
            let cut = |part: Tensor, other: usize| {
                part.slice(..part.shape[other].min(1 + usize::from(other == dim)), other)
            };
            let pair = (0..self.rank()).try_fold(self.clone(), cut)?.region()?;
            distances.push(match (pair.element(0), pair.element(1)) {
                (Some((var, first)), Some((same, second))) if var == same && first != second => {
                    first.abs_diff(second)
                }
                _ => usize::MAX,
            });
        }
        let mut dims: Shape = (0..self.rank()).collect();
        dims.sort_by_key(|&dim| Reverse(distances[dim]));
        Ok(dims)
    }
}
