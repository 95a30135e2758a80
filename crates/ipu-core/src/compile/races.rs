//! The race check, on which every `unsafe` block of the runtime relies.
//!
//! Within a compute set no element is written twice, nor read by one vertex and written by another.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::ids::VarId;
use crate::limits::Grow;
use crate::tensor::Region;

/// A field of a vertex, which is numbered within its compute set.
#[derive(Clone, Copy, Debug)]
pub(super) struct Party {
    pub vertex: u32,
    pub field: u32,
}

/// Two accesses to one element, the first of them a write.
pub(super) struct Conflict {
    pub var: VarId,
    pub element: usize,
    pub writer: Party,
    pub other: Party,
}

struct Write {
    start: usize,
    end: usize,
    by: Party,
}

/// All that a compute set writes.
#[derive(Default)]
pub(super) struct Writes(FxHashMap<VarId, Vec<Write>>);

impl Writes {
    #[inline]
    pub fn add(&mut self, region: &Region, by: Party) -> Result<()> {
        region.for_each_span(|var, span| {
            self.0.entry(var).or_default().try_push(Write { start: span.start, end: span.end, by })
        })
    }

    #[inline]
    pub fn touches(&self, var: VarId) -> bool {
        self.0.contains_key(&var)
    }

    /// Puts the writes in order, and finds an element with two.
    pub fn sort_and_check(&mut self) -> Option<Conflict> {
        let conflict = |(&var, writes): (&VarId, &mut Vec<Write>)| {
            writes.sort_unstable_by_key(|write| (write.start, write.by.vertex));
            let pair = writes.windows(2).find(|pair| pair[1].start < pair[0].end)?;
            Some(Conflict { var, element: pair[1].start, writer: pair[0].by, other: pair[1].by })
        };
        self.0.iter_mut().filter_map(conflict).min_by_key(|conflict| conflict.var)
    }

    /// Finds an element of `region` that another vertex writes. The writes have passed their own check.
    pub fn check_read(&self, region: &Region, by: Party) -> Result<Option<Conflict>> {
        let mut found = None;
        for block in region.blocks() {
            let Some(writes) = self.0.get(&block.var) else { continue };
            block.for_each_span(&mut |span| {
                let overlapping = writes[writes.partition_point(|write| write.end <= span.start)..].iter();
                if let Some(write) = overlapping
                    .take_while(|write| write.start < span.end)
                    .find(|write| write.by.vertex != by.vertex)
                {
                    found.get_or_insert(Conflict {
                        var: block.var,
                        element: write.start.max(span.start),
                        writer: write.by,
                        other: by,
                    });
                }
                Ok(())
            })?;
        }
        Ok(found)
    }
}
