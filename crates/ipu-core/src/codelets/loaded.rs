//! A build of a file of codelets, loaded into this process.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use libloading::os::unix::{Library as Handle, RTLD_LAZY, RTLD_LOCAL};
use object::{Object, ObjectSection, ObjectSymbol};

use super::toolchain::failed;
use crate::support::error::Result;
use crate::support::threads::lock;
use crate::vertex::kernel::Sections;

/// It is never unloaded, since every Engine in the process shares its statics.
pub(super) struct Library {
    handle: Handle,
    /// The functions that it calls, and that nothing provides.
    pub missing: BTreeSet<String>,
    /// The address and the initial bytes of each writable section. Whoever swaps them holds the lock.
    pub statics: Mutex<Sections>,
}

impl Library {
    pub fn open(path: &Path) -> Result<Arc<Library>> {
        static OPEN: Mutex<Vec<(PathBuf, Arc<Library>)>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some((_, library)) = open.iter().find(|(known, _)| known == path) {
            return Ok(library.clone());
        }
        // Binding is lazy so that one vertex's missing function spares the rest; `Codelets::load` refuses that one.
        // SAFETY: this runs the user's own code, as they have asked.
        let handle = unsafe { Handle::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }.map_err(failed(path))?;
        let bytes = std::fs::read(path).map_err(failed(path))?;
        let file = object::File::parse(&*bytes).map_err(failed(path))?;
        let mut library = Library { handle, missing: BTreeSet::new(), statics: Mutex::default() };
        let wanted = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak());
        library.missing = wanted
            .filter_map(|symbol| symbol.name().ok())
            .filter(|name| library.address(name).is_err())
            .map(str::to_owned)
            .collect();
        let anchor = file
            .dynamic_symbols()
            .find(|symbol| symbol.name() == Ok("ipupy_run"))
            .map_or(0, |symbol| symbol.address());
        let base = library.address("ipupy_run")? - anchor as usize;
        let image = |section: object::Section| {
            let start = base + section.address() as usize;
            // SAFETY: the section is loaded there, and nothing of the library is running yet.
            (
                start,
                unsafe { std::slice::from_raw_parts(start as *const u8, section.size() as usize) }.to_vec(),
            )
        };
        library.statics = Mutex::new(
            [".data", ".bss"].into_iter().filter_map(|name| file.section_by_name(name)).map(image).collect(),
        );
        open.push((path.to_owned(), Arc::new(library)));
        Ok(open[open.len() - 1].1.clone())
    }

    pub fn address(&self, symbol: &str) -> Result<usize> {
        // SAFETY: only the symbol's address is taken.
        unsafe { self.handle.get::<*const u8>(symbol.as_bytes()) }
            .map(|found| found.into_raw() as usize)
            .map_err(failed(Path::new(symbol)))
    }
}
