//! One tile's part of an indexed read or write, on the host.

use crate::ops::vm::{Routine, Walk, Writing};
use crate::support::error::Cause;
use crate::vertex::kernel::{Call, Entry, RawArray};

/// Works on the rows of some blocks that the indices name. Its fields are the blocks, the indices, for each block a
/// row for each index, and the number of each block's first row.
pub(super) struct Indexing {
    /// Of the block's row and the index's row.
    pub code: Routine,
    pub is_gather: bool,
    /// What a gather gives for rows of other blocks.
    pub zero: Routine,
}

impl Entry for Indexing {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        let mut arguments = call.arguments();
        let (blocks, indices, rows) = (arguments.regions(), arguments.array(), arguments.regions());
        let firsts = arguments.vector(size_of::<u64>()).1;
        for ((block, rows), &first) in blocks.zip(rows).zip(firsts) {
            // SAFETY: passed on from the caller.
            unsafe { self.index_block(block, indices, rows, first as u32) }?;
        }
        Ok(())
    }
}

impl Indexing {
    /// # Safety
    /// As for `Entry::call`.
    unsafe fn index_block(
        &self,
        block: RawArray,
        indices: RawArray,
        rows: RawArray,
        first: u32,
    ) -> Result<(), Cause> {
        let row =
            |array: RawArray<'_>, row: usize| array.data.wrapping_offset(row as isize * array.strides[0]);
        let run = |code: &Routine, owned: bool| {
            code.with_evaluator(block.columns(), 0, |evaluator| {
                for position in 0..indices.count() {
                    // SAFETY: the field holds this many `unsigned int`s.
                    let local = unsafe { *row(indices, position).cast::<u32>() }.wrapping_sub(first) as usize;
                    if (local < block.shape[0]) == owned {
                        let theirs = RawArray {
                            data: row(rows, position),
                            shape: &rows.shape[1..],
                            strides: &rows.strides[1..],
                        };
                        let ours = RawArray {
                            data: row(block, if owned { local } else { 0 }),
                            strides: &block.strides[1..],
                            ..theirs
                        };
                        let (from, to) = if self.is_gather { (ours, theirs) } else { (theirs, ours) };
                        let walk = Walk::new(to.shape, &[from, to]);
                        // SAFETY: both rows lie within their fields, and only the one that is written is read in place.
                        walk.for_each_run(|lanes| unsafe {
                            evaluator.evaluate_run(lanes, walk.run_length(), Writing::InPlace)
                        })?;
                    }
                }
                Ok(())
            })
        };
        run(&self.code, true).and_then(|()| if self.is_gather { run(&self.zero, false) } else { Ok(()) })
    }
}
