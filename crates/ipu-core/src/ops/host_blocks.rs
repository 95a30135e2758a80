//! Cutting the work of a shortcut into blocks that suit the host's caches and cores, whatever tiles it lies on.

use std::sync::LazyLock;

use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::threads::host_cores;
use crate::tensor::Nest;

/// Enough for the cores to finish at about the same time.
const BLOCKS_PER_CORE: usize = 4;
/// Fewer elements than this take less time than calling their vertex.
const SMALLEST: usize = 4 << 10;
/// A few arrays of this many elements stay in the second-level cache.
const LARGEST: usize = 64 << 10;
/// Blocks grow rather than outnumber this by much, so that the time to compile does not grow with the elements.
const MOST_BLOCKS: usize = 1 << 10;
/// Long loops are cut at multiples of this, which are whole cache lines and whole vectors of any type.
const GRAIN: usize = 64;

/// How many of `total` elements one block should have.
pub(crate) fn block_len(total: usize) -> usize {
    // Counting the cores reads several of the system's files, which takes longer than adding a small operation.
    static CORES: LazyLock<usize> = LazyLock::new(host_cores);
    (total / (BLOCKS_PER_CORE * *CORES)).clamp(SMALLEST, LARGEST).max(total / MOST_BLOCKS)
}

/// Whether some array lies closer together along an outer loop than along the innermost one.
fn is_transposing(nest: &Nest) -> bool {
    let Some((inner, outer)) = nest.axes.split_last() else { return false };
    let is_finer =
        |(outer, inner): (&isize, &isize)| *outer != 0 && outer.unsigned_abs() < inner.unsigned_abs();
    outer.iter().any(|axis| axis.strides.iter().zip(&inner.strides).any(is_finer))
}

/// Cuts large nests up, and puts small ones together, in blocks of at most `most` elements.
pub(crate) fn host_blocks(nests: &[Nest], most: usize) -> Result<Vec<Vec<Nest>>> {
    let (mut blocks, mut room) = (Vec::<Vec<Nest>>::new(), 0);
    let mut uncut: Vec<Nest> = nests.iter().rev().cloned().collect();
    while let Some(mut nest) = uncut.pop() {
        nest.merge_axes();
        if nest.len() > most {
            // Cutting the outermost loop keeps runs long, but a transposition needs blocks that are about square.
            let longest = (0..nest.axes.len()).max_by_key(|&axis| nest.axes[axis].len);
            let axis = longest.filter(|_| is_transposing(&nest)).unwrap_or(0);
            let len = nest.axes[axis].len;
            let cut = if len >= 2 * GRAIN { (len / 2).next_multiple_of(GRAIN) } else { len / 2 };
            uncut.extend([nest.slice(axis, cut..len), nest.slice(axis, 0..cut)]);
            continue;
        }
        if nest.len() > room {
            blocks.try_push(Vec::new())?;
            room = most;
        }
        room -= nest.len();
        blocks.last_mut().expect("there is no room until there is a block").try_push(nest)?;
    }
    Ok(blocks)
}
