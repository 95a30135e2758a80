//! Questions about where the elements of a view are stored.

use std::ops::Range;

use super::Tensor;
use crate::support::alloc::Grow;
use crate::support::error::Result;

impl Tensor {
    /// Whether any element appears more than once, as in a broadcast.
    pub fn contains_aliases(&self) -> Result<bool> {
        let is_broadcast = self.num_elements() > 0 && self.dims().any(|dim| dim.len > 1 && dim.stride == 0);
        Ok(is_broadcast || self.elements()?.has_repeats()?)
    }

    /// Whether any element belongs to a constant.
    pub fn contains_constant(&self) -> Result<bool> {
        Ok(self.find_constant()?.is_some())
    }

    /// Whether the two have an element in common.
    pub fn intersects_with(&self, other: &Tensor) -> Result<bool> {
        Ok(self.graph() == other.graph() && self.elements()?.overlaps(&other.elements()?)?)
    }

    /// The longest runs of consecutive elements, in row-major order: the number of a variable, and a range of it.
    ///
    /// A graph numbers its variables and constants from 0, in the order in which they were added.
    pub fn variable_runs(&self) -> Result<Vec<(usize, Range<usize>)>> {
        let region = self.region()?;
        region.check_runs()?;
        let mut runs: Vec<(usize, Range<usize>)> = Vec::new();
        region.for_each_run(|variable, run| match runs.last_mut() {
            Some((last, before)) if *last == variable.index() && before.end == run.start => {
                before.end = run.end;
                Ok(())
            }
            _ => runs.try_push((variable.index(), run)),
        })?;
        Ok(runs)
    }
}
