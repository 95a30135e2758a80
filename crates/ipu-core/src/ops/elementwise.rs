//! Element-wise operations: one vertex for each box of the result, where that box lies.

use smallvec::SmallVec;

use super::builder::{Builder, build, builtin};
use super::partition::{is_mapped, partition};
use super::vm::{Code, Formula, Input, Walk, Writing};
use super::{Expr, Number};
use crate::cost;
use crate::error::{Cause, Result, ensure};
use crate::graph::{Argument, Graph, Sequence};
use crate::tensor::{Shape, Strides, Tensor, count_elements};
use crate::types::Type;
use crate::vertex::kernel::{Call, Entry, Layout, RawArray, Role};

/// Computes an expression in one pass. The result is mapped like its first full-size input, or else linearly.
pub fn map(graph: &Graph, expr: &Expr, program: &mut Sequence, name: &str) -> Result<Tensor> {
    build(graph, program, name, "map", |builder| builder.map(expr))
}

/// Computes an expression into `out`, which may be an input or overlap one: the inputs are read first.
pub fn map_into(graph: &Graph, expr: &Expr, out: &Tensor, program: &mut Sequence, name: &str) -> Result<()> {
    build(graph, program, name, "map", |builder| builder.map_into(expr, out))
}

/// `tensor` in another type. See [`Expr::cast`].
pub fn cast(
    graph: &Graph,
    tensor: &Tensor,
    element_type: Type,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "cast", |builder| builder.map(&Expr::from(tensor).cast(element_type)))
}

/// Sets every element of `tensor` to `value`.
pub fn fill(
    graph: &Graph,
    tensor: &Tensor,
    value: impl Into<Number>,
    program: &mut Sequence,
    name: &str,
) -> Result<()> {
    build(graph, program, name, "fill", |builder| builder.map_into(&value.into().into(), tensor))
}

/// Sets every element of `tensor` to zero.
pub fn zero(graph: &Graph, tensor: &Tensor, program: &mut Sequence, name: &str) -> Result<()> {
    build(graph, program, name, "zero", |builder| builder.map_into(&0.into(), tensor))
}

/// Numbers the elements of `tensor` in row-major order, from `start`.
pub fn iota(graph: &Graph, tensor: &Tensor, start: i64, program: &mut Sequence, name: &str) -> Result<()> {
    let numbers = (Expr::position(tensor.shape()).cast(Type::LongLong) + start).cast(tensor.element_type());
    build(graph, program, name, "iota", |builder| builder.map_into(&numbers, tensor))
}

/// Where a vertex finds one of the expression's inputs.
enum Source {
    Field,
    /// It is the output, which is then an InOut.
    Output,
    /// Its field is the first position, and these are the strides.
    Position(Strides),
}

struct Elementwise {
    code: Code,
    sources: Vec<Source>,
    writing: Writing,
}

impl Entry for Elementwise {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let mut arguments = call.arguments();
        let output = arguments.array();
        let array = |source| match source {
            &Source::Field => arguments.array(),
            &Source::Output => output,
            Source::Position(strides) => RawArray {
                data: std::ptr::without_provenance_mut(arguments.state::<u64>() as usize),
                shape: output.shape,
                strides,
            },
        };
        let arrays: SmallVec<[RawArray; 4]> = self.sources.iter().map(array).chain([output]).collect();
        let walk = Walk::new(output.shape, &arrays);
        self.code.with_evaluator(walk.run_length(), call.random_key([]), |evaluator| {
            // SAFETY: the walk stays within the fields, which have the types that the code was assembled for.
            walk.for_each_run(|lanes| unsafe {
                evaluator.evaluate_run(lanes, walk.run_length(), self.writing)
            })
        })
    }
}

fn shape_of(input: &Input) -> &[usize] {
    match input {
        Input::Tensor(tensor) => tensor.shape(),
        Input::Position(shape, _) => shape,
    }
}

fn tensors(formula: &Formula) -> impl Iterator<Item = &Tensor> {
    formula
        .inputs
        .iter()
        .filter_map(|input| if let Input::Tensor(tensor) = input { Some(tensor) } else { None })
}

impl Builder<'_> {
    fn assemble(&self, expr: &Expr, hint: Option<Type>) -> Result<(Formula, Shape)> {
        let formula = Formula::assemble(expr, hint, self.target().accurate_half())?;
        tensors(&formula).try_for_each(|tensor| self.graph.check_owns(tensor))?;
        let mut shape =
            Shape::from_elem(1, formula.inputs.iter().map(|input| shape_of(input).len()).max().unwrap_or(0));
        for given in formula.inputs.iter().map(shape_of) {
            for (len, &given) in
                shape.iter_mut().rev().zip(given.iter().rev()).filter(|(_, given)| **given != 1)
            {
                let inputs = || tensors(&formula).map(Tensor::describe).collect::<Vec<_>>().join(" and ");
                ensure!(
                    *len == 1 || *len == given,
                    Value,
                    "{:?} cannot broadcast {} to one shape",
                    self.name,
                    inputs()
                );
                *len = given;
            }
        }
        count_elements(&shape)?;
        Ok((formula, shape))
    }

    /// A variable that is mapped like the first of `models` that has its shape in full, or else linearly.
    pub(crate) fn variable_like<'t>(
        &self,
        models: impl IntoIterator<Item = &'t Tensor>,
        element_type: Type,
        shape: &[usize],
    ) -> Result<Tensor> {
        for model in models {
            if model.without_broadcasts().num_elements() == shape.iter().product::<usize>()
                && is_mapped(self.graph, model)?
            {
                return self.graph.clone_tensor_as(&model.reshape(shape)?, element_type, &self.name);
            }
        }
        self.linear_variable(element_type, shape)
    }

    pub(crate) fn map(&mut self, expr: &Expr) -> Result<Tensor> {
        let (formula, shape) = self.assemble(expr, None)?;
        let out = self.variable_like(tensors(&formula), formula.code.result_type, &shape)?;
        self.add_elementwise(formula, &out)?;
        Ok(out)
    }

    pub(crate) fn map_into(&mut self, expr: &Expr, out: &Tensor) -> Result<()> {
        let (formula, shape) = self.assemble(expr, Some(out.element_type()))?;
        let name = &self.name;
        let result_type = formula.code.result_type;
        self.graph.check_owns(out)?;
        ensure!(
            result_type.canonical() == out.element_type().canonical(),
            Type,
            "{name:?} gives {result_type}, which cannot go into {}",
            out.describe()
        );
        let fits = shape.len() <= out.rank()
            && shape.iter().rev().zip(out.shape().iter().rev()).all(|(len, room)| len == room || *len == 1);
        ensure!(
            fits,
            Value,
            "{name:?} gives shape {:?}, which cannot go into {}",
            &shape[..],
            out.describe()
        );
        out.check_writeable(&format!("{name:?}"))?;
        let written = out.region()?;
        let mut overlaps = false;
        for tensor in tensors(&formula) {
            overlaps |= !is_same(tensor, out)? && tensor.region()?.overlaps(&written)?;
        }
        if overlaps {
            let result = self.graph.clone_tensor(out, name)?;
            self.add_elementwise(formula, &result)?;
            return self.copy(&result, out);
        }
        self.add_elementwise(formula, out)
    }

    fn add_elementwise(&mut self, formula: Formula, out: &Tensor) -> Result<()> {
        let Formula { code, inputs, arithmetic } = formula;
        let mut fields = vec![("out".to_owned(), Role::Output, out.element_type())];
        let mut sources = Vec::new();
        let mut operands = Vec::new();
        let mut streamed = vec![out.element_type()];
        for (number, input) in inputs.into_iter().enumerate() {
            match input {
                Input::Tensor(tensor) if is_same(&tensor, out)? => {
                    fields[0].1 = Role::InOut;
                    sources.push(Source::Output);
                    streamed.push(tensor.element_type());
                }
                Input::Tensor(tensor) => {
                    // The vertex does the broadcasting, so each element reaches a tile once.
                    let tensor = tensor.broadcast_to(out.shape())?.without_broadcasts();
                    fields.push((format!("in{number}"), Role::Input, tensor.element_type()));
                    sources.push(Source::Field);
                    streamed.extend(
                        (tensor.shape().last() == out.shape().last()).then_some(tensor.element_type()),
                    );
                    operands.push(Input::Tensor(tensor));
                }
                Input::Position(shape, strides) => {
                    let own =
                        shape.iter().zip(strides).map(|(&len, stride)| if len == 1 { 0 } else { stride });
                    let strides: Strides =
                        std::iter::repeat_n(0, out.rank() - shape.len()).chain(own).collect();
                    fields.push((format!("position{number}"), Role::State, Type::UnsignedLongLong));
                    sources.push(Source::Position(strides.clone()));
                    operands.push(Input::Position(shape, strides));
                }
            }
        }
        let writing = match fields[0].1 {
            Role::InOut => Writing::InPlace,
            _ => Writing::apart(out.num_elements().saturating_mul(out.element_type().size())),
        };
        let kind = builtin(
            format!("ops::Map<{}>", out.element_type()),
            Layout::Strided,
            fields,
            Elementwise { code, sources, writing },
        );
        let boxes = partition(self.graph, out, &self.name)?;
        let mut step = self.step()?;
        for (tile, cuboid) in boxes {
            let mut arguments = vec![Argument::Tensor(cuboid.of(out)?)];
            for operand in &operands {
                arguments.push(match operand {
                    Input::Tensor(tensor) => Argument::Tensor(cuboid.of(tensor)?),
                    Input::Position(_, strides) => Argument::value(
                        cuboid
                            .0
                            .iter()
                            .zip(strides)
                            .map(|(range, &stride)| range.start as u64 * stride as u64)
                            .sum::<u64>(),
                    ),
                });
            }
            step.add(
                &kind,
                tile,
                arguments,
                cost::ops::elementwise(self.target(), &streamed, &arithmetic, cuboid.len()),
            )?;
        }
        Ok(())
    }
}

/// Whether an input is the output itself, element for element.
fn is_same(input: &Tensor, out: &Tensor) -> Result<bool> {
    Ok(input == out
        || input.shape() == out.shape()
            && input.element_type() == out.element_type()
            && input.region()? == out.region()?)
}
