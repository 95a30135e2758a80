//! Reductions, in stages: each tile reduces what it holds, and then the partial results are combined.

mod kernel;

use std::ops::Range;

pub(crate) use self::kernel::Order;
use self::kernel::Reduce;
use super::builder::{Builder, BuiltStep, build, builtin};
use super::partition::{Cuboid, partition};
use super::vm::Formula;
use super::{Expr, Number};
use crate::cost;
use crate::error::{Result, ensure};
use crate::graph::{Argument, Graph, Sequence};
use crate::ids::TileId;
use crate::target::Target;
use crate::tensor::{Tensor, stack};
use crate::types::Type;
use crate::util::{even_cut, even_piece};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Layout, Role};

/// A stage costs a sync, a latency and a launch, which is about as much as receiving and adding this many elements.
const ELEMENTS_WORTH_A_STAGE: usize = 512;
/// Within a stage that is there anyway, another tile is worth taking for far fewer.
const ELEMENTS_WORTH_A_TILE: usize = ELEMENTS_WORTH_A_STAGE / 4;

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
}

impl ReduceOp {
    /// The result for no elements.
    fn identity(self, element_type: Type) -> Number {
        let range = element_type.integer_range();
        match self {
            ReduceOp::Add | ReduceOp::SquareAdd | ReduceOp::LogicalOr => Number::Integer(0),
            ReduceOp::Mul | ReduceOp::LogicalAnd => Number::Integer(1),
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

/// One kind of reducing vertex.
pub(crate) struct Reducer(VertexKind);

impl Reducer {
    /// Terms of type `from` are combined in `accumulator`, of four bytes or more, and stored as `to`.
    pub fn new(builder: &Builder, op: ReduceOp, types: [Type; 3]) -> Result<Reducer> {
        Reducer::with_order(builder, op, types, Order::Fastest)
    }

    pub fn with_order(
        builder: &Builder,
        op: ReduceOp,
        [from, accumulator, to]: [Type; 3],
        order: Order,
    ) -> Result<Reducer> {
        let code = |from: Type, formula: &dyn Fn(Expr) -> Expr| {
            let input = Tensor::placeholder(from);
            Formula::of_operands(&formula(Expr::from(&input)), &[input], builder.target().accurate_half())
        };
        let before = code(from, &|x| {
            if op == ReduceOp::SquareAdd { x.cast(accumulator).square() } else { x.cast(accumulator) }
        })?;
        let entry = Reduce { op, order, before, after: code(accumulator, &|total| total.cast(to))? };
        Ok(Reducer(builtin(
            format!("ops::Reduce<{op:?},{from},{to}>"),
            Layout::Strided,
            [("in", Role::Input, from), ("out", Role::Output, to)],
            entry,
        )))
    }

    pub fn add(
        &self,
        step: &mut BuiltStep,
        target: &Target,
        tile: TileId,
        input: Tensor,
        output: Tensor,
    ) -> Result<()> {
        let is_along_rows = output.shape().last() != input.shape().last();
        let work = cost::ops::reduction(
            target,
            input.element_type(),
            input.num_elements(),
            output.num_elements(),
            is_along_rows,
        );
        step.add(&self.0, tile, [Argument::Tensor(input), Argument::Tensor(output)], work)
    }
}

/// Consecutive results, and the partial results for them, each with its tile.
struct Segment {
    results: Range<usize>,
    partials: Vec<(TileId, Tensor)>,
}

/// Cuts the results wherever any run of partial results begins or ends.
fn segments(runs: Vec<(Range<usize>, TileId, Tensor)>) -> Result<Vec<Segment>> {
    let mut cuts: Vec<usize> = runs.iter().flat_map(|(results, ..)| [results.start, results.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let mut segments: Vec<Segment> =
        cuts.windows(2).map(|pair| Segment { results: pair[0]..pair[1], partials: Vec::new() }).collect();
    for (results, tile, partial) in runs {
        let first = cuts.partition_point(|&cut| cut < results.start);
        for segment in segments[first..].iter_mut().take_while(|segment| segment.results.start < results.end)
        {
            segment.partials.push((
                tile,
                partial
                    .slice(segment.results.start - results.start..segment.results.end - results.start, 0)?,
            ));
        }
    }
    Ok(segments)
}

impl Builder<'_> {
    pub(crate) fn reduce(
        &mut self,
        tensor: &Tensor,
        dims: &[usize],
        op: ReduceOp,
        out_type: Type,
    ) -> Result<Tensor> {
        let given = tensor.element_type();
        for (place, &dim) in dims.iter().enumerate() {
            tensor.dim(dim)?;
            ensure!(!dims[..place].contains(&dim), Value, "{:?} names dimension {dim} twice", self.name);
        }
        let suits = match op {
            ReduceOp::LogicalAnd | ReduceOp::LogicalOr => given == Type::Bool,
            ReduceOp::Min | ReduceOp::Max => true,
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

        // Neighbouring dimensions that are treated alike become one: a length, and whether it is reduced.
        let mut merged: Vec<(usize, bool)> = Vec::new();
        for (dim, &len) in tensor.shape().iter().enumerate().filter(|(_, len)| **len > 1) {
            match merged.last_mut() {
                Some(last) if last.1 == dims.contains(&dim) => last.0 *= len,
                _ => merged.push((len, dims.contains(&dim))),
            }
        }
        let input = tensor.reshape(&merged.iter().map(|dim| dim.0).collect::<Vec<_>>())?;
        let out = self.variable(out_type, &kept)?;
        let results = out.reshape(
            &merged.iter().map(|&(len, reduced)| if reduced { 1 } else { len }).collect::<Vec<_>>(),
        )?;
        let boxes = partition(self.graph, &input, &self.name)?;
        let results_of = |cuboid: &Cuboid| {
            Cuboid(
                cuboid
                    .0
                    .iter()
                    .zip(&merged)
                    .map(|(range, dim)| if dim.1 { 0..1 } else { range.clone() })
                    .collect(),
            )
        };

        let num_partials: usize = boxes.iter().map(|(_, cuboid)| results_of(cuboid).len()).sum();
        if num_partials == out.num_elements() {
            let reducer = Reducer::new(self, op, [given, accumulator, out_type])?;
            let mut step = self.step()?;
            for (tile, cuboid) in &boxes {
                self.replica.set_tile_mapping(&cuboid.of(&results)?, *tile)?;
                reducer.add(&mut step, self.target(), *tile, cuboid.of(&input)?, cuboid.of(&results)?)?;
            }
            return Ok(out);
        }

        let runs = self.part("on tile", |builder| {
            let reducer = Reducer::new(builder, op, [given, accumulator, accumulator])?;
            let mut step = builder.step()?;
            let partials = builder.variable(accumulator, &[num_partials])?;
            let mut used = 0;
            let mut runs = Vec::new();
            for (tile, cuboid) in &boxes {
                let (own, first) = (results_of(cuboid), used);
                own.of(&results)?.region()?.for_each_run(|_, run| {
                    used += run.len();
                    runs.push((run.clone(), *tile, partials.slice(used - run.len()..used, 0)?));
                    Ok(())
                })?;
                let partial = partials.slice(first..used, 0)?;
                builder.replica.set_tile_mapping(&partial, *tile)?;
                reducer.add(
                    &mut step,
                    builder.target(),
                    *tile,
                    cuboid.of(&input)?,
                    partial.reshape(&own.shape())?,
                )?;
            }
            Ok(runs)
        })?;
        let op = if op == ReduceOp::SquareAdd { ReduceOp::Add } else { op };
        let mut segments = segments(runs)?;
        if segments.iter().any(|segment| segment.partials.len() > ELEMENTS_WORTH_A_STAGE) {
            segments =
                self.part("across tiles", |builder| builder.combine_in_groups(segments, op, accumulator))?;
        }
        self.part("final", |builder| builder.combine(&segments, op, accumulator, &out.flatten()?))?;
        Ok(out)
    }

    /// Combines the partial results of a segment into `out`, shared among some of the tiles that they are on.
    fn add_combination(
        &self,
        reducer: &Reducer,
        step: &mut BuiltStep,
        partials: &[(TileId, Tensor)],
        out: &Tensor,
        turn: usize,
    ) -> Result<TileId> {
        let stacked = stack(&partials.iter().map(|(_, partial)| partial.clone()).collect::<Vec<_>>())?;
        let len = out.num_elements();
        let pieces = (len * partials.len()).div_ceil(ELEMENTS_WORTH_A_TILE).min(len).min(partials.len());
        let tile =
            |piece: usize| partials[(even_cut(partials.len(), pieces, piece) + turn) % partials.len()].0;
        for piece in 0..pieces {
            let range = even_piece(len, 1, pieces, piece);
            self.replica.set_tile_mapping(&out.slice(range.clone(), 0)?, tile(piece))?;
            reducer.add(
                step,
                self.target(),
                tile(piece),
                stacked.slice(range.clone(), 1)?,
                out.slice(range, 0)?.expand(&[0])?,
            )?;
        }
        Ok(tile(0))
    }

    /// A middle stage, which leaves each segment with the square root of its number of partial results.
    fn combine_in_groups(
        &mut self,
        mut segments: Vec<Segment>,
        op: ReduceOp,
        accumulator: Type,
    ) -> Result<Vec<Segment>> {
        let reducer = Reducer::new(self, op, [accumulator; 3])?;
        let mut step = self.step()?;
        for (turn, segment) in segments
            .iter_mut()
            .enumerate()
            .filter(|(_, segment)| segment.partials.len() > ELEMENTS_WORTH_A_STAGE)
        {
            let groups = segment.partials.chunks(segment.partials.len().isqrt());
            let combined = self.variable(accumulator, &[groups.len(), segment.results.len()])?;
            let combine = |(index, group)| {
                let out = combined.index(index)?;
                Ok((self.add_combination(&reducer, &mut step, group, &out, turn)?, out))
            };
            segment.partials = groups.enumerate().map(combine).collect::<Result<_>>()?;
        }
        Ok(segments)
    }

    fn combine(&mut self, segments: &[Segment], op: ReduceOp, accumulator: Type, out: &Tensor) -> Result<()> {
        let reducer = Reducer::new(self, op, [accumulator, accumulator, out.element_type()])?;
        let mut step = self.step()?;
        for (turn, segment) in segments.iter().enumerate() {
            self.add_combination(
                &reducer,
                &mut step,
                &segment.partials,
                &out.slice(segment.results.clone(), 0)?,
                turn,
            )?;
        }
        Ok(())
    }
}
