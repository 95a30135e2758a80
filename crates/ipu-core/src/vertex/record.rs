//! The record of 64-bit words that the compiler writes for each vertex, with its fields in order:
//!
//! ```text
//!   tensor of rank r:  | address | r lengths | r strides, in bytes |
//!   plain state:       | the value's bytes, in the low end of the word |
//!   list of n tensors: | n | n times: address, length, stride |
//!   n regions:         | n | n times: rank r, address, r lengths, r strides |
//!   plain vector:      | n | the n values' bytes, in whole words |
//! ```
//!
//! An address is relative to a table of bases, so one record serves every load and every replica.

use super::kernel::Form;
use crate::support::ids::VarId;

/// In a record's address, the offset has this many low bits, and the index into the table of bases lies above them.
pub const OFFSET_BITS: u32 = 40;

/// A byte of storage: a slot in the table of bases, and an offset from that base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address(pub u64);

impl Address {
    const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;

    pub fn new(slot: usize, offset: usize) -> Address {
        // A variable too large for the offset is refused when it is loaded.
        Address((slot as u64) << OFFSET_BITS | offset as u64 & Self::OFFSET_MASK)
    }

    /// Slot 0 is for memory that is no variable's: scratch, or the host's array.
    pub fn in_buffer(offset: usize) -> Address {
        Address::new(0, offset)
    }

    pub fn in_variable(var: VarId, offset: usize) -> Address {
        Address::new(var.index() + 1, offset)
    }

    pub fn slot(self) -> usize {
        (self.0 >> OFFSET_BITS) as usize
    }

    pub fn offset(self) -> usize {
        (self.0 & Self::OFFSET_MASK) as usize
    }

    #[inline]
    pub fn resolve(self, bases: &[usize]) -> *mut u8 {
        (bases[self.slot()] + self.offset()) as *mut u8
    }
}

/// Reads a record, one field after another. It panics if a field is not of the kind that is asked for.
#[derive(Clone, Debug)]
pub struct Arguments<'a> {
    record: &'a [u64],
    bases: &'a [usize],
    forms: std::slice::Iter<'a, Form>,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(super) fn new(record: &'a [u64], bases: &'a [usize], forms: &'a [Form]) -> Self {
        Arguments { record, bases, forms: forms.iter() }
    }

    #[inline]
    fn take(&mut self, words: usize) -> &'a [u64] {
        let (taken, rest) = self.record.split_at(words);
        self.record = rest;
        taken
    }

    /// The next field, which is a tensor.
    #[inline]
    pub fn array(&mut self) -> RawArray<'a> {
        let Some(&Form::Array { rank, .. }) = self.forms.next() else {
            unreachable!("the field is a tensor")
        };
        self.array_of_rank(rank)
    }

    /// The next field, which is a list.
    pub fn list(&mut self) -> impl Iterator<Item = RawArray<'a>> {
        self.forms.next();
        (0..self.take(1)[0]).map(|_| self.array_of_rank(1))
    }

    /// The next field, which is a list of regions.
    #[inline]
    pub(crate) fn regions(&mut self) -> Regions<'a> {
        self.forms.next();
        let count = self.take(1)[0] as usize;
        let words = (0..count).fold(0, |words, _| words + 2 + 2 * self.record[words] as usize);
        Regions(Arguments { record: self.take(words), bases: self.bases, forms: [].iter() })
    }

    /// The next field, which is a plain vector: its length, and its bytes.
    pub fn vector(&mut self, element_size: usize) -> (usize, &'a [u64]) {
        self.forms.next();
        let len = self.take(1)[0] as usize;
        (len, self.take((len * element_size).div_ceil(size_of::<u64>())))
    }

    #[inline]
    fn array_of_rank(&mut self, rank: usize) -> RawArray<'a> {
        let data = Address(self.take(1)[0]).resolve(self.bases);
        RawArray {
            data,
            shape: bytemuck::cast_slice(self.take(rank)),
            strides: bytemuck::cast_slice(self.take(rank)),
        }
    }

    /// The next field, which is plain state.
    #[inline]
    pub fn state<T: bytemuck::Pod>(&mut self) -> T {
        self.forms.next();
        bytemuck::pod_read_unaligned(&self.take(1)[0].to_le_bytes()[..size_of::<T>()])
    }
}

/// The tensors of a field that is a list of regions.
#[derive(Clone)]
pub(crate) struct Regions<'a>(Arguments<'a>);

impl<'a> Iterator for Regions<'a> {
    type Item = RawArray<'a>;

    #[inline]
    fn next(&mut self) -> Option<RawArray<'a>> {
        let rank = *self.0.record.split_off_first()? as usize;
        Some(self.0.array_of_rank(rank))
    }
}

/// A tensor field in host memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RawArray<'a> {
    /// The first element.
    pub data: *mut u8,
    /// The length of each dimension.
    pub shape: &'a [usize],
    /// In bytes.
    pub strides: &'a [isize],
}

impl<'a> RawArray<'a> {
    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The number of rows: of elements in all dimensions but the last.
    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    #[inline]
    pub(crate) fn columns(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// Where a row begins.
    #[inline]
    pub(crate) fn row(&self, mut row: usize) -> *mut u8 {
        let mut offset = 0;
        for dim in (1..self.shape.len().saturating_sub(1)).rev() {
            offset += (row % self.shape[dim]) as isize * self.strides[dim];
            row /= self.shape[dim];
        }
        self.data.wrapping_offset(offset + row as isize * self.strides.first().copied().unwrap_or(0))
    }

    /// # Safety
    /// The array must be a contiguous field of `T`, within `Entry::call`.
    #[inline]
    pub(crate) unsafe fn as_slice<T>(&self) -> &'a [T] {
        // SAFETY: the contract of `Entry::call` makes the field valid, and free of other writers.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.count()) }
    }

    /// # Safety
    /// As for [`RawArray::as_slice`]; also, the field is one that the vertex writes, and is borrowed once.
    #[inline]
    pub(crate) unsafe fn as_mut_slice<T>(&self) -> &'a mut [T] {
        // SAFETY: the contract of `Entry::call` gives this vertex sole access to a field that it writes.
        unsafe { std::slice::from_raw_parts_mut(self.data.cast(), self.count()) }
    }
}
