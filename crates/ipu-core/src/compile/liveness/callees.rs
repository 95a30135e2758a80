//! Finding the sites (the appearances of steps in a program) that run during a series of function calls.
//!
//! A variable that is written before some calls and read after them is live at every site of the called functions.
//! There can be thousands of such variables, each of which outlives thousands of calls. So we build a binary tree over
//! the calls, and put each answer together from a few of its nodes.

use std::ops::Range;

use crate::compile::code::Code;
use crate::support::ranges::unite;

/// A list with more ranges than this is replaced by one range over all of them. That can only overstate a lifetime.
const MOST_RANGES: usize = 64;

type Sites = Vec<Range<usize>>;

fn union<'a>(parts: impl IntoIterator<Item = &'a Range<usize>>) -> Sites {
    let mut sites: Sites = parts.into_iter().filter(|sites| !sites.is_empty()).cloned().collect();
    unite(&mut sites);
    if sites.len() > MOST_RANGES {
        sites[0].end = sites[sites.len() - 1].end;
        sites.truncate(1);
    }
    sites
}

pub(super) struct Callees {
    /// The second half has the sites of each call. Each entry `i` before that unites entries `2 i` and `2 i + 1`.
    tree: Vec<Sites>,
}

impl Callees {
    /// `calls` gives the function of each call.
    pub fn new(code: &Code, calls: &[usize]) -> Callees {
        let mut reached = vec![Sites::new(); code.functions.len()];
        for &function in code.callers_first.iter().rev() {
            let body = &code.functions[function];
            reached[function] =
                union(body.calls.iter().flat_map(|&callee| &reached[callee]).chain([&body.sites]));
        }
        let mut tree = vec![Sites::new(); calls.len()];
        tree.extend(calls.iter().map(|&function| reached[function].clone()));
        for entry in (1..calls.len()).rev() {
            tree[entry] = union(tree[2 * entry].iter().chain(&tree[2 * entry + 1]));
        }
        Callees { tree }
    }

    /// Appends the sites of some of the calls.
    pub fn add_sites(&self, calls: Range<usize>, sites: &mut Sites) {
        let first_leaf = self.tree.len() / 2;
        let (mut low, mut high) = (first_leaf + calls.start, first_leaf + calls.end);
        let mut entries = Vec::new();
        while low < high {
            entries.extend((low % 2 == 1).then_some(low));
            entries.extend((high % 2 == 1).then_some(high - 1));
            (low, high) = (low.div_ceil(2), high / 2);
        }
        sites.extend(union(entries.into_iter().flat_map(|entry| &self.tree[entry])));
    }
}
