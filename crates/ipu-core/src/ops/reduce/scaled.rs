//! Reductions whose result is scaled, or added to an earlier one.

use super::ReduceOp;
use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::{Expr, Scalar};
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// The options of [`OperationCall::reduce_with`](crate::dynamic::OperationCall::reduce_with).
///
/// Only `Add`, `SquareAdd` and `LogAdd` can scale and update. `LogAdd` does both to the probabilities whose logarithms
/// it has: it adds the scale, and combines the result with `out` as it does its terms.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReduceOptions {
    /// The type of the result. The default is that of the input, or that of `out` for an update.
    pub out_type: Option<Type>,
    /// Multiplies the result, before that is rounded to its type.
    pub scale: Option<Scalar>,
    /// Whether the result is added to `out`, and does not replace it.
    pub update: bool,
}

/// The logarithm of the sum of two exponentials.
fn log_add(a: Expr, b: Expr) -> Expr {
    // The difference of two equal infinities would be a NaN.
    let distance = Expr::from(0.0).select((a.clone() - &b).abs(), a.clone().eq(&b));
    a.max(b) + (-distance).exp().log1p()
}

impl Builder<'_> {
    pub(crate) fn reduce_with(
        &mut self,
        tensor: &Tensor,
        dims: &[usize],
        op: ReduceOp,
        options: &ReduceOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let ReduceOptions { out_type, scale, update } = options;
        let updated = out.filter(|_| *update);
        let out_type = out_type.or(updated.map(Tensor::element_type)).unwrap_or(tensor.element_type());
        if scale.is_none() && !update {
            let result = self.reduce(tensor, dims, op, out_type)?;
            return self.deliver(result, out);
        }
        let name = &self.name;
        ensure!(
            matches!(op, ReduceOp::Add | ReduceOp::SquareAdd | ReduceOp::LogAdd),
            Value,
            "{name:?} can scale or update a sum, but not {op:?}"
        );
        ensure!(!update || out.is_some(), Value, "{name:?} needs an output to update");
        let suits = out_type.is_float() || (out_type.is_integer() && op != ReduceOp::LogAdd);
        ensure!(suits, Type, "{op:?} makes no sense from {} to {out_type}", tensor.describe());

        let sum_type =
            if out_type.is_float() || tensor.element_type().is_float() { Type::Float } else { out_type };
        let sums = self.reduce(tensor, dims, op, sum_type)?;
        let mut result = Expr::from(&sums);
        if let Some(scale) = scale {
            let product_type = if scale.is_float() { Type::Float } else { sum_type };
            let (sums, scale) = (result.cast(product_type), scale.as_expr("a scale")?.cast(product_type));
            result = if op == ReduceOp::LogAdd { sums + scale } else { sums * scale }.cast(sum_type);
        }
        let Some(updated) = updated else {
            let result = self.part("scale", |builder| builder.map(&result.cast(out_type)))?;
            return self.deliver(result, out);
        };
        self.check_fits(out_type, sums.shape(), updated)?;
        let earlier = Expr::from(updated).cast(sum_type);
        let result = if op == ReduceOp::LogAdd { log_add(earlier, result) } else { earlier + result };
        self.part("update", |builder| builder.map_into(&result.cast(out_type), updated))?;
        Ok(updated.clone())
    }
}
