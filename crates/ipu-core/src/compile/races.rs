//! The pass that checks compute sets for races. Every call of a vertex relies on it.
//!
//! Within a compute set no element is written twice, nor read by one vertex and written by another.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::code::Code;
use super::uses::Uses;
use super::vertices::{FieldId, Vertex, Vertices, for_each_column};
use crate::graph::VertexSet;
use crate::support::alloc::Grow;
use crate::support::error::{Error, Result, ensure};
use crate::support::ids::VarId;
use crate::support::text::counted;
use crate::tensor::Region;
use crate::vertex::kernel::{Mode, Role};

/// Two accesses to one element, the first of them a write.
struct Conflict {
    var: VarId,
    element: usize,
    writer: FieldId,
    other: FieldId,
}

struct Write {
    start: usize,
    end: usize,
    by: FieldId,
}

/// All that a compute set writes.
#[derive(Default)]
struct Writes(FxHashMap<VarId, Vec<Write>>);

impl Writes {
    #[inline]
    fn add(&mut self, region: &Region, by: FieldId) -> Result<()> {
        region.for_each_span(|var, span| {
            self.0.entry(var).or_default().try_push(Write { start: span.start, end: span.end, by })
        })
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
    fn check_read(&self, region: &Region, by: FieldId) -> Result<Option<Conflict>> {
        let mut found = None;
        for block in region.blocks() {
            let Some(writes) = self.0.get(&block.var) else { continue };
            block.for_each_span(&mut |span| {
                let later = &writes[writes.partition_point(|write| write.end <= span.start)..];
                let mut overlapping = later.iter().take_while(|write| write.start < span.end);
                if let Some(write) = overlapping.find(|write| write.by.vertex != by.vertex) {
                    let element = write.start.max(span.start);
                    found.get_or_insert(Conflict { var: block.var, element, writer: write.by, other: by });
                }
                Ok(())
            })?;
        }
        Ok(found)
    }
}

pub(super) fn check_races(context: &Context, code: &Code, uses: &[Uses]) -> Result<()> {
    // A built-in operation checks its operands as it is added, and gives each result to one tile. Going through its
    // vertices again only tests the library itself.
    let tests_libraries = context.options.mode == Mode::Checked || cfg!(debug_assertions);
    for (step, uses) in code.steps.iter().zip(uses) {
        match context.vertices_of(&step.operation) {
            Some(Vertices::Library(_)) if !tests_libraries => {}
            Some(vertices) => context.check_races(vertices, uses)?,
            None => {}
        }
    }
    Ok(())
}

impl Context<'_> {
    pub fn check_races(&self, vertices: Vertices, uses: &Uses) -> Result<()> {
        if let Vertices::User(set) = vertices
            && self.is_plainly_free_of_races(set, uses)?
        {
            return Ok(());
        }
        let mut writes = Writes::default();
        vertices.for_each(uses, self.watch, |vertex| {
            for (field, port) in vertex.ports().filter(|(field, _)| vertex.field(*field).role.writes()) {
                self.check_writeable(vertex, field, &port.region)?;
                writes.add(&port.region, vertex.field_id(field))?;
            }
            Ok(())
        })?;
        if let Some(conflict) = writes.sort_and_check() {
            return Err(self.race(vertices, uses, conflict)?);
        }
        if !uses.has_updates() {
            return Ok(());
        }
        vertices.for_each(uses, self.watch, |vertex| {
            for (field, port) in vertex.ports().filter(|(field, _)| vertex.field(*field).role == Role::Input)
            {
                if let Some(conflict) = writes.check_read(&port.region, vertex.field_id(field))? {
                    return Err(self.race(vertices, uses, conflict)?);
                }
            }
            Ok(())
        })
    }

    /// Whether each variable that is written is in only one column, which has none of its elements twice.
    fn is_plainly_free_of_races(&self, set: &VertexSet, uses: &Uses) -> Result<bool> {
        let mut seen = FxHashSet::default();
        for_each_column(set, self.watch, |role, elements, is_shared| {
            let mut written = elements.blocks().iter().map(|block| block.var).filter(|&var| uses.writes(var));
            Ok(written.all(|var| seen.insert(var) && !self.contents.variables[var.index()].constant)
                && !(role.writes() && (is_shared || elements.has_repeats()?)))
        })
    }

    /// Any other repeat than a broadcast shows up as a race.
    fn check_writeable(&self, vertex: Vertex, field: usize, region: &Region) -> Result<()> {
        for block in region.blocks() {
            let variable = &self.contents.variables[block.var.index()];
            ensure!(
                !block.is_broadcast(),
                DataRace,
                "{} writes a view of {:?} in which an element appears more than once, as in a broadcast; \
                 write to a variable of that shape, and reduce it afterwards",
                vertex.describe_field(field),
                variable.name
            );
            ensure!(
                !variable.constant,
                DataRace,
                "{} writes constant {:?}; use a variable with an initial value",
                vertex.describe_field(field),
                variable.name
            );
        }
        Ok(())
    }

    /// Goes through the vertices once more, to find all that the two fields share.
    fn race(&self, vertices: Vertices, uses: &Uses, conflict: Conflict) -> Result<Error> {
        let Conflict { var, element, writer, other } = conflict;
        let (mut written, mut others, mut other_writes) = (Vec::new(), Vec::new(), true);
        vertices.for_each(uses, self.watch, |vertex| {
            for (field, port) in vertex.ports() {
                let spans = match vertex.field_id(field) {
                    id if id == writer => &mut written,
                    id if id == other => {
                        other_writes = vertex.field(field).role.writes();
                        &mut others
                    }
                    _ => continue,
                };
                for block in port.region.blocks().iter().filter(|block| block.var == var) {
                    block.for_each_span(&mut |span| spans.try_push(span))?;
                }
            }
            Ok(())
        })?;
        if writer != other {
            written = united(written);
            written.make_room(others.len())?;
            written.extend(united(others));
        }
        let cure = if writer == other {
            "Connect a view in which no element appears twice"
        } else if writer.vertex == other.vertex {
            "Connect the two fields to slices that do not overlap, or make them one InOut field"
        } else if other_writes {
            "Connect each vertex to only the slice that it writes. If they have to share it, use separate \
             compute sets, or one vertex that divides the work: a MultiVertex in C++, or all_workers=True"
        } else {
            "Write to another variable, connect each vertex to only the slice that it uses, or use two compute sets"
        };
        let variable = &self.contents.variables[var.index()];
        Ok(Error::DataRace(format!(
            "{} writes {}, which {} also {}.{} {cure}.",
            vertices.describe_field(writer),
            variable.describe_element(element),
            vertices.describe_field(other),
            if other_writes { "writes" } else { "reads" },
            describe_overlap(&variable.shape, &repeated(written)),
        )))
    }
}

/// The same elements, as spans that are in order and apart.
fn united(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

/// The elements that are in more than one of `spans`.
fn repeated(mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.sort_unstable_by_key(|span| span.start);
    let mut reached = 0;
    for span in &mut spans {
        (span.end, reached) = (span.end.min(reached), span.end.max(reached));
    }
    spans.retain(|span| !span.is_empty());
    united(spans)
}

/// A sentence that gives several elements of a variable as a slice, or else the least slice that holds them.
fn describe_overlap(shape: &[usize], spans: &[Range<usize>]) -> String {
    let count: usize = spans.iter().map(Range::len).sum();
    if count <= 1 {
        return String::new();
    }
    let (mut slices, mut volume, mut stride) = (Vec::new(), 1, 1);
    for &len in shape.iter().rev() {
        let (mut begin, mut end) = (len, 0);
        for span in spans {
            let (first, last) = (span.start / stride, (span.end - 1) / stride);
            let wraps = first / len != last / len;
            let indices = if wraps { 0..len } else { first % len..last % len + 1 };
            (begin, end) = (begin.min(indices.start), end.max(indices.end));
        }
        slices.insert(0, format!("{begin}:{end}"));
        volume *= end - begin;
        stride *= len;
    }
    let extent = if volume == count { "the slice" } else { "all within the slice" };
    format!(" They overlap in {} of it, {extent} [{}].", counted(count, "element"), slices.join(", "))
}
