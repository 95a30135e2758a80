//! One tile's part of a reduction, on the host.

use smallvec::SmallVec;

use super::ReduceOp;
use crate::numeric::{Element, Type};
use crate::ops::vm::loops::{as_register, for_class, load};
use crate::ops::vm::rounding::Rounder;
use crate::ops::vm::simd::vectorised;
use crate::ops::vm::{CHUNK, Class, Evaluator, Routine, Writing, maths};
use crate::support::alloc::filled;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::view::{Run, RunMut, View};
use crate::vertex::walk::{Source, SourceRun, walk};

/// Independent sums that hide the latency of an addition.
const LANES: usize = 32;
/// So many totals need no allocation.
const FEW_TOTALS: usize = 64;
/// The host is asked for a row this many rows before it is needed.
const ROWS_AHEAD: usize = 4;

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
    /// Whether an input, once it is loaded, is a term or for `SquareAdd` its root. Then `before` need not run.
    pub loads_terms: bool,
    /// From a total to an output.
    pub after: Routine,
}

/// How terms of one class are combined.
#[derive(Clone, Copy)]
struct Arithmetic<T, Combine> {
    identity: T,
    combine: Combine,
    square: fn(&mut [T]),
}

/// Where the terms of a run come from.
struct Terms<'a, T> {
    /// It is needed unless loading gives the terms, and nothing is to be trapped.
    evaluator: Option<Evaluator<'a>>,
    square: Option<fn(&mut [T])>,
    buffer: SmallVec<[T; 2 * FEW_TOTALS]>,
}

impl<T: Element> Terms<'_, T> {
    /// Those of a run of up to a chunk.
    #[inline(never)]
    fn of<'r>(&'r mut self, run: Run<'r>) -> Result<&'r [T], Cause> {
        if let Some(evaluator) = &mut self.evaluator {
            let terms = evaluator.evaluate(&[SourceRun::Elements(run)], 0..run.len())?;
            return Ok(&bytemuck::cast_slice(terms)[..run.len()]);
        }
        if self.buffer.len() < run.len() {
            self.buffer = SmallVec::from_elem(T::zeroed(), run.len());
        }
        let terms = &mut self.buffer[..run.len()];
        load(run, bytemuck::cast_slice_mut(terms));
        self.square.inspect(|square| square(terms));
        Ok(terms)
    }
}

impl Reduce {
    /// `T` is the class of the terms.
    #[inline(always)]
    fn reduce<T: Element>(
        &self,
        mut fields: Fields,
        arithmetic: Arithmetic<T, impl Fn(T, T) -> T + Copy>,
    ) -> Result<(), Cause> {
        let (inputs, outputs) = (fields.inputs(), fields.outputs().collect::<SmallVec<[_; 2]>>());
        let mut loops = fields.words();
        let mut totals = match outputs.iter().map(|output| output.shape().iter().product::<usize>()).sum() {
            count @ ..=FEW_TOTALS => SmallVec::<[T; FEW_TOTALS]>::from_elem(arithmetic.identity, count),
            count => SmallVec::from_vec(filled(arithmetic.identity, count)?),
        };
        let mut rounder = Rounder::new(fields.call(), false);
        let mut terms = Terms {
            evaluator: (!self.loads_terms || rounder.is_unusual)
                .then(|| self.before.evaluator(fields.call())),
            square: (self.op == ReduceOp::SquareAdd).then_some(arithmetic.square),
            buffer: SmallVec::new(),
        };
        let is_watched = rounder.is_unusual && T::TYPE == Type::Float;
        let mut terms_are_finite = true;
        for input in inputs {
            terms_are_finite &= !is_watched || is_finite(input, &rounder)?;
            let rank = input.shape().len();
            let (own, rest) = loops.split_at(1 + 2 * rank);
            loops = rest;
            let places = Places {
                first: own[0] as usize,
                shape: bytemuck::cast_slice(&own[1..][..rank]),
                strides: bytemuck::cast_slice(&own[1 + rank..]),
            };
            self.accumulate_region(&mut terms, input, places, &mut totals, arithmetic)?;
        }
        if is_watched && self.op != ReduceOp::LogAdd {
            rounder.settle_sums(bytemuck::cast_slice_mut(&mut totals), terms_are_finite, Type::Float)?;
        }
        let (mut after, mut unstored) = (None, &totals[..]);
        let mut store = |mut run: RunMut| {
            let own;
            (own, unstored) = unstored.split_at(run.as_run().len());
            if run.as_run().element_type() == T::TYPE && !rounder.is_unusual {
                run.copy_from(Run::of(own));
                return Ok(());
            }
            let after = after.get_or_insert_with(|| self.after.evaluator(fields.call()));
            after.evaluate_run(&[SourceRun::Elements(Run::of(own))], run, Writing::Cached)
        };
        for mut output in outputs {
            // Most outputs are one run, and that is quicker to take than to find by a walk.
            if output.shape().len() == 1 {
                store(output.run())?
            } else {
                output.walk([], |_, run| store(run))?
            }
        }
        Ok(())
    }

    /// Combines a region into the totals a row at a time, however the host stores it, so the order is always the same.
    fn accumulate_region<T: Element>(
        &self,
        terms: &mut Terms<T>,
        input: View,
        Places { first, shape, strides }: Places,
        totals: &mut [T],
        arithmetic: Arithmetic<T, impl Fn(T, T) -> T + Copy>,
    ) -> Result<(), Cause> {
        let moved = |index: usize, stride: isize| first.wrapping_add_signed(index as isize * stride);
        let ([rows, len], [down, step]) = match (shape, strides) {
            ([], _) => ([1, 1], [0, 0]),
            (&[len], &[step]) => ([1, len], [0, step]),
            (&[rows, len], &[down, step]) => ([rows, len], [down, step]),
            _ => {
                for index in 0..shape[0] {
                    let places = Places {
                        first: moved(index, strides[0]),
                        shape: &shape[1..],
                        strides: &strides[1..],
                    };
                    let plane = input.index(if input.shape()[0] == 1 { 0 } else { index });
                    self.accumulate_region(terms, plane, places, totals, arithmetic)?;
                }
                return Ok(());
            }
        };
        vectorised(
            #[inline(always)]
            || {
                for row in 0..rows {
                    if step != 0 && row + ROWS_AHEAD < rows {
                        input.broadcast_row(row + ROWS_AHEAD, len).prefetch();
                    }
                    let run = input.broadcast_row(row, len);
                    self.accumulate(terms, run, (moved(row, down), step), totals, arithmetic)?;
                }
                Ok(())
            },
        )
    }

    /// Combines a run into the totals from `first` on: one in all if `step` is 0, or else one for each element.
    #[inline(always)]
    fn accumulate<T: Element>(
        &self,
        source: &mut Terms<T>,
        run: Run,
        (first, step): (usize, isize),
        totals: &mut [T],
        Arithmetic { identity, combine, .. }: Arithmetic<T, impl Fn(T, T) -> T + Copy>,
    ) -> Result<(), Cause> {
        let total_of = |element: usize| first.wrapping_add_signed(element as isize * step);
        let has_lanes = step == 0 && run.len() >= LANES && self.order == Order::Fastest;
        let in_place = as_register(run).filter(|_| source.evaluator.is_none() && source.square.is_none());
        let (mut lanes, mut done) = ([identity; LANES], 0);
        while done < run.len() {
            let terms: &[T] = match in_place {
                Some(bytes) => bytemuck::cast_slice(bytes),
                None => source.of(run.slice(done..run.len().min(done + CHUNK)))?,
            };
            match step {
                0 if has_lanes => add_to_lanes(&mut lanes, terms, identity, combine),
                0 => {
                    let mut total = totals[first];
                    for &term in terms {
                        total = combine(total, term);
                    }
                    totals[first] = total;
                }
                1 => combine_each(&mut totals[total_of(done)..], terms, combine),
                _ => {
                    for (total, &term) in (done..).map(total_of).zip(terms) {
                        totals[total] = combine(totals[total], term);
                    }
                }
            }
            done += terms.len();
        }
        if has_lanes {
            totals[first] = combine(totals[first], merge(lanes, combine));
        }
        Ok(())
    }
}

/// Which total each element of a region goes to.
struct Places<'a> {
    first: usize,
    shape: &'a [usize],
    strides: &'a [isize],
}

fn is_finite(terms: View, rounder: &Rounder) -> Result<bool, Cause> {
    let (mut floats, mut is_finite) = ([0.0; CHUNK], true);
    walk(terms.shape(), &[Source::Array(terms)], |runs, len| {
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
    for (total, &term) in totals.iter_mut().zip(terms) {
        *total = combine(*total, term);
    }
}

/// Sums each chunk on its own first, which keeps the rounding error of a long row small.
#[inline(always)]
fn add_to_lanes<T: Copy>(row: &mut [T; LANES], terms: &[T], identity: T, combine: impl Fn(T, T) -> T + Copy) {
    for chunk in terms.chunks(CHUNK) {
        let (wholes, rest) = chunk.as_chunks::<LANES>();
        let mut lanes = [identity; LANES];
        for whole in wholes {
            combine_each(&mut lanes, whole, combine);
        }
        combine_each(row, &lanes, combine);
        combine_each(row, rest, combine);
    }
}

#[inline(always)]
fn merge<T: Copy>(lanes: [T; LANES], combine: impl Fn(T, T) -> T + Copy) -> T {
    // Otherwise the compiler arranges the lanes' own loop to suit these additions, and it is not vectorised.
    let mut lanes = std::hint::black_box(lanes);
    for width in [16, 8, 4, 2, 1] {
        let (low, high) = lanes.split_at_mut(width);
        combine_each(low, high, combine);
    }
    lanes[0]
}

/// Taking out the greater term first keeps the exponential from overflowing.
#[inline(always)]
fn log_add(a: f32, b: f32) -> f32 {
    // The difference of two equal infinities would be a NaN.
    let distance = if a == b { 0.0 } else { (a - b).abs() };
    a.max(b) + maths::log1p(maths::exp(-distance))
}

impl HostKernel for Reduce {
    fn run(&self, fields: Fields) -> Result<(), Cause> {
        use ReduceOp::{Add, LogAdd, LogicalAnd, LogicalOr, Max, Min, Mul, SquareAdd};
        macro_rules! with {
            ($identity:expr, $combine:expr) => {
                self.reduce(
                    fields,
                    Arithmetic { identity: $identity, combine: $combine, square: square_each },
                )
            };
        }
        for_class!(Class::of(self.before.result_type), T => {
            fn square_each(terms: &mut [T]) {
                vectorised(|| terms.iter_mut().for_each(|term| *term *= *term));
            }
            match self.op {
                Add | SquareAdd => with!(0.0, |a: T, b| a + b),
                Mul => with!(1.0, |a: T, b| a * b),
                Min | LogicalAnd => with!(T::NAN, T::min),
                Max | LogicalOr => with!(T::NAN, T::max),
                LogAdd => with!(T::NEG_INFINITY, log_add),
            }
        }, {
            fn square_each(terms: &mut [T]) {
                vectorised(|| terms.iter_mut().for_each(|term| *term = term.wrapping_mul(*term)));
            }
            match self.op {
                Add | SquareAdd => with!(0, T::wrapping_add),
                Mul => with!(1, T::wrapping_mul),
                Min | LogicalAnd => with!(T::MAX, T::min),
                Max | LogicalOr => with!(T::MIN, T::max),
                LogAdd => unreachable!("a reduction refuses integers for it"),
            }
        })
    }
}
