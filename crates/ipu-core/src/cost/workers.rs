//! The time of vertices and of copies within a tile.

use smallvec::SmallVec;

use crate::graph::CopyMethod;
use crate::support::ids::Cycles;
use crate::target::Target;

/// Cycles for the supervisor to set all workers going and for them to find their share, less the local
/// sync delays. With those it is 272, within the 234 to 288 of [add-f32-*, scaledadd-*, c600-local-copy-call].
const LAUNCH_CYCLES: u64 = 260;
/// Turns for one worker to load a vertex's state and to exit. Assumed.
const CALL_TURNS: u64 = 12;
/// Turns for each element of each field, when nothing better is known: what plain C++ takes in [tut6-hw2-compute].
const GUESSED_TURNS_PER_ELEMENT: u64 = 2;
/// Turns to load the addresses and length of one more piece of a copy, and to set up its loop. Assumed.
const TURNS_PER_PIECE: u64 = 6;

/// Beyond this many pieces, even a copy into a column is shared among the workers. Assumed.
const MOST_PIECES_FOR_ONE_WORKER: u64 = 512;
/// Turns more to store a piece that ends within a word, which has to be read and merged first [c600-softmax-copy].
const PART_WORD_TURNS: u64 = 14;

/// The fixed cost of a vertex that uses all workers.
pub(crate) fn launch(target: &Target) -> Cycles {
    Cycles(LAUNCH_CYCLES + (target.tile_local_sync_sync_delay + target.tile_local_sync_exit_delay) as u64)
}

/// An estimate for a vertex whose fields have `elements` in all.
pub(crate) fn guess(target: &Target, elements: u64, all_workers: bool) -> u64 {
    elements.saturating_mul(GUESSED_TURNS_PER_ELEMENT).saturating_add(if all_workers {
        launch(target).0
    } else {
        CALL_TURNS
    })
}

/// The vertices of one compute set on one tile.
#[derive(Default)]
pub(crate) struct Workload {
    turns: SmallVec<[u64; 6]>,
    whole_tile: Cycles,
}

impl Workload {
    #[inline]
    pub fn add(&mut self, target: &Target, estimate: u64, all_workers: bool) {
        if all_workers {
            self.whole_tile += Cycles(estimate);
        } else if self.turns.len() < target.num_worker_contexts {
            self.turns.push(estimate);
        } else if let Some(least) = self.turns.iter_mut().min() {
            *least = least.saturating_add(estimate);
        }
    }

    /// Issue slots rotate strictly, so a worker gets its turn no sooner when the others are idle.
    pub fn cycles(&self, target: &Target) -> Cycles {
        self.whole_tile
            + Cycles(self.turns.iter().copied().max().unwrap_or(0)) * target.num_worker_contexts as u64
    }
}

/// The copies that one tile makes within its own memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Copies {
    /// Stretches that are contiguous at both ends.
    pieces: u64,
    /// Those of them that are not whole words.
    part_words: u64,
    /// Whether it puts received words into a column, which Poplar leaves to one worker [halo-explicitOneTensor2Wave-*].
    pub scatters_message: bool,
    /// Loads of the widest kind, each with its store.
    accesses: u64,
    pub bytes: usize,
}

impl Copies {
    /// Adds `pieces` of `bytes` each.
    #[inline]
    pub fn add(&mut self, target: &Target, pieces: usize, bytes: usize) {
        let width = target.memcpy_bytes_per_cycle;
        self.pieces += pieces as u64;
        // The comparisons spare the planner a division for each of the millions of pieces of a transposition.
        let word = target.atomic_store_granularity;
        let is_whole_words = bytes == word || bytes > word && bytes.is_multiple_of(word) || bytes == 0;
        self.part_words += if is_whole_words { 0 } else { pieces as u64 };
        self.accesses += (pieces * if bytes <= width { 1 } else { bytes.div_ceil(width) }) as u64;
        self.bytes += pieces * bytes;
    }

    /// By one worker or by all, whichever is faster.
    pub fn cycles(&self, target: &Target, method: CopyMethod) -> Cycles {
        let piece_by_piece = Cycles(TURNS_PER_PIECE) * self.pieces + Cycles(self.accesses);
        let turns = match method {
            CopyMethod::PieceByPiece
                if self.scatters_message && self.pieces <= MOST_PIECES_FOR_ONE_WORKER =>
            {
                return (Cycles(CALL_TURNS) + piece_by_piece) * target.num_worker_contexts as u64;
            }
            CopyMethod::PieceByPiece => piece_by_piece + Cycles(PART_WORD_TURNS) * self.part_words,
            // A pointer steps to the next piece for nothing, but each still needs a load, which parts of a word share.
            CopyMethod::Strided => {
                let strided = super::ops::transposition(target, self.bytes)
                    .max(Cycles(self.pieces - self.part_words / 2));
                piece_by_piece.min(Cycles(TURNS_PER_PIECE) + strided)
            }
        };
        ((Cycles(CALL_TURNS) + turns) * target.num_worker_contexts as u64).min(launch(target) + turns)
    }
}
