//! Planning a Copy.

use super::executable::{Action, Step};
use super::planner::Planner;
use super::transfers::Transfers;
use crate::error::Result;
use crate::tensor::Tensor;

impl Planner<'_> {
    pub fn plan_copy(&mut self, source: &Tensor, destination: &Tensor) -> Result<Step> {
        let name = format!("copy {} -> {}", source.name(), destination.name());
        let user = || format!("the Copy from {:?} to {:?}", source.name(), destination.name());
        let (from, to) = (self.region(source)?, self.region(destination)?);
        destination.check_writeable(&user())?;
        let size = source.element_type().size();
        // Reading everything before writing anything takes a buffer on each receiving tile.
        let overlap = from.overlaps(&to)?;

        self.inbound.may_repeat = from.find_repeat()?.is_some();
        from.pair_with(&to, |pairing| {
            pairing.for_each_run(|mut read, written| {
                self.locator.locate(
                    pairing.to.0,
                    written..written + pairing.run,
                    &user,
                    |mut landing, bytes| {
                        if overlap {
                            let buffer = self.buffers.extend(landing.tile, bytes);
                            self.outbound.carry(buffer, std::mem::replace(&mut landing, buffer), bytes)?;
                        }
                        let elements = read..read + bytes / size;
                        read = elements.end;
                        self.source_locator.locate(pairing.from.0, elements, &user, |origin, bytes| {
                            self.inbound.carry(origin, landing, bytes)?;
                            landing = landing.after(bytes);
                            Ok(())
                        })
                    },
                )
            })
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
