//! The pass that plans every movement of data: for fields, Copies, links, replicas and the host.
//!
//! There is one plan for each step. The cost pass reads its [`Loads`], and checked mode carries out its [`Moves`]:
//!
//! ```text
//!   blocks of variables --locate--> moves between places --route--> packing, messages, copies --traffic--> loads
//! ```

mod buffers;
mod copies;
mod fields;
mod locate;
mod moves;
mod route;
#[cfg(test)]
mod tests;
mod traffic;

use std::hash::Hash;
use std::sync::Arc;

pub(super) use locate::check_mapped;
pub(crate) use moves::{Area, Move, Place};
use rustc_hash::{FxHashMap, FxHashSet};

use self::buffers::Buffers;
use self::locate::Locator;
use self::route::Router;
use super::Context;
use super::code::{Code, Operation};
use super::uses::Uses;
use super::vertices::Vertices;
use crate::cost::workers::Copies;
use crate::cost::{BinnedTraffic, exchange, links};
use crate::graph::{LibrarySet, Schedule, TileMap};
use crate::support::error::Result;
use crate::support::ids::{TileId, VarId};
use crate::support::memory_report::Footprint;
use crate::support::per_tile::PerTile;
use crate::tensor::Nest;
use crate::vertex::kernel::{FieldFormat, Mode};

/// What the moves of a round ask of each tile. Each list is in order of tile, and leaves out those that are idle.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Loads {
    pub packing: Vec<(TileId, Copies)>,
    pub on_links: Vec<(TileId, links::Load)>,
    /// Between the IPUs of one replica.
    pub flows: links::Flows,
    pub on_chip: Vec<(TileId, exchange::Load)>,
    pub copies: Vec<(TileId, Copies)>,
    /// Those that send and receive.
    pub instructions: Vec<(TileId, u64)>,
    pub tile_traffic: BinnedTraffic,
}

/// The moves of a round, in the order in which they happen. Only checked mode keeps them.
#[derive(Clone, Default)]
pub(crate) struct Moves {
    pub packing: Vec<Move>,
    /// They are whole words.
    pub messages: Vec<Move>,
    pub copies: Vec<Move>,
}

/// How much of a variable a round moves, counted once for each tile that receives it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moved {
    pub bytes: u64,
    /// The contiguous stretches in which those bytes come.
    pub runs: u64,
}

/// One exchange, with the copies within tiles before and after it.
#[derive(Clone, Default)]
pub(crate) struct Round {
    pub loads: Arc<Loads>,
    pub moves: Moves,
}

/// Where a tensor of a field lies for its vertex: stretches of the vertex's tile, each with its bytes, in order.
pub(crate) type Pieces = Vec<(Place, usize)>;

/// What a step sends out of its replica, and takes into it.
#[derive(Clone, Default)]
pub(crate) struct Outside {
    /// The bytes that each tile has in a transfer to or from the host.
    pub host_bytes: Vec<(TileId, usize)>,
    pub on_links: Vec<(TileId, links::Load)>,
    /// What a replica copies to itself, within each IPU.
    pub on_chip: Vec<(TileId, exchange::Load)>,
    /// The bytes of that which go to no other replica. The rest are counted on the links, so that each counts once.
    pub bytes_only_on_chip: u64,
    /// Between the IPUs of the whole system.
    pub flows: links::Flows,
    pub instructions: Vec<(TileId, u64)>,
    /// For each tensor, the moves from the tiles to [`Area::OUTSIDE`]. Only checked mode keeps them.
    pub departures: Vec<Vec<Move>>,
    /// For each tensor, the moves from there to the tiles.
    pub arrivals: Vec<Vec<Move>>,
}

#[derive(Clone, Default)]
pub(crate) struct Plan {
    /// Before the vertices run. A Copy is this round alone, unless it overlaps itself.
    pub inbound: Round,
    /// After they have run.
    pub outbound: Round,
    pub outside: Option<Box<Outside>>,
    /// The variables that the inbound round reads, each with what it moves of them. Where steps share a plan,
    /// these are the variables of the first of them.
    pub moved: Vec<(VarId, Moved)>,
    /// Each tile's bytes of messages and assembled fields, which last for the step.
    pub buffers: Arc<Footprint>,
    /// For each vertex of a built-in operation, how many separate stretches of its tile it goes through.
    pub regions: Vec<u32>,
    /// For each tensor of each vertex, in order. Only checked mode keeps them.
    pub fields: Vec<Pieces>,
}

/// All that the plan of a built-in step depends on.
#[derive(PartialEq, Eq, Hash)]
struct PlanProblem {
    schedule: *const Schedule,
    fields: Vec<FieldFormat>,
    /// For each slot: its variable's mapping, its offset, and the first slot that has the same variable.
    slots: Vec<(Arc<TileMap>, usize, usize)>,
}

struct Planner<'a> {
    context: &'a Context<'a>,
    locator: Locator<'a>,
    inbound: Router<'a>,
    outbound: Router<'a>,
    buffers: Buffers<'a>,
    /// The moves of the field or the receiver at hand.
    moves: Vec<Move>,
    /// Kept only so that its table is not made anew for each Copy.
    parts: PerTile<Vec<Nest>>,
    /// The steps of a long program mostly ask the same of each tile as earlier ones, so they share those lists.
    known_loads: FxHashSet<Arc<Loads>>,
    known_buffers: FxHashSet<Arc<Footprint>>,
}

/// The plan of each step.
pub(super) fn plan_exchanges(context: &Context, code: &Code, uses: &[Uses]) -> Result<Vec<Arc<Plan>>> {
    let (moves, known_loads, known_buffers) = Default::default();
    let mut planner = Planner {
        context,
        locator: Locator::new(&context.contents.variables),
        inbound: Router::new(context),
        outbound: Router::new(context),
        buffers: Buffers::new(context.target),
        moves,
        parts: PerTile::new(context.target.num_tiles()),
        known_loads,
        known_buffers,
    };
    let size = |operation| context.vertices_of(operation).map_or(1, Vertices::len) as u64;
    context.watch.expect(Some(code.steps.iter().map(|step| size(&step.operation)).sum()));
    let mut solved = FxHashMap::<PlanProblem, Arc<Plan>>::default();
    let mut plans = Vec::new();
    for (step, uses) in code.steps.iter().zip(uses) {
        context.watch.check()?;
        let problem = match &step.operation {
            // The moves that checked mode keeps name their variables, so they serve one step only.
            Operation::Library(set) if context.options.mode == Mode::Fast => Some(context.problem(set)),
            _ => None,
        };
        let plan = match problem.as_ref().and_then(|problem| solved.get(problem)) {
            Some(known) => known.clone(),
            None => Arc::new(planner.plan(&step.operation, uses)?),
        };
        solved.extend(problem.map(|problem| (problem, plan.clone())));
        plans.push(plan);
        context.watch.advance(size(&step.operation));
    }
    Ok(plans)
}

impl Context<'_> {
    fn problem(&self, set: &LibrarySet) -> PlanProblem {
        let mut first_slots = FxHashMap::default();
        let mut slots = Vec::new();
        for (slot, binding) in set.bindings.iter().enumerate() {
            let map = self.contents.variables[binding.var.index()].map.clone();
            slots.push((map, binding.offset, *first_slots.entry(binding.var).or_insert(slot)));
        }
        PlanProblem { schedule: Arc::as_ptr(&set.schedule), fields: set.kind.formats(), slots }
    }
}

impl Planner<'_> {
    fn plan(&mut self, operation: &Operation, uses: &Uses) -> Result<Plan> {
        let mut plan = Plan::default();
        match operation {
            Operation::Vertices(set) => {
                self.plan_fields(&self.context.contents.compute_sets[*set], uses, &mut plan)?
            }
            Operation::Library(set) => self.plan_regions(set, uses, &mut plan)?,
            Operation::Copies(copies) => self.plan_copies(copies)?,
            Operation::HostCopy(copy) => plan.outside = Some(Box::new(self.plan_host_copy(copy)?)),
            Operation::CrossReplica { copies, overlaps } => {
                plan.outside = Some(Box::new(self.plan_cross_replica(copies, *overlaps)?))
            }
            _ => {}
        }
        plan.moved = self.inbound.moved.drain().collect();
        plan.moved.sort_unstable_by_key(|&(var, _)| var);
        self.outbound.moved.clear();
        for (round, router) in
            [(&mut plan.inbound, &mut self.inbound), (&mut plan.outbound, &mut self.outbound)]
        {
            let (loads, moves) = router.finish()?;
            *round = Round { loads: shared(&mut self.known_loads, loads), moves };
        }
        plan.buffers = shared(&mut self.known_buffers, self.buffers.finish());
        Ok(plan)
    }

    fn keeps_moves(&self) -> bool {
        self.context.options.mode == Mode::Checked
    }
}

/// The known value that equals `value`, which becomes known if none does.
fn shared<T: Eq + Hash>(known: &mut FxHashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        known.insert(value.clone());
        value
    })
}
