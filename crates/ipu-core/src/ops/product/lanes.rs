//! Sliding windows over many independent channels at once, each in a lane of the host's vectors.

#![allow(clippy::needless_range_loop, reason = "the indices name registers")]

use super::multiply::Stretch;
use super::{CHANNEL, FIELD, GROUP, OUTER, RANK};
use crate::ops::vm::simd::{in_widest_vectors, round_to_half};

/// The order of a buffer's axes. The groups, which are the lanes, lie next to each other.
pub(in crate::ops) const ORDER: [usize; RANK] = [OUTER, FIELD[0], FIELD[1], FIELD[2], CHANNEL, GROUP];

/// So many windows at a time hide the latency of each one's chain of operations.
const WINDOWS: usize = 4;

/// Covers `lanes` lanes of each window by calls of `$block::<windows, lanes>(first window, first lane)`.
macro_rules! in_blocks {
    ($windows:expr, $lanes:expr, |$window:ident, $lane:ident, $W:ident, $L:ident| $block:expr) => {{
        let mut $window = 0;
        while $window < $windows {
            let mut $lane = 0;
            let is_full = $windows - $window >= WINDOWS;
            while $lane < $lanes {
                macro_rules! sized {
                    ($count:expr, $width:expr) => {{
                        const $W: usize = $count;
                        const $L: usize = $width;
                        $block;
                        $L
                    }};
                }
                $lane += match (is_full, $lanes - $lane) {
                    (true, 16..) => sized!(WINDOWS, 16),
                    (true, 4..) => sized!(WINDOWS, 4),
                    (true, _) => sized!(WINDOWS, 1),
                    (false, 16..) => sized!(1, 16),
                    (false, _) => sized!(1, 1),
                };
            }
            $window += if is_full { WINDOWS } else { 1 };
        }
    }};
}

#[inline(always)]
fn lanes_at<const L: usize>(values: &[f32], place: usize) -> [f32; L] {
    values[place..place + L].try_into().expect("the slice has that length")
}

/// Sets `totals`, which is `[window][lane]`, to sums of products. Each of `terms` is one term.
pub(super) fn multiply(
    input: &[f32],
    origins: &[usize],
    weights: &[f32],
    terms: &[Stretch],
    lanes: usize,
    saturates: bool,
    totals: &mut [f32],
) {
    in_widest_vectors(
        #[inline(always)]
        || {
            in_blocks!(origins.len(), lanes, |window, lane, W, L| {
                let (mut sums, mut has_totals) = ([[0.0f32; L]; W], false);
                let origins = &origins[window..window + W];
                for term in terms {
                    let factors: [f32; L] = lanes_at(weights, term.right + lane);
                    for w in 0..W {
                        let values: [f32; L] = lanes_at(input, origins[w] + term.left + lane);
                        for l in 0..L {
                            sums[w][l] = values[l].mul_add(factors[l], sums[w][l]);
                        }
                    }
                    if term.rounds {
                        // A copy goes to memory, so that the sums themselves can stay in registers.
                        let mut rounded = sums;
                        round_to_half(rounded.as_flattened_mut(), saturates);
                        sums = rounded;
                    }
                    if term.ends_layer {
                        for w in 0..W {
                            let (place, mut new) = ((window + w) * lanes + lane, sums[w]);
                            if has_totals {
                                let old: [f32; L] = lanes_at(totals, place);
                                for l in 0..L {
                                    new[l] += old[l];
                                }
                            }
                            totals[place..place + L].copy_from_slice(&new);
                        }
                        (sums, has_totals) = ([[0.0; L]; W], true);
                    }
                }
            })
        },
    );
}

/// Sets `totals`, which is `[window][lane]`, to each window's taps combined in order.
#[inline(always)]
pub(in crate::ops) fn combine(
    input: &[f32],
    origins: &[usize],
    taps: &[usize],
    lanes: usize,
    totals: &mut [f32],
    combine: impl Fn(f32, f32) -> f32,
) {
    in_widest_vectors(
        #[inline(always)]
        || {
            in_blocks!(origins.len(), lanes, |window, lane, W, L| {
                let (mut running, origins) = ([[0.0; L]; W], &origins[window..window + W]);
                for w in 0..W {
                    running[w] = lanes_at(input, origins[w] + taps[0] + lane);
                }
                for tap in &taps[1..] {
                    for w in 0..W {
                        let values: [f32; L] = lanes_at(input, origins[w] + tap + lane);
                        for l in 0..L {
                            running[w][l] = combine(running[w][l], values[l]);
                        }
                    }
                }
                for w in 0..W {
                    let own = running[w];
                    totals[(window + w) * lanes + lane..][..L].copy_from_slice(&own);
                }
            })
        },
    );
}
