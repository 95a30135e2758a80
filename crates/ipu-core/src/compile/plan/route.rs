//! Deciding how bytes get from one tile to another.
//!
//! The exchange moves whole words, and each jump in an address takes an instruction at its end. So only data that
//! needs little rearranging is sent straight to where it belongs. For the rest the tiles do some work:
//!
//! ```text
//!   sender                                   receiver
//!   a . b . c . d    pack    a b c d    send    a b c d    turn    a c . . .
//!                   ----->             ----->             ----->   b d . . .
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::buffers::Buffers;
use super::moves::{Area, Move, Place};
use super::traffic::Traffic;
use super::{Loads, Moved, Moves};
use crate::compile::Context;
use crate::compile::transfers::PairedDim;
use crate::cost::exchange::WORD_BYTES;
use crate::graph::Variable;
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::support::per_tile::value_on;
use crate::support::ranges::unite;

/// A stretch of at least this many bytes is worth an instruction of its own. Assumed.
pub(super) const LONG_STRETCH_BYTES: usize = 32;
/// A receiver takes this many short stretches from one sender as they come, since turning has a cost of its own.
const FEW_STRETCHES: usize = 8;
/// A sender that could need more instructions than this for one strided view packs it first. Poplar sends a
/// column of 100 floats word by word, as [halo-implicit-compute-incl-idle] shows by having no copies.
const MOST_STRIDED_SENDS: usize = 256;

/// The source of a move: where it begins, its run, and the length and stride of each repeat.
type SourcePattern = (Place, usize, [(usize, isize); 2]);

/// Routes moves that all happen at once.
pub(super) struct Router<'a> {
    variables: &'a [Variable],
    traffic: Traffic<'a>,
    /// Where senders have packed what, so that data for several tiles is packed and sent once.
    packed: FxHashMap<SourcePattern, Place>,
    /// The words that the current sender sends to the current receiver, and where each range of them lands.
    words: Vec<Range<usize>>,
    landings: Vec<Place>,
    /// What has been routed out of each variable.
    pub moved: FxHashMap<VarId, Moved>,
}

/// Joins each move to the one before it where `extend` can, and returns those that are left.
#[inline]
fn joined(moves: &mut [Move], extend: impl Fn(&mut Move, &Move) -> bool) -> &mut [Move] {
    let mut last = 0;
    for index in 1..moves.len() {
        let next = moves[index];
        if !extend(&mut moves[last], &next) {
            last += 1;
            moves[last] = next;
        }
    }
    &mut moves[..=last]
}

/// The whole words that hold some bytes.
#[inline]
fn covering_words(bytes: Range<usize>) -> Range<usize> {
    bytes.start / WORD_BYTES * WORD_BYTES..bytes.end.next_multiple_of(WORD_BYTES)
}

impl<'a> Router<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let (packed, words, landings, moved) = Default::default();
        Router {
            variables: &context.contents.variables,
            traffic: Traffic::new(context),
            packed,
            words,
            landings,
            moved,
        }
    }

    /// Takes all of `moves`.
    pub fn route(&mut self, moves: &mut Vec<Move>, buffers: &mut Buffers) -> Result<()> {
        for same_source in moves.chunk_by(|a, b| a.from.area == b.from.area) {
            if let Some(var) = same_source[0].from.area.variable() {
                let moved = self.moved.entry(var).or_default();
                moved.bytes += same_source.iter().map(Move::bytes).sum::<usize>() as u64;
                moved.runs += same_source.iter().map(Move::runs).sum::<usize>() as u64;
            }
        }
        let order = |each: &Move| (each.to.tile, each.from, each.to);
        if !moves.is_sorted_by_key(order) {
            moves.sort_by_key(order);
        }
        let is_same_way = |a: &Move, b: &Move| {
            (a.from.tile, a.from.area, a.to.tile) == (b.from.tile, b.from.area, b.to.tile)
        };
        for between_two in moves.chunk_by_mut(is_same_way) {
            match between_two {
                // This is every message of a transposition or an all-to-all, of which there are millions.
                [only] if only.runs() == 1 && !only.is_local() => {
                    self.deliver_run(Move::contiguous(only.from, only.to, only.run), buffers)?
                }
                _ => self.route_between_two(
                    joined(joined(between_two, Move::extend_run), Move::extend_repeat),
                    buffers,
                )?,
            }
        }
        moves.clear();
        Ok(())
    }

    /// Returns what each tile has to do for the moves so far, and starts afresh.
    pub fn finish(&mut self) -> Result<(Loads, Moves)> {
        self.packed = FxHashMap::default();
        self.traffic.finish()
    }

    /// The moves are from one area of one tile to one tile, in the order of their sources.
    fn route_between_two(&mut self, moves: &mut [Move], buffers: &mut Buffers) -> Result<()> {
        if moves[0].is_local() {
            return moves.iter().try_for_each(|local| self.traffic.copy(local));
        }
        let mut unpacked = 0;
        for index in 0..moves.len() {
            if self.is_worth_packing(&moves[index]) {
                let packed = self.pack(moves[index], buffers)?;
                self.deliver(&mut [packed], buffers)?;
            } else {
                moves[unpacked] = moves[index];
                unpacked += 1;
            }
        }
        self.deliver(&mut moves[..unpacked], buffers)
    }

    /// The bytes of a variable that a tile holds.
    fn share(&self, place: Place) -> Option<usize> {
        let variable = &self.variables[place.area.variable()?.index()];
        Some(value_on(variable.map.shares(), place.tile) * variable.element_type.size())
    }

    fn is_worth_packing(&self, strided: &Move) -> bool {
        let stride = strided.repeats[0].from as usize;
        let sends =
            || self.share(strided.from).map_or(strided.runs(), |share| strided.runs().max(share / stride));
        strided.run < LONG_STRETCH_BYTES
            && strided.runs() > FEW_STRETCHES
            && stride >= strided.run + WORD_BYTES
            && sends() > MOST_STRIDED_SENDS
    }

    /// Has the sender gather a move's source into a buffer. Returns the move from there.
    fn pack(&mut self, strided: Move, buffers: &mut Buffers) -> Result<Move> {
        let Move { from, to, run, repeats: [inner, outer] } = strided;
        let dense = [run as isize, (run * inner.len) as isize];
        let pattern = (from, run, [inner, outer].map(|repeat| (repeat.len, repeat.from)));
        let buffer = match self.packed.get(&pattern) {
            Some(&buffer) => buffer,
            None => {
                let buffer = buffers.allocate(from.tile, strided.bytes(), WORD_BYTES);
                let repeats = [PairedDim { to: dense[0], ..inner }, PairedDim { to: dense[1], ..outer }];
                self.traffic.pack(&Move { from, to: buffer, run, repeats }.tidied())?;
                self.packed.insert(pattern, buffer);
                buffer
            }
        };
        let repeats = [PairedDim { from: dense[0], ..inner }, PairedDim { from: dense[1], ..outer }];
        Ok(Move { from: buffer, to, run, repeats }.tidied())
    }

    /// A last part-word is sent whole if the rest of that word is only padding at the receiver.
    #[inline(always)]
    fn rounded_up(&self, single: &Move, buffers: &Buffers) -> Option<Move> {
        let end = single.to.after(single.run);
        let rounded = Move { run: single.run.next_multiple_of(WORD_BYTES), ..*single };
        let is_padding = || match end.area {
            Area::BUFFERS => buffers.is_end_of_latest(end),
            _ => self.share(end) == Some(end.offset),
        };
        (single.runs() == 1 && rounded.is_whole_words() && is_padding()).then_some(rounded)
    }

    /// What [`Router::deliver`] does for a single run.
    #[inline(always)]
    fn deliver_run(&mut self, run: Move, buffers: &mut Buffers) -> Result<()> {
        let direct = if run.is_whole_words() { Some(run) } else { self.rounded_up(&run, buffers) };
        let words = covering_words(run.source_bounds());
        let landing =
            direct.map_or_else(|| buffers.allocate_for_landing(run.to.tile, words.len()), |_| run.to);
        self.traffic.send_inline(&Move::contiguous(
            Place { offset: words.start, ..run.from },
            landing,
            words.len(),
        ))?;
        match direct {
            Some(_) => Ok(()),
            None => self.traffic.turn(&Move { from: landing.after(run.from.offset - words.start), ..run }),
        }
    }

    fn deliver(&mut self, moves: &mut [Move], buffers: &mut Buffers) -> Result<()> {
        let Some(last) = moves.last().copied() else { return Ok(()) };
        let earlier = &moves[..moves.len() - 1];
        let whole_last = if last.is_whole_words() { Some(last) } else { self.rounded_up(&last, buffers) };
        let (stretches, bytes) =
            moves.iter().fold((0, 0), |sum, each| (sum.0 + each.stretches_written(), sum.1 + each.bytes()));
        // A word is sent once, so a tile that needs it twice copies it.
        let has_repeats = || {
            moves.iter().any(Move::repeats_its_source)
                || moves.windows(2).any(|pair| pair[0].from.offset + pair[0].run > pair[1].from.offset)
        };
        match whole_last {
            Some(last)
                if earlier.iter().all(Move::is_whole_words)
                    && (stretches <= FEW_STRETCHES || bytes >= stretches * LONG_STRETCH_BYTES)
                    && !has_repeats() =>
            {
                earlier.iter().chain([&last]).try_for_each(|direct| self.traffic.send(direct))
            }
            _ => self.land_and_turn(moves, buffers),
        }
    }

    /// Sends the words that cover the moves' sources to a buffer, from which the receiver copies what it needs.
    fn land_and_turn(&mut self, moves: &[Move], buffers: &mut Buffers) -> Result<()> {
        let Router { words, landings, traffic, .. } = self;
        let (sender, receiver) = (moves[0].from, moves[0].to.tile);
        words.clear();
        for each in moves {
            each.for_each_dense_part(|part| words.try_push(covering_words(part.source_bounds())))?;
        }
        unite(words);
        landings.clear();
        for bytes in words.iter() {
            let landing = buffers.allocate_for_landing(receiver, bytes.len());
            traffic.send(&Move::contiguous(Place { offset: bytes.start, ..sender }, landing, bytes.len()))?;
            landings.try_push(landing)?;
        }
        for each in moves {
            each.for_each_dense_part(|part| {
                let found = words.partition_point(|bytes| bytes.end <= part.from.offset);
                traffic.turn(&Move {
                    from: landings[found].after(part.from.offset - words[found].start),
                    ..part
                })
            })?;
        }
        Ok(())
    }
}
