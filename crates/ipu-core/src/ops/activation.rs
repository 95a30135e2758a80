//! The activations of PopLibs' `popnn`, and their gradients. Each is computed in `float`, and rounded once.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::builder::{Builder, build};
use super::{Expr, ReduceOp};
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// The slope of the hard sigmoid, between the places where it reaches 0 and 1.
const HARD_SIGMOID_SLOPE: f64 = 0.2;
/// GELU's approximation is `x (1 + tanh(GELU_SCALE (x + GELU_CUBIC x^3))) / 2`.
const GELU_SCALE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const GELU_CUBIC: f64 = 0.044715;

/// A non-linear function of a layer's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// The logistic function.
    Sigmoid,
    /// `0.2 x + 0.5`, kept between 0 and 1.
    HardSigmoid,
    /// Zero in place of anything negative.
    Relu,
    /// The hyperbolic tangent.
    Tanh,
    /// GELU, in its approximation by tanh.
    Gelu,
    /// GELU, by the error function.
    GeluErf,
    /// `x sigmoid(x)`.
    Swish,
    /// The softmax along the last dimension.
    Softmax,
    /// The softmax times [`Activation::scale`], so that small probabilities survive in a `half`.
    ScaledSoftmax,
}

impl Activation {
    /// What the function's usual result is multiplied by: 62,000 for the scaled softmax, as in PopLibs, or else 1.
    pub fn scale(self) -> f64 {
        if self == Activation::ScaledSoftmax { 62_000.0 } else { 1.0 }
    }
}

/// An operand of an activation or a loss, in `float`.
pub(super) fn widened(tensor: &Tensor, user: &str) -> Result<Expr> {
    ensure!(
        tensor.element_type().is_float(),
        Type,
        "{user:?} needs half or float, unlike {}",
        tensor.describe()
    );
    Ok(Expr::from(tensor).cast(Type::Float))
}

fn last_dimension(tensor: &Tensor) -> usize {
    tensor.rank().saturating_sub(1)
}

/// Applies an activation.
pub fn activation(
    graph: &Graph,
    tensor: &Tensor,
    kind: Activation,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "activation", |builder| {
        let result = builder.activated(tensor, kind)?;
        builder.map(&result)
    })
}

/// The gradient at an activation's input, from `gradient` at its output.
///
/// As in PopLibs, `activations` is the function's input for the hard sigmoid, the GELUs and swish, since their outputs
/// do not tell their slopes. For the others it is the output.
pub fn activation_grad(
    graph: &Graph,
    activations: &Tensor,
    gradient: &Tensor,
    kind: Activation,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let fits = activations.shape() == gradient.shape();
    ensure!(
        fits,
        Value,
        "{} needs a gradient of its shape, unlike {}",
        activations.describe(),
        gradient.describe()
    );
    build(graph, program, name, "activation_grad", |builder| {
        let (activation, outer) = (widened(activations, &builder.name)?, widened(gradient, &builder.name)?);
        let (x, one) = (|| activation.clone(), || Expr::from(1.0));
        let inner = match kind {
            Activation::Sigmoid => outer * x() * (one() - x()),
            Activation::HardSigmoid => {
                outer * x().abs().lteq(0.5 / HARD_SIGMOID_SLOPE).cast(Type::Float) * HARD_SIGMOID_SLOPE
            }
            Activation::Relu => x().relu_grad(outer),
            Activation::Tanh => outer * (one() - x().square()),
            Activation::Gelu => {
                let tanh = ((x().square() * GELU_CUBIC + 1.0) * x() * GELU_SCALE).tanh();
                let slope = (x().square() * (3.0 * GELU_CUBIC) + 1.0) * GELU_SCALE;
                outer * ((one() - tanh.clone().square()) * x() * slope + tanh + 1.0) * 0.5
            }
            Activation::GeluErf => {
                let twice_density = (x().square() * -0.5).exp() * GELU_SCALE;
                outer * (twice_density * x() + (x() * FRAC_1_SQRT_2).erf() + 1.0) * 0.5
            }
            Activation::Swish => {
                let sigmoid = x().sigmoid();
                outer * ((one() - &sigmoid) * x() + 1.0) * sigmoid
            }
            Activation::Softmax | Activation::ScaledSoftmax => {
                let terms = builder.map(&(x() * &outer))?;
                let sum = builder.along("sum", &terms, last_dimension(&terms), ReduceOp::Add, Type::Float)?;
                (outer - Expr::from(sum) * kind.scale().recip()) * x()
            }
        };
        builder.map(&inner.cast(gradient.element_type()))
    })
}

impl Builder<'_> {
    /// An activation's result in the type of its input, after any steps that have to come first.
    pub(crate) fn activated(&mut self, tensor: &Tensor, kind: Activation) -> Result<Expr> {
        let x = widened(tensor, &self.name)?;
        let result = match kind {
            Activation::Sigmoid => Expr::from(tensor).sigmoid(),
            Activation::HardSigmoid => (x * HARD_SIGMOID_SLOPE + 0.5).clamp(0.0, 1.0),
            Activation::Relu => Expr::from(tensor).relu(),
            Activation::Tanh => Expr::from(tensor).tanh(),
            Activation::Gelu => Expr::from(tensor).gelu(),
            Activation::GeluErf => Expr::from(tensor).gelu_erf(),
            Activation::Swish => x.clone().sigmoid() * x,
            Activation::Softmax => self.probabilities(tensor, last_dimension(tensor))?,
            Activation::ScaledSoftmax => self.probabilities(tensor, last_dimension(tensor))? * kind.scale(),
        };
        Ok(result.cast(tensor.element_type()))
    }
}
