//! One tile's part of a reduction, on the host.

use smallvec::SmallVec;

use super::ReduceOp;
use crate::numeric::{Element, Type};
use crate::ops::vm::loops::{for_class, load};
use crate::ops::vm::rounding::Rounder;
use crate::ops::vm::simd::vectorised;
use crate::ops::vm::{CHUNK, Class, Evaluator, Routine, Writing};
use crate::support::alloc::filled;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::view::{Run, View};
use crate::vertex::walk::{Runs, Source, SourceRun, walk};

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
    /// `T` is the class of the terms.
    #[inline(always)]
    fn reduce<T: Element>(
        &self,
        mut fields: Fields,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Result<(), Cause> {
        let (inputs, outputs) = (fields.inputs(), fields.outputs().collect::<SmallVec<[_; 2]>>());
        let mut loops = fields.words();
        let mut totals = match outputs.iter().map(|output| output.shape().iter().product::<usize>()).sum() {
            count @ ..=FEW_TOTALS => SmallVec::<[T; FEW_TOTALS]>::from_elem(identity, count),
            count => SmallVec::from_vec(filled(identity, count)?),
        };
        let mut before = self.before.evaluator(fields.call());
        let mut rounder = Rounder::new(fields.call(), false);
        let is_watched = rounder.is_unusual && T::TYPE == Type::Float;
        let mut terms_are_finite = true;
        for input in inputs {
            terms_are_finite &= !is_watched || is_finite(input, &rounder)?;
            let rank = input.shape().len();
            let (own, rest) = loops.split_at(1 + 2 * rank);
            loops = rest;
            let (shape, strides) =
                (bytemuck::cast_slice(&own[1..][..rank]), bytemuck::cast_slice(&own[1 + rank..]));
            // Whether rows merge depends on the host's strides, and the order of the additions must not.
            let runs = if strides.last() == Some(&0) { Runs::Rows } else { Runs::Longest };
            walk(
                shape,
                &[Source::Array(input), Source::Counter { first: own[0], strides }],
                runs,
                |runs, len| self.accumulate(&mut before, runs, len, &mut totals, identity, combine),
            )?;
        }
        if is_watched && self.op != ReduceOp::LogAdd {
            rounder.settle_sums(bytemuck::cast_slice_mut(&mut totals), terms_are_finite, Type::Float)?;
        }
        let (mut after, mut unstored) = (self.after.evaluator(fields.call()), &totals[..]);
        for mut output in outputs {
            output.walk([], |_, run| {
                let own;
                (own, unstored) = unstored.split_at(run.as_run().len());
                after.evaluate_run(&[SourceRun::Elements(Run::of(own))], run, Writing::Cached)
            })?;
        }
        Ok(())
    }

    /// Combines the first of `runs` into the totals that the second counts: one in all, or one for each element.
    #[inline(always)]
    fn accumulate<T: Element>(
        &self,
        evaluator: &mut Evaluator,
        runs: &[SourceRun],
        len: usize,
        totals: &mut [T],
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
    ) -> Result<(), Cause> {
        let SourceRun::Counter { first, step } = runs[1] else { unreachable!("the totals are counted") };
        let total_of = |element: usize| (first as usize).wrapping_add_signed(element as isize * step);
        let mut row =
            (step == 0 && len >= LANES && self.order == Order::Fastest).then_some([identity; LANES]);
        // No memory is being read between two pieces, so they are as long as they can be.
        for elements in chunks(0..len, self.before.longest_piece(runs, len)) {
            let terms: &[T] =
                &bytemuck::cast_slice(evaluator.evaluate(runs, elements.clone())?)[..elements.len()];
            vectorised(
                #[inline(always)]
                || match (&mut row, step) {
                    (Some(row), _) => add_to_lanes(row, terms, identity, combine),
                    (None, 0) => {
                        totals[total_of(0)] = terms.iter().copied().fold(totals[total_of(0)], combine)
                    }
                    (None, 1) => combine_each(&mut totals[total_of(elements.start)..], terms, combine),
                    (None, _) => {
                        for (total, &term) in elements.map(total_of).zip(terms) {
                            totals[total] = combine(totals[total], term);
                        }
                    }
                },
            );
        }
        if let Some(row) = row {
            totals[total_of(0)] = combine(totals[total_of(0)], merge(row, combine));
        }
        Ok(())
    }
}

fn is_finite(terms: View, rounder: &Rounder) -> Result<bool, Cause> {
    let (mut floats, mut is_finite) = ([0.0; CHUNK], true);
    walk(terms.shape(), &[Source::Array(terms)], Runs::Longest, |runs, len| {
        if let [SourceRun::Elements(run)] = runs
            && run.element_type().is_float()
        {
            for part in chunks(0..len, CHUNK) {
                load(run.slice(part.clone()), bytemuck::cast_slice_mut(&mut floats));
                is_finite &= rounder.are_finite(&floats[..part.len()]);
            }
        }
        Ok(())
    })?;
    Ok(is_finite)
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

/// Taking out the greater term first keeps the exponential from overflowing.
fn log_add(a: f32, b: f32) -> f32 {
    // The difference of two equal infinities would be a NaN.
    let distance = if a == b { 0.0 } else { (a - b).abs() };
    a.max(b) + (-distance).exp().ln_1p()
}

impl HostKernel for Reduce {
    fn run(&self, fields: Fields) -> Result<(), Cause> {
        use ReduceOp::{Add, LogAdd, LogicalAnd, LogicalOr, Max, Min, Mul, SquareAdd};
        for_class!(Class::of(self.before.result_type), T => match self.op {
            Add | SquareAdd => self.reduce(fields, 0.0, |a: T, b| a + b),
            Mul => self.reduce(fields, 1.0, |a: T, b| a * b),
            Min | LogicalAnd => self.reduce(fields, T::NAN, T::min),
            Max | LogicalOr => self.reduce(fields, T::NAN, T::max),
            LogAdd => self.reduce(fields, T::NEG_INFINITY, log_add),
        }, match self.op {
            Add | SquareAdd => self.reduce(fields, 0, T::wrapping_add),
            Mul => self.reduce(fields, 1, T::wrapping_mul),
            Min | LogicalAnd => self.reduce(fields, T::MAX, T::min),
            Max | LogicalOr => self.reduce(fields, T::MIN, T::max),
            LogAdd => unreachable!("a reduction refuses integers for it"),
        })
    }
}
