//! Adding the stages of a reduction to a program, each with the shortcut that suits it.

use std::ops::Range;

use super::stages::{self, Combining, Partials, TileWork};
use super::{ReduceOp, Reducer, Terms};
use crate::graph::{Port, Shortcut};
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::host_blocks::block_len;
use crate::ops::partition::{by_tile, not_all_mapped};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::support::ranges::unite;
use crate::support::threads::host_cores;
use crate::tensor::{Nest, Region, Start, Tensor};

/// If a tile has fewer terms than this, calling its vertex takes the host much of the time.
const WORTH_A_CALL: usize = 2048;
/// One core combines this many terms in less time than the tiles' vertices take to set going.
const FEW_TERMS: usize = 1 << 20;
/// The host reads runs that are shorter than this well below the speed of its memory.
const LEAST_HOST_RUN: usize = 1024;

/// One tile's part in a stage.
struct Share {
    tile: TileId,
    /// The results that it has terms of, in order. It keeps one total for each.
    results: Vec<Range<usize>>,
    /// Over its terms and its totals.
    nests: Vec<Nest>,
}

impl Share {
    /// The given nests are over terms and results.
    fn new(tile: TileId, mut given: Vec<Nest>) -> Result<Share> {
        let mut results = Vec::new();
        for nest in &given {
            nest.block(1).for_each_span(&mut |span| results.try_push(span))?;
        }
        unite(&mut results);
        let first_totals: Vec<usize> = results
            .iter()
            .scan(0, |totals, run| Some(std::mem::replace(totals, *totals + run.len())))
            .collect();
        let mut nests = Vec::new();
        given.reverse();
        while let Some(mut nest) = given.pop() {
            let bounds = nest.block(1).bounds();
            let run = results.partition_point(|run| run.end <= bounds.start);
            let widest = (0..nest.axes.len()).max_by_key(|&axis| nest.axes[axis].strides[1].unsigned_abs());
            match widest.filter(|_| bounds.end > results[run].end) {
                // The totals leave out the gaps between runs, so a nest that spans a gap has no regular strides there.
                Some(axis) => {
                    let len = nest.axes[axis].len;
                    for turns in [len / 2..len, 0..len / 2] {
                        let mut half = nest.slice(axis, turns);
                        half.merge_axes();
                        given.try_push(half)?;
                    }
                }
                None => {
                    nest.starts[1].offset = first_totals[run] + (nest.starts[1].offset - results[run].start);
                    nest.append_to(&mut nests)?;
                }
            }
        }
        Ok(Share { tile, results, nests })
    }

    fn num_totals(&self) -> usize {
        self.results.iter().map(Range::len).sum()
    }

    fn num_terms(&self) -> usize {
        self.nests.iter().map(Nest::len).sum()
    }
}

/// The shares of several tiles, as one vertex of a shortcut.
#[derive(Default)]
struct HostBatch {
    nests: Vec<Nest>,
    /// Where the totals go.
    places: Vec<Range<usize>>,
    num_terms: usize,
    num_totals: usize,
}

impl HostBatch {
    fn add(&mut self, share: &Share, places: Vec<Range<usize>>) -> Result<()> {
        for mut nest in share.nests.iter().cloned() {
            nest.starts[1].offset += self.num_totals;
            self.nests.try_push(nest)?;
        }
        for place in places {
            match self.places.last_mut() {
                Some(last) if last.end == place.start => last.end = place.end,
                _ => self.places.try_push(place)?,
            }
        }
        self.num_terms += share.num_terms();
        self.num_totals += share.num_totals();
        Ok(())
    }

    fn add_to(self, reducer: &mut Reducer, var: VarId) -> Result<()> {
        if self.nests.is_empty() {
            Ok(())
        } else {
            reducer.add_on_host(&self.nests, ports(var, &self.places))
        }
    }
}

fn ports(var: VarId, places: &[Range<usize>]) -> Vec<Port> {
    places.iter().map(|place| Port::flat(Region::range(var, place.clone()))).collect()
}

fn shares(work: TileWork) -> Result<Vec<Share>> {
    work.into_iter().map(|(tile, nests)| Share::new(tile, nests)).collect()
}

/// The variable that a tensor is a view of. It is not empty.
fn variable_of(tensor: &Tensor) -> Result<VarId> {
    Ok(tensor.elements()?.blocks()[0].var)
}

impl Builder<'_> {
    /// `types` are those of the terms, of the partial results and of the results.
    pub(super) fn add_stages(
        &mut self,
        op: ReduceOp,
        types: [Type; 3],
        tensor: &Tensor,
        nests: &[Nest],
        out: &Tensor,
    ) -> Result<()> {
        let [given, accumulator, out_type] = types;
        let held = by_tile(nests, &self.graph.tile_maps(&Region::of_array(nests, 0)?)?)?;
        if held.last().is_some_and(|(tile, _)| *tile == TileId::NONE) {
            return Err(not_all_mapped(&self.name, tensor));
        }
        let lone_terms = stages::as_partials(&held);
        let own = shares(held)?;
        let num_totals: usize = own.iter().map(Share::num_totals).sum();
        if num_totals == out.num_elements() {
            let reducer = Reducer::new(self, op, types, Terms::Own)?;
            return self.add_own_stage(reducer, &own, |share| share.results.clone(), out);
        }
        let after_first_stage = if op == ReduceOp::SquareAdd { ReduceOp::Add } else { op };
        let (mut partials, mut op, mut from) = match lone_terms {
            // Where no tile has two terms of one result, the tiles have nothing to do on their own.
            Some(terms) if num_totals == tensor.num_elements() => (terms, op, given),
            _ => {
                let reducer = Reducer::new(self, op, [given, accumulator, accumulator], Terms::Own)?;
                let partials =
                    self.part("on tile", |builder| builder.add_partials(reducer, &own, accumulator))?;
                (partials, after_first_stage, accumulator)
            }
        };
        loop {
            let stage = stages::next_stage(self.graph, partials)?;
            let is_last = stage.num_totals() == out.num_elements();
            let to = if is_last { out_type } else { accumulator };
            let reducer = Reducer::new(self, op, [from, accumulator, to], Terms::PartialResults)?;
            if is_last {
                return self
                    .part("final", |builder| builder.add_combining_stage(reducer, stage, out))
                    .map(drop);
            }
            partials = self.part("across tiles", |builder| {
                let totals = builder.variable(accumulator, &[stage.num_totals()])?;
                builder.add_combining_stage(reducer, stage, &totals)
            })?;
            (op, from) = (after_first_stage, accumulator);
        }
    }

    /// A shortcut in which each vertex takes all terms of some results, unless there are too few of those to share out.
    pub(super) fn in_one_stage(
        &self,
        op: ReduceOp,
        types: [Type; 3],
        nests: &[Nest],
        out: &Tensor,
    ) -> Result<Option<Shortcut>> {
        let [whole] = nests else { return Ok(None) };
        let (most, mut uncut, mut blocks) = (block_len(whole.len()), vec![whole.clone()], Vec::new());
        while let Some(nest) = uncut.pop() {
            let can_cut = |axis: &usize| {
                let least = if axis + 1 == nest.axes.len() { LEAST_HOST_RUN } else { 1 };
                nest.axes[*axis].strides[1] != 0 && nest.axes[*axis].len >= 2 * least
            };
            match (0..nest.axes.len()).find(can_cut).filter(|_| nest.len() > most) {
                Some(axis) => {
                    let len = nest.axes[axis].len;
                    uncut.extend([nest.slice(axis, len / 2..len), nest.slice(axis, 0..len / 2)]);
                }
                None => blocks.try_push(Share::new(TileId::NONE, vec![nest])?)?,
            }
        }
        if blocks.len() < host_cores() && whole.len() > FEW_TERMS {
            return Ok(None);
        }
        let (mut reducer, var) = (Reducer::new(self, op, types, Terms::Own)?, variable_of(out)?);
        blocks.iter().try_for_each(|block| reducer.add_on_host(&block.nests, ports(var, &block.results)))?;
        reducer.into_shortcut(self)
    }

    /// Adds up terms in the order of their nests, on the tiles that hold the results.
    ///
    /// The nests are over `out`, which is one mapped variable, and then over terms of type `from`.
    pub(in crate::ops) fn add_in_order(&mut self, nests: &[Nest], from: Type, out: &Tensor) -> Result<()> {
        let mut work = by_tile(nests, &self.graph.tile_maps(&out.elements()?)?)?;
        for nest in work.iter_mut().flat_map(|(_, nests)| nests) {
            nest.starts.swap(0, 1);
            nest.axes.iter_mut().for_each(|axis| axis.strides.swap(0, 1));
        }
        let mut reducer = Reducer::new(
            self,
            ReduceOp::Add,
            [from, Type::Float, out.element_type()],
            Terms::PartialProducts,
        )?;
        let var = variable_of(out)?;
        for share in shares(work)? {
            reducer.add(share.tile, &share.nests, ports(var, &share.results))?;
        }
        reducer.finish(self)
    }

    /// A first stage after which each tile keeps its totals, as partial results.
    fn add_partials(
        &mut self,
        reducer: Reducer,
        stage: &[Share],
        accumulator: Type,
    ) -> Result<Vec<Partials>> {
        let totals = self.variable(accumulator, &[stage.iter().map(Share::num_totals).sum()])?;
        let (var, mut partials, mut used) = (variable_of(&totals)?, Vec::new(), 0);
        let places = |share: &Share| {
            let first = used;
            for results in &share.results {
                partials.push(Partials {
                    tile: share.tile,
                    results: results.clone(),
                    start: Start { var, offset: used },
                });
                used += results.len();
            }
            std::iter::once(first..used).collect()
        };
        self.add_own_stage(reducer, stage, places, &totals)?;
        Ok(partials)
    }

    /// A stage in which each tile combines its own terms. Its totals go to some `places` of `out`, and stay on the tile.
    fn add_own_stage(
        &mut self,
        mut reducer: Reducer,
        stage: &[Share],
        mut places: impl FnMut(&Share) -> Vec<Range<usize>>,
        out: &Tensor,
    ) -> Result<()> {
        let var = variable_of(out)?;
        let num_terms: usize = stage.iter().map(Share::num_terms).sum();
        let (mut mapping, mut batch) = (Vec::new(), HostBatch::default());
        for share in stage {
            let places = places(share);
            reducer.add(share.tile, &share.nests, ports(var, &places))?;
            mapping.extend(places.iter().map(|own| Ok((Region::range(var, own.clone()), share.tile))));
            if num_terms < WORTH_A_CALL * stage.len() {
                batch.add(share, places)?;
                if batch.num_terms >= block_len(num_terms) {
                    std::mem::take(&mut batch).add_to(&mut reducer, var)?;
                }
            }
        }
        batch.add_to(&mut reducer, var)?;
        self.graph.map_regions(mapping)?;
        reducer.finish(self)
    }

    /// Each total goes to its own place in `out`, and stays on the tile that found it. Returns the totals.
    fn add_combining_stage(
        &mut self,
        mut reducer: Reducer,
        mut stage: Combining,
        out: &Tensor,
    ) -> Result<Vec<Partials>> {
        let var = variable_of(out)?;
        for (totals, nests) in stage.host_strips()? {
            reducer.add_on_host(&nests, ports(var, &[totals]))?;
        }
        let (mut mapping, mut partials) = (Vec::new(), Vec::new());
        for share in shares(std::mem::take(&mut stage.work))? {
            reducer.add(share.tile, &share.nests, ports(var, &share.results))?;
            for totals in share.results {
                partials.extend(stage.partials(share.tile, var, totals.clone()));
                mapping.push(Ok((Region::range(var, totals), share.tile)));
            }
        }
        self.graph.map_regions(mapping)?;
        reducer.finish(self).map(|()| partials)
    }
}
