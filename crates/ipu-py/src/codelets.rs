//! C++ codelets, and the cache that they share with JIT vertices.

use std::path::PathBuf;

use ipu_core::codelets::CodeletOptions;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::error::Result;
use crate::lengths::collect_at_most;

/// More would not fit on the command line of a compiler.
const MAX_WORDS: usize = 1 << 20;

fn codelet_options(flags: Vec<String>, include_dirs: Vec<PathBuf>) -> CodeletOptions {
    let mut options = CodeletOptions::default();
    (options.flags, options.include_dirs) = (flags, include_dirs);
    options
}

/// Lists the vertices of a C++ file, and their fields.
#[pyfunction]
pub fn describe_codelets(
    py: Python,
    path: PathBuf,
    flags: Vec<String>,
    include_dirs: Vec<PathBuf>,
) -> Result<String> {
    Ok(py.detach(|| ipu_core::codelets::describe(path, &codelet_options(flags, include_dirs)))?)
}

/// The folder for what is compiled, which no other user can reach.
#[pyfunction]
pub fn cache_directory() -> Result<PathBuf> {
    Ok(ipu_core::codelets::cache_directory()?)
}

/// One path, or several.
fn paths(given: &Bound<PyAny>) -> PyResult<Vec<PathBuf>> {
    given
        .extract()
        .map(|path| vec![path])
        .or_else(|_| collect_at_most(given, MAX_WORDS, "a list of paths", |path| path.extract()))
}

/// A list of words, or a string to split as a shell would.
fn words(given: &Bound<PyAny>) -> PyResult<Vec<String>> {
    match given.is_instance_of::<PyString>() {
        true => given.py().import("shlex")?.call_method1("split", (given,))?.extract(),
        false => collect_at_most(given, MAX_WORDS, "a list of flags", |word| word.extract()),
    }
}

pub fn add(
    graph: &ipu_core::Graph,
    files: &Bound<PyAny>,
    flags: Option<&Bound<PyAny>>,
    include_dirs: Option<&Bound<PyAny>>,
) -> Result<()> {
    let options =
        codelet_options(flags.map_or(Ok(Vec::new()), words)?, include_dirs.map_or(Ok(Vec::new()), paths)?);
    let sources = paths(files)?;
    Ok(files.py().detach(|| graph.add_codelet_files(&sources, &options))?)
}
