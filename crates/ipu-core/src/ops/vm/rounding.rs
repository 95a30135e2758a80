//! Rounding and traps, as the program's floating-point control has them at the time of a call.

use half::f16;

use super::simd::HALF_MAX;
use crate::numeric::{FloatingPointBehaviour, QuarterMetadata, Type, mix};
use crate::support::error::Cause;
use crate::vertex::kernel::Call;

/// One call's view of the control.
///
/// Its noise comes from the seed, the step, its execution, the vertex, and each element's place in the vertex's work.
/// So it does not depend on the threads, the mode, or how the host cuts that work into chunks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rounder {
    behaviour: FloatingPointBehaviour,
    /// While this is false there is nothing to do, beyond the rounding to nearest that kernels do by themselves.
    pub is_unusual: bool,
    saturates: bool,
    key: u64,
    /// The elements so far.
    pub position: u64,
}

fn trap(is_on: Option<bool>, what: &str) -> Result<(), Cause> {
    if is_on == Some(true) { Err(format!("a floating-point trap: {what}").into()) } else { Ok(()) }
}

impl Rounder {
    #[inline]
    pub fn new(call: &Call, saturates: bool) -> Rounder {
        let behaviour = call.generator.behaviour();
        if !behaviour.is_unusual() {
            return Rounder::default();
        }
        let key = call.random_key([call.step as u64, call.number.into()]);
        Rounder { behaviour, is_unusual: true, saturates, key, position: 0 }
    }

    /// From 0 up to 1, if rounding is stochastic. `stream` tells apart the roundings of one element.
    fn noise(&self, stream: usize, index: usize) -> Option<f32> {
        let bits = || mix(mix(self.position + index as u64) ^ mix(self.key ^ stream as u64));
        (self.behaviour.stochastic_rounding == Some(true)).then(|| (bits() >> 40) as f32 / (1 << 24) as f32)
    }

    /// Makes each value one that a `half` holds.
    pub fn round_halves(&self, values: &mut [f32], stream: usize) -> Result<(), Cause> {
        /// The least normal half, below which the steps get no smaller.
        const LEAST_NORMAL: f32 = 1.0 / (1 << 14) as f32;
        for (index, value) in values.iter_mut().enumerate().filter(|(_, value)| value.is_finite()) {
            let step = f32::from_bits(value.abs().max(LEAST_NORMAL).to_bits() & 0x7f80_0000) / 1024.0;
            let size = match self.noise(stream, index) {
                Some(noise) => round_at_random(value.abs() / step, noise) * step,
                None => f16::from_f32(value.abs()).to_f32(),
            };
            if size > HALF_MAX {
                trap(self.behaviour.overflow, "a result is too large for a half")?;
            }
            *value = match self.behaviour.nan_on_overflow {
                _ if size <= HALF_MAX => size,
                Some(true) => f32::NAN,
                None if !self.saturates => f32::INFINITY,
                _ => HALF_MAX,
            }
            .copysign(*value);
        }
        Ok(())
    }

    /// Sets `bits` to the quarters for some values, each with its byte of metadata.
    pub fn encode_quarters(
        &self,
        bits: &mut [i32],
        values: &[f32],
        metadata: &[i32],
        stream: usize,
    ) -> Result<(), Cause> {
        let nan_on_overflow = self.behaviour.nan_on_overflow.unwrap_or(true);
        let each = bits.iter_mut().zip(values.iter().zip(metadata));
        if !self.is_unusual {
            super::simd::vectorised(
                #[inline(always)]
                || {
                    each.for_each(|(bits, (&value, &byte))| {
                        *bits = QuarterMetadata::from_byte(byte as u8).encode(value, true).into()
                    })
                },
            );
            return Ok(());
        }
        for (index, (bits, (&value, &byte))) in each.enumerate() {
            let noise = self.noise(stream, index);
            let round =
                |steps: f32| noise.map_or(steps.round_ties_even(), |noise| round_at_random(steps, noise));
            let (quarter, overflows) =
                QuarterMetadata::from_byte(byte as u8).encode_with(value, nan_on_overflow, round);
            *bits = quarter.into();
            if overflows {
                trap(self.behaviour.overflow, "a result is too large for a quarter")?;
            }
        }
        Ok(())
    }

    /// Fails if an operator has made a result that is trapped.
    pub fn check(&self, results: &[f32], operands: [&[f32]; 3]) -> Result<(), Cause> {
        for (index, result) in results.iter().enumerate().filter(|(_, result)| !result.is_finite()) {
            let operands = operands.map(|operand| operand[index]);
            match result.is_nan() {
                true if !operands.iter().any(|operand| operand.is_nan()) => {
                    trap(self.behaviour.invalid, "an invalid operation")?
                }
                false if !operands.iter().all(|operand| operand.is_finite()) => {}
                false if operands.contains(&0.0) => {
                    trap(self.behaviour.divide_by_zero, "a division by zero")?
                }
                false => trap(self.behaviour.overflow, "a result is too large for a float")?,
                true => {}
            }
        }
        Ok(())
    }

    /// It looks only if a trap depends on the answer.
    #[inline]
    pub fn are_finite(&self, values: &[f32]) -> bool {
        !self.behaviour.has_traps() || values.iter().all(|value| value.is_finite())
    }

    /// Checks sums that are about to be stored as `output`, and rounds them if that is `half`.
    #[inline]
    pub fn settle_sums(
        &mut self,
        sums: &mut [f32],
        terms_are_finite: bool,
        output: Type,
    ) -> Result<(), Cause> {
        if !self.is_unusual {
            return Ok(());
        }
        if terms_are_finite && !self.are_finite(sums) {
            trap(self.behaviour.overflow, "a sum is too large for its type")?;
        }
        if output == Type::Half {
            self.round_halves(sums, 0)?;
            self.position += sums.len() as u64;
        }
        Ok(())
    }
}

fn round_at_random(steps: f32, noise: f32) -> f32 {
    steps.floor() + f32::from(noise < steps.fract())
}
