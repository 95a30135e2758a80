//! How phases add up.
//!
//! A barrier comes before an exchange, not after it, so tiles drift apart until the next one:
//!
//! ```text
//!   tile 0  | sync | exchange | compute ...... | compute | wait | sync ...
//!   tile 1  | sync  | exchange ....... | compute | compute .... | sync ...
//!           `------------------- one superstep -----------------'
//! ```

use super::Phase;
use crate::ids::Cycles;
use crate::target::Floorplan;
use crate::util::PerTile;

/// Measures straight runs of phases, at both ends of which all tiles are aligned.
pub(crate) struct Timeline<'a> {
    floorplan: &'a Floorplan,
    /// How far each tile that has done anything is into the superstep.
    clocks: PerTile<Option<Cycles>>,
}

impl<'a> Timeline<'a> {
    pub fn new(floorplan: &'a Floorplan, num_tiles: usize) -> Self {
        Timeline { floorplan, clocks: PerTile::new(num_tiles) }
    }

    pub fn length<'p>(&mut self, phases: impl IntoIterator<Item = &'p Phase>) -> Cycles {
        self.follow(phases, |_| ())
    }

    /// Also tells `reached`, after each phase, how far the slowest tile has come.
    pub fn follow<'p>(
        &mut self,
        phases: impl IntoIterator<Item = &'p Phase>,
        mut reached: impl FnMut(Cycles),
    ) -> Cycles {
        let mut finished = Cycles(0);
        let mut current = Cycles(0);
        let mut barrier = None;
        for phase in phases {
            if let Some(extra) = phase.barrier {
                finished += current;
                (current, barrier) = (extra + self.floorplan.last_release(), phase.barrier);
                self.clocks.take();
            }
            for time in phase.tiles.iter() {
                let released =
                    || barrier.map_or(Cycles(0), |extra| extra + self.floorplan.release(time.tile));
                let clock = self.clocks.at(time.tile);
                let start = if phase.barrier.is_some() { Cycles(0) } else { clock.unwrap_or_else(released) };
                *clock = Some(start + time.done);
                current = current.max(start + time.done);
            }
            reached(finished + current);
        }
        self.clocks.take();
        finished + current
    }
}
