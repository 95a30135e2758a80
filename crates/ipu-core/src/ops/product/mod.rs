//! What matrix products, convolutions and pooling share. A matmul is a convolution whose windows have one element.
//!
//! Each of the three tensors is seen with the same six axes:
//!
//! ```text
//!             GROUP    OUTER           FIELD (three)   CHANNEL
//!   input     groups   batch           its field       input channels
//!   weights   groups   output channels the kernel      input channels
//!   result    groups   batch           its field       output channels
//! ```

pub(super) mod floats;
pub(super) mod kernel;
pub(super) mod lanes;
#[expect(unsafe_code, reason = "it chooses vector instructions")]
mod multiply;
mod passes;
pub(super) mod plan;
mod vector;

use std::ops::Range;

use smallvec::SmallVec;

use crate::graph::{Argument, Port};
use crate::numeric::Type;
use crate::support::error::Result;
use crate::tensor::Tensor;
pub(super) use crate::vertex::grid::RANK;

pub(super) const GROUP: usize = 0;
pub(super) const OUTER: usize = 1;
pub(super) const FIELD: [usize; 3] = [2, 3, 4];
pub(super) const CHANNEL: usize = 5;

/// A range of each of the six axes.
pub(super) type Ranges = [Range<usize>; RANK];

/// For each dimension of a vertex's field, the axis that it stands for.
pub(super) type AxisOrder = SmallVec<[usize; RANK]>;

/// How windows move along one axis of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sliding {
    pub stride: usize,
    /// The distance between a window's taps.
    pub dilation: usize,
    /// The distance between the input's elements, which have zeros between them. The gradient of a stride has this.
    pub spacing: usize,
    /// The padding before the first element. If it is negative, windows begin within the input.
    pub before: isize,
}

impl Sliding {
    pub const NONE: Sliding = Sliding { stride: 1, dilation: 1, spacing: 1, before: 0 };

    /// The stretch of the padded input that so many windows of so many taps span.
    pub fn span(&self, windows: usize, taps: usize) -> usize {
        (windows - 1) * self.stride + (taps - 1) * self.dilation + 1
    }

    /// The elements of an input of `len` that some taps of some windows span, and the padding before the first.
    pub fn reach(&self, len: usize, windows: &Range<usize>, taps: &Range<usize>) -> (Range<usize>, usize) {
        let origin = (windows.start * self.stride + taps.start * self.dilation) as isize - self.before;
        let element = |place: isize| (place.max(0) as usize).div_ceil(self.spacing).min(len);
        let elements = element(origin)..element(origin + self.span(windows.len(), taps.len()) as isize);
        let lead = (elements.start * self.spacing) as isize - origin;
        (elements.clone(), if elements.is_empty() { 0 } else { lead as usize })
    }
}

/// A tensor with the six axes, and the order in which those are stored.
///
/// A vertex takes its block in that order, so that the block travels in long stretches.
#[derive(Clone)]
pub(super) struct Stored {
    pub tensor: Tensor,
    pub order: AxisOrder,
}

impl Stored {
    pub fn new(tensor: Tensor) -> Result<Stored> {
        Ok(Stored { order: tensor.dims_by_distance()?.into_iter().collect(), tensor })
    }

    pub fn block(&self, ranges: &Ranges) -> Result<Tensor> {
        let cut = |part: Tensor, (axis, range): (usize, &Range<usize>)| part.slice(range.clone(), axis);
        ranges.iter().enumerate().try_fold(self.tensor.clone(), cut)?.dim_shuffle(&self.order)
    }

    pub fn port(&self, ranges: &Ranges) -> Result<Port> {
        Port::of(&self.block(ranges)?)
    }
}

/// Cuts a box into pieces at multiples of `grains`, in row-major order. Empty ones are left out.
pub(super) fn cut<const N: usize>(
    whole: [Range<usize>; N],
    grains: [usize; N],
    counts: [usize; N],
) -> impl Iterator<Item = ([usize; N], [Range<usize>; N])> {
    let piece = move |number: usize| {
        let index: [usize; N] =
            std::array::from_fn(|axis| number / counts[axis + 1..].iter().product::<usize>() % counts[axis]);
        let range = |axis: usize| {
            let own = crate::support::ranges::even_piece(
                whole[axis].len(),
                grains[axis],
                counts[axis],
                index[axis],
            );
            whole[axis].start + own.start..whole[axis].start + own.end
        };
        (index, std::array::from_fn(range))
    };
    (0..counts.iter().product())
        .map(piece)
        .filter(|(_, block): &(_, [Range<usize>; N])| block.iter().all(|range| !range.is_empty()))
}

/// How many pieces each axis of a result needs, so that a block has about so many groups, rows and columns at most.
pub(super) fn host_block_counts(
    shape: [usize; RANK],
    groups: usize,
    rows: usize,
    columns: usize,
) -> [usize; RANK] {
    let mut counts = [shape[GROUP].div_ceil(groups), 1, 1, 1, 1, shape[CHANNEL].div_ceil(columns)];
    let mut room = rows;
    for axis in [FIELD[2], FIELD[1], FIELD[0], OUTER] {
        counts[axis] = shape[axis].div_ceil(room);
        room = (room / shape[axis]).max(1);
    }
    counts
}

/// Some numbers for a shortcut's field of words.
pub(super) fn lead_argument(words: &[usize]) -> Argument {
    Argument::Vector(
        Type::UnsignedLongLong,
        words.iter().flat_map(|&word| (word as u64).to_ne_bytes()).collect(),
    )
}
