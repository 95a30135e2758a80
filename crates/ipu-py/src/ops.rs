//! The built-in operations. `ipupy.ops` gives them their Python signatures.

use ipu_core::dynamic::lock;
use ipu_core::ops::{self, BinaryOp, MatMulOptions, Number, ReduceOp, UnaryOp};
use pyo3::prelude::*;

use crate::arguments::{AnyType, Choice, Integer, Integers, choice, extract_with};
use crate::error::{Result, fail};
use crate::graph::Graph;
use crate::program::Sequence;
use crate::tensor::{Tensor, dimension, dimensions};

choice!(ReduceOp { ADD = Add, MUL = Mul, MIN = Min, MAX = Max, SQUARE_ADD = SquareAdd, LOGICAL_AND = LogicalAnd, LOGICAL_OR = LogicalOr });

pub struct AnyNumber(Number);

extract_with!(AnyNumber, |object| match (object.extract(), object.extract(), object.extract()) {
    (Ok(truth), ..) => Ok(AnyNumber(Number::Bool(truth))),
    // An integer that has saturated fits only a float.
    (_, Ok(Integer(i128::MIN | i128::MAX)), Ok(real)) => Ok(AnyNumber(Number::Real(real))),
    (_, Ok(Integer(integer)), _) => Ok(AnyNumber(Number::Integer(integer))),
    (.., Ok(real)) => Ok(AnyNumber(Number::Real(real))),
    _ => fail!(
        Type,
        "expected a tensor or a number, not {}; for host data, add a constant",
        object.get_type().name()?
    ),
});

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

    fn apply(&self, name: &str, others: Vec<PyRef<Formula>>) -> Result<Formula> {
        let first = self.0.clone();
        let unary = UnaryOp::ALL.iter().find(|op| op.name() == name);
        let binary = BinaryOp::ALL.iter().find(|op| op.name() == name);
        Ok(Formula(match (&others[..], unary, binary, name) {
            ([], Some(&op), ..) => ops::Expr::unary(op, first),
            ([second], _, Some(&op), _) => ops::Expr::binary(op, first, &second.0),
            ([otherwise, condition], .., "select") => first.select(&otherwise.0, &condition.0),
            ([gradient], .., "relu_grad") => first.relu_grad(&gradient.0),
            ([low, high], .., "clamp") => first.clamp(&low.0, &high.0),
            _ => fail!(Type, "there is no operator {name:?} of {} operands", others.len() + 1),
        }))
    }

    fn cast(&self, r#type: AnyType) -> Formula {
        Formula(self.0.clone().cast(r#type.0))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// A graph, a Sequence to append to, and a name for the steps.
#[pyclass(module = "ipupy._native", frozen)]
pub struct Library {
    graph: ipu_core::Graph,
    program: Py<Sequence>,
    name: String,
}

impl Library {
    pub fn add<T>(
        &self,
        operation: impl FnOnce(&ipu_core::Graph, &mut ipu_core::Sequence, &str) -> ipu_core::Result<T>,
    ) -> Result<T> {
        Ok(crate::arguments::credited(|| {
            operation(&self.graph, &mut lock(&self.program.get().0), &self.name)
        })??)
    }
}

fn matmul_options(partials_type: AnyType, out_type: Option<AnyType>, proportion: f64) -> MatMulOptions {
    let mut options = MatMulOptions::default();
    (options.partials_type, options.out_type, options.available_memory_proportion) =
        (partials_type.0, out_type.map(|given| given.0), proportion);
    options
}

#[pymethods]
impl Library {
    #[new]
    fn new(graph: &Bound<PyAny>, prog: &Bound<PyAny>, name: String) -> Result<Library> {
        match (graph.cast::<Graph>(), prog.cast::<Sequence>()) {
            (Ok(graph), Ok(program)) => {
                Ok(Library { graph: graph.get().0.clone(), program: program.clone().unbind(), name })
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
        self.add(|graph, program, name| match out {
            Some(out) => ops::map_into(graph, &formula.0, &out.0, program, name).map(|()| out.0.clone()),
            None => ops::map(graph, &formula.0, program, name),
        })
        .map(Tensor)
    }

    fn iota(&self, t: &Tensor, start: Integer) -> Result<()> {
        let Ok(start) = i64::try_from(start.0) else { fail!(Value, "iota's start must fit in 64 bits") };
        self.add(|graph, program, name| ops::iota(graph, &t.0, start, program, name))
    }

    fn reduce(
        &self,
        t: &Tensor,
        dims: Integers,
        op: &Bound<PyAny>,
        out_type: Option<AnyType>,
    ) -> Result<Tensor> {
        let (dims, op) = (dimensions(&t.0, &dims)?, ReduceOp::parse(op)?);
        self.add(|graph, program, name| {
            ops::reduce(graph, &t.0, &dims, op, out_type.map(|given| given.0), program, name)
        })
        .map(Tensor)
    }

    fn arg_max(&self, t: &Tensor, dim: Integer) -> Result<Tensor> {
        let dim = dimension(&t.0, dim)?;
        self.add(|graph, program, name| ops::arg_max(graph, &t.0, dim, program, name)).map(Tensor)
    }

    fn matmul(
        &self,
        a: &Tensor,
        b: &Tensor,
        partials_type: AnyType,
        out_type: Option<AnyType>,
        proportion: f64,
    ) -> Result<Tensor> {
        self.add(|graph, program, name| {
            ops::matmul(
                graph,
                &a.0,
                &b.0,
                &matmul_options(partials_type, out_type, proportion),
                program,
                name,
            )
        })
        .map(Tensor)
    }

    fn matmul_inputs(
        &self,
        r#type: AnyType,
        shapes: [Integers; 2],
        names: [String; 2],
        partials_type: AnyType,
        out_type: Option<AnyType>,
        proportion: f64,
    ) -> Result<(Tensor, Tensor)> {
        let (a, b, options) = (
            shapes[0].counts("a length")?,
            shapes[1].counts("a length")?,
            matmul_options(partials_type, out_type, proportion),
        );
        let (a, b) =
            ops::create_matmul_inputs(&self.graph, r#type.0, [&a, &b], [&names[0], &names[1]], &options)?;
        Ok((Tensor(a), Tensor(b)))
    }

    fn dynamic_slice(&self, t: &Tensor, offset: &Tensor, dims: Integers, sizes: Integers) -> Result<Tensor> {
        let (dims, sizes) = (dimensions(&t.0, &dims)?, sizes.counts("a size")?);
        self.add(|graph, program, name| {
            ops::dynamic_slice(graph, &t.0, &offset.0, &dims, &sizes, program, name)
        })
        .map(Tensor)
    }

    fn dynamic_update(&self, t: &Tensor, update: &Tensor, offset: &Tensor, dims: Integers) -> Result<()> {
        let dims = dimensions(&t.0, &dims)?;
        self.add(|graph, program, name| {
            ops::dynamic_update(graph, &t.0, &update.0, &offset.0, &dims, program, name)
        })
    }

    fn multi_slice(&self, t: &Tensor, rows: &Tensor) -> Result<Tensor> {
        self.add(|graph, program, name| ops::multi_slice(graph, &t.0, &rows.0, program, name)).map(Tensor)
    }

    fn multi_update_add(&self, t: &Tensor, updates: &Tensor, rows: &Tensor) -> Result<()> {
        self.add(|graph, program, name| {
            ops::multi_update_add(graph, &t.0, &updates.0, &rows.0, program, name)
        })
    }

    fn one_hot(&self, indices: &Tensor, num_classes: Integer, r#type: AnyType) -> Result<Tensor> {
        let classes = num_classes.count("num_classes")?;
        self.add(|graph, program, name| ops::one_hot(graph, &indices.0, classes, r#type.0, program, name))
            .map(Tensor)
    }

    fn softmax(&self, t: &Tensor, dim: Integer, log: bool) -> Result<Tensor> {
        let dim = dimension(&t.0, dim)?;
        let softmax = if log { ops::log_softmax } else { ops::softmax };
        self.add(|graph, program, name| softmax(graph, &t.0, dim, program, name)).map(Tensor)
    }

    fn cross_entropy(&self, logits: &Tensor, labels: &Tensor) -> Result<(Tensor, Tensor)> {
        let (loss, gradient) = self.add(|graph, program, name| {
            ops::softmax_cross_entropy(graph, &logits.0, &labels.0, program, name)
        })?;
        Ok((Tensor(loss), Tensor(gradient)))
    }

    fn uniform(&self, like: &Tensor, low: AnyNumber, high: AnyNumber) -> Result<Tensor> {
        self.add(|graph, program, name| ops::uniform(graph, &like.0, low.0, high.0, program, name))
            .map(Tensor)
    }

    fn normal(&self, like: &Tensor, mean: f64, std_dev: f64) -> Result<Tensor> {
        self.add(|graph, program, name| ops::normal(graph, &like.0, mean, std_dev, program, name)).map(Tensor)
    }

    fn bernoulli(&self, like: &Tensor, probability: f64) -> Result<Tensor> {
        self.add(|graph, program, name| ops::bernoulli(graph, &like.0, probability, program, name))
            .map(Tensor)
    }
}
