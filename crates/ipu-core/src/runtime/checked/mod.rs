//! Checked mode: the literal machine, which is slow so as to be obviously right.
//!
//! Each tile holds its own share of each live variable. Every planned message and copy is carried out, and a vertex
//! gets only what lies on its tile. That it gives the same bits as the fast machine proves that the plan which we
//! cost is the plan that the program needs.

mod tile;
mod vertex;

use std::ops::Range;
use std::sync::Mutex;

use self::tile::{Hole, Memory, Tile, Why};
use self::vertex::Vertex;
use super::Machine;
use super::arena::check_host_holds;
use super::pool::{Pace, Pool};
use crate::alloc::{Grow, filled};
use crate::compile::{Access, Action, Area, Dispatch, Executable, Lifetime, Move, Place};
use crate::cost::code::padded;
use crate::error::{Error, Result};
use crate::ids::{TileId, VarId};
use crate::observer::Watch;
use crate::tensor::Region;
use crate::util::lock;
use crate::vertex::kernel::{Call, Locals};

/// What the literal machine has really moved and held since it was loaded, to compare with a profile.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Audit {
    /// By the first replica.
    pub moved_bytes: u64,
    pub peak_bytes: Vec<u64>,
}

struct Replica {
    /// A vertex locks its own tile, and can reach no other.
    tiles: Vec<Mutex<Tile>>,
    /// The temporaries that are live, in order.
    held: Vec<VarId>,
    /// For each step.
    executions: Vec<u64>,
}

pub(super) struct CheckedMachine {
    replicas: Vec<Replica>,
    /// The temporaries that are live at each site, in order.
    live: Vec<Vec<VarId>>,
    pool: Pool,
    locals: Locals,
    first_replica: usize,
    seed: u64,
    audit: Audit,
}

fn undefined_read(
    executable: &Executable,
    reader: &str,
    region: &Region,
    offset: usize,
    hole: &Hole,
) -> Error {
    let element = executable.describe_element(region, offset);
    let origin = executable.describe_place(hole.origin).filter(|origin| *origin != element);
    let copied = origin.map_or("It".to_owned(), |origin| format!("It is a copy of {origin}, which"));
    let why = match &hole.why {
        Why::NeverWritten => "has not been written since the Engine was loaded".to_owned(),
        Why::Discarded => "was discarded by a WriteUndef".to_owned(),
        Why::LeftUnwritten(output) => format!(
            "was left unwritten by Output {output}, or computed from that Output's own undefined values"
        ),
    };
    Error::Vertex {
        message: format!("{reader} reads {element}, which is undefined. {copied} {why}"),
        cause: None,
    }
}

/// Visits the places of a region's elements in order, each with the range of its bytes within the region.
fn for_each_place(
    executable: &Executable,
    region: &Region,
    mut visit: impl FnMut(Place, Range<usize>) -> Result<()>,
) -> Result<()> {
    let (mut position, mut hint) = (0, 0);
    region.for_each_run(|var, run| {
        let variable = &executable.variables[var.index()];
        let size = variable.element_type.size();
        variable.map.pieces(run, &mut hint).try_for_each(|piece| {
            let bytes = position..position + piece.elements.len() * size;
            position = bytes.end;
            // Only an initial value or a WriteUndef can cover elements that have no tile.
            if piece.tile == TileId::NONE {
                Ok(())
            } else {
                visit(
                    Place { tile: piece.tile, area: Area::Variable(var), offset: piece.local * size },
                    bytes,
                )
            }
        })
    })
}

impl Replica {
    fn tile(&self, tile: TileId) -> std::sync::MutexGuard<'_, Tile> {
        lock(&self.tiles[tile.index()])
    }

    fn allocate(&self, tile: TileId, area: Area, bytes: u64, why: &Why) -> Result<()> {
        let memory = Memory::undefined(Place { tile, area, offset: 0 }, bytes as usize, why.clone())?;
        self.tile(tile).areas.insert(area, memory);
        Ok(())
    }

    fn hold(&self, executable: &Executable, var: VarId, why: Why) -> Result<()> {
        let variable = &executable.variables[var.index()];
        let bytes = |count: usize| padded(&executable.target, count * variable.element_type.size());
        variable
            .map
            .shares()
            .iter()
            .try_for_each(|&(tile, count)| self.allocate(tile, Area::Variable(var), bytes(count), &why))
    }

    /// Frees the temporaries that have died, and makes room for those that come to life.
    fn keep_only(&mut self, executable: &Executable, live: &[VarId]) -> Result<()> {
        for &var in self.held.iter().filter(|var| live.binary_search(var).is_err()) {
            for &(tile, _) in executable.variables[var.index()].map.shares() {
                self.tile(tile).areas.remove(&Area::Variable(var));
            }
        }
        self.held.retain(|var| live.binary_search(var).is_ok());
        // A temporary comes to life at a full overwrite, or else after a WriteUndef.
        for &var in live.iter().filter(|var| self.held.binary_search(var).is_err()) {
            self.hold(executable, var, Why::Discarded)?;
        }
        self.held = live.to_vec();
        Ok(())
    }

    fn store(&self, executable: &Executable, region: &Region, bytes: &[u8]) -> Result<()> {
        for_each_place(executable, region, |place, range| {
            self.tile(place.tile).store(place, &bytes[range], Vec::new());
            Ok(())
        })
    }

    /// Returns the bytes that it has moved.
    fn carry(&self, moves: &[Move], watch: &Watch) -> Result<u64> {
        moves.iter().try_fold(0, |moved, &Move { from, to, bytes }| {
            watch.check_now_and_then()?;
            let parcel = self.tile(from.tile).pack(from, bytes)?;
            self.tile(to.tile).store(to, &parcel.bytes, parcel.holes);
            Ok(moved + parcel.bytes.len() as u64)
        })
    }
}

impl CheckedMachine {
    pub fn new(
        executable: &Executable,
        replicas: Range<usize>,
        threads: usize,
        seed: u64,
    ) -> Result<CheckedMachine> {
        check_host_holds(executable.storage.bytes.saturating_mul(replicas.len()))?;
        let lifetimes = || executable.lifetimes.iter().zip((0..).map(VarId));
        let mut live = filled(Vec::new(), executable.code.sites.len())?;
        for (lifetime, var) in lifetimes() {
            if let Lifetime::During(ranges) = lifetime {
                ranges.iter().cloned().flatten().try_for_each(|site| live[site].try_push(var))?;
            }
        }
        let is_kept = |var: VarId| matches!(executable.lifetimes[var.index()], Lifetime::Always);
        let load = |index: usize| {
            let tiles = (0..executable.target.num_tiles()).map(|_| Mutex::default()).collect();
            let replica =
                Replica { tiles, held: Vec::new(), executions: vec![0; executable.code.steps.len()] };
            lifetimes()
                .filter(|&(_, var)| is_kept(var))
                .try_for_each(|(_, var)| replica.hold(executable, var, Why::NeverWritten))?;
            executable.for_each_initial_value(index, |region, _, bytes| {
                if is_kept(region.blocks()[0].var) {
                    replica.store(executable, region, bytes)
                } else {
                    Ok(())
                }
            })?;
            Ok(replica)
        };
        let first_replica = replicas.start;
        let replicas = replicas.map(load).collect::<Result<Vec<_>>>()?;
        let audit = Audit {
            moved_bytes: 0,
            peak_bytes: replicas[0].tiles.iter().map(|tile| lock(tile).held_bytes()).collect(),
        };
        Ok(CheckedMachine {
            replicas,
            live,
            pool: Pool::new(threads),
            locals: Locals::default(),
            first_replica,
            seed,
            audit,
        })
    }

    fn compute(
        &mut self,
        executable: &Executable,
        dispatch: &Dispatch,
        step: usize,
        index: usize,
        watch: &Watch,
    ) -> Result<()> {
        let replica = &self.replicas[index];
        for group in &dispatch.groups {
            let run = |number: usize, _| {
                let task = &group.table.tasks[number];
                let call = Call {
                    record: group.table.record(task),
                    bases: &[],
                    forms: &group.table.forms,
                    tile: task.tile,
                    number: task.number,
                    locals: &self.locals,
                    replica: self.first_replica + index,
                    replica_bytes: 0,
                    seed: self.seed,
                    execution: replica.executions[step],
                    owner: None,
                };
                Vertex { executable, dispatch, group, task }.run(&mut replica.tile(task.tile), call)
            };
            self.pool.run_group(group, group.table.tasks.len(), &mut Pace::default(), watch, run)?;
        }
        self.replicas[index].executions[step] += 1;
        Ok(())
    }

    fn step_replica(
        &mut self,
        executable: &Executable,
        site: usize,
        index: usize,
        watch: &Watch,
    ) -> Result<()> {
        watch.check()?;
        let step = executable.code.step_at(site);
        let replica = &mut self.replicas[index];
        replica.keep_only(executable, &self.live[site])?;
        step.buffers.iter().try_for_each(|&(tile, bytes)| {
            replica.allocate(tile, Area::Buffers, bytes, &Why::NeverWritten)
        })?;
        for (peak, tile) in self.audit.peak_bytes.iter_mut().zip(&replica.tiles) {
            *peak = lock(tile).held_bytes().max(*peak);
        }
        let mut moved = replica.carry(&step.inbound, watch)?;
        match &step.action {
            Action::Compute(dispatch) => {
                self.compute(executable, dispatch, executable.code.sites[site].step, index, watch)?
            }
            Action::Discard(region) => for_each_place(executable, region, |place, bytes| {
                replica.tile(place.tile).discard(place, bytes.len());
                Ok(())
            })?,
            Action::CrossReplica { copies, .. } => {
                moved += copies
                    .iter()
                    .filter(|copy| !copy.pairs.is_empty())
                    .map(|copy| copy.transfers.bytes as u64)
                    .sum::<u64>()
            }
            Action::HostCopy(copy) => moved += copy.tensor.transfers.bytes as u64,
            _ => {}
        }
        moved += self.replicas[index].carry(&step.outbound, watch)?;
        self.audit.moved_bytes += if index == 0 { moved } else { 0 };
        Ok(())
    }
}

impl Machine for CheckedMachine {
    fn step(
        &mut self,
        executable: &Executable,
        site: usize,
        replicas: &[usize],
        watch: &Watch,
    ) -> Result<()> {
        replicas.iter().try_for_each(|&replica| {
            let outcome = watch.check().and_then(|()| self.step_replica(executable, site, replica, watch));
            for &(tile, _) in executable.code.step_at(site).buffers.iter() {
                self.replicas[replica].tile(tile).areas.remove(&Area::Buffers);
            }
            outcome
        })
    }

    fn read(
        &mut self,
        executable: &Executable,
        access: &Access,
        replica: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        for_each_place(executable, &access.region, |place, range| {
            let tile = self.replicas[replica].tile(place.tile);
            if let Some((offset, hole)) = tile.holes(place, range.len()).first() {
                return Err(undefined_read(
                    executable,
                    &access.user,
                    &access.region,
                    range.start + offset,
                    hole,
                ));
            }
            bytes[range.clone()].copy_from_slice(tile.bytes(place, range.len()));
            Ok(())
        })
    }

    fn write(
        &mut self,
        executable: &Executable,
        access: &Access,
        replica: usize,
        bytes: &[u8],
    ) -> Result<()> {
        self.replicas[replica].store(executable, &access.region, bytes)
    }

    fn locals(&self) -> &Locals {
        &self.locals
    }

    fn audit(&self) -> Option<&Audit> {
        Some(&self.audit)
    }
}
