//! A library of codelets, loaded into this process.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use libloading::os::unix::{Library as Handle, RTLD_LOCAL, RTLD_NOW};
use object::{Object, ObjectSection, ObjectSymbol};

use super::build::cache::failed;
use super::run::{Bridge, HOST, Host};
use crate::support::error::Result;
use crate::support::threads::lock;
use crate::vertex::kernel::Sections;

const CONNECT: &str = "ipupy_connect";

/// It is never unloaded, since every Engine in the process shares its statics.
pub(super) struct Library {
    handle: Handle,
    pub bridge: Bridge,
    /// The symbols that it uses, and that nothing defines.
    pub missing: BTreeSet<String>,
    /// The addresses of its own instructions.
    pub code: Range<usize>,
    /// The address and the initial bytes of each writable section. Whoever swaps them, or counts, holds the lock.
    pub statics: Mutex<Sections>,
}

/// The symbols that a library needs and that the linker did not find in one of the system's, which give each a version.
pub(super) fn unversioned_imports(path: &Path) -> Result<BTreeSet<String>> {
    let bytes = std::fs::read(path).map_err(failed(path))?;
    let file = object::File::parse(&*bytes).map_err(failed(path))?;
    let imports = file.imports().map_err(failed(path))?;
    let found: BTreeSet<&[u8]> =
        imports.iter().filter(|import| !import.library().is_empty()).map(|import| import.name()).collect();
    let needed = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak());
    let names = needed.filter_map(|symbol| symbol.name().ok());
    Ok(names.filter(|name| !name.is_empty() && !found.contains(name.as_bytes())).map(str::to_owned).collect())
}

impl Library {
    pub fn open(path: &Path, missing: BTreeSet<String>) -> Result<Arc<Library>> {
        static OPEN: Mutex<Vec<(PathBuf, Arc<Library>)>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some((_, library)) = open.iter().find(|(known, _)| known == path) {
            return Ok(library.clone());
        }
        // SAFETY: this runs the user's own code, as they have asked.
        let handle = unsafe { Handle::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map_err(failed(path))?;
        // SAFETY: `ipupy/runtime.cpp` defines this function with this type.
        let connect = *unsafe { handle.get::<extern "C" fn(&'static Host) -> Bridge>(CONNECT.as_bytes()) }
            .map_err(failed(path))?;
        let bytes = std::fs::read(path).map_err(failed(path))?;
        let file = object::File::parse(&*bytes).map_err(failed(path))?;
        let anchor = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(CONNECT));
        let base = connect as usize - anchor.map_or(0, |symbol| symbol.address()) as usize;
        let extent = |name: &str| {
            let section = file.section_by_name(name)?;
            let start = base + section.address() as usize;
            Some(start..start + section.size() as usize)
        };
        let image = |at: Range<usize>| {
            // SAFETY: the section is loaded there, and nothing of the library is running yet.
            let bytes = unsafe { std::slice::from_raw_parts(at.start as *const u8, at.len()) };
            (at.start, bytes.to_vec())
        };
        let library = Arc::new(Library {
            bridge: connect(&HOST),
            code: extent(".text").unwrap_or_default(),
            statics: Mutex::new([".data", ".bss"].into_iter().filter_map(extent).map(image).collect()),
            handle,
            missing,
        });
        open.push((path.to_owned(), library.clone()));
        Ok(library)
    }

    pub fn address(&self, symbol: &str) -> Result<usize> {
        // SAFETY: only the symbol's address is taken.
        unsafe { self.handle.get::<*const u8>(symbol.as_bytes()) }
            .map(|found| found.into_raw() as usize)
            .map_err(failed(Path::new(symbol)))
    }
}
