//! Naming elements in messages about a running program.

use super::dispatch::Placed;
use super::executable::Executable;
use super::plan::Place;
use crate::support::ids::VarId;
use crate::tensor::Region;

impl Executable {
    fn describe(&self, var: VarId, element: usize) -> String {
        let variable = &self.variables[var.index()];
        let tile = variable
            .map
            .pieces(element..element + 1, &mut 0)
            .map(|piece| format!(" on {}", piece.tile))
            .next();
        variable.describe_element(element) + &tile.unwrap_or_default()
    }

    /// The element that has byte `offset` of a region.
    pub fn describe_element(&self, region: &Region, offset: usize) -> String {
        let size =
            region.blocks().first().map_or(1, |block| self.variables[block.var.index()].element_type.size());
        region
            .element(offset / size)
            .map_or("nothing".to_owned(), |(var, element)| self.describe(var, element))
    }

    /// The element at a place, unless that is in a buffer.
    pub fn describe_place(&self, place: Place) -> Option<String> {
        let var = place.area.variable()?;
        Some(self.describe(var, self.variables[var.index()].element_at(place.tile, place.offset)?))
    }
}

impl Placed {
    pub fn description(&self, executable: &Executable) -> String {
        format!("{:?} from {}", &self.shape[..], executable.describe_element(&self.region, 0))
    }
}
