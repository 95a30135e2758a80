//! The pass that turns plans and descriptions of work into cycles.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Context;
use super::code::{Access, Code, Node, Operation, SegmentId};
use super::plan::{Loads, Outside, Plan};
use crate::cost::host::TransferMethod;
use crate::cost::workers::{self, Copies, Workload};
use crate::cost::{
    self, Delays, EstimateSource, IpuSet, Phase, StepKind, TileTime, Timeline, exchange, links,
};
use crate::graph::{Argument, Batch, Column, CopyMethod, DataStream, LibrarySet, VertexSet};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::{Cycles, TileId};
use crate::support::per_tile::PerTile;
use crate::tensor::Tensor;
use crate::vertex::kernel::Declaration;

pub(crate) struct Costs {
    /// For each step.
    pub phases: Vec<Arc<[Phase]>>,
    /// For each segment. That of a store is a meeting of the IPUs which it times, and takes no time.
    pub segments: Vec<Delays>,
}

/// What the cycles of a user's vertex are worked out from.
pub(crate) struct VertexEstimate {
    pub tile: TileId,
    /// In turns of one worker or, if it uses all workers, in cycles.
    pub time: u64,
    pub all_workers: bool,
    pub source: EstimateSource,
    /// Whether the vertex gives its time at each call, so that `time` is only a fallback.
    pub is_reported: bool,
}

fn elements_in(batch: &Batch, vertex: usize) -> u64 {
    let of_argument =
        |argument: &Argument| argument.tensors().iter().map(Tensor::num_elements).sum::<usize>();
    let of_column = |column: &Column| match column {
        Column::Same(argument) => of_argument(argument),
        Column::Each(arguments) => of_argument(&arguments[vertex]),
        Column::Rows(tensor) => tensor.shape()[1..].iter().product(),
        Column::Scalars(..) => 0,
    };
    batch.columns.iter().fold(0, |sum, column| sum.saturating_add(of_column(column) as u64))
}

struct Timer<'a> {
    context: &'a Context<'a>,
    workloads: PerTile<Workload>,
    /// The steps of a long program mostly take the same time as earlier ones, so they share those lists.
    known_times: FxHashSet<Arc<[TileTime]>>,
    /// Each list of loads is timed once.
    timed_loads: FxHashMap<(*const Loads, &'static str, CopyMethod), Vec<Phase>>,
}

pub(super) fn find_costs(context: &Context, code: &Code, plans: &[Arc<Plan>]) -> Result<Costs> {
    let (known_times, timed_loads) = Default::default();
    let mut timer =
        Timer { context, workloads: PerTile::new(context.target.num_tiles()), known_times, timed_loads };
    let mut timed_plans = FxHashMap::<*const Plan, Arc<[Phase]>>::default();
    let mut phases = Vec::new();
    for (step, plan) in code.steps.iter().zip(plans) {
        context.watch.check()?;
        // Only built-in steps that do the same work share a plan.
        let known = timed_plans.entry(Arc::as_ptr(plan));
        phases.try_push(known.or_insert_with(|| timer.phases(&step.operation, plan).into()).clone())?;
    }

    let mut control = ControlFlow {
        context,
        code,
        phases,
        of_functions: vec![IpuSet::NONE; code.functions.len()],
        timed: Vec::new(),
    };
    for &function in code.callers_first.iter().rev() {
        control.of_functions[function] = control.ipus_of(&code.functions[function].node);
    }
    code.programs.iter().for_each(|program| _ = control.ipus_of(&program.node));
    let ControlFlow { phases, timed, .. } = control;

    let mut timeline = Timeline::new(context.target, &context.floorplan);
    let mut segments = Vec::new();
    for sites in &code.segments {
        let mut delays = Delays::none(context.target.num_ipus);
        for site in sites.clone() {
            context.watch.check()?;
            phases[code.sites[site].step].iter().for_each(|phase| timeline.add_to(&mut delays, phase));
        }
        timeline.align();
        segments.try_push(delays)?;
    }
    timed.into_iter().for_each(|(store, ipus)| segments[store.0].meet(ipus));
    Ok(Costs { phases, segments })
}

impl Context<'_> {
    /// Those of a user's compute set, in order.
    pub fn estimates<'s>(&'s self, set: &'s VertexSet) -> impl Iterator<Item = VertexEstimate> + 's {
        set.batches.iter().flat_map(move |batch| {
            let Declaration { all_workers, reports_time: is_reported, .. } = *batch.kind.declaration();
            batch.tiles.iter().enumerate().map(move |(vertex, &tile)| {
                let (time, source) = match batch.estimates.get(vertex) {
                    Some(given) => (given, EstimateSource::Given),
                    None => (
                        workers::guess(self.target, elements_in(batch, vertex), all_workers),
                        EstimateSource::Guessed,
                    ),
                };
                VertexEstimate { tile, time, all_workers, source, is_reported }
            })
        })
    }

    /// The IPU that holds a predicate or a counter.
    fn ipus_holding(&self, access: &Access) -> IpuSet {
        [self.target.ipu_of(access.first_tile(&self.contents.variables))].into_iter().collect()
    }
}

impl Timer<'_> {
    fn phases(&mut self, operation: &Operation, plan: &Plan) -> Vec<Phase> {
        let Context { target, floorplan, .. } = self.context;
        let mut phases = match (operation, plan.outside.as_deref()) {
            (Operation::Vertices(set), _) => {
                let compute = self.user_compute(&self.context.contents.compute_sets[*set]);
                self.around(compute, plan, CopyMethod::PieceByPiece)
            }
            (Operation::Library(set), _) => {
                self.around(self.library_compute(set, plan), plan, CopyMethod::Strided)
            }
            (Operation::Copies(copies), _) => {
                let is_strided = copies.iter().all(|copy| copy.method == CopyMethod::Strided);
                let method = if is_strided { CopyMethod::Strided } else { CopyMethod::PieceByPiece };
                [
                    self.round(&plan.inbound.loads, "", method),
                    self.round(&plan.outbound.loads, " (from buffer)", method),
                ]
                .concat()
            }
            (Operation::HostCopy(copy), Some(outside)) => self.host_copy(&copy.stream, outside),
            (Operation::CrossReplica { .. }, Some(outside)) => self.cross_replica(outside),
            (Operation::Sync, _) => vec![exchange::sync(target, floorplan)],
            (Operation::Abort { predicate: Some(predicate), .. }, _) => {
                vec![exchange::branch(target, floorplan, self.context.ipus_holding(predicate))]
            }
            // The cost of a test depends on what it steers, so `ControlFlow` gives it its phase.
            _ => Vec::new(),
        };
        for phase in &mut phases {
            match self.known_times.get(&phase.tiles) {
                Some(equal) => phase.tiles = equal.clone(),
                None => _ = self.known_times.insert(phase.tiles.clone()),
            }
        }
        phases
    }

    fn user_compute(&mut self, set: &VertexSet) -> Phase {
        let target = self.context.target;
        let mut source = EstimateSource::Modelled;
        for vertex in self.context.estimates(set) {
            source = source.max(vertex.source);
            self.workloads.at(vertex.tile).add(target, vertex.time, vertex.all_workers);
        }
        let busy = self.workloads.take().into_iter().map(|(tile, workload)| (tile, workload.cycles(target)));
        Phase { source, ..Phase::local(target, StepKind::Compute, busy) }
    }

    fn library_compute(&self, set: &LibrarySet, plan: &Plan) -> Phase {
        let target = self.context.target;
        let mut busy: Vec<(TileId, Cycles)> = (set.schedule.vertices.iter().zip(&plan.regions))
            .map(|(vertex, &regions)| (vertex.tile, cost::ops::vertex(target, &vertex.work, regions)))
            .collect();
        busy.sort_unstable();
        Phase::local(target, StepKind::Compute, busy)
    }

    fn around(&mut self, compute: Phase, plan: &Plan, method: CopyMethod) -> Vec<Phase> {
        let inputs = self.round(&plan.inbound.loads, " (inputs)", method);
        [inputs, vec![compute], self.round(&plan.outbound.loads, " (outputs)", method)].concat()
    }

    fn round(&mut self, loads: &Arc<Loads>, suffix: &'static str, method: CopyMethod) -> Vec<Phase> {
        let Context { target, floorplan, root, .. } = self.context;
        let copying = |copies: &[(TileId, Copies)], suffix, method| {
            let busy = copies.iter().map(|(tile, copies)| (*tile, copies.cycles(target, method)));
            let bytes = copies.iter().map(|(_, copies)| copies.bytes as u64).sum();
            (!copies.is_empty()).then(|| Phase {
                suffix,
                bytes,
                ..Phase::local(target, StepKind::Copy, busy)
            })
        };
        let time = || {
            let mut exchanges = Vec::new();
            if !loads.on_links.is_empty() {
                // Each replica puts the same load on the links.
                let in_replica = |first: usize| {
                    loads
                        .flows
                        .iter()
                        .map(move |(&(from, to), &packets)| ((first + from, first + to), packets))
                };
                let flows = (0..root.system.num_ipus).step_by(target.num_ipus).flat_map(in_replica).collect();
                exchanges.push(Phase {
                    suffix,
                    ..links::phase(&root.system, target, floorplan, &loads.on_links, &flows)
                });
            }
            if !loads.on_chip.is_empty() {
                exchanges.push(Phase { suffix, ..exchange::phase(target, floorplan, &loads.on_chip) });
            }
            if let Some(last) = exchanges.last_mut() {
                last.tile_traffic = loads.tile_traffic[..].into();
            }
            // Only a regular stride is ever packed.
            copying(&loads.packing, " (packing)", CopyMethod::Strided)
                .into_iter()
                .chain(exchanges)
                .chain(copying(&loads.copies, suffix, method))
                .collect()
        };
        self.timed_loads.entry((Arc::as_ptr(loads), suffix, method)).or_insert_with(time).clone()
    }

    fn cross_replica(&self, outside: &Outside) -> Vec<Phase> {
        let Context { target, floorplan, root, .. } = self.context;
        let mut phases = Vec::new();
        if !outside.flows.is_empty() {
            phases.push(links::phase(&root.system, target, floorplan, &outside.on_links, &outside.flows));
        }
        if !outside.on_chip.is_empty() {
            let bytes = outside.bytes_only_on_chip;
            phases.push(Phase { bytes, ..exchange::phase(target, floorplan, &outside.on_chip) });
        }
        phases
    }

    fn host_copy(&self, stream: &DataStream, Outside { host_bytes, .. }: &Outside) -> Vec<Phase> {
        let Context { target, floorplan, .. } = self.context;
        if host_bytes.is_empty() {
            return Vec::new();
        }
        let method = TransferMethod::of(stream);
        let mut phases = vec![method.over_the_link(target, floorplan, host_bytes)];
        phases.extend(method.over_the_fabric(target, floorplan, host_bytes));
        if !stream.is_input() {
            phases.reverse();
        }
        phases
    }
}

/// Finds the IPUs that take part in each branch and each timed stretch, since only those have to meet for it.
struct ControlFlow<'a> {
    context: &'a Context<'a>,
    code: &'a Code,
    phases: Vec<Arc<[Phase]>>,
    of_functions: Vec<IpuSet>,
    /// The store of each timed stretch, with the IPUs that meet at its ends.
    timed: Vec<(SegmentId, IpuSet)>,
}

impl ControlFlow<'_> {
    fn ipus_of(&mut self, node: &Node) -> IpuSet {
        match node {
            Node::Straight(segment) => {
                let phases = self
                    .code
                    .sites_of(*segment)
                    .flat_map(|site| self.phases[self.code.sites[site].step].iter());
                phases.fold(IpuSet::NONE, |ipus, phase| ipus | phase.ipus)
            }
            Node::Sequence(nodes) => nodes.iter().fold(IpuSet::NONE, |ipus, node| ipus | self.ipus_of(node)),
            Node::Repeat { body, .. } => self.ipus_of(body),
            Node::While { condition, test, body, .. } => {
                let steered = self.ipus_of(condition) | self.ipus_of(body);
                self.time_test(*test, steered)
            }
            Node::Switch { test, branches, .. } => {
                let steered = branches.iter().fold(IpuSet::NONE, |ipus, branch| ipus | self.ipus_of(branch));
                self.time_test(*test, steered)
            }
            Node::Call { function, .. } => self.of_functions[*function],
            Node::Timed { body, store } => {
                let ipus = self.ipus_of(body) | self.ipus_holding(*store);
                self.timed.push((*store, ipus));
                ipus
            }
        }
    }

    fn ipus_holding(&self, segment: SegmentId) -> IpuSet {
        self.context.ipus_holding(self.code.lone_access(segment))
    }

    fn time_test(&mut self, test: SegmentId, steered: IpuSet) -> IpuSet {
        let ipus = steered | self.ipus_holding(test);
        self.phases[self.code.lone_step(test)] =
            [exchange::branch(self.context.target, &self.context.floorplan, ipus)].into();
        ipus
    }
}
