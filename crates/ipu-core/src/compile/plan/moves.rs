//! Places on tiles, and the strided moves between them that a plan is made of.

use std::ops::Range;

use crate::compile::transfers::PairedDim;
use crate::cost::exchange::WORD_BYTES;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};

/// A stretch of one tile's memory: its share of a variable, or one of the two below.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Area(u32);

impl Area {
    /// The current step's messages and assembled fields.
    pub const BUFFERS: Area = Area(u32::MAX - 1);
    /// What is on its way to or from the host or another replica. It is on no tile.
    pub const OUTSIDE: Area = Area(u32::MAX);

    pub fn of(var: VarId) -> Area {
        Area(var.0)
    }

    pub fn variable(self) -> Option<VarId> {
        (self < Area::BUFFERS).then_some(VarId(self.0))
    }
}

/// A byte on a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub tile: TileId,
    pub area: Area,
    pub offset: usize,
}

impl Place {
    pub const OUTSIDE: Place = Place { tile: TileId::NONE, area: Area::OUTSIDE, offset: 0 };

    #[inline]
    pub fn after(self, bytes: usize) -> Place {
        Place { offset: self.offset + bytes, ..self }
    }

    #[inline]
    pub fn moved(self, bytes: isize) -> Place {
        Place { offset: self.offset.wrapping_add_signed(bytes), ..self }
    }
}

/// A run of bytes that is contiguous at both ends, repeated at regular strides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Move {
    pub from: Place,
    pub to: Place,
    pub run: usize,
    /// Strides are in bytes. Those in the source are not negative, and the shorter comes first. Unused ones come last.
    pub repeats: [PairedDim; 2],
}

impl Move {
    #[inline]
    pub fn contiguous(from: Place, to: Place, bytes: usize) -> Move {
        Move { from, to, run: bytes, repeats: [PairedDim::ONCE; 2] }
    }

    /// The same bytes, with the repeats as a move has to have them.
    #[inline]
    pub fn tidied(mut self) -> Move {
        if self.runs() == 1 {
            return Move::contiguous(self.from, self.to, self.run);
        }
        for repeat in &mut self.repeats {
            if repeat.len == 1 {
                *repeat = PairedDim::ONCE;
            } else if repeat.from < 0 {
                let last = repeat.len as isize - 1;
                (self.from, self.to) = (self.from.moved(repeat.from * last), self.to.moved(repeat.to * last));
                (repeat.from, repeat.to) = (-repeat.from, -repeat.to);
            }
        }
        self.repeats.sort_unstable_by_key(|repeat| (repeat.len == 1, repeat.from));
        while (self.repeats[0].from, self.repeats[0].to) == (self.run as isize, self.run as isize) {
            self.run *= self.repeats[0].len;
            self.repeats = [self.repeats[1], PairedDim::ONCE];
        }
        self
    }

    /// The move that takes the bytes back.
    #[inline]
    pub fn reversed(self) -> Move {
        Move { from: self.to, to: self.from, run: self.run, repeats: self.repeats.map(PairedDim::reversed) }
            .tidied()
    }

    #[inline]
    pub fn runs(&self) -> usize {
        self.repeats[0].len * self.repeats[1].len
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.run * self.runs()
    }

    #[inline]
    pub fn is_local(&self) -> bool {
        self.from.tile == self.to.tile
    }

    /// Whether each run is whole words, on a word's boundary at both ends.
    #[inline]
    pub fn is_whole_words(&self) -> bool {
        let [inner, outer] = self.repeats;
        let strides = (inner.from | inner.to | outer.from | outer.to) as usize;
        (self.from.offset | self.to.offset | self.run | strides).is_multiple_of(WORD_BYTES)
    }

    /// How many contiguous stretches the destination has, when the runs arrive in the order of the source.
    #[inline]
    pub fn stretches_written(&self) -> usize {
        let [inner, outer] = self.repeats;
        match (inner.to == self.run as isize, outer.to == (self.run * inner.len) as isize) {
            (true, true) => 1,
            (true, false) => outer.len,
            (false, _) => self.runs(),
        }
    }

    /// Whether some byte of the source is in more than one run.
    #[inline]
    pub fn repeats_its_source(&self) -> bool {
        let [inner, outer] = self.repeats;
        let row = self.run + inner.from as usize * (inner.len - 1);
        inner.len > 1 && (inner.from as usize) < self.run || outer.len > 1 && (outer.from as usize) < row
    }

    /// From the first byte of the source to the end of its last run.
    #[inline]
    pub fn source_bounds(&self) -> Range<usize> {
        let reach: usize = self.repeats.iter().map(|repeat| repeat.from as usize * (repeat.len - 1)).sum();
        self.from.offset..self.from.offset + reach + self.run
    }

    /// Where the last run ends in the destination.
    #[inline]
    pub fn destination_end(&self) -> Place {
        self.to
            .moved(self.repeats.iter().map(|repeat| repeat.to * (repeat.len as isize - 1)).sum())
            .after(self.run)
    }

    /// Visits the two ends of each run.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(Place, Place) -> Result<()>) -> Result<()> {
        let [inner, outer] = self.repeats;
        for row in 0..outer.len as isize {
            for column in 0..inner.len as isize {
                let from = self.from.moved(row * outer.from + column * inner.from);
                visit(from, self.to.moved(row * outer.to + column * inner.to))?;
            }
        }
        Ok(())
    }

    /// Cuts the move wherever its source skips a whole word or more, and visits the parts.
    #[inline]
    pub fn for_each_dense_part(&self, mut visit: impl FnMut(Move) -> Result<()>) -> Result<()> {
        let mut part = Move::contiguous(self.from, self.to, self.run);
        let mut rest = *self;
        for level in 0..2 {
            if self.repeats[level].from as usize >= part.source_bounds().len() + WORD_BYTES {
                break;
            }
            part.repeats[level] = std::mem::replace(&mut rest.repeats[level], PairedDim::ONCE);
        }
        rest.for_each_run(|from, to| visit(Move { from, to, ..part }))
    }

    /// Grows to take in `next`, if both are single runs and that one follows on at both ends.
    #[inline]
    pub fn extend_run(&mut self, next: &Move) -> bool {
        let follows = self.runs() == 1
            && next.runs() == 1
            && (self.from.after(self.run), self.to.after(self.run)) == (next.from, next.to);
        if follows {
            self.run += next.run;
        }
        follows
    }

    /// Grows to take in `next`, if that is one more of its runs at a regular stride, between the same two areas.
    #[inline]
    pub fn extend_repeat(&mut self, next: &Move) -> bool {
        let [inner, outer] = &mut self.repeats;
        if outer.len > 1 || next.runs() > 1 || self.run != next.run || self.to.area != next.to.area {
            return false;
        }
        let gap = |ours: Place, theirs: Place| theirs.offset.wrapping_sub(ours.offset) as isize;
        let (from, to) = (gap(self.from, next.from), gap(self.to, next.to));
        match inner.len as isize {
            1 if from >= 0 => *inner = PairedDim { len: 2, from, to },
            len if len > 1 && (from, to) == (inner.from * len, inner.to * len) => inner.len += 1,
            _ => return false,
        }
        true
    }
}
