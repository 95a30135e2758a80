//! Building a file's libraries, and learning from them what its vertices are.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use libloading::os::unix::{Library as Handle, RTLD_LAZY, RTLD_LOCAL};
use object::{Object, ObjectSection, ObjectSymbol};
use rustc_hash::FxHashMap;

use super::discover::{Base, Discovery, Found, discover};
use super::reach::{Reach, analyse};
use super::toolchain::{Toolchain, failed};
use super::{CodeletOptions, counting, names};
use crate::error::{Result, ensure};
use crate::types::Type;
use crate::util::lock;
use crate::vertex::kernel::{Field, Layout, MAX_ALIGNMENT, Role, Structure};

/// The twin of `Member` in `ipupy/runtime.hpp`. A class's first has its size as the offset.
#[derive(Clone, Copy)]
#[repr(C)]
struct Member {
    offset: u32,
    role: u32,
    shape: u32,
    alignment: u32,
    kind: u32,
    size: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    /// Its workers may wait on each other.
    pub waits: bool,
    pub has_statics: bool,
}

pub(super) struct Class {
    pub name: String,
    pub key: String,
    pub base: Base,
    pub size: usize,
    /// Each with its offset.
    pub fields: Vec<(Field, usize)>,
    pub traits: Traits,
    pub prints: bool,
    /// Why it cannot run, to follow its name.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub checked: bool,
    pub counted: bool,
    pub lock_step: bool,
}

/// A loaded build. It is never unloaded, since every Engine in the process shares its statics.
pub(super) struct Library {
    pub handle: Handle,
    /// The address and the initial bytes of each writable section. Whoever swaps them holds the lock.
    pub statics: Mutex<Vec<(usize, Vec<u8>)>>,
}

impl Library {
    fn open(path: &Path) -> Result<Arc<Library>> {
        static OPEN: Mutex<Vec<(PathBuf, Arc<Library>)>> = Mutex::new(Vec::new());
        let mut open = lock(&OPEN);
        if let Some((_, library)) = open.iter().find(|(known, _)| known == path) {
            return Ok(library.clone());
        }
        // Binding is lazy so that one vertex's missing function spares the rest; `Codelets::load` refuses that one.
        // SAFETY: this runs the user's own code, as they have asked.
        let handle = unsafe { Handle::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }.map_err(failed(path))?;
        let bytes = std::fs::read(path).map_err(failed(path))?;
        let file = object::File::parse(&*bytes).map_err(failed(path))?;
        let mut library = Library { handle, statics: Mutex::default() };
        let anchor = file
            .dynamic_symbols()
            .find(|symbol| symbol.name() == Ok("ipupy_run"))
            .map_or(0, |symbol| symbol.address());
        let base = library.address("ipupy_run")? - anchor as usize;
        let image = |section: object::Section| {
            let start = base + section.address() as usize;
            // SAFETY: the section is loaded there, and nothing of the library is running yet.
            (
                start,
                unsafe { std::slice::from_raw_parts(start as *const u8, section.size() as usize) }.to_vec(),
            )
        };
        library.statics = Mutex::new(
            [".data", ".bss"].into_iter().filter_map(|name| file.section_by_name(name)).map(image).collect(),
        );
        open.push((path.to_owned(), Arc::new(library)));
        Ok(open[open.len() - 1].1.clone())
    }

    pub fn address(&self, symbol: &str) -> Result<usize> {
        // SAFETY: only the symbol's address is taken.
        unsafe { self.handle.get::<*const u8>(symbol.as_bytes()) }
            .map(|found| found.into_raw() as usize)
            .map_err(failed(Path::new(symbol)))
    }
}

/// One source file.
pub(super) struct Codelets {
    toolchain: Toolchain,
    wrapper: PathBuf,
    pub found: Discovery,
    pub classes: Vec<Class>,
    pub workers: usize,
    libraries: Mutex<FxHashMap<Variant, Arc<Library>>>,
}

fn wrapper(classes: &[Found]) -> String {
    let mut text = "#include <ipupy/runtime.hpp>\n".to_owned();
    for (number, Found { name, base, members }) in classes.iter().enumerate() {
        let (name, class) = (name.replace("(anonymous namespace)::", ""), format!("ipupy_class_{number}"));
        let members: String = members
            .iter()
            .map(|member| {
                format!(", ipupy::member<decltype({class}::{member})>(__builtin_offsetof({class}, {member}))")
            })
            .collect();
        let _ = write!(
            text,
            "using {class} = class ::{name};\n\
             IPUPY_EXPORT const ipupy::Member ipupy_members_{number}[] = {{{{sizeof({class})}}{members}}};\n\
             IPUPY_EXPORT bool ipupy_body_{number}(void *vertex, unsigned worker) {{\n\
             return ipupy::succeeds([=] {{ return static_cast<{class} *>(vertex)->compute({}); }});\n}}\n",
            if *base == Base::MultiVertex { "worker" } else { "" }
        );
    }
    text
}

fn field(name: &str, member: Member) -> Option<Field> {
    let element_type = match (member.kind as u8, member.size) {
        (b'b', _) => Type::Bool,
        (b'f', 2) => Type::Half,
        (b'f', _) => Type::Float,
        (b'i', size) => {
            *[Type::SignedChar, Type::Short, Type::Int, Type::LongLong].get(size.ilog2() as usize)?
        }
        (b'u', size) => *[Type::UnsignedChar, Type::UnsignedShort, Type::UnsignedInt, Type::UnsignedLongLong]
            .get(size.ilog2() as usize)?,
        _ => return None,
    };
    let role = [Role::Input, Role::Output, Role::InOut, Role::State][member.role as usize];
    let (structure, rank) = match (role, member.shape) {
        (Role::State, 1) => (Structure::Vector, None),
        (_, 2 | 3) => (Structure::List, Some(usize::from(member.shape == 2))),
        (_, shape) => (Structure::Single, Some(shape as usize)),
    };
    Some(Field {
        structure,
        rank,
        alignment: member.alignment.max(1) as usize,
        ..Field::new(name, role, element_type, Layout::Contiguous)
    })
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

        let reaches = codelets.reaches("plain.o", &[])?;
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

    fn class(&self, library: &Library, number: usize, reach: &Reach, is_volatile: bool) -> Result<Class> {
        let Found { name, base, members: names } = &self.found.classes[number];
        // SAFETY: the wrapper defines this array, with one more entry than there are members.
        let members = unsafe {
            std::slice::from_raw_parts(
                library.address(&format!("ipupy_members_{number}"))? as *const Member,
                names.len() + 1,
            )
        };
        let (mut fields, mut problem) = (Vec::new(), None);
        for (name, &member) in names.iter().zip(&members[1..]) {
            match field(name, member) {
                Some(field) if field.alignment <= MAX_ALIGNMENT => {
                    fields.push((field, member.offset as usize))
                }
                Some(_) => {
                    problem = Some(format!(
                        "aligns field {name:?} to more than {MAX_ALIGNMENT} bytes, which is unsupported"
                    ))
                }
                // Any other plain member is the vertex's own scratch space.
                None if (member.role, member.shape) == (3, 0) => {}
                None => problem = Some(format!("has a field {name:?} of a type that no tensor can have")),
            }
        }
        let has_assembly = ["asm", "EXTERNAL_CODELET", "isExternalCodelet"]
            .iter()
            .any(|word| self.toolchain.text.contains(word));
        if let Some(missing) = reach.external.iter().find(|name| {
            !name.starts_with("_GLOBAL_OFFSET") && !name.starts_with("__") && library.address(name).is_err()
        }) {
            problem = Some(format!(
                "calls {missing}, which its file does not define; a body in IPU assembly is unsupported"
            ));
        } else if reach.is_empty && has_assembly && fields.iter().any(|(field, _)| field.role.writes()) {
            problem = Some("has an empty C++ body; a body in IPU assembly is unsupported".to_owned());
        }
        let traits = Traits {
            waits: *base == Base::MultiVertex && (is_volatile || reach.has_statics),
            has_statics: reach.has_statics,
        };
        let prints = reach.external.iter().any(|name| name.contains("printf") || name.starts_with("put"));
        let key = names::canonical(name, &self.found.enumerators);
        Ok(Class {
            name: names::readable(name),
            key,
            base: *base,
            size: members[0].offset as usize,
            fields,
            traits,
            prints,
            problem,
        })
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
        let (suffixes, flags): (String, Vec<_>) =
            options.into_iter().filter(|option| option.0).map(|(_, suffix, flag)| (suffix, flag)).unzip();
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
