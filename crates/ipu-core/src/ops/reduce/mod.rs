//! Reductions, in stages: each tile reduces what it holds, and then the partial results are combined.

mod fold;
mod kernel;
mod scaled;
mod stages;
mod steps;
mod vertex;

pub use self::scaled::ReduceOptions;
pub(crate) use self::stages::MOST_TERMS_IN_A_STAGE;
pub(crate) use self::vertex::{Reducer, Terms};
use super::Number;
use super::builder::{Builder, build};
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::{Array, Nest, Tensor, nests_of};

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

        let (out, nests) = self.result_and_nests(tensor, dims, out_type)?;
        let types = [given, accumulator, out_type];
        self.with_shortcut(|builder| {
            builder.add_stages(op, types, tensor, &nests, &out)?;
            // Integers and truths come out the same in any order.
            if accumulator.is_float() { Ok(None) } else { builder.in_one_stage(op, types, &nests, &out) }
        })?;
        Ok(out)
    }

    /// Adds the result, in the order in which the input is stored. Returns it, and nests over the terms and it.
    fn result_and_nests(
        &self,
        tensor: &Tensor,
        dims: &[usize],
        out_type: Type,
    ) -> Result<(Tensor, Vec<Nest>)> {
        let first_terms = dims.iter().try_fold(tensor.clone(), |part, &dim| part.slice(0..1, dim))?;
        let out = self.graph.add_variable_arranged_like(&first_terms.squeeze(dims)?, out_type, &self.name)?;
        let results = out.reshape(first_terms.shape())?.broadcast_to(tensor.shape())?;
        let mut nests = nests_of(tensor.shape(), &[Array::Tensor(tensor), Array::Tensor(&results)])?;
        nests.iter_mut().for_each(|nest| nest.order_by(0));
        Ok((out, nests))
    }
}
