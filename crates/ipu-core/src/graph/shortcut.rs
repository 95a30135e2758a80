//! Shortcuts: faster ways for the host to compute the results of some steps.
//!
//! The best steps for the chip can be slow on the host. A collective passes over its data many times, and a matrix
//! product goes in blocks that suit a tile's memory and not the host's caches. The real steps are still the ones that
//! are planned and costed, and checked mode runs them. A normal run uses the shortcut, which gives the same bits.

use super::argument::{Argument, Column};
use super::compute_set::{Batch, Estimates, VertexSet};
use super::library::LibrarySet;
use crate::support::ids::TileId;
use crate::vertex::VertexKind;

/// Vertices on no tile, which leave the same bits in every variable that is read afterwards.
pub(crate) struct Shortcut {
    pub vertices: ShortcutVertices,
    /// Whether each is called once for all replicas, which then all have to be at hand.
    pub spans_replicas: bool,
    /// Whether it only moves bits. Any other is not taken while the program has changed how results are rounded.
    pub only_moves: bool,
    /// Whether it writes nothing that it reads. If it fails, the real steps then run, and their error names a tile.
    pub is_repeatable: bool,
}

pub(crate) enum ShortcutVertices {
    /// Their fields are tensors, which the compiler resolves and checks for races.
    Listed(VertexSet),
    /// Their fields are regions that a library has worked out, as in one of its real steps.
    Scheduled(LibrarySet),
}

impl Shortcut {
    pub fn of(vertices: ShortcutVertices) -> Shortcut {
        Shortcut { vertices, spans_replicas: false, only_moves: false, is_repeatable: false }
    }

    /// Each vertex has an argument for each field.
    pub fn new(name: &str, kind: VertexKind, vertices: &[impl AsRef<[Argument]>]) -> Shortcut {
        let len = vertices.len();
        let column = |field: usize| {
            Column::Each(vertices.iter().map(|vertex| vertex.as_ref()[field].clone()).collect())
        };
        let columns = (0..kind.fields().len()).map(column).collect();
        let batch = Batch { kind, tiles: vec![TileId::NONE; len], estimates: Estimates::Same(None), columns };
        let set =
            VertexSet { name: name.into(), batches: vec![batch], len, attached: super::Sequence::new() };
        Shortcut::of(ShortcutVertices::Listed(set))
    }
}
