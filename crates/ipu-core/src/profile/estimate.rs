//! How often each part of a program runs, and how long that takes, worked out without running it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Tally;
use super::counted::{KnownSteps, delays_of};
use crate::compile::{Code, Executable, Node, SegmentId};
use crate::cost::Delays;
use crate::support::error::{Result, fail};

impl Tally {
    /// What a run of a program would leave, if every while loop made `iterations` trips.
    pub fn estimated(
        executable: &Executable,
        known: &KnownSteps,
        program: usize,
        iterations: Option<u64>,
    ) -> Result<Tally> {
        let code = &executable.code;
        let tally = Tally::new(executable, program);
        let mut counter = Counter { code, iterations, tally, calls: BTreeMap::new() };
        counter.count(&code.programs[program].node, 1)?;
        let mut called = Vec::new();
        while let Some((rank, times)) = counter.calls.pop_first() {
            called.push(code.callers_first[rank]);
            counter.count(&code.functions[code.callers_first[rank]].node, times)?;
        }

        for segment in code.segments_of(program) {
            if let times @ 1.. = counter.tally.counts[segment.0] {
                counter.tally.add_executions(executable, &known.in_segment(executable, segment), times);
            }
        }

        let mut timer =
            Timer { executable, known, trips: iterations.unwrap_or(0), functions: FxHashMap::default() };
        for function in called.into_iter().rev() {
            timer.functions.insert(function, timer.delays(&code.functions[function].node));
        }
        timer.delays(&code.programs[program].node).apply(&mut counter.tally.clocks);
        Ok(counter.tally)
    }
}

struct Counter<'a> {
    code: &'a Code,
    iterations: Option<u64>,
    tally: Tally,
    /// How often each function that is still to be counted is called, by its rank among callers and callees.
    calls: BTreeMap<usize, u64>,
}

impl Counter<'_> {
    fn name(&self, test: SegmentId) -> &str {
        &self.code.steps[self.code.lone_step(test)].name
    }

    fn count(&mut self, node: &Node, times: u64) -> Result<()> {
        if times == 0 {
            return Ok(());
        }
        match node {
            Node::Straight(segment) => self.tally.counts[segment.0] = times,
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.count(node, times))?,
            Node::Repeat { count, body } => self.count(body, times.saturating_mul(*count))?,
            Node::While { condition, test, body, .. } => {
                let Some(trips) = self.iterations else {
                    fail!(
                        Program,
                        "the while loop at {:?} depends on data; tell estimate its iterations",
                        self.name(*test)
                    )
                };
                self.tally.counts[test.0] = times.saturating_mul(trips.saturating_add(1));
                self.count(condition, self.tally.counts[test.0])?;
                self.count(body, times.saturating_mul(trips))?;
            }
            Node::Switch { test, .. } => {
                fail!(
                    Program,
                    "estimate cannot follow the {:?}, which depends on data; run the program and take its profile",
                    self.name(*test)
                )
            }
            Node::Call { function, call_site } => {
                self.tally.calls[*call_site] = times;
                let calls = self.calls.entry(self.code.functions[*function].rank).or_default();
                *calls = calls.saturating_add(times);
            }
            Node::Timed { body, store } => {
                self.tally.counts[store.0] = times;
                self.count(body, times)?;
            }
        }
        Ok(())
    }
}

/// Goes through the same nodes as the [`Counter`] has.
struct Timer<'a> {
    executable: &'a Executable,
    known: &'a KnownSteps,
    trips: u64,
    functions: FxHashMap<usize, Delays>,
}

impl Timer<'_> {
    fn delays(&self, node: &Node) -> Delays {
        let of_segment = |segment: &SegmentId| &self.executable.costs.segments[segment.0];
        match node {
            Node::Straight(segment) => match &self.known.in_segment(self.executable, *segment)[..] {
                [] => of_segment(segment).clone(),
                known => delays_of(self.executable, self.executable.code.sites_of(*segment), known),
            },
            Node::Sequence(nodes) => {
                let none = Delays::none(self.executable.target.num_ipus);
                nodes.iter().fold(none, |earlier, node| earlier.then(&self.delays(node)))
            }
            Node::Repeat { count, body } => self.delays(body).repeated(*count),
            Node::While { condition, test, body, .. } => {
                let deciding = self.delays(condition).then(of_segment(test));
                match self.trips {
                    0 => deciding,
                    trips => deciding.then(&self.delays(body)).repeated(trips).then(&deciding),
                }
            }
            Node::Switch { .. } => unreachable!("the counter has refused every branch that is reached"),
            Node::Call { function, .. } => self.functions[function].clone(),
            Node::Timed { body, store } => of_segment(store).then(&self.delays(body)).then(of_segment(store)),
        }
    }
}
