//! The time of one tile's block of a product or a convolution, by each of the methods that PopLibs has.

use super::ops::{transposition, vectors};
use super::workers::launch;
use crate::numeric::Type;
use crate::support::ids::Cycles;
use crate::target::Target;
use crate::vertex::work::ProductWork;

/// Cycles to restart the matrix unit for another panel, besides loading it. With the 64 that the loading takes,
/// it makes the 175 of a tuned C600 kernel.
const PANEL_CYCLES: u64 = 111;
/// Weights load at half the rate from memory that is not interleaved, which [amp-*] shows.
const WEIGHT_LOAD_SLOWDOWN: u64 = 2;
/// Turns for a worker to start on another row of results, in PopLibs' estimates of its sliding vertices.
const TURNS_PER_ROW: u64 = 25;
/// Turns to start and finish one dot product, in the same estimates.
const TURNS_PER_DOT_PRODUCT: u64 = 7;
/// Turns to copy one vector of an input to where its tap is a further channel. Assumed.
const EXPANSION_TURNS: u64 = 2;
/// The taps of a row, and the groups, that the unit slides at once.
const SLIDING_TAPS: usize = 4;
const SLIDING_GROUPS: usize = 4;

/// How a tile multiplies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    /// The unit holds a panel of weights for one tap, and rows of positions stream through it.
    MatrixUnit,
    /// The taps are first copied out as further channels, which fills the panels of a layer that has few.
    MatrixUnitOnExpandedTaps,
    /// The unit slides a few taps along a row, for a few groups at once. PopLibs calls it SLIC.
    Sliding,
    /// One multiplication of vectors for each term of several groups. PopLibs calls it VMAC.
    AcrossGroups,
    /// A dot product for each result, as for a matrix times a vector. PopLibs calls it HMAC.
    DotProducts,
}

/// The type that the unit multiplies. A chip without units for quarters casts them to halves first.
fn unit_type(target: &Target, inputs: Type) -> Type {
    let units = [
        target.fp8_conv_unit_max_pipeline_depth,
        target.fp8_conv_unit_input_load_elems_per_cycle,
        target.fp8_in_fp16_out_conv_units_per_tile,
    ];
    if inputs == Type::Quarter && units.contains(&0) { Type::Half } else { inputs }
}

pub(crate) fn fastest(target: &Target, unit: &MatrixUnit, work: &ProductWork) -> (Method, Cycles) {
    let ProductWork { inputs, sizes: [groups, rows, inner, columns], channels, .. } = *work;
    let (taps, workers) = (inner / channels, target.num_worker_contexts);
    // The zeros between the elements of a spaced input are skipped.
    let (live_rows, lines) = (rows.div_ceil(work.spacing), (rows / work.row_len).max(workers) as u64);
    let casting = |to: Type| {
        let elements = groups * (rows * channels + inner * columns);
        Cycles(if to == inputs {
            0
        } else {
            vectors(target, inputs, elements) + vectors(target, to, elements)
        })
    };
    let (on_unit, scalar) =
        (unit_type(target, inputs), if inputs == Type::Quarter { Type::Half } else { inputs });

    let as_matrices = unit.product(target, on_unit, [groups, live_rows, inner, columns], work.whole_depth)
        + casting(on_unit);
    let dot_products = Cycles(
        vectors(target, scalar, channels) * taps.div_ceil(work.spacing) as u64
            + TURNS_PER_DOT_PRODUCT * (taps / work.taps_across) as u64,
    );
    let dot_products =
        dot_products * (groups * rows * columns).next_multiple_of(workers) as u64 + casting(scalar);
    // Apart from the unit's own, each method has steps that zero its partial sums, and that cast them at the end.
    let extra_steps = launch(target) * 2;
    let mut best = (Method::DotProducts, dot_products + extra_steps);
    let mut offer =
        |method, cycles: Cycles| best = std::cmp::min_by_key(best, (method, cycles), |each| each.1);
    if taps == 1 {
        offer(Method::MatrixUnit, as_matrices);
    } else {
        let copies = vectors(target, inputs, channels * work.taps_across).max(1)
            * (groups * live_rows * taps / work.taps_across) as u64;
        let by_taps = unit.cycles(target, on_unit, [groups * taps, live_rows, channels, columns])
            + Cycles(TURNS_PER_ROW * lines)
                * (groups * taps * channels.div_ceil(unit.depth) * columns.div_ceil(unit.width)) as u64;
        offer(Method::MatrixUnit, by_taps + casting(on_unit));
        offer(Method::MatrixUnitOnExpandedTaps, as_matrices + Cycles(EXPANSION_TURNS) * copies);
    }
    if scalar == Type::Half && columns == 1 && groups > 1 {
        let vectors = groups.div_ceil(SLIDING_GROUPS) as u64;
        let terms = Cycles(2) * (live_rows * inner) as u64
            + Cycles(TURNS_PER_DOT_PRODUCT) * (rows * inner / work.taps_across) as u64;
        offer(Method::AcrossGroups, terms * vectors + casting(scalar) + extra_steps);
        if work.stride_across <= 2 && work.spacing == 1 {
            // Float partials take two passes of the unit's chains.
            let each = (work.stride_across * work.partials.size() / 2 * rows) as u64
                + TURNS_PER_ROW * lines
                + PANEL_CYCLES;
            let passes = inner / work.taps_across * work.taps_across.div_ceil(SLIDING_TAPS);
            offer(Method::Sliding, Cycles(each) * (vectors * passes as u64) + casting(on_unit) + extra_steps);
        }
    }
    best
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
        let inputs = unit_type(target, inputs);
        let (depth, width, cycles_per_row) = if inputs == Type::Quarter {
            let pipeline = target.fp8_conv_unit_max_pipeline_depth;
            (
                pipeline * target.fp8_conv_unit_input_load_elems_per_cycle,
                target.fp8_in_fp16_out_conv_units_per_tile,
                pipeline,
            )
        } else if inputs == Type::Half {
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
    fn product(
        &self,
        target: &Target,
        inputs: Type,
        [groups, rows, inner, columns]: [usize; 4],
        whole_depth: usize,
    ) -> Cycles {
        let cycles = |rows, columns| self.cycles(target, inputs, [groups, rows, inner, columns]);
        // Swapping the operands turns the left one, and then puts it in groups of channels, which is as much again.
        // Rows that are no longer than a panel is deep can be streamed as they lie.
        let transposed = if whole_depth <= self.depth { 0 } else { groups * rows * inner };
        cycles(columns, rows)
            .min(cycles(rows, columns) + transposition(target, transposed * inputs.size()) * 2)
    }

    /// Of `groups` products of `[rows, inner]` and weights `[inner, columns]`, padded to whole panels.
    fn cycles(&self, target: &Target, inputs: Type, [groups, rows, inner, columns]: [usize; 4]) -> Cycles {
        let panels = (groups * inner.div_ceil(self.depth) * columns.div_ceil(self.width)) as u64;
        let streaming = (Cycles(self.cycles_per_row) * rows as u64 + Cycles(self.load_cycles + PANEL_CYCLES))
            * panels
            - Cycles(PANEL_CYCLES);
        // Weights of several panels are first copied into the order of the panels, which moves 128 bits a cycle.
        let rearranging = Cycles(
            (groups * inner * columns * inputs.size()).div_ceil(2 * target.memcpy_bytes_per_cycle) as u64,
        );
        if panels > 1 { streaming + launch(target) + rearranging } else { streaming }
    }
}
