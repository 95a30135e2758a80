//! Finding a file's vertex classes in its debug information, which both compilers get right for any source.

use std::collections::BTreeMap;

use gimli::{AttributeValue, EndianSlice, NativeEndian, constants as dw};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use crate::support::error::Cause;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Base {
    Vertex,
    MultiVertex,
    SupervisorVertex,
}

/// A class that can be a vertex, as its compiler spells it.
pub(super) struct Found {
    pub name: String,
    pub base: Base,
    /// Those of its bases first.
    pub members: Vec<String>,
}

#[derive(Default)]
pub(super) struct Discovery {
    pub classes: Vec<Found>,
    pub enumerators: BTreeMap<String, i64>,
}

/// A class, or a typedef, which has what it names as its one base.
#[derive(Default)]
struct Record {
    name: String,
    is_class: bool,
    bases: Vec<usize>,
    members: Vec<String>,
    computes: bool,
}

/// A class, with all that it inherits.
#[derive(Default)]
struct Flattened {
    base: Option<Base>,
    members: Vec<String>,
    computes: bool,
}

fn flatten(records: &FxHashMap<usize, Record>, offset: usize, into: &mut Flattened) {
    let Some(record) = records.get(&offset) else { return };
    record.bases.iter().for_each(|&base| flatten(records, base, into));
    let known = [Base::Vertex, Base::MultiVertex, Base::SupervisorVertex];
    into.base = known.into_iter().find(|base| record.name == format!("poplar::{base:?}")).or(into.base);
    into.members.retain(|member| !record.members.contains(member));
    into.members.extend_from_slice(&record.members);
    into.computes |= record.computes;
}

pub(super) fn discover(library: &[u8]) -> Result<Discovery, Cause> {
    let file = object::File::parse(library)?;
    let section = |id: gimli::SectionId| {
        file.section_by_name(id.name())
            .map_or(Ok(&[][..]), |section| section.data())
            .map(|data| EndianSlice::new(data, NativeEndian))
    };
    let dwarf = gimli::Dwarf::load(section)?;
    let mut discovery = Discovery::default();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let mut records = FxHashMap::<usize, Record>::default();
        let mut order = Vec::new();
        // Around the current entry: each scope's offset, and its name unless it cannot be named from outside.
        let mut scopes: Vec<(usize, Option<String>)> = Vec::new();
        let (mut entries, mut depth) = (unit.entries(), 0);
        while let Some((step, entry)) = entries.next_dfs()? {
            depth += step;
            scopes.truncate(depth as usize);
            let own = entry
                .attr_value(dw::DW_AT_name)?
                .map(|name| dwarf.attr_string(&unit, name))
                .transpose()?
                .map(|name| name.to_string_lossy().into_owned());
            let (parent, prefix) = scopes.last().cloned().unwrap_or((0, Some(String::new())));
            let offset = entry.offset().0;
            let name = prefix.as_ref().zip(own.as_ref()).map(|(prefix, own)| format!("{prefix}{own}"));
            let referent =
                if let Some(AttributeValue::UnitRef(referent)) = entry.attr_value(dw::DW_AT_type)? {
                    Some(referent.0)
                } else {
                    None
                };
            let is_declaration = entry.attr_value(dw::DW_AT_declaration)?.is_some();
            let mut inner = name.as_ref().map(|name| format!("{name}::"));
            match (entry.tag(), records.get_mut(&parent)) {
                (dw::DW_TAG_compile_unit, _) => inner = Some(String::new()),
                (dw::DW_TAG_namespace, _) => inner = inner.or(prefix),
                (dw::DW_TAG_class_type | dw::DW_TAG_structure_type | dw::DW_TAG_typedef, _) => {
                    let is_class = entry.tag() != dw::DW_TAG_typedef && name.is_some();
                    records.insert(
                        offset,
                        Record {
                            name: name.unwrap_or_default(),
                            is_class,
                            bases: referent.into_iter().collect(),
                            ..Record::default()
                        },
                    );
                    order.push(offset);
                }
                (dw::DW_TAG_inheritance, Some(class)) => class.bases.extend(referent),
                (dw::DW_TAG_member, Some(class))
                    if !is_declaration && entry.attr_value(dw::DW_AT_bit_size)?.is_none() =>
                {
                    class.members.extend(own.filter(|own| !own.starts_with("_vptr")));
                }
                (dw::DW_TAG_subprogram, class) => {
                    class.into_iter().for_each(|class| class.computes |= own.as_deref() == Some("compute"));
                    inner = None;
                }
                (dw::DW_TAG_enumerator, _) => {
                    let value = entry.attr_value(dw::DW_AT_const_value)?.and_then(|value| {
                        value.udata_value().map(|value| value as i64).or(value.sdata_value())
                    });
                    // A plain enum's enumerators also belong to the scope around it.
                    let outer = scopes
                        .iter()
                        .rev()
                        .nth(1)
                        .and_then(|scope| scope.1.as_ref())
                        .zip(own)
                        .map(|(outer, own)| format!("{outer}{own}"));
                    for (name, value) in name.into_iter().chain(outer).zip(value.into_iter().cycle()) {
                        discovery.enumerators.entry(name).or_insert(value);
                    }
                }
                _ => {}
            }
            scopes.push((offset, inner));
        }
        for offset in order.into_iter().filter(|offset| records[offset].is_class) {
            let mut class = Flattened::default();
            flatten(&records, offset, &mut class);
            if let (Some(base), true) = (class.base, class.computes) {
                discovery.classes.push(Found {
                    name: records[&offset].name.clone(),
                    base,
                    members: class.members,
                });
            }
        }
    }
    Ok(discovery)
}
