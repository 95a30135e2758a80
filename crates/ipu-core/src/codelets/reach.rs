//! What each vertex's code can reach, from an object file that has a section for each function and variable.

use std::collections::BTreeSet;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::support::error::Cause;

/// A function of at most this size, which refers to nothing, only returns.
const EMPTY_FUNCTION_BYTES: u64 = 10;

#[derive(Default)]
pub(super) struct Reach {
    pub has_statics: bool,
    /// The functions that some other library has to provide.
    pub external: BTreeSet<String>,
    pub is_empty: bool,
}

/// For each of the functions `ipupy_body_0` and so on.
pub(super) fn analyse(object: &[u8], bodies: usize) -> Result<Vec<Reach>, Cause> {
    let file = object::File::parse(object)?;
    let symbols: FxHashMap<&str, _> =
        file.symbols().filter_map(|symbol| Some((symbol.name().ok()?, symbol))).collect();
    let reach = |body: usize| {
        let start = symbols.get(&*format!("ipupy_body_{body}")).ok_or("an entry is missing")?;
        let mut reach = Reach::default();
        let mut pending = Vec::from_iter(start.section_index());
        let mut seen = FxHashSet::default();
        while let Some(index) = pending.pop() {
            let section = file.section_by_index(index)?;
            let name = section.name()?;
            // Our own runtime's state is none of the tile's business.
            if !seen.insert(index) || name.contains("_ZN5ipupy4fail") || name.contains("__wrap_") {
                continue;
            }
            let is_writable = matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData);
            reach.has_statics |= is_writable && !name.starts_with(".data.rel.ro");
            for (_, relocation) in section.relocations() {
                let RelocationTarget::Symbol(target) = relocation.target() else { continue };
                let target = file.symbol_by_index(target)?;
                match target.section_index() {
                    Some(section) => pending.push(section),
                    None => drop(reach.external.insert(target.name()?.to_owned())),
                }
            }
        }
        reach.is_empty = start.size() <= EMPTY_FUNCTION_BYTES && seen.len() == 1 && reach.external.is_empty();
        Ok(reach)
    };
    (0..bodies).map(reach).collect()
}
