//! The shapes of loop that instructions are made of, and loading and storing at any stride.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use half::f16;

use super::simd::{narrow, vectorised, widen};
use crate::numeric::Type;

/// Elements at a time. A few registers of this many stay in the first-level cache.
pub const CHUNK: usize = 512;

/// Writes `count` results from up to three operands. Returns false if any element is invalid.
///
/// The results overlap no operand.
pub type Loop = unsafe fn(results: *mut u8, operands: [*const u8; 3], count: usize) -> bool;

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
macro_rules! each {
    (|$($operand:ident: $type:ty),*| $value:expr $(, if $valid:expr)?) => {{
        unsafe fn code(results: *mut u8, operands: [*const u8; 3], count: usize) -> bool {
            // Slices as arguments tell the compiler that they do not overlap.
            #[inline(always)]
            fn fill<R>(results: &mut [R], value: impl Fn(usize) -> R) {
                results.iter_mut().enumerate().for_each(|(i, result)| *result = value(i));
            }
            let [$($operand,)* ..] = operands;
            // SAFETY: the contract of `Loop`; the assembler has checked the operands' classes.
            let (results, $($operand,)*) = unsafe {
                (std::slice::from_raw_parts_mut(results.cast(), count), $(std::slice::from_raw_parts($operand.cast::<$type>(), count),)*)
            };
            each!(@check count, ($($operand)*) $(, $valid)?);
            $crate::ops::vm::simd::vectorised(#[inline(always)] || fill(results, |i| {
                #[allow(unused_variables)]
                // SAFETY: all of the slices have `count` elements.
                let ($($operand,)*) = unsafe { ($(*$operand.get_unchecked(i),)*) };
                $value
            }));
            true
        }
        code as Loop
    }};
    (@check $count:ident, $operands:tt) => {};
    (@check $count:ident, ($($operand:ident)*), $valid:expr) => {
        #[allow(unused_variables, unused_comparisons, clippy::absurd_extreme_comparisons)]
        if !(0..$count).all(|i| { let ($($operand,)*) = ($($operand[i],)*); $valid }) {
            return false;
        }
    };
}

pub(super) use each;

/// Elements at a regular stride, in bytes.
#[derive(Clone, Copy)]
pub struct Lane {
    pub data: *mut u8,
    pub stride: isize,
}

impl Lane {
    /// Whether the elements are just as a register would hold them.
    #[inline]
    pub fn is_native(self, element_type: Type) -> bool {
        element_type.size() >= 4 && self.stride == element_type.size() as isize
    }

    /// The lane from its element `index` on.
    #[inline]
    pub fn skip(self, index: usize) -> Lane {
        Lane { data: self.at(index), ..self }
    }

    #[inline]
    fn at<T>(self, index: usize) -> *mut T {
        self.data.wrapping_offset(self.stride * index as isize).cast()
    }
}

/// # Safety
/// `from` must hold `count` of `A`, and `to` have room for as many of `B` elsewhere.
#[inline(always)]
unsafe fn convert<A: Copy, B: Copy>(from: Lane, to: Lane, count: usize, convert: impl Fn(A) -> B) {
    // SAFETY: passed on from the caller.
    unsafe {
        match (from.stride, to.stride == size_of::<B>() as isize) {
            (0, true) => from_raw_parts_mut(to.at(0), count).fill(convert(*from.at(0))),
            (stride, true) if stride == size_of::<A>() as isize => {
                let from = from_raw_parts(from.at::<A>(0), count);
                let to = from_raw_parts_mut(to.at::<B>(0), count);
                vectorised(|| to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from)));
            }
            _ => (0..count).for_each(|i| *to.at(i) = convert(*from.at(i))),
        }
    }
}

/// Returns where `count` elements are in their class: where they lie, or else in `register`.
///
/// # Safety
/// `from` must hold that many of the type, and `register` have room for them.
#[inline]
pub unsafe fn load(element_type: Type, from: Lane, count: usize, register: *mut u8) -> *const u8 {
    if from.is_native(element_type) {
        return from.data;
    }
    let to = Lane { data: register, stride: Class::of(element_type).size() as isize };
    // SAFETY: passed on from the caller.
    unsafe {
        match element_type.canonical() {
            Type::Half if from.stride == 2 => {
                widen(from_raw_parts(from.at(0), count), from_raw_parts_mut(to.at(0), count))
            }
            Type::Half => convert(from, to, count, f16::to_f32),
            Type::Bool => convert(from, to, count, |x: u8| i32::from(x != 0)),
            Type::SignedChar => convert::<i8, _>(from, to, count, i32::from),
            Type::UnsignedChar => convert::<u8, _>(from, to, count, i32::from),
            Type::Short => convert::<i16, _>(from, to, count, i32::from),
            Type::UnsignedShort => convert::<u16, _>(from, to, count, i32::from),
            _ if element_type.size() == 4 => convert(from, to, count, |x: u32| x),
            _ => convert(from, to, count, |x: u64| x),
        }
    }
    register
}

/// Stores `count` values of a type's class as that type.
///
/// # Safety
/// `values` must hold that many, and `to` have room for them elsewhere.
#[inline]
pub unsafe fn store(element_type: Type, values: *const u8, count: usize, to: Lane, saturates: bool) {
    let from = Lane { data: values.cast_mut(), stride: Class::of(element_type).size() as isize };
    // SAFETY: passed on from the caller.
    unsafe {
        match (element_type, element_type.size()) {
            (Type::Half, _) if to.stride == 2 => {
                narrow(from_raw_parts(from.at(0), count), from_raw_parts_mut(to.at(0), count), saturates)
            }
            (Type::Half, _) => {
                (0..count).for_each(|i| narrow(&[*from.at(i)], from_raw_parts_mut(to.at(i), 1), saturates))
            }
            (_, 1) => convert(from, to, count, |x: i32| x as u8),
            (_, 2) => convert(from, to, count, |x: i32| x as u16),
            (_, 4) => convert(from, to, count, |x: u32| x),
            _ => convert(from, to, count, |x: u64| x),
        }
    }
}

/// Fills a register with the numbers that a lane's addresses stand for. Nothing lies at them.
///
/// # Safety
/// `register` must have room for `count` of `u64`.
pub unsafe fn count_up(positions: Lane, count: usize, register: *mut u8) -> *const u8 {
    // SAFETY: passed on from the caller.
    let numbers = unsafe { from_raw_parts_mut(register.cast::<u64>(), count) };
    numbers.iter_mut().enumerate().for_each(|(i, number)| *number = positions.at::<u8>(i).addr() as u64);
    register
}
