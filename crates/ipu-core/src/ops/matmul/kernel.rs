//! The product of two blocks, on the host.
//!
//! A library's GEMM picks its order of summation by strides and cache sizes, and has no `half` partials. Here each
//! sum runs in order, so its bits are the same in every mode, and it can be rounded after each of the chip's panels.

use std::cell::RefCell;
use std::ops::Range;

use crate::numeric::Type;
use crate::ops::draft::builtin;
use crate::ops::vm::Lane;
use crate::ops::vm::loops::{load, store};
use crate::ops::vm::simd::{round_to_half, vectorised};
use crate::support::alloc::Grow;
use crate::support::bytes::{copy_bytes, prefetch};
use crate::support::error::Cause;
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Call, Entry, Field, Layout, RawArray, Role};

/// The block of results that stays in registers.
const ROWS: usize = 6;
const COLUMNS: usize = 16;
/// A block's rows are too short for the host to learn their pattern, so they are asked for this far ahead.
const ROWS_AHEAD: usize = 4;
/// This much of a strip of the right-hand side stays in the first-level cache.
const DEPTH: usize = 256;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Row([f32; COLUMNS]);

const ZEROS: Row = Row([0.0; COLUMNS]);

#[derive(Default)]
struct Packed {
    /// `[row][inner]`, padded to whole blocks.
    left: Vec<f32>,
    /// `[strip][inner]`.
    right: Vec<Row>,
    /// `[strip][row]`.
    results: Vec<Row>,
    /// One layer of one strip of the results.
    sums: Vec<Row>,
    line: Vec<Row>,
}

thread_local! {
    static PACKED: RefCell<Packed> = RefCell::default();
}

fn resized<T: Copy>(buffer: &mut Vec<T>, len: usize, zero: T) -> Result<&mut [T], Cause> {
    buffer.make_room(len.saturating_sub(buffer.len()))?;
    buffer.resize(buffer.len().max(len), zero);
    Ok(&mut buffer[..len])
}

/// Adds the product of some rows, `stride` apart, and a strip to a block of results.
fn multiply_block(left: &[f32], stride: usize, right: &[Row], results: &mut [Row; ROWS]) {
    #[cfg(target_arch = "x86_64")]
    if crate::ops::vm::simd::has_avx2() {
        // SAFETY: the host has these features.
        return unsafe { multiply_block_with_fma(left, stride, right, results) };
    }
    for (k, right) in right.iter().enumerate() {
        for (row, results) in results.iter_mut().enumerate() {
            let factor = left[row * stride + k];
            results.0.iter_mut().zip(right.0).for_each(|(result, right)| *result += factor * right);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn multiply_block_with_fma(left: &[f32], stride: usize, right: &[Row], results: &mut [Row; ROWS]) {
    use std::arch::x86_64::{__m256, _mm256_fmadd_ps, _mm256_set1_ps};
    assert!(left.len() >= (ROWS - 1) * stride + right.len());
    let mut sums: [[__m256; 2]; ROWS] = bytemuck::cast(*results);
    for (k, right) in right.iter().enumerate() {
        let [low, high]: [__m256; 2] = bytemuck::cast(*right);
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: asserted above.
            let factor = _mm256_set1_ps(unsafe { *left.get_unchecked(row * stride + k) });
            *sums = [_mm256_fmadd_ps(factor, low, sums[0]), _mm256_fmadd_ps(factor, high, sums[1])];
        }
    }
    *results = bytemuck::cast(sums);
}

/// Its fields are `[groups, rows, inner]`, `[groups, inner, columns]` and `[groups, rows, columns]`.
#[derive(Clone)]
pub(super) struct Product {
    pub inputs: Type,
    pub output: Type,
    /// With `half` partials: after how many terms the sums are rounded.
    pub rounds_every: Option<usize>,
    pub saturates: bool,
    /// Stretches of the inner dimension that are summed apart, as on several tiles, and then added in order.
    /// If there are none, it is summed as one.
    pub layers: Vec<Range<usize>>,
}

/// One group's part of a field.
#[derive(Clone, Copy)]
struct Matrix {
    first_row: Lane,
    row_stride: isize,
    rows: usize,
    columns: usize,
}

impl Matrix {
    fn of(array: RawArray, group: usize) -> Matrix {
        let data = array.data.wrapping_offset(group as isize * array.strides[0]);
        let first_row = Lane { data, stride: array.strides[2] };
        Matrix { first_row, row_stride: array.strides[1], rows: array.shape[1], columns: array.shape[2] }
    }

    fn row(self, row: usize) -> Lane {
        Lane { data: self.first_row.data.wrapping_offset(row as isize * self.row_stride), ..self.first_row }
    }
}

impl Product {
    /// Blocks that are multiples of these, for each axis, need no padding.
    pub const GRAINS: [usize; 4] = [1, ROWS, 1, COLUMNS];

    pub fn into_kind(self, partials: Type) -> VertexKind {
        let Product { inputs, output, .. } = self;
        let fields = [("a", Role::Input, inputs), ("b", Role::Input, inputs), ("out", Role::Output, output)];
        let fields =
            fields.map(|(name, role, element_type)| Field::new(name, role, element_type, Layout::Strided));
        builtin(format!("ops::MatMul<{inputs},{partials}>"), fields.into(), self)
    }

    /// Fills `to` from a row of an input, beginning at column `first`.
    ///
    /// # Safety
    /// The input must have those elements.
    unsafe fn widen(&self, input: Matrix, row: usize, first: usize, to: &mut [f32]) {
        let from = input.row(row).skip(first);
        if from.stride == self.inputs.size() as isize {
            prefetch(input.row(row + ROWS_AHEAD).skip(first).data, (to.len() * self.inputs.size()).min(1024));
        }
        // SAFETY: passed on from the caller.
        unsafe {
            let found = load(self.inputs, from, to.len(), to.as_mut_ptr().cast()).cast::<f32>();
            if found != to.as_ptr() {
                copy_bytes(found.cast(), to.as_mut_ptr().cast(), size_of_val(to));
            }
        }
    }

    /// Packs a stretch of the inner dimension of both inputs.
    ///
    /// # Safety
    /// As for `Entry::call`.
    unsafe fn pack(
        &self,
        a: Matrix,
        b: Matrix,
        inner: Range<usize>,
        packed: &mut Packed,
    ) -> Result<(), Cause> {
        let (depth, strips) = (inner.len(), b.columns.div_ceil(COLUMNS));
        let left = resized(&mut packed.left, a.rows.next_multiple_of(ROWS) * depth, 0.0)?;
        let right = resized(&mut packed.right, strips * depth, ZEROS)?;
        let line = resized(&mut packed.line, strips, ZEROS)?;
        // Stale padding would only reach results that are dropped, but a subnormal there would be slow.
        left[a.rows * depth..].fill(0.0);
        line.fill(ZEROS);
        for (row, left) in left.chunks_mut(depth).take(a.rows).enumerate() {
            // SAFETY: the row has the whole inner dimension.
            unsafe { self.widen(a, row, inner.start, left) };
        }
        for (k, row) in inner.enumerate() {
            // SAFETY: the row has this many columns.
            unsafe { self.widen(b, row, 0, &mut bytemuck::cast_slice_mut(line)[..b.columns]) };
            line.iter().enumerate().for_each(|(strip, part)| right[strip * depth + k] = *part);
        }
        Ok(())
    }

    /// Sets `sums` to the product of all packed rows and one strip.
    fn multiply_strip(&self, left: &[f32], strip: &[Row], sums: &mut [Row]) {
        let inner = strip.len();
        let depth = self.rounds_every.unwrap_or(inner.div_ceil(inner.div_ceil(DEPTH)));
        sums.fill(ZEROS);
        for (part, right) in strip.chunks(depth).enumerate() {
            for (left, sums) in left.chunks(ROWS * inner).zip(sums.as_chunks_mut().0) {
                multiply_block(&left[part * depth..], inner, right, sums);
            }
            if self.rounds_every.is_some() {
                round_to_half(bytemuck::cast_slice_mut(sums), self.saturates);
            }
        }
    }

    /// # Safety
    /// As for `Entry::call`.
    unsafe fn multiply(&self, [a, b, out]: [Matrix; 3], packed: &mut Packed) -> Result<(), Cause> {
        let padded_rows = a.rows.next_multiple_of(ROWS);
        let strips = b.columns.div_ceil(COLUMNS);
        resized(&mut packed.results, strips * padded_rows, ZEROS)?.fill(ZEROS);
        let whole = self.layers.is_empty().then_some(0..a.columns);
        for layer in self.layers.iter().cloned().chain(whole) {
            let depth = layer.len();
            // SAFETY: passed on from the caller.
            unsafe { self.pack(a, b, layer, packed) }?;
            let sums = resized(&mut packed.sums, padded_rows, ZEROS)?;
            let pairs = packed.right.chunks(depth).zip(packed.results.chunks_mut(padded_rows));
            for (strip, results) in pairs.take(strips) {
                if self.layers.is_empty() {
                    self.multiply_strip(&packed.left, strip, results);
                } else {
                    self.multiply_strip(&packed.left, strip, sums);
                    add(bytemuck::cast_slice_mut(results), bytemuck::cast_slice(sums));
                }
            }
        }
        let line = &mut packed.line[..strips];
        for row in 0..out.rows {
            line.iter_mut()
                .enumerate()
                .for_each(|(strip, part)| *part = packed.results[strip * padded_rows + row]);
            // SAFETY: the line holds a row of floats, and the output has room for it.
            unsafe { store(self.output, line.as_ptr().cast(), out.columns, out.row(row), self.saturates) };
        }
        Ok(())
    }
}

fn add(totals: &mut [f32], terms: &[f32]) {
    vectorised(|| totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term));
}

impl Entry for Product {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let mut arguments = call.arguments();
        let arrays = [(); 3].map(|()| arguments.array());
        let multiply = |group, packed: &mut Packed| {
            // SAFETY: passed on from the caller.
            unsafe { self.multiply(arrays.map(|array| Matrix::of(array, group)), packed) }
        };
        PACKED.with_borrow_mut(|packed| (0..arrays[0].shape[0]).try_for_each(|group| multiply(group, packed)))
    }
}
