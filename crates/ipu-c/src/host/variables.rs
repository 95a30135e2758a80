//! A graph's variables and constants, and their tiles.

use ipu_core::dynamic::Values;
use ipu_core::{Graph, LinearMapping, Tensor, Type};

use crate::abi::{ErrorClass, Handle, HostValues, Origin, Owned, Result, Sizes, TypeCode, guard, refuse};
use crate::poplibs::formats::with_metadata;

/// Poplar stores a repeated value once. Up to this size we store each element, so that each can have its own tile.
const MAX_REPEATED_BYTES: usize = 4096;

/// The bytes of `count` elements: the values themselves, or one value repeated.
fn elements(values: &HostValues, element_type: Type, count: usize) -> Result<Vec<u8>> {
    let bytes = values.cast(element_type)?;
    Ok(if values.count() == 1 { bytes.repeat(count) } else { bytes })
}

/// A variable, which may be spread evenly over the tiles. Here and below, `metadata` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_variable(
    graph: Handle,
    element_type: TypeCode,
    metadata: Handle,
    shape: Sizes,
    is_mapped_linearly: bool,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::TensorCreation, |name| {
        let graph = graph.graph()?;
        let variable = graph.add_variable(element_type.get()?, &shape, name)?;
        if is_mapped_linearly {
            graph.map_linearly(&variable, &LinearMapping::default())?;
        }
        with_metadata(graph, variable, metadata, name).map(Owned::new)
    })
}

/// A constant, from a value for each element or one for all.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_constant(
    graph: Handle,
    element_type: TypeCode,
    metadata: Handle,
    shape: Sizes,
    values: HostValues,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::TensorCreation, |name| {
        let (graph, element_type) = (graph.graph()?, element_type.get()?);
        let count = shape.iter().fold(1usize, |count, &len| count.saturating_mul(len));
        let is_broadcast = values.count() == 1 && count > MAX_REPEATED_BYTES / element_type.size();
        let (stored_shape, stored) = if is_broadcast { (&[][..], 1) } else { (&*shape, count) };
        let bytes = &elements(&values, element_type, stored)?;
        let constant = graph.add_constant_values(stored_shape, Values { element_type, bytes }, name)?;
        let constant = if is_broadcast { constant.broadcast_to(&shape)? } else { constant };
        with_metadata(graph, constant, metadata, name).map(Owned::new)
    })
}

/// A constant that holds each replica's own number.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_add_replication_index(graph: Handle) -> Owned {
    guard(|| Ok(Owned::new(graph.graph()?.add_replication_index_constant()?)))
}

/// A variable with the shape and the tiles of `tensor`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_clone(
    graph: Handle,
    element_type: TypeCode,
    metadata: Handle,
    tensor: Handle,
    origin: Origin,
) -> Owned {
    origin.guard(ErrorClass::TensorCreation, |name| {
        let graph = graph.graph()?;
        let clone = graph.clone_tensor_as(tensor.tensor()?, element_type.get()?, name)?;
        with_metadata(graph, clone, metadata, name).map(Owned::new)
    })
}

/// Gives a tensor the values that it has after a load: one for each element, or one for all.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_set_initial_values(graph: Handle, tensor: Handle, values: HostValues) {
    guard(|| {
        let tensor = tensor.tensor()?;
        let (element_type, count) = (tensor.element_type(), tensor.num_elements());
        let bytes = &elements(&values, element_type, count)?;
        Ok(graph.graph()?.set_initial_values(tensor, Values { element_type, bytes })?)
    })
}

/// Puts a tensor on one tile.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_set_tile(graph: Handle, tensor: Handle, tile: usize) {
    ErrorClass::TileMapping.guard(|| Ok(graph.graph()?.set_tile_mapping(tensor.tensor()?, tile)?))
}

/// Maps intervals of the flattened tensor. Each is three numbers: its tile, its start and its end.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_set_mapping(graph: Handle, tensor: Handle, intervals: Sizes) {
    ErrorClass::TileMapping.guard(|| {
        let (graph, flat) = (graph.graph()?, tensor.tensor()?.flatten()?);
        for interval in intervals.chunks_exact(3) {
            graph.set_tile_mapping(&flat.slice(interval[1]..interval[2], 0)?, interval[0])?;
        }
        Ok(())
    })
}

/// The intervals of a tensor's mapping, in the form that `ipupy_graph_set_mapping` takes.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_graph_mapping(graph: Handle, tensor: Handle, must_be_complete: bool) -> Owned {
    ErrorClass::TileMapping
        .guard(|| intervals(graph.graph()?, tensor.tensor()?, must_be_complete).map(Owned::new))
}

fn intervals(graph: &Graph, tensor: &Tensor, must_be_complete: bool) -> Result<Vec<usize>> {
    let (mut numbers, mut unmapped) = (Vec::new(), tensor.num_elements());
    for (tile, ranges) in graph.get_tile_mapping(tensor)?.into_iter().enumerate() {
        for range in ranges {
            unmapped -= range.len();
            numbers.extend([tile, range.start, range.end]);
        }
    }
    if must_be_complete && unmapped > 0 {
        refuse!(TileMapping, "{unmapped} elements of {tensor:?} are on no tile");
    }
    Ok(numbers)
}
