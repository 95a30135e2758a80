//! How often each part of a program runs, worked out without running it.

use crate::compile::{Executable, Node, SegmentId};
use crate::error::{Result, fail};

struct Counter<'a> {
    executable: &'a Executable,
    iterations: Option<u64>,
    segments: Vec<u64>,
    calls: Vec<u64>,
}

/// The count of each segment, if every while loop makes `iterations` trips.
pub(crate) fn count_segments(
    executable: &Executable,
    program: usize,
    iterations: Option<u64>,
) -> Result<Vec<u64>> {
    let code = &executable.code;
    let mut counter = Counter {
        executable,
        iterations,
        segments: vec![0; code.segments.len()],
        calls: vec![0; code.functions.len()],
    };
    counter.count(&code.programs[program].node, 1)?;
    for &function in &code.callers_first {
        counter.count(&code.functions[function].node, counter.calls[function])?;
    }
    Ok(counter.segments)
}

impl Counter<'_> {
    fn name(&self, test: SegmentId) -> &str {
        &self.executable.code.step_at(self.executable.code.sites_of(test).start).name
    }

    fn count(&mut self, node: &Node, times: u64) -> Result<()> {
        if times == 0 {
            return Ok(());
        }
        match node {
            Node::Straight(segment) => self.segments[segment.0] = times,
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
                self.segments[test.0] = times.saturating_mul(trips.saturating_add(1));
                self.count(condition, self.segments[test.0])?;
                self.count(body, times.saturating_mul(trips))?;
            }
            Node::Switch { test, .. } => {
                fail!(
                    Program,
                    "estimate cannot follow the {:?}, which depends on data; run the program and take its profile",
                    self.name(*test)
                )
            }
            Node::Call(function) => self.calls[*function] = self.calls[*function].saturating_add(times),
            Node::Timed { body, store } => {
                self.segments[store.0] = times;
                self.count(body, times)?;
            }
        }
        Ok(())
    }
}
