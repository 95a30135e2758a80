//! How phases add up on the tiles of each IPU.
//!
//! The only barrier is the one before an exchange. After it each tile goes at its own pace, until the next barrier. A
//! barrier makes only those IPUs wait that take part in its exchange.
//!
//! ```text
//!   tile 0  | sync | exchange | compute ...... | compute | wait | sync ...
//!   tile 1  | sync  | exchange ....... | compute | compute .... | sync ...
//!           `------------------- one superstep -----------------'
//! ```

use super::{Delays, Phase};
use crate::support::ids::Cycles;
use crate::target::{Floorplan, Target};

/// The current superstep of one IPU.
#[derive(Clone, Copy, Default)]
struct Superstep {
    /// No other superstep of any IPU has this number.
    number: u64,
    /// What its barrier took beyond the IPU's own sync. Without a barrier, the tiles all began at once.
    barrier: Option<Cycles>,
    /// How far into it the slowest tile has come.
    reached: Cycles,
}

/// Follows straight runs of phases.
pub(crate) struct Timeline<'a> {
    floorplan: &'a Floorplan,
    tiles_per_ipu: usize,
    supersteps: Vec<Superstep>,
    /// For each tile, the latest superstep in which it did anything, and how far into that it is.
    clocks: Vec<(u64, Cycles)>,
    supersteps_begun: u64,
}

impl<'a> Timeline<'a> {
    pub fn new(target: &Target, floorplan: &'a Floorplan) -> Self {
        let mut timeline = Timeline {
            floorplan,
            tiles_per_ipu: target.tiles_per_ipu,
            supersteps: vec![Superstep::default(); target.num_ipus],
            clocks: vec![(0, Cycles(0)); target.num_tiles()],
            supersteps_begun: 0,
        };
        timeline.align();
        timeline
    }

    /// Ends a straight run: the tiles of each IPU wait for the slowest of them.
    pub fn align(&mut self) {
        self.supersteps_begun += 1;
        self.supersteps.fill(Superstep { number: self.supersteps_begun, ..Superstep::default() });
    }

    /// Takes the next phase. `delayed` hears, for each of its IPUs, how much later the slowest tile now finishes.
    pub fn follow(&mut self, phase: &Phase, mut delayed: impl FnMut(usize, Cycles)) {
        let mut times = &phase.tiles[..];
        self.supersteps_begun += 1;
        for ipu in phase.ipus.iter() {
            let superstep = &mut self.supersteps[ipu];
            let mut before = superstep.reached;
            if let Some(extra) = phase.barrier {
                let reached = extra + self.floorplan.last_release();
                *superstep = Superstep { number: self.supersteps_begun, barrier: phase.barrier, reached };
                before = Cycles(0);
            }
            let on_ipu = times.partition_point(|time| time.tile.index() < (ipu + 1) * self.tiles_per_ipu);
            for time in &times[..on_ipu] {
                let (number, clock) = &mut self.clocks[time.tile.index()];
                let start = match superstep.barrier {
                    // The times of a phase that has a barrier include that barrier.
                    _ if phase.barrier.is_some() => Cycles(0),
                    _ if *number == superstep.number => *clock,
                    Some(extra) => extra + self.floorplan.release(time.tile),
                    None => Cycles(0),
                };
                (*number, *clock) = (superstep.number, start + time.done);
                superstep.reached = superstep.reached.max(*clock);
            }
            times = &times[on_ipu..];
            delayed(ipu, superstep.reached - before);
        }
    }

    /// Takes the next phase, and appends it to `delays`.
    pub fn add_to(&mut self, delays: &mut Delays, phase: &Phase) {
        phase.meetings().into_iter().for_each(|ipus| delays.meet(ipus));
        self.follow(phase, |ipu, cycles| delays.wait(ipu, cycles));
    }
}
