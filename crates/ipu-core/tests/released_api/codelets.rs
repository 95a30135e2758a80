//! The module `codelets`.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};

use ipu_core::*;

// codelets::CodeletOptions
implements!(codelets::CodeletOptions: Clone + Debug + Default);
implements!(codelets::CodeletOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
fields! { codelets::CodeletOptions: flags: Vec<String>, include_dirs: Vec<PathBuf> }

fn describe(path: impl AsRef<Path>, options: &codelets::CodeletOptions) -> Result<String> {
    codelets::describe(path, options)
}

fn add_codelet_files(
    graph: &Graph,
    paths: &[impl AsRef<Path>],
    options: &codelets::CodeletOptions,
) -> Result<()> {
    graph.add_codelet_files(paths, options)
}

fn from_popc_flags(flags: &str) -> Result<codelets::CodeletOptions> {
    codelets::CodeletOptions::from_popc_flags(flags)
}

fn from_popc_arguments(words: Vec<String>) -> Result<(codelets::CodeletOptions, Vec<PathBuf>)> {
    codelets::CodeletOptions::from_popc_arguments(words)
}

fn write_package(inputs: &[&Path], options: &codelets::CodeletOptions, target: &Target) -> Result<()> {
    codelets::write_package(inputs, options, target, "codelets.gp")
}
