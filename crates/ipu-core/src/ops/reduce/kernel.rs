//! One tile's part of a reduction, on the host.

use smallvec::SmallVec;

use super::ReduceOp;
use crate::ops::vm::loops::for_class;
use crate::ops::vm::simd::vectorised;
use crate::ops::vm::{CHUNK, Class, Evaluator, Lane, Routine, Walk, Writing};
use crate::support::alloc::filled;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::tensor::{Strides, row_major};
use crate::vertex::kernel::{Arguments, Call, Entry, RawArray};

/// Independent sums that hide the latency of an addition.
const LANES: usize = 32;
/// So many totals need no allocation.
const FEW_TOTALS: usize = 8;

/// The order in which the terms of one result are combined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Along a row, in lanes that are merged at its end.
    Fastest,
    /// One after another, whatever the shape.
    Sequential,
}

/// Combines regions of input into a list of totals, and stores those in the regions of its output, in order.
///
/// Its last field has, for each region of input: the first total, the lengths, and the strides among the totals.
pub(super) struct Reduce {
    pub op: ReduceOp,
    pub order: Order,
    /// From an input to a term.
    pub before: Routine,
    /// From a total to an output.
    pub after: Routine,
}

impl Reduce {
    /// # Safety
    /// As for `Entry::call`, and `T` is the class of the terms.
    #[inline(always)]
    unsafe fn run<T: Copy>(
        &self,
        mut arguments: Arguments,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Result<(), Cause> {
        let (inputs, outputs) = (arguments.regions(), arguments.regions());
        let mut loops = arguments.vector(size_of::<u64>()).1;
        let mut totals = match outputs.clone().map(|output| output.count()).sum() {
            count @ ..=FEW_TOTALS => SmallVec::<[T; FEW_TOTALS]>::from_elem(identity, count),
            count => SmallVec::from_vec(filled(identity, count)?),
        };
        let totals = totals.as_mut_ptr();
        let in_bytes = |&stride: &isize| stride * size_of::<T>() as isize;
        for input in inputs {
            let rank = input.shape.len();
            let (own, rest) = loops.split_at(1 + 2 * rank);
            loops = rest;
            let shape: &[usize] = bytemuck::cast_slice(&own[1..][..rank]);
            let strides: Strides = bytemuck::cast_slice(&own[1 + rank..]).iter().map(in_bytes).collect();
            let arrays = [
                input,
                RawArray { data: totals.wrapping_add(own[0] as usize).cast(), shape, strides: &strides },
            ];
            // Whether rows merge depends on the host's strides, and the order of the additions must not.
            let walk = if strides.last() == Some(&0) {
                Walk::by_rows(shape, &arrays)
            } else {
                Walk::new(shape, &arrays)
            };
            self.before.with_evaluator(walk.run_length(), 0, |evaluator| {
                // SAFETY: the walk stays within the input and the totals.
                walk.for_each_run(|lanes| unsafe {
                    self.accumulate(evaluator, lanes, walk.run_length(), identity, combine)
                })
            })?;
        }
        let mut stored = 0;
        for output in outputs {
            let strides: Strides = row_major(output.shape).iter().map(in_bytes).collect();
            let accumulated =
                RawArray { data: totals.wrapping_add(stored).cast(), shape: output.shape, strides: &strides };
            stored += output.count();
            let walk = Walk::new(output.shape, &[accumulated, output]);
            self.after.with_evaluator(walk.run_length(), 0, |evaluator| {
                // SAFETY: the walk stays within the totals and the output.
                walk.for_each_run(|lanes| unsafe {
                    evaluator.evaluate_run(lanes, walk.run_length(), Writing::Apart)
                })
            })?;
        }
        Ok(())
    }

    /// Combines a run of the input, the first lane, into the second: one total, or one for each element.
    ///
    /// # Safety
    /// The lanes must hold that much.
    #[inline(always)]
    unsafe fn accumulate<T: Copy>(
        &self,
        evaluator: &mut Evaluator,
        lanes: &[Lane],
        len: usize,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Result<(), Cause> {
        let (totals, is_shared) = (lanes[1], lanes[1].stride == 0);
        // SAFETY: passed on from the caller. No two of the slices that this gives are in use at once.
        let totals_from = |first: usize, len| unsafe {
            std::slice::from_raw_parts_mut(totals.skip(first).data.cast::<T>(), len)
        };
        let mut row =
            (is_shared && len >= LANES && self.order == Order::Fastest).then_some([identity; LANES]);
        // No memory is being read between two pieces, so they are as long as they can be.
        let piece = if self.before.passes_through(lanes[0]) { len.max(1) } else { CHUNK };
        for elements in chunks(0..len, piece) {
            // SAFETY: passed on from the caller; `before` gives terms of class `T`.
            let terms = unsafe {
                let terms = evaluator.evaluate(lanes, elements.clone(), None)?;
                std::slice::from_raw_parts(terms.cast::<T>(), elements.len())
            };
            vectorised(
                #[inline(always)]
                || match &mut row {
                    Some(row) => add_to_lanes(row, terms, identity, combine),
                    None if is_shared => {
                        let total = &mut totals_from(0, 1)[0];
                        *total = terms.iter().copied().fold(*total, combine);
                    }
                    None if totals.stride == size_of::<T>() as isize => {
                        combine_each(totals_from(elements.start, terms.len()), terms, combine)
                    }
                    None => {
                        for (index, term) in elements.zip(terms.chunks(1)) {
                            combine_each(totals_from(index, 1), term, combine);
                        }
                    }
                },
            );
        }
        if let Some(row) = row {
            combine_each(totals_from(0, 1), &[merge(row, combine)], combine);
        }
        Ok(())
    }
}

#[inline(always)]
fn combine_each<T: Copy>(totals: &mut [T], terms: &[T], combine: impl Fn(T, T) -> T) {
    totals.iter_mut().zip(terms).for_each(|(total, &term)| *total = combine(*total, term));
}

/// Sums each chunk on its own first, which keeps the rounding error of a long row small.
#[inline(always)]
fn add_to_lanes<T: Copy>(row: &mut [T; LANES], terms: &[T], identity: T, combine: impl Fn(T, T) -> T + Copy) {
    for chunk in terms.chunks(CHUNK) {
        let (wholes, rest) = chunk.as_chunks::<LANES>();
        let mut lanes = [identity; LANES];
        wholes.iter().for_each(|whole| combine_each(&mut lanes, whole, combine));
        combine_each(row, &lanes, combine);
        combine_each(row, rest, combine);
    }
}

#[inline(always)]
fn merge<T: Copy>(lanes: [T; LANES], combine: impl Fn(T, T) -> T) -> T {
    // Otherwise the compiler arranges the lanes' own loop to suit these additions, and it is not vectorised.
    let mut lanes = std::hint::black_box(lanes);
    for width in [16, 8, 4, 2, 1] {
        (0..width).for_each(|lane| lanes[lane] = combine(lanes[lane], lanes[lane + width]));
    }
    lanes[0]
}

impl Entry for Reduce {
    unsafe fn call(&self, call: &Call) -> Result<(), Cause> {
        use ReduceOp::{Add, LogicalAnd, LogicalOr, Max, Min, Mul, SquareAdd};
        let arguments = call.arguments();
        // SAFETY: passed on from the caller, with the class that `before` gives.
        unsafe {
            for_class!(Class::of(self.before.result_type), T => match self.op {
                Add | SquareAdd => self.run(arguments, 0.0, |a: T, b| a + b),
                Mul => self.run(arguments, 1.0, |a: T, b| a * b),
                Min | LogicalAnd => self.run(arguments, T::NAN, T::min),
                Max | LogicalOr => self.run(arguments, T::NAN, T::max),
            }, match self.op {
                Add | SquareAdd => self.run(arguments, 0, T::wrapping_add),
                Mul => self.run(arguments, 1, T::wrapping_mul),
                Min | LogicalAnd => self.run(arguments, T::MAX, T::min),
                Max | LogicalOr => self.run(arguments, T::MIN, T::max),
            })
        }
    }
}
