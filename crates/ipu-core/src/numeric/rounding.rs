//! Rounding to the device's floating-point formats, once.
//!
//! Rounding to nearest twice can miss the nearest value: 1 + 2⁻¹¹ + 2⁻³⁰ is just above the midpoint of two halves, but
//! as a float it is that midpoint, which then rounds down to the even half. So every rounding but the last is "to odd":
//! an inexact result takes whichever neighbour has its lowest bit set. That is never a value or a midpoint of a format
//! with at least two bits fewer, so the last rounding still sees on which side the number lies.

use half::f16;

use super::Type;

/// The format of a floating-point element type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FloatFormat {
    Half,
    Float,
}

impl FloatFormat {
    pub fn of(element_type: Type) -> Option<FloatFormat> {
        match element_type {
            Type::Half => Some(FloatFormat::Half),
            Type::Float => Some(FloatFormat::Float),
            _ => None,
        }
    }

    /// The largest finite value.
    pub fn largest(self) -> f64 {
        match self {
            FloatFormat::Half => f16::MAX.into(),
            FloatFormat::Float => f32::MAX.into(),
        }
    }

    /// The nearest value, or the even one of two. A float holds every half exactly.
    pub fn nearest(self, value: f64) -> f32 {
        match self {
            // `f16::from_f64` rounds to nearest twice on some hosts.
            FloatFormat::Half => f16::from_f32(odd_float(value)).to_f32(),
            FloatFormat::Float => value as f32,
        }
    }

    /// The least value that is not below `value`.
    pub fn round_up(self, value: f64) -> f32 {
        let nearest = self.nearest(value);
        match self {
            _ if f64::from(nearest) >= value => nearest,
            FloatFormat::Float => nearest.next_up(),
            FloatFormat::Half => {
                let bits = f16::from_f32(nearest).to_bits();
                f16::from_bits(if nearest.is_sign_negative() { bits - 1 } else { bits + 1 }).to_f32()
            }
        }
    }

    /// The greatest value that is not above `value`.
    pub fn round_down(self, value: f64) -> f32 {
        -self.round_up(-value)
    }
}

/// Rounds to odd, as a float.
fn odd_float(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(truncated | 1)
}

/// Rounds `significand * 2^exponent` to odd, as a double.
///
/// A number far outside the range of a float keeps its sign and stays outside, but is neither zero nor infinite.
pub(super) fn odd_double(significand: i128, exponent: i32) -> f64 {
    const FAR_BEYOND_FLOAT: i32 = 512;
    let magnitude = significand.unsigned_abs();
    let dropped = (u128::BITS - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = magnitude >> dropped | u128::from(magnitude.trailing_zeros() < dropped);
    let scale = exponent.clamp(-FAR_BEYOND_FLOAT, FAR_BEYOND_FLOAT) + dropped as i32;
    libm::scalbn(kept as f64, scale).copysign(significand.signum() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_between_two_halves_rounds_to_the_right_one() {
        // Miri would take minutes over all of them.
        for bits in (0..f16::MAX.to_bits()).step_by(if cfg!(miri) { 997 } else { 1 }) {
            let [below, above] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f32());
            let middle = (f64::from(below) + f64::from(above)) / 2.0;
            let even = if bits % 2 == 0 { below } else { above };
            for (value, nearest) in [(middle.next_down(), below), (middle, even), (middle.next_up(), above)] {
                assert_eq!(FloatFormat::Half.nearest(value), nearest);
                assert_eq!(FloatFormat::Half.nearest(-value), -nearest);
                assert_eq!(FloatFormat::Half.round_down(value), below);
                assert_eq!(FloatFormat::Half.round_up(value), above);
            }
        }
    }
}
