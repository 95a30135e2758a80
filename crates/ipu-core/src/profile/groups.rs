//! Adding up the steps of a profile by name, by source line or by Block.

use std::cmp::Reverse;
use std::str::FromStr;

use rustc_hash::FxHashMap;

use super::callers::apportion;
use super::{Profile, StepProfile};
use crate::support::error::{Error, Result};
use crate::support::ids::Cycles;
use crate::support::text::suggestion;

/// The name of the group of steps that have no source line, or are in no Block.
const NO_NAME: &str = "(none)";

/// What the steps of a [`StepGroup`] have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupBy {
    /// The name of the step.
    Name,
    /// The first of the step's source lines.
    SourceLine,
    /// The whole path of Blocks around the step.
    Block,
    /// The outermost Block around the step. In an imported ONNX model, that is the node.
    Node,
}

impl GroupBy {
    /// Every way to group steps.
    pub const ALL: &[GroupBy] = &[Self::Name, Self::SourceLine, Self::Block, Self::Node];

    /// The name, in snake case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::SourceLine => "source_line",
            Self::Block => "block",
            Self::Node => "node",
        }
    }

    /// The groups that a step belongs to, each with how many of its executions.
    fn keys(self, step: &StepProfile) -> Vec<(&[String], u64)> {
        let in_blocks = |depth: usize| {
            let paths = step.count_by_blocks.iter();
            paths.map(|(path, count)| (&path[..depth.min(path.len())], *count)).collect()
        };
        match self {
            Self::Name => vec![(std::slice::from_ref(&step.name), step.count)],
            Self::SourceLine => vec![(step.source_line.as_slice(), step.count)],
            _ if step.count_by_blocks.is_empty() => vec![(&[], step.count)],
            Self::Block => in_blocks(usize::MAX),
            Self::Node => in_blocks(1),
        }
    }
}

impl FromStr for GroupBy {
    type Err = Error;

    fn from_str(name: &str) -> Result<GroupBy> {
        Self::ALL.iter().copied().find(|by| by.name() == name).ok_or_else(|| {
            let known = Self::ALL.iter().map(|by| by.name());
            Error::Value(format!("steps cannot be grouped by {name:?}{}", suggestion(name, known)))
        })
    }
}

/// Some steps of a profile, added up.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StepGroup {
    /// What the steps have in common, or `(none)` for those that lack it. Nested Blocks are joined by slashes.
    pub name: String,
    /// The executions of all of its steps.
    pub count: u64,
    /// The sum of its steps' cycles.
    pub cycles: Cycles,
    /// The data that its steps delivered.
    pub bytes: u64,
    /// The index of each of its steps in [`Profile::steps`], with how many of that step's executions belong here.
    pub steps: Vec<(usize, u64)>,
}

impl Profile {
    /// The steps added up, with the costliest group first.
    ///
    /// A function that is called from several Blocks has its cycles shared among them, by how often each called it.
    pub fn grouped(&self, by: GroupBy) -> Vec<StepGroup> {
        let (mut groups, mut places) = (Vec::new(), FxHashMap::default());
        for (index, step) in self.steps.iter().enumerate() {
            let keys = by.keys(step);
            let [cycles, bytes] = [step.cycles.0, step.bytes]
                .map(|total| apportion(total, keys.iter().map(|&(_, count)| count)));
            for (nth, (key, count)) in keys.into_iter().enumerate() {
                let place = *places.entry(key).or_insert(groups.len());
                if place == groups.len() {
                    let name = if key.is_empty() { NO_NAME.to_owned() } else { key.join("/") };
                    groups.push(StepGroup { name, count: 0, cycles: Cycles(0), bytes: 0, steps: Vec::new() });
                }
                let group = &mut groups[place];
                group.count = group.count.saturating_add(count);
                group.cycles += Cycles(cycles[nth]);
                group.bytes = group.bytes.saturating_add(bytes[nth]);
                match group.steps.last_mut() {
                    Some((last, sum)) if *last == index => *sum = sum.saturating_add(count),
                    _ => group.steps.push((index, count)),
                }
            }
        }
        groups.sort_by_key(|group| Reverse(group.cycles));
        groups
    }
}
