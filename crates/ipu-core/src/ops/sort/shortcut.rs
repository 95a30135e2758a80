//! Sorting each whole row at once on the host, where the tiles merge its blocks in many stages.

use super::SortOrder;
use super::kernel::{append_bits, ranking, write_bits};
use super::keys::{KeySort, LANES, LONGEST_IN_LANES};
use super::radix::sort_by_digits;
use crate::graph::{Argument, Shortcut};
use crate::numeric::Type;
use crate::ops::host_blocks::block_len;
use crate::support::alloc::{Grow, filled};
use crate::support::error::{Cause, Result};
use crate::support::ranges::chunks;
use crate::tensor::Tensor;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};

/// A shortcut from matrices of keys and perhaps values, to their first keys in order, perhaps with positions and values.
pub(super) fn in_whole_rows(
    name: &str,
    inputs: &[Tensor],
    results: &[Tensor],
    order: SortOrder,
) -> Result<Option<Shortcut>> {
    let (key_type, rows, len) = (inputs[0].element_type(), inputs[0].shape()[0], inputs[0].shape()[1]);
    // A key and its position have to fit into one word.
    if key_type.size() > size_of::<u32>() {
        return Ok(None);
    }
    let mut fields = Vec::new();
    for (prefix, role, tensors) in [("in", Role::Input, inputs), ("out", Role::Output, results)] {
        for (number, tensor) in tensors.iter().enumerate() {
            fields.push(Field::new(
                format!("{prefix}{number}"),
                role,
                tensor.element_type(),
                Layout::Strided,
            ));
        }
    }
    let mut vertices = Vec::new();
    let grain = if results.len() == 1 && len <= LONGEST_IN_LANES { LANES } else { 1 };
    for band in chunks(0..rows, block_len(rows * len).div_ceil(len).next_multiple_of(grain)) {
        let argument = |tensor: &Tensor| tensor.slice(band.clone(), 0).map(Argument::Tensor);
        vertices.push(inputs.iter().chain(results).map(argument).collect::<Result<Vec<_>>>()?);
    }
    let (kind_name, is_descending) = (format!("ops::SortRows<{key_type}>"), order == SortOrder::Descending);
    let kind = match results.len() {
        1 => builtin(kind_name, fields, KeySort { key_type, is_descending }),
        results => builtin(kind_name, fields, RowSort { key_type, is_descending, results }),
    };
    Ok(Some(Shortcut::new(name, kind, &vertices)))
}

struct RowSort {
    key_type: Type,
    is_descending: bool,
    /// It gives the keys and their positions, and if this is 3 their values too.
    results: usize,
}

impl HostKernel for RowSort {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let keys = fields.input();
        let values = (self.results == 3).then(|| fields.input());
        let mut results: Vec<_> = (0..self.results).map(|_| fields.output()).collect();
        let (len, wanted) = (keys.shape()[1], results[0].shape()[1]);
        let (rank, flip) = (ranking(self.key_type), if self.is_descending { u64::MAX } else { 0 });
        let (mut entries, mut spare, mut bits) = (filled(0, len)?, filled(0, len)?, Vec::new());
        bits.make_room(len)?;
        for row in 0..keys.shape()[0] {
            bits.clear();
            append_bits(keys.index(row).run(), &mut bits);
            // The position in an entry's low half decides between equal keys.
            for (position, (entry, &key)) in entries.iter_mut().zip(&bits).enumerate() {
                *entry = (rank(key) ^ flip) << 32 | position as u64;
            }
            if wanted <= len / 4 {
                entries.select_nth_unstable(wanted).0.sort_unstable();
            } else {
                sort_by_digits(&mut entries, &mut spare, self.key_type.size(), |entry| (entry >> 32) as u32);
            }
            let positions = || entries[..wanted].iter().map(|&entry| entry as u32);
            write_bits(results[0].index(row).run(), positions().map(|position| bits[position as usize]));
            results[1].index(row).run().write(positions());
            if let Some(values) = values {
                bits.clear();
                append_bits(values.index(row).run(), &mut bits);
                write_bits(results[2].index(row).run(), positions().map(|position| bits[position as usize]));
            }
        }
        Ok(())
    }
}
