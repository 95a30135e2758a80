//! The calls of `poputil`, most of which share elements out between tiles or workers.

use ipu_core::dynamic::RegionSplit;
use ipu_core::{LinearMapping, Target};

use crate::abi::{ErrorClass, Handle, Owned, Sizes, TypeCode};

/// The options of a linear mapping.
#[repr(C)]
pub struct LinearOptions {
    /// Without this, the next two follow from the element type.
    has_sizes: bool,
    min_elements_per_tile: usize,
    grain_size: usize,
    offset: usize,
    ascending: bool,
}

impl LinearOptions {
    fn get(&self) -> LinearMapping {
        let mut options = LinearMapping::default();
        options.min_elements_per_tile = self.has_sizes.then_some(self.min_elements_per_tile);
        options.grain_size = self.has_sizes.then_some(self.grain_size);
        options.offset = self.offset;
        options.descending = !self.ascending;
        options
    }
}

/// Spreads the flattened tensor evenly over the graph's tiles.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poputil_map_linearly(graph: Handle, tensor: Handle, options: LinearOptions) {
    ErrorClass::Library.guard(|| Ok(graph.graph()?.map_linearly(tensor.tensor()?, &options.get())?))
}

/// A linear mapping of `len` elements, as three numbers for each tile that has any: the tile, and their bounds.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poputil_linear_mapping(
    target: Handle,
    element_type: TypeCode,
    len: usize,
    options: LinearOptions,
) -> Owned {
    ErrorClass::Library.guard(|| {
        let pieces = options.get().pieces(target.get::<Target>()?, element_type.get()?, len)?;
        let numbers =
            pieces.into_iter().flat_map(|(elements, tile)| [tile.index(), elements.start, elements.end]);
        Ok(Owned::new(numbers.collect::<Vec<usize>>()))
    })
}

/// The limits on a split of regions.
#[repr(C)]
pub struct SplitLimits {
    grain_size: usize,
    max_parts: usize,
    min_elements_per_part: usize,
    max_elements_per_part: usize,
    max_elements_per_piece: usize,
}

/// Cuts regions of these lengths into pieces. Each is four numbers: its part, its region, and its bounds within that.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poputil_split_regions(lengths: Sizes, limits: SplitLimits) -> Owned {
    ErrorClass::Library.guard(|| {
        let mut split = RegionSplit::new(limits.grain_size, limits.max_parts);
        split.min_elements_per_part = limits.min_elements_per_part;
        split.max_elements_per_part = limits.max_elements_per_part;
        split.max_elements_per_piece = limits.max_elements_per_piece;
        let pieces = split.pieces(&lengths)?.into_iter();
        let numbers =
            pieces.flat_map(|piece| [piece.part, piece.region, piece.elements.start, piece.elements.end]);
        Ok(Owned::new(numbers.collect::<Vec<usize>>()))
    })
}

/// A view of a tensor in a shape to which it broadcasts.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poputil_broadcast_to(tensor: Handle, shape: Sizes) -> Owned {
    ErrorClass::Library.guard(|| Ok(Owned::new(tensor.tensor()?.broadcast_to(&shape)?)))
}
