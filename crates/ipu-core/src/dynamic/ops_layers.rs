//! Convolutions, pooling and normalisation as front ends offer them.

use super::axes::dimension;
use super::ops::OperationCall;
use crate::numeric::FloatingPointBehaviour;
use crate::ops::{self, ConvOptions, Expr, Norm, NormGradients, Pool};
use crate::support::error::Result;
use crate::tensor::{Metadata, Tensor};

impl OperationCall<'_> {
    /// [`ops::conv`], with `out`.
    pub fn conv(
        self,
        input: &Tensor,
        weights: &Tensor,
        options: &ConvOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "conv", |builder| {
            ops::conv(builder.graph, input, weights, options, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::conv_input_grad`], with `out`.
    pub fn conv_input_grad(
        self,
        gradient: &Tensor,
        weights: &Tensor,
        input_shape: &[usize],
        options: &ConvOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "conv_input_grad", |builder| {
            ops::conv_input_grad(
                builder.graph,
                gradient,
                weights,
                input_shape,
                options,
                &mut builder.steps,
                &builder.name,
            )
        })
    }

    /// [`ops::conv_weight_grad`], with `out`.
    pub fn conv_weight_grad(
        self,
        gradient: &Tensor,
        input: &Tensor,
        weights_shape: &[usize],
        options: &ConvOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "conv_weight_grad", |builder| {
            ops::conv_weight_grad(
                builder.graph,
                gradient,
                input,
                weights_shape,
                options,
                &mut builder.steps,
                &builder.name,
            )
        })
    }

    /// [`ops::pool`], with `out`.
    pub fn pool(self, input: &Tensor, pool: &Pool, out: Option<&Tensor>) -> Result<Tensor> {
        self.copied_to(out, "pool", |builder| {
            ops::pool(builder.graph, input, pool, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::pool_grad`], with `out`.
    pub fn pool_grad(
        self,
        gradient: &Tensor,
        input: &Tensor,
        pool: &Pool,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "pool_grad", |builder| {
            ops::pool_grad(builder.graph, gradient, input, pool, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::normalise`], with `out`.
    pub fn normalise(
        self,
        input: &Tensor,
        parameters: (&Tensor, Option<&Tensor>),
        norm: &Norm,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "norm", |builder| {
            ops::normalise(builder.graph, input, parameters, norm, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::normalise_grad`].
    pub fn normalise_grad(
        self,
        gradient: &Tensor,
        input_and_gamma: (&Tensor, &Tensor),
        norm: &Norm,
    ) -> Result<NormGradients> {
        self.writing(&[], "norm_grad", |builder| {
            ops::normalise_grad(
                builder.graph,
                gradient,
                input_and_gamma,
                norm,
                &mut builder.steps,
                &builder.name,
            )
        })
    }

    /// [`ops::cumsum`], with `out`.
    pub fn cumsum(self, tensor: &Tensor, dim: i64, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dimension(tensor, dim)?;
        self.copied_to(out, "cumsum", |builder| {
            ops::cumsum(builder.graph, tensor, dim, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::cast_to_quarter`], with an `out` that is then seen with this metadata.
    pub fn cast_to_quarter(
        self,
        tensor: &Tensor,
        metadata: &Metadata,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let out = out.map(|out| out.with_metadata(metadata)).transpose()?;
        self.map(&Expr::from(tensor).encoded(Some(metadata.checked()?)), out.as_ref())
    }

    /// [`ops::set_floating_point_behaviour`].
    pub fn set_floating_point_behaviour(self, behaviour: FloatingPointBehaviour) -> Result<()> {
        self.writing(&[], "set_floating_point_behaviour", |builder| {
            ops::set_floating_point_behaviour(builder.graph, behaviour, &mut builder.steps, &builder.name)
        })
    }
}
