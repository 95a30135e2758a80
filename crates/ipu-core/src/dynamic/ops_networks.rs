//! The operations that train a network, as front ends offer them.

use super::ops::OperationCall;
use crate::ops::{
    self, Activation, Distribution, DropoutOptions, Loss, LossScales, MatMulOptions, RandomOptions, Scalar,
    Seed,
};
use crate::support::error::Result;
use crate::tensor::Tensor;

impl OperationCall<'_> {
    /// [`ops::matmul_acc`].
    pub fn matmul_acc(
        self,
        sum: &Tensor,
        scale: &Scalar,
        operands: [&Tensor; 2],
        options: &MatMulOptions,
    ) -> Result<()> {
        self.writing(&[sum], "matmul_acc", |builder| {
            ops::matmul_acc(builder.graph, sum, scale, operands, options, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::activation`]. Its last step is element-wise, and runs where any `out` lies.
    pub fn activation(self, tensor: &Tensor, kind: Activation, out: Option<&Tensor>) -> Result<Tensor> {
        self.writing(&[], "activation", |builder| {
            let result = builder.activated(tensor, kind)?;
            match out {
                Some(out) => builder.map_into(&result, out).map(|()| out.clone()),
                None => builder.map(&result),
            }
        })
    }

    /// [`ops::activation_grad`], with `out`.
    pub fn activation_grad(
        self,
        activations: &Tensor,
        gradient: &Tensor,
        kind: Activation,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "activation_grad", |builder| {
            ops::activation_grad(
                builder.graph,
                activations,
                gradient,
                kind,
                &mut builder.steps,
                &builder.name,
            )
        })
    }

    /// [`ops::loss`], with an `out` for the loss and one for the deltas.
    pub fn loss(
        self,
        outputs: &Tensor,
        labels: &Tensor,
        kind: Loss,
        scales: &LossScales,
        out: [Option<&Tensor>; 2],
    ) -> Result<(Tensor, Tensor)> {
        self.both_copied_to(out, "loss", |builder| {
            ops::loss(builder.graph, outputs, labels, kind, scales, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::count_correct`].
    pub fn count_correct(self, outputs: &Tensor, labels: &Tensor, count: &Tensor) -> Result<()> {
        self.writing(&[count], "count_correct", |builder| {
            ops::count_correct(builder.graph, outputs, labels, count, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::draw`], with `out`.
    pub fn draw(
        self,
        like: &Tensor,
        distribution: Distribution,
        options: &RandomOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, distribution.name(), |builder| {
            ops::draw(builder.graph, like, distribution, options, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::dropout`], with `out`.
    pub fn dropout(
        self,
        tensor: &Tensor,
        keep_probability: f64,
        options: &DropoutOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "dropout", |builder| {
            ops::dropout(builder.graph, tensor, keep_probability, options, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::set_seed`].
    pub fn set_seed(self, seed: &Seed) -> Result<()> {
        self.writing(&[], "set_seed", |builder| {
            ops::set_seed(builder.graph, seed, &mut builder.steps, &builder.name)
        })
    }
}
