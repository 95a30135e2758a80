//! When each variable holds values that are still needed.
//!
//! A lifetime belongs to a whole variable, and ends only at a full overwrite or a WriteUndef. The analysis
//! walks each body backwards once, so a lifetime comes out as ranges of sites.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::executable::{Body, Code, Node, SegmentId};
use crate::error::Result;
use crate::ids::VarId;
use crate::observer::Watch;

type Set = FxHashSet<VarId>;

#[derive(Clone, Debug)]
pub(crate) enum Lifetime {
    Unused,
    /// A constant, a variable that the host can reach, or one that is kept from run to run.
    Always,
    /// Disjoint ranges of sites, in order.
    During(Vec<RangeInclusive<usize>>),
}

/// What a stretch of program does to liveness.
#[derive(Clone, Default)]
struct Effect {
    /// What it may read before overwriting.
    exposed: Set,
    /// What it always overwrites.
    killed: Set,
}

impl Effect {
    fn then<'a>(
        &mut self,
        exposed: impl IntoIterator<Item = &'a VarId>,
        killed: impl IntoIterator<Item = &'a VarId>,
    ) {
        self.exposed.extend(exposed.into_iter().filter(|var| !self.killed.contains(var)));
        self.killed.extend(killed);
    }

    fn live_before(&self, live_after: &Set) -> Set {
        live_after.difference(&self.killed).chain(&self.exposed).copied().collect()
    }
}

struct Analysis<'a> {
    code: &'a Code,
    watch: &'a Watch<'a>,
    function_effects: Vec<Effect>,
    /// What is live after any call of each function.
    live_after_calls: Vec<Set>,
    lifetimes: Vec<Lifetime>,
    /// The variables that are live here, each with the site at which its current range ends.
    live: FxHashMap<VarId, usize>,
    /// The walk stands just before this site.
    position: usize,
}

/// The lifetime of each variable.
pub(super) fn analyse(
    code: &Code,
    num_variables: usize,
    open_to_host: impl Iterator<Item = VarId>,
    watch: &Watch,
) -> Result<Vec<Lifetime>> {
    let mut analysis = Analysis {
        code,
        watch,
        function_effects: vec![Effect::default(); code.functions.len()],
        live_after_calls: vec![Set::default(); code.functions.len()],
        lifetimes: vec![Lifetime::Unused; num_variables],
        live: FxHashMap::default(),
        position: 0,
    };
    for &function in code.callers_first.iter().rev() {
        analysis.function_effects[function] = analysis.effect(&code.functions[function].node);
    }
    // Whatever a program can read before writing comes from an earlier run, or from the load.
    let kept: Vec<VarId> =
        code.programs.iter().flat_map(|program| analysis.effect(&program.node).exposed).collect();
    for var in open_to_host.chain(kept) {
        analysis.lifetimes[var.index()] = Lifetime::Always;
    }
    for program in &code.programs {
        analysis.walk_body(program, &Set::default())?;
    }
    for &function in &code.callers_first {
        let live_after = std::mem::take(&mut analysis.live_after_calls[function]);
        analysis.walk_body(&code.functions[function], &live_after)?;
    }
    for lifetime in &mut analysis.lifetimes {
        if let Lifetime::During(ranges) = lifetime {
            ranges.sort_unstable_by_key(|range| *range.start());
        }
    }
    Ok(analysis.lifetimes)
}

impl Analysis<'_> {
    fn effect(&self, node: &Node) -> Effect {
        let mut effect = Effect::default();
        self.add_effect(node, &mut effect);
        effect
    }

    fn add_segment_effect(&self, segment: SegmentId, effect: &mut Effect) {
        for site in self.code.sites_of(segment) {
            let uses = &self.code.step_at(site).uses;
            effect.then(&uses.reads, &uses.kills);
        }
    }

    fn add_effect(&self, node: &Node, effect: &mut Effect) {
        match node {
            Node::Straight(segment) => self.add_segment_effect(*segment, effect),
            Node::Sequence(nodes) => nodes.iter().for_each(|node| self.add_effect(node, effect)),
            Node::Repeat { body, .. } => self.add_effect(body, effect),
            Node::While { condition, test, body, .. } => {
                self.add_effect(condition, effect);
                self.add_segment_effect(*test, effect);
                effect.then(&self.effect(body).exposed, []);
            }
            Node::Switch { test, branches, .. } => {
                self.add_segment_effect(*test, effect);
                let effects: Vec<Effect> = branches.iter().map(|branch| self.effect(branch)).collect();
                let killed = effects[0]
                    .killed
                    .iter()
                    .filter(|var| effects.iter().all(|branch| branch.killed.contains(var)));
                effect.then(effects.iter().flat_map(|branch| &branch.exposed), killed);
            }
            Node::Call(function) => effect
                .then(&self.function_effects[*function].exposed, &self.function_effects[*function].killed),
            Node::Timed { body, store } => {
                self.add_effect(body, effect);
                self.add_segment_effect(*store, effect);
            }
        }
    }

    fn live_set(&self) -> Set {
        self.live.keys().copied().collect()
    }

    /// Makes `var` live in the sites before `end`, unless it is already.
    fn open(&mut self, var: VarId, end: usize) {
        if !matches!(self.lifetimes[var.index()], Lifetime::Always) {
            self.live.entry(var).or_insert(end);
        }
    }

    /// Makes `var` dead before `start`.
    fn close(&mut self, var: VarId, start: usize) {
        let Some(end) = self.live.remove(&var).filter(|&end| start < end) else { return };
        match &mut self.lifetimes[var.index()] {
            Lifetime::During(ranges) => ranges.push(start..=end - 1),
            lifetime => *lifetime = Lifetime::During(vec![start..=end - 1]),
        }
    }

    fn add_live(&mut self, vars: &Set) {
        vars.iter().for_each(|&var| self.open(var, self.position));
    }

    fn set_live(&mut self, vars: &Set) {
        self.live_set().difference(vars).for_each(|&var| self.close(var, self.position));
        self.add_live(vars);
    }

    fn walk_body(&mut self, body: &Body, live_after: &Set) -> Result<()> {
        self.position = body.sites.end;
        self.add_live(live_after);
        self.walk(&body.node)?;
        self.set_live(&Set::default());
        Ok(())
    }

    fn walk(&mut self, node: &Node) -> Result<()> {
        self.watch.check()?;
        match node {
            Node::Straight(segment) => self.walk_segment(*segment),
            Node::Sequence(nodes) => nodes.iter().rev().try_for_each(|node| self.walk(node))?,
            Node::Repeat { count, body } => {
                if *count > 1 {
                    self.add_live(&self.effect(body).exposed);
                }
                self.walk(body)?;
            }
            Node::While { condition, test, body, .. } => {
                // The body leads back to the top of the loop, and the test leads to the body or out.
                let live_after = self.live_set();
                self.set_live(&self.effect(node).live_before(&live_after));
                self.walk(body)?;
                self.add_live(&live_after);
                self.walk_segment(*test);
                self.walk(condition)?;
            }
            Node::Switch { test, branches, .. } => {
                let (live_after, mut live_before) = (self.live_set(), Set::default());
                for branch in branches.iter().rev() {
                    self.set_live(&live_after);
                    self.walk(branch)?;
                    live_before.extend(self.live.keys());
                }
                self.add_live(&live_before);
                self.walk_segment(*test);
            }
            Node::Call(function) => {
                self.live_after_calls[*function].extend(self.live.keys());
                self.set_live(&self.function_effects[*function].live_before(&self.live_set()));
            }
            Node::Timed { body, store } => {
                self.walk_segment(*store);
                self.walk(body)?;
            }
        }
        Ok(())
    }

    fn walk_segment(&mut self, segment: SegmentId) {
        for site in self.code.sites_of(segment).rev() {
            let uses = &self.code.step_at(site).uses;
            let read: Set = uses.reads.iter().copied().collect();
            let written: Set = uses.writes.iter().copied().collect();
            let unneeded: Vec<VarId> =
                written.iter().copied().filter(|var| !self.live.contains_key(var)).collect();
            read.union(&written).for_each(|&var| self.open(var, site + 1));
            for &var in uses.kills.iter().chain(&unneeded).filter(|var| !read.contains(var)) {
                // A WriteUndef needs no room itself.
                self.close(var, if written.contains(&var) { site } else { site + 1 });
            }
            self.position = site;
        }
    }
}
