//! The tables from which the runtime calls a compute set's vertices.

mod build;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

pub(super) use self::build::{DispatchBuilder, Operand, Port};
use super::traffic::Place;
use super::transfers::Transfers;
use super::vertices::describe_vertex;
use crate::cost::EstimateSource;
use crate::error::{Cause, Error};
use crate::ids::TileId;
use crate::tensor::{Region, Shape};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Bare, Entry, Form};

/// A field that is gathered into the calling thread's scratch memory just before the call.
pub(crate) struct Staged {
    /// The word of the record that has its address.
    pub word: usize,
    pub offset: usize,
    pub transfers: Transfers,
    pub is_written: bool,
}

/// A tensor field as checked mode finds it: on the vertex's tile, where the plan has put it.
pub(crate) struct Placed {
    pub field: usize,
    pub place: Option<Place>,
    pub bytes: usize,
    pub region: Region,
    pub shape: Shape,
}

/// One vertex.
pub(crate) struct Task {
    record: Range<u32>,
    /// Its staged fields or, in checked mode, its placed ones.
    extras: Range<u32>,
    pub tile: TileId,
    pub number: u32,
}

/// The vertices of one kind whose fields have the same ranks.
pub(crate) struct Group {
    pub kind: VertexKind,
    pub entry: Arc<dyn Entry>,
    /// The same code, if it is bare and no field has to be gathered for it.
    pub bare: Option<Bare>,
    pub table: Table,
}

#[derive(Default)]
pub(crate) struct Table {
    pub forms: Vec<Form>,
    pub tasks: Vec<Task>,
    records: Vec<u64>,
    staged: Vec<Staged>,
    placed: Vec<Placed>,
}

/// What a vertex's cycles are worked out from.
pub(crate) struct Timing {
    pub tile: TileId,
    pub estimate: u64,
    pub all_workers: bool,
    /// If it is `Counted`, the estimate is only a fallback.
    pub source: EstimateSource,
}

pub(crate) struct Dispatch {
    name: Arc<str>,
    pub groups: Vec<Group>,
    /// For each vertex in order, if any of them is timed by counting.
    pub timings: Vec<Timing>,
    /// The most that one vertex stages.
    pub scratch_bytes: usize,
}

impl Dispatch {
    pub fn describe(&self, group: &Group, task: &Task) -> String {
        describe_vertex(group.kind.name(), task.number, &self.name, task.tile)
    }

    #[cold]
    pub fn failure(&self, group: &Group, task: &Task, cause: Cause) -> Error {
        Error::Vertex {
            message: format!("{} failed: {cause}", self.describe(group, task)),
            cause: Some(cause),
        }
    }
}

impl Table {
    #[inline]
    pub fn record(&self, task: &Task) -> &[u64] {
        &self.records[task.record.start as usize..task.record.end as usize]
    }

    #[inline]
    pub fn stages(&self, task: &Task) -> bool {
        !task.extras.is_empty()
    }

    #[inline]
    pub fn staged(&self, task: &Task) -> &[Staged] {
        &self.staged[task.extras.start as usize..task.extras.end as usize]
    }

    /// What the records leave unsaid: where the fields that are not used in place come from.
    pub(super) fn hash_gathered_fields(&self, state: &mut impl Hasher) {
        self.staged.iter().for_each(|field| field.transfers.hash(state));
        self.placed.iter().for_each(|field| field.region.hash(state));
    }

    pub fn placed(&self, task: &Task) -> &[Placed] {
        &self.placed[task.extras.start as usize..task.extras.end as usize]
    }
}
