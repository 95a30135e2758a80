//! Sorting whole rows of keys on the host, when nothing is carried with them. Only their ranks need to move.

use super::kernel::ExactRanking;
use super::radix::sort_by_digits;
use crate::numeric::{Element, Type};
use crate::ops::vm::simd::in_widest_vectors;
use crate::support::alloc::filled;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::plane::{Plane, PlaneMut};
use crate::vertex::view::Run;

/// So many rows go through a sorting network side by side, each in a lane of the host's vectors.
pub(super) const LANES: usize = 16;
/// A network for longer rows would outgrow the caches, and make many more passes than a radix sort.
pub(super) const LONGEST_IN_LANES: usize = 8 << 10;

/// Its fields are a matrix of keys of up to four bytes, and one for the first keys of each row.
pub(super) struct KeySort {
    pub key_type: Type,
    pub is_descending: bool,
}

/// Sorts each lane, by Batcher's merge exchange. That is Algorithm 5.2.2M in Knuth's *Sorting and Searching*.
#[inline(always)]
fn sort_lanes(ranks: &mut [[u32; LANES]]) {
    let top = ranks.len().next_power_of_two() / 2;
    let halvings = |first: usize| std::iter::successors(Some(first), |&bit| Some(bit / 2));
    for bit in halvings(top).take_while(|&bit| bit > 0) {
        exchange(ranks, bit, 0, bit);
        for span in halvings(top).take_while(|&span| span > bit) {
            exchange(ranks, bit, bit, span - bit);
        }
    }
}

/// Orders each pair of places that are a `distance` apart, and whose first has `value` in one `bit` of its index.
#[inline(always)]
fn exchange(ranks: &mut [[u32; LANES]], bit: usize, value: usize, distance: usize) {
    let mut low = value;
    while low + distance < ranks.len() {
        let (mut least, mut greatest) = (ranks[low], ranks[low + distance]);
        for (a, b) in least.iter_mut().zip(&mut greatest) {
            (*a, *b) = ((*a).min(*b), (*a).max(*b));
        }
        (ranks[low], ranks[low + distance]) = (least, greatest);
        // Setting the bit makes a carry pass over it.
        low = ((low | bit) + 1) & !bit | value;
    }
}

impl KeySort {
    /// `T` has the size of a key.
    #[inline(always)]
    fn sort<T: Element + Into<u64>>(
        &self,
        keys: Plane,
        mut results: PlaneMut,
        narrow: impl Fn(u64) -> T,
    ) -> Result<(), Cause> {
        let ([rows, len], wanted) = (keys.shape(), results.as_plane().shape()[1]);
        let (ranking, flip) =
            (ExactRanking::of(self.key_type), if self.is_descending { u32::MAX } else { 0 });
        let lanes = if len <= LONGEST_IN_LANES && rows >= LANES / 4 { LANES } else { 1 };
        let (mut bits, mut ranks) = (filled(T::zeroed(), lanes * len)?, filled(0u32, lanes * len)?);
        let mut spare = filled(0, if lanes == 1 { len } else { 0 })?;
        for band in chunks(0..rows, lanes) {
            PlaneMut::within(&mut bits, [band.len(), len], [1, lanes]).copy_from(keys.rows(band.clone()));
            for (rank, &key) in ranks.iter_mut().zip(&bits) {
                *rank = ranking.rank(key.into()) as u32 ^ flip;
            }
            match lanes {
                LANES if ranks.iter().zip(&ranks[LANES..]).all(|(rank, next)| rank <= next) => {}
                LANES => sort_lanes(ranks.as_chunks_mut().0),
                _ if wanted <= len / 4 => ranks.select_nth_unstable(wanted).0.sort_unstable(),
                _ => sort_by_digits(&mut ranks, &mut spare, size_of::<T>(), |rank| rank),
            }
            for (key, &rank) in bits[..lanes * wanted].iter_mut().zip(&ranks) {
                *key = narrow(ranking.key((rank ^ flip).into()));
            }
            let sorted = Plane::within(Run::of(&bits), [band.len(), wanted], [1, lanes]);
            results.block(band, 0..wanted).copy_from(sorted);
        }
        Ok(())
    }
}

impl HostKernel for KeySort {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let (keys, results) = (fields.input().plane(), fields.output().plane());
        in_widest_vectors(
            #[inline(always)]
            || match self.key_type.size() {
                1 => self.sort(keys, results, |bits| bits as u8),
                2 => self.sort(keys, results, |bits| bits as u16),
                _ => self.sort(keys, results, |bits| bits as u32),
            },
        )
    }
}
