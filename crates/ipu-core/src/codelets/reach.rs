//! Finding the functions and variables that a vertex can reach, in its own file and in those that are linked with it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::object_file::{Datum, ObjectFile, Section};

/// A function of at most this size, which refers to nothing, only returns.
const EMPTY_FUNCTION_BYTES: u64 = 10;

/// The number of a file, and of a section in it.
type Place = (usize, usize);

#[derive(Default)]
pub(super) struct Reach<'a> {
    /// Each with the number of its file.
    pub data: Vec<(usize, &'a Datum)>,
    /// The symbols that none of the files defines.
    pub external: BTreeSet<&'a str>,
    /// That of the deepest chain of calls. A call that recurses is counted once.
    pub stack_bytes: u64,
    /// Whether it does nothing but return.
    pub is_empty: bool,
}

/// Object files that are linked together.
pub(super) struct Objects<'a>(pub Vec<&'a ObjectFile>);

impl<'a> Objects<'a> {
    /// The latest file that defines a symbol has its way.
    fn find(&self, symbol: &str) -> Option<Place> {
        self.0.iter().enumerate().rev().find_map(|(number, file)| Some((number, *file.defined.get(symbol)?)))
    }

    fn section(&self, (file, section): Place) -> &'a Section {
        &self.0[file].sections[section]
    }

    fn targets(&self, place: Place) -> impl Iterator<Item = Place> {
        let section = self.section(place);
        let local = section.local.iter().map(move |&target| (place.0, target));
        local.chain(section.external.iter().filter_map(|symbol| self.find(symbol)))
    }

    pub fn reach_of(&self, function: &str) -> Reach<'a> {
        self.reach_from(self.find(function).into_iter())
    }

    /// What runs when their library is loaded.
    pub fn reach_of_initialisers(&self) -> Reach<'a> {
        let files = self.0.iter().enumerate();
        self.reach_from(
            files.flat_map(|(number, file)| file.initialisers.iter().map(move |&at| (number, at))),
        )
    }

    fn reach_from(&self, starts: impl Iterator<Item = Place>) -> Reach<'a> {
        let mut reach = Reach::default();
        // The stack that each section needs with its callees. It is 0 until all of those have been visited.
        let mut depths = FxHashMap::<Place, u64>::default();
        let mut pending: Vec<(Place, bool)> = starts.map(|start| (start, false)).collect();
        while let Some((place, has_visited_targets)) = pending.pop() {
            let section = self.section(place);
            if has_visited_targets {
                let depth =
                    section.frame_bytes + self.targets(place).map(|to| depths[&to]).max().unwrap_or(0);
                depths.insert(place, depth);
                reach.stack_bytes = reach.stack_bytes.max(depth);
            } else if let std::collections::hash_map::Entry::Vacant(depth) = depths.entry(place) {
                depth.insert(0);
                reach.data.extend(section.data.iter().map(|datum| (place.0, datum)));
                let symbols = section.external.iter().map(String::as_str);
                reach.external.extend(symbols.filter(|symbol| self.find(symbol).is_none()));
                pending.push((place, true));
                pending.extend(self.targets(place).map(|target| (target, false)));
            }
        }
        let is_tiny = |&place: &Place| self.section(place).bytes <= EMPTY_FUNCTION_BYTES;
        reach.is_empty = depths.len() == 1 && depths.keys().all(is_tiny) && reach.external.is_empty();
        reach
    }
}
