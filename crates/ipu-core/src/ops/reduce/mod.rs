//! Reductions, in stages: each tile reduces what it holds, and then the partial results are combined.

mod fold;
mod kernel;
mod scaled;
mod stages;
mod vertex;

use std::ops::Range;

pub use self::scaled::ReduceOptions;
use self::stages::{Combining, Partials, TileWork};
pub(crate) use self::vertex::{Reducer, Terms};
use super::Number;
use super::builder::{Builder, build};
use super::host_blocks::block_len;
use super::partition::{by_tile, not_all_mapped};
use crate::graph::{Graph, Port, Sequence};
use crate::numeric::Type;
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure};
use crate::support::ids::{TileId, VarId};
use crate::support::ranges::unite;
use crate::tensor::{Array, Nest, Region, Start, Tensor, nests_of};

/// If a tile has fewer terms than this, calling its vertex takes the host much of the time.
const WORTH_A_CALL: usize = 2048;

/// How a reduction combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReduceOp {
    /// The sum. Sums of `half` accumulate in `float`.
    Add,
    /// The product.
    Mul,
    /// The least, ignoring NaN.
    Min,
    /// The greatest, ignoring NaN.
    Max,
    /// The sum of the squares.
    SquareAdd,
    /// Whether all are true.
    LogicalAnd,
    /// Whether any is true.
    LogicalOr,
    /// The logarithm of the sum of the exponentials, which adds up probabilities that are given as logarithms.
    LogAdd,
}

impl ReduceOp {
    /// The result for no elements.
    fn identity(self, element_type: Type) -> Number {
        let range = element_type.integer_range();
        match self {
            ReduceOp::Add | ReduceOp::SquareAdd | ReduceOp::LogicalOr => Number::Integer(0),
            ReduceOp::Mul | ReduceOp::LogicalAnd => Number::Integer(1),
            ReduceOp::LogAdd => Number::Real(f64::NEG_INFINITY),
            ReduceOp::Min if element_type.is_float() => Number::Real(f64::INFINITY),
            ReduceOp::Max if element_type.is_float() => Number::Real(f64::NEG_INFINITY),
            ReduceOp::Min => Number::Integer(*range.end()),
            ReduceOp::Max => Number::Integer(*range.start()),
        }
    }
}

/// Reduces over `dims`, which it drops. The result's type is `out_type`, or else that of `tensor`.
pub fn reduce(
    graph: &Graph,
    tensor: &Tensor,
    dims: &[usize],
    op: ReduceOp,
    out_type: Option<Type>,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "reduce", |builder| {
        builder.reduce(tensor, dims, op, out_type.unwrap_or(tensor.element_type()))
    })
}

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
    pub(crate) fn reduce(
        &mut self,
        tensor: &Tensor,
        dims: &[usize],
        op: ReduceOp,
        out_type: Type,
    ) -> Result<Tensor> {
        self.check_inputs([tensor])?;
        let given = tensor.element_type();
        for (place, &dim) in dims.iter().enumerate() {
            tensor.dim(dim)?;
            ensure!(!dims[..place].contains(&dim), Value, "{:?} names dimension {dim} twice", self.name);
        }
        let suits = match op {
            _ if [given, out_type].contains(&Type::Quarter) => false,
            ReduceOp::LogicalAnd | ReduceOp::LogicalOr => given == Type::Bool,
            ReduceOp::Min | ReduceOp::Max => true,
            ReduceOp::LogAdd => given.is_float() && out_type.is_float(),
            _ => out_type != Type::Bool,
        };
        ensure!(suits, Type, "{op:?} makes no sense from {} to {out_type}", tensor.describe());
        let kept: Vec<usize> =
            (0..tensor.rank()).filter(|dim| !dims.contains(dim)).map(|dim| tensor.shape()[dim]).collect();
        if tensor.num_elements() == 0 {
            let out = self.linear_variable(out_type, &kept)?;
            return self.map_into(&op.identity(out_type).into(), &out).map(|()| out);
        }
        let widest = if matches!(op, ReduceOp::Min | ReduceOp::Max) || given.size() > out_type.size() {
            given
        } else {
            out_type
        };
        let accumulator = if given.is_float() || out_type.is_float() {
            Type::Float
        } else if widest.size() < 4 {
            Type::Int
        } else {
            widest
        };

        let (out, held) = self.first_stage(tensor, dims, out_type)?;
        let lone_terms = stages::as_partials(&held).filter(|_| tensor.num_elements() > out.num_elements());
        let own = shares(held)?;
        let num_totals: usize = own.iter().map(Share::num_totals).sum();
        if num_totals == out.num_elements() {
            let reducer = Reducer::new(self, op, [given, accumulator, out_type], Terms::Own)?;
            return self.add_own_stage(reducer, &own, |share| share.results.clone(), &out).map(|()| out);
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
            let stage = stages::next_stage(self.target(), partials)?;
            let is_last = stage.num_totals() == out.num_elements();
            let to = if is_last { out_type } else { accumulator };
            let reducer = Reducer::new(self, op, [from, accumulator, to], Terms::PartialResults)?;
            if is_last {
                self.part("final", |builder| builder.add_combining_stage(reducer, stage, &out))?;
                return Ok(out);
            }
            partials = self.part("across tiles", |builder| {
                let totals = builder.variable(accumulator, &[stage.num_totals()])?;
                builder.add_combining_stage(reducer, stage, &totals)
            })?;
            (op, from) = (after_first_stage, accumulator);
        }
    }

    /// Adds the result, in the order in which the input is stored. Returns it, and what each tile holds of the input.
    fn first_stage(&self, tensor: &Tensor, dims: &[usize], out_type: Type) -> Result<(Tensor, TileWork)> {
        let first_terms = dims.iter().try_fold(tensor.clone(), |part, &dim| part.slice(0..1, dim))?;
        let out = self.graph.add_variable_arranged_like(&first_terms.squeeze(dims)?, out_type, &self.name)?;
        let results = out.reshape(first_terms.shape())?.broadcast_to(tensor.shape())?;
        let mut nests = nests_of(tensor.shape(), &[Array::Tensor(tensor), Array::Tensor(&results)])?;
        nests.iter_mut().for_each(|nest| nest.order_by(0));
        let work = by_tile(&nests, &self.graph.tile_maps(&Region::of_array(&nests, 0)?)?)?;
        if work.last().is_some_and(|(tile, _)| *tile == TileId::NONE) {
            return Err(not_all_mapped(&self.name, tensor));
        }
        Ok((out, work))
    }

    /// Adds up terms in the order of their nests, on the tiles that hold the results.
    ///
    /// The nests are over `out`, which is one mapped variable, and then over terms of type `from`.
    pub(super) fn add_in_order(&mut self, nests: &[Nest], from: Type, out: &Tensor) -> Result<()> {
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
