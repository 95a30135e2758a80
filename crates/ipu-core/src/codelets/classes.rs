//! What a file's vertex classes are, as the compiler itself describes them.

use std::fmt::Write;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::discover::{Base, Found};
use crate::numeric::Type;
use crate::support::error::Cause;
use crate::vertex::kernel::{Field, Layout, MAX_ALIGNMENT, Role, Structure};

// The twins of the roles and shapes in `ipupy/fields.hpp`.
const ROLES: [Role; 4] = [Role::Input, Role::Output, Role::InOut, Role::State];
const SCALAR: u32 = 0;
const VECTOR: u32 = 1;
const VECTOR_LIST: u32 = 2;
const SCALAR_LIST: u32 = 3;

/// The twin of `Member` in `ipupy/wrapper.hpp`. A class's first describes the class itself.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    offset: u32,
    role: u32,
    shape: u32,
    alignment: u32,
    kind: u32,
    size: u32,
}

/// What a class says in `isExternalCodelet`, with which it asks the chip to run assembly in place of its C++.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum External {
    Unsaid,
    No,
    Yes,
}

pub(super) struct Class {
    pub name: String,
    /// The one spelling of its name by which it is found.
    pub key: String,
    pub base: Base,
    pub size: usize,
    /// Each with its offset.
    pub fields: Vec<(Field, usize)>,
    /// The bytes of the members that hold values of their own, and do not point elsewhere.
    pub plain_members: Vec<Range<usize>>,
    pub external: External,
    /// The symbol of the function that calls its `compute`.
    pub body: String,
    /// Why it cannot be a vertex, to follow its name.
    pub problem: Option<String>,
}

pub(super) fn members_symbol(number: usize) -> String {
    format!("ipupy_members_{number}")
}

/// `tag` sets a file's symbols apart from those of the files that it is linked with.
pub(super) fn body_symbol(tag: &str, number: usize) -> String {
    format!("ipupy_body_{tag}_{number}")
}

/// C++ that describes each class's members, and exports an entry for it.
pub(super) fn wrapper(classes: &[Found], tag: &str) -> String {
    let mut text = "#include <ipupy/wrapper.hpp>\n".to_owned();
    for (number, Found { name, base, members }) in classes.iter().enumerate() {
        let name = name.replace("(anonymous namespace)::", "");
        let class = format!("ipupy_class_{number}");
        let describe = |member: &String| {
            format!(", ipupy::member<decltype({class}::{member})>(__builtin_offsetof({class}, {member}))")
        };
        let members: String = members.iter().map(describe).collect();
        let _ = write!(
            text,
            "using {class} = class ::{name};\n\
             IPUPY_MEMBERS({}) = {{ipupy::whole<{class}>(){members}}};\n\
             IPUPY_BODY({}) {{\n\
             return ipupy::succeeds([=] {{ return static_cast<{class} *>(vertex)->compute({}); }});\n}}\n",
            members_symbol(number),
            body_symbol(tag, number),
            if *base == Base::MultiVertex { "worker" } else { "" }
        );
    }
    text
}

fn field(name: &str, member: Member) -> Option<Field> {
    let element_type = match (member.kind as u8, member.size) {
        (b'b', _) => Type::Bool,
        (b'q', _) => Type::Quarter,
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

impl Class {
    /// `description` is the array of members that the wrapper defines for it.
    pub fn new(found: &Found, key: String, body: String, description: &[u8]) -> Result<Class, Cause> {
        let members: Vec<Member> = bytemuck::pod_collect_to_vec(description);
        let (whole, members) = members.split_first().ok_or("a class has no description")?;
        let mut class = Class {
            name: super::names::readable(&found.name),
            key,
            base: found.base,
            size: whole.size as usize,
            fields: Vec::new(),
            plain_members: Vec::new(),
            external: [External::Unsaid, External::No, External::Yes][whole.kind as usize],
            body,
            problem: None,
        };
        for (name, &member) in found.members.iter().zip(members) {
            let offset = member.offset as usize;
            let is_plain = (ROLES[member.role as usize], member.shape) == (Role::State, SCALAR);
            class.plain_members.extend(is_plain.then_some(offset..offset + member.size as usize));
            match field(name, member) {
                Some(field) if field.alignment <= MAX_ALIGNMENT => class.fields.push((field, offset)),
                Some(_) => {
                    class.problem = Some(format!(
                        "aligns field {name:?} to more than {MAX_ALIGNMENT} bytes, which is unsupported"
                    ))
                }
                // Any other plain member is the vertex's own scratch space.
                None if is_plain => {}
                None => {
                    class.problem = Some(format!("has a field {name:?} of a type that no tensor can have"))
                }
            }
        }
        Ok(class)
    }
}
