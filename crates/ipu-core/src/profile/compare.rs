//! Two reports side by side.

use std::fmt;

use rustc_hash::FxHashMap;

use super::{Profile, Report, StepProfile};
use crate::cost::Activity;
use crate::support::memory_report::MemoryReport;
use crate::support::text::grouped;

/// The figures of two profiles, A and B, side by side. `Display` gives the table that `ipupy compare` prints.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    rows: Vec<ComparisonRow>,
}

/// One figure of a [`Comparison`]. It is zero in a profile that lacks it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ComparisonRow {
    /// Such as `total cycles`, or `compute 'scale'` for the cycles of all steps of that kind and name.
    pub name: String,
    /// The figure in A.
    pub before: f64,
    /// The figure in B.
    pub after: f64,
    /// Whether it gives the cycles of steps, as opposed to a total.
    pub is_step: bool,
    /// That of the first of its steps. B's line is preferred, since B is usually the code as it is now.
    pub source_line: Option<String>,
}

/// One number of one report.
struct Figure<'a> {
    name: String,
    value: f64,
    step: Option<&'a StepProfile>,
}

type Figures<'a> = Vec<Figure<'a>>;

fn total(name: &str, value: f64) -> Figure<'static> {
    Figure { name: name.to_owned(), value, step: None }
}

/// A step's name in quotes, with whatever could steer a terminal escaped.
fn quoted(name: &str) -> String {
    let quote = if name.contains('\'') && !name.contains('"') { '"' } else { '\'' };
    let escaped = |c: char| match c {
        '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c == quote => format!("\\{c}"),
        _ if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("{quote}{}{quote}", name.chars().map(escaped).collect::<String>())
}

fn memory_figures(memory: &MemoryReport) -> Figures<'_> {
    vec![total("fullest tile, bytes", memory.peak_bytes().iter().copied().max().unwrap_or(0) as f64)]
}

fn profile_figures(profile: &Profile) -> Figures<'_> {
    let mut figures = vec![
        total("total cycles", profile.total_cycles.0 as f64),
        total("nanoseconds", 1e9 * profile.seconds()),
    ];
    for &activity in Activity::ALL {
        figures.push(total(&format!("{}, mean cycles", activity.name()), profile.mean(activity)));
    }
    figures.extend(memory_figures(&profile.memory));
    for step in &profile.steps {
        let name = format!("{} {}", step.kind.name(), quoted(&step.name));
        figures.push(Figure { name, value: step.cycles.0 as f64, step: Some(step) });
    }
    figures
}

impl Comparison {
    fn new(before: Figures, after: Figures) -> Comparison {
        let before = before.into_iter().map(|figure| (figure.name, figure.step, figure.value, 0.0));
        let after = after.into_iter().map(|figure| (figure.name, figure.step, 0.0, figure.value));
        let mut places = FxHashMap::default();
        let mut rows = Vec::new();
        for (name, step, before, after) in before.chain(after) {
            let place = *places.entry(name.clone()).or_insert(rows.len());
            if place == rows.len() {
                rows.push(ComparisonRow {
                    name,
                    before: 0.0,
                    after: 0.0,
                    is_step: step.is_some(),
                    source_line: None,
                });
            }
            let is_first_in_b = after > 0.0 && rows[place].after == 0.0;
            if is_first_in_b || rows[place].source_line.is_none() {
                rows[place].source_line = step.and_then(|step| step.source_line.clone());
            }
            rows[place].before += before;
            rows[place].after += after;
        }
        rows.retain(|row| row.before != 0.0 || row.after != 0.0);
        Comparison { rows }
    }

    /// The totals, then the steps of A, then those that only B has. Figures that are zero in both are left out.
    pub fn rows(&self) -> &[ComparisonRow] {
        &self.rows
    }
}

impl Profile {
    /// Sets this profile, A, beside another, B.
    pub fn compare(&self, other: &Profile) -> Comparison {
        Comparison::new(profile_figures(self), profile_figures(other))
    }
}

impl Report {
    /// Like [`Profile::compare`]. The only figure of a memory report is that of its fullest tile.
    pub fn compare(&self, other: &Report) -> Comparison {
        Comparison::new(self.figures(), other.figures())
    }

    fn figures(&self) -> Figures<'_> {
        match self {
            Report::Profile(profile) => profile_figures(profile),
            Report::Memory(memory) => memory_figures(memory),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<50}{:>16}{:>16}{:>10}", "", "A", "B", "change")?;
        for ComparisonRow { name, before, after, .. } in &self.rows {
            let change = match *before == 0.0 {
                true => "new".to_owned(),
                false => format!("{:+.1}%", 100.0 * (after / before - 1.0)),
            };
            let [before, after] = [before, after].map(|figure| grouped(format!("{figure:.0}")));
            write!(f, "\n{name:<50}{before:>16}{after:>16}{change:>10}")?;
        }
        Ok(())
    }
}
