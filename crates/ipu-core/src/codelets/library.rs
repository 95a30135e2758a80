//! Building a file's libraries: one for each variant that is asked for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::classes::{Class, wrapper};
use super::discover::{Base, Discovery, discover};
use super::loaded::Library;
use super::reach::{Reach, analyse};
use super::toolchain::{Toolchain, failed};
use super::{CodeletOptions, counting};
use crate::support::error::{Result, ensure};
use crate::support::threads::lock;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub checked: bool,
    pub counted: bool,
    pub lock_step: bool,
}

/// One source file.
pub(super) struct Codelets {
    pub toolchain: Toolchain,
    wrapper: PathBuf,
    pub found: Discovery,
    pub classes: Vec<Class>,
    pub workers: usize,
    libraries: Mutex<FxHashMap<Variant, Arc<Library>>>,
}

fn arguments<const N: usize>(flags: [&str; N], paths: &[&Path]) -> Vec<OsString> {
    flags.into_iter().map(OsString::from).chain(paths.iter().map(|path| path.into())).collect()
}

impl Codelets {
    pub fn load(
        path: &Path,
        options: &CodeletOptions,
        compiler: Option<&str>,
        workers: usize,
    ) -> Result<Codelets> {
        let toolchain = Toolchain::new(path, options, compiler, workers)?;
        let complete = if toolchain.is_clang { "-fstandalone-debug" } else { "-femit-class-debug-always" };
        let debug = toolchain.build(
            "debug.so",
            arguments(
                [
                    "-O0",
                    "-g",
                    "-gz=none",
                    "-fno-eliminate-unused-debug-types",
                    complete,
                    "-shared",
                    "-x",
                    "c++",
                ],
                &[&toolchain.source],
            ),
        )?;
        let found = discover(&std::fs::read(&debug).map_err(failed(&debug))?).map_err(failed(&debug))?;
        let wrapper = toolchain.write("wrapper.cpp", || Ok(wrapper(&found.classes)))?;
        let mut codelets =
            Codelets { toolchain, wrapper, found, classes: Vec::new(), workers, libraries: Mutex::default() };

        let reaches = codelets.reaches("plain.o", codelets.quickest())?;
        // Only a build for the thread sanitiser shows which accesses are volatile.
        let may_wait = codelets.found.classes.iter().any(|class| class.base == Base::MultiVertex)
            && ["volatile", "atomic", "__sync_"].iter().any(|word| codelets.toolchain.text.contains(word));
        let distinguish = if codelets.toolchain.is_clang {
            ["-mllvm", "-tsan-distinguish-volatile=1"]
        } else {
            ["--param", "tsan-distinguish-volatile=1"]
        };
        let sanitised = may_wait
            .then(|| codelets.reaches("sanitised.o", &["-fsanitize=thread", distinguish[0], distinguish[1]]))
            .transpose()?;
        let library = codelets.library(Variant::default())?;
        for (number, reach) in reaches.iter().enumerate() {
            let is_wait =
                |name: &String| name.starts_with("__tsan_volatile") || name.starts_with("__tsan_atomic");
            let is_volatile =
                sanitised.as_ref().is_some_and(|reaches| reaches[number].external.iter().any(is_wait));
            codelets.classes.push(codelets.class(&library, number, reach, is_volatile)?);
        }
        Ok(codelets)
    }

    /// Flags for the build whose code nothing counts, checks or interrupts.
    fn quickest(&self) -> &'static [&'static str] {
        // At -O2, g++ leaves scalar any loop whose length it does not know.
        if self.toolchain.is_clang { &["-DIPUPY_QUICK"] } else { &["-DIPUPY_QUICK", "-ftree-vectorize"] }
    }

    fn compile(&self, name: &str, extra: &[&str]) -> Result<PathBuf> {
        let mut given = arguments(
            [
                "-O2",
                "-ffunction-sections",
                "-fdata-sections",
                "-fvisibility=hidden",
                "-fno-math-errno",
                "-U_FORTIFY_SOURCE",
                "-include",
            ],
            &[&self.toolchain.source, &self.wrapper],
        );
        given.extend(extra.iter().map(OsString::from));
        self.toolchain.build(name, given)
    }

    fn reaches(&self, name: &str, extra: &[&str]) -> Result<Vec<Reach>> {
        let object = self.compile(name, &[&["-c"], extra].concat())?;
        analyse(&std::fs::read(&object).map_err(failed(&object))?, self.found.classes.len())
            .map_err(failed(&object))
    }

    pub fn library(&self, variant: Variant) -> Result<Arc<Library>> {
        if let Some(library) = lock(&self.libraries).get(&variant) {
            return Ok(library.clone());
        }
        let Variant { checked, counted, lock_step } = variant;
        let swapping = if self.toolchain.is_clang {
            "-fsanitize-coverage=trace-pc,no-prune"
        } else {
            "-fsanitize-coverage=trace-pc"
        };
        let options = [
            (checked, "-checked", "-DIPUPY_CHECKED"),
            (counted, "-counted", "-DIPUPY_COUNTED"),
            (lock_step, "-lock-step", swapping),
        ];
        let (suffixes, mut flags): (String, Vec<_>) =
            options.into_iter().filter(|option| option.0).map(|(_, suffix, flag)| (suffix, flag)).unzip();
        if variant == Variant::default() {
            flags.extend(self.quickest());
        }
        let code = if counted {
            ensure!(cfg!(target_arch = "x86_64"), Codelet, "count_instructions needs an x86-64 host");
            let plain = self.compile(
                &format!("plain{suffixes}.s"),
                &[&["-S"], counting::flags(self.toolchain.is_clang), &flags].concat(),
            )?;
            self.toolchain.write(&format!("edited{suffixes}.s"), || {
                Ok(counting::instrument(&std::fs::read_to_string(&plain).map_err(failed(&plain))?))
            })?
        } else {
            self.compile(&format!("plain{suffixes}.o"), &[&["-c"], &flags[..]].concat())?
        };
        let linked = self.toolchain.build(
            &format!("codelets{suffixes}.so"),
            arguments(["-shared", "-Wl,--wrap=__assert_fail,-z,lazy,--gc-sections"], &[&code]),
        )?;
        let library = Library::open(&linked)?;
        lock(&self.libraries).insert(variant, library.clone());
        Ok(library)
    }
}
