//! The tables from which the runtime calls a compute set's vertices.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use crate::compile::plan::Pieces;
use crate::compile::timing::VertexEstimate;
use crate::compile::transfers::Transfers;
use crate::compile::vertices::describe_vertex;
use crate::support::error::{Cause, Error};
use crate::support::ids::TileId;
use crate::tensor::{Region, Shape};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Bare, Entry, Form};
use crate::vertex::record::Address;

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
    pub pieces: Pieces,
    pub bytes: usize,
    pub region: Region,
    pub shape: Shape,
}

/// One vertex.
pub(crate) struct Task {
    pub(super) record: Range<u32>,
    /// Its staged fields or, in checked mode, its placed ones.
    pub(super) extras: Range<u32>,
    pub tile: TileId,
    pub number: u32,
}

/// The vertices of one kind whose fields have the same ranks.
pub(crate) struct Group {
    pub kind: VertexKind,
    pub entry: Arc<dyn Entry>,
    /// The same code, if it is bare and no field has to be gathered for it.
    pub bare: Option<Bare>,
    pub table: Arc<Table>,
}

#[derive(Default)]
pub(crate) struct Table {
    pub forms: Vec<Form>,
    pub tasks: Vec<Task>,
    pub(super) records: Vec<u64>,
    pub(super) staged: Vec<Staged>,
    pub(super) placed: Vec<Placed>,
    /// The most that one vertex stages.
    pub(super) scratch_bytes: usize,
}

pub(crate) struct Dispatch {
    name: Arc<str>,
    pub groups: Vec<Group>,
    /// For each vertex in order, if any of them is timed by counting.
    pub estimates: Vec<VertexEstimate>,
    /// Where each slot of a built-in step begins. If there are none, the records name variables.
    pub slots: Vec<Address>,
    /// The most that one vertex stages.
    pub scratch_bytes: usize,
}

impl Dispatch {
    pub(super) fn new(
        name: Arc<str>,
        groups: Vec<Group>,
        estimates: Vec<VertexEstimate>,
        slots: Vec<Address>,
    ) -> Dispatch {
        let scratch_bytes = groups.iter().map(|group| group.table.scratch_bytes).max().unwrap_or(0);
        Dispatch { name, groups, estimates, slots, scratch_bytes }
    }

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
    pub(in crate::compile) fn hash_gathered_fields(&self, state: &mut impl Hasher) {
        self.staged.iter().for_each(|field| field.transfers.hash(state));
        self.placed.iter().for_each(|field| field.region.hash(state));
    }

    pub fn placed(&self, task: &Task) -> &[Placed] {
        &self.placed[task.extras.start as usize..task.extras.end as usize]
    }
}
