//! Transcendental functions of floats, in a form that the compiler turns into vector instructions.
//!
//! Each reduces its argument to a short interval, and takes a polynomial there. It has no branch that cannot become a
//! selection, and uses only operations that IEEE 754 defines exactly. So its bits are the same in every width of vector
//! and on every host. `tools/fit_polynomials.py` fits the coefficients, and the tests below bound the errors.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, LOG2_E, PI};
use std::f64::consts as wide;

/// `(exp(r) - 1 - r) / r^2`, within half of `ln 2` from 0.
const EXP: [f32; 5] = [0.5, 0.16666538, 0.041666266, 0.0083672395, 0.0013947585];
/// `(ln(1 + f) - f) / f^2`, where `1 + f` is within a factor of the root of 2 from 1.
const LOG: [f32; 9] = [
    -0.49999988,
    0.3333331,
    -0.25001538,
    0.20002969,
    -0.16610727,
    0.14164282,
    -0.1321352,
    0.13000757,
    -0.07805414,
];
/// `(tanh(x) - x) / x^3` in powers of `x^2`, up to `x^2 = 1/2`.
const TANH: [f32; 6] = [-0.33333325, 0.13332964, -0.053918842, 0.021560952, -0.0078618685, 0.0018790424];
/// `erf(x) / x - 1` in powers of `x^2`, up to 1.
const ERF_NEAR: [f32; 7] =
    [0.12837917, -0.37612626, 0.112836, -0.026854444, 0.0051895357, -0.0008020842, 7.889123e-05];
/// `ln(1 - erf(x))` in powers of `x - 1`, from 1 to 4.
const ERF_FAR: [f32; 8] = [
    -1.8496056,
    -2.6389675,
    -0.8431071,
    -0.04156348,
    0.010046452,
    -0.0020119664,
    0.00028952796,
    -2.1686763e-05,
];
/// `(asin(x) - x) / x^3` in powers of `x^2`, up to `x = 1/2`.
const ASIN: [f32; 6] = [0.1666666, 0.07500511, 0.04451572, 0.031817615, 0.014402598, 0.037565213];
/// `(atan(x) - x) / x^3` in powers of `x^2`, up to 1.
const ATAN: [f32; 9] = [
    -0.33333302,
    0.19998638,
    -0.14265245,
    0.10957576,
    -0.084194586,
    0.058234543,
    -0.031455692,
    0.011064435,
    -0.0018272116,
];
/// `(2^r - 1) / r`, within a half from 0.
const WIDE_EXP2: [f64; 7] = [
    0.6931471807045331,
    0.24022651066561493,
    0.05550410365991319,
    0.00961803813202458,
    0.0013333935054873848,
    0.00015466756324873925,
    1.5196156840541383e-05,
];
/// `log2((1 + s) / (1 - s)) / s` in powers of `s^2`, where that quotient is within a factor of the root of 2 from 1.
const WIDE_LOG2: [f64; 5] =
    [2.885390081790252, 0.9617966731069203, 0.5770836308078362, 0.41166991164046346, 0.34078309530424017];
/// `(sin(x) - x) / x^3` in powers of `x^2`, up to a right angle.
const WIDE_SINE: [f64; 5] = [
    -0.16666666631627064,
    0.008333331318370954,
    -0.00019840893341305276,
    2.7526575601072036e-06,
    -2.3908420651464325e-08,
];
/// The normal distribution's share above `a`, over `t exp(-a^2 / 2)`, in powers of `t = 1 / (a + 4)`, up to `a = 15`.
const NORMAL_TAIL: [f64; 10] = [
    0.3989799608949276,
    1.5927414493059247,
    6.085736807804678,
    18.91904274957842,
    83.32077789880434,
    90.98139612752982,
    284.8467727156575,
    3912.005331291024,
    -17332.685701919167,
    18011.537383146893,
];

/// Adding this rounds a small float to an integer, and leaves that integer in the low bits of the sum.
const ROUNDER: f32 = (3 << 22) as f32;
const WIDE_ROUNDER: f64 = (3u64 << 51) as f64;
/// What `LN_2` lacks of the true value.
const LN_2_REST: f32 = (wide::LN_2 - LN_2 as f64) as f32;
/// What the `f64` nearest to pi lacks of the true value.
const WIDE_PI_REST: f64 = 1.2246467991473532e-16;

/// `sin`, `cos` and `tan` lose accuracy beyond this, where [`is_huge_angle`] asks for a slower function.
const LARGEST_ANGLE: f32 = 1e9;

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

#[inline(always)]
fn wide_polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// `x`, but no more than `limit`. Unlike `f32::min`, it keeps a NaN.
#[inline(always)]
fn at_most<T: PartialOrd>(x: T, limit: T) -> T {
    if x > limit { limit } else { x }
}

#[inline(always)]
fn at_least<T: PartialOrd>(x: T, limit: T) -> T {
    if x < limit { limit } else { x }
}

/// `x + x^3 P(x^2)`. Its first term is exact, so the rounding errors of the polynomial count for little.
#[inline(always)]
fn odd_series<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let square = x * x;
    (square * polynomial(square, coefficients)).mul_add(x, x)
}

/// The integer that a sum with [`ROUNDER`] holds.
#[inline(always)]
fn integer_in(sum: f32) -> i32 {
    sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// For an exponent from -126 to 127.
#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

/// `x 2^exponent`. It takes two steps, since the power alone may be out of range.
#[inline(always)]
fn scaled(x: f32, exponent: i32) -> f32 {
    x * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1))
}

#[inline(always)]
fn small_expm1(r: f32) -> f32 {
    (r * r).mul_add(polynomial(r, EXP), r)
}

/// The `q` and `n` for which `exp(x) = (1 + q) 2^n`.
#[inline(always)]
fn exp_parts(x: f32) -> (f32, i32) {
    let sum = x.mul_add(LOG2_E, ROUNDER);
    let n = sum - ROUNDER;
    (small_expm1(n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x))), integer_in(sum))
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let (q, n) = exp_parts(at_least(at_most(x, 89.0), -104.0));
    // A product that underflows is very slow on some hosts, and the masked scores of a softmax would all make one.
    scaled(if x < -104.0 { 0.0 } else { 1.0 + q }, n)
}

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let limited = at_least(at_most(x, 129.0), -151.0);
    let sum = limited + ROUNDER;
    let q = small_expm1((limited - (sum - ROUNDER)) * LN_2);
    scaled(if x < -151.0 { 0.0 } else { 1.0 + q }, integer_in(sum))
}

#[inline(always)]
pub fn expm1(x: f32) -> f32 {
    let (q, n) = exp_parts(at_least(at_most(x, 88.8), -30.0));
    // Half of the power is in range even where the power is not.
    let half = power_of_two(n.wrapping_sub(1));
    if x.abs() < 1e-10 { x } else { 2.0 * half.mul_add(q, half - 0.5) }
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let size = at_most(x.abs(), 10.0);
    let (q, n) = exp_parts(2.0 * size);
    let power = power_of_two(n);
    let far = 1.0 - 2.0 / power.mul_add(q, power + 1.0);
    (if size < FRAC_1_SQRT_2 { odd_series(size, TANH) } else { far }).copysign(x)
}

#[inline(always)]
pub fn erf(x: f32) -> f32 {
    let size = at_most(x.abs(), 4.0);
    let near = polynomial(size * size, ERF_NEAR).mul_add(size, size);
    let (q, n) = exp_parts(polynomial(size - 1.0, ERF_FAR));
    let power = power_of_two(n);
    (if size < 1.0 { near } else { power.mul_add(-q, 1.0 - power) }).copysign(x)
}

/// The logarithm of a positive, finite `x`, plus a term that is too small to be added afterwards.
#[inline(always)]
fn log_plus(x: f32, small_term: f32) -> f32 {
    let is_subnormal = x < f32::MIN_POSITIVE;
    let bits = (x * if is_subnormal { power_of_two(23) } else { 1.0 }).to_bits();
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(bits.wrapping_sub((exponent << 23) as u32)) - 1.0;
    let n = (exponent - if is_subnormal { 23 } else { 0 }) as f32;
    n.mul_add(LN_2, f + (f * f).mul_add(polynomial(f, LOG), n.mul_add(LN_2_REST, small_term)))
}

/// `usual` if `x` is positive and finite, and otherwise the logarithm of `x`.
#[inline(always)]
fn or_special_log(x: f32, usual: f32) -> f32 {
    let beyond = if x < 0.0 { f32::NAN } else { x };
    let special = if x == 0.0 { f32::NEG_INFINITY } else { beyond };
    if (x > 0.0) & (x < f32::INFINITY) { usual } else { special }
}

#[inline(always)]
pub fn log(x: f32) -> f32 {
    or_special_log(x, log_plus(x, 0.0))
}

#[inline(always)]
pub fn log1p(x: f32) -> f32 {
    let sum = 1.0 + x;
    // The quotient makes up for what the sum has lost in rounding.
    or_special_log(sum, log_plus(sum, (x - (sum - 1.0)) / sum).copysign(x))
}

#[inline(always)]
pub fn asin(x: f32) -> f32 {
    let size = x.abs();
    // Nearer to 1 it is a right angle less twice the arcsine of this root.
    let series = odd_series(if size > 0.5 { size.mul_add(-0.5, 0.5).sqrt() } else { size }, ASIN);
    (if size > 0.5 { series.mul_add(-2.0, FRAC_PI_2) } else { series }).copysign(x)
}

#[inline(always)]
pub fn atan2(y: f32, x: f32) -> f32 {
    let is_steep = y.abs() > x.abs();
    let (lesser, greater) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros or two infinities have no quotient.
    let of_equals = if greater == 0.0 { 0.0 } else { 1.0 };
    let in_octant = odd_series(if lesser == greater { of_equals } else { lesser / greater }, ATAN);
    let in_quadrant = if is_steep { FRAC_PI_2 - in_octant } else { in_octant };
    (if x.is_sign_negative() { PI - in_quadrant } else { in_quadrant }).copysign(y)
}

// The functions from here on magnify the rounding errors of their first steps, so they work in `f64`. Their
// polynomials have only the ten digits or so that a result in `f32` needs.

/// An exponent beyond 300 either way counts as 300, which is well out of the range of an `f32`.
#[inline(always)]
fn wide_exp2(x: f64) -> f64 {
    let x = at_least(at_most(x, 300.0), -300.0);
    let sum = x + WIDE_ROUNDER;
    let r = x - (sum - WIDE_ROUNDER);
    wide_polynomial(r, WIDE_EXP2).mul_add(r, 1.0) * f64::from_bits(sum.to_bits().wrapping_add(1023) << 52)
}

/// For an `x` that is neither negative nor subnormal.
#[inline(always)]
pub(super) fn wide_log2(x: f64) -> f64 {
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - wide::FRAC_1_SQRT_2.to_bits()) >> 52;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(WIDE_ROUNDER.to_bits() | biased) - (WIDE_ROUNDER + 1023.0);
    let s = (near_one - 1.0) / (near_one + 1.0);
    let special = if x == 0.0 { f64::NEG_INFINITY } else { x };
    let usual = wide_polynomial(s * s, WIDE_LOG2).mul_add(s, exponent);
    if (x > 0.0) & (x < f64::INFINITY) { usual } else { special }
}

#[inline(always)]
pub fn cbrt(x: f32) -> f32 {
    (wide_exp2(wide_log2(x.abs().into()) * (1.0 / 3.0)) as f32).copysign(x)
}

/// Its special cases are those of C's `powf`.
#[inline(always)]
pub fn pow(x: f32, y: f32) -> f32 {
    let size = wide_exp2(wide_log2(x.abs().into()) * f64::from(y)) as f32;
    let is_integer = y.trunc() == y;
    let is_odd = is_integer & ((0.5 * y).trunc() != 0.5 * y);
    let is_one = (y == 0.0) | (x == 1.0) | (x == -1.0) & y.is_infinite();
    let is_complex = (x < 0.0) & (x > f32::NEG_INFINITY) & !is_integer;
    let signed = if is_odd { size.copysign(x) } else { size };
    let power = if is_complex { f32::NAN } else { signed };
    if is_one { 1.0 } else { power }
}

/// GELU, in its approximation by tanh.
#[inline(always)]
pub fn gelu(x: f32) -> f32 {
    const SCALE: f64 = -2.0 * wide::FRAC_2_SQRT_PI * wide::FRAC_1_SQRT_2 * wide::LOG2_E;
    let x = f64::from(x);
    // As a logistic function, 1 + tanh loses nothing in the negative tail.
    let divisor = 1.0 + wide_exp2((x * x).mul_add(0.044715 * SCALE, SCALE) * x);
    (x / if x < -15.0 { f64::INFINITY } else { divisor }) as f32
}

#[inline(always)]
pub fn gelu_erf(x: f32) -> f32 {
    let size = f64::from(at_most(x.abs(), 15.0));
    let t = 1.0 / (size + 4.0);
    let tail = wide_polynomial(t, NORMAL_TAIL) * t * wide_exp2(size * size * (-0.5 * wide::LOG2_E));
    let share = if x < 0.0 { tail } else { 1.0 - tail };
    (f64::from(x) * if x < -15.0 { 0.0 } else { share }) as f32
}

/// The sine of `x + half_turns pi`, where `half_turns` is 0 or a half.
#[inline(always)]
pub(super) fn wide_sine(x: f64, half_turns: f64) -> f64 {
    let sum = x.mul_add(wide::FRAC_1_PI, half_turns) + WIDE_ROUNDER;
    let n = (sum - WIDE_ROUNDER) - half_turns;
    let r = n.mul_add(-WIDE_PI_REST, n.mul_add(-wide::PI, x));
    let sine = r * wide_polynomial(r * r, WIDE_SINE).mul_add(r * r, 1.0);
    // An odd number of half turns changes the sign.
    f64::from_bits(sine.to_bits() ^ sum.to_bits() << 63)
}

#[inline(always)]
pub fn is_huge_angle(x: f32) -> bool {
    x.abs() > LARGEST_ANGLE
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    wide_sine(x.into(), 0.0) as f32
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    wide_sine(x.into(), 0.5) as f32
}

#[inline(always)]
pub fn tan(x: f32) -> f32 {
    (wide_sine(x.into(), 0.0) / wide_sine(x.into(), 0.5)) as f32
}

#[cfg(test)]
mod tests {
    use bytemuck::{cast_slice, cast_slice_mut};

    use super::wide;
    use crate::numeric::mix;
    use crate::ops::vm::loops::{Class, Loop};
    use crate::ops::vm::table::{binary, unary};
    use crate::ops::{BinaryOp, UnaryOp};

    /// Floats of every size and kind, with each special value among them.
    fn arguments(step: usize) -> Vec<f32> {
        let special = [0.0, 0.5, 1.0, 2.0, 3.0, 88.72, 1e-45, f32::MAX, f32::INFINITY, f32::NAN];
        let spread = (0..=u32::MAX).step_by(step).map(f32::from_bits);
        special.into_iter().flat_map(|x| [x, -x]).chain(spread).collect()
    }

    /// In units in the last place of the exact result.
    fn error(result: f32, exact: f64) -> f64 {
        let nearest = exact as f32;
        if result.to_bits() == nearest.to_bits() || result.is_nan() && exact.is_nan() {
            return 0.0;
        }
        if !(result.is_finite() && nearest.is_finite()) || result.signum() != nearest.signum() {
            return f64::INFINITY;
        }
        let unit = exact.abs().log2().floor().max(-126.0).exp2() * f64::from(f32::EPSILON);
        (f64::from(result) - exact).abs() / unit
    }

    /// Describes the greatest error of a loop, if that is above `bound`.
    fn excess(
        code: Loop,
        [a, b]: [&[f32]; 2],
        exact: impl Fn(f64, f64) -> f64,
        bound: f64,
    ) -> Option<String> {
        let mut results = vec![0f32; a.len()];
        code(cast_slice_mut(&mut results), [cast_slice(a), cast_slice(b), &[]], a.len());
        let errors = (0..a.len()).map(|i| (error(results[i], exact(a[i].into(), b[i].into())), i));
        let (worst, i) = errors.max_by(|x, y| x.0.total_cmp(&y.0))?;
        (worst > bound).then(|| format!("is {worst:.2} units out at {:e} and {:e}", a[i], b[i]))
    }

    /// The bounds are those of `docs/numerics.md`.
    #[test]
    fn functions_of_one_float_keep_within_their_errors() {
        use UnaryOp::*;
        type Exact = fn(f64) -> f64;
        let functions: [(UnaryOp, Exact, f64); 15] = [
            (Asin, f64::asin, 3.0),
            (Cbrt, f64::cbrt, 0.6),
            (Cos, f64::cos, 0.6),
            (Erf, libm::erf, 1.5),
            (Exp, f64::exp, 1.5),
            (Exp2, f64::exp2, 1.5),
            (Expm1, f64::exp_m1, 2.0),
            (Gelu, |x| x / (1.0 + (-(8.0 / wide::PI).sqrt() * (x + 0.044715 * x.powi(3))).exp()), 0.6),
            (GeluErf, |x| 0.5 * x * libm::erfc(-x / wide::SQRT_2), 1.0),
            (Log, f64::ln, 1.5),
            (Log1p, f64::ln_1p, 1.5),
            (Sigmoid, |x| 1.0 / (1.0 + (-x).exp()), 3.0),
            (Sin, f64::sin, 0.6),
            (Tan, f64::tan, 0.6),
            (Tanh, f64::tanh, 1.5),
        ];
        let x = arguments(2003);
        let failure = |(op, exact, bound): (UnaryOp, Exact, f64)| {
            Some(format!("{op:?} {}", excess(unary(op, Class::F32), [&x, &x], |x, _| exact(x), bound)?))
        };
        assert_eq!(functions.into_iter().filter_map(failure).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn functions_of_two_floats_keep_within_their_errors() {
        let values = arguments(9_999_991);
        let every_pair = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
        let moderate = |n: u64| (mix(n) >> 40) as f32 / 3e5 - 25.0;
        let usual = (0..500_000).map(|n| (moderate(2 * n), moderate(2 * n + 1)));
        let (a, b): (Vec<f32>, Vec<f32>) = every_pair.chain(usual).unzip();
        assert_eq!(excess(binary(BinaryOp::Pow, Class::F32), [&a, &b], f64::powf, 0.6), None);
        assert_eq!(excess(binary(BinaryOp::Atan2, Class::F32), [&a, &b], f64::atan2, 2.0), None);
    }
}
