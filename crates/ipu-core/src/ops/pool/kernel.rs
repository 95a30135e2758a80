//! Computing one block of a pooling, or of its gradient, on the host. A block has the same six axes as that of a
//! convolution, and the pooling's channels take the place of the groups.

use std::cell::RefCell;

use super::PoolOp;
use crate::numeric::Type;
use crate::ops::product::floats::{Buffer, Operand, Windows, copy_from, dense};
use crate::ops::product::{AxisOrder, FIELD, GROUP, OUTER, Sliding, lanes};
use crate::ops::vm::rounding::Rounder;
use crate::support::error::Cause;
use crate::vertex::VertexKind;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::grid::{Grid, GridMut};
use crate::vertex::kernel::{Field, Layout, Role};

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
}

/// For each window in row-major order, how many of its taps meet elements. There is at least 1, to divide by.
fn live_taps(windows: &Windows, field: [usize; 3]) -> Vec<f32> {
    (0..3).fold(vec![1.0], |outer, axis| {
        let Sliding { stride, dilation, .. } = windows.sliding[axis];
        let elements = windows.lead[axis]..windows.lead[axis] + field[axis];
        let count = |window: usize| {
            (0..windows.taps[axis])
                .filter(|tap| elements.contains(&(window * stride + tap * dilation)))
                .count()
        };
        let own: Vec<f32> = (0..windows.counts[axis]).map(|window| count(window).max(1) as f32).collect();
        outer.into_iter().flat_map(|outer| own.iter().map(move |own| outer * own)).collect()
    })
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

    fn divide_for_average(&self, values: &mut [f32], windows: &Windows, input: Grid) {
        if self.op == PoolOp::Average {
            let counts = live_taps(windows, FIELD.map(|axis| input.shape()[axis]));
            for (lanes, count) in values.chunks_mut(input.shape()[GROUP]).zip(counts.iter().cycle()) {
                lanes.iter_mut().for_each(|value| *value /= count);
            }
        }
    }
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
            let (lanes, is_max) = (shape[GROUP], self.op == PoolOp::Max);
            let padded =
                windows.pad(input, lanes::ORDER, if is_max { f32::NEG_INFINITY } else { 0.0 }, for_input)?;
            let origins = windows.origins(shape[OUTER], padded.strides);
            let taps = windows.tap_offsets(self.taps.map(|len| 0..len), padded.strides);
            let (strides, len) = dense(shape, lanes::ORDER)?;
            let values = for_windows.resized(len)?;
            let Some(gradient) = gradient else {
                match is_max {
                    // As in a reduction, a NaN is ignored.
                    true => lanes::combine(padded.values, &origins, &taps, lanes, values, f32::max),
                    false => lanes::combine(padded.values, &origins, &taps, lanes, values, |a, b| a + b),
                }
                self.divide_for_average(values, &windows, input.grid);
                rounder.settle_sums(
                    values,
                    !is_max && rounder.are_finite(padded.values),
                    self.element_type,
                )?;
                copy_from(values, strides, &mut out, self.saturates);
                return Ok(());
            };

            gradient.copy_to(values, strides);
            self.divide_for_average(values, &windows, input.grid);
            // Some results may lie before the first window or after the last, and so beyond the padded input.
            let (first, mut extent): ([usize; 3], _) = (three(3), out.shape());
            let offset = three(6);
            for (index, axis) in FIELD.into_iter().enumerate() {
                extent[axis] = (first[index] + extent[axis])
                    .max(offset[index] + self.sliding[index].span(shape[axis], self.taps[index]));
            }
            let (result_strides, len) = dense(extent, lanes::ORDER)?;
            let result = for_result.resized(len)?;
            result.fill(0.0);
            let place = |position: [usize; 3]| {
                (0..3).map(|index| position[index] * result_strides[FIELD[index]]).sum::<usize>()
            };
            let targets = windows.tap_offsets(self.taps.map(|len| 0..len), result_strides);
            let mut greatest = vec![0.0; lanes];
            for ((&origin, target), own) in
                origins.iter().zip(windows.origins(shape[OUTER], result_strides)).zip(values.chunks(lanes))
            {
                if is_max {
                    lanes::combine(padded.values, &[origin], &taps, lanes, &mut greatest, f32::max);
                }
                for (tap, target_tap) in taps.iter().zip(&targets) {
                    let inputs = padded.values[origin + tap..].iter().zip(&greatest);
                    for ((sum, own), (input, greatest)) in
                        result[place(offset) + target + target_tap..].iter_mut().zip(own).zip(inputs)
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
