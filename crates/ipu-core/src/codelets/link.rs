//! Linking a codelet file with the other files of its graph that it needs, and then analysing each of its vertices.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::build::Variant;
use super::classes::Class;
use super::discover::Base;
use super::library::{Library, unversioned_imports};
use super::names::demangled;
use super::reach::{Objects, Reach};
use super::source_file::SourceFile;
use crate::support::error::Result;
use crate::support::threads::lock;
use crate::vertex::native::StaticData;

/// What a vertex's code does, with all that it calls.
pub(super) struct Behaviour {
    /// Its workers may wait on each other.
    pub waits: bool,
    pub has_statics: bool,
    pub prints: bool,
    pub reads_cycle_counter: bool,
    pub is_empty: bool,
    pub stack_bytes: u64,
    pub data: Vec<StaticData>,
    /// The symbols that it needs, and that nothing defines.
    pub missing: Vec<String>,
}

/// Some files that make one library.
pub(super) struct Linked {
    files: Vec<Arc<SourceFile>>,
    /// By the symbol of each class's body.
    behaviours: BTreeMap<String, Behaviour>,
    /// Whether vertices with statics need the build in which workers take turns, since they have to share one.
    pub statics_take_turns: bool,
    libraries: Mutex<FxHashMap<Variant, Arc<Library>>>,
}

/// The file at `start`, and those that define what it uses, directly or not. The latest definition wins.
fn with_definitions(files: &[Arc<SourceFile>], start: usize) -> BTreeSet<usize> {
    let (mut needed, mut pending) = (BTreeSet::from([start]), vec![start]);
    while let Some(user) = pending.pop() {
        for symbol in &files[user].code.undefined {
            let definer = files.iter().rposition(|file| file.code.defined.contains_key(symbol));
            pending.extend(definer.filter(|&definer| needed.insert(definer)));
        }
    }
    needed
}

/// The files that are linked with the one at `start`: those that it needs, and all that share a variable with them.
///
/// Other files stay apart, so two of them can each have a helper of the same name.
pub(super) fn companions(files: &[Arc<SourceFile>], start: usize) -> Vec<Arc<SourceFile>> {
    let needs: Vec<_> = (0..files.len()).map(|file| with_definitions(files, file)).collect();
    let mut linked = needs[start].clone();
    loop {
        let shares = |needs: &&BTreeSet<usize>| {
            !needs.is_subset(&linked)
                && needs.intersection(&linked).any(|&file| files[file].code.has_statics())
        };
        match needs.iter().find(shares) {
            Some(more) => linked.extend(more),
            None => return linked.into_iter().map(|file| files[file].clone()).collect(),
        }
    }
}

fn link(files: &[Arc<SourceFile>], variant: Variant) -> Result<Arc<Library>> {
    let objects = files.iter().map(|file| file.object(variant)).collect::<Result<Vec<_>>>()?;
    let mut flags: Vec<OsString> = vec!["-Wl,--gc-sections,--wrap=__assert_fail".into()];
    flags.extend(variant.checked.then(|| "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset".into()));
    flags.extend(files.iter().flat_map(|file| file.builder.link_flags()).cloned());
    let compiler = &files[0].builder.recipe.compiler;
    let path = compiler.link(&objects, &flags)?;
    Library::open(&path, BTreeSet::new()).or_else(|error| {
        // What one vertex lacks must spare the rest, so each such name gets a stand-in that will never be used.
        let missing = unversioned_imports(&path)?;
        if missing.is_empty() {
            return Err(error);
        }
        flags.extend(missing.iter().map(|symbol| format!("-Wl,--defsym={symbol}=ipupy_stand_in").into()));
        Library::open(&compiler.link(&objects, &flags)?, missing)
    })
}

impl Linked {
    pub fn new(files: Vec<Arc<SourceFile>>) -> Result<Linked> {
        let library = link(&files, Variant::default())?;
        let classes = || files.iter().flat_map(|file| &file.classes);
        let is_hint =
            |word: &str| word.contains("volatile") || word.contains("atomic") || word.starts_with("__sync_");
        let may_wait = classes().any(|class| class.base == Base::MultiVertex)
            && files.iter().any(|file| file.builder.has_word(is_hint));
        let checked = files.iter().filter(|_| may_wait).map(|file| file.checked_code());
        let checked = checked.collect::<Result<Vec<_>>>()?;
        let (plain, checked) =
            (Objects(files.iter().map(|file| &file.code).collect()), Objects(checked.iter().collect()));
        let initialisers = plain.reach_of_initialisers();

        let behaviour = |class: &Class| {
            let Reach { data, external, stack_bytes, is_empty } = plain.reach_of(&class.body);
            let has_statics = data.iter().any(|(_, datum)| datum.is_writable);
            let is_poll =
                |symbol: &&str| symbol.contains("_volatile_") || symbol.starts_with("__tsan_atomic");
            let polls = || checked.reach_of(&class.body).external.iter().any(is_poll);
            let needed = external.iter().chain(initialisers.external.iter().filter(|_| has_statics));
            let on_tile = |(file, datum): (usize, &super::object_file::Datum)| StaticData {
                file: Arc::as_ptr(&files[file]).addr(),
                symbol: demangled(&datum.symbol),
                bytes: datum.bytes,
            };
            let behaviour = Behaviour {
                waits: class.base == Base::MultiVertex && (has_statics || polls()),
                has_statics,
                prints: external.iter().any(|symbol| symbol.contains("printf") || symbol.starts_with("put")),
                reads_cycle_counter: external.iter().any(|symbol| symbol.contains("cycle_count")),
                is_empty,
                stack_bytes,
                data: data.into_iter().map(on_tile).collect(),
                missing: needed
                    .filter(|symbol| library.missing.contains(**symbol))
                    .map(|&symbol| symbol.into())
                    .collect(),
            };
            (class.body.clone(), behaviour)
        };
        let behaviours: BTreeMap<_, _> = classes().map(behaviour).collect();
        Ok(Linked {
            statics_take_turns: behaviours.values().any(|behaviour| behaviour.waits && behaviour.has_statics),
            behaviours,
            libraries: Mutex::new([(Variant::default(), library)].into_iter().collect()),
            files,
        })
    }

    pub fn behaviour(&self, class: &Class) -> &Behaviour {
        &self.behaviours[&class.body]
    }

    pub fn library(&self, variant: Variant) -> Result<Arc<Library>> {
        if let Some(library) = lock(&self.libraries).get(&variant) {
            return Ok(library.clone());
        }
        let library = link(&self.files, variant)?;
        lock(&self.libraries).insert(variant, library.clone());
        Ok(library)
    }
}

impl Behaviour {
    /// Why the vertex can never run, whatever files are added. It follows the vertex's name.
    pub fn hopeless_problem(&self) -> Option<String> {
        self.missing.iter().find_map(|symbol| {
            if symbol == "ipupy_needs_assembly" {
                return Some("reaches inline assembly; IPU assembly is unsupported".to_owned());
            }
            if let Some(builtin) = symbol.strip_prefix("ipupy_unsupported_") {
                return Some(format!(
                    "uses {builtin}, which is unsupported, since it has no meaning on the host"
                ));
            }
            // A reserved name is the SDK's to define, and a class that leaves out `compute` has that in assembly.
            (symbol.starts_with("__") || demangled(symbol).contains("::compute(")).then(|| lacks(symbol))
        })
    }

    /// Why the vertex cannot run with the files that it is linked with.
    pub fn problem(&self) -> Option<String> {
        self.hopeless_problem().or_else(|| self.missing.first().map(|symbol| lacks(symbol)))
    }
}

fn lacks(symbol: &str) -> String {
    let name = demangled(symbol);
    let verb = if name.contains('(') || symbol.starts_with("__") { "calls" } else { "uses" };
    format!(
        "{verb} {name}, which none of the graph's codelet files defines. Add the C or C++ file that does; a body in \
         IPU assembly is unsupported"
    )
}
