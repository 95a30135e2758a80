//! A matrix times a vector. Each element of the matrix is used once, so it is read where it lies, and is not packed.
//!
//! Each sum runs in order, with fused multiplications, so it has the bits that `multiply.rs` would give.

use std::ops::Range;

use super::floats::{Operand, PIECE};
use super::multiply::{CHAINS, continue_chains};
use super::{CHANNEL, OUTER, RANK};
use crate::ops::vm::simd::vectorised;
use crate::support::ranges::chunks;

/// Taking this many terms of each sum in one pass saves storing the sums after every term.
const TERMS: usize = 4;

/// Sets `totals` to the products. The matrix has its results along `OUTER`, and its terms along `CHANNEL`.
///
/// Each of `layers` is summed apart, in `sums`, and then added to the totals.
pub(super) fn multiply(
    matrix: Operand,
    vector: &[f32],
    layers: &[Range<usize>],
    [totals, sums]: [&mut [f32]; 2],
) {
    if matrix.grid.finest_axis() != Some(OUTER) || totals.len() < CHAINS / 2 {
        return sum_by_sum(matrix, vector, layers, totals);
    }
    let mut spares = [[0.0; PIECE]; TERMS];
    for (number, terms) in layers.iter().enumerate() {
        vectorised(
            #[inline(always)]
            || term_by_term(matrix, vector, terms.clone(), sums, &mut spares),
        );
        add_layer(number, totals, sums);
    }
}

#[inline]
fn add_layer(number: usize, totals: &mut [f32], sums: &[f32]) {
    for (total, &sum) in totals.iter_mut().zip(sums) {
        *total = if number == 0 { sum } else { *total + sum };
    }
}

/// For a matrix in which one term of all the sums lies together.
#[inline(always)]
fn term_by_term(
    matrix: Operand,
    vector: &[f32],
    terms: Range<usize>,
    sums: &mut [f32],
    spares: &mut [[f32; PIECE]; TERMS],
) {
    let plane = matrix.grid.plane([CHANNEL, OUTER], [0; RANK]);
    sums.fill(0.0);
    for terms in chunks(terms, TERMS) {
        for part in chunks(0..sums.len(), PIECE) {
            let (sums, mut lines) = (&mut sums[part.clone()], [&[][..]; TERMS]);
            for ((line, term), spare) in lines.iter_mut().zip(terms.clone()).zip(&mut *spares) {
                *line = matrix.floats(plane.row(term).slice(part.clone()), spare);
            }
            if let &[p, q, r, s] = &vector[terms.clone()] {
                let values = lines[0].iter().zip(lines[1]).zip(lines[2].iter().zip(lines[3]));
                for (sum, ((a, b), (c, d))) in sums.iter_mut().zip(values) {
                    *sum = d.mul_add(s, c.mul_add(r, b.mul_add(q, a.mul_add(p, *sum))));
                }
                continue;
            }
            for (line, &factor) in lines.into_iter().zip(&vector[terms.clone()]) {
                for (sum, value) in sums.iter_mut().zip(line) {
                    *sum = value.mul_add(factor, *sum);
                }
            }
        }
    }
}

/// For a matrix in which the terms of each sum lie together.
fn sum_by_sum(matrix: Operand, vector: &[f32], layers: &[Range<usize>], totals: &mut [f32]) {
    let plane = matrix.grid.plane([OUTER, CHANNEL], [0; RANK]);
    let mut spares = [[0.0; PIECE]; CHAINS];
    for results in chunks(0..totals.len(), CHAINS) {
        for (number, terms) in layers.iter().enumerate() {
            let mut sums = [0.0; CHAINS];
            for part in chunks(terms.clone(), PIECE) {
                // Chains that are left over multiply the vector by itself, and are dropped.
                let mut lines = [&vector[part.clone()]; CHAINS];
                for ((line, result), spare) in lines.iter_mut().zip(results.clone()).zip(&mut spares) {
                    *line = matrix.floats(plane.row(result).slice(part.clone()), spare);
                }
                continue_chains(&mut sums, &lines, &vector[part]);
            }
            add_layer(number, &mut totals[results.clone()], &sums);
        }
    }
}
