//! Copies in host memory, as strided descriptors. An all-to-all of a whole chip is a single one.

use smallvec::SmallVec;

use crate::alloc::Grow;
use crate::error::Result;
use crate::ids::VarId;
use crate::tensor::{PairedDim, Region};
use crate::vertex::kernel::Address;

/// Large copies are cut into about this many pieces, to share among threads.
const PIECES: usize = 256;
/// No piece is cut below this, since waking a thread takes as long as copying it.
const MIN_PIECE_BYTES: usize = 256 << 10;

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
    pub fn between(source: &Region, destination: &Region, element_size: usize) -> Result<Transfers> {
        Transfers::new(source, destination, element_size, Address::in_variable)
    }

    /// From a region to a dense buffer. Running it backwards scatters.
    pub fn to_buffer(source: &Region, element_size: usize) -> Result<Transfers> {
        Transfers::new(source, &Region::range(VarId(0), 0..source.len()), element_size, |_, offset| {
            Address::in_buffer(offset)
        })
    }

    fn new(
        source: &Region,
        destination: &Region,
        size: usize,
        address: impl Fn(VarId, usize) -> Address,
    ) -> Result<Transfers> {
        let bytes = source.len() * size;
        let largest = (bytes / PIECES).max(MIN_PIECE_BYTES);
        let mut pieces = Vec::new();
        let mut uncut = SmallVec::<[Transfer; 2]>::new();
        source.pair_with(destination, |pairing| {
            let in_bytes = |dim: &PairedDim| PairedDim {
                len: dim.len,
                from: dim.from * size as isize,
                to: dim.to * size as isize,
            };
            uncut.push(Transfer {
                from: Address::in_variable(pairing.from.0, pairing.from.1 * size),
                to: address(pairing.to.0, pairing.to.1 * size),
                run: pairing.run * size,
                dims: pairing.dims.iter().map(in_bytes).collect(),
            });
            while let Some(mut transfer) = uncut.pop() {
                while transfer.bytes() > largest {
                    uncut.push(transfer.split());
                }
                pieces.try_push(transfer)?;
            }
            Ok(())
        })?;
        Ok(Transfers { pieces, bytes })
    }
}
