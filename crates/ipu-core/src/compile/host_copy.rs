//! Planning a Copy to or from a stream or a remote buffer.

use super::executable::{Action, HostCopy, Step};
use super::planner::{Planner, Usage};
use crate::cost::host::Method;
use crate::error::{Result, ensure};
use crate::graph::DataStream;
use crate::ids::TileId;
use crate::tensor::Tensor;
use crate::util::PerTile;

impl Planner<'_> {
    pub fn plan_host_copy(
        &mut self,
        stream: &DataStream,
        tensor: &Tensor,
        rows: Option<&Tensor>,
    ) -> Result<Step> {
        ensure!(
            stream.graph() == self.root.identity,
            Program,
            "the program uses {}, which belongs to another graph",
            stream.describe()
        );
        let (from, to) = if stream.is_input() {
            (stream.handle(), tensor.name())
        } else {
            (tensor.name(), stream.handle())
        };
        let name = format!("copy {from} -> {to}");
        let user = format!("the Copy from {from:?} to {to:?}");
        let copy = HostCopy {
            stream: stream.clone(),
            tensor: self.access(tensor, &user)?,
            rows: rows.map(|rows| self.access(rows, &user)).transpose()?,
        };
        let mut usage = Usage::default();
        copy.rows.iter().for_each(|rows| usage.read(&rows.region));
        if stream.is_input() {
            tensor.check_writeable(&user)?;
            usage.write(&copy.tensor.region);
        } else {
            usage.read(&copy.tensor.region);
        }

        let mut shares = PerTile::<usize>::new(self.target.num_tiles());
        copy.tensor.region.for_each_run(|var, run| {
            self.locator.locate(var, run, &|| user.clone(), |place, bytes| {
                *shares.at(place.tile) += bytes;
                Ok(())
            })
        })?;
        let (shares, mut method) = (shares.take(), Method::default());
        if let Some(buffer) = stream.remote_buffer() {
            let ipu =
                |share: Option<&(TileId, usize)>| share.map_or(0, |&(tile, _)| self.target.ipu_of(tile));
            let (first, last) = (ipu(shares.first()), ipu(shares.last()));
            ensure!(
                first == last,
                TileMapping,
                "{user} needs {} on one IPU, but it reaches from IPU {first} to {last}",
                tensor.describe()
            );
            method = Method {
                rearranged_on_host: buffer.is_rearrange_on_host(),
                in_parts: buffer.is_optimised_for_memory(),
            };
            for &(tile, bytes) in shares.iter().filter(|&&(_, bytes)| method.buffer_bytes(bytes) > 0) {
                self.buffers.allocate(tile, method.buffer_bytes(bytes));
            }
        }
        shares.iter().for_each(|&(tile, bytes)| {
            self.inbound.code_bytes[tile.index()] += method.code_bytes(self.target, bytes)
        });

        let mut phases = Vec::new();
        if !shares.is_empty() {
            phases.push(method.over_the_link(self.target, self.floorplan, name.clone(), &shares));
            phases.extend(method.over_the_fabric(
                self.target,
                self.floorplan,
                format!("{name} (on chip)"),
                &shares,
            ));
        }
        if !stream.is_input() {
            phases.reverse();
        }
        let uses = usage.finish(&self.contents.variables);
        let buffers = self.buffers.finish();
        Ok(Step { phases, uses, buffers, ..Step::new(name, Action::HostCopy(copy)) })
    }
}
