//! Computing one block of a pooling, or of its gradient, on the host. A block has the same six axes as that of a
//! convolution, and the pooling's channels take the place of the groups.

use std::cell::RefCell;

use super::PoolOp;
use crate::numeric::Type;
use crate::ops::product::floats::{Buffer, Operand, Windows, copy_from, dense, offsets};
use crate::ops::product::{AxisOrder, FIELD, GROUP, RANK, Sliding, lanes};
use crate::ops::vm::rounding::Rounder;
use crate::support::error::Cause;
use crate::vertex::VertexKind;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::grid::{Grid, GridMut};
use crate::vertex::kernel::{Field, Layout, Role};
use crate::vertex::plane::{Plane, PlaneMut};
use crate::vertex::view::Run;

thread_local! {
    static BUFFERS: RefCell<[Buffer; 3]> = RefCell::default();
}

/// Its fields are the input, the result, and the padding before the input's first element.
///
/// For the gradient, the result is laid out like the input, and the gradient of each window is a further field. The
/// words then go on with where the result and the first window begin, both from whichever of them comes first.
#[derive(Clone)]
pub(super) struct Pooling {
    pub op: PoolOp,
    pub element_type: Type,
    pub order: AxisOrder,
    pub sliding: [Sliding; 3],
    pub taps: [usize; 3],
    pub saturates: bool,
    pub is_gradient: bool,
    /// The axis that lies along the host's vectors: the channels, or an axis of the field.
    pub lane_axis: usize,
}

/// For each window along one axis, how many of its taps meet elements. There is at least 1, to divide by.
fn live_taps(windows: &Windows, index: usize, len: usize) -> Vec<f32> {
    let Sliding { stride, dilation, .. } = windows.sliding[index];
    let elements = windows.lead[index]..windows.lead[index] + len;
    let count = |window: usize| {
        (0..windows.taps[index]).filter(|tap| elements.contains(&(window * stride + tap * dilation))).count()
    };
    (0..windows.counts[index]).map(|window| count(window).max(1) as f32).collect()
}

/// A block's windows, as rows of lanes.
///
/// If the lanes are an axis of the field, the host slides a window along them one element at a time, so that they stay
/// next to each other. With a stride, only every so many of those windows are real ones.
struct Rows {
    /// The axes of every buffer. The lanes come last.
    order: [usize; RANK],
    /// The number of windows along each axis, and the stride between them.
    counts: [usize; RANK],
    steps: [usize; RANK],
}

impl Rows {
    fn new(lane_axis: usize, counts: [usize; RANK], sliding: [Sliding; 3]) -> Rows {
        let (mut order, mut steps) = (lanes::ORDER, [1; RANK]);
        if lane_axis != GROUP {
            order = std::array::from_fn(|axis| axis);
            order[lane_axis..].rotate_left(1);
        }
        FIELD.into_iter().zip(sliding).for_each(|(axis, sliding)| steps[axis] = sliding.stride);
        Rows { order, counts, steps }
    }

    fn lane_axis(&self) -> usize {
        self.order[RANK - 1]
    }

    /// The real windows of a row, and the lanes from one of them to the next.
    fn windows(&self) -> (usize, usize) {
        (self.counts[self.lane_axis()], self.steps[self.lane_axis()])
    }

    fn lanes(&self) -> usize {
        (self.windows().0 - 1) * self.windows().1 + 1
    }

    /// Where each row's first window begins in a buffer that has these strides.
    fn origins(&self, strides: [usize; RANK]) -> Vec<usize> {
        offsets::<{ RANK - 1 }>(std::array::from_fn(|place| {
            let axis = self.order[place];
            (0..self.counts[axis], self.steps[axis] * strides[axis])
        }))
    }
}

impl Pooling {
    pub fn into_kind(self) -> VertexKind {
        let tensor = |name, role| Field::new(name, role, self.element_type, Layout::Strided);
        let mut fields =
            vec![tensor("in", Role::Input), tensor("out", Role::Output), Field::words("padding")];
        fields.extend(self.is_gradient.then(|| tensor("gradient", Role::Input)));
        builtin(
            format!(
                "ops::{:?}Pool{}<{}>",
                self.op,
                if self.is_gradient { "Grad" } else { "" },
                self.element_type
            ),
            fields,
            self,
        )
    }

    /// `values` has one for each real window.
    fn divide_for_average(&self, values: &mut [f32], rows: &Rows, windows: &Windows, input: Grid) {
        if self.op != PoolOp::Average {
            return;
        }
        let along = |axis: usize| match FIELD.iter().position(|&own| own == axis) {
            Some(index) => live_taps(windows, index, input.shape()[axis]),
            None => vec![1.0; rows.counts[axis]],
        };
        let of_rows = rows.order[..RANK - 1].iter().fold(vec![1.0], |outer, &axis| {
            let own = along(axis);
            outer.into_iter().flat_map(|outer: f32| own.iter().map(move |own| outer * own)).collect()
        });
        let of_lanes = along(rows.lane_axis());
        for (row, of_row) in values.chunks_mut(of_lanes.len()).zip(of_rows) {
            row.iter_mut().zip(&of_lanes).for_each(|(value, of_lane)| *value /= of_row * of_lane);
        }
    }
}

/// Of two zeros it keeps the first. `f32::max` may give either, and so another one in a vector than out of it.
#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a.is_nan() || b > a { b } else { a }
}

impl HostKernel for Pooling {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let mut rounder = Rounder::new(fields.call(), self.saturates);
        let input = Operand { grid: Grid::new(fields.input(), &self.order), quarters: None };
        let (mut out, words) = (GridMut::new(fields.output(), &self.order), fields.words());
        let gradient = self
            .is_gradient
            .then(|| Operand { grid: Grid::new(fields.input(), &self.order), quarters: None });
        let shape = gradient.map_or(out.shape(), |gradient| gradient.grid.shape());
        let three = |first: usize| std::array::from_fn(|axis| words[first + axis] as usize);
        let windows = Windows {
            sliding: self.sliding,
            counts: FIELD.map(|axis| shape[axis]),
            taps: self.taps,
            lead: three(0),
        };
        if shape.contains(&0) {
            copy_from(&[0.0], [0; 6], &mut out, false);
            return Ok(());
        }
        BUFFERS.with_borrow_mut(|[for_input, for_windows, for_result]| {
            let (rows, is_max) = (Rows::new(self.lane_axis, shape, self.sliding), self.op == PoolOp::Max);
            let (lanes, (real, step)) = (rows.lanes(), rows.windows());
            // Only the gradient of a maximum depends on the input.
            let padded = match gradient.is_some() && !is_max {
                true => windows.buffer(input.grid.shape(), rows.order, None, for_input)?,
                false => {
                    windows.pad(input, rows.order, if is_max { f32::NEG_INFINITY } else { 0.0 }, for_input)?
                }
            };
            let origins = rows.origins(padded.strides);
            let taps = windows.tap_offsets(self.taps.map(|len| 0..len), padded.strides);
            let (strides, len) = dense(shape, rows.order)?;
            let values = for_windows.resized(len)?;
            let Some(gradient) = gradient else {
                let all = if step == 1 { &mut *values } else { for_result.resized(origins.len() * lanes)? };
                match is_max {
                    // As in a reduction, a NaN is ignored.
                    true => lanes::combine(padded.values, &origins, &taps, lanes, all, greater),
                    false => lanes::combine(padded.values, &origins, &taps, lanes, all, |a, b| a + b),
                }
                if step > 1 {
                    let (all, shape) = (for_result.resized(origins.len() * lanes)?, [origins.len(), real]);
                    PlaneMut::within(values, shape, [real, 1]).copy_from(Plane::within(
                        Run::of(all),
                        shape,
                        [lanes, step],
                    ));
                }
                self.divide_for_average(values, &rows, &windows, input.grid);
                rounder.settle_sums(
                    values,
                    !is_max && rounder.are_finite(padded.values),
                    self.element_type,
                )?;
                copy_from(values, strides, &mut out, self.saturates);
                return Ok(());
            };

            gradient.copy_to(values, strides);
            self.divide_for_average(values, &rows, &windows, input.grid);
            // Some results may lie before the first window or after the last, and so beyond the padded input.
            let (first, mut extent): ([usize; 3], _) = (three(3), out.shape());
            let offset = three(6);
            for (index, axis) in FIELD.into_iter().enumerate() {
                extent[axis] = (first[index] + extent[axis])
                    .max(offset[index] + self.sliding[index].span(shape[axis], self.taps[index]));
            }
            let (result_strides, len) = dense(extent, rows.order)?;
            let result = for_result.resized(len)?;
            result.fill(0.0);
            let place = |position: [usize; 3]| {
                (0..3).map(|index| position[index] * result_strides[FIELD[index]]).sum::<usize>()
            };
            let targets = windows.tap_offsets(self.taps.map(|len| 0..len), result_strides);
            let (mut greatest, mut spread) = (vec![0.0; lanes], vec![0.0; lanes]);
            for ((&origin, target), own) in
                origins.iter().zip(rows.origins(result_strides)).zip(values.chunks(real))
            {
                spread.iter_mut().step_by(step).zip(own).for_each(|(lane, value)| *lane = *value);
                if is_max {
                    lanes::combine(padded.values, &[origin], &taps, lanes, &mut greatest, greater);
                }
                for (tap, target_tap) in taps.iter().zip(&targets) {
                    let inputs = padded.values[origin + tap..].iter().zip(&greatest);
                    for ((sum, own), (input, greatest)) in
                        result[place(offset) + target + target_tap..].iter_mut().zip(&spread).zip(inputs)
                    {
                        *sum += if !is_max || input == greatest { *own } else { 0.0 };
                    }
                }
            }
            rounder.settle_sums(result, rounder.are_finite(values), self.element_type)?;
            copy_from(&result[place(first)..], result_strides, &mut out, self.saturates);
            Ok(())
        })
    }
}
