//! The time of the built-in operations' vertices, in tile cycles with all workers busy.

use super::exchange::words;
use super::products::{self, MatrixUnit};
use super::workers::launch;
use crate::numeric::Type;
use crate::support::ids::Cycles;
use crate::target::Target;
use crate::vertex::work::{Arithmetic, Rate, Reduction, Work};

/// Cycles to go on to another region of the same operation: two turns each, for its pointers. Assumed.
const NEXT_REGION_CYCLES: u64 = 12;
/// Turns to finish one result of a reduction along the fastest dimension. Assumed.
const TURNS_PER_RESULT: u64 = 6;

/// Turns to load an index, test it against a block's rows and find its row. Fitted to the embedding layers.
const TURNS_PER_INDEX: u64 = 16;
/// Turns for each vector of each tap of a pooling window, and cycles for the workers to go through their lists of
/// rows. Both are fitted to the pooling layers.
const TURNS_PER_TAP: u64 = 4;
const POOLING_START_CYCLES: u64 = 1800;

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
        Work::OnHost => unreachable!("a shortcut is not costed"),
        Work::Elementwise { ref arithmetic, elements } => elementwise(target, arithmetic, elements),
        Work::Reduction(ref work) => return launch(target) + reduction(target, work, regions),
        Work::PartialSums { element_type, inputs, results } => {
            partial_sums(target, element_type, inputs, results)
        }
        Work::Indexing { element_type, indices, elements, is_update } => {
            indexing(target, element_type, indices, elements, is_update)
        }
        Work::Sort { rows, len, kept, arrays, is_merge } => {
            sorting(len, kept, arrays, is_merge) * rows as u64
        }
        Work::Product(ref work) => {
            products::fastest(target, &MatrixUnit::new(target, work.inputs, work.partials), work).1
        }
        Work::Pooling { element_type, windows, taps, lanes } => {
            pooling(target, element_type, windows, taps, lanes)
        }
    };
    launch(target) + Cycles(NEXT_REGION_CYCLES) * u64::from(regions - 1) + working
}

pub(super) fn vectors(target: &Target, element_type: Type, elements: usize) -> u64 {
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
pub(crate) fn indexing(
    target: &Target,
    element_type: Type,
    indices: usize,
    elements: usize,
    is_update: bool,
) -> Cycles {
    let turns =
        Cycles(TURNS_PER_INDEX) * indices as u64 + Cycles(2) * vectors(target, element_type, elements);
    // Two updates may name one row, so workers can share only the columns, and a narrow block leaves them idle.
    let sharers = vectors(target, element_type, elements.div_ceil(indices.max(1)))
        .clamp(1, target.num_worker_contexts as u64);
    if is_update { turns * (target.num_worker_contexts as u64 / sharers) } else { turns }
}

/// Each vector of channels of each window is started, and then combined with each tap.
fn pooling(target: &Target, element_type: Type, windows: usize, taps: usize, lanes: usize) -> Cycles {
    let each = Cycles(TURNS_PER_RESULT) + Cycles(TURNS_PER_TAP) * taps as u64;
    Cycles(POOLING_START_CYCLES) + each * (windows as u64 * vectors(target, element_type, lanes))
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
