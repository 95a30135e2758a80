//! The operations that make one view from others.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use super::region::strides_for;
use super::resolve::Composite;
use super::{Shape, Strides, Tensor, count_elements};
use crate::numeric::Type;
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure, fail};

impl Tensor {
    /// The same source, seen through other dimensions.
    fn restrided(&self, offset: usize, shape: Shape, strides: Strides) -> Tensor {
        Tensor {
            source: self.source.clone(),
            offset,
            shape,
            strides,
            element_type: self.element_type,
            metadata: self.metadata.clone(),
        }
        .simplified()
    }

    fn offset_along(&self, dim: usize, index: usize) -> usize {
        self.offset.wrapping_add_signed(self.strides[dim].wrapping_mul(index as isize))
    }

    /// The length of `dim`, if there is such a dimension.
    pub(crate) fn dim(&self, dim: usize) -> Result<usize> {
        ensure!(dim < self.rank(), Index, "{} has no dimension {dim}", self.describe());
        Ok(self.shape[dim])
    }

    fn check_index(&self, index: usize, dim: usize) -> Result<()> {
        ensure!(
            index < self.dim(dim)?,
            Index,
            "index {index} is out of range for dimension {dim} of {}",
            self.describe()
        );
        Ok(())
    }

    /// The part at `index` of the first dimension, which it drops: Poplar's `t[index]`.
    pub fn index(&self, index: usize) -> Result<Tensor> {
        self.check_index(index, 0)?;
        Ok(self.restrided(
            self.offset_along(0, index),
            Shape::from_slice(&self.shape[1..]),
            Strides::from_slice(&self.strides[1..]),
        ))
    }

    /// The part at `index` of `dim`, which it drops.
    pub fn index_along(&self, index: usize, dim: usize) -> Result<Tensor> {
        self.check_index(index, dim)?;
        let mut shape = self.shape.clone();
        let mut strides = self.strides.clone();
        shape.remove(dim);
        strides.remove(dim);
        Ok(self.restrided(self.offset_along(dim, index), shape, strides))
    }

    /// A range of `dim`.
    pub fn slice(&self, range: impl RangeBounds<usize>, dim: usize) -> Result<Tensor> {
        let len = self.dim(dim)?;
        let begin = match range.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => len,
        };
        ensure!(
            begin <= end && end <= len,
            Index,
            "slice [{begin}, {end}) is not within dimension {dim} of {}",
            self.describe()
        );
        let mut shape = self.shape.clone();
        shape[dim] = end - begin;
        Ok(self.restrided(self.offset_along(dim, begin), shape, self.strides.clone()))
    }

    /// Every `step`th part of `dim`, beginning with the first.
    pub fn step_by(&self, step: usize, dim: usize) -> Result<Tensor> {
        ensure!(step > 0, Value, "cannot step through {} by 0", self.describe());
        let len = self.dim(dim)?;
        let mut shape = self.shape.clone();
        let mut strides = self.strides.clone();
        shape[dim] = len.div_ceil(step);
        strides[dim] *= if step < len { step as isize } else { 1 };
        Ok(self.restrided(self.offset, shape, strides))
    }

    /// The same elements, in row-major order, in another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Tensor> {
        let count = count_elements(shape)?;
        ensure!(
            count == self.num_elements(),
            Value,
            "cannot reshape {} to {shape:?}, which has {count} elements",
            self.describe()
        );
        match strides_for(self.dims(), shape) {
            Some(strides) => Ok(self.restrided(self.offset, shape.into(), strides)),
            None => Composite::concat(vec![self.clone()], 0, self.shape.clone())?.reshape(shape),
        }
    }

    /// The same elements, in row-major order, in one dimension.
    pub fn flatten(&self) -> Result<Tensor> {
        self.reshape(&[self.num_elements()])
    }

    /// The dimensions in another order: dimension `i` of the result is dimension `order[i]` of this.
    pub fn dim_shuffle(&self, order: &[usize]) -> Result<Tensor> {
        let is_permutation = order.len() == self.rank() && (0..self.rank()).all(|dim| order.contains(&dim));
        ensure!(is_permutation, Value, "{order:?} does not name each dimension of {} once", self.describe());
        let shape = order.iter().map(|&dim| self.shape[dim]).collect();
        Ok(self.restrided(self.offset, shape, order.iter().map(|&dim| self.strides[dim]).collect()))
    }

    /// The dimensions in reverse order.
    pub fn transpose(&self) -> Tensor {
        self.restrided(
            self.offset,
            self.shape.iter().rev().copied().collect(),
            self.strides.iter().rev().copied().collect(),
        )
    }

    /// Inserts a dimension of length 1 before each of `dims`, which count this tensor's own dimensions.
    pub fn expand(&self, dims: &[usize]) -> Result<Tensor> {
        let mut dims = dims.to_vec();
        dims.sort_unstable();
        let mut shape = self.shape.clone();
        let mut strides = self.strides.clone();
        for &dim in dims.iter().rev() {
            ensure!(dim <= self.rank(), Index, "cannot insert a dimension at {dim} of {}", self.describe());
            shape.insert(dim, 1);
            strides.insert(dim, 0);
        }
        count_elements(&shape)?;
        Ok(self.restrided(self.offset, shape, strides))
    }

    /// Drops `dims`, each of which has length 1.
    pub fn squeeze(&self, dims: &[usize]) -> Result<Tensor> {
        for &dim in dims {
            ensure!(
                self.dim(dim)? == 1,
                Value,
                "cannot squeeze dimension {dim} of {}: its length is not 1",
                self.describe()
            );
        }
        let kept = self.dims().enumerate().filter(|(dim, _)| !dims.contains(dim));
        let (shape, strides) = kept.map(|(_, dim)| (dim.len, dim.stride)).unzip();
        Ok(self.restrided(self.offset, shape, strides))
    }

    /// The whole of `dim`, `n` times over: like concatenating `n` copies.
    pub fn broadcast(&self, n: usize, dim: usize) -> Result<Tensor> {
        let len = self.dim(dim)?;
        let mut shape = self.shape.clone();
        let mut strides = self.strides.clone();
        let mut merged = shape.clone();
        merged[dim] = len.saturating_mul(n);
        count_elements(&merged)?;
        if merged.contains(&0) {
            return Ok(self.restrided(self.offset, merged, strides));
        }
        shape.insert(dim, n);
        strides.insert(dim, 0);
        self.restrided(self.offset, shape, strides).reshape(&merged)
    }

    /// Stretches dimensions of length 1, and adds leading ones, as NumPy does.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Tensor> {
        count_elements(shape)?;
        let fits = self.rank() <= shape.len()
            && self.dims().rev().zip(shape.iter().rev()).all(|(dim, &len)| dim.len == len || dim.len == 1);
        ensure!(fits, Value, "cannot broadcast {} to {shape:?}", self.describe());
        let added = std::iter::repeat_n(0, shape.len() - self.rank());
        let strides = added.chain(self.dims().map(|dim| if dim.len == 1 { 0 } else { dim.stride })).collect();
        Ok(self.restrided(self.offset, shape.into(), strides))
    }

    /// `dim`, from its end to its beginning.
    pub fn reverse(&self, dim: usize) -> Result<Tensor> {
        let last = self.dim(dim)?.saturating_sub(1);
        let mut strides = self.strides.clone();
        strides[dim] = -strides[dim];
        Ok(self.restrided(self.offset_along(dim, last), self.shape.clone(), strides))
    }

    /// The same bits as another type of the same size.
    pub fn reinterpret(&self, element_type: Type) -> Result<Tensor> {
        let same_size = element_type.size() == self.element_type.size();
        ensure!(
            same_size,
            Type,
            "cannot reinterpret {} as {element_type}: their sizes differ",
            self.describe()
        );
        Ok(Tensor { element_type, ..self.clone() })
    }

    /// The parts of `dim` at `indices`, which may repeat.
    pub fn take(&self, indices: &[usize], dim: usize) -> Result<Tensor> {
        self.dim(dim)?;
        indices.iter().try_for_each(|&index| self.check_index(index, dim))?;
        Composite::take(self.clone(), indices, dim)
    }

    /// The slices of `dim` between consecutive `bounds`, as the row pointers of a CSR matrix give them.
    pub fn split(&self, bounds: &[usize], dim: usize) -> Result<Vec<Tensor>> {
        self.dim(dim)?;
        let mut slices = Vec::new();
        for pair in bounds.windows(2) {
            ensure!(
                pair[0] <= pair[1],
                Value,
                "the bounds that split {} fall from {} to {}",
                self.describe(),
                pair[0],
                pair[1]
            );
            slices.try_push(self.slice(pair[0]..pair[1], dim)?)?;
        }
        Ok(slices)
    }

    /// Every whole slice of `size` along `dim` that begins at a multiple of `step`, stacked on a new first axis.
    pub fn windows(&self, size: usize, step: usize, dim: usize) -> Result<Tensor> {
        let len = self.dim(dim)?;
        ensure!(size > 0 && step > 0, Value, "windows need a positive size and step, not {size} and {step}");
        ensure!(
            size <= len,
            Value,
            "a window of {size} does not fit in dimension {dim} of {}",
            self.describe()
        );
        let mut shape = self.shape.clone();
        let mut strides = self.strides.clone();
        shape[dim] = size;
        shape.insert(0, (len - size) / step + 1);
        strides.insert(0, if step < len { self.strides[dim] * step as isize } else { 0 });
        count_elements(&shape)?;
        Ok(self.restrided(self.offset, shape, strides))
    }
}

/// Joins tensors along `dim`. They must agree in type, and in every other dimension.
pub fn concat(tensors: &[Tensor], dim: usize) -> Result<Tensor> {
    let Some(first) = tensors.first() else { fail!(Value, "cannot concatenate no tensors") };
    first.dim(dim)?;
    let mut shape = first.shape.clone();
    for next in &tensors[1..] {
        let pair = || format!("{} and {}", first.describe(), next.describe());
        ensure!(
            next.graph() == first.graph(),
            Value,
            "cannot concatenate {}: they belong to different graphs",
            pair()
        );
        ensure!(
            next.element_type == first.element_type,
            Type,
            "cannot concatenate {}: their types differ",
            pair()
        );
        ensure!(
            next.metadata() == first.metadata(),
            Type,
            "cannot concatenate {}: their metadata differ",
            pair()
        );
        let agree = next.rank() == first.rank()
            && (0..first.rank()).all(|d| d == dim || next.shape[d] == first.shape[d]);
        ensure!(
            agree,
            Value,
            "cannot concatenate {} along dimension {dim}: their other dimensions differ",
            pair()
        );
        shape[dim] = shape[dim].saturating_add(next.shape[dim]);
    }
    let parts: Vec<Tensor> = tensors.iter().filter(|tensor| tensor.shape[dim] > 0).cloned().collect();
    match &parts[..] {
        [] => Ok(first.clone()),
        [only] => Ok(only.clone()),
        _ => match regular_stride(&parts, dim) {
            Some(stride) => {
                count_elements(&shape)?;
                let mut strides = parts[0].strides.clone();
                strides[dim] = stride;
                Ok(parts[0].restrided(parts[0].offset, shape, strides))
            }
            None => Composite::concat(parts, dim, shape),
        },
    }
}

/// The stride along `dim` of one view that has all of `parts` as its consecutive slices, if there is such a view.
fn regular_stride(parts: &[Tensor], dim: usize) -> Option<isize> {
    let first = &parts[0];
    let gap = |pair: &[Tensor]| pair[1].offset.wrapping_sub(pair[0].offset) as isize;
    let stride = if first.shape[dim] > 1 { first.strides[dim] } else { gap(parts) };
    let is_alike = |part: &Tensor| {
        let expected = |d: usize| if d == dim { stride } else { first.strides[d] };
        Arc::ptr_eq(&part.source, &first.source)
            && (0..part.rank()).all(|d| part.shape[d] == 1 || part.strides[d] == expected(d))
    };
    let follows = |pair: &[Tensor]| gap(pair) == stride.wrapping_mul(pair[0].shape[dim] as isize);
    (parts.iter().all(is_alike) && parts.windows(2).all(follows)).then_some(stride)
}

/// Joins tensors of one type and shape along a new first dimension.
pub fn stack(tensors: &[Tensor]) -> Result<Tensor> {
    if let Some(odd) = tensors.iter().find(|tensor| tensor.shape != tensors[0].shape) {
        fail!(Value, "cannot stack {} and {}: their shapes differ", tensors[0].describe(), odd.describe());
    }
    concat(&tensors.iter().map(|tensor| tensor.expand(&[0])).collect::<Result<Vec<_>>>()?, 0)
}
