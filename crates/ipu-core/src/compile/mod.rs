//! From a graph and its programs to an [`Executable`], which is valid by construction.
//!
//! The compiler checks everything once, and works out each step's messages, cycles and memory.

mod copy;
mod cross_replica;
mod describe;
mod dispatch;
mod executable;
mod execute;
mod fingerprint;
mod host_copy;
mod liveness;
mod lower;
mod occupancy;
mod planner;
mod programs;
mod races;
mod storage;
mod traffic;
mod transfers;
mod vertices;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use dispatch::{Dispatch, Group, Placed, Task};
pub(crate) use executable::{
    Access, Action, Code, CrossCopy, Executable, HostCopy, Node, PlannedShortcut, SegmentId, Step,
};
pub(crate) use liveness::Lifetime;
pub use programs::{ProgramRef, Programs};
pub(crate) use traffic::{Area, Move, Place};
pub(crate) use transfers::{Transfer, Transfers};

use self::lower::Lowering;
use self::planner::Planner;
use self::storage::StoragePlan;
use crate::error::{Error, Result, ensure};
use crate::graph::Graph;
use crate::ids::TileId;
use crate::observer::Watch;
use crate::target::Floorplan;
use crate::tensor::Tensor;
use crate::vertex::kernel::Mode;

pub(crate) fn compile(
    graph: &Graph,
    programs: &Programs,
    mode: Mode,
    counts: bool,
    watch: &Watch,
) -> Result<Executable> {
    ensure!(!programs.0.is_empty(), Program, "an Engine needs at least one program");
    let (root, contents) = (graph.root(), graph.snapshot()?);
    let floorplan = Floorplan::new(&root.replica);
    let mut planner = Planner { counts, ..Planner::new(root, &contents, &floorplan, mode, watch) };

    let mut accesses =
        |handles: &BTreeMap<String, Tensor>, direction: &str| -> Result<BTreeMap<String, Access>> {
            let access = |(handle, tensor): (&String, _)| {
                Ok((handle.clone(), planner.access(tensor, &format!("host {direction} {handle:?}"))?))
            };
            handles.iter().map(access).collect()
        };
    let host_writes = accesses(&contents.host_writes, "write")?;
    let host_reads = accesses(&contents.host_reads, "read")?;

    let code = Lowering::lower(&mut planner, &programs.0)?;
    let open_to_host =
        host_writes.values().chain(host_reads.values()).flat_map(|access| access.region.blocks());
    let lifetimes =
        liveness::analyse(&code, contents.variables.len(), open_to_host.map(|block| block.var), watch)?;
    let memory = Arc::new(occupancy::report(&planner, &code, &lifetimes)?);
    let storage = StoragePlan::new(&contents.variables, &lifetimes, &code.shortcuts);
    Ok(Executable {
        system: root.system.clone(),
        target: root.replica.clone(),
        replication_factor: root.replication_factor,
        variables: contents.variables,
        streams: contents.streams,
        counts,
        floorplan,
        code,
        host_writes,
        host_reads,
        lifetimes,
        storage,
        memory,
    })
}

impl Executable {
    pub fn check_fits(&self) -> Result<()> {
        let (memory, fullest) = (&self.memory, self.memory.fullest_tile());
        let Some(capacity) = memory.bytes_per_tile() else { return Ok(()) };
        let most_code = (0..self.target.num_tiles())
            .map(TileId::from)
            .max_by_key(|&tile| memory.code_bytes(tile))
            .unwrap_or(fullest);
        let needs = [
            (fullest, memory.peak_bytes()[fullest.index()], capacity),
            (most_code, memory.code_bytes(most_code), self.target.executable_bytes() as u64),
        ];
        match needs.into_iter().find(|(_, needed, available)| needed > available) {
            Some((tile, needed, available)) => {
                Err(Error::TileMemory { tile, needed, available, memory: memory.clone() })
            }
            None => Ok(()),
        }
    }
}
