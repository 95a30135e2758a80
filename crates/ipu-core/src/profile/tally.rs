//! What a run leaves behind, from which its profile is made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::compile::{Code, SegmentId};
use crate::ids::Cycles;

/// All executions of a compute set that was timed by counting.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Counted {
    pub cycles: u64,
    /// For each tile.
    pub busy: Vec<u64>,
}

/// What one replica has done in a run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub cycles: Cycles,
    /// How often each segment ran.
    pub counts: Vec<u64>,
    /// By site.
    pub counted: BTreeMap<usize, Counted>,
}

impl Tally {
    /// Of a run in which nothing is counted.
    pub fn of(code: &Code, counts: Vec<u64>) -> Tally {
        let cycles = code.segments.iter().zip(&counts).map(|(segment, &count)| segment.cycles * count).sum();
        Tally { cycles, counts, counted: BTreeMap::new() }
    }

    /// Books one execution of a segment.
    #[inline]
    pub fn book(&mut self, segment: SegmentId, cycles: Cycles) {
        self.counts[segment.0] += 1;
        self.cycles += cycles;
    }

    /// The first of the slowest.
    pub fn slowest(tallies: impl DoubleEndedIterator<Item = Tally>) -> Option<Tally> {
        tallies.rev().max_by_key(|tally| tally.cycles)
    }
}
