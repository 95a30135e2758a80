//! Resolving a view, which may be built on other views, into strided blocks of variables.
//!
//! A composite is a source that is made of other views, its parts. A strided box of the composite's elements is also a
//! strided box of one part, provided that it crosses neither the end of an axis nor the edge of that part. So we cut a
//! box wherever it does cross one, and go on resolving each piece within its part:
//!
//! ```text
//!   part 0 | part 1          rows 0 to 1, columns 2 to 5:
//!   . . a a | b b . .        a and c lie in part 0,
//!   . . c c | d d . .        b and d in part 1
//! ```

use std::ops::Range;

use smallvec::SmallVec;

use super::region::{Block, Dim, Dims, Region, too_many_runs};
use super::{Contents, Shape, Source, Strides, Tensor, count_elements, row_major};
use crate::support::alloc::{Grow, copied};
use crate::support::error::{Result, ensure};
use crate::support::limits::{MAX_NESTING, MAX_RUNS};

/// The row-major order of an array that is made of other views along one axis.
pub(super) struct Composite {
    pub shape: Shape,
    strides: Strides,
    pub axis: usize,
    parts: Parts,
    depth: usize,
}

enum Parts {
    Concat { tensors: Vec<Tensor>, starts: Vec<usize> },
    Take { tensor: Tensor, indices: Vec<usize> },
}

/// A box, moved into the source of the part that holds it.
struct Descent<'a> {
    part: &'a Tensor,
    offset: usize,
    /// The outermost one may have been shortened to stay within the part.
    dims: Dims,
}

pub(super) type Point = SmallVec<[isize; 4]>;

impl Composite {
    pub fn concat(tensors: Vec<Tensor>, axis: usize, shape: Shape) -> Result<Tensor> {
        let starts = tensors
            .iter()
            .scan(0, |next, part| Some(std::mem::replace(next, *next + part.shape[axis])))
            .collect();
        Composite::build(Parts::Concat { tensors, starts }, axis, shape)
    }

    pub fn take(tensor: Tensor, indices: &[usize], axis: usize) -> Result<Tensor> {
        let mut shape = tensor.shape.clone();
        shape[axis] = indices.len();
        Composite::build(Parts::Take { tensor, indices: copied(indices)? }, axis, shape)
    }

    fn build(parts: Parts, axis: usize, shape: Shape) -> Result<Tensor> {
        count_elements(&shape)?;
        let tensors = match &parts {
            Parts::Concat { tensors, .. } => &tensors[..],
            Parts::Take { tensor, .. } => std::slice::from_ref(tensor),
        };
        let first = tensors[0].clone();
        let depth = 1 + tensors.iter().map(|tensor| tensor.source.depth()).max().unwrap_or(0);
        ensure!(
            depth <= MAX_NESTING,
            Value,
            "views of {:?} are nested more than {MAX_NESTING} deep; concatenate many tensors in one call",
            first.name()
        );
        let contents = Contents::Composite(Composite {
            strides: row_major(&shape),
            shape: shape.clone(),
            axis,
            parts,
            depth,
        });
        let source = Source { graph: first.graph(), name: first.source.name.clone(), contents };
        Ok(Tensor::whole(source, first.element_type, &shape).with_metadata_of(&first))
    }

    /// The coordinates of a flat index, or the change in them for a flat stride.
    pub fn unravel(&self, flat: isize) -> Point {
        let mut rest = flat;
        let digit = |&stride: &isize| {
            let digit = rest / stride;
            rest %= stride;
            digit
        };
        self.strides.iter().map(digit).collect()
    }

    /// The part at a coordinate of the axis, the coordinates that it spans, and its own for the first of them.
    pub fn part_at(&self, coordinate: usize) -> (&Tensor, Range<usize>, usize) {
        match &self.parts {
            Parts::Concat { tensors, starts } => {
                let found = starts.partition_point(|&start| start <= coordinate) - 1;
                (&tensors[found], starts[found]..starts[found] + tensors[found].shape[self.axis], 0)
            }
            Parts::Take { tensor, indices } => (tensor, coordinate..coordinate + 1, indices[coordinate]),
        }
    }

    /// Cuts a view of this into slices that each lie in one part of a concatenation, and says along which dimension.
    pub fn split_between_parts(&self, view: &Tensor) -> Result<Option<(usize, Vec<Tensor>)>> {
        let step =
            |dim: usize| if view.shape[dim] > 1 { self.unravel(view.strides[dim])[self.axis] } else { 0 };
        let mut crossing = (0..view.rank()).filter(|&dim| step(dim) != 0);
        let (Parts::Concat { .. }, Some(dim), None) = (&self.parts, crossing.next(), crossing.next()) else {
            return Ok(None);
        };
        let (origin, step) = (self.unravel(view.offset as isize)[self.axis], step(dim));
        let (mut slices, mut start) = (Vec::new(), 0);
        while start < view.shape[dim] {
            let coordinate = (origin + start as isize * step) as usize;
            if step < 0 || coordinate >= self.shape[self.axis] {
                return Ok(None);
            }
            let left = self.part_at(coordinate).1.end - coordinate;
            let end = view.shape[dim].min(start + left.div_ceil(step as usize));
            let slice = view.slice(start..end, dim)?;
            if std::sync::Arc::ptr_eq(&slice.source, &view.source) {
                return Ok(None);
            }
            slices.try_push(slice)?;
            start = end;
        }
        Ok(Some((dim, slices)))
    }

    /// Like [`Composite::descend`], but folds an outermost dimension that wraps round an axis into two, so that
    /// a flattened view goes down whole instead of row by row. Also returns how much of that dimension went.
    fn descend_in_folds(&self, offset: usize, dims: &[Dim]) -> Option<(usize, Descent<'_>)> {
        let plain = self.descend(offset, dims)?;
        let fold = plain.dims.first().map_or(1, |outer| outer.len);
        if let Some((outer, inner)) =
            dims.split_first().filter(|(outer, _)| fold > 1 && outer.len >= 2 * fold)
        {
            let folds = [
                Dim { len: outer.len / fold, stride: outer.stride * fold as isize },
                Dim { len: fold, stride: outer.stride },
            ];
            if let Some((folds, folded)) = self.descend_in_folds(offset, &[&folds, inner].concat()) {
                return Some((folds * fold, folded));
            }
        }
        Some((fold, plain))
    }

    /// Moves as much of a box as lies in one part, unless not even its first slab does.
    fn descend(&self, offset: usize, dims: &[Dim]) -> Option<Descent<'_>> {
        let mut origin = self.unravel(offset as isize);
        let (part, span, first) = self.part_at(origin[self.axis] as usize);
        let steps: SmallVec<[Point; 3]> = dims.iter().map(|dim| self.unravel(dim.stride)).collect();

        let mut slabs = dims.first().map_or(1, |outer| outer.len as isize);
        for (axis, &len) in self.shape.iter().enumerate() {
            let bounds = if axis == self.axis { span.clone() } else { 0..len };
            let mut below = origin[axis] - bounds.start as isize;
            let mut above = bounds.end as isize - 1 - origin[axis];
            for (dim, step) in dims.iter().zip(&steps).skip(1) {
                let reach = step[axis].saturating_mul(dim.len as isize - 1);
                let room = if reach < 0 { &mut below } else { &mut above };
                *room = room.checked_sub(reach.saturating_abs()).filter(|&left| left >= 0)?;
            }
            match steps.first().map_or(0, |step| step[axis]) {
                0 => {}
                step => slabs = slabs.min(if step < 0 { below / -step } else { above / step } + 1),
            }
        }

        origin[self.axis] += first as isize - span.start as isize;
        let mut dims: Dims = dims
            .iter()
            .zip(&steps)
            .map(|(dim, step)| Dim { len: dim.len, stride: part.distance(step) })
            .collect();
        if let Some(outer) = dims.first_mut() {
            outer.len = slabs as usize;
        }
        Some(Descent { part, offset: part.offset.wrapping_add_signed(part.distance(&origin)), dims })
    }
}

impl Source {
    fn depth(&self) -> usize {
        match &self.contents {
            Contents::Variable { .. } => 0,
            Contents::Composite(composite) => composite.depth,
        }
    }
}

/// A box that is waiting to be resolved.
struct Pending<'a> {
    source: &'a Source,
    offset: usize,
    dims: Dims,
}

impl Tensor {
    /// Steps down through composites for as long as the whole view lies in one part.
    #[inline]
    pub(super) fn simplified(mut self) -> Tensor {
        while let Contents::Composite(composite) = &self.source.contents
            && self.num_elements() > 0
        {
            let dims: Dims =
                self.dims().map(|dim| if dim.len == 1 { Dim { len: 1, stride: 0 } } else { dim }).collect();
            let whole =
                |descent: &Descent| descent.dims.first().map(|dim| dim.len) == self.shape.first().copied();
            let Some(Descent { part, offset, dims }) = composite.descend(self.offset, &dims).filter(whole)
            else {
                break;
            };
            let source = part.source.clone();
            self = Tensor { source, offset, strides: dims.iter().map(|dim| dim.stride).collect(), ..self };
        }
        self
    }

    /// Visits the elements in row-major order, as blocks.
    fn for_each_block(&self, mut visit: impl FnMut(Block) -> Result<()>) -> Result<()> {
        if self.num_elements() == 0 {
            return Ok(());
        }
        // Below each piece lies what is left of the box that it was cut from.
        let mut stack: SmallVec<[Pending; 4]> = SmallVec::new();
        stack.push(Pending { source: &self.source, offset: self.offset, dims: self.dims().collect() });
        let mut pieces = 0;
        while let Some(Pending { source, offset, mut dims }) = stack.pop() {
            let composite = match &source.contents {
                &Contents::Variable { id, .. } => {
                    pieces += 1;
                    if pieces > MAX_RUNS {
                        return Err(too_many_runs());
                    }
                    visit(Block::new(id, offset, dims))?;
                    continue;
                }
                Contents::Composite(composite) => composite,
            };
            dims.retain(|dim| dim.len > 1);
            let (done, piece) = match composite.descend_in_folds(offset, &dims) {
                Some((done, Descent { part, offset, dims })) => {
                    (done, Pending { source: &part.source, offset, dims })
                }
                None => (1, Pending { source, offset, dims: dims[1..].into() }),
            };
            if let Some(outer) = dims.first_mut().filter(|outer| outer.len > done) {
                outer.len -= done;
                let offset = offset.wrapping_add_signed(outer.stride * done as isize);
                stack.push(Pending { source, offset, dims });
            }
            stack.push(piece);
        }
        Ok(())
    }

    /// The elements, as blocks of variables.
    #[inline]
    pub(crate) fn region(&self) -> Result<Region> {
        match self.source.contents {
            // Most fields are such, and a graph can have millions.
            Contents::Variable { id, .. } if self.strides[..] == [1] => {
                Ok(Region::range(id, self.offset..self.offset + self.shape[0]))
            }
            Contents::Variable { id, .. } if self.num_elements() > 0 => {
                Region::of(Block::new(id, self.offset, self.dims())).check_spans()
            }
            _ => self.region_of_at_most(MAX_RUNS)?.check_spans(),
        }
    }

    pub(super) fn region_of_at_most(&self, blocks: usize) -> Result<Region> {
        let mut region = Region::default();
        self.for_each_block(|block| {
            region.push(block)?;
            if region.blocks().len() > blocks { Err(too_many_runs()) } else { Ok(()) }
        })?;
        Ok(region)
    }
}
