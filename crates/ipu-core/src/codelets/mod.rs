//! Poplar's C++ codelets, compiled for the host with its own g++ or clang++.
//!
//! A first build with debug information names a file's vertex classes and their members. A generated wrapper then
//! includes the file, has the compiler itself describe each member, and exports one entry for each class. When an
//! Engine is built, each file is linked with those of its graph that define what it uses.
//!
//! A codelet is native code, and runs with the user's rights.

mod build;
mod catalogue;
mod classes;
mod discover;
mod kernel;
mod library;
mod link;
mod names;
mod object_file;
mod package;
mod popc_flags;
mod reach;
mod run;
mod source_file;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::build::cache::cache_directory;
use self::build::cache::{digest, publish_bytes};
use self::catalogue::Catalogue;
pub use self::package::write_package;
use self::source_file::SourceFile;
use crate::graph::Graph;
use crate::support::error::Result;
use crate::support::threads::lock;
use crate::target::{IpuModel, IpuVersion, Target, TargetType};
use crate::vertex::VertexKind;
use crate::vertex::kernel::{Field, Role, Structure};

/// The options of [`Graph::add_codelets`]. The environment variable `CXX` chooses the compiler.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CodeletOptions {
    /// Passed to the compiler, such as `-DN=4`.
    pub flags: Vec<String>,
    /// Searched for headers.
    pub include_dirs: Vec<PathBuf>,
}

/// All that codelets need to know of their target.
#[derive(Clone, Copy)]
struct Chip {
    workers: usize,
    /// As `__IPU_ARCH_VERSION__` gives it.
    version: u32,
    /// There is no limit on a CPU target.
    bytes_per_tile: Option<usize>,
}

impl Chip {
    fn of(target: &Target) -> Chip {
        let version = match target.ipu_version {
            IpuVersion::Ipu1 => 1,
            IpuVersion::Ipu2 => 2,
            IpuVersion::Ipu21 => 21,
        };
        let bytes_per_tile = (target.target_type() != TargetType::Cpu).then_some(target.bytes_per_tile());
        Chip { workers: target.num_worker_contexts, version, bytes_per_tile }
    }
}

impl Graph {
    /// Compiles a file of C++ or C, or takes it from the cache. [`Graph::codelet`] then finds its vertices.
    ///
    /// The file may also be a `.gp` file from [`write_package`], which brings its own options and needs none.
    ///
    /// It may use functions and variables that another of the graph's files defines, whichever is added first.
    pub fn add_codelets(&self, path: impl AsRef<Path>, options: &CodeletOptions) -> Result<()> {
        self.add_codelet_files(&[path], options)
    }

    /// Like [`Graph::add_codelets`], for several files. If one of them fails, none is added.
    pub fn add_codelet_files(&self, paths: &[impl AsRef<Path>], options: &CodeletOptions) -> Result<()> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(package::load(path.as_ref(), options, Chip::of(self.target()))?);
        }
        self.codelets::<Catalogue>().add(files);
        Ok(())
    }

    /// Like [`Graph::add_codelets`], for the text of a source.
    pub fn add_codelet_source(&self, source: &str, options: &CodeletOptions) -> Result<()> {
        let path = cache_directory()?.join(format!("source-{}.cpp", digest([source.as_bytes()])));
        self.add_codelets(publish_bytes(path, || Ok(source))?, options)
    }

    /// The kind of vertex with a C++ name, such as `"ns::Add<half, true>"`.
    pub fn codelet(&self, name: &str) -> Result<VertexKind> {
        self.codelets::<Catalogue>().kind(name, || Chip::of(self.target()))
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
    let (catalogue, chip) = (Catalogue::default(), Chip::of(IpuModel::default().create_device()?.target()));
    catalogue.add(package::load(path.as_ref(), options, chip)?);
    let with_classes = |file: Arc<SourceFile>| {
        file.classes.is_empty().then(|| file.chip_version().cloned()).flatten().unwrap_or(file)
    };
    let files: Vec<_> = catalogue.files().into_iter().map(with_classes).collect();
    let mut entries = Vec::new();
    for (file, number) in
        files.iter().flat_map(|file| (0..file.classes.len()).map(move |number| (file, number)))
    {
        let class = &file.classes[number];
        let (mut notes, mut problem) = (String::new(), None);
        match catalogue.choose_build((file.clone(), number))? {
            Ok((file, number)) => {
                let linked = lock(&catalogue.files).link(&file)?;
                let behaviour = linked.behaviour(&file.classes[number]);
                notes.extend(behaviour.waits.then_some(", whose workers may wait"));
                notes.extend(behaviour.has_statics.then_some(", with statics"));
                problem = problem.or(behaviour.problem());
            }
            Err(reason) => problem = Some(reason),
        }
        let problem = problem.map(|problem| format!("\n    It {problem}")).unwrap_or_default();
        let fields: String = class.fields.iter().map(|(field, _)| describe_field(field)).collect();
        entries.push(format!("{} ({:?}{notes}){fields}{problem}", class.name, class.base));
    }
    Ok(entries.join("\n"))
}
