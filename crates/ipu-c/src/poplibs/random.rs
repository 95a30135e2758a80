//! The random numbers of `poprand`.

use ipu_core::ops::{Distribution, DropoutOptions, Number, RandomOptions, Seed};

use super::call::LibraryCall;
use crate::abi::{Handle, Owned, Result, TypeCode};

/// A tensor of two words, or null for the tiles' own generators, and a number that varies it.
#[repr(C)]
pub struct RandomSeed<'a> {
    words: Handle<'a>,
    modifier: u32,
}

impl RandomSeed<'_> {
    fn get(&self) -> Result<Option<Seed>> {
        Ok(self.words.optional()?.map(|words| Seed::new(words, self.modifier)).transpose()?)
    }
}

/// The distributions, each with its parameters in the order of its function in `poprand`.
#[repr(u8)]
#[allow(dead_code, missing_docs, reason = "C makes these")]
pub enum DistributionKind {
    Uniform,
    LogUniform,
    Normal,
    TruncatedNormal,
    Bernoulli,
}

/// Random numbers with the shape and the tiles of `like`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poprand_draw(
    call: LibraryCall,
    seed: RandomSeed,
    like: Handle,
    out_type: TypeCode,
    kind: DistributionKind,
    first: f64,
    second: f64,
    third: f64,
) -> Owned {
    call.add(|call| {
        let (out_type, mut options) = (out_type.get()?, RandomOptions::default());
        (options.seed, options.out_type) = (seed.get()?, Some(out_type));
        let bound = |value: f64| {
            if out_type.is_float() { Number::Real(value) } else { Number::Integer(value as i128) }
        };
        let distribution = match kind {
            DistributionKind::Uniform => Distribution::Uniform { low: bound(first), high: bound(second) },
            DistributionKind::LogUniform => Distribution::LogUniform { low: first, high: second },
            DistributionKind::Normal => Distribution::Normal { mean: first, std_dev: second },
            DistributionKind::TruncatedNormal => {
                Distribution::TruncatedNormal { mean: first, std_dev: second, alpha: third }
            }
            DistributionKind::Bernoulli => Distribution::Bernoulli { probability: first },
        };
        Ok(Owned::new(call.draw(like.tensor()?, distribution, &options, None)?))
    })
}

/// Zeroes elements at random, and scales the rest. The mask has the shape of `mask_like`, and broadcasts.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poprand_dropout(
    call: LibraryCall,
    seed: RandomSeed,
    tensor: Handle,
    mask_like: Handle,
    keep_probability: f64,
    scale: f64,
) -> Owned {
    call.add(|call| {
        let mut options = DropoutOptions::default();
        (options.seed, options.scale, options.mask_like) =
            (seed.get()?, Some(scale), Some(mask_like.tensor()?.clone()));
        Ok(Owned::new(call.dropout(tensor.tensor()?, keep_probability, &options, None)?))
    })
}

/// Seeds the tiles' own generators.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_poprand_set_seed(call: LibraryCall, words: Handle, modifier: u32) {
    call.add(|call| Ok(call.set_seed(&Seed::new(words.tensor()?, modifier)?)?))
}
