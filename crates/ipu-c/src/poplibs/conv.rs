//! The convolutions of `poplin`. Their transforms become views, and the slide of one of the core's convolutions.

use ipu_core::ops::{self, ConvOptions};
use ipu_core::{Graph, Sequence, Tensor, Type};

use super::call::{LibraryCall, partials_type};
use super::conv_params::{ConvAxis, OperandAxis};
use super::field::{FIELD, check_shape, padded_with_zeros, trimmed, zeros};
use super::formats::with_own_metadata;
use crate::abi::{ErrorClass, Handle, Options, Origin, Owned, Result, Slice, Texts, TypeCode, refuse};

/// These steer PopLibs' planner towards choices that ours does not have.
const PLANNER_OPTIONS: [&str; 19] = [
    "disableSRForAMPVertices",
    "disableTransformations",
    "enableAmpHalfEnginesPlan",
    "enableConvDithering",
    "enableFastReduce",
    "enableMultiStageReduce",
    "enableSingleInputReduce",
    "enableTileLevelExpandDims",
    "experimental.convTransformsEstimates",
    "experimental.slicVmac16",
    "gatherConvOutput",
    "insertTransformsCycleCountProgs",
    "partialsType.interIPU",
    "partialsType.interTile",
    "pass",
    "planConstraints",
    "planConstraintsOutputFilename",
    "remapOutputTensor",
    "use128BitConvUnitLoad",
];

fn options(flags: &Texts) -> Result<ConvOptions> {
    let (mut flags, mut options) = (Options::new(flags), ConvOptions::default());
    options.partials_type = partials_type(&mut flags, "partialsType")?.unwrap_or(options.partials_type);
    if let Some(proportion) = flags.take("availableMemoryProportion")? {
        options.available_memory_proportion = proportion;
    }
    flags.finish("a convolution", &PLANNER_OPTIONS)?;
    Ok(options)
}

/// `poplin::ConvParams`, and the options of a call. The channels are those of one group.
#[repr(C)]
pub struct ConvLayer {
    in_type: TypeCode,
    out_type: TypeCode,
    batch: usize,
    groups: usize,
    in_channels: usize,
    out_channels: usize,
    axes: Slice<ConvAxis>,
    flags: Texts,
}

struct Layer {
    types: [Type; 2],
    batch: usize,
    in_channels: usize,
    out_channels: usize,
    axes: Vec<ConvAxis>,
    options: ConvOptions,
}

impl ConvLayer {
    fn get(&self) -> Result<Layer> {
        let (types, mut options) = ([self.in_type.get()?, self.out_type.get()?], options(&self.flags)?);
        (options.groups, options.out_type) = (self.groups, Some(types[1]));
        if !(1..=3).contains(&self.axes.len()) {
            refuse!(Library, "a convolution takes a field of one to three axes, not {}", self.axes.len());
        }
        let axes = self.axes.iter().map(|axis| axis.checked()).collect::<Result<_>>()?;
        let ConvLayer { batch, in_channels, out_channels, .. } = *self;
        Ok(Layer { types, batch, in_channels, out_channels, axes, options })
    }
}

/// Merges the dimension `dim` with the next.
fn merged(tensor: &Tensor, dim: usize) -> Result<Tensor> {
    let mut shape = tensor.shape().to_vec();
    shape[dim] *= shape.remove(dim + 1);
    Ok(tensor.reshape(&shape)?)
}

fn swapped(tensor: &Tensor, [first, second]: [usize; 2]) -> Result<Tensor> {
    let mut order: Vec<usize> = (0..tensor.rank()).collect();
    order.swap(first, second);
    Ok(tensor.dim_shuffle(&order)?)
}

/// Weights `[groups, outputs, inputs, *kernel]` with their two kinds of channels swapped, and their kernel reversed.
fn transposed_and_flipped(weights: &Tensor) -> Result<Tensor> {
    if weights.rank() < 3 {
        refuse!(
            Library,
            "weights have the shape [groups, outputs, inputs, *kernel], not {:?}",
            weights.shape()
        );
    }
    Ok((3..weights.rank()).try_fold(swapped(weights, [1, 2])?, |weights, dim| weights.reverse(dim))?)
}

/// Carries out the truncations and the flips of the last dimensions of a tensor.
fn viewed(tensor: &Tensor, axes: impl ExactSizeIterator<Item = OperandAxis>) -> Result<Tensor> {
    let mut view = tensor.clone();
    for (dim, axis) in (tensor.rank() - axes.len()..).zip(axes) {
        view = view.slice(axis.truncation[0]..axis.len - axis.truncation[1], dim)?;
        if axis.is_flipped {
            view = view.reverse(dim)?;
        }
    }
    Ok(view)
}

impl Layer {
    fn each<T>(&self, value: impl Fn(ConvAxis) -> T) -> Vec<T> {
        self.axes.iter().copied().map(value).collect()
    }

    fn shape(&self, first: &[usize], len: impl Fn(ConvAxis) -> usize) -> Vec<usize> {
        [first, &self.each(len)].concat()
    }

    fn input_shape(&self) -> Vec<usize> {
        self.shape(&[self.batch, self.options.groups * self.in_channels], |axis| axis.input.len)
    }

    fn weights_shape(&self) -> Vec<usize> {
        self.shape(&[self.options.groups, self.out_channels, self.in_channels], |axis| axis.kernel.len)
    }

    fn output_shape(&self) -> Vec<usize> {
        self.shape(&[self.batch, self.options.groups * self.out_channels], ConvAxis::output_len)
    }

    /// Whether every output is zero because no window meets the input.
    fn misses_input(&self) -> bool {
        self.axes.iter().any(|&axis| {
            let [before, after] = overhang(axis);
            let lengths = [axis.input.truncated(), axis.kernel.truncated(), axis.windows()];
            lengths.contains(&0) || before.min(after) <= -(axis.input.dilated() as i64)
        })
    }

    fn has_dilated_input(&self) -> bool {
        self.axes.iter().any(|axis| axis.input.dilation > 1 && axis.input.truncated() > 1)
    }

    /// The input and the options that the core's convolution takes, if the input is not dilated.
    fn direct(&self, input: &Tensor) -> Result<(Tensor, ConvOptions)> {
        let (mut input, mut options) =
            (viewed(input, self.axes.iter().map(|axis| axis.input))?, self.options.clone());
        options.slide.stride = self.each(|axis| axis.output.stride);
        options.slide.dilation = self.each(|axis| axis.kernel.dilation);
        (input, options.slide.padding) = trimmed(&input, &self.each(overhang))?;
        Ok((input, options))
    }

    /// A convolution of a dilated input is the gradient at the input of one that has a stride.
    ///
    /// That gradient covers every window that meets the input. Its padding leaves out those that are not wanted, and
    /// zeros stand for wanted windows that lie further out.
    fn transposed(
        &self,
        graph: &Graph,
        [input, weights]: [&Tensor; 2],
        program: &mut Sequence,
        name: &str,
    ) -> Result<Tensor> {
        let unwanted = self.each(|axis| overhang(axis).map(|side| axis.kernel.dilated() as i64 - 1 - side));
        let mut options = self.options.clone();
        options.slide.stride = self.each(|axis| axis.input.dilation);
        options.slide.dilation = self.each(|axis| axis.kernel.dilation);
        options.slide.padding =
            unwanted.iter().map(|sides| sides.map(|side| side.max(0) as usize).into()).collect();
        let mut shape = self.output_shape();
        for ((len, axis), (before, after)) in
            shape[FIELD..].iter_mut().zip(&self.axes).zip(&options.slide.padding)
        {
            *len = axis.input.dilated() + axis.kernel.dilated() - 1 - before - after;
        }
        let input = viewed(input, self.axes.iter().map(|axis| axis.input))?;
        let weights = merged(&transposed_and_flipped(weights)?, 0)?;
        let found = ops::conv_input_grad(graph, &input, &weights, &shape, &options, program, name)?;
        let beyond: Vec<_> = unwanted.iter().map(|sides| sides.map(|side| (-side).max(0) as usize)).collect();
        let mut result = padded_with_zeros(graph, &found, &beyond, program, name)?;
        for (dim, axis) in (FIELD..).zip(&self.axes) {
            result = result.step_by(axis.output.stride, dim)?;
        }
        Ok(result)
    }

    fn convolve(
        &self,
        graph: &Graph,
        [input, weights]: [&Tensor; 2],
        program: &mut Sequence,
        name: &str,
    ) -> Result<Tensor> {
        check_shape("the input of this convolution", input, self.types[0], &self.input_shape())?;
        check_shape("the weights of this convolution", weights, self.types[0], &self.weights_shape())?;
        if self.misses_input() {
            return zeros(graph, self.types[1], &self.output_shape(), program, name);
        }
        let weights = viewed(weights, self.axes.iter().map(|axis| axis.kernel))?;
        let result = if self.has_dilated_input() {
            self.transposed(graph, [input, &weights], program, name)?
        } else {
            let (input, options) = self.direct(input)?;
            ops::conv(graph, &input, &merged(&weights, 0)?, &options, program, name)?
        };
        padded_with_zeros(graph, &result, &self.each(|axis| axis.output.padding), program, name)
    }

    fn weight_gradient(
        &self,
        graph: &Graph,
        [gradient, input]: [&Tensor; 2],
        program: &mut Sequence,
        name: &str,
    ) -> Result<Tensor> {
        check_shape("the input of this convolution", input, self.types[0], &self.input_shape())?;
        check_shape("the gradient of this convolution", gradient, self.types[0], &self.output_shape())?;
        let groups = self.options.groups;
        let is_plain = |axis: &ConvAxis| {
            !axis.kernel.is_flipped && axis.kernel.truncation == [0, 0] && axis.output.padding == [0, 0]
        };
        // The core's own gradient is laid out as the weights are, so it is the better way where it applies.
        if self.axes.iter().all(is_plain) && !self.has_dilated_input() && !self.misses_input() {
            let (input, options) = self.direct(input)?;
            let shape = self.shape(&[groups * self.out_channels, self.in_channels], |axis| axis.kernel.len);
            let found = ops::conv_weight_grad(graph, gradient, &input, &shape, &options, program, name)?;
            return Ok(found.reshape(&self.weights_shape())?);
        }
        // The sum is over the batch, so the batch and the input's channels change places.
        let update = Layer {
            batch: self.in_channels,
            in_channels: self.batch,
            axes: self.each(ConvAxis::for_weight_gradient),
            options: self.options.clone(),
            ..*self
        };
        let by_group = |tensor: &Tensor, channels: usize| {
            tensor.reshape(&[&[tensor.shape()[0], groups, channels], &tensor.shape()[FIELD..]].concat())
        };
        let as_weights =
            |tensor: &Tensor| swapped(&swapped(&by_group(tensor, self.out_channels)?, [0, 1])?, [1, 2]);
        let input = merged(&swapped(&by_group(input, self.in_channels)?, [0, 2])?, 1)?;
        as_weights(&update.convolve(graph, [&input, &as_weights(gradient)?], program, name)?)
    }
}

/// How far the windows reach beyond each end of the dilated input. It is negative where they stop short.
fn overhang(axis: ConvAxis) -> [i64; 2] {
    let reach = axis.windows().saturating_sub(1) * axis.output.stride + axis.kernel.dilated();
    [-axis.first_tap(), axis.first_tap() + reach as i64 - axis.input.dilated() as i64]
}

/// Convolves. The weights may lack their dimension of groups if there is only one.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_conv(
    call: LibraryCall,
    input: Handle,
    weights: Handle,
    transposes_and_flips: bool,
    layer: ConvLayer,
) -> Owned {
    call.add_several(|graph, program, name| {
        let (layer, mut weights) = (layer.get()?, weights.tensor()?.clone());
        if weights.rank() == FIELD + layer.axes.len() {
            weights = weights.expand(&[0])?;
        }
        if transposes_and_flips {
            weights = transposed_and_flipped(&weights)?;
        }
        layer.convolve(graph, [input.tensor()?, &weights], program, name).map(Owned::new)
    })
}

/// The gradient at the weights of a convolution.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_conv_weight_gradient(
    call: LibraryCall,
    gradient: Handle,
    input: Handle,
    layer: ConvLayer,
) -> Owned {
    call.add_several(|graph, program, name| {
        layer
            .get()?
            .weight_gradient(graph, [gradient.tensor()?, input.tensor()?], program, name)
            .map(Owned::new)
    })
}

/// A view of weights as the convolution of `getGradientParams` takes them.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_transposed_weights(weights: Handle) -> Owned {
    ErrorClass::Library.guard(|| transposed_and_flipped(weights.tensor()?).map(Owned::new))
}

/// One of the tensors of a convolution.
#[repr(u8)]
#[allow(dead_code, missing_docs, reason = "C makes these")]
pub enum ConvPart {
    Input,
    Weights,
    Output,
}

/// A variable that is laid out for a convolution.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_conv_tensor(
    graph: Handle,
    part: ConvPart,
    layer: ConvLayer,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::Library, |name| {
        let (graph, layer) = (graph.graph()?, layer.get()?);
        // The core makes an input and weights together, so the one that is not wanted is given no elements.
        let create = |element_type, shapes: [&[usize]; 2]| {
            ops::create_conv_inputs(graph, element_type, shapes, [name; 2], &ConvOptions::default())
        };
        let activations = |element_type, shape: Vec<usize>| {
            create(element_type, [&shape, &layer.shape(&[0, shape[1]], |_| 1)]).map(|(input, _)| input)
        };
        let variable = match part {
            ConvPart::Input => activations(layer.types[0], layer.input_shape())?,
            ConvPart::Output => activations(layer.types[1], layer.output_shape())?,
            ConvPart::Weights => {
                let shapes = [0, layer.options.groups * layer.out_channels]
                    .map(|first| layer.shape(&[first, layer.in_channels], |axis| axis.kernel.len));
                create(layer.types[0], [&shapes[0], &shapes[1]])?.1.reshape(&layer.weights_shape())?
            }
        };
        with_own_metadata(graph, variable, name).map(Owned::new)
    })
}

/// Refuses options that a convolution would refuse.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poplin_conv_check_options(flags: Texts) {
    ErrorClass::Library.guard(|| options(&flags).map(drop))
}
