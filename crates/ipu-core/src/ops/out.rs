//! Writing a result into a tensor of the caller's. Every operation checks that tensor here.

use super::builder::Builder;
use crate::numeric::Type;
use crate::support::error::{Result, ensure};
use crate::tensor::Tensor;

impl Builder<'_> {
    /// Fails unless all of `outs` are this graph's, and can be written at once.
    pub(crate) fn check_outs(&self, outs: &[&Tensor]) -> Result<()> {
        for (index, out) in outs.iter().enumerate() {
            self.graph.check_owns(out)?;
            out.check_writeable(&format!("{:?}", self.name))?;
            for earlier in &outs[..index] {
                ensure!(
                    !earlier.elements()?.overlaps(&out.elements()?)?,
                    DataRace,
                    "{:?} writes both {} and {}, which overlap",
                    self.name,
                    earlier.describe(),
                    out.describe()
                );
            }
        }
        Ok(())
    }

    /// Fails unless `out` has a result's type and shape.
    pub(super) fn check_fits(&self, element_type: Type, shape: &[usize], out: &Tensor) -> Result<()> {
        let name = &self.name;
        ensure!(
            element_type.canonical() == out.element_type().canonical(),
            Type,
            "{name:?} gives {element_type}, which cannot go into {}",
            out.describe()
        );
        ensure!(
            shape == out.shape(),
            Value,
            "{name:?} gives shape {shape:?}, which cannot go into {}",
            out.describe()
        );
        Ok(())
    }

    /// Copies `result` to `out`, if there is one, and returns whichever of them the caller is to use.
    pub(crate) fn deliver(&mut self, result: Tensor, out: Option<&Tensor>) -> Result<Tensor> {
        let Some(out) = out else { return Ok(result) };
        self.check_fits(result.element_type(), result.shape(), out)?;
        self.copy(&result.reinterpret(out.element_type())?, out)?;
        Ok(out.clone())
    }
}
