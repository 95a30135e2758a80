//! The shapes of loop that instructions are made of, and loading and storing at any stride.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;

use super::simd::{in_widest_vectors, narrow, vectorised, widen};
use crate::numeric::Type;
use crate::support::bytes::copy_slice;
use crate::support::ranges::chunks;
use crate::vertex::view::{Run, RunMut};

/// Elements at a time. A few registers of this many stay in the first-level cache.
pub const CHUNK: usize = 512;

/// Writes `count` results from up to three operands. Returns false if any element is invalid.
pub type Loop = fn(results: &mut [u8], operands: [&[u8]; 3], count: usize) -> bool;

/// How registers hold a type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    F32,
    I32,
    U32,
    I64,
    U64,
}

impl Class {
    pub fn of(element_type: Type) -> Class {
        match element_type.canonical() {
            Type::Half | Type::Float => Class::F32,
            Type::UnsignedInt => Class::U32,
            Type::LongLong => Class::I64,
            Type::UnsignedLongLong => Class::U64,
            _ => Class::I32,
        }
    }

    pub fn size(self) -> usize {
        if matches!(self, Class::I64 | Class::U64) { 8 } else { 4 }
    }
}

/// Evaluates an expression with `$T` as the Rust type of a class.
macro_rules! for_class {
    ($class:expr, $T:ident => $body:expr) => {
        $crate::ops::vm::loops::for_class!($class, $T => $body, $body)
    };
    ($class:expr, $T:ident => $float:expr, $integer:expr) => {
        match $class {
            Class::F32 => { #[allow(dead_code)] type $T = f32; $float }
            Class::I32 => { type $T = i32; $integer }
            Class::U32 => { type $T = u32; $integer }
            Class::I64 => { type $T = i64; $integer }
            Class::U64 => { type $T = u64; $integer }
        }
    };
}

pub(crate) use for_class;

/// Makes a [`Loop`] of an expression over typed operands, and perhaps a condition that they have to meet.
///
/// `widest` marks an expression whose time goes on arithmetic, and not on memory.
macro_rules! each {
    (widest $($rest:tt)*) => { each!(@in in_widest_vectors $($rest)*) };
    (|$($rest:tt)*) => { each!(@in vectorised |$($rest)*) };
    (@in $vectors:ident |$($operand:ident: $type:ty),*| $value:expr $(, if $valid:expr)?) => {{
        fn code(results: &mut [u8], operands: [&[u8]; 3], count: usize) -> bool {
            $crate::ops::vm::simd::$vectors(#[inline(always)] move || {
                let [$($operand,)* ..] = operands;
                // With their lengths in sight of the loop, the compiler checks no index.
                $(let $operand = &bytemuck::cast_slice::<u8, $type>($operand)[..count];)*
                each!(@check count, ($($operand)*) $(, $valid)?);
                $crate::ops::vm::loops::fill(results, count, #[inline(always)] |i| {
                    #[allow(unused_variables)]
                    let ($($operand,)*) = ($($operand[i],)*);
                    $value
                });
                true
            })
        }
        code as Loop
    }};
    (@check $count:ident, $operands:tt) => {};
    (@check $count:ident, ($($operand:ident)*), $valid:expr) => {
        #[allow(unused_variables, unused_comparisons, clippy::absurd_extreme_comparisons)]
        // A loop that does not stop early can use vectors.
        if !(0..$count).fold(true, |are_valid, i| { let ($($operand,)*) = ($($operand[i],)*); are_valid & $valid }) {
            return false;
        }
    };
}

pub(super) use each;

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "a plain count lets the compiler drop the operands' checks too"
)]
pub(super) fn fill<R: Pod>(results: &mut [u8], count: usize, value: impl Fn(usize) -> R) {
    let results = &mut cast_slice_mut::<u8, R>(results)[..count];
    for i in 0..count {
        results[i] = value(i);
    }
}

/// Fills a register with positions that are `step` apart.
#[inline(never)]
pub(super) fn count_from(mut next: u64, step: isize, positions: &mut [u64]) {
    vectorised(
        #[inline(always)]
        move || {
            for position in positions {
                *position = next;
                next = next.wrapping_add_signed(step as i64);
            }
        },
    );
}

/// The bytes of a run, if its elements lie just as a register would hold them.
#[inline]
pub fn as_register(run: Run<'_>) -> Option<&[u8]> {
    run.as_slice().filter(|_| run.element_type().size() >= 4)
}

/// The elements of a run in their class: where they lie, or else in `buffer`, which has to be long enough.
#[inline(always)]
pub fn loaded<'a, T: Pod>(run: Run<'a>, buffer: &'a mut [T]) -> &'a [T] {
    if let Some(bytes) = as_register(run) {
        return cast_slice(bytes);
    }
    load(run, cast_slice_mut(buffer));
    &buffer[..run.len()]
}

/// Strided halves pass through a buffer of this many, so that they are converted a vector at a time.
const HALVES_AT_A_TIME: usize = 256;

#[inline(always)]
fn convert_dense<A: Pod, B: Pod>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    let each = || to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
    // Bytes take little memory, so the time goes on spreading them over lanes and packing them again.
    if size_of::<A>().min(size_of::<B>()) == 1 { in_widest_vectors(each) } else { vectorised(each) }
}

#[inline(always)]
fn gather<A: Pod, B: Pod>(from: Run, to: &mut [u8], convert: impl Fn(A) -> B) {
    let to = &mut cast_slice_mut::<u8, B>(to)[..from.len()];
    match from.as_slice::<A>() {
        Some(from) => convert_dense(from, to, convert),
        None if from.is_repeated() => from.iter().take(1).for_each(|only| to.fill(convert(only))),
        None => to.iter_mut().zip(from.iter()).for_each(|(to, from)| *to = convert(from)),
    }
}

#[inline(always)]
fn scatter<A: Pod, B: Pod>(from: &[u8], mut to: RunMut, convert: impl Fn(A) -> B) {
    let from = &cast_slice::<u8, A>(from)[..to.as_run().len()];
    match to.as_mut_slice::<B>() {
        Some(to) => convert_dense(from, to, convert),
        None => to.write(from.iter().map(|&from| convert(from))),
    }
}

/// Puts the elements of a run at the start of a register, in their class.
#[inline]
pub fn load(from: Run, register: &mut [u8]) {
    if let Some(bytes) = as_register(from) {
        return copy_slice(bytes, &mut register[..bytes.len()]);
    }
    match from.element_type().canonical() {
        Type::Half => load_halves(from, register),
        Type::Bool => gather(from, register, |x: u8| i32::from(x != 0)),
        Type::SignedChar => gather::<i8, _>(from, register, i32::from),
        Type::UnsignedChar | Type::Quarter => gather::<u8, _>(from, register, i32::from),
        Type::Short => gather::<i16, _>(from, register, i32::from),
        Type::UnsignedShort => gather::<u16, _>(from, register, i32::from),
        wide if wide.size() == 4 => gather(from, register, |x: u32| x),
        _ => gather(from, register, |x: u64| x),
    }
}

fn load_halves(from: Run, register: &mut [u8]) {
    match from.as_slice() {
        Some(halves) => widen(halves, &mut cast_slice_mut(register)[..halves.len()]),
        None if from.is_repeated() => gather(from, register, f16::to_f32),
        None => {
            let mut halves = [f16::ZERO; HALVES_AT_A_TIME];
            for elements in chunks(0..from.len(), HALVES_AT_A_TIME) {
                gather(from.slice(elements.clone()), cast_slice_mut(&mut halves), |x: f16| x);
                widen(&halves[..elements.len()], &mut cast_slice_mut(register)[elements]);
            }
        }
    }
}

/// Fills a run from the first values of a register, which are in the class of the run's type.
#[inline]
pub fn store(values: &[u8], to: RunMut, saturates: bool) {
    let element_type = to.as_run().element_type();
    match (element_type, element_type.size()) {
        (Type::Half, _) => store_halves(cast_slice(values), to, saturates),
        (_, 1) => scatter(values, to, |x: i32| x as u8),
        (_, 2) => scatter(values, to, |x: i32| x as u16),
        (_, 4) => scatter(values, to, |x: u32| x),
        _ => scatter(values, to, |x: u64| x),
    }
}

fn store_halves(values: &[f32], mut to: RunMut, saturates: bool) {
    let len = to.as_run().len();
    if let Some(halves) = to.as_mut_slice() {
        return narrow(&values[..len], halves, saturates);
    }
    let mut halves = [f16::ZERO; HALVES_AT_A_TIME];
    for elements in chunks(0..len, HALVES_AT_A_TIME) {
        narrow(&values[elements.clone()], &mut halves[..elements.len()], saturates);
        to.slice(elements).write(halves.iter().copied());
    }
}
