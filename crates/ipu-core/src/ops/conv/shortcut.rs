//! A convolution in blocks that suit the host, with each sum in the order that the tiles give it.

use super::steps::Operands;
use crate::graph::{Argument, Shortcut};
use crate::ops::product::kernel::Product;
use crate::ops::product::plan::{INNER, Problem};
use crate::ops::product::{CHANNEL, GROUP, RANK, cut, host_block_counts, lead_argument};
use crate::support::error::Result;

/// The most results in a block's rows and columns, and the most weights. These stay in the second-level cache.
const MOST_ROWS: usize = 256;
const MOST_COLUMNS: usize = 256;
const MOST_WEIGHTS: usize = 96 << 10;
/// Packing the weights again for fewer rows than this would take longer than the caches save.
const ROWS_FOR_MANY_WEIGHTS: usize = 800;
/// The groups in a block of a depthwise layer, and its results.
const LANES: usize = 64;
const MOST_DEPTHWISE_RESULTS: usize = 32 << 10;
/// A convolution with more than this could be costed, but never run.
const MOST_BLOCKS: usize = 1 << 16;

pub(super) fn in_host_blocks(
    name: &str,
    problem: &Problem,
    operands: &Operands,
    product: Product,
) -> Result<Option<Shortcut>> {
    let shape: [usize; RANK] = std::array::from_fn(|axis| operands.out.tensor.shape()[axis]);
    let depth: usize = problem.sizes[INNER].iter().product();
    let mut grains = [1; RANK];
    let (groups, rows, columns) = if product.is_depthwise {
        grains[GROUP] = 16;
        (LANES, MOST_DEPTHWISE_RESULTS / shape[GROUP].min(LANES), 1)
    } else {
        grains[CHANNEL] = Product::GRAINS[1];
        let columns = (MOST_WEIGHTS / depth).clamp(2 * Product::GRAINS[1], MOST_COLUMNS);
        (
            1,
            if columns < shape[CHANNEL].min(MOST_COLUMNS) { ROWS_FOR_MANY_WEIGHTS } else { MOST_ROWS },
            columns,
        )
    };
    let counts = host_block_counts(shape, groups, rows, columns);
    if counts.iter().product::<usize>() > MOST_BLOCKS {
        return Ok(None);
    }
    let (whole, mut vertices) = (problem.sizes[INNER].map(|len| 0..len), Vec::new());
    for (_, results) in cut(shape.map(|len| 0..len), grains, counts) {
        let (input, weights, lead) = operands.blocks(&results, &whole);
        let tensors =
            [operands.input.block(&input)?, operands.weights.block(&weights)?, operands.out.block(&results)?];
        let metadata = operands.metadata.iter().cloned().map(Argument::Tensor);
        vertices.push(
            tensors
                .map(Argument::Tensor)
                .into_iter()
                .chain([lead_argument(&lead)])
                .chain(metadata)
                .collect::<Vec<_>>(),
        );
    }
    Ok(Some(Shortcut::new(name, product.into_kind("Conv", problem.partials), &vertices)))
}
