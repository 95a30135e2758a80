//! One tile's product, on the host.
//!
//! A library's GEMM picks its order of summation by strides and cache sizes, and has no `half` partials. Here each
//! sum runs in order, so its bits are the same in every mode, and it can be rounded after each of the chip's panels.

use std::cell::RefCell;

use crate::bytes::prefetch;
use crate::error::Cause;
use crate::limits::Grow;
use crate::ops::vm::Lane;
use crate::ops::vm::loops::{load, store};
use crate::ops::vm::simd::round_to_half;
use crate::types::Type;
use crate::vertex::kernel::{Call, Entry, RawArray};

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

/// Adds the product of some rows and a strip to a block of results.
fn multiply_block(left: [&[f32]; ROWS], right: &[Row], results: &mut [Row; ROWS]) {
    #[cfg(target_arch = "x86_64")]
    if crate::ops::vm::simd::has_avx2() {
        // SAFETY: the host has these features.
        return unsafe { multiply_block_with_fma(left, right, results) };
    }
    for (k, right) in right.iter().enumerate() {
        for (left, results) in left.iter().zip(results.iter_mut()) {
            results.0.iter_mut().zip(right.0).for_each(|(result, right)| *result += left[k] * right);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn multiply_block_with_fma(left: [&[f32]; ROWS], right: &[Row], results: &mut [Row; ROWS]) {
    use std::arch::x86_64::{__m256, _mm256_fmadd_ps, _mm256_set1_ps};
    let mut sums: [[__m256; 2]; ROWS] = bytemuck::cast(*results);
    let left: [&[f32]; ROWS] = std::array::from_fn(|row| &left[row][..right.len()]);
    for (k, right) in right.iter().enumerate() {
        let [low, high]: [__m256; 2] = bytemuck::cast(*right);
        for (left, sums) in left.iter().zip(&mut sums) {
            // SAFETY: each row has been cut to the strip's length.
            let factor = _mm256_set1_ps(unsafe { *left.get_unchecked(k) });
            *sums = [_mm256_fmadd_ps(factor, low, sums[0]), _mm256_fmadd_ps(factor, high, sums[1])];
        }
    }
    *results = bytemuck::cast(sums);
}

/// Its fields are `[groups, rows, inner]`, `[groups, inner, columns]` and `[groups, rows, columns]`.
pub(super) struct Product {
    pub inputs: Type,
    pub output: Type,
    /// With `half` partials: after how many terms the sums are rounded.
    pub rounds_every: Option<usize>,
    pub saturates: bool,
}

fn lane(array: RawArray, group: usize, row: usize) -> Lane {
    Lane {
        data: array.data.wrapping_offset(group as isize * array.strides[0] + row as isize * array.strides[1]),
        stride: array.strides[2],
    }
}

impl Product {
    /// # Safety
    /// As for `Entry::call`.
    unsafe fn multiply(
        &self,
        [a, b, out]: [RawArray; 3],
        group: usize,
        packed: &mut Packed,
    ) -> Result<(), Cause> {
        let (rows, inner, columns) = (a.shape[1], a.shape[2], b.shape[2]);
        let (padded_rows, strips) = (rows.next_multiple_of(ROWS), columns.div_ceil(COLUMNS));
        let (left, right) = (
            resized(&mut packed.left, padded_rows * inner, 0.0)?,
            resized(&mut packed.right, strips * inner, ZEROS)?,
        );
        let (results, line) = (
            resized(&mut packed.results, strips * padded_rows, ZEROS)?,
            resized(&mut packed.line, strips, ZEROS)?,
        );
        let widen = |array: RawArray, row: usize, to: &mut [f32]| {
            let from = lane(array, group, row);
            if from.stride == self.inputs.size() as isize {
                prefetch(
                    lane(array, group, row + ROWS_AHEAD).data,
                    (to.len() * self.inputs.size()).min(1024),
                );
            }
            // SAFETY: `from` is a row of an input, with as many elements as `to`.
            unsafe {
                let found = load(self.inputs, from, to.len(), to.as_mut_ptr().cast()).cast::<f32>();
                if found != to.as_ptr() {
                    to.copy_from_slice(std::slice::from_raw_parts(found, to.len()));
                }
            }
        };
        // Stale padding would only reach results that are dropped, but a subnormal there would be slow.
        left[rows * inner..].fill(0.0);
        line.fill(ZEROS);
        results.fill(ZEROS);
        left.chunks_mut(inner).take(rows).enumerate().for_each(|(row, left)| widen(a, row, left));
        for k in 0..inner {
            widen(b, k, &mut bytemuck::cast_slice_mut(line)[..columns]);
            line.iter().enumerate().for_each(|(strip, part)| right[strip * inner + k] = *part);
        }

        let depth = self.rounds_every.unwrap_or(inner.div_ceil(inner.div_ceil(DEPTH)));
        for (strip, results) in right.chunks(inner).zip(results.chunks_mut(padded_rows)) {
            for (part, right) in strip.chunks(depth).enumerate() {
                for (left, results) in left.chunks(ROWS * inner).zip(results.as_chunks_mut().0) {
                    multiply_block(
                        std::array::from_fn(|row| &left[row * inner + part * depth..]),
                        right,
                        results,
                    );
                }
                if self.rounds_every.is_some() {
                    round_to_half(bytemuck::cast_slice_mut(results), self.saturates);
                }
            }
        }

        for row in 0..rows {
            line.iter_mut().enumerate().for_each(|(strip, part)| *part = results[strip * padded_rows + row]);
            // SAFETY: the line holds a row of floats, and the output has room for it.
            unsafe {
                store(self.output, line.as_ptr().cast(), columns, lane(out, group, row), self.saturates)
            };
        }
        Ok(())
    }
}

impl Entry for Product {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let mut arguments = call.arguments();
        let arrays = [(); 3].map(|()| arguments.array());
        let multiply = |group, packed: &mut Packed| {
            // SAFETY: passed on from the caller.
            unsafe { self.multiply(arrays, group, packed) }
        };
        PACKED.with_borrow_mut(|packed| (0..arrays[0].shape[0]).try_for_each(|group| multiply(group, packed)))
    }
}
