//! The pass that finds when each variable holds values that are still needed.
//!
//! A lifetime belongs to a whole variable, and ends only at a full overwrite or a WriteUndef. The pass walks each
//! body backwards once, so a lifetime comes out as ranges of sites. At a loop, a branch or a call it looks only at the
//! variables which that touches, so its time does not grow with the number that are merely live.

mod callees;
mod effects;

use std::ops::{Range, RangeInclusive};

use rustc_hash::{FxHashMap, FxHashSet};

use self::callees::Callees;
use self::effects::{Effect, Effects};
use super::Context;
use super::code::{Body, Code, Node, SegmentId};
use super::uses::Uses;
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::support::observer::Watch;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Lifetime {
    Unused,
    /// A constant, a variable that the host can reach, or one that is kept from run to run.
    Always,
    /// Disjoint ranges of sites, in order.
    During(Vec<RangeInclusive<usize>>),
}

impl Lifetime {
    pub fn includes(&self, site: usize) -> bool {
        match self {
            Lifetime::Unused => false,
            Lifetime::Always => true,
            Lifetime::During(ranges) => ranges
                .get(ranges.partition_point(|range| *range.end() < site))
                .is_some_and(|range| range.contains(&site)),
        }
    }
}

/// How far the backward walk has come.
#[derive(Clone, Copy)]
struct Position {
    /// The walk stands just before this site.
    site: usize,
    /// How many calls it has passed.
    calls: usize,
}

struct Walk<'a> {
    code: &'a Code,
    uses: &'a [Uses],
    effects: &'a Effects,
    watch: &'a Watch<'a>,
    position: Position,
    /// The temporaries that are live here, each with the position at which it stops being so.
    live: FxHashMap<VarId, Position>,
    /// For each function, those of the variables that it touches which are live after any call of it.
    live_after_calls: Vec<FxHashSet<VarId>>,
    /// The function of each call that the walk has passed.
    calls: Vec<usize>,
    /// For each variable, the sites at which it is live.
    sites: Vec<Vec<Range<usize>>>,
    /// Variables, each with some of `calls` throughout which it stays live and untouched.
    calls_outlived: Vec<(VarId, Range<usize>)>,
}

/// The lifetime of each variable.
pub(super) fn find_lifetimes(context: &Context, code: &Code, uses: &[Uses]) -> Result<Vec<Lifetime>> {
    let num_variables = context.contents.variables.len();
    let effects = Effects::of(code, uses, num_variables, context.watch)?;
    let mut walk = Walk {
        code,
        uses,
        effects: &effects,
        watch: context.watch,
        position: Position { site: 0, calls: 0 },
        live: FxHashMap::default(),
        live_after_calls: vec![FxHashSet::default(); code.functions.len()],
        calls: Vec::new(),
        sites: vec![Vec::new(); num_variables],
        calls_outlived: Vec::new(),
    };
    for program in &code.programs {
        walk.body(program, FxHashSet::default())?;
    }
    for &function in &code.callers_first {
        let live_after = std::mem::take(&mut walk.live_after_calls[function]);
        walk.body(&code.functions[function], live_after)?;
    }

    let Walk { calls, mut sites, calls_outlived, .. } = walk;
    let callees = Callees::new(code, &calls);
    for (var, calls) in calls_outlived {
        context.watch.check_now_and_then()?;
        callees.add_sites(calls, &mut sites[var.index()]);
    }
    let lifetime = |(mut sites, &is_kept): (Vec<Range<usize>>, &bool)| match is_kept {
        true => Lifetime::Always,
        false if sites.is_empty() => Lifetime::Unused,
        false => {
            crate::support::ranges::unite(&mut sites);
            Lifetime::During(sites.into_iter().map(|sites| sites.start..=sites.end - 1).collect())
        }
    };
    Ok(sites.into_iter().zip(&effects.is_kept).map(lifetime).collect())
}

impl Walk<'_> {
    fn is_live(&self, var: VarId) -> bool {
        self.live.contains_key(&var)
    }

    /// Makes `var` live before the current position, unless it is already.
    fn open(&mut self, var: VarId) {
        if !self.effects.is_kept[var.index()] {
            self.live.entry(var).or_insert(self.position);
        }
    }

    /// Makes `var` dead before the current position.
    fn close(&mut self, var: VarId) {
        let Some(end) = self.live.remove(&var) else { return };
        if self.position.site < end.site {
            self.sites[var.index()].push(self.position.site..end.site);
        }
        if end.calls < self.position.calls {
            self.calls_outlived.push((var, end.calls..self.position.calls));
        }
    }

    fn set_live(&mut self, var: VarId, is_live: bool) {
        if is_live { self.open(var) } else { self.close(var) }
    }

    /// Those of the variables of an effect that are live here.
    fn live_among(&self, effect: &Effect) -> FxHashSet<VarId> {
        effect.variables().filter(|&var| self.is_live(var)).collect()
    }

    /// Makes each variable of an effect as live as it is before that, given those that are live after it.
    fn undo(&mut self, effect: &Effect, live_after: &FxHashSet<VarId>) {
        for var in effect.variables() {
            self.set_live(var, effect.is_live_before(var, live_after.contains(&var)));
        }
    }

    fn body(&mut self, body: &Body, live_after: FxHashSet<VarId>) -> Result<()> {
        self.position.site = body.sites.end;
        live_after.into_iter().for_each(|var| self.open(var));
        self.node(&body.node)?;
        let live_before: Vec<VarId> = self.live.keys().copied().collect();
        live_before.into_iter().for_each(|var| self.close(var));
        // Going through a table takes as long as it once was large.
        self.live = FxHashMap::default();
        Ok(())
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        self.watch.check()?;
        let effects = self.effects;
        match node {
            Node::Straight(segment) => self.segment(*segment),
            Node::Sequence(nodes) => nodes.iter().rev().try_for_each(|node| self.node(node))?,
            Node::Repeat { count, body } => {
                if *count > 1 {
                    effects.of_node(body).exposed().for_each(|var| self.open(var));
                }
                self.node(body)?;
            }
            Node::While { condition, test, body, .. } => {
                // The body leads back to the top of the loop, and the test leads to the body or out.
                let live_after = self.live_among(effects.of_node(node));
                self.undo(effects.of_node(node), &live_after);
                self.node(body)?;
                live_after.into_iter().for_each(|var| self.open(var));
                self.segment(*test);
                self.node(condition)?;
            }
            Node::Switch { test, branches, .. } => {
                let live_after = self.live_among(effects.of_node(node));
                for branch in branches.iter().rev() {
                    self.node(branch)?;
                    effects
                        .of_node(branch)
                        .variables()
                        .for_each(|var| self.set_live(var, live_after.contains(&var)));
                }
                self.undo(effects.of_node(node), &live_after);
                self.segment(*test);
            }
            Node::Call { function, .. } => {
                // The walk of the function's own body finds where within it these are live.
                let effect = &effects.of_functions[*function];
                let live_after = self.live_among(effect);
                live_after.iter().for_each(|&var| self.close(var));
                self.calls.push(*function);
                self.position.calls += 1;
                self.undo(effect, &live_after);
                self.live_after_calls[*function].extend(live_after);
            }
            Node::Timed { body, store } => {
                self.segment(*store);
                self.node(body)?;
            }
        }
        Ok(())
    }

    fn segment(&mut self, segment: SegmentId) {
        for site in self.code.sites_of(segment).rev() {
            let uses = &self.uses[self.code.sites[site].step];
            let unneeded: Vec<VarId> =
                uses.writes.iter().copied().filter(|&var| !self.is_live(var)).collect();
            // A WriteUndef needs no room itself.
            for &var in uses.kills.iter().filter(|&&var| !uses.writes(var) && !uses.reads(var)) {
                self.close(var);
            }
            uses.reads.iter().chain(&uses.writes).for_each(|&var| self.open(var));
            self.position.site = site;
            for &var in uses.kills.iter().chain(&unneeded).filter(|&&var| !uses.reads(var)) {
                self.close(var);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{Bench, with_context};
    use super::super::uses::find_uses;
    use super::*;
    use crate::{Program, Type};

    #[test]
    fn a_variable_is_live_in_just_the_functions_that_it_outlives() -> Result<()> {
        let bench = Bench::new(1, 1)?;
        let [source, kept, sink] = [(); 3].map(|()| bench.on_tile(Type::Float, &[4], 0).unwrap());
        let [first, second, third] =
            [(); 3].map(|()| Program::call(&bench.graph.add_function(Program::sync())).unwrap());
        let (write, read) = (Program::copy(&source, &kept)?, Program::copy(&kept, &sink)?);
        let program = Program::sequence([&first, &second, &third, &write, &first, &third, &read, &second])?;
        let lifetimes = with_context(&bench.graph, program, |context, code| {
            find_lifetimes(context, &code, &find_uses(context, &code)?)
        })?;
        // The two Copies are sites 0 and 1, and the functions have one site each after those.
        let during = |ranges: &[RangeInclusive<usize>]| Lifetime::During(ranges.to_vec());
        assert_eq!(lifetimes, [Lifetime::Always, during(&[0..=2, 4..=4]), during(&[1..=1])]);
        Ok(())
    }
}
