//! How long each tile works in each step, kept small.
//!
//! Neighbouring tiles mostly take the same time, so a pattern is a list of runs. Steps that are alike share one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cost::{Phase, TileTime};

/// Runs of neighbouring tiles, from tile 0 to the last: how many tiles there are, and the cycles of each.
pub(super) type TilePattern = Vec<(usize, u64)>;

/// The cycles of each tile in all executions of a step: those of a pattern, so many times over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct StepTiles {
    pub pattern: usize,
    pub times: u64,
}

/// Collects the distinct patterns of a profile.
#[derive(Default)]
pub(super) struct TilePatterns {
    numbers: FxHashMap<TilePattern, usize>,
    /// The compiler shares equal lists of times, so most are recognised by their address.
    of_lists: FxHashMap<*const [TileTime], usize>,
}

impl TilePatterns {
    /// The number of the pattern of one execution of a phase.
    pub fn of_phase(&mut self, phase: &Phase, num_tiles: usize) -> usize {
        let address = Arc::as_ptr(&phase.tiles);
        if let Some(&known) = self.of_lists.get(&address) {
            return known;
        }
        let number =
            self.of_tiles(phase.tiles.iter().map(|time| (time.tile.index(), time.busy.0)), num_tiles);
        self.of_lists.insert(address, number);
        number
    }

    /// The number of the pattern of some tiles' cycles, which are in order of tile.
    pub fn of_tiles(&mut self, busy: impl Iterator<Item = (usize, u64)>, num_tiles: usize) -> usize {
        let (mut runs, mut next_tile) = (TilePattern::new(), 0);
        let mut append = |tiles: usize, cycles: u64| match runs.last_mut() {
            _ if tiles == 0 => {}
            Some((length, last)) if *last == cycles => *length += tiles,
            _ => runs.push((tiles, cycles)),
        };
        for (tile, cycles) in busy {
            append(tile - next_tile, 0);
            append(1, cycles);
            next_tile = tile + 1;
        }
        append(num_tiles - next_tile, 0);
        let next = self.numbers.len();
        *self.numbers.entry(runs).or_insert(next)
    }

    /// In the order of their numbers.
    pub fn finish(self) -> Vec<TilePattern> {
        let mut patterns: Vec<_> = self.numbers.into_iter().collect();
        patterns.sort_unstable_by_key(|&(_, number)| number);
        patterns.into_iter().map(|(pattern, _)| pattern).collect()
    }
}

/// The cycles of each tile.
pub(super) fn expand(pattern: &TilePattern) -> impl Iterator<Item = u64> {
    pattern.iter().flat_map(|&(tiles, cycles)| std::iter::repeat_n(cycles, tiles))
}
