//! Resolving views into nests of loops over variables, for uses in which the order of the elements does not matter.
//!
//! [`resolve`](super::resolve) has to keep the row-major order, so it can only cut a box across its outermost
//! dimension. Here any loop may be cut, so two matrices that are joined side by side give two nests, not two for
//! each row:
//!
//! ```text
//!   part 0 | part 1
//!   a a a  | b b          one loop of 15 over the flattened view
//!   a a a  | b b          is folded into 3 rows of 5,
//!   a a a  | b b          and the inner loop is then cut at the edge of part 0
//! ```

use smallvec::SmallVec;

use super::nest::{Axis, Nest, Start};
use super::region::{Region, too_many_runs};
use super::resolve::{Composite, Point};
use super::{Contents, Source, Tensor};
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::support::limits::MAX_RUNS;

/// One of the things that a nest walks.
#[derive(Clone, Copy)]
pub(crate) enum Array<'a> {
    /// It has the shape of the nest.
    Tensor(&'a Tensor),
    /// A number that starts at 0 and moves by these strides, such as the position in a dense buffer.
    Counter(&'a [isize]),
}

/// What has to happen to a nest for one of its arrays to come nearer to a variable.
enum Advance<'a> {
    /// All of it lies in this part. The array's offset and strides are now those within the part's source.
    Descended(&'a Tensor),
    /// A loop is cut in two after some turns.
    Cut { axis: usize, turns: usize },
    /// A loop becomes two, of which the inner has `period` turns.
    Fold { axis: usize, period: usize },
}

impl Composite {
    fn advance(&self, nest: &mut Nest, array: usize) -> Advance<'_> {
        let origin = self.unravel(nest.starts[array].offset as isize);
        let (part, span, first) = self.part_at(origin[self.axis] as usize);
        let steps: SmallVec<[Point; 3]> =
            nest.axes.iter().map(|axis| self.unravel(axis.strides[array])).collect();
        // How far the loops may still go along each of our own axes, backwards and forwards.
        let room_along = |own: usize| {
            let bounds = if own == self.axis { span.clone() } else { 0..self.shape[own] };
            [origin[own] - bounds.start as isize, bounds.end as isize - 1 - origin[own]]
        };
        let mut room: SmallVec<[[isize; 2]; 4]> = (0..self.shape.len()).map(room_along).collect();
        let mut finest_first: SmallVec<[usize; 4]> = (0..nest.axes.len()).collect();
        finest_first.sort_by_key(|&axis| nest.axes[axis].strides[array].unsigned_abs());

        for (rank, &axis) in finest_first.iter().enumerate() {
            let (len, step) = (nest.axes[axis].len, &steps[axis]);
            let moving = || (0..step.len()).filter(|&own| step[own] != 0);
            let fitting = |own: usize| (room[own][usize::from(step[own] > 0)] / step[own].abs()) as usize + 1;
            let Some(limit) = moving().min_by_key(|&own| fitting(own)).filter(|&own| fitting(own) < len)
            else {
                moving().for_each(|own| {
                    room[own][usize::from(step[own] > 0)] -= step[own].abs() * (len as isize - 1)
                });
                continue;
            };
            // Each turn of a coarser loop along the same axis would meet the edge somewhere else.
            if let Some(&coarser) = finest_first[rank + 1..].iter().rfind(|&&other| steps[other][limit] != 0)
            {
                return Advance::Cut { axis: coarser, turns: 1 };
            }
            let (whole, pace) = (self.shape[limit], step[limit].unsigned_abs());
            let period = whole / pace;
            if moving().count() > 1 || !whole.is_multiple_of(pace) || len < 2 * period {
                return Advance::Cut { axis, turns: fitting(limit) };
            }
            let behind =
                if step[limit] > 0 { origin[limit] as usize } else { whole - 1 - origin[limit] as usize };
            return match (behind / pace, len % period) {
                (0, 0) => Advance::Fold { axis, period },
                (0, rest) => Advance::Cut { axis, turns: len - rest },
                (taken, _) => Advance::Cut { axis, turns: period - taken },
            };
        }

        let mut origin = origin.clone();
        origin[self.axis] += first as isize - span.start as isize;
        nest.starts[array].offset = part.offset.wrapping_add_signed(part.distance(&origin));
        for (axis, step) in nest.axes.iter_mut().zip(&steps) {
            axis.strides[array] = part.distance(step);
        }
        Advance::Descended(part)
    }
}

/// What each array of a nest is a view of. A counter has nothing.
type Sources<'a> = SmallVec<[Option<&'a Source>; 4]>;

fn for_each_nest<'a>(
    shape: &[usize],
    arrays: &[Array<'a>],
    mut visit: impl FnMut(Nest, &Sources<'a>) -> Result<()>,
) -> Result<()> {
    if shape.contains(&0) {
        return Ok(());
    }
    let parts = |array: &Array<'a>| match *array {
        Array::Tensor(tensor) => (Some(&*tensor.source), tensor.offset, &tensor.strides[..]),
        Array::Counter(strides) => (None, 0, strides),
    };
    let axis = |(dim, &len)| Axis { len, strides: arrays.iter().map(|array| parts(array).2[dim]).collect() };
    let whole = Nest {
        starts: arrays.iter().map(|array| Start { var: VarId::NONE, offset: parts(array).1 }).collect(),
        axes: shape.iter().enumerate().map(axis).collect(),
    };
    let mut pending = SmallVec::<[(Nest, Sources); 1]>::new();
    pending.push((whole, arrays.iter().map(|array| parts(array).0).collect()));
    let mut pieces = 0;
    while let Some((mut nest, mut sources)) = pending.pop() {
        for array in 0..arrays.len() {
            while let Some(source) = sources[array] {
                nest.axes.retain(|axis| axis.len > 1);
                let composite = match &source.contents {
                    Contents::Composite(composite) => composite,
                    &Contents::Variable { id, .. } => {
                        nest.starts[array].var = id;
                        break;
                    }
                };
                match composite.advance(&mut nest, array) {
                    Advance::Descended(part) => sources[array] = Some(&part.source),
                    Advance::Cut { axis, turns } => {
                        pending.push((nest.slice(axis, turns..nest.axes[axis].len), sources.clone()));
                        nest.axes[axis].len = turns;
                    }
                    Advance::Fold { axis, period } => {
                        let Axis { len, strides } = &nest.axes[axis];
                        let strides = strides.iter().map(|stride| stride * period as isize).collect();
                        nest.axes.insert(axis, Axis { len: len / period, strides });
                        nest.axes[axis + 1].len = period;
                    }
                }
            }
        }
        pieces += 1;
        if pieces > MAX_RUNS {
            return Err(too_many_runs());
        }
        visit(nest, &sources)?;
    }
    Ok(())
}

/// Nests that together visit each index of `shape` once, with each array in one variable.
pub(crate) fn nests_of(shape: &[usize], arrays: &[Array]) -> Result<Vec<Nest>> {
    let mut nests = Vec::new();
    for_each_nest(shape, arrays, |nest, _| nest.join_onto(&mut nests))?;
    Ok(nests)
}

impl Tensor {
    /// How far apart two elements lie in the source, given the difference between their indices.
    pub(super) fn distance(&self, indices: &Point) -> isize {
        indices
            .iter()
            .zip(&self.strides)
            .fold(0, |sum, (&index, &stride)| sum.wrapping_add(index.wrapping_mul(stride)))
    }

    /// Nests over two arrays: this tensor, and the position of each element in its row-major order.
    pub(crate) fn nests_with_positions(&self) -> Result<Vec<Nest>> {
        nests_of(&self.shape, &[Array::Tensor(self), Array::Counter(&super::row_major(&self.shape))])
    }

    /// The elements, in no particular order. This can be far quicker than [`Tensor::region`].
    pub(crate) fn elements(&self) -> Result<Region> {
        if let Contents::Variable { .. } = self.source.contents {
            return self.region();
        }
        Region::of_array(&nests_of(&self.shape, &[Array::Tensor(self)])?, 0)
    }

    /// The name of a constant that some of the elements belong to.
    pub(super) fn find_constant(&self) -> Result<Option<&str>> {
        let mut found = None;
        for_each_nest(&self.shape, &[Array::Tensor(self)], |_, sources| {
            if let Some(Source { contents: Contents::Variable { constant: true, .. }, name, .. }) = sources[0]
            {
                found = Some(&**name);
            }
            Ok(())
        })?;
        Ok(found)
    }
}
