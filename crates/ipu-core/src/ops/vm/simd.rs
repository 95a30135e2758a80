//! Choosing vector instructions when the program runs, so that one build suits every host.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// The largest finite `half`.
pub const HALF_MAX: f32 = 65504.0;

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") && is_x86_feature_detected!("fma")
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub fn has_avx512() -> bool {
    has_avx2()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
}

/// Runs `work`, compiled for the best vector instructions that the host has.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,f16c,fma")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the host has these features.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// The same with the widest vectors of all, for work that arithmetic limits, and not memory.
#[inline(always)]
pub fn in_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx512() {
        #[target_feature(enable = "avx2,f16c,fma,avx512f,avx512dq,avx512bw,avx512vl")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the host has these features.
        return unsafe { with_avx512(work) };
    }
    vectorised(work)
}

// The `half` crate makes a call for each eight elements, which takes three times as long as these loops.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{
        _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph, _mm256_max_ps, _mm256_min_ps,
        _mm256_set1_ps,
    };

    use bytemuck::cast;
    use half::f16;

    #[target_feature(enable = "avx,f16c")]
    pub fn widen(from: &[[f16; 8]], to: &mut [[f32; 8]]) {
        for (from, to) in from.iter().zip(to) {
            *to = cast(_mm256_cvtph_ps(cast(*from)));
        }
    }

    #[target_feature(enable = "avx,f16c")]
    pub fn narrow(from: &[[f32; 8]], to: &mut [[f16; 8]], limit: f32) {
        for (from, to) in from.iter().zip(to) {
            // In this order of operands a NaN passes through.
            let limited =
                _mm256_max_ps(_mm256_set1_ps(-limit), _mm256_min_ps(_mm256_set1_ps(limit), cast(*from)));
            *to = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(limited));
        }
    }
}

pub fn widen(mut from: &[f16], mut to: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        let (wholes, results);
        ((wholes, from), (results, to)) = (from.as_chunks(), to.as_chunks_mut());
        // SAFETY: the host has these features.
        unsafe { f16c::widen(wholes, results) };
    }
    from.convert_to_f32_slice(to);
}

pub fn narrow(mut from: &[f32], mut to: &mut [f16], saturates: bool) {
    let limit = if saturates { HALF_MAX } else { f32::INFINITY };
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        let (wholes, results);
        ((wholes, from), (results, to)) = (from.as_chunks(), to.as_chunks_mut());
        // SAFETY: the host has these features.
        unsafe { f16c::narrow(wholes, results, limit) };
    }
    to.iter_mut().zip(from).for_each(|(to, from)| *to = f16::from_f32(from.clamp(-limit, limit)));
}

/// Rounds each value to the nearest `half`.
pub fn round_to_half(values: &mut [f32], saturates: bool) {
    let mut halves = [f16::ZERO; 256];
    for chunk in values.chunks_mut(halves.len()) {
        narrow(chunk, &mut halves[..chunk.len()], saturates);
        widen(&halves[..chunk.len()], chunk);
    }
}

/// Writes column `c` of `rows` by `columns` values as row `c` of `to`. Each has its rows a stride apart.
pub fn transpose(
    from: &[f32],
    from_stride: usize,
    to: &mut [f32],
    to_stride: usize,
    [rows, columns]: [usize; 2],
) {
    let whole = rows / 8 * 8;
    for first in (0..whole).step_by(8) {
        let eight = std::array::from_fn(|row| &from[(first + row) * from_stride..][..columns]);
        transpose_eight(eight, &mut to[first..], to_stride);
    }
    for row in whole..rows {
        for column in 0..columns {
            to[column * to_stride + row] = from[row * from_stride + column];
        }
    }
}

/// Writes element `c` of each of eight rows of one length to row `c` of `to`, whose rows are a stride apart.
#[inline]
pub fn transpose_eight(rows: [&[f32]; 8], to: &mut [f32], to_stride: usize) {
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        done = rows[0].len() / 8 * 8;
        // SAFETY: the host has these features.
        unsafe { transpose_squares(rows, to, to_stride, done) };
    }
    for column in done..rows[0].len() {
        for (to, row) in to[column * to_stride..][..8].iter_mut().zip(rows) {
            *to = row[column];
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn transpose_squares(rows: [&[f32]; 8], to: &mut [f32], to_stride: usize, columns: usize) {
    use std::arch::x86_64::{
        __m256, _mm256_permute2f128_ps, _mm256_shuffle_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps,
    };
    for column in (0..columns).step_by(8) {
        let to = &mut to[column * to_stride..];
        let mut ones: [__m256; 8] = bytemuck::Zeroable::zeroed();
        for (one, row) in ones.iter_mut().zip(rows) {
            *one = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&row[column..column + 8]));
        }
        // Each round interleaves stretches that are twice as long as those of the round before.
        let (mut twos, mut fours) = (ones, ones);
        for n in [0, 2, 4, 6] {
            twos[n] = _mm256_unpacklo_ps(ones[n], ones[n + 1]);
            twos[n + 1] = _mm256_unpackhi_ps(ones[n], ones[n + 1]);
        }
        for (n, first) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
            fours[n] = _mm256_shuffle_ps::<0x44>(twos[first], twos[first + 2]);
            fours[n + 1] = _mm256_shuffle_ps::<0xee>(twos[first], twos[first + 2]);
        }
        for n in 0..4 {
            let low = _mm256_permute2f128_ps::<0x20>(fours[n], fours[n + 4]);
            let high = _mm256_permute2f128_ps::<0x31>(fours[n], fours[n + 4]);
            to[n * to_stride..][..8].copy_from_slice(&bytemuck::cast::<_, [f32; 8]>(low));
            to[(n + 4) * to_stride..][..8].copy_from_slice(&bytemuck::cast::<_, [f32; 8]>(high));
        }
    }
}
