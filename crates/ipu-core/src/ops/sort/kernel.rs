//! One tile's part of a sort, on the host.

use crate::numeric::Type;
use crate::support::error::Cause;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::view::{Run, RunMut, View};

/// Joins the rows of one or two blocks, sorts each, and keeps a stretch of it.
///
/// Its fields are the place where that stretch begins, and then the blocks and the result of each array.
pub(super) struct Sorting {
    pub key_type: Type,
    pub is_descending: bool,
    /// The keys come first. If there is a second array it holds positions, which decide between equal keys.
    pub arrays: usize,
}

pub(super) fn append_bits(run: Run, bits: &mut Vec<u64>) {
    match run.element_type().size() {
        1 => bits.extend(run.iter::<u8>().map(u64::from)),
        2 => bits.extend(run.iter::<u16>().map(u64::from)),
        4 => bits.extend(run.iter::<u32>().map(u64::from)),
        _ => bits.extend(run.iter::<u64>()),
    }
}

pub(super) fn write_bits(mut run: RunMut, bits: impl Iterator<Item = u64>) {
    match run.as_run().element_type().size() {
        1 => run.write(bits.map(|bits| bits as u8)),
        2 => run.write(bits.map(|bits| bits as u16)),
        4 => run.write(bits.map(|bits| bits as u32)),
        _ => run.write(bits),
    }
}

fn infinity_bits(key_type: Type) -> Option<u64> {
    match key_type {
        Type::Half => Some(half::f16::INFINITY.to_bits().into()),
        Type::Float => Some(f32::INFINITY.to_bits().into()),
        _ => None,
    }
}

fn is_signed(key_type: Type) -> bool {
    key_type.is_integer() && *key_type.integer_range().start() < 0
}

/// Turns a key's bits into a number with the same order. The two zeros are equal, and a NaN is above all else.
pub(super) fn ranking(key_type: Type) -> impl Fn(u64) -> u64 {
    let sign = 1u64 << (8 * key_type.size() - 1);
    let (infinity, is_signed) = (infinity_bits(key_type), is_signed(key_type));
    move |bits| match (infinity, bits & !sign) {
        (Some(infinity), magnitude) if magnitude > infinity => u64::MAX,
        (Some(_), magnitude) if bits & sign != 0 => sign - magnitude,
        (Some(_), magnitude) => sign + magnitude,
        (None, _) if is_signed => bits ^ sign,
        (None, _) => bits,
    }
}

/// The order of keys that are sorted alone. No two patterns of bits have the same rank, so a rank gives its key back.
#[derive(Clone, Copy)]
pub(super) struct ExactRanking {
    sign: u64,
    /// The bits that are flipped in a key whose sign is clear, and in one whose sign is set.
    flips: [u64; 2],
    /// Taking this away moves the NaNs that have a sign from below minus infinity to the very top.
    negative_nans: u64,
}

impl ExactRanking {
    pub fn of(key_type: Type) -> ExactRanking {
        let sign = 1u64 << (8 * key_type.size() - 1);
        let (flips, negative_nans) = match infinity_bits(key_type) {
            Some(infinity) => ([sign, sign | (sign - 1)], sign - 1 - infinity),
            None => ([if is_signed(key_type) { sign } else { 0 }; 2], 0),
        };
        ExactRanking { sign, flips, negative_nans }
    }

    #[inline(always)]
    fn wrapped(self, bits: u64) -> u64 {
        bits & (self.sign | (self.sign - 1))
    }

    #[inline(always)]
    pub fn rank(self, key: u64) -> u64 {
        let flip = if key & self.sign == 0 { self.flips[0] } else { self.flips[1] };
        self.wrapped((key ^ flip).wrapping_sub(self.negative_nans))
    }

    #[inline(always)]
    pub fn key(self, rank: u64) -> u64 {
        let flipped = self.wrapped(rank.wrapping_add(self.negative_nans));
        flipped ^ if flipped & self.sign == 0 { self.flips[1] } else { self.flips[0] }
    }
}

impl HostKernel for Sorting {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let skipped = fields.words()[0] as usize;
        let mut arrays: Vec<(Vec<View>, _)> =
            (0..self.arrays).map(|_| (fields.inputs().collect(), fields.output())).collect();
        let (loose, exact) = (ranking(self.key_type), ExactRanking::of(self.key_type));
        let rank = |key: u64| if self.arrays == 1 { exact.rank(key) } else { loose(key) };
        let flip = if self.is_descending { u64::MAX } else { 0 };
        let (mut rows, mut order) = (vec![Vec::new(); self.arrays], Vec::new());
        for row in 0..arrays[0].1.shape()[0] {
            for ((blocks, _), bits) in arrays.iter().zip(&mut rows) {
                bits.clear();
                blocks.iter().for_each(|block| append_bits(block.index(row).run(), bits));
            }
            let position = |index: usize| rows.get(1).map_or(0, |positions| positions[index]);
            order.clear();
            order.extend(rows[0].iter().enumerate().map(|(i, &key)| (rank(key) ^ flip, position(i), i)));
            // This sort finds stretches that are in order already, so it merges two blocks in linear time.
            order.sort();
            for ((_, result), bits) in arrays.iter_mut().zip(&rows) {
                write_bits(result.index(row).run(), order[skipped..].iter().map(|entry| bits[entry.2]));
            }
        }
        Ok(())
    }
}
