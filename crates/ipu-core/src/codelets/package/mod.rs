//! `.gp` files. Ours hold sources, headers and flags, since each mode of an Engine compiles them in its own way.

mod wire;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use self::wire::{Contents, Unit};
use super::build::cache::{bytes_of, cache_directory, digest, failed, publish_bytes};
use super::source_file::{SourceFile, own_files};
use super::{Chip, CodeletOptions};
use crate::support::error::{Error, Result, ensure};
use crate::support::files::write_atomically;
use crate::target::Target;

/// The units of a `.gp` file, or nothing if the file is a source.
fn read_units(path: &Path) -> Result<Option<Vec<Unit>>> {
    ensure!(
        !path.extension().is_some_and(|extension| extension == "S" || extension == "s"),
        Codelet,
        "{} is IPU assembly, which is unsupported; give the C++ source",
        path.display()
    );
    let bytes = std::fs::read(path).map_err(failed(path))?;
    let is_package = path.extension().is_some_and(|extension| extension == "gp") || wire::is_ours(&bytes);
    is_package.then(|| wire::decode(&bytes, path)).transpose()
}

/// Compiles a source with `options`, or each source of a `.gp` file with the options that it was packed with.
pub(super) fn load(path: &Path, options: &CodeletOptions, chip: Chip) -> Result<Vec<SourceFile>> {
    match read_units(path)? {
        Some(units) => units.iter().map(|unit| compile(unit, chip, path)).collect(),
        None => Ok(vec![SourceFile::load(path, options, chip)?]),
    }
}

/// Writes a unit's files into the cache, and compiles them there. An error shows them as if they were in `origin`.
fn compile(unit: &Unit, chip: Chip, origin: &Path) -> Result<SourceFile> {
    let key = digest(unit.files.iter().flat_map(|(path, contents)| [bytes_of(path), contents.bytes()]));
    let root = cache_directory()?.join(format!("package-{key}"));
    for (path, contents) in &unit.files {
        publish_bytes(root.join(path), || Ok(contents.bytes()))?;
    }
    let mut options = CodeletOptions { flags: unit.flags.clone(), include_dirs: Vec::new() };
    for folder in unit.include_dirs.iter().map(|folder| root.join(folder)) {
        // Even an empty folder is needed, if a header is named as "../header.h" from it.
        std::fs::create_dir_all(&folder).map_err(failed(&folder))?;
        options.include_dirs.push(folder);
    }
    for header in &unit.forced_includes {
        options.flags.extend(["-include".to_owned(), root.join(header).to_string_lossy().into_owned()]);
    }
    SourceFile::load(&root.join(&unit.source), &options, chip).map_err(|error| match error {
        Error::Codelet(text) => {
            Error::Codelet(text.replace(&*root.to_string_lossy(), &origin.to_string_lossy()))
        }
        other => other,
    })
}

/// The absolute path with each `..` worked out. Links are not followed, since the unpacked files have none.
fn normalised(path: &Path) -> Result<PathBuf> {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path).map_err(failed(path))?.components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    Ok(normal)
}

/// Gathers a source and its headers. Also returns the folder to which the unit's paths are relative.
fn gather(source: &Path, options: &CodeletOptions, chip: Chip) -> Result<(Unit, PathBuf)> {
    let (mut read_options, _) = CodeletOptions::from_popc_arguments(options.flags.iter().cloned())?;
    read_options.include_dirs.splice(..0, options.include_dirs.iter().cloned());
    let mut files = BTreeMap::new();
    for path in own_files(source, &read_options, chip)? {
        files.insert(normalised(&path)?, Contents::new(std::fs::read(&path).map_err(failed(&path))?));
    }
    let (mut flags, mut forced_includes) = (read_options.flags, Vec::new());
    while let Some(place) = flags.windows(2).position(|pair| {
        pair[0] == "-include" && normalised(pair[1].as_ref()).is_ok_and(|header| files.contains_key(&header))
    }) {
        forced_includes.push(normalised(flags[place + 1].as_ref())?);
        flags.drain(place..place + 2);
    }
    let include_dirs =
        read_options.include_dirs.iter().map(|folder| normalised(folder)).collect::<Result<Vec<_>>>()?;
    let source = normalised(source)?;
    let holds_all = |folder: &&Path| files.keys().chain(&include_dirs).all(|path| path.starts_with(folder));
    let root = source.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/")).to_owned();
    let relative = |path: &PathBuf| path.strip_prefix(&root).unwrap_or(path).to_owned();
    let unit = Unit {
        source: relative(&source),
        flags,
        include_dirs: include_dirs.iter().map(relative).collect(),
        forced_includes: forced_includes.iter().map(relative).collect(),
        files: files.into_iter().map(|(path, contents)| (relative(&path), contents)).collect(),
    };
    Ok((unit, root))
}

/// Does the work of `popc`: packs sources of C++ or C, and other `.gp` files, into one `.gp` file.
///
/// The file holds the sources, their own headers and `options`, so it works on any machine and for any chip. Each source
/// is first compiled for `target`, and nothing is written if one has a mistake.
pub fn write_package(
    inputs: &[impl AsRef<Path>],
    options: &CodeletOptions,
    target: &Target,
    output: impl AsRef<Path>,
) -> Result<()> {
    let (chip, output) = (Chip::of(target), output.as_ref());
    let mut units = Vec::new();
    for input in inputs.iter().map(AsRef::as_ref) {
        if let Some(packed) = read_units(input)? {
            units.extend(packed);
            continue;
        }
        ensure!(
            input.canonicalize().ok() != output.canonicalize().ok(),
            Codelet,
            "{} is a source, and would be overwritten; choose another name for the .gp file",
            output.display()
        );
        let (unit, root) = gather(input, options, chip)?;
        // Compiling the packed copy shows that it is complete, and leaves it in the cache for the program.
        compile(&unit, chip, &root)?;
        units.push(unit);
    }
    write_atomically(output, &wire::encode(&units)?)
}
