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

    /// There are at least eight. The last eight may overlap those before them, so that none is left over.
    #[inline]
    #[target_feature(enable = "avx,f16c")]
    pub fn widen(from: &[f16], to: &mut [f32]) {
        let eight = |from: &[f16; 8], to: &mut [f32; 8]| *to = cast(_mm256_cvtph_ps(cast(*from)));
        for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
            eight(from, to);
        }
        if let (Some(from), Some(to)) = (from.last_chunk(), to.last_chunk_mut()) {
            eight(from, to);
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

#[inline(always)]
pub fn widen(from: &[f16], to: &mut [f32]) {
    assert_eq!(from.len(), to.len());
    #[cfg(target_arch = "x86_64")]
    if from.len() >= 8 && has_avx2() {
        // SAFETY: the host has these features.
        return unsafe { f16c::widen(from, to) };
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
