//! Choosing how to cut a table and its indices for a look-up, and laying a table out to suit.

use std::ops::Range;

use crate::graph::Graph;
use crate::numeric::Type;
use crate::ops::partition::Cuboid;
use crate::support::error::{Result, ensure};
use crate::support::ranges::even_piece;
use crate::tensor::{Tensor, concat, count_elements};

/// A block of fewer elements is not worth a tile, and nor is a share of fewer indices.
const LEAST_BLOCK: usize = 256;
const LEAST_INDICES: usize = 256;

/// A grid over a table, whose blocks are copied for each share of the indices.
///
/// Every block gives a row for every index of its share, so narrow blocks and few bands keep those rows small.
#[derive(Clone, Copy)]
pub(super) struct LookupPlan {
    pub shape: [usize; 2],
    pub bands: usize,
    pub strips: usize,
    pub shares: usize,
    /// The strips are multiples of this many columns.
    pub grain: usize,
    /// The temporaries of a tile.
    pub bytes: usize,
}

impl LookupPlan {
    /// The plan with the fewest temporaries, as in PopLibs, unless wider strips spread the table much better.
    pub fn new(tiles: usize, element_type: Type, [rows, columns]: [usize; 2], indices: usize) -> LookupPlan {
        let size = element_type.size();
        // Two elements are the fewest that a host moves well, and at least a word is what the exchange moves.
        let grain = (4 / size).max(2).min(columns);
        let tiles =
            tiles.min((rows * columns).div_ceil(LEAST_BLOCK).max(indices * columns / LEAST_BLOCK)).max(1);
        let plan = |strips: usize, shares: usize| {
            let width = grain * columns.div_ceil(grain).div_ceil(strips);
            let bands = (tiles / strips / shares).clamp(1, rows);
            let partial_rows = if bands > 1 { 2 } else { 1 };
            let block = rows.div_ceil(bands) * width * size;
            let copy = if shares > 1 { block } else { 0 };
            let bytes = indices.div_ceil(shares) * (size_of::<u32>() + partial_rows * width * size) + copy;
            (LookupPlan { shape: [rows, columns], bands, strips, shares, grain, bytes }, block / shares)
        };
        let with_strips = |strips: usize| {
            (2..=(tiles / strips).min(indices / LEAST_INDICES))
                .map(|shares| plan(strips, shares))
                .fold(plan(strips, 1), |best, next| std::cmp::min_by_key(best, next, |(plan, _)| plan.bytes))
        };
        let most_strips = columns.div_ceil(grain).min(tiles);
        let [narrow, wide] = [most_strips, most_strips.div_ceil(2)].map(with_strips);
        // Narrow strips may leave a third of the tiles empty. A table stays for good, so its bytes count twice.
        std::cmp::min_by_key(narrow, wide, |(plan, stored)| plan.bytes + 2 * stored).0
    }

    pub fn columns(&self, strip: usize) -> Range<usize> {
        even_piece(self.shape[1], self.grain, self.strips, strip)
    }

    /// Each block with its band, in the order of their tiles.
    pub fn blocks(self) -> impl Iterator<Item = (usize, Cuboid)> {
        (0..self.strips * self.bands).map(move |number| {
            let (strip, band) = (number / self.bands, number % self.bands);
            (
                band,
                Cuboid(
                    [even_piece(self.shape[0], 1, self.bands, band), self.columns(strip)]
                        .into_iter()
                        .collect(),
                ),
            )
        })
    }

    /// The width of a strip, if all have the same.
    pub fn even_width(&self) -> Option<usize> {
        Some(self.columns(0).len()).filter(|width| width * self.strips == self.shape[1])
    }
}

/// Adds a table that is laid out for [`multi_slice`](super::multi_slice) and
/// [`multi_update_add`](super::multi_update_add) with about so many indices.
pub fn create_embedding_table(
    graph: &Graph,
    element_type: Type,
    shape: &[usize],
    indices: usize,
    name: &str,
) -> Result<Tensor> {
    ensure!(!shape.is_empty(), Value, "a table needs a dimension of rows");
    count_elements(&[indices, count_elements(&shape[1..])?])?;
    graph.transaction(|| {
        let elements = count_elements(shape)?;
        if elements == 0 {
            return graph.add_variable(element_type, shape, name);
        }
        let (rows, columns) = (shape[0], elements / shape[0]);
        let plan = LookupPlan::new(graph.target().num_tiles(), element_type, [rows, columns], indices);
        // Each strip is stored on its own, so that a tile's block is one stretch of the variable.
        let stored = graph.add_variable(element_type, &[elements], name)?;
        let strip = |strip: usize| {
            let own = plan.columns(strip);
            stored.slice(own.start * rows..own.end * rows, 0)?.reshape(&[rows, own.len()])
        };
        let mut parts = Vec::new();
        for (number, (_, block)) in plan.blocks().enumerate() {
            let own = strip(number / plan.bands)?.slice(block.0[0].clone(), 0)?;
            let share = |share| {
                Ok((
                    own.slice(even_piece(own.shape()[0], 1, plan.shares, share), 0)?,
                    (number * plan.shares + share).into(),
                ))
            };
            parts.extend((0..plan.shares).map(share));
        }
        graph.map_parts(&stored, parts)?;
        match plan.even_width() {
            Some(width) => {
                stored.reshape(&[plan.strips, rows, width])?.dim_shuffle(&[1, 0, 2])?.reshape(shape)
            }
            None => concat(&(0..plan.strips).map(strip).collect::<Result<Vec<_>>>()?, 1)?.reshape(shape),
        }
    })
}
