//! Tables with a value for some of the tiles.

use super::ids::TileId;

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
