//! The race check, on which every call of a vertex relies.
//!
//! Within a compute set no element is written twice, nor read by one vertex and written by another.

use rustc_hash::FxHashMap;

use super::executable::Uses;
use super::planner::Planner;
use super::traffic::{Area, Place};
use super::vertices::{Party, Vertex, describe_party, for_each_tensor};
use crate::alloc::Grow;
use crate::error::{Error, Result};
use crate::graph::VertexSet;
use crate::ids::VarId;
use crate::tensor::Region;
use crate::vertex::kernel::Role;

/// Two accesses to one element, the first of them a write.
struct Conflict {
    var: VarId,
    element: usize,
    writer: Party,
    other: Party,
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
    fn sort_and_check(&mut self) -> Option<Conflict> {
        let conflict = |(&var, writes): (&VarId, &mut Vec<Write>)| {
            writes.sort_unstable_by_key(|write| (write.start, write.by.vertex));
            let pair = writes.windows(2).find(|pair| pair[1].start < pair[0].end)?;
            Some(Conflict { var, element: pair[1].start, writer: pair[0].by, other: pair[1].by })
        };
        self.0.iter_mut().filter_map(conflict).min_by_key(|conflict| conflict.var)
    }

    /// Finds an element of `region` that another vertex writes. The writes have passed their own check.
    fn check_read(&self, region: &Region, by: Party) -> Result<Option<Conflict>> {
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

impl Planner<'_> {
    pub fn check_races(&self, set: &VertexSet, writes: &mut Writes, uses: &Uses) -> Result<()> {
        if let Some(conflict) = writes.sort_and_check() {
            return Err(self.race(set, conflict, "writes", "give each element one writer"));
        }
        let written: rustc_hash::FxHashSet<_> = uses.writes.iter().collect();
        if !uses.reads.iter().any(|var| written.contains(var)) {
            return Ok(());
        }
        for vertex in Vertex::all(set) {
            self.watch.check_now_and_then()?;
            for (index, field) in
                vertex.fields().iter().enumerate().filter(|(_, field)| field.role == Role::Input)
            {
                for_each_tensor(&*vertex.argument(index)?, field, |tensor| {
                    match writes.check_read(&tensor.region()?, vertex.party(index))? {
                        Some(conflict) => Err(self.race(
                            set,
                            conflict,
                            "reads",
                            "write to another variable, or use two compute sets",
                        )),
                        None => Ok(()),
                    }
                })?;
            }
        }
        Ok(())
    }

    /// On the chip, a store of part of a word rewrites all of it, so one worker can undo another's.
    pub fn warn_of_shared_words(&self, set: &VertexSet, ends: &mut [(Place, Party)]) -> Result<()> {
        let granularity = self.target.atomic_store_granularity;
        let word = |place: Place| (place.tile, place.area, place.offset / granularity);
        ends.sort_by_key(|&(place, _)| word(place));
        let shared = ends
            .windows(2)
            .find(|pair| word(pair[0].0) == word(pair[1].0) && pair[0].1.vertex != pair[1].1.vertex);
        let Some(&[(Place { tile, area: Area::Variable(var), offset }, first), (_, second)]) = shared else {
            return Ok(());
        };
        let variable = &self.contents.variables[var.index()];
        let element = variable.describe_element(variable.element_at(tile, offset).unwrap_or(0));
        let first = describe_party(set, first);
        let second = describe_party(set, second);
        let text = format!(
            "{first} and {second} write parts of one {granularity}-byte word, at {element} on {tile}; on the chip, one write can undo the other"
        );
        self.watch.observer.warn(&text).map_err(Error::Interrupted)
    }

    fn race(&self, set: &VertexSet, conflict: Conflict, verb: &str, advice: &str) -> Error {
        let describe = |party| describe_party(set, party);
        let element = self.contents.variables[conflict.var.index()].describe_element(conflict.element);
        Error::DataRace(format!(
            "{} writes {element}, which {} also {verb}; {advice}",
            describe(conflict.writer),
            describe(conflict.other)
        ))
    }
}
