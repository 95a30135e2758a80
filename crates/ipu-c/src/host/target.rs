//! `poplar::Target` and `poplar::IPUModel`.

use ipu_core::dynamic::AttributeValue;
use ipu_core::{Device, GlobalExchangeConstraint, IpuModel, Target, TargetType};

use crate::abi::{
    ErrorClass, Handle, Options, Owned, Result, Sizes, Slice, Text, Texts, TypeCode, guard, refuse,
};

/// In the order of `poplar::TargetType`.
pub(super) const TARGET_TYPES: [TargetType; 3] = [TargetType::Ipu, TargetType::IpuModel, TargetType::Cpu];

/// The chip that a name of Poplar's stands for: an architecture such as `ipu2`, or a system such as `IPU-POD16`.
pub(super) fn chip_of(system: &str) -> Result<IpuModel> {
    let name = system.to_lowercase();
    let chip = match name.as_str() {
        "c2" | "_test_system" => "ipu1",
        "c600" => "ipu21",
        "c200" | "ipu-m2000" => "ipu2",
        _ if name.starts_with("bow") => "bow",
        _ if name.starts_with("ipu-pod") => "ipu2",
        _ => system,
    };
    Ok(IpuModel::preset(chip)?)
}

/// The public members of a `poplar::IPUModel`.
#[repr(C)]
pub struct ModelMembers {
    version: Text,
    /// Of the attributes that are numbers or flags.
    names: Texts,
    values: Slice<f64>,
    has_sync_delays: bool,
    constraints: Slice<Constraint>,
}

/// A `poplar::GlobalExchangeConstraint`. In `flows`, senders and receivers alternate.
#[repr(C)]
pub struct Constraint {
    bandwidth: f64,
    flows: Sizes,
}

impl ModelMembers {
    pub(super) fn model(&self) -> Result<IpuModel> {
        let mut model = chip_of(&self.version.text())?;
        for (name, &number) in self.names.iter().zip(&*self.values) {
            let value = match model.attribute(&name.text())? {
                AttributeValue::Flag(_) => AttributeValue::Flag(number != 0.0),
                AttributeValue::Integer(_) => AttributeValue::Integer(number as i128),
                _ => AttributeValue::Real(number),
            };
            model.set_attribute(&name.text(), value)?;
        }
        if !self.has_sync_delays {
            model.relative_sync_delay = ipu_core::RelativeSyncDelayType::NoDelay;
        }
        for Constraint { bandwidth, flows } in &*self.constraints {
            let flows = flows.chunks_exact(2).map(|flow| (flow[0], flow[1]));
            model.global_exchange_constraints.push(GlobalExchangeConstraint::new(*bandwidth, flows));
        }
        Ok(model)
    }
}

/// The target of `num_ipus` real chips. With 0 for `tiles_per_ipu`, they have all their tiles.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_of_system(system: Text, num_ipus: usize, tiles_per_ipu: usize) -> Owned {
    ErrorClass::InvalidModel.guard(|| {
        let model = chip_of(&system.text())?;
        let tiles_per_ipu = if tiles_per_ipu == 0 { model.tiles_per_ipu } else { tiles_per_ipu };
        resized(model, TargetType::Ipu, num_ipus, tiles_per_ipu)
    })
}

fn resized(
    mut model: IpuModel,
    target_type: TargetType,
    num_ipus: usize,
    tiles_per_ipu: usize,
) -> Result<Owned> {
    (model.num_ipus, model.tiles_per_ipu) = (num_ipus, tiles_per_ipu);
    Ok(Owned::new(Target::from_parts(model, target_type, num_ipus.saturating_mul(tiles_per_ipu), false)?))
}

/// The target of a CPU device.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_of_cpu(num_ipus: usize, accurate_half: bool) -> Owned {
    ErrorClass::InvalidModel.guard(|| {
        let target = Device::create_cpu_device(num_ipus)?.target().clone();
        let model = IpuModel::clone(&target);
        Ok(Owned::new(Target::from_parts(model, TargetType::Cpu, target.num_tiles(), accurate_half)?))
    })
}

/// A part of a target.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_virtual(target: Handle, num_ipus: usize, tiles_per_ipu: usize) -> Owned {
    ErrorClass::InvalidModel.guard(|| {
        let target = target.get::<Target>()?;
        if num_ipus > target.num_ipus || tiles_per_ipu > target.tiles_per_ipu {
            let (ipus, tiles) = (target.num_ipus, target.tiles_per_ipu);
            refuse!(General, "{ipus} IPUs of {tiles} tiles do not contain {num_ipus} of {tiles_per_ipu}");
        }
        resized(IpuModel::clone(target), target.target_type(), num_ipus, tiles_per_ipu)
    })
}

/// An attribute of the target's model that is a number or a flag.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_attribute(target: Handle, name: Text) -> f64 {
    guard(|| match target.get::<Target>()?.attribute(&name.text())? {
        AttributeValue::Flag(flag) => Ok(flag.into()),
        AttributeValue::Integer(integer) => Ok(integer as f64),
        AttributeValue::Real(real) => Ok(real),
        other => refuse!(General, "attribute {:?} is {other}, which is not a number", name.text()),
    })
}

/// The number of tiles on all of the IPUs.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_num_tiles(target: Handle) -> usize {
    guard(|| Ok(target.get::<Target>()?.num_tiles()))
}

/// The target's place in `poplar::TargetType`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_type(target: Handle) -> usize {
    guard(|| {
        let target_type = target.get::<Target>()?.target_type();
        Ok(TARGET_TYPES.iter().position(|&known| known == target_type).unwrap_or_default())
    })
}

/// The name of the architecture.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_architecture(target: Handle) -> Text {
    guard(|| {
        let target = target.get::<Target>()?;
        let name = target.ipu_version.to_string();
        let known = ["ipu1", "ipu2", "ipu21"].into_iter().find(|known| *known == name);
        Ok(Text::of(known.filter(|_| target.target_type() != TargetType::Cpu).unwrap_or("cpu")))
    })
}

/// How many elements of a type one instruction works on.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_vector_width(target: Handle, element_type: TypeCode) -> usize {
    guard(|| Ok(target.get::<Target>()?.vector_width(element_type.get()?)))
}

/// Where each memory element of a tile begins.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_memory_element_offsets(target: Handle) -> Owned {
    guard(|| Ok(Owned::new(target.get::<Target>()?.memory_element_offsets())))
}

/// Whether two targets are the same.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_equals(a: Handle, b: Handle) -> bool {
    guard(|| Ok(a.optional::<Target>()? == b.optional::<Target>()?))
}

/// Refuses unknown options of a target. The known ones choose among cables and gateways, which are not modelled.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_target_check_options(flags: Texts) {
    const ACCEPTED: [&str; 7] = [
        "gatewayMode",
        "gatewayMultiReadServiceTable",
        "instanceSize",
        "ipuLinkConfiguration",
        "ipuLinkDomainSize",
        "ipuLinkTopology",
        "syncConfiguration",
    ];
    guard(|| Options::new(&flags).finish("a target", &ACCEPTED))
}
