//! Sharing out elements evenly, between tiles or between workers.

use std::ops::Range;

use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure};
use crate::support::ranges::{chunks, even_cut};

/// How to share out some regions of elements, as PopLibs' `splitRegions` does.
///
/// ```
/// use ipu_core::dynamic::RegionSplit;
///
/// // Twelve elements make three grains of four, so one part gets one grain and the other two.
/// let pieces = RegionSplit::new(4, 2).pieces(&[6, 6])?;
/// let pieces: Vec<_> = pieces.into_iter().map(|piece| (piece.part, piece.region, piece.elements)).collect();
/// assert_eq!(pieces, [(0, 0, 0..4), (1, 0, 4..6), (1, 1, 0..6)]);
/// # Ok::<(), ipu_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegionSplit {
    /// Every part but the last gets a multiple of this.
    pub grain_size: usize,
    /// There are at most so many parts, unless `max_elements_per_part` calls for more.
    pub max_parts: usize,
    /// The fewest elements that are worth a part. It overrules `max_elements_per_part`.
    pub min_elements_per_part: usize,
    /// The most elements of a part.
    pub max_elements_per_part: usize,
    /// The most elements of a piece.
    pub max_elements_per_piece: usize,
}

/// Some consecutive elements of one region, which go to one part.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegionPiece {
    /// The number of the part.
    pub part: usize,
    /// The number of the region.
    pub region: usize,
    /// The elements, counted from the start of the region.
    pub elements: Range<usize>,
}

impl RegionSplit {
    /// A split with no limits on the sizes of parts and pieces.
    pub fn new(grain_size: usize, max_parts: usize) -> RegionSplit {
        RegionSplit {
            grain_size,
            max_parts,
            min_elements_per_part: 0,
            max_elements_per_part: usize::MAX,
            max_elements_per_piece: usize::MAX,
        }
    }

    /// The elements of each part, out of `len` in all.
    pub(super) fn parts(&self, len: usize) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
        let grain = self.grain_size;
        ensure!(grain > 0, Value, "the grain size must be positive");
        ensure!(self.max_parts > 0, Value, "elements cannot be split into no parts");
        let limit = self.max_elements_per_part.min(self.max_elements_per_piece);
        ensure!(limit >= grain, Value, "a limit of {limit} elements leaves no room for a grain of {grain}");
        let grains = len.div_ceil(grain);
        let mut grains_per_part = grains.div_ceil(self.max_parts).min(self.max_elements_per_part / grain);
        if self.min_elements_per_part > 0 {
            let worthwhile_parts = (grains / self.min_elements_per_part.div_ceil(grain)).max(1);
            grains_per_part = grains_per_part.max(grains.div_ceil(worthwhile_parts));
        }
        let parts = grains.div_ceil(grains_per_part.max(1));
        let cut = move |part| grain.saturating_mul(even_cut(grains, parts, part)).min(len);
        Ok((0..parts).map(move |part| cut(part)..cut(part + 1)))
    }

    /// Cuts regions of these lengths into pieces, which it returns in order. No part is empty.
    pub fn pieces(&self, lengths: &[usize]) -> Result<Vec<RegionPiece>> {
        let total = lengths.iter().fold(0usize, |total, &len| total.saturating_add(len));
        ensure!(isize::try_from(total).is_ok(), Value, "the regions have too many elements to count");
        let (mut pieces, mut region, mut offset) = (Vec::new(), 0, 0);
        for (part, elements) in self.parts(total)?.enumerate() {
            let longest = (self.max_elements_per_piece / self.grain_size * self.grain_size).min(total);
            let mut wanted = elements.len();
            while wanted > 0 {
                let taken = wanted.min(lengths[region] - offset);
                for elements in chunks(offset..offset + taken, longest) {
                    pieces.try_push(RegionPiece { part, region, elements })?;
                }
                (wanted, offset) = (wanted - taken, offset + taken);
                if offset == lengths[region] {
                    (region, offset) = (region + 1, 0);
                }
            }
        }
        Ok(pieces)
    }
}
