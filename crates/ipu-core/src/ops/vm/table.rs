//! What each operator computes. The assembler has already checked that it suits the class.

#![allow(clippy::unnecessary_cast, reason = "one line serves every class")]

use std::f64::consts::{LN_2, TAU};

use bytemuck::{cast_slice, cast_slice_mut};

use super::loops::{Class, Loop, each, for_class};
use super::maths;
use super::simd::vectorised;
use crate::numeric::mix;
use crate::numeric::{QuarterMetadata, Type};
use crate::ops::expr::RawDistribution;
use crate::ops::{BinaryOp, UnaryOp};

/// The loop of a trigonometric function. The rare angles that are too large for its vectors are worked out again.
macro_rules! of_angle {
    ($function:ident) => {
        |results, operands, count| {
            each!(widest |x: f32| maths::$function(x))(results, operands, count);
            redo_huge_angles(cast_slice_mut(results), &cast_slice(operands[0])[..count], libm::$function);
            true
        }
    };
}

fn redo_huge_angles(results: &mut [f32], angles: &[f32], function: fn(f64) -> f64) {
    // A search that does not stop early can use vectors.
    if vectorised(|| angles.iter().fold(false, |any, &angle| any | maths::is_huge_angle(angle))) {
        for (result, &angle) in results.iter_mut().zip(angles) {
            if maths::is_huge_angle(angle) {
                *result = function(angle.into()) as f32;
            }
        }
    }
}

pub fn unary(op: UnaryOp, class: Class) -> Loop {
    use UnaryOp::*;
    for_class!(class, T => match op {
        Abs => each!(|x: T| x.abs()),
        Asin => each!(widest |x: T| maths::asin(x)),
        Cbrt => each!(widest |x: T| maths::cbrt(x)),
        Ceil => each!(|x: T| x.ceil()),
        Cos => of_angle!(cos),
        Erf => each!(widest |x: T| maths::erf(x)),
        Exp => each!(widest |x: T| maths::exp(x)),
        Exp2 => each!(widest |x: T| maths::exp2(x)),
        Expm1 => each!(widest |x: T| maths::expm1(x)),
        Floor => each!(|x: T| x.floor()),
        Gelu => each!(widest |x: T| maths::gelu(x)),
        GeluErf => each!(widest |x: T| maths::gelu_erf(x)),
        Inv => each!(|x: T| x.recip()),
        IsFinite => each!(|x: T| i32::from(x.is_finite())),
        IsInf => each!(|x: T| i32::from(x.is_infinite())),
        IsNan => each!(|x: T| i32::from(x.is_nan())),
        Log => each!(widest |x: T| maths::log(x)),
        Log1p => each!(widest |x: T| maths::log1p(x)),
        NearbyInt => each!(|x: T| x.round_ties_even()),
        Neg => each!(|x: T| -x),
        Relu => each!(|x: T| if x > 0.0 { x } else { 0.0 }),
        Round => each!(|x: T| x.round()),
        Rsqrt => each!(|x: T| x.sqrt().recip()),
        Sigmoid => each!(widest |x: T| maths::sigmoid(x)),
        Signum => each!(|x: T| (i32::from(x > 0.0) - i32::from(x < 0.0)) as T),
        Sin => of_angle!(sin),
        Sqrt => each!(|x: T| x.sqrt()),
        Square => each!(|x: T| x * x),
        Tan => of_angle!(tan),
        Tanh => each!(widest |x: T| maths::tanh(x)),
        Trunc => each!(|x: T| x.trunc()),
        _ => unreachable!("{op:?} takes no floats"),
    }, match op {
        Abs => each!(|x: T| x.abs_diff(0) as T),
        BitwiseNot => each!(|x: T| !x),
        CountLeadingZeros => each!(|x: T| x.leading_zeros() as T),
        LogicalNot => each!(|x: T| x ^ 1),
        Neg => each!(|x: T| x.wrapping_neg()),
        Popcount => each!(|x: T| x.count_ones() as T),
        Relu => each!(|x: T| x.clamp(0, T::MAX)),
        Signum => each!(|x: T| x.cmp(&0) as T),
        Sqrt => each!(|x: T| x.isqrt(), if x >= 0),
        Square => each!(|x: T| x.wrapping_mul(x)),
        _ => unreachable!("{op:?} takes only floats"),
    })
}

fn power(base: u64, exponent: u64) -> u64 {
    let step = |result: u64, bit: u32| {
        result.wrapping_mul(result).wrapping_mul(if exponent >> bit & 1 == 1 { base } else { 1 })
    };
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, step)
}

pub fn binary(op: BinaryOp, class: Class) -> Loop {
    use BinaryOp::*;
    for_class!(class, T => match op {
        Eq => return each!(|a: T, b: T| i32::from(a == b)),
        Neq => return each!(|a: T, b: T| i32::from(a != b)),
        Gt => return each!(|a: T, b: T| i32::from(a > b)),
        Gteq => return each!(|a: T, b: T| i32::from(a >= b)),
        Lt => return each!(|a: T, b: T| i32::from(a < b)),
        Lteq => return each!(|a: T, b: T| i32::from(a <= b)),
        Max => return each!(|a: T, b: T| a.max(b)),
        Min => return each!(|a: T, b: T| a.min(b)),
        _ => {}
    });
    for_class!(class, T => match op {
        Add => each!(|a: T, b: T| a + b),
        Atan2 => each!(widest |a: T, b: T| maths::atan2(a, b)),
        Div => each!(|a: T, b: T| a / b),
        InvStdDevToVariance => each!(|a: T, b: T| (a * a).recip() - b),
        Mul => each!(|a: T, b: T| a * b),
        Pow => each!(widest |a: T, b: T| maths::pow(a, b)),
        Rem => each!(|a: T, b: T| a % b),
        Sub => each!(|a: T, b: T| a - b),
        VarianceToInvStdDev => each!(|a: T, b: T| (a + b).sqrt().recip()),
        _ => unreachable!("{op:?} takes no floats"),
    }, match op {
        Add => each!(|a: T, b: T| a.wrapping_add(b)),
        BitwiseAnd | LogicalAnd => each!(|a: T, b: T| a & b),
        BitwiseOr | LogicalOr => each!(|a: T, b: T| a | b),
        BitwiseXnor => each!(|a: T, b: T| !(a ^ b)),
        BitwiseXor => each!(|a: T, b: T| a ^ b),
        Div => each!(|a: T, b: T| a.wrapping_div(b), if b != 0),
        Mul => each!(|a: T, b: T| a.wrapping_mul(b)),
        Pow => each!(|a: T, b: T| if b.cmp(&0).is_lt() { 0 } else { power(a as u64, b as u64) as T }),
        Rem => each!(|a: T, b: T| a.wrapping_rem(b), if b != 0),
        ShiftLeft => each!(|a: T, b: T| a.unbounded_shl((b as u64).min(64) as u32)),
        // For the first of these the assembler has made the operands unsigned.
        ShiftRight | ShiftRightSignExtend => each!(|a: T, b: T| a.unbounded_shr((b as u64).min(64) as u32)),
        Sub => each!(|a: T, b: T| a.wrapping_sub(b)),
        _ => unreachable!("{op:?} takes only floats"),
    })
}

/// The product is rounded on its own, as it would be in a loop of its own.
pub fn plus_product() -> Loop {
    each!(|term: f32, a: f32, b: f32| term + a * b)
}

pub fn minus_product() -> Loop {
    each!(|term: f32, a: f32, b: f32| term - a * b)
}

pub fn select(class: Class) -> Loop {
    for_class!(class, T => each!(|a: T, b: T, condition: i32| if condition != 0 { a } else { b }))
}

/// As in PopLibs' codelet, a NaN passes through, and `high` wins if it is below `low`.
pub fn clamp(class: Class) -> Loop {
    for_class!(class, T => each!(|x: T, low: T, high: T| {
        let raised = if x < low { low } else { x };
        if raised > high { high } else { raised }
    }))
}

/// The bits of a `half`, from a float that has been rounded to one.
pub fn half_bits() -> Loop {
    /// 2 to the power of -112, which moves a float's exponent to where a half has it.
    const REBIAS: f32 = f32::from_bits(15 << 23);
    each!(|x: f32| {
        let magnitude = if x.is_finite() { x * REBIAS } else { x }.to_bits() >> 13 & 0x7fff;
        (x.to_bits() >> 16 & 0x8000 | magnitude) as i32
    })
}

pub fn require(class: Class) -> Loop {
    for_class!(class, T => each!(|value: T, condition: i32| value, if condition != 0))
}

/// From a class to a type, in that type's class. It leaves a `half` to be rounded.
pub fn cast(from: Class, to: Type) -> Loop {
    for_class!(from, T => match to.canonical() {
        Type::Bool => each!(|x: T| i32::from(x != 0 as T)),
        Type::SignedChar => each!(|x: T| x as i8 as i32),
        Type::UnsignedChar => each!(|x: T| x as u8 as i32),
        Type::Short => each!(|x: T| x as i16 as i32),
        Type::UnsignedShort => each!(|x: T| x as u16 as i32),
        _ => for_class!(Class::of(to), U => each!(|x: T| x as U)),
    })
}

pub fn decode_quarter() -> Loop {
    each!(|bits: i32, metadata: i32| QuarterMetadata::from_byte(metadata as u8).decode(bits as u8))
}

/// Brings a result of its class back into the range of a narrower integer type.
pub fn settle(element_type: Type) -> Option<Loop> {
    match element_type {
        Type::Bool => Some(each!(|x: i32| x & 1)),
        _ => (element_type.size() < 4).then(|| cast(Class::I32, element_type)),
    }
}

#[inline(always)]
fn random_bits(position: u64, key: u64) -> u64 {
    mix(mix(position) ^ key)
}

#[inline(always)]
fn fraction(word: u32) -> f64 {
    (f64::from(word) + 0.5) / (1u64 << 32) as f64
}

/// Box and Muller's transform of two 32-bit fractions.
#[inline(always)]
fn normal(bits: u64) -> f32 {
    let radius = (-2.0 * LN_2 * maths::wide_log2(fraction(bits as u32))).sqrt();
    (radius * maths::wide_sine(TAU * fraction((bits >> 32) as u32), 0.5)) as f32
}

/// Draws until a number is accepted. Each try succeeds more than half of the time, so the tries never run out in practice.
#[inline(always)]
fn truncated_normal(first_bits: u64, limit: f64) -> f32 {
    const TRIES: u64 = 64;
    for number in 0..TRIES {
        let bits = random_bits(number, first_bits);
        if limit >= 1.0 {
            let drawn = normal(bits);
            if f64::from(drawn.abs()) <= limit {
                return drawn;
            }
        } else {
            // Few normal numbers fall within a narrow limit, so uniform ones are thinned out by the density instead.
            let drawn = (2.0 * fraction(bits as u32) - 1.0) * limit;
            if fraction((bits >> 32) as u32) <= (-0.5 * drawn * drawn).exp() {
                return drawn as f32;
            }
        }
    }
    0.0
}

pub fn random(distribution: RawDistribution) -> Loop {
    match distribution {
        RawDistribution::Unit => {
            each!(widest |position: u64, key: u64| (random_bits(position, key) >> 40) as f32 / (1 << 24) as f32)
        }
        RawDistribution::Normal => each!(widest |position: u64, key: u64| normal(random_bits(position, key))),
        RawDistribution::TruncatedNormal => each!(|position: u64, key: u64, limit: u64| truncated_normal(
            random_bits(position, key),
            f64::from_bits(limit)
        )),
        RawDistribution::UpTo => each!(|position: u64, key: u64, most: u64| ((random_bits(position, key)
            as u128
            * (most as u128 + 1))
            >> 64) as u64),
    }
}
