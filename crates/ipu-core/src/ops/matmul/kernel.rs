//! The product of two blocks, on the host.
//!
//! A library's GEMM picks its order of summation by strides and cache sizes, and has no `half` partials. Here each
//! sum runs in order, so its bits are the same in every mode, and it can be rounded after each of the chip's panels.

use std::cell::RefCell;
use std::ops::Range;

use crate::numeric::Type;
use crate::ops::vm::loops::{load, store};
use crate::ops::vm::simd::{round_to_half, vectorised};
use crate::support::alloc::Grow;
use crate::support::error::Cause;
use crate::vertex::VertexKind;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::{View, ViewMut};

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
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "it chooses vector instructions"))]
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
    let rows: [&[f32]; ROWS] = std::array::from_fn(|row| &left[row * stride..][..right.len()]);
    let mut sums: [[__m256; 2]; ROWS] = bytemuck::cast(*results);
    for k in 0..right.len() {
        let [low, high]: [__m256; 2] = bytemuck::cast(right[k]);
        for (row, sums) in rows.iter().zip(&mut sums) {
            let factor = _mm256_set1_ps(row[k]);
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

/// Fills `to` from a row of a matrix, beginning at column `first`.
#[inline]
fn widen(matrix: View, row: usize, first: usize, to: &mut [f32]) {
    let part = |row: usize| matrix.index(row).run().slice(first..first + to.len());
    if row + ROWS_AHEAD < matrix.shape()[0] {
        part(row + ROWS_AHEAD).prefetch(1024);
    }
    load(part(row), bytemuck::cast_slice_mut(to));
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

    /// Packs a stretch of the inner dimension of both inputs.
    fn pack(&self, a: View, b: View, inner: Range<usize>, packed: &mut Packed) -> Result<(), Cause> {
        let (rows, depth, columns) = (a.shape()[0], inner.len(), b.shape()[1]);
        let strips = columns.div_ceil(COLUMNS);
        let left = resized(&mut packed.left, rows.next_multiple_of(ROWS) * depth, 0.0)?;
        let right = resized(&mut packed.right, strips * depth, ZEROS)?;
        let line = resized(&mut packed.line, strips, ZEROS)?;
        // Stale padding would only reach results that are dropped, but a subnormal there would be slow.
        left[rows * depth..].fill(0.0);
        line.fill(ZEROS);
        for (row, left) in left.chunks_mut(depth).take(rows).enumerate() {
            widen(a, row, inner.start, left);
        }
        for (k, row) in inner.enumerate() {
            widen(b, row, 0, &mut bytemuck::cast_slice_mut(line)[..columns]);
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

    fn multiply(&self, a: View, b: View, mut out: ViewMut, packed: &mut Packed) -> Result<(), Cause> {
        let (rows, columns) = (out.shape()[0], out.shape()[1]);
        let padded_rows = rows.next_multiple_of(ROWS);
        let strips = columns.div_ceil(COLUMNS);
        resized(&mut packed.results, strips * padded_rows, ZEROS)?.fill(ZEROS);
        let whole = self.layers.is_empty().then_some(0..a.shape()[1]);
        for layer in self.layers.iter().cloned().chain(whole) {
            let depth = layer.len();
            self.pack(a, b, layer, packed)?;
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
        for row in 0..rows {
            line.iter_mut()
                .enumerate()
                .for_each(|(strip, part)| *part = packed.results[strip * padded_rows + row]);
            store(bytemuck::cast_slice(line), out.index(row).run(), self.saturates);
        }
        Ok(())
    }
}

fn add(totals: &mut [f32], terms: &[f32]) {
    vectorised(|| totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term));
}

impl HostKernel for Product {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (a, b, mut out) = (fields.input(), fields.input(), fields.output());
        PACKED.with_borrow_mut(|packed| {
            (0..a.shape()[0])
                .try_for_each(|group| self.multiply(a.index(group), b.index(group), out.index(group), packed))
        })
    }
}
