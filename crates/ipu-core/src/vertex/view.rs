//! Typed, strided views of a vertex's fields, through which built-in kernels are safe code.
//!
//! A field is seldom one slice of memory. It may be a block of a larger matrix, whose gaps other vertices are writing
//! at the same time. A [`View`] is such an array, and a [`Run`] is one line of it. They borrow like slices do.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use super::plane::{Plane, PlaneMut};
use super::record::RawArray;
use crate::numeric::{Element, Type};
use crate::support::bytes::{LINE_BYTES, copy_slice, prefetch};

/// An array that can be read.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) array: RawArray<'a>,
    pub(super) element_type: Type,
}

/// An array that can be read and written.
pub(crate) struct ViewMut<'a>(pub(super) View<'a>);

impl<'a> View<'a> {
    #[inline]
    pub fn shape(&self) -> &'a [usize] {
        self.array.shape
    }

    /// The part at `index` of the first dimension, which it drops.
    #[inline]
    pub fn index(self, index: usize) -> View<'a> {
        let RawArray { data, shape, strides } = self.array;
        assert!(index < shape[0], "index {index} is beyond an array of shape {shape:?}");
        let data = data.wrapping_offset(index as isize * strides[0]);
        View { array: RawArray { data, shape: &shape[1..], strides: &strides[1..] }, ..self }
    }

    /// The elements at one index of the second dimension, of two.
    #[inline]
    pub fn column(self, index: usize) -> Run<'a> {
        let RawArray { data, shape: &[len, columns], strides: &[stride, step] } = self.array else {
            panic!("an array of shape {:?} is no matrix", self.shape())
        };
        assert!(index < columns, "column {index} is beyond an array of shape {:?}", self.shape());
        let data = data.wrapping_offset(index as isize * step);
        Run { data, len, stride, element_type: self.element_type, borrow: PhantomData }
    }

    #[inline]
    pub fn first_column(self) -> Run<'a> {
        self.column(0)
    }

    /// An array of up to two dimensions as a plane of some `lengths`. It is broadcast wherever its own length is 1.
    #[inline(always)]
    pub fn broadcast_plane(self, lengths: [usize; 2]) -> Plane<'a> {
        let RawArray { data, shape, strides } = self.array;
        let ([rows, columns], [down, across]) = match (shape, strides) {
            ([], []) => ([1, 1], [0, 0]),
            (&[columns], &[across]) => ([1, columns], [0, across]),
            (&[rows, columns], &[down, across]) => ([rows, columns], [down, across]),
            _ => panic!("an array of shape {shape:?} is no plane"),
        };
        assert!([1, lengths[0]].contains(&rows) && [1, lengths[1]].contains(&columns), "the shapes differ");
        let stride = if columns == 1 { 0 } else { across };
        let first =
            Run { data, len: lengths[1], stride, element_type: self.element_type, borrow: PhantomData };
        Plane::of_rows(first, lengths[0], if rows == 1 { 0 } else { down })
    }

    /// The elements of an array that has two dimensions.
    #[inline]
    pub fn plane(self) -> Plane<'a> {
        self.broadcast_plane(self.shape().try_into().expect("the array is a matrix"))
    }

    pub fn num_bytes(&self) -> usize {
        self.array.count() * self.element_type.size()
    }

    /// The elements of an array of two dimensions as a run of its rows, if each row is a `T` in memory.
    #[inline]
    pub fn rows_as<T: Element>(self) -> Option<Run<'a>> {
        let size = self.element_type.size();
        let is_dense = self.shape()[1] * size == size_of::<T>() && self.array.strides[1] == size as isize;
        let is_aligned =
            (self.array.data as usize | self.array.strides[0] as usize).is_multiple_of(size_of::<T>());
        (is_dense && is_aligned).then(|| Run { element_type: T::TYPE, ..self.first_column() })
    }

    /// The elements of an array that has one dimension.
    #[inline]
    pub fn run(self) -> Run<'a> {
        let RawArray { data, shape: &[len], strides: &[stride] } = self.array else {
            panic!("an array of shape {:?} is no run", self.shape())
        };
        Run { data, len, stride, element_type: self.element_type, borrow: PhantomData }
    }
}

impl<'a> ViewMut<'a> {
    #[inline]
    pub fn shape(&self) -> &'a [usize] {
        self.0.shape()
    }

    /// See [`View::index`].
    #[inline]
    pub fn index(&mut self, index: usize) -> ViewMut<'_> {
        ViewMut(self.0.index(index))
    }

    /// See [`View::column`].
    #[inline]
    pub fn first_column(&mut self) -> RunMut<'_> {
        RunMut(self.0.first_column())
    }

    /// See [`View::rows_as`].
    #[inline]
    pub fn rows_as<T: Element>(&mut self) -> Option<RunMut<'_>> {
        self.0.rows_as::<T>().map(RunMut)
    }

    /// See [`View::plane`].
    #[inline]
    pub fn plane(self) -> PlaneMut<'a> {
        PlaneMut(self.0.plane())
    }

    /// See [`View::run`].
    #[inline]
    pub fn run(self) -> RunMut<'a> {
        RunMut(self.0.run())
    }
}

/// Elements at a regular stride, which can be read.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub(super) data: *mut u8,
    pub(super) len: usize,
    /// In bytes.
    pub(super) stride: isize,
    pub(super) element_type: Type,
    pub(super) borrow: PhantomData<&'a [u8]>,
}

/// Elements at a regular stride, which can be read and written.
pub(crate) struct RunMut<'a>(pub(super) Run<'a>);

impl<'a> Run<'a> {
    /// The same elements, as another type of the same size.
    #[inline]
    pub fn reinterpret(self, element_type: Type) -> Run<'a> {
        assert_eq!(element_type.size(), self.element_type.size());
        Run { element_type, ..self }
    }

    #[inline]
    pub fn of<T: Element>(elements: &'a [T]) -> Run<'a> {
        Run::of_bytes(T::TYPE, bytemuck::cast_slice(elements))
    }

    #[inline]
    pub fn of_bytes(element_type: Type, bytes: &'a [u8]) -> Run<'a> {
        let (data, size) = (bytes.as_ptr().cast_mut(), element_type.size());
        Run { data, len: bytes.len() / size, stride: size as isize, element_type, borrow: PhantomData }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn element_type(&self) -> Type {
        self.element_type
    }

    /// Whether it is one element over and over, as in a broadcast.
    #[inline]
    pub fn is_repeated(&self) -> bool {
        self.stride == 0
    }

    #[inline]
    fn dense_bytes(&self) -> Option<*mut [u8]> {
        let size = self.element_type.size();
        (self.stride == size as isize || self.len <= 1)
            .then(|| std::ptr::slice_from_raw_parts_mut(self.data, self.len * size))
    }

    #[inline]
    pub fn slice(self, elements: Range<usize>) -> Run<'a> {
        assert!(elements.start <= elements.end && elements.end <= self.len, "the range is beyond the run");
        let data = self.data.wrapping_offset(elements.start as isize * self.stride);
        Run { data, len: elements.len(), ..self }
    }

    /// The elements as a slice of anything that they are a whole number of, if they lie next to each other.
    #[inline]
    pub fn as_slice<T: Pod>(self) -> Option<&'a [T]> {
        // SAFETY: a run is made only of memory that stays valid and unchanged while it is borrowed.
        self.dense_bytes().map(|bytes| bytemuck::cast_slice(unsafe { &*bytes }))
    }

    /// Asks the host to fetch the start of a dense run, which it cannot foresee if the run lies far from the last.
    #[inline(always)]
    pub fn prefetch(self) {
        const MOST_BYTES: usize = 1024;
        let bytes = self.dense_bytes().map_or(0, |bytes| bytes.len().min(MOST_BYTES));
        for offset in (0..bytes).step_by(LINE_BYTES) {
            prefetch(self.data.wrapping_add(offset));
        }
    }

    /// The place of each element, as a type of the same size.
    #[inline]
    fn places<T: Pod>(self) -> impl Iterator<Item = *mut T> {
        assert_eq!(size_of::<T>(), self.element_type.size(), "the run holds {}", self.element_type);
        (0..self.len).map(move |index| self.data.wrapping_offset(index as isize * self.stride).cast())
    }

    /// The elements, as a type of the same size.
    #[inline]
    pub fn iter<T: Pod>(self) -> impl Iterator<Item = T> {
        // SAFETY: each place holds an element, and any bits are a valid `T`.
        self.places::<T>().map(|place| unsafe { place.read_unaligned() })
    }
}

impl<'a> RunMut<'a> {
    /// The same elements, as another type of the same size.
    #[inline]
    pub fn reinterpret(self, element_type: Type) -> RunMut<'a> {
        RunMut(self.0.reinterpret(element_type))
    }

    #[inline]
    pub fn of_bytes(element_type: Type, bytes: &'a mut [u8]) -> RunMut<'a> {
        let run = Run { len: bytes.len() / element_type.size(), ..Run::of_bytes(element_type, &[]) };
        RunMut(Run { data: bytes.as_mut_ptr(), ..run })
    }

    #[inline]
    pub fn as_run(&self) -> Run<'_> {
        self.0
    }

    #[inline]
    pub fn slice(&mut self, elements: Range<usize>) -> RunMut<'_> {
        RunMut(self.0.slice(elements))
    }

    /// See [`Run::as_slice`].
    #[inline]
    pub fn as_mut_slice<T: Pod>(&mut self) -> Option<&mut [T]> {
        // SAFETY: nothing else reaches these elements while this run is borrowed mutably.
        self.0.dense_bytes().map(|bytes| bytemuck::cast_slice_mut(unsafe { &mut *bytes }))
    }

    /// Copies a run of the same length and type.
    #[inline]
    pub fn copy_from(&mut self, from: Run) {
        match (from.as_slice::<u8>(), self.as_mut_slice(), from.element_type.size()) {
            (Some(from), Some(to), _) => copy_slice(from, to),
            (.., 1) => self.write(from.iter::<u8>()),
            (.., 2) => self.write(from.iter::<u16>()),
            (.., 4) => self.write(from.iter::<u32>()),
            _ => self.write(from.iter::<u64>()),
        }
    }

    /// Sets the first elements, as a type of the same size.
    #[inline]
    pub fn write<T: Pod>(&mut self, values: impl Iterator<Item = T>) {
        // SAFETY: each place holds an element that nothing else reaches.
        self.0.places::<T>().zip(values).for_each(|(place, value)| unsafe { place.write_unaligned(value) });
    }
}
