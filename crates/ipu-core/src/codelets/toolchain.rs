//! The host's C++ compiler, and the cache of what it has built.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use include_dir::{Dir, DirEntry, include_dir};

use super::CodeletOptions;
use crate::support::error::{Error, Result, ensure, fail};
use crate::support::files::make_private;

static HEADERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/include");

/// More of a compiler's message than this is the same mistake again.
const MESSAGE_LINES: usize = 40;

pub(super) fn failed<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::Codelet(format!("cannot use {}: {error}", path.display()))
}

fn digest(value: impl Hash) -> String {
    let mut state = DefaultHasher::new();
    value.hash(&mut state);
    format!("{:016x}", state.finish())
}

fn header_files(directory: &'static Dir) -> Vec<(&'static Path, &'static [u8])> {
    let files = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(inner) => header_files(inner),
        DirEntry::File(file) => vec![(file.path(), file.contents())],
    };
    directory.entries().iter().flat_map(files).collect()
}

/// The folder for what is compiled, which no other user can reach.
pub fn cache_directory() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = set("XDG_CACHE_HOME")
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .unwrap_or_else(std::env::temp_dir);
    let directory = std::path::absolute(base.join("ipupy")).map_err(failed(&base))?;
    make_private(&directory).map_err(failed(&directory)).map(|()| directory.clone())
}

/// Makes a file unless it is there. Other processes see all of it or none, since it arrives by a rename.
fn publish(path: PathBuf, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    if !path.exists() {
        let parent = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(parent).map_err(failed(parent))?;
        let scratch = tempfile::tempdir_in(parent).map_err(failed(parent))?;
        let draft = scratch.path().join(path.file_name().unwrap_or_default());
        make(&draft)?;
        std::fs::rename(&draft, &path).map_err(failed(&path))?;
    }
    Ok(path)
}

/// `CXX` comes first, then the one that is `wanted`, then whichever there is.
fn find_compiler(wanted: Option<&str>) -> Result<PathBuf> {
    let chosen = std::env::var_os("CXX").filter(|name| !name.is_empty()).or(wanted.map(OsString::from));
    let names = chosen.map_or(vec!["g++".into(), "clang++".into()], |name| vec![name]);
    let folders: Vec<PathBuf> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let places = |name: &OsString| {
        if Path::new(name).components().count() > 1 {
            vec![name.into()]
        } else {
            folders.iter().map(|folder| folder.join(name)).collect()
        }
    };
    match names.iter().flat_map(places).find(|path: &PathBuf| path.is_file()) {
        Some(found) => Ok(found),
        None => fail!(
            Codelet,
            "codelets need a C++ compiler, and there is no {names:?}: install g++ or clang++ (apt install g++), or set CXX"
        ),
    }
}

/// The contents of all the files in a rule that the compiler has written for `make`.
fn read_listed(list: &str) -> Option<String> {
    let paths = list.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    let contents = |path: &str| {
        Some(String::from_utf8_lossy(&std::fs::read(path.replace('\0', " ")).ok()?).into_owned())
    };
    paths.split_whitespace().skip(1).map(contents).collect()
}

/// One source file with its options, and the folder of its builds.
pub(super) struct Toolchain {
    compiler: PathBuf,
    pub is_clang: bool,
    pub source: PathBuf,
    flags: Vec<OsString>,
    directory: PathBuf,
    /// Lists the files that make up `text`.
    includes: String,
    /// The source, and the user's headers that it includes.
    pub text: String,
}

impl Toolchain {
    pub fn new(
        source: &Path,
        options: &CodeletOptions,
        compiler: Option<&str>,
        workers: usize,
    ) -> Result<Toolchain> {
        let source = std::path::absolute(source).map_err(failed(source))?;
        let contents = std::fs::read(&source).map_err(failed(&source))?;
        let compiler = find_compiler(compiler)?;
        let cache = cache_directory()?;
        let headers = header_files(&HEADERS);
        let include = cache.join(format!("include-{}", digest(&headers)));
        for (path, contents) in headers {
            publish(include.join(path), |draft| std::fs::write(draft, contents).map_err(failed(draft)))?;
        }
        let identity = std::fs::metadata(&compiler)
            .and_then(|file| Ok((file.len(), file.modified()?)))
            .map_err(failed(&compiler))?;
        let mut toolchain = Toolchain {
            compiler,
            is_clang: false,
            source,
            flags: Vec::new(),
            directory: cache.clone(),
            includes: String::new(),
            text: String::new(),
        };
        toolchain.directory = cache.join(format!("compiler-{}", digest((&toolchain.compiler, identity))));
        let macros = toolchain
            .build("macros", ["-dM", "-E", "-x", "c++", "/dev/null"].map(OsString::from).to_vec())?;
        toolchain.is_clang = std::fs::read_to_string(&macros).map_err(failed(&macros))?.contains("__clang__");

        let fixed = [
            "-std=gnu++17",
            "-fPIC",
            "-fsigned-char",
            "-fno-strict-aliasing",
            "-w",
            "-D__POPC__",
            "-fno-access-control",
            "-ffp-contract=off",
        ];
        let rounds_halves = |text: String| {
            text.contains("__FLT16_MAX__").then_some(["-Xclang", "-ffloat16-excess-precision=none"])
        };
        let particular = match toolchain.is_clang {
            true => {
                std::fs::read_to_string(&macros).ok().and_then(rounds_halves).into_iter().flatten().collect()
            }
            false => vec!["-fpermissive"],
        };
        toolchain.flags = fixed.into_iter().chain(particular).map(OsString::from).collect();
        toolchain.flags.extend([
            format!("-DIPUPY_WORKERS={workers}").into(),
            "-include".into(),
            include.join("ipupy/prelude.hpp").into(),
        ]);
        for folder in &options.include_dirs {
            toolchain
                .flags
                .extend(["-I".into(), std::path::absolute(folder).map_err(failed(folder))?.into()]);
        }
        toolchain.flags.extend(["-isystem".into(), include.into()]);
        toolchain.flags.extend(options.flags.iter().map(OsString::from));
        // A flag can name a folder relative to this one.
        let here = (!options.flags.is_empty()).then(|| std::env::current_dir().ok());
        let key = digest((
            &toolchain.directory,
            &toolchain.flags,
            &toolchain.source,
            contents,
            here,
            env!("CARGO_PKG_VERSION"),
        ));
        toolchain.follow_includes(&cache.join(key))?;
        Ok(toolchain)
    }

    /// Chooses a folder by the contents of every header. The list of those is kept for as long as none changes.
    fn follow_includes(&mut self, base: &Path) -> Result<()> {
        let folder = |text: &str| base.join(digest(text));
        let mut lists = base
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| std::fs::read_to_string(entry.path().join("includes")).ok());
        let is_current = |list: String| {
            let text = read_listed(&list)?;
            folder(&text).join("includes").exists().then_some((list, text))
        };
        (self.includes, self.text) = match lists.find_map(is_current) {
            Some(known) => known,
            None => {
                let flags = ["-MM", "-MT", "codelets", "-x", "c++"].map(OsString::from);
                let list = self.run(&[&flags[..], &[self.source.clone().into()]].concat())?;
                let Some(text) = read_listed(&list) else {
                    fail!(Codelet, "cannot read the headers of {}", self.source.display())
                };
                publish(folder(&text).join("includes"), |draft| {
                    std::fs::write(draft, &list).map_err(failed(draft))
                })?;
                (list, text)
            }
        };
        self.directory = folder(&self.text);
        Ok(())
    }

    fn run(&self, arguments: &[OsString]) -> Result<String> {
        let output = Command::new(&self.compiler)
            .args(&self.flags)
            .args(arguments)
            .stdin(std::process::Stdio::null())
            .output();
        let output = output.map_err(failed(&self.compiler))?;
        let message = String::from_utf8_lossy(&output.stderr);
        let is_assembly = ["Assembler messages", "<inline asm>", "in 'asm'", "in ‘asm’", "in asm"]
            .iter()
            .any(|sign| message.contains(sign));
        ensure!(
            output.status.success(),
            Codelet,
            "{} did not compile{}:\n{}",
            self.source.display(),
            if is_assembly { ", since IPU assembly is unsupported" } else { "" },
            message.lines().take(MESSAGE_LINES).collect::<Vec<_>>().join("\n")
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Compiles into the cache, unless it is there already.
    pub fn build(&self, name: &str, arguments: Vec<OsString>) -> Result<PathBuf> {
        publish(self.directory.join(name), |draft| {
            let outcome = self.run(&[arguments, vec!["-o".into(), draft.into()]].concat());
            // Some builds are made long after the first, and all in one folder have to be of the same text.
            ensure!(
                read_listed(&self.includes).as_ref() == Some(&self.text),
                Codelet,
                "{} or one of its headers has changed since add_codelets; build the graph again",
                self.source.display()
            );
            outcome.map(drop)
        })
    }

    pub fn write(&self, name: &str, contents: impl FnOnce() -> Result<String>) -> Result<PathBuf> {
        publish(self.directory.join(name), |draft| std::fs::write(draft, contents()?).map_err(failed(draft)))
    }
}
