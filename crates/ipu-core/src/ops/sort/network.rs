//! The stages that put one row in order, when its blocks lie on several tiles.
//!
//! An exchange cannot depend on data, so the tiles follow a fixed network. First each sorts its own block. Then pairs
//! of tiles merge their blocks, and the first keeps the lower half and the second the upper, in the order of a bitonic
//! sort. With four blocks, the pairs are:
//!
//! ```text
//!   0-1 2-3,   0-3 1-2,   0-1 2-3
//! ```
//!
//! Every pair is sorted in the same direction. So a short last block, and blocks that are missing from a power of two,
//! behave as if they were filled with elements that come last, and need no padding.

use std::ops::Range;

use crate::support::ranges::chunks;

/// What one tile does in a stage. The results of a stage's pieces lie one after another.
pub(super) struct Piece {
    /// Which of the row's tiles it runs on.
    pub tile: usize,
    /// One or two parts of the previous stage's result.
    pub sources: Vec<Range<usize>>,
    /// The part of their sorted elements that it keeps.
    pub kept: Range<usize>,
}

pub(super) type Stage = Vec<Piece>;

/// Stages whose last result begins with the first `wanted` of `len` elements.
pub(super) fn stages(len: usize, block_len: usize, wanted: usize) -> Vec<Stage> {
    let mut first = whole_blocks(len, block_len);
    let blocks = places(&first);
    first.iter_mut().for_each(|piece| piece.kept.end = piece.kept.end.min(wanted));
    let mut stages = vec![first];
    if wanted <= block_len {
        while let Some(previous) = stages.last().filter(|stage| stage.len() > 1) {
            stages.push(knock_out(previous, wanted));
        }
        return stages;
    }
    for level in 0..blocks.len().next_power_of_two().ilog2() {
        stages.push(merge_pairs(&blocks, (2 << level) - 1));
        stages.extend((0..level).rev().map(|bit| merge_pairs(&blocks, 1 << bit)));
    }
    stages
}

/// The stage in which each tile sorts its own block, and keeps all of it.
pub(super) fn whole_blocks(len: usize, block_len: usize) -> Stage {
    let piece =
        |(tile, block): (usize, Range<usize>)| Piece { tile, kept: 0..block.len(), sources: vec![block] };
    chunks(0..len, block_len).enumerate().map(piece).collect()
}

/// Where the result of each piece lies in that of its stage.
pub(super) fn places(stage: &Stage) -> Vec<Range<usize>> {
    let (mut places, mut end) = (Vec::new(), 0);
    for piece in stage {
        places.push(end..end + piece.kept.len());
        end += piece.kept.len();
    }
    places
}

/// Halves the tiles that take part, which is enough if one tile can hold all that is wanted.
fn knock_out(previous: &Stage, wanted: usize) -> Stage {
    let merge = |(pieces, sources): (&[Piece], &[Range<usize>])| Piece {
        tile: pieces[0].tile,
        sources: sources.to_vec(),
        kept: 0..wanted.min(sources.iter().map(Range::len).sum()),
    };
    previous.chunks(2).zip(places(previous).chunks(2)).map(merge).collect()
}

/// Pairs the blocks whose numbers differ in the bits of `mask`.
fn merge_pairs(blocks: &[Range<usize>], mask: usize) -> Stage {
    let piece = |(tile, own): (usize, &Range<usize>)| {
        let (sources, skipped) = match blocks.get(tile ^ mask) {
            None => (vec![own.clone()], 0),
            Some(other) if own.start < other.start => (vec![own.clone(), other.clone()], 0),
            Some(other) => (vec![other.clone(), own.clone()], other.len()),
        };
        Piece { tile, sources, kept: skipped..skipped + own.len() }
    };
    blocks.iter().enumerate().map(piece).collect()
}
