//! A view of a field in which a kernel has reordered the axes to suit itself, and from which it can take blocks.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::ops::Range;

use super::plane::{Plane, PlaneMut};
use super::record::RawArray;
use super::view::{Run, RunMut, View, ViewMut};
use super::walk::{Source, SourcePlane};
use crate::numeric::Type;
use crate::support::error::Cause;

/// Enough for groups, a batch, three axes of a field, and channels.
pub(crate) const RANK: usize = 6;

/// Like a [`View`] of rank [`RANK`], which holds its own lengths and strides.
#[derive(Clone, Copy)]
pub(crate) struct Grid<'a> {
    data: *mut u8,
    shape: [usize; RANK],
    strides: [isize; RANK],
    element_type: Type,
    borrow: PhantomData<&'a [u8]>,
}

/// A [`Grid`] that can be written.
pub(crate) struct GridMut<'a>(Grid<'a>);

impl<'a> Grid<'a> {
    /// Dimension `d` of the view becomes `axes[d]`. The other axes have length 1.
    pub fn new(view: View<'a>, axes: &[usize]) -> Grid<'a> {
        assert_eq!(view.shape().len(), axes.len(), "each dimension has an axis");
        let (mut shape, mut strides) = ([1; RANK], [0; RANK]);
        for (dim, &axis) in axes.iter().enumerate() {
            assert!(!axes[..dim].contains(&axis), "no two dimensions share an axis");
            (shape[axis], strides[axis]) = (view.array.shape[dim], view.array.strides[dim]);
        }
        Grid { data: view.array.data, shape, strides, element_type: view.element_type, borrow: PhantomData }
    }

    pub fn shape(&self) -> [usize; RANK] {
        self.shape
    }

    fn view(&self) -> View<'_> {
        let array = RawArray { data: self.data, shape: &self.shape, strides: &self.strides };
        View { array, element_type: self.element_type }
    }

    pub fn slice(mut self, axis: usize, range: Range<usize>) -> Grid<'a> {
        assert!(range.start <= range.end && range.end <= self.shape[axis], "the range is beyond the grid");
        self.data = self.data.wrapping_offset(range.start as isize * self.strides[axis]);
        self.shape[axis] = range.len();
        self
    }

    /// The elements along an axis that share the other coordinates of `index`.
    #[inline]
    pub fn line(&self, axis: usize, index: [usize; RANK]) -> Run<'a> {
        let mut data = self.data;
        for other in (0..RANK).filter(|&other| other != axis) {
            assert!(index[other] < self.shape[other], "the index is beyond the grid");
            data = data.wrapping_offset(index[other] as isize * self.strides[other]);
        }
        let (len, stride) = (self.shape[axis], self.strides[axis]);
        Run { data, len, stride, element_type: self.element_type, borrow: PhantomData }
    }

    /// The elements along two axes that share the other coordinates of `index`.
    #[inline]
    pub fn plane(&self, [down, across]: [usize; 2], mut index: [usize; RANK]) -> Plane<'a> {
        assert_ne!(down, across);
        index[down] = 0;
        Plane::of_rows(self.line(across, index), self.shape[down], self.strides[down])
    }

    /// The grid as a matrix with a row for each line of its last axis, if those lines lie at one stride.
    pub fn matrix(&self) -> Option<Plane<'a>> {
        let (mut rows, mut down) = (1, 0);
        for axis in (0..RANK - 1).rev().filter(|&axis| self.shape[axis] != 1) {
            if rows == 1 {
                down = self.strides[axis];
            } else if self.strides[axis] != down * rows as isize {
                return None;
            }
            rows *= self.shape[axis];
        }
        (rows > 0).then(|| Plane::of_rows(self.line(RANK - 1, [0; RANK]), rows, down))
    }

    /// How far apart the elements lie along an axis. One that only repeats counts as the furthest, since it breaks no run.
    fn distance(&self, axis: usize) -> usize {
        self.strides[axis].unsigned_abs().wrapping_sub(1)
    }

    fn swap_axes(mut self, a: usize, b: usize) -> Grid<'a> {
        self.shape.swap(a, b);
        self.strides.swap(a, b);
        self
    }

    /// The axis along which elements lie closest, unless there is only one element.
    pub fn finest_axis(&self) -> Option<usize> {
        self.finest_of(|axis| self.shape[axis] > 1)
    }

    /// The same among some of the axes.
    pub fn finest_of(&self, is_among: impl Fn(usize) -> bool) -> Option<usize> {
        (0..RANK).rev().filter(|&axis| is_among(axis)).min_by_key(|&axis| self.distance(axis))
    }

    /// Visits all elements in the order in which they lie, a run at a time.
    ///
    /// Each run comes with its first place and its step in a buffer that has `buffer_strides`.
    #[inline]
    pub fn for_each_run(self, buffer_strides: [usize; RANK], mut visit: impl FnMut(Run<'a>, usize, usize)) {
        if self.shape.contains(&0) {
            return;
        }
        let mut order: [usize; RANK] = std::array::from_fn(|axis| RANK - 1 - axis);
        order.sort_by_key(|&axis| self.distance(axis));
        // From the innermost loop outwards: its length, its own stride, and its stride in the buffer.
        let (mut loops, mut count) = ([(1, 0, 1); RANK], 0usize);
        for axis in order.into_iter().filter(|&axis| self.shape[axis] > 1) {
            let (len, own, buffer) = (self.shape[axis], self.strides[axis], buffer_strides[axis]);
            match count.checked_sub(1).map(|last| &mut loops[last]) {
                Some(inner) if own == inner.1 * inner.0 as isize && buffer == inner.2 * inner.0 => {
                    inner.0 *= len
                }
                _ => {
                    loops[count] = (len, own, buffer);
                    count += 1;
                }
            }
        }
        let ((len, stride, step), mut indices) = (loops[0], [0; RANK]);
        let (mut data, mut place) = (self.data, 0);
        'runs: loop {
            visit(
                Run { data, len, stride, element_type: self.element_type, borrow: PhantomData },
                place,
                step,
            );
            for (index, &(len, own, buffer)) in indices.iter_mut().zip(&loops).take(count).skip(1) {
                *index += 1;
                if *index < len {
                    (data, place) = (data.wrapping_offset(own), place + buffer);
                    continue 'runs;
                }
                *index = 0;
                (data, place) = (data.wrapping_offset(-own * (len - 1) as isize), place - buffer * (len - 1));
            }
            return;
        }
    }
}

impl<'a> GridMut<'a> {
    /// See [`Grid::new`].
    pub fn new(view: ViewMut<'a>, axes: &[usize]) -> GridMut<'a> {
        GridMut(Grid::new(view.0, axes))
    }

    pub fn shape(&self) -> [usize; RANK] {
        self.0.shape
    }

    pub fn slice(&mut self, axis: usize, range: Range<usize>) -> GridMut<'_> {
        GridMut(self.0.slice(axis, range))
    }

    /// See [`Grid::matrix`].
    pub fn matrix(&mut self) -> Option<PlaneMut<'_>> {
        self.0.matrix().map(PlaneMut)
    }

    /// See [`Grid::plane`].
    pub fn plane(&mut self, axes: [usize; 2], index: [usize; RANK]) -> PlaneMut<'_> {
        PlaneMut(self.0.plane(axes, index))
    }

    pub fn swap_axes(self, a: usize, b: usize) -> GridMut<'a> {
        GridMut(self.0.swap_axes(a, b))
    }

    pub fn as_grid(&self) -> Grid<'_> {
        self.0
    }

    /// Copies a grid of the same shape and type, in the order in which this one lies.
    pub fn copy_from(&mut self, from: Grid) -> Result<(), Cause> {
        let mut order: [usize; RANK] = std::array::from_fn(|axis| axis);
        order.sort_by_key(|&axis| Reverse(self.0.strides[axis].unsigned_abs()));
        let [from, to] = [from, self.0].map(|grid| Grid {
            shape: order.map(|axis| grid.shape[axis]),
            strides: order.map(|axis| grid.strides[axis]),
            ..grid
        });
        ViewMut(to.view()).walk_planes([Source::Array(from.view())], |from, mut to| {
            let [SourcePlane::Elements(from)] = from else { unreachable!("the only source is an array") };
            to.copy_from(*from);
            Ok(())
        })
    }

    /// See [`Grid::for_each_run`].
    #[inline]
    pub fn for_each_run(
        &mut self,
        buffer_strides: [usize; RANK],
        mut visit: impl FnMut(RunMut, usize, usize),
    ) {
        self.0.for_each_run(buffer_strides, |run, place, step| visit(RunMut(run), place, step));
    }
}
