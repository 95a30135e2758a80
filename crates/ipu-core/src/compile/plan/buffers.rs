//! The temporary buffers that one step needs on its tiles, for messages and for fields that have to be gathered.

use super::moves::{Area, Place};
use crate::cost::code::padded;
use crate::cost::exchange::WORD_BYTES;
use crate::support::ids::TileId;
use crate::support::memory_report::Footprint;
use crate::support::per_tile::PerTile;
use crate::target::Target;

#[derive(Default)]
struct Room {
    used: usize,
    /// Where the data of the latest field ends. Its padding follows.
    latest_end: usize,
}

pub(super) struct Buffers<'a> {
    target: &'a Target,
    tiles: PerTile<Room>,
}

impl<'a> Buffers<'a> {
    pub fn new(target: &'a Target) -> Self {
        Buffers { target, tiles: PerTile::new(target.num_tiles()) }
    }

    /// Room that shares no word with the rest.
    #[inline]
    pub fn allocate(&mut self, tile: TileId, bytes: usize, alignment: usize) -> Place {
        let room = self.tiles.at(tile);
        let offset = room.used.next_multiple_of(alignment.max(WORD_BYTES));
        room.latest_end = offset.saturating_add(bytes);
        room.used = offset.saturating_add((padded(self.target, bytes) as usize).next_multiple_of(WORD_BYTES));
        Place { tile, area: Area::BUFFERS, offset }
    }

    /// Room for whole words, right after the last.
    #[inline]
    pub fn allocate_for_landing(&mut self, tile: TileId, bytes: usize) -> Place {
        let used = &mut self.tiles.at(tile).used;
        Place { tile, area: Area::BUFFERS, offset: std::mem::replace(used, used.saturating_add(bytes)) }
    }

    /// Whether only padding follows `end`, because the latest call of [`Buffers::allocate`] for its tile ends there.
    pub fn is_end_of_latest(&self, end: Place) -> bool {
        self.tiles.get(end.tile).is_some_and(|room| room.latest_end == end.offset)
    }

    /// Returns the bytes on each tile, and starts afresh.
    pub fn finish(&mut self) -> Footprint {
        self.tiles.take().into_iter().map(|(tile, room)| (tile, padded(self.target, room.used))).collect()
    }
}
