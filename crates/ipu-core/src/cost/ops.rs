//! The time of the built-in operations' vertices, in tile cycles with all workers busy.

use super::exchange::words;
use super::workers::launch;
use crate::numeric::Type;
use crate::support::ids::Cycles;
use crate::target::Target;
use crate::vertex::work::{Arithmetic, Rate, Reduction, Work};

/// Cycles to go on to another region of the same operation: two turns each, for its pointers. Assumed.
const NEXT_REGION_CYCLES: u64 = 12;
/// Cycles to restart the matrix unit for another panel, besides loading it. With the 64 that the loading takes,
/// it makes the 175 of a tuned C600 kernel.
const PANEL_CYCLES: u64 = 111;
/// Weights load at half the rate from memory that is not interleaved, which [amp-*] shows.
const WEIGHT_LOAD_SLOWDOWN: u64 = 2;
/// Turns to finish one result of a reduction along the fastest dimension, or to find one row by its index. Assumed.
const TURNS_PER_RESULT: u64 = 6;

/// Turns to start a reducing vertex whose terms lie at one stride, as PopLibs estimates them.
const STRIDED_REDUCTION_TURNS: u64 = 24;
/// The same for its general vertex, which takes a list of regions, and the turns for each of those.
const GENERAL_REDUCTION_TURNS: u64 = 60;
const TURNS_PER_REGION: u64 = 10;
/// Turns for each term of a sum of logarithms, as PopLibs estimates them for its C++ vertex.
const TURNS_PER_LOG_ADD: u64 = 12;

/// Turns to compare two keys and branch on the result, and then to load and store one array's element. Assumed.
const COMPARISON_TURNS: u64 = 3;
const MOVE_TURNS: u64 = 2;

// The rates of the element-wise operators are those of the instruction set, or PopLibs' estimates.
pub(crate) const SIMPLE: Rate = Rate::Vector;
pub(crate) const DIVIDE: Rate = Rate::TurnsPerElement(3);
pub(crate) const ROOT: Rate = Rate::TurnsPerElement(5);
pub(crate) const EXPONENTIAL: Rate = Rate::Transcendental(3, 2);
pub(crate) const LOGARITHM: Rate = Rate::Transcendental(6, 2);
pub(crate) const SIGMOID: Rate = Rate::Transcendental(5, 2);
pub(crate) const TANH: Rate = Rate::Transcendental(5, 1);
/// A short polynomial around one of the above. Assumed.
pub(crate) const SERIES: Rate = Rate::Transcendental(12, 6);
pub(crate) const INTEGER_DIVIDE: Rate = Rate::TurnsPerElement(280);
pub(crate) const POWER: Rate = Rate::TurnsPerElement(312);
pub(crate) const TRIGONOMETRIC: Rate = Rate::TurnsPerElement(2300);

/// The time of a vertex that does `work` on so many separate stretches of its tile.
pub(crate) fn vertex(target: &Target, work: &Work, regions: u32) -> Cycles {
    let working = match *work {
        Work::Elementwise { ref arithmetic, elements } => elementwise(target, arithmetic, elements),
        Work::Reduction(ref work) => return launch(target) + reduction(target, work, regions),
        Work::PartialSums { element_type, inputs, results } => {
            partial_sums(target, element_type, inputs, results)
        }
        Work::Indexing { element_type, indices, elements } => {
            indexing(target, element_type, indices, elements)
        }
        Work::Sort { rows, len, kept, arrays, is_merge } => {
            sorting(len, kept, arrays, is_merge) * rows as u64
        }
        Work::Product { inputs, partials, sizes, whole_depth } => {
            MatrixUnit::new(target, inputs, partials).product(target, inputs, sizes, whole_depth)
        }
    };
    launch(target) + Cycles(NEXT_REGION_CYCLES) * u64::from(regions - 1) + working
}

fn vectors(target: &Target, element_type: Type, elements: usize) -> u64 {
    elements.div_ceil(target.vector_width(element_type)) as u64
}

/// Loads and stores issue alongside the arithmetic, so the slower of the two counts: a float add has three for
/// each two elements, and takes 1.5 cycles an element [add-f32-*, scaledadd-*].
fn elementwise(target: &Target, Arithmetic { streamed, operators }: &Arithmetic, elements: usize) -> Cycles {
    let memory: u64 = streamed.iter().map(|&element_type| vectors(target, element_type, elements)).sum();
    let turns = |&(rate, element_type): &(Rate, Type)| match rate {
        Rate::Vector if element_type.is_float() => Cycles(vectors(target, element_type, elements)),
        Rate::Vector => Cycles(elements as u64),
        Rate::Transcendental(_, turns) if element_type == Type::Half => {
            Cycles(turns) * elements.div_ceil(2) as u64
        }
        Rate::TurnsPerElement(turns) | Rate::Transcendental(turns, _) => Cycles(turns) * elements as u64,
    };
    Cycles(memory).max(operators.iter().map(turns).sum())
}

/// Each vector is loaded and accumulated in one turn.
fn accumulating(target: &Target, element_type: Type, inputs: usize) -> u64 {
    if element_type.is_float() { vectors(target, element_type, inputs) } else { inputs as u64 }
}

/// Adding up the partial results of a product, which all workers share evenly.
pub(crate) fn partial_sums(target: &Target, element_type: Type, inputs: usize, results: usize) -> Cycles {
    Cycles(accumulating(target, element_type, inputs))
        + Cycles(TURNS_PER_RESULT) * vectors(target, element_type, results)
}

/// PopLibs' reducing vertices are single workers, each with results of its own, so the busiest one counts.
///
/// With fewer results than workers, it may pay to share out the terms too, and to combine them in a second step.
fn reduction(target: &Target, work: &Reduction, regions: u32) -> Cycles {
    let Reduction { element_type, inputs, results, is_along_rows, is_log_add } = *work;
    let workers = target.num_worker_contexts as u64;
    let outputs = if is_along_rows { results as u64 } else { vectors(target, element_type, results) };
    let start = match is_along_rows || regions > 1 {
        true => GENERAL_REDUCTION_TURNS + TURNS_PER_REGION * u64::from(regions).div_ceil(workers),
        false => STRIDED_REDUCTION_TURNS,
    };
    let turns = match is_log_add {
        true => TURNS_PER_LOG_ADD * inputs as u64,
        false => accumulating(target, element_type, inputs),
    };
    let terms = turns.div_ceil(outputs);
    let worker =
        |outputs: u64, terms: u64| Cycles(start) + (Cycles(TURNS_PER_RESULT) + Cycles(terms)) * outputs;
    let by_results = worker(outputs.div_ceil(workers), terms);
    let sharers = (workers / outputs).max(1);
    // The vertex for a lone total adds one word a turn [jia-reduce-onetile-2432].
    let lone_terms = if results == 1 { terms.max(words(inputs * element_type.size())) } else { terms };
    let by_terms = worker(1, lone_terms.div_ceil(sharers)) + worker(1, sharers);
    (if sharers > 1 { by_results.min(by_terms) } else { by_results }) * workers
}

/// Every index is examined, and every element that is moved is loaded and stored.
fn indexing(target: &Target, element_type: Type, indices: usize, elements: usize) -> Cycles {
    Cycles(TURNS_PER_RESULT) * indices as u64 + Cycles(2) * vectors(target, element_type, elements)
}

/// One row of a merge sort, which stops merging wherever it has the `kept` elements that it needs.
fn sorting(len: usize, kept: usize, arrays: usize, is_merge: bool) -> Cycles {
    let placed = if is_merge { kept } else { len * (kept.next_power_of_two().ilog2() as usize).max(1) };
    Cycles(TURNS_PER_RESULT) + Cycles(COMPARISON_TURNS + MOVE_TURNS * arrays as u64) * placed as u64
}

/// Assumed to load and store in turn, where a copy does both at once.
pub(super) fn transposition(target: &Target, bytes: usize) -> Cycles {
    Cycles((2 * bytes).div_ceil(target.memcpy_bytes_per_cycle) as u64)
}

/// The matrix unit, which holds a panel of weights and streams rows through it.
#[derive(Clone, Copy)]
pub(crate) struct MatrixUnit {
    /// The panel: input channels by output channels.
    pub depth: usize,
    pub width: usize,
    cycles_per_row: u64,
    load_cycles: u64,
}

impl MatrixUnit {
    pub fn new(target: &Target, inputs: Type, partials: Type) -> MatrixUnit {
        let (depth, width, cycles_per_row) = if inputs == Type::Half {
            let pipeline = target.fp16_conv_unit_max_pipeline_depth;
            let units = if partials == Type::Half {
                target.fp16_in_fp16_out_conv_units_per_tile
            } else {
                target.fp16_in_fp32_out_conv_units_per_tile
            };
            (pipeline * target.fp16_conv_unit_input_load_elems_per_cycle, units, pipeline)
        } else {
            // A unit multiplies one float a cycle, however they are loaded.
            let depth =
                target.fp32_conv_unit_max_pipeline_depth * target.fp32_conv_unit_input_load_elems_per_cycle;
            (depth, target.fp32_in_fp32_out_conv_units_per_tile, depth)
        };
        let load =
            (depth * width * inputs.size()).div_ceil(target.conv_unit_coeff_load_bytes_per_cycle) as u64;
        MatrixUnit {
            depth,
            width,
            cycles_per_row: cycles_per_row as u64,
            load_cycles: WEIGHT_LOAD_SLOWDOWN * load,
        }
    }

    /// Of one tile's block of a product whose whole inner dimension is `whole_depth` long.
    ///
    /// As in PopLibs the left operand is the weights, unless it pays to transpose it and stream it instead.
    pub fn product(
        &self,
        target: &Target,
        inputs: Type,
        [groups, rows, inner, columns]: [usize; 4],
        whole_depth: usize,
    ) -> Cycles {
        let cycles = |rows, columns| self.cycles(target, inputs, [groups, rows, inner, columns]);
        // Rows that are no longer than a panel is deep can be streamed as they lie.
        let transposed = if whole_depth <= self.depth { 0 } else { groups * rows * inner };
        cycles(columns, rows).min(cycles(rows, columns) + transposition(target, transposed * inputs.size()))
    }

    /// Of `groups` products of `[rows, inner]` and weights `[inner, columns]`, padded to whole panels.
    fn cycles(&self, target: &Target, inputs: Type, [groups, rows, inner, columns]: [usize; 4]) -> Cycles {
        let panels = (groups * inner.div_ceil(self.depth) * columns.div_ceil(self.width)) as u64;
        let streaming = (Cycles(self.cycles_per_row) * rows as u64 + Cycles(self.load_cycles + PANEL_CYCLES))
            * panels
            - Cycles(PANEL_CYCLES);
        // Weights of several panels are first copied into the order of the panels.
        let rearranging =
            Cycles((groups * inner * columns * inputs.size()).div_ceil(target.memcpy_bytes_per_cycle) as u64);
        if panels > 1 { streaming + rearranging } else { streaming }
    }
}
