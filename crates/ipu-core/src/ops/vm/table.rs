//! What each operator computes. The assembler has already checked that it suits the class.

#![allow(clippy::unnecessary_cast, reason = "one line serves every class")]

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use super::loops::{Class, Loop, each, for_class};
use crate::numeric::mix;
use crate::numeric::{QuarterMetadata, Type};
use crate::ops::expr::RawDistribution;
use crate::ops::{BinaryOp, UnaryOp};

fn gelu(x: f64) -> f64 {
    // As a logistic function, 1 + tanh loses nothing in the negative tail.
    x / (1.0 + (-2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).exp())
}

pub fn unary(op: UnaryOp, class: Class) -> Loop {
    use UnaryOp::*;
    for_class!(class, T => match op {
        Abs => each!(|x: T| x.abs()),
        Asin => each!(|x: T| x.asin()),
        Cbrt => each!(|x: T| x.cbrt()),
        Ceil => each!(|x: T| x.ceil()),
        Cos => each!(|x: T| x.cos()),
        Erf => each!(|x: T| libm::erff(x)),
        Exp => each!(|x: T| x.exp()),
        Exp2 => each!(|x: T| x.exp2()),
        Expm1 => each!(|x: T| x.exp_m1()),
        Floor => each!(|x: T| x.floor()),
        Gelu => each!(|x: T| gelu(x.into()) as T),
        GeluErf => each!(|x: T| (0.5 * x as f64 * libm::erfc(-FRAC_1_SQRT_2 * x as f64)) as T),
        Inv => each!(|x: T| x.recip()),
        IsFinite => each!(|x: T| i32::from(x.is_finite())),
        IsInf => each!(|x: T| i32::from(x.is_infinite())),
        IsNan => each!(|x: T| i32::from(x.is_nan())),
        Log => each!(|x: T| x.ln()),
        Log1p => each!(|x: T| x.ln_1p()),
        NearbyInt => each!(|x: T| x.round_ties_even()),
        Neg => each!(|x: T| -x),
        Relu => each!(|x: T| if x > 0.0 { x } else { 0.0 }),
        Round => each!(|x: T| x.round()),
        Rsqrt => each!(|x: T| x.sqrt().recip()),
        Sigmoid => each!(|x: T| (if x < 0.0 { x.exp() } else { 1.0 }) / (1.0 + (-x.abs()).exp())),
        Signum => each!(|x: T| (i32::from(x > 0.0) - i32::from(x < 0.0)) as T),
        Sin => each!(|x: T| x.sin()),
        Sqrt => each!(|x: T| x.sqrt()),
        Square => each!(|x: T| x * x),
        Tan => each!(|x: T| x.tan()),
        Tanh => each!(|x: T| x.tanh()),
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
        Atan2 => each!(|a: T, b: T| a.atan2(b)),
        Div => each!(|a: T, b: T| a / b),
        InvStdDevToVariance => each!(|a: T, b: T| (a * a).recip() - b),
        Mul => each!(|a: T, b: T| a * b),
        Pow => each!(|a: T, b: T| a.powf(b)),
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

#[inline]
fn random_bits(position: u64, key: u64) -> u64 {
    mix(mix(position) ^ key)
}

fn fraction(word: u32) -> f64 {
    (f64::from(word) + 0.5) / 2f64.powi(32)
}

/// Box and Muller's transform of two 32-bit fractions.
fn normal(bits: u64) -> f32 {
    ((-2.0 * fraction(bits as u32).ln()).sqrt() * (TAU * fraction((bits >> 32) as u32)).cos()) as f32
}

/// Draws until a number is accepted. Each try succeeds more than half of the time, so the tries never run out in practice.
fn truncated_normal(first_bits: u64, limit: f64) -> f32 {
    const TRIES: u64 = 64;
    let attempt = |bits: u64| {
        if limit >= 1.0 {
            return Some(normal(bits)).filter(|drawn| f64::from(drawn.abs()) <= limit);
        }
        // Few normal numbers fall within a narrow limit, so uniform ones are thinned out by the density instead.
        let drawn = (2.0 * fraction(bits as u32) - 1.0) * limit;
        (fraction((bits >> 32) as u32) <= (-0.5 * drawn * drawn).exp()).then_some(drawn as f32)
    };
    (0..TRIES).find_map(|number| attempt(random_bits(number, first_bits))).unwrap_or(0.0)
}

pub fn random(distribution: RawDistribution) -> Loop {
    match distribution {
        RawDistribution::Unit => {
            each!(|position: u64, key: u64| (random_bits(position, key) >> 40) as f32 / (1 << 24) as f32)
        }
        RawDistribution::Normal => each!(|position: u64, key: u64| normal(random_bits(position, key))),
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
