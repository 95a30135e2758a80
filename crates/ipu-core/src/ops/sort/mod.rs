//! Sorting along one dimension, and finding the greatest or least few.
//!
//! A NaN is above all other keys. A sort that carries values or positions is stable: equal keys keep their order, and
//! the two zeros are equal. Keys that are sorted alone have no order to keep, so there -0 is below 0.

mod kernel;
mod keys;
mod network;
mod radix;
mod shortcut;

use std::ops::Range;

use self::kernel::Sorting;
use self::network::{Stage, places, stages};
use super::Expr;
use super::builder::{Builder, build};
use super::draft::{Draft, FieldValue};
use crate::graph::{Graph, Port, Sequence};
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::support::ranges::even_piece;
use crate::tensor::Tensor;
use crate::vertex::builtin::builtin;
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::work::Work;

/// A block of fewer elements is not worth a tile.
const MIN_BLOCK: usize = 128;
/// Blocks are multiples of this many elements, so that they are whole words of any type.
const GRAIN: usize = 4;

/// Which way sorted keys run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SortOrder {
    /// The least comes first.
    Ascending,
    /// The greatest comes first.
    Descending,
}

/// The options of [`top_k`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopKOptions {
    /// Whether to take the greatest keys, which is the default, or the least.
    pub largest: bool,
    /// The order of the result. The default puts the best first.
    pub order: Option<SortOrder>,
}

impl Default for TopKOptions {
    fn default() -> Self {
        TopKOptions { largest: true, order: None }
    }
}

/// `tensor`, sorted along `dim`.
pub fn sort(
    graph: &Graph,
    tensor: &Tensor,
    dim: usize,
    order: SortOrder,
    program: &mut Sequence,
    name: &str,
) -> Result<Tensor> {
    build(graph, program, name, "sort", |builder| {
        Ok(builder.first_in_order(tensor, Carried::Nothing, tensor.dim(dim)?, dim, order)?.remove(0))
    })
}

/// `keys` sorted along `dim`, and `values` in the same order. The two have one shape.
pub fn sort_key_value(
    graph: &Graph,
    keys: &Tensor,
    values: &Tensor,
    dim: usize,
    order: SortOrder,
    program: &mut Sequence,
    name: &str,
) -> Result<(Tensor, Tensor)> {
    build(graph, program, name, "sort", |builder| {
        builder.first_in_order(keys, Carried::Values(values), keys.dim(dim)?, dim, order).map(ends)
    })
}

/// The `k` greatest elements along `dim`, and their indices as `unsigned int`. Of equal ones, the earliest win.
pub fn top_k(
    graph: &Graph,
    tensor: &Tensor,
    k: usize,
    dim: usize,
    options: &TopKOptions,
    program: &mut Sequence,
    name: &str,
) -> Result<(Tensor, Tensor)> {
    build(graph, program, name, "top_k", |builder| builder.top_k(tensor, Carried::Positions, k, dim, options))
}

/// What moves with the keys.
#[derive(Clone, Copy)]
pub(crate) enum Carried<'a> {
    Nothing,
    Positions,
    /// Positions go too, since they keep the sort stable.
    Values(&'a Tensor),
}

/// The keys, and what the caller has had carried with them.
fn ends(arrays: Vec<Tensor>) -> (Tensor, Tensor) {
    (arrays[0].clone(), arrays[arrays.len() - 1].clone())
}

/// Swaps a dimension with the last.
fn to_back(tensor: &Tensor, dim: usize) -> Result<Tensor> {
    let mut order: Vec<usize> = (0..tensor.rank()).collect();
    order.swap(dim, tensor.rank() - 1);
    tensor.dim_shuffle(&order)
}

/// How a matrix is shared among the tiles. Each band of rows has tiles of its own, one for each block of a row.
struct SortGrid {
    rows: usize,
    bands: usize,
    tiles_per_band: usize,
    block_len: usize,
}

impl SortGrid {
    fn new(rows: usize, len: usize, tiles: usize) -> SortGrid {
        let block_len = len.div_ceil((tiles / rows).max(1)).max(MIN_BLOCK).next_multiple_of(GRAIN);
        let tiles_per_band = len.div_ceil(block_len);
        let bands = rows.min(tiles / tiles_per_band).min((rows * len).div_ceil(MIN_BLOCK));
        SortGrid { rows, bands, tiles_per_band, block_len }
    }

    fn band(&self, band: usize) -> Range<usize> {
        even_piece(self.rows, 1, self.bands, band)
    }

    fn block(&self, matrix: &Tensor, band: usize, columns: &Range<usize>) -> Result<Tensor> {
        matrix.slice(self.band(band), 0)?.slice(columns.clone(), 1)
    }
}

impl Builder<'_> {
    /// The best `k` keys, and what is carried with them.
    pub(crate) fn top_k(
        &mut self,
        keys: &Tensor,
        carried: Carried,
        k: usize,
        dim: usize,
        options: &TopKOptions,
    ) -> Result<(Tensor, Tensor)> {
        let best_first = if options.largest { SortOrder::Descending } else { SortOrder::Ascending };
        let best = ends(self.first_in_order(keys, carried, k, dim, best_first)?);
        let Some(order) = options.order.filter(|order| *order != best_first) else { return Ok(best) };
        // A reversed view would also reverse the order of equal keys.
        let carried = if matches!(carried, Carried::Nothing) { carried } else { Carried::Values(&best.1) };
        self.part("reorder", |builder| builder.first_in_order(&best.0, carried, k, dim, order)).map(ends)
    }

    /// The first `wanted` keys along `dim` once they are sorted, followed by each array that is carried.
    fn first_in_order(
        &mut self,
        keys: &Tensor,
        carried: Carried,
        wanted: usize,
        dim: usize,
        order: SortOrder,
    ) -> Result<Vec<Tensor>> {
        let len = keys.dim(dim)?;
        let what = || format!("dimension {dim} of {}", keys.describe());
        ensure!(wanted <= len, Value, "{:?} cannot take {wanted} elements from {}", self.name, what());
        ensure!(len <= u32::MAX as usize, Value, "{} is too long to index with 32 bits", what());
        let mut inputs = vec![keys];
        if let Carried::Values(values) = carried {
            let fits = values.shape() == keys.shape();
            ensure!(
                fits,
                Value,
                "{} needs a value for each key, unlike {}",
                keys.describe(),
                values.describe()
            );
            inputs.push(values);
        }
        self.check_inputs(inputs.iter().copied())?;

        let mut shape = to_back(keys, dim)?.shape().to_vec();
        shape[keys.rank() - 1] = wanted;
        let rows = shape[..keys.rank() - 1].iter().product();
        let as_matrix = |input: &&Tensor| to_back(input, dim)?.reshape(&[rows, len]);
        let mut arrays = inputs.iter().map(as_matrix).collect::<Result<Vec<_>>>()?;
        let has_positions = !matches!(carried, Carried::Nothing);
        if rows > 0 && wanted > 0 {
            let grid = SortGrid::new(rows, len, self.target().num_tiles());
            self.with_shortcut(|builder| {
                let unsorted = arrays.clone();
                if has_positions {
                    arrays.insert(1, builder.part("positions", |builder| builder.positions(&grid, len))?);
                }
                for stage in stages(len, grid.block_len, wanted) {
                    arrays = builder.sort_stage(&grid, &stage, &arrays, order)?;
                }
                let results =
                    arrays.iter().map(|array| array.slice(0..wanted, 1)).collect::<Result<Vec<_>>>()?;
                shortcut::in_whole_rows(&builder.name, &unsorted, &results, order)
            })?;
        } else if has_positions {
            arrays.insert(1, self.linear_variable(Type::UnsignedInt, &[rows, wanted])?);
        }
        arrays.iter().map(|array| to_back(&array.slice(0..wanted, 1)?.reshape(&shape)?, dim)).collect()
    }

    /// A matrix for the results of a stage, each piece of which lies where it is computed.
    fn stage_variable(&self, grid: &SortGrid, stage: &Stage, element_type: Type) -> Result<Tensor> {
        let places = places(stage);
        let variable = self.variable(element_type, &[grid.rows, places[places.len() - 1].end])?;
        let mut mapping = Vec::new();
        for band in 0..grid.bands {
            for (piece, place) in stage.iter().zip(&places) {
                let tile = self.tile(band * grid.tiles_per_band + piece.tile);
                mapping.push(Ok((grid.block(&variable, band, place)?.elements()?, tile)));
            }
        }
        self.graph.map_regions(mapping).map(|()| variable)
    }

    /// Each element's index in its row, on the tile that sorts the element first.
    fn positions(&mut self, grid: &SortGrid, len: usize) -> Result<Tensor> {
        let blocks = network::whole_blocks(len, grid.block_len);
        let positions = self.stage_variable(grid, &blocks, Type::UnsignedInt)?;
        self.map_into(&Expr::position(&[len]).cast(Type::UnsignedInt), &positions).map(|()| positions)
    }

    fn sort_stage(
        &mut self,
        grid: &SortGrid,
        stage: &Stage,
        arrays: &[Tensor],
        order: SortOrder,
    ) -> Result<Vec<Tensor>> {
        let (mut fields, mut results) = (vec![Field::words("skipped")], Vec::new());
        for (number, element_type) in arrays.iter().map(Tensor::element_type).enumerate() {
            fields.push(Field::regions(format!("in{number}"), Role::Input, element_type));
            fields.push(Field::new(format!("out{number}"), Role::Output, element_type, Layout::Strided));
            results.push(self.stage_variable(grid, stage, element_type)?);
        }
        let key_type = arrays[0].element_type();
        let kernel =
            Sorting { key_type, is_descending: order == SortOrder::Descending, arrays: arrays.len() };
        let kind = builtin(format!("ops::Sort<{key_type}>"), fields, kernel);
        let (mut draft, is_merge) = (Draft::new(&kind), stage.iter().any(|piece| piece.sources.len() > 1));
        for (piece, place) in stage.iter().zip(places(stage)) {
            for band in 0..grid.bands {
                let port =
                    |matrix: &Tensor, columns: &Range<usize>| Port::of(&grid.block(matrix, band, columns)?);
                let mut values = vec![FieldValue::Words(vec![piece.kept.start as u64])];
                for (array, result) in arrays.iter().zip(&results) {
                    let sources = piece.sources.iter().map(|source| port(array, source));
                    values.push(FieldValue::Regions(sources.collect::<Result<_>>()?));
                    values.push(FieldValue::Tensor(port(result, &place)?));
                }
                let work = Work::Sort {
                    rows: grid.band(band).len(),
                    len: piece.sources.iter().map(Range::len).sum(),
                    kept: piece.kept.len(),
                    arrays: arrays.len(),
                    is_merge,
                };
                draft.add(self.tile(band * grid.tiles_per_band + piece.tile), work, values)?;
            }
        }
        self.execute(&kind, draft).map(|()| results)
    }
}
