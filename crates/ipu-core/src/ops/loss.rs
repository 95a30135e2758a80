//! The losses of PopLibs' `popnn`, which take a model's final outputs and not its logits.

use super::activation::widened;
use super::builder::build;
use super::nn::{Labels, class_dimension};
use super::scalar::only_element;
use super::{Expr, ReduceOp};
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// How far a row of outputs is from its label's one-hot row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// Half of the sum of the squared differences.
    SumSquared,
    /// The negative logarithm of the label's output, which is a probability.
    CrossEntropy,
}

/// The scales of a cross-entropy, each a tensor of one element. One that is left out is 1.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LossScales {
    /// What the deltas are to be multiplied by.
    pub deltas: Option<Tensor>,
    /// What the probabilities have been multiplied by.
    pub outputs: Option<Tensor>,
}

fn scale_of(scale: Option<&Tensor>) -> Result<Option<Expr>> {
    scale.map(|scale| Ok(Expr::from(only_element(scale, "a scale")?).cast(Type::Float))).transpose()
}

/// The loss of each row of `outputs`, and the deltas, which are the outputs less the labels' one-hot rows.
///
/// For the cross-entropy of a softmax, the deltas are the gradient at the softmax's input. It gives zeros for an
/// example whose label is masked, as for [`one_hot`](super::one_hot).
pub fn loss(
    graph: &Graph,
    outputs: &Tensor,
    labels: &Tensor,
    kind: Loss,
    scales: &LossScales,
    program: &mut Sequence,
    name: &str,
) -> Result<(Tensor, Tensor)> {
    let (last, own_type) = (class_dimension(outputs, labels)?, outputs.element_type());
    let (deltas_scale, outputs_scale) =
        (scale_of(scales.deltas.as_ref())?, scale_of(scales.outputs.as_ref())?);
    let is_scaled = deltas_scale.is_some() || outputs_scale.is_some();
    ensure!(kind == Loss::CrossEntropy || !is_scaled, Value, "only the cross-entropy takes scales");
    build(graph, program, name, "loss", |builder| {
        let Labels { is_label, is_masked } = Labels::new(builder, labels, outputs.shape()[last])?;
        let given = widened(outputs, &builder.name)?;
        let unscaled = outputs_scale.iter().fold(given.clone(), |given, scale| given / scale);
        let mut deltas = unscaled - is_label.clone().cast(Type::Float);
        let terms = match kind {
            Loss::SumSquared => deltas.clone().square() * 0.5,
            Loss::CrossEntropy => {
                deltas = deltas_scale.into_iter().fold(deltas, |deltas, scale| deltas * scale);
                deltas = is_masked
                    .into_iter()
                    .fold(deltas, |deltas, masked| Expr::from(0.0).select(deltas, masked));
                // As in PopLibs, a tiny term keeps the loss of a probability of 0 finite.
                let tiny =
                    if own_type == Type::Half { half::f16::from_bits(1).into() } else { f32::MIN_POSITIVE };
                let surprise = -(given + tiny).log();
                outputs_scale
                    .into_iter()
                    .fold(surprise, |surprise, scale| surprise + scale.log())
                    .select(0.0, is_label)
            }
        };
        let terms = builder.map(&terms)?;
        let loss = builder.part("sum", |builder| builder.reduce(&terms, &[last], ReduceOp::Add, own_type))?;
        Ok((loss, builder.part("deltas", |builder| builder.map(&deltas.cast(own_type)))?))
    })
}

/// Adds to `count`, which is one integer, the number of rows of `outputs` whose greatest element is at their label.
pub fn count_correct(
    graph: &Graph,
    outputs: &Tensor,
    labels: &Tensor,
    count: &Tensor,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    let last = class_dimension(outputs, labels)?;
    ensure!(labels.element_type().is_integer(), Type, "labels are integers, unlike {}", labels.describe());
    ensure!(count.element_type().is_integer(), Type, "a count is an integer, unlike {}", count.describe());
    let count = &only_element(count, "a count")?;
    build(graph, program, name, "count_correct", |builder| {
        let answers = builder.arg_extreme(outputs, last, ReduceOp::Max)?;
        let is_correct = Expr::from(answers).cast(Type::LongLong).eq(Expr::from(labels).cast(Type::LongLong));
        let marks = builder.map(&is_correct.cast(count.element_type()))?.flatten()?;
        let correct = builder
            .part("sum", |builder| builder.reduce(&marks, &[0], ReduceOp::Add, count.element_type()))?;
        builder.map_into(&(Expr::from(count) + correct), count)
    })
}
