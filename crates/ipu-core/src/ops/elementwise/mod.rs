//! Element-wise operations. Each tile computes the results that lie on it, in the order in which they are stored.

mod kernel;
mod schedule;

use std::sync::Arc;

use self::kernel::{Elementwise, InputSource};
use super::builder::{Builder, build};
use super::partition::by_tile;
use super::vm::{Formula, FormulaInput, Writing};
use super::{Expr, Number};
use crate::graph::{Graph, Op, Program, Sequence, Shortcut, ShortcutVertices};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::support::ids::TileId;
use crate::tensor::{Array, Block, Metadata, Nest, Shape, Strides, Tensor, count_elements, nests_of};
use crate::vertex::builtin::builtin;
use crate::vertex::kernel::{Field, Role};
use crate::vertex::work::{Arithmetic, Rate};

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

/// `tensor` as quarters with this metadata. Each is rounded once.
pub fn cast_to_quarter(
    graph: &Graph,
    tensor: &Tensor,
    metadata: &Metadata,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "cast", |builder| {
        builder.map(&Expr::from(tensor).encoded(Some(metadata.checked()?)))
    })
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
    build(graph, program, name, "iota", |builder| builder.iota(tensor, start.into()))
}

/// Nests over the output and then each input, in the order of the output. The inputs have its shape.
fn in_storage_order(out: &Tensor, inputs: &[FormulaInput]) -> Result<Vec<Nest>> {
    let arrays = inputs.iter().map(|input| match input {
        FormulaInput::Tensor(tensor) => Array::Tensor(tensor),
        FormulaInput::Position(_, strides) => Array::Counter(strides),
    });
    let mut nests =
        nests_of(out.shape(), &std::iter::once(Array::Tensor(out)).chain(arrays).collect::<Vec<_>>())?;
    nests.iter_mut().for_each(|nest| nest.order_by(0));
    nests.sort_by_key(|nest| (nest.starts[0].var, nest.starts[0].offset));
    let mut joined = Vec::new();
    nests.into_iter().try_for_each(|nest| nest.join_onto(&mut joined))?;
    joined.iter_mut().for_each(|nest| nest.order_by(0));
    Ok(joined)
}

fn broadcast_to(input: &FormulaInput, shape: &[usize]) -> Result<FormulaInput> {
    Ok(match input {
        FormulaInput::Tensor(tensor) => FormulaInput::Tensor(tensor.broadcast_to(shape)?),
        FormulaInput::Position(own_shape, strides) => {
            let own = own_shape.iter().zip(strides).map(|(&len, &stride)| if len == 1 { 0 } else { stride });
            let strides: Strides = std::iter::repeat_n(0, shape.len() - own_shape.len()).chain(own).collect();
            FormulaInput::Position(shape.into(), strides)
        }
    })
}

fn shape_of(input: &FormulaInput) -> &[usize] {
    match input {
        FormulaInput::Tensor(tensor) => tensor.shape(),
        FormulaInput::Position(shape, _) => shape,
    }
}

fn tensors(formula: &Formula) -> impl Iterator<Item = &Tensor> {
    formula
        .inputs
        .iter()
        .filter_map(|input| if let FormulaInput::Tensor(tensor) = input { Some(tensor) } else { None })
}

impl Builder<'_> {
    fn assemble(&self, expr: &Expr, hint: Option<Type>) -> Result<(Formula, Shape)> {
        let formula = Formula::assemble(expr, hint, self.target().accurate_half())?;
        self.check_inputs(tensors(&formula))?;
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
            if model.num_elements() == shape.iter().product::<usize>()
                && let elements = model.elements()?
                && !elements.blocks().iter().any(Block::is_broadcast)
                && self.graph.is_mapped(&elements)?
            {
                return self.graph.clone_tensor_as(&model.reshape(shape)?, element_type, &self.name);
            }
        }
        self.linear_variable(element_type, shape)
    }

    pub(crate) fn iota(&mut self, tensor: &Tensor, start: i128) -> Result<()> {
        let last = start.saturating_add(tensor.num_elements().saturating_sub(1) as i128);
        let is_signed = Type::LongLong.integer_range().contains(&last);
        let counter = if is_signed { Type::LongLong } else { Type::UnsignedLongLong };
        let range = counter.integer_range();
        // Where the counter wraps, an integer type would have wrapped too.
        let fits = range.contains(&start) && (range.contains(&last) || tensor.element_type().is_integer());
        ensure!(fits, Value, "{:?} counts from {start} to {last}, but has to stay within 64 bits", self.name);
        let numbers = Expr::position(tensor.shape()).cast(counter) + Number::Integer(start);
        self.map_into(&numbers.cast(tensor.element_type()), tensor)
    }

    pub(crate) fn map(&mut self, expr: &Expr) -> Result<Tensor> {
        let (formula, shape) = self.assemble(expr, None)?;
        let out = self.map_formula(formula, shape)?;
        expr.metadata().map_or(Ok(out.clone()), |metadata| out.with_metadata(&metadata))
    }

    /// For an expression that we compute in `float`, where PopLibs has a vertex that does `rates` in `chip_type`.
    pub(crate) fn map_costed_as(&mut self, expr: &Expr, chip_type: Type, rates: &[Rate]) -> Result<Tensor> {
        let (formula, shape) = self.assemble(expr, None)?;
        let arithmetic = rates.iter().map(|&rate| (rate, chip_type)).collect();
        self.map_formula(Formula { arithmetic, ..formula }, shape)
    }

    fn map_formula(&mut self, formula: Formula, shape: Shape) -> Result<Tensor> {
        let out = self.variable_like(tensors(&formula), formula.result_type, &shape)?;
        self.add_elementwise(formula, &out)?;
        Ok(out)
    }

    pub(crate) fn map_into(&mut self, expr: &Expr, out: &Tensor) -> Result<()> {
        self.check_outs(&[out])?;
        let expr = &out.metadata().map_or_else(|| expr.clone(), |metadata| expr.as_quarters_with(metadata));
        let (formula, shape) = self.assemble(expr, Some(out.element_type()))?;
        let broadcasts = shape.len() <= out.rank()
            && shape.iter().rev().zip(out.shape().iter().rev()).all(|(len, room)| len == room || *len == 1);
        self.check_fits(formula.result_type, if broadcasts { out.shape() } else { &shape }, out)?;
        let written = out.elements()?;
        let mut overlaps = false;
        for tensor in tensors(&formula) {
            overlaps |= !is_same(tensor, out)? && tensor.elements()?.overlaps(&written)?;
        }
        if overlaps {
            let result = self.graph.clone_tensor(out, &self.name)?;
            self.add_elementwise(formula, &result)?;
            return self.copy(&result, out);
        }
        self.add_elementwise(formula, out)
    }

    /// Replaces each input that is transposed against the output, and too finely spread to fetch as it is.
    ///
    /// Returns whether it has replaced any.
    fn rearrange_inputs(
        &mut self,
        out: &Tensor,
        inputs: &mut [FormulaInput],
        nests: &[Nest],
    ) -> Result<bool> {
        let is_transposed = |array: usize| {
            let stride = |axis: &crate::tensor::Axis| axis.strides[array].unsigned_abs();
            let has_finer_axis = |nest: &Nest| {
                nest.axes
                    .split_last()
                    .is_some_and(|(inner, outer)| outer.iter().any(|axis| stride(axis) < stride(inner)))
            };
            nests.iter().any(has_finer_axis) && !nests.iter().any(|nest| nest.block(array).is_broadcast())
        };
        let mut has_replaced = false;
        for (input, array) in inputs.iter_mut().zip(1..).filter(|(_, array)| is_transposed(*array)) {
            let FormulaInput::Tensor(operand) = input else { continue };
            let parts = by_tile(nests, &self.graph.tile_maps(&out.elements()?)?)?;
            let tiles: Vec<TileId> = parts.iter().map(|(tile, _)| *tile).collect();
            if !tiles.contains(&TileId::NONE) && self.is_scattered(&parts[parts.len() / 2].1, array)? {
                *operand = self.rearranged(operand, out, &tiles)?;
                has_replaced = true;
            }
        }
        Ok(has_replaced)
    }

    fn add_elementwise(&mut self, formula: Formula, out: &Tensor) -> Result<()> {
        self.with_shortcut(|builder| builder.add_elementwise_steps(formula, out))
    }

    /// Returns a shortcut for the steps, which reads the inputs where they lie.
    fn add_elementwise_steps(&mut self, formula: Formula, out: &Tensor) -> Result<Option<Shortcut>> {
        let Formula { code, inputs, arithmetic, .. } = formula;
        let mut inputs =
            inputs.iter().map(|input| broadcast_to(input, out.shape())).collect::<Result<Vec<_>>>()?;
        let mut direct = in_storage_order(out, &inputs)?;
        let has_copies = self.rearrange_inputs(out, &mut inputs, &direct)?;
        let mut nests = if has_copies { in_storage_order(out, &inputs)? } else { direct.clone() };
        let mut fields = vec![Field::regions("out", Role::Output, out.element_type())];
        let (mut sources, mut streamed) = (Vec::new(), vec![out.element_type()]);
        for (number, input) in inputs.iter().enumerate() {
            let array = fields.len();
            let FormulaInput::Tensor(tensor) = input else {
                fields.push(Field::words(format!("position{number}")));
                sources.push(InputSource::Position);
                continue;
            };
            // A value that stays the same along a row is loaded once for all of it.
            let inner = nests.iter().max_by_key(|nest| nest.len()).and_then(|nest| nest.axes.last());
            streamed
                .extend(inner.is_none_or(|inner| inner.strides[array] != 0).then_some(tensor.element_type()));
            if tensor.element_type() == out.element_type() && nests.iter().all(|nest| nest.are_same(0, array))
            {
                nests.iter_mut().chain(&mut direct).for_each(|nest| nest.remove_array(array));
                fields[0].role = Role::InOut;
                sources.push(InputSource::Output);
            } else {
                fields.push(Field::regions(format!("in{number}"), Role::Input, tensor.element_type()));
                sources.push(InputSource::Field);
            }
        }
        let writing = match fields[0].role {
            Role::InOut => Writing::Cached,
            _ => Writing::apart(out.num_elements().saturating_mul(out.element_type().size())),
        };
        // Only the real step can say on which tile it failed, so that has to be able to run after the shortcut.
        let is_repeatable = fields[0].role == Role::Output;
        let may_leave_tiles = is_repeatable || !code.can_fail();
        let kind = builtin(
            format!("ops::Map<{}>", out.element_type()),
            fields,
            Elementwise { code, sources, writing },
        );
        let on_tiles =
            self.map_on_tiles(&kind, nests, Arithmetic { streamed, operators: arithmetic }, out)?;
        let num_tiles = on_tiles.schedule.vertices.len();
        self.steps.add(Program::leaf(Op::Library(Arc::new(on_tiles))))?;
        if !may_leave_tiles || num_tiles == 0 {
            return Ok(None);
        }
        let on_host = self.map_on_host(&kind, direct)?;
        let is_quicker = has_copies || on_host.schedule.vertices.len() < num_tiles;
        Ok(is_quicker
            .then(|| Shortcut { is_repeatable, ..Shortcut::of(ShortcutVertices::Scheduled(on_host)) }))
    }
}

/// Whether an input is the output itself, element for element.
fn is_same(input: &Tensor, out: &Tensor) -> Result<bool> {
    if input == out || (input.shape(), input.element_type()) != (out.shape(), out.element_type()) {
        return Ok(input == out);
    }
    Ok(nests_of(out.shape(), &[Array::Tensor(input), Array::Tensor(out)])?
        .iter()
        .all(|nest| nest.are_same(0, 1)))
}
