//! The operations that draw random numbers. `ipupy.ops` gives them their Python signatures.

use ipu_core::ops::{Distribution, DropoutOptions, RandomOptions, Seed};
use pyo3::prelude::*;

use crate::arguments::Integer;
use crate::error::{Result, fail};
use crate::number::AnyNumber;
use crate::ops::{OperationCall, given};
use crate::tensor::Tensor;

/// The call of an operation, with its seed if it has one.
#[pyclass(module = "ipupy._native", frozen)]
pub struct RandomCall {
    call: Py<OperationCall>,
    seed: Option<Seed>,
}

fn real(number: AnyNumber) -> f64 {
    number.0.to_f64_for_rounding()
}

impl RandomCall {
    fn draw(&self, like: &Tensor, distribution: Distribution, out: Option<&Tensor>) -> Result<Tensor> {
        let mut options = RandomOptions::default();
        options.seed = self.seed.clone();
        self.call.get().add(|call| call.draw(&like.0, distribution, &options, given(out))).map(Tensor)
    }
}

#[pymethods]
impl RandomCall {
    #[new]
    fn new(call: Py<OperationCall>, seed: Option<&Tensor>, modifier: Integer) -> Result<RandomCall> {
        let Ok(modifier) = u32::try_from(modifier.0) else {
            fail!(Value, "seed_modifier is {}, but has to fit in an unsigned int", modifier.0)
        };
        if seed.is_none() && modifier != 0 {
            fail!(Value, "seed_modifier needs a seed to modify")
        }
        Ok(RandomCall { call, seed: seed.map(|words| Seed::new(&words.0, modifier)).transpose()? })
    }

    fn uniform(
        &self,
        like: &Tensor,
        low: AnyNumber,
        high: AnyNumber,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.draw(like, Distribution::Uniform { low: low.0, high: high.0 }, out)
    }

    fn log_uniform(&self, like: &Tensor, low: f64, high: f64, out: Option<&Tensor>) -> Result<Tensor> {
        self.draw(like, Distribution::LogUniform { low, high }, out)
    }

    fn normal(
        &self,
        like: &Tensor,
        mean: AnyNumber,
        std_dev: AnyNumber,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.draw(like, Distribution::Normal { mean: real(mean), std_dev: real(std_dev) }, out)
    }

    fn truncated_normal(
        &self,
        like: &Tensor,
        mean: AnyNumber,
        std_dev: AnyNumber,
        alpha: f64,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        self.draw(
            like,
            Distribution::TruncatedNormal { mean: real(mean), std_dev: real(std_dev), alpha },
            out,
        )
    }

    fn bernoulli(&self, like: &Tensor, probability: f64, out: Option<&Tensor>) -> Result<Tensor> {
        self.draw(like, Distribution::Bernoulli { probability }, out)
    }

    fn dropout(
        &self,
        t: &Tensor,
        keep_probability: f64,
        scale: Option<f64>,
        mask_like: Option<&Tensor>,
        out: Option<&Tensor>,
    ) -> Result<Tensor> {
        let mut options = DropoutOptions::default();
        (options.seed, options.scale, options.mask_like) =
            (self.seed.clone(), scale, given(mask_like).cloned());
        self.call.get().add(|call| call.dropout(&t.0, keep_probability, &options, given(out))).map(Tensor)
    }

    fn set_seed(&self) -> Result<()> {
        let Some(seed) = &self.seed else { fail!(Type, "set_seed needs a Tensor as its seed, not None") };
        self.call.get().add(|call| call.set_seed(seed))
    }
}
