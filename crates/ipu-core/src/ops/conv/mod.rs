//! Convolutions. Each gradient is a convolution too, of other views of the same tensors.

mod shapes;
mod shortcut;
mod steps;

pub use self::shapes::Slide;
use self::shapes::weights_by_group;
pub(super) use self::shapes::{Geometry, activations_by_group};
use self::steps::Convolution;
use super::builder::{Builder, build};
use super::product::{FIELD, Sliding};
use crate::graph::{Graph, LinearMapping, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::{Tensor, count_elements};

/// The options of [`conv`] and its gradients.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConvOptions {
    /// The stride, the padding with zeros, and the dilation.
    pub slide: Slide,
    /// The channels of the input and of the result fall into this many groups, which do not mix. The default is 1.
    pub groups: usize,
    /// The type of the running sums: `float`, or for `half` inputs also `half`. Those of quarters are always `half`.
    pub partials_type: Type,
    /// The type of the result. The default is that of the inputs, or `half` for quarters.
    pub out_type: Option<Type>,
    /// The share of each tile's memory that the plan aims to keep its temporaries within. The default is 0.6.
    pub available_memory_proportion: f64,
}

impl Default for ConvOptions {
    fn default() -> Self {
        ConvOptions {
            slide: Slide::default(),
            groups: 1,
            partials_type: Type::Float,
            out_type: None,
            available_memory_proportion: 0.6,
        }
    }
}

/// Checks the shapes of an input and of weights. Returns the geometry and the shape of the result.
fn layer(
    name: &str,
    input: &[usize],
    weights: &[usize],
    options: &ConvOptions,
) -> Result<(Geometry, Vec<usize>)> {
    ensure!(
        input.len() == weights.len(),
        Value,
        "{name} takes an input and weights of one rank, not shapes {input:?} and {weights:?}"
    );
    count_elements(weights)?;
    let (geometry, groups) =
        (Geometry::new(name, input, weights.get(2..).unwrap_or(&[]), &options.slide)?, options.groups);
    for (what, channels) in [("input", input[1]), ("output", weights[0])] {
        ensure!(
            groups > 0 && channels.is_multiple_of(groups),
            Value,
            "{name} cannot divide {channels} {what} channels into {groups} groups"
        );
    }
    ensure!(
        weights[1] == input[1] / groups,
        Value,
        "{name} has weights for {} input channels in each group, but {} channels in {groups} groups make {}",
        weights[1],
        input[1],
        input[1] / groups
    );
    let result = geometry.shape([input[0], weights[0]], geometry.windows);
    count_elements(&result).map(|_| (geometry, result))
}

fn check_gradient(name: &str, gradient: &Tensor, shape: &[usize]) -> Result<()> {
    ensure!(
        gradient.shape() == shape,
        Value,
        "{name} needs a gradient of shape {shape:?}, unlike {}",
        gradient.describe()
    );
    Ok(())
}

/// An unmapped variable of shape `[first, channels, *field]` that is stored with its channels last.
///
/// A tile then has whole stretches of channels, which is what the matrix unit takes.
pub(super) fn channels_last(
    graph: &Graph,
    element_type: Type,
    shape: &[usize],
    name: &str,
) -> Result<Tensor> {
    let stored =
        graph.add_variable(element_type, &[&shape[..1], &shape[2..], &shape[1..2]].concat(), name)?;
    let last = shape.len() - 1;
    stored.dim_shuffle(&[0, last].into_iter().chain(1..last).collect::<Vec<_>>())
}

/// Spreads a tensor evenly over the tiles, in the order in which it is stored.
///
/// Equal shapes then lie alike, so the sum of two layers' results needs no exchange.
pub(super) fn spread(graph: &Graph, tensor: &Tensor, least: Option<usize>) -> Result<()> {
    let mapping = LinearMapping { min_elements_per_tile: least, ..LinearMapping::default() };
    graph.map_linearly(&tensor.dim_shuffle(&tensor.dims_by_distance()?)?, &mapping)
}

/// Adds an input and weights for [`conv`], which are laid out for it.
pub fn create_conv_inputs(
    graph: &Graph,
    element_type: Type,
    shapes: [&[usize]; 2],
    names: [&str; 2],
    options: &ConvOptions,
) -> Result<(Tensor, Tensor)> {
    layer("conv", shapes[0], shapes[1], options)?;
    steps::problem(graph, [[1; 4]; 4], element_type, options)?;
    let add = |index: usize| {
        let variable = channels_last(graph, element_type, shapes[index], names[index])?;
        spread(graph, &variable, None).map(|()| variable)
    };
    graph.transaction(|| Ok((add(0)?, add(1)?)))
}

/// The shape of what [`conv`] gives for an input and weights of these shapes.
pub fn conv_shape(shapes: [&[usize]; 2], options: &ConvOptions) -> Result<Vec<usize>> {
    Ok(layer("conv", shapes[0], shapes[1], options)?.1)
}

/// Correlates `[batch, channels, *field]` with weights `[outputs, channels / groups, *kernel]`, as ONNX and PyTorch do.
///
/// ```
/// use ipu_core::ops::{ConvOptions, conv, create_conv_inputs};
/// use ipu_core::{Graph, IpuModel, Sequence, Type};
///
/// let (graph, mut program) = (Graph::new(IpuModel::default().create_device()?.target()), Sequence::new());
/// let mut options = ConvOptions::default();
/// options.slide.stride = vec![2];
/// let (x, w) = create_conv_inputs(&graph, Type::Half, [&[4, 3, 33, 33], &[16, 3, 3, 3]], ["x", "w"], &options)?;
/// assert_eq!(conv(&graph, &x, &w, &options, &mut program, "")?.shape(), [4, 16, 16, 16]);
/// # Ok::<(), ipu_core::Error>(())
/// ```
pub fn conv(
    graph: &Graph,
    input: &Tensor,
    weights: &Tensor,
    options: &ConvOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let (geometry, shape) = layer("conv", input.shape(), weights.shape(), options)?;
    build(graph, program, name, "conv", |builder| {
        let out = builder.conv_result([input, weights], &shape, options)?;
        builder.convolve(
            options,
            &out,
            Convolution {
                input: activations_by_group(input, options.groups, geometry.field)?,
                weights: weights_by_group(weights, options.groups, geometry.taps)?,
                out: activations_by_group(&out, options.groups, geometry.windows)?,
                sliding: geometry.sliding,
            },
        )?;
        Ok(out)
    })
}

/// The gradient at the input of a [`conv`], from that at its result. This is also a transposed convolution.
pub fn conv_input_grad(
    graph: &Graph,
    gradient: &Tensor,
    weights: &Tensor,
    input_shape: &[usize],
    options: &ConvOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let (geometry, shape) = layer("conv_input_grad", input_shape, weights.shape(), options)?;
    check_gradient("conv_input_grad", gradient, &shape)?;
    build(graph, program, name, "conv_input_grad", |builder| {
        let out = builder.conv_result([gradient, weights], input_shape, options)?;
        let transposed = weights_by_group(weights, options.groups, geometry.taps)?.dim_shuffle(&SWAPPED)?;
        let backwards = |axis: usize| {
            let Sliding { stride, dilation, before, .. } = geometry.sliding[axis];
            Sliding {
                stride: 1,
                dilation,
                spacing: stride,
                before: ((geometry.taps[axis] - 1) * dilation) as isize - before,
            }
        };
        builder.convolve(
            options,
            &out,
            Convolution {
                input: activations_by_group(gradient, options.groups, geometry.windows)?,
                weights: FIELD.into_iter().try_fold(transposed, |weights, axis| weights.reverse(axis))?,
                out: activations_by_group(&out, options.groups, geometry.field)?,
                sliding: std::array::from_fn(backwards),
            },
        )?;
        Ok(out)
    })
}

/// Swaps the outer axis with the channels.
const SWAPPED: [usize; 6] = [0, 5, 2, 3, 4, 1];

/// The gradient at the weights of a [`conv`], from that at its result.
pub fn conv_weight_grad(
    graph: &Graph,
    gradient: &Tensor,
    input: &Tensor,
    weights_shape: &[usize],
    options: &ConvOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let (geometry, shape) = layer("conv_weight_grad", input.shape(), weights_shape, options)?;
    check_gradient("conv_weight_grad", gradient, &shape)?;
    build(graph, program, name, "conv_weight_grad", |builder| {
        let out = builder.conv_result([input, gradient], weights_shape, options)?;
        // The sum is over the batch, so that serves as the channels, and the gradient serves as the kernel.
        builder.convolve(
            options,
            &out,
            Convolution {
                input: activations_by_group(input, options.groups, geometry.field)?.dim_shuffle(&SWAPPED)?,
                weights: activations_by_group(gradient, options.groups, geometry.windows)?
                    .dim_shuffle(&SWAPPED)?,
                out: weights_by_group(&out, options.groups, geometry.taps)?.dim_shuffle(&SWAPPED)?,
                sliding: geometry.sliding.map(|each| Sliding {
                    stride: each.dilation,
                    dilation: each.stride,
                    ..each
                }),
            },
        )?;
        Ok(out)
    })
}

impl Builder<'_> {
    fn conv_result(&self, [a, b]: [&Tensor; 2], shape: &[usize], options: &ConvOptions) -> Result<Tensor> {
        self.check_inputs([a, b])?;
        ensure!(
            a.element_type() == b.element_type(),
            Type,
            "{:?} cannot take {} and {}: their types differ",
            self.name,
            a.describe(),
            b.describe()
        );
        let output = steps::problem(self.graph, [[1; 4]; 4], a.element_type(), options)?.output;
        channels_last(self.graph, output, shape, &self.name)
    }
}
