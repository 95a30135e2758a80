//! Putting tensors on tiles, and asking where they are.

use std::ops::Range;

use super::tile_map::Assignment;
use super::{Graph, RegionSplit};
use crate::numeric::Type;
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure};
use crate::support::ids::{TileId, VarId};
use crate::support::ranges::even_cut;
use crate::support::text::counted;
use crate::target::Target;
use crate::tensor::{Region, Tensor};

/// The options of [`Graph::map_linearly`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LinearMapping {
    /// The fewest elements that are worth a tile. The default is 128 bytes' worth.
    pub min_elements_per_tile: Option<usize>,
    /// Tiles get multiples of this. The default is the vector width.
    pub grain_size: Option<usize>,
    /// The tile of the first piece.
    pub offset: usize,
    /// Whether the tiles, and so the offset, are counted from the last one down.
    pub descending: bool,
}

impl LinearMapping {
    /// The range that each tile would get of `len` elements, in the order of the elements.
    pub fn pieces(
        &self,
        target: &Target,
        element_type: Type,
        len: usize,
    ) -> Result<Vec<(Range<usize>, TileId)>> {
        let num_tiles = target.num_tiles();
        let mut split =
            RegionSplit::new(self.grain_size.unwrap_or(target.vector_width(element_type)), num_tiles);
        split.min_elements_per_part =
            self.min_elements_per_tile.unwrap_or(DEFAULT_MIN_BYTES_PER_TILE / element_type.size());
        let tile = |piece: usize| {
            let place = (self.offset % num_tiles + piece) % num_tiles;
            TileId::from(if self.descending { num_tiles - 1 - place } else { place })
        };
        Ok(split.parts(len)?.zip((0..).map(tile)).collect())
    }
}

const DEFAULT_MIN_BYTES_PER_TILE: usize = 128;

impl Graph {
    /// Puts all of `tensor` on `tile`. The last mapping of an element wins.
    pub fn set_tile_mapping(&self, tensor: &Tensor, tile: impl Into<TileId>) -> Result<()> {
        self.map_parts(tensor, [Ok((tensor.clone(), tile.into()))])
    }

    /// Puts each part of the first dimension on the corresponding one of `tiles`.
    pub fn map_rows(
        &self,
        tensor: &Tensor,
        tiles: impl IntoIterator<Item = impl Into<TileId>>,
    ) -> Result<()> {
        let tiles = collect_tiles(tiles)?;
        let rows = tensor.dim(0)?;
        ensure!(
            tiles.len() == rows,
            Value,
            "cannot map the {} of {} to {}",
            counted(rows, "row"),
            tensor.describe(),
            counted(tiles.len(), "tile")
        );
        let mut end = 0;
        let parts = tiles.chunk_by(|a, b| a == b).map(|same| {
            end += same.len();
            Ok((tensor.slice(end - same.len()..end, 0)?, same[0]))
        });
        self.map_parts(tensor, parts)
    }

    /// Spreads the flattened tensor evenly over the tiles, exactly as PopLibs' `mapTensorLinearly` does.
    pub fn map_linearly(&self, tensor: &Tensor, options: &LinearMapping) -> Result<()> {
        ensure!(
            options.grain_size != Some(0),
            Value,
            "the grain size for {} must be positive",
            tensor.describe()
        );
        let flat = tensor.flatten()?;
        let pieces = options.pieces(&self.target, tensor.element_type(), tensor.num_elements())?;
        self.map_parts(
            tensor,
            pieces.into_iter().map(|(elements, tile)| Ok((flat.slice(elements, 0)?, tile))),
        )
    }

    /// Cuts each dimension `d` evenly into `grid[d]` pieces, and puts the blocks, in row-major order, on
    /// `tiles`, or else on the first tiles. Returns the bounds of each dimension's pieces.
    pub fn map_blocks(
        &self,
        tensor: &Tensor,
        grid: &[usize],
        tiles: Option<&[TileId]>,
    ) -> Result<Vec<Vec<usize>>> {
        ensure!(
            grid.len() == tensor.rank() && !grid.contains(&0),
            Value,
            "the grid {grid:?} needs a positive count for each dimension of {}",
            tensor.describe()
        );
        let blocks = grid.iter().fold(1usize, |blocks, &pieces| blocks.saturating_mul(pieces));
        let what =
            || format!("the grid {grid:?} cuts {} into {}", tensor.describe(), counted(blocks, "block"));
        match tiles {
            Some(tiles) => ensure!(
                tiles.len() == blocks,
                Value,
                "{}, but there are {}",
                what(),
                counted(tiles.len(), "tile")
            ),
            None => ensure!(
                blocks <= self.target.num_tiles(),
                TileMapping,
                "{}, but the graph has {}",
                what(),
                counted(self.target.num_tiles(), "tile")
            ),
        }
        let cuts = |(&len, &pieces)| (0..=pieces).map(|piece| even_cut(len, pieces, piece)).collect();
        let bounds: Vec<Vec<usize>> = tensor.shape().iter().zip(grid).map(cuts).collect();
        let parts = (0..blocks).map(|block| {
            let (mut part, mut rest) = (tensor.clone(), block);
            for dim in (0..grid.len()).rev() {
                let piece = rest % grid[dim];
                rest /= grid[dim];
                part = part.slice(bounds[dim][piece]..bounds[dim][piece + 1], dim)?;
            }
            Ok((part, tiles.map_or(block.into(), |tiles| tiles[block])))
        });
        self.map_parts(tensor, parts)?;
        Ok(bounds)
    }

    /// Maps parts of `whole`: all of them, or none if any is wrong.
    pub(crate) fn map_parts(
        &self,
        whole: &Tensor,
        parts: impl IntoIterator<Item = Result<(Tensor, TileId)>>,
    ) -> Result<()> {
        self.check_owns(whole)?;
        let elements = |part: Result<(Tensor, TileId)>| {
            let (part, tile) = part?;
            let tile = self.absolute_tile(tile, || whole.describe())?;
            Ok((part.elements()?, tile))
        };
        self.map_regions(parts.into_iter().map(elements))
    }

    /// Like [`Graph::map_parts`], with tiles in the numbering of the whole replica.
    pub(crate) fn map_regions(
        &self,
        parts: impl IntoIterator<Item = Result<(Region, TileId)>>,
    ) -> Result<()> {
        let mut assignments: Vec<(VarId, Vec<Assignment>)> = Vec::new();
        for part in parts {
            let (part, tile) = part?;
            part.for_each_span(|var, elements| match assignments.last_mut() {
                Some((last, list)) if *last == var => list.try_push(Assignment { elements, tile }),
                _ => assignments.try_push((var, vec![Assignment { elements, tile }])),
            })?;
        }
        let variables = &mut self.contents().variables;
        for (var, list) in &assignments {
            variables[var.index()].assignments.make_room(list.len())?;
        }
        for (var, list) in assignments {
            variables[var.index()].assignments.extend(list);
        }
        Ok(())
    }

    /// For each tile, the ranges of the flattened tensor that it holds. Unmapped elements are in none.
    pub fn get_tile_mapping(&self, tensor: &Tensor) -> Result<Vec<Vec<Range<usize>>>> {
        let mut mapping = vec![Vec::new(); self.target.num_tiles()];
        let map = self.tile_map_of(tensor)?;
        for piece in map.pieces(0..tensor.num_elements(), &mut 0).filter(|piece| piece.tile != TileId::NONE) {
            let tile = piece.tile.index().wrapping_sub(self.first_tile);
            ensure!(
                tile < mapping.len(),
                TileMapping,
                "{} is partly on {}, outside this virtual graph",
                tensor.describe(),
                piece.tile
            );
            mapping[tile].try_push(piece.elements)?;
        }
        Ok(mapping)
    }
}

pub(super) fn collect_tiles(tiles: impl IntoIterator<Item = impl Into<TileId>>) -> Result<Vec<TileId>> {
    let (tiles, mut collected) = (tiles.into_iter(), Vec::new());
    collected.make_room(tiles.size_hint().0)?;
    collected.extend(tiles.map(Into::into));
    Ok(collected)
}
