//! The built-in operations. `ipupy.ops` gives them their Python signatures.

use ipu_core::dynamic::{self, Operator, lock};
use ipu_core::ops::{
    self, Activation, Loss, LossScales, MatMulOptions, Padding, PaddingTiles, ReduceOp, ReduceOptions,
    Scalar, Scales, SortOrder, TopKOptions, Update,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arguments::{AnyType, Choice, Integer, Integers, choice, credited};
use crate::error::{Result, fail};
use crate::graph::Graph;
use crate::number::AnyNumber;
use crate::program::Sequence;
use crate::tensor::Tensor;

choice!(ReduceOp { ADD = Add, MUL = Mul, MIN = Min, MAX = Max, SQUARE_ADD = SquareAdd, LOGICAL_AND = LogicalAnd, LOGICAL_OR = LogicalOr, LOG_ADD = LogAdd });
choice!(Activation { SIGMOID = Sigmoid, HARD_SIGMOID = HardSigmoid, RELU = Relu, TANH = Tanh, GELU = Gelu, GELU_ERF = GeluErf, SWISH = Swish, SOFTMAX = Softmax, SCALED_SOFTMAX = ScaledSoftmax });
choice!(Loss { SUM_SQUARED = SumSquared, CROSS_ENTROPY = CrossEntropy });
choice!(Update { REPLACE = Replace, ADD = Add, MUL = Mul, MAX = Max });

/// The record of each element-wise operator, from which its Python functions are generated.
#[pyfunction]
pub fn operators(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let describe = |operator: &Operator| {
        let record = PyDict::new(py);
        record.set_item("name", operator.name)?;
        record.set_item("operands", operator.operands)?;
        record.set_item("doc", operator.doc)?;
        record.set_item("category", operator.category)?;
        record.set_item("cpp_function", operator.cpp_function)?;
        record.set_item("cpp_class", operator.cpp_class)?;
        Ok(record)
    };
    Operator::all().map(describe).collect()
}

/// The core's expression, which `ipupy.ops.expr.Expr` wraps.
#[pyclass(module = "ipupy._native", frozen)]
pub struct Formula(ops::Expr);

#[pymethods]
impl Formula {
    #[new]
    fn new(leaf: &Bound<PyAny>) -> PyResult<Formula> {
        Ok(Formula(match leaf.cast::<Tensor>() {
            Ok(tensor) => (&tensor.get().0).into(),
            Err(_) => leaf.extract::<AnyNumber>()?.0.into(),
        }))
    }

    #[staticmethod]
    fn apply(name: &str, operands: Vec<PyRef<Formula>>) -> Result<Formula> {
        let operands: Vec<ops::Expr> = operands.iter().map(|operand| operand.0.clone()).collect();
        Ok(Formula(Operator::find(name)?.apply(&operands)?))
    }

    fn cast(&self, r#type: AnyType) -> Formula {
        Formula(self.0.clone().cast(r#type.0))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// An `out=`, as the core takes it.
pub fn given(out: Option<&Tensor>) -> Option<&ipu_core::Tensor> {
    out.map(|out| &out.0)
}

fn scalar(value: &Bound<PyAny>) -> PyResult<Scalar> {
    Ok(match value.cast::<Tensor>() {
        Ok(tensor) => Scalar::Tensor(tensor.get().0.clone()),
        Err(_) => Scalar::Number(value.extract::<AnyNumber>()?.0),
    })
}

/// A view with padding around it.
#[pyfunction]
pub fn pad(
    graph: &Graph,
    t: &Tensor,
    widths: Vec<(i64, i64)>,
    mode: &str,
    value: &Bound<PyAny>,
) -> Result<Tensor> {
    let value = scalar(value)?;
    let padding = match (mode, &value) {
        ("constant", Scalar::Number(number)) => Padding::Constant(&graph.0, *number, PaddingTiles::Nearest),
        ("constant", Scalar::Tensor(element)) => Padding::Element(element),
        ("edge", _) => Padding::Edge,
        ("reflect", _) => Padding::Reflect,
        _ => fail!(Value, "the mode of padding is \"constant\", \"edge\" or \"reflect\", not {mode:?}"),
    };
    Ok(Tensor(ops::pad(&t.0, &widths, padding)?))
}

fn sort_order(descending: bool) -> SortOrder {
    if descending { SortOrder::Descending } else { SortOrder::Ascending }
}

/// The type of the partials, the type of the result, and the available proportion of memory.
type MatMulArguments = (AnyType, Option<AnyType>, f64);

fn matmul_options((partials_type, out_type, proportion): MatMulArguments) -> MatMulOptions {
    let mut options = MatMulOptions::default();
    options.partials_type = partials_type.0;
    options.out_type = out_type.map(|given| given.0);
    options.available_memory_proportion = proportion;
    options
}

/// Adds operands that are laid out for `matmul`.
#[pyfunction]
pub fn create_matmul_inputs(
    graph: &Graph,
    r#type: AnyType,
    shapes: [Integers; 2],
    names: [String; 2],
    options: MatMulArguments,
) -> Result<(Tensor, Tensor)> {
    let (a, b) = (shapes[0].counts("a length")?, shapes[1].counts("a length")?);
    let names = names.each_ref().map(String::as_str);
    let (a, b) = ops::create_matmul_inputs(&graph.0, r#type.0, [&a, &b], names, &matmul_options(options))?;
    Ok((Tensor(a), Tensor(b)))
}

/// A graph, a Sequence to append to, and a name for the steps.
#[pyclass(module = "ipupy._native", frozen)]
pub struct OperationCall {
    graph: ipu_core::Graph,
    program: Py<Sequence>,
    name: String,
}

impl OperationCall {
    pub fn add<T>(&self, operation: impl FnOnce(dynamic::OperationCall) -> ipu_core::Result<T>) -> Result<T> {
        Ok(credited(|| {
            operation(dynamic::OperationCall::new(&self.graph, &mut lock(&self.program.get().0), &self.name))
        })??)
    }

    /// Adds an operation that has two results. `what` names them, for the error that `out` is no pair.
    fn add_pair(
        &self,
        out: Option<&Bound<PyAny>>,
        what: &str,
        operation: impl FnOnce(
            dynamic::OperationCall,
            [Option<&ipu_core::Tensor>; 2],
        ) -> ipu_core::Result<(ipu_core::Tensor, ipu_core::Tensor)>,
    ) -> Result<(Tensor, Tensor)> {
        // A Tensor of two rows is a sequence too, but its rows are not what the caller meant.
        let is_tensor = out.is_some_and(|out| out.is_instance_of::<Tensor>());
        let pair = out.map(|out| out.extract::<[Option<PyRef<Tensor>>; 2]>()).transpose();
        let (Ok(pair), false) = (pair, is_tensor) else {
            fail!(Type, "out is a pair for {what}, each a Tensor or None")
        };
        let pair = pair.unwrap_or_default();
        let (first, second) =
            self.add(|call| operation(call, pair.each_ref().map(|out| given(out.as_deref()))))?;
        Ok((Tensor(first), Tensor(second)))
    }
}

#[pymethods]
impl OperationCall {
    #[new]
    pub fn new(graph: &Bound<PyAny>, prog: &Bound<PyAny>, name: String) -> Result<OperationCall> {
        match (graph.cast::<Graph>(), prog.cast::<Sequence>()) {
            (Ok(graph), Ok(program)) => {
                Ok(OperationCall { graph: graph.get().0.clone(), program: program.clone().unbind(), name })
            }
            _ => fail!(
                Type,
                "an operation takes a Graph first and a Sequence last, not {} and {}",
                graph.get_type().name()?,
                prog.get_type().name()?
            ),
        }
    }

    fn map(&self, formula: &Formula, out: Option<&Tensor>) -> Result<Tensor> {
        self.add(|call| call.map(&formula.0, given(out))).map(Tensor)
    }

    fn fill(&self, t: &Tensor, value: &Formula) -> Result<Tensor> {
        self.map(value, Some(t))
    }

    fn iota(&self, t: &Tensor, start: Integer) -> Result<()> {
        self.add(|call| call.iota(&t.0, start.0))
    }

    fn reduce(
        &self,
        t: &Tensor,
        dims: Integers,
        op: &Bound<PyAny>,
        options: (Option<AnyType>, Option<Bound<PyAny>>, bool),
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (dims, op, (out_type, scale, update)) = (dims.dims()?, ReduceOp::parse(op)?, options);
        let mut options = ReduceOptions::default();
        options.out_type = out_type.map(|given| given.0);
        options.scale = scale.as_ref().map(scalar).transpose()?;
        options.update = update;
        self.add(|call| call.reduce_with(&t.0, &dims, op, &options, given(out))).map(Tensor)
    }

    fn scaled_add(
        &self,
        a: &Tensor,
        b: &Tensor,
        scale_a: Option<&Bound<PyAny>>,
        scale_b: &Bound<PyAny>,
    ) -> Result<()> {
        let mut scales = Scales::new(scalar(scale_b)?);
        scales.a = scale_a.map(scalar).transpose()?;
        self.add(|call| call.scaled_add(&a.0, &b.0, &scales))
    }

    fn arg_max(&self, t: &Tensor, dim: Integer, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dim.dim()?;
        self.add(|call| call.arg_max(&t.0, dim, given(out))).map(Tensor)
    }

    fn matmul(
        &self,
        a: &Tensor,
        b: &Tensor,
        options: MatMulArguments,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.add(|call| call.matmul(&a.0, &b.0, &matmul_options(options), given(out))).map(Tensor)
    }

    fn dynamic_slice(
        &self,
        t: &Tensor,
        offset: &Tensor,
        dims: Integers,
        sizes: Integers,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (dims, sizes) = (dims.dims()?, sizes.counts("a size")?);
        self.add(|call| call.dynamic_slice(&t.0, &offset.0, &dims, &sizes, given(out))).map(Tensor)
    }

    fn dynamic_update(&self, t: &Tensor, update: &Tensor, offset: &Tensor, dims: Integers) -> Result<()> {
        let dims = dims.dims()?;
        self.add(|call| call.dynamic_update(&t.0, &update.0, &offset.0, &dims))
    }

    fn multi_slice(&self, t: &Tensor, rows: &Tensor, out: Option<&Tensor>) -> Result<Tensor> {
        self.add(|call| call.multi_slice(&t.0, &rows.0, given(out))).map(Tensor)
    }

    fn multi_update_add(&self, t: &Tensor, updates: &Tensor, rows: &Tensor) -> Result<()> {
        self.add(|call| call.multi_update_add(&t.0, &updates.0, &rows.0))
    }

    fn one_hot(
        &self,
        indices: &Tensor,
        num_classes: Integer,
        r#type: AnyType,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let classes = num_classes.count("num_classes")?;
        self.add(|call| call.one_hot(&indices.0, classes, r#type.0, given(out))).map(Tensor)
    }

    fn softmax(&self, t: &Tensor, dim: Integer, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dim.dim()?;
        self.add(|call| call.softmax(&t.0, dim, given(out))).map(Tensor)
    }

    fn log_softmax(&self, t: &Tensor, dim: Integer, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dim.dim()?;
        self.add(|call| call.log_softmax(&t.0, dim, given(out))).map(Tensor)
    }

    fn softmax_cross_entropy(
        &self,
        logits: &Tensor,
        labels: &Tensor,
        out: Option<&Bound<PyAny>>,
    ) -> Result<(Tensor, Tensor)> {
        self.add_pair(out, "the loss and the gradient", |call, out| {
            call.softmax_cross_entropy(&logits.0, &labels.0, out)
        })
    }

    fn arg_min(&self, t: &Tensor, dim: Integer, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dim.dim()?;
        self.add(|call| call.arg_min(&t.0, dim, given(out))).map(Tensor)
    }

    fn matmul_acc(
        &self,
        c: &Tensor,
        scale: &Bound<PyAny>,
        a: &Tensor,
        b: &Tensor,
        options: MatMulArguments,
    ) -> Result<()> {
        let scale = scalar(scale)?;
        self.add(|call| call.matmul_acc(&c.0, &scale, [&a.0, &b.0], &matmul_options(options)))
    }

    fn multi_update(&self, t: &Tensor, updates: &Tensor, rows: &Tensor, op: &Bound<PyAny>) -> Result<()> {
        let how = Update::parse(op)?;
        self.add(|call| call.multi_update(&t.0, &updates.0, &rows.0, how))
    }

    fn sort(&self, t: &Tensor, dim: Integer, descending: bool, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dim.dim()?;
        self.add(|call| call.sort(&t.0, dim, sort_order(descending), given(out))).map(Tensor)
    }

    fn sort_key_value(
        &self,
        keys: &Tensor,
        values: &Tensor,
        dim: Integer,
        descending: bool,
        out: Option<&Bound<PyAny>>,
    ) -> Result<(Tensor, Tensor)> {
        let (dim, order) = (dim.dim()?, sort_order(descending));
        self.add_pair(out, "the keys and the values", |call, out| {
            call.sort_key_value(&keys.0, &values.0, dim, order, out)
        })
    }

    fn top_k(
        &self,
        t: &Tensor,
        k: Integer,
        dim: Integer,
        largest: bool,
        out: Option<&Bound<PyAny>>,
    ) -> Result<(Tensor, Tensor)> {
        let (k, dim, mut options) = (k.count("k")?, dim.dim()?, TopKOptions::default());
        options.largest = largest;
        self.add_pair(out, "the values and the indices", |call, out| {
            call.top_k(&t.0, None, k, dim, &options, out)
        })
    }

    fn activation(&self, t: &Tensor, kind: &Bound<PyAny>, out: Option<&Tensor>) -> Result<Tensor> {
        let kind = Activation::parse(kind)?;
        self.add(|call| call.activation(&t.0, kind, given(out))).map(Tensor)
    }

    fn activation_grad(
        &self,
        t: &Tensor,
        gradient: &Tensor,
        kind: &Bound<PyAny>,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let kind = Activation::parse(kind)?;
        self.add(|call| call.activation_grad(&t.0, &gradient.0, kind, given(out))).map(Tensor)
    }

    fn loss(
        &self,
        outputs: &Tensor,
        labels: &Tensor,
        kind: &Bound<PyAny>,
        scales: [Option<PyRef<Tensor>>; 2],
        out: Option<&Bound<PyAny>>,
    ) -> Result<(Tensor, Tensor)> {
        let (kind, mut options) = (Loss::parse(kind)?, LossScales::default());
        [options.deltas, options.outputs] = scales.map(|scale| given(scale.as_deref()).cloned());
        self.add_pair(out, "the loss and the deltas", |call, out| {
            call.loss(&outputs.0, &labels.0, kind, &options, out)
        })
    }

    fn count_correct(&self, outputs: &Tensor, labels: &Tensor, count: &Tensor) -> Result<()> {
        self.add(|call| call.count_correct(&outputs.0, &labels.0, &count.0))
    }
}
