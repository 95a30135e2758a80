//! The innermost loop of a product, in the widest vectors that the host has.
//!
//! A library's GEMM picks its order of summation by strides and cache sizes, and has no `half` partials. Here each
//! sum runs in order, with fused multiplications, so its bits are the same on every host and in every mode.

use crate::ops::vm::simd::round_to_half;
use crate::support::bytes::{LINE_BYTES, prefetch};
use crate::support::plane_copy::RawPlane;
use crate::vertex::plane::PlaneMut;

/// The block of results that stays in registers has this many columns, and up to this many rows.
pub(super) const COLUMNS: usize = 32;
pub(super) const ROWS: usize = 12;

/// The weights come from the second-level cache, and are asked for this many terms before they are needed.
const TERMS_AHEAD: usize = 8;

pub(super) type Row = [f32; COLUMNS];

/// Consecutive terms of each sum, and what happens to the sums after them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    /// Where they begin, from the origin of a row of the left operand, and among the rows of the right one.
    pub left: usize,
    pub right: usize,
    pub len: usize,
    pub rounds: bool,
    /// Whether a tile's share of each sum ends here, so that it is added to the total.
    pub ends_layer: bool,
}

/// Some stretches of a product, for one strip of its columns.
pub(super) struct Pass<'a> {
    pub left: &'a [f32],
    pub right: &'a [Row],
    pub stretches: &'a [Stretch],
    /// Whether earlier passes have left sums of an unfinished layer, and whether they have left totals.
    pub has_sums: bool,
    pub has_totals: bool,
    /// Whether any of the stretches does.
    pub ends_a_layer: bool,
    /// What sums are limited to before they are rounded.
    pub limit: f32,
}

/// Repeats a statement for each register of a block. As a loop, the compiler may keep the block in memory instead.
macro_rules! each_register {
    ($row:ident < $R:ident, $v:ident < $V:ident => $body:expr) => {
        each_register!(@rows $row $R $v $V $body; 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    (@rows $row:ident $R:ident $v:ident $V:ident $body:expr; $($number:literal)*) => {
        $(if $number < $R {
            let $row: usize = std::convert::identity($number);
            for $v in 0..$V {
                $body;
            }
        })*
    };
}

/// Defines the loop over `Pass::stretches`, for `R` rows and `V` vectors of columns from `first_column` on.
macro_rules! block_loop {
    ($(#[$features:meta])* $name:ident, $vector:ty, $splat:expr, $fused:expr, $add:expr, $round:expr) => {
        $(#[$features])*
        #[allow(clippy::needless_range_loop, reason = "the indices name registers")]
        fn $name<const R: usize, const V: usize>(
            pass: &Pass,
            origins: &[usize],
            first_column: usize,
            sums: &mut [Row],
            totals: &mut PlaneMut,
        ) {
            const WIDTH: usize = size_of::<$vector>() / size_of::<f32>();
            assert!(R <= ROWS && first_column + V * WIDTH <= COLUMNS);
            let (origins, sums) = (&origins[..R], &mut sums[..R]);
            let totals = pass.prepare(sums, totals.block(0..R, first_column..first_column + V * WIDTH));
            // It has plain loops, since `from_fn` and closures are not always inlined into a function with features.
            let mut block = [[$splat(0.0); V]; R];
            if pass.has_sums {
                each_register!(row < R, v < V => {
                    block[row][v] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&sums[row][first_column + v * WIDTH..][..WIDTH]))
                });
            }
            let mut has_totals = pass.has_totals;
            let furthest = origins.iter().fold(0, |most, &origin| origin.max(most));
            for stretch in pass.stretches {
                let right = &pass.right[stretch.right..][..stretch.len];
                let left = pass.left[stretch.left..][..furthest + stretch.len].as_ptr();
                let mut rows = [left; R];
                for row in 0..R {
                    rows[row] = left.wrapping_add(origins[row]);
                }
                for (k, terms) in right.iter().enumerate() {
                    let terms = terms[first_column..].as_ptr().cast::<[$vector; V]>();
                    for line in 0..size_of::<[$vector; V]>() / LINE_BYTES {
                        prefetch(terms.cast::<u8>().wrapping_add(TERMS_AHEAD * size_of::<Row>() + line * LINE_BYTES));
                    }
                    // SAFETY: the columns are within the row, as was asserted above.
                    let terms = unsafe { terms.read_unaligned() };
                    each_register!(row < R, v < V => {
                        // SAFETY: `left` was cut to hold the stretch of the furthest row.
                        block[row][v] = $fused($splat(unsafe { *rows[row].add(k) }), terms[v], block[row][v])
                    });
                }
                if stretch.rounds {
                    each_register!(row < R, v < V => block[row][v] = $round(block[row][v], pass.limit));
                }
                if stretch.ends_layer {
                    each_register!(row < R, v < V => {
                        let (total, sum) = (totals.at(row, 0).cast::<$vector>().wrapping_add(v), block[row][v]);
                        // SAFETY: `totals` was cut to hold these rows and columns, and is borrowed mutably.
                        unsafe { total.write_unaligned(if has_totals { $add(total.read_unaligned(), sum) } else { sum }) };
                        block[row][v] = $splat(0.0)
                    });
                    has_totals = true;
                }
            }
            if pass.leaves_sums() {
                each_register!(row < R, v < V => {
                    let sum = block[row][v];
                    sums[row][first_column + v * WIDTH..][..WIDTH].copy_from_slice(bytemuck::cast_slice(&[sum]))
                });
            }
        }
    };
}

type Four = [f32; 4];

block_loop!(
    portable,
    Four,
    |x: f32| [x; 4],
    |a: Four, b: Four, c: Four| -> Four { std::array::from_fn(|lane| a[lane].mul_add(b[lane], c[lane])) },
    |a: Four, b: Four| -> Four { std::array::from_fn(|lane| a[lane] + b[lane]) },
    |mut x: Four, limit: f32| {
        round_to_half(&mut x, limit.is_finite());
        x
    }
);

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

// In this order of the operands of a minimum and a maximum, a NaN passes through.
#[cfg(target_arch = "x86_64")]
block_loop!(
    #[target_feature(enable = "avx2,fma,f16c")]
    with_avx2,
    __m256,
    _mm256_set1_ps,
    _mm256_fmadd_ps,
    _mm256_add_ps,
    |x, limit: f32| {
        let limited = _mm256_max_ps(_mm256_set1_ps(-limit), _mm256_min_ps(_mm256_set1_ps(limit), x));
        _mm256_cvtph_ps(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(limited))
    }
);

#[cfg(target_arch = "x86_64")]
block_loop!(
    #[target_feature(enable = "avx512f")]
    with_avx512,
    __m512,
    _mm512_set1_ps,
    _mm512_fmadd_ps,
    _mm512_add_ps,
    |x, limit: f32| {
        let limited = _mm512_max_ps(_mm512_set1_ps(-limit), _mm512_min_ps(_mm512_set1_ps(limit), x));
        _mm512_cvtph_ps(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(limited))
    }
);

/// The rows and the columns are padded to multiples of these.
pub(super) const ROW_GRAIN: usize = 4;
pub(super) const COLUMN_GRAIN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Vectors {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// Those that the host has, with the widest last.
fn available() -> impl Iterator<Item = Vectors> {
    #[cfg(target_arch = "x86_64")]
    let wide = {
        use crate::ops::vm::simd::{has_avx2, has_avx512};
        [has_avx2().then_some(Vectors::Avx2), has_avx512().then_some(Vectors::Avx512)]
    };
    #[cfg(not(target_arch = "x86_64"))]
    let wide = [None];
    std::iter::once(Vectors::Portable).chain(wide.into_iter().flatten())
}

impl Pass<'_> {
    #[inline]
    fn leaves_sums(&self) -> bool {
        self.stretches.last().is_some_and(|last| !last.ends_layer)
    }

    /// Asks for a block's totals and the next block's sums, which arrive while it is multiplied. Returns the totals.
    #[inline(never)]
    fn prepare(&self, sums: &[Row], mut totals: PlaneMut) -> RawPlane {
        if self.has_sums || self.leaves_sums() {
            let next = sums.as_ptr_range().end.cast::<u8>();
            (0..size_of_val(sums) / LINE_BYTES)
                .for_each(|line| prefetch(next.wrapping_add(line * LINE_BYTES)));
        }
        let ([rows, columns], raw) =
            (totals.as_plane().shape(), totals.rows_of_floats().expect("totals are dense floats"));
        if self.ends_a_layer {
            (0..rows).for_each(|row| {
                [0, columns - 1].into_iter().for_each(|column| prefetch(raw.at(row, column)))
            });
        }
        raw
    }

    /// Multiplies the rows that begin at `origins` by as many columns of the strip as `totals` has.
    pub fn run(&self, origins: &[usize], sums: &mut [Row], totals: PlaneMut) {
        self.run_with(available().last().unwrap_or(Vectors::Portable), origins, sums, totals);
    }

    /// `vectors` comes from [`available`].
    fn run_with(&self, vectors: Vectors, origins: &[usize], sums: &mut [Row], mut totals: PlaneMut) {
        let (mut row, [rows, columns]) = (0, totals.as_plane().shape());
        while row < origins.len() {
            let is_full = origins.len() - row >= ROWS;
            macro_rules! blocks {
                ($name:ident, $rows:expr, $vectors:expr, $width:expr) => {{
                    for first in (0..columns).step_by($width) {
                        let totals = &mut totals.block(row..rows, 0..columns);
                        $name::<{ $rows }, $vectors>(self, &origins[row..], first, &mut sums[row..], totals);
                    }
                    $rows
                }};
            }
            row += match vectors {
                Vectors::Portable => blocks!(portable, ROW_GRAIN, 4, 16),
                // SAFETY: the host has the features of each kind of vector that is available.
                #[cfg(target_arch = "x86_64")]
                Vectors::Avx2 => unsafe {
                    // A full block goes as two halves.
                    match is_full || !row.is_multiple_of(ROW_GRAIN) {
                        true => blocks!(with_avx2, ROWS / 2, 2, 16),
                        false => blocks!(with_avx2, ROW_GRAIN, 2, 16),
                    }
                },
                // SAFETY: as above.
                #[cfg(target_arch = "x86_64")]
                Vectors::Avx512 => unsafe {
                    match (is_full, columns > 16) {
                        (true, true) => blocks!(with_avx512, ROWS, 2, 32),
                        (true, false) => blocks!(with_avx512, ROWS, 1, 16),
                        (false, true) => blocks!(with_avx512, ROW_GRAIN, 2, 32),
                        (false, false) => blocks!(with_avx512, ROW_GRAIN, 1, 16),
                    }
                },
            };
        }
    }
}

/// So many sums of a matrix times a vector run side by side, which hides the latency of a fused multiplication.
pub(super) const CHAINS: usize = 16;

/// Adds to each sum the products of its line and the factors, in order.
#[inline]
pub(super) fn continue_chains(sums: &mut [f32; CHAINS], lines: &[&[f32]; CHAINS], factors: &[f32]) {
    assert!(lines.iter().all(|line| line.len() == factors.len()));
    #[cfg(target_arch = "x86_64")]
    if crate::ops::vm::simd::has_avx2() && factors.len() >= 4 {
        // SAFETY: the host has these features, and the lengths have been checked.
        return unsafe { continue_chains_with_avx2(sums, lines, factors) };
    }
    for (term, &factor) in factors.iter().enumerate() {
        sums.iter_mut().zip(lines).for_each(|(sum, line)| *sum = line[term].mul_add(factor, *sum));
    }
}

/// # Safety
/// There are at least four factors, and each line is as long.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
unsafe fn continue_chains_with_avx2(sums: &mut [f32; CHAINS], lines: &[&[f32]; CHAINS], factors: &[f32]) {
    use crate::support::plane_copy::x86::across_eight_lines;
    let mut running: [__m256; 2] = bytemuck::cast(*sums);
    for next in (0..factors.len().div_ceil(4)).map(|number| 4 * number) {
        // The last four terms may overlap those before them, and then skip what has been added.
        let first = next.min(factors.len() - 4);
        let (four, skipped) = (&factors[first..first + 4], next - first);
        for (half, sum) in running.iter_mut().enumerate() {
            // SAFETY: the four terms are within each line.
            let values = unsafe { across_eight_lines(|line| lines[8 * half + line].as_ptr().add(first)) };
            for term in 0..4 {
                if term >= skipped {
                    *sum = _mm256_fmadd_ps(values[term], _mm256_set1_ps(four[term]), *sum);
                }
            }
        }
    }
    *sums = bytemuck::cast(running);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_of_vector_gives_the_bits_of_a_plain_loop() {
        let value = |n: usize| (crate::numeric::mix(n as u64) >> 40) as f32 / 1e7 - 0.8;
        let (rows, depth) = (20, 50);
        let left: Vec<f32> = (0..rows * depth).map(value).collect();
        let right: Vec<Row> =
            (0..depth).map(|k| std::array::from_fn(|column| value(9999 + k * COLUMNS + column))).collect();
        let origins: Vec<usize> = (0..rows).map(|row| row * depth).collect();
        let stretch = |first, len| Stretch { left: first, right: first, len, rounds: true, ends_layer: true };
        let stretches = [stretch(0, 16), stretch(16, 34)];
        let sum = |row: usize, column: usize, terms: std::ops::Range<usize>| {
            let exact = terms.fold(0.0, |sum, k| left[row * depth + k].mul_add(right[k][column], sum));
            half::f16::from_f32(exact).to_f32()
        };
        let total = |n: usize| sum(n / COLUMNS, n % COLUMNS, 0..16) + sum(n / COLUMNS, n % COLUMNS, 16..50);
        let pass = Pass {
            left: &left,
            right: &right,
            stretches: &stretches,
            has_sums: false,
            has_totals: false,
            ends_a_layer: true,
            limit: f32::INFINITY,
        };
        for vectors in available() {
            let mut totals = vec![0.0; rows * COLUMNS];
            pass.run_with(
                vectors,
                &origins,
                &mut vec![[0.0; COLUMNS]; rows],
                PlaneMut::within(&mut totals, [rows, COLUMNS], [COLUMNS, 1]),
            );
            assert_eq!(totals, (0..rows * COLUMNS).map(total).collect::<Vec<_>>(), "{vectors:?}");
        }
    }
}
