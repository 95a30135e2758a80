//! One source file: the way in which it compiles, its vertex classes, and its code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::build::cache::{bytes_of, cache_directory, digest, failed, publish_bytes};
use super::build::{Builder, Compiler, Recipe, Variant, is_c};
use super::classes::{Class, body_symbol, members_symbol, wrapper};
use super::discover::{Discovery, discover};
use super::object_file::{ObjectFile, constants};
use super::{Chip, CodeletOptions, names};
use crate::support::error::{Error, Result};

pub(super) struct SourceFile {
    pub builder: Builder,
    options: CodeletOptions,
    chip: Chip,
    wrapper: Option<PathBuf>,
    enumerators: BTreeMap<String, i64>,
    pub classes: Vec<Class>,
    /// Of the plain build.
    pub code: ObjectFile,
    chip_version: OnceLock<Option<Arc<SourceFile>>>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(failed(path))
}

/// Every way to compile a file, from the most to the least usual.
fn recipes(preferred: &Compiler, clang: Option<&Compiler>, as_for_the_chip: &[bool]) -> Vec<Recipe> {
    let mut recipes = Vec::new();
    for &as_for_the_chip in as_for_the_chip {
        for without_assembly in [false, true] {
            let recipe = |compiler: &Compiler| Recipe {
                compiler: compiler.clone(),
                as_for_the_chip,
                without_assembly,
            };
            recipes.extend([preferred].into_iter().chain(clang).map(recipe));
        }
    }
    recipes
}

/// A source and those of the user's headers that it includes, for any chip and in any recipe.
pub(super) fn own_files(path: &Path, options: &CodeletOptions, chip: Chip) -> Result<BTreeSet<PathBuf>> {
    let follow = |recipe: Recipe, chip: Chip| {
        let mut builder = Builder::new(path, options, recipe, chip)?;
        builder.follow_includes().map(|()| builder)
    };
    let preferred = Compiler::preferred()?;
    let first = follow(recipes(&preferred, None, &[false]).remove(0), chip);
    let may_differ = |word: &str| word.starts_with("__IPU") || word == "__clang__";
    let mut others = Vec::new();
    if first.as_ref().map_or(true, |builder| builder.has_word(may_differ)) {
        let clang = if preferred.is_clang { None } else { Compiler::clang() };
        let mut all = recipes(&preferred, clang.as_ref(), &[false, true]);
        all.retain(|recipe| !recipe.without_assembly);
        for version in [1, 2, 21] {
            others.extend(
                all.iter().filter_map(|recipe| follow(recipe.clone(), Chip { version, ..chip }).ok()),
            );
        }
    }
    let first = if others.is_empty() { Some(first?) } else { first.ok() };
    let cache = cache_directory()?;
    let listed = first.iter().chain(&others).flat_map(Builder::included_files);
    Ok(listed.filter(|file| !file.starts_with(&cache)).collect())
}

impl SourceFile {
    pub fn load(path: &Path, options: &CodeletOptions, chip: Chip) -> Result<SourceFile> {
        // As on Poplar's own model, `__IPU__` is not defined, unless the file does not compile without it.
        SourceFile::load_first(path, options, chip, &[false, true])
    }

    /// Tries one recipe after another. The cache remembers those that have failed before one that worked.
    fn load_first(
        path: &Path,
        options: &CodeletOptions,
        chip: Chip,
        as_for_the_chip: &[bool],
    ) -> Result<SourceFile> {
        let preferred = Compiler::preferred()?;
        let attempt = |recipe: Recipe| Builder::new(path, options, recipe, chip);
        let mut first = attempt(recipes(&preferred, None, as_for_the_chip).remove(0))?;
        let failure_mark = first.directory.join("needs-another-recipe");
        if first.recall_includes() && first.object_path(Variant::default()).exists() {
            return SourceFile::compile(first, options, chip);
        }
        let all_recipes = || {
            let clang = if preferred.is_clang { None } else { Compiler::clang() };
            recipes(&preferred, clang.as_ref(), as_for_the_chip)
        };
        for recipe in failure_mark.exists().then(all_recipes).into_iter().flatten() {
            let mut builder = attempt(recipe)?;
            if builder.recall_includes() && builder.object_path(Variant::default()).exists() {
                return SourceFile::compile(builder, options, chip);
            }
        }
        let mut error = match SourceFile::compile(first, options, chip) {
            Ok(file) => return Ok(file),
            Err(error) => error,
        };
        let mut has_clang = false;
        for recipe in all_recipes().into_iter().skip(1) {
            has_clang |= recipe.compiler.is_clang;
            let mut builder = attempt(recipe)?;
            let Recipe { as_for_the_chip, without_assembly, .. } = builder.recipe;
            let is_futile = builder.follow_includes().is_err()
                || without_assembly && !builder.has_assembly()
                || as_for_the_chip && !builder.has_word(|word| word == "__IPU__");
            // Complaints about assembly would hide the real mistake.
            let tells_more = without_assembly && !as_for_the_chip;
            match (!is_futile).then(|| SourceFile::compile(builder, options, chip)) {
                Some(Ok(file)) => return publish_bytes(failure_mark, || Ok([])).map(|_| file),
                Some(Err(other)) if tells_more => error = other,
                _ => {}
            }
        }
        Err(match has_clang {
            true => error,
            false => Error::Codelet(format!(
                "{error}\nPoplar's compiler is clang. If it accepts this file, install clang++ (apt install clang), and \
                 that will be tried too."
            )),
        })
    }

    fn compile(mut builder: Builder, options: &CodeletOptions, chip: Chip) -> Result<SourceFile> {
        builder.follow_includes()?;
        let tag = digest([bytes_of(&builder.directory)]);
        let (mut found, mut appendix) = (Discovery::default(), None);
        if !is_c(&builder.source) {
            let debug = builder.debug_library()?;
            found = discover(&read(&debug)?).map_err(failed(&debug))?;
            let path = builder.directory.join("wrapper.cpp");
            appendix = Some(publish_bytes(path, || Ok(wrapper(&found.classes, &tag)))?);
        }
        let path = builder.object(Variant::default(), appendix.as_deref())?;
        let (object, frames) = (read(&path)?, read(&builder.frames_path())?);
        let descriptions = constants(&object).map_err(failed(&path))?;
        let class = |(number, class): (usize, &super::discover::Found)| {
            let description = descriptions.get(&*members_symbol(number)).copied().unwrap_or_default();
            let key = names::canonical(&class.name, &found.enumerators);
            Class::new(class, key, body_symbol(&tag, number), description).map_err(failed(&path))
        };
        Ok(SourceFile {
            classes: found.classes.iter().enumerate().map(class).collect::<Result<_>>()?,
            code: ObjectFile::parse(&object, &String::from_utf8_lossy(&frames)).map_err(failed(&path))?,
            builder,
            options: options.clone(),
            chip,
            wrapper: appendix,
            enumerators: found.enumerators,
            chip_version: OnceLock::new(),
        })
    }

    /// The file as the chip's compiler would see it, if that may differ and it compiles here.
    pub fn chip_version(&self) -> Option<&Arc<SourceFile>> {
        let load = || {
            let differs =
                !self.builder.recipe.as_for_the_chip && self.builder.has_word(|word| word == "__IPU__");
            let load =
                || SourceFile::load_first(&self.builder.source, &self.options, self.chip, &[true]).ok();
            differs.then(load).flatten().map(Arc::new)
        };
        self.chip_version.get_or_init(load).as_ref()
    }

    pub fn object(&self, variant: Variant) -> Result<PathBuf> {
        self.builder.object(variant, self.wrapper.as_deref())
    }

    /// Only this build shows which accesses are volatile or atomic.
    pub fn checked_code(&self) -> Result<ObjectFile> {
        let path = self.object(Variant { checked: true, ..Variant::default() })?;
        ObjectFile::parse(&read(&path)?, "").map_err(failed(&path))
    }

    /// The number of the class with a C++ name.
    pub fn find(&self, name: &str) -> Option<usize> {
        let wanted = names::canonical(name, &self.enumerators);
        self.classes.iter().position(|class| class.key == wanted).or_else(|| {
            // Default template arguments can be left out, if that leaves no doubt.
            let prefix = format!("{},", wanted.strip_suffix('>')?);
            let mut longer =
                (0..self.classes.len()).filter(|&class| self.classes[class].key.starts_with(&prefix));
            longer.next().filter(|_| longer.next().is_none())
        })
    }
}
