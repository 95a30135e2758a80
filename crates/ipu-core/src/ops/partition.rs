//! Cutting an operation's data into parts that each lie on one tile, so that it can run where the data is.
//!
//! ```text
//!   . . . a a      A tile's run of consecutive elements is up to three boxes of a matrix,
//!   b b b b b      and its block of a grid is one.
//!   c c . . .
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{Graph, TileMaps};
use crate::support::alloc::Grow;
use crate::support::error::{Error, Result};
use crate::support::ids::TileId;
use crate::support::per_tile::PerTile;
use crate::tensor::{Nest, Tensor, row_major};

/// How many of a tile's latest boxes a new one may join, since the rows of its blocks come interleaved.
const LOOK_BACK: usize = 4;

/// A range of each dimension.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cuboid(pub SmallVec<[Range<usize>; 3]>);

impl Cuboid {
    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).product()
    }

    /// This part of a tensor, which keeps any dimension of length 1 as it is, to broadcast.
    pub fn of(&self, tensor: &Tensor) -> Result<Tensor> {
        let mut cut = self.0.iter().enumerate().filter(|(dim, range)| tensor.shape()[*dim] > range.len());
        cut.try_fold(tensor.clone(), |part, (dim, range)| part.slice(range.clone(), dim))
    }

    /// Grows to take in `next`, if the two make one box.
    fn absorb(&mut self, next: &Cuboid) -> bool {
        let mut differing = (0..self.0.len()).filter(|&dim| self.0[dim] != next.0[dim]);
        match (differing.next(), differing.next()) {
            (Some(dim), None) if self.0[dim].end == next.0[dim].start => self.0[dim].end = next.0[dim].end,
            _ => return false,
        }
        true
    }
}

/// Cuts a run of a row-major order into boxes.
pub(crate) fn cuboids(shape: &[usize], mut run: Range<usize>) -> impl Iterator<Item = Cuboid> {
    let strides = row_major(shape);
    std::iter::from_fn(move || {
        let (start, left) = (run.start, run.len());
        if left == 0 {
            return None;
        }
        let stride = |dim: usize| strides[dim] as usize;
        let outermost =
            (0..shape.len()).find(|&dim| start.is_multiple_of(stride(dim)) && stride(dim) <= left);
        let range = |dim: usize| match (start / stride(dim) % shape[dim], Some(dim).cmp(&outermost)) {
            (index, std::cmp::Ordering::Less) => index..index + 1,
            (index, std::cmp::Ordering::Equal) => index..shape[dim].min(index + left / stride(dim)),
            _ => 0..shape[dim],
        };
        let cuboid = Cuboid((0..shape.len()).map(range).collect());
        run.start += cuboid.len();
        Some(cuboid)
    })
}

pub(crate) fn not_all_mapped(user: &str, tensor: &Tensor) -> Error {
    Error::TileMapping(format!("{user:?} runs where {} lies, so map all of that first", tensor.describe()))
}

/// Cuts nests wherever their first array changes tile, and gives each tile's parts, in order of tile.
///
/// The nests are in the order of that array. Elements that have no tile come last, under [`TileId::NONE`].
pub(crate) fn by_tile(nests: &[Nest], maps: &TileMaps) -> Result<Vec<(TileId, Vec<Nest>)>> {
    let mut parts = FxHashMap::<TileId, Vec<Nest>>::default();
    for nest in nests {
        maps[&nest.starts[0].var]
            .cut(nest, 0, &mut |piece, part| part.join_onto(parts.entry(piece.tile).or_default()))?;
    }
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_unstable_by_key(|(tile, _)| *tile);
    Ok(parts)
}

/// A tensor as boxes of its own indices, in order of tile, for an operation to which the order of the axes matters.
pub(crate) fn partition(graph: &Graph, tensor: &Tensor, user: &str) -> Result<Vec<(TileId, Cuboid)>> {
    let map = graph.tile_map_of(tensor)?;
    if !map.is_whole() {
        return Err(not_all_mapped(user, tensor));
    }
    let mut boxes = PerTile::<Vec<Cuboid>>::new(graph.root().replica.num_tiles());
    for piece in map.pieces(0..tensor.num_elements(), &mut 0) {
        let on_tile = boxes.at(piece.tile);
        for mut cuboid in cuboids(tensor.shape(), piece.elements) {
            while let Some(joined) = (on_tile.len().saturating_sub(LOOK_BACK)..on_tile.len())
                .rfind(|&i| on_tile[i].absorb(&cuboid))
            {
                cuboid = on_tile.remove(joined);
            }
            on_tile.try_push(cuboid)?;
        }
    }
    Ok(boxes
        .take()
        .into_iter()
        .flat_map(|(tile, boxes)| boxes.into_iter().map(move |cuboid| (tile, cuboid)))
        .collect())
}
