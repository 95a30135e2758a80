//! Finding out which tiles the elements of a view are on, in time that grows with the tiles and not the elements.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Graph;
use super::tile_map::{Assignment, Piece, TileMap};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::tensor::{Block, Nest, Region, Tensor};

/// The mappings of some variables. Each is right at least for the elements that were asked about.
pub(crate) type TileMaps = FxHashMap<VarId, Arc<TileMap>>;

impl TileMap {
    /// Cuts a nest wherever one of its arrays changes tile. The nest is in the order of that array.
    ///
    /// `visit` gets each part, with the piece of this map that begins at the part's first element.
    pub fn cut(
        &self,
        nest: &Nest,
        array: usize,
        visit: &mut impl FnMut(Piece, Nest) -> Result<()>,
    ) -> Result<()> {
        self.cut_from(nest, array, 0, &mut 0, visit)
    }

    /// Like [`TileMap::cut`], for a nest whose loops outside `outermost` do not move the array.
    fn cut_from(
        &self,
        nest: &Nest,
        array: usize,
        outermost: usize,
        hint: &mut usize,
        visit: &mut impl FnMut(Piece, Nest) -> Result<()>,
    ) -> Result<()> {
        let first = nest.starts[array].offset;
        let stride = |axis: usize| nest.axes[axis].strides[array] as usize;
        let Some(axis) = (outermost..nest.axes.len()).find(|&axis| stride(axis) > 0) else {
            return visit(self.piece_from(first, hint), nest.clone());
        };
        let reach: usize =
            (axis + 1..nest.axes.len()).map(|inner| stride(inner) * (nest.axes[inner].len - 1)).sum();
        let (mut turn, len) = (0, nest.axes[axis].len);
        while turn < len {
            let piece = self.piece_from(first + turn * stride(axis), hint);
            let whole_turns =
                piece.elements.len().saturating_sub(reach).div_ceil(stride(axis)).min(len - turn);
            let part = nest.slice(axis, turn..turn + whole_turns.max(1));
            turn += whole_turns.max(1);
            match whole_turns {
                0 => self.cut_from(&part, array, axis + 1, hint, visit)?,
                _ => visit(piece, part)?,
            }
        }
        Ok(())
    }
}

impl Graph {
    pub(crate) fn tile_maps(&self, elements: &Region) -> Result<TileMaps> {
        let mut blocks: Vec<&Block> = elements.blocks().iter().collect();
        blocks.sort_by_key(|block| block.var);
        let variables = &mut self.contents().variables;
        let map = |same: &[&Block]| Ok((same[0].var, variables[same[0].var.index()].map_covering(same)?));
        blocks.chunk_by(|a, b| a.var == b.var).map(map).collect()
    }

    /// Whether every element has a tile.
    pub(crate) fn is_mapped(&self, elements: &Region) -> Result<bool> {
        let (maps, mut is_mapped, mut hint) = (self.tile_maps(elements)?, true, 0);
        for block in elements.blocks().iter().filter(|block| !maps[&block.var].is_whole()) {
            block.for_each_span(&mut |span| {
                is_mapped &= maps[&block.var].pieces(span, &mut hint).all(|piece| piece.tile != TileId::NONE);
                Ok(())
            })?;
        }
        Ok(is_mapped)
    }

    /// The mapping that puts each element of the nests' second array on the tile of the first array's.
    ///
    /// The second array covers the numbers below `len` once.
    pub(super) fn mirror_mapping(&self, mut nests: Vec<Nest>, len: usize) -> Result<Arc<TileMap>> {
        nests.iter_mut().for_each(|nest| nest.order_by(0));
        let maps = self.tile_maps(&Region::of_array(&nests, 0)?)?;
        if let [nest] = &nests[..]
            && let map = &maps[&nest.starts[0].var]
            && map.len() == len
            && [0, 1].iter().all(|&array| nest.block(array).is_contiguous())
        {
            return Ok(map.clone());
        }
        let mut assignments = Vec::new();
        for nest in &nests {
            maps[&nest.starts[0].var].cut(nest, 0, &mut |Piece { tile, .. }, part| {
                let part = Region::of(part.block(1)).check_spans()?;
                part.for_each_span(|_, elements| assignments.try_push(Assignment { elements, tile }))
            })?;
        }
        Ok(Arc::new(TileMap::unmapped(len).with(&assignments)?))
    }

    /// The tiles of the flattened tensor, in the numbering of the whole replica.
    pub(crate) fn tile_map_of(&self, tensor: &Tensor) -> Result<Arc<TileMap>> {
        self.check_owns(tensor)?;
        self.mirror_mapping(tensor.nests_with_positions()?, tensor.num_elements())
    }
}
