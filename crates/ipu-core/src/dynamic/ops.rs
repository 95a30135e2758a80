//! The built-in operations as front ends offer them: with `out`, and with dimensions that may be negative.

use super::axes::{dimension, dimensions};
use crate::graph::{Graph, Sequence};
use crate::numeric::{Number, Type};
use crate::ops::builder::{Builder, build};
use crate::ops::{self, Expr, MatMulOptions, ReduceOp, ReduceOptions, Scales};
use crate::support::error::Result;
use crate::tensor::Tensor;

/// One call of an operation or a collective. If it fails, the graph and the program stay as they were.
///
/// `out` is any writeable view with the result's type and shape, and is returned in place of a new tensor. It may
/// overlap the inputs, which are read first. An element-wise operation runs where `out` lies, so that has to be mapped.
/// Any other chooses its own layout, and copies its result to `out`.
///
/// ```
/// use ipu_core::dynamic::OperationCall;
/// use ipu_core::ops::ReduceOp;
/// use ipu_core::{Graph, IpuModel, Sequence, Type};
///
/// let (graph, mut program) = (Graph::new(IpuModel::default().create_device()?.target()), Sequence::new());
/// let table = graph.add_variable(Type::Float, &[4, 3], "table")?;
/// graph.map_rows(&table, 0..4)?;
/// let totals = table.index(0)?;
/// OperationCall::new(&graph, &mut program, "sum").reduce(&table, &[-2], ReduceOp::Add, None, Some(&totals))?;
/// # Ok::<(), ipu_core::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct OperationCall<'a> {
    graph: &'a Graph,
    program: &'a mut Sequence,
    name: &'a str,
}

impl<'a> OperationCall<'a> {
    /// The steps will be appended to `program`. `name` labels them, unless it is empty.
    pub fn new(graph: &'a Graph, program: &'a mut Sequence, name: &'a str) -> OperationCall<'a> {
        OperationCall { graph, program, name }
    }

    /// Checks `outs`, and then appends what `add` builds.
    pub(super) fn writing<T>(
        self,
        outs: &[&Tensor],
        default_name: &str,
        add: impl FnOnce(&mut Builder) -> Result<T>,
    ) -> Result<T> {
        build(self.graph, self.program, self.name, default_name, |builder| {
            builder.check_outs(outs)?;
            add(builder)
        })
    }

    /// Appends an operation that has one result, and then the copy of that to `out`.
    pub(super) fn copied_to(
        self,
        out: Option<&Tensor>,
        default_name: &str,
        add: impl FnOnce(&mut Builder) -> Result<Tensor>,
    ) -> Result<Tensor> {
        self.writing(out.as_slice(), default_name, |builder| {
            let result = add(builder)?;
            builder.deliver(result, out)
        })
    }

    /// The same for an operation that has two results, whose `out`s must not overlap.
    pub(super) fn both_copied_to(
        self,
        out: [Option<&Tensor>; 2],
        default_name: &str,
        add: impl FnOnce(&mut Builder) -> Result<(Tensor, Tensor)>,
    ) -> Result<(Tensor, Tensor)> {
        let outs: Vec<&Tensor> = out.into_iter().flatten().collect();
        self.writing(&outs, default_name, |builder| {
            let (first, second) = add(builder)?;
            Ok((builder.deliver(first, out[0])?, builder.deliver(second, out[1])?))
        })
    }

    /// [`ops::map`], or [`ops::map_into`] if there is an `out`, to whose shape the result is broadcast.
    pub fn map(self, expr: &Expr, out: Option<&Tensor>) -> Result<Tensor> {
        match out {
            Some(out) => ops::map_into(self.graph, expr, out, self.program, self.name).map(|()| out.clone()),
            None => ops::map(self.graph, expr, self.program, self.name),
        }
    }

    /// [`ops::iota`], from any signed or unsigned 64-bit `start`.
    pub fn iota(self, tensor: &Tensor, start: i128) -> Result<()> {
        build(self.graph, self.program, self.name, "iota", |builder| builder.iota(tensor, start))
    }

    /// [`ops::reduce`], with `out`.
    pub fn reduce(
        self,
        tensor: &Tensor,
        dims: &[i64],
        op: ReduceOp,
        out_type: Option<Type>,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.reduce_with(tensor, dims, op, &ReduceOptions { out_type, ..ReduceOptions::default() }, out)
    }

    /// A reduction that may be scaled, and added to `out`. An update runs where `out` lies, so that has to be mapped.
    pub fn reduce_with(
        self,
        tensor: &Tensor,
        dims: &[i64],
        op: ReduceOp,
        options: &ReduceOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let dims = dimensions(tensor, dims)?;
        self.writing(out.as_slice(), "reduce", |builder| builder.reduce_with(tensor, &dims, op, options, out))
    }

    /// Sets `a` to a multiple of itself plus a multiple of `b`, which broadcasts to its shape.
    ///
    /// The types may differ. If `a` holds floats, all is worked out in `float` and then rounded to its type. Otherwise
    /// `b` and the scales are first cast to its type.
    pub fn scaled_add(self, a: &Tensor, b: &Tensor, scales: &Scales) -> Result<()> {
        build(self.graph, self.program, self.name, "scaled_add", |builder| builder.scaled_add(a, b, scales))
    }

    /// [`ops::arg_max`], with `out`.
    pub fn arg_max(self, tensor: &Tensor, dim: i64, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dimension(tensor, dim)?;
        self.copied_to(out, "arg_max", |builder| {
            ops::arg_max(builder.graph, tensor, dim, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::matmul`], with `out`.
    pub fn matmul(
        self,
        a: &Tensor,
        b: &Tensor,
        options: &MatMulOptions,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "matmul", |builder| {
            ops::matmul(builder.graph, a, b, options, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::dynamic_slice`], with `out`.
    pub fn dynamic_slice(
        self,
        tensor: &Tensor,
        offset: &Tensor,
        dims: &[i64],
        sizes: &[usize],
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let dims = dimensions(tensor, dims)?;
        self.copied_to(out, "dynamic_slice", |builder| {
            ops::dynamic_slice(builder.graph, tensor, offset, &dims, sizes, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::dynamic_update`].
    pub fn dynamic_update(
        self,
        tensor: &Tensor,
        update: &Tensor,
        offset: &Tensor,
        dims: &[i64],
    ) -> Result<()> {
        let dims = dimensions(tensor, dims)?;
        ops::dynamic_update(self.graph, tensor, update, offset, &dims, self.program, self.name)
    }

    /// [`ops::multi_slice`], with `out`.
    pub fn multi_slice(self, table: &Tensor, rows: &Tensor, out: Option<&Tensor>) -> Result<Tensor> {
        self.copied_to(out, "multi_slice", |builder| {
            ops::multi_slice(builder.graph, table, rows, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::multi_update_add`].
    pub fn multi_update_add(self, table: &Tensor, updates: &Tensor, rows: &Tensor) -> Result<()> {
        ops::multi_update_add(self.graph, table, updates, rows, self.program, self.name)
    }

    /// [`ops::one_hot`], with `out`.
    pub fn one_hot(
        self,
        indices: &Tensor,
        num_classes: usize,
        element_type: Type,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.copied_to(out, "one_hot", |builder| {
            ops::one_hot(builder.graph, indices, num_classes, element_type, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::softmax`], with `out`.
    pub fn softmax(self, tensor: &Tensor, dim: i64, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dimension(tensor, dim)?;
        self.copied_to(out, "softmax", |builder| {
            ops::softmax(builder.graph, tensor, dim, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::log_softmax`], with `out`.
    pub fn log_softmax(self, tensor: &Tensor, dim: i64, out: Option<&Tensor>) -> Result<Tensor> {
        let dim = dimension(tensor, dim)?;
        self.copied_to(out, "log_softmax", |builder| {
            ops::log_softmax(builder.graph, tensor, dim, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::softmax_cross_entropy`], with an `out` for the loss and one for the gradient, which must not overlap.
    pub fn softmax_cross_entropy(
        self,
        logits: &Tensor,
        labels: &Tensor,
        out: [Option<&Tensor>; 2],
    ) -> Result<(Tensor, Tensor)> {
        self.both_copied_to(out, "softmax_cross_entropy", |builder| {
            ops::softmax_cross_entropy(builder.graph, logits, labels, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::uniform`], with `out`.
    pub fn uniform(self, like: &Tensor, low: Number, high: Number, out: Option<&Tensor>) -> Result<Tensor> {
        self.copied_to(out, "uniform", |builder| {
            ops::uniform(builder.graph, like, low, high, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::normal`], with `out`.
    pub fn normal(
        self,
        like: &Tensor,
        mean: Number,
        std_dev: Number,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (mean, std_dev) = (mean.to_f64_for_rounding(), std_dev.to_f64_for_rounding());
        self.copied_to(out, "normal", |builder| {
            ops::normal(builder.graph, like, mean, std_dev, &mut builder.steps, &builder.name)
        })
    }

    /// [`ops::bernoulli`], with `out`.
    pub fn bernoulli(self, like: &Tensor, probability: f64, out: Option<&Tensor>) -> Result<Tensor> {
        self.copied_to(out, "bernoulli", |builder| {
            ops::bernoulli(builder.graph, like, probability, &mut builder.steps, &builder.name)
        })
    }
}
