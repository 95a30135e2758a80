//! What convolutions and pooling both do to activations, whose shape is `[batch, channels, *field]`.

use ipu_core::ops::{self, Number, Padding, PaddingTiles};
use ipu_core::{Graph, LinearMapping, Sequence, Tensor, Type};

use crate::abi::{Result, refuse};

/// The first dimension of the field.
pub(super) const FIELD: usize = 2;

pub(super) fn check_shape(what: &str, tensor: &Tensor, element_type: Type, shape: &[usize]) -> Result<()> {
    if tensor.element_type() != element_type || tensor.shape() != shape {
        refuse!(Library, "{what} must be {} of shape {shape:?}, unlike {tensor:?}", element_type.name());
    }
    Ok(())
}

/// Cuts the field short where its padding is negative. Returns that view, and the padding that is left to add.
pub(super) fn trimmed(tensor: &Tensor, padding: &[[i64; 2]]) -> Result<(Tensor, Vec<(usize, usize)>)> {
    let mut view = tensor.clone();
    for (dim, sides) in (FIELD..).zip(padding) {
        let [before, after] = sides.map(|side| (-side).max(0) as usize);
        view = view.slice(before..view.shape()[dim].saturating_sub(after), dim)?;
    }
    Ok((view, padding.iter().map(|sides| sides.map(|side| side.max(0) as usize).into()).collect()))
}

/// A view with constants around the field.
pub(super) fn padded(graph: &Graph, tensor: &Tensor, padding: &[[usize; 2]], value: f64) -> Result<Tensor> {
    let mut widths = vec![(0, 0); FIELD];
    widths.extend(padding.iter().map(|&[before, after]| (before as i64, after as i64)));
    Ok(ops::pad(tensor, &widths, Padding::Constant(graph, Number::Real(value), PaddingTiles::Nearest))?)
}

/// A result with zeros around its field. It is copied if there are any, since a program may write to it.
pub(super) fn padded_with_zeros(
    graph: &Graph,
    result: &Tensor,
    padding: &[[usize; 2]],
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    if padding.iter().all(|&sides| sides == [0, 0]) {
        return Ok(result.clone());
    }
    Ok(ops::map(graph, &padded(graph, result, padding, 0.0)?.into(), program, name)?)
}

pub(super) fn zeros(
    graph: &Graph,
    element_type: Type,
    shape: &[usize],
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    let variable = graph.add_variable(element_type, shape, name)?;
    graph.map_linearly(&variable, &LinearMapping::default())?;
    ops::zero(graph, &variable, program, name)?;
    Ok(variable)
}
