//! What a stretch of program does to the clocks of the IPUs.
//!
//! Each IPU has a clock of its own. Work advances it. When some IPUs have to wait for each other, which we call a
//! meeting, all their clocks are set to the latest of them. So after any stretch of program, each clock is the maximum
//! of some earlier clocks, each plus a constant:
//!
//! ```text
//!   IPU 0 works for 70, IPU 1 for 50, and they meet for 5:     both = max(clock 0 + 75, clock 1 + 55)
//! ```
//!
//! Two such rules compose into a third of the same form. So a loop is timed by composing its body with itself, and the
//! result with itself, which takes forty steps for a trillion iterations. This is exact even if some IPUs run ahead of
//! others from one iteration to the next, as the stages of a pipeline do.

use std::ops::BitOr;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::support::ids::Cycles;
use crate::support::limits::MAX_IPUS;

/// Some of the IPUs of a replica.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct IpuSet([u64; MAX_IPUS / 64]);

impl IpuSet {
    pub const NONE: IpuSet = IpuSet([0; MAX_IPUS / 64]);

    pub fn len(self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    pub fn contains(self, ipu: usize) -> bool {
        self.0[ipu / 64] >> (ipu % 64) & 1 == 1
    }

    /// Splits the set into groups between which nothing flows.
    ///
    /// A flow that leaves the set comes from another replica, or goes to one. All of the set then stays together.
    pub fn connected_by(self, flows: &[(usize, usize, u64)]) -> Vec<IpuSet> {
        let mut groups: Vec<IpuSet> = self.iter().map(|ipu| [ipu].into_iter().collect()).collect();
        for &(from, to, _) in flows {
            let [from, to] = [from, to].map(|ipu| groups.iter().position(|group| group.contains(ipu)));
            match (from, to) {
                (Some(from), Some(to)) if from != to => {
                    groups[from] = groups[from] | groups[to];
                    groups.swap_remove(to);
                }
                (Some(_), None) | (None, Some(_)) => return vec![self],
                _ => {}
            }
        }
        groups
    }

    /// In ascending order.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let word = self.0.iter().position(|&bits| bits != 0)?;
            let bit = self.0[word].trailing_zeros() as usize;
            self.0[word] &= !(1 << bit);
            Some(64 * word + bit)
        })
    }
}

impl FromIterator<usize> for IpuSet {
    fn from_iter<I: IntoIterator<Item = usize>>(ipus: I) -> IpuSet {
        let mut set = IpuSet::NONE;
        ipus.into_iter().for_each(|ipu| set.0[ipu / 64] |= 1 << (ipu % 64));
        set
    }
}

impl BitOr for IpuSet {
    type Output = IpuSet;

    fn bitor(self, other: IpuSet) -> IpuSet {
        IpuSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// The moment of a meeting: the latest of some IPUs' clocks at the start, each plus some cycles.
type Meeting = Arc<[(usize, Cycles)]>;

/// When one IPU is done.
#[derive(Clone, Debug, Default, Hash)]
struct Finish {
    /// Its last meeting. Without one, it counts from its own clock.
    after: Option<Meeting>,
    cycles: Cycles,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Delays(SmallVec<[Finish; 1]>);

impl Delays {
    /// Of an empty program.
    pub fn none(num_ipus: usize) -> Delays {
        Delays(SmallVec::from_elem(Finish::default(), num_ipus))
    }

    pub fn wait(&mut self, ipu: usize, cycles: Cycles) {
        self.0[ipu].cycles += cycles;
    }

    /// Makes some IPUs wait for each other.
    pub fn meet(&mut self, ipus: IpuSet) {
        if ipus.len() > 1 {
            let meeting = self.latest_of(ipus.iter().map(|ipu| (ipu, Cycles(0))));
            ipus.iter()
                .for_each(|ipu| self.0[ipu] = Finish { after: Some(meeting.clone()), cycles: Cycles(0) });
        }
    }

    /// The latest of some IPUs' finishes, each plus some cycles.
    fn latest_of(&self, terms: impl Iterator<Item = (usize, Cycles)>) -> Meeting {
        let mut latest = vec![None; self.0.len()];
        // IPUs that have met share that meeting, so it is gone through only once.
        let mut meetings = SmallVec::<[(&Meeting, Cycles); 4]>::new();
        for (ipu, extra) in terms {
            let cycles = self.0[ipu].cycles + extra;
            match (&self.0[ipu].after, meetings.last_mut()) {
                (None, _) => latest[ipu] = latest[ipu].max(Some(cycles)),
                (Some(meeting), Some((last, most))) if Arc::ptr_eq(meeting, last) => {
                    *most = cycles.max(*most)
                }
                (Some(meeting), _) => meetings.push((meeting, cycles)),
            }
        }
        for (meeting, extra) in meetings {
            meeting.iter().for_each(|&(ipu, cycles)| latest[ipu] = latest[ipu].max(Some(cycles + extra)));
        }
        latest.into_iter().enumerate().filter_map(|(ipu, cycles)| Some((ipu, cycles?))).collect()
    }

    /// Works out something for each IPU's meeting, once for neighbours that share one.
    fn for_each_finish<T: Clone>(
        &self,
        mut of_meeting: impl FnMut(&Meeting) -> T,
        mut visit: impl FnMut(usize, Option<T>, Cycles),
    ) {
        let mut known: Option<(&Meeting, T)> = None;
        for (ipu, Finish { after, cycles }) in self.0.iter().enumerate() {
            if let Some(meeting) = after
                .as_ref()
                .filter(|&meeting| known.as_ref().is_none_or(|(last, _)| !Arc::ptr_eq(meeting, last)))
            {
                known = Some((meeting, of_meeting(meeting)));
            }
            visit(ipu, after.as_ref().and(known.as_ref()).map(|(_, value)| value.clone()), *cycles);
        }
    }

    /// These delays, and then `next`.
    pub fn then(&self, next: &Delays) -> Delays {
        let mut both = self.clone();
        next.for_each_finish(
            |meeting| self.latest_of(meeting.iter().copied()),
            |ipu, after, cycles| match after {
                Some(_) => both.0[ipu] = Finish { after, cycles },
                None => both.wait(ipu, cycles),
            },
        );
        both
    }

    pub fn repeated(&self, count: u64) -> Delays {
        let mut total = Delays::none(self.0.len());
        for bit in (0..u64::BITS - count.leading_zeros()).rev() {
            total = total.then(&total);
            if count >> bit & 1 == 1 {
                total = total.then(self);
            }
        }
        total
    }

    /// Moves the IPUs' clocks on.
    #[inline]
    pub fn apply(&self, clocks: &mut [Cycles]) {
        match (&self.0[..], &mut *clocks) {
            // A lone IPU meets no other, and a small step on it takes hardly longer than this function.
            ([only], [clock]) => *clock += only.cycles,
            _ => self.apply_to_several(clocks),
        }
    }

    fn apply_to_several(&self, clocks: &mut [Cycles]) {
        let before = SmallVec::<[Cycles; 16]>::from_slice(clocks);
        self.for_each_finish(
            |meeting| meeting.iter().map(|&(ipu, cycles)| before[ipu] + cycles).max().unwrap_or_default(),
            |ipu, met_at, cycles| clocks[ipu] = met_at.unwrap_or(before[ipu]) + cycles,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of four stages works, and then hands its result to the next.
    fn chain(stage: u64, transfer: u64) -> Delays {
        let mut delays = Delays::none(4);
        for ipu in 0..4 {
            delays.wait(ipu, Cycles(stage));
            if ipu < 3 {
                delays.meet([ipu, ipu + 1].into_iter().collect());
                [ipu, ipu + 1].into_iter().for_each(|ipu| delays.wait(ipu, Cycles(transfer)));
            }
        }
        delays
    }

    #[test]
    fn a_pipeline_takes_its_latency_and_then_its_slowest_stage_for_each_further_turn() {
        for turns in [1, 2, 7, 1_000_000_000_000] {
            let mut clocks = [Cycles(0); 4];
            chain(100, 3).repeated(turns).apply(&mut clocks);
            assert_eq!(clocks[3], Cycles(4 * 100 + 3 * 3 + (turns - 1) * (100 + 2 * 3)));
        }
    }

    #[test]
    fn doubling_gives_the_clocks_that_each_turn_would() {
        let start = [5, 900, 0, 70].map(Cycles);
        let mut stepped = start;
        for turns in 1..40 {
            chain(10, 4).apply(&mut stepped);
            let mut doubled = start;
            chain(10, 4).repeated(turns).apply(&mut doubled);
            assert_eq!(doubled, stepped);
        }
    }
}
