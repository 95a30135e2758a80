//! Planning copies between replicas. One plan serves them all, since they are laid out alike.

use super::executable::{Action, CrossCopy, Step};
use super::planner::{Planner, Usage};
use super::transfers::Transfers;
use crate::cost::{code, links};
use crate::error::{Result, ensure};
use crate::graph::Leg;
use crate::tensor::Region;
use crate::util::PerTile;

impl Planner<'_> {
    pub fn plan_cross_replica(&mut self, name: &str, legs: &[Leg]) -> Result<Step> {
        let target = self.target;
        let replicas = self.root.replication_factor.unwrap_or(1);
        let user = format!("step {name:?}");
        let (mut usage, mut copies) = (Usage::default(), Vec::new());
        let mut all_read = Region::default();
        let mut all_written = Region::default();
        let mut loads = PerTile::<links::Load>::new(target.num_tiles());
        let mut flows = links::Flows::new();
        for Leg { source, destination, pairs } in legs {
            let highest = pairs.iter().map(|&(from, to)| from.max(to)).max().unwrap_or(0);
            ensure!(
                highest < replicas,
                Program,
                "{user} names replica {highest}, but the graph has replicas 0 to {}",
                replicas - 1
            );
            let source = self.access(source, &user)?;
            let destination = self.access(destination, &user)?;
            destination.tensor.check_writeable(&user)?;
            usage.read(&source.region);
            usage.write(&destination.region);
            if pairs.len() < replicas {
                // The replicas that receive nothing keep what they have.
                usage.read(&destination.region);
            }
            for (all, region) in [(&mut all_read, &source.region), (&mut all_written, &destination.region)] {
                region.blocks().iter().try_for_each(|block| all.push(block.clone()))?;
            }

            let size = source.tensor.element_type().size();
            let fan_out = pairs.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(0);
            let mut within_replica = links::Flows::new();
            self.for_each_move(
                &source.region,
                &destination.region,
                size,
                &|| user.clone(),
                |planner, from, to, bytes| {
                    (0..fan_out).for_each(|_| loads.at(from.tile).sent.add(target, bytes));
                    loads.at(to.tile).received.add(target, bytes * fan_out.min(1));
                    within_replica
                        .entry((target.ipu_of(from.tile), target.ipu_of(to.tile)))
                        .or_default()
                        .add(target, bytes);
                    for tile in [from.tile, to.tile] {
                        planner.inbound.code_bytes[tile.index()] += code::instructions(target, 1);
                    }
                    Ok(())
                },
            )?;
            for (&(from, to), (&(from_ipu, to_ipu), packets)) in
                pairs.iter().flat_map(|pair| within_replica.iter().map(move |flow| (pair, flow)))
            {
                let flow = flows
                    .entry((from * target.num_ipus + from_ipu, to * target.num_ipus + to_ipu))
                    .or_default();
                (flow.payload, flow.wire) = (flow.payload + packets.payload, flow.wire + packets.wire);
            }
            let transfers = Transfers::between(&source.region, &destination.region, size)?;
            copies.push(CrossCopy { source, destination, transfers, pairs: pairs.clone() });
        }

        let (loads, overlaps) = (loads.take(), all_read.overlaps(&all_written)?);
        for (tile, load) in loads.iter().filter(|(_, load)| overlaps && load.received.payload > 0) {
            self.buffers.allocate(*tile, load.received.payload as usize);
        }
        let phases = (!flows.is_empty())
            .then(|| links::phase(&self.root.system, self.floorplan, name.to_owned(), &loads, &flows));
        let uses = usage.finish(&self.contents.variables);
        let buffers = self.buffers.finish();
        Ok(Step {
            phases: phases.into_iter().collect(),
            uses,
            buffers,
            ..Step::new(name.to_owned(), Action::CrossReplica { copies, overlaps })
        })
    }
}
