//! Choosing how to split a matrix product over the tiles, and over time.

use std::fmt;

use crate::cost::exchange::{transfer, words};
use crate::cost::ops::{MatrixUnit, partial_sums};
use crate::cost::workers::launch;
use crate::graph::Graph;
use crate::numeric::Type;
use crate::support::error::Result;
use crate::support::ids::Cycles;
use crate::target::{Floorplan, Target};

/// Something for each of the groups, the rows, the inner dimension and the columns.
pub(super) type Axes<T> = [T; 4];
pub(super) const GROUPS: usize = 0;
pub(super) const ROWS: usize = 1;
pub(super) const INNER: usize = 2;
pub(super) const COLUMNS: usize = 3;

/// The numbers of serial steps that are tried for each dimension.
const SERIAL_SPLITS: [usize; 12] = [1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64];
/// And the most in all.
const MAX_SERIAL_STEPS: usize = 256;

pub(super) struct MatMulProblem<'a> {
    pub target: &'a Target,
    pub sizes: Axes<usize>,
    pub inputs: Type,
    pub partials: Type,
    pub output: Type,
    /// The bytes of temporaries that a tile may hold.
    pub budget: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MatMulPlan {
    /// Steps one after another. The inner dimension has one.
    pub serial: Axes<usize>,
    /// Tiles side by side, within a step.
    pub parallel: Axes<usize>,
    /// Pieces are multiples of these, where the size allows.
    pub grains: Axes<usize>,
    cycles: Cycles,
    bytes: usize,
}

impl fmt::Display for MatMulPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Splits of the groups, the rows, the inner dimension and the columns")?;
        writeln!(f, "  over tiles: {:?}\n  over time:  {:?}", self.parallel, self.serial)?;
        writeln!(f, "Estimated cycles: {}\nTemporary bytes on a tile: {}", self.cycles.0, self.bytes)
    }
}

fn largest_piece(len: usize, grain: usize, pieces: usize) -> usize {
    len.min(grain * len.div_ceil(grain).div_ceil(pieces))
}

/// The numbers of pieces that each make the largest piece smaller than one fewer does, with its length.
fn useful_splits(len: usize, grain: usize, most: usize) -> Vec<(usize, usize)> {
    let mut splits: Vec<_> = (1..=most.min(len.div_ceil(grain)))
        .map(|pieces| (pieces, largest_piece(len, grain, pieces)))
        .collect();
    splits.dedup_by_key(|split| split.1);
    splits
}

impl MatMulProblem<'_> {
    pub fn result_shape(&self, left_shape: &[usize]) -> Vec<usize> {
        [&left_shape[..left_shape.len() - 1], &[self.sizes[COLUMNS]]].concat()
    }

    pub fn unit(&self) -> MatrixUnit {
        MatrixUnit::new(self.target, self.inputs, self.partials)
    }

    /// [`MatMulProblem::search`], done once for all equal products of a graph.
    pub fn plan(&self, graph: &Graph) -> Result<MatMulPlan> {
        let machine = (self.target.num_tiles(), self.target.tiles_per_ipu, self.budget);
        graph.remembered((self.sizes, self.inputs, self.partials, machine), |_| Ok(self.search()))
    }

    /// The cycles and the temporary bytes of one step in which each tile has `block`.
    fn step_cost(
        &self,
        unit: &MatrixUnit,
        superstep: Cycles,
        block: Axes<usize>,
        inner_split: usize,
    ) -> (Cycles, usize) {
        let [groups, rows, inner, columns] = block;
        let inputs = groups * inner * (rows + columns) * self.inputs.size();
        let results = groups * rows * columns;
        let partials = results * self.partials.size();
        let multiply = superstep
            + transfer(self.target, words(inputs))
            + unit.product(self.target, self.inputs, block, self.sizes[INNER]);
        if inner_split == 1 {
            return (multiply, inputs + partials);
        }
        let share = results.div_ceil(inner_split);
        let gathered = share * inner_split;
        let add = superstep
            + transfer(self.target, words(gathered * self.partials.size()))
            + partial_sums(self.target, self.partials, gathered, share);
        (multiply + add, partials + inputs.max(partials))
    }

    /// The fastest plan within the budget or, if none is, the smallest.
    fn search(&self) -> MatMulPlan {
        let unit = self.unit();
        let floorplan = Floorplan::new(self.target);
        let tiles = self.target.num_tiles();
        let superstep = floorplan.last_release() + floorplan.worst_latency() + launch(self.target);
        let rank = |plan: &MatMulPlan| (plan.bytes.saturating_sub(self.budget), plan.cycles);
        let splits = |axis: usize| SERIAL_SPLITS.into_iter().filter(move |&steps| steps <= self.sizes[axis]);
        let mut serials: Vec<Axes<usize>> = splits(GROUPS)
            .flat_map(|g| splits(ROWS).flat_map(move |m| splits(COLUMNS).map(move |n| [g, m, 1, n])))
            .collect();
        let steps = |serial: &Axes<usize>| serial.iter().product::<usize>();
        serials.retain(|serial| steps(serial) <= MAX_SERIAL_STEPS);
        serials.sort_by_key(steps);

        let mut best = MatMulPlan {
            serial: [1; 4],
            parallel: [1; 4],
            grains: [1; 4],
            cycles: Cycles(u64::MAX),
            bytes: usize::MAX,
        };
        let mut first_fit = None;
        for serial in serials {
            // Far more steps than it takes to fit only add overhead.
            if first_fit.is_some_and(|fewest| steps(&serial) > 2 * fewest) {
                break;
            }
            for grains in [[1, 1, unit.depth, unit.width], [1, unit.width, unit.depth, 1]] {
                let [gs, ms, ks, ns] = std::array::from_fn(|axis| {
                    useful_splits(
                        largest_piece(self.sizes[axis], grains[axis], serial[axis]),
                        grains[axis],
                        tiles,
                    )
                });
                let within = |splits: &'_ [(usize, usize)], used: usize| {
                    splits.partition_point(|split| split.0 * used <= tiles)
                };
                for (&g, &k) in gs.iter().flat_map(|g| ks[..within(&ks, g.0)].iter().map(move |k| (g, k))) {
                    for &m in &ms[..within(&ms, g.0 * k.0)] {
                        for &n in &ns[..within(&ns, g.0 * k.0 * m.0)] {
                            let (cycles, bytes) = self.step_cost(&unit, superstep, [g.1, m.1, k.1, n.1], k.0);
                            let plan = MatMulPlan {
                                serial,
                                parallel: [g.0, m.0, k.0, n.0],
                                grains,
                                cycles: cycles * steps(&serial) as u64,
                                bytes,
                            };
                            best = std::cmp::min_by_key(best, plan, rank);
                        }
                    }
                }
            }
            first_fit = first_fit.or((best.bytes <= self.budget).then(|| steps(&serial)));
        }
        best
    }
}
