//! One group of a product, in passes over its terms that suit the host's caches.
//!
//! A pass takes a few hundred terms of every sum. Its weights are packed into strips, which stay in the second-level
//! cache while each band of the input's rows is multiplied by all of them:
//!
//! ```text
//!              pass                strips
//!          . . a a . .            . . . .
//!   band   . . a a . .     x      b b c c   pass
//!          . . . . . .            b b c c
//!          . . . . . .            . . . .
//! ```

use std::ops::Range;

use super::floats::{Operand, copy_from, dense, for_each_plane, offsets};
use super::kernel::{Block, Buffers, Product};
use super::multiply::{COLUMN_GRAIN, COLUMNS, Pass, ROW_GRAIN, ROWS, Row, Stretch};
use super::{CHANNEL, OUTER, RANK};
use crate::numeric::Type;
use crate::ops::vm::rounding::Rounder;
use crate::ops::vm::simd::HALF_MAX;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::plane::{Plane, PlaneMut};

/// The most terms in a pass.
pub(super) const DEPTH: usize = 256;
/// The rows in a band. A transposed input is read in runs of this length.
const BAND_ROWS: usize = 8 * ROWS;
/// Rows of a buffer are this much longer than they need be, so that they do not all fall into one set of a cache.
const SKEW: usize = 16;
/// The host is asked for a row of the weights this many rows before it is packed.
const ROWS_AHEAD: usize = 4;
const ROW_MAJOR: [usize; RANK] = [0, 1, 2, 3, 4, 5];

/// The two operands, as the passes get them.
enum Operands<'a> {
    /// Those of a matmul are packed a pass and a band at a time.
    Matrices { input: Plane<'a>, weights: Operand<'a> },
    /// Windows overlap, so the operands of a convolution have been packed once. Each window has its origin.
    Packed { origins: Vec<usize> },
}

/// Splits off the stretches of the next pass.
fn next_pass<'a>(rest: &mut &'a mut [Stretch]) -> Option<&'a mut [Stretch]> {
    let (mut count, mut terms) = (0, 0);
    while let Some(next) = rest.get(count).filter(|next| terms + next.len <= DEPTH) {
        (count, terms) = (count + 1, terms + next.len);
    }
    rest.split_off_mut(..count).filter(|pass| !pass.is_empty())
}

impl Product {
    pub(super) fn multiply_in_passes(
        &self,
        block: Block,
        buffers: &mut Buffers,
        rounder: &mut Rounder,
    ) -> Result<(), Cause> {
        let Block { input, weights, mut out, windows } = block;
        let ([_, batch, .., columns], channels) = (out.shape(), weights.grid.shape()[CHANNEL]);
        let rows = batch * windows.counts.iter().product::<usize>();
        let padded_shape = [rows.next_multiple_of(ROW_GRAIN), columns.next_multiple_of(COLUMN_GRAIN)];
        let is_plain = windows.taps == [1; 3]
            && input.grid.shape()[2..5] == windows.counts
            && self.sliding.iter().all(|each| each.stride == 1);
        let matrix = input.grid.matrix().filter(|_| is_plain);

        let [_, taps_down, taps_across] = windows.taps;
        let term_strides = [taps_down * taps_across * channels, taps_across * channels, channels];
        let terms = if matrix.is_some() { DEPTH.min(channels) } else { windows.taps[0] * term_strides[0] };
        // An odd number of rows keeps the strips apart in the cache, too.
        let strip_len = (terms | 1) * COLUMNS;
        let right = buffers.weights.resized(columns.div_ceil(COLUMNS) * strip_len)?;
        let (operands, left, input_strides) = match matrix {
            Some(matrix) => {
                let band = buffers.input.resized(BAND_ROWS.min(rows) * (terms + SKEW))?;
                (Operands::Matrices { input: matrix, weights }, band, [0; RANK])
            }
            None => {
                let padded = windows.pad(input, ROW_MAJOR, 0.0, &mut buffers.input)?;
                pack_weights(weights, term_strides, strip_len, right);
                let mut origins = windows.origins(batch, padded.strides);
                origins.resize(padded_shape[0], 0);
                (Operands::Packed { origins }, padded.values, padded.strides)
            }
        };
        let taps = |taps: [Range<usize>; 3]| {
            let among_weights =
                offsets::<3>(std::array::from_fn(|axis| (taps[axis].clone(), term_strides[axis])));
            windows.tap_offsets(taps, input_strides).into_iter().zip(among_weights).collect()
        };
        let mut stretches =
            self.stretches([0..channels, 0..windows.taps[0], 0..taps_down, 0..taps_across], taps, [1, 1]);
        let sums = bytemuck::cast_slice_mut(
            buffers.sums.resized(columns.div_ceil(COLUMNS) * padded_shape[0] * COLUMNS)?,
        );
        let limit = if self.saturates { HALF_MAX } else { f32::INFINITY };
        let mut passes = Passes { input, operands, left, right, strip_len, sums, limit };

        // Results that need no conversion and no padding are summed where they lie.
        if padded_shape == [rows, columns]
            && !rounder.is_unusual
            && let Some(mut results) = out.matrix()
            && results.rows_of_floats().is_some()
        {
            passes.run(&mut stretches, results);
            return Ok(());
        }
        let stride = padded_shape[1] + SKEW;
        let totals = buffers.totals.resized(padded_shape[0] * stride)?;
        passes.run(&mut stretches, PlaneMut::within(totals, padded_shape, [stride, 1]));
        if rounder.is_unusual {
            let are_finite = input.is_finite(rounder) && weights.is_finite(rounder);
            for row in totals.chunks_mut(stride).take(rows) {
                rounder.settle_sums(&mut row[..columns], are_finite, self.output)?;
            }
        }
        let mut shape = out.shape();
        shape[CHANNEL] = stride;
        copy_from(totals, dense(shape, ROW_MAJOR)?.0, &mut out, self.saturates);
        Ok(())
    }
}

struct Passes<'a> {
    input: Operand<'a>,
    operands: Operands<'a>,
    left: &'a mut [f32],
    /// `[strip][term][column]`.
    right: &'a mut [f32],
    strip_len: usize,
    /// Those of layers that a pass leaves unfinished, in the order in which a pass needs them.
    sums: &'a mut [Row],
    limit: f32,
}

impl Passes<'_> {
    fn run(&mut self, mut rest: &mut [Stretch], mut totals: PlaneMut) {
        let [rows, columns] = totals.as_plane().shape();
        let (mut has_sums, mut has_totals) = (false, false);
        let (mut band_origins, spare) = (Vec::new(), &mut None);
        while let Some(stretches) = next_pass(&mut rest) {
            let last = stretches[stretches.len() - 1];
            let terms = stretches[0].left..last.left + last.len;
            if let Operands::Matrices { weights, .. } = self.operands {
                pack_weights(weights.slice(CHANNEL, terms.clone()), [0; 3], self.strip_len, self.right);
                for each in &mut *stretches {
                    (each.left, each.right) = (each.left - terms.start, each.right - terms.start);
                }
            }
            let ends_a_layer = stretches.iter().any(|stretch| stretch.ends_layer);
            let mut unused_sums = &mut *self.sums;
            for band in chunks(0..rows, BAND_ROWS) {
                let origins = match &self.operands {
                    Operands::Packed { origins } => &origins[band.clone()],
                    Operands::Matrices { input, .. } => {
                        let own =
                            input.rows(band.start..band.end.min(input.shape()[0])).columns(terms.clone());
                        let stride = terms.len() + SKEW;
                        self.input.copy_plane(
                            own,
                            PlaneMut::within(self.left, own.shape(), [stride, 1]),
                            spare,
                        );
                        band_origins.clear();
                        band_origins.extend((0..own.shape()[0]).map(|row| row * stride));
                        band_origins.resize(band.len(), 0);
                        &band_origins
                    }
                };
                for (own, strip) in chunks(0..columns, COLUMNS).zip(self.right.chunks(self.strip_len)) {
                    let (left, right, limit) = (&*self.left, bytemuck::cast_slice(strip), self.limit);
                    let sums =
                        unused_sums.split_off_mut(..band.len()).expect("each row of each strip has sums");
                    Pass { left, right, stretches, has_sums, has_totals, ends_a_layer, limit }.run(
                        origins,
                        sums,
                        totals.block(band.clone(), own),
                    );
                }
            }
            (has_sums, has_totals) = (!last.ends_layer, has_totals || ends_a_layer);
        }
    }
}

/// Fills `[strip][term][column]`, where the strips are `strip_len` apart.
fn pack_weights(weights: Operand, tap_strides: [usize; 3], strip_len: usize, packed: &mut [f32]) {
    let columns = weights.grid.shape()[OUTER];
    // Stale padding would only reach results that are dropped, but a subnormal there would be slow.
    if !columns.is_multiple_of(COLUMN_GRAIN) {
        packed[columns / COLUMNS * strip_len..].fill(0.0);
    }
    let strides: [usize; RANK] =
        [0, 1, tap_strides[0] * COLUMNS, tap_strides[1] * COLUMNS, tap_strides[2] * COLUMNS, COLUMNS];
    if weights.grid.finest_axis() != Some(OUTER) {
        for (own, strip) in chunks(0..columns, COLUMNS).zip(packed.chunks_mut(strip_len)) {
            weights.slice(OUTER, own).copy_to(strip, strides);
        }
        return;
    }
    // Whole rows are read in turn, since memory delivers those much faster than a strip's short pieces.
    for_each_plane(weights.grid.shape(), [CHANNEL, OUTER], |index| {
        let first: usize = (0..RANK).map(|axis| index[axis] * strides[axis]).sum();
        let plane = weights.grid.plane([CHANNEL, OUTER], index);
        for term in 0..plane.shape()[0] {
            let (row, place) = (plane.row(term), first + term * COLUMNS);
            if term + ROWS_AHEAD < plane.shape()[0] {
                plane.row(term + ROWS_AHEAD).prefetch();
            }
            let floats = row.as_slice::<u8>().filter(|_| row.element_type() == Type::Float);
            let wholes: &[Row] = floats.map_or(&[], |bytes| bytemuck::cast_slice(bytes).as_chunks().0);
            for (strip, whole) in wholes.iter().enumerate() {
                packed[strip * strip_len + place..][..COLUMNS].copy_from_slice(whole);
            }
            for own in chunks(wholes.len() * COLUMNS..columns, COLUMNS) {
                weights.load(row.slice(own.clone()), &mut packed[own.start / COLUMNS * strip_len + place..]);
            }
        }
    });
}
