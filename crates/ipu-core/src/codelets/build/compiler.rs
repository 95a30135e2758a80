//! Finding the host's C++ compilers, and running them.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::cache::{bytes_of, cache_directory, digest, failed, header_directory, publish, publish_bytes};
use crate::support::error::{Error, Result, fail};

/// More of a compiler's message than this is the same mistake again.
const MESSAGE_LINES: usize = 40;

/// Flags that only some compilers know. Each is passed to those that do.
const OPTIONAL_FLAGS: [&[&str]; 5] = [
    // The chip rounds each operation on halves. Recent compilers would keep floats until the end of the expression.
    &["-fexcess-precision=16"],
    &["-Xclang", "-ffloat16-excess-precision=none"],
    // No type needs more alignment than this on the chip.
    &["-fmax-type-align=8"],
    // A large frame must hit the guard below its stack, and not leap over it.
    &["-fstack-clash-protection"],
    // A loop that never ends has to be seen to do so, and not be removed.
    &["-fno-finite-loops"],
];

#[derive(Clone)]
pub(in crate::codelets) struct Compiler {
    program: PathBuf,
    arguments: Vec<String>,
    /// Where this build of this compiler has its part of the cache.
    pub directory: PathBuf,
    pub is_clang: bool,
    pub optional_flags: Vec<&'static str>,
}

impl Compiler {
    /// The one that `CXX` names, or else g++, or else clang++.
    pub fn preferred() -> Result<Compiler> {
        const ADVICE: &str = "install g++ or clang++ (apt install g++), or set CXX";
        let Some(command) = std::env::var_os("CXX").filter(|command| !command.is_empty()) else {
            return match which::which("g++").ok().or_else(find_clang) {
                Some(program) => Compiler::new(program, Vec::new()),
                None => fail!(Codelet, "codelets need a C++ compiler, and there is none: {ADVICE}"),
            };
        };
        // A path with a space in it is often given without quotes.
        if let Ok(program) = which::which(&command) {
            return Compiler::new(program, Vec::new());
        }
        let words = shlex::split(&command.to_string_lossy()).unwrap_or_default();
        match words.first().and_then(|name| which::which(name).ok()) {
            Some(program) => Compiler::new(program, words[1..].to_vec()),
            None => fail!(Codelet, "codelets need a C++ compiler, and CXX={command:?} names none: {ADVICE}"),
        }
    }

    /// Poplar's own compiler is clang, so some files need it.
    pub fn clang() -> Option<Compiler> {
        Compiler::new(find_clang()?, Vec::new()).ok()
    }

    fn new(program: PathBuf, arguments: Vec<String>) -> Result<Compiler> {
        // With a launcher such as ccache, the real compiler is among the arguments.
        let programs = arguments.iter().filter_map(|word| which::which(word).ok()).chain([program.clone()]);
        let version =
            |path: PathBuf| path.metadata().map(|file| (file.len(), file.modified().ok(), path)).ok();
        let identity = format!("{arguments:?} {:?}", programs.map(version).collect::<Vec<_>>());
        let directory = cache_directory()?.join(format!("compiler-{}", digest([identity.as_bytes()])));
        let mut compiler =
            Compiler { program, arguments, directory, is_clang: false, optional_flags: Vec::new() };

        let probe = |flags: &[&str]| compiler.run([flags, &["-x", "c++", "/dev/null"]].concat());
        let macros = publish_bytes(compiler.directory.join("macros"), || {
            probe(&["-dM", "-E"]).map_err(failed(&compiler.program))
        })?;
        let is_clang = std::fs::read_to_string(&macros).map_err(failed(&macros))?.contains("__clang__");
        let mut optional_flags = Vec::new();
        for flags in OPTIONAL_FLAGS {
            let verdict = publish_bytes(compiler.directory.join(flags.concat()), || {
                Ok([u8::from(probe(&[flags, &["-Werror", "-fsyntax-only"]].concat()).is_ok())])
            })?;
            if std::fs::read(&verdict).map_err(failed(&verdict))? == [1] {
                optional_flags.extend(flags);
            }
        }
        (compiler.is_clang, compiler.optional_flags) = (is_clang, optional_flags);
        Ok(compiler)
    }

    /// What it writes to its output, or else the start of its complaint.
    pub fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>, String> {
        let mut command = Command::new(&self.program);
        let output = command.args(&self.arguments).args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("cannot run {}: {error}", self.program.display()))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(String::from_utf8_lossy(&output.stderr)
            .lines()
            .take(MESSAGE_LINES)
            .collect::<Vec<_>>()
            .join("\n"))
    }

    /// Links objects with our side of the runtime, unless the library is in the cache.
    pub fn link(&self, objects: &[PathBuf], flags: &[OsString]) -> Result<PathBuf> {
        let mut arguments: Vec<OsString> = objects.iter().chain([&self.runtime()?]).map(Into::into).collect();
        arguments.extend_from_slice(flags);
        publish(self.directory.join(format!("{}.so", digest(arguments.iter().map(bytes_of)))), |draft| {
            arguments.extend(["-shared".into(), "-o".into(), draft.into()]);
            let linked = self.run(arguments);
            linked
                .map(drop)
                .map_err(|message| Error::Codelet(format!("the codelets did not link:\n{message}")))
        })
    }

    fn runtime(&self) -> Result<PathBuf> {
        let source = header_directory()?.join("ipupy/runtime.cpp");
        publish(self.directory.join(format!("runtime-{}.o", digest([bytes_of(&source)]))), |draft| {
            let flags =
                ["-std=gnu++17", "-O2", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fno-lto"];
            let mut arguments = flags.map(OsString::from).to_vec();
            arguments.extend(["-c".into(), source.clone().into(), "-o".into(), draft.into()]);
            self.run(arguments).map(drop).map_err(failed(&self.program))
        })
    }
}

/// Distributions often install it only under a name with its version.
fn find_clang() -> Option<PathBuf> {
    let versioned = (14..=30).rev().map(|version| format!("clang++-{version}"));
    std::iter::once("clang++".to_owned()).chain(versioned).find_map(|name| which::which(name).ok())
}
