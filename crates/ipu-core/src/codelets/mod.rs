//! Poplar's C++ codelets, compiled for the host with its own g++ or clang++.
//!
//! A first build with debug information names a file's vertex classes and their members. A generated wrapper then
//! includes the file, has the compiler itself describe each member, and exports one entry for each class.
//!
//! A codelet is native code, and runs with the user's rights.

mod classes;
mod counting;
mod discover;
mod entry;
mod library;
mod loaded;
mod names;
mod reach;
mod toolchain;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::classes::{Class, Traits};
use self::entry::CppKernel;
use self::library::Codelets;
pub use self::toolchain::cache_directory;
use crate::graph::{Graph, KindSource};
use crate::support::error::{Error, Result, ensure, fail};
use crate::support::text::suggestion;
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Declaration, Field, Role, Structure};

/// The options of [`Graph::add_codelets`]. The environment variable `CXX` chooses the compiler.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CodeletOptions {
    /// Passed to the compiler, such as `-DN=4`.
    pub flags: Vec<String>,
    /// Searched for headers.
    pub include_dirs: Vec<PathBuf>,
}

struct File(Arc<Codelets>);

impl KindSource for File {
    fn find(&self, name: &str) -> Option<Result<VertexKind>> {
        let wanted = names::canonical(name, &self.0.found.enumerators);
        let class = self.0.classes.iter().position(|class| class.key == wanted).or_else(|| {
            // Default template arguments can be left out, if that leaves no doubt.
            let prefix = format!("{},", wanted.strip_suffix('>')?);
            let mut longer =
                (0..self.0.classes.len()).filter(|&class| self.0.classes[class].key.starts_with(&prefix));
            longer.next().filter(|_| longer.next().is_none())
        })?;
        Some(
            self.0.classes[class]
                .problem
                .clone()
                .map_or(Ok(()), |problem| fail!(Codelet, "vertex {name:?} {problem}"))
                .map(|()| {
                    let found = &self.0.classes[class];
                    let kernel = CppKernel { codelets: self.0.clone(), class };
                    let declaration = Declaration::new(
                        name,
                        found.fields.iter().map(|(field, _)| field.clone()).collect(),
                        Arc::new(kernel),
                    );
                    let all_workers = found.base != discover::Base::Vertex;
                    // SAFETY: the fields are the class's own members. What its body does is up to its author.
                    unsafe { VertexKind::declare(Declaration { all_workers, ..declaration }) }
                }),
        )
    }

    fn names(&self) -> Vec<String> {
        self.0.classes.iter().map(|class| class.name.clone()).collect()
    }
}

fn load(path: &Path, options: &CodeletOptions, workers: usize) -> Result<Arc<Codelets>> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    ensure!(
        !matches!(extension, "gp" | "S" | "s"),
        Codelet,
        "{} is IPU assembly or compiled code, which is unsupported; give the C++ source",
        path.display()
    );
    let attempt = |options: &CodeletOptions, compiler| Codelets::load(path, options, compiler, workers);
    let loaded = match attempt(options, None) {
        // Some files refuse to compile for anything but the chip, though their C++ is all that they need.
        Err(Error::Codelet(message))
            if message.contains("#error") && !options.flags.iter().any(|flag| flag.contains("__IPU__")) =>
        {
            let flags = options.flags.iter().cloned().chain(["-D__IPU__".to_owned()]).collect();
            attempt(&CodeletOptions { flags, ..options.clone() }, None).map_err(|_| Error::Codelet(message))
        }
        Err(Error::Codelet(message)) if message.contains("needs_clang") => {
            attempt(options, Some("clang++")).map_err(|second| Error::Codelet(format!("{message}\n{second}")))
        }
        loaded => loaded,
    };
    loaded.map(Arc::new)
}

impl Graph {
    /// Compiles a file of codelets, or takes it from the cache. [`Graph::codelet`] then finds its vertices.
    pub fn add_codelets(&self, path: impl AsRef<Path>, options: &CodeletOptions) -> Result<()> {
        self.add_codelet_files(&[path], options)
    }

    /// Like [`Graph::add_codelets`], for several files. If one of them fails, none is added.
    pub fn add_codelet_files(&self, paths: &[impl AsRef<Path>], options: &CodeletOptions) -> Result<()> {
        let workers = self.target().num_worker_contexts;
        let files = paths.iter().map(|path| load(path.as_ref(), options, workers));
        for file in files.collect::<Result<Vec<_>>>()? {
            self.add_kind_source(Arc::new(File(file)));
        }
        Ok(())
    }

    /// The kind of vertex with a C++ name, such as `"ns::Add<half, true>"`.
    pub fn codelet(&self, name: &str) -> Result<VertexKind> {
        match self.find_kind(name) {
            Some(kind) => kind,
            None => fail!(
                Key,
                "no codelet that has been added is called {name:?}{}",
                suggestion(name, self.kind_names())
            ),
        }
    }
}

fn describe_field(field: &Field) -> String {
    let data = match (field.structure, field.rank) {
        (Structure::List, Some(1)) => format!("list of Vector<{}>", field.element_type),
        (Structure::List, _) => format!("list of {}", field.element_type),
        (Structure::Vector, _) | (_, Some(1)) => format!("Vector<{}>", field.element_type),
        _ => field.element_type.to_string(),
    };
    if field.role == Role::State {
        format!("\n    {}: {data}", field.name)
    } else {
        format!("\n    {}: {:?}<{data}>", field.name, field.role)
    }
}

/// Lists the vertices of a file, and their fields, for people to read.
pub fn describe(path: impl AsRef<Path>, options: &CodeletOptions) -> Result<String> {
    let codelets = load(path.as_ref(), options, crate::target::IpuModel::default().num_worker_contexts)?;
    let describe = |class: &Class| {
        let Traits { waits, has_statics } = class.traits;
        let notes = [(waits, ", whose workers may wait"), (has_statics, ", with statics")]
            .map(|(holds, note)| if holds { note } else { "" });
        let problem = class.problem.as_ref().map(|problem| format!("\n    It {problem}")).unwrap_or_default();
        let fields: String = class.fields.iter().map(|(field, _)| describe_field(field)).collect();
        format!("{} ({:?}{}){fields}{problem}", class.name, class.base, notes.concat())
    };
    Ok(codelets.classes.iter().map(describe).collect::<Vec<_>>().join("\n"))
}
