//! What a file's vertex classes are, as the compiler itself describes them.

use std::fmt::Write;

use super::discover::{Base, Found};
use super::library::Codelets;
use super::loaded::Library;
use super::names;
use super::reach::Reach;
use crate::numeric::Type;
use crate::support::error::Result;
use crate::vertex::kernel::{Field, Layout, MAX_ALIGNMENT, Role, Structure};

// The twins of the roles and shapes in `ipupy/fields.hpp`.
const ROLES: [Role; 4] = [Role::Input, Role::Output, Role::InOut, Role::State];
const SCALAR: u32 = 0;
const VECTOR: u32 = 1;
const VECTOR_LIST: u32 = 2;
const SCALAR_LIST: u32 = 3;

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

/// C++ that describes each class's members, and exports an entry for it.
pub(super) fn wrapper(classes: &[Found]) -> String {
    let mut text = "#include <ipupy/runtime.hpp>\n".to_owned();
    for (number, Found { name, base, members }) in classes.iter().enumerate() {
        let name = name.replace("(anonymous namespace)::", "");
        let class = format!("ipupy_class_{number}");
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
             IPUPY_EXPORT IPUPY_BODY(ipupy_body_{number}) {{\n\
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
    let role = ROLES[member.role as usize];
    let (structure, rank) = match (role, member.shape) {
        (Role::State, VECTOR) => (Structure::Vector, None),
        (_, VECTOR_LIST | SCALAR_LIST) => (Structure::List, Some(usize::from(member.shape == VECTOR_LIST))),
        (_, shape) => (Structure::Single, Some(shape as usize)),
    };
    Some(Field {
        structure,
        rank,
        alignment: member.alignment.max(1) as usize,
        ..Field::new(name, role, element_type, Layout::Contiguous)
    })
}

impl Codelets {
    pub fn class(&self, library: &Library, number: usize, reach: &Reach, is_volatile: bool) -> Result<Class> {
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
                None if (ROLES[member.role as usize], member.shape) == (Role::State, SCALAR) => {}
                None => problem = Some(format!("has a field {name:?} of a type that no tensor can have")),
            }
        }
        let has_assembly = ["asm", "EXTERNAL_CODELET", "isExternalCodelet"]
            .iter()
            .any(|word| self.toolchain.text.contains(word));
        if let Some(missing) = reach.external.intersection(&library.missing).next() {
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
}
