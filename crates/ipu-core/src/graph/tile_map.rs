//! Which tile holds each element of one variable.

use std::collections::BinaryHeap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::TileId;

/// A user's wish for some elements. Where wishes overlap, the last wins.
#[derive(Clone, Debug)]
pub(super) struct Assignment {
    pub elements: Range<usize>,
    pub tile: TileId,
}

/// Consecutive elements on one tile, up to the start of the next interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Interval {
    start: usize,
    /// Where the first of them lies in the tile's share, which keeps the variable's order.
    local: usize,
    tile: TileId,
}

/// Consecutive elements that one tile holds, or that have [`TileId::NONE`].
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub tile: TileId,
    pub elements: Range<usize>,
    pub local: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct TileMap {
    /// Of the intervals. It comes first so that most comparisons end here.
    hash: u64,
    /// They cover the variable, and a last one marks its end.
    intervals: Vec<Interval>,
    /// The number of elements on each tile that has any, in order of tile.
    shares: Vec<(TileId, usize)>,
    mapped: usize,
}

impl Hash for TileMap {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl TileMap {
    pub fn unmapped(len: usize) -> TileMap {
        let intervals = [0, len].map(|start| Interval { start, local: 0, tile: TileId::NONE }).to_vec();
        TileMap { hash: len as u64, intervals, shares: Vec::new(), mapped: 0 }
    }

    pub fn len(&self) -> usize {
        self.intervals[self.intervals.len() - 1].start
    }

    pub fn shares(&self) -> &[(TileId, usize)] {
        &self.shares
    }

    /// The number of elements that have a tile.
    pub fn mapped(&self) -> usize {
        self.mapped
    }

    /// Whether every element has a tile.
    pub fn is_whole(&self) -> bool {
        self.mapped == self.len()
    }

    pub(super) fn num_intervals(&self) -> usize {
        self.intervals.len()
    }

    /// The elements from `element` on that lie with it. `hint` remembers the place, since most look-ups come in order.
    #[inline(always)]
    pub fn piece_from(&self, element: usize, hint: &mut usize) -> Piece {
        *hint = self.find(element, *hint);
        let Interval { start, local, tile } = self.intervals[*hint];
        Piece { tile, elements: element..self.intervals[*hint + 1].start, local: local + (element - start) }
    }

    /// This map with `assignments` painted over it.
    pub(super) fn with(&self, assignments: &[Assignment]) -> Result<TileMap> {
        // A layer is a start, a priority, an end and a tile.
        let mut layers = Vec::new();
        layers.make_room(self.intervals.len() + assignments.len())?;
        let old = self.intervals.windows(2).filter(|pair| pair[0].tile != TileId::NONE);
        layers.extend(old.map(|pair| (pair[0].start, 0, pair[1].start, pair[0].tile)));
        layers.extend(
            assignments
                .iter()
                .zip(1usize..)
                .map(|(new, rank)| (new.elements.start, rank, new.elements.end, new.tile)),
        );
        layers.sort_unstable_by_key(|layer| layer.0);

        let mut intervals: Vec<Interval> = Vec::new();
        let mut shares = FxHashMap::<TileId, usize>::default();
        let mut covering = BinaryHeap::new();
        let mut layers = layers.into_iter().peekable();
        let mut position = 0;
        while position < self.len() {
            while covering.peek().is_some_and(|&(_, end, _)| end <= position) {
                covering.pop();
            }
            while let Some((_, priority, end, tile)) = layers.next_if(|layer| layer.0 <= position) {
                covering.push((priority, end, tile));
            }
            let (end, tile) =
                covering.peek().map_or((self.len(), TileId::NONE), |&(_, end, tile)| (end, tile));
            let end = layers.peek().map_or(end, |next| end.min(next.0));
            let share = shares.entry(tile).or_default();
            if intervals.last().is_none_or(|last| last.tile != tile) {
                intervals.try_push(Interval { start: position, local: *share, tile })?;
            }
            *share += end - position;
            position = end;
        }
        intervals.try_push(Interval { start: position, local: 0, tile: TileId::NONE })?;
        let mapped = position - shares.remove(&TileId::NONE).unwrap_or(0);
        let mut shares: Vec<_> = shares.into_iter().collect();
        shares.sort_unstable();
        Ok(TileMap { hash: FxBuildHasher.hash_one(&intervals), intervals, shares, mapped })
    }

    /// Cuts `elements` where their tile changes. See [`TileMap::piece_from`] for `hint`.
    #[inline]
    pub fn pieces<'a>(
        &'a self,
        mut elements: Range<usize>,
        hint: &'a mut usize,
    ) -> impl Iterator<Item = Piece> + 'a {
        std::iter::from_fn(move || {
            if elements.is_empty() {
                return None;
            }
            let mut piece = self.piece_from(elements.start, hint);
            piece.elements.end = piece.elements.end.min(elements.end);
            elements.start = piece.elements.end;
            Some(piece)
        })
    }

    /// The interval that holds `element`, by galloping forwards from `hint` if it lies that way.
    #[inline(always)]
    fn find(&self, element: usize, hint: usize) -> usize {
        // Most look-ups are in the same interval as the last, or in the next.
        match self.intervals.get(hint..hint + 3) {
            Some([here, next, after]) if (here.start..after.start).contains(&element) => {
                hint + usize::from(element >= next.start)
            }
            _ => self.search(element, hint),
        }
    }

    fn search(&self, element: usize, hint: usize) -> usize {
        let begins_by = |interval: &Interval| interval.start <= element;
        let (mut low, mut width) = (hint, 1);
        if !self.intervals.get(hint).is_some_and(begins_by) {
            return self.intervals.partition_point(begins_by) - 1;
        }
        while self.intervals.get(low + width).is_some_and(begins_by) {
            (low, width) = (low + width, width * 2);
        }
        low + self.intervals[low + 1..self.intervals.len().min(low + width)].partition_point(begins_by)
    }
}
