//! Devices: what an Engine is loaded onto.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::error::{Result, ensure};
use crate::ids::Identity;
use crate::target::{IpuModel, Target, TargetType};
use crate::util::lock;

/// The options of [`IpuModel::create_device_with`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// Whether built-in operations saturate `half` results at ±65504, as the chip does, instead of overflowing.
    pub accurate_half: bool,
    /// What [`Device::id`] reports. The default is `u32::MAX`, as in Poplar.
    pub device_manager_id: Option<u32>,
}

impl IpuModel {
    /// Checks the model, and makes a private device of it.
    pub fn create_device(&self) -> Result<Device> {
        self.create_device_with(&DeviceOptions::default())
    }

    /// Like [`IpuModel::create_device`], with options.
    pub fn create_device_with(&self, options: &DeviceOptions) -> Result<Device> {
        let target = Target::new(self.clone(), TargetType::IpuModel, options.accurate_half)?;
        Ok(Device { target, id: options.device_manager_id.unwrap_or(u32::MAX), loaded: Arc::default() })
    }
}

/// Something that runs programs. It holds one Engine at a time.
pub struct Device {
    target: Target,
    id: u32,
    loaded: Arc<Mutex<Option<Identity>>>,
}

impl Device {
    /// The device's number.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The machine that this is.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Fails unless a graph that was built for `target` can be loaded.
    pub(crate) fn check_runs(&self, target: &Target) -> Result<()> {
        for name in IpuModel::ATTRIBUTES {
            let (ours, theirs) = (self.target.attribute(name)?, target.attribute(name)?);
            ensure!(
                ours == theirs,
                Device,
                "the graph was built for another target: its {name} is {theirs}, and the device's is {ours}"
            );
        }
        ensure!(
            self.target.accurate_half() == target.accurate_half(),
            Device,
            "the graph's target and the device differ in accurate_half"
        );
        Ok(())
    }

    /// Displaces whatever is loaded.
    pub(crate) fn lease(&self) -> Lease {
        let holder = Identity::new();
        *lock(&self.loaded) = Some(holder);
        Lease { loaded: self.loaded.clone(), holder }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Device({}, num_ipus={}, tiles_per_ipu={})",
            self.target.ipu_version, self.target.num_ipus, self.target.tiles_per_ipu
        )
    }
}

/// An Engine's claim to be the one that is loaded.
pub(crate) struct Lease {
    loaded: Arc<Mutex<Option<Identity>>>,
    holder: Identity,
}

impl Lease {
    pub fn check(&self) -> Result<()> {
        ensure!(
            *lock(&self.loaded) == Some(self.holder),
            Device,
            "another Engine has displaced this one from its device; load it again"
        );
        Ok(())
    }
}
