//! What an object file defines, and what each part of it refers to. It has a section for each function and variable.

use std::sync::LazyLock;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};
use regex_lite::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::support::error::Cause;

/// A variable or a table, which takes up memory on the tile.
pub(super) struct Datum {
    pub symbol: String,
    pub bytes: u64,
    pub is_writable: bool,
}

#[derive(Default)]
pub(super) struct Section {
    /// The sections of this file that it refers to.
    pub local: Vec<usize>,
    /// The symbols that it refers to, and that this file does not define.
    pub external: Vec<String>,
    pub bytes: u64,
    /// The stack that its function takes for itself.
    pub frame_bytes: u64,
    pub data: Vec<Datum>,
}

#[derive(Default)]
pub(super) struct ObjectFile {
    pub sections: Vec<Section>,
    /// The section of each symbol that other files can use.
    pub defined: FxHashMap<String, usize>,
    pub undefined: FxHashSet<String>,
    /// The sections that list what runs when a library is loaded.
    pub initialisers: Vec<usize>,
}

/// The size of each function's frame by its symbol, from g++'s call graph or from clang's list.
fn frame_sizes(listing: &str) -> FxHashMap<&str, u64> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"([\w.$]+)(?:" label: .*\\n|\t)(\d+)(?: bytes|\t)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let entries = ENTRY.captures_iter(listing).map(|entry| entry.extract().1);
    entries.filter_map(|[symbol, bytes]| Some((symbol, bytes.parse().ok()?))).collect()
}

impl ObjectFile {
    pub fn parse(bytes: &[u8], frames: &str) -> Result<ObjectFile, Cause> {
        let (file, frames) = (object::File::parse(bytes)?, frame_sizes(frames));
        let mut parsed = ObjectFile::default();
        for section in file.sections() {
            let index = section.index().0;
            parsed.sections.resize_with(index + 1, Section::default);
            parsed.initialisers.extend(section.name()?.starts_with(".init_array").then_some(index));
            let own = &mut parsed.sections[index];
            own.bytes = section.size();
            for (_, relocation) in section.relocations() {
                let RelocationTarget::Symbol(target) = relocation.target() else { continue };
                let target = file.symbol_by_index(target)?;
                match target.section_index() {
                    Some(section) => own.local.push(section.0),
                    None => own.external.push(target.name()?.to_owned()),
                }
            }
            own.local.dedup();
            parsed.undefined.extend(own.external.iter().cloned());
        }
        for symbol in file.symbols() {
            let (Some(index), name) = (symbol.section_index(), symbol.name()?) else { continue };
            if symbol.is_global() {
                parsed.defined.insert(name.to_owned(), index.0);
            }
            let (section, own) = (file.section_by_index(index)?, &mut parsed.sections[index.0]);
            own.frame_bytes = own.frame_bytes.max(frames.get(name).copied().unwrap_or(0));
            // The streams of the host's C++ library add a variable to each file that includes them.
            if symbol.kind() == SymbolKind::Data && name != "_ZStL8__ioinit" {
                let is_writable =
                    matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData)
                        && !section.name()?.starts_with(".data.rel.ro");
                own.data.push(Datum { symbol: name.to_owned(), bytes: symbol.size(), is_writable });
            }
        }
        Ok(parsed)
    }

    pub fn has_statics(&self) -> bool {
        self.sections.iter().flat_map(|section| &section.data).any(|datum| datum.is_writable)
    }
}

/// The bytes of each constant in an object file, by its symbol.
pub(super) fn constants(bytes: &[u8]) -> Result<FxHashMap<&str, &[u8]>, Cause> {
    let file = object::File::parse(bytes)?;
    let mut found = FxHashMap::default();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
        let Some(section) = symbol.section_index() else { continue };
        let contents = file.section_by_index(section)?.data_range(symbol.address(), symbol.size())?;
        found.insert(symbol.name()?, contents.unwrap_or_default());
    }
    Ok(found)
}
