//! `popops::pad`.

use ipu_core::ops::{Padding, PaddingTiles, Scalar, pad};

use super::call::ScalarOperand;
use crate::abi::{ErrorClass, Handle, Owned, Slice, refuse};

/// What goes around the tensor. The first three are a value, and say where the constants for a number are mapped.
#[repr(u8)]
#[allow(dead_code, missing_docs, reason = "C makes these, from the enums of `popops::padding`")]
pub enum PadKind {
    Unmapped,
    OnFirstTile,
    WithNearest,
    Edge,
    Reflect,
}

/// A view with padding before and after each dimension. Only a value that is a number needs the graph.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_popops_pad(
    graph: Handle,
    tensor: Handle,
    before: Slice<isize>,
    after: Slice<isize>,
    kind: PadKind,
    value: ScalarOperand,
) -> Owned {
    ErrorClass::Library.guard(|| {
        if before.len() != after.len() {
            refuse!(Library, "the padding {:?} and {:?} differ in length", &*before, &*after);
        }
        let widths: Vec<_> =
            before.iter().zip(&*after).map(|(&before, &after)| (before as i64, after as i64)).collect();
        let padded = |padding| Ok(Owned::new(pad(tensor.tensor()?, &widths, padding)?));
        let tiles = match kind {
            PadKind::Edge => return padded(Padding::Edge),
            PadKind::Reflect => return padded(Padding::Reflect),
            PadKind::Unmapped => PaddingTiles::Unmapped,
            PadKind::OnFirstTile => PaddingTiles::First,
            PadKind::WithNearest => PaddingTiles::Nearest,
        };
        match value.get()? {
            Scalar::Number(number) => padded(Padding::Constant(graph.graph()?, number, tiles)),
            _ => padded(Padding::Element(value.tensor.tensor()?)),
        }
    })
}
