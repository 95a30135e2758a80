//! Bringing a transposed operand into order, where fetching it directly would take a message for every few elements.
//!
//! If each tile holds one row of a matrix and needs one column, every tile would have to send one word to every
//! other. So the operand first goes to a copy that is mapped in square blocks, and is turned there:
//!
//! ```text
//!   a a a a          a a b b            a a c c            a b c d
//!   b b b b   --->   a a b b   turned   a a c c    --->    a b c d
//!   c c c c          c c d d   ------>  b b d d            a b c d
//!   d d d d          c c d d            b b d d            a b c d
//! ```
//!
//! With `n` elements on a tile, each of the two exchanges then has about `sqrt(n)` messages for each tile.

use rustc_hash::FxHashSet;

use super::builder::Builder;
use crate::graph::{CopyMethod, Program};
use crate::support::error::Result;
use crate::support::ids::TileId;
use crate::tensor::{Array, Nest, Region, Tensor, nests_of};

/// A tile can take this many messages for one operand without their code mattering.
const FEW_MESSAGES: usize = 256;
/// Blocks are cut at multiples of this many elements, so that their rows are whole words of any type.
const GRAIN: usize = 4;

/// The loop in which one array of a nest moves least.
fn finest_axis(nest: &Nest, array: usize) -> Option<usize> {
    let stride = |axis: &usize| nest.axes[*axis].strides[array].unsigned_abs();
    (0..nest.axes.len()).filter(|axis| stride(axis) > 0).min_by_key(stride)
}

/// Shares a nest among tiles, in blocks that are about square in the finest loops of its two arrays.
fn share_in_blocks(nest: Nest, tiles: &[TileId], blocks: &mut Vec<(Region, TileId)>) {
    let finest = [finest_axis(&nest, 0), finest_axis(&nest, 1)];
    let grain = |axis: usize| if finest.contains(&Some(axis)) { GRAIN } else { 1 };
    let can_cut = |axis: &usize| nest.axes[*axis].len >= 2 * grain(*axis);
    let preference = |axis: &usize| (grain(*axis) == 1, nest.axes[*axis].len);
    match (0..nest.axes.len()).filter(can_cut).max_by_key(preference).filter(|_| tiles.len() > 1) {
        None => blocks.push((Region::of(nest.block(0)), tiles[0])),
        Some(axis) => {
            let len = nest.axes[axis].len;
            let cut = (len / 2).next_multiple_of(grain(axis));
            let share =
                ((tiles.len() as f64 * cut as f64 / len as f64).round() as usize).clamp(1, tiles.len() - 1);
            share_in_blocks(nest.slice(axis, 0..cut), &tiles[..share], blocks);
            share_in_blocks(nest.slice(axis, cut..len), &tiles[share..], blocks);
        }
    }
}

impl Builder<'_> {
    /// Whether the elements of one array of some nests, which one tile needs, are in crumbs on many other tiles.
    pub(super) fn is_scattered(&self, parts: &[Nest], array: usize) -> Result<bool> {
        let elements: usize = parts.iter().map(Nest::len).sum();
        if elements <= FEW_MESSAGES {
            return Ok(false);
        }
        let maps = self.graph.tile_maps(&Region::of_array(parts, array)?)?;
        let mut senders = FxHashSet::default();
        for mut part in parts.iter().cloned() {
            part.order_by(array);
            maps[&part.starts[array].var].cut(&part, array, &mut |piece, _| {
                senders.insert(piece.tile);
                Ok(())
            })?;
        }
        Ok(senders.len() > FEW_MESSAGES.max(4 * elements.isqrt()))
    }

    /// A copy of `operand` that is stored in the order of `model`, and is mapped in blocks over `tiles`.
    pub(super) fn rearranged(
        &mut self,
        operand: &Tensor,
        model: &Tensor,
        tiles: &[TileId],
    ) -> Result<Tensor> {
        self.part("rearrange", |builder| {
            let copy = builder
                .graph
                .add_variable_arranged_like(model, operand.element_type(), &builder.name)?
                .with_metadata_of(operand);
            let (mut blocks, mut done) = (Vec::new(), 0);
            for nest in nests_of(copy.shape(), &[Array::Tensor(&copy), Array::Tensor(operand)])? {
                let tile_at =
                    |done: usize| crate::support::ranges::even_cut(tiles.len(), copy.num_elements(), done);
                let first = tile_at(done);
                done += nest.len();
                share_in_blocks(nest, &tiles[first..tile_at(done).max(first + 1)], &mut blocks);
            }
            builder.graph.map_regions(blocks.into_iter().map(Ok))?;
            builder.steps.add(Program::copy_by(CopyMethod::Strided, operand, &copy)?)?;
            Ok(copy)
        })
    }
}
