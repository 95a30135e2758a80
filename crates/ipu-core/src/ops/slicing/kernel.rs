//! One tile's part of an indexed read or write, on the host.

use crate::ops::vm::{Routine, Writing};
use crate::support::error::Cause;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::view::View;
use crate::vertex::walk::{Source, SourceRun};

/// Works on the rows of some blocks that the indices name. Its fields are the blocks, the indices, for each block a
/// row for each index, and the number of each block's first row.
pub(super) struct Indexing {
    /// Of the row that is read, and then of the one that is written.
    pub code: Routine,
    pub is_gather: bool,
    /// What a gather gives for rows of other blocks.
    pub zero: Routine,
}

/// For each index, its row within a block, if that block has it.
pub(super) fn local_rows(indices: View, first: u64, rows: usize) -> impl Iterator<Item = Option<usize>> {
    let local = move |index: u32| index.wrapping_sub(first as u32) as usize;
    indices.run().iter().map(move |index| Some(local(index)).filter(|&row| row < rows))
}

impl Indexing {
    fn gather(&self, mut fields: Fields) -> Result<(), Cause> {
        let (blocks, indices, results) = (fields.inputs(), fields.input(), fields.outputs());
        let (mut copy, mut zero) = (self.code.evaluator(fields.call()), self.zero.evaluator(fields.call()));
        for ((block, mut results), &first) in blocks.zip(results).zip(fields.words()) {
            for (position, row) in local_rows(indices, first, block.shape()[0]).enumerate() {
                let evaluator = if row.is_some() { &mut copy } else { &mut zero };
                results
                    .index(position)
                    .walk(row.map(|row| Source::Array(block.index(row))), |inputs, run| {
                        evaluator.evaluate_run(inputs, run, Writing::Cached)
                    })?;
            }
        }
        Ok(())
    }

    fn scatter(&self, mut fields: Fields) -> Result<(), Cause> {
        let (blocks, indices, updates) = (fields.outputs(), fields.input(), fields.inputs());
        let mut evaluator = self.code.evaluator(fields.call());
        for ((mut block, updates), &first) in blocks.zip(updates).zip(fields.words()) {
            for (position, row) in local_rows(indices, first, block.shape()[0]).enumerate() {
                let Some(row) = row else { continue };
                let inputs = [SourceRun::Elements(updates.index(position).run()), SourceRun::Output];
                evaluator.evaluate_run(&inputs, block.index(row).run(), Writing::Cached)?;
            }
        }
        Ok(())
    }
}

impl HostKernel for Indexing {
    fn run(&self, fields: Fields) -> Result<(), Cause> {
        if self.is_gather { self.gather(fields) } else { self.scatter(fields) }
    }
}
