//! Findings about a run as a whole: guesses, idle IPUs and the host.

use std::cmp::Reverse;

use super::NOTABLE_CYCLES;
use crate::cost::{EstimateSource, StepKind};
use crate::profile::{Profile, StepProfile};
use crate::support::finding::{Finding, FindingKind};
use crate::support::ids::TileId;
use crate::support::text::counted;

/// An IPU is idle if it has no step to do for this share of the run. Two IPUs that take turns come to a half.
const IDLE_SHARE: f64 = 0.4;
/// Every program has some input and output, so transfers are a finding only from this share of the run on.
const HOST_SHARE: f64 = 0.5;

impl Profile {
    /// The index of the first of the costliest steps that `is_wanted` accepts.
    fn costliest(&self, is_wanted: impl Fn(&StepProfile) -> bool) -> Option<usize> {
        let wanted = (0..self.steps.len()).filter(|&step| is_wanted(&self.steps[step]));
        wanted.min_by_key(|&step| Reverse(self.steps[step].cycles))
    }

    /// For each IPU, how long it is in steps of the kinds that `is_wanted` accepts.
    fn cycles_by_ipu(&self, is_wanted: impl Fn(StepKind) -> bool) -> Vec<u64> {
        let mut cycles = vec![0u64; self.memory.peak.len() / self.tiles_per_ipu()];
        for span in self.timeline.iter().filter(|span| is_wanted(self.steps[span.step].kind)) {
            for sum in cycles.iter_mut().skip(span.first_ipu).take(span.num_ipus) {
                *sum = sum.saturating_add(span.cycles);
            }
        }
        cycles
    }

    pub(super) fn guessed_cycles(&self) -> Option<Finding> {
        let step = self.costliest(|step| step.estimate_source == EstimateSource::Guessed)?;
        let share = self.guessed_share();
        let problem = format!(
            "{:.0}% of these cycles are guessed from the sizes of fields, and can be far off. \
             The largest guess is for step {:?}.",
            100.0 * share,
            self.steps[step].name
        );
        let cycles = (share * self.total_cycles.0 as f64).ceil() as u64;
        (cycles > 0).then(|| self.blaming(step, Finding::new(FindingKind::GuessedCycles, cycles, problem)))
    }

    pub(super) fn idle_ipus(&self) -> Option<Finding> {
        let total = self.total_cycles.0;
        let working = self.cycles_by_ipu(|kind| kind != StepKind::Sync);
        let waits: Vec<u64> = working.iter().map(|&cycles| total.saturating_sub(cycles)).collect();
        let is_idle =
            |&ipu: &usize| waits[ipu] >= NOTABLE_CYCLES && waits[ipu] as f64 >= IDLE_SHARE * total as f64;
        let idle: Vec<usize> = (0..waits.len()).filter(is_idle).collect();
        let idlest = idle.iter().copied().min_by_key(|&ipu| working[ipu]).filter(|_| waits.len() > 1)?;
        let cost =
            (idle.iter().map(|&ipu| u128::from(waits[ipu])).sum::<u128>() / waits.len() as u128) as u64;

        let elsewhere = self
            .timeline
            .iter()
            .filter(|span| !(span.first_ipu..span.first_ipu + span.num_ipus).contains(&idlest));
        let longest = elsewhere.min_by_key(|span| Reverse(span.cycles))?;
        let others = match idle.len() {
            1 => String::new(),
            count => format!(", and {} for much of it", counted(count - 1, "other IPU")),
        };
        let problem = format!(
            "IPU {idlest} has nothing to do for {:.0}% of the run{others}. The longest step without it is {:?}, on \
             IPU {}. That costs {}.",
            100.0 * waits[idlest] as f64 / total as f64,
            self.steps[longest.step].name,
            longest.first_ipu,
            self.cost_in_words(cost)
        );
        let tile = Some(TileId::from(idlest * self.tiles_per_ipu()));
        Some(
            self.blaming(longest.step, Finding { tile, ..Finding::new(FindingKind::IdleIpu, cost, problem) }),
        )
    }

    pub(super) fn host_transfers(&self) -> Option<Finding> {
        let step = self.costliest(|step| step.kind == StepKind::HostExchange)?;
        let cycles = self.cycles_by_ipu(|kind| kind == StepKind::HostExchange).into_iter().max()?;
        let problem = format!(
            "Transfers to and from the host take {}. The longest is step {:?}.",
            self.cost_in_words(cycles),
            self.steps[step].name
        );
        let is_notable = cycles as f64 >= HOST_SHARE * self.total_cycles.0 as f64;
        is_notable.then(|| self.blaming(step, Finding::new(FindingKind::HostTransfers, cycles, problem)))
    }
}
