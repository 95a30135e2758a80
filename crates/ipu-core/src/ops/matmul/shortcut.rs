//! A product in blocks that suit the host, with each sum in the order that the tiles give it.

use super::{A, B, MatMulPlan, MatMulProblem, OUT, project, sizes_of};
use crate::graph::{Argument, Shortcut};
use crate::ops::product::cut;
use crate::ops::product::kernel::Product;
use crate::ops::product::plan::{COLUMNS, GROUPS, INNER, ROWS};
use crate::support::error::Result;
use crate::support::ranges::even_piece;
use crate::support::threads::host_cores;
use crate::tensor::Tensor;

/// The rows and columns of results in a block. A larger one packs each input less often, but the weights of a pass have
/// to stay in the second-level cache.
const LARGEST_BLOCK: [usize; 2] = [2048, 512];
/// A matrix times a vector packs nothing, and reads its matrix faster in long runs.
const LARGEST_VECTOR_BLOCK: [usize; 2] = [2048, 2048];
/// Below this, packing takes as long as multiplying.
const SMALLEST_SIDE: usize = 48;
/// Blocks keep this many rows when they are cut only to give each core as many.
const EVENED_ROWS: usize = 256;
/// Enough for the cores to finish at about the same time.
const BLOCKS_PER_CORE: usize = 2;
/// A product with more than this could be costed, but never run.
const MOST_BLOCKS: usize = 1 << 16;
/// One core makes this many products in less time than the tiles' vertices take to set going.
const FEW_PRODUCTS: usize = 1 << 24;

/// A shortcut for one serial step, unless its results are too few to keep the host's cores busy.
pub(super) fn in_host_blocks(
    name: &str,
    problem: &MatMulProblem,
    plan: &MatMulPlan,
    product: Product,
    [a, b, out]: [&Tensor; 3],
    metadata: &[Tensor],
) -> Result<Option<Shortcut>> {
    let sizes = sizes_of(a, b);
    let cores = host_cores();
    let is_vector = sizes[ROWS].min(sizes[COLUMNS]) == 1;
    let (largest, smallest, blocks_per_core) = match is_vector {
        true => (LARGEST_VECTOR_BLOCK, Product::GRAINS[0], 1),
        false => (LARGEST_BLOCK, SMALLEST_SIDE, BLOCKS_PER_CORE),
    };
    let mut counts = [1, sizes[ROWS].div_ceil(largest[0]), 1, sizes[COLUMNS].div_ceil(largest[1])];
    // Cutting between groups packs nothing twice, so it can be finer.
    counts[GROUPS] = sizes[GROUPS].min(2 * BLOCKS_PER_CORE * cores);
    while counts.iter().product::<usize>() < blocks_per_core * cores {
        let side = |axis: &usize| sizes[*axis] / counts[*axis];
        let longer = std::cmp::max_by_key(ROWS, COLUMNS, side);
        let leaves_a_core_idle = counts.iter().product::<usize>() < cores;
        if side(&longer) < 2 * if leaves_a_core_idle { Product::GRAINS[0] } else { smallest } {
            break;
        }
        counts[longer] *= 2;
    }
    // With a few large blocks, an odd one would leave the other cores waiting.
    while !counts.iter().product::<usize>().is_multiple_of(cores)
        && sizes[ROWS] / (counts[ROWS] + 1) >= EVENED_ROWS
    {
        counts[ROWS] += 1;
    }
    let blocks: usize = counts.iter().product();
    let is_small = sizes.into_iter().fold(1, usize::saturating_mul) <= FEW_PRODUCTS;
    if blocks > MOST_BLOCKS || blocks < cores && !is_small {
        return Ok(None);
    }

    let mut vertices = Vec::new();
    for (_, block) in cut(sizes.map(|len| 0..len), [1, Product::GRAINS[0], 1, Product::GRAINS[1]], counts) {
        let tensors = [project(&block, A).of(a)?, project(&block, B).of(b)?, project(&block, OUT).of(out)?];
        vertices.push(
            tensors.into_iter().chain(metadata.iter().cloned()).map(Argument::Tensor).collect::<Vec<_>>(),
        );
    }
    let depth = plan.parallel[INNER];
    let layers = (0..depth)
        .filter(|_| depth > 1)
        .map(|layer| [even_piece(sizes[INNER], plan.grains[INNER], depth, layer), 0..1, 0..1, 0..1]);
    let kind = Product { layers: layers.collect(), ..product }.into_kind("MatMul", problem.general.partials);
    Ok(Some(Shortcut::new(name, kind, &vertices)))
}
