//! Quicker ways for the host to come by the results of some steps.
//!
//! A collective passes over its data many times, and a matrix product goes in blocks that suit a tile, not the host.
//! Those steps are what is planned and costed, and what checked mode runs. The fast machine runs their shortcut.

use super::argument::{Argument, Column};
use super::compute_set::{Batch, Estimates, VertexSet};
use crate::support::ids::TileId;
use crate::vertex::VertexKind;

/// Vertices on no tile, which leave the same bits in every variable that is read afterwards.
pub(crate) struct Shortcut {
    pub vertices: VertexSet,
    /// Whether each is called once for all replicas, which then all have to be at hand.
    pub spans_replicas: bool,
}

impl Shortcut {
    /// Each vertex has an argument for each field.
    pub fn new<const FIELDS: usize>(
        name: &str,
        kind: VertexKind,
        vertices: &[[Argument; FIELDS]],
    ) -> Shortcut {
        let len = vertices.len();
        let column =
            |field: usize| Column::Each(vertices.iter().map(|vertex| vertex[field].clone()).collect());
        let batch = Batch {
            kind,
            tiles: vec![TileId::NONE; len],
            estimates: Estimates::Same(None),
            columns: (0..FIELDS).map(column).collect(),
        };
        Shortcut {
            vertices: VertexSet {
                name: name.into(),
                batches: vec![batch],
                len,
                attached: super::Sequence::new(),
            },
            spans_replicas: false,
        }
    }
}
