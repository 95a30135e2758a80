//! Layer, group, batch and RMS normalisation, and their gradients. The statistics are in `float`.

use super::builder::{Builder, build};
use super::{Expr, ReduceOp};
use crate::cost::ops::SIMPLE;
use crate::graph::{Graph, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

/// Which elements are normalised together, and what `gamma` and `beta` go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NormKind {
    /// Each line of the last axis. `gamma` and `beta` have its length.
    Layer,
    /// Like [`NormKind::Layer`], but it only divides by the root of the mean square.
    Rms,
    /// In `[batch, channels, *field]`, each of so many groups of consecutive channels of each example.
    Group(usize),
    /// In `[batch, channels, *field]`, each channel of the whole batch.
    Batch,
}

/// One normalisation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Norm {
    /// Which elements go together.
    pub kind: NormKind,
    /// What is added to the variance. The default is 1e-5.
    pub eps: f64,
    /// The mean and the variance of each channel, for a batch normalisation that is not to find its own.
    pub statistics: Option<[Tensor; 2]>,
}

impl Norm {
    /// It finds its own statistics.
    pub fn new(kind: NormKind) -> Norm {
        Norm { kind, eps: 1e-5, statistics: None }
    }
}

/// The gradients of a normalisation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NormGradients {
    /// At its input.
    pub input: Tensor,
    /// At `gamma`.
    pub gamma: Tensor,
    /// At `beta`.
    pub beta: Tensor,
}

/// An input as a normalisation sees it.
struct Layout {
    shape: Vec<usize>,
    /// The dimensions of one set of statistics, and those of one element of `gamma`.
    together: Vec<usize>,
    sharing: Vec<usize>,
    /// The shape in which `gamma` broadcasts.
    parameters: Vec<usize>,
}

impl Layout {
    fn new(name: &str, input: &Tensor, norm: &Norm) -> Result<Layout> {
        let (mut shape, is_by_channel) =
            (input.shape().to_vec(), !matches!(norm.kind, NormKind::Layer | NormKind::Rms));
        ensure!(
            input.element_type().is_float(),
            Type,
            "{name:?} needs half or float, unlike {}",
            input.describe()
        );
        ensure!(
            shape.len() > usize::from(is_by_channel),
            Value,
            "{name:?} needs more dimensions than {} has",
            input.describe()
        );
        ensure!(norm.eps >= 0.0, Value, "{name:?} has an eps of {}, but that cannot be negative", norm.eps);
        ensure!(
            norm.statistics.is_none() || norm.kind == NormKind::Batch,
            Value,
            "only a batch normalisation takes a mean and a variance"
        );
        let last = shape.len() - 1;
        let (own, together): (_, Vec<usize>) = match norm.kind {
            NormKind::Layer | NormKind::Rms => (last..=last, vec![last]),
            NormKind::Batch => (1..=1, (0..=last).filter(|&dim| dim != 1).collect()),
            NormKind::Group(groups) => {
                let channels = shape[1];
                ensure!(
                    groups > 0 && channels.is_multiple_of(groups),
                    Value,
                    "{name:?} cannot divide {channels} channels into {groups} groups"
                );
                shape.splice(1..=1, [groups, channels / groups]);
                (1..=2, (2..shape.len()).collect())
            }
        };
        let parameters =
            (0..shape.len()).map(|dim| if own.contains(&dim) { shape[dim] } else { 1 }).collect();
        Ok(Layout {
            sharing: (0..shape.len()).filter(|dim| !own.contains(dim)).collect(),
            shape,
            together,
            parameters,
        })
    }

    fn parameter(&self, name: &str, what: &str, given: &Tensor) -> Result<Expr> {
        let len: usize = self.parameters.iter().product();
        ensure!(
            given.shape() == [len],
            Value,
            "{name:?} needs a {what} of shape [{len}], unlike {}",
            given.describe()
        );
        ensure!(
            given.element_type().is_float(),
            Type,
            "{name:?} needs a {what} of half or float, unlike {}",
            given.describe()
        );
        Ok(wide(&given.reshape(&self.parameters)?))
    }
}

fn wide(tensor: &Tensor) -> Expr {
    Expr::from(tensor).cast(Type::Float)
}

/// The input less its mean, and the inverse of its standard deviation.
struct Whitening {
    centred: Expr,
    inverse: Tensor,
}

impl Builder<'_> {
    fn mean(&mut self, part: &str, terms: &Tensor, op: ReduceOp, layout: &Layout) -> Result<Expr> {
        let total = self.part(part, |builder| builder.reduce(terms, &layout.together, op, Type::Float))?;
        let kept =
            (0..terms.rank()).map(|dim| if layout.together.contains(&dim) { 1 } else { terms.shape()[dim] });
        let count: usize = layout.together.iter().map(|&dim| terms.shape()[dim]).product();
        Ok(Expr::from(total.reshape(&kept.collect::<Vec<_>>())?) * (1.0 / count as f64))
    }

    fn whitening(&mut self, input: &Tensor, norm: &Norm, layout: &Layout) -> Result<Whitening> {
        let (centred, variance) = match &norm.statistics {
            Some([mean, variance]) => (
                wide(input) - layout.parameter(&self.name, "mean", mean)?,
                layout.parameter(&self.name, "variance", variance)?,
            ),
            None if norm.kind == NormKind::Rms => {
                (wide(input), self.mean("variance", input, ReduceOp::SquareAdd, layout)?)
            }
            None => {
                // Taking the mean out first keeps the variance exact where it is small beside the mean.
                let centred = wide(input) - self.mean("mean", input, ReduceOp::Add, layout)?;
                let centred = self.part("centre", |builder| {
                    builder.map_costed_as(&centred, input.element_type(), &[SIMPLE])
                })?;
                (Expr::from(&centred), self.mean("variance", &centred, ReduceOp::SquareAdd, layout)?)
            }
        };
        Ok(Whitening {
            centred,
            inverse: self.part("deviation", |builder| builder.map(&(variance + norm.eps).rsqrt()))?,
        })
    }
}

/// Normalises `input`, multiplies it by `gamma`, and adds any `beta`.
pub fn normalise(
    graph: &Graph,
    input: &Tensor,
    (gamma, beta): (&Tensor, Option<&Tensor>),
    norm: &Norm,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "norm", |builder| {
        let layout = Layout::new(&builder.name, input, norm)?;
        let gamma = layout.parameter(&builder.name, "gamma", gamma)?;
        let beta = beta.map(|beta| layout.parameter(&builder.name, "beta", beta)).transpose()?;
        let Whitening { centred, inverse } =
            builder.whitening(&input.reshape(&layout.shape)?, norm, &layout)?;
        let result = beta.into_iter().fold(centred * inverse * gamma, |scaled, beta| scaled + beta);
        builder
            .map_costed_as(&result.cast(input.element_type()), input.element_type(), &[SIMPLE; 3])?
            .reshape(input.shape())
    })
}

/// The gradients of [`normalise`], from that at its result. It finds the statistics again.
pub fn normalise_grad(
    graph: &Graph,
    gradient: &Tensor,
    (input, gamma): (&Tensor, &Tensor),
    norm: &Norm,
    program: &mut Sequence,
    name: &str,
) -> Result<NormGradients> {
    build(graph, program, name, "norm_grad", |builder| {
        let layout = Layout::new(&builder.name, input, norm)?;
        ensure!(
            gradient.shape() == input.shape(),
            Value,
            "{:?} needs a gradient of shape {:?}, unlike {}",
            builder.name,
            input.shape(),
            gradient.describe()
        );
        let (scale, gradient) =
            (layout.parameter(&builder.name, "gamma", gamma)?, gradient.reshape(&layout.shape)?);
        let Whitening { centred, inverse } =
            builder.whitening(&input.reshape(&layout.shape)?, norm, &layout)?;
        let whitened = centred * &inverse;
        let products = builder.part("gamma", |builder| builder.map(&(wide(&gradient) * &whitened)))?;
        let mut sum = |part, terms| {
            builder
                .part(part, |builder| {
                    builder.reduce(terms, &layout.sharing, ReduceOp::Add, gamma.element_type())
                })?
                .flatten()
        };
        let (at_gamma, at_beta) = (sum("gamma", &products)?, sum("beta", &gradient)?);

        let mut scaled = wide(&gradient) * &scale;
        // Statistics that were found from the input pass a part of the gradient back to all of it.
        if norm.statistics.is_none() {
            let terms = builder.map(&(Expr::from(&products) * &scale))?;
            let through_variance =
                whitened * builder.mean("through variance", &terms, ReduceOp::Add, &layout)?;
            if norm.kind != NormKind::Rms {
                let terms = builder.map(&scaled)?;
                scaled = Expr::from(&terms) - builder.mean("through mean", &terms, ReduceOp::Add, &layout)?;
            }
            scaled = scaled - through_variance;
        }
        let at_input = builder.map(&(scaled * inverse).cast(input.element_type()))?;
        Ok(NormGradients { input: at_input.reshape(input.shape())?, gamma: at_gamma, beta: at_beta })
    })
}
