//! A machine whose chips are shared between processes.

use std::ops::Range;

use super::{Device, Origin};
use crate::support::error::{Result, ensure, fail};
use crate::target::{IpuModel, Target, TargetType};

/// Keeps the name of a lock file within what file systems allow.
const MAX_NAME_BYTES: usize = 80;

/// Stands in for a machine with a model's `num_ipus` chips.
///
/// It offers, in order of id, each chip and each aligned group of 2, 4, 8 and so on. Attaching one locks its
/// chips against every other device of the same user and name, in any process.
#[derive(Clone)]
pub struct DeviceManager {
    target: Target,
    name: String,
    is_shared: bool,
}

impl DeviceManager {
    /// The machine called `name`.
    pub fn new(model: &IpuModel, name: &str) -> Result<DeviceManager> {
        ensure!(
            name.len() <= MAX_NAME_BYTES,
            Value,
            "a DeviceManager's name has at most {MAX_NAME_BYTES} bytes"
        );
        Ok(DeviceManager {
            target: Target::new(model.clone(), TargetType::Ipu, false)?,
            name: name.to_owned(),
            is_shared: true,
        })
    }

    /// A machine that takes no locks, so that any number of programs can each have all of its chips.
    pub fn unshared(model: &IpuModel) -> Result<DeviceManager> {
        Ok(DeviceManager { is_shared: false, ..DeviceManager::new(model, &model.ipu_version.to_string())? })
    }

    /// The chips of each device, in order of id.
    fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        let chips = self.target.num_ipus;
        (0..=chips.ilog2())
            .flat_map(move |level| (0..chips >> level).map(move |group| group << level..(group + 1) << level))
    }

    fn chips(&self, id: u32) -> Result<Range<usize>> {
        match self.groups().nth(id as usize) {
            Some(chips) => Ok(chips),
            None => fail!(
                Device,
                "there is no device {id}: machine {:?} has devices 0 to {}",
                self.name,
                self.groups().count() - 1
            ),
        }
    }

    /// The devices of a type and size. All of a manager's are [`TargetType::Ipu`].
    pub fn get_devices(&self, target_type: TargetType, num_ipus: usize) -> Result<Vec<Device>> {
        let wanted = self
            .groups()
            .zip(0..)
            .filter(|(chips, _)| target_type == TargetType::Ipu && chips.len() == num_ipus);
        wanted.map(|(_, id)| self.get_device(id)).collect()
    }

    /// The device with this id, unattached.
    pub fn get_device(&self, id: u32) -> Result<Device> {
        let chips = self.chips(id)?;
        let mut model = IpuModel { num_ipus: chips.len(), ..IpuModel::clone(&self.target) };
        for constraint in &mut model.global_exchange_constraints {
            constraint.flows.retain(|(from, to)| chips.contains(from) && chips.contains(to));
            constraint.flows.iter_mut().for_each(|flow| *flow = (flow.0 - chips.start, flow.1 - chips.start));
        }
        let shared_as = self.is_shared.then(|| self.name.clone());
        let origin = Origin { is_managed: true, shared_as, chips, machine_chips: self.target.num_ipus };
        Ok(Device::new(Target::new(model, TargetType::Ipu, false)?, id, origin))
    }

    /// The single chips of a device that has several.
    pub fn get_child_device_ids(&self, id: u32) -> Result<Vec<u32>> {
        let chips = self.chips(id)?;
        Ok(if chips.len() > 1 { chips.map(|chip| chip as u32).collect() } else { Vec::new() })
    }
}

impl std::fmt::Debug for DeviceManager {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "DeviceManager({:?}, {}, num_ipus={})",
            self.name, self.target.ipu_version, self.target.num_ipus
        )
    }
}
