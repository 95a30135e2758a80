//! What a run leaves behind, from which its profile is made.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ExecutionLog;
use crate::compile::{Executable, SegmentId};
use crate::support::ids::Cycles;

/// All executions of a compute set that was timed by counting.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Counted {
    pub executions: u64,
    pub cycles: u64,
    /// For each tile.
    pub busy: Vec<u64>,
}

/// What one replica has done in a run, or in several.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// In the order in which they first ran.
    pub programs: Vec<usize>,
    /// How far each IPU has come.
    pub clocks: Vec<Cycles>,
    /// How often each segment ran.
    pub counts: Vec<u64>,
    /// How often each call site was reached.
    pub calls: Vec<u64>,
    /// By site.
    pub counted: BTreeMap<usize, Counted>,
    /// If the run failed, the sites that it had finished in its last segment. That execution is not in `counts`.
    pub unfinished: Range<usize>,
    /// Only an Engine that was asked for a trace keeps this.
    pub log: Option<ExecutionLog>,
}

impl Tally {
    /// Of a run that is about to begin.
    pub fn new(executable: &Executable, program: usize) -> Tally {
        Tally {
            programs: vec![program],
            clocks: vec![Cycles(0); executable.target.num_ipus],
            counts: vec![0; executable.code.segments.len()],
            calls: vec![0; executable.code.call_sites.len()],
            counted: BTreeMap::new(),
            unfinished: 0..0,
            log: None,
        }
    }

    /// Adds a run that began when this had ended.
    pub fn add(&mut self, run: Tally) {
        let start = self.cycles();
        self.clocks = run.clocks.into_iter().map(|clock| start + clock).collect();
        self.counts.iter_mut().zip(run.counts).for_each(|(count, more)| *count += more);
        self.calls.iter_mut().zip(run.calls).for_each(|(count, more)| *count += more);
        for (site, more) in run.counted {
            let counted = self.counted.entry(site).or_default();
            counted.executions += more.executions;
            counted.cycles += more.cycles;
            counted.busy.resize(more.busy.len(), 0);
            counted.busy.iter_mut().zip(more.busy).for_each(|(busy, more)| *busy += more);
        }
        self.unfinished = run.unfinished;
        if let (Some(log), Some(later)) = (&mut self.log, run.log) {
            log.append(later, start);
        }
        for program in run.programs {
            if !self.programs.contains(&program) {
                self.programs.push(program);
            }
        }
    }

    /// When the last IPU is done.
    pub fn cycles(&self) -> Cycles {
        self.clocks.iter().copied().max().unwrap_or_default()
    }

    /// Books one execution of a segment.
    #[inline]
    pub fn book(&mut self, executable: &Executable, segment: SegmentId) {
        if let Some(log) = &mut self.log {
            log.record(executable, executable.code.sites_of(segment), &[], &self.clocks);
        }
        self.counts[segment.0] += 1;
        executable.costs.segments[segment.0].apply(&mut self.clocks);
    }

    /// The sites of a segment that have run, each with how often.
    pub fn executed_sites(
        &self,
        executable: &Executable,
        segment: SegmentId,
    ) -> impl Iterator<Item = (usize, u64)> {
        let count = move |site| self.counts[segment.0] + u64::from(self.unfinished.contains(&site));
        executable
            .code
            .sites_of(segment)
            .map(move |site| (site, count(site)))
            .take_while(|&(_, count)| count > 0)
    }

    /// The first of the slowest.
    pub fn slowest(tallies: impl DoubleEndedIterator<Item = Tally>) -> Option<Tally> {
        tallies.rev().max_by_key(Tally::cycles)
    }
}
