//! The pass that checks compute sets for races. Every call of a vertex relies on it.
//!
//! Within a compute set no element is written twice, nor read by one vertex and written by another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::code::Code;
use super::uses::Uses;
use super::vertices::{FieldId, Vertex, Vertices, for_each_column};
use crate::graph::VertexSet;
use crate::support::alloc::Grow;
use crate::support::error::{Error, Result, ensure};
use crate::support::ids::VarId;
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
            return Err(self.race(vertices, conflict, "writes", "give each element one writer"));
        }
        if !uses.has_updates() {
            return Ok(());
        }
        vertices.for_each(uses, self.watch, |vertex| {
            for (field, port) in vertex.ports().filter(|(field, _)| vertex.field(*field).role == Role::Input)
            {
                if let Some(conflict) = writes.check_read(&port.region, vertex.field_id(field))? {
                    let advice = "write to another variable, or use two compute sets";
                    return Err(self.race(vertices, conflict, "reads", advice));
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
                "{} writes a view of {:?} in which an element appears more than once, as in a broadcast",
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

    fn race(&self, vertices: Vertices, conflict: Conflict, verb: &str, advice: &str) -> Error {
        let element = self.contents.variables[conflict.var.index()].describe_element(conflict.element);
        Error::DataRace(format!(
            "{} writes {element}, which {} also {verb}; {advice}",
            vertices.describe_field(conflict.writer),
            vertices.describe_field(conflict.other)
        ))
    }
}
