//! Reading the flags of Poplar's compiler, `popc`.

use std::path::PathBuf;

use super::CodeletOptions;
use crate::support::error::{Result, ensure, fail};

/// What a flag that has a value means here.
#[derive(Clone, Copy)]
enum Meaning {
    IncludeDir,
    /// The host's compiler knows it by this name, with the value as the next word.
    PassedOn(&'static str),
    /// The value is itself a flag.
    Wrapper,
    /// It only steers the making of the chip's machine code.
    NoEffect,
}

/// The value follows as the next word, after `=`, or, for a name of one letter, at once.
const FLAGS_WITH_VALUES: [(&str, Meaning); 14] = [
    ("-I", Meaning::IncludeDir),
    ("--include-dir", Meaning::IncludeDir),
    ("-isystem", Meaning::IncludeDir),
    ("-iquote", Meaning::IncludeDir),
    ("-D", Meaning::PassedOn("-D")),
    ("--define", Meaning::PassedOn("-D")),
    ("-U", Meaning::PassedOn("-U")),
    ("-include", Meaning::PassedOn("-include")),
    ("-Xclang", Meaning::NoEffect),
    ("-X", Meaning::Wrapper),
    ("-mllvm", Meaning::NoEffect),
    ("-target", Meaning::NoEffect),
    ("--target", Meaning::NoEffect),
    ("-t", Meaning::NoEffect),
];

/// The meaning of a word that begins a flag with a value, and the value if the word holds that too.
fn flag_with_value(word: &str) -> Option<(Meaning, Option<&str>)> {
    FLAGS_WITH_VALUES.iter().find_map(|&(name, meaning)| {
        let rest = word.strip_prefix(name)?;
        let joined = rest.strip_prefix('=').or(matches!(name, "-I" | "-D" | "-U" | "-X").then_some(rest));
        if rest.is_empty() { Some((meaning, None)) } else { Some((meaning, Some(joined?))) }
    })
}

/// Each build chooses its own optimisation and debug information, and the host's warnings are not those of `popc`.
fn is_about_machine_code(flag: &str) -> bool {
    ["-O", "-g", "-W"].iter().any(|start| flag.starts_with(start)) && !flag.starts_with("-Wl,")
        || ["-w", "-c"].contains(&flag)
}

impl CodeletOptions {
    /// The options that a string of `popc`'s flags stands for. It is split into words as a shell would split it.
    ///
    /// `-O`, `-g`, `-W` and `--target` are accepted and have no effect, since they only concern the chip's machine
    /// code. Flags that are not particular to `popc` go to the host's compiler.
    ///
    /// ```
    /// use ipu_core::codelets::CodeletOptions;
    ///
    /// let options = CodeletOptions::from_popc_flags("-O3 -I 'my headers' -DN=4 --target=ipu2")?;
    /// assert_eq!(options.include_dirs, [std::path::Path::new("my headers")]);
    /// assert_eq!(options.flags, ["-D", "N=4"]);
    /// # Ok::<(), ipu_core::Error>(())
    /// ```
    pub fn from_popc_flags(flags: &str) -> Result<CodeletOptions> {
        let Some(words) = shlex::split(flags) else {
            fail!(Codelet, "the flags {flags:?} end inside quotes, or with a backslash")
        };
        let (options, files) = CodeletOptions::from_popc_arguments(words)?;
        if let Some(file) = files.first() {
            fail!(Codelet, "{file:?} is not a flag, but is among the flags {flags:?}");
        }
        Ok(options)
    }

    /// Like [`CodeletOptions::from_popc_flags`], for the words of a command. It also returns the files among them.
    pub fn from_popc_arguments(
        arguments: impl IntoIterator<Item = String>,
    ) -> Result<(CodeletOptions, Vec<PathBuf>)> {
        let (mut options, mut files) = (CodeletOptions::default(), Vec::new());
        let mut pending: Vec<String> = arguments.into_iter().collect();
        pending.reverse();
        while let Some(word) = pending.pop() {
            if let Some((meaning, joined)) = flag_with_value(&word) {
                let Some(value) = joined.map(str::to_owned).or_else(|| pending.pop()) else {
                    fail!(Codelet, "the flag {word} needs a value")
                };
                match meaning {
                    Meaning::IncludeDir => options.include_dirs.push(value.into()),
                    Meaning::PassedOn(name) => options.flags.extend([name.to_owned(), value]),
                    Meaning::Wrapper => pending.push(value),
                    Meaning::NoEffect => {}
                }
            } else if !word.starts_with('-') {
                files.push(word.into());
            } else if !is_about_machine_code(&word) {
                ensure!(
                    !["-S", "-E", "-emit-llvm", "--emit-llvm"].contains(&word.as_str()),
                    Codelet,
                    "the flag {word} is unsupported, since codelets are not compiled for the chip; leave it out"
                );
                options.flags.push(word);
            }
        }
        Ok((options, files))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_value_is_read() {
        let flags = "-Ia -I b --include-dir=c -isystem d -DX -D Y=1 -UZ -X -ffast-math -target=ipu2 --target cpu,ipu1 \
                     -O2 -g -Werror -std=c++14 -include e.h";
        let options = CodeletOptions::from_popc_flags(flags).unwrap();
        assert_eq!(options.include_dirs, ["a", "b", "c", "d"].map(PathBuf::from));
        assert_eq!(options.flags.join(" "), "-D X -D Y=1 -U Z -ffast-math -std=c++14 -include e.h");
    }

    #[test]
    fn a_mistake_is_named() {
        for (flags, cause) in
            [("-I", "needs a value"), ("-O3 x.cpp", "not a flag"), ("-D'", "quotes"), ("-S", "unsupported")]
        {
            let message = CodeletOptions::from_popc_flags(flags).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
