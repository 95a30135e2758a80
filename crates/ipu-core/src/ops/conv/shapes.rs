//! The shapes of a convolution or a pooling, and whether they make sense.

use crate::ops::product::Sliding;
use crate::support::error::{Result, ensure};
use crate::support::limits::MAX_ELEMENTS;
use crate::tensor::{Tensor, count_elements};

/// How windows slide over a field. Each list has one entry for all of the field's axes, or one for each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slide {
    /// The distance between windows. The default is 1.
    pub stride: Vec<usize>,
    /// What is added before and after the input. The default is nothing.
    pub padding: Vec<(usize, usize)>,
    /// The distance between the taps of a window. The default is 1.
    pub dilation: Vec<usize>,
}

impl Default for Slide {
    fn default() -> Slide {
        Slide { stride: vec![1], padding: vec![(0, 0)], dilation: vec![1] }
    }
}

/// Windows over a field of three axes. A field that has fewer begins with axes of length 1.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Geometry {
    pub rank: usize,
    pub field: [usize; 3],
    pub taps: [usize; 3],
    pub windows: [usize; 3],
    pub sliding: [Sliding; 3],
}

fn each_axis<T: Copy + std::fmt::Debug>(what: &str, given: &[T], rank: usize, neutral: T) -> Result<[T; 3]> {
    ensure!(
        given.len() == 1 || given.len() == rank,
        Value,
        "the {what} {given:?} has {} entries, but the field has {rank} axes",
        given.len()
    );
    Ok(std::array::from_fn(|axis| {
        (axis + rank).checked_sub(3).map_or(neutral, |own| given[own % given.len()])
    }))
}

impl Geometry {
    /// `input` is `[batch, channels, *field]`.
    pub fn new(name: &str, input: &[usize], taps: &[usize], slide: &Slide) -> Result<Geometry> {
        ensure!(
            (3..=5).contains(&input.len()),
            Value,
            "{name} takes [batch, channels] and a field of one to three axes, not shape {input:?}"
        );
        count_elements(input)?;
        let rank = input.len() - 2;
        let (field, taps) = (each_axis("field", &input[2..], rank, 1)?, each_axis("window", taps, rank, 1)?);
        let (strides, dilations) =
            (each_axis("stride", &slide.stride, rank, 1)?, each_axis("dilation", &slide.dilation, rank, 1)?);
        let padding = each_axis("padding", &slide.padding, rank, (0, 0))?;
        let (mut windows, mut sliding) = ([1; 3], [Sliding::NONE; 3]);
        for axis in 3 - rank..3 {
            let (stride, dilation, (before, after), own) =
                (strides[axis], dilations[axis], padding[axis], axis + rank - 3);
            for (what, value, least) in [
                ("window", taps[axis], 1),
                ("stride", stride, 1),
                ("dilation", dilation, 1),
                ("padding", before.max(after), 0),
            ] {
                ensure!(
                    (least..=MAX_ELEMENTS.min(u32::MAX as usize >> 1)).contains(&value),
                    Value,
                    "{name} has a {what} of {value} along axis {own} of the field, but that is from {least} up to 2^31"
                );
            }
            let (span, padded) = ((taps[axis] - 1) * dilation + 1, before + field[axis] + after);
            ensure!(
                span <= padded,
                Value,
                "{name} has a window that spans {span} along axis {own} of the field, which has only {padded} with its padding"
            );
            windows[axis] = (padded - span) / stride + 1;
            sliding[axis] = Sliding { stride, dilation, spacing: 1, before: before as isize };
        }
        count_elements(&[input[0], windows[0], windows[1], windows[2]])?;
        Ok(Geometry { rank, field, taps, windows, sliding })
    }

    /// The shape that users see for two lengths and three of a field.
    pub fn shape(&self, first: [usize; 2], field: [usize; 3]) -> Vec<usize> {
        [&first[..], &field[3 - self.rank..]].concat()
    }
}

/// `[batch, channels, *field]` with the six axes of a product.
pub(in crate::ops) fn activations_by_group(
    tensor: &Tensor,
    groups: usize,
    [a, b, c]: [usize; 3],
) -> Result<Tensor> {
    tensor
        .reshape(&[tensor.shape()[0], groups, tensor.shape()[1] / groups, a, b, c])?
        .dim_shuffle(&[1, 0, 3, 4, 5, 2])
}

/// The same for `[outputs, inputs, *kernel]`.
pub(super) fn weights_by_group(tensor: &Tensor, groups: usize, [a, b, c]: [usize; 3]) -> Result<Tensor> {
    tensor
        .reshape(&[groups, tensor.shape()[0] / groups, tensor.shape()[1], a, b, c])?
        .dim_shuffle(&[0, 1, 3, 4, 5, 2])
}
