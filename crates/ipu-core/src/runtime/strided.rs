//! Carrying out a strided copy.

use smallvec::SmallVec;

use crate::compile::{PairedDim, Transfer};
use crate::support::bytes::copy_bytes;
use crate::support::plane_copy::{RawPlane, copy_plane};
use crate::vertex::record::Address;

/// A transposing copy goes in boxes of at most this size, so that both sides stay in the first-level cache.
const BOX_BYTES: usize = 16 << 10;
/// Runs of at least this length stream well enough without boxes.
const LONG_RUN_BYTES: usize = 512;

/// Where the addresses on one side of a copy lie.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub bases: &'a [usize],
    /// The address of slot 0.
    pub buffer: usize,
}

impl Side<'_> {
    #[inline]
    fn resolve(&self, address: Address) -> *mut u8 {
        if address.slot() == 0 {
            (self.buffer + address.offset()) as *mut u8
        } else {
            address.resolve(self.bases)
        }
    }
}

impl Transfer {
    /// # Safety
    /// Both sides must be valid and disjoint, and nothing else may write either or read the destination.
    #[inline]
    pub(super) unsafe fn forwards(&self, from: Side, to: Side) {
        // SAFETY: passed on from the caller.
        unsafe { copy(from.resolve(self.from), to.resolve(self.to), self.run, &self.dims) }
    }

    /// Copies from the destination to the source.
    ///
    /// # Safety
    /// As for [`Transfer::forwards`].
    #[inline]
    pub(super) unsafe fn backwards(&self, side: Side) {
        let dims: SmallVec<[_; 4]> = self.dims.iter().map(|dim| dim.reversed()).collect();
        // SAFETY: passed on from the caller.
        unsafe { copy(side.resolve(self.to), side.resolve(self.from), self.run, &dims) }
    }
}

/// # Safety
/// As for [`Transfer::forwards`].
unsafe fn copy(from: *const u8, to: *mut u8, run: usize, dims: &[PairedDim]) {
    let ahead = |dim: &PairedDim, i: usize| {
        (from.wrapping_offset(dim.from * i as isize), to.wrapping_offset(dim.to * i as isize))
    };
    // SAFETY: each branch copies a part of the caller's box, and the parts are disjoint.
    unsafe {
        match dims {
            [] => copy_bytes(from, to, run),
            [dim] => {
                // A length that the compiler knows turns each call into a few moves.
                macro_rules! by_length {
                    ($($known:literal)*) => {
                        match run {
                            $($known => (0..dim.len).map(|i| ahead(dim, i)).for_each(|(from, to)| from.copy_to_nonoverlapping(to, $known)),)*
                            _ => (0..dim.len).map(|i| ahead(dim, i)).for_each(|(from, to)| copy_bytes(from, to, run)),
                        }
                    };
                }
                by_length!(1 2 4 8 16 32 64)
            }
            _ if run < LONG_RUN_BYTES
                && dims.iter().map(|dim| dim.len).product::<usize>() * run > BOX_BYTES =>
            {
                let mut half = SmallVec::<[_; 4]>::from_slice(dims);
                let longest = (0..dims.len()).max_by_key(|&d| dims[d].len).unwrap_or(0);
                half[longest].len /= 2;
                copy(from, to, run, &half);
                let (from, to) = ahead(&dims[longest], half[longest].len);
                half[longest].len = dims[longest].len - half[longest].len;
                copy(from, to, run, &half);
            }
            [inner, outer] if matches!(run, 1 | 2 | 4 | 8) => {
                let from = RawPlane { data: from.cast_mut(), down: outer.from, across: inner.from };
                let to = RawPlane { data: to, down: outer.to, across: inner.to };
                copy_plane(from, to, [outer.len, inner.len], run)
            }
            [inner @ .., outer] => {
                (0..outer.len).map(|i| ahead(outer, i)).for_each(|(from, to)| copy(from, to, run, inner))
            }
        }
    }
}
