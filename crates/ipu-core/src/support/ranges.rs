//! Cutting ranges up, and putting them together.

use std::ops::Range;

/// Cuts a range into pieces of `len`, and what is left.
#[inline]
pub(crate) fn chunks(whole: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    assert!(len > 0, "a piece cannot be empty");
    // `step_by` would divide, and is not inlined into the kernels that take short pieces.
    let mut start = whole.start;
    std::iter::from_fn(move || {
        let piece = start..whole.end.min(start.saturating_add(len));
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Where piece `index` begins when `len` things are cut into `pieces` as evenly as possible.
pub(crate) fn even_cut(len: usize, pieces: usize, index: usize) -> usize {
    (len as u128 * index as u128 / pieces as u128) as usize
}

/// Piece `index` of `pieces`, cut at multiples of `grain`. It may be empty.
pub(crate) fn even_piece(len: usize, grain: usize, pieces: usize, index: usize) -> Range<usize> {
    let cut = |index| len.min(grain * even_cut(len.div_ceil(grain), pieces, index));
    cut(index)..cut(index + 1)
}

/// Sorts ranges, and makes one of any that overlap or touch.
#[inline]
pub(crate) fn unite<T: Ord + Copy>(ranges: &mut Vec<Range<T>>) {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
}
