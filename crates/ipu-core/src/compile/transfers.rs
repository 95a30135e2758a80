//! The copies that the host makes in its own memory to carry out a step. Each is described by lengths and strides, so
//! even an all-to-all exchange over a whole chip is a single descriptor.

use smallvec::SmallVec;

use crate::support::alloc::Grow;
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::tensor::{Block, Dim, Nest, Start};
use crate::vertex::record::Address;

/// Large copies are cut into about this many pieces, to share among threads.
const PIECES: usize = 256;
/// No piece is cut below this, since waking a thread takes as long as copying it.
const MIN_PIECE_BYTES: usize = 256 << 10;

/// A dimension of a copy, with its stride on each side.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(crate) struct PairedDim {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

impl PairedDim {
    pub const ONCE: PairedDim = PairedDim { len: 1, from: 0, to: 0 };

    /// From the first array of a nest to the second.
    pub fn of_nest(nest: &Nest) -> SmallVec<[PairedDim; 4]> {
        nest.axes
            .iter()
            .map(|axis| PairedDim { len: axis.len, from: axis.strides[0], to: axis.strides[1] })
            .collect()
    }

    /// From the dimensions of a block to a dense buffer.
    pub fn to_dense(dims: &[Dim]) -> SmallVec<[PairedDim; 4]> {
        let mut paired = SmallVec::new();
        let mut dense = 1;
        for &Dim { len, stride } in dims.iter().rev() {
            paired.push(PairedDim { len, from: stride, to: dense });
            dense *= len as isize;
        }
        paired
    }

    #[inline]
    pub fn in_bytes(self, element_size: usize) -> PairedDim {
        PairedDim {
            len: self.len,
            from: self.from * element_size as isize,
            to: self.to * element_size as isize,
        }
    }

    #[inline]
    pub fn reversed(self) -> PairedDim {
        PairedDim { len: self.len, from: self.to, to: self.from }
    }
}

/// Runs of bytes at regular strides.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Transfer {
    pub from: Address,
    pub to: Address,
    pub run: usize,
    /// Innermost first, with strides in bytes.
    pub dims: SmallVec<[PairedDim; 1]>,
}

impl Transfer {
    /// Reorders the dimensions, which are in elements, to follow the destination. That makes the longest runs.
    fn new([mut from, mut to]: [Start; 2], mut given: SmallVec<[PairedDim; 4]>, size: usize) -> Transfer {
        for dim in given.iter_mut().filter(|dim| dim.to < 0) {
            from.offset = from.offset.wrapping_add_signed(dim.from * (dim.len as isize - 1));
            to.offset = to.offset.wrapping_add_signed(dim.to * (dim.len as isize - 1));
            (dim.from, dim.to) = (-dim.from, -dim.to);
        }
        given.sort_unstable_by_key(|dim| dim.to);
        let mut dims = SmallVec::<[PairedDim; 4]>::from_elem(PairedDim { len: 1, from: 1, to: 1 }, 1);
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
        let address = |Start { var, offset }| match var {
            VarId::NONE => Address::in_buffer(offset * size),
            _ => Address::in_variable(var, offset * size),
        };
        let outer = dims[1..].iter().map(|dim| dim.in_bytes(size)).collect();
        Transfer { from: address(from), to: address(to), run: dims[0].len * size, dims: outer }
    }

    fn of_nest(nest: &Nest, size: usize) -> Transfer {
        Transfer::new([nest.starts[0], nest.starts[1]], PairedDim::of_nest(nest), size)
    }

    fn bytes(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).product::<usize>() * self.run
    }

    /// Cuts off the second half: of the longest dimension, or of the run if there is none.
    fn split(&mut self) -> Transfer {
        let mut rest = self.clone();
        let (from, to) =
            match (0..self.dims.len()).filter(|&d| self.dims[d].len > 1).max_by_key(|&d| self.dims[d].len) {
                Some(longest) => {
                    let half = self.dims[longest].len / 2;
                    (self.dims[longest].len, rest.dims[longest].len) = (half, rest.dims[longest].len - half);
                    (self.dims[longest].from * half as isize, self.dims[longest].to * half as isize)
                }
                None => {
                    let half = (self.run / 2).next_multiple_of(64);
                    (self.run, rest.run) = (half, self.run - half);
                    (half as isize, half as isize)
                }
            };
        rest.from = Address(rest.from.0.wrapping_add_signed(from as i64));
        rest.to = Address(rest.to.0.wrapping_add_signed(to as i64));
        rest
    }
}

/// A whole copy.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Transfers {
    pub pieces: Vec<Transfer>,
    pub bytes: usize,
}

impl Transfers {
    /// From the first array of each nest to the second. An array that only counts is a dense buffer.
    pub fn of_nests(nests: &[Nest], element_size: usize) -> Result<Transfers> {
        Transfers::cut_up(nests.iter().map(|nest| Transfer::of_nest(nest, element_size)).collect())
    }

    /// Like [`Transfers::of_nests`], for groups of nests that each have an element size of their own.
    pub fn of_groups(groups: &[(usize, Vec<Nest>)]) -> Result<Transfers> {
        let nests =
            groups.iter().flat_map(|(size, nests)| nests.iter().map(|nest| Transfer::of_nest(nest, *size)));
        Transfers::cut_up(nests.collect())
    }

    /// From some blocks, in order, to a dense buffer. Running it backwards scatters.
    pub fn to_buffer(blocks: &[Block], element_size: usize) -> Result<Transfers> {
        let (mut whole, mut position) = (Vec::new(), 0);
        for block in blocks {
            let ends = [
                Start { var: block.var, offset: block.offset },
                Start { var: VarId::NONE, offset: position },
            ];
            whole.try_push(Transfer::new(ends, PairedDim::to_dense(&block.dims), element_size))?;
            position += block.len();
        }
        Transfers::cut_up(whole)
    }

    fn cut_up(whole: Vec<Transfer>) -> Result<Transfers> {
        let bytes = whole.iter().map(Transfer::bytes).fold(0, usize::saturating_add);
        let largest = (bytes / PIECES).max(MIN_PIECE_BYTES);
        if bytes <= largest {
            return Ok(Transfers { pieces: whole, bytes });
        }
        let mut pieces = Vec::new();
        let mut uncut: Vec<Transfer> = whole.into_iter().rev().collect();
        while let Some(mut transfer) = uncut.pop() {
            while transfer.bytes() > largest {
                uncut.push(transfer.split());
            }
            pieces.try_push(transfer)?;
        }
        Ok(Transfers { pieces, bytes })
    }
}
