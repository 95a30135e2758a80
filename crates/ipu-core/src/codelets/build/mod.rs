//! Compiling one source file with the host's compiler, through the cache.

mod assembly;
pub(super) mod cache;
mod compiler;
mod counting;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::cache::{bytes_of, cache_directory, digest, failed, header_directory, publish, publish_bytes};
pub(super) use self::compiler::Compiler;
use super::{Chip, CodeletOptions};
use crate::support::error::{Error, Result, ensure};

/// What a build of a file does besides computing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    /// It reports each access to memory.
    pub checked: bool,
    /// It counts its instructions.
    pub counted: bool,
    /// It lets another worker take a turn at each basic block.
    pub lock_step: bool,
}

/// One way to compile a file. Not every file that Poplar accepts compiles in the first.
#[derive(Clone)]
pub(super) struct Recipe {
    pub compiler: Compiler,
    /// Whether `__IPU__` is defined.
    pub as_for_the_chip: bool,
    /// Whether each statement of inline assembly is replaced, so that only the vertices that reach one are lost.
    pub without_assembly: bool,
}

/// One source file with its options, and the folder of its builds.
pub(super) struct Builder {
    pub recipe: Recipe,
    pub source: PathBuf,
    flags: Vec<OsString>,
    /// Has a folder for each version of the headers.
    base: PathBuf,
    pub directory: PathBuf,
    /// Lists the files that make up `text`.
    includes: String,
    /// The source, and the user's headers that it includes.
    text: Vec<u8>,
}

/// The files in a rule that the compiler has written for `make`.
fn listed_paths(list: &str) -> Vec<PathBuf> {
    let paths = list.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    paths.split_ascii_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

/// The contents of all the files in such a rule.
fn read_listed(list: &str) -> Option<Vec<u8>> {
    let contents = listed_paths(list).into_iter().map(|path| std::fs::read(path).ok());
    Some(contents.collect::<Option<Vec<_>>>()?.join(&b'\n'))
}

fn flags_for(source: &Path, options: &CodeletOptions, recipe: &Recipe, chip: Chip) -> Result<Vec<OsString>> {
    let (headers, is_c) = (header_directory()?, is_c(source));
    let mut flags =
        vec!["-fPIC", "-fsigned-char", "-fno-strict-aliasing", "-ffp-contract=off", "-w", "-D__POPC__"];
    flags.extend(match (is_c, recipe.compiler.is_clang) {
        (true, _) => &["-std=gnu11"][..],
        (false, true) => &["-std=gnu++17", "-fno-access-control"],
        (false, false) => &["-std=gnu++17", "-fno-access-control", "-fpermissive"],
    });
    flags.extend(&recipe.compiler.optional_flags);
    flags.extend(recipe.as_for_the_chip.then_some("-D__IPU__"));
    let mut flags: Vec<OsString> = flags.into_iter().map(OsString::from).collect();
    flags.extend([
        format!("-DIPUPY_WORKERS={}", chip.workers).into(),
        format!("-DIPUPY_ARCH_VERSION={}", chip.version).into(),
        "-include".into(),
        headers.join(if is_c { "ipupy/prelude.h" } else { "ipupy/prelude.hpp" }).into(),
    ]);
    for folder in &options.include_dirs {
        flags.extend(["-I".into(), std::path::absolute(folder).map_err(failed(folder))?.into()]);
    }
    flags.extend(["-isystem".into(), headers.into()]);
    // One list of flags can serve files of both languages.
    let is_for_other_language = |flag: &&String| flag.starts_with("-std=") && flag.contains("++") == is_c;
    let mut definitions = String::new();
    let mut given = options.flags.iter().filter(|flag| !is_for_other_language(flag));
    while let Some(flag) = given.next() {
        let operand = ["-D", "-U"].contains(&flag.as_str()).then(|| given.next()).flatten();
        let flag = format!("{flag}{}", operand.map_or("", String::as_str));
        match as_directive(&flag) {
            Some(directive) => definitions += &directive,
            None => flags.push(flag.into()),
        }
    }
    if !definitions.is_empty() {
        let path = cache_directory()?.join(format!("definitions-{}.h", digest([definitions.as_bytes()])));
        // They come straight after the prelude, so that any header that the flags include sees them.
        let place = flags.iter().position(|flag| flag == "-include").map_or(0, |prelude| prelude + 2);
        flags.splice(place..place, ["-include".into(), publish_bytes(path, || Ok(definitions))?.into()]);
    }
    Ok(flags)
}

/// A `-D` or `-U` as a line of a header, unless the standard library has to see it.
///
/// On the command line, `-DN=4` would also replace every `N` in our prelude.
fn as_directive(flag: &str) -> Option<String> {
    let (option, operand) = flag.split_at_checked(2)?;
    let (name, value) = operand.split_once('=').unwrap_or((operand, "1"));
    match option {
        _ if name.starts_with('_') || name == "NDEBUG" => None,
        "-D" => Some(format!("#define {name} {value}\n")),
        "-U" => Some(format!("#undef {name}\n")),
        _ => None,
    }
}

pub(super) fn is_c(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "c")
}

impl Builder {
    /// It runs no compiler, and is not ready until it has followed the file's includes.
    pub fn new(source: &Path, options: &CodeletOptions, recipe: Recipe, chip: Chip) -> Result<Builder> {
        let source = std::path::absolute(source).map_err(failed(source))?;
        let text = std::fs::read(&source).map_err(failed(&source))?;
        let flags = flags_for(&source, options, &recipe, chip)?;
        // A flag can name a folder relative to this one.
        let here = std::env::current_dir().ok().filter(|_| !options.flags.is_empty()).unwrap_or_default();
        let settings = [u8::from(recipe.without_assembly)];
        let paths = [&recipe.compiler.directory, &source, &here].map(bytes_of);
        let rest = [&text, &settings[..], env!("CARGO_PKG_VERSION").as_bytes()];
        let base = cache_directory()?.join(digest(flags.iter().map(bytes_of).chain(paths).chain(rest)));
        Ok(Builder { recipe, source, flags, directory: base.clone(), base, includes: String::new(), text })
    }

    fn folder_for(&self, text: &[u8]) -> PathBuf {
        self.base.join(digest([text]))
    }

    /// Finds the folder for the headers as they are now, if the file has been compiled with them before.
    pub fn recall_includes(&mut self) -> bool {
        for entry in self.base.read_dir().into_iter().flatten().flatten() {
            let Ok(list) = std::fs::read_to_string(entry.path().join("includes")) else { continue };
            if let Some(text) = read_listed(&list).filter(|text| self.folder_for(text) == entry.path()) {
                (self.directory, self.includes, self.text) = (entry.path(), list, text);
                return true;
            }
        }
        false
    }

    /// Chooses a folder by the contents of every header.
    pub fn follow_includes(&mut self) -> Result<()> {
        if self.recall_includes() {
            return Ok(());
        }
        let list =
            self.run(&["-MM", "-MT", "codelets"].map(OsString::from), &self.source, self.language())?;
        self.includes = String::from_utf8_lossy(&list).into_owned();
        self.text =
            read_listed(&self.includes).ok_or("a header cannot be read").map_err(failed(&self.source))?;
        self.directory = self.folder_for(&self.text);
        publish_bytes(self.directory.join("includes"), || Ok(&self.includes)).map(drop)
    }

    /// The source, and each header that it includes other than the system's.
    pub fn included_files(&self) -> Vec<PathBuf> {
        listed_paths(&self.includes)
    }

    /// Whether some word in the file or its headers, outside comments and strings, passes a test.
    pub fn has_word(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        assembly::words(&String::from_utf8_lossy(&self.text)).any(is_wanted)
    }

    pub fn has_assembly(&self) -> bool {
        self.has_word(assembly::is_keyword)
    }

    fn language(&self) -> &'static str {
        if is_c(&self.source) { "c" } else { "c++" }
    }

    fn run(&self, flags: &[OsString], input: &Path, language: &str) -> Result<Vec<u8>> {
        let input = ["-x".as_ref(), language.as_ref(), input.as_os_str()];
        let outcome =
            self.recipe.compiler.run(self.flags.iter().chain(flags).map(AsRef::as_ref).chain(input));
        outcome.map_err(|message| {
            Error::Codelet(format!("{} did not compile:\n{message}", self.source.display()))
        })
    }

    /// Compiles the source, and then `appendix` if there is one, to `output`.
    fn compile(&self, flags: &[&str], appendix: Option<&Path>, output: &Path) -> Result<()> {
        let mut flags: Vec<OsString> = flags.iter().chain(&["-fno-lto"]).map(OsString::from).collect();
        flags.extend(appendix.into_iter().flat_map(|_| ["-include".into(), self.source.clone().into()]));
        let (mut input, mut language) = (appendix.unwrap_or(&self.source).to_owned(), self.language());
        if self.recipe.without_assembly {
            let text = self.run(&[&flags[..], &["-E".into()]].concat(), &input, language)?;
            (input, language) =
                (output.with_extension("ii"), if language == "c" { "cpp-output" } else { "c++-cpp-output" });
            let text = assembly::replaced(&String::from_utf8_lossy(&text), is_c(&self.source));
            std::fs::write(&input, text).map_err(failed(&input))?;
        }
        flags.extend(["-o".into(), output.into()]);
        let outcome = self.run(&flags, &input, language);
        // Some builds are made long after the first, and all in one folder have to be of the same text.
        ensure!(
            read_listed(&self.includes).as_ref() == Some(&self.text),
            Codelet,
            "{} or one of its headers has changed since add_codelets; build the graph again",
            self.source.display()
        );
        outcome.map(drop)
    }

    /// A library of the file alone, whose debug information names all its classes.
    pub fn debug_library(&self) -> Result<PathBuf> {
        let complete =
            if self.recipe.compiler.is_clang { "-fstandalone-debug" } else { "-femit-class-debug-always" };
        let flags = ["-O0", "-g", "-gz=none", "-fno-eliminate-unused-debug-types", complete, "-shared"];
        publish(self.directory.join("debug.so"), |draft| self.compile(&flags, None, draft))
    }

    pub fn object_path(&self, Variant { checked, counted, lock_step }: Variant) -> PathBuf {
        let parts = [(true, "code"), (checked, "-checked"), (counted, "-counted"), (lock_step, "-lock-step")];
        let name: String = parts.into_iter().filter_map(|(holds, part)| holds.then_some(part)).collect();
        self.directory.join(name + ".o")
    }

    /// The sizes of the frames of the plain build's functions, as its compiler lists them.
    pub fn frames_path(&self) -> PathBuf {
        self.directory.join("frames")
    }

    fn variant_flags(&self, variant: Variant) -> Vec<&'static str> {
        let either = |clang: &'static [&'static str], gcc: &'static [&'static str]| {
            if self.recipe.compiler.is_clang { clang } else { gcc }
        };
        let mut flags = vec!["-O2", "-ffunction-sections", "-fdata-sections", "-fvisibility=hidden"];
        flags.extend(["-fno-math-errno", "-fno-common", "-U_FORTIFY_SOURCE"]);
        if variant == Variant::default() {
            flags.push("-DIPUPY_QUICK");
            // At -O2, g++ leaves scalar any loop whose length it does not know.
            flags.extend(either(&["-fstack-usage"], &["-fcallgraph-info=su", "-ftree-vectorize"]));
        }
        if variant.checked {
            // The thread sanitiser's hooks see every access, and `runtime.cpp` answers them in place of its library.
            flags.extend(["-DIPUPY_CHECKED", "-fsanitize=thread,alignment"]);
            flags.extend(either(&["-mllvm"], &["--param"]));
            flags.extend(either(&["-tsan-distinguish-volatile=1"], &["tsan-distinguish-volatile=1"]));
            // Endless recursion must not become an endless loop, and each access has to stay as it is written.
            flags.extend(["-fno-optimize-sibling-calls", "-fno-tree-vectorize", "-fno-tree-slp-vectorize"]);
            flags.extend(["-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset"]);
        }
        if variant.counted {
            flags.extend(counting::flags(self.recipe.compiler.is_clang));
        }
        if variant.lock_step {
            flags.extend(either(
                &["-fsanitize-coverage=trace-pc,no-prune"],
                &["-fsanitize-coverage=trace-pc"],
            ));
        }
        flags
    }

    /// An object of the file, followed by `appendix`.
    pub fn object(&self, variant: Variant, appendix: Option<&Path>) -> Result<PathBuf> {
        publish(self.object_path(variant), |draft| {
            let flags = self.variant_flags(variant);
            if variant.counted {
                return self.compile_counted(&flags, appendix, draft);
            }
            self.compile(&[&flags[..], &["-c"]].concat(), appendix, draft)?;
            if variant == Variant::default() {
                let frames = draft.with_extension(if self.recipe.compiler.is_clang { "su" } else { "ci" });
                // clang writes no list for a file that has no functions.
                publish_bytes(self.frames_path(), || Ok(std::fs::read(frames).unwrap_or_default()))?;
            }
            Ok(())
        })
    }

    fn compile_counted(&self, flags: &[&str], appendix: Option<&Path>, output: &Path) -> Result<()> {
        ensure!(cfg!(target_arch = "x86_64"), Codelet, "count_instructions needs an x86-64 host");
        let listing = output.with_extension("s");
        self.compile(&[flags, &["-S"]].concat(), appendix, &listing)?;
        let plain = std::fs::read(&listing).map_err(failed(&listing))?;
        std::fs::write(&listing, counting::instrument(&String::from_utf8_lossy(&plain)))
            .map_err(failed(&listing))?;
        let arguments: [&Path; 4] = ["-c".as_ref(), &listing, "-o".as_ref(), output];
        self.recipe.compiler.run(arguments).map(drop).map_err(failed(&self.source))
    }

    /// The flags that may name a library.
    pub fn link_flags(&self) -> impl Iterator<Item = &OsString> {
        let is_for_linker = |flag: &&OsString| {
            [&b"-l"[..], b"-L", b"-Wl,"].iter().any(|start| bytes_of(flag).starts_with(start))
        };
        self.flags.iter().filter(is_for_linker)
    }
}
