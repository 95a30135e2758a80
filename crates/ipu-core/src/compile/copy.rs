//! Planning a Copy.

use super::executable::{Action, Step};
use super::planner::Planner;
use super::traffic::Place;
use super::transfers::Transfers;
use crate::error::Result;
use crate::tensor::{Region, Tensor};

impl Planner<'_> {
    /// Visits the stretches of a copy that lie on one tile at each end.
    pub fn for_each_move(
        &mut self,
        from: &Region,
        to: &Region,
        size: usize,
        user: &dyn Fn() -> String,
        mut visit: impl FnMut(&mut Self, Place, Place, usize) -> Result<()>,
    ) -> Result<()> {
        let mut sources = self.locator.fork();
        let mut destinations = self.locator.fork();
        from.pair_with(to, |pairing| {
            pairing.for_each_run(|mut read, written| {
                destinations.locate(
                    pairing.to.0,
                    written..written + pairing.run,
                    user,
                    |mut landing, bytes| {
                        let elements = read..read + bytes / size;
                        read = elements.end;
                        sources.locate(pairing.from.0, elements, user, |origin, bytes| {
                            let here = landing;
                            landing = landing.after(bytes);
                            visit(self, origin, here, bytes)
                        })
                    },
                )
            })
        })
    }

    pub fn plan_copy(&mut self, source: &Tensor, destination: &Tensor) -> Result<Step> {
        let name = format!("copy {} -> {}", source.name(), destination.name());
        let user = || format!("the Copy from {:?} to {:?}", source.name(), destination.name());
        let (from, to) = (self.region(source)?, self.region(destination)?);
        destination.check_writeable(&user())?;
        let size = source.element_type().size();
        // Reading everything before writing anything takes a buffer on each receiving tile.
        let overlap = from.overlaps(&to)?;

        self.inbound.may_repeat = from.find_repeat()?.is_some();
        self.for_each_move(&from, &to, size, &user, |planner, origin, mut landing, bytes| {
            if overlap {
                let buffer = planner.buffers.extend(landing.tile, bytes);
                planner.outbound.carry(buffer, std::mem::replace(&mut landing, buffer), bytes)?;
            }
            planner.inbound.carry(origin, landing, bytes)
        })?;

        let action = match overlap {
            true => Action::CopyThroughBuffer {
                source: self.access(source, &name)?,
                destination: self.access(destination, &name)?,
            },
            false => Action::Copy(Transfers::between(&from, &to, size)?),
        };
        let mut step = Step {
            uses: self.uses(Some(&from), Some(&to)),
            buffers: self.buffers.finish(),
            ..Step::new(name, action)
        };
        step.inbound = self.inbound.finish(&step.name, &mut step.phases)?;
        step.outbound = self.outbound.finish(&format!("{} (from buffer)", step.name), &mut step.phases)?;
        Ok(step)
    }
}
