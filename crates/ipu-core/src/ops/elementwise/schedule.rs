//! Sharing the elements of an element-wise step among its vertices: those of the tiles, or those of a shortcut.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::{Graph, LibrarySet, Port, Schedule, TileMap};
use crate::ops::builder::Builder;
use crate::ops::draft::{Draft, FieldValue};
use crate::ops::host_blocks::{block_len, host_blocks};
use crate::ops::partition::{by_tile, not_all_mapped};
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::tensor::{Nest, Region, Start, Tensor};
use crate::vertex::VertexKind;
use crate::vertex::kernel::Role;
use crate::vertex::work::{Arithmetic, Work};

/// All that the schedule of a shortcut depends on. It names no variable, so equal problems share one.
#[derive(PartialEq, Eq, Hash)]
struct MapProblem {
    /// Over the output, and then each input that has a field. Their variables are numbers of slots.
    nests: Vec<Nest>,
    output_role: Role,
}

/// The same for the tiles' vertices.
#[derive(PartialEq, Eq, Hash)]
struct TileProblem {
    map: MapProblem,
    /// For each slot of the output: its number, its variable's mapping, and where in the variable it begins.
    mappings: Vec<(VarId, Arc<TileMap>, usize)>,
    arithmetic: Arc<Arithmetic>,
}

/// A schedule, and for each of its slots the problem's own.
type Solution = (Arc<Schedule>, Vec<VarId>);

impl MapProblem {
    /// Replaces the variables of the nests by slots. It also returns where each slot begins.
    fn new(kind: &VertexKind, mut nests: Vec<Nest>) -> (MapProblem, Vec<Start>) {
        let mut slots = FxHashMap::<(usize, VarId), VarId>::default();
        let mut bindings = Vec::<Start>::new();
        for nest in &mut nests {
            for (array, start) in
                nest.starts.iter_mut().enumerate().filter(|(_, start)| start.var != VarId::NONE)
            {
                let slot = *slots.entry((array, start.var)).or_insert_with(|| {
                    bindings.push(Start { offset: usize::MAX, ..*start });
                    VarId(bindings.len() as u32 - 1)
                });
                let backwards: isize =
                    nest.axes.iter().map(|axis| axis.strides[array].min(0) * (axis.len as isize - 1)).sum();
                let lowest = &mut bindings[slot.index()].offset;
                *lowest = start.offset.wrapping_add_signed(backwards).min(*lowest);
                start.var = slot;
            }
        }
        for start in
            nests.iter_mut().flat_map(|nest| &mut nest.starts).filter(|start| start.var != VarId::NONE)
        {
            start.offset -= bindings[start.var.index()].offset;
        }
        (MapProblem { nests, output_role: kind.fields()[0].role }, bindings)
    }

    fn solve(&self, graph: &Graph, kind: &VertexKind) -> Result<Solution> {
        let mut draft = Draft::new(kind);
        for parts in host_blocks(&self.nests, block_len(self.nests.iter().map(Nest::len).sum()))? {
            draft.add_on_host((0..kind.fields().len()).map(|array| field_value(&parts, array)))?;
        }
        draft.finish(graph)
    }
}

impl TileProblem {
    /// It is `None` if some output has no tile.
    fn solve(&self, graph: &Graph, kind: &VertexKind) -> Result<Option<Solution>> {
        let offsets: FxHashMap<VarId, usize> =
            self.mappings.iter().map(|(slot, _, offset)| (*slot, *offset)).collect();
        let maps = self.mappings.iter().map(|(slot, map, _)| (*slot, map.clone())).collect();
        let mut nests = self.map.nests.clone();
        nests.iter_mut().for_each(|nest| nest.starts[0].offset += offsets[&nest.starts[0].var]);
        let mut draft = Draft::new(kind);
        for (tile, mut parts) in by_tile(&nests, &maps)? {
            if tile == TileId::NONE {
                return Ok(None);
            }
            parts.iter_mut().for_each(|part| part.starts[0].offset -= offsets[&part.starts[0].var]);
            let work = Work::Elementwise {
                arithmetic: self.arithmetic.clone(),
                elements: parts.iter().map(Nest::len).sum(),
            };
            draft.add(tile, work, (0..kind.fields().len()).map(|array| field_value(&parts, array)))?;
        }
        draft.finish(graph).map(Some)
    }
}

/// The vertex does the broadcasting, so each element reaches a tile once.
fn field_value(parts: &[Nest], array: usize) -> FieldValue {
    if parts[0].starts[array].var != VarId::NONE {
        let port =
            |part: &Nest| Port::new(Region::of(part.block_without_broadcasts(array)), part.shape_of(array));
        return FieldValue::Regions(parts.iter().map(port).collect());
    }
    let mut words = Vec::new();
    for part in parts {
        words.push(part.starts[array].offset as u64);
        words.extend(part.axes.iter().map(|axis| axis.strides[array] as u64));
    }
    FieldValue::Words(words)
}

impl Builder<'_> {
    /// A vertex on each tile of `out`. The nests are over that, and then over each input that has a field.
    pub(super) fn map_on_tiles(
        &self,
        kind: &VertexKind,
        nests: Vec<Nest>,
        arithmetic: Arithmetic,
        out: &Tensor,
    ) -> Result<LibrarySet> {
        let maps = self.graph.tile_maps(&Region::of_array(&nests, 0)?)?;
        let (map, bindings) = MapProblem::new(kind, nests);
        let mut output_slots: Vec<VarId> = map.nests.iter().map(|nest| nest.starts[0].var).collect();
        output_slots.dedup();
        let mapping = |slot: VarId| {
            let Start { var, offset } = bindings[slot.index()];
            (slot, maps[&var].clone(), offset)
        };
        let problem = TileProblem {
            map,
            mappings: output_slots.into_iter().map(mapping).collect(),
            arithmetic: arithmetic.into(),
        };
        let solution = self.graph.remembered(problem, |problem| problem.solve(self.graph, kind))?;
        Ok(self.bound_solution(kind, solution.ok_or_else(|| not_all_mapped(&self.name, out))?, &bindings))
    }

    /// The same work in a few large blocks, for a shortcut.
    pub(super) fn map_on_host(&self, kind: &VertexKind, nests: Vec<Nest>) -> Result<LibrarySet> {
        let (problem, bindings) = MapProblem::new(kind, nests);
        let solution = self.graph.remembered(problem, |problem| problem.solve(self.graph, kind))?;
        Ok(self.bound_solution(kind, solution, &bindings))
    }

    fn bound_solution(
        &self,
        kind: &VertexKind,
        (schedule, slots): Solution,
        bindings: &[Start],
    ) -> LibrarySet {
        self.bound_set(kind, schedule, slots.into_iter().map(|slot| bindings[slot.index()]).collect())
    }
}
