//! Several arrays that one nest of loops walks together.
//!
//! A Copy walks two arrays, and `out = a + b` walks three. Which loop is outermost makes no difference to the
//! result, so the loops can be put in the order in which one of the arrays is stored. Views that differ only by a
//! transposition, a reversal or a reshape then give the same nest:
//!
//! ```text
//!   y.T = -x.T, both 3 x 4     loops (4: y 1, x 1), (3: y 4, x 4)
//!   in the order of y          loops (3: y 4, x 4), (4: y 1, x 1)
//!   with the loops merged      loops (12: y 1, x 1)
//! ```

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::Shape;
use super::region::{Block, Dim};
use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::VarId;

/// How many of the latest nests a new one may join. The rows of a tile's blocks of a grid come interleaved.
const LOOK_BACK: usize = 4;

/// The first element of one array of a nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Start {
    /// [`VarId::NONE`] if the array only counts positions.
    pub var: VarId,
    pub offset: usize,
}

/// One loop of a nest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub len: usize,
    /// How many elements each array moves on at each turn.
    pub strides: SmallVec<[isize; 4]>,
}

impl Axis {
    /// Whether `gaps` is how far each array has moved after the last turn of this loop.
    fn is_continued_by(&self, gaps: &[isize]) -> bool {
        self.strides.iter().zip(gaps).all(|(stride, &gap)| stride.wrapping_mul(self.len as isize) == gap)
    }
}

/// Corresponding elements of several arrays. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Nest {
    pub starts: SmallVec<[Start; 4]>,
    /// Outermost first.
    pub axes: SmallVec<[Axis; 2]>,
}

impl Nest {
    /// The number of turns of the innermost loop, in all.
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub fn shape(&self) -> Shape {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The shape of one array, with length 1 wherever it only repeats.
    pub fn shape_of(&self, array: usize) -> Shape {
        self.axes.iter().map(|axis| if axis.strides[array] == 0 { 1 } else { axis.len }).collect()
    }

    fn dims(&self, array: usize) -> impl Iterator<Item = Dim> {
        self.axes.iter().map(move |axis| Dim { len: axis.len, stride: axis.strides[array] })
    }

    /// The elements of one array, in the order of the loops.
    pub fn block(&self, array: usize) -> Block {
        Block::new(self.starts[array].var, self.starts[array].offset, self.dims(array))
    }

    /// Like [`Nest::block`], but it leaves out the loops in which the array only repeats.
    pub fn block_without_broadcasts(&self, array: usize) -> Block {
        let Start { var, offset } = self.starts[array];
        Block::new(var, offset, self.dims(array).filter(|dim| dim.stride != 0))
    }

    /// Whether two of the arrays are the same, element for element.
    pub fn are_same(&self, a: usize, b: usize) -> bool {
        self.starts[a] == self.starts[b] && self.axes.iter().all(|axis| axis.strides[a] == axis.strides[b])
    }

    pub fn remove_array(&mut self, array: usize) {
        self.starts.remove(array);
        for axis in &mut self.axes {
            axis.strides.remove(array);
        }
    }

    /// Moves every array on by some turns of one loop.
    fn advance(&mut self, axis: usize, turns: usize) {
        for (start, stride) in self.starts.iter_mut().zip(&self.axes[axis].strides) {
            start.offset = start.offset.wrapping_add_signed(stride.wrapping_mul(turns as isize));
        }
    }

    /// Some turns of one loop. That loop stays, even if it has only one turn.
    pub fn slice(&self, axis: usize, turns: Range<usize>) -> Nest {
        let mut part = self.clone();
        part.advance(axis, turns.start);
        part.axes[axis].len = turns.len();
        part
    }

    /// Arranges the loops so that they go through one array from its lowest element to its highest.
    pub fn order_by(&mut self, array: usize) {
        for axis in 0..self.axes.len() {
            if self.axes[axis].strides[array] < 0 {
                self.advance(axis, self.axes[axis].len - 1);
                self.axes[axis].strides.iter_mut().for_each(|stride| *stride = -*stride);
            }
        }
        // A loop in which the array only repeats goes outermost, where it breaks no run.
        self.axes.sort_by_key(|axis| (axis.strides[array] != 0, Reverse(axis.strides[array])));
        self.merge_axes();
    }

    /// Drops loops of one turn, and makes one of two loops that continue each other in every array.
    pub fn merge_axes(&mut self) {
        self.axes.retain(|axis| axis.len != 1);
        for inner in (1..self.axes.len()).rev() {
            if self.axes[inner].is_continued_by(&self.axes[inner - 1].strides) {
                let outer = self.axes.remove(inner - 1);
                self.axes[inner - 1].len *= outer.len;
            }
        }
    }

    /// Grows to take in `next`, if the two are consecutive slabs of one nest. The loops of both are merged.
    fn join(&mut self, next: &Nest) -> bool {
        let pairs = || self.starts.iter().zip(&next.starts);
        if pairs().any(|(ours, theirs)| ours.var != theirs.var) {
            return false;
        }
        let gaps: SmallVec<[isize; 4]> =
            pairs().map(|(ours, theirs)| theirs.offset.wrapping_sub(ours.offset) as isize).collect();
        match (self.axes.split_first(), next.axes.split_first()) {
            (Some((a, slab)), Some((b, other)))
                if slab == other && a.strides == b.strides && a.is_continued_by(&gaps) =>
            {
                self.axes[0].len += b.len
            }
            (Some((a, slab)), _) if slab == &next.axes[..] && a.is_continued_by(&gaps) => {
                self.axes[0].len += 1
            }
            (_, Some((b, slab))) if slab == &self.axes[..] && b.strides == gaps => {
                self.axes.insert(0, Axis { len: b.len + 1, strides: gaps })
            }
            _ if self.axes == next.axes => self.axes.insert(0, Axis { len: 2, strides: gaps }),
            _ => return false,
        }
        self.merge_axes();
        true
    }

    /// Adds this to a list, as part of one of the latest there if it can be.
    pub fn join_onto(self, list: &mut Vec<Nest>) -> Result<()> {
        self.join_onto_latest(list, LOOK_BACK)
    }

    /// Like [`Nest::join_onto`], but all elements stay in the order in which they were added.
    pub fn append_to(self, list: &mut Vec<Nest>) -> Result<()> {
        self.join_onto_latest(list, 1)
    }

    fn join_onto_latest(mut self, list: &mut Vec<Nest>, latest: usize) -> Result<()> {
        self.merge_axes();
        while let Some(grown) =
            (list.len().saturating_sub(latest)..list.len()).rfind(|&i| list[i].join(&self))
        {
            self = list.remove(grown);
        }
        list.try_push(self)
    }
}

#[cfg(test)]
mod tests {
    use crate::tensor::{Array, concat, nests_of};
    use crate::{Graph, IpuModel, Result, Tensor, Type};

    fn variables<const N: usize>(shape: &[usize]) -> Result<[Tensor; N]> {
        let graph = Graph::new(IpuModel::default().create_device()?.target());
        Ok([(); N].map(|()| graph.add_variable(Type::Float, shape, "").unwrap()))
    }

    #[test]
    fn views_that_differ_alike_give_one_nest() -> Result<()> {
        let [x, y] = variables(&[6, 10])?;
        let ordered = |view: &dyn Fn(&Tensor) -> Result<Tensor>| {
            let (x, y) = (view(&x)?, view(&y)?);
            let mut nests = nests_of(x.shape(), &[Array::Tensor(&x), Array::Tensor(&y)])?;
            nests.iter_mut().for_each(|nest| nest.order_by(0));
            Result::Ok(nests)
        };
        let plain = ordered(&|t| t.flatten())?;
        assert_eq!((plain.len(), &plain[0].shape()[..]), (1, &[60][..]));
        assert_eq!(ordered(&|t| t.transpose().reverse(1))?, plain);
        assert_eq!(ordered(&|t| t.transpose().reshape(&[5, 12]))?, plain);
        Ok(())
    }

    #[test]
    fn a_concatenation_of_columns_has_a_nest_for_each_part_however_many_rows() -> Result<()> {
        let joined = concat(&variables::<2>(&[1_000_000, 3])?, 1)?.flatten()?;
        let nests = nests_of(joined.shape(), &[Array::Tensor(&joined)])?;
        assert_eq!(nests.iter().map(|nest| nest.len()).collect::<Vec<_>>(), [3_000_000; 2]);
        Ok(())
    }
}
