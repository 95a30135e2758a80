//! Adding a multiple of one tensor to another.

use super::builder::Builder;
use super::{Expr, Scalar};
use crate::numeric::Type;
use crate::support::error::Result;
use crate::tensor::Tensor;

/// The scales of [`OperationCall::scaled_add`](crate::dynamic::OperationCall::scaled_add).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scales {
    /// Multiplies the tensor that is updated.
    pub a: Option<Scalar>,
    /// Multiplies the other one.
    pub b: Scalar,
    /// Whether the second product is subtracted.
    pub subtracts: bool,
    /// Whether the first tensor is multiplied by 1 less its scale, as in a moving average.
    pub complements_a: bool,
}

impl Scales {
    /// Scales only the tensor that is added.
    pub fn new(b: Scalar) -> Scales {
        Scales { a: None, b, subtracts: false, complements_a: false }
    }
}

impl Builder<'_> {
    pub(crate) fn scaled_add(&mut self, a: &Tensor, b: &Tensor, scales: &Scales) -> Result<()> {
        let result_type = a.element_type();
        let working_type = if result_type.is_float() { Type::Float } else { result_type };
        let mut first = Expr::from(a).cast(working_type);
        if let Some(scale) = &scales.a {
            let scale = scale.as_expr("a scale")?.cast(working_type);
            first = first * if scales.complements_a { Expr::from(1) - scale } else { scale };
        }
        let second = Expr::from(b).cast(working_type) * scales.b.as_expr("a scale")?.cast(working_type);
        let result = if scales.subtracts { first - second } else { first + second };
        self.map_into(&result.cast(result_type), a)
    }
}
