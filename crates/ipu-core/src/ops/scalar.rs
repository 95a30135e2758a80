//! One value that an operation takes, such as a scale.

use super::{Expr, Number};
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// One value, which is known either now or only when the program runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Scalar {
    /// A plain number.
    Number(Number),
    /// A tensor of one element.
    Tensor(Tensor),
}

/// A tensor of one element, as a view of rank 0. `role` says what it is for, in the message if it has another size.
pub(super) fn only_element(tensor: &Tensor, role: &str) -> Result<Tensor> {
    ensure!(tensor.num_elements() == 1, Value, "{role} has one element, unlike {}", tensor.describe());
    tensor.reshape(&[])
}

impl Scalar {
    pub(super) fn as_expr(&self, role: &str) -> Result<Expr> {
        match self {
            Scalar::Number(number) => Ok((*number).into()),
            Scalar::Tensor(tensor) => only_element(tensor, role).map(Expr::from),
        }
    }

    pub(super) fn is_float(&self) -> bool {
        match self {
            Scalar::Number(number) => matches!(number, Number::Real(_) | Number::Scaled(..)),
            Scalar::Tensor(tensor) => tensor.element_type().is_float(),
        }
    }
}
