//! Convolution, pooling, normalisation, quarters and the floating-point control.

use ipu_core::ops::{self, ConvOptions, Norm, NormKind, Pool, PoolOp, Slide};
use ipu_core::{FloatingPointBehaviour, Metadata, QuarterFormat, QuarterMetadata};
use pyo3::prelude::*;

use crate::arguments::{AnyType, Choice, Integer, Integers, choice};
use crate::error::{Result, fail};
use crate::graph::Graph;
use crate::ops::{OperationCall, given};
use crate::tensor::Tensor;

choice!(PoolOp { MAX = Max, AVERAGE = Average, SUM = Sum });
choice!(QuarterFormat { F143 = F143, F152 = F152 });

/// The stride, the padding before and after, and the dilation.
type SlideArguments = (Integers, Integers, Integers, Integers);
/// Then the groups, the type of the partials, that of the result, and the available proportion of memory.
type ConvArguments = (SlideArguments, Integer, AnyType, Option<AnyType>, f64);
type PoolArguments<'py> = (Bound<'py, PyAny>, Integers, SlideArguments);
/// The kind, the groups, eps, and any mean and variance.
type NormArguments<'py> = (String, Integer, f64, Option<[PyRef<'py, Tensor>; 2]>);

fn slide((stride, before, after, dilation): SlideArguments) -> Result<Slide> {
    let mut slide = Slide::default();
    slide.stride = stride.counts("a stride")?;
    slide.padding = before.counts("padding")?.into_iter().zip(after.counts("padding")?).collect();
    slide.dilation = dilation.counts("a dilation")?;
    Ok(slide)
}

fn conv_options((sliding, groups, partials, out_type, proportion): ConvArguments) -> Result<ConvOptions> {
    let mut options = ConvOptions::default();
    (options.slide, options.groups) = (slide(sliding)?, groups.count("groups")?);
    (options.partials_type, options.out_type) = (partials.0, out_type.map(|given| given.0));
    options.available_memory_proportion = proportion;
    Ok(options)
}

fn pool((op, window, sliding): PoolArguments) -> Result<Pool> {
    let mut pool = Pool::new(PoolOp::parse(&op)?, &window.counts("a window")?);
    pool.slide = slide(sliding)?;
    Ok(pool)
}

fn norm((kind, groups, eps, statistics): NormArguments) -> Result<Norm> {
    let mut norm = Norm::new(match kind.as_str() {
        "layer" => NormKind::Layer,
        "rms" => NormKind::Rms,
        "group" => NormKind::Group(groups.count("groups")?),
        _ => NormKind::Batch,
    });
    (norm.eps, norm.statistics) = (eps, statistics.map(|both| both.map(|each| each.0.clone())));
    Ok(norm)
}

/// A `QuarterMetadata`, or a tensor of one byte.
pub fn metadata(given: &Bound<PyAny>) -> Result<Metadata> {
    if let Ok(byte) = given.cast::<Tensor>() {
        return Ok(Metadata::Tensor(byte.get().0.clone()));
    }
    let (Ok(format), Ok(scale)) = (given.getattr("format"), given.getattr("scale")) else {
        fail!(Type, "metadata is a QuarterMetadata or a tensor of one byte, not {}", given.repr()?)
    };
    Ok(Metadata::Fixed(QuarterMetadata::new(QuarterFormat::parse(&format)?, scale.extract()?)?))
}

/// The byte of a `QuarterMetadata`, and the number that each quarter stands for with it.
#[pyfunction]
pub fn describe_quarters(given: &Bound<PyAny>) -> Result<(u8, Vec<f32>)> {
    let Metadata::Fixed(fixed) = metadata(given)? else {
        fail!(Type, "the host cannot read a tensor's metadata")
    };
    Ok((fixed.to_byte(), (0..=u8::MAX).map(|bits| fixed.decode(bits)).collect()))
}

/// The quarter that is nearest to each value.
#[pyfunction]
pub fn encode_quarters<'py>(
    values: numpy::PyReadonlyArray1<'py, f32>,
    byte: u8,
    nan_on_overflow: bool,
) -> Bound<'py, numpy::PyArray1<u8>> {
    let encode = |&value: &f32| QuarterMetadata::from_byte(byte).encode(value, nan_on_overflow);
    numpy::PyArray1::from_iter(values.py(), values.as_array().iter().map(encode))
}

/// Adds an input and weights that are laid out for `conv`.
#[pyfunction]
pub fn create_conv_inputs(
    graph: &Graph,
    r#type: AnyType,
    shapes: [Integers; 2],
    names: [String; 2],
    options: ConvArguments,
) -> Result<(Tensor, Tensor)> {
    let (x, w, names) =
        (shapes[0].counts("a length")?, shapes[1].counts("a length")?, names.each_ref().map(String::as_str));
    let (x, w) = ops::create_conv_inputs(&graph.0, r#type.0, [&x, &w], names, &conv_options(options)?)?;
    Ok((Tensor(x), Tensor(w)))
}

/// Adds a table that is laid out for `multi_slice`.
#[pyfunction]
pub fn create_embedding_table(
    graph: &Graph,
    r#type: AnyType,
    shape: Integers,
    indices: Integer,
    name: &str,
) -> Result<Tensor> {
    Ok(Tensor(ops::create_embedding_table(
        &graph.0,
        r#type.0,
        &shape.counts("a length")?,
        indices.count("num_indices")?,
        name,
    )?))
}

/// One call of a layer of a network.
#[pyclass(module = "ipupy._native", frozen)]
pub struct LayerCall(OperationCall);

#[pymethods]
impl LayerCall {
    #[new]
    fn new(graph: &Bound<PyAny>, prog: &Bound<PyAny>, name: String) -> Result<LayerCall> {
        OperationCall::new(graph, prog, name).map(LayerCall)
    }

    fn conv(&self, x: &Tensor, w: &Tensor, options: ConvArguments, out: Option<&Tensor>) -> Result<Tensor> {
        let options = conv_options(options)?;
        self.0.add(|call| call.conv(&x.0, &w.0, &options, given(out))).map(Tensor)
    }

    fn conv_input_grad(
        &self,
        grad: &Tensor,
        w: &Tensor,
        shape: Integers,
        options: ConvArguments,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (shape, options) = (shape.counts("a length")?, conv_options(options)?);
        self.0.add(|call| call.conv_input_grad(&grad.0, &w.0, &shape, &options, given(out))).map(Tensor)
    }

    fn conv_weight_grad(
        &self,
        grad: &Tensor,
        x: &Tensor,
        shape: Integers,
        options: ConvArguments,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (shape, options) = (shape.counts("a length")?, conv_options(options)?);
        self.0.add(|call| call.conv_weight_grad(&grad.0, &x.0, &shape, &options, given(out))).map(Tensor)
    }

    fn pool(&self, x: &Tensor, options: PoolArguments, out: Option<&Tensor>) -> Result<Tensor> {
        let options = pool(options)?;
        self.0.add(|call| call.pool(&x.0, &options, given(out))).map(Tensor)
    }

    fn pool_grad(
        &self,
        grad: &Tensor,
        x: &Tensor,
        options: PoolArguments,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let options = pool(options)?;
        self.0.add(|call| call.pool_grad(&grad.0, &x.0, &options, given(out))).map(Tensor)
    }

    fn normalise(
        &self,
        x: &Tensor,
        gamma: &Tensor,
        beta: Option<&Tensor>,
        options: NormArguments,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let options = norm(options)?;
        self.0.add(|call| call.normalise(&x.0, (&gamma.0, given(beta)), &options, given(out))).map(Tensor)
    }

    fn normalise_grad(
        &self,
        grad: &Tensor,
        x: &Tensor,
        gamma: &Tensor,
        options: NormArguments,
    ) -> Result<(Tensor, Tensor, Tensor)> {
        let options = norm(options)?;
        let gradients = self.0.add(|call| call.normalise_grad(&grad.0, (&x.0, &gamma.0), &options))?;
        Ok((Tensor(gradients.input), Tensor(gradients.gamma), Tensor(gradients.beta)))
    }

    fn cumsum(&self, t: &Tensor, dim: Integer, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dim.dim()?;
        self.0.add(|call| call.cumsum(&t.0, dim, given(out))).map(Tensor)
    }

    fn cast_to_quarter(&self, t: &Tensor, format: &Bound<PyAny>, out: Option<&Tensor>) -> Result<Tensor> {
        let format = metadata(format)?;
        self.0.add(|call| call.cast_to_quarter(&t.0, &format, given(out))).map(Tensor)
    }

    fn set_behaviour(&self, settings: [Option<bool>; 5]) -> Result<()> {
        let mut to = FloatingPointBehaviour::default();
        [to.invalid, to.divide_by_zero, to.overflow, to.stochastic_rounding, to.nan_on_overflow] = settings;
        self.0.add(|call| call.set_floating_point_behaviour(to))
    }
}
