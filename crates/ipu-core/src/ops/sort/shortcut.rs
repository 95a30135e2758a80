//! Sorting each whole row at once on the host, where the tiles merge its blocks in many stages.

use super::SortOrder;
use super::kernel::{append_bits, ranking, write_bits};
use crate::graph::{Argument, Shortcut};
use crate::numeric::Type;
use crate::ops::host_blocks::block_len;
use crate::support::alloc::{Grow, filled};
use crate::support::error::{Cause, Result};
use crate::support::ranges::chunks;
use crate::tensor::Tensor;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::kernel::{Field, Layout, Role};

/// From this length on, counting the digits of a row's keys is quicker than comparing them.
const WORTH_COUNTING: usize = 128;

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
    for band in chunks(0..rows, block_len(rows * len).div_ceil(len)) {
        let argument = |tensor: &Tensor| tensor.slice(band.clone(), 0).map(Argument::Tensor);
        vertices.push(inputs.iter().chain(results).map(argument).collect::<Result<Vec<_>>>()?);
    }
    let kernel = RowSort { key_type, is_descending: order == SortOrder::Descending, results: results.len() };
    let kind = builtin(format!("ops::SortRows<{key_type}>"), fields, kernel);
    Ok(Some(Shortcut { is_repeatable: true, ..Shortcut::new(name, kind, &vertices) }))
}

struct RowSort {
    key_type: Type,
    is_descending: bool,
    /// How many of the keys, the positions and the values it gives, in that order.
    results: usize,
}

/// A stable radix sort by the low `key_bytes` of each entry's high half.
fn sort_by_digits(entries: &mut Vec<u64>, spare: &mut Vec<u64>, key_bytes: usize) {
    let digit = |entry: u64, byte: usize| usize::from((entry >> (32 + 8 * byte)) as u8);
    let mut counts = [[0u32; 256]; 4];
    for &entry in entries.iter() {
        for (byte, counts) in counts.iter_mut().enumerate().take(key_bytes) {
            counts[digit(entry, byte)] += 1;
        }
    }
    for (byte, places) in counts.iter_mut().enumerate().take(key_bytes) {
        if places[digit(entries[0], byte)] as usize == entries.len() {
            continue;
        }
        let mut before = 0;
        for place in places.iter_mut() {
            before += std::mem::replace(place, before);
        }
        for &entry in entries.iter() {
            let place = &mut places[digit(entry, byte)];
            spare[*place as usize] = entry;
            *place += 1;
        }
        std::mem::swap(entries, spare);
    }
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
        let negative_zero = 1 << (8 * self.key_type.size() - 1);
        let has_an_equal = |key: u64| key == negative_zero || rank(key) == u64::MAX;
        for row in 0..keys.shape()[0] {
            bits.clear();
            append_bits(keys.index(row).run(), &mut bits);
            // Without positions, the tiles' merges leave the two zeros, or two NaNs, in an order of their own.
            if self.results == 1 && self.key_type.is_float() && bits.iter().any(|&key| has_an_equal(key)) {
                return Err("only the real steps know the order of these keys".into());
            }
            // The position in an entry's low half decides between equal keys.
            for (position, (entry, &key)) in entries.iter_mut().zip(&bits).enumerate() {
                *entry = (rank(key) ^ flip) << 32 | position as u64;
            }
            if wanted <= len / 4 {
                entries.select_nth_unstable(wanted).0.sort_unstable();
            } else if len < WORTH_COUNTING {
                entries.sort_unstable();
            } else {
                sort_by_digits(&mut entries, &mut spare, self.key_type.size());
            }
            let positions = || entries[..wanted].iter().map(|&entry| entry as u32);
            write_bits(results[0].index(row).run(), positions().map(|position| bits[position as usize]));
            if let Some(result) = results.get_mut(1) {
                result.index(row).run().write(positions());
            }
            if let Some(values) = values {
                bits.clear();
                append_bits(values.index(row).run(), &mut bits);
                write_bits(results[2].index(row).run(), positions().map(|position| bits[position as usize]));
            }
        }
        Ok(())
    }
}
