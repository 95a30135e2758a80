//! Long dynamic slices. Treating each element as a row to look up, as short slices do, would take far too much memory.
//!
//! The elements of a slice of length `n` all differ in their position modulo `n`. So the tensor is folded into rows
//! of that length, each column keeps its one element that is in the slice, and the result is rotated into place:
//!
//! ```text
//!   . . . .
//!   . . . a    fold     b c d a    rotate by 3    a b c d
//!   b c d .   ----->              ------------>
//! ```

use crate::numeric::Type;
use crate::ops::builder::Builder;
use crate::ops::vm::unsigned;
use crate::ops::{Expr, ReduceOp};
use crate::support::error::Result;
use crate::tensor::{Tensor, concat};

/// An index along the first dimension of `shape`, plus `first`.
fn places(shape: &[usize], first: usize) -> Expr {
    Expr::index_along(shape, 0).cast(Type::LongLong) + first
}

fn is_within(places: Expr, offset: &Tensor, len: usize) -> Expr {
    (places - offset).cast(Type::UnsignedLongLong).lt(len)
}

impl Builder<'_> {
    /// Moves each part of the first dimension `distance` towards its start, or away from it. They wrap round.
    fn rotated(&mut self, mut tensor: Tensor, distance: &Tensor, is_towards_start: bool) -> Result<Tensor> {
        let len = tensor.shape()[0];
        let distance = self.map(&Expr::from(distance).rem(len).cast(Type::UnsignedInt))?;
        for bit in (0..usize::BITS).map(|bit| 1usize << bit).take_while(|&bit| bit < len) {
            let cut = if is_towards_start { bit } else { len - bit };
            let moved = concat(&[tensor.slice(cut.., 0)?, tensor.slice(..cut, 0)?], 0)?;
            tensor =
                self.map(&Expr::from(&tensor).select(moved, Expr::from(&distance).bitwise_and(bit).eq(0)))?;
        }
        Ok(tensor)
    }

    /// `len` parts of the first dimension from `offset` on, which is a `long long` scalar that is in range.
    pub(super) fn slice_by_rotation(
        &mut self,
        tensor: &Tensor,
        offset: &Tensor,
        len: usize,
    ) -> Result<Tensor> {
        let (bits, whole) = (tensor.reinterpret(unsigned(tensor.element_type()))?, tensor.shape()[0]);
        // The slice may wrap round, so the tensor goes on with its own beginning.
        let rows = (whole + len - 1).div_ceil(len);
        let extra = rows * len - whole;
        let extended = concat(
            &[
                bits.clone(),
                bits.slice(..extra.min(whole), 0)?,
                bits.slice(..extra.saturating_sub(whole), 0)?,
            ],
            0,
        )?;
        let kept = self.linear_variable(bits.element_type(), extended.shape())?;
        self.part("mask", |builder| {
            builder.map_into(
                &Expr::from(&extended).select(0, is_within(places(extended.shape(), 0), offset, len)),
                &kept,
            )
        })?;
        let folded = kept.reshape(&[&[rows, len], &tensor.shape()[1..]].concat())?;
        let folded =
            self.part("fold", |builder| builder.reduce(&folded, &[0], ReduceOp::Max, bits.element_type()))?;
        let slice = self.part("rotate", |builder| builder.rotated(folded, offset, true))?;
        Ok(slice.reinterpret(tensor.element_type())?.with_metadata_of(tensor))
    }

    /// Writes `update` to where [`Builder::slice_by_rotation`] would read.
    pub(super) fn update_by_rotation(
        &mut self,
        tensor: &Tensor,
        update: &Tensor,
        offset: &Tensor,
    ) -> Result<()> {
        let bits = unsigned(tensor.element_type());
        let (whole, len) = (tensor.shape()[0], update.shape()[0]);
        let rotated =
            self.part("rotate", |builder| builder.rotated(update.reinterpret(bits)?, offset, false))?;
        let rows = (whole + len).div_ceil(len);
        let unfolded = rotated
            .expand(&[0])?
            .broadcast(rows, 0)?
            .reshape(&[&[rows * len], &tensor.shape()[1..]].concat())?;
        // The second pass writes whatever has wrapped round.
        for (first, count) in [(0, whole), (whole, len - 1)] {
            let part = tensor.reinterpret(bits)?.slice(..count, 0)?;
            let new = Expr::from(unfolded.slice(first..first + count, 0)?);
            self.map_into(&new.select(&part, is_within(places(part.shape(), first), offset, len)), &part)?;
        }
        Ok(())
    }
}
