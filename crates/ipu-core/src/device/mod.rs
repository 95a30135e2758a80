//! Devices: what an Engine is loaded onto.

mod locks;
mod manager;
mod numa;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use locks::ChipLock;
pub use manager::DeviceManager;

use crate::support::error::{Result, ensure, fail};
use crate::support::ids::Identity;
use crate::support::text::counted;
use crate::support::threads::lock;
use crate::target::{IpuModel, Target, TargetType};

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
        Ok(Device::private(target, options.device_manager_id.unwrap_or(u32::MAX)))
    }
}

impl Target {
    /// Makes a private device that has just this target.
    pub fn create_device(&self) -> Result<Device> {
        Ok(Device::private(self.clone(), u32::MAX))
    }
}

/// What a device can tell about itself: only what a simulator knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttributeId {
    /// [`Device::id`].
    Id,
    /// Such as `ipu2`.
    IpuVersion,
    /// The number of IPUs.
    NumIpus,
    /// The number of tiles on each.
    TilesPerIpu,
    /// In hertz.
    ClockFrequency,
}

/// Which chips a device is.
#[derive(Clone)]
struct Origin {
    is_managed: bool,
    /// The name under which processes share its machine, if they do.
    shared_as: Option<String>,
    chips: Range<usize>,
    machine_chips: usize,
}

#[derive(Default)]
struct State {
    /// If it is attached. A private device needs no locks.
    locks: Option<Vec<ChipLock>>,
    loaded: Option<Identity>,
}

/// Something that runs programs. It holds one Engine at a time.
///
/// One from a [`DeviceManager`] has to be attached before a load. Any other is private, and need not be.
pub struct Device {
    target: Target,
    id: u32,
    origin: Origin,
    /// `None` once it has become a virtual device.
    state: Option<Arc<Mutex<State>>>,
}

impl Device {
    fn new(target: Target, id: u32, origin: Origin) -> Device {
        Device { target, id, origin, state: Some(Arc::default()) }
    }

    fn private(target: Target, id: u32) -> Device {
        let origin = Origin {
            is_managed: false,
            shared_as: None,
            chips: 0..target.num_ipus,
            machine_chips: target.num_ipus,
        };
        Device::new(target, id, origin)
    }

    /// A device with one tile on each IPU and no memory limit. It needs one IPU for each replica.
    pub fn create_cpu_device(num_ipus: usize) -> Result<Device> {
        let model = IpuModel { num_ipus, tiles_per_ipu: 1, ..IpuModel::default() };
        Ok(Device::private(Target::new(model, TargetType::Cpu, false)?, u32::MAX))
    }

    /// The same chips with fewer tiles. The new device takes over any attachment, and this one becomes null.
    pub fn create_virtual_device(&mut self, tiles_per_ipu: usize) -> Result<Device> {
        let available = self.target.tiles_per_ipu;
        self.check_not_null()?;
        ensure!(
            (1..=available).contains(&tiles_per_ipu),
            Value,
            "tiles_per_ipu is {tiles_per_ipu}, but must be from 1 to {available}"
        );
        self.reset()?;
        let target = self.target.resized(self.target.num_ipus, tiles_per_ipu);
        Ok(Device { target, id: self.id, origin: self.origin.clone(), state: self.state.take() })
    }

    fn state(&self) -> Result<&Arc<Mutex<State>>> {
        match &self.state {
            Some(state) => Ok(state),
            None => fail!(
                Device,
                "the device is null, since create_virtual_device has moved it; use the device that it returned"
            ),
        }
    }

    /// Fails if [`Device::create_virtual_device`] has moved this device into another.
    pub fn check_not_null(&self) -> Result<()> {
        self.state().map(drop)
    }

    /// The device's number.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// The machine that this is.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The numbers of its chips within their machine.
    pub fn driver_ids(&self) -> Vec<u32> {
        self.origin.chips.clone().map(|chip| chip as u32).collect()
    }

    /// Whether [`Device::attach`] has succeeded, with no detach since.
    pub fn is_attached(&self) -> bool {
        self.state.as_ref().is_some_and(|state| lock(state).locks.is_some())
    }

    /// Takes all of its chips, or none if another device has any. Returns whether it is now attached.
    pub fn attach(&self) -> Result<bool> {
        let mut state = lock(self.state()?);
        if state.locks.is_none() {
            let take = |machine| {
                self.driver_ids().into_iter().map(|chip| ChipLock::try_take(machine, chip)).collect()
            };
            state.locks = self.origin.shared_as.as_deref().map_or(Ok(Some(Vec::new())), take)?;
        }
        Ok(state.locks.is_some())
    }

    /// Frees its chips, as dropping it and its Engine does. A manager's device also loses its Engine.
    pub fn detach(&self) -> Result<()> {
        let mut state = lock(self.state()?);
        state.locks = None;
        state.loaded.take_if(|_| self.origin.is_managed);
        Ok(())
    }

    /// Unloads its Engine.
    pub fn reset(&self) -> Result<()> {
        lock(self.state()?).loaded = None;
        Ok(())
    }

    fn check_has_driver(&self, question: &str) -> Result<()> {
        self.check_not_null()?;
        ensure!(self.origin.is_managed, Device, "{question} needs a device from a DeviceManager");
        ensure!(self.is_attached(), Device, "{question} needs device {} to be attached", self.id);
        Ok(())
    }

    /// This simulator's version, as major, minor and point. The device must be a manager's, and attached.
    pub fn driver_version(&self) -> Result<(u32, u32, u32)> {
        self.check_has_driver("driver_version")?;
        let number = |text: &str| text.parse().unwrap_or(0);
        Ok((
            number(env!("CARGO_PKG_VERSION_MAJOR")),
            number(env!("CARGO_PKG_VERSION_MINOR")),
            number(env!("CARGO_PKG_VERSION_PATCH")),
        ))
    }

    /// False: simulated chips are joined straight to the host. The device must be a manager's, and attached.
    pub fn has_gateway(&self) -> Result<bool> {
        self.check_has_driver("has_gateway").map(|()| false)
    }

    /// True of any device that is not null.
    pub fn supports_remote_buffers(&self) -> bool {
        self.state.is_some()
    }

    /// One attribute, as text.
    pub fn get_attribute(&self, attribute: AttributeId) -> String {
        match attribute {
            AttributeId::Id => self.id.to_string(),
            AttributeId::IpuVersion => self.target.ipu_version.to_string(),
            AttributeId::NumIpus => self.target.num_ipus.to_string(),
            AttributeId::TilesPerIpu => self.target.tiles_per_ipu.to_string(),
            AttributeId::ClockFrequency => self.target.tile_clock_frequency.to_string(),
        }
    }

    /// Every attribute, by name.
    #[deprecated = "use `get_attribute`"]
    pub fn get_attributes(&self) -> std::collections::BTreeMap<&'static str, String> {
        use AttributeId::{ClockFrequency, Id, IpuVersion, NumIpus, TilesPerIpu};
        let all = [
            ("ID", Id),
            ("IPU_VERSION", IpuVersion),
            ("NUM_IPUS", NumIpus),
            ("TILES_PER_IPU", TilesPerIpu),
            ("CLOCK_FREQUENCY", ClockFrequency),
        ];
        all.into_iter().map(|(name, attribute)| (name, self.get_attribute(attribute))).collect()
    }

    fn numa_nodes(&self, keep: impl Fn(u32) -> bool) -> Vec<i32> {
        let node = |chip| numa::node_of(chip, self.origin.machine_chips).filter(|&node| keep(node));
        self.origin.chips.clone().map(|chip| node(chip).map_or(-1, |node| node as i32)).collect()
    }

    /// For each IPU, one of the host's NUMA nodes, over which the chips are spread evenly; -1 if they are unknown.
    pub fn numa_topology(&self) -> Vec<i32> {
        self.numa_nodes(|_| true)
    }

    /// Like [`Device::numa_topology`], with -1 for a node that this process's CPU affinity keeps it off.
    pub fn numa_nodes_used_for_ipus(&self) -> Vec<i32> {
        self.numa_nodes(|node| numa::is_allowed(node) == Some(true))
    }

    /// Fails unless `replicas` of a graph that was built for `target` can be loaded.
    pub(crate) fn check_suits(&self, target: &Target, replicas: usize) -> Result<()> {
        self.check_not_null()?;
        ensure!(
            !self.origin.is_managed || self.is_attached(),
            Device,
            "device {} is not attached; attach it first",
            self.id
        );
        let is_cpu = |target: &Target| target.target_type() == TargetType::Cpu;
        ensure!(
            is_cpu(&self.target) == is_cpu(target),
            Device,
            "only one of the graph's target and the device is a CPU"
        );
        ensure!(
            !is_cpu(target) || self.target.num_ipus == replicas,
            Device,
            "a CPU device needs one IPU for each replica, but it has {} for {}",
            counted(self.target.num_ipus, "IPU"),
            counted(replicas, "replica")
        );
        for name in IpuModel::ATTRIBUTES {
            let ours = self.target.attribute(name)?;
            let theirs = target.attribute(name)?;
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
    pub(crate) fn lease(&self) -> Result<Lease> {
        let lease = Lease { state: self.state()?.clone(), holder: Identity::new() };
        lock(&lease.state).loaded = Some(lease.holder);
        Ok(lease)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, attached) = (&self.target, self.is_attached());
        match (&self.state, target.target_type()) {
            (None, _) => write!(f, "Device(null)"),
            (_, TargetType::Cpu) => write!(f, "Device(CPU, num_ipus={})", target.num_ipus),
            (_, TargetType::Ipu) => write!(
                f,
                "Device({}, id={}, chips={:?}, attached={attached})",
                target.ipu_version,
                self.id,
                self.driver_ids()
            ),
            _ => write!(
                f,
                "Device({}, num_ipus={}, tiles_per_ipu={})",
                target.ipu_version, target.num_ipus, target.tiles_per_ipu
            ),
        }
    }
}

/// An Engine's claim to be the one that is loaded.
#[derive(Clone)]
pub(crate) struct Lease {
    state: Arc<Mutex<State>>,
    holder: Identity,
}

impl Lease {
    pub fn check(&self) -> Result<()> {
        match lock(&self.state).loaded {
            Some(holder) if holder == self.holder => Ok(()),
            Some(_) => fail!(Device, "another Engine has displaced this one from its device; load it again"),
            None => fail!(
                Device,
                "the Engine is not loaded, since its device has been reset or detached; load it again"
            ),
        }
    }
}
