//! `poplar::Device` and `poplar::DeviceManager`.

use std::sync::{Mutex, MutexGuard};

use ipu_core::dynamic::lock;
use ipu_core::{AttributeId, Device, DeviceManager, DeviceOptions};

use super::target::{ModelMembers, TARGET_TYPES, chip_of};
use crate::abi::{ErrorClass, Failure, Handle, Owned, Result, guard, refuse};

const MACHINE_VARIABLE: &str = "IPUPY_MACHINE";
const DEFAULT_MACHINE: &str = "ipu2:16";

struct HostDevice(Mutex<Device>);

fn hold(device: Device) -> HostDevice {
    HostDevice(Mutex::new(device))
}

impl<'a> Handle<'a> {
    pub(super) fn device(self) -> Result<MutexGuard<'a, Device>> {
        match self.optional::<HostDevice>()? {
            Some(device) => Ok(lock(&device.0)),
            None => {
                refuse!(Runtime, "this Device is empty: it was default-constructed, or has been moved from")
            }
        }
    }
}

/// A device of an `IPUModel`. With the largest `id`, it has none of its own.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_of_model(model: &ModelMembers, accurate_half: bool, id: u32) -> Owned {
    ErrorClass::InvalidModel.guard(|| {
        let mut options = DeviceOptions::default();
        options.accurate_half = accurate_half;
        options.device_manager_id = (id != u32::MAX).then_some(id);
        Ok(Owned::new(hold(model.model()?.create_device_with(&options)?)))
    })
}

/// A CPU device.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_of_cpu(num_ipus: usize) -> Owned {
    guard(|| Ok(Owned::new(hold(Device::create_cpu_device(num_ipus)?))))
}

/// A device that has just this target.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_of_target(target: Handle) -> Owned {
    guard(|| Ok(Owned::new(hold(target.get::<ipu_core::Target>()?.create_device()?))))
}

/// Moves a device into one with fewer tiles.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_virtual(device: Handle, tiles_per_ipu: usize) -> Owned {
    guard(|| Ok(Owned::new(hold(device.device()?.create_virtual_device(tiles_per_ipu)?))))
}

/// The device's target.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_target(device: Handle) -> Owned {
    guard(|| Ok(Owned::new(device.device()?.target().clone())))
}

/// A method of `poplar::Device` that takes no arguments.
#[repr(u8)]
#[allow(dead_code, missing_docs, reason = "C makes these, and each is the method of that name")]
pub enum DeviceMethod {
    Id,
    Attach,
    Detach,
    Reset,
    IsAttached,
    HasGateway,
    SupportsRemoteBuffers,
    DriverVersion,
    DriverIds,
    NumaTopology,
    NumaNodesUsed,
}

/// Calls a method, and gives its results as a list of numbers. -1 wraps round.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_call(device: Handle, method: DeviceMethod) -> Owned {
    guard(|| {
        let device = device.device()?;
        let nodes = |nodes: Vec<i32>| nodes.into_iter().map(|node| node as usize).collect();
        let results: Vec<usize> = match method {
            DeviceMethod::Id => vec![device.id() as usize],
            DeviceMethod::Attach => vec![device.attach()?.into()],
            DeviceMethod::Detach => device.detach().map(|()| Vec::new())?,
            DeviceMethod::Reset => device.reset().map(|()| Vec::new())?,
            DeviceMethod::IsAttached => vec![device.is_attached().into()],
            DeviceMethod::HasGateway => vec![device.has_gateway()?.into()],
            DeviceMethod::SupportsRemoteBuffers => vec![device.supports_remote_buffers().into()],
            DeviceMethod::DriverVersion => {
                <[u32; 3]>::from(device.driver_version()?).map(|part| part as usize).into()
            }
            DeviceMethod::DriverIds => device.driver_ids().into_iter().map(|id| id as usize).collect(),
            DeviceMethod::NumaTopology => nodes(device.numa_topology()),
            DeviceMethod::NumaNodesUsed => nodes(device.numa_nodes_used_for_ipus()),
        };
        Ok(Owned::new(results))
    })
}

/// The device's attributes, as a list of strings in which names and values alternate.
#[unsafe(no_mangle)]
#[allow(deprecated, reason = "so is the call of Poplar's that this serves")]
pub extern "C" fn ipupy_device_attributes(device: Handle) -> Owned {
    guard(|| {
        let attributes = device.device()?.get_attributes().into_iter();
        Ok(Owned::list(attributes.flat_map(|(name, value)| [name.to_owned(), value])))
    })
}

/// One attribute, by its place in `IPUAttributes::AttributeId`.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_device_attribute(device: Handle, attribute: usize) -> Owned {
    use AttributeId::{ClockFrequency, Id, IpuVersion, NumIpus, TilesPerIpu};
    guard(|| match [Id, IpuVersion, NumIpus, TilesPerIpu, ClockFrequency].get(attribute) {
        Some(&attribute) => Ok(Owned::new(device.device()?.get_attribute(attribute))),
        None => refuse!(Runtime, "a simulated device does not have attribute {attribute}"),
    })
}

fn machine(description: &str) -> Result<DeviceManager> {
    let (chip, count) = description.split_once(':').unwrap_or((description, "1"));
    let mut model = chip_of(chip)?;
    match count.parse() {
        Ok(count) => model.num_ipus = count,
        Err(_) => refuse!(General, "{count:?} is not a number of IPUs"),
    }
    Ok(DeviceManager::unshared(&model)?)
}

/// The machine that `IPUPY_MACHINE` describes.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_manager_new() -> Owned {
    guard(|| {
        let description = std::env::var(MACHINE_VARIABLE).ok().filter(|text| !text.is_empty());
        let description = description.as_deref().unwrap_or(DEFAULT_MACHINE);
        machine(description).map(Owned::new).map_err(|Failure { message, .. }| Failure {
            class: ErrorClass::InvalidModel,
            message: format!(
                "{MACHINE_VARIABLE} is {description:?}, but should be like \"bow:4\": {message}"
            ),
        })
    })
}

/// A list of the devices of one type and size. With 0 for `num_ipus`, they are of all sizes.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_manager_devices(manager: Handle, target_type: usize, num_ipus: usize) -> Owned {
    guard(|| {
        let manager = manager.get::<DeviceManager>()?;
        let devices = match (TARGET_TYPES.get(target_type), num_ipus) {
            (_, 0) => (0..).map_while(|id| manager.get_device(id).ok()).collect(),
            (Some(&target_type), _) => manager.get_devices(target_type, num_ipus)?,
            (None, _) => Vec::new(),
        };
        Ok(Owned::list(devices.into_iter().map(hold)))
    })
}

/// The device with this id.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_manager_device(manager: Handle, id: u32) -> Owned {
    guard(|| Ok(Owned::new(hold(manager.get::<DeviceManager>()?.get_device(id)?))))
}

/// The ids of the single chips of a device that has several.
#[unsafe(no_mangle)]
pub extern "C" fn ipupy_manager_children(manager: Handle, id: u32) -> Owned {
    guard(|| {
        let children = manager.get::<DeviceManager>()?.get_child_device_ids(id)?;
        Ok(Owned::new(children.into_iter().map(|id| id as usize).collect::<Vec<usize>>()))
    })
}
