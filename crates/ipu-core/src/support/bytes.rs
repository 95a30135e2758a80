//! Moving bytes about in the host's memory, at its full speed.

use std::marker::PhantomData;
use std::ops::Range;

/// A cache line. Memory that is made of these suits any element and any vector instruction.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u8; 64]);

pub(crate) const LINE_BYTES: usize = size_of::<Line>();

/// A result of this size would push itself out of the host's caches, so it is better streamed past them.
pub(crate) const WORTH_STREAMING: usize = 32 << 20;

/// Like `copy_nonoverlapping`. For middling lengths glibc uses `rep movsb`, which some processors run several
/// times slower than a plain loop unless the two addresses are aligned alike.
///
/// # Safety
/// As for `copy_nonoverlapping`.
#[inline]
pub(crate) unsafe fn copy_bytes(from: *const u8, to: *mut u8, len: usize) {
    const MIDDLING: Range<usize> = 2 << 10..1 << 20;
    let lines = if MIDDLING.contains(&len) { len / LINE_BYTES } else { 0 };
    let done = lines * LINE_BYTES;
    // SAFETY: every access lies within the caller's `len` bytes.
    unsafe {
        for line in 0..lines {
            to.cast::<Line>().add(line).write_unaligned(from.cast::<Line>().add(line).read_unaligned());
        }
        from.add(done).copy_to_nonoverlapping(to.add(done), len - done);
    }
}

/// Like `to.copy_from_slice(from)`, by way of [`copy_bytes`].
#[inline]
pub(crate) fn copy_slice(from: &[u8], to: &mut [u8]) {
    assert_eq!(from.len(), to.len());
    // SAFETY: both slices have this length, and a mutable one overlaps no other.
    unsafe { copy_bytes(from.as_ptr(), to.as_mut_ptr(), to.len()) };
}

/// A hint that the line at an address will soon be read.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch of any address is harmless.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Writes past the caches, which saves reading each line before it is overwritten.
///
/// Nothing may read such a write before a fence, so each destination stays borrowed until [`streaming`] ends.
pub(crate) struct Streamer<'a>(PhantomData<fn(&'a ()) -> &'a ()>);

impl<'a> Streamer<'a> {
    #[inline]
    pub fn copy(&mut self, from: &[u8], to: &'a mut [u8]) {
        let (head, lines, tail) = bytemuck::pod_align_to_mut::<u8, Line>(to);
        let (first, rest) = from.split_at(head.len());
        let (middle, last) = rest.split_at(size_of_val(lines));
        // SAFETY: the destination is whole lines, as long as `middle`, and nothing touches it before the fence.
        unsafe { stream_lines(middle.as_ptr(), lines.as_mut_ptr().cast(), middle.len()) };
        for (from, to) in [(first, head), (last, tail)].into_iter().filter(|(from, _)| !from.is_empty()) {
            to.copy_from_slice(from);
        }
    }
}

/// Gives `work` a [`Streamer`].
#[inline]
pub(crate) fn streaming<'a, T>(work: impl FnOnce(&mut Streamer<'a>) -> T) -> T {
    let outcome = work(&mut Streamer(PhantomData));
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
    outcome
}

/// # Safety
/// As for `copy_nonoverlapping`. The destination is whole lines, and nothing touches it again before a fence.
#[inline]
unsafe fn stream_lines(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        #[target_feature(enable = "avx")]
        unsafe fn with_avx(from: *const u8, to: *mut u8, len: usize) {
            use std::arch::x86_64::{_mm256_loadu_si256, _mm256_stream_si256};
            for line in (0..len).step_by(LINE_BYTES) {
                for offset in [line, line + LINE_BYTES / 2] {
                    // SAFETY: passed on from the caller.
                    unsafe {
                        _mm256_stream_si256(
                            to.add(offset).cast(),
                            _mm256_loadu_si256(from.add(offset).cast()),
                        )
                    };
                }
            }
        }
        // SAFETY: passed on from the caller, and the host has this feature.
        return unsafe { with_avx(from, to, len) };
    }
    // SAFETY: passed on from the caller.
    unsafe { from.copy_to_nonoverlapping(to, len) };
}
