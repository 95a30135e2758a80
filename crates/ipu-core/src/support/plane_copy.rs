//! Copying a matrix whose two sides have any strides, such as a transposition.

use super::bytes::{LINE_BYTES, copy_bytes, prefetch};

/// A transposition goes in squares of this side, each of which passes through the registers.
const SQUARE: usize = 8;
/// It takes this many lines of its source at a time, and so writes whole cache lines.
const LINES: usize = 16;
/// A loop of fewer turns than this spends most of its time on starting.
const FEW: usize = 8;
/// The host is asked for a row this many rows before it is needed, since it cannot foresee short rows that lie apart.
const ROWS_AHEAD: isize = 8;
const MOST_PREFETCHED_BYTES: usize = 1024;

/// Where the elements of a matrix lie. The strides are in bytes.
#[derive(Clone, Copy)]
pub(crate) struct RawPlane {
    pub data: *mut u8,
    pub down: isize,
    pub across: isize,
}

impl RawPlane {
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> *mut u8 {
        self.data.wrapping_offset(row as isize * self.down + column as isize * self.across)
    }

    #[inline(always)]
    pub fn transposed(self) -> RawPlane {
        RawPlane { down: self.across, across: self.down, ..self }
    }
}

/// Copies a matrix whose elements have 1, 2, 4 or 8 bytes.
///
/// # Safety
/// All elements of both sides must be valid, and nothing else may use those of `to` or write those of `from`.
#[inline]
pub(crate) unsafe fn copy_plane(from: RawPlane, to: RawPlane, shape: [usize; 2], element_size: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        match element_size {
            1 => copy::<u8>(from, to, shape),
            2 => copy::<u16>(from, to, shape),
            4 => copy::<u32>(from, to, shape),
            8 => copy::<u64>(from, to, shape),
            _ => unreachable!("no element has {element_size} bytes"),
        }
    }
}

/// # Safety
/// As for [`copy_plane`].
unsafe fn copy<T: Copy>(mut from: RawPlane, mut to: RawPlane, [mut rows, mut columns]: [usize; 2]) {
    let size = size_of::<T>() as isize;
    // The inner loop follows the destination, unless that would make it very short.
    let is_finer_down = to.down.unsigned_abs() < to.across.unsigned_abs();
    let turns_round = if rows.min(columns) < FEW { rows > columns } else { is_finer_down };
    if turns_round {
        (from, to, rows, columns) = (from.transposed(), to.transposed(), columns, rows);
    }
    // SAFETY: each branch reaches only elements within the shape.
    unsafe {
        if to.across == size && from.across == size {
            let bytes = columns * size_of::<T>();
            let is_far = from.down.unsigned_abs() > bytes + LINE_BYTES;
            for row in 0..rows {
                if is_far {
                    prefetch_row(from.at(row, 0).wrapping_offset(ROWS_AHEAD * from.down), bytes);
                }
                copy_bytes(from.at(row, 0), to.at(row, 0), bytes);
            }
        } else if to.across == size && from.across == 0 && columns > 0 {
            for row in 0..rows {
                let (value, first) =
                    (from.at(row, 0).cast::<T>().read_unaligned(), to.at(row, 0).cast::<T>());
                (0..columns).for_each(|column| first.add(column).write_unaligned(value));
            }
        } else if !(to.across == size
            && from.down == size
            && transpose(from, to, [rows, columns], size_of::<T>()))
        {
            for row in 0..rows {
                for column in 0..columns {
                    to.at(row, column)
                        .cast::<T>()
                        .write_unaligned(from.at(row, column).cast::<T>().read_unaligned());
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch_row(first: *const u8, bytes: usize) {
    (0..bytes.min(MOST_PREFETCHED_BYTES))
        .step_by(LINE_BYTES)
        .for_each(|offset| prefetch(first.wrapping_add(offset)));
}

/// Copies dense columns to dense rows, if the host has vector instructions for that. Returns whether it has.
///
/// # Safety
/// As for [`copy_plane`].
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
unsafe fn transpose(from: RawPlane, to: RawPlane, shape: [usize; 2], element_size: usize) -> bool {
    #[cfg(target_arch = "x86_64")]
    if shape[0].min(shape[1]) >= SQUARE && matches!(element_size, 2 | 4) && is_x86_feature_detected!("avx2") {
        // SAFETY: passed on from the caller, and the host has this feature.
        unsafe {
            if element_size == 2 {
                x86::transpose::<2>(from, to, shape)
            } else {
                x86::transpose::<4>(from, to, shape)
            }
        }
        return true;
    }
    false
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod x86 {
    use std::arch::x86_64::*;

    use super::{LINE_BYTES, LINES, RawPlane, SQUARE, prefetch};

    /// Four consecutive floats of each of eight lines, as four vectors that each have one float of every line.
    ///
    /// # Safety
    /// `line` must give the address of four floats.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn across_eight_lines(line: impl Fn(usize) -> *const f32) -> [__m256; 4] {
        // SAFETY: passed on from the caller.
        let [a, b, c, d] = unsafe {
            [
                _mm256_loadu2_m128(line(4), line(0)),
                _mm256_loadu2_m128(line(5), line(1)),
                _mm256_loadu2_m128(line(6), line(2)),
                _mm256_loadu2_m128(line(7), line(3)),
            ]
        };
        let (early, late) = (
            [_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d)],
            [_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d)],
        );
        [
            _mm256_shuffle_ps::<0x44>(early[0], early[1]),
            _mm256_shuffle_ps::<0xee>(early[0], early[1]),
            _mm256_shuffle_ps::<0x44>(late[0], late[1]),
            _mm256_shuffle_ps::<0xee>(late[0], late[1]),
        ]
    }

    /// # Safety
    /// As for `copy_plane`. The square lies within both sides.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn square_of_words(from: RawPlane, to: RawPlane, row: usize, column: usize) {
        for row in [row, row + 4] {
            // SAFETY: passed on from the caller.
            unsafe {
                let rows = across_eight_lines(|line| from.at(row, column + line).cast_const().cast());
                for (number, values) in rows.into_iter().enumerate() {
                    _mm256_storeu_ps(to.at(row + number, column).cast(), values);
                }
            }
        }
    }

    /// # Safety
    /// As for [`square_of_words`].
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn square_of_halves(from: RawPlane, to: RawPlane, row: usize, column: usize) {
        let mut lines = [_mm_setzero_si128(); SQUARE];
        for (number, line) in lines.iter_mut().enumerate() {
            // SAFETY: passed on from the caller.
            *line = unsafe { _mm_loadu_si128(from.at(row, column + number).cast()) };
        }
        // Three perfect shuffles of a square of eight transpose it.
        for _ in 0..3 {
            let earlier = lines;
            for number in 0..SQUARE / 2 {
                lines[2 * number] = _mm_unpacklo_epi16(earlier[number], earlier[number + 4]);
                lines[2 * number + 1] = _mm_unpackhi_epi16(earlier[number], earlier[number + 4]);
            }
        }
        for (number, line) in lines.into_iter().enumerate() {
            // SAFETY: passed on from the caller.
            unsafe { _mm_storeu_si128(to.at(row + number, column).cast(), line) };
        }
    }

    /// # Safety
    /// As for `copy_plane`. Both lengths are at least a square's, and the elements have `SIZE` bytes.
    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn transpose<const SIZE: usize>(
        from: RawPlane,
        to: RawPlane,
        [rows, columns]: [usize; 2],
    ) {
        for first in (0..columns).step_by(LINES) {
            for row in (0..rows).step_by(SQUARE) {
                if (row * SIZE).is_multiple_of(LINE_BYTES) {
                    (first + LINES..columns.min(first + 2 * LINES))
                        .for_each(|next| prefetch(from.at(row, next)));
                }
                for column in (first..columns.min(first + LINES)).step_by(SQUARE) {
                    // The last squares overlap those before them.
                    let (row, column) = (row.min(rows - SQUARE), column.min(columns - SQUARE));
                    // SAFETY: passed on from the caller.
                    unsafe {
                        if SIZE == 4 {
                            square_of_words(from, to, row, column)
                        } else {
                            square_of_halves(from, to, row, column)
                        }
                    }
                }
            }
        }
    }
}
