//! The first pass: from programs to steps, and the control flow between them.
//!
//! It resolves each view into blocks of variables, and refuses what is malformed. It knows nothing of tiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::blocks::BlockPath;
use super::code::{
    Access, Body, CallSite, Code, CrossCopy, HostCopy, Node, Offer, Operation, SegmentId, Site, Step,
    TensorCopy,
};
use super::plan::check_mapped;
use super::transfers::Transfers;
use super::{Context, Programs};
use crate::graph::{ComputeSet, CopyMethod, DataStream, Function, Leg, Op, Program};
use crate::support::alloc::Grow;
use crate::support::error::{Result, ensure};
use crate::support::limits::MAX_REARRANGED_RUNS;
use crate::support::text::grouped;
use crate::tensor::{Array, Nest, Region, Tensor, nests_of};

/// What makes two leaves the same step.
#[derive(PartialEq, Eq, Hash)]
enum StepKey {
    Execute(ComputeSet),
    Copy(Tensor, Tensor, CopyMethod),
    Other(Program),
}

struct Lowering<'a> {
    context: &'a Context<'a>,
    code: Code,
    known_steps: FxHashMap<StepKey, usize>,
    functions: Vec<Program>,
    function_numbers: FxHashMap<Program, usize>,
    /// The calls in the current body.
    calls: Vec<usize>,
    /// The number of the current body, if that is a function.
    caller: Option<usize>,
}

pub(super) fn lower(context: &Context, Programs(programs): &Programs) -> Result<Code> {
    ensure!(!programs.is_empty(), Program, "an Engine needs at least one program");
    let code = Code {
        host_writes: context.host_accesses(&context.contents.host_writes, "write")?,
        host_reads: context.host_accesses(&context.contents.host_reads, "read")?,
        ..Code::default()
    };
    let (known_steps, functions, function_numbers, calls) = Default::default();
    let mut lowering =
        Lowering { context, code, known_steps, functions, function_numbers, calls, caller: None };
    for (index, (name, program)) in programs.iter().enumerate() {
        let body = lowering.body(program)?;
        lowering.code.programs.push(body);
        if let Some(name) = name {
            lowering.code.program_names.entry(name.clone()).or_insert(index);
        }
    }
    while let Some(function) = lowering.functions.get(lowering.code.functions.len()).cloned() {
        lowering.caller = Some(lowering.code.functions.len());
        let body = lowering.body(&function)?;
        lowering.code.functions.push(body);
    }
    let Lowering { mut code, functions, .. } = lowering;
    code.callers_first = (0..functions.len()).collect();
    code.callers_first.sort_by_key(|&function| std::cmp::Reverse(functions[function].depth()));
    for (rank, &function) in code.callers_first.iter().enumerate() {
        code.functions[function].rank = rank;
    }
    Ok(code)
}

impl Lowering<'_> {
    fn body(&mut self, program: &Program) -> Result<Body> {
        let first = self.code.sites.len();
        let node = self.node(program, &BlockPath::default())?;
        let mut calls = std::mem::take(&mut self.calls);
        calls.sort_unstable();
        calls.dedup();
        Ok(Body { node, calls, rank: 0, sites: first..self.code.sites.len() })
    }

    /// Lowers a program at both ends of which the tiles align.
    fn node(&mut self, program: &Program, prefix: &BlockPath) -> Result<Node> {
        let mut nodes = Vec::new();
        self.append(program, prefix, &mut nodes)?;
        nodes.extend(self.close_segment()?.map(Node::Straight));
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { Node::Sequence(nodes) })
    }

    fn append(&mut self, program: &Program, prefix: &BlockPath, nodes: &mut Vec<Node>) -> Result<()> {
        self.context.watch.check()?;
        match program.op() {
            Op::Sequence(programs) => {
                programs.iter().try_for_each(|program| self.append(program, prefix, nodes))
            }
            Op::Block { name, body } => self.append(body, &prefix.join(&[name.as_str().into()]), nodes),
            Op::Shortcut { steps, shortcut } => {
                let first = self.code.sites.len();
                self.append(steps, prefix, nodes)?;
                self.code
                    .offers
                    .try_push(Offer { shortcut: shortcut.clone(), sites: first..self.code.sites.len() })
            }
            Op::Repeat { count: 0, .. } => Ok(()),
            Op::Repeat { .. } | Op::While { .. } | Op::Switch { .. } | Op::Call(_) | Op::Timed { .. } => {
                nodes.extend(self.close_segment()?.map(Node::Straight));
                nodes.push(self.control(program.op(), prefix)?);
                Ok(())
            }
            Op::Execute(set) if set.graph == self.context.root.identity => {
                let set = &self.context.contents.compute_sets[set.index];
                if set.len > 0 || set.attached.is_empty() {
                    self.append_leaf(program, prefix)?;
                }
                match set.attached.is_empty() {
                    true => Ok(()),
                    false => self.append(&set.attached.clone().into(), prefix, nodes),
                }
            }
            _ => self.append_leaf(program, prefix),
        }
    }

    fn append_leaf(&mut self, program: &Program, prefix: &BlockPath) -> Result<()> {
        let step = self.leaf(program)?;
        self.code.sites.try_push(Site { step, prefix: prefix.clone() })
    }

    fn control(&mut self, op: &Op, prefix: &BlockPath) -> Result<Node> {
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
                let test = self.test(control, prefix)?;
                let mut branches = Vec::new();
                for branch in cases.values().chain([default]) {
                    branches.push(self.node(branch, prefix)?);
                }
                Node::Switch { test, values: cases.keys().copied().collect(), branches }
            }
            Op::Call(function) => {
                let function = self.function(function)?;
                let call_site = self.code.call_sites.len();
                self.code.call_sites.try_push(CallSite {
                    caller: self.caller,
                    function,
                    prefix: prefix.clone(),
                })?;
                Node::Call { function, call_site }
            }
            Op::Timed { body, counter } => {
                let body = Box::new(self.node(body, prefix)?);
                let store =
                    self.lone_step("cycle_count".to_owned(), counter, Operation::StoreCycles, prefix)?;
                Node::Timed { body, store }
            }
            _ => unreachable!("`append` takes every other program"),
        })
    }

    fn function(&mut self, function: &Function) -> Result<usize> {
        ensure!(
            function.graph == self.context.root.identity,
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

    /// Makes a segment of the sites that are in none yet, if there are any.
    fn close_segment(&mut self) -> Result<Option<SegmentId>> {
        let sites = self.code.segments.last().map_or(0, |last| last.end)..self.code.sites.len();
        if sites.is_empty() {
            return Ok(None);
        }
        self.code.segments.try_push(sites)?;
        Ok(Some(SegmentId(self.code.segments.len() - 1)))
    }

    fn test(&mut self, predicate: &Tensor, prefix: &BlockPath) -> Result<SegmentId> {
        self.lone_step(format!("branch on {}", predicate.name()), predicate, Operation::Test, prefix)
    }

    fn lone_step(
        &mut self,
        name: String,
        tensor: &Tensor,
        operation: fn(Box<Access>) -> Operation,
        prefix: &BlockPath,
    ) -> Result<SegmentId> {
        let operation = operation(self.context.step_access(tensor, &name)?);
        let site = self.code.sites.len();
        self.code.sites.try_push(Site { step: self.code.steps.len(), prefix: prefix.clone() })?;
        self.code.steps.try_push(Step { name, operation, source_lines: Vec::new() })?;
        self.code.segments.try_push(site..site + 1)?;
        Ok(SegmentId(self.code.segments.len() - 1))
    }

    fn leaf(&mut self, program: &Program) -> Result<usize> {
        let key = match program.op() {
            Op::Execute(compute_set) => StepKey::Execute(compute_set.clone()),
            Op::Copy { source, destination, method } => {
                StepKey::Copy(source.clone(), destination.clone(), *method)
            }
            _ => StepKey::Other(program.clone()),
        };
        let step = *self.known_steps.entry(key).or_insert(self.code.steps.len());
        if step == self.code.steps.len() {
            let (name, operation) = self.context.operation(program.op())?;
            let source_lines = program.source_line.iter().cloned().collect();
            self.code.steps.try_push(Step { name, operation, source_lines })?;
        }
        Ok(step)
    }
}

/// Nests over the source and the destination of a copy, in the order of the destination.
fn pair(source: &Tensor, destination: &Tensor) -> Result<Vec<Nest>> {
    // Giving a contiguous tensor another shape never makes its view more intricate.
    let shape = if source.is_contiguous() { destination.shape() } else { source.shape() };
    let mut nests = nests_of(
        shape,
        &[Array::Tensor(&source.reshape(shape)?), Array::Tensor(&destination.reshape(shape)?)],
    )?;
    nests.iter_mut().for_each(|nest| nest.order_by(1));
    let runs = |nest: &Nest| match nest.axes.last() {
        Some(inner) if inner.strides[..] == [1, 1] => nest.len() / inner.len,
        _ => nest.len(),
    };
    ensure!(
        nests.iter().map(runs).sum::<usize>() <= MAX_REARRANGED_RUNS,
        Value,
        "the Copy from {} rearranges more than {} separate runs of elements, which is the limit",
        source.describe(),
        grouped(MAX_REARRANGED_RUNS)
    );
    Ok(nests)
}

impl Context<'_> {
    /// The name and the operation of a leaf.
    fn operation(&self, op: &Op) -> Result<(String, Operation)> {
        let check_ours = |graph, name: &str| {
            ensure!(
                graph == self.root.identity,
                Program,
                "the program uses compute set {name:?}, which belongs to another graph"
            );
            Ok(name.to_owned())
        };
        Ok(match op {
            Op::Execute(set) => (check_ours(set.graph, set.name())?, Operation::Vertices(set.index)),
            Op::Library(set) => (check_ours(set.graph, &set.name)?, Operation::Library(set.clone())),
            Op::Copy { source, destination, method } => (
                format!("copy {} -> {}", source.name(), destination.name()),
                Operation::Copies(vec![Arc::new(self.copy(source, destination, *method)?)]),
            ),
            Op::HostCopy { stream, tensor, rows } => self.host_copy(stream, tensor, rows.as_ref())?,
            Op::CrossReplica { name, legs } => (name.clone(), self.cross_replica(name, legs)?),
            Op::Sync => ("sync".to_owned(), Operation::Sync),
            Op::WriteUndef(tensor) => {
                self.check_owns(tensor)?;
                tensor.check_not_constant("a WriteUndef")?;
                (format!("discard {}", tensor.name()), Operation::Discard(tensor.elements()?))
            }
            Op::Print { title, tensor, format } => {
                let name = format!("print {title}");
                let tensor = self.step_access(tensor, &name)?;
                (name, Operation::Print { title: title.clone(), tensor, format: *format })
            }
            Op::Abort { predicate, message } => {
                let name =
                    predicate.as_ref().map_or("abort".to_owned(), |on| format!("abort on {}", on.name()));
                let predicate = predicate.as_ref().map(|on| self.step_access(on, &name)).transpose()?;
                (name, Operation::Abort { predicate, message: message.clone() })
            }
            _ => unreachable!("`append` takes every program that holds others"),
        })
    }

    fn check_owns(&self, tensor: &Tensor) -> Result<()> {
        ensure!(
            tensor.graph() == self.root.identity,
            Program,
            "the program uses {}, which belongs to another graph",
            tensor.describe()
        );
        Ok(())
    }

    fn access(&self, tensor: &Tensor, user: &str) -> Result<Access> {
        self.check_owns(tensor)?;
        let nests = tensor.nests_with_positions()?;
        let elements = Region::of_array(&nests, 0)?;
        check_mapped(&self.contents.variables, &elements, user)?;
        let transfers = Transfers::of_nests(&nests, tensor.element_type().size())?;
        Ok(Access { tensor: tensor.clone(), user: user.to_owned(), elements, transfers })
    }

    fn step_access(&self, tensor: &Tensor, step: &str) -> Result<Box<Access>> {
        Ok(Box::new(self.access(tensor, &format!("step {step:?}"))?))
    }

    fn host_accesses(
        &self,
        handles: &BTreeMap<String, Tensor>,
        direction: &str,
    ) -> Result<BTreeMap<String, Access>> {
        let access = |(handle, tensor): (&String, _)| {
            Ok((handle.clone(), self.access(tensor, &format!("host {direction} {handle:?}"))?))
        };
        handles.iter().map(access).collect()
    }

    fn copy(&self, source: &Tensor, destination: &Tensor, method: CopyMethod) -> Result<TensorCopy> {
        self.check_owns(source)?;
        self.check_owns(destination)?;
        let nests = pair(source, destination)?;
        let (read, written) = (Region::of_array(&nests, 0)?, Region::of_array(&nests, 1)?);
        let copy = TensorCopy {
            names: [source, destination].map(|tensor| tensor.name().to_owned()),
            element_size: source.element_type().size(),
            overlaps: read.overlaps(&written)?,
            nests,
            read,
            written,
            method,
        };
        destination.check_writeable(&copy.describe())?;
        Ok(copy)
    }

    fn host_copy(
        &self,
        stream: &DataStream,
        tensor: &Tensor,
        rows: Option<&Tensor>,
    ) -> Result<(String, Operation)> {
        ensure!(
            stream.graph() == self.root.identity,
            Program,
            "the program uses {}, which belongs to another graph",
            stream.describe()
        );
        let (from, to) = if stream.is_input() {
            (stream.handle(), tensor.name())
        } else {
            (tensor.name(), stream.handle())
        };
        let user = format!("the Copy from {from:?} to {to:?}");
        let copy = HostCopy {
            stream: stream.clone(),
            tensor: self.access(tensor, &user)?,
            rows: rows.map(|rows| self.access(rows, &user)).transpose()?,
        };
        if stream.is_input() {
            tensor.check_writeable(&user)?;
        }
        Ok((format!("copy {from} -> {to}"), Operation::HostCopy(Box::new(copy))))
    }

    fn cross_replica(&self, name: &str, legs: &[Leg]) -> Result<Operation> {
        let replicas = self.root.replication_factor.unwrap_or(1);
        let user = format!("step {name:?}");
        let mut copies = Vec::new();
        let (mut read, mut written) = (Region::default(), Region::default());
        for Leg { source, destination, pairs } in legs {
            let highest = pairs.iter().map(|&(from, to)| from.max(to)).max().unwrap_or(0);
            ensure!(
                highest < replicas,
                Program,
                "{user} names replica {highest}, but the graph has replicas 0 to {}",
                replicas - 1
            );
            let (source, destination) = (self.access(source, &user)?, self.access(destination, &user)?);
            destination.tensor.check_writeable(&user)?;
            for (all, side) in [(&mut read, &source), (&mut written, &destination)] {
                side.elements.blocks().iter().try_for_each(|block| all.push(block.clone()))?;
            }
            let nests = pair(&source.tensor, &destination.tensor)?;
            let transfers = Transfers::of_nests(&nests, source.tensor.element_type().size())?;
            copies.push(CrossCopy { source, destination, nests, transfers, pairs: pairs.clone() });
        }
        Ok(Operation::CrossReplica { copies, overlaps: read.overlaps(&written)? })
    }
}

impl TensorCopy {
    /// For messages.
    pub fn describe(&self) -> String {
        format!("the Copy from {:?} to {:?}", self.names[0], self.names[1])
    }
}
