//! Why a program is slow, in plain words.
//!
//! Findings are worked out from a profile alone, so a saved one gives the same. A rule finds nothing if the
//! profile's format version lacks what it needs.

mod steps;
mod whole_run;

use std::cmp::Reverse;

use super::Profile;
use crate::support::finding::Finding;
use crate::support::text::grouped;

const MOST_FINDINGS: usize = 5;
/// A finding has to explain this share of the run.
const NOTABLE_SHARE: f64 = 0.1;
/// Spreading work out takes a sync and an exchange, so a step that loses less than this each time has no cure.
const NOTABLE_CYCLES: u64 = 1000;

impl Profile {
    /// Why the graph does not fit, if it does not, and then why it is slow. Each part has its largest cause first.
    ///
    /// A cause is listed if it explains a tenth of the run or more, so a good program has no findings.
    pub fn findings(&self) -> Vec<Finding> {
        let mut slow: Vec<Finding> = self.guessed_cycles().into_iter().chain(self.step_findings()).collect();
        slow.extend(self.idle_ipus().into_iter().chain(self.host_transfers()));
        slow.retain(|finding| finding.cost as f64 >= NOTABLE_SHARE * self.total_cycles.0 as f64);
        slow.sort_by_key(|finding| Reverse(finding.cost));
        self.memory.findings().into_iter().chain(slow).take(MOST_FINDINGS).collect()
    }

    /// `1,200 cycles, 40% of the run`.
    fn cost_in_words(&self, cycles: u64) -> String {
        let share = 100.0 * cycles as f64 / self.total_cycles.0.max(1) as f64;
        format!("{} cycles, {share:.0}% of the run", grouped(cycles))
    }

    /// Makes a finding point to a step and its source line.
    fn blaming(&self, step: usize, finding: Finding) -> Finding {
        Finding { step: Some(step), source_line: self.steps[step].source_line.clone(), ..finding }
    }

    fn tiles_per_ipu(&self) -> usize {
        (self.memory.peak.len() / self.machine.num_ipus.max(1)).max(1)
    }
}
