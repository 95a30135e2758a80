//! Floats of eight bits. Neither format has infinities or a negative zero. The bit pattern that would be a negative
//! zero is the only NaN.

use std::fmt;

use crate::support::error::{Result, ensure};

const NAN: u8 = 0x80;
const LARGEST: u8 = 0x7f;

/// How a quarter shares its bits between the exponent and the fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum QuarterFormat {
    /// Four bits of exponent, up to 240. ONNX calls it `float8e4m3fnuz`.
    #[default]
    F143,
    /// Five bits of exponent, up to 57,344. ONNX calls it `float8e5m2fnuz`.
    F152,
}

/// What the quarters of one tensor stand for: their own value in a format, times 2 to the power of a scale.
///
/// ```
/// use ipu_core::{QuarterFormat, QuarterMetadata};
///
/// let metadata = QuarterMetadata::new(QuarterFormat::F143, -1)?;
/// assert_eq!(metadata.decode(0x7f), 120.0);
/// assert_eq!(metadata.decode(metadata.encode(1.1, true)), 1.125);
/// # Ok::<(), ipu_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct QuarterMetadata {
    format: QuarterFormat,
    scale: i8,
}

impl QuarterMetadata {
    /// The scale is from -32 to 31.
    pub fn new(format: QuarterFormat, scale: i64) -> Result<QuarterMetadata> {
        ensure!((-32..32).contains(&scale), Value, "the scale of quarters is from -32 to 31, not {scale}");
        Ok(QuarterMetadata { format, scale: scale as i8 })
    }

    /// The format.
    pub fn format(self) -> QuarterFormat {
        self.format
    }

    /// The scale.
    pub fn scale(self) -> i8 {
        self.scale
    }

    /// The low six bits are the signed scale, and the highest is set for [`QuarterFormat::F143`].
    pub fn from_byte(byte: u8) -> QuarterMetadata {
        let format = if byte >> 7 == 1 { QuarterFormat::F143 } else { QuarterFormat::F152 };
        QuarterMetadata { format, scale: (byte << 2) as i8 >> 2 }
    }

    /// See [`QuarterMetadata::from_byte`].
    pub fn to_byte(self) -> u8 {
        u8::from(self.format == QuarterFormat::F143) << 7 | self.scale as u8 & 0x3f
    }

    /// The bits of the fraction, and the exponent of the least normal number with the scale included.
    #[inline]
    fn layout(self) -> (i32, i32) {
        let (fraction_bits, least) = if self.format == QuarterFormat::F143 { (3, -7) } else { (2, -15) };
        (fraction_bits, least + i32::from(self.scale))
    }

    /// The number that a quarter stands for.
    #[inline]
    pub fn decode(self, bits: u8) -> f32 {
        let ((fraction_bits, least), magnitude) = (self.layout(), i32::from(bits & LARGEST));
        let binade = ((magnitude >> fraction_bits) - 1).max(0);
        let size =
            (magnitude - (binade << fraction_bits)) as f32 * power_of_two(least + binade - fraction_bits);
        if bits == NAN { f32::NAN } else { f32::from_bits(size.to_bits() | u32::from(bits & NAN) << 24) }
    }

    /// The nearest quarter, or the even one of two. What is too large becomes a NaN, or else the largest.
    #[inline]
    pub fn encode(self, value: f32, nan_on_overflow: bool) -> u8 {
        self.encode_with(value, nan_on_overflow, f32::round_ties_even).0
    }

    /// `round` makes a whole number of the steps between quarters. Also returns whether the value has overflowed.
    #[inline]
    pub(crate) fn encode_with(
        self,
        value: f32,
        nan_on_overflow: bool,
        round: impl Fn(f32) -> f32,
    ) -> (u8, bool) {
        /// Any more binades than this overflow in both formats.
        const BEYOND: i32 = 32;
        let (fraction_bits, least) = self.layout();
        let binade = ((value.abs().to_bits() >> 23) as i32 - 127 - least).clamp(0, BEYOND);
        let steps = round(value.abs() * power_of_two(fraction_bits - least - binade)).min(256.0);
        // The leading bit, and any carry from rounding, add themselves to the exponent.
        let magnitude = (binade << fraction_bits) + steps as i32;
        let overflows = magnitude > LARGEST.into() && value.is_finite();
        let sign = if value < 0.0 && magnitude > 0 { NAN } else { 0 };
        let is_nan = !value.is_finite() || overflows && nan_on_overflow;
        (if is_nan { NAN } else { sign | magnitude.min(LARGEST.into()) as u8 }, overflows)
    }
}

#[inline]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

impl fmt::Display for QuarterMetadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with scale {}", self.format, self.scale)
    }
}
