//! Operations of neural networks, made of element-wise passes and reductions.

use super::builder::{Builder, build};
use super::slicing::checked_indices_unless;
use super::{Expr, ReduceOp};
use crate::cost::ops::{EXPONENTIAL, SIMPLE};
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// The last dimension of `scores`, whose other dimensions have to be those of `labels`.
pub(super) fn class_dimension(scores: &Tensor, labels: &Tensor) -> Result<usize> {
    let fits = scores.rank() == labels.rank() + 1 && scores.shape().starts_with(labels.shape());
    ensure!(fits, Value, "{} needs one label for each row, unlike {}", scores.describe(), labels.describe());
    Ok(labels.rank())
}

/// Class labels, as expressions that broadcast along a last dimension of classes.
pub(super) struct Labels {
    /// Whether the class is the example's label.
    pub is_label: Expr,
    /// Whether the example is to be left out, if labels of this type can say so.
    pub is_masked: Option<Expr>,
}

impl Labels {
    /// It checks them in a step of their own, so that this is not done again for each class.
    pub fn new(builder: &mut Builder, labels: &Tensor, classes: usize) -> Result<Labels> {
        let labels = labels.expand(&[labels.rank()])?;
        // PopLibs' `MASKED_LABEL_CODE` has all of 32 bits set.
        let is_masked = match labels.element_type() {
            Type::UnsignedInt => Some(Expr::from(&labels).eq(u32::MAX)),
            Type::Int => Some(Expr::from(&labels).eq(-1)),
            _ => None,
        };
        let checked = checked_indices_unless(is_masked.as_ref(), &labels, classes, "labels")?;
        let word = if u32::try_from(classes).is_ok() { Type::UnsignedInt } else { Type::LongLong };
        let checked = builder.part("labels", |builder| builder.map(&checked.cast(word)))?;
        Ok(Labels { is_label: Expr::from(checked).eq(Expr::position(&[classes]).cast(word)), is_masked })
    }
}

/// Adds a last dimension of `num_classes`, which is 1 at each index and 0 elsewhere.
///
/// A masked index, which is `u32::MAX` as an `unsigned int` or -1 as an `int`, gives only zeros.
pub fn one_hot(
    graph: &Graph,
    indices: &Tensor,
    num_classes: usize,
    element_type: Type,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "one_hot", |builder| {
        let labels = Labels::new(builder, indices, num_classes)?;
        builder.map(&labels.is_label.cast(element_type))
    })
}

/// The parts of a softmax, in `float`.
struct Softmax {
    /// The input less its greatest element, so that nothing overflows.
    shifted: Expr,
    exponentials: Tensor,
    sum: Tensor,
}

impl Softmax {
    fn probabilities(&self) -> Expr {
        Expr::from(&self.exponentials) / &self.sum
    }

    fn logarithms(&self, builder: &mut Builder) -> Result<Expr> {
        Ok(self.shifted.clone() - builder.part("log", |builder| builder.map(&Expr::from(&self.sum).log()))?)
    }
}

impl Builder<'_> {
    /// The softmax along a dimension, in `float`.
    pub(super) fn probabilities(&mut self, tensor: &Tensor, dim: usize) -> Result<Expr> {
        Ok(self.softmax(tensor, dim)?.probabilities())
    }

    /// Reduces along one dimension, and keeps it with length 1.
    pub(super) fn along(
        &mut self,
        part: &str,
        tensor: &Tensor,
        dim: usize,
        op: ReduceOp,
        out_type: Type,
    ) -> Result<Tensor> {
        self.part(part, |builder| builder.reduce(tensor, &[dim], op, out_type))?.expand(&[dim])
    }

    fn softmax(&mut self, tensor: &Tensor, dim: usize) -> Result<Softmax> {
        ensure!(
            tensor.element_type().is_float(),
            Type,
            "{:?} needs half or float, unlike {}",
            self.name,
            tensor.describe()
        );
        let shifted = Expr::from(tensor).cast(Type::Float)
            - self.along("max", tensor, dim, ReduceOp::Max, Type::Float)?;
        let exponentials = self.part("exp", |builder| {
            builder.map_costed_as(&shifted.clone().exp(), tensor.element_type(), &[SIMPLE, EXPONENTIAL])
        })?;
        Ok(Softmax {
            sum: self.along("sum", &exponentials, dim, ReduceOp::Add, Type::Float)?,
            shifted,
            exponentials,
        })
    }
}

/// The exponentials, as shares of their sum along `dim`.
pub fn softmax(
    graph: &Graph,
    tensor: &Tensor,
    dim: usize,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "softmax", |builder| {
        let probabilities = builder.probabilities(tensor, dim)?;
        // PopLibs multiplies by the inverse of each sum.
        builder.map_costed_as(&probabilities.cast(tensor.element_type()), tensor.element_type(), &[SIMPLE])
    })
}

/// The logarithm of [`softmax`], which stays exact where that underflows.
pub fn log_softmax(
    graph: &Graph,
    tensor: &Tensor,
    dim: usize,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "log_softmax", |builder| {
        let logarithms = builder.softmax(tensor, dim)?.logarithms(builder)?;
        builder.map(&logarithms.cast(tensor.element_type()))
    })
}

/// The loss of each example, and its gradient with respect to `logits`, whose last dimension is the classes.
///
/// Both are zero for an example whose label is masked, as for [`one_hot`].
pub fn softmax_cross_entropy(
    graph: &Graph,
    logits: &Tensor,
    labels: &Tensor,
    program: &mut Sequence,
    name: &str,
) -> Result<(Tensor, Tensor)> {
    let last = class_dimension(logits, labels)?;
    build(graph, program, name, "softmax_cross_entropy", |builder| {
        let Labels { is_label, is_masked } = Labels::new(builder, labels, logits.shape()[last])?;
        let softmax = builder.softmax(logits, last)?;
        let surprise = -softmax.logarithms(builder)?;
        let loss = builder.part("loss", |builder| {
            let terms = builder.map(&surprise.select(0.0, &is_label))?;
            builder.reduce(&terms, &[last], ReduceOp::Add, logits.element_type())
        })?;
        let mut gradient = softmax.probabilities() - is_label.cast(Type::Float);
        if let Some(is_masked) = is_masked {
            gradient = Expr::from(0.0).select(gradient, is_masked);
        }
        let gradient = gradient.cast(logits.element_type());
        Ok((loss, builder.part("gradient", |builder| builder.map(&gradient))?))
    })
}
