//! What each loop, branch and function does to the liveness of the variables around it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::compile::code::{Body, Code, Node, SegmentId};
use crate::compile::uses::Uses;
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::support::observer::Watch;

/// What a stretch of program does to one variable that it touches.
#[derive(Clone, Copy, Default)]
struct Touch {
    /// It may read the variable before overwriting it.
    is_exposed: bool,
    /// It always overwrites it.
    is_killed: bool,
}

/// It leaves out the variables that are always live, and those that cannot be live outside the stretch.
#[derive(Clone, Default)]
pub(super) struct Effect(FxHashMap<VarId, Touch>);

impl Effect {
    pub fn variables(&self) -> impl Iterator<Item = VarId> {
        self.0.keys().copied()
    }

    pub fn exposed(&self) -> impl Iterator<Item = VarId> {
        self.0.iter().filter(|(_, touch)| touch.is_exposed).map(|(&var, _)| var)
    }

    pub fn is_live_before(&self, var: VarId, is_live_after: bool) -> bool {
        let Touch { is_exposed, is_killed } = self.0[&var];
        is_exposed || is_live_after && !is_killed
    }

    fn then(&mut self, var: VarId, next: Touch) {
        let touch = self.0.entry(var).or_default();
        touch.is_exposed |= next.is_exposed && !touch.is_killed;
        touch.is_killed |= next.is_killed;
    }

    fn then_always(&mut self, next: &Effect) {
        next.0.iter().for_each(|(&var, &touch)| self.then(var, touch));
    }

    fn then_perhaps(&mut self, next: &Effect) {
        next.0.iter().for_each(|(&var, &touch)| self.then(var, Touch { is_killed: false, ..touch }));
    }
}

pub(super) struct Effects {
    /// For each variable, whether it is always live.
    pub is_kept: Vec<bool>,
    pub of_functions: Vec<Effect>,
    /// Of each While, each Switch, each of its branches, and the body of each Repeat.
    of_nodes: FxHashMap<*const Node, Effect>,
}

impl Effects {
    pub fn of_node(&self, node: &Node) -> &Effect {
        &self.of_nodes[&std::ptr::from_ref(node)]
    }

    pub fn of(code: &Code, uses: &[Uses], num_variables: usize, watch: &Watch) -> Result<Effects> {
        let mut extents = vec![Range { start: usize::MAX, end: 0 }; num_variables];
        for (number, site) in code.sites.iter().enumerate() {
            for var in uses[site.step].touched() {
                let extent = &mut extents[var.index()];
                *extent = extent.start.min(number)..number + 1;
            }
        }
        // What is read and never overwritten, as weights are, need not be carried up through every loop.
        let mut is_kept = vec![false; num_variables];
        uses.iter().flat_map(|uses| &uses.reads).for_each(|var| is_kept[var.index()] = true);
        uses.iter().flat_map(|uses| &uses.kills).for_each(|var| is_kept[var.index()] = false);
        let open_to_host = code.host_writes.values().chain(code.host_reads.values());
        open_to_host
            .flat_map(|access| access.elements.blocks())
            .for_each(|block| is_kept[block.var.index()] = true);

        let of_functions = vec![Effect::default(); code.functions.len()];
        let effects = Effects { is_kept, of_functions, of_nodes: FxHashMap::default() };
        let mut finder = Finder { code, uses, watch, extents, effects, next_site: 0 };
        for &function in code.callers_first.iter().rev() {
            finder.effects.of_functions[function] = finder.body(&code.functions[function])?;
        }
        // Whatever a program can read before writing comes from an earlier run, or from the load.
        for program in &code.programs {
            finder.body(program)?.exposed().for_each(|var| finder.effects.is_kept[var.index()] = true);
        }
        let Effects { is_kept, of_functions, of_nodes } = &mut finder.effects;
        for effect in of_functions.iter_mut().chain(of_nodes.values_mut()) {
            effect.0 = effect.0.drain().filter(|(var, _)| !is_kept[var.index()]).collect();
        }
        Ok(finder.effects)
    }
}

/// Walks forwards, in the order of the sites.
struct Finder<'a> {
    code: &'a Code,
    uses: &'a [Uses],
    watch: &'a Watch<'a>,
    /// For each variable, from the first site that touches it to the last.
    extents: Vec<Range<usize>>,
    effects: Effects,
    next_site: usize,
}

impl Finder<'_> {
    fn body(&mut self, body: &Body) -> Result<Effect> {
        self.next_site = body.sites.start;
        self.enclosed(|finder, effect| finder.add(&body.node, effect))
    }

    /// The effect of what `add` walks, as the program around it sees that.
    fn enclosed(&mut self, add: impl FnOnce(&mut Self, &mut Effect) -> Result<()>) -> Result<Effect> {
        let (first, mut effect) = (self.next_site, Effect::default());
        add(self, &mut effect)?;
        let matters = |(var, touch): &(VarId, Touch)| {
            let extent = &self.extents[var.index()];
            touch.is_exposed || extent.start < first || extent.end > self.next_site
        };
        Ok(Effect(effect.0.into_iter().filter(matters).collect()))
    }

    fn remember(&mut self, node: &Node, effect: Effect) {
        self.effects.of_nodes.insert(node, effect);
    }

    fn add_segment(&mut self, segment: SegmentId, effect: &mut Effect) {
        for site in self.code.sites_of(segment) {
            let Uses { reads, writes, kills } = &self.uses[self.code.sites[site].step];
            for (variables, is_exposed, is_killed) in
                [(reads, true, false), (writes, false, false), (kills, false, true)]
            {
                for &var in variables.iter().filter(|var| !self.effects.is_kept[var.index()]) {
                    effect.then(var, Touch { is_exposed, is_killed });
                }
            }
            self.next_site = site + 1;
        }
    }

    fn add(&mut self, node: &Node, effect: &mut Effect) -> Result<()> {
        self.watch.check()?;
        match node {
            Node::Straight(segment) => self.add_segment(*segment, effect),
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.add(node, effect))?,
            Node::Repeat { body, .. } => {
                let own = self.enclosed(|finder, own| finder.add(body, own))?;
                effect.then_always(&own);
                self.remember(body, own);
            }
            Node::While { condition, test, body, .. } => {
                let own = self.enclosed(|finder, own| {
                    finder.add(condition, own)?;
                    finder.add_segment(*test, own);
                    own.then_perhaps(&finder.enclosed(|finder, of_body| finder.add(body, of_body))?);
                    Ok(())
                })?;
                effect.then_always(&own);
                self.remember(node, own);
            }
            Node::Switch { test, branches, .. } => {
                let own = self.enclosed(|finder, own| {
                    finder.add_segment(*test, own);
                    finder.add_branches(branches, own)
                })?;
                effect.then_always(&own);
                self.remember(node, own);
            }
            Node::Call { function, .. } => effect.then_always(&self.effects.of_functions[*function]),
            Node::Timed { body, store } => {
                self.add(body, effect)?;
                self.add_segment(*store, effect);
            }
        }
        Ok(())
    }

    fn add_branches(&mut self, branches: &[Node], effect: &mut Effect) -> Result<()> {
        let mut kills = FxHashMap::<VarId, usize>::default();
        for branch in branches {
            let own = self.enclosed(|finder, own| finder.add(branch, own))?;
            effect.then_perhaps(&own);
            for (&var, _) in own.0.iter().filter(|(_, touch)| touch.is_killed) {
                *kills.entry(var).or_default() += 1;
            }
            self.remember(branch, own);
        }
        for (var, _) in kills.into_iter().filter(|(_, count)| *count == branches.len()) {
            effect.then(var, Touch { is_exposed: false, is_killed: true });
        }
        Ok(())
    }
}
