//! The host can reach any row by its index, so it reads and writes rows directly.

use super::kernel::local_rows;
use crate::graph::{Argument, Shortcut};
use crate::numeric::{Element, Type};
use crate::ops::host_blocks::block_len;
use crate::support::error::{Cause, Result};
use crate::support::ranges::chunks;
use crate::tensor::Tensor;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::grid::{Grid, GridMut, RANK};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::view::{View, ViewMut};
use crate::vertex::walk::{Source, SourceRun};

/// Whether a vertex can use a view where it lies. Gathering a whole table would take longer than the real steps.
pub(super) fn is_one_array(view: &Tensor) -> Result<bool> {
    Ok(matches!(view.region()?.blocks(), [only] if only.strides_for(view.shape()).is_some()))
}

/// A matrix with each row cut into strips, in which a table that is laid out for look-ups is one array.
pub(super) fn in_strips(matrix: &Tensor, width: usize) -> Result<Tensor> {
    matrix.reshape(&[matrix.shape()[0], matrix.shape()[1] / width, width])
}

/// The host reads about this many elements in one block of a look-up.
const HOST_BLOCK: usize = 1 << 15;

/// A shortcut that reads each row straight from the table, which it sees as strips of `width` columns.
pub(super) fn gather_on_host(
    name: &str,
    [table, indices, out]: [&Tensor; 3],
    width: usize,
) -> Result<Option<Shortcut>> {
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

/// Which way a dynamic slice is copied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    FromTable,
    IntoTable,
}

/// A shortcut that copies between a slice and the rows of a table from `offset` on, which wrap round.
///
/// The offset is an `unsigned` or a `long long`.
pub(super) fn window_on_host(
    name: &str,
    [table, offset, slice]: [&Tensor; 3],
    direction: Direction,
) -> Result<Option<Shortcut>> {
    let is_plain = table.rank() <= RANK && is_one_array(table)? && is_one_array(slice)?;
    if !is_plain || table.elements()?.overlaps(&slice.elements()?)? {
        return Ok(None);
    }
    let (from, to, role) = match direction {
        Direction::FromTable => (table, slice, Role::Output),
        Direction::IntoTable => (slice, table, Role::InOut),
    };
    let (rows, elements) = (to.shape()[0], to.num_elements());
    // Bands would cut the runs of a transposed table short, so that is copied whole.
    let band_len =
        if to.dims_by_distance()?[0] == 0 { block_len(elements).div_ceil(elements / rows) } else { rows };
    let mut vertices = Vec::new();
    for band in chunks(0..rows, band_len) {
        let [from, offset, to] =
            [from.clone(), offset.flatten()?, to.slice(band.clone(), 0)?].map(Argument::Tensor);
        vertices.push([
            from,
            offset,
            to,
            Argument::Vector(Type::UnsignedLongLong, (band.start as u64).to_le_bytes().into()),
        ]);
    }
    let fields = vec![
        Field::new("from", Role::Input, from.element_type(), Layout::Strided),
        Field::new("offset", Role::Input, offset.element_type(), Layout::Strided),
        Field::new("to", role, to.element_type(), Layout::Strided),
        Field::words("first"),
    ];
    let kind =
        builtin("ops::CopyWindow".to_owned(), fields, CopyWindow { direction, table_rows: table.shape()[0] });
    Ok(Some(Shortcut { only_moves: true, ..Shortcut::new(name, kind, &vertices) }))
}

/// Its fields are all of the source, the offset, a band of the destination, and the number of that band's first row.
struct CopyWindow {
    direction: Direction,
    table_rows: usize,
}

impl HostKernel for CopyWindow {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (from, offset, to) = (fields.input(), fields.input(), fields.output());
        let axes = &std::array::from_fn::<_, RANK, _>(|axis| axis)[..from.shape().len()];
        let (from, mut to) = (Grid::new(from, axes), GridMut::new(to, axes));
        let offset = match offset.run().element_type() {
            Type::UnsignedInt => offset.run().iter::<u32>().next().map(u64::from),
            _ => offset.run().iter::<u64>().next(),
        };
        let offset = offset.unwrap_or(0) as usize % self.table_rows;
        let shift = if self.direction == Direction::FromTable { offset } else { self.table_rows - offset };
        let (first, rows, mut done) = (fields.words()[0] as usize, to.shape()[0], 0);
        // Each turn takes the rows up to where the source wraps round. Those beyond the end of a slice are skipped.
        while done < rows {
            let source = (first + done + shift) % self.table_rows;
            let len = (rows - done).min(self.table_rows - source);
            let present = len.min(from.shape()[0].saturating_sub(source));
            if present > 0 {
                to.slice(0, done..done + present).copy_from(from.slice(0, source..source + present))?;
            }
            done += len;
        }
        Ok(())
    }
}
