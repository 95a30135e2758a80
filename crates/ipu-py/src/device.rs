//! `Device` and `DeviceManager`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use ipu_core::dynamic::lock;
use ipu_core::{AttributeId, TargetType};
use pyo3::exceptions::PyDeprecationWarning;
use pyo3::prelude::*;

use crate::arguments::{Choice, Integer, choice};
use crate::error::{Result, fail};
use crate::target::{IpuModel, Target};

choice!(AttributeId { ID = Id, IPU_VERSION = IpuVersion, NUM_IPUS = NumIpus, TILES_PER_IPU = TilesPerIpu, CLOCK_FREQUENCY = ClockFrequency });

/// Something that runs programs. It holds one Engine at a time, and cannot be copied.
///
/// One from a DeviceManager has to be attached before a load; `with device:` attaches it until the outermost
/// such block ends. Any other is private.
#[pyclass(module = "ipupy", frozen)]
pub struct Device(
    pub Mutex<ipu_core::Device>,
    /// How many `with` blocks are open.
    AtomicUsize,
);

impl From<ipu_core::Device> for Device {
    fn from(device: ipu_core::Device) -> Device {
        Device(Mutex::new(device), AtomicUsize::new(0))
    }
}

impl Device {
    fn open_blocks(&self) -> &AtomicUsize {
        &self.1
    }

    fn device(&self) -> Result<MutexGuard<'_, ipu_core::Device>> {
        let device = lock(&self.0);
        device.check_not_null()?;
        Ok(device)
    }
}

#[pymethods]
impl Device {
    /// A device with one tile on each IPU and no memory limit. It needs one IPU for each replica.
    #[staticmethod]
    #[pyo3(signature = (num_ipus = Integer(1)))]
    #[pyo3(text_signature = "(num_ipus=1)")]
    fn create_cpu_device(num_ipus: Integer) -> Result<Device> {
        Ok(ipu_core::Device::create_cpu_device(num_ipus.count("num_ipus")?)?.into())
    }

    /// The same chips with fewer tiles. The new device takes over any attachment, and this one becomes null.
    fn create_virtual_device(&self, tiles_per_ipu: Integer) -> Result<Device> {
        let tiles_per_ipu = tiles_per_ipu.count("tiles_per_ipu")?;
        Ok(self.device()?.create_virtual_device(tiles_per_ipu)?.into())
    }

    /// The device's number.
    #[getter]
    fn id(&self) -> Result<u32> {
        Ok(self.device()?.id())
    }

    /// The machine that this is.
    #[getter]
    fn target(&self) -> Result<Target> {
        Ok(Target(self.device()?.target().clone()))
    }

    /// The numbers of its chips within their machine.
    #[getter]
    fn driver_ids(&self) -> Result<Vec<u32>> {
        Ok(self.device()?.driver_ids())
    }

    /// Whether `attach` has succeeded, with no `detach` since.
    #[getter]
    fn is_attached(&self) -> bool {
        lock(&self.0).is_attached()
    }

    /// Locks all of the device's chips, or none of them if another device holds any. Returns whether it is now
    /// attached.
    fn attach(&self) -> Result<bool> {
        Ok(self.device()?.attach()?)
    }

    /// Frees its chips. A DeviceManager's device also loses its Engine.
    fn detach(&self) -> Result<()> {
        Ok(self.device()?.detach()?)
    }

    /// Unloads its Engine.
    fn reset(&self) -> Result<()> {
        Ok(self.device()?.reset()?)
    }

    /// This simulator's version, as three ints. The device must be a DeviceManager's, and attached.
    fn driver_version(&self) -> Result<(u32, u32, u32)> {
        Ok(self.device()?.driver_version()?)
    }

    /// True of any simulated device.
    fn supports_remote_buffers(&self) -> Result<bool> {
        Ok(self.device()?.supports_remote_buffers())
    }

    /// False: simulated chips are joined straight to the host. The device must be a DeviceManager's, and attached.
    fn has_gateway(&self) -> Result<bool> {
        Ok(self.device()?.has_gateway()?)
    }

    /// One attribute, as a string.
    fn get_attribute(&self, attribute_id: &Bound<PyAny>) -> Result<String> {
        let attribute = AttributeId::parse(attribute_id)?;
        Ok(self.device()?.get_attribute(attribute))
    }

    /// Every attribute, by name. Deprecated: use `get_attribute`.
    #[expect(deprecated, reason = "this is its Python twin")]
    fn get_attributes(&self, py: Python) -> Result<BTreeMap<&'static str, String>> {
        PyErr::warn(
            py,
            &py.get_type::<PyDeprecationWarning>(),
            c"get_attributes is deprecated; use get_attribute",
            1,
        )?;
        Ok(self.device()?.get_attributes())
    }

    /// For each IPU, one of the host's NUMA nodes, over which the chips are spread evenly; -1 if they are unknown.
    fn numa_topology(&self) -> Result<Vec<i32>> {
        Ok(self.device()?.numa_topology())
    }

    /// Like `numa_topology`, with -1 for a node that this process's CPU affinity keeps it off.
    fn numa_nodes_used_for_ipus(&self) -> Result<Vec<i32>> {
        Ok(self.device()?.numa_nodes_used_for_ipus())
    }

    fn __enter__(this: Py<Self>) -> Result<Py<Self>> {
        if !this.get().attach()? {
            fail!(
                Device,
                "device {} is busy: another Device has attached one of its chips, {:?}",
                this.get().id()?,
                this.get().driver_ids()?
            );
        }
        this.get().open_blocks().fetch_add(1, Relaxed);
        Ok(this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<PyAny>) -> Result<()> {
        let were_open = self.open_blocks().fetch_update(Relaxed, Relaxed, |open| open.checked_sub(1));
        let is_outermost = were_open.unwrap_or(1) == 1;
        if is_outermost && self.is_attached() { self.detach() } else { Ok(()) }
    }

    fn __repr__(&self) -> String {
        format!("{:?}", lock(&self.0))
    }
}

/// Stands in for a machine with `model.num_ipus` chips.
///
/// It offers, in order of id, each chip and each aligned group of 2, 4, 8 and so on. Attaching one locks its
/// chips against every other Device of the same user and `name`, in any process.
#[pyclass(module = "ipupy", frozen)]
pub struct DeviceManager(ipu_core::DeviceManager);

fn device_id(id: Integer) -> Result<u32> {
    match id.0.try_into() {
        Ok(id) => Ok(id),
        Err(_) => fail!(Device, "there is no device {}", id.0),
    }
}

#[pymethods]
impl DeviceManager {
    #[new]
    #[pyo3(signature = (model, name = "default"))]
    fn new(model: &IpuModel, name: &str) -> Result<Self> {
        Ok(DeviceManager(ipu_core::DeviceManager::new(&model.current(), name)?))
    }

    /// The devices of a type and size. All of a manager's are of the default type, `TargetType.IPU`.
    #[pyo3(signature = (target_type = None, num_ipus = Integer(1)))]
    #[pyo3(text_signature = "($self, target_type=None, num_ipus=1)")]
    fn get_devices(&self, target_type: Option<&Bound<PyAny>>, num_ipus: Integer) -> Result<Vec<Device>> {
        let target_type = target_type.map_or(Ok(TargetType::Ipu), Choice::parse)?;
        Ok(self
            .0
            .get_devices(target_type, num_ipus.count("num_ipus")?)?
            .into_iter()
            .map(Device::from)
            .collect())
    }

    /// The device with this id, unattached.
    fn get_device(&self, id: Integer) -> Result<Device> {
        Ok(self.0.get_device(device_id(id)?)?.into())
    }

    /// The single chips of a device that has several.
    fn get_child_device_ids(&self, id: Integer) -> Result<Vec<u32>> {
        Ok(self.0.get_child_device_ids(device_id(id)?)?)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
