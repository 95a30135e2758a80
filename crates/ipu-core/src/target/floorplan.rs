//! Where tiles lie on the die, which decides how long signals take.
//!
//! Sixteen columns stand on both sides of the exchange fabric, with four tiles in each row.
//! Tile numbers go out along a column in pairs, one pair for each row, and then come back.
//!
//! ```text
//!    0  1  2  3  4  5  6  7      row 0 is next to the fabric
//!   ==========( S )=========     the fabric, with the sync controller
//!   15 14 13 12 11 10  9  8
//! ```

use super::{IpuModel, IpuVersion, RelativeSyncDelayType};
use crate::support::ids::{Cycles, TileId};

const COLUMNS: usize = 16;
const TILES_PER_ROW: usize = 4;

/// Cycles between the nearest two tiles. Measured on Mk1 (Jia et al., arXiv:1912.03413).
const NEAREST_LATENCY: u64 = 59;
/// Cycles for a signal to pass a row: from one end of a Mk1 column to the other takes 95 - 59 over 18 rows.
const CYCLES_PER_ROW: u64 = 2;
/// Cycles along the whole fabric: what the slowest pair on Mk1, at 157, takes beyond two columns.
const FABRIC_CYCLES: u64 = 26;
/// Cycles for a sync to pass a column: what makes the latest release 54 after the first on Mk1, and 62 on Mk2.
const SYNC_CYCLES_PER_COLUMN: u64 = 6;

#[derive(Clone, Copy)]
struct TilePosition {
    row: u32,
    /// Along the fabric, from 0 to 7.
    position: u32,
    release: Cycles,
}

/// A model with fewer tiles is part of the real die; one with more has longer columns.
fn rows_per_column(model: &IpuModel) -> usize {
    let real_rows = if model.ipu_version == IpuVersion::Ipu1 { 19 } else { 23 };
    model.tiles_per_ipu.div_ceil(COLUMNS * TILES_PER_ROW).max(real_rows)
}

fn column_and_row(tile: usize, rows: usize) -> (usize, usize) {
    let pair = tile / 2 % (2 * rows);
    (tile / TILES_PER_ROW / rows, pair.min(2 * rows - 1 - pair))
}

impl IpuModel {
    /// Where each tile of one IPU lies on a picture of the die, as `(x, y)` in a grid that is 32 tiles wide.
    ///
    /// The exchange fabric runs across the middle, and takes one row of the grid.
    pub fn die_positions(&self) -> Vec<(usize, usize)> {
        let rows = rows_per_column(self);
        let position = |tile: usize| {
            let (column, row) = column_and_row(tile, rows);
            let is_coming_back = tile / (2 * rows) % 2;
            let x = TILES_PER_ROW * column.min(COLUMNS - 1 - column) + 2 * is_coming_back + tile % 2;
            (x, if column < COLUMNS / 2 { rows - 1 - row } else { rows + 1 + row })
        };
        (0..self.tiles_per_ipu).map(position).collect()
    }
}

/// The signal times of one IPU. They repeat on the others.
pub(crate) struct Floorplan {
    tiles: Vec<TilePosition>,
    last_release: Cycles,
    worst_latency: Cycles,
}

impl Floorplan {
    pub fn new(model: &IpuModel) -> Floorplan {
        let rows = rows_per_column(model);
        let mut tiles: Vec<TilePosition> = (0..model.tiles_per_ipu)
            .map(|tile| {
                let (column, row) = column_and_row(tile, rows);
                let position = column.min(COLUMNS - 1 - column);
                let from_centre = (2 * position).abs_diff(COLUMNS / 2 - 1) / 2;
                let release = match model.relative_sync_delay {
                    RelativeSyncDelayType::Auto => {
                        CYCLES_PER_ROW * row as u64 + SYNC_CYCLES_PER_COLUMN * from_centre as u64
                    }
                    RelativeSyncDelayType::NoDelay => 0,
                };
                TilePosition { row: row as u32, position: position as u32, release: Cycles(release) }
            })
            .collect();
        let first = tiles.iter().map(|placed| placed.release).min().unwrap_or_default();
        for placed in &mut tiles {
            placed.release = placed.release - first + Cycles(model.min_ipu_sync_delay as u64);
        }
        let last_release = tiles.iter().map(|placed| placed.release).max().unwrap_or_default();
        let last_row = tiles.iter().map(|placed| placed.row).max().unwrap_or(0);
        let last_position = tiles.iter().map(|placed| placed.position).max().unwrap_or(0);
        Floorplan { tiles, last_release, worst_latency: latency(2 * last_row, last_position) }
    }

    #[inline]
    fn placed(&self, tile: TileId) -> TilePosition {
        // The common case, one IPU, needs no division.
        self.tiles.get(tile.index()).copied().unwrap_or_else(|| self.tiles[tile.index() % self.tiles.len()])
    }

    /// How long after a sync begins `tile` leaves it.
    #[inline]
    pub fn release(&self, tile: TileId) -> Cycles {
        self.placed(tile).release
    }

    pub fn last_release(&self) -> Cycles {
        self.last_release
    }

    /// How long a word travels: down the sender's column, along the fabric and up the receiver's.
    #[inline]
    pub fn latency(&self, from: TileId, to: TileId) -> Cycles {
        let (from, to) = (self.placed(from), self.placed(to));
        latency(from.row + to.row, from.position.abs_diff(to.position))
    }

    pub fn worst_latency(&self) -> Cycles {
        self.worst_latency
    }
}

fn latency(rows: u32, positions: u32) -> Cycles {
    let along = FABRIC_CYCLES * u64::from(positions) / (COLUMNS as u64 / 2 - 1);
    Cycles(NEAREST_LATENCY + CYCLES_PER_ROW * u64::from(rows) + along)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_extremes_are_the_published_ones() {
        for (chip, last_release, worst_latency) in [("ipu1", 118, 157), ("ipu2", 126, 173)] {
            let floorplan = Floorplan::new(&IpuModel::preset(chip).unwrap());
            assert_eq!(floorplan.last_release(), Cycles(last_release));
            assert_eq!(floorplan.worst_latency(), Cycles(worst_latency));
            assert_eq!(floorplan.latency(TileId(0), TileId(1)), Cycles(59));
        }
    }
}
