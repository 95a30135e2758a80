//! Padding, which makes a view and adds no steps.

use half::f16;

use super::Number;
use super::scalar::only_element;
use crate::graph::Graph;
use crate::numeric::{FloatFormat, Type, Values};
use crate::support::alloc::filled;
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::TileId;
use crate::tensor::{Tensor, concat, count_elements};

/// What [`pad`] puts around a tensor.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Padding<'a> {
    /// New constants of this graph, which hold the number cast to the tensor's type.
    Constant(&'a Graph, Number, PaddingTiles),
    /// A tensor of one element, over and over.
    Element(&'a Tensor),
    /// The nearest element.
    Edge,
    /// The elements within, mirrored about the nearest one.
    Reflect,
}

/// Where the constants of padding go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PaddingTiles {
    /// The caller maps them.
    Unmapped,
    /// On the graph's first tile.
    First,
    /// Each with the nearest element, or on the first tile if the tensor is empty.
    Nearest,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

/// A view of `tensor` with more elements before and after it along each dimension. A negative width removes elements.
///
/// ```
/// use ipu_core::ops::{Padding, pad};
/// use ipu_core::{Graph, IpuModel, Type};
///
/// let graph = Graph::new(IpuModel::default().create_device()?.target());
/// let image = graph.add_variable(Type::Float, &[4, 4], "image")?;
/// assert_eq!(pad(&image, &[(1, 1), (0, -1)], Padding::Edge)?.shape(), [6, 3]);
/// # Ok::<(), ipu_core::Error>(())
/// ```
pub fn pad(tensor: &Tensor, widths: &[(i64, i64)], padding: Padding) -> Result<Tensor> {
    ensure!(
        widths.len() == tensor.rank(),
        Value,
        "padding needs two widths for each dimension of {}, unlike {widths:?}",
        tensor.describe()
    );
    let pad_all = || {
        let mut padded = tensor.clone();
        for (dim, &(before, after)) in widths.iter().enumerate() {
            padded = pad_dimension(&padded, dim, before, after, padding)?;
        }
        Ok(padded)
    };
    match padding {
        Padding::Constant(graph, ..) => graph.check_owns(tensor).and_then(|()| graph.transaction(pad_all)),
        _ => pad_all(),
    }
}

fn pad_dimension(tensor: &Tensor, dim: usize, before: i64, after: i64, padding: Padding) -> Result<Tensor> {
    let len = tensor.shape()[dim];
    let [cut_before, cut_after] = [before, after].map(|width| width.min(0).unsigned_abs() as usize);
    ensure!(
        cut_before <= len && cut_after <= len - cut_before,
        Value,
        "padding of ({before}, {after}) removes more than all of dimension {dim} of {}",
        tensor.describe()
    );
    let mut parts = Vec::new();
    if before > 0 {
        parts.push(border(tensor, dim, Side::Before, before as usize, padding)?);
    }
    parts.push(tensor.slice(cut_before..len - cut_after, dim)?);
    if after > 0 {
        parts.push(border(tensor, dim, Side::After, after as usize, padding)?);
    }
    concat(&parts, dim)
}

/// The padding on one side of one dimension.
fn border(tensor: &Tensor, dim: usize, side: Side, width: usize, padding: Padding) -> Result<Tensor> {
    let len = tensor.shape()[dim];
    let mut shape = tensor.shape().to_vec();
    shape[dim] = width;
    let edge = || {
        ensure!(len > 0, Value, "dimension {dim} of {} has no edge to repeat", tensor.describe());
        let nearest = if side == Side::Before { 0 } else { len - 1 };
        tensor.slice(nearest..=nearest, dim)?.broadcast(width, dim)
    };
    match padding {
        Padding::Edge => edge(),
        Padding::Element(element) => only_element(element, "the value of padding")?.broadcast_to(&shape),
        Padding::Reflect if width >= len => {
            fail!(Value, "dimension {dim} of {} is too short to reflect {width} elements", tensor.describe())
        }
        Padding::Reflect => {
            let first = if side == Side::Before { 1 } else { len - 1 - width };
            tensor.slice(first..first + width, dim)?.reverse(dim)
        }
        Padding::Constant(graph, number, tiles) => {
            let element_type = tensor.element_type();
            let (element, size) = (element_bytes(number, element_type)?, element_type.size());
            let mut bytes = filled(0, count_elements(&shape)?.saturating_mul(size))?;
            bytes.chunks_exact_mut(size).for_each(|each| each.copy_from_slice(&element[..size]));
            let constant =
                graph.add_constant_values(&shape, Values { element_type, bytes: &bytes }, "padding")?;
            match tiles {
                PaddingTiles::Unmapped => {}
                PaddingTiles::Nearest if len > 0 => map_like(graph, &constant, &edge()?)?,
                _ => graph.set_tile_mapping(&constant, 0)?,
            }
            Ok(constant)
        }
    }
}

/// The bytes of a number in a type, followed by some that do not count.
fn element_bytes(number: Number, element_type: Type) -> Result<[u8; 8]> {
    let bits = match FloatFormat::of(element_type).map(|format| format.nearest(number.to_f64_for_rounding()))
    {
        Some(value) if element_type == Type::Half => f16::from_f32(value).to_bits().into(),
        Some(value) => value.to_bits().into(),
        None => number.cast_to_integer(element_type)? as u64,
    };
    Ok(bits.to_le_bytes())
}

fn map_like(graph: &Graph, constant: &Tensor, model: &Tensor) -> Result<()> {
    ensure!(
        graph.is_mapped(&model.elements()?)?,
        TileMapping,
        "padding goes on the tiles of its nearest elements, but not all of {:?} is mapped",
        model.name()
    );
    let (replica, flat) = (graph.whole_replica(), constant.flatten()?);
    let mut parts = Vec::new();
    for (tile, ranges) in replica.get_tile_mapping(model)?.into_iter().enumerate() {
        parts.extend(ranges.into_iter().map(|range| Ok((flat.slice(range, 0)?, TileId::from(tile)))));
    }
    replica.map_parts(constant, parts)
}
