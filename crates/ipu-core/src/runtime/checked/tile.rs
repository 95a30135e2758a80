//! One tile's memory, which knows which of its bytes are undefined, and why.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::compile::{Area, Place};
use crate::support::alloc::{Grow, filled};
use crate::support::bytes::{LINE_BYTES, Line};
use crate::support::error::Result;

#[derive(Clone)]
pub(super) enum Why {
    NeverWritten,
    Discarded,
    /// By this Output.
    LeftUnwritten(Arc<str>),
}

/// Undefined bytes. They remember where they became so, however far they are copied.
#[derive(Clone)]
pub(super) struct Hole {
    pub len: usize,
    pub why: Why,
    pub origin: Place,
}

/// Bytes on their way from one place to another, with their holes by offset.
#[derive(Default)]
pub(super) struct Parcel {
    pub bytes: Vec<u8>,
    pub holes: Vec<(usize, Hole)>,
}

#[derive(Default)]
pub(super) struct Memory {
    lines: Vec<Line>,
    len: usize,
    /// By offset; they never overlap.
    holes: BTreeMap<usize, Hole>,
}

impl Memory {
    /// `len` undefined bytes that begin at `place`.
    pub fn undefined(place: Place, len: usize, why: Why) -> Result<Memory> {
        Ok(Memory {
            lines: filled(Line([0; 64]), len.div_ceil(LINE_BYTES))?,
            len,
            holes: [(0, Hole { len, why, origin: place })].into(),
        })
    }

    /// The parts of holes that lie within `range`, by their offset in it.
    fn holes_in(&self, range: Range<usize>) -> Vec<(usize, Hole)> {
        if self.holes.is_empty() {
            return Vec::new();
        }
        let overlapping =
            self.holes.range(..range.end).rev().take_while(|(start, hole)| **start + hole.len > range.start);
        let clip = |(&start, hole): (&usize, &Hole)| {
            let from = start.max(range.start);
            let to = (start + hole.len).min(range.end);
            (
                from - range.start,
                Hole { len: to - from, why: hole.why.clone(), origin: hole.origin.after(from - start) },
            )
        };
        let mut holes: Vec<_> = overlapping.map(clip).filter(|(_, hole)| hole.len > 0).collect();
        holes.reverse();
        holes
    }

    fn define(&mut self, range: Range<usize>) {
        while let Some((&start, hole)) =
            self.holes.range(..range.end).next_back().filter(|(start, hole)| **start + hole.len > range.start)
        {
            let (hole, end) = (hole.clone(), start + hole.len);
            self.holes.remove(&start);
            if start < range.start {
                self.holes.insert(start, Hole { len: range.start - start, ..hole.clone() });
            }
            if end > range.end {
                let origin = hole.origin.after(range.end - start);
                self.holes.insert(range.end, Hole { len: end - range.end, origin, ..hole });
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Tile {
    pub areas: FxHashMap<Area, Memory>,
}

/// The plan is wrong if this ever fails, and proving it right is what this machine is for.
const HELD: &str = "the plan uses only what liveness keeps on the tile";

impl Tile {
    pub fn held_bytes(&self) -> u64 {
        self.areas.values().map(|memory| memory.len as u64).sum()
    }

    /// A message is whole words, so it may reach a little beyond the last element.
    pub fn bytes(&self, place: Place, len: usize) -> &[u8] {
        let memory = self.areas.get(&place.area).expect(HELD);
        &bytemuck::cast_slice(&memory.lines)[place.offset..][..len]
    }

    pub fn holes(&self, place: Place, len: usize) -> Vec<(usize, Hole)> {
        self.areas.get(&place.area).expect(HELD).holes_in(place.offset..place.offset + len)
    }

    /// Adds some bytes to the end of a parcel.
    pub fn pack(&self, place: Place, len: usize, parcel: &mut Parcel) -> Result<()> {
        let (memory, start) = (self.areas.get(&place.area).expect(HELD), parcel.bytes.len());
        parcel.bytes.make_room(len)?;
        parcel.bytes.extend_from_slice(&bytemuck::cast_slice(&memory.lines)[place.offset..][..len]);
        for (offset, hole) in memory.holes_in(place.offset..place.offset + len) {
            parcel.holes.push((start + offset, hole));
        }
        Ok(())
    }

    pub fn store(&mut self, place: Place, bytes: &[u8], holes: Vec<(usize, Hole)>) {
        let memory = self.areas.get_mut(&place.area).expect(HELD);
        bytemuck::cast_slice_mut(&mut memory.lines)[place.offset..][..bytes.len()].copy_from_slice(bytes);
        memory.define(place.offset..place.offset + bytes.len());
        memory.holes.extend(holes.into_iter().map(|(offset, hole)| (place.offset + offset, hole)));
    }

    /// Does nothing to a variable that is not live.
    pub fn discard(&mut self, place: Place, len: usize) {
        if let Some(memory) = self.areas.get_mut(&place.area) {
            memory.define(place.offset..place.offset + len);
            memory.holes.insert(place.offset, Hole { len, why: Why::Discarded, origin: place });
        }
    }
}
