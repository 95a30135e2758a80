//! The last pass, which is optional. It chooses the shortcuts that the host will run in place of some steps.
//!
//! A shortcut gives the same results as those steps in less host time; `graph/shortcut.rs` explains why.
//!
//! It is checked in the same way as a compute set, but it lies on no tile, and adds nothing to the predicted cycles.

use std::ops::Range;

use super::Context;
use super::code::{Code, Offer};
use super::dispatch::{Dispatch, SharedTables};
use super::vertices::Vertices;
use crate::graph::ShortcutVertices;
use crate::support::alloc::{Grow, filled};
use crate::support::error::Result;
use crate::support::ids::VarId;
use crate::vertex::kernel::Mode;

/// A shortcut that has to gather more bytes than this for one vertex is not taken.
const MAX_SCRATCH_BYTES: usize = 64 << 20;

/// What the fast machine may run instead of some sites of one segment.
pub(crate) struct PlannedShortcut {
    pub dispatch: Dispatch,
    pub sites: Range<usize>,
    pub spans_replicas: bool,
    pub only_moves: bool,
    pub is_repeatable: bool,
    /// It uses them all at once, even where the sites do not.
    pub variables: Vec<VarId>,
}

pub(crate) struct Shortcuts {
    pub list: Vec<PlannedShortcut>,
    /// For each site, the index of the shortcut that replaces the steps from there on.
    pub beginning_at: Vec<Option<u32>>,
}

pub(super) fn plan_shortcuts(context: &Context, code: &Code) -> Result<Shortcuts> {
    let mut shortcuts = Shortcuts { list: Vec::new(), beginning_at: filled(None, code.sites.len())? };
    if context.options.mode == Mode::Checked {
        return Ok(shortcuts);
    }
    let mut shared = SharedTables::default();
    for Offer { shortcut, sites } in code.offers.iter().filter(|offer| !offer.sites.is_empty()) {
        let spans_replicas = shortcut.spans_replicas;
        let (dispatch, variables) = match &shortcut.vertices {
            ShortcutVertices::Listed(set) => {
                let (vertices, uses) = (Vertices::User(set), context.uses_of_vertices(set)?);
                context.check_races(vertices, &uses)?;
                (context.dispatch_each(vertices, &uses, &[], Vec::new())?, uses.touched().collect())
            }
            ShortcutVertices::Scheduled(set) => (
                context.dispatch_shared(set, &mut shared)?,
                set.bindings.iter().map(|start| start.var).collect(),
            ),
        };
        // A field is gathered for its own replica alone.
        if dispatch.scratch_bytes <= if spans_replicas { 0 } else { MAX_SCRATCH_BYTES } {
            shortcuts.beginning_at[sites.start] = Some(shortcuts.list.len() as u32);
            shortcuts.list.try_push(PlannedShortcut {
                dispatch,
                sites: sites.clone(),
                spans_replicas,
                only_moves: shortcut.only_moves,
                is_repeatable: shortcut.is_repeatable,
                variables,
            })?;
        }
    }
    Ok(shortcuts)
}
