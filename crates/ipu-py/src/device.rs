//! `Device`.

use pyo3::prelude::*;

use crate::target::Target;

/// Something that runs programs. It holds one Engine at a time.
#[pyclass(module = "ipupy", frozen)]
pub struct Device(pub ipu_core::Device);

impl From<ipu_core::Device> for Device {
    fn from(device: ipu_core::Device) -> Device {
        Device(device)
    }
}

#[pymethods]
impl Device {
    /// The device's number.
    #[getter]
    fn id(&self) -> u32 {
        self.0.id()
    }

    /// The machine that this is.
    #[getter]
    fn target(&self) -> Target {
        Target(self.0.target().clone())
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
