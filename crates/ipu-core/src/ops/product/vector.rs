//! A matrix times a vector. Each element of the matrix is used once, so it is read where it lies, and is not packed.
//!
//! Each sum runs in order, with fused multiplications, so it has the bits that `multiply.rs` would give.

use std::ops::Range;

use super::floats::{Operand, PIECE};
use super::{CHANNEL, OUTER, RANK};
use crate::ops::vm::simd::vectorised;
use crate::support::ranges::chunks;

/// So many independent sums hide the latency of a fused multiplication.
const CHAINS: usize = 8;

/// Sets `sums` to the products of some terms. The matrix has its results along `OUTER`, and its terms along `CHANNEL`.
pub(super) fn multiply(matrix: Operand, vector: &[f32], terms: Range<usize>, sums: &mut [f32]) {
    let (matrix, vector) = (matrix.slice(CHANNEL, terms.clone()), &vector[terms]);
    vectorised(
        #[inline(always)]
        || match matrix.grid.finest_axis() {
            Some(OUTER) if sums.len() >= CHAINS => term_by_term(matrix, vector, sums),
            _ => sum_by_sum(matrix, vector, sums),
        },
    );
}

/// For a matrix in which one term of all the sums lies together.
#[inline(always)]
fn term_by_term(matrix: Operand, vector: &[f32], sums: &mut [f32]) {
    let (mut spare, mut index) = ([0.0; PIECE], [0; RANK]);
    sums.fill(0.0);
    for (term, &factor) in vector.iter().enumerate() {
        index[CHANNEL] = term;
        let line = matrix.grid.line(OUTER, index);
        for part in chunks(0..sums.len(), PIECE) {
            let values = matrix.floats(line.slice(part.clone()), &mut spare);
            for (sum, value) in sums[part].iter_mut().zip(values) {
                *sum = value.mul_add(factor, *sum);
            }
        }
    }
}

/// For a matrix in which the terms of each sum lie together.
#[inline(always)]
fn sum_by_sum(matrix: Operand, vector: &[f32], sums: &mut [f32]) {
    let (mut spares, mut index) = ([[0.0; PIECE]; CHAINS], [0; RANK]);
    for results in chunks(0..sums.len(), CHAINS) {
        let mut running = [0.0; CHAINS];
        for part in chunks(0..vector.len(), PIECE) {
            let factors = &vector[part.clone()];
            let mut lines = [factors; CHAINS];
            for (chain, spare) in spares.iter_mut().enumerate() {
                // Chains that are left over repeat the last sum.
                index[OUTER] = (results.start + chain).min(results.end - 1);
                let line = matrix.grid.line(CHANNEL, index).slice(part.clone());
                lines[chain] = &matrix.floats(line, spare)[..factors.len()];
            }
            for (term, &factor) in factors.iter().enumerate() {
                for chain in 0..CHAINS {
                    running[chain] = lines[chain][term].mul_add(factor, running[chain]);
                }
            }
        }
        let finished = running;
        sums[results.clone()].copy_from_slice(&finished[..results.len()]);
    }
}
