//! Which Blocks a step ran in, counting those around the Calls that led to it.
//!
//! A function's steps are compiled and listed once, but each execution belongs to the Blocks of its caller:
//!
//! ```text
//!   Block(Call(f), "a"), Block(Repeat(3, Call(f)), "b")      the steps of f run once in a, and three times in b
//! ```

use rustc_hash::FxHashMap;

use super::Tally;
use crate::compile::{BlockPath, Code};

/// Nested calls can multiply a function's paths without limit. Beyond this many, only their outermost Blocks are kept.
const MOST_PATHS: usize = 4096;

type CountsByPath = Vec<(BlockPath, u64)>;

/// Splits `total` in proportion to `weights`, into whole numbers that add up to it.
pub(super) fn apportion(total: u64, weights: impl Iterator<Item = u64> + Clone) -> Vec<u64> {
    let all = weights.clone().fold(0, u64::saturating_add).max(1);
    let (mut weight_so_far, mut given) = (0u64, 0);
    let mut parts = Vec::new();
    for weight in weights {
        weight_so_far = weight_so_far.saturating_add(weight);
        let due = (u128::from(total) * u128::from(weight_so_far) / u128::from(all)) as u64;
        parts.push(due - given);
        given = due;
    }
    parts
}

/// Adds up the counts of equal paths, and keeps the order in which they first appear.
fn merged(counts: impl IntoIterator<Item = (BlockPath, u64)>) -> CountsByPath {
    let (mut sums, mut places) = (CountsByPath::new(), FxHashMap::default());
    for (path, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        let place = *places.entry(path.clone()).or_insert(sums.len());
        match sums.get_mut(place) {
            Some((_, sum)) => *sum = sum.saturating_add(count),
            None => sums.push((path, count)),
        }
    }
    sums
}

pub(super) struct Callers<'a> {
    code: &'a Code,
    /// How often each function was called from within each path.
    of_functions: Vec<CountsByPath>,
}

impl<'a> Callers<'a> {
    pub fn new(code: &'a Code, tally: &Tally) -> Callers<'a> {
        let mut calls_to = vec![Vec::new(); code.functions.len()];
        for (call, &count) in code.call_sites.iter().zip(&tally.calls) {
            calls_to[call.function].push((call, count));
        }
        let mut callers = Callers { code, of_functions: vec![Vec::new(); code.functions.len()] };
        for &function in &code.callers_first {
            let calls = calls_to[function].iter();
            let mut paths =
                merged(calls.flat_map(|&(call, count)| callers.spread(call.caller, &call.prefix, count)));
            if paths.len() > MOST_PATHS {
                paths = merged(paths.into_iter().map(|(path, count)| (path.truncated(1), count)));
            }
            callers.of_functions[function] = paths;
        }
        callers
    }

    /// Shares executions within a function among its callers. That is exact unless the function branches on data.
    fn spread(&self, function: Option<usize>, inner: &BlockPath, count: u64) -> CountsByPath {
        let Some(outer) = function.map(|function| &self.of_functions[function]) else {
            return vec![(inner.clone(), count)];
        };
        let counts = apportion(count, outer.iter().map(|&(_, calls)| calls));
        outer.iter().map(|(path, _)| path.join(inner.names())).zip(counts).collect()
    }

    /// How often some sites ran within each path, given how often each of them ran in all.
    pub fn count_by_blocks(&self, sites: &[(usize, u64)]) -> Vec<(Vec<String>, u64)> {
        let of_site = |&(site, count): &(usize, u64)| {
            let begun = self.code.functions.partition_point(|body| body.sites.start <= site);
            self.spread(begun.checked_sub(1), &self.code.sites[site].prefix, count)
        };
        let names = |path: BlockPath| path.names().iter().map(|name| name.to_string()).collect();
        merged(sites.iter().flat_map(of_site)).into_iter().map(|(path, count)| (names(path), count)).collect()
    }
}
