//! Choosing how to split a product or a convolution over the tiles, and over time.

use std::fmt;

use super::Sliding;
use crate::cost::exchange::{WORD_BYTES, transfer, words};
use crate::cost::ops::partial_sums;
use crate::cost::products::{self, MatrixUnit};
use crate::cost::workers::launch;
use crate::graph::Graph;
use crate::numeric::Type;
use crate::support::error::{Result, ensure, fail};
use crate::support::ids::Cycles;
use crate::target::{Floorplan, Target, TargetType};
use crate::vertex::work::ProductWork;

/// Something for each of the groups, the rows, the inner dimension and the columns.
pub(in crate::ops) type Axes<T> = [T; 4];
pub(in crate::ops) const GROUPS: usize = 0;
pub(in crate::ops) const ROWS: usize = 1;
pub(in crate::ops) const INNER: usize = 2;
pub(in crate::ops) const COLUMNS: usize = 3;

/// In a convolution the rows are a batch and a field, and the inner dimension is channels and a kernel. So each of
/// the four has a first length, and three more that are 1 in a matmul.
pub(in crate::ops) type Lengths = [usize; 4];

pub(in crate::ops) const fn plain(len: usize) -> Lengths {
    [len, 1, 1, 1]
}

/// The numbers of serial steps that are tried for each dimension.
const SERIAL_SPLITS: [usize; 12] = [1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64];
/// And the most in all.
const MAX_SERIAL_STEPS: usize = 256;
/// A convolution adds up its partial results in one stage, which takes a message from each of so many tiles at most.
const MOST_LAYERS: usize = 256;

/// All that a plan depends on, apart from the chip.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::ops) struct Problem {
    pub sizes: Axes<Lengths>,
    /// Of a convolution, whose result is spread evenly over the tiles. That of a matmul stays where it is made.
    pub sliding: Option<[Sliding; 3]>,
    pub inputs: Type,
    pub partials: Type,
    pub output: Type,
    /// The bytes of temporaries that a tile may hold.
    budget: usize,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Plan {
    /// Steps one after another. The inner dimension has one.
    pub serial: Axes<Lengths>,
    /// Tiles side by side, within a step.
    pub parallel: Axes<Lengths>,
    /// Pieces of the first lengths are multiples of these, where the size allows.
    pub grains: Axes<usize>,
    method: products::Method,
    cycles: Cycles,
    bytes: usize,
}

pub(in crate::ops) fn volumes(lengths: Axes<Lengths>) -> Axes<usize> {
    lengths.map(|lengths| lengths.iter().product())
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Splits of the groups, the rows, the inner dimension and the columns")?;
        writeln!(f, "  over tiles: {:?}\n  over time:  {:?}", volumes(self.parallel), volumes(self.serial))?;
        writeln!(f, "Method: {:?}", self.method)?;
        writeln!(f, "Estimated cycles: {}\nTemporary bytes on a tile: {}", self.cycles.0, self.bytes)
    }
}

fn largest_piece(len: usize, grain: usize, pieces: usize) -> usize {
    len.min(grain * len.div_ceil(grain).div_ceil(pieces))
}

/// One way to cut one of the four dimensions.
#[derive(Clone, Copy)]
struct Split {
    pieces: usize,
    counts: Lengths,
    /// Of the largest piece.
    sizes: Lengths,
}

/// The splits that each make `burden` smaller than any with fewer pieces does, in order of their pieces.
fn useful_splits(
    lengths: Lengths,
    grain: usize,
    most: usize,
    burden: impl Fn(Lengths) -> usize,
) -> Vec<Split> {
    let mut splits = vec![Split { pieces: 1, counts: [1; 4], sizes: lengths }];
    for (axis, len) in lengths.into_iter().enumerate().filter(|(_, len)| *len > 1) {
        let grain = if axis == 0 { grain } else { 1 };
        let mut own: Vec<_> = (1..=most.min(len.div_ceil(grain)))
            .map(|count| (count, largest_piece(len, grain, count)))
            .collect();
        own.dedup_by_key(|(_, size)| *size);
        let cut = |split: &Split, &(count, size): &(usize, usize)| {
            let mut split = Split { pieces: split.pieces * count, ..*split };
            (split.counts[axis], split.sizes[axis]) = (count, size);
            split
        };
        splits = splits
            .iter()
            .flat_map(|split| own.iter().map(|own| cut(split, own)).take_while(|split| split.pieces <= most))
            .collect();
    }
    splits.sort_by_cached_key(|split| (split.pieces, burden(split.sizes)));
    let mut least = usize::MAX;
    splits.retain(|split| {
        let before = least;
        least = least.min(burden(split.sizes));
        least < before || split.pieces == 1
    });
    splits
}

/// Shares so many serial steps among some lengths, beginning with the first.
fn serial_counts(lengths: Lengths, mut steps: usize) -> Lengths {
    lengths.map(|len| {
        let count = steps.min(len);
        steps = steps.div_ceil(count);
        count
    })
}

impl Problem {
    /// `types` are those of the inputs, the partials and the result. A product of quarters has half partials.
    pub fn new(
        name: &str,
        target: &Target,
        sizes: Axes<Lengths>,
        types: (Type, Type, Option<Type>),
        proportion: f64,
    ) -> Result<Problem> {
        let (inputs, partials, output) = types;
        let wide = if inputs == Type::Quarter { Type::Half } else { inputs };
        let output = output.unwrap_or(wide);
        if let Some(odd) = [wide, partials, output].into_iter().find(|each| !each.is_float()) {
            fail!(Type, "{name} works in half and float, not {odd}");
        }
        ensure!(partials.size() >= inputs.size(), Type, "{name} cannot have half partials for float inputs");
        ensure!(
            proportion > 0.0 && proportion <= 1.0,
            Value,
            "available_memory_proportion is {proportion}, but must be above 0 and at most 1"
        );
        let budget = match target.target_type() {
            TargetType::Cpu => usize::MAX,
            _ => (proportion * target.bytes_per_tile() as f64) as usize,
        };
        let partials = if inputs == Type::Quarter { Type::Half } else { partials };
        Ok(Problem { sizes, sliding: None, inputs, partials, output, budget })
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.as_flattened().contains(&0)
    }

    /// With `half` partials: after how many terms the sums are rounded.
    pub fn rounds_every(&self, target: &Target) -> Option<usize> {
        (self.partials == Type::Half).then(|| MatrixUnit::new(target, self.inputs, self.partials).depth)
    }

    /// [`Problem::search`], done once for all equal problems of a graph.
    pub fn plan(&self, graph: &Graph) -> Result<Plan> {
        let target = graph.target();
        graph
            .remembered((self.clone(), target.num_tiles(), target.tiles_per_ipu), |_| Ok(self.search(target)))
    }

    /// What a tile has to do for a block.
    pub fn work(&self, block: Axes<Lengths>) -> ProductWork {
        let sliding = self.sliding.unwrap_or([Sliding::NONE; 3]);
        ProductWork {
            inputs: self.inputs,
            partials: self.partials,
            sizes: volumes(block),
            whole_depth: self.sizes[INNER].iter().product(),
            channels: block[INNER][0],
            row_len: block[ROWS][3],
            taps_across: block[INNER][3],
            stride_across: sliding[2].stride,
            spacing: sliding.iter().map(|each| each.spacing).product(),
        }
    }

    /// The elements of each channel of the input that some rows need for some taps.
    fn reach(&self, rows: Lengths, inner: Lengths) -> usize {
        let along = |(axis, each): (usize, &Sliding)| {
            each.span(rows[axis + 1], inner[axis + 1]).div_ceil(each.spacing)
        };
        self.sliding.iter().flatten().enumerate().map(along).fold(rows[0], usize::saturating_mul)
    }

    /// The method, the cycles and the temporary bytes of one step in which each tile has `block`.
    fn step_cost(
        &self,
        target: &Target,
        unit: &MatrixUnit,
        block: Axes<Lengths>,
        layers: usize,
        superstep: Cycles,
    ) -> (products::Method, Cycles, usize) {
        let work = self.work(block);
        let [groups, rows, inner, columns] = work.sizes;
        let inputs = (self
            .reach(block[ROWS], block[INNER])
            .saturating_mul(work.channels)
            .saturating_add(inner * columns))
        .saturating_mul(groups * self.inputs.size());
        let results = groups * rows * columns;
        let partials = results * self.partials.size();
        let (method, multiplying) = products::fastest(target, unit, &work);
        let multiply = superstep + transfer(target, words(inputs)) + multiplying;
        if layers == 1 {
            let spreading =
                superstep - launch(target) + transfer(target, words(results * self.output.size()));
            return (
                method,
                multiply + if self.sliding.is_some() { spreading } else { Cycles(0) },
                inputs.saturating_add(partials),
            );
        }
        let share = results.div_ceil(layers);
        let gathered = share * layers;
        let add = superstep
            + transfer(target, words(gathered * self.partials.size()))
            + partial_sums(target, self.partials, gathered, share);
        (method, multiply + add, partials.saturating_add(inputs.max(partials)))
    }

    fn serial_splits(&self) -> Vec<Axes<Lengths>> {
        let sizes = volumes(self.sizes);
        let splits = |axis: usize| {
            let steps = SERIAL_SPLITS.into_iter().filter(move |&steps| steps <= sizes[axis]);
            steps.map(move |steps| serial_counts(self.sizes[axis], steps))
        };
        let mut serials: Vec<Axes<Lengths>> = splits(GROUPS)
            .flat_map(|g| splits(ROWS).flat_map(move |m| splits(COLUMNS).map(move |n| [g, m, [1; 4], n])))
            .filter(|serial| steps(serial) <= MAX_SERIAL_STEPS)
            .collect();
        serials.sort_by_key(steps);
        serials
    }

    /// The fastest plan within the budget or, if none is, the smallest.
    fn search(&self, target: &Target) -> Plan {
        let (unit, floorplan, tiles) =
            (MatrixUnit::new(target, self.inputs, self.partials), Floorplan::new(target), target.num_tiles());
        let superstep = floorplan.last_release() + floorplan.worst_latency() + launch(target);
        let rank = |plan: &Plan| (plan.bytes.saturating_sub(self.budget), plan.cycles);
        // A word that two tiles shared would have to be unpacked, so the groups of a depthwise layer go in vectors.
        let group_grain = if self.sliding.is_some() && self.sizes[COLUMNS][0] == 1 {
            target.vector_width(self.inputs)
        } else {
            1
        };
        let column_grain = match self.sliding {
            Some(_) => target.vector_width(self.output),
            None => WORD_BYTES.div_ceil(self.inputs.size()),
        };
        let mut all_grains = vec![
            [group_grain, 1, unit.depth, unit.width],
            [group_grain, unit.width, unit.depth, column_grain],
        ];
        if self.sliding.is_some() {
            all_grains[1][ROWS] = 1;
        }

        let ones = [[1; 4]; 4];
        let mut best = Plan {
            serial: ones,
            parallel: ones,
            grains: [1; 4],
            method: products::Method::MatrixUnit,
            cycles: Cycles(u64::MAX),
            bytes: usize::MAX,
        };
        let mut first_fit = None;
        for serial in self.serial_splits() {
            // Far more steps than it takes to fit only add overhead.
            if first_fit.is_some_and(|fewest| steps(&serial) > 2 * fewest) {
                break;
            }
            for &grains in &all_grains {
                let [gs, ms, ks, ns] = std::array::from_fn(|axis| {
                    let grain = |part: usize| if part == 0 { grains[axis] } else { 1 };
                    let step = std::array::from_fn(|part| {
                        largest_piece(self.sizes[axis][part], grain(part), serial[axis][part])
                    });
                    let most =
                        if axis == INNER && self.sliding.is_some() { tiles.min(MOST_LAYERS) } else { tiles };
                    // Of two pieces of a field that have one size, the squarer needs less of its neighbours' data.
                    let halo = |sizes: Lengths| match axis {
                        ROWS => self.reach(sizes, self.sizes[INNER]) / 4,
                        INNER => {
                            self.reach(self.sizes[ROWS], sizes).saturating_mul(sizes[0])
                                / self.sizes[ROWS].iter().product::<usize>()
                                / 4
                        }
                        _ => 0,
                    };
                    useful_splits(step, grains[axis], most, |sizes| {
                        sizes.iter().product::<usize>().saturating_add(halo(sizes))
                    })
                });
                let within = |splits: &'_ [Split], used: usize| {
                    splits.partition_point(|split| split.pieces * used <= tiles)
                };
                for (g, k) in gs.iter().flat_map(|g| ks[..within(&ks, g.pieces)].iter().map(move |k| (g, k)))
                {
                    for m in &ms[..within(&ms, g.pieces * k.pieces)] {
                        // More tiles for the columns never cost more, unless those no longer fill a panel.
                        for n in ns[..within(&ns, g.pieces * k.pieces * m.pieces)].iter().rev().take(2).rev()
                        {
                            let splits = [g, m, k, n];
                            let (method, cycles, bytes) = self.step_cost(
                                target,
                                &unit,
                                splits.map(|split| split.sizes),
                                k.pieces,
                                superstep,
                            );
                            let parallel = splits.map(|split| split.counts);
                            let plan = Plan {
                                serial,
                                parallel,
                                grains,
                                method,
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

fn steps(serial: &Axes<Lengths>) -> usize {
    serial.as_flattened().iter().product()
}
