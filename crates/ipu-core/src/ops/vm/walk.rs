//! Going through several strided arrays at once.

use smallvec::SmallVec;

use super::Lane;
use crate::support::error::Cause;
use crate::vertex::kernel::RawArray;

/// A length, and each array's stride.
type Dim = (usize, SmallVec<[isize; 4]>);

/// Walks several arrays over one shape, in runs that are as long as their strides allow.
pub(crate) struct Walk {
    /// Outermost first. The last is the run.
    dims: SmallVec<[Dim; 3]>,
    starts: SmallVec<[*mut u8; 4]>,
}

impl Walk {
    /// An array has the rank of `shape`, and broadcasts wherever its length is 1.
    pub fn new(shape: &[usize], arrays: &[RawArray]) -> Walk {
        Walk::merging(shape, arrays, true)
    }

    /// Like [`Walk::new`], but no run is longer than a row.
    pub fn by_rows(shape: &[usize], arrays: &[RawArray]) -> Walk {
        Walk::merging(shape, arrays, false)
    }

    fn merging(shape: &[usize], arrays: &[RawArray], merges: bool) -> Walk {
        let mut dims = SmallVec::<[Dim; 3]>::new();
        for (dim, &len) in shape.iter().enumerate().filter(|(_, len)| **len != 1) {
            let stride = |array: &RawArray| if array.shape[dim] == 1 { 0 } else { array.strides[dim] };
            let strides: SmallVec<_> = arrays.iter().map(stride).collect();
            let continues = |outer: &&mut Dim| {
                merges && outer.1.iter().zip(&strides).all(|(outer, inner)| *outer == inner * len as isize)
            };
            match dims.last_mut().filter(continues) {
                Some(outer) => *outer = (outer.0 * len, strides),
                None => dims.push((len, strides)),
            }
        }
        if dims.is_empty() {
            dims.push((1, SmallVec::from_elem(0, arrays.len())));
        }
        Walk { dims, starts: arrays.iter().map(|array| array.data).collect() }
    }

    pub fn run_length(&self) -> usize {
        self.dims[self.dims.len() - 1].0
    }

    /// Visits each run in row-major order, with a lane for each array.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(&[Lane]) -> Result<(), Cause>) -> Result<(), Cause> {
        let (outer, run) = self.dims.split_at(self.dims.len() - 1);
        let mut lanes: SmallVec<[Lane; 4]> =
            self.starts.iter().zip(&run[0].1).map(|(&data, &stride)| Lane { data, stride }).collect();
        let mut index = SmallVec::<[usize; 3]>::from_elem(0, outer.len());
        'runs: loop {
            visit(&lanes)?;
            for (index, (len, strides)) in index.iter_mut().zip(outer).rev() {
                *index = (*index + 1) % len;
                let steps = if *index > 0 { 1 } else { 1 - *len as isize };
                for (lane, stride) in lanes.iter_mut().zip(strides) {
                    lane.data = lane.data.wrapping_offset(stride * steps);
                }
                if *index > 0 {
                    continue 'runs;
                }
            }
            return Ok(());
        }
    }
}
