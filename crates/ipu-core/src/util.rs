//! Small tools that belong to no one module.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::ids::TileId;

/// Locks a mutex whose data stays valid even if a holder has panicked.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn host_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The finaliser of SplitMix64: each bit of the result depends on every bit of `x`.
#[inline]
pub(crate) fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ x >> 31
}

/// Cuts a range into pieces of `len`, and what is left.
#[inline]
pub(crate) fn chunks(whole: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(len).map(move |start| start..whole.end.min(start + len))
}

/// Where piece `index` begins when `len` things are cut into `pieces` as evenly as possible.
pub(crate) fn even_cut(len: usize, pieces: usize, index: usize) -> usize {
    (len as u128 * index as u128 / pieces as u128) as usize
}

/// Piece `index` of `pieces`, cut at multiples of `grain`. It may be empty.
pub(crate) fn even_piece(len: usize, grain: usize, pieces: usize, index: usize) -> Range<usize> {
    let cut = |index| len.min(grain * even_cut(len.div_ceil(grain), pieces, index));
    cut(index)..cut(index + 1)
}

/// Sorts ranges, and makes one of any that overlap or touch.
#[inline]
pub(crate) fn unite<T: Ord + Copy>(ranges: &mut Vec<Range<T>>) {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}

/// A value for each tile, where the work is in proportion to the tiles that are touched.
///
/// Most steps of a long program involve few of a large system's tiles.
pub(crate) struct PerTile<T> {
    slots: Vec<u32>,
    entries: Vec<(TileId, T)>,
}

impl<T: Default> PerTile<T> {
    const ABSENT: u32 = u32::MAX;

    pub fn new(num_tiles: usize) -> Self {
        PerTile { slots: vec![Self::ABSENT; num_tiles], entries: Vec::new() }
    }

    #[inline]
    pub fn at(&mut self, tile: TileId) -> &mut T {
        let slot = &mut self.slots[tile.index()];
        if *slot == Self::ABSENT {
            *slot = self.entries.len() as u32;
            self.entries.push((tile, T::default()));
        }
        &mut self.entries[*slot as usize].1
    }

    pub fn get(&self, tile: TileId) -> Option<&T> {
        self.entries.get(self.slots[tile.index()] as usize).map(|(_, value)| value)
    }

    pub fn touched(&self) -> Vec<TileId> {
        self.entries.iter().map(|(tile, _)| *tile).collect()
    }

    /// Removes the touched tiles' values, and returns them in order of tile.
    pub fn take(&mut self) -> Vec<(TileId, T)> {
        let mut entries = std::mem::take(&mut self.entries);
        for (tile, _) in &entries {
            self.slots[tile.index()] = Self::ABSENT;
        }
        entries.sort_by_key(|(tile, _)| *tile);
        entries
    }
}

/// The value for `tile` in a list that is in order of tile.
#[inline]
pub(crate) fn value_on<T: Copy + Default>(sorted: &[(TileId, T)], tile: TileId) -> T {
    // Most lists have consecutive tiles, and need no search.
    let guess = sorted.first().and_then(|(first, _)| sorted.get(tile.index().wrapping_sub(first.index())));
    match guess {
        Some(&(found, value)) if found == tile => value,
        _ => sorted.binary_search_by_key(&tile, |(tile, _)| *tile).map_or(T::default(), |at| sorted[at].1),
    }
}
