//! From programs to steps, and the control flow between them.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::executable::{Access, Action, Body, Code, Node, Segment, SegmentId, Site, Step, Uses};
use super::planner::Planner;
use crate::alloc::Grow;
use crate::cost::workers::Workload;
use crate::cost::{TileTime, Timeline, exchange};
use crate::error::{Result, ensure};
use crate::graph::{Function, Op, Program, Shortcut};
use crate::ids::TileId;
use crate::tensor::Tensor;
use crate::util::PerTile;
use crate::vertex::kernel::Mode;

/// What makes two leaves the same step.
#[derive(PartialEq, Eq, Hash)]
enum Leaf {
    Execute(crate::graph::ComputeSet),
    Copy(Tensor, Tensor),
    Other(Program),
}

pub(super) struct Lowering<'p, 'a> {
    planner: &'p mut Planner<'a>,
    code: Code,
    timeline: Timeline<'a>,
    workloads: PerTile<Workload>,
    steps: FxHashMap<Leaf, usize>,
    /// The steps of a long program mostly take the same time and room as earlier ones, so they share those lists.
    known_times: FxHashSet<Arc<[TileTime]>>,
    known_buffers: FxHashSet<Arc<[(TileId, u64)]>>,
    functions: Vec<Program>,
    function_numbers: FxHashMap<Program, usize>,
    /// The calls in the current body.
    calls: Vec<usize>,
    /// The first site that is in no segment yet.
    open: usize,
}

impl<'p, 'a> Lowering<'p, 'a> {
    pub fn lower(planner: &'p mut Planner<'a>, programs: &[(Option<String>, Program)]) -> Result<Code> {
        planner.watch.expect(Some(planner.contents.compute_sets.iter().map(|set| set.len as u64).sum()));
        let num_tiles = planner.target.num_tiles();
        let mut lowering = Lowering {
            timeline: Timeline::new(planner.floorplan, num_tiles),
            workloads: PerTile::new(num_tiles),
            planner,
            code: Code::default(),
            steps: FxHashMap::default(),
            known_times: FxHashSet::default(),
            known_buffers: FxHashSet::default(),
            functions: Vec::new(),
            function_numbers: FxHashMap::default(),
            calls: Vec::new(),
            open: 0,
        };
        for (name, program) in programs {
            let body = lowering.body(name.clone(), program)?;
            lowering.code.programs.push(body);
        }
        while let Some(function) = lowering.functions.get(lowering.code.functions.len()).cloned() {
            let body = lowering.body(None, &function)?;
            lowering.code.functions.push(body);
        }
        let Lowering { mut code, functions, .. } = lowering;
        code.callers_first = (0..functions.len()).collect();
        code.callers_first.sort_by_key(|&function| std::cmp::Reverse(functions[function].depth()));
        Ok(code)
    }

    fn body(&mut self, name: Option<String>, program: &Program) -> Result<Body> {
        let first = self.code.sites.len();
        let node = self.node(program, &"".into())?;
        Ok(Body { name, node, calls: std::mem::take(&mut self.calls), sites: first..self.code.sites.len() })
    }

    /// Lowers a program at both ends of which the tiles align.
    fn node(&mut self, program: &Program, prefix: &Arc<str>) -> Result<Node> {
        let mut nodes = Vec::new();
        self.append(program, prefix, &mut nodes)?;
        self.align(&mut nodes)?;
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { Node::Sequence(nodes) })
    }

    fn append(&mut self, program: &Program, prefix: &Arc<str>, nodes: &mut Vec<Node>) -> Result<()> {
        self.planner.watch.check()?;
        match program.op() {
            Op::Sequence(programs) => {
                programs.iter().try_for_each(|program| self.append(program, prefix, nodes))
            }
            Op::Block { name, body } => self.append(body, &format!("{prefix}{name}/").into(), nodes),
            Op::Shortcut { steps, shortcut } => {
                let first = self.code.sites.len();
                self.append(steps, prefix, nodes)?;
                self.offer(shortcut, first)
            }
            Op::Repeat { count: 0, .. } => Ok(()),
            Op::Repeat { .. } | Op::While { .. } | Op::Switch { .. } | Op::Call(_) | Op::Timed { .. } => {
                self.align(nodes)?;
                nodes.push(self.control(program.op(), prefix)?);
                Ok(())
            }
            _ => {
                let step = self.leaf(program)?;
                self.code.sites.try_push(Site { step, prefix: prefix.clone(), shortcut: None })
            }
        }
    }

    /// Offers the fast machine a shortcut for the sites from `first` on.
    fn offer(&mut self, shortcut: &Shortcut, first: usize) -> Result<()> {
        let sites = first..self.code.sites.len();
        assert!(self.open <= first && !sites.is_empty(), "a shortcut stands for a straight run of steps");
        if self.planner.mode == Mode::Fast
            && let Some(planned) = self.planner.plan_shortcut(shortcut, sites)?
        {
            self.code.sites[first].shortcut = Some(self.code.shortcuts.len() as u32);
            self.code.shortcuts.try_push(planned)?;
        }
        Ok(())
    }

    fn control(&mut self, op: &Op, prefix: &Arc<str>) -> Result<Node> {
        Ok(match op {
            &Op::Repeat { count, ref body } => {
                Node::Repeat { count, body: Box::new(self.node(body, prefix)?) }
            }
            &Op::While { ref condition, ref predicate, sense, ref body } => {
                let condition = Box::new(self.node(condition, prefix)?);
                let test = self.test(predicate, prefix)?;
                Node::While { condition, test, sense, body: Box::new(self.node(body, prefix)?) }
            }
            Op::Switch { control, cases, default } => {
                let (test, mut branches) = (self.test(control, prefix)?, Vec::new());
                for branch in cases.values().chain([default]) {
                    branches.push(self.node(branch, prefix)?);
                }
                Node::Switch { test, values: cases.keys().copied().collect(), branches }
            }
            Op::Call(function) => Node::Call(self.function(function)?),
            Op::Timed { body, counter } => {
                Node::Timed { body: Box::new(self.node(body, prefix)?), store: self.store(counter, prefix)? }
            }
            _ => unreachable!("`append` takes every other program"),
        })
    }

    fn function(&mut self, function: &Function) -> Result<usize> {
        ensure!(
            function.graph == self.planner.root.identity,
            Program,
            "the program calls a function of another graph"
        );
        let number = *self.function_numbers.entry(function.body.clone()).or_insert_with(|| {
            self.functions.push(function.body.clone());
            self.functions.len() - 1
        });
        self.calls.push(number);
        Ok(number)
    }

    /// Ends the current straight run, if there is one.
    fn align(&mut self, nodes: &mut Vec<Node>) -> Result<()> {
        if self.open < self.code.sites.len() {
            nodes.push(Node::Straight(self.close_segment()?));
        }
        Ok(())
    }

    fn close_segment(&mut self) -> Result<SegmentId> {
        let sites = std::mem::replace(&mut self.open, self.code.sites.len())..self.open;
        let mut verdict = Ok(());
        let watched = sites.clone().take_while(|_| {
            verdict = self.planner.watch.check();
            verdict.is_ok()
        });
        let cycles = self.timeline.length(watched.flat_map(|site| &self.code.step_at(site).phases));
        verdict?;
        self.code.segments.try_push(Segment { sites, cycles })?;
        Ok(SegmentId(self.code.segments.len() - 1))
    }

    fn lone_step(&mut self, step: Step, prefix: &Arc<str>) -> Result<SegmentId> {
        self.code.sites.try_push(Site {
            step: self.code.steps.len(),
            prefix: prefix.clone(),
            shortcut: None,
        })?;
        self.code.steps.try_push(step)?;
        self.close_segment()
    }

    fn test(&mut self, predicate: &Tensor, prefix: &Arc<str>) -> Result<SegmentId> {
        let step = self.branching(format!("branch on {}", predicate.name()), predicate, Action::Test)?;
        self.lone_step(step, prefix)
    }

    fn store(&mut self, counter: &Tensor, prefix: &Arc<str>) -> Result<SegmentId> {
        let counter = self.planner.access(counter, "cycle_count")?;
        let uses = self.planner.uses(None, Some(&counter.region));
        self.lone_step(
            Step { uses, ..Step::new("cycle_count".to_owned(), Action::StoreCycles(counter)) },
            prefix,
        )
    }

    fn reading(
        &mut self,
        name: String,
        tensor: &Tensor,
        action: impl FnOnce(Access) -> Action,
    ) -> Result<Step> {
        let access = self.planner.access(tensor, &format!("step {name:?}"))?;
        Ok(Step { uses: self.planner.uses(Some(&access.region), None), ..Step::new(name, action(access)) })
    }

    /// A step at which every tile has to learn the value of `predicate`.
    fn branching(
        &mut self,
        name: String,
        predicate: &Tensor,
        action: impl FnOnce(Access) -> Action,
    ) -> Result<Step> {
        let phases = vec![exchange::branch(self.planner.target, self.planner.floorplan, name.clone())];
        Ok(Step { phases, ..self.reading(name, predicate, action)? })
    }

    fn leaf(&mut self, program: &Program) -> Result<usize> {
        let leaf = match program.op() {
            Op::Execute(compute_set) => Leaf::Execute(compute_set.clone()),
            Op::Copy { source, destination } => Leaf::Copy(source.clone(), destination.clone()),
            _ => Leaf::Other(program.clone()),
        };
        if let Some(&known) = self.steps.get(&leaf) {
            return Ok(known);
        }
        let mut step = Step { source_line: program.source_line.clone(), ..self.plan(program.op())? };
        share(&mut self.known_buffers, &mut step.buffers);
        step.phases.iter_mut().for_each(|phase| share(&mut self.known_times, &mut phase.tiles));
        self.code.steps.try_push(step)?;
        self.steps.insert(leaf, self.code.steps.len() - 1);
        Ok(self.code.steps.len() - 1)
    }

    fn plan(&mut self, op: &Op) -> Result<Step> {
        match op {
            Op::Execute(compute_set) => self.planner.plan_execute(compute_set, &mut self.workloads),
            Op::Copy { source, destination } => self.planner.plan_copy(source, destination),
            Op::HostCopy { stream, tensor, rows } => {
                self.planner.plan_host_copy(stream, tensor, rows.as_ref())
            }
            Op::CrossReplica { name, legs } => self.planner.plan_cross_replica(name, legs),
            Op::Sync => {
                let phases = vec![exchange::sync(self.planner.target, self.planner.floorplan)];
                Ok(Step { phases, ..Step::new("sync".to_owned(), Action::Nothing) })
            }
            Op::WriteUndef(tensor) => {
                let region = self.planner.region(tensor)?;
                tensor.check_not_constant("a WriteUndef")?;
                let uses = Uses { kills: self.planner.covered_by(&region)?, ..Uses::default() };
                Ok(Step { uses, ..Step::new(format!("discard {}", tensor.name()), Action::Discard(region)) })
            }
            Op::Print { title, tensor } => self.reading(format!("print {title}"), tensor, |tensor| {
                Action::Print { title: title.clone(), tensor }
            }),
            Op::Abort { predicate, message } => {
                let abort = |predicate| Action::Abort { predicate, message: message.clone() };
                match predicate {
                    Some(predicate) => {
                        self.branching(format!("abort on {}", predicate.name()), predicate, |predicate| {
                            abort(Some(predicate))
                        })
                    }
                    None => Ok(Step::new("abort".to_owned(), abort(None))),
                }
            }
            _ => unreachable!("`append` takes every program that holds others"),
        }
    }
}

/// Replaces `list` by an equal one that is known already, if there is one.
fn share<T: Eq + Hash>(known: &mut FxHashSet<Arc<[T]>>, list: &mut Arc<[T]>) {
    match known.get(list) {
        Some(equal) => *list = equal.clone(),
        None => {
            known.insert(list.clone());
        }
    }
}
