//! Two dimensions of a field, or of a kernel's own buffer. A [`Plane`] borrows as a [`Run`] does.

use std::marker::PhantomData;
use std::ops::Range;

use super::view::{Run, RunMut};
use crate::numeric::{Element, Type};
use crate::support::plane_copy::{RawPlane, copy_plane};

/// A matrix with any strides, which can be read.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    raw: RawPlane,
    shape: [usize; 2],
    element_type: Type,
    borrow: PhantomData<&'a [u8]>,
}

/// A [`Plane`] that can be written.
pub(crate) struct PlaneMut<'a>(pub(super) Plane<'a>);

impl<'a> Plane<'a> {
    /// Rows like `first`, which lie `down` bytes apart. They all have to be part of the array that `first` is from.
    #[inline]
    pub(super) fn of_rows(first: Run<'a>, rows: usize, down: isize) -> Plane<'a> {
        let raw = RawPlane { data: first.data, down, across: first.stride };
        Plane { raw, shape: [rows, first.len], element_type: first.element_type, borrow: PhantomData }
    }

    /// A part of a dense run, with strides in elements.
    #[inline]
    pub fn within(all: Run<'a>, shape: [usize; 2], [down, across]: [usize; 2]) -> Plane<'a> {
        let is_within = shape.contains(&0) || (shape[0] - 1) * down + (shape[1] - 1) * across < all.len;
        assert!(is_within, "the plane is beyond the run");
        let first = Run { len: shape[1], stride: across as isize * all.stride, ..all };
        Plane::of_rows(first, shape[0], down as isize * all.stride)
    }

    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    #[inline]
    pub fn element_type(&self) -> Type {
        self.element_type
    }

    /// Whether it is one row over and over, as in a broadcast.
    #[inline]
    pub fn repeats_a_row(&self) -> bool {
        self.raw.down == 0
    }

    /// Whether its columns are dense, and its rows are not.
    #[inline]
    pub fn is_transposed(&self) -> bool {
        let size = self.element_type.size() as isize;
        self.raw.down == size && ![0, size].contains(&self.raw.across)
    }

    #[inline]
    pub fn transposed(self) -> Plane<'a> {
        Plane { raw: self.raw.transposed(), shape: [self.shape[1], self.shape[0]], ..self }
    }

    #[inline]
    fn run_from(self, data: *mut u8, len: usize) -> Run<'a> {
        Run { data, len, stride: self.raw.across, element_type: self.element_type, borrow: PhantomData }
    }

    #[inline]
    pub fn row(self, row: usize) -> Run<'a> {
        assert!(row < self.shape[0], "the row is beyond the plane");
        self.run_from(self.raw.at(row, 0), self.shape[1])
    }

    #[inline]
    pub fn rows(mut self, rows: Range<usize>) -> Plane<'a> {
        assert!(rows.start <= rows.end && rows.end <= self.shape[0], "the rows are beyond the plane");
        (self.raw.data, self.shape[0]) = (self.raw.at(rows.start, 0), rows.len());
        self
    }

    #[inline]
    pub fn columns(self, columns: Range<usize>) -> Plane<'a> {
        self.transposed().rows(columns).transposed()
    }

    /// All rows as one run, if each begins where the one before it ends.
    #[inline]
    pub fn joined(self) -> Option<Run<'a>> {
        let [rows, columns] = self.shape;
        (rows == 1 || self.raw.down == self.raw.across * columns as isize)
            .then(|| self.run_from(self.raw.data, rows * columns))
    }
}

impl<'a> PlaneMut<'a> {
    /// A part of a buffer, with strides in elements.
    #[inline]
    pub fn within<T: Element>(buffer: &'a mut [T], shape: [usize; 2], strides: [usize; 2]) -> PlaneMut<'a> {
        PlaneMut(Plane::within(RunMut::of_bytes(T::TYPE, bytemuck::cast_slice_mut(buffer)).0, shape, strides))
    }

    /// The start of a run, in row-major order.
    #[inline]
    pub fn dense(all: RunMut<'a>, shape: [usize; 2]) -> PlaneMut<'a> {
        PlaneMut(Plane::within(all.0, shape, [shape[1], 1]))
    }

    #[inline]
    pub fn as_plane(&self) -> Plane<'_> {
        self.0
    }

    #[inline]
    pub fn row(&mut self, row: usize) -> RunMut<'_> {
        RunMut(self.0.row(row))
    }

    #[inline]
    pub fn transposed(self) -> PlaneMut<'a> {
        PlaneMut(self.0.transposed())
    }

    #[inline]
    pub fn block(&mut self, rows: Range<usize>, columns: Range<usize>) -> PlaneMut<'_> {
        PlaneMut(self.0.rows(rows).columns(columns))
    }

    /// Its addresses, if its rows are dense floats.
    #[inline]
    pub fn rows_of_floats(&mut self) -> Option<RawPlane> {
        (self.0.element_type == Type::Float && self.0.raw.across == size_of::<f32>() as isize)
            .then_some(self.0.raw)
    }

    /// See [`Plane::joined`].
    #[inline]
    pub fn joined(&mut self) -> Option<RunMut<'_>> {
        self.0.joined().map(RunMut)
    }

    /// Copies a plane of the same shape, whose elements have the same size.
    #[inline]
    pub fn copy_from(&mut self, from: Plane) {
        let size = from.element_type.size();
        assert_eq!((from.shape, size), (self.0.shape, self.0.element_type.size()));
        // SAFETY: both planes are valid while they are borrowed, and nothing else reaches a mutable one.
        unsafe { copy_plane(from.raw, self.0.raw, from.shape, size) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copies_any_strides<T: Element + PartialEq + std::fmt::Debug>(value: impl Fn(usize) -> T) {
        let source: Vec<T> = (0..5000).map(value).collect();
        for shape @ [rows, columns] in [[1, 1], [2, 40], [40, 3], [8, 8], [9, 23], [37, 41]] {
            for from in [[columns + 3, 1], [1, rows + 2], [0, 1], [1, 0], [2, 90], [0, 0]] {
                for to in [[columns, 1], [1, rows + 1], [2 * columns, 2]] {
                    let mut copied = vec![T::zeroed(); 5000];
                    let mut expected = copied.clone();
                    PlaneMut::within(&mut copied, shape, to).copy_from(Plane::within(
                        Run::of(&source),
                        shape,
                        from,
                    ));
                    for (row, column) in (0..rows * columns).map(|n| (n / columns, n % columns)) {
                        expected[row * to[0] + column * to[1]] = source[row * from[0] + column * from[1]];
                    }
                    assert!(copied == expected, "{shape:?} from {from:?} to {to:?}");
                }
            }
        }
    }

    #[test]
    fn a_copy_moves_each_element_and_nothing_else() {
        copies_any_strides(|n| (n % 251) as u8);
        copies_any_strides(|n| n as u16);
        copies_any_strides(|n| n as u32);
        copies_any_strides(|n| n as u64);
    }
}
