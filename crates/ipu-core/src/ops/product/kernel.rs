//! One block of a product or a convolution, on the host.

use std::cell::RefCell;
use std::ops::Range;

use super::floats::{Buffer, Operand, Windows, copy_from, dense, offsets, quarter_table};
use super::multiply::{COLUMNS, ROWS, Stretch};
use super::passes::DEPTH;
use super::{AxisOrder, CHANNEL, FIELD, GROUP, OUTER, RANK, Sliding, lanes, vector};
use crate::numeric::Type;
use crate::ops::draft::FieldValue;
use crate::ops::vm::rounding::Rounder;
use crate::support::error::Cause;
use crate::vertex::VertexKind;
use crate::vertex::builtin::{Fields, HostKernel, builtin};
use crate::vertex::grid::{Grid, GridMut};
use crate::vertex::kernel::{Field, Layout, Role};

#[derive(Default)]
pub(super) struct Buffers {
    pub input: Buffer,
    pub weights: Buffer,
    pub sums: Buffer,
    pub totals: Buffer,
}

thread_local! {
    static BUFFERS: RefCell<Buffers> = RefCell::default();
}

/// The channels and the taps whose terms one tile adds up.
pub(in crate::ops) type Layer = [Range<usize>; 4];

/// Its fields are the input, the weights and the result, the padding before the input's first element, and then the
/// metadata of the two operands if they hold quarters.
#[derive(Clone)]
pub(in crate::ops) struct Product {
    pub inputs: Type,
    pub output: Type,
    pub orders: [AxisOrder; 3],
    pub sliding: [Sliding; 3],
    /// With `half` partials: after how many terms the sums are rounded.
    pub rounds_every: Option<usize>,
    pub saturates: bool,
    /// Whether each group has one column, so that the groups fill the host's vectors instead.
    pub is_depthwise: bool,
    /// They are summed apart, as on several tiles, and then added in order. If there are none, all is one layer.
    pub layers: Vec<Layer>,
}

impl Product {
    /// Blocks whose rows and columns are multiples of these need no padding.
    pub const GRAINS: [usize; 2] = [ROWS, COLUMNS];

    pub fn into_kind(self, name: &str, partials: Type) -> VertexKind {
        let Product { inputs, output, .. } = self;
        let tensor = |name, role, element_type| Field::new(name, role, element_type, Layout::Strided);
        let mut fields = vec![
            tensor("a", Role::Input, inputs),
            tensor("b", Role::Input, inputs),
            tensor("out", Role::Output, output),
        ];
        fields.extend(self.has_padding().then(|| Field::words("padding")));
        if inputs == Type::Quarter {
            fields.extend(
                ["a_metadata", "b_metadata"].map(|name| tensor(name, Role::Input, Type::UnsignedChar)),
            );
        }
        builtin(format!("ops::{name}<{inputs},{partials}>"), fields, self)
    }

    fn has_padding(&self) -> bool {
        self.orders[0].contains(&FIELD[0])
    }

    pub fn padding_value(lead: [usize; 3]) -> FieldValue {
        FieldValue::Words(lead.map(|lead| lead as u64).into())
    }

    /// The terms of a sum in order. `taps` says where some taps lie in the input and among the weights.
    pub(super) fn stretches(
        &self,
        whole: Layer,
        taps: impl Fn([Range<usize>; 3]) -> Vec<(usize, usize)>,
        steps: [usize; 2],
    ) -> Vec<Stretch> {
        let mut stretches = Vec::<Stretch>::new();
        let (whole, period) = ([whole], self.rounds_every.unwrap_or(usize::MAX));
        for [channels, first, second, third] in if self.layers.is_empty() { &whole } else { &self.layers[..] }
        {
            let mut until_rounding = period;
            for (left, right) in taps([first.clone(), second.clone(), third.clone()]) {
                let mut channel = channels.start;
                while channel < channels.end {
                    let (most, left_over) =
                        (if self.is_depthwise { 1 } else { DEPTH }, channels.end - channel);
                    // Equal stretches make for equal passes, none of which is so short that it hardly pays.
                    let len = left_over.div_ceil(left_over.div_ceil(most)).min(until_rounding);
                    let (left, right) = (left + channel * steps[0], right + channel * steps[1]);
                    (channel, until_rounding) = (channel + len, until_rounding - len);
                    let rounds = until_rounding == 0;
                    until_rounding = if rounds { period } else { until_rounding };
                    match stretches.last_mut() {
                        Some(last)
                            if (last.left + last.len, last.right + last.len) == (left, right)
                                && !(last.rounds || last.ends_layer)
                                && last.len + len <= most =>
                        {
                            (last.len, last.rounds) = (last.len + len, rounds)
                        }
                        _ => stretches.push(Stretch { left, right, len, rounds, ends_layer: false }),
                    }
                }
            }
            if let Some(last) = stretches.last_mut() {
                (last.rounds, last.ends_layer) = (self.rounds_every.is_some(), true);
            }
        }
        stretches
    }

    /// One group of a matmul whose input is a single row, and whose sums are neither rounded nor trapped.
    fn multiply_vector(&self, block: Block, buffers: &mut Buffers) -> Result<(), Cause> {
        let Block { input, weights, mut out, .. } = block;
        let [_, columns, .., channels] = weights.grid.shape();
        let along_channels: [usize; RANK] = std::array::from_fn(|axis| usize::from(axis == CHANNEL));
        let factors = buffers.input.resized(channels)?;
        input.copy_to(factors, along_channels);
        let (totals, sums) = (buffers.totals.resized(columns)?, buffers.sums.resized(columns)?);
        let mut layers: Vec<_> =
            self.layers.iter().map(|layer| layer[0].clone()).filter(|terms| !terms.is_empty()).collect();
        if layers.is_empty() {
            layers.push(0..channels);
        }
        vector::multiply(weights, factors, &layers, [&mut *totals, sums]);
        copy_from(totals, along_channels, &mut out, self.saturates);
        Ok(())
    }

    /// All groups side by side.
    fn multiply_in_lanes(
        &self,
        block: Block,
        buffers: &mut Buffers,
        rounder: &mut Rounder,
    ) -> Result<(), Cause> {
        let Block { input, weights, mut out, windows } = block;
        let ([groups, batch, ..], shape) = (out.shape(), weights.grid.shape());
        let padded = windows.pad(input, lanes::ORDER, 0.0, &mut buffers.input)?;
        let (weight_strides, len) = dense(shape, lanes::ORDER)?;
        let factors = buffers.weights.resized(len)?;
        weights.copy_to(factors, weight_strides);
        let taps = |taps: [Range<usize>; 3]| {
            let among_weights =
                offsets::<3>(std::array::from_fn(|axis| (taps[axis].clone(), weight_strides[FIELD[axis]])));
            windows.tap_offsets(taps, padded.strides).into_iter().zip(among_weights).collect()
        };
        let whole = [CHANNEL, FIELD[0], FIELD[1], FIELD[2]].map(|axis| 0..shape[axis]);
        let terms = self.stretches(whole, taps, [padded.strides[CHANNEL], weight_strides[CHANNEL]]);
        let (strides, len) = dense(out.shape(), lanes::ORDER)?;
        let totals = buffers.totals.resized(len)?;
        lanes::multiply(
            padded.values,
            &windows.origins(batch, padded.strides),
            factors,
            &terms,
            groups,
            self.saturates,
            totals,
        );
        rounder.settle_sums(
            totals,
            rounder.are_finite(padded.values) && rounder.are_finite(factors),
            self.output,
        )?;
        copy_from(totals, strides, &mut out, self.saturates);
        Ok(())
    }
}

pub(super) struct Block<'a> {
    pub input: Operand<'a>,
    pub weights: Operand<'a>,
    pub out: GridMut<'a>,
    pub windows: Windows,
}

impl HostKernel for Product {
    fn run(&self, mut fields: Fields) -> Result<(), Cause> {
        let mut rounder = Rounder::new(fields.call(), self.saturates);
        let grids = [Grid::new(fields.input(), &self.orders[0]), Grid::new(fields.input(), &self.orders[1])];
        let mut out = GridMut::new(fields.output(), &self.orders[2]);
        let mut lead = [0; 3];
        if self.has_padding() {
            lead.iter_mut().zip(fields.words()).for_each(|(lead, &word)| *lead = word as usize);
        }
        let tables = [(); 2].map(|()| match self.inputs {
            Type::Quarter => quarter_table(self.inputs, fields.input().run().iter().next()?),
            _ => None,
        });
        let [mut input, mut weights] =
            [0, 1].map(|index| Operand { grid: grids[index], quarters: tables[index].as_ref() });
        // With few columns the vectors would be nearly empty, so this takes the transposed product instead.
        let [_, rows, .., columns] = out.shape();
        if !self.has_padding() && columns < 8 && rows > columns {
            (input, weights, out) = (weights, input, out.swap_axes(OUTER, CHANNEL));
        }
        let windows = Windows {
            sliding: self.sliding,
            counts: FIELD.map(|axis| out.shape()[axis]),
            taps: FIELD.map(|axis| weights.grid.shape()[axis]),
            lead,
        };
        let is_vector = !self.has_padding()
            && out.shape()[OUTER] == 1
            && self.rounds_every.is_none()
            && !rounder.is_unusual;
        BUFFERS.with_borrow_mut(|buffers| {
            if self.is_depthwise {
                return self.multiply_in_lanes(Block { input, weights, out, windows }, buffers, &mut rounder);
            }
            (0..out.shape()[GROUP]).try_for_each(|group| {
                let [input, weights] = [input, weights].map(|operand| operand.slice(GROUP, group..group + 1));
                let block = Block { input, weights, out: out.slice(GROUP, group..group + 1), windows };
                if is_vector {
                    self.multiply_vector(block, buffers)
                } else {
                    self.multiply_in_passes(block, buffers, &mut rounder)
                }
            })
        })
    }
}
