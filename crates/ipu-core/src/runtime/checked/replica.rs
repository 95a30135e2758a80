//! The tiles of one replica, and the moving of bytes between them.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::tile::{Memory, Parcel, Tile, Why};
use crate::compile::{Area, Executable, Lifetime, Move, Place};
use crate::cost::code::padded;
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::support::observer::Watch;
use crate::support::threads::lock;
use crate::tensor::Region;
use crate::vertex::generator::Executions;

/// Visits the places of a region's elements in order, each with the range of its bytes within the region.
///
/// It goes run by run, and shares nothing with the planner's way of finding them.
pub(super) fn for_each_place(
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
            match piece.tile {
                // Only an initial value or a WriteUndef can cover elements that have no tile.
                TileId::NONE => Ok(()),
                tile => visit(Place { tile, area: Area::of(var), offset: piece.local * size }, bytes),
            }
        })
    })
}

/// The sites at which temporaries come to life or die, in order, each with its variable.
pub(super) struct LifeEvents(Vec<(usize, VarId)>);

impl LifeEvents {
    pub fn of(executable: &Executable) -> LifeEvents {
        let mut events = Vec::new();
        for (lifetime, var) in executable.lifetimes.iter().zip((0..).map(VarId)) {
            if let Lifetime::During(ranges) = lifetime {
                events
                    .extend(ranges.iter().flat_map(|sites| [(*sites.start(), var), (sites.end() + 1, var)]));
            }
        }
        events.sort_unstable();
        LifeEvents(events)
    }

    /// The variables that may be live at one of two sites and not at the other. Before any site, none is live.
    fn between(&self, from: Option<usize>, to: usize) -> impl Iterator<Item = VarId> {
        let up_to = |site: usize| self.0.partition_point(|&(at, _)| at <= site);
        let (from, to) = (from.map_or(0, up_to), up_to(to));
        self.0[from.min(to)..from.max(to)].iter().map(|&(_, var)| var)
    }
}

pub(super) struct Replica {
    /// A vertex locks its own tile, and can reach no other.
    pub tiles: Vec<Mutex<Tile>>,
    /// For each variable, whether the tiles have room for it now.
    is_held: Vec<bool>,
    /// The site of its latest step.
    site: Option<usize>,
    /// For each step.
    pub executions: Vec<Executions>,
}

impl Replica {
    /// It holds the variables that are always live, with their initial values.
    pub fn load(executable: &Executable, index: usize) -> Result<Replica> {
        let mut replica = Replica {
            tiles: (0..executable.target.num_tiles()).map(|_| Mutex::default()).collect(),
            is_held: vec![false; executable.variables.len()],
            site: None,
            executions: vec![Executions::default(); executable.code.steps.len()],
        };
        for (lifetime, var) in executable.lifetimes.iter().zip((0..).map(VarId)) {
            if *lifetime == Lifetime::Always {
                replica.hold(executable, var, Why::NeverWritten)?;
            }
        }
        executable.for_each_initial_value(index, |block, _, bytes| {
            match replica.is_held[block.var.index()] {
                true => replica.store(executable, &Region::of(block.clone()), bytes),
                false => Ok(()),
            }
        })?;
        Ok(replica)
    }

    pub fn tile(&self, tile: TileId) -> MutexGuard<'_, Tile> {
        lock(&self.tiles[tile.index()])
    }

    pub fn allocate(&self, tile: TileId, area: Area, bytes: u64, why: &Why) -> Result<()> {
        let memory = Memory::undefined(Place { tile, area, offset: 0 }, bytes as usize, why.clone())?;
        self.tile(tile).areas.insert(area, memory);
        Ok(())
    }

    fn hold(&mut self, executable: &Executable, var: VarId, why: Why) -> Result<()> {
        let variable = &executable.variables[var.index()];
        for &(tile, count) in variable.map.shares() {
            self.allocate(
                tile,
                Area::of(var),
                padded(&executable.target, count * variable.element_type.size()),
                &why,
            )?;
        }
        self.is_held[var.index()] = true;
        Ok(())
    }

    /// Frees the temporaries that have died on the way to a site, and makes room for those that come to life.
    pub fn go_to(&mut self, executable: &Executable, events: &LifeEvents, site: usize) -> Result<()> {
        for var in events.between(self.site, site) {
            match (self.is_held[var.index()], executable.lifetimes[var.index()].includes(site)) {
                // A temporary comes to life at a full overwrite, or else after a WriteUndef.
                (false, true) => self.hold(executable, var, Why::Discarded)?,
                (true, false) => {
                    for &(tile, _) in executable.variables[var.index()].map.shares() {
                        self.tile(tile).areas.remove(&Area::of(var));
                    }
                    self.is_held[var.index()] = false;
                }
                _ => {}
            }
        }
        self.site = Some(site);
        Ok(())
    }

    pub fn store(&self, executable: &Executable, region: &Region, bytes: &[u8]) -> Result<()> {
        for_each_place(executable, region, |place, range| {
            self.tile(place.tile).store(place, &bytes[range], Vec::new());
            Ok(())
        })
    }

    /// Carries out moves, and tells `carried` the two ends and the length of each run.
    pub fn carry(
        &self,
        moves: &[Move],
        watch: &Watch,
        mut carried: impl FnMut(Place, Place, usize),
    ) -> Result<()> {
        let mut parcel = Parcel::default();
        for each in moves {
            // Runs that land one after another, such as those of a column, are delivered together.
            let mut start: Option<Place> = None;
            each.for_each_run(|from, to| {
                watch.check_now_and_then()?;
                if let Some(full) = start.take_if(|start| start.after(parcel.bytes.len()) != to) {
                    self.deliver(&mut parcel, full);
                }
                start.get_or_insert(to);
                carried(from, to, each.run);
                self.tile(from.tile).pack(from, each.run, &mut parcel)
            })?;
            if let Some(start) = start {
                self.deliver(&mut parcel, start);
            }
        }
        Ok(())
    }

    /// Leaves the parcel empty.
    fn deliver(&self, parcel: &mut Parcel, to: Place) {
        self.tile(to.tile).store(to, &parcel.bytes, std::mem::take(&mut parcel.holes));
        parcel.bytes.clear();
    }
}
