//! Which element of one region goes to which of another.

use smallvec::SmallVec;

use super::region::{Block, Dim, Dims, Region, too_many_runs};
use crate::error::Result;
use crate::ids::VarId;
use crate::limits::MAX_RUNS;

/// A dimension, with its stride on each side.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct PairedDim {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

/// Two boxes of one shape, whose elements correspond.
pub(crate) struct Pairing {
    pub from: (VarId, usize),
    pub to: (VarId, usize),
    /// How many elements at a time are consecutive on both sides.
    pub run: usize,
    /// The dimensions around a run, innermost first.
    pub dims: SmallVec<[PairedDim; 3]>,
}

impl Pairing {
    /// Reorders the dimensions to follow the destination, which makes the runs as long as they can be.
    fn new(mut from: (VarId, usize), mut to: (VarId, usize), mut given: SmallVec<[PairedDim; 3]>) -> Pairing {
        for dim in given.iter_mut().filter(|dim| dim.to < 0) {
            from.1 = from.1.wrapping_add_signed(dim.from * (dim.len as isize - 1));
            to.1 = to.1.wrapping_add_signed(dim.to * (dim.len as isize - 1));
            (dim.from, dim.to) = (-dim.from, -dim.to);
        }
        given.sort_unstable_by_key(|dim| dim.to);
        let mut dims = SmallVec::<[PairedDim; 3]>::from_elem(PairedDim { len: 1, from: 1, to: 1 }, 1);
        for dim in given.into_iter().filter(|dim| dim.len > 1) {
            match dims.last_mut() {
                Some(inner)
                    if (dim.from, dim.to)
                        == (inner.from * inner.len as isize, inner.to * inner.len as isize) =>
                {
                    inner.len *= dim.len
                }
                _ => dims.push(dim),
            }
        }
        Pairing { from, to, run: dims.remove(0).len, dims }
    }

    /// Visits the first element of each run, on both sides.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
        fn walk(
            from: usize,
            to: usize,
            dims: &[PairedDim],
            visit: &mut impl FnMut(usize, usize) -> Result<()>,
        ) -> Result<()> {
            let Some((outer, inner)) = dims.split_last() else { return visit(from, to) };
            (0..outer.len as isize).try_for_each(|i| {
                walk(
                    from.wrapping_add_signed(i * outer.from),
                    to.wrapping_add_signed(i * outer.to),
                    inner,
                    visit,
                )
            })
        }
        if self.dims.iter().map(|dim| dim.len).product::<usize>() > MAX_RUNS {
            return Err(too_many_runs());
        }
        walk(self.from.1, self.to.1, &self.dims, &mut visit)
    }
}

impl Block {
    /// The largest box that begins at element `position`, with its dimensions innermost first.
    pub(super) fn box_from(&self, position: usize) -> (usize, Dims) {
        let mut offset = self.offset;
        let mut dims = Dims::new();
        let mut rest = position;
        let mut aligned = true;
        for dim in self.dims.iter().rev() {
            let index = rest % dim.len;
            rest /= dim.len;
            offset = offset.wrapping_add_signed(index as isize * dim.stride);
            if aligned {
                dims.push(Dim { len: dim.len - index, stride: dim.stride });
            }
            aligned &= index == 0;
        }
        (offset, dims)
    }
}

impl Region {
    /// Cuts two regions of equal length into boxes that correspond, in order.
    pub fn pair_with(&self, to: &Region, mut visit: impl FnMut(Pairing) -> Result<()>) -> Result<()> {
        let (mut sources, mut destinations) = (self.blocks(), to.blocks());
        let (mut read, mut written) = (0, 0);
        while let (Some(source), Some(destination)) = (sources.first(), destinations.first()) {
            let (from, mut a) = source.box_from(read);
            let (to, mut b) = destination.box_from(written);
            let (mut dims, mut i, mut j) = (SmallVec::new(), 0, 0);
            let mut moved = 1;
            while i < a.len() && j < b.len() {
                let len = a[i].len.min(b[j].len);
                dims.push(PairedDim { len, from: a[i].stride, to: b[j].stride });
                moved *= len;
                for (side, next) in [(&mut a, &mut i), (&mut b, &mut j)] {
                    let dim = side[*next];
                    if dim.len == len {
                        *next += 1;
                    } else {
                        side[*next] = Dim { len: dim.len / len, stride: dim.stride * len as isize };
                        // A remainder ends the box: the dimensions further out would skip it.
                        if !dim.len.is_multiple_of(len) {
                            side.truncate(*next + 1);
                        }
                    }
                }
            }
            visit(Pairing::new((source.var, from), (destination.var, to), dims))?;
            for (position, blocks) in [(&mut read, &mut sources), (&mut written, &mut destinations)] {
                *position += moved;
                if *position == blocks[0].len() {
                    (*position, *blocks) = (0, &blocks[1..]);
                }
            }
        }
        Ok(())
    }
}
