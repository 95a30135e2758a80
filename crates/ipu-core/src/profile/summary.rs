//! A profile in a screenful of text.

use std::fmt;

use super::Profile;
use crate::cost::Activity;
use crate::support::finding::numbered;
use crate::support::text::{counted, grouped, printable};

const STEPS_SHOWN: usize = 8;

fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    format!("{:.2} {unit}", seconds / scale)
}

impl Profile {
    pub(super) fn mean(&self, activity: Activity) -> f64 {
        let cycles = self.tile_cycles(activity);
        cycles.iter().map(|&cycles| cycles as f64).sum::<f64>() / cycles.len() as f64
    }

    fn share(&self, cycles: f64) -> String {
        format!("{:.1}%", 100.0 * cycles / self.total_cycles.0.max(1) as f64)
    }

    fn write_phases(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{:<24}{:>16}{:>12}{:>8}", "Phase (mean per tile)", "cycles", "time", "share")?;
        for &activity in Activity::ALL {
            let mean = self.mean(activity);
            if mean > 0.0 || !matches!(activity, Activity::GlobalExchange | Activity::HostExchange) {
                let name = activity.name().replace('_', " ");
                let time = duration(mean / self.machine.clock_frequency);
                writeln!(f, "  {name:<22}{:>16}{time:>12}{:>8}", grouped(mean.round()), self.share(mean))?;
            }
        }
        Ok(())
    }

    fn write_steps(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps: Vec<_> = self.steps.iter().map(|step| (printable(&step.name), step)).collect();
        steps.sort_by_key(|(_, step)| std::cmp::Reverse(step.cycles));
        steps.truncate(STEPS_SHOWN);
        let width = steps.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).clamp(20, 60);
        let heading =
            format!("{:<17}{:>9}{:>15}{:>8}{:>9}  estimate", "kind", "count", "cycles", "share", "balance");
        writeln!(f, "\n{:<width$}    {heading}", "Costliest steps")?;
        for (name, step) in &steps {
            let count = grouped(step.count);
            let share = self.share(step.cycles.0 as f64);
            let balance = 100.0 * step.balance;
            let (kind, source) = (step.kind.name(), step.estimate_source.name());
            writeln!(
                f,
                "  {name:<width$}  {kind:<17}{count:>9}{:>15}{share:>8}{balance:>8.0}%  {source}",
                step.cycles
            )?;
        }
        match self.steps.len() - steps.len() {
            0 => Ok(()),
            rest => writeln!(f, "  and {}", counted(rest, "cheaper step")),
        }
    }

    fn write_balance(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compute = self.tile_cycles(Activity::Compute);
        let Some((tile, &busiest)) = compute
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|&(_, cycles)| cycles)
            .filter(|&(_, &cycles)| cycles > 0)
        else {
            return writeln!(f, "\nTile balance: no tile computes");
        };
        let balance = 100.0 * self.mean(Activity::Compute) / busiest as f64;
        let working = compute.iter().filter(|&&cycles| cycles > 0).count();
        let working = grouped(working);
        let tiles = grouped(compute.len());
        let busiest = grouped(busiest);
        writeln!(
            f,
            "\nTile balance: {balance:.1}%; {working} of {tiles} tiles compute, and tile {tile} is busiest with {busiest} cycles"
        )
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let machine = &self.machine;
        let replicas = if machine.replicas > 1 {
            format!("each of {} replicas of ", machine.replicas)
        } else {
            String::new()
        };
        write!(
            f,
            "{} cycles, {} on {replicas}{} ({}, {}, {:.2} GHz)",
            self.total_cycles,
            duration(self.seconds()),
            counted(machine.num_ipus, "IPU"),
            machine.version,
            counted(self.tile_cycles(Activity::Sync).len(), "tile"),
            machine.clock_frequency / 1e9
        )?;
        writeln!(f, "{}", numbered(&self.findings()))?;
        self.write_phases(f)?;
        if !self.steps.is_empty() {
            self.write_steps(f)?;
        }
        self.write_balance(f)?;
        self.memory.write_fullest_tile(f)
    }
}
