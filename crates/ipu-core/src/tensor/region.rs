//! Elements of variables in a given order, held as strided blocks.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Nest, Start, Strides, row_major};
use crate::support::alloc::{Grow, host_is_full};
use crate::support::error::{Error, Result};
use crate::support::ids::VarId;
use crate::support::limits::MAX_RUNS;
use crate::support::text::grouped;

/// With more pairs of blocks than this, sorting their spans is quicker than comparing each pair.
const FEW_PAIRS: usize = 256;

/// A dimension of a block, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dim {
    pub len: usize,
    pub stride: isize,
}

pub(super) type Dims = SmallVec<[Dim; 2]>;

/// Drops dimensions of length 1, and joins those that continue each other.
#[inline]
fn merged(dims: impl IntoIterator<Item = Dim>) -> Dims {
    let mut result = Dims::new();
    for dim in dims.into_iter().filter(|dim| dim.len != 1) {
        match result.last_mut() {
            Some(outer) if outer.stride == dim.stride.wrapping_mul(dim.len as isize) => {
                *outer = Dim { len: outer.len * dim.len, stride: dim.stride }
            }
            _ => result.push(dim),
        }
    }
    result
}

/// The strides that show the elements of `dims` in `shape`, if any do.
pub(super) fn strides_for(dims: impl IntoIterator<Item = Dim>, shape: &[usize]) -> Option<Strides> {
    let mut strides = row_major(shape);
    if shape.contains(&0) {
        return Some(strides);
    }
    let mut dims = merged(dims);
    for (stride, &len) in strides.iter_mut().zip(shape).rev().filter(|(_, len)| **len > 1) {
        let inner = dims.pop().filter(|inner| inner.len == len || inner.len.is_multiple_of(len))?;
        *stride = inner.stride;
        if inner.len > len {
            dims.push(Dim { len: inner.len / len, stride: inner.stride * len as isize });
        }
    }
    Some(strides)
}

pub(super) fn too_many_runs() -> Error {
    Error::Value(format!(
        "a view has more than {} separate runs of elements, which is the limit",
        grouped(MAX_RUNS)
    ))
}

/// One or more elements of a variable, at regular strides, outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    pub var: VarId,
    pub offset: usize,
    pub dims: Dims,
}

impl Block {
    #[inline]
    pub fn new(var: VarId, offset: usize, dims: impl IntoIterator<Item = Dim>) -> Block {
        Block { var, offset, dims: merged(dims) }
    }

    pub fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).product()
    }

    pub fn is_contiguous(&self) -> bool {
        matches!(self.dims[..], [] | [Dim { stride: 1, .. }])
    }

    /// The strides that show this block in `shape`, if any do.
    pub fn strides_for(&self, shape: &[usize]) -> Option<Strides> {
        strides_for(self.dims.iter().copied(), shape)
    }

    /// The dimensions outside the innermost run of consecutive elements, and that run's length.
    #[inline]
    fn split_run(&self) -> (&[Dim], usize) {
        match self.dims.split_last() {
            Some((inner, outer)) if inner.stride == 1 => (outer, inner.len),
            _ => (&self.dims, 1),
        }
    }

    /// Visits the runs of consecutive elements, in the block's order.
    #[inline]
    pub fn for_each_run(&self, visit: &mut impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        fn walk(
            start: usize,
            outer: &[Dim],
            run: usize,
            visit: &mut impl FnMut(Range<usize>) -> Result<()>,
        ) -> Result<()> {
            let Some((dim, inner)) = outer.split_first() else { return visit(start..start + run) };
            let mut starts = (0..dim.len as isize).map(|i| start.wrapping_add_signed(i * dim.stride));
            match inner {
                [] => starts.try_for_each(|start| visit(start..start + run)),
                _ => starts.try_for_each(|start| walk(start, inner, run, visit)),
            }
        }
        match self.split_run() {
            ([], run) => visit(self.offset..self.offset + run),
            (outer, run) => walk(self.offset, outer, run, visit),
        }
    }

    /// The same set of elements in ascending order, which undoes transposes, reversals and broadcasts.
    fn sorted(&self) -> Block {
        let back: isize = self.dims.iter().map(|dim| dim.stride.min(0) * (dim.len as isize - 1)).sum();
        let mut dims: Dims = self
            .dims
            .iter()
            .filter(|dim| dim.stride != 0)
            .map(|dim| Dim { len: dim.len, stride: dim.stride.abs() })
            .collect();
        dims.sort_unstable_by_key(|dim| std::cmp::Reverse(dim.stride));
        Block::new(self.var, self.offset.wrapping_add_signed(back), dims)
    }

    /// Visits ranges that cover the elements, as few as possible and in no particular order.
    #[inline]
    pub fn for_each_span(&self, visit: &mut impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        if self.is_contiguous() { self.for_each_run(visit) } else { self.sorted().for_each_run(visit) }
    }

    /// Whether each stride steps over all that the smaller ones reach, so that no element can come twice.
    fn is_plainly_disjoint(&self) -> bool {
        let beyond = |reach: isize, dim: &Dim| {
            (dim.stride > reach).then(|| reach + dim.stride * (dim.len as isize - 1))
        };
        self.sorted().dims.iter().rev().try_fold(0, beyond).is_some()
    }

    /// From the lowest element to just past the highest.
    pub fn bounds(&self) -> Range<usize> {
        let reach = |side: fn(isize, isize) -> isize| {
            let moved = self.dims.iter().map(|dim| side(dim.stride, 0) * (dim.len as isize - 1));
            self.offset.wrapping_add_signed(moved.sum())
        };
        reach(isize::min)..reach(isize::max) + 1
    }

    /// How many ranges [`Block::for_each_span`] visits.
    pub fn num_spans(&self) -> usize {
        match self.is_contiguous() {
            true => 1,
            false => self.sorted().split_run().0.iter().map(|dim| dim.len).product(),
        }
    }

    /// The remainders that the elements leave when divided by `period`, unless they wrap round.
    fn remainders(&self, period: usize) -> Option<Range<usize>> {
        let within = self.dims.iter().filter(|dim| !dim.stride.unsigned_abs().is_multiple_of(period));
        let reach: usize = within.map(|dim| dim.stride.unsigned_abs() * (dim.len - 1)).sum();
        let first = self.bounds().start % period;
        (first + reach < period).then_some(first..first + reach + 1)
    }

    /// Whether it is clear without visiting the elements that none is in both, as for two columns of a matrix.
    fn is_plainly_apart(&self, other: &Block) -> bool {
        let are_apart = |a: Range<usize>, b: Range<usize>| a.end <= b.start || b.end <= a.start;
        let mut periods = self.dims.iter().chain(&other.dims).map(|dim| dim.stride.unsigned_abs());
        self.var != other.var
            || are_apart(self.bounds(), other.bounds())
            || periods.any(|period| {
                period > 1
                    && self
                        .remainders(period)
                        .zip(other.remainders(period))
                        .is_some_and(|(a, b)| are_apart(a, b))
            })
    }

    /// The element at a position in the block's order.
    fn element(&self, mut position: usize) -> usize {
        let mut element = self.offset;
        for dim in self.dims.iter().rev() {
            element = element.wrapping_add_signed((position % dim.len) as isize * dim.stride);
            position /= dim.len;
        }
        element
    }

    pub fn is_broadcast(&self) -> bool {
        self.dims.iter().any(|dim| dim.stride == 0)
    }

    /// This block followed by `next`, if they are consecutive slabs of one block.
    fn joined(&self, next: &Block) -> Option<Block> {
        if self.var != next.var {
            return None;
        }
        let gap = next.offset.wrapping_sub(self.offset) as isize;
        let (outer, slab) = match (self.dims.split_first(), next.dims.split_first()) {
            (Some((a, slab)), Some((b, other)))
                if slab == other && a.stride == b.stride && gap == a.stride * a.len as isize =>
            {
                (Dim { len: a.len + b.len, stride: a.stride }, slab)
            }
            (Some((a, slab)), _) if slab == &next.dims[..] && gap == a.stride * a.len as isize => {
                (Dim { len: a.len + 1, stride: a.stride }, slab)
            }
            (_, Some((b, slab))) if slab == &self.dims[..] && gap == b.stride => {
                (Dim { len: b.len + 1, stride: gap }, slab)
            }
            _ if self.dims == next.dims => (Dim { len: 2, stride: gap }, &self.dims[..]),
            _ => return None,
        };
        Some(Block::new(self.var, self.offset, std::iter::once(outer).chain(slab.iter().copied())))
    }
}

/// The elements of a view, in its row-major order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Region(SmallVec<[Block; 1]>);

impl Region {
    pub fn of(block: Block) -> Region {
        Region(SmallVec::from_buf([block]))
    }

    /// The elements of one array of some nests, in no particular order.
    pub fn of_array(nests: &[Nest], array: usize) -> Result<Region> {
        let mut region = Region::default();
        nests.iter().try_for_each(|nest| region.push(nest.block(array)))?;
        region.check_spans()
    }

    /// The same pattern elsewhere: `to` gives, for each variable, where its element 0 goes.
    #[inline]
    pub fn moved(&self, mut to: impl FnMut(VarId) -> Start) -> Region {
        let moved = |block: &Block| {
            let Start { var, offset } = to(block.var);
            Block { var, offset: offset.wrapping_add(block.offset), dims: block.dims.clone() }
        };
        Region(self.0.iter().map(moved).collect())
    }

    /// Consecutive elements of a variable.
    #[inline]
    pub fn range(var: VarId, range: Range<usize>) -> Region {
        if range.is_empty() {
            Region::default()
        } else {
            Region::of(Block::new(var, range.start, [Dim { len: range.len(), stride: 1 }]))
        }
    }

    #[inline]
    pub fn blocks(&self) -> &[Block] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Block::len).sum()
    }

    /// The element at a position in the region's order.
    pub fn element(&self, mut position: usize) -> Option<(VarId, usize)> {
        let block = self
            .0
            .iter()
            .find(|block| position.checked_sub(block.len()).map(|rest| position = rest).is_none())?;
        Some((block.var, block.element(position)))
    }

    /// Appends a block, joining it to those before where it continues them.
    pub fn push(&mut self, mut block: Block) -> Result<()> {
        while let Some(joined) = self.0.last().and_then(|last| last.joined(&block)) {
            self.0.pop();
            block = joined;
        }
        self.0.try_reserve(1).map_err(|_| host_is_full(self.0.len() * size_of::<Block>()))?;
        self.0.push(block);
        Ok(())
    }

    /// Refuses a region that would take too long to walk in any order.
    #[inline]
    pub fn check_spans(self) -> Result<Region> {
        if self.0.iter().map(Block::num_spans).sum::<usize>() > MAX_RUNS {
            Err(too_many_runs())
        } else {
            Ok(self)
        }
    }

    /// How many runs of consecutive elements it has, in its own order.
    #[inline]
    pub fn num_runs(&self) -> usize {
        self.0.iter().map(|block| block.split_run().0.iter().map(|dim| dim.len).product::<usize>()).sum()
    }

    /// Refuses a region that would take too long to walk in its own order.
    #[inline]
    pub fn check_runs(&self) -> Result<()> {
        if self.num_runs() > MAX_RUNS { Err(too_many_runs()) } else { Ok(()) }
    }

    /// Visits the runs of consecutive elements, in order.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(VarId, Range<usize>) -> Result<()>) -> Result<()> {
        self.check_runs()?;
        self.0.iter().try_for_each(|block| block.for_each_run(&mut |run| visit(block.var, run)))
    }

    /// Visits ranges that cover the elements, in no particular order.
    #[inline]
    pub fn for_each_span(&self, mut visit: impl FnMut(VarId, Range<usize>) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|block| block.for_each_span(&mut |span| visit(block.var, span)))
    }

    /// The variable, start and end of each span, in order.
    pub fn sorted_spans(&self) -> Result<Vec<(VarId, usize, usize)>> {
        let mut spans = Vec::new();
        self.for_each_span(|var, span| spans.try_push((var, span.start, span.end)))?;
        spans.sort_unstable();
        Ok(spans)
    }

    /// Whether any element appears more than once.
    pub fn has_repeats(&self) -> Result<bool> {
        let blocks = self.blocks();
        if blocks.iter().any(Block::is_broadcast) {
            return Ok(true);
        }
        let is_apart = |(i, block): (usize, &Block)| {
            block.is_plainly_disjoint() && blocks[..i].iter().all(|earlier| earlier.is_plainly_apart(block))
        };
        if blocks.len().pow(2) <= FEW_PAIRS && blocks.iter().enumerate().all(is_apart) {
            return Ok(false);
        }
        Ok(self.sorted_spans()?.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[1].1 < pair[0].2))
    }

    /// Whether any element is in both regions.
    pub fn overlaps(&self, other: &Region) -> Result<bool> {
        let (ours, theirs) = (self.blocks(), other.blocks());
        if (ours.len().min(theirs.len()) < 2 || ours.len() * theirs.len() <= FEW_PAIRS)
            && ours.iter().all(|a| theirs.iter().all(|b| a.is_plainly_apart(b)))
        {
            return Ok(false);
        }
        let mut spans = Vec::new();
        for (side, region) in [self, other].into_iter().enumerate() {
            region.for_each_span(|var, span| spans.try_push((var, span.start, span.end, side)))?;
        }
        spans.sort_unstable();
        let mut reached = [(VarId(0), 0); 2];
        Ok(spans.into_iter().any(|(var, start, end, side)| {
            reached[side] = reached[side].max((var, end));
            (var, start) < reached[1 - side]
        }))
    }
}
