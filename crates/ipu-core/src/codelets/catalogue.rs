//! The codelet files of one graph, and the kinds of vertex that they offer.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::Chip;
use super::classes::{Class, External};
use super::discover::Base;
use super::kernel::CppKernel;
use super::link::{Linked, companions};
use super::source_file::SourceFile;
use crate::support::error::{Result, fail};
use crate::support::text::suggestion;
use crate::support::threads::lock;
use crate::vertex::VertexKind;
use crate::vertex::kernel::Declaration;

/// Each kind of vertex keeps these, since a file that it needs may be added after it.
#[derive(Default)]
pub(super) struct Files {
    /// In the order in which they were added.
    list: Vec<Arc<SourceFile>>,
    /// By the address of a file.
    linked: FxHashMap<usize, Arc<Linked>>,
}

impl Files {
    /// `file` is one of them, or the version for the chip of one.
    pub fn link(&mut self, file: &Arc<SourceFile>) -> Result<Arc<Linked>> {
        let key = Arc::as_ptr(file).addr();
        if let Some(linked) = self.linked.get(&key) {
            return Ok(linked.clone());
        }
        let mut files = self.list.clone();
        let start = files.iter().position(|known| Arc::ptr_eq(known, file)).unwrap_or_else(|| {
            files.retain(|known| known.builder.source != file.builder.source);
            files.push(file.clone());
            files.len() - 1
        });
        let linked = Arc::new(Linked::new(companions(&files, start))?);
        self.linked.insert(key, linked.clone());
        Ok(linked)
    }
}

#[derive(Default)]
pub(super) struct Catalogue {
    pub files: Arc<Mutex<Files>>,
    kinds: Mutex<FxHashMap<String, VertexKind>>,
}

/// The number of a class in a file.
type Located = (Arc<SourceFile>, usize);

fn in_chip_version(file: &SourceFile, name: &str) -> Option<Located> {
    let file = file.chip_version()?;
    Some((file.clone(), file.find(name)?))
}

impl Catalogue {
    pub fn add(&self, added: Vec<SourceFile>) {
        let mut kinds = lock(&self.kinds);
        let files = &mut *lock(&self.files);
        for file in added {
            // A file that is added again keeps its statics, and moves to the end.
            let known = files.list.iter().position(|known| known.builder.directory == file.builder.directory);
            let file = known.map_or_else(|| Arc::new(file), |known| files.list.remove(known));
            files.list.push(file);
        }
        files.linked.clear();
        kinds.clear();
    }

    pub fn files(&self) -> Vec<Arc<SourceFile>> {
        lock(&self.files).list.clone()
    }

    /// The latest file that has the name wins.
    fn locate(&self, name: &str) -> Result<Located> {
        let files = self.files();
        let found = files.iter().rev().find_map(|file| Some((file.clone(), file.find(name)?)));
        match found.or_else(|| files.iter().rev().find_map(|file| in_chip_version(file, name))) {
            Some(found) => Ok(found),
            None => {
                let names = files.iter().flat_map(|file| &file.classes).map(|class| &class.name);
                fail!(Key, "no codelet that has been added is called {name:?}{}", suggestion(name, names))
            }
        }
    }

    /// The build of a class that is to run. Where the host's has no body, that may be the one for the chip.
    pub fn choose_build(&self, (file, number): Located) -> Result<Result<Located, String>> {
        let class = &file.classes[number];
        if let Some(problem) = &class.problem {
            return Ok(Err(problem.clone()));
        }
        let linked = lock(&self.files).link(&file)?;
        let behaviour = linked.behaviour(class);
        let is_hollow = behaviour.is_empty && class.fields.iter().any(|(field, _)| field.role.writes());
        let problem = behaviour.hopeless_problem();
        if is_hollow || problem.is_some() {
            if let Some(for_chip) = in_chip_version(&file, &class.name) {
                let chosen = self.choose_build(for_chip)?;
                return Ok(chosen.map_err(|other| problem.unwrap_or(other)));
            }
            let hides_assembly =
                || file.builder.has_assembly() && file.builder.has_word(|word| word == "__IPU__");
            if problem.is_none()
                && (class.external == External::Yes
                    || !file.builder.recipe.as_for_the_chip && hides_assembly())
            {
                return Ok(Err("has an empty C++ body; a body in IPU assembly is unsupported".to_owned()));
            }
        }
        Ok(problem.map_or(Ok((file.clone(), number)), Err))
    }

    pub fn kind(&self, name: &str, chip: impl FnOnce() -> Chip) -> Result<VertexKind> {
        let mut kinds = lock(&self.kinds);
        if let Some(known) = kinds.get(name) {
            return Ok(known.clone());
        }
        let (file, number) = match self.choose_build(self.locate(name)?)? {
            Ok(chosen) => chosen,
            Err(problem) => fail!(Codelet, "vertex {name:?} {problem}"),
        };
        let class: &Class = &file.classes[number];
        // PopLibs' macro for `isExternalCodelet` always says no, unless it is compiled for the chip.
        let says_yes = |(file, number): Located| file.classes[number].external == External::Yes;
        let is_external = class.external == External::Yes
            || class.external == External::No && in_chip_version(&file, name).is_some_and(says_yes);
        let fields = class.fields.iter().map(|(field, _)| field.clone()).collect();
        let all_workers = class.base != Base::Vertex;
        let kernel =
            Arc::new(CppKernel { files: self.files.clone(), file, number, chip: chip(), is_external });
        let declaration = Declaration {
            all_workers,
            native: Some(kernel.clone()),
            ..Declaration::new(name, fields, kernel)
        };
        // SAFETY: the fields are the class's own members. What its body does is up to its author.
        let kind = unsafe { VertexKind::declare(declaration) };
        kinds.insert(name.to_owned(), kind.clone());
        Ok(kind)
    }
}
