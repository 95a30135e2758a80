//! Keeping each execution of a step apart, for an Engine that was asked for a trace.
//!
//! A run only logs which sites it went through, and when. The log is laid out in time when a profile is made.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Tally;
use super::counted::{CountedStep, KnownSteps, phases_of};
use super::timeline::Span;
use crate::compile::{Executable, Node, SegmentId};
use crate::cost::Timeline;
use crate::support::ids::Cycles;
use crate::support::limits::MAX_TRACED_EXECUTIONS;

/// The executions of a run, each as one span on each of its IPUs, in the order of the program.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Executions {
    pub spans: Vec<Span>,
    /// Whether the run went on beyond the bound.
    pub is_cut_short: bool,
}

/// What one execution of a phase adds to the time of one IPU.
#[derive(Clone, Serialize, Deserialize)]
struct IpuTime {
    ipu: usize,
    cycles: u64,
    /// How much of that the mean tile waits.
    sync: u64,
}

/// For each phase of some sites, the times of its IPUs.
type PhaseTimes = Vec<Vec<IpuTime>>;

fn time_phases(executable: &Executable, sites: Range<usize>, counted: &[CountedStep]) -> PhaseTimes {
    let target = &executable.target;
    let mut timeline = Timeline::new(target, &executable.floorplan);
    let mut phases = Vec::new();
    for phase in phases_of(executable, sites, counted) {
        let mut busy = vec![0u128; target.num_ipus];
        phase.tiles.iter().for_each(|time| busy[target.ipu_of(time.tile)] += u128::from(time.busy.0));
        let mut times = Vec::new();
        timeline.follow(phase, |ipu, Cycles(cycles)| {
            let mean = (busy[ipu] / target.tiles_per_ipu as u128) as u64;
            times.push(IpuTime { ipu, cycles, sync: cycles.saturating_sub(mean) });
        });
        phases.push(times);
    }
    phases
}

/// One pass through some sites in a row.
#[derive(Clone, Serialize, Deserialize)]
struct Pass {
    sites: Range<usize>,
    /// Of each IPU, when the pass began.
    clocks: Vec<Cycles>,
    /// Its own times, if its vertices counted their instructions.
    counted: Option<PhaseTimes>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ExecutionLog {
    passes: Vec<Pass>,
    executions: usize,
    is_cut_short: bool,
}

impl ExecutionLog {
    #[inline(never)]
    pub(super) fn record(
        &mut self,
        executable: &Executable,
        sites: Range<usize>,
        counted: &[CountedStep],
        clocks: &[Cycles],
    ) {
        if self.is_cut_short {
            return;
        }
        let executions: usize = phases_of(executable, sites.clone(), &[]).map(|phase| phase.ipus.len()).sum();
        self.is_cut_short = executions > 0 && self.executions >= MAX_TRACED_EXECUTIONS;
        if executions > 0 && !self.is_cut_short {
            self.executions += executions;
            let counted = (!counted.is_empty()).then(|| time_phases(executable, sites.clone(), counted));
            self.passes.push(Pass { sites, clocks: clocks.to_vec(), counted });
        }
    }

    /// Appends the log of a run that began at `start`.
    pub(super) fn append(&mut self, mut later: ExecutionLog, start: Cycles) {
        self.is_cut_short |= later.executions > 0 && self.executions >= MAX_TRACED_EXECUTIONS;
        if !self.is_cut_short {
            later.passes.iter_mut().flat_map(|pass| &mut pass.clocks).for_each(|clock| *clock += start);
            self.passes.append(&mut later.passes);
            self.executions += later.executions;
            self.is_cut_short = later.is_cut_short;
        }
    }

    /// `first_steps` gives, for each site that ran, where its phases begin in the list of steps.
    pub(super) fn lay_out(
        &self,
        executable: &Executable,
        first_steps: &FxHashMap<usize, usize>,
    ) -> Executions {
        let (mut spans, mut planned) = (Vec::new(), FxHashMap::default());
        for Pass { sites, clocks, counted } in &self.passes {
            let times = match counted {
                Some(times) => times,
                None => planned
                    .entry(sites.clone())
                    .or_insert_with(|| time_phases(executable, sites.clone(), &[])),
            };
            let phases =
                sites.clone().flat_map(|site| executable.phases_at(site).iter().zip(first_steps[&site]..));
            let mut clocks = clocks.clone();
            for ((phase, step), times) in phases.zip(times) {
                for ipus in phase.meetings() {
                    let latest = ipus.iter().map(|ipu| clocks[ipu]).max().unwrap_or_default();
                    ipus.iter().for_each(|ipu| clocks[ipu] = latest);
                }
                for &IpuTime { ipu, cycles, sync } in times {
                    if spans.len() == MAX_TRACED_EXECUTIONS {
                        return Executions { spans, is_cut_short: true };
                    }
                    spans.push(Span {
                        step,
                        count: 1,
                        first_ipu: ipu,
                        num_ipus: 1,
                        start: clocks[ipu].0,
                        cycles,
                        sync,
                    });
                    clocks[ipu] += Cycles(cycles);
                }
            }
        }
        Executions { spans, is_cut_short: self.is_cut_short }
    }

    /// What a run would log if each while loop made `trips` trips. The program has no other branch on data.
    pub fn estimated(
        executable: &Executable,
        known: &KnownSteps,
        program: usize,
        trips: u64,
    ) -> ExecutionLog {
        let tally = Tally { log: Some(ExecutionLog::default()), ..Tally::new(executable, program) };
        let mut walker = Walker { executable, known, trips, tally, visits_left: MOST_VISITS };
        let reached_the_end = walker.walk(&executable.code.programs[program].node).is_some();
        ExecutionLog { is_cut_short: !reached_the_end, ..walker.tally.log.unwrap_or_default() }
    }
}

/// A long loop of steps that take no time never fills the log, so the nodes that are visited have a bound too.
const MOST_VISITS: usize = 100 * MAX_TRACED_EXECUTIONS;

/// Goes through a program as a run would. Its methods return `None` once it has to stop.
struct Walker<'a> {
    executable: &'a Executable,
    known: &'a KnownSteps,
    trips: u64,
    tally: Tally,
    visits_left: usize,
}

impl Walker<'_> {
    fn segment(&mut self, segment: SegmentId) -> Option<()> {
        match &self.known.in_segment(self.executable, segment)[..] {
            [] => self.tally.book(self.executable, segment),
            known => self.tally.book_counted(self.executable, segment, known),
        }
        (!self.tally.log.as_ref()?.is_cut_short).then_some(())
    }

    fn walk(&mut self, node: &Node) -> Option<()> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let executable = self.executable;
        match node {
            Node::Straight(segment) => self.segment(*segment),
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.walk(node)),
            Node::Repeat { count, body } => (0..*count).try_for_each(|_| self.walk(body)),
            Node::While { condition, test, body, .. } => {
                for _ in 0..self.trips {
                    self.walk(condition)?;
                    self.segment(*test)?;
                    self.walk(body)?;
                }
                self.walk(condition)?;
                self.segment(*test)
            }
            Node::Switch { .. } => None,
            Node::Call { function, .. } => self.walk(&executable.code.functions[*function].node),
            Node::Timed { body, store } => {
                executable.costs.segments[store.0].apply(&mut self.tally.clocks);
                self.walk(body)?;
                self.segment(*store)
            }
        }
    }
}
