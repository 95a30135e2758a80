//! Reduce-scatter and all-gather round a ring, whether its members are IPUs or replicas.
//!
//! Each of `n` members holds `n` pieces. To describe all members with one program, we number the pieces relative to
//! their holder: slot `d` means piece `p + d`, modulo `n`, at every member `p`. A hop round the ring is then a copy
//! from one slot to another. The table shows which piece each member has in two of the slots:
//!
//! ```text
//!   member:   0  1  2  3
//!   slot 2:   2  3  0  1     a clockwise hop takes each piece to the next member,
//!   slot 1:   1  2  3  0     where it is in the next slot down
//! ```

use std::ops::Range;

use super::{CollectiveOperator, CollectiveOptions, Method};
use crate::compile::{Options, compile};
use crate::graph::{Graph, LinearMapping, Program, Sequence};
use crate::ops::builder::Builder;
use crate::ops::{BinaryOp, Expr};
use crate::support::error::{Result, ensure};
use crate::support::ids::Cycles;
use crate::support::observer::{Unobserved, Watch};
use crate::tensor::{Tensor, concat};

/// Which part of each piece travels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Whole,
    FirstHalf,
    SecondHalf,
}

impl Part {
    pub fn of(self, piece: &Tensor) -> Result<Tensor> {
        match self {
            Part::Whole => Ok(piece.clone()),
            Part::FirstHalf => piece.slice(..piece.num_elements() / 2, 0),
            Part::SecondHalf => piece.slice(piece.num_elements() / 2.., 0),
        }
    }
}

/// Data that goes to the next member in a direction, which is 1 or -1.
pub(super) struct Hop {
    pub direction: isize,
    pub part: Part,
    /// The slot that it leaves.
    pub from: isize,
    /// Where it lands: laid out like slot `from - direction`.
    pub into: Tensor,
}

/// A variable of `scratch` with the type, shape and tiles that `tensor` has in `graph`.
pub(super) fn twin_in(scratch: &Graph, graph: &Graph, tensor: &Tensor) -> Result<Tensor> {
    scratch.add_mapped_variable(
        tensor.element_type(),
        tensor.shape(),
        graph.tile_map_of(tensor)?,
        tensor.name(),
    )
}

pub(super) trait Ring {
    /// The same ring, over twins in `scratch` of its variables in `graph`.
    fn copied_to(&self, scratch: &Graph, graph: &Graph) -> Result<Box<dyn Ring>>;

    fn members(&self) -> usize;

    /// A flat view.
    fn slot(&self, slot: isize, part: Part) -> Result<Tensor>;

    /// Makes the hops together, in one exchange.
    fn exchange(&self, name: &str, hops: Vec<Hop>) -> Result<Program>;
}

/// A part of each piece makes so many hops in a direction.
#[derive(Clone, Copy)]
pub(super) struct Chain {
    pub direction: isize,
    pub hops: usize,
    pub part: Part,
}

/// The longest comes first.
fn chains(method: Method, members: usize) -> Vec<Chain> {
    let clockwise = Chain { direction: 1, hops: members - 1, part: Part::Whole };
    let anticlockwise = Chain { direction: -1, ..clockwise };
    match method {
        Method::Auto | Method::ClockwiseRing => vec![clockwise],
        Method::AnticlockwiseRing => vec![anticlockwise],
        Method::BidirectionalRingPair => {
            vec![
                Chain { part: Part::FirstHalf, ..clockwise },
                Chain { part: Part::SecondHalf, ..anticlockwise },
            ]
        }
        Method::MeetInMiddleRing => {
            vec![Chain { hops: members / 2, ..clockwise }, Chain { hops: (members - 1) / 2, ..anticlockwise }]
        }
    }
}

/// One way round the ring.
#[derive(Clone, Copy)]
pub(super) enum Pass {
    /// Leaves each member's own piece, slot 0, combined from all.
    ReduceScatter(BinaryOp),
    /// Spreads slot 0 to all.
    AllGather,
}

impl Builder<'_> {
    /// The step at which pieces are `distance` from their owners, or come to be.
    fn ring_step(&mut self, ring: &dyn Ring, pass: Pass, chains: &[Chain], distance: usize) -> Result<()> {
        let (mut hops, mut sums) = (Vec::new(), Vec::new());
        for &Chain { direction, part, .. } in chains.iter().filter(|chain| distance <= chain.hops) {
            let from = if let Pass::AllGather = pass {
                -direction * (distance as isize - 1)
            } else {
                direction * distance as isize
            };
            let mut into = ring.slot(from - direction, part)?;
            if let Pass::ReduceScatter(_) = pass {
                let received = self.graph.clone_tensor(&into, &format!("{}/received", self.name))?;
                sums.push((std::mem::replace(&mut into, received.clone()), received));
            }
            hops.push(Hop { direction, part, from, into });
        }
        let Pass::ReduceScatter(op) = pass else {
            return self.steps.add(ring.exchange(&format!("{}/gather", self.name), hops)?);
        };
        self.steps.add(ring.exchange(&format!("{}/scatter", self.name), hops)?)?;
        self.part("combine", |builder| match &sums[..] {
            [(own, first), (same, second)] if distance == 1 && chains[0].part == Part::Whole => {
                builder.map_into(&Expr::binary(op, Expr::binary(op, first, own), second), same)
            }
            _ => {
                let (own, received): (Vec<_>, Vec<_>) = sums.iter().cloned().unzip();
                let own = concat(&own, 0)?;
                builder.map_into(&Expr::binary(op, concat(&received, 0)?, &own), &own)
            }
        })
    }

    /// Compiles the first, a middle and the last step of each pass, on a graph that has only the ring.
    fn ring_cycles(&self, ring: &dyn Ring, passes: &[Pass], method: Method) -> Result<Cycles> {
        let graph = self.graph.scratch();
        let ring = &*ring.copied_to(&graph, self.graph)?;
        let chains = chains(method, ring.members());
        let steps = chains[0].hops;
        let mut programs = Vec::new();
        let mut counts = Vec::new();
        let samples =
            [(1, steps.min(1)), (steps, steps.saturating_sub(1).min(1)), (2, steps.saturating_sub(2))];
        for (&pass, (distance, count)) in passes
            .iter()
            .flat_map(|pass| samples.map(|sample| (pass, sample)))
            .filter(|(_, sample)| sample.1 > 0)
        {
            let mut builder = Builder {
                graph: &graph,
                replica: graph.whole_replica(),
                name: self.name.clone(),
                steps: Sequence::new(),
            };
            builder.ring_step(ring, pass, &chains, distance)?;
            programs.push(builder.steps);
            counts.push(count as u64);
        }
        let watch = Watch::new(&Unobserved, "compiling");
        let executable = compile(&graph, &programs.into_iter().collect(), Options::ESTIMATING, &watch)?;
        // Each of these programs is one straight run.
        let mut clocks = vec![Cycles(0); executable.target.num_ipus];
        for (delays, count) in executable.costs.segments.iter().zip(counts) {
            delays.repeated(count).apply(&mut clocks);
        }
        Ok(clocks.into_iter().max().unwrap_or_default())
    }

    fn cheapest_method(&self, ring: &dyn Ring, passes: &[Pass]) -> Result<Method> {
        let mut cheapest = (Cycles(u64::MAX), Method::ClockwiseRing);
        for method in [
            Method::ClockwiseRing,
            Method::AnticlockwiseRing,
            Method::BidirectionalRingPair,
            Method::MeetInMiddleRing,
        ] {
            cheapest =
                std::cmp::min_by_key(cheapest, (self.ring_cycles(ring, passes, method)?, method), |cost| {
                    cost.0
                });
        }
        Ok(cheapest.1)
    }

    /// Returns the chains that it has taken, of which a lone member has none.
    pub(super) fn go_round(
        &mut self,
        ring: &dyn Ring,
        passes: &[Pass],
        method: Method,
    ) -> Result<Vec<Chain>> {
        if ring.members() == 1 {
            return Ok(Vec::new());
        }
        let method = if method == Method::Auto { self.cheapest_method(ring, passes)? } else { method };
        let chains = chains(method, ring.members());
        let hops = chains[0].hops;
        for &pass in passes {
            for step in 0..hops {
                let distance = if let Pass::AllGather = pass { step + 1 } else { hops - step };
                self.ring_step(ring, pass, &chains, distance)?;
            }
        }
        Ok(chains)
    }

    /// Reduces `work`, all that the ring's members hold, into slot 0 or, if it `gathers`, into all slots.
    pub(super) fn reduce_round(
        &mut self,
        ring: &dyn Ring,
        work: &Tensor,
        op: CollectiveOperator,
        hop: Option<BinaryOp>,
        gathers: bool,
        options: &CollectiveOptions,
    ) -> Result<Vec<Chain>> {
        let Some(hop) = hop else { return Ok(Vec::new()) };
        if let Some(squares) = op.before_hops(work) {
            self.part("square", |builder| builder.map_into(&squares, work))?;
        }
        let passes = [Pass::ReduceScatter(hop), Pass::AllGather];
        let chains = self.go_round(ring, &passes[..1 + usize::from(gathers)], options.method)?;
        let combined = if gathers { work.clone() } else { ring.slot(0, Part::Whole)? };
        if let Some(means) = op.after_hops(&combined, ring.members()) {
            self.part("mean", |builder| builder.map_into(&means, &combined))?;
        }
        Ok(chains)
    }
}

/// The tiles of one of a graph's IPUs.
pub(super) fn on_ipu(graph: &Graph, ipu: usize) -> Result<Graph> {
    let tiles = graph.target().tiles_per_ipu;
    graph.create_virtual_graph(ipu * tiles..graph.target().num_tiles().min((ipu + 1) * tiles))
}

/// The links set a ring's pace, so a tile can take this much of a piece before adding it up matters.
const BYTES_WORTH_A_TILE: usize = 4096;
/// But its shares of all the pieces stay within this part of its memory, where they can.
const MEMORY_DIVISOR: usize = 8;

/// Spreads each half of one of `pieces` over half of a graph's tiles.
pub(super) fn spread(graph: &Graph, piece: &Tensor, pieces: usize) -> Result<()> {
    let tiles = graph.target().num_tiles();
    let bytes = BYTES_WORTH_A_TILE.min(graph.target().bytes_per_tile() / MEMORY_DIVISOR / pieces);
    let options = LinearMapping {
        min_elements_per_tile: Some(bytes / piece.element_type().size()),
        ..LinearMapping::default()
    };
    graph.create_virtual_graph(0..tiles.div_ceil(2))?.map_linearly(&Part::FirstHalf.of(piece)?, &options)?;
    graph.create_virtual_graph(tiles / 2..tiles)?.map_linearly(&Part::SecondHalf.of(piece)?, &options)
}

/// For each of a graph's IPUs, the ranges of the flattened tensor that lie on it.
pub(super) fn ranges_by_ipu(graph: &Graph, tensor: &Tensor) -> Result<Vec<Vec<Range<usize>>>> {
    let mapping = graph.get_tile_mapping(tensor)?;
    let mapped: usize = mapping.iter().flatten().map(|range| range.len()).sum();
    ensure!(
        mapped == tensor.num_elements(),
        TileMapping,
        "a collective needs all of {} to be mapped first",
        tensor.describe()
    );
    let join = |tiles: &[Vec<Range<usize>>]| {
        let mut ranges = tiles.concat();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.chunk_by(|a, b| a.end == b.start).map(|run| run[0].start..run[run.len() - 1].end).collect()
    };
    Ok(mapping.chunks(graph.target().tiles_per_ipu).map(join).collect())
}

/// Some ranges of a tensor, flattened and joined.
pub(super) fn select(tensor: &Tensor, ranges: &[Range<usize>]) -> Result<Tensor> {
    let flat = tensor.flatten()?;
    concat(
        &ranges
            .iter()
            .chain([&(0..0)])
            .map(|range| flat.slice(range.clone(), 0))
            .collect::<Result<Vec<_>>>()?,
        0,
    )
}
