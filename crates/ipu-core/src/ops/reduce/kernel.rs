//! One tile's part of a reduction, on the host.

use smallvec::SmallVec;

use super::ReduceOp;
use crate::alloc::filled;
use crate::error::Cause;
use crate::ops::vm::loops::for_class;
use crate::ops::vm::simd::vectorised;
use crate::ops::vm::{CHUNK, Class, Code, Evaluator, Lane, Walk, Writing};
use crate::tensor::{Strides, row_major};
use crate::util::chunks;
use crate::vertex::kernel::{Call, Entry, RawArray};

/// Independent sums that hide the latency of an addition.
const LANES: usize = 32;

/// The order in which the terms of one result are combined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// Along a row, in lanes that are merged at its end.
    Fastest,
    /// One after another, whatever the shape.
    Sequential,
}

/// Reduces an input to an output of the same rank, over the dimensions where that has length 1.
pub(super) struct Reduce {
    pub op: ReduceOp,
    pub order: Order,
    /// From an input to a term.
    pub before: Code,
    /// From a total to an output.
    pub after: Code,
}

impl Reduce {
    /// # Safety
    /// As for `Entry::call`, and `T` is the class of the terms.
    #[inline(always)]
    unsafe fn run<T: Copy>(
        &self,
        input: RawArray,
        output: RawArray,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Result<(), Cause> {
        let mut totals = match output.count() {
            1 => SmallVec::from([identity]),
            count => SmallVec::from_vec(filled(identity, count)?),
        };
        let strides: Strides =
            row_major(output.shape).iter().map(|stride| stride * size_of::<T>() as isize).collect();
        let accumulated =
            RawArray { data: totals.as_mut_ptr().cast(), shape: output.shape, strides: &strides };
        // Whether rows merge depends on the host's strides, and the order of the additions must not.
        let walk = if output.columns() == 1 {
            Walk::by_rows(input.shape, &[input, accumulated])
        } else {
            Walk::new(input.shape, &[input, accumulated])
        };
        self.before.with_evaluator(walk.run_length(), 0, |evaluator| {
            // SAFETY: the walk stays within the input and the totals, which are dense wherever they are not shared.
            walk.for_each_run(|lanes| unsafe {
                self.accumulate(evaluator, lanes, walk.run_length(), identity, combine)
            })
        })?;
        let walk = Walk::new(output.shape, &[accumulated, output]);
        self.after.with_evaluator(walk.run_length(), 0, |evaluator| {
            // SAFETY: the walk stays within the totals and the output.
            walk.for_each_run(|lanes| unsafe {
                evaluator.evaluate_run(lanes, walk.run_length(), Writing::Apart)
            })
        })
    }

    /// Combines a run of the input, the first lane, into the second: one total, or one for each element.
    ///
    /// # Safety
    /// The lanes must hold that much, and the totals be dense or have a stride of 0.
    #[inline(always)]
    unsafe fn accumulate<T: Copy>(
        &self,
        evaluator: &mut Evaluator,
        lanes: &[Lane],
        len: usize,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Result<(), Cause> {
        let is_shared = lanes[1].stride == 0;
        // SAFETY: passed on from the caller.
        let totals = unsafe {
            std::slice::from_raw_parts_mut(lanes[1].data.cast::<T>(), if is_shared { 1 } else { len })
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
                    None if is_shared => totals[0] = terms.iter().copied().fold(totals[0], combine),
                    None => combine_each(&mut totals[elements], terms, combine),
                },
            );
        }
        if let Some(row) = row {
            totals[0] = combine(totals[0], merge(row, combine));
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
        let mut arguments = call.arguments();
        let (input, output) = (arguments.array(), arguments.array());
        // SAFETY: passed on from the caller, with the class that `before` gives.
        unsafe {
            for_class!(Class::of(self.before.result_type), T => match self.op {
                Add | SquareAdd => self.run(input, output, 0.0, |a: T, b| a + b),
                Mul => self.run(input, output, 1.0, |a: T, b| a * b),
                Min | LogicalAnd => self.run(input, output, T::NAN, T::min),
                Max | LogicalOr => self.run(input, output, T::NAN, T::max),
            }, match self.op {
                Add | SquareAdd => self.run(input, output, 0, T::wrapping_add),
                Mul => self.run(input, output, 1, T::wrapping_mul),
                Min | LogicalAnd => self.run(input, output, T::MAX, T::min),
                Max | LogicalOr => self.run(input, output, T::MIN, T::max),
            })
        }
    }
}
