//! Where each variable lies in the host's memory. Its tiles play no part in that.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::liveness::Lifetime;
use super::shortcuts::PlannedShortcut;
use crate::graph::Variable;
use crate::support::bytes::LINE_BYTES;

/// Added after each large variable, so that equal indices of two do not compete for the same cache sets.
const STAGGER: usize = 9 * LINE_BYTES;
const LARGE: usize = 64 << 10;

/// The layout of one replica's variables.
pub(crate) struct StoragePlan {
    /// `None` for a variable that nothing uses.
    pub offsets: Vec<Option<usize>>,
    pub bytes: usize,
}

impl StoragePlan {
    /// Temporaries that are never live together share their memory.
    pub(super) fn new(
        variables: &[Variable],
        lifetimes: &[Lifetime],
        shortcuts: &[PlannedShortcut],
    ) -> StoragePlan {
        let mut plan = StoragePlan { offsets: vec![None; variables.len()], bytes: 0 };
        let size = |var: usize| variables[var].len() * variables[var].element_type.size();
        let mut temporaries = Vec::new();
        for (var, lifetime) in lifetimes.iter().enumerate() {
            match lifetime {
                Lifetime::Unused => {}
                Lifetime::Always => plan.offsets[var] = Some(plan.append(size(var))),
                Lifetime::During(ranges) => {
                    temporaries.push((*ranges[0].start(), *ranges[ranges.len() - 1].end(), var))
                }
            }
        }
        for shortcut in shortcuts {
            for var in &shortcut.variables {
                if let Ok(found) = temporaries.binary_search_by_key(&var.index(), |&(.., var)| var) {
                    let (first, last, _) = &mut temporaries[found];
                    *first = shortcut.sites.start.min(*first);
                    *last = (shortcut.sites.end - 1).max(*last);
                }
            }
        }
        temporaries.sort_unstable();

        // A slot is a size and an offset.
        let (mut taken, mut free) = (BinaryHeap::new(), BTreeSet::new());
        for (first, last, var) in temporaries {
            while let Some(&Reverse((_, slot))) = taken.peek().filter(|Reverse((until, _))| *until < first) {
                taken.pop();
                free.insert(slot);
            }
            // A much larger slot is left for a variable that needs it.
            let fitting =
                free.range((size(var), 0)..=(size(var).saturating_mul(2), usize::MAX)).next().copied();
            let slot = fitting
                .and_then(|slot| free.take(&slot))
                .unwrap_or_else(|| (size(var), plan.append(size(var))));
            plan.offsets[var] = Some(slot.1);
            taken.push(Reverse((last, slot)));
        }
        plan
    }

    fn append(&mut self, bytes: usize) -> usize {
        let room = bytes.next_multiple_of(LINE_BYTES) + if bytes >= LARGE { STAGGER } else { 0 };
        let offset = self.bytes;
        self.bytes = offset.saturating_add(room);
        offset
    }
}
