//! One tile's part of an indexed read or write, on the host.

use crate::graph::{Argument, Shortcut};
use crate::numeric::{Element, Type};
use crate::ops::vm::{Routine, Writing};
use crate::support::error::{Cause, Error, Result};
use crate::support::ranges::chunks;
use crate::tensor::Tensor;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::{View, ViewMut};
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
fn local_rows(indices: View, first: u64, rows: usize) -> impl Iterator<Item = Option<usize>> {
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
                block
                    .index(row)
                    .walk([Source::Array(updates.index(position)), Source::Output], |inputs, run| {
                        evaluator.evaluate_run(inputs, run, Writing::Cached)
                    })?;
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

/// The host reads about this many elements in one block of a look-up.
const HOST_BLOCK: usize = 1 << 15;

/// A shortcut that reads each row straight from the table, which it sees as strips of `width` columns.
pub(super) fn gather_on_host(
    name: &str,
    [table, indices, out]: [&Tensor; 3],
    width: usize,
) -> Result<Option<Shortcut>> {
    let in_strips = |matrix: &Tensor, width: usize| {
        matrix.reshape(&[matrix.shape()[0], matrix.shape()[1] / width, width])
    };
    let is_one_array = |view: &Tensor| {
        Ok::<_, Error>(matches!(view.region()?.blocks(), [only] if only.strides_for(view.shape()).is_some()))
    };
    let width = if is_one_array(table)? { table.shape()[1] } else { width };
    let (table, out) = (in_strips(table, width)?, in_strips(out, width)?);
    if !is_one_array(&table)? {
        return Ok(None);
    }
    let field = |name, role, element_type| Field::new(name, role, element_type, Layout::Strided);
    let bits = table.element_type();
    let fields = vec![
        field("table", Role::Input, bits),
        field("indices", Role::Input, Type::UnsignedInt),
        field("rows", Role::Output, bits),
    ];
    let mut vertices = Vec::new();
    for rows in chunks(0..out.shape()[0], HOST_BLOCK.div_ceil(out.shape()[1] * width)) {
        vertices.push(
            [table.clone(), indices.slice(rows.clone(), 0)?, out.slice(rows, 0)?].map(Argument::Tensor),
        );
    }
    Ok(Some(Shortcut {
        only_moves: true,
        ..Shortcut::new(name, builtin(format!("ops::Take<{bits}>"), fields, Take), &vertices)
    }))
}

struct Take;

/// Copies a row whose strips are each one `T`, if they are.
fn copy_strips<T: Element>(row: View, to: &mut ViewMut) -> bool {
    row.rows_as::<T>().zip(to.rows_as::<T>()).map(|(from, mut to)| to.write(from.iter::<T>())).is_some()
}

impl HostKernel for Take {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (table, indices, mut out) = (fields.input(), fields.input(), fields.output());
        for (position, row) in local_rows(indices, 0, table.shape()[0]).enumerate() {
            let (row, mut to) = (row.map(|row| table.index(row)), out.index(position));
            if row.is_some_and(|row| copy_strips::<u64>(row, &mut to) || copy_strips::<u32>(row, &mut to)) {
                continue;
            }
            to.walk(row.map(Source::Array), |from, mut to| {
                match from {
                    [SourceRun::Elements(from)] => to.copy_from(*from),
                    _ => to.as_mut_slice::<u8>().into_iter().for_each(|bytes| bytes.fill(0)),
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
