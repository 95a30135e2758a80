//! One vertex of a reduction, on the host: from its fields to planes of terms, and from its totals to its outputs.

use smallvec::SmallVec;

use super::ReduceOp;
use super::fold::{Arithmetic, Order, Places, TermSource, decide};
use crate::numeric::{Element, Type};
use crate::ops::vm::loops::{for_class, load};
use crate::ops::vm::rounding::Rounder;
use crate::ops::vm::simd::vectorised;
use crate::ops::vm::{CHUNK, Class, Routine, Writing, maths};
use crate::support::alloc::filled;
use crate::support::error::Cause;
use crate::support::ranges::chunks;
use crate::vertex::builtin::{Fields, HostKernel};
use crate::vertex::kernel::Call;
use crate::vertex::plane::Plane;
use crate::vertex::view::{Run, RunMut, View, ViewMut};
use crate::vertex::walk::SourceRun;

/// So many totals need no allocation.
const FEW_TOTALS: usize = 64;

/// Combines regions of input into a list of totals, and stores those in the regions of its output, in order.
///
/// Its last field has, for each region of input: the first total, the lengths, and the strides among the totals.
pub(super) struct Reduce {
    pub op: ReduceOp,
    pub input_type: Type,
    pub order: Order,
    /// From an input to a term.
    pub before: Routine,
    /// Whether an input, once it is loaded, is a term or for `SquareAdd` its root. Then `before` need not run.
    pub loads_terms: bool,
    /// From a total to an output.
    pub after: Routine,
}

type Outputs<'a> = SmallVec<[ViewMut<'a>; 2]>;

/// A total for each element of the outputs.
fn totals_for<T: Element>(outputs: &Outputs, identity: T) -> Result<SmallVec<[T; FEW_TOTALS]>, Cause> {
    Ok(match outputs.iter().map(|output| output.shape().iter().product::<usize>()).sum() {
        count @ ..=FEW_TOTALS => SmallVec::from_elem(identity, count),
        count => SmallVec::from_vec(filled(identity, count)?),
    })
}

/// Visits the planes of each region in order. They are those of its loops, however the host stores the region.
#[inline]
fn for_each_plane<'a>(
    inputs: impl Iterator<Item = View<'a>>,
    mut loops: &[u64],
    visit: &mut impl FnMut(Plane, Places) -> Result<(), Cause>,
) -> Result<(), Cause> {
    for input in inputs {
        let (rank, own);
        rank = input.shape().len();
        (own, loops) = loops.split_at(1 + 2 * rank);
        let (shape, strides) =
            (bytemuck::cast_slice(&own[1..][..rank]), bytemuck::cast_slice(&own[1 + rank..]));
        visit_region(input, own[0] as usize, shape, strides, visit)?;
    }
    Ok(())
}

fn visit_region(
    input: View,
    first: usize,
    shape: &[usize],
    strides: &[isize],
    visit: &mut impl FnMut(Plane, Places) -> Result<(), Cause>,
) -> Result<(), Cause> {
    let (lengths, [down, across]) = match (shape, strides) {
        ([], _) => ([1, 1], [0, 0]),
        (&[len], &[across]) => ([1, len], [0, across]),
        (&[rows, len], &[down, across]) => ([rows, len], [down, across]),
        _ => {
            return (0..shape[0]).try_for_each(|index| {
                let part = input.index(if input.shape()[0] == 1 { 0 } else { index });
                let first = first.wrapping_add_signed(index as isize * strides[0]);
                visit_region(part, first, &shape[1..], &strides[1..], visit)
            });
        }
    };
    visit(input.broadcast_plane(lengths), Places { first, down, across })
}

impl Reduce {
    /// `T` is the class of the terms.
    #[inline(always)]
    fn reduce<T: Element>(
        &self,
        mut fields: Fields,
        identity: T,
        combine: impl Fn(T, T) -> T + Copy,
        square: fn(&mut [T]),
    ) -> Result<(), Cause> {
        let (inputs, outputs) = (fields.inputs(), fields.outputs().collect());
        let mut totals = totals_for(&outputs, identity)?;
        let mut rounder = Rounder::new(fields.call(), false);
        let evaluator =
            (!self.loads_terms || rounder.is_unusual).then(|| self.before.evaluator(fields.call()));
        let mut source = TermSource::new(evaluator, (self.op == ReduceOp::SquareAdd).then_some(square));
        let ignores_repeats = matches!(self.op, ReduceOp::Min | ReduceOp::Max);
        let arithmetic = Arithmetic { identity, combine, order: self.order, ignores_repeats };
        let is_watched = rounder.is_unusual && T::TYPE == Type::Float;
        let mut terms_are_finite = true;
        for_each_plane(inputs, fields.words(), &mut |plane, places| {
            terms_are_finite &= !is_watched || is_finite(plane, &rounder);
            arithmetic.fold(&mut source, plane, places, &mut totals)
        })?;
        if is_watched && self.op != ReduceOp::LogAdd {
            rounder.settle_sums(bytemuck::cast_slice_mut(&mut totals), terms_are_finite, Type::Float)?;
        }
        self.store(fields.call(), Run::of(&totals), outputs)
    }

    /// A logical reduction, which one term of the `deciding` value settles.
    fn reduce_truths(&self, mut fields: Fields, deciding: bool) -> Result<(), Cause> {
        let (inputs, outputs) = (fields.inputs(), fields.outputs().collect());
        let mut are_decided = totals_for(&outputs, 0u8)?;
        for_each_plane(inputs, fields.words(), &mut |plane, places| {
            decide(plane, places, deciding, &mut are_decided);
            Ok(())
        })?;
        let mut totals = totals_for(&outputs, 0i32)?;
        for (total, is_decided) in totals.iter_mut().zip(are_decided) {
            *total = ((is_decided != 0) == deciding).into();
        }
        self.store(fields.call(), Run::of(&totals), outputs)
    }

    fn store(&self, call: &Call, totals: Run, outputs: Outputs) -> Result<(), Cause> {
        let (mut after, mut stored) = (None, 0);
        let is_unusual = call.generator.behaviour().is_unusual();
        let mut store = |mut run: RunMut| {
            let own = totals.slice(stored..stored + run.as_run().len());
            stored += own.len();
            if run.as_run().element_type() == own.element_type() && !is_unusual {
                run.copy_from(own);
                return Ok(());
            }
            let after = after.get_or_insert_with(|| self.after.evaluator(call));
            after.evaluate_run(&[SourceRun::Elements(own)], run, Writing::Cached)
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
}

fn is_finite(terms: Plane, rounder: &Rounder) -> bool {
    let ([rows, len], mut floats) = (terms.shape(), [0.0; CHUNK]);
    let mut parts =
        (0..rows).flat_map(|row| chunks(0..len, CHUNK).map(move |part| terms.row(row).slice(part)));
    !terms.element_type().is_float()
        || parts.all(|part| {
            load(part, bytemuck::cast_slice_mut(&mut floats));
            rounder.are_finite(&floats[..part.len()])
        })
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
        if self.input_type == Type::Bool && matches!(self.op, LogicalAnd | LogicalOr) && self.loads_terms {
            return self.reduce_truths(fields, self.op == LogicalOr);
        }
        for_class!(Class::of(self.before.result_type), T => {
            fn square(terms: &mut [T]) {
                vectorised(|| terms.iter_mut().for_each(|term| *term *= *term));
            }
            match self.op {
                Add | SquareAdd => self.reduce(fields, 0.0, |a: T, b| a + b, square),
                Mul => self.reduce(fields, 1.0, |a: T, b| a * b, square),
                // `min` and `max` may give either of two zeros, and so another one in a vector than out of it.
                Min | LogicalAnd => self.reduce(fields, T::NAN, |a: T, b| if a.is_nan() || b < a { b } else { a }, square),
                Max | LogicalOr => self.reduce(fields, T::NAN, |a: T, b| if a.is_nan() || b > a { b } else { a }, square),
                LogAdd => self.reduce(fields, T::NEG_INFINITY, log_add, square),
            }
        }, {
            fn square(terms: &mut [T]) {
                vectorised(|| terms.iter_mut().for_each(|term| *term = term.wrapping_mul(*term)));
            }
            match self.op {
                Add | SquareAdd => self.reduce(fields, 0, T::wrapping_add, square),
                Mul => self.reduce(fields, 1, T::wrapping_mul, square),
                Min | LogicalAnd => self.reduce(fields, T::MAX, T::min, square),
                Max | LogicalOr => self.reduce(fields, T::MIN, T::max, square),
                LogAdd => unreachable!("a reduction refuses integers for it"),
            }
        })
    }
}
